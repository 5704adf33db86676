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

from tangled_search.adjudication.base import COUPLING_OF_COLOUR
from tangled_search.adjudication.classes.measurements import (
    Correlations,
    CountedReads,
    GaugedReads,
    Measurement,
    ReadBlocks,
)
from tangled_search.core.arrays import Array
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
# A store may lack these, and versions that do not know them pass them by. So they need no new format.
_OPTIONAL_TABLES = (
    "CREATE TABLE IF NOT EXISTS cheap_judges (cheap TEXT PRIMARY KEY, description TEXT NOT NULL)",
    """CREATE TABLE IF NOT EXISTS verdicts (
        source TEXT NOT NULL, cheap TEXT NOT NULL, epsilon REAL NOT NULL, board BLOB NOT NULL, red INTEGER NOT NULL,
        blue INTEGER NOT NULL, cheap_winner INTEGER NOT NULL, costly_winner INTEGER NOT NULL,
        PRIMARY KEY (source, cheap, epsilon, board, red, blue)) WITHOUT ROWID""",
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
            for statement in _OPTIONAL_TABLES:
                database.execute(statement)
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

    def add_verdicts(
        self,
        cheap: Mapping[str, Any],
        epsilon: float,
        colourings: Array,
        owners: Array,
        cheap_winners: Array,
        costly_winners: Array,
    ) -> None:
        """Note who won each board by the judge whose identity is `cheap`, and who by this source's results.

        `colourings` is uint8 [boards, edges] and `owners` int64 [boards, 2]. A winner is 1 for red, -1 for blue or 0
        for a draw. A board that is already noted for this judge and `epsilon` is passed over.
        """
        if not len(colourings):
            return
        judge = fingerprint(cheap)
        numbers = np.column_stack([owners, cheap_winners, costly_winners]).astype(np.int64).tolist()
        rows = (
            (self._source, judge, float(epsilon), couplings.tobytes(), *rest)
            for couplings, rest in zip(COUPLING_OF_COLOUR[colourings], numbers, strict=True)
        )
        with self._transaction() as database:
            database.execute("INSERT OR IGNORE INTO cheap_judges VALUES (?, ?)", (judge, json.dumps(cheap)))
            database.executemany("INSERT OR IGNORE INTO verdicts VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)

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
