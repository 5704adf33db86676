"""Simulations a second on one core: `mcts` against OpenSpiel's MCTS with one random rollout.

Our compiled games are compared with OpenSpiel's C++ search. OpenSpiel's own games, which we play through Python, are
compared with its Python search.

Both search the same positions, taking turns so that any change in the machine's speed affects both.
Run: python benchmarks/board_games.py
"""

import time

import numpy as np
import pyspiel
from open_spiel.python.algorithms import mcts

from tangled_search.agents.registry import make_agent
from tangled_search.games.base import Game
from tangled_search.games.openings import NO_MOVE, random_openings
from tangled_search.games.openspiel import own_move
from tangled_search.games.referee import Referee
from tangled_search.games.registry import make_game

SIMULATIONS, PYTHON_SIMULATIONS = 10_000, 1000
PLIES = np.repeat([0, 4, 8, 12, 16], 2)  # The random turns before each position.
ROUNDS = 5  # Our search of a position is too short to time well once.
# Our spec, OpenSpiel's, and the ratio that is aimed for.
GAMES = [
    ("hex:size=9", "hex(board_size=9)", 20),
    ("breakthrough:size=8", "breakthrough(rows=8,columns=8)", 10),
    ("othello:size=8", "othello", 10),
    ("clobber:size=10", "clobber(rows=10,columns=10)", 10),
    ("havannah:size=8", "havannah(board_size=8)", 10),
    ("amazons:size=10", "amazons(board_size=10)", 5),
    ("openspiel:game=connect_four", "connect_four", 1),
    ("openspiel:game=breakthrough", "breakthrough", 1),
]


def their_position(rival: pyspiel.Game, game: Game, line: np.ndarray) -> pyspiel.State:
    position = rival.new_initial_state()
    for move in line[line != NO_MOVE]:
        position.apply_action(next(each for each in position.legal_actions() if own_move(game, position, each) == move))
    return position


def measure(spec: str, rival_spec: str) -> tuple[float, float]:
    game, rival = make_game(spec), pyspiel.load_game(rival_spec)
    budget = PYTHON_SIMULATIONS if spec.startswith("openspiel") else SIMULATIONS
    agent = make_agent(f"mcts:budget={budget}", Referee(game))
    # OpenSpiel's results lie on [-1, 1] and ours are scaled to [0, 1], so twice our constant gives the same formula.
    exploration = 2 * agent.settings.exploration
    if spec.startswith("openspiel"):
        rng = np.random.RandomState(0)
        bot = mcts.MCTSBot(
            rival, exploration, budget, mcts.RandomRolloutEvaluator(1, rng), solve=False, random_state=rng
        )
    else:
        bot = pyspiel.MCTSBot(rival, pyspiel.RandomRolloutEvaluator(1, 0), exploration, budget, 1000, False, 0, False)
    seeds = np.arange(len(PLIES), dtype=np.uint64)
    states, lines = random_openings(game, PLIES * game.turn_parts, seeds)
    agent.prepare()
    agent.decide(states[:1], seeds[:1])  # Compiles.
    simulations, seconds = np.zeros(2), np.zeros(2)
    for state, line in zip(states, lines, strict=True):
        position = their_position(rival, game, line)
        start = time.process_time()
        for seed in range(ROUNDS):
            simulations[0] += agent.decide(state[None], np.array([seed], np.uint64)).evaluations[0]
        middle = time.process_time()
        simulations[1] += bot.mcts_search(position).explore_count
        seconds += middle - start, time.process_time() - middle
    ours, theirs = simulations / seconds
    return ours, theirs


def main() -> None:
    print(f"Simulations per CPU second, at {SIMULATIONS:,} a move, or {PYTHON_SIMULATIONS:,} in Python")
    print(f"{'game':30}{'mcts':>12}{'OpenSpiel':>12}{'ratio':>8}{'target':>8}")
    for spec, rival_spec, target in GAMES:
        ours, theirs = measure(spec, rival_spec)
        print(f"{spec:30}{ours:12,.0f}{theirs:12,.0f}{ours / theirs:8.1f}{target:8}", flush=True)


if __name__ == "__main__":
    main()
