"""`sa`, `sa-exact` and `pimc`."""

import neal
import networkx as nx
import numpy as np
import pytest
from adjudication.oracles import (
    BOARDS,
    ROSE,
    board_of,
    coloured_boards,
    colourings,
    correlations,
    couplings,
    markov_correlations,
    random_colourings,
    reference_rows,
    score,
    spins_and_energies,
)
from hypothesis import given
from scipy import constants, linalg

from tangled_search.core.errors import InputError
from tangled_search.tangled.adjudicators.registry import make_adjudicator


def read_scores(board, spins):
    spins = spins.astype(np.int64)
    return (spins[:, board.red] - spins[:, board.blue]) * spins.sum(axis=1)


def neal_score(board, colouring, reads, seed):
    coupled = couplings(board, colouring)
    samples = neal.SimulatedAnnealingSampler().sample_ising(
        dict.fromkeys(range(board.vertices), 0),
        coupled,
        beta_range=[(len(coupled) + 0.001) ** -0.5, 3],
        num_reads=reads,
        seed=seed,
        **ROSE,
    )
    scores = read_scores(board, samples.record.sample[:, np.argsort(samples.variables)])
    return scores.mean(), scores.std(ddof=1) / np.sqrt(reads)


def test_exact_scores_match_the_reference():
    for row in reference_rows("scores.csv"):
        result = make_adjudicator("sa-exact", BOARDS[row["board"]]).scores(colourings(row["state"]))
        assert result.scores[0] == pytest.approx(float(row["sa_exact"]), abs=1e-5), row


@given(coloured_boards())
def test_any_board_matches_the_plain_markov_chain(case):
    board, colouring = case
    expected = markov_correlations(board, colouring, sweeps=5, beta_max=1.5)
    exact = make_adjudicator("sa-exact:sweeps=5,beta_max=1.5", board).adjudicate(colouring[None])
    sampled = make_adjudicator("sa:sweeps=5,beta_max=1.5,reads=100000", board).adjudicate(colouring[None])
    assert exact.correlations[0] == pytest.approx(expected, abs=1e-9)
    assert sampled.correlations[0] == pytest.approx(expected, abs=0.02)
    assert abs(sampled.scores[0] - score(board, expected)) <= 5 * sampled.errors[0] + 1e-9


@pytest.mark.parametrize("reads", [16, 100, 10_000])
@pytest.mark.parametrize("board", [BOARDS["petersen"], board_of(nx.complete_graph(9))], ids=["petersen", "k9"])
def test_standard_errors_are_honest(board, reads):
    boards = random_colourings(board, 200)
    exact = make_adjudicator("sa-exact", board).scores(boards).scores
    scores, errors = make_adjudicator(f"sa:reads={reads}", board).scores(boards)
    noisy = errors > 0
    assert (scores[~noisy] == exact[~noisy]).all()
    z = (scores - exact)[noisy] / errors[noisy]
    assert 0.8 < z.std() < 1.25
    assert abs(z.mean()) < 0.25


@pytest.mark.parametrize(
    "board", [BOARDS["petersen"], BOARDS["mutant-c60"], board_of(nx.complete_graph(20))], ids=["petersen", "c60", "k20"]
)
def test_sa_agrees_with_neal(board):
    boards = random_colourings(board, 200)
    scores, errors = make_adjudicator("sa:reads=1000", board).scores(boards)
    theirs, their_errors = np.array([neal_score(board, row, 300, seed) for seed, row in enumerate(boards)]).T
    assert 0.8 < ((scores - theirs) / np.hypot(errors, their_errors)).std() < 1.2


def test_a_vertex_of_high_degree_has_no_bias():
    board = board_of(nx.star_graph(13))
    colouring = colourings("2" * 13)
    sampled = make_adjudicator("sa:reads=1000000,sweeps=3", board).scores(colouring)
    exact = make_adjudicator("sa-exact:sweeps=3", board).scores(colouring)
    assert abs(sampled.scores[0] - exact.scores[0]) < 4 * sampled.errors[0] < 0.05


