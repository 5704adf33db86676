"""Estimate a command's work before it starts. Long work is announced, and a dry run returns the estimate."""

from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, ParamSpec, TypeVar

from tangled_search.core.errors import InputError, TangledSearchError
from tangled_search.core.own_identity import steady_digests
from tangled_search.core.progress import LONG_SECONDS, expect, task
from tangled_search.core.units import counted, format_seconds
from tangled_search.games.spending import missing_limit
from tangled_search.matches.context import Context, Result, header
from tangled_search.results.tabular import Tables, rows
from tangled_search.studies.costs.workload import Part, Workload

Arguments = ParamSpec("Arguments")
Command = TypeVar("Command", bound=Callable[..., Any])

_EFFORT_SECONDS = 0.2

_estimable: list[Callable[..., Any]] = []
_is_dry: ContextVar[bool] = ContextVar("is_dry", default=False)


@dataclass(frozen=True, kw_only=True)
class EstimateResult(Result):
    cpu_seconds: float
    seconds: float  # Real time, on `workers` threads.
    workers: int
    memory_bytes: int  # At most, roughly.
    calls: int  # Costly calls, at most.
    jobs: int | None  # The jobs and the QPU time of those calls, for the adjudicators that can quote them.
    qpu_seconds: float | None
    parts: list[Part]  # The longest first.

    _summary_first = True

    def _tables(self) -> Tables:
        return {"parts": rows(self.parts)}


class _Estimated(Exception):
    """Ends a dry run, at the point where its command would start work."""


def estimate(command: Callable[Arguments, Any], *args: Arguments.args, **kwargs: Arguments.kwargs) -> EstimateResult:
    """What `command` would cost with these arguments: duel, tournament, experiment, race, train, audit or analyze.

    The arguments are checked as in a real run. No folder is written, and no costly call is made.
    """
    if command not in _estimable:
        raise InputError(
            "Give duel, tournament, experiment, race, train, audit or analyze. For score and tables, use price."
        )
    token = _is_dry.set(True)
    try:
        command(*args, **kwargs)
    except _Estimated as stop:
        return stop.args[0]
    finally:
        _is_dry.reset(token)
    raise AssertionError(f"{command} made no forecast.")


def estimable(command: Command) -> Command:
    """Marks a command that calls `forecast` before it writes or spends anything."""
    _estimable.append(steady := steady_digests()(command))
    return steady


def forecast(context: Context, itemise: Callable[[Workload], None], *, checks_limits: bool = True) -> None:
    """Announce the work that `itemise` lists, if it is long. In a dry run, end the command with the estimate.

    A quick, rough estimate comes first, so that short work loses almost no time to a careful one. Work that would call
    hardware with no cap is refused with its price, unless the caller leaves that to the adjudicator.
    """
    if _is_dry.get():
        raise _Estimated(_summary(context, _listed(context, itemise, dry=True)))
    rough = _listed(context, itemise, effort=0.0)
    if checks_limits and rough.unlimited:
        priced = rough
        with suppress(TangledSearchError):  # A closer price needs the solver. The cap is needed in any case.
            priced = _listed(context, itemise, effort=0.0, dry=True)
        if priced.unlimited:
            raise missing_limit(min(priced.unlimited), {**priced.quotes, "calls": priced.calls}, "up to ")
    if _summary(context, rough).seconds > LONG_SECONDS / 5:
        result = _summary(context, _listed(context, itemise))
        expect(result.seconds, " ".join([in_words(result), *result.warnings]))


def _listed(
    context: Context, itemise: Callable[[Workload], None], effort: float = _EFFORT_SECONDS, *, dry: bool = False
) -> Workload:
    with task("Estimating the cost"):
        itemise(workload := Workload(context.workers, effort, dry=dry))
        workload.price_boards()
    return workload


def _summary(context: Context, workload: Workload) -> EstimateResult:
    parts = sorted((part for part in workload.parts.values() if part.seconds), key=lambda part: -part.seconds)
    warnings = [f"The time that {label} takes is not included." for label in sorted(workload.unknown)]
    if workload.calls:
        warnings.append("The time of a costly call is a guess, since none is made for an estimate.")
    warnings += [f"{label!r} reaches hardware, so a real run needs max_calls." for label in sorted(workload.unlimited)]
    return EstimateResult(
        **header(context.game, context.judge.label, context.judge.identity, context.seed, warnings),
        cpu_seconds=sum(part.cpu_seconds for part in parts),
        seconds=sum(part.seconds for part in parts),
        workers=context.workers,
        memory_bytes=workload.memory_bytes,
        calls=workload.calls,
        jobs=workload.quotes.get("jobs"),
        qpu_seconds=workload.quotes.get("qpu_seconds"),
        parts=parts,
    )


def in_words(result: EstimateResult) -> str:
    words = (
        f"This should take about {format_seconds(result.seconds, 2)} on {counted(result.workers, 'worker')}, "
        f"or {format_seconds(result.cpu_seconds, 2)} of CPU time"
        + (f", and up to {counted(result.calls, 'costly call')}." if result.calls else ".")
    )
    if result.jobs:
        time = "" if result.qpu_seconds is None else f" and {format_seconds(result.qpu_seconds, 2)} of QPU time"
        words += f" Those come to {counted(result.jobs, 'job')}{time}."
    if result.seconds > LONG_SECONDS:
        words += f" The largest part is {result.parts[0].work}. To shorten it, {result.parts[0].advice}."
    return words
