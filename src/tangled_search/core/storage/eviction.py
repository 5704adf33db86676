"""Keep the cache within its size, by removing the entries that were used longest ago."""

import os
import re
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock
from pydantic import ByteSize, TypeAdapter, ValidationError

from tangled_search.core.errors import InputError
from tangled_search.core.progress import notice
from tangled_search.core.storage.files import cache_folder
from tangled_search.core.storage.run_format import pins_of, runs_without_copy
from tangled_search.core.units import format_bytes

LIMIT_VARIABLE = "TANGLED_SEARCH_CACHE_LIMIT"
DEFAULT_LIMIT = "5GB"
MANIFEST = "manifest.json"
# Nothing else is ever removed, so whatever a user keeps in the cache's folder is safe.
KINDS = (
    "solutions",
    "tables",
    "influences",
    "models",
    "fits",
    "trainings",
    "timings",
    "races",
    "tunings",
    "unfinished",
    "kernels",
    "embeddings",
    "checks",
    "shipped",
)

_SIZE = TypeAdapter(ByteSize)
_ENTRY_NAME = re.compile(r"[0-9a-f]{16,}")
# A running program may read these kinds again. The others are mapped or read at once, and then need no file.
_READ_AGAIN = ("models", "kernels")
_FRESH_SECONDS = 2.0  # An entry used this recently is kept, since another thread or process may be about to open it.
_SMALL_BYTES = 20_000_000

_in_use: set[Path] = set()


class Entry(NamedTuple):
    path: Path
    size: int  # In bytes.
    used: float  # The time of its last use, in seconds since 1970.
    runs: list[str]  # The run folders that have no copy of it. They may have moved, so it stays even if they are gone.

    @property
    def kind(self) -> str:
        return self.path.parent.name


def size_limit() -> int:
    text = os.environ.get(LIMIT_VARIABLE) or DEFAULT_LIMIT
    try:
        return int(_SIZE.validate_python(text))
    except ValidationError:
        raise InputError(f"{LIMIT_VARIABLE} is {text!r}, but should be a size such as 500MB or 20GB.") from None


def lock_beside(folder: Path) -> FileLock:
    return FileLock(folder.with_name(f"{folder.name}.lock"))


def note_use(folder: Path) -> None:
    size_limit()  # So that an invalid limit is reported before the work, not after.
    if folder.parent.name in _READ_AGAIN:
        _in_use.add(folder)
    with suppress(OSError):
        os.utime(folder)


def entries() -> list[Entry]:
    """The cache's entries, the least recently used first."""
    found = []
    for path in (path for kind in KINDS for path in (cache_folder() / kind).glob("*")):
        with suppress(OSError):  # Another process may be removing it.
            if path.suffix != ".lock" and _ENTRY_NAME.fullmatch(path.name if path.is_dir() else path.stem):
                size = sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())
                runs = runs_without_copy(path / MANIFEST) if path.parent.name == "models" else []
                found.append(Entry(path, size, path.stat().st_mtime, runs))
    return sorted(found, key=lambda entry: entry.used)


def trim() -> None:
    """Remove entries until the cache is within its limit, sparing those in use and the models of runs."""
    held, limit, freed = entries(), size_limit(), 0
    excess = sum(entry.size for entry in held) - limit
    # Kernels and models free little and take long to make again, so small entries go last, unless they are the bulk.
    if sum(entry.size for entry in held if entry.size < _SMALL_BYTES) < limit / 2:
        held.sort(key=lambda entry: entry.size < _SMALL_BYTES)
    for entry in held:
        spared = entry.runs or entry.path in _in_use or entry.used > time.time() - _FRESH_SECONDS
        if freed < excess and not spared and remove(entry):
            freed += entry.size
    if freed:
        notice(
            f"The cache passed its limit of {format_bytes(limit)}, so {format_bytes(freed)} of older entries "
            f"were removed. {LIMIT_VARIABLE} sets the limit."
        )


def remove(entry: Entry) -> bool:
    """Remove the entry. Returns False if it is being built or checked, or cannot be removed."""
    # A training on first use runs under the lock of the model that it is for.
    owner = cache_folder() / "models" / entry.path.name if entry.kind == "trainings" else entry.path
    with suppress(OSError):  # A lock's time-out is one too.
        if entry.path.is_file():
            entry.path.unlink()
            return True
        with lock_beside(owner).acquire(timeout=0):
            shutil.rmtree(entry.path)
        if entry.kind == "models":
            shutil.rmtree(pins_of(entry.path), ignore_errors=True)
        return True
    return False