def test_owners_in_equal_components_tie_though_no_automorphism_exchanges_them():
    board = board_of(nx.path_graph(12), red=0, blue=6)
    twins = make_adjudicator("sa", board).scores(colourings("23111123122"))
    assert (twins.scores[0], twins.errors[0]) == (0, 0)


@pytest.mark.parametrize("reads", [2, 16, 100, 2049])
def test_reads_are_in_the_boards_own_frame(reads):
    board = BOARDS["petersen"]
    adjudicator = make_adjudicator(f"sa:reads={reads}", board)
    colouring = colourings("231312231321132")
    spins = adjudicator.reads(colouring[0])
    assert spins.shape == (reads, 10)
    assert set(np.unique(spins)) == {-1, 1}
    if reads > 1000:
        measured = spins.T.astype(float) @ spins / reads - np.eye(10)
        assert measured == pytest.approx(markov_correlations(board, colouring[0]), abs=0.1)


def test_a_score_is_the_mean_over_its_reads_where_there_is_no_symmetry():
    board = board_of(nx.frucht_graph())
    adjudicator, colouring = (
        make_adjudicator("sa:reads=32,sweeps=1,beta_max=0.1", board),
        random_colourings(board, 1) | 2,
    )
    scores = read_scores(board, adjudicator.reads(colouring[0]))
    result = adjudicator.scores(colouring)
    assert (result.scores[0], result.errors[0]) == pytest.approx(
        (scores.mean(), scores.std(ddof=1) / 32**0.5), abs=2e-6
    )
    with pytest.raises(InputError, match="does not sample"):
        make_adjudicator("sa-exact", board).reads(colouring[0])


def test_reads_that_all_agree_do_not_claim_to_be_exact():
    result = make_adjudicator("sa:reads=4", BOARDS["p3"]).scores(colourings("23"))
    assert result.scores[0] == 2
    assert result.errors[0] > 0.5


def test_the_seed_changes_the_reads():
    board = BOARDS["moser"]
    first, second = (make_adjudicator(f"sa:seed={seed}", board).scores(colourings("33221223322")) for seed in (0, 1))
    assert 0 < abs(first.scores[0] - second.scores[0]) < 6 * first.errors[0]


@pytest.mark.parametrize("graph", [nx.circulant_graph(1024, [1, 2, 3, 4]), nx.wheel_graph(1024), nx.complete_graph(91)])
def test_the_largest_boards_can_be_scored(graph):
    board = board_of(graph)
    boards = np.vstack([random_colourings(board, 1), np.full((1, len(board.edges)), 2, np.uint8)])
    scores, errors = make_adjudicator("sa:reads=200", board).scores(boards)
    theirs, their_error = neal_score(board, boards[0], 200, 0)
    assert abs(scores[0] - theirs) < 5 * np.hypot(errors[0], their_error)
    assert np.isfinite(scores[1])


@pytest.mark.parametrize("graph", [nx.path_graph(1025), nx.complete_graph(92)])
def test_larger_boards_are_refused(graph):
    with pytest.raises(InputError, match="up to 1,024 vertices and 4,096 edges"):
        make_adjudicator("sa", board_of(graph))


def test_reads_that_would_not_fit_in_memory_are_refused():
    with pytest.raises(InputError, match="Use at most 262,144"):
        make_adjudicator("sa:reads=1000000", board_of(nx.path_graph(1024)))


def test_pimc_reaches_the_thermal_state_of_a_slow_schedules_end(tmp_path):
    path = tmp_path / "schedule.csv"
    path.write_text("0,1.2,0.4\n1,1,0.4\n")
    board, colouring = BOARDS["p3"], colourings("23")
    spins, energies = spins_and_energies(board, colouring[0])
    flips = np.abs(spins[:, None] - spins).sum(axis=2) == 2
    kt_ghz = constants.k * 0.012 / constants.h / 1e9
    thermal = np.diag(linalg.expm((0.25 * flips - np.diag(0.2 * energies)) / kt_ghz))
    result = make_adjudicator({"name": "pimc", "schedule": str(path), "reads": 20_000, "sweeps": 30}, board)
    assert result.adjudicate(colouring).correlations[0] == pytest.approx(correlations(spins, thermal), abs=0.025)
