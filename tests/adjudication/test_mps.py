"""The tensor network against the whole wavefunction, and past its reach against free fermions."""

import threading

import networkx as nx
import numpy as np
import pytest
from adjudication.oracles import BOARDS, SCHEDULE_TEXT, board_of, random_colourings
from hypothesis import given, settings, strategies as st
from patience import PATIENCE_SECONDS
from scipy.integrate import solve_ivp
from scipy.interpolate import PchipInterpolator

import tangled_search as ts
from tangled_search.core.errors import InputError
from tangled_search.tangled.adjudicators.quantum import mps
from tangled_search.tangled.adjudicators.quantum.network.tree import GROUP_SPINS, other_legs, plan_tree
from tangled_search.tangled.adjudicators.registry import make_adjudicator

pytestmark = pytest.mark.usefixtures("empty_store")

KANTOR = nx.moebius_kantor_graph()
COUPLED = "232322332323223223332232"  # No grey edge, so all 16 spins are in one network.
STUNTED = "mps:anneal_ns=5,max_bond=16,tolerance=0.005"


def coupled(board, seed, grey=0.1):
    return np.random.default_rng(seed).choice([1, 2, 3], (1, len(board.edges)), p=[grey, *[(1 - grey) / 2] * 2])


def score_errors(found, exact):
    """The real error of the score, for every pair of owners."""
    errors = (found.influence - exact.influence)[0]
    return np.abs(errors[:, None] - errors)


def ring_correlations(signs, anneal_ns):
    """|⟨Z_0 Z_j⟩| on a ring, whose spins are free Majorana fermions by Jordan and Wigner's transformation."""
    s, a, b = np.loadtxt(SCHEDULE_TEXT.splitlines(), delimiter=",", skiprows=1).T
    transverse, problem, size = PchipInterpolator(s, a), PchipInterpolator(s, b), 2 * len(signs)

    def generator(s):
        hops = np.column_stack([np.full(len(signs), -transverse(s) / 2), problem(s) * signs]).ravel()
        matrix = np.diag(hops[:-1], 1)
        matrix[-1, 0] = -hops[-1]  # The state is even, which makes the fermions antiperiodic.
        return matrix - matrix.T

    def slope(s, flat):
        h, covariance = 2 * np.pi * anneal_ns * generator(s), flat.reshape(size, size)
        return (h @ covariance - covariance @ h).ravel()

    left, _, right = np.linalg.svd(generator(0))
    final = solve_ivp(slope, (0, 1), -(left @ right).ravel(), method="DOP853", rtol=1e-7, atol=1e-8).y[:, -1]
    strings = (final.reshape(size, size)[1 : 2 * j + 1, 1 : 2 * j + 1] for j in range(1, len(signs)))
    return np.sqrt([abs(np.linalg.det(string)) for string in strings])


@pytest.mark.parametrize(
    ("graph", "keys"),
    [
        (KANTOR, "anneal_ns=40"),
        (nx.ladder_graph(8), "anneal_ns=0.5"),
        (nx.random_regular_graph(3, 16, seed=1), "anneal_ns=5,d=0.5"),
        (nx.grid_2d_graph(3, 5), "anneal_ns=10"),
        (nx.compose(nx.star_graph(8), nx.path_graph(15)), "anneal_ns=3"),
        (nx.random_labeled_tree(15, seed=0), "anneal_ns=10"),
    ],
)
def test_it_agrees_with_the_whole_wavefunction_within_its_errors(graph, keys):
    board = board_of(graph, 0, 9)
    colourings = coupled(board, 1, grey=0.1 * (not nx.is_tree(graph)))
    found, exact = (make_adjudicator(f"{name}:{keys}", board).adjudicate(colourings) for name in ("mps", "schrodinger"))
    assert 0.002 <= found.errors[0] <= 0.1  # The least is a network's: the whole wavefunction's errors are smaller.
    assert abs(found.scores[0] - exact.scores[0]) <= found.errors[0]
    assert score_errors(found, exact).max() < 0.05


def test_a_schedule_whose_field_never_vanishes_is_followed_to_its_end(tmp_path):
    (tmp_path / "line.csv").write_text("s,A,B\n0,8,0\n1,2,3\n")
    board, keys = board_of(KANTOR), {"schedule": str(tmp_path / "line.csv")}
    found, exact = (
        make_adjudicator({"name": name, **keys}, board).adjudicate(coupled(board, 2)) for name in ("mps", "schrodinger")
    )
    assert score_errors(found, exact).max() < 0.05


@pytest.mark.parametrize("purple", [0, 3])
def test_a_ring_of_forty_spins_matches_free_fermions(purple):
    board = board_of(nx.cycle_graph(40), 0, 13, anneal_ns=10)
    signs = np.where(np.arange(40) < purple, 1, -1)  # Of the edge from each spin to the next.
    colours = [(signs[low if high == low + 1 else high] > 0) + 2 for low, high in board.edges]
    found = make_adjudicator("mps:tolerance=0.3", board).adjudicate(np.array([colours])).correlations[0, 0, 1:]
    assert np.abs(found) == pytest.approx(ring_correlations(signs, board.anneal_ns), abs=0.003)
    assert np.sign(found[:5]).tolist() == np.cumprod(-signs[:5]).tolist()


