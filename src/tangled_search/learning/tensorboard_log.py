"""A training's log as TensorBoard's events. Importing this needs the extra `tensorboard`."""

import time
from collections.abc import Sequence
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from tangled_search.learning.rounds import TrainingRound

_FOLDER = "tensorboard"
_FILE_PREFIX = "events.out.tfevents."
_COSTS = ("round", "evaluations", "seconds", "cpu_seconds", "costly_calls")


class TensorBoardLog:
    """Begins by replacing the run's events with the `logged` rounds, since a crash may have left more or fewer."""

    def __init__(self, run: Path, logged: Sequence[TrainingRound]) -> None:
        (folder := run / _FOLDER).mkdir(exist_ok=True)
        for earlier in folder.glob(f"{_FILE_PREFIX}*"):
            earlier.write_bytes(b"")  # TensorBoard's Python reader never gets past a file that has been deleted.
        # A later name and a START make a TensorBoard that is already watching read afresh.
        self._path = folder / f"{_FILE_PREFIX}{time.time_ns()}"
        # With this origin, TensorBoard's relative time is the training's own, without its pauses.
        self._origin = time.time() - max((each.seconds for each in logged), default=0.0)
        version = Event(wall_time=self._origin, file_version="brain.Event:2")
        start = Event(wall_time=self._origin, session_log=SessionLog(status=SessionLog.START))
        self._append(version, start, *map(self._event, logged))

    def __call__(self, record: TrainingRound) -> None:
        self._append(self._event(record))

    def _event(self, record: TrainingRound) -> Event:
        groups = {
            "cost": {key: getattr(record, key) for key in _COSTS},
            "loss": record.losses,
            "measure": record.measure,
        }
        values = [
            Summary.Value(tag=f"{group}/{key}", simple_value=value)
            for group, figures in groups.items()
            for key, value in figures.items()
            if isinstance(value, int | float)  # An interval is not a scalar, and a clean sweep has no Elo.
        ]
        return Event(wall_time=self._origin + record.seconds, step=record.games, summary=Summary(value=values))

    def _append(self, *events: Event) -> None:
        with self._path.open("ab") as file:
            for event in events:
                RecordWriter(file).write(event.SerializeToString())
