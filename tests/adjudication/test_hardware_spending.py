"""What may be sent to hardware, and how often, counted by the stand-in for the service."""

import dimod
import pytest
from adjudication.dwave_service import ACCESS_US, HANG_UP
from adjudication.test_service import SPEC, configure, no_connections, service  # noqa: F401

import tangled_search as ts
from tangled_search.core.errors import InputError, TangledSearchError

OPTIONS = {"game": "diamond", "workers": 1}
COMPOSITE = f"{SPEC},sampler={__name__}.composite,key=mine"
EMBEDDED = f"sampler:class={__name__}.embedded,key=mine,reads=10"


class Passing(dimod.ComposedSampler, dimod.Structured):
    """A structured composite that changes nothing."""

    def __init__(self, child):
        self._child = child

    children = property(lambda self: [self._child])
    nodelist, edgelist = property(lambda self: self.child.nodelist), property(lambda self: self.child.edgelist)
    properties, parameters = property(lambda self: self.child.properties), property(lambda self: self.child.parameters)

    def sample(self, model, **keywords):
        return self.child.sample(model, **keywords)


def composite():
    from dwave.system import DWaveSampler

    return Passing(DWaveSampler())


def embedded():
    from dwave.system import EmbeddingComposite

    return EmbeddingComposite(composite())


def duel(judge, **options):
    return ts.duel("random", "random", judge=judge, **{"games": 2} | options, **OPTIONS)


def table_with_fallback(folder):
    (folder / "own.csv").write_text("state,score\n22222,0\n")
    return {"name": "table", "path": str(folder / "own.csv"), "fallback": {"name": "qpu", "copies": 3}}


COMMANDS = {
    "duel": duel,
    "score": lambda judge: ts.score("12223", judge=judge, **OPTIONS),
    "table": lambda judge: ts.build_table(judge=judge, **OPTIONS),
    "solve": lambda judge: ts.solve(judge=judge, **OPTIONS),
    "search": lambda judge: ts.analyze(
        {"name": "mcts", "adjudicator": {"name": "qpu", "copies": 3}}, "00000", **OPTIONS
    ),
}


@pytest.mark.parametrize("command", COMMANDS)
def test_hardware_with_no_cap_is_refused_with_the_price(service, command):  # noqa: F811
    with pytest.raises(InputError, match=r"needs a cap: give it max_calls=N\. .* \d+ calls?, in \d+ jobs .* QPU time"):
        COMMANDS[command](SPEC)
    assert service.charged == []


@pytest.mark.parametrize("judge", ["hybrid:band=all,costly.copies=3", COMPOSITE, EMBEDDED, table_with_fallback])
def test_hardware_needs_a_cap_however_it_is_reached(service, judge, tmp_path):  # noqa: F811
    with pytest.raises(InputError, match="needs a cap"):
        duel(judge(tmp_path) if callable(judge) else judge, games=20)
    assert service.charged == []


def test_the_price_is_the_dry_runs_and_stored_answers_need_no_cap(service):  # noqa: F811
    calls = ts.price(judge=SPEC, **OPTIONS).calls
    with pytest.raises(InputError, match=f"would take {calls} calls, in {2 * calls} jobs"):
        ts.build_table(judge=SPEC, **OPTIONS)
    assert "needs max_calls" in str(ts.estimate(ts.duel, "random", "random", judge=SPEC, **OPTIONS).warnings)
    ts.build_table(judge=f"{SPEC},max_calls={calls}", **OPTIONS)
    assert (duel(SPEC).judge_usage["calls"], len(service.charged)) == (0, 2 * calls)


@pytest.mark.parametrize("judge", [COMPOSITE, EMBEDDED])
def test_a_job_that_cannot_be_fetched_is_sent_again_only_if_the_user_asks(service, judge):  # noqa: F811
    service.queue_from = 0
    configure(polling_timeout=0.01)
    with pytest.raises(TangledSearchError, match="PollingTimeout"):
        ts.score("12223", judge=f"{judge},max_calls=5", **OPTIONS)
    service.queue_from = None
    configure()
    with pytest.raises(TangledSearchError, match="resend=true"):
        ts.score("12223", judge=f"{judge},max_calls=5", **OPTIONS)
    assert len(service.charged) == 1
    assert ts.score("12223", judge=f"{judge},max_calls=5,resend=true", **OPTIONS).judge_usage["calls"] == 1
    assert [(source.calls, source.unfinished_calls) for source in ts.show_store().sources] == [(1, 0)]


@pytest.mark.parametrize("dropped", [False, True])
def test_a_resumed_run_counts_a_fetched_job_once_and_a_dropped_one_twice(service, dropped, tmp_path):  # noqa: F811
    judge, out = f"{SPEC},retries=0,max_calls=99", tmp_path / "run"
    service.faults["download"] += [None, None, None, HANG_UP]
    with pytest.raises(TangledSearchError, match="the next run fetches"):
        duel(judge, games=20, out=out)
    service.forgotten |= {"job-3"} if dropped else set()
    usage, (held,) = duel(judge, games=20, out=out).judge_usage, ts.show_store().sources
    assert (usage["calls"], len(service.charged)) == (held.calls + dropped, 2 * held.calls + dropped)
    assert (usage["jobs"], usage["qpu_seconds"]) == (held.jobs, pytest.approx(held.jobs * ACCESS_US / 1e6))


def test_a_resumed_run_fetches_a_job_whose_board_it_never_meets_again(service, tmp_path):  # noqa: F811
    judge, out = f"{SPEC},retries=0,max_calls=99", tmp_path / "run"
    spent = duel(judge, games=2, out=out).judge_usage["calls"]
    service.faults["download"].append(HANG_UP)
    with pytest.raises(TangledSearchError, match="the next run fetches"):
        duel(judge, games=40, out=out)
    usage, (held,) = duel(judge, games=2, out=out).judge_usage, ts.show_store().sources
    assert (usage["calls"], held.calls, held.unfinished_calls) == (spent + 1, spent + 1, 0)


def test_a_short_time_limit_still_gives_a_poll_that_the_service_takes(service, monkeypatch):  # noqa: F811
    from dwave.system import DWaveSampler

    from tangled_search.tangled.adjudicators.hardware.service import Service

    asked = []
    monkeypatch.setattr(Service, "_request", lambda *_, params: asked.append(params["timeout"]))
    with DWaveSampler() as sampler:
        for limit in (0.5, 10, 1000, None):
            sampler.client.config.request_timeout = limit
            Service(sampler).status("job-0")
    assert asked == [1, 5, 30, 30]
