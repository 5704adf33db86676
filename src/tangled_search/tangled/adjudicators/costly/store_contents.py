"""Count what the store holds for each source, without changing the store."""

import json
import sqlite3
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.tangled.adjudicators.costly.store import transaction, unusable, upgrade


@dataclass
class WinnerCounts:
    """The boards that one cheap judge sent to a source, under one ε."""

    cheap: dict[str, Any]
    epsilon: float
    confusion: Array  # int64 [3, 3]: boards, indexed by the cheap winner + 1 and the costly winner + 1.


@dataclass
class SourceContents:
    graph: dict[str, Any]
    adjudicator: dict[str, Any]
    calls: int = 0
    size_bytes: int = 0
    first: str | None = None  # When a call was first and last completed, in UTC.
    last: str | None = None
    unfinished_calls: int = 0
    jobs: int = 0  # The jobs that D-Wave's service answered.
    qpu_seconds: float = 0.0
    graph_ids: list[str] = field(default_factory=list)
    open_jobs: list[str] = field(default_factory=list)  # The id of each, or its label if no id came back.
    verdicts: list[WinnerCounts] = field(default_factory=list)


def read_contents(path: Path, *, with_verdicts: bool = True) -> list[SourceContents]:
    """The contents of each source, oldest first."""
    if not path.exists():
        return []
    with transaction(path) as database:
        database.execute("BEGIN")  # One transaction, so that all the counts describe the same moment.
        upgrade(database, path, "temp")
        try:
            sources = database.execute("SELECT source, description FROM sources ORDER BY rowid")
            described = {source: json.loads(description) for source, description in sources}
            contents = {
                source: SourceContents(each["graph"], each["adjudicator"]) for source, each in described.items()
            }
            _count_calls(database, contents)
            _count_jobs(database, contents)
            if with_verdicts:
                _count_verdicts(database, contents)
        except (LookupError, TypeError, ValueError) as error:
            raise unusable(path, f"a record in it is damaged ({error!r})") from None
    return list(contents.values())


def _count_calls(database: sqlite3.Connection, contents: dict[str, SourceContents]) -> None:
    query = "SELECT source, count(*), sum(length(arrays)), min(created), max(created) FROM results GROUP BY source"
    for source, *counts in database.execute(query):
        stored = contents[source]
        stored.calls, stored.size_bytes, stored.first, stored.last = counts
    begun = "SELECT source, problem FROM parts UNION SELECT source, problem FROM jobs WHERE state = 'open'"
    for source, count in database.execute(f"SELECT source, count(DISTINCT problem) FROM ({begun}) GROUP BY source"):
        contents[source].unfinished_calls = count


def _count_jobs(database: sqlite3.Connection, contents: dict[str, SourceContents]) -> None:
    query = """SELECT source, graph_id, count(*), sum(qpu_seconds) FROM jobs WHERE state = 'answered'
        GROUP BY source, graph_id ORDER BY min(rowid)"""
    for source, graph_id, jobs, seconds in database.execute(query):
        stored = contents[source]
        stored.jobs += jobs
        stored.qpu_seconds += seconds
        stored.graph_ids += [graph_id] if graph_id else []
    for source, name in database.execute("SELECT source, coalesce(id, label) FROM jobs WHERE state = 'open'"):
        contents[source].open_jobs.append(name)


def _count_verdicts(database: sqlite3.Connection, contents: dict[str, SourceContents]) -> None:
    judges = dict(database.execute("SELECT cheap, description FROM cheap_judges"))
    confusions: dict[tuple[str, str, float], Array] = defaultdict(lambda: np.zeros((3, 3), np.int64))
    columns = "source, cheap, epsilon, cheap_winner, costly_winner"
    for source, cheap, epsilon, first, second, boards in database.execute(
        f"SELECT {columns}, count(*) FROM verdicts GROUP BY {columns}"
    ):
        confusions[source, cheap, epsilon][first + 1, second + 1] = boards
    for (source, cheap, epsilon), confusion in confusions.items():
        contents[source].verdicts.append(WinnerCounts(json.loads(judges[cheap]), epsilon, confusion))
