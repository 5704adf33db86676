"""The disk cache: folders that are built once, checked before each use, and rebuilt when damaged or evicted."""

import json
import shutil
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from tangled_search.core.progress import notice, task
from tangled_search.core.seeds import fingerprint
from tangled_search.core.storage.eviction import MANIFEST, lock_beside, note_use, trim
from tangled_search.core.storage.files import cache_folder, write_json

_FORMAT = 1


def entry_folder(kind: str, key: Mapping[str, Any]) -> Path:
    return cache_folder() / kind / fingerprint([_FORMAT, key])


def is_cached(kind: str, key: Mapping[str, Any]) -> bool:
    return (entry_folder(kind, key) / MANIFEST).exists()


def cached(kind: str, key: Mapping[str, Any], build: Callable[[Path], None]) -> Path:
    """The folder for `key`, which holds everything that the content depends on, as JSON values.

    If the folder is missing or damaged, `build` fills an empty one. Other threads and processes wait for it.
    """
    folder = entry_folder(kind, key)
    with locked(folder):
        if is_new := not check_or_clear(folder):
            build(folder)
            seal(folder, key)
    if is_new:
        trim()
    return folder


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold the lock beside `folder`. The system releases it if this process dies."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    lock = lock_beside(folder)
    if not _acquire(lock):
        with task(f"Waiting for other work on {folder.parent.name}/{folder.name}") as advance:
            while not _acquire(lock):
                advance(0)
    try:
        yield
    finally:
        lock.release()


def check_or_clear(folder: Path) -> bool:
    """Whether `folder` matches its manifest's checksums. If not, it is emptied. The caller holds the lock."""
    note_use(folder)
    manifest = folder / MANIFEST
    # The manifest is written last, so a folder without one is an interrupted build rather than damage.
    if manifest.exists():
        try:
            if json.loads(manifest.read_bytes())["checksums"] == _checksums(folder):
                return True
        except (OSError, ValueError, KeyError, TypeError):
            pass
        notice(f"The cache entry {folder} is damaged, and is being rebuilt.")
    if folder.is_dir():
        shutil.rmtree(folder)
    folder.unlink(missing_ok=True)
    folder.mkdir()
    return False


def seal(folder: Path, key: Mapping[str, Any]) -> None:
    """Write the manifest, with the checksums of what `folder` now holds. The caller holds the lock."""
    write_json(folder / MANIFEST, {"format": _FORMAT, "key": key, "checksums": _checksums(folder)})


def _acquire(lock: FileLock) -> bool:
    try:
        lock.acquire(timeout=0.5)
    except Timeout:
        return False
    return True


def _checksums(folder: Path) -> dict[str, int]:
    checksums = {}
    for path in folder.rglob("*"):
        # Hidden files belong to a file manager, or are unfinished atomic writes.
        if path.is_file() and path.name != MANIFEST and not path.name.startswith("."):
            checksum = 0
            with path.open("rb") as file:
                while chunk := file.read(1 << 22):
                    checksum = zlib.crc32(chunk, checksum)
            checksums[path.relative_to(folder).as_posix()] = checksum
    return checksums
