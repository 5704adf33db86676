"""`qpu`, on Ocean's mock solver, and `sampler`."""

import sys
from functools import partial
from types import SimpleNamespace

import dimod
import neal
import networkx as nx
import numpy as np
import pytest
from adjudication.oracles import (
    BOARDS,
    GroundStates,
    board_of,
    colourings,
    every_colouring,
    ground_correlations,
    mock_solver,
    random_colourings,
)
from dwave.cloud import exceptions

import tangled_search
from tangled_search.core.errors import InputError, TangledSearchError
from tangled_search.tangled.adjudicators.hardware.embedding import find_copies
from tangled_search.tangled.adjudicators.registry import make_adjudicator

BOARD = BOARDS["diamond"]
STATE = colourings("12223")

pytestmark = pytest.mark.usefixtures("empty_home")


@pytest.fixture(autouse=True)
def retry_at_once(monkeypatch):
    monkeypatch.setattr("tangled_search.tangled.adjudicators.hardware.solver.FIRST_RETRY_SECONDS", 0)


def qpu(solver, board=BOARD, **keys):
    spec = {"name": "qpu", "sampler": solver, "key": "mock", "copies": 3, "gauges": 6, "reads": 720, **keys}
    return make_adjudicator(spec, board)


def failing(error, when):
    def fail(job):
        if when(job):
            raise error

    return GroundStates(fail)


def test_exact_correlations_survive_gauges_embeddings_and_merged_rows():
    substitute = GroundStates()
    boards = every_colouring(BOARD)
    adjudicator = qpu(mock_solver(substitute, broken_nodes=range(0, 160, 7)))
    expected = [ground_correlations(BOARD, colouring) for colouring in boards]
    assert adjudicator.adjudicate(boards).correlations == pytest.approx(np.array(expected), abs=1e-9)
    (first, keywords), (second, _) = substitute.jobs[-2:]
    assert len(first) == 12
    assert first.quadratic != second.quadratic
    assert not any(first.linear.values())
    assert keywords.items() >= {"fast_anneal": True, "annealing_time": 0.35, "auto_scale": False}.items()
    assert adjudicator.usage == {
        "calls": 18,  # The nineteenth class has no couplings.
        "max_calls": None,
        "solver": "MockDWaveSampler",
        "hardware": False,
        "jobs": 36,
        "retries": 0,
        "qpu_seconds": pytest.approx(36 * 0.00855028, abs=1e-6),
    }


class AlwaysUp(GroundStates):
    """All bias and no physics: averaged over every gauge, each correlation is 0."""

    def sample(self, model, **keywords):
        return dimod.SampleSet.from_samples_bqm([dict.fromkeys(model.variables, 1)] * keywords["num_reads"], model)


def test_gauges_average_out_a_bias():
    result = qpu(mock_solver(AlwaysUp()), gauges=300, reads=600).adjudicate(STATE)
    assert np.abs(result.correlations).max() < 0.2


def test_the_standard_error_covers_the_scatter_between_gauges():
    board = board_of(nx.path_graph(3), red=0, blue=1)  # The score is C02 - C12.
    solver = mock_solver(AlwaysUp())
    results = [
        qpu(solver, board, copies=16, gauges=16, reads=3200, seed=seed).scores(colourings("22")) for seed in range(40)
    ]
    scores, errors = np.array(results)[:, :, 0].T
    # Symmetry averages C12 with C01. A gauge gives g0 g2 - (g0 g1 + g1 g2) / 2, whose variance is 3 / 2.
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(np.sqrt(1.5 / 16), rel=0.1)
    assert 0.7 < np.std(scores / errors) < 1.4


