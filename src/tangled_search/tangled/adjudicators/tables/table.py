"""The score of every finished board, laid out as in `TangledRules`."""

import json
from abc import abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.progress import expect, task
from tangled_search.core.storage.cache import cached, entry_folder, is_cached
from tangled_search.core.storage.files import write_json
from tangled_search.core.units import format_bytes, format_seconds
from tangled_search.core.workers import run_blocks, uncharged, worker_count
from tangled_search.games.spending import missing_limit
from tangled_search.tangled.adjudicators.base import Adjudicator, millionths
from tangled_search.tangled.adjudicators.classes.by_class import ClassAdjudicator
from tangled_search.tangled.adjudicators.classes.classifier import count_classes
from tangled_search.tangled.adjudicators.memory import BoundedCache
from tangled_search.tangled.adjudicators.spending import MAX_PRICED_EDGES
from tangled_search.tangled.adjudicators.tables.tabulate import Estimator, tabulate_by_class
from tangled_search.tangled.game.board import Board
from tangled_search.tangled.game.game import AnyTangled
from tangled_search.tangled.game.rules import GREY, MAX_TABLE_EDGES, SCORE_UNIT
from tangled_search.tangled.game.symmetry import automorphisms, edge_images

FRAGILE_STANDARD_ERRORS = 3

_FORMAT = 2
_BYTES_PER_BOARD = 8
_BOARDS_PER_SECOND = 10_000_000
_BOARDS_AT_ONCE = 3**11
_MAX_SECONDS = 24 * 3600  # The most CPU time for a table that the user asks for.
_MAX_AUTOMATIC_SECONDS = 120  # The most for a table that is built only to speed up a search.


class Table(NamedTuple):
    scores: Array  # int32 [3^edges], in millionths.
    # int32 [3^edges], in millionths: the integrator's bound, or FRAGILE_STANDARD_ERRORS standard errors. A board this
    # close to a draw line is *fragile*. 0 where the score is exact.
    errors: Array
    simulations: int  # Classes of boards; for a costly adjudicator, the calls that this table added.


class Tabulated(Adjudicator):
    """An adjudicator that holds its scores already, or most of them."""

    @property
    @abstractmethod
    def is_quick(self) -> bool:
        """Whether a search should wait for `whole`."""

    @abstractmethod
    def whole(self, workers: int | None) -> Table:
        """The table of all boards. This is never called on a costly adjudicator."""


class Summary(NamedTuple):
    states: int
    unique: int  # Boards that differ under the automorphisms that fix both owners.
    simulations: int
    red: int
    draw: int
    blue: int
    fragile: int


_opened = BoundedCache[Table](2_000_000_000)  # Memory-mapped files, whose pages the system can reclaim.


