"""`qpu` with Ocean's real client, against a stand-in for the service."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from concurrent.futures import CancelledError
from pathlib import Path

import dimod
import numpy as np
import pytest
from adjudication.dwave_service import ACCESS_US, GARBLED, HANG_UP, SILENCE, TOKEN, Service, chip
from adjudication.oracles import BOARDS, colourings, ground_correlations
from patience import PATIENCE_SECONDS

from tangled_search.core.errors import InputError, TangledSearchError
from tangled_search.core.workers import thread_pool
from tangled_search.tangled.adjudicators.costly.store import store_path
from tangled_search.tangled.adjudicators.costly.store_contents import read_contents
from tangled_search.tangled.adjudicators.registry import make_adjudicator

BOARD = BOARDS["diamond"]
STATE = colourings("12223")
SPEC = "qpu:copies=3,gauges=6,reads=720"  # A call takes two jobs.


@pytest.fixture(autouse=True)
def no_connections():
    """`service` allows one address."""


@pytest.fixture(autouse=True)
def service(empty_home, tmp_path, monkeypatch, caplog):
    service, connect, look_up = Service(), socket.socket.connect, socket.getaddrinfo

    def allowed(address):
        assert tuple(address) == service.address, "A test tried to reach the network."
        return address

    monkeypatch.setattr(socket.socket, "connect", lambda self, address: connect(self, allowed(address)))
    monkeypatch.setattr(socket, "getaddrinfo", lambda *given: look_up(*allowed(given[:2]), *given[2:]))
    monkeypatch.setattr("tangled_search.tangled.adjudicators.hardware.solver.FIRST_RETRY_SECONDS", 0)
    files = {"DWAVE_CACHE_HOME": tmp_path / "ocean", "DWAVE_CONFIG_FILE": tmp_path / "dwave.conf"}
    for name, value in (service.environment | files).items():
        monkeypatch.setenv(name, str(value))
    configure()
    yield service
    service.close()
    assert all(TOKEN not in record.getMessage() for record in caplog.get_records("call"))
    assert not any(TOKEN.encode() in file.read_bytes() for file in (empty_home / "data").glob("*.sqlite"))


def configure(**options):
    lines = [f"{key} = {value}" for key, value in {"http_retry_total": 0, **options}.items()]
    Path(os.environ["DWAVE_CONFIG_FILE"]).write_text("\n".join(["[defaults]", *lines]))


def finish(keys=""):
    """Score the board in a new adjudicator, check the answer, and return what it spent."""
    adjudicator = make_adjudicator(SPEC + keys, BOARD)
    assert adjudicator.adjudicate(STATE).correlations[0] == pytest.approx(ground_correlations(BOARD, STATE[0]))
    return adjudicator.usage


def fail(message, keys=",retries=0"):
    with pytest.raises(TangledSearchError, match=message) as failure:
        make_adjudicator(SPEC + keys, BOARD).scores(STATE)
    assert TOKEN not in str(failure.value)


def assert_each_job_charged_once_and_kept(service):
    (held,) = read_contents(store_path())
    assert (len(service.charged), held.jobs, held.calls, held.open_jobs) == (2, 2, 1, [])
    assert held.qpu_seconds == pytest.approx(2 * ACCESS_US / 1e6)
    assert len(make_adjudicator(f"{SPEC},solver=Advantage2_a,max_calls=0", BOARD).reads(STATE[0])) == 720


def test_a_job_is_sent_just_as_oceans_sampler_sends_it(service, monkeypatch):
    from dwave.system import DWaveSampler

    from tangled_search.tangled.adjudicators.hardware import qpu

    models, make_model = [], qpu.ising_model
    monkeypatch.setattr(qpu, "ising_model", lambda *given: models.append(make_model(*given)) or models[-1])
    usage = finish()
    assert usage.items() >= {"jobs": 2, "retries": 0, "graph_id": "first", "qpu_seconds": 0.04}.items()
    assert_each_job_charged_once_and_kept(service)
    ours = service.charged[0].request
    with DWaveSampler() as sampler:
        keywords = {"num_reads": 120, "fast_anneal": True, "annealing_time": 0.35, "auto_scale": False}
        assert isinstance(sampler.sample(models[0], label=ours["label"], **keywords).aggregate(), dimod.SampleSet)
    assert service.charged[-1].request == ours


FAULTS = [
    {"download": [502]},
    {"download": [GARBLED]},
    {"download": [HANG_UP]},
    {"poll": [429]},
    {"poll": [HANG_UP]},
    {"submit": [429]},
    {"submit": [503]},
    {"submit": [HANG_UP]},
    {"submit": [GARBLED]},
    {"submit": [None, HANG_UP], "find": [502]},
    {"solvers": [502]},
]


@pytest.mark.parametrize("faults", FAULTS, ids=str)
@pytest.mark.parametrize("restart", [False, True])
def test_after_a_network_fault_every_job_is_charged_once_and_kept(service, faults, restart):
    for kind, failures in faults.items():
        service.faults[kind] += failures
    if restart:
        fail("Results received so far are in the store")
    assert finish()["retries"] > 0 or restart
    assert not any(service.faults.values())
    assert_each_job_charged_once_and_kept(service)


def test_an_outage_while_a_job_is_queued_is_waited_out(service):
    service.faults["poll"] += [502] * 3
    finish(",retries=0")
    assert_each_job_charged_once_and_kept(service)


def test_polls_that_are_never_answered_cost_nothing(service, monkeypatch):
    adjudicator = make_adjudicator(f"{SPEC},retries=1", BOARD)
    adjudicator.price(STATE)
    config = adjudicator.method._solver.sampler.client.config
    service.faults["poll"] += [SILENCE] * 2
    submit = service.submit
    # Only polls get the short limit, so that a slow machine fails no other request.
    monkeypatch.setattr(service, "submit", lambda given: setattr(config, "request_timeout", 0.1) or submit(given))
    with pytest.raises(TangledSearchError, match=r"RequestTimeout.* attempt 2.* the next run fetches"):
        adjudicator.scores(STATE)
    service.faults["poll"].clear()
    assert finish()["jobs_recovered"] == 1
    assert_each_job_charged_once_and_kept(service)


def leave_a_job_queued(service):
    service.queue_from = 1
    configure(polling_timeout=0)
    fail("job-1 is still queued .* attempt 4", keys="")
    assert (len(service.charged), read_contents(store_path())[0].open_jobs) == (2, ["job-1"])
    service.queue_from = None
    configure()


def test_time_outs_while_polling_charge_nothing_more(service):
    leave_a_job_queued(service)
    assert finish().items() >= {"jobs": 0, "jobs_recovered": 1, "qpu_seconds": 0}.items()
    assert_each_job_charged_once_and_kept(service)


def test_a_job_is_fetched_after_the_working_graph_and_the_embedding_have_changed(service):
    leave_a_job_queued(service)
    service.chips = [chip("Advantage2_a", graph_id="second", broken_nodes=range(0, 160, 3))]
    assert finish()["graph_id"] == "second"
    assert_each_job_charged_once_and_kept(service)


def test_a_working_graph_that_changes_during_a_run_is_taken_up(service, caplog):
    adjudicator = make_adjudicator(SPEC, BOARD)
    adjudicator.scores(colourings("22223"))
    service.chips = [chip("Advantage2_a", graph_id="second", broken_nodes=range(0, 160, 3))]
    assert adjudicator.adjudicate(STATE).correlations[0] == pytest.approx(ground_correlations(BOARD, STATE[0]))
    (held,) = read_contents(store_path())
    assert (len(service.charged), held.calls, held.graph_ids, held.open_jobs) == (4, 2, ["first", "second"], [])
    assert "working graph of Advantage2_a has changed" in caplog.text


@pytest.mark.parametrize("fate", ["has expired", "ended as CANCELLED"])
def test_an_earlier_job_with_no_answer_is_replaced_and_the_user_is_told(service, caplog, fate):
    leave_a_job_queued(service)
    if fate == "has expired":
        service.forgotten.add("job-1")
    else:
        service.charged[1].fate = {"status": "CANCELLED"}
    assert finish()["jobs"] == 1
    assert f"job-1 has no answer: it {fate}" in caplog.text


def test_the_open_job_in_the_sample_store_is_still_read(caplog):
    store_path().parent.mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("store-format-1-jobs.sqlite"), store_path())
    make_adjudicator("qpu:copies=3,gauges=6,reads=24", BOARDS["k3"]).adjudicate(colourings("231"))
    assert "job-2 has no answer" in caplog.text


def test_no_job_is_sent_again_while_the_fate_of_the_first_is_unknown(service):
    service.faults["submit"].append(HANG_UP)
    service.faults["find"] += [502] * 4
    fail("HTTP 502", ",retries=2")
    fail("HTTP 502", ",retries=1")
    assert len(service.charged) == 1
    finish()
    assert_each_job_charged_once_and_kept(service)


def test_a_failed_job_is_replaced_only_if_the_solver_was_offline(service):
    service.fates += [{"status": "FAILED", "error_message": reason} for reason in ("Solver is offline", "Bad J")]
    fail("Bad J. That was attempt 2", keys="")
    assert (len(service.charged), read_contents(store_path())[0].open_jobs) == (2, [])


@pytest.mark.parametrize(("code", "message"), [(401, "refused the API token"), (403, r"No, \[token\]")])
def test_a_refusal_is_not_retried(service, code, message):
    service.faults["submit"].append(code)
    fail(message, keys="")
    assert (service.charged, read_contents(store_path())[0].open_jobs) == ([], [])


def test_a_worker_that_is_cancelled_leaves_a_request_that_hangs(service):
    service.queue_from = 0
    service.faults["poll"].append(SILENCE)
    configure(request_timeout=10 * PATIENCE_SECONDS)
    with thread_pool(1) as submit:
        future = submit(finish)
        assert service.polled_in_queue.wait(PATIENCE_SECONDS)
    assert isinstance(future.exception(), CancelledError)
    service.queue_from = None
    finish()
    assert_each_job_charged_once_and_kept(service)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_process_that_is_stopped_while_a_job_is_queued_loses_nothing(service, stop):
    """The poll is never answered, and no watchdog runs, so the process can only end by leaving the job."""
    service.queue_from = 1
    service.faults["poll"] += [None, SILENCE]
    configure(request_timeout=10 * PATIENCE_SECONDS)
    script = (
        "import signal, tangled_search as ts; signal.signal(signal.SIGINT, signal.default_int_handler);"
        f"ts.score('12223', game='diamond', judge='{SPEC},max_calls=1')"
    )
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE, text=True) as process:
        try:
            assert service.polled_in_queue.wait(PATIENCE_SECONDS)
            process.send_signal(stop)
            assert TOKEN not in process.communicate(timeout=PATIENCE_SECONDS)[1]
        finally:
            process.kill()
    assert process.returncode == -stop
    service.queue_from = None
    assert finish()["jobs_recovered"] == 1
    assert_each_job_charged_once_and_kept(service)


def test_a_dwave_sampler_of_the_users_own_loses_no_job_either(service):
    service.faults["download"].append(502)
    keys = ",sampler=dwave.system.DWaveSampler"
    fail("HTTP 502", f"{keys},retries=0")
    assert (finish(keys)["jobs_recovered"], len(service.charged)) == (1, 2)


def test_advantage2_is_chosen_unless_another_solver_has_been_paid(service, caplog):
    service.chips.append(chip("Advantage_b", "pegasus", [4]))
    assert finish(",seed=1")["solver"] == "Advantage2_a"
    assert "not an Advantage2" not in caplog.text
    finish(",solver=Advantage_b")
    assert "Advantage_b is not an Advantage2" in caplog.text
    assert finish().items() >= {"solver": "Advantage_b", "calls": 0}.items()
    service.chips[1]["status"] = "OFFLINE"
    fail("Advantage_b is offline. The store's results are from it")


def test_a_solver_that_is_offline_at_first_is_told_from_one_that_does_not_exist(service):
    fail("No D-Wave solver matches", ",solver=Advantage9")
    service.chips[0]["status"] = "OFFLINE"
    fail("Advantage2_a is offline. That was attempt 2", ",solver=Advantage2_a,retries=1")
    service.chips[0]["status"] = "ONLINE"  # Ocean's cache still says otherwise.
    finish(",solver=Advantage2_a")


def test_the_limit_on_a_group_of_couplers_is_checked_before_a_call(service):
    service.chips[0]["properties"]["per_group_coupling_range"] = [-13, 1]
    with pytest.raises(InputError, match=r"per_group_coupling_range of Advantage2_a is -13 to 1, .* needs ±[23]"):
        finish()
    assert service.charged == []


def test_most_of_a_chip_is_filled_with_disjoint_copies(service, monkeypatch):
    monkeypatch.setattr(
        "tangled_search.tangled.adjudicators.hardware.embedding._FURTHER_COPY_SECONDS", PATIENCE_SECONDS
    )
    service.chips = [chip("Advantage2_a", shape=(4, 4), broken_nodes=range(0, 576, 23))]
    properties, cube = service.chips[0]["properties"], BOARDS["cube"]
    copies = make_adjudicator("qpu:embedding_seconds=600,copies=50", cube).method._laid_out().copies
    assert len(np.unique(copies)) == 50 * 8 > 0.7 * len(properties["qubits"])
    couplers = {frozenset(pair) for pair in properties["couplers"]}
    assert all(frozenset(pair) in couplers for pair in copies[:, np.array(cube.edges)].reshape(-1, 2).tolist())
