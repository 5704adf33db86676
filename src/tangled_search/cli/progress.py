"""Progress bars and notices, on standard error."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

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


class _Bars:
    """Live bars on a terminal. In a log or a pipe, a line now and then about a long task."""

    def __init__(self) -> None:
        self._console = Console(stderr=True, highlight=False)
        self._last_lines: dict[int, float] = {}  # By task: when it began, or there was last a line.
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
        task = self.progress.add_task(plain(description).plain, total=total)
        self._last_lines[task] = time.monotonic()
        return task

    def advance(self, task: int, steps: int) -> None:
        self.progress.advance(TaskID(task), steps)
        with self._lock:
            if self.progress.disable and time.monotonic() - self._last_lines[task] > _SECONDS_BETWEEN_LINES:
                self._last_lines.update(dict.fromkeys(list(self._last_lines), time.monotonic()))
                state = next(each for each in self.progress.tasks if each.id == task)
                share = f": {state.completed / state.total:.0%}" if state.total else ""
                self._console.print(plain(state.description + share), soft_wrap=True)

    def finish(self, task: int) -> None:
        self.progress.remove_task(TaskID(task))
        del self._last_lines[task]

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
    with listening(bars), nullcontext() if bars.progress.disable else bars.progress:
        yield
