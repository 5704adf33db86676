"""Take a table of scores to another machine or program, and bring one in."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from tangled_search.core.defaults import DEFAULT_GAME
from tangled_search.core.errors import InputError
from tangled_search.core.progress import task
from tangled_search.core.specs import SpecLike
from tangled_search.core.storage.cache import locked
from tangled_search.core.storage.files import require_new, user_path
from tangled_search.core.version import VERSION
from tangled_search.games.registry import make_game
from tangled_search.matches.context import Context, GameLike, PathLike, header
from tangled_search.results.description import Description, Finding
from tangled_search.tangled.adjudicators.tables.portable_table import PortableTable, Provenance
from tangled_search.tangled.adjudicators.tables.table import count_unique, is_fragile, require_table, whole_table
from tangled_search.tangled.adjudicators.tables.table_files import (
    TABLE_NAME,
    imported_path,
    open_table,
    require_exportable,
    write_table,
)
from tangled_search.tangled.commands.scoring import TableResult, count_results
from tangled_search.tangled.game.board import Board
from tangled_search.tangled.game.game import Tangled
from tangled_search.tangled.game.graphs import DEFAULT_ANNEAL_NS, DEFAULT_EPSILON
from tangled_search.tangled.game.rules import MAX_TABLE_EDGES
from tangled_search.tangled.referees.referee import require_adjudicated, tangled_referee


@dataclass(frozen=True, kw_only=True)
class TableExportResult(TableResult):
    path: str
    checksum: str

    def describe(self) -> Description:
        return [*self._describe_counts(), f"Written to {self.path}, with the checksum {self.checksum}."]


@dataclass(frozen=True, kw_only=True)
class TableImportResult(TableResult):
    """`judge` is the spec that uses the table. Counts are of the boards that it holds."""

    path: str
    checksum: str
    complete: bool  # If not, the spec needs a fallback, and `unique` counts every row.
    provenance: dict[str, Any]  # What the file says of its origin.

    def describe(self) -> Description:
        yield from self._describe_counts() if self.complete else self._describe_counts("A partial table")
        if judge := self.provenance.get("judge"):
            yield f"The file says that it was made by {judge}."
        yield f"Kept in {self.path}."
        rest = "" if self.complete else ", where the fallback scores the boards that it lacks"
        yield Finding(f"Use it on {self.game} with --judge {self.judge}{rest}.")


def export_table(
    file: PathLike,
    *,
    game: GameLike = DEFAULT_GAME,
    judge: SpecLike | None = None,
    seed: int = 0,
    workers: int | None = None,
) -> TableExportResult:
    """Write the score of every finished board to a new file, whose name ends in .npz or .csv."""
    context = Context(game, judge, seed, workers)
    referee, target = tangled_referee(context.judge, for_table=True), user_path(file)
    board = referee.game.board
    require_table(referee.adjudicator)
    require_exportable(target, 3 ** len(board.edges))
    table = whole_table(referee.adjudicator, context.workers)
    origin = Provenance(
        judge=referee.label,
        judge_settings=referee.identity,
        judge_usage=referee.usage or None,
        simulations=table.simulations,
        version=VERSION,
    )
    portable = PortableTable(board, None, table.scores, table.errors, _with_board(origin, board))
    with task(f"Writing {target.name}"):
        require_new(target)
        write_table(portable, target)
    return TableExportResult(**vars(count_results(context, table)), path=str(target), checksum=portable.checksum)


def import_table(file: PathLike, *, game: GameLike | None = None, name: str | None = None) -> TableImportResult:
    """Check a table and keep a copy in the data folder, where `table:path=NAME` finds it from anywhere.

    `name` defaults to the file's, and `game` to the board that the file records.
    """
    source = user_path(file)
    if name is None:
        name = re.sub(r"[^\w.-]+", "_", source.stem).lstrip(".-")[:100] or "table"
    if not TABLE_NAME.fullmatch(name):
        raise InputError(
            f"A table's name has up to 100 letters, digits, dots, dashes and underscores, unlike {name!r}."
        )
    with task(f"Reading {source.name}"):
        opened = open_table(source)
        recorded = _recorded_game(opened.provenance, source) if game is None else None
        tangled = recorded or require_adjudicated(make_game(DEFAULT_GAME if game is None else game), for_table=True)
        table = opened.read(tangled.board)
    _keep(replace(table, provenance=_with_board(table.provenance, tangled.board)), name)
    complete, results = table.colourings is None, tangled.results(table.scores)
    judge = f"table:path={name}" + ("" if complete else ",fallback=sa")
    shared = header(tangled, judge, {"name": "table", "checksum": table.checksum}, 0)
    shared["warnings"] = _warnings(table.provenance)
    return TableImportResult(
        **shared,
        epsilon=tangled.board.epsilon,
        states=len(results),
        unique=count_unique(tangled.board) if complete and tangled.max_length <= MAX_TABLE_EDGES else len(results),
        simulations=table.provenance.simulations or 0,
        red=int(np.count_nonzero(results > 0)),
        draw=int(np.count_nonzero(results == 0)),
        blue=int(np.count_nonzero(results < 0)),
        fragile=int(np.count_nonzero(is_fragile(tangled, table.scores, table.errors))),
        path=str(imported_path(name)),
        checksum=table.checksum,
        complete=complete,
        provenance=table.provenance.model_dump(mode="json", exclude_none=True),
    )


def _warnings(about: Provenance) -> list[str]:
    left = about.judge_usage.get("boards_left_cheap") if isinstance(about.judge_usage, dict) else None
    return [f"Its judge ran out of calls, and left {left} boards of its band with cheap scores."] if left else []


def _keep(table: PortableTable, name: str) -> None:
    target = imported_path(name)
    with locked(target):
        if not target.exists():
            write_table(table, target)
            return
        kept = open_table(target)
        if kept.provenance.checksum != table.checksum:
            raise InputError(
                f"Another table was imported as {name!r}. Nothing was changed; choose another --name, or delete "
                f"{target}."
            )
        kept.read(table.board)


def _with_board(provenance: Provenance, board: Board) -> Provenance:
    fields = {key: getattr(board, key) for key in ("vertices", "edges", "red", "blue", "epsilon")}
    return provenance.model_copy(update={"board": board.name, **fields})


def _recorded_game(about: Provenance, source: Path) -> Tangled | None:
    if about.vertices is None or about.edges is None or about.red is None or about.blue is None:
        return None
    in_order = list(about.edges) == sorted(set(about.edges))
    pairs = [*about.edges, sorted((about.red, about.blue))]
    if not in_order or not all(0 <= first < second < about.vertices for first, second in pairs):
        raise InputError(f"{source} is damaged: the edges and owners that it records do not make a board.")
    epsilon = DEFAULT_EPSILON if about.epsilon is None else about.epsilon
    name = about.board or source.stem
    return Tangled(Board(name, about.vertices, about.edges, about.red, about.blue, epsilon, DEFAULT_ANNEAL_NS))
