"""Events that the library emits and a front end draws. With no listener, notices go to `logging`."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

from tangled_search.core.units import format_seconds
from tangled_search.core.workers import stop_if_cancelled

LONG_SECONDS = 180.0
_SECONDS_FOR_A_PACE = 5.0


class Listener(Protocol):
    """Receives progress events. Its methods may be called from any thread."""

    def start(self, description: str, total: int | None) -> int:
        """A task began. Returns the number that identifies the task in later calls."""

    def advance(self, task: int, steps: int) -> None: ...

    def finish(self, task: int) -> None: ...

    def notice(self, text: str) -> None: ...


_listeners: list[Listener] = []


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


class _Pace:
    """Measures a task's pace, and tells the user the time left if there was no estimate or a far too short one."""

    promised = 0.0  # The time on the monotonic clock by which the user expects the work to end.
    interrupted = 0.0  # When a task of unknown length, such as compiling, last ended. A pace is measured after that.

    def __init__(self, description: str, total: int, advice: str) -> None:
        self._description, self._left, self._advice = description, total, advice
        self._first: tuple[float, int] | None = None  # Timed from the first step, which may wait for set-up.

    def advance(self, steps: int) -> None:
        self._left -= steps
        now = time.monotonic()
        if self._first is None or self._first[0] < _Pace.interrupted:
            self._first = now, self._left
        then, left_then = self._first
        if now - then > _SECONDS_FOR_A_PACE and self._left < left_then:
            seconds = (now - then) * self._left / (left_then - self._left)
            text = f"{self._description}: at its pace so far, this needs {format_seconds(seconds, 2)} more."
            expect(seconds, f"{text} To shorten it, {self._advice}." if self._advice else text)


def expect(seconds: float, text: str) -> None:
    """Give `text` as a notice if `seconds` of work is long, and over twice what the user has been told to expect."""
    now = time.monotonic()
    if seconds > max(LONG_SECONDS, 2 * (_Pace.promised - now)):
        _Pace.promised = now + seconds
        notice(text)


def forget_expectations() -> None:
    """Forget the estimate that the user was last given. Each command calls this as it starts."""
    _Pace.promised = 0.0


@contextmanager
def task(
    description: str, total: int | None = None, *, shown: bool = True, advice: str = ""
) -> Iterator[Callable[[int], None]]:
    """Announce a piece of work, and yield the function that reports finished steps of it.

    Work that is too small to be `shown` can still be cancelled at each step. `advice` says how to shorten long work.
    """
    if not shown:
        yield lambda steps: stop_if_cancelled()
        return
    started = [(listener, listener.start(description, total)) for listener in _listeners]
    pace = _Pace(description, total or 0, advice)

    def advance(steps: int) -> None:
        stop_if_cancelled()
        if steps and total:
            pace.advance(steps)
        for listener, number in started:
            listener.advance(number, steps)

    try:
        yield advance
    finally:
        if total is None:
            _Pace.interrupted = time.monotonic()
        for listener, number in started:
            listener.finish(number)


def notice(text: str) -> None:
    """Tell the user something that they should know, without stopping."""
    for listener in _listeners:
        listener.notice(text)
    if not _listeners:
        logging.getLogger("tangled_search").warning(text)
