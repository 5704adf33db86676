"""Run a training in a folder, with its log and its checkpoint kept in step."""

import json
import math
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from tangled_search.core.errors import InputError
from tangled_search.core.progress import notice, task
from tangled_search.core.storage.documents import Number, blaming_damage, logged_lines
from tangled_search.core.storage.files import write_atomically
from tangled_search.core.storage.run_folder import SPENDING_FOLDER
from tangled_search.learning.training import Training
from tangled_search.nets.model_file import KEPT_FOLDER, MODEL_FILE, Model, kept_models, read_model

LOG_FILE = "log.jsonl"
CHECKPOINT_FILE = "checkpoint.safetensors"
TRAINING_ADVICE = "give it fewer games or seconds, or a trained model"
_SECONDS_BETWEEN_CHECKPOINTS = 5.0
_PROGRESS_STEPS = 1000


class _LogLine(BaseModel):
    """A line of the log. Its other keys are costs and losses."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Number]

    games: Number


class _MeasuredLine(_LogLine):
    """A line with a `mean_score`. A sweep has no Elo, and no limit on one side."""

    evaluations: Number
    seconds: Number
    cpu_seconds: Number
    elo: Number | None
    elo_interval: tuple[Number | None, Number | None]


class _AuditedLine(_MeasuredLine):
    """A line with an `error_rate`."""

    error_interval: tuple[Number, Number]


class Driver:
    """Runs a training to its end, or until it has taken `seconds`.

    `measure` is called at the start, and `measure_count` times after that. A model is kept at each of `keep` even
    steps.
    """

    def __init__(
        self,
        folder: Path,
        training: Training,
        seconds: float | None = None,
        measure: Callable[[], dict[str, Any]] = dict,
        measure_count: int = 0,
        keep: int = 0,
    ) -> None:
        self._path, self._training, self._seconds = folder, training, seconds or math.inf
        self._measure, self._measure_count, self._keep = measure, measure_count, keep
        self._unsaved: list[dict[str, Any]] = []

    def go(self, label: str) -> None:
        if (self._path / CHECKPOINT_FILE).exists():
            self._resume()
        else:
            write_atomically(self._path / LOG_FILE, b"")
            self._note({}, measure=self._measure_count > 0)
            self._save()
        with self._training.recorded_in(self._training.spending_folder or self._path / SPENDING_FOLDER):
            self._train(label)

    def _train(self, label: str) -> None:
        training = self._training
        saved_at, shown = training.cost.seconds, 0
        with task(f"Training {label}", _PROGRESS_STEPS, advice=TRAINING_ADVICE) as advance:
            while (progress := self._progress()) < 1 and training.cost.seconds < self._seconds:
                steps = int(_PROGRESS_STEPS * max(progress, training.cost.seconds / self._seconds))
                advance(steps - shown)
                shown = steps
                losses = training.next_round(progress)
                self._note(losses, measure=self._steps_since(progress, self._measure_count) > 0)
                for _ in range(kept := self._steps_since(progress, self._keep)):
                    keep_model(self._path, training.model())
                if kept or training.cost.seconds - saved_at >= _SECONDS_BETWEEN_CHECKPOINTS:
                    self._save()
                    saved_at = training.cost.seconds
        self._save()

    def _progress(self) -> float:
        cost, games = self._training.cost, self._training.settings.games
        if self._training.cpu_pace is not None:
            return self._training.cpu_pace.progress(cost)
        if games is None:
            return min(cost.seconds / self._seconds, 1.0)
        return min(cost.games / games, 1.0) if games else 1.0

    def _steps_since(self, progress: float, steps: int) -> int:
        # A run that is limited by CPU time ends just short of its limit. The slack keeps a lengthened run from counting
        # its old end as a step that is still to come.
        slack = 1e-9 if self._training.cpu_pace is None else 0.1
        now, then = (min(int(share * steps + slack), steps - (share < 1)) for share in (self._progress(), progress))
        return now - then if steps else 0

    def _note(self, losses: dict[str, float], *, measure: bool) -> None:
        if measure:
            self._training.wait_for_blocks()
        self._unsaved.append(self._training.cost.model_dump() | losses | (self._measure() if measure else {}))

    def _save(self) -> None:
        """Save the log first: lines that are ahead of the checkpoint can be dropped, but missing lines are lost."""
        with (self._path / LOG_FILE).open("ab") as file:
            file.writelines(json.dumps(line).encode() + b"\n" for line in self._unsaved)
            file.flush()
            os.fsync(file.fileno())
        self._unsaved.clear()
        for name, model in ((CHECKPOINT_FILE, self._training.checkpoint()), (MODEL_FILE, self._training.model())):
            model.card.interim = self._progress() < 1
            model.save(self._path / name)

    def _resume(self) -> None:
        training = self._training
        try:
            training.restore(Model.load(self._path / CHECKPOINT_FILE, training.method, training.game))
        except KeyError:
            raise InputError(f"{self._path / CHECKPOINT_FILE} is not a checkpoint of this run.") from None
        kept = (line for line in read_log(self._path) if line["games"] <= training.cost.games)
        write_atomically(self._path / LOG_FILE, b"".join(json.dumps(line).encode() + b"\n" for line in kept))
        for path in reversed(kept_models(self._path).values()):  # A crash can leave a model that is too new.
            if read_model(path).card.cost.games <= training.cost.games:
                break
            path.unlink()
        if self._progress() < 1:
            notice(f"Resuming the run in {self._path} after {training.cost.games:,} games.")


def keep_model(folder: Path, model: Model) -> None:
    model.card.interim = False
    model.save(folder / KEPT_FOLDER / f"{max(kept_models(folder), default=0) + 1}.safetensors")


def require_checkpoint(folder: Path) -> None:
    """Refuse a run that has made progress and lost its checkpoint, since starting again would overwrite its files."""
    has_model = (folder / MODEL_FILE).exists()
    if not (folder / CHECKPOINT_FILE).exists() and (has_model or any(line["games"] for line in read_log(folder))):
        advice = f"Its model still plays, and `--from {folder}` trains it further in another folder."
        raise InputError(
            f"The run in {folder} has lost its {CHECKPOINT_FILE}, so it cannot be resumed. Nothing was changed. "
            + (advice if has_model else "Choose another folder.")
        )


def last_logged(folder: Path) -> dict[str, Any]:
    """The last line of the log, or an empty dictionary if nothing has been logged."""
    return [{}, *read_log(folder)][-1]


def read_log(folder: Path) -> Iterator[dict[str, Any]]:
    for number, line, _ in logged_lines(folder / LOG_FILE):
        with blaming_damage(f"{folder / LOG_FILE}, line {number},"):
            entry = json.loads(line)
            schema = _AuditedLine if "error_rate" in entry else _MeasuredLine if "mean_score" in entry else _LogLine
            schema.model_validate(entry)
        yield entry
