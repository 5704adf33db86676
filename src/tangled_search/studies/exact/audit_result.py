"""What an audit reports."""

from dataclasses import dataclass

from tangled_search.core.arrays import Array
from tangled_search.core.units import counted
from tangled_search.matches.context import AgentInfo, Result
from tangled_search.results.description import Description, Finding, Note, Section
from tangled_search.results.tabular import Tables, keyed_rows, rows
from tangled_search.stats.estimates import percent_interval
from tangled_search.stats.intervals import wilson_interval
from tangled_search.studies.exact.mistakes import ProbabilityErrors, winning_probability
from tangled_search.studies.wording import (
    CRITICAL_NOTE,
    REGRET_NOTE,
    describe_agent,
    exact_in_words,
    footnotes,
    heading,
)

_BEST_MOVES_SHOWN = 3


@dataclass(frozen=True)
class ErrorRate:
    positions: int
    errors: int
    error_rate: float
    error_interval: tuple[float, float]

    @staticmethod
    def of(erred: Array) -> "ErrorRate":
        rate = float(erred.mean())
        return ErrorRate(len(erred), int(erred.sum()), rate, wilson_interval(rate, len(erred)))


@dataclass(frozen=True, kw_only=True)
class Mistake:
    state: str
    seat: str
    move: str
    best_moves: list[str]
    value: float | None  # The first player's, before the move and after it. None where a suite does not give it.
    value_after: float | None
    regret: float | None


@dataclass(frozen=True, kw_only=True)
class AuditResult(Result):
    agent: AgentInfo
    file: str | None  # The suite's file, if one was given.
    last: int | None = None  # The positions lie within this many turns of the end of a random game.
    positions: int
    distinct_positions: int
    errors: int
    error_rate: float
    error_interval: tuple[float, float]
    # The least and the greatest rate that the judge's own error allows on these positions. None if it changes nothing.
    error_range: tuple[float, float] | None = None
    mean_regret: float | None  # On the scale where a win is 1 and a loss is -1. None for a suite with no scores.
    in_probability: ProbabilityErrors | None  # Only in games whose results are winning probabilities.
    evaluations: int
    by_move: dict[int, ErrorRate]  # The first move of a game is 1.
    by_seat: dict[str, ErrorRate]
    by_kind: dict[str, int]  # Such as "win to draw", for the mover.
    examples: list[Mistake]  # The worst first.

    _summary_first = True

    def describe(self) -> Description:
        yield heading(self, f"Audit of {self.agent.label}")
        yield from describe_agent(self.agent, self.judge)
        what = "critical positions" if self.file is None else f"positions of {self.file}"
        if self.last is not None:
            what += f" within the last {counted(self.last, 'move')}"
        count = f"{self.errors:,} errors in {self.positions:,} {what} ({self.distinct_positions:,} distinct)"
        yield Finding(f"{count}: {percent_interval(self.error_rate, self.error_interval)}")
        if self.error_range is not None:
            least, most = (round(rate * self.positions) for rate in self.error_range)
            yield (
                f"Within the judge's own error, these positions could hold from {least:,} to {most:,} errors: "
                f"{self.error_range[0]:.1%} to {self.error_range[1]:.1%}."
            )
        if self.file is None:
            yield CRITICAL_NOTE
        yield from self._describe_regret()
        groups = {f"as {seat}": each for seat, each in self.by_seat.items()}
        groups |= {f"move {number}": each for number, each in self.by_move.items()}
        table = [
            {
                "": name,
                "positions": f"{each.positions:,}",
                "errors": f"{each.errors:,}",
                "rate (95% interval)": percent_interval(each.error_rate, each.error_interval),
            }
            for name, each in groups.items()
        ]
        yield Section(table)
        if worst := list(map(self._example_row, self.examples)):
            yield Section(worst, "The worst errors. Give a state to `analyze` or `solve` to see more", left=worst[0])
        yield from footnotes(self)

    def _describe_regret(self) -> Description:
        if (errors := self.in_probability) is not None:
            yield f"Mean regret, in winning probability: {errors.mean_regret:.6f}."
            yield Note("A move's regret is the winning probability that it gives up, compared with the best move.")
            if errors.average_ordering_error is not None:
                yield (
                    f"Move-ordering error, in winning probability: {errors.average_ordering_error:.6f} on average over "
                    f"pairs of moves, and {errors.worst_ordering_error:.6f} for the top-ranked move (the worst-case "
                    "measure)."
                )
        elif self.errors and self.by_kind:
            kinds = ", ".join(f"{count:,} {kind}" for kind, count in self.by_kind.items())
            yield from (f"By kind: {kinds}. Mean regret {self.mean_regret:.4f}.", REGRET_NOTE)

    def _example_row(self, example: Mistake) -> dict[str, str]:
        before, after = (
            f"P({self.seats[0]} wins) {winning_probability(value):.6f}"
            if self.in_probability and value is not None
            else exact_in_words(value, self.seats)
            for value in (example.value, example.value_after)
        )
        better = " ".join(example.best_moves[:_BEST_MOVES_SHOWN])
        return {"state": example.state, "played": example.move, "from": before, "to": after, "better": better}

    def _tables(self) -> Tables:
        by_move, by_seat = keyed_rows("move", self.by_move), keyed_rows("seat", self.by_seat)
        return {"by_move": by_move, "by_seat": by_seat, "examples": rows(self.examples)}
