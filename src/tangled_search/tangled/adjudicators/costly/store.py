"""The store of results that were paid for: one SQLite file in the user's data folder.

A *source* is a graph with every setting that affects its results. A result is one measurement of one set of couplings,
kept whole as NumPy arrays in npz form. A result that takes several jobs has its *parts* kept until it is complete. A
*job* at D-Wave is recorded before it is sent, so that its answer can be fetched by a later run.
"""

import io
import json
import sqlite3
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import TangledSearchError
from tangled_search.core.seeds import fingerprint
from tangled_search.core.storage.cache import locked
from tangled_search.core.storage.files import data_folder
from tangled_search.tangled.adjudicators.base import COUPLING_OF_COLOUR
from tangled_search.tangled.adjudicators.classes.measurements import (
    Correlations,
    CountedReads,
    GaugedReads,
    ReadBlocks,
    SpinMeasurement,
)

FORMAT = 1

_LOCKS = 256  # Problems share this many lock files, rather than leaving one behind for each.
_BUSY_SECONDS = 120
_COLUMNS = {
    "sources": "(source TEXT PRIMARY KEY, description TEXT NOT NULL)",
    "results": """(
        source TEXT NOT NULL, problem BLOB NOT NULL, shared_by TEXT NOT NULL, kind TEXT NOT NULL, arrays BLOB NOT NULL,
        created TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP, PRIMARY KEY (source, problem))""",
    "parts": "(source TEXT NOT NULL, problem BLOB NOT NULL, kind TEXT NOT NULL, arrays BLOB NOT NULL)",
    "cheap_judges": "(cheap TEXT PRIMARY KEY, description TEXT NOT NULL)",
    "verdicts": """(
        source TEXT NOT NULL, cheap TEXT NOT NULL, epsilon REAL NOT NULL, board BLOB NOT NULL, red INTEGER NOT NULL,
        blue INTEGER NOT NULL, cheap_winner INTEGER NOT NULL, costly_winner INTEGER NOT NULL,
        PRIMARY KEY (source, cheap, epsilon, board, red, blue)) WITHOUT ROWID""",
    "jobs": """(
        source TEXT NOT NULL, problem BLOB NOT NULL, label TEXT PRIMARY KEY, id TEXT, graph_id TEXT,
        state TEXT NOT NULL, qpu_seconds REAL NOT NULL, arrays BLOB,
        updated TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP)""",
}
_ADDED_TABLES = ("cheap_judges", "verdicts", "jobs")  # The first stores of this format lack them.


def store_path() -> Path:
    return data_folder() / "adjudications.sqlite"


class Job(NamedTuple):
    """One submission to D-Wave, with all that is needed to fetch its answer and to read it."""

    label: str  # Unique. The service lists jobs by label, so it finds one whose id never came back.
    graph_id: str | None
    qubits: Array  # int64 [copies, vertices]
    gauges: Array  # int8 [copies, vertices]
    id: str | None = None
    state: Literal["open", "answered", "failed"] = "open"
    qpu_seconds: float = 0.0
    answer: GaugedReads | None = None  # Stored as one of the call's parts.


class Unanswered(NamedTuple):
    """The part that says that a call went to hardware whose jobs cannot be fetched. Its result deletes it."""


_KINDS: dict[str, Any] = {
    "correlations": Correlations,
    "read-blocks": ReadBlocks,
    "counted-reads": CountedReads,
    "gauged-reads": GaugedReads,
    "unanswered": Unanswered,
}