def whole_table(adjudicator: Adjudicator, workers: int | None = None, estimator: Estimator | None = None) -> Table:
    """The table of all boards. It is cached on disk, if the adjudicator has a `table_cache_key`."""
    if isinstance(adjudicator, Tabulated) and not adjudicator.costly:
        return adjudicator.whole(workers)
    if (key := table_cache_key(adjudicator)) is None:
        require_table(adjudicator)
        return compute_table(adjudicator, workers)
    table = _opened.get(entry_folder("tables", key))
    if table is None:
        with uncharged():
            if not is_cached("tables", key):
                require_table(adjudicator)
            folder = cached("tables", key, lambda folder: _save(compute_table(adjudicator, workers, estimator), folder))
            scores, errors = (np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r")) for name in Table._fields[:2])
            table = Table(scores, errors, json.loads((folder / "table.json").read_bytes())["simulations"])
            _opened.put(folder, table, scores.nbytes + errors.nbytes)
    return table


def require_table(adjudicator: Adjudicator) -> None:
    """Refuse a table that is too large, before anything is allocated."""
    board = adjudicator.board
    edges = len(board.edges)
    seconds = table_seconds(adjudicator)
    if edges > MAX_TABLE_EDGES or seconds > _MAX_SECONDS:
        raise InputError(
            f"A table of all 3^{edges} boards of {board.name} under {adjudicator.label!r} would need "
            f"{format_bytes(_BYTES_PER_BOARD * 3**edges)} and about {format_seconds(seconds)} of CPU time. Tables go "
            f"up to {MAX_TABLE_EDGES} edges and a day. Use `score` for single boards, or `duel`, which adjudicates "
            "boards as it meets them."
        )


def is_worth_tabulating(adjudicator: Adjudicator) -> bool:
    """Whether a search should wait for the whole table rather than ask for boards as it meets them."""
    if isinstance(adjudicator, Tabulated):
        return adjudicator.is_quick
    if len(adjudicator.board.edges) > MAX_TABLE_EDGES or (key := table_cache_key(adjudicator)) is None:
        return False
    return is_cached("tables", key) or table_seconds(adjudicator) <= _MAX_AUTOMATIC_SECONDS


def summarise(game: AnyTangled, table: Table) -> Summary:
    red = blue = fragile = 0
    for rows in _slices(len(table.scores)):
        results = game.results(table.scores[rows])
        red += int(np.count_nonzero(results > 0))
        blue += int(np.count_nonzero(results < 0))
        fragile += int(np.count_nonzero(is_fragile(game, table.scores[rows], table.errors[rows])))
    states = len(table.scores)
    return Summary(states, count_unique(game.board), table.simulations, red, states - red - blue, blue, fragile)


def margins(adjudicator: Adjudicator, colourings: Array, owners: Array | None, errors: Array) -> Array:
    """int64 [boards], in millionths: how far each score could move. An unconverged score could move any distance."""
    stated = millionths(errors) * (FRAGILE_STANDARD_ERRORS if adjudicator.sampled else 1)
    return np.where(
        adjudicator.converged(colourings, owners, errors), stated, 4 * adjudicator.board.vertices * SCORE_UNIT
    )


def is_fragile(game: AnyTangled, scores: Array, errors: Array) -> Array:
    """Whether moving each score by its error could change the result. Both are in millionths."""
    return game.results(scores.astype(np.int64) + errors) != game.results(scores.astype(np.int64) - errors)


def count_unique(board: Board) -> int:
    """The number of unique boards, by Burnside's lemma. If the group is too large, every board counts as unique."""
    group = automorphisms(board, fix_owners=True)
    if group is None:
        return int(3 ** len(board.edges))
    images = edge_images(board, group)
    lowest = np.broadcast_to(np.arange(len(board.edges)), images.shape)
    for _ in board.edges:
        lowest = np.minimum(lowest, np.take_along_axis(lowest, images, axis=1))
    cycles = np.count_nonzero(lowest == np.arange(len(board.edges)), axis=1)
    return sum(3**count for count in cycles.tolist()) // len(group)


def table_indices(colourings: Array) -> Array:
    """int64 [boards]: where each colouring's score is. Uncoloured counts as grey."""
    return (np.maximum(colourings, GREY) - GREY) @ 3 ** np.arange(colourings.shape[1])


def table_colourings(board: Board, indices: Array) -> Array:
    """uint8 [boards, edges]: the inverse of `table_indices`."""
    colourings = np.empty((len(indices), len(board.edges)), np.uint8)
    for edge in range(len(board.edges)):
        colourings[:, edge] = indices // 3**edge % 3 + GREY
    return colourings


def table_cache_key(adjudicator: Adjudicator) -> dict[str, Any] | None:
    """The key of its entry among the cache's `tables`, or None if its table is never kept."""
    if not isinstance(adjudicator, ClassAdjudicator) or adjudicator.costly:
        return None
    return {"format": _FORMAT, "board": adjudicator.board.identity, "adjudicator": adjudicator.identity}


def _slices(boards: int) -> Iterator[slice]:
    return (slice(start, min(start + _BOARDS_AT_ONCE, boards)) for start in range(0, boards, _BOARDS_AT_ONCE))


def table_seconds(adjudicator: Adjudicator) -> int:
    """The nominal CPU time that decides whether a table is built. It is an integer, since it can exceed any float."""
    seconds: int = 3 ** len(adjudicator.board.edges) // _BOARDS_PER_SECOND
    if not isinstance(adjudicator, ClassAdjudicator):
        return seconds
    return seconds + count_classes(adjudicator.board) * round(adjudicator.seconds_per_class * 1e6) // 10**6


def compute_table(adjudicator: Adjudicator, workers: int | None, estimator: Estimator | None = None) -> Table:
    """Build the table, without using the cache or checking its size."""
    board = adjudicator.board
    scores, errors = np.empty((2, 3 ** len(board.edges)), np.int32)
    description = f"Scoring every board of {board.name} with {adjudicator.label}"
    if not adjudicator.costly:
        seconds = table_seconds(adjudicator) / worker_count(workers)
        expect(
            seconds, f"{description} should take about {format_seconds(seconds, 2)}. A cheaper judge would shorten it."
        )
    if adjudicator.spending is not None and adjudicator.spending.lacks_limit and len(board.edges) <= MAX_PRICED_EDGES:
        price = adjudicator.price(table_colourings(board, np.arange(len(scores))))
        if price["calls"]:
            raise missing_limit(adjudicator.label, price)
    calls_before = adjudicator.usage.get("calls", 0)
    if isinstance(adjudicator, ClassAdjudicator) and not adjudicator.costly:
        estimator = estimator or adjudicator.estimates
        simulations = tabulate_by_class(adjudicator, estimator, scores, errors, description, workers)
    else:

        def fill(rows: slice) -> int:
            results = adjudicator.scores(table_colourings(board, np.arange(rows.start, rows.stop)))
            scores[rows], errors[rows] = millionths(results.scores), millionths(results.errors)
            return len(results.scores)

        with task(description, len(scores)) as advance:
            for done in run_blocks(fill, _slices(len(scores)), workers):
                advance(done)
        simulations = adjudicator.usage.get("calls", 0) - calls_before
    if adjudicator.sampled:
        errors *= FRAGILE_STANDARD_ERRORS
    return Table(scores, errors, simulations)


def _save(table: Table, folder: Path) -> None:
    np.save(folder / "scores.npy", table.scores)
    np.save(folder / "errors.npy", table.errors)
    write_json(folder / "table.json", {"simulations": table.simulations})
