"""Simulations a second on one core: `mcts` against OpenSpiel's C++ MCTS with one random rollout.

Both search the same positions, taking turns so that any change in the machine's speed reaches both.
Run: python benchmarks/board_games.py
"""

import time

import numpy as np
import pyspiel

from tangled_search.agents.registry import make_agent
from tangled_search.games.base import Game, Referee
from tangled_search.games.openings import NO_MOVE, random_openings
from tangled_search.games.registry import make_game

SIMULATIONS = 10_000
PLIES = np.repeat([0, 4, 8, 12, 16], 2)  # The random moves before each position.
ROUNDS = 5  # Our search of a position is too short to time well once.
# Our spec, OpenSpiel's, and the ratio that is aimed for.
GAMES = [
    ("hex:size=9", "hex(board_size=9)", 20),
    ("breakthrough:size=8", "breakthrough(rows=8,columns=8)", 10),
    ("othello:size=8", "othello", 10),
]


def their_position(rival: pyspiel.Game, game: Game, line: np.ndarray) -> pyspiel.State:
    position = rival.new_initial_state()
    for move in line[line != NO_MOVE]:
        actions = {position.action_to_string(action).rstrip("*"): action for action in position.legal_actions()}
        position.apply_action(actions[game.format_move(move)])
    return position


def measure(spec: str, rival_spec: str) -> tuple[float, float]:
    game, rival = make_game(spec), pyspiel.load_game(rival_spec)
    agent = make_agent(f"mcts:budget={SIMULATIONS}", Referee(game))
    # Its results lie on [-1, 1] and ours are scaled to [0, 1], so twice our constant gives the same formula.
    exploration = 2 * agent.settings.exploration
    evaluator = pyspiel.RandomRolloutEvaluator(1, 0)
    bot = pyspiel.MCTSBot(rival, evaluator, exploration, SIMULATIONS, 1000, False, 0, False)
    seeds = np.arange(len(PLIES), dtype=np.uint64)
    states, lines = random_openings(game, PLIES, seeds)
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
    print(f"Simulations per CPU second, at {SIMULATIONS:,} a move")
    print(f"{'game':22}{'mcts':>12}{'OpenSpiel':>12}{'ratio':>8}{'target':>8}")
    for spec, rival_spec, target in GAMES:
        ours, theirs = measure(spec, rival_spec)
        print(f"{spec:22}{ours:12,.0f}{theirs:12,.0f}{ours / theirs:8.1f}{target:8}", flush=True)


if __name__ == "__main__":
    main()
