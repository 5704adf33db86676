"""Cache an adjudicator's scores: in a table of all boards, or by recent use where a table would be too large."""

import threading

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.workers import uncharged
from tangled_search.tangled.adjudicators.base import Adjudicator, millionths
from tangled_search.tangled.adjudicators.memory import RecentScores
from tangled_search.tangled.adjudicators.tables.table import is_worth_tabulating, table_indices, whole_table
from tangled_search.tangled.game.game import AnyTangled
from tangled_search.tangled.game.rules import GREY, UNKNOWN_SCORE

_CACHE_BYTES = 128_000_000
_MAX_PARTIAL_TABLE_EDGES = 15  # 57 MB


class ScoreCache:
    """The scores that an adjudicator has given, in millionths. Referees with equal adjudicators share one."""

    def __init__(self, adjudicator: Adjudicator, workers: int | None) -> None:
        self.adjudicator = adjudicator
        self.workers = workers
        self._table: Array | None = None
        self._lock = threading.Lock()
        self._recent = RecentScores(_CACHE_BYTES)

    def load(self) -> Array:
        """The table that kernels read: complete, or filled in as boards are asked for, or empty on a large board."""
        if self._table is None:
            with uncharged(), self._lock:
                if self._table is None:
                    self._table = self._make_table()
        return self._table

    @property
    def is_whole(self) -> bool:
        """Whether `table` has every board."""
        return is_worth_tabulating(self.adjudicator)

    def blank_table(self) -> Array:
        """A table of draws to stand in for a complete `table`. It is empty if `table` is not complete."""
        return np.zeros(3 ** len(self.adjudicator.board.edges) if self.is_whole else 0, np.int32)

    def scores(self, game: AnyTangled, states: Array) -> Array:
        """int64 [positions]."""
        return self.look_up(game.colourings(states))

    def look_up(self, colourings: Array) -> Array:
        """int64 [boards]: the scores. Boards that are not cached are adjudicated in one batch."""

        def adjudicate(rows: Array) -> Array:
            return millionths(self.adjudicator.scores(colourings[rows]).scores)

        table = self.load()
        if not len(table):
            return self._recent.look_up(np.maximum(colourings, GREY), adjudicate)
        indices = table_indices(colourings)
        scores = table[indices].astype(np.int64)
        missing = np.flatnonzero(scores == UNKNOWN_SCORE)
        if len(missing):
            table[indices[missing]] = scores[missing] = adjudicate(missing)
        return scores

    def _score_states(self, game: AnyTangled, states: Array) -> Array:
        """int64 [positions]: the scores for each state's own owners, with no cache."""
        return millionths(self.adjudicator.scores(game.colourings(states), game.claims(states)).scores)

    def _make_table(self) -> Array:
        if self.is_whole:
            return whole_table(self.adjudicator, self.workers).scores
        edges = len(self.adjudicator.board.edges)
        return np.full(3**edges if edges <= _MAX_PARTIAL_TABLE_EDGES else 0, UNKNOWN_SCORE, np.int32)


class SpenderCache(ScoreCache):
    """The scores of one spender. Kernels get no table, because its allowance must see every board that they meet."""

    def __init__(self, adjudicator: Adjudicator, shared: ScoreCache) -> None:
        super().__init__(adjudicator, shared.workers)
        self._table = self._blank = shared.blank_table()

    def blank_table(self) -> Array:
        return self._blank

    def scores(self, game: AnyTangled, states: Array) -> Array:
        spending = self.adjudicator.spending
        if spending is not None and spending.planned:  # A plan's scores change as it buys, so they are not cached.
            return self._score_states(game, states)
        return self._recent.look_up(states, lambda rows: self._score_states(game, states[rows]))
