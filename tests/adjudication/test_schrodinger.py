from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from adjudication.oracles import (
    BOARDS,
    board_of,
    coloured_boards,
    colourings,
    ode_correlations,
    random_colourings,
    reference_rows,
    score,
)
from hypothesis import given, settings
from scipy.integrate import solve_ivp

from tangled_search.core.errors import InputError
from tangled_search.tangled.adjudicators.base import millionths
from tangled_search.tangled.adjudicators.quantum.series import precise_correlations
from tangled_search.tangled.adjudicators.registry import make_adjudicator
from tangled_search.tangled.adjudicators.tables.table import table_indices, whole_table


def test_scores_match_the_reference():
    for row in reference_rows("scores.csv"):
        result = make_adjudicator("schrodinger", BOARDS[row["board"]]).scores(colourings(row["state"]))
        assert result.scores[0] == pytest.approx(float(row["schrodinger"]), abs=0.0002), row


def test_scores_are_near_those_published_from_hardware():
    for row in reference_rows("published.csv"):
        result = make_adjudicator("schrodinger", BOARDS[row["board"]]).scores(colourings(row["state"]))
        assert result.scores[0] == pytest.approx(float(row["hardware"]), abs=0.35), row


@settings(max_examples=12)
@given(coloured_boards(most=6))
def test_any_board_matches_an_ode_solver_within_its_stated_error(case):
    board, colouring = case
    result = make_adjudicator("schrodinger", board).adjudicate(colouring[None])
    expected = ode_correlations(board, colouring, board.anneal_ns)
    assert result.correlations[0] == pytest.approx(expected, abs=2e-4)
    assert abs(result.scores[0] - score(board, expected)) <= result.errors[0] + 2e-6 < 0.001


@pytest.mark.parametrize(("anneal_ns", "d"), [(0.01, 0.25), (1, 0.5), (3, 0.05), (0.5, 5)])
def test_the_anneal_time_and_field_are_honoured(anneal_ns, d):
    board, colouring = BOARDS["prism"], colourings("331332223")
    result = make_adjudicator(f"schrodinger:anneal_ns={anneal_ns},d={d}", board).adjudicate(colouring)
    assert result.correlations[0] == pytest.approx(ode_correlations(board, colouring[0], anneal_ns, d), abs=2e-4)


def test_a_dense_board_matches_an_ode_solver_alone_or_beside_a_sparser_one():
    board = board_of(nx.complete_graph(7), anneal_ns=1.0)
    boards = np.vstack([np.full(21, 3, np.uint8), [2] * 6 + [1] * 14 + [3]])
    together = make_adjudicator("schrodinger", board).adjudicate(boards)
    for row, colouring in enumerate(boards):
        assert together.correlations[row] == pytest.approx(ode_correlations(board, colouring, 1.0), abs=2e-4)
        alone = make_adjudicator("schrodinger", board).adjudicate(colouring[None])
        assert (alone.correlations[0] == together.correlations[row]).all()


def test_a_tighter_tolerance_stays_within_the_first_error():
    board = BOARDS["cube"]
    boards = random_colourings(board, 100)
    usual = make_adjudicator("schrodinger", board).scores(boards)
    tight = make_adjudicator("schrodinger:tolerance=0.0003", board).scores(boards)
    assert tight.errors.max() <= 0.0003 < usual.errors.max()
    assert (np.abs(usual.scores - tight.scores) <= usual.errors + tight.errors).all()


@settings(max_examples=8)
@given(coloured_boards(most=5))
def test_the_series_matches_an_ode_solver_within_its_stated_error(case):
    board, colouring = case
    adjudicator = make_adjudicator("schrodinger", board)
    problem = adjudicator.pose(adjudicator.couplings(colouring), np.arange(board.vertices))[0]
    expected = ode_correlations(board, colouring, board.anneal_ns, tolerance=1e-12) + np.eye(board.vertices)
    for vertices, component in adjudicator.split(problem):
        values, bounds = precise_correlations(adjudicator.anneal, component)
        assert np.abs(values - expected[np.ix_(vertices, vertices)]).max() < bounds.min() < 1e-9


# From `ode_correlations` with a tolerance of 1e-11, which takes seconds for each.
@pytest.mark.parametrize(
    ("name", "state", "expected"),
    [
        ("cube", "312132321221", -0.5000000114),
        ("cube", "322231322221", 0.4999983377),
        ("petersen", "231323321221111", -0.0005212884),  # Single precision makes this a draw.
    ],
)
def test_a_score_near_the_draw_line_is_right_to_its_last_digit_alone_or_in_a_table_for_any_margin(
    name, state, expected
):
    board, boards = BOARDS[name], colourings(state)
    for margin in (board.epsilon, 0.3):
        alone = make_adjudicator("schrodinger", replace(board, epsilon=margin)).scores(boards)
        assert (alone.scores[0], alone.errors[0]) == (round(expected, 6), 0)
    table, row = whole_table(make_adjudicator("schrodinger", board)), table_indices(boards)
    assert (table.scores[row], table.errors[row]) == (millionths(alone.scores), 0)


def test_only_the_owners_components_are_simulated():
    board = board_of(nx.path_graph(60), red=0, blue=3)
    result = make_adjudicator("schrodinger", board).adjudicate(colourings("2321" + "21" + "2" * 53))
    small = board_of(nx.path_graph(4), red=0, blue=3)
    assert result.correlations[0, :4, :4] == pytest.approx(ode_correlations(small, [2, 3, 2], 5.0), abs=2e-4)
    assert result.correlations[0, 4, 5] > 0.9
    assert np.isnan(result.correlations[0, 10, 11])


def test_twenty_coupled_vertices_match_free_fermions():
    """An open chain is quadratic in Majorana operators, so 40 x 40 matrices give its neighbours' correlations."""
    board = board_of(nx.path_graph(20), anneal_ns=0.05)
    adjudicator = make_adjudicator("schrodinger", board)
    transverse, problem = adjudicator.anneal.schedule.curves

    def generator(s):
        upper = np.diag(np.resize([0.25 * transverse(s), problem(s) / 2], 39), 1)
        return 2 * (upper - upper.T)

    def slope(s, flat):
        rate, moments = 2 * np.pi * board.anneal_ns * generator(s), flat.reshape(40, 40)
        return (rate @ moments - moments @ rate).ravel()

    left, _, right = np.linalg.svd(generator(0))
    final = solve_ivp(slope, (0, 1), (left @ right).ravel(), rtol=1e-8, atol=1e-10).y[:, -1].reshape(40, 40)
    result = adjudicator.adjudicate(colourings("2" * 19))
    assert np.diag(result.correlations[0], 1) == pytest.approx(np.diag(final, 1)[1::2], abs=1e-4)


def test_a_component_that_is_too_large_is_refused():
    with pytest.raises(InputError, match=r"up to 22 coupled vertices .* couples 60\. Use mps if"):
        make_adjudicator("schrodinger", BOARDS["mutant-c60"]).scores(random_colourings(BOARDS["mutant-c60"], 1) | 2)
