"""How a user's code is named in an identity, so that no record or cached model outlives an edit to it."""

import json
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from tangled_search.core.reach import reach_digest
from tangled_search.core.seeds import fingerprint
from tangled_search.core.sources import is_current, modules_digest

_lock = threading.RLock()
_commands = 0  # How many are running.
_held: dict[tuple[int, str], tuple[Any, str]] = {}  # By id and package: what they have hashed, with its hash.
_began_as: dict[str, str] = {}  # By the hash of an object as a command left it: its hash when that command began.
_released: dict[str, str | None] = {}  # By hash: what versions up to 0.2.0 recorded for the same code.


def code_digest(*definitions: Any, given: Iterable[Any] = ()) -> str:
    """A hash of a user's classes or functions, and of the objects `given` to them, with all that those reach."""
    packages = [(each, str(each.__module__).partition(".")[0]) for each in definitions]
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
        if _commands:
            _held[key] = thing, digest
        return digest


def class_digest(*classes: Any) -> str:
    """The `code_digest` of classes, for an identity that is stored."""
    digest, files = code_digest(*classes), files_digest(*classes)
    return digest if files is None else replacing(files, digest)


def files_digest(*definitions: Any) -> str | None:
    """The hash of whole files that versions up to 0.2.0 stored. None if a class or function has no file."""
    if not all(map(is_current, definitions)):
        return None
    return fingerprint([modules_digest([each.__module__], with_package=False) for each in definitions])


def replacing(released: str | None, digest: str) -> str:
    """Note that older folders hold `released`, or with None nothing, in place of `digest`. Returns `digest`."""
    _released[digest] = released
    return digest


def in_older_form(value: Any) -> Any:
    """An identity that this process has made, or any part of one, as versions up to 0.2.0 recorded a user's code."""
    if isinstance(value, str):
        return _released.get(value, value)
    if isinstance(value, list):
        return list(map(in_older_form, value))
    if not isinstance(value, dict):
        return value
    older = {key: old for key, each in value.items() if (old := in_older_form(each)) is not None or each is None}
    return older | {"options": json.dumps(value["options"], sort_keys=True)} if has_options(value) else older


def has_options(identity: dict[str, Any]) -> bool:
    """Whether it is the identity of a player or of a UCI engine."""
    if identity.get("name") == "uci":
        return {"options", "adjudicator"} <= identity.keys()
    keys = {key for key, value in identity.items() if value is not None} | {"seconds", "source"}
    return keys - {"contents"} == {"name", "class", "options", "source", "budget", "seconds", "adjudicator"}
