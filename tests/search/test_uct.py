"""`mcts`, plain and with its options, against brute force."""

import numpy as np
import pytest
from brute_force import seeds
from hypothesis import given, strategies as st
from small_games import solved
from toy_game import SlowReferee, toy_game

from tangled_search.agents.registry import make_agent
from tangled_search.core.errors import InputError
from tangled_search.games.base import position_streams
from tangled_search.games.referee import Referee
from tangled_search.search.built_in.uct import Uct
from tangled_search.search.mcts.visit_tree import ROOT

VARIANTS = ["", "rave=true", "solver=true", "rave=true,solver=true,unvisited=parent"]
GAMES = ["toy", "diamond"]


def decide(referee, options, states, budget, seed=0):
    return make_agent(f"mcts:budget={budget},{options}", referee).decide(states, seeds(len(states), seed))


def assert_same(first, second):
    for column, other in zip(first, second, strict=True):
        np.testing.assert_array_equal(column, other)


def test_only_options_leave_the_plain_rule():
    referee = Referee(toy_game())
    plain = [isinstance(make_agent(f"mcts:{options}", referee).search().rule, Uct) for options in VARIANTS]
    assert plain == [True, False, False, False]


@pytest.mark.parametrize("options", VARIANTS)
@pytest.mark.parametrize(("moves_left", "seat"), [(1, 0), (2, 1)], ids=["win in one", "block in one"])
def test_the_last_moves_are_played_perfectly(options, moves_left, seat):
    referee, exact = solved("diamond")
    game = referee.game
    states = exact.open_states[game.moves_played(exact.open_states) == game.max_length - moves_left]
    assert (game.movers(states) == seat).all()
    move_values = exact.move_values(states)
    assert (np.nanmin(move_values, axis=1) < np.nanmax(move_values, axis=1)).sum() > 20
    assert not exact.regrets(states, decide(referee, options, states, 1000).moves).any()


@pytest.mark.parametrize("options", VARIANTS)
@pytest.mark.parametrize("name", GAMES)
def test_moves_and_the_first_players_values_converge_in_both_seats(name, options):
    referee, exact = solved(name)
    states = exact.open_states[:: len(exact.open_states) // 60]
    assert set(referee.game.movers(states)) == {0, 1}
    decisions = decide(referee, f"{options},rave_equivalence=30,exploration=0.7", states, 20_000)
    assert not exact.regrets(states, decisions.moves).any()
    np.testing.assert_allclose(
        decisions.move_values[range(len(states)), decisions.moves], exact.values(states), atol=0.1
    )


@pytest.mark.parametrize("options", VARIANTS)
@given(budget=st.integers(1, 60), seed=st.integers(0, 2**64 - 1), row=st.integers(0, 7))
def test_a_search_keeps_its_budget_and_ignores_its_company_and_its_waits(options, budget, seed, row):
    referee, exact = solved("toy")
    states = exact.open_states[seed % 50 :: 7][:8]
    together = decide(referee, options, states, budget, seed)
    assert referee.game.legal(states)[range(8), together.moves].all()
    assert (together.visits.sum(axis=1) == together.evaluations).all()
    assert (together.evaluations <= budget if "solver" in options else together.evaluations == budget).all()
    assert_same(decide(SlowReferee(toy_game()), options, states, budget, seed), together)
    assert_same(decide(referee, options, states[[row]], budget, seed), [column[[row]] for column in together])


@pytest.mark.parametrize("options", VARIANTS)
def test_the_order_of_moves_carries_no_bias(options):
    referee = Referee(toy_game())
    agent = make_agent(f"mcts:budget=1,{options}", referee)
    moves = agent.decide(referee.game.starts(3000), np.arange(3000, dtype=np.uint64)).moves
    np.testing.assert_allclose(np.bincount(moves) / 3000, 1 / 6, atol=0.025)


@pytest.mark.parametrize("options", VARIANTS)
def test_the_expected_line_is_legal(options):
    referee, exact = solved("toy")
    game, states = referee.game, exact.open_states.copy()
    lines = decide(referee, options, states, 100).lines
    assert (lines[:, 2] >= 0).any()
    for moves in lines.T:
        rows = np.flatnonzero(moves >= 0)
        assert game.legal(states[rows])[range(len(rows)), moves[rows]].all()
        states[rows] = game.play(states[rows], moves[rows])


@pytest.mark.parametrize("options", ["solver=true", VARIANTS[-1]])
@pytest.mark.parametrize("name", GAMES)
def test_every_proof_in_the_tree_matches_brute_force(name, options):
    referee, exact = solved(name)
    game, roots = referee.game, exact.open_states[:: len(exact.open_states) // 40]
    forest = (
        make_agent(f"mcts:{options}", referee).search().plant(roots, position_streams(roots, seeds(len(roots))), 150)
    )
    forest.grow(150)
    inner_proofs = 0
    for root, nodes in zip(roots, forest.trees.nodes, strict=True):
        level, states = nodes[[ROOT]], root[None]
        while len(level):
            proven = level["proven"] == 1
            np.testing.assert_array_equal(level["exact"][proven], exact.values(states[proven]))
            inner_proofs += (level["child_count"][proven] > 0).sum()
            children = [node["first_child"] + index for node in level for index in range(node["child_count"])]
            parents, level = states.repeat(level["child_count"], axis=0), nodes[np.array(children, int)]
            states = game.play(parents, level["move"])
    assert inner_proofs > 100


@pytest.mark.parametrize("name", GAMES)
def test_the_solver_stops_at_a_proof_and_plays_and_teaches_only_best_moves(name):
    referee, exact = solved(name)
    states = exact.open_states
    decisions = decide(referee, "solver=true", states, 300)
    proven = decisions.evaluations < 300
    assert proven.mean() > 0.5
    values = exact.values(states)
    np.testing.assert_array_equal(decisions.values[proven], values[proven])
    assert not exact.regrets(states, decisions.moves)[proven].any()
    best = exact.move_values(states) == values[:, None]
    np.testing.assert_allclose((decisions.policies * best).sum(axis=1)[proven], 1, rtol=1e-6)
    assert (decisions.visits.argmax(axis=1) != decisions.moves)[proven].any()


def test_the_solver_never_plays_a_move_that_it_saw_lose():
    referee, exact = solved("diamond")
    game = referee.game
    states = exact.open_states[game.moves_played(exact.open_states) == game.max_length - 1]
    decisions = decide(referee, "solver=true", states, 1)
    saw_a_loss = (decisions.move_values == -1).any(axis=1)
    assert saw_a_loss.any()
    assert not decisions.visits[range(len(states)), decisions.moves][saw_a_loss].any()


def test_a_bad_option_is_refused_by_name():
    with pytest.raises(InputError, match="rave_equivalence=0"):
        make_agent("mcts:rave=true,rave_equivalence=0", Referee(toy_game()))