class Store:
    """The results of one source. Every write is on disk when it returns. Safe for threads and processes."""

    def __init__(self, path: Path, description: Mapping[str, Any]) -> None:
        self.path = path
        self._source = fingerprint(description)
        with transaction(path) as database:
            database.execute("BEGIN IMMEDIATE")
            upgrade(database, path, "main")
            database.execute("INSERT OR IGNORE INTO sources VALUES (?, ?)", (self._source, json.dumps(description)))

    def get(self, problem: bytes) -> SpinMeasurement | None:
        return next(iter(self._select("results", problem)), None)

    def put(self, problem: bytes, shared_by: str, result: SpinMeasurement) -> None:
        """Store a result and delete its parts. `shared_by` names the equivalence by which boards share it."""
        with transaction(self.path) as database:
            database.execute(
                "INSERT INTO results (source, problem, shared_by, kind, arrays) VALUES (?, ?, ?, ?, ?)",
                (self._source, problem, shared_by, *_encode(result)),
            )
            database.execute("DELETE FROM parts WHERE source = ? AND problem = ?", (self._source, problem))

    def parts(self, problem: bytes) -> list[Any]:
        """The parts that have been measured for an unfinished call, followed by each of its open jobs."""
        query = "SELECT label, graph_id, id, arrays FROM jobs WHERE source = ? AND problem = ? AND state = 'open'"
        with transaction(self.path) as database:
            rows = database.execute(query, (self._source, problem)).fetchall()
        with self._decoding():
            jobs = [Job(label, graph, id=job_id, **_unpack(arrays)) for label, graph, job_id, arrays in rows]
        return [*self._select("parts", problem), *jobs]

    def add_part(self, problem: bytes, part: SpinMeasurement | Job | Unanswered) -> None:
        """Store a part or a job. A job replaces its earlier record, and its answer is stored in the same step."""
        with transaction(self.path) as database:
            if isinstance(part, Job):
                arrays = _pack(qubits=part.qubits, gauges=part.gauges) if part.state == "open" else None
                database.execute(
                    "INSERT OR REPLACE INTO jobs VALUES (?, ?, ?, ?, ?, ?, ?, ?, CURRENT_TIMESTAMP)",
                    (self._source, problem, part.label, part.id, part.graph_id, part.state, part.qpu_seconds, arrays),
                )
            if (measurement := part.answer if isinstance(part, Job) else part) is not None:
                row = (self._source, problem, *_encode(measurement))
                database.execute("INSERT INTO parts VALUES (?, ?, ?, ?)", row)

    def add_verdicts(self, cheap: Mapping[str, Any], epsilon: float, colourings: Array, verdicts: Array) -> None:
        """Record each board's two winners: by the judge whose identity is `cheap`, and by this source's results.

        `verdicts` is int64 [boards, 4]: the red and blue vertices, and then the winners, each 1 for red, -1 for blue or
        0 for a draw. A board that is already recorded for this judge and `epsilon` is skipped.
        """
        judge = fingerprint(cheap)
        rows = (
            (self._source, judge, float(epsilon), couplings.tobytes(), *rest)
            for couplings, rest in zip(COUPLING_OF_COLOUR[colourings], verdicts.tolist(), strict=True)
        )
        with transaction(self.path) as database:
            database.execute("INSERT OR IGNORE INTO cheap_judges VALUES (?, ?)", (judge, json.dumps(cheap)))
            database.executemany("INSERT OR IGNORE INTO verdicts VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def claim(self, problem: bytes) -> AbstractContextManager[None]:
        """Lock `problem`, so that no other thread or process pays for it. The lock is freed if this process dies."""
        return locked(self.path.with_suffix(".claims") / str(zlib.crc32(self._source.encode() + problem) % _LOCKS))

    def _select(self, table: str, problem: bytes) -> list[SpinMeasurement]:
        query = f"SELECT kind, arrays FROM {table} WHERE source = ? AND problem = ? ORDER BY rowid"
        with transaction(self.path) as database:
            rows = database.execute(query, (self._source, problem)).fetchall()
        with self._decoding():
            return [_KINDS[kind](**_unpack(arrays)) for kind, arrays in rows]

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        try:
            yield
        except (KeyError, TypeError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise unusable(self.path, f"a result in it is damaged ({error})") from None


@contextmanager
def transaction(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=_BUSY_SECONDS)) as database, database:
            database.execute("PRAGMA synchronous = FULL")
            yield database
    except (sqlite3.Error, OSError) as error:
        raise unusable(path, str(error)) from None


def upgrade(database: sqlite3.Connection, path: Path, schema: Literal["main", "temp"]) -> None:
    """Give a new or old store all its tables. In `temp` they last only for this connection, and the file is unchanged.

    A damaged store that has lost its results is not given an empty table in their place.
    """
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version not in (0, FORMAT):
        raise TangledSearchError(
            f"The store {path} has format {version}, and this version reads format {FORMAT}. Upgrade tangled-search."
        )
    held = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
    for table in _ADDED_TABLES if version else _COLUMNS:
        if table not in held:
            database.execute(f"CREATE TABLE {schema}.{table} {_COLUMNS[table]}")
    if "jobs" not in held:
        database.execute(f"CREATE INDEX {schema}.open_jobs ON jobs (source, problem) WHERE state = 'open'")
    if not version:
        database.execute(f"PRAGMA {schema}.user_version = {FORMAT}")


def unusable(path: Path, reason: str) -> TangledSearchError:
    return TangledSearchError(
        f"Cannot use the store {path}: {reason}. It holds results that were paid for, so it is never rebuilt for you. "
        "Restore it, or move it aside to start a new one."
    )


def _encode(measurement: SpinMeasurement | Unanswered) -> tuple[str, bytes]:
    return next(name for name, kind in _KINDS.items() if isinstance(measurement, kind)), _pack(**measurement._asdict())


def _pack(**arrays: Any) -> bytes:
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)
    return buffer.getvalue()


def _unpack(arrays: bytes) -> dict[str, Any]:
    return dict(np.load(io.BytesIO(arrays), allow_pickle=False))