def test_a_call_resumed_on_fewer_copies_still_gets_all_its_reads(monkeypatch):
    with pytest.raises(TangledSearchError, match="offline"):
        qpu(mock_solver(failing(exceptions.SolverOfflineError(), lambda job: job > 1)), retries=0).scores(STATE)
    monkeypatch.setattr(
        "tangled_search.tangled.adjudicators.hardware.qpu.find_copies", lambda *arguments: find_copies(*arguments)[:1]
    )
    resumed = qpu(mock_solver())
    assert (len(resumed.reads(STATE[0])), resumed.usage["jobs"]) == (720, 3)


@pytest.mark.parametrize(
    ("properties", "reads", "expected"),
    [
        ({"num_reads_range": [1, 100]}, 1000, [84] * 4),
        ({"problem_run_duration_range": [0, 16_100]}, 1000, [48] * 7),
        ({"num_reads_range": [5, 100]}, 2, [5]),
    ],
)
def test_jobs_keep_to_the_solvers_limits(properties, reads, expected):
    substitute = GroundStates()
    adjudicator = qpu(mock_solver(substitute, properties=properties), reads=reads, gauges=1)
    price = adjudicator.price(STATE)
    assert (price["calls"], price["jobs"], substitute.jobs) == (1, len(expected), [])
    assert price["qpu_seconds"] > 0
    assert len(adjudicator.reads(STATE[0])) == 3 * sum(expected)
    assert [keywords["num_reads"] for _, keywords in substitute.jobs] == expected


@pytest.mark.parametrize(
    ("solver_keys", "keys", "message"),
    [
        ({}, {"anneal_ns": 1}, "anneal_ns=1 is outside .* 5 to"),
        ({"properties": {"j_range": [-1, 0.5]}}, {}, "j_range"),
        ({"properties": {"per_qubit_coupling_range": [-2, 2]}}, {}, "per_qubit_coupling_range"),
        ({"properties": {"problem_run_duration_range": [0, 1100]}}, {}, "run duration"),
        ({"topology_type": "chimera"}, {}, "diamond does not embed in MockDWaveSampler"),
    ],
)
def test_what_the_solver_cannot_run_is_refused_before_a_call(solver_keys, keys, message):
    substitute = GroundStates()
    adjudicator = qpu(mock_solver(substitute, **solver_keys), **keys)
    with pytest.raises(InputError, match=message):
        adjudicator.scores(STATE)
    assert (adjudicator.usage["calls"], substitute.jobs) == (0, [])


def test_a_solver_without_fast_anneal_is_refused():
    solver = mock_solver()
    del solver.parameters["fast_anneal"]
    with pytest.raises(InputError, match="has no fast anneal"):
        qpu(solver).scores(STATE)


def test_embeddings_are_cached_by_working_graph(empty_home):
    for key, broken in [("a", []), ("b", []), ("c", [0])]:
        qpu(mock_solver(broken_nodes=broken), key=key).scores(STATE)
    assert len(list(empty_home.rglob("copies.json"))) == 2


def test_a_vertex_with_no_edges_still_gets_a_qubit():
    board = board_of(nx.disjoint_union(nx.path_graph(3), nx.empty_graph(1)), red=0, blue=3)
    assert qpu(mock_solver(), board).scores(colourings("22")).scores[0] == 2


def test_a_missing_token_is_explained():
    adjudicator = make_adjudicator("qpu", BOARD)
    assert adjudicator.calls_hardware
    with pytest.raises(TangledSearchError, match="No D-Wave API token is configured"):
        adjudicator.scores(STATE)
    assert adjudicator.usage["calls"] == 0


def test_a_named_solvers_results_are_read_without_connecting(monkeypatch):
    requests = []

    def connect(**choices):
        requests.append(choices)
        solver = mock_solver(properties={"chip_id": choices.get("solver", "chip-a")})
        solver.close = lambda: None
        return solver

    monkeypatch.setattr("dwave.system.DWaveSampler", connect)
    for solver, calls in [("", 1), (",solver=chip-a", 0), (",solver=chip-b", 1)]:
        adjudicator = make_adjudicator(f"qpu:copies=2,gauges=2,reads=24{solver}", BOARD)
        adjudicator.scores(STATE)
        assert adjudicator.usage["calls"] == calls
    assert requests == [{}, {"solver": "chip-b"}]


