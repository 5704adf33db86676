"""SPCG's exact values, by Zhao and Müller's solver: alpha-beta to the end, with playouts only to order the moves."""

import threading
from collections.abc import Callable

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.progress import task
from tangled_search.games.base import Referee, position_streams
from tangled_search.search.alphabeta.search import AlphaBeta, AlphaBetaForest, AlphaBetaParameters
from tangled_search.search.alphabeta.tree import Memory
from tangled_search.solving.solution import Solution

_MAX_SLOTS = 2**23  # 400 MB
_MAX_SUBGAMES_AT_HAND = 14
_TREES_AT_ONCE = 1024
_LEAVES_PER_STRETCH = 2_000_000  # A kernel cannot be interrupted, so it returns to Python this often.


class SpcgSolution(Solution):
    """Solves each position when it is asked for. All the searches share one table, which holds only proofs."""

    def __init__(self, referee: Referee) -> None:
        super().__init__(referee)
        self._search = AlphaBeta(referee, AlphaBetaParameters(solver=True, ordering_depth=1, playout_share=0.005))
        self._memory: Memory | None = None
        self._lock = threading.Lock()

    @property
    def at_hand(self) -> bool:
        return self.game.max_length <= _MAX_SUBGAMES_AT_HAND

    def values(self, states: Array) -> Array:
        # A state's top bits count its moves, so these run from the earliest positions to the latest.
        words, places = np.unique(states[:, 0], return_inverse=True)
        distinct, values = words[:, None], np.empty(len(words))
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
            self._memory = Memory.allocate(self.game, 1, min(2 ** (self.game.max_length + 3), _MAX_SLOTS))
        streams = position_streams(states, np.zeros(len(states), np.uint64))
        forest = AlphaBetaForest(self._search, states, streams, self._memory)
        budget = solved = 0
        while solved < len(states):
            budget += _LEAVES_PER_STRETCH // (len(states) - solved)
            forest.grow(budget)
            before, solved = solved, int(forest.finished.sum())
            advance(solved - before)
        return forest.values
