"""Alpha-beta against plain minimax, on Tangled and on the toy game."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
from brute_force import BruteForce, seeds
from hypothesis import given, strategies as st
from scipy.stats import norm
from toy_game import SlowReferee, toy_game

from tangled_search.agents.registry import make_agent
from tangled_search.agents.seat import consult
from tangled_search.core.errors import InputError
from tangled_search.games.base import position_streams
from tangled_search.games.openings import NO_MOVE, random_openings
from tangled_search.games.referee import Referee, make_referee
from tangled_search.games.registry import make_game
from tangled_search.tangled.referees.sampled import ExpectedResultReferee


@cache
def referee_of(name):
    if name.endswith("toy"):
        return (SlowReferee if name == "slow toy" else Referee)(toy_game())
    return make_referee(make_game(name), workers=1)


@cache
def truth(name, for_score=False):
    return BruteForce(referee_of(name), for_score=for_score)


def decide(keys, name, states, seed=0):
    return consult(make_agent(f"alphabeta:{keys}", referee_of(name)), states, seeds(len(states), seed))


def positions(name, plies, count=40):
    return random_openings(referee_of(name).game, np.full(count, plies), np.arange(count, dtype=np.uint64))[0]


def assert_same(first, second):
    for name, one, other in zip(first._fields, first, second, strict=True):
        np.testing.assert_array_equal(one, other, err_msg=name)


@pytest.mark.parametrize("name", ["diamond", "toy", "slow toy"])
@pytest.mark.parametrize("table_size", [1, 2, 7, 2000])
@pytest.mark.parametrize(
    "keys",
    [
        "solver=true",
        "solver=true,ordering_depth=9,playouts=2",
        "solver=true,ordering_depth=1,playout_share=0.001",
        "budget=1000000,playouts=2",
        "budget=1000000,playouts=3,ordering_depth=2,endgame=0",
    ],
)
def test_every_position_gets_its_exact_value_whatever_the_table_or_ordering(name, table_size, keys):
    exact = truth(name)
    states = exact.open_states
    decisions = decide(f"{keys},table_size={table_size}", name, states)
    np.testing.assert_array_equal(decisions.values, exact.values(states))
    assert not exact.regrets(states, decisions.moves).any()


@given(st.integers(1, 60), st.integers(0, 6), st.integers(1, 5), st.booleans(), st.booleans(), st.integers(0, 2**63))
def test_any_settings_reach_the_minimax_result_or_score(table_size, ordering_depth, playouts, solver, points, seed):
    exact = truth("toy", points)
    keys = f"table_size={table_size},ordering_depth={ordering_depth},playouts={playouts},solver={solver}"
    states = exact.open_states[seed % 7 :: 7]
    decisions = decide(f"{keys},budget=1000000,terminal={'score' if points else 'result'}", "toy", states, seed)
    np.testing.assert_array_equal(decisions.values, exact.values(states))


def test_playing_for_points_reaches_the_minimax_score():
    exact = truth("diamond", True)
    decisions = decide("solver=true,terminal=score", "diamond", exact.open_states)
    np.testing.assert_allclose(decisions.values, exact.values(exact.open_states), atol=1e-6)


@pytest.mark.parametrize("name", ["diamond", "toy"])
def test_a_solvers_line_keeps_its_value_and_its_move_values_are_true_bounds(name):
    exact, referee = truth(name), referee_of(name)
    game, states = referee.game, exact.open_states.copy()
    decisions = decide("solver=true,table_size=4000", name, states)
    assert not (game.signs(states)[:, None] * (exact.move_values(states) - decisions.move_values) > 0).any()
    np.testing.assert_array_equal(decisions.visits.sum(axis=1), decisions.evaluations)
    for moves in decisions.lines.T:
        rows = np.flatnonzero(moves != NO_MOVE)
        assert game.legal(states)[rows, moves[rows]].all()
        states[rows] = game.play(states[rows], moves[rows])
    np.testing.assert_array_equal(exact.values(states), decisions.values)
    assert game.is_over(states).mean() > 0.95  # A line stops early where the table has lost a position.


def test_a_depth_limit_gives_minimax_over_the_playouts_expected_outcome():
    referee = referee_of("toy")
    game = referee.game

    @cache
    def expected(words, depth):
        state = np.array([words], np.uint64)
        if game.is_over(state)[0]:
            return referee.outcomes(state).results[0]
        values = np.array([expected(tuple(child), max(depth - 1, 0)) for child in game.children(state)[2]])
        return values.mean() if not depth else game.signs(state)[0] * (game.signs(state)[0] * values).max()

    states = positions("toy", 1, 6)
    for depth in (1, 2, 3):
        decisions = decide(f"depth={depth},playouts=4000,score_weight=0,budget=5000000", "toy", states)
        np.testing.assert_allclose(decisions.values, [expected(tuple(state), depth) for state in states], atol=0.03)


@pytest.mark.parametrize(("keys", "playouts"), [("playouts=1", 1), ("playouts=11", 11), ("playout_share=0.5", 41)])
def test_each_playout_is_a_leaf(keys, playouts):
    # The diamond opens with 15 moves, and 81 boards can follow each.
    decisions = decide(f"depth=1,budget=10000,{keys}", "diamond", positions("diamond", 0, 1))
    assert decisions.visits[0].tolist() == [playouts] * 15


@pytest.mark.parametrize("budget", [1, 2, 14, 15, 16, 100, 333])
def test_the_budget_is_spent_exactly(budget):
    decisions = decide(f"budget={budget},ordering_depth=2,playouts=8", "prism", positions("prism", 0, 3))
    assert decisions.evaluations.tolist() == [budget] * 3
    assert np.isfinite(decisions.values).all()


@pytest.mark.parametrize("name", ["diamond", "toy"])
def test_a_win_in_one_is_taken_with_one_leaf_for_each_move(name):
    exact, game = truth(name), referee_of(name).game
    states = exact.open_states
    rows, _, children = game.children(states)
    wins = game.is_over(children) & (game.signs(states)[rows] * exact.values(children) == 1)
    states = states[np.unique(rows[wins])]
    decisions = decide(f"budget={game.max_branching}", name, states)
    assert len(states)
    assert (game.signs(states) * exact.values(game.play(states, decisions.moves)) == 1).all()


def test_a_move_depends_on_its_position_and_seed_alone():
    states = np.concatenate([positions("prism", plies, 5) for plies in (4, 0, 7, 2)])
    for keys in ("budget=300,playouts=4,ordering_depth=2", "budget=5000"):
        together = decide(keys, "prism", states)
        assert_same(together, together.join([decide(keys, "prism", state[None]) for state in states]))
    assert len({decide("budget=20", "prism", states[5:6], seed).moves[0] for seed in range(20)}) > 1


@pytest.mark.parametrize("budget", [7, 50, 400])
def test_neither_pauses_nor_waiting_for_the_referee_change_a_search(budget):
    states, keys = truth("toy").open_states[::5], f"budget={budget},playouts=5,ordering_depth=2"
    unbroken = decide(keys, "toy", states)
    assert_same(unbroken, decide(keys, "slow toy", states))
    search = make_agent(f"alphabeta:{keys}", referee_of("slow toy")).search()
    forest = search.plant(states, position_streams(states, seeds(len(states))), budget)
    for leaves in range(1, budget + 1):
        forest.grow(leaves)
    assert_same(unbroken, forest.decisions())


def test_a_timed_search_plays_and_stops_early_once_it_has_solved_the_position():
    exact = truth("diamond")
    states = positions("diamond", 3, 4)
    np.testing.assert_array_equal(decide("seconds=3600", "diamond", states).values, exact.values(states))


def test_more_leaves_mean_fewer_errors():
    exact = truth("diamond")
    states = exact.open_states
    errors = [exact.regrets(states, decide(f"budget={b}", "diamond", states).moves).sum() for b in (3, 20, 2000)]
    assert errors[0] > errors[1] > errors[2] == 0


@pytest.mark.parametrize(("board", "reads"), [("diamond", 20), ("mutant-c60", 4)])
def test_a_sampled_board_is_worth_its_chance_of_winning_less_its_chance_of_losing(board, reads):
    game = make_game(board)
    agent = make_agent(f"alphabeta:adjudicator=sa,samples={reads}", make_referee(game, "sa"))
    colourings = np.random.default_rng(0).integers(1, 4, (30, game.max_length), np.uint8)
    scores, errors = make_referee(game, f"sa:reads={reads}").adjudicator.scores(colourings)
    epsilon, noisy = game.board.epsilon, errors > 0
    expected = norm.sf(epsilon, scores[noisy], errors[noisy]) - norm.cdf(-epsilon, scores[noisy], errors[noisy])
    results = agent.search().referee.outcomes(game.states(colourings)).results
    np.testing.assert_allclose(results[noisy], expected, atol=1e-9)
    np.testing.assert_array_equal(results[~noisy], np.sign(scores[~noisy]) * (abs(scores[~noisy]) > epsilon))
    assert ((abs(expected) > 0.05) & (abs(expected) < 0.95)).any()
    assert agent.identity["adjudicator"]["reads"] == reads


def test_sampled_worth_converges_to_the_result_of_exact_annealing():
    game = referee_of("diamond").game
    boards = truth("diamond").states[game.is_over(truth("diamond").states)]
    exact, sampled = make_referee(game, "sa-exact").outcomes(boards).results, make_referee(game, "sa")
    gaps = [abs(sampled.sampling(reads).outcomes(boards).results - exact).mean() for reads in (4, 100_000)]
    assert gaps[0] > 0.002
    assert gaps[1] < gaps[0] / 10


def test_samples_change_nothing_under_an_exact_adjudicator():
    states = positions("diamond", 1)
    assert_same(decide("budget=99,samples=2", "diamond", states), decide("budget=99", "diamond", states))


def test_a_solvers_samples_only_order_its_moves():
    sampled = make_referee(referee_of("diamond").game, "sa")
    exact = BruteForce(sampled)
    agent = make_agent("alphabeta:solver=true,ordering_depth=2,playouts=3,samples=20", sampled)
    assert isinstance(agent.search().playout_referee, ExpectedResultReferee)
    states = exact.open_states
    np.testing.assert_array_equal(agent.decide(states, seeds(len(states))).values, exact.values(states))


def test_it_plays_a_board_too_large_for_a_table():
    states = positions("mutant-c60", 87, 3)
    first, again = (decide("budget=25,samples=8", "mutant-c60", states[rows]) for rows in (slice(3), slice(2, 3)))
    assert (first.evaluations <= 25).all()
    np.testing.assert_array_equal(first.move_values[2:], again.move_values)


def test_a_solver_that_runs_out_of_leaves_says_so():
    with pytest.raises(InputError, match="did not solve 00000 in 10 leaves"):
        decide("solver=true,budget=10", "diamond", positions("diamond", 0, 1))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("playouts=3,playout_share=0.5", "alternatives"),
        ("solver=true,depth=2", "depth cannot apply"),
        ("playout_share=50", "playout_share=50"),
        ("table_size=0", "table_size=0"),
        ("adjudicator=sa,samples=1", "no standard error"),
        ("adjudicator=sa,adjudicator.reads=9,samples=9", "give one"),
        ("adjudicator=hybrid,adjudicator.costly=schrodinger,samples=9", "samples cannot apply"),
        ("solver=true,samples=9,adjudicator=hybrid,adjudicator.costly=schrodinger", "twice for each board"),
    ],
)
def test_contradictory_settings_are_refused(keys, message):
    with pytest.raises(InputError, match=message):
        make_agent(f"alphabeta:{keys}", referee_of("diamond"))


def test_the_ready_definition_holds_the_defaults():
    ready = make_agent(Path(__file__).parents[2] / "agents/alphabeta.toml", referee_of("diamond"))
    assert ready.identity == make_agent("alphabeta", referee_of("diamond")).identity


def test_the_kernel_reads_the_same_worths_as_the_referee_gives():
    game = referee_of("diamond").game
    agent = make_agent("alphabeta:adjudicator=sa,samples=4,budget=100000", make_referee(game))
    exact = BruteForce(agent.search().referee)
    values = agent.decide(exact.open_states, seeds(len(exact.open_states))).values
    assert agent.search().referee.instant
    assert not np.isin(values, (-1, 0, 1)).all()
    np.testing.assert_allclose(values, exact.values(exact.open_states), atol=1e-6)
