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
from tangled_search.games.spending import caps_of
from tangled_search.learning.rounds import TrainingRound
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


def run_training(
    folder: Path,
    training: Training,
    label: str,
    seconds: float | None = None,
    measure: Callable[[], dict[str, Any]] = dict,
    measure_count: int = 0,
    keep: int = 0,
    on_round: Callable[[TrainingRound], object] | None = None,
    tensorboard: bool = False,
) -> None:
    """Run a training to its end, or until it has taken `seconds`. It resumes from any checkpoint in `folder`.

    `measure` is called at the start, and `measure_count` times after that. A model is kept at each of `keep` even
    steps. Whatever `on_round` raises is passed on, once that round has been saved.
    """
    limit = seconds or math.inf
    if (folder / CHECKPOINT_FILE).exists():
        _resume(folder, training)
        if training.progress(limit) < 1:
            notice(f"Resuming the run in {folder} after {training.cost.games:,} games.")
    else:
        write_atomically(folder / LOG_FILE, b"")
        _save(folder, training, limit, [training.cost.model_dump() | (measure() if measure_count else {})])
    number, followers = sum(1 for _ in read_log(folder)) - 1, [] if on_round is None else [on_round]
    if tensorboard:
        from tangled_search.learning.tensorboard_log import TensorBoardLog

        logged = [TrainingRound.of(place, line, training) for place, line in enumerate(read_log(folder))]
        followers.insert(0, TensorBoardLog(folder, logged))  # First, so that it has the round on which another fails.
    cost, unsaved, saved_at, shown = training.cost, [], training.cost.seconds, 0
    with training.recorded_in(training.spending_folder or folder / SPENDING_FOLDER):
        with task(f"Training {label}", _PROGRESS_STEPS, advice=TRAINING_ADVICE) as advance:
            while (progress := training.progress(limit)) < 1 and cost.seconds < limit:
                steps = int(_PROGRESS_STEPS * max(progress, cost.seconds / limit))
                advance(steps - shown)
                shown = steps
                losses = training.next_round(progress)
                if is_measured := _steps_since(training, limit, progress, measure_count) > 0:
                    training.wait_for_blocks()
                unsaved.append(line := cost.model_dump() | losses | (measure() if is_measured else {}))
                number += 1
                for _ in range(kept := _steps_since(training, limit, progress, keep)):
                    keep_model(folder, training.model())
                if kept or cost.seconds - saved_at >= _SECONDS_BETWEEN_CHECKPOINTS:
                    _save(folder, training, limit, unsaved)
                    unsaved, saved_at = [], cost.seconds
                try:
                    for follower in followers:
                        with training.set_aside(), caps_of():
                            follower(TrainingRound.of(number, line, training))
                except BaseException:
                    _save(folder, training, limit, unsaved)
                    raise
        _save(folder, training, limit, unsaved)


def _steps_since(training: Training, limit: float, progress: float, steps: int) -> int:
    """How many of `steps` even steps the training has passed since `progress`."""
    # A run that is limited by CPU time ends just short of its limit. The slack keeps a lengthened run from counting
    # its old end as a step that is still to come.
    slack = 1e-9 if training.cpu_pace is None else 0.1
    if not steps:
        return 0
    shares = training.progress(limit), progress
    now, then = (steps if share >= 1 else min(int(share * steps + slack), steps - 1) for share in shares)
    return now - then


def _save(folder: Path, training: Training, limit: float, lines: list[dict[str, Any]]) -> None:
    """Save the log first: lines that are ahead of the checkpoint can be dropped, but missing lines are lost."""
    with (folder / LOG_FILE).open("ab") as file:
        file.writelines(json.dumps(line).encode() + b"\n" for line in lines)
        file.flush()
        os.fsync(file.fileno())
    for name, model in ((CHECKPOINT_FILE, training.checkpoint()), (MODEL_FILE, training.model())):
        model.card.interim = training.progress(limit) < 1
        model.save(folder / name)


def _resume(folder: Path, training: Training) -> None:
    try:
        training.restore(Model.load(folder / CHECKPOINT_FILE, training.method, training.game))
    except KeyError:
        raise InputError(f"{folder / CHECKPOINT_FILE} is not a checkpoint of this run.") from None
    kept = (line for line in read_log(folder) if line["games"] <= training.cost.games)
    write_atomically(folder / LOG_FILE, b"".join(json.dumps(line).encode() + b"\n" for line in kept))
    for path in reversed(kept_models(folder).values()):  # A crash can leave a model that is too new.
        if read_model(path).card.cost.games <= training.cost.games:
            break
        path.unlink()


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
