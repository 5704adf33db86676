"""Where the product keeps things, and reading and writing files safely."""

import json
import math
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, BinaryIO

import charset_normalizer
import platformdirs

from tangled_search.core.errors import InputError
from tangled_search.core.units import format_bytes

HOME_VARIABLE = "TANGLED_SEARCH_HOME"
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def user_path(path: str | os.PathLike[str]) -> Path:
    """The path with a leading ~ expanded. A ~ that names no user's home, as in `~old.csv`, is part of the name."""
    with suppress(RuntimeError):
        return Path(path).expanduser()
    return Path(path)


def cache_folder() -> Path:
    """The folder for whatever CPU time can make again."""
    home = os.environ.get(HOME_VARIABLE)
    return user_path(home) / "cache" if home else platformdirs.user_cache_path("tangled-search")


def data_folder() -> Path:
    """The folder for results that were paid for, which must outlive the cache."""
    home = os.environ.get(HOME_VARIABLE)
    return user_path(home) / "data" if home else platformdirs.user_data_path("tangled-search")


def write_atomically(path: Path, content: bytes) -> None:
    with atomic_file(path) as file:
        file.write(content)


@contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """A reader sees the old file or the whole new one, even after a crash."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name[:50]}.{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        # Name the final file: the draft's name means nothing to the user, and a full disk's error names no file.
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        with suppress(OSError):
            draft.unlink()


def require_writable(folder: Path) -> None:
    """Make the folder, or refuse it before any work is done whose result it could not take."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        reason = "a file is in the way" if isinstance(error, FileExistsError) else error.strerror
        raise InputError(f"Cannot {'write to' if folder.is_dir() else 'make'} the folder {folder}: {reason}.") from None


def require_new(path: Path) -> None:
    """Refuse a path that exists or cannot be written. Call this before the work, and again after it."""
    if path.exists():
        raise InputError(f"{path} already exists. Nothing was changed; choose another name, or delete it.")
    require_writable(path.parent)


def write_json(path: Path, value: Any) -> None:
    write_atomically(path, json.dumps(value, indent=2, allow_nan=False).encode() + b"\n")


def read_text(path: Path, max_bytes: int) -> str:
    """A user's text file in UTF-8, UTF-16 or Windows-1252, with any byte-order mark removed and lines ending in LF."""
    return decode_text(path, read_bytes(path, max_bytes))


def read_bytes(path: Path, max_bytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(max_bytes + 1) if path.stat().st_size <= max_bytes else None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if content is None or len(content) > max_bytes:
        raise InputError(f"{path} is larger than the limit of {format_bytes(max_bytes)} for this kind of file.")
    return content


def decode_text(path: Path, content: bytes) -> str:
    # A sample of one byte and no threshold make validity alone decide. The library otherwise prefers what looks like
    # prose, so that it would refuse a short list of names in Windows-1252, and read ½ in UTF-8 as Â½.
    match = charset_normalizer.from_bytes(
        content, cp_isolation=_ENCODINGS, steps=1, chunk_size=1, threshold=math.inf, preemptive_behaviour=False
    ).best()
    if match is None or "\0" in str(match):
        raise InputError(f"{path} is not a text file. Save a spreadsheet as CSV, and unpack a compressed file.")
    return str(match).replace("\r\n", "\n").replace("\r", "\n")
