"""Exact values of PCGs, by Zhao and Müller's solver: alpha-beta to the end, with playouts only to order the moves."""

import math
import threading
from collections.abc import Callable

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.progress import task
from tangled_search.games.base import position_streams
from tangled_search.games.referee import Referee
from tangled_search.search.alphabeta.search import AlphaBeta, AlphaBetaForest, AlphaBetaParameters
from tangled_search.search.alphabeta.tree import Memory
from tangled_search.solving.solution import Solution

_MAX_TABLE_BYTES = 48 * 2**23  # 400 MB
_ENTRY_BYTES = 40  # For a table entry, not counting the state that is its key.
_MAX_POSITIONS = 10**11
_AVAILABLE_POSITIONS = 3**14  # The positions of 14 simple subgames.
_REPEATABLE_STRETCHES = 10  # Other commands may repeat a search from the start that took no more than this.
_TREES_AT_ONCE = 1024
_LEAVES_PER_STRETCH = 2_000_000  # A kernel cannot be interrupted, so it returns to Python this often.


class PcgSolution(Solution):
    """Solves each position when it is asked for. All the searches share one table, which holds only proofs."""

    def __init__(self, referee: Referee) -> None:
        super().__init__(referee)
        self._positions = self.game.max_positions or math.inf
        if self._positions > _MAX_POSITIONS:
            raise InputError(
                f"{self.game.label} is too large to solve: it has up to {self._positions:.1e} positions, and the "
                f"limit is {_MAX_POSITIONS:.0e}. Use fewer subgames, fewer options or less depth."
            )
        self._search = AlphaBeta(referee, AlphaBetaParameters(solver=True, ordering_depth=1, playout_share=0.005))
        self._memory: Memory | None = None
        self._stretches = 0  # Searched so far.
        self._lock = threading.Lock()

    @property
    def is_available(self) -> bool:
        return self._positions <= _AVAILABLE_POSITIONS or self._is_recorded_as_quick()

    def keep(self) -> None:
        if not self.is_available and self._stretches <= _REPEATABLE_STRETCHES:
            self._record_as_quick()

    def values(self, states: Array) -> Array:
        distinct, places = _distinct(states)
        values = np.empty(len(distinct))
        over = self.game.is_over(distinct)
        values[over] = self.referee.outcomes(distinct[over]).results
        rows = np.flatnonzero(~over)
        with self._lock, task("Solving", len(rows)) as advance:
            for start in range(0, len(rows), _TREES_AT_ONCE):
                chunk = rows[start : start + _TREES_AT_ONCE]
                values[chunk] = self._solve(distinct[chunk], advance)
        return values[places]

    def _solve(self, states: Array, advance: Callable[[int], None]) -> Array:
        if self._memory is None:
            # Alpha-beta meets few of the positions: three times as many need about twice the table.
            wanted = 8 * round(self._positions ** math.log(2, 3))
            slots = min(wanted, _MAX_TABLE_BYTES // (_ENTRY_BYTES + states[0].nbytes))
            self._memory = Memory.allocate(self.game, 1, slots)
        streams = position_streams(states, np.zeros(len(states), np.uint64))
        forest = AlphaBetaForest(self._search, states, streams, self._memory)
        budget = solved = 0
        while solved < len(states):
            budget += _LEAVES_PER_STRETCH // (len(states) - solved)
            forest.grow(budget)
            self._stretches += 1
            before, solved = solved, int(forest.finished.sum())
            advance(solved - before)
        return forest.values


def _distinct(states: Array) -> tuple[Array, Array]:
    """The different states, and each state's row among them.

    A state's highest bits count its moves, so they run from the earliest positions to the latest.
    """
    order = np.lexsort(states.T)
    ordered, is_new = states[order], np.ones(len(states), np.bool_)
    is_new[1:] = (ordered[1:] != ordered[:-1]).any(axis=1)
    places = np.empty(len(states), np.int64)
    places[order] = is_new.cumsum() - 1
    return ordered[is_new], places
