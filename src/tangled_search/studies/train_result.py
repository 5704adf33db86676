"""What a training run reports."""

from dataclasses import dataclass
from typing import Any

from tangled_search.matches.context import Result
from tangled_search.results.tabular import Tables, rows
from tangled_search.studies.training_verdict import measured_score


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

    def _tables(self) -> Tables:
        measures = [measure | {"score_interval": measured_score(measure)[1:]} for measure in self.measures]
        return {"measures": rows(measures), "kept": rows(self.kept)}
