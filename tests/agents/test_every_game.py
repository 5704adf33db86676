"""Every agent plays, and every learner trains, on every game."""

import json
import subprocess
import sys
import tracemalloc
from itertools import product

import numpy as np
import pytest
from brute_force import seeds
from small_games import oracle, referee, tiny_training

import tangled_search as ts
from tangled_search.agents.learned import LearnedAgent
from tangled_search.agents.registry import AGENTS, make_agent
from tangled_search.agents.seat import consult
from tangled_search.core.errors import InputError
from tangled_search.games.openings import random_cuts
from tangled_search.search import driver

GRID_GAMES = ["hex:size=3", "breakthrough:size=5", "othello:size=6"]
GAMES = [*GRID_GAMES, "spcg:n=4", "k3:vertices=free"]
# Each pair of a game and a network is compiled, so these meet only their default network.
MORE_GAMES = [
    *("clobber:size=3", "amazons:size=6", "surakarta", "havannah:size=3,swap=true"),
    *("pcg:n=2", "openspiel:game=tic_tac_toe"),
]
UNSOLVABLE = ["breakthrough:size=5", "othello:size=6", "amazons:size=6", "surakarta"]
LEARNERS = [name for name, kind in AGENTS.items() if issubclass(kind, LearnedAgent)]
OTHERS = sorted({name for name, kind in AGENTS.items() if not kind.is_outside} - {*LEARNERS, "python"})
TRAINING_GAMES = 4

# Prints the class of rules of every kernel that the duels compile or load.
TANGLED_USER = """
import json, sys
import tangled_search as ts
from tangled_search.core.compiled import kernels

owners, dispatcher = set(), kernels._dispatcher
kernels._dispatcher = lambda f, kinds, *rest: owners.update(k.__module__ for k in kinds) or dispatcher(f, kinds, *rest)
for spec in sys.argv[1:]:
    ts.duel(spec, "random", game="diamond", games=2, workers=1)
print(json.dumps(sorted(owners)))
"""


def play_itself(spec, game):
    """The agent, after two whole games in which `consult` has refused any illegal move."""
    rules, agent = referee(game).game, make_agent(f"{spec},budget=8", referee(game))
    agent.prepare()
    states = rules.starts(2)
    for _ in range(rules.max_length):
        if len(states):
            states = rules.play(states, consult(agent, states, np.arange(len(states), dtype=np.uint64)).moves)
            states = states[~rules.is_over(states)]
    assert not len(states)
    return agent


@pytest.mark.parametrize("game", GAMES + MORE_GAMES)
@pytest.mark.parametrize("name", OTHERS)
def test_an_agent_plays_whole_games_or_says_that_it_cannot_solve_them(name, game):
    if name == "perfect" and game in UNSOLVABLE:
        with pytest.raises(InputError, match=r"Solving .* could need"):
            play_itself("perfect:", game)
    else:
        assert play_itself(f"{name}:", game).model_source is None


@pytest.mark.parametrize(
    ("game", "network"),
    [*product(GAMES, ["mlp"]), *product(GRID_GAMES, ["conv"]), *product(MORE_GAMES, ["auto"])],
)
@pytest.mark.parametrize("name", LEARNERS)
def test_a_learner_trains_and_then_plays_whole_games(name, game, network):
    budget = {} if name == "reinforce" else {"train.budget": 4}
    shape = {"network.name": network, "network.width": 4, "network.depth": 1 if network == "auto" else 2}
    spec = tiny_training(name, TRAINING_GAMES, **shape, **budget)
    model = play_itself(spec, game).model_source
    assert model.games == TRAINING_GAMES
    assert model.evaluations > 0


def test_descent_plays_the_best_move_of_a_solved_position_whose_results_are_probabilities():
    exact, spec = oracle("spcg:n=6"), tiny_training("descent", 0, heuristic="classic", budget=10_000)
    states = exact.open_states
    decisions = make_agent(spec, referee("spcg:n=6")).decide(states, seeds(len(states)))
    assert exact.regrets(states, decisions.moves).max() < 1e-6


def test_a_tangled_user_compiles_nothing_for_the_other_games():
    specs = [*OTHERS, *map(tiny_training, LEARNERS)]
    printed = subprocess.run([sys.executable, "-c", TANGLED_USER, *specs], capture_output=True, text=True, check=True)
    of_games = ("tangled_search.games.", "tangled_search.tangled.game.")
    games = {module for module in json.loads(printed.stdout) if module.startswith(of_games)}
    # Symmetries are sought only if a model is not in the cache yet.
    assert games - {"tangled_search.tangled.game.symmetry"} == {"tangled_search.tangled.game.rules"}


def test_openings_and_clocks_count_whole_turns_of_amazons(tmp_path):
    ts.duel("random", "random", game="amazons:size=6", games=4, opening_plies=1, out=tmp_path)
    assert ts.read_match(tmp_path).games.opening_plies.tolist() == [3] * 4
    assert make_agent("mcts:seconds=0.3", referee("amazons:size=6")).move_seconds == pytest.approx(0.1)


@pytest.mark.parametrize("game", ["hex:size=19", "havannah:size=8", "amazons:size=10", "clobber:size=10", "surakarta"])
def test_a_search_of_the_largest_boards_keeps_to_its_memory(game):
    bound = driver.FOREST_BYTES
    agent = make_agent("mcts:budget=2000", judge := referee(game))
    states = random_cuts(judge.game, np.linspace(0, 0.9, 200), seeds(200))
    agent.decide(states[:1], seeds(1))  # Compiling takes memory too.
    tracemalloc.start()
    try:
        decisions = agent.decide(states, seeds(200))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    answers = sum(part.nbytes for part in decisions)  # Held twice, as parts and joined.
    assert bound / 2 < peak < 1.1 * bound + 2 * answers