@given(st.integers(13, 70), st.integers(0, 12), st.integers(0, 1000))
@settings(max_examples=15)
def test_a_tree_holds_every_spin_once(spins, extra_edges, seed):
    graph = nx.compose(nx.random_labeled_tree(spins, seed=seed), nx.gnm_random_graph(spins, extra_edges, seed=seed))
    tree = plan_tree(nx.to_numpy_array(graph, dtype=np.int8))
    assert (tree.beyond[tree.groups].sum(axis=0) == 1).all()
    assert tree.beyond[tree.groups].sum(axis=1).max() <= GROUP_SPINS
    for leg in tree.bonds:
        assert (tree.beyond[other_legs(tree.partners[leg])].any(axis=0) == tree.beyond[leg]).all()
    assert sorted(leg // 3 for action, leg in tree.tour if action == 0) == list(range(len(tree.partners) // 3))


def test_small_components_are_simulated_whole():
    board = BOARDS["moser"]
    found, exact = (
        make_adjudicator(name, board).scores(random_colourings(board, 5)) for name in ("mps", "schrodinger")
    )
    assert found.scores == pytest.approx(exact.scores, abs=1e-6)


def test_a_score_that_has_not_converged_is_marked_when_new_and_when_stored(caplog):
    for calls in (1, 0):
        result = ts.score(COUPLED, game=KANTOR, judge=STUNTED)
        (board,) = result.results
        assert not board.converged and board.fragile and board.stderr > 0.005
        assert result.judge_usage == {"calls": calls, "max_calls": None, "unconverged": 1}
        assert any("did not converge" in warning for warning in result.warnings)
    assert "a larger max_work or max_bond" in caplog.text
    assert ts.score(COUPLED, game=KANTOR, judge="mps:anneal_ns=5,tolerance=1").results[0].converged


def test_unconverged_scores_are_warned_of_by_rescoring_by_a_training_and_by_its_matches(tmp_path):
    stunted = {"name": "mps", "anneal_ns": 1, "max_bond": 16, "tolerance": 0.005}
    options = {"game": nx.circular_ladder_graph(8), "judge": "sa:reads=64"}
    rewards = {"name": "hybrid", "cheap": {"reads": 64}, "costly": stunted, "band": "all", "allowance": 6}
    learner = {"name": "descent", "budget": 2, "train": {"games": 8, "budget": 2, "adjudicator": rewards}}
    trained = ts.train(learner, out=tmp_path / "model", measures=0, **options)
    played = ts.duel(f"descent:budget=2,model={trained.model}", "random", games=8, out=tmp_path / "duel", **options)
    for result in (trained, played):
        assert any("had not converged" in warning for warning in result.warnings)
    rescored = ts.rescore(tmp_path / "duel", judge=stunted)
    assert rescored.judge_usage["unconverged"] > 0
    assert any("results could change" in warning for warning in rescored.warnings)


def test_boards_that_keep_cheap_scores_are_counted_once():
    judge = "hybrid:costly=mps,costly.anneal_ns=1,band=all,allowance=0"
    usage = ts.duel("random", "random", game=KANTOR, judge=judge, games=8).judge_usage
    assert 0 < usage["boards_left_cheap"] <= 8
    assert usage["calls"] == usage["unconverged"] == 0


def test_hybrid_marks_only_the_scores_that_mps_gave():
    def converged(band):
        judge = {
            "name": "hybrid",
            "costly": {"name": "mps", "anneal_ns": 5, "max_bond": 16, "tolerance": 0.005},
            "band": band,
        }
        return ts.score(COUPLED, game=KANTOR, judge=judge).results[0].converged

    assert converged(0) and not converged("all")


@pytest.mark.parametrize(
    ("graph", "spec", "cause"),
    [
        (nx.complete_graph(20), "mps", "too densely joined.* The board is [23]{190}"),
        (nx.grid_2d_graph(6, 6), "mps:max_work=0.5", r"needs max_work=\d+ or more"),
        (nx.cycle_graph(300), "mps", "up to 256 coupled vertices"),
    ],
)
def test_what_it_cannot_do_is_refused(graph, spec, cause):
    board = board_of(graph)
    with pytest.raises(InputError, match=cause):
        make_adjudicator(spec, board).adjudicate(coupled(board, 0, grey=0))


def test_workers_simulate_side_by_side_and_change_no_score(monkeypatch, tmp_path):
    ring, states, judge = nx.cycle_graph(16), ["2" * 16, "3" + "2" * 15], "mps:anneal_ns=2"
    alone = ts.score(states, game=ring, judge=judge, workers=1)
    both_running, simulate = threading.Barrier(2, timeout=PATIENCE_SECONDS), mps.simulate

    def meet_and_simulate(job):
        both_running.wait()
        return simulate(job)

    monkeypatch.setattr(mps, "simulate", meet_and_simulate)
    monkeypatch.setattr("tangled_search.tangled.adjudicators.costly.paid.store_path", lambda: tmp_path / "other.sqlite")
    together = ts.score(states, game=ring, judge=judge, workers=2)
    assert together.results == alone.results
    assert together.judge_usage["calls"] == 2


def test_agents_search_with_sa_under_it():
    result = ts.duel("mcts:budget=2", "random", game=KANTOR, judge="mps:anneal_ns=1", games=2)
    assert result.agents[0].adjudicator == "sa"
    assert result.judge_usage["calls"] <= 2
