"""Events that the library emits and a front end draws. With no listener, notices go to `logging`."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

from tangled_search.core.workers import stop_if_cancelled


class Listener(Protocol):
    """Called from any thread."""

    def start(self, description: str, total: int | None) -> int:
        """A task began. Returns the number by which it will be named."""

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


@contextmanager
def task(description: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Announce a piece of work, and yield the function that reports finished steps of it."""
    started = [(listener, listener.start(description, total)) for listener in _listeners]

    def advance(steps: int) -> None:
        stop_if_cancelled()
        for listener, number in started:
            listener.advance(number, steps)

    try:
        yield advance
    finally:
        for listener, number in started:
            listener.finish(number)


def notice(text: str) -> None:
    """Tell the user something that they should know, without stopping."""
    for listener in _listeners:
        listener.notice(text)
    if not _listeners:
        logging.getLogger("tangled_search").warning(text)
