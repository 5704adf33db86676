"""Estimate a command's work before it starts. Long work is announced, and a dry run returns the estimate."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from tangled_search.core.errors import TangledSearchError
from tangled_search.core.progress import LONG_SECONDS, expect, task
from tangled_search.games.spending import missing_limit
from tangled_search.matches.context import Context, header
from tangled_search.matches.run_models import RunModels
from tangled_search.studies.costs.estimate_result import EstimateResult, in_words
from tangled_search.studies.costs.workload import Workload

_EFFORT_SECONDS = 0.2


class Work(NamedTuple):
    """What a command is about to do."""

    context: Context
    itemise: Callable[[Workload], None]
    models: RunModels | None = None  # Those that its run already holds.


def dry_run(work: Work) -> EstimateResult:
    return _summary(work.context, _listed(work, dry=True))


def forecast(work: Work, *, checks_limits: bool = True) -> None:
    """Announce the work, if it is long.

    A quick, rough estimate comes first, so that short work loses almost no time to a careful one. Work that would call
    hardware with no cap is refused with its price, unless the caller leaves that to the adjudicator.
    """
    context = work.context
    rough = _listed(work, effort=0.0)
    if checks_limits and rough.unlimited:
        priced = rough
        with suppress(TangledSearchError):  # A closer price needs the solver. The cap is needed in any case.
            priced = _listed(work, effort=0.0, dry=True)
        if priced.unlimited:
            raise missing_limit(min(priced.unlimited), {**priced.quotes, "calls": priced.calls}, "up to ")
    if _summary(context, rough).seconds > LONG_SECONDS / 5:
        result = _summary(context, _listed(work))
        expect(result.seconds, " ".join([in_words(result), *result.warnings]))


def _listed(work: Work, effort: float = _EFFORT_SECONDS, *, dry: bool = False) -> Workload:
    with task("Estimating the cost"):
        work.itemise(workload := Workload(work.context.workers, effort, work.models, dry=dry))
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
