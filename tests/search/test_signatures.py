"""A fixed-seed signature of each search, so that a pure speed-up provably changes no move.

The signatures were recorded from the searches themselves, so they show that nothing changed, and the other tests show
that it is right. A change that is meant to alter a search's moves records new ones, and says so.
"""

import hashlib

import numpy as np
import pytest
from small_games import hashed_evaluator, referee

from tangled_search.games.openings import random_cuts
from tangled_search.search.alphabeta.search import AlphaBeta, AlphaBetaParameters
from tangled_search.search.built_in.expert import Expert
from tangled_search.search.built_in.gumbel import Gumbel
from tangled_search.search.built_in.minimax import Minimax
from tangled_search.search.built_in.puct import Puct
from tangled_search.search.built_in.uct import Uct
from tangled_search.search.rule_search import Setting
from tangled_search.search.searches import make_search

POSITIONS = 32
BUDGET = 200
# A table in the kernel; and passes, fractional results and a referee that kernels must wait for.
GAMES = ["barbell", "slow-toy"]


def expert(judge, evaluator, **changes):
    plain = Expert(
        exploration=0.5,
        rave_equivalence=0.0,
        unvisited_first=True,
        solver=False,
        policy_weight=0.0,
        temperature=1.0,
        value_weight=0.0,
        expansion_threshold=0,
    )
    return make_search(plain._replace(**changes), judge, evaluator)


def minimax(judge, evaluator, *, descend):
    return make_search(Minimax(safe=not descend), judge, evaluator, Setting(descend=descend))


SEARCHES = {
    "uct": lambda judge, _: make_search(Uct(exploration=0.7), judge),
    "uct with rave": lambda judge, _: expert(judge, None, rave_equivalence=50.0, unvisited_first=False),
    "uct with proofs": lambda judge, _: expert(judge, None, solver=True),
    "puct": lambda judge, evaluator: make_search(Puct(exploration=1.25, unvisited_as_parent=True), judge, evaluator),
    "gumbel": lambda judge, evaluator: make_search(
        Gumbel(candidates=8, value_scale=0.1, rescale=True, noise=1.0), judge, evaluator
    ),
    "expert": lambda judge, evaluator: expert(
        judge, evaluator, rave_equivalence=50.0, policy_weight=3.0, temperature=0.5, value_weight=0.75
    ),
    "unbounded minimax": lambda judge, evaluator: minimax(judge, evaluator, descend=False),
    "descent": lambda judge, evaluator: minimax(judge, evaluator, descend=True),
    "alphabeta": lambda judge, _: AlphaBeta(
        judge, AlphaBetaParameters(ordering_depth=1, playouts=2, endgame=2.0, score_weight=0.0, table_size=256)
    ),
}

SIGNATURES = {
    "uct": ("87745744333c", "464a4fc6e276"),
    "uct with rave": ("17abc9069630", "0b0262611fee"),
    "uct with proofs": ("be679e8246ca", "0eaad3fd52fb"),
    "puct": ("992a26dab09a", "d1eb7a439471"),
    "gumbel": ("90fb1547d46a", "db03166e07c8"),
    "expert": ("a4526251bd25", "e407692496db"),
    "unbounded minimax": ("ddff43456b9e", "606d65c9af4d"),
    "descent": ("44f93047e3c8", "dcc4f0ddaad3"),
    "alphabeta": ("eb995ec21e62", "2658cfb12699"),
}


def signature(name, game):
    judge = referee(game)
    numbers = np.arange(POSITIONS, dtype=np.uint64)
    states = random_cuts(judge.game, numbers / POSITIONS, numbers)
    found = SEARCHES[name](judge, hashed_evaluator(judge.game)).decide(states, numbers, BUDGET)
    integers = np.column_stack([found.moves, found.evaluations, found.visits]).astype("<i8")
    return hashlib.sha256(integers.tobytes()).hexdigest()[:12]


@pytest.mark.parametrize("game", GAMES)
@pytest.mark.parametrize("name", SEARCHES)
def test_a_search_makes_the_same_moves_visits_and_evaluations_as_ever(name, game):
    assert signature(name, game) == SIGNATURES[name][GAMES.index(game)]


def test_no_rounding_of_the_judge_could_change_a_signature():
    judge = referee("barbell")
    finished = judge.game.starts(1)
    for _ in range(judge.game.max_length):
        finished = np.unique(judge.game.children(finished)[2], axis=0)
    assert np.abs(np.abs(judge.outcomes(finished).scores) - judge.game.board.epsilon).min() > 0.01
