"""The adjudicator `table`: a user's own scores."""

from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.specs import NestedSpec, Settings
from tangled_search.core.storage.files import user_path
from tangled_search.tangled.adjudicators.base import Adjudication, Adjudicator, Scores
from tangled_search.tangled.adjudicators.registry import make_adjudicator
from tangled_search.tangled.adjudicators.spending import require_no_advance, spending_through
from tangled_search.tangled.adjudicators.tables.portable_table import PortableTable
from tangled_search.tangled.adjudicators.tables.table import (
    FRAGILE_STANDARD_ERRORS,
    Table,
    Tabulated,
    is_worth_tabulating,
    table_indices,
    whole_table,
)
from tangled_search.tangled.adjudicators.tables.table_files import TABLE_NAME, imported_path, open_table
from tangled_search.tangled.game.board import Board
from tangled_search.tangled.game.rules import SCORE_UNIT

Results = TypeVar("Results", Scores, Adjudication)


class OwnTableSettings(Settings):
    path: str
    """An npz or CSV file of scores, or the name that `table import` gave to one."""
    fallback: NestedSpec | None = None
    """The adjudicator for the boards that a partial table lacks."""


class OwnTable(Tabulated):
    """Scores from a file: one that `table export` wrote, or a CSV of your own."""

    name = "table"
    settings_class = OwnTableSettings
    allows_claims = False

    def __init__(self, board: Board, settings: OwnTableSettings, label: str) -> None:
        super().__init__(board, settings, label)
        fallback = None if settings.fallback is None else make_adjudicator(settings.fallback, board)
        path = _locate(settings.path)
        self._table = _read(path, path.stat().st_mtime_ns, path.stat().st_size, board)
        self._fallback: Adjudicator | None = None
        if self._table.colourings is not None:
            if fallback is None:
                raise InputError(
                    f"{settings.path} scores only {len(self._table.scores):,} of the 3^{len(board.edges)} finished "
                    f"boards of {board.name}. Name an adjudicator for the rest, such as fallback=sa."
                )
            require_no_advance(fallback)
            self._fallback, self.costly = fallback, fallback.costly
            self.calls_hardware, self.only_judges = fallback.calls_hardware, fallback.only_judges
            self.spending = spending_through(self, fallback) if fallback.costly else None

    @property
    def identity(self) -> dict[str, Any]:
        fallback = {"fallback": self._fallback.identity} if self._fallback else {}
        return {"name": self.name, "version": 1, "checksum": self._table.checksum, **fallback}

    @property
    def caveat(self) -> str | None:
        return self._fallback.caveat if self._fallback else None

    @property
    def usage(self) -> dict[str, Any]:
        return self._fallback.usage if self._fallback else {}

    def nominal_seconds(self, colourings: Array) -> float:
        return self._fallback.nominal_seconds(colourings) if self._fallback else 0.0

    def price(self, colourings: Array, owners: Array | None = None, *, correlations: bool = False) -> dict[str, Any]:
        if self._fallback is None:
            return super().price(colourings)
        colourings = self.checked(colourings)
        return self._fallback.price(colourings[self._table.find(colourings) < 0], correlations=correlations)

    def converged(self, colourings: Array, owners: Array | None, errors: Array) -> Array:
        if self._fallback is None:
            return super().converged(colourings, owners, errors)
        return (self._table.find(colourings) >= 0) | self._fallback.converged(colourings, owners, errors)

    def scores(self, colourings: Array, owners: Array | None = None) -> Scores:
        return self._fill(colourings, Scores(*np.empty((2, len(colourings)))))

    def adjudicate(self, colourings: Array, owners: Array | None = None) -> Adjudication:
        """A table holds no correlations, so they are NaN except for boards that the fallback scores."""
        boards, vertices = len(colourings), self.board.vertices
        unknown = np.tile(np.where(np.eye(vertices), 0.0, np.nan), (boards, 1, 1))
        return self._fill(colourings, Adjudication(np.empty(boards), np.empty(boards), unknown))

    @property
    def is_quick(self) -> bool:
        return self._fallback is None or is_worth_tabulating(self._fallback)

    def whole(self, workers: int | None) -> Table:
        own = self._table
        if self._fallback is None:
            return Table(own.scores, own.errors, 0)
        base, indices = whole_table(self._fallback, workers), table_indices(own.rows())
        table = Table(base.scores.copy(), base.errors.copy(), base.simulations)
        table.scores[indices], table.errors[indices] = own.scores, own.errors
        return table

    def _fill(self, colourings: Array, results: Results) -> Results:
        colourings = self.checked(colourings)
        places = self._table.find(colourings)
        results.scores[:] = self._table.scores[places] / SCORE_UNIT
        results.errors[:] = self._table.errors[places] / SCORE_UNIT
        if self._fallback is not None and len(missing := np.flatnonzero(places < 0)):
            ask: Any = self._fallback.adjudicate if isinstance(results, Adjudication) else self._fallback.scores
            for column, fallback_column in zip(results, ask(colourings[missing]), strict=True):
                column[missing] = fallback_column
            if self._fallback.sampled:  # A table's errors are bounds.
                results.errors[missing] *= FRAGILE_STANDARD_ERRORS
        return results


def _locate(text: str) -> Path:
    """The file that `text` names or, if there is none, the imported table of that name."""
    paths = [user_path(text), *([imported_path(text)] if TABLE_NAME.fullmatch(text) else [])]
    for path in paths:
        if path.is_file():
            return path.absolute()
    imported = sorted(path.stem for path in imported_path("").parent.glob("*.npz"))
    raise InputError(
        f"There is no file {text!r}, and no imported table of that name."
        + (f" Imported tables: {', '.join(imported)}." if imported else "")
    )


@lru_cache(maxsize=2)
def _read(path: Path, modified_ns: int, size: int, board: Board) -> PortableTable:
    """Cached, since the judge and each agent may name one file. An edit changes the time or the size in the key."""
    return open_table(path).read(board)
