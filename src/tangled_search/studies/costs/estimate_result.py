"""What a dry run reports."""

from dataclasses import dataclass

from tangled_search.core.progress import LONG_SECONDS
from tangled_search.core.units import counted, format_seconds
from tangled_search.matches.context import Result
from tangled_search.results.tabular import Tables, rows
from tangled_search.studies.costs.workload import Part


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
