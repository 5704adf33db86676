"""What the store holds, and how often it overturned a cheap judge."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from tangled_search.core.errors import shorten
from tangled_search.core.specs import dotted_items
from tangled_search.core.units import counted, format_bytes
from tangled_search.core.version import VERSION
from tangled_search.matches.context import known
from tangled_search.results.description import BREAK, Alert, Description, Finding, Note, Section
from tangled_search.results.tabular import Tables, Tabular, rows
from tangled_search.tangled.adjudicators.costly.store import store_path
from tangled_search.tangled.adjudicators.costly.store_contents import SourceContents, WinnerCounts, read_contents
from tangled_search.tangled.commands.comparison import confusion_by_name
from tangled_search.tangled.game.board import named_boards


@dataclass(frozen=True, kw_only=True)
class Overturns:
    """How often the costly judge overturned one cheap judge, among the boards that `hybrid` sent under one ε."""

    cheap_settings: dict[str, Any]
    epsilon: float
    boards: int
    overturned: int  # Boards on which the costly judge named another winner.
    rate: float
    confusion: dict[str, dict[str, int]]  # By the cheap winner, then the costly one.


@dataclass(frozen=True, kw_only=True)
class Source:
    """What the store holds for one graph and one costly adjudicator."""

    board: str | None  # The name of the built-in board with this graph.
    vertices: int
    edges: int
    judge_settings: dict[str, Any]
    calls: int
    bytes: int
    first: str | None  # When its first and its last call were completed, in UTC.
    last: str | None
    unfinished_calls: int
    jobs: int  # The jobs that D-Wave's service answered. The next two fields are their access time and graphs.
    qpu_seconds: float | None
    graph_ids: list[str]
    open_jobs: list[str]  # Submitted and not yet fetched: the id of each, or its label if no id came back.
    overturns: list[Overturns]


@dataclass(frozen=True, kw_only=True)
class StoreResult(Tabular):
    path: str
    bytes: int
    calls: int
    boards: int  # This and `overturned` are summed over the `overturns` of every source.
    overturned: int
    sources: list[Source]
    version: str

    def describe(self) -> Description:
        if not self.sources:
            yield f"Nothing has been bought. The store is {self.path}."
            return
        yield Finding(f"The store holds {counted(self.calls, 'call')}, in {format_bytes(self.bytes)}.")
        yield Note(self.path)
        numbered = list(enumerate(self.sources, 1))
        table = [
            {
                "": number,
                "board": source.board or f"{source.vertices:,} vertices, {source.edges:,} edges",
                "judge": source.judge_settings["name"],
                "calls": f"{source.calls:,}",
                "jobs": f"{source.jobs:,}" if source.jobs else None,
                "QPU seconds": None if source.qpu_seconds is None else f"{source.qpu_seconds:,.3f}",
                "last call (UTC)": source.last and source.last[:16],
            }
            for number, source in numbered
        ]
        yield Section(table, left=["board", "judge"])
        for number, source in numbered:
            yield Note(f"{number}: {_in_words(source.judge_settings)}")
            yield from (Alert(f"{number}: {remark}") for remark in _remarks(source))
        yield BREAK
        if not self.boards:
            yield "No board has both a cheap and a costly verdict. `hybrid` records both for the boards that it sends."
            return
        yield Finding(f"The costly judges overturned {self.overturned:,} of {self.boards:,} cheap verdicts.")
        table = [
            {
                "": number,
                "cheap judge": _in_words(each.cheap_settings),
                "ε": f"{each.epsilon:g}",
                "boards": f"{each.boards:,}",
                "overturned": f"{each.overturned:,}",
                "share": f"{each.rate:.1%}",
            }
            for number, source in numbered
            for each in source.overturns
        ]
        yield Section(table, left=["cheap judge"])
        yield Note("These boards were chosen by `hybrid`. For a rate over all boards, use `table compare --sample`.")

    def _tables(self) -> Tables:
        judges = [{"judge": source.judge_settings["name"]} | vars(source) for source in self.sources]
        return {"sources": rows(judges)}


def show_store() -> StoreResult:
    """Count what has been paid for. It makes no connection, and leaves the store as it is."""
    path = store_path()
    sources = [_source(stored) for stored in read_contents(path) if stored.calls or stored.unfinished_calls]
    overturns = [each for source in sources for each in source.overturns]
    return StoreResult(
        path=str(path),
        bytes=path.stat().st_size if path.exists() else 0,
        calls=sum(source.calls for source in sources),
        boards=sum(each.boards for each in overturns),
        overturned=sum(each.overturned for each in overturns),
        sources=sources,
        version=VERSION,
    )


def _source(stored: SourceContents) -> Source:
    names = (name for name, board in named_boards().items() if stored.graph == board.graph)
    return Source(
        board=next(names, None),
        vertices=stored.graph["vertices"],
        edges=len(stored.graph["edges"]),
        judge_settings=stored.adjudicator,
        calls=stored.calls,
        bytes=stored.size_bytes,
        first=stored.first,
        last=stored.last,
        unfinished_calls=stored.unfinished_calls,
        jobs=stored.jobs,
        qpu_seconds=known(stored.qpu_seconds) if stored.jobs else None,
        graph_ids=stored.graph_ids,
        open_jobs=stored.open_jobs,
        overturns=[_overturns(verdicts) for verdicts in stored.verdicts],
    )


def _overturns(verdicts: WinnerCounts) -> Overturns:
    boards = int(verdicts.confusion.sum())
    overturned = boards - int(verdicts.confusion.trace())
    return Overturns(
        cheap_settings=verdicts.cheap,
        epsilon=verdicts.epsilon,
        boards=boards,
        overturned=overturned,
        rate=overturned / boards,
        confusion=confusion_by_name(verdicts.confusion),
    )


def _in_words(settings: Mapping[str, Any]) -> str:
    items = ((key, value) for key, value in dotted_items(settings) if key not in ("name", "version"))
    given = [f"{key}={shorten(str(value))}" for key, value in items if value is not None]
    return f"{settings['name']} ({', '.join(given)})" if given else settings["name"]


def _remarks(source: Source) -> Iterator[str]:
    if len(source.graph_ids) > 1:
        yield f"Its jobs ran on {len(source.graph_ids)} working graphs: {', '.join(source.graph_ids)}."
    if source.unfinished_calls:
        yield f"Unfinished calls: {source.unfinished_calls:,}. Each goes on when its board is next asked about."
    if source.open_jobs:
        yield f"Jobs still to be fetched: {', '.join(source.open_jobs)}. Run the command that was stopped again."