def test_a_job_that_was_turned_away_is_retried_and_one_that_timed_out_is_not():
    slow = failing(exceptions.PollingTimeout(), lambda job: job < 3)
    with pytest.raises(TangledSearchError, match="PollingTimeout"):
        qpu(mock_solver(slow)).scores(STATE)
    assert len(slow.jobs) == 1
    adjudicator = qpu(mock_solver(failing(exceptions.SolverOfflineError(), lambda job: job < 3)))
    assert adjudicator.adjudicate(STATE).correlations[0] == pytest.approx(ground_correlations(BOARD, STATE[0]))
    assert (adjudicator.usage["jobs"], adjudicator.usage["retries"]) == (2, 2)


def test_an_offline_solver_stops_the_run_and_no_job_is_paid_for_again():
    broken = failing(exceptions.SolverOfflineError(), lambda job: job > 1)
    with pytest.raises(TangledSearchError, match=r"offline\. That was attempt 3"):
        qpu(mock_solver(broken), retries=2).scores(STATE)
    assert len(broken.jobs) == 4
    resumed = qpu(mock_solver())
    assert len(resumed.reads(STATE[0])) == 720
    assert resumed.usage["jobs"] == 1


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (exceptions.SolverAuthenticationError(), "refused the API token"),
        (exceptions.SolverFailureError("bad job from DEV-secret"), r"bad job from \[token\]"),
    ],
)
def test_a_lasting_failure_is_not_retried_and_hides_the_token(error, message):
    substitute = failing(error, lambda job: True)
    solver = mock_solver(substitute)
    solver.client = SimpleNamespace(config=SimpleNamespace(token="DEV-secret"))
    with pytest.raises(TangledSearchError, match=message):
        qpu(solver).scores(STATE)
    assert len(substitute.jobs) == 1


def test_neal_as_a_sampler_agrees_with_the_exact_chain():
    board = BOARDS["prism"]
    boards = random_colourings(board, 40) | 2
    options = {"num_sweeps": 16, "randomize_order": "true", "beta_range": [9.001**-0.5, 3]}
    spec = {"name": "sampler", "class": neal.SimulatedAnnealingSampler, "reads": 3000, "options": options}
    scores, errors = make_adjudicator(spec, board).scores(boards)
    assert (np.abs(scores - make_adjudicator("sa-exact", board).scores(boards).scores) <= 4.5 * errors).all()
    assert errors.max() < 0.1


def test_objects_share_stored_results_only_under_a_key():
    calls = []
    for keys in [{}, {}, {"key": "mine"}, {"key": "mine"}]:
        adjudicator = make_adjudicator({"name": "sampler", "class": GroundStates(), "reads": 120, **keys}, BOARD)
        assert adjudicator.adjudicate(STATE).correlations[0] == pytest.approx(ground_correlations(BOARD, STATE[0]))
        calls.append(adjudicator.usage["calls"])
    assert calls == [1, 1, 1, 0]


def test_oceans_cloud_samplers_count_as_hardware():
    assert make_adjudicator("sampler:class=dwave.system.DWaveCliqueSampler", BOARD).calls_hardware


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("sampler:class=neal.SimulatedAnnealingSampler,options.num_sweep=3", "Did you mean 'num_sweeps'"),
        ("sampler:class=neal.SimulatedAnnealingSampler,options.num_sweeps=many", "failed with TypeError"),
        ("sampler:class=dimod.NullSampler", "returned no samples"),
        ("sampler:class=builtins.dict", "did not make a dimod sampler"),
    ],
)
def test_a_sampler_that_fails_is_explained(spec, message):
    with pytest.raises(TangledSearchError, match=message):
        make_adjudicator(spec, BOARD).scores(STATE)


