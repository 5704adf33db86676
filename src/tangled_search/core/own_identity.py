"""How a user's code is named in an identity, so that no record or cached model outlives an edit to it."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from tangled_search.core.reach import reach_digest
from tangled_search.core.seeds import fingerprint

_lock = threading.RLock()
_commands = 0  # How many are running.
_held: dict[tuple[int, str], tuple[Any, str]] = {}  # By id and package: what they have hashed, with its hash.
_began_as: dict[str, str] = {}  # By the hash of an object as a command left it: its hash when that command began.
_latest: dict[int, str] = {}  # By id: the last hash of each class or function.
_listeners: list[Callable[[], None]] = []


def call_at_new_code(listener: Callable[[], None]) -> None:
    """Call `listener` whenever a class or a function is hashed for the first time, or has changed since the last."""
    _listeners.append(listener)


def present_digest(definition: Any) -> str:
    """The hash of a class or a function as it is now, even during a command."""
    return reach_digest(definition, _package_of(definition))


def _package_of(definition: Any) -> str:
    return str(definition.__module__).partition(".")[0]


def code_digest(*definitions: Any, given: Iterable[Any] = ()) -> str:
    """A hash of a user's classes or functions, and of the objects `given` to them, with all that those reach."""
    packages = [(each, _package_of(each)) for each in definitions]
    return fingerprint([_digest(*pair) for pair in (*packages, *((each, "") for each in given))])


@contextmanager
def steady_digests() -> Iterator[None]:
    """Wrap a command. What a user's code changes as it runs, such as a cache or a counter, is then not an edit."""
    global _commands
    with _lock:
        _commands += 1
    try:
        yield
    finally:
        with _lock:
            _commands -= 1
            while _held and not _commands:
                (_, package), (thing, digest) = _held.popitem()
                _began_as[reach_digest(thing, package)] = digest


def hold_digests() -> None:
    """Treat the rest of this process's life as one command. Nobody edits the objects of a cluster's worker."""
    global _commands
    with _lock:
        _commands = max(_commands, 1)


def _digest(thing: Any, package: str) -> str:
    with _lock:
        if (key := (id(thing), package)) in _held:
            return _held[key][1]
        digest = reach_digest(thing, package)
        digest = _began_as.get(digest, digest)
        if package and _latest.get(id(thing)) != digest:
            _latest[id(thing)] = digest
            for listener in _listeners:
                listener()
        if _commands:
            _held[key] = thing, digest
        return digest
