"""A count of costly calls or answers that a run's folder keeps, so that a limit holds however often the run resumes."""

import json
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Literal, TypeAlias

from tangled_search.core.storage.documents import blaming_damage, logged_lines, parse_record
from tangled_search.core.storage.files import write_atomically

# A `void` entry cost nothing after all, and is no longer counted.
Outcome: TypeAlias = Literal["ended", "void"]

_also_charged: ContextVar["Ledger | None"] = ContextVar("also_charged", default=None)


class Ledger:
    """Entries are named by the store's keys. Each is on disk before it is paid for, and is open until it has ended.

    `settle` says what became of an entry that an interrupted command left open, or gives None if that is unknown.
    """

    def __init__(self, settle: Callable[[bytes], Outcome | None] = lambda _: None) -> None:
        self.settle = settle
        self.count = 0
        self.open: set[bytes] = set()
        self.jobs = 0  # The jobs that D-Wave's service has answered, and their QPU time.
        self.qpu_seconds = 0.0
        self._path: Path | None = None
        self._lock = threading.Lock()

    @property
    def is_kept(self) -> bool:
        return self._path is not None

    def begin(self, keys: Iterable[bytes]) -> None:
        self._enter([{"event": "begun", "problem": key.hex()} for key in keys])

    def close(self, key: bytes, outcome: Outcome = "ended") -> None:
        if key in self.open:
            self._enter([{"event": outcome, "problem": key.hex()}])

    def add_job(self, qpu_seconds: float) -> None:
        self._enter([{"event": "job", "qpu_seconds": qpu_seconds}])

    @contextmanager
    def kept_in(self, path: Path) -> Iterator[None]:
        """Count from what the file holds, and add to it meanwhile."""
        self.count, self.open, self.jobs, self.qpu_seconds = 0, set(), 0, 0.0
        lines = []
        for number, line, _ in logged_lines(path):
            with blaming_damage(f"{path}, line {number},"):
                self._apply(parse_record(line))
            lines.append(line.rstrip() + b"\n")
        if path.exists():  # Drop any line that a crash cut short.
            write_atomically(path, b"".join(lines))
        self._path = path
        try:
            for key in sorted(self.open):
                if (outcome := self.settle(key)) is not None:
                    self.close(key, outcome)
            yield
        finally:
            self._path = None

    @contextmanager
    def charged(self) -> Iterator[None]:
        """Enter this thread's calls here too, so that trainings which run side by side each count their own."""
        token = _also_charged.set(self)
        try:
            yield
        finally:
            _also_charged.reset(token)

    def _enter(self, entries: list[dict[str, Any]]) -> None:
        with self._lock:
            if entries and self._path is not None:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                with self._path.open("ab") as file:
                    file.write("".join(json.dumps(entry) + "\n" for entry in entries).encode())
                    file.flush()
                    os.fsync(file.fileno())
            for entry in entries:
                self._apply(entry)

    def _apply(self, entry: dict[str, Any]) -> None:
        match entry["event"]:
            case "begun":
                self.count += 1
                self.open.add(bytes.fromhex(entry["problem"]))
            case "ended" | "void" as outcome:
                self.count -= outcome == "void"
                self.open.discard(bytes.fromhex(entry["problem"]))
            case "job":
                self.jobs += 1
                self.qpu_seconds += entry["qpu_seconds"]
            case other:
                raise ValueError(f"it has the unknown event {other!r}")


def also_charged() -> list[Ledger]:
    """The ledger, if any, that this thread's calls are entered in besides their cap's."""
    ledger = _also_charged.get()
    return [] if ledger is None else [ledger]