def test_a_sampler_with_no_qubits_cannot_stand_in_for_a_solver():
    with pytest.raises(InputError, match="needs a sampler with a graph of qubits"):
        qpu(neal.SimulatedAnnealingSampler()).scores(STATE)


def sample_set(row, count=1, vartype="SPIN"):
    return dimod.SampleSet.from_samples((np.array([row]), range(4)), vartype, 0, num_occurrences=[count])


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (None, "a NoneType, not a dimod SampleSet"),
        (sample_set([1, np.nan, 1, 1]), "the value nan"),
        (sample_set([1, 0, 1, 1]), "the value 0"),
        (sample_set([1, 1, 1, 1], -5), "num_occurrences"),
        (sample_set([1, 1, 1, 1], 0.5), "num_occurrences"),
        (sample_set([1, 1, 1, 1], 10**12), "num_occurrences"),
    ],
)
def test_junk_from_a_sampler_is_refused_and_not_stored(answer, message):
    def scores(answer):
        sampler = SimpleNamespace(sample=lambda model: answer)
        return make_adjudicator({"name": "sampler", "class": sampler, "key": "k"}, BOARD).scores(STATE).scores.tolist()

    with pytest.raises(TangledSearchError, match=message):
        scores(answer)
    assert scores(sample_set([1, 0, 1, 1], 5, "BINARY")) == scores(None)


def test_a_sampler_is_found_in_the_current_folder(tmp_path, monkeypatch):
    (tmp_path / "own_sampler.py").write_text("from adjudication.oracles import GroundStates as Mine")
    (tmp_path / "broken_sampler.py").write_text("def (")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    result = make_adjudicator("sampler:class=own_sampler.Mine,reads=120", BOARD).adjudicate(STATE)
    assert result.correlations[0] == pytest.approx(ground_correlations(BOARD, STATE[0]))
    with pytest.raises(InputError, match="raised SyntaxError"):
        make_adjudicator("sampler:class=broken_sampler.Mine", BOARD)


@pytest.mark.parametrize(("name", "key"), [("qpu", "sampler"), ("sampler", "class")])
def test_a_token_given_in_python_reaches_no_message_or_label(name, key):
    def connect(token):
        raise ValueError(f"Invalid header value {token!r}")

    token = "DEV-" + "0123456789" * 4
    adjudicator = make_adjudicator({"name": name, key: partial(connect, token=token)}, BOARD)
    with pytest.raises(TangledSearchError, match=r"Invalid header value '\[token\]'") as failure:
        adjudicator.scores(STATE)
    assert token not in f"{failure.value} {adjudicator.label} {adjudicator.identity}"


def test_a_partly_applied_cloud_sampler_counts_as_hardware():
    from dwave.system import DWaveSampler

    assert qpu(partial(DWaveSampler, profile="tests")).calls_hardware


def test_hardware_with_no_key_says_how_to_find_its_results_again(caplog):
    spec = {"name": "sampler", "class": GroundStates(), "reads": 120, "hardware": True}
    first = make_adjudicator(spec, BOARD)
    first.scores(STATE)
    again = make_adjudicator({**spec, "key": caplog.text.split("key=")[1].split()[0]}, BOARD)
    again.scores(STATE)
    assert (first.usage["calls"], again.usage["calls"]) == (1, 0)


def test_a_dry_run_prices_claimed_owners():
    states = ["22233/0/1", "22233/0/2", "12223/1/3", "12223/0/2", "22222/3/1"]
    options = {"game": "diamond:vertices=free", "judge": "hybrid:cheap=sa-exact,costly=sa,costly.reads=64,band=0.6"}
    quote = tangled_search.price(states, **options)
    assert 0 < quote.details["in_band"] < len(states)
    assert tangled_search.score(states, **options).judge_usage["calls"] == quote.calls


def test_a_bare_sampler_as_judge_is_shown_its_spec():
    with pytest.raises(InputError, match="'name': 'sampler', 'class'"):
        tangled_search.score("222", game="k3", judge=neal.SimulatedAnnealingSampler())
