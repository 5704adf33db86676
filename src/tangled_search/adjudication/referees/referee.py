"""Tangled's referee: an adjudicator behind a whole table, or behind a cache where a table is out of reach."""

import threading
from typing import Any

import numpy as np

from tangled_search.adjudication.base import Adjudication, Adjudicator, millionths
from tangled_search.adjudication.memory import RecentScores
from tangled_search.adjudication.tables.table import is_worth_tabulating, table_indices, whole_table
from tangled_search.core.arrays import Array
from tangled_search.core.workers import uncharged
from tangled_search.games.base import Outcomes, Referee
from tangled_search.games.tangled.game import AnyTangled, Tangled
from tangled_search.games.tangled.rules import GREY, SCORE_UNIT, UNKNOWN_SCORE, TangledRules

_CACHE_BYTES = 128_000_000
_MAX_PARTIAL_TABLE_EDGES = 15  # 57 MB


class ScoreBook:
    """The scores that an adjudicator has given, in millionths. Referees with equal adjudicators share one."""

    def __init__(self, adjudicator: Adjudicator, workers: int | None) -> None:
        self.adjudicator = adjudicator
        self.workers = workers
        self._table: Array | None = None
        self._lock = threading.Lock()
        self._recent = RecentScores(_CACHE_BYTES)

    @property
    def table(self) -> Array:
        """For `TangledRules`: whole, or filled in as boards are asked for, or empty if the board is large."""
        if self._table is None:
            with uncharged(), self._lock:
                if self._table is None:
                    self._table = self._make_table()
        return self._table

    def look_up(self, colourings: Array) -> Array:
        """int64 [boards]. Those not known yet are adjudicated in one batch."""

        def adjudicate(rows: Array) -> Array:
            return millionths(self.adjudicator.scores(colourings[rows]).scores)

        table = self.table
        if not len(table):
            return self._recent.look_up(np.maximum(colourings, GREY), adjudicate)
        indices = table_indices(colourings)
        scores = table[indices].astype(np.int64)
        missing = np.flatnonzero(scores == UNKNOWN_SCORE)
        if len(missing):
            table[indices[missing]] = scores[missing] = adjudicate(missing)
        return scores

    def _make_table(self) -> Array:
        if is_worth_tabulating(self.adjudicator):
            return whole_table(self.adjudicator, self.workers).scores
        edges = len(self.adjudicator.board.edges)
        return np.full(3**edges if edges <= _MAX_PARTIAL_TABLE_EDGES else 0, UNKNOWN_SCORE, np.int32)


def adjudicate_states(adjudicator: Adjudicator, game: AnyTangled, states: Array) -> Adjudication:
    """For the board's owners, or for those that each state has claimed."""
    if isinstance(game, Tangled):
        return adjudicator.adjudicate(game.colourings(states))
    return adjudicator.adjudicate_for(game.colourings(states), game.owners(states))


class AnyTangledReferee(Referee):
    """What the referee for fixed owners shares with the one for claimed vertices."""

    game: AnyTangled

    def __init__(self, game: AnyTangled, book: ScoreBook, spec: dict[str, Any], label: str) -> None:
        super().__init__(game)
        self.adjudicator = book.adjudicator
        self.workers = book.workers
        self.spec = spec  # The name and the keys that were given, on which another spec can build.
        self._book = book  # While it is held, referees with equal adjudicators share one, and so its cap on calls.
        self._label = label

    @property
    def label(self) -> str:
        return self._label

    @property
    def identity(self) -> dict[str, Any]:
        return self.adjudicator.identity

    @property
    def usage(self) -> dict[str, Any]:
        return self.adjudicator.usage


class TangledReferee(AnyTangledReferee):
    game: Tangled

    @property
    def instant(self) -> bool:
        return is_worth_tabulating(self.adjudicator)

    @property
    def rules(self) -> TangledRules:
        return self.game.rules_with(self._book.table)

    def outcomes(self, states: Array) -> Outcomes:
        scores = self._book.look_up(self.game.colourings(states))
        return Outcomes(self.game.results(scores).astype(np.float64), scores / SCORE_UNIT)
