"""What a training run reports, and whether it learned."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tangled_search.core.units import counted, format_seconds
from tangled_search.matches.context import Result
from tangled_search.results.description import Alert, Description, Finding, Local, Note, Section
from tangled_search.results.tabular import Tables, rows
from tangled_search.stats.estimates import PERCENT, Estimate
from tangled_search.stats.intervals import expected_score
from tangled_search.stats.stored import without_stand_ins
from tangled_search.studies.wording import (
    CRITICAL_NOTE,
    UNCERTAIN_RATES,
    footnotes,
    has_uncertain_errors,
    heading,
    interval_notes,
)

CURVES_FILE = "curves.png"
Measure = Mapping[str, Any]  # A line of the log that has a `mean_score`.


@dataclass(frozen=True, kw_only=True)
class TrainResult(Result):
    agent: str
    adjudicator: str  # The adjudicator that gave the rewards.
    settings: dict[str, Any]
    model: str  # What to give as `model=`.
    curves: str  # The path of a picture of the losses and the measures.
    finished: bool  # False if `seconds` paused it.
    games: int
    seconds: float  # Wall-clock time over all resumptions, without set-up and measuring.
    cpu_seconds: float
    evaluations: int
    costly_calls: int
    costly_answers: int  # Answers taken from the training's allowances, whether paid for or found in the store.
    overturned: int  # How many of `costly_answers` changed a board's result.
    parent: str | None  # The model that was fine-tuned, if any.
    total_cpu_seconds: float  # Includes the parent's training. The figures above are this run's own.
    kept: list[dict[str, Any]]  # Each kept checkpoint's `model`, `games` and `cpu_seconds`.
    opponent: str  # The agent that the measures were played against.
    measures: list[dict[str, Any]]  # The lines of the log that hold a measure.

    def describe(self) -> Description:
        yield heading(self, f"Training of {self.agent}, with rewards from {self.adjudicator}")
        yield cost_in_words(vars(self))
        if self.costly_answers:
            answers = counted(self.costly_answers, "costly answer")
            yield f"The training used {answers}, paid for or stored, of which {self.overturned:,} changed a result."
        if self.parent is not None:
            total = format_seconds(self.total_cpu_seconds)
            yield f"Together with its parent, {self.parent}, the model cost {total} of CPU time."
        yield from describe_measures(self.measures, self.opponent)
        if self.kept:
            table = [
                {"model": each["model"], "games": f"{each['games']:,}", "CPU s": f"{each['cpu_seconds']:,.1f}"}
                for each in self.kept
            ]
            yield Section(table, "Kept checkpoints", "kept")
        yield from footnotes(self)
        if not self.finished:
            games, seconds = self.settings["games"], self.settings.get("cpu_seconds")
            length = counted(games, "game") if seconds is None else f"{format_seconds(seconds)} of CPU time"
            yield Local(f"Paused before its {length}. To go on, raise --seconds or leave it out.")
        yield Local(f"Learning curves: {self.curves}")
        yield Finding(training_verdict(self.measures, self.opponent))
        yield Local(f"To play it, give the agent model={self.model}")

    def _tables(self) -> Tables:
        measures = [measure | {"score_interval": measured_score(measure)[1:]} for measure in self.measures]
        return {"measures": rows(measures), "kept": rows(self.kept)}


def cost_in_words(cost: Mapping[str, Any]) -> str:
    """From a line of the log, or a result's fields."""
    work = f"{counted(cost['games'], 'game')}, {counted(cost['evaluations'], 'leaf', 'leaves')}"
    if cost.get("costly_calls"):
        work += f", {counted(cost['costly_calls'], 'costly call')}"
    seconds, cpu_seconds = format_seconds(cost["seconds"]), format_seconds(cost["cpu_seconds"])
    return f"The training cost {work} and {seconds} ({cpu_seconds} of CPU time)."


def describe_measures(measures: Sequence[Measure], opponent: str) -> Description:
    table = [
        {
            "games": f"{measure['games']:,}",
            "seconds": f"{measure['seconds']:,.1f}",
            "CPU s": f"{measure['cpu_seconds']:,.1f}",
            "mean score": measured_score(measure).in_table(PERCENT),
            f"Elo against {opponent}": Estimate.elo_in(measure).in_table(),
            "errors in critical positions": (
                Estimate.error_rate_in(measure).in_table(PERCENT) if "error_rate" in measure else None
            ),
        }
        for measure in measures
    ]
    if table:
        yield from (Section(table, f"Measures against {opponent}", "measures"), Note("Brackets hold 95% intervals."))
    yield from interval_notes(map(Estimate.elo_in, measures))
    if any("error_rate" in measure for measure in measures):
        yield CRITICAL_NOTE
    if has_uncertain_errors(measures):
        yield Alert(UNCERTAIN_RATES)


def measured_score(measure: Measure) -> Estimate:
    return Estimate(measure["mean_score"], *map(expected_score, Estimate.elo_in(measure)[1:]))


def measures_in(lines: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    return [without_stand_ins(line) for line in lines if "mean_score" in line]


def training_verdict(measures: Sequence[Measure], opponent: str) -> str:
    """The last measure against the first.

    Mean scores are compared, since a clean sweep has no finite Elo. The two measures are treated as independent. They
    share their openings and positions, so that tends to make the interval wider than it need be.
    """
    if not measures:
        return "Nothing was measured, so it is not known whether the agent learned. A duel can tell."
    if len(measures) == 1:
        return "The agent has been measured only once, so it is not known whether it learned."
    first, last = measures[0], measures[-1]
    gain = measured_score(last).minus(measured_score(first))
    signs = {"mean score": gain.sign}  # 1 if clearly better, and -1 if clearly worse.
    evidence = (
        f"From {first['games']:,} to {counted(last['games'], 'self-play game')}, its mean score against {opponent} "
        f"went from {first['mean_score']:.1%} to {last['mean_score']:.1%}: {gain.in_points()}."
    )
    if "error_rate" in first and "error_rate" in last:
        change = Estimate.error_rate_in(last).minus(Estimate.error_rate_in(first))
        signs["error rate"] = -change.sign
        evidence += f" Its error rate went from {first['error_rate']:.1%} to {last['error_rate']:.1%}: "
        evidence += f"{change.in_points()}."
        if has_uncertain_errors([first, last]):
            evidence += f" {UNCERTAIN_RATES}"
    better, worse = (" and ".join(name for name in signs if signs[name] == sign) for sign in (1, -1))
    if better and worse:
        return f"The two measures disagree on whether the agent learned. {evidence}"
    if better or worse:
        return f"The agent {'learned' if better else 'got worse'}, judging by its {better or worse}. {evidence}"
    return f"There is no clear sign that the agent learned. {evidence}"
