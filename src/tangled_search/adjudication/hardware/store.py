"""The durable home of results that were paid for: one SQLite file in the user's data folder.

A *source* is a graph with every setting that affects its results. A result is one measurement of one set of couplings,
kept whole as NumPy arrays in npz form. A result that takes several jobs has its *parts* kept until it is complete.
"""

import io
import json
import sqlite3
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from tangled_search.adjudication.classes.measurements import (
    Correlations,
    CountedReads,
    GaugedReads,
    Measurement,
    ReadBlocks,
)
from tangled_search.core.errors import TangledSearchError
from tangled_search.core.seeds import fingerprint
from tangled_search.core.storage.cache import locked
from tangled_search.core.storage.files import data_folder

FORMAT = 1

_KINDS: dict[str, Any] = {
    "correlations": Correlations,
    "read-blocks": ReadBlocks,
    "counted-reads": CountedReads,
    "gauged-reads": GaugedReads,
}
_LOCKS = 256  # Problems share this many lock files, rather than leaving one behind for each.
_BUSY_SECONDS = 120
_TABLES = (
    "CREATE TABLE sources (source TEXT PRIMARY KEY, description TEXT NOT NULL)",
    """CREATE TABLE results (
        source TEXT NOT NULL, problem BLOB NOT NULL, shared_by TEXT NOT NULL, kind TEXT NOT NULL, arrays BLOB NOT NULL,
        created TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP, PRIMARY KEY (source, problem))""",
    "CREATE TABLE parts (source TEXT NOT NULL, problem BLOB NOT NULL, kind TEXT NOT NULL, arrays BLOB NOT NULL)",
)


def store_path() -> Path:
    return data_folder() / "adjudications.sqlite"


class Store:
    """The results of one source. Every write is on disk when it returns. Safe for threads and processes."""

    def __init__(self, path: Path, description: Mapping[str, Any]) -> None:
        self.path = path
        self._source = fingerprint(description)
        with self._transaction() as database:
            database.execute("BEGIN IMMEDIATE")
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version == 0:
                for statement in (*_TABLES, f"PRAGMA user_version = {FORMAT}"):
                    database.execute(statement)
            elif version != FORMAT:
                raise TangledSearchError(
                    f"The store {path} has format {version}, and this version reads format {FORMAT}. Upgrade "
                    "tangled-search."
                )
            database.execute("INSERT OR IGNORE INTO sources VALUES (?, ?)", (self._source, json.dumps(description)))

    def get(self, problem: bytes) -> Measurement | None:
        return next(iter(self._select("results", problem)), None)

    def put(self, problem: bytes, shared_by: str, result: Measurement) -> None:
        """`shared_by` records which equivalence of boards chose this problem. Its parts are dropped."""
        with self._transaction() as database:
            database.execute(
                "INSERT INTO results (source, problem, shared_by, kind, arrays) VALUES (?, ?, ?, ?, ?)",
                (self._source, problem, shared_by, *_encode(result)),
            )
            database.execute("DELETE FROM parts WHERE source = ? AND problem = ?", (self._source, problem))

    def parts(self, problem: bytes) -> list[Measurement]:
        return self._select("parts", problem)

    def add_part(self, problem: bytes, part: Measurement) -> None:
        with self._transaction() as database:
            database.execute("INSERT INTO parts VALUES (?, ?, ?, ?)", (self._source, problem, *_encode(part)))

    @contextmanager
    def claim(self, problem: bytes) -> Iterator[None]:
        """Keep every other thread and process from paying for `problem`. A process that dies lets go."""
        with locked(self.path.with_suffix(".claims") / str(zlib.crc32(self._source.encode() + problem) % _LOCKS)):
            yield

    def _select(self, table: str, problem: bytes) -> list[Measurement]:
        query = f"SELECT kind, arrays FROM {table} WHERE source = ? AND problem = ? ORDER BY rowid"
        with self._transaction() as database:
            rows = database.execute(query, (self._source, problem)).fetchall()
        try:
            return [_KINDS[kind](**np.load(io.BytesIO(arrays), allow_pickle=False)) for kind, arrays in rows]
        except (KeyError, TypeError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise self._unusable(f"a result in it is damaged ({error})") from None

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=_BUSY_SECONDS)) as database, database:
                database.execute("PRAGMA synchronous = FULL")
                yield database
        except (sqlite3.Error, OSError) as error:
            raise self._unusable(str(error)) from None

    def _unusable(self, reason: str) -> TangledSearchError:
        return TangledSearchError(
            f"Cannot use the store {self.path}: {reason}. It holds results that were paid for, so it is never rebuilt "
            "for you. Restore it, or move it aside to start a new one."
        )


def _encode(measurement: Measurement) -> tuple[str, bytes]:
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **measurement._asdict())
    return next(name for name, kind in _KINDS.items() if isinstance(measurement, kind)), buffer.getvalue()
