"""What a dry run reports."""

from dataclasses import dataclass

from tangled_search.core.progress import LONG_SECONDS
from tangled_search.core.units import counted, format_bytes, format_seconds
from tangled_search.matches.context import Result
from tangled_search.results.description import Description, Finding, Section
from tangled_search.results.tabular import Tables, rows
from tangled_search.studies.wording import footnotes, heading

_MAX_PARTS_SHOWN = 12


@dataclass(kw_only=True)
class Part:
    work: str
    cpu_seconds: float
    seconds: float  # Real time.
    advice: str  # What would shorten it.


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

    def describe(self) -> Description:
        yield heading(self, "Dry run: nothing was played, trained or paid for")
        parts = self.parts[:_MAX_PARTS_SHOWN]
        yield Section([{"work": part.work, "CPU time": format_seconds(part.cpu_seconds, 2)} for part in parts])
        yield Finding(in_words(self))
        yield f"It needs up to {format_bytes(self.memory_bytes)} of memory. Compiling is not included."
        yield from footnotes(self)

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
