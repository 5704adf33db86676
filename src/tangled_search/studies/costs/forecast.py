"""Estimate a command's work before it starts. Long work is announced, and a dry run returns the estimate."""

from contextlib import suppress

from tangled_search.core.errors import TangledSearchError
from tangled_search.core.progress import LONG_SECONDS, expect, task
from tangled_search.core.timing import CAREFUL_SECONDS
from tangled_search.games.spending import missing_limit
from tangled_search.matches.context import Context, header
from tangled_search.studies.costs.estimate_result import EstimateResult, in_words
from tangled_search.studies.costs.estimator import Estimator
from tangled_search.studies.costs.work import Work

_CAREFUL_ITEMS = 8  # A command with more items of work shares out the time of so many careful timings.


def dry_run(work: Work) -> EstimateResult:
    return _summary(work.context, _estimate(work, careful=True, dry=True))


def forecast(work: Work, *, checks_limits: bool = True) -> None:
    """Announce the work, if it is long. A glance comes first, so that short work loses no time to careful timings.

    Work that would call hardware with no cap is refused with its price, unless the caller leaves that to the
    adjudicator.
    """
    glance = _estimate(work, careful=False, dry=False)
    if checks_limits and glance.unlimited:
        priced = glance
        with suppress(TangledSearchError):  # A closer price needs the solver. The cap is needed in any case.
            priced = _estimate(work, careful=False, dry=True)
        if priced.unlimited:
            raise missing_limit(min(priced.unlimited), {**priced.quotes, "calls": priced.calls}, "up to ")
    if sum(part.seconds for part in glance.parts.values()) > LONG_SECONDS / 2:
        result = _summary(work.context, _estimate(work, careful=True, dry=False))
        expect(result.seconds, " ".join([in_words(result), *result.warnings]))


def _estimate(work: Work, *, careful: bool, dry: bool) -> Estimator:
    seconds = CAREFUL_SECONDS * _CAREFUL_ITEMS / max(work.size, _CAREFUL_ITEMS) if careful else 0.0
    with task("Estimating the cost"):
        return Estimator(work, seconds, dry=dry)


def _summary(context: Context, estimator: Estimator) -> EstimateResult:
    parts = sorted(estimator.parts.values(), key=lambda part: -part.seconds)
    warnings = [f"The time that {label} takes is not included." for label in sorted(estimator.unknown)]
    if estimator.calls:
        warnings.append("The time of a costly call is a guess, since none is made for an estimate.")
    warnings += [f"{label!r} reaches hardware, so a real run needs max_calls." for label in sorted(estimator.unlimited)]
    return EstimateResult(
        **header(context.game, context.judge.label, context.judge.identity, context.seed, warnings),
        cpu_seconds=sum(part.cpu_seconds for part in parts),
        seconds=sum(part.seconds for part in parts),
        workers=context.workers,
        memory_bytes=estimator.memory_bytes,
        calls=estimator.calls,
        jobs=estimator.quotes.get("jobs"),
        qpu_seconds=estimator.quotes.get("qpu_seconds"),
        parts=parts,
    )
