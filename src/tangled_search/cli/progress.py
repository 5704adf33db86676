"""Progress bars and notices, on standard error."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    TaskID,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)

from tangled_search.cli.terminal import plain
from tangled_search.core.progress import listening

_SECONDS_BETWEEN_LINES = 10.0


@dataclass
class _Task:
    description: str
    total: int | None
    reported: float
    done: int = 0


class _Bars:
    """Live bars on a terminal. In a log or a pipe, a line now and then for each long task."""

    def __init__(self) -> None:
        self._console = Console(stderr=True, highlight=False)
        self._tasks: dict[int, _Task] = {}
        self._shown_notices: set[str] = set()
        self._lock = threading.Lock()
        self.progress = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeElapsedColumn(),
            TimeRemainingColumn(),
            console=self._console,
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
            disable=not self._console.is_terminal,
        )

    def start(self, description: str, total: int | None) -> int:
        with self._lock:
            task = self.progress.add_task(plain(description).plain, total=total)
            self._tasks[task] = _Task(description, total, time.monotonic())
        return task

    def advance(self, task: int, steps: int) -> None:
        self.progress.advance(TaskID(task), steps)
        with self._lock:
            state = self._tasks[task]
            state.done += steps
            if self.progress.disable and time.monotonic() - state.reported > _SECONDS_BETWEEN_LINES:
                state.reported = time.monotonic()
                share = f": {state.done / state.total:.0%}" if state.total else ""
                self._console.print(plain(state.description + share), soft_wrap=True)

    def finish(self, task: int) -> None:
        with self._lock:
            self.progress.remove_task(TaskID(task))
            del self._tasks[task]

    def notice(self, text: str) -> None:
        """Show each notice once, though the library may repeat it, as when every agent reads the same file."""
        with self._lock:
            if text in self._shown_notices:
                return
            self._shown_notices.add(text)
        self._console.print(plain(f"Notice: {text}", "yellow"), soft_wrap=True)


@contextmanager
def show_progress() -> Iterator[None]:
    """Draw the progress of whatever runs inside, as the command line does."""
    bars = _Bars()
    with listening(bars):
        if bars.progress.disable:
            yield
        else:
            with bars.progress:
                yield
