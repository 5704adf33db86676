"""In-memory caches with a limit on their size."""

import threading
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import repeat
from operator import itemgetter
from typing import Any, Generic, TypeVar

import numpy as np
from cachetools import LRUCache

from tangled_search.core.arrays import Array
from tangled_search.tangled.adjudicators.base import Scores
from tangled_search.tangled.game.rules import UNKNOWN_SCORE

Value = TypeVar("Value")

_ENTRY_BYTES = 340  # What Python itself spends on an entry: its slot, links, and the headers of its key and value.
_SCORE_BYTES = 130  # What Python spends on a score in a plain dictionary.


class BoundedCache(Generic[Value]):
    """Forgets the least recently used entries once they exceed `max_bytes`. Safe for several threads."""

    def __init__(self, max_bytes: int) -> None:
        self._entries: LRUCache[Hashable, tuple[Value, int]] = LRUCache(max_bytes, getsizeof=itemgetter(1))
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> Value | None:
        with self._lock:
            return self._entries[key][0] if key in self._entries else None

    def put(self, key: Hashable, value: Value, size: int) -> None:
        """`size` is the bytes of data in the key and the value. A value that is larger than the cache is not kept."""
        if size + _ENTRY_BYTES <= self._entries.maxsize:
            with self._lock:
                self._entries[key] = value, size + _ENTRY_BYTES

    def look_up(self, keys: Sequence[Hashable], compute: Callable[[Array], Iterable[Value]], size: int) -> list[Value]:
        """The value of each key. `compute` is given the indices of the missing keys, and its values are cached."""
        values: list[Any] = [self.get(key) for key in keys]
        if missing := [index for index, value in enumerate(values) if value is None]:
            for index, value in zip(missing, compute(np.array(missing)), strict=True):
                values[index] = value
                self.put(keys[index], value, size)
        return values


class ScoreMemo:
    """A cache of scores with their errors, by colouring and owners. Safe for several threads."""

    def __init__(self, max_bytes: int) -> None:
        self._pairs = BoundedCache[list[float]](max_bytes)

    def look_up(self, colourings: Array, owners: Array, score: Callable[[Array], Scores]) -> Scores:
        """`score` is given the indices of the boards that are not cached."""
        boards = np.hstack([colourings, owners.astype(np.uint16, order="C").view(np.uint8)])
        keys = [board.tobytes() for board in boards]
        pairs = self._pairs.look_up(keys, lambda rows: np.column_stack(score(rows)).tolist(), boards.shape[1])
        return Scores(*np.array(pairs).reshape(-1, 2).T)


class RecentScores:
    """A cache of scores that looks up a whole batch with no loop in Python. Safe for several threads.

    Scores go into a young dictionary. When the young dictionary holds half of `max_bytes` it replaces the old one, so a
    score is forgotten only if it goes unused for a whole generation.
    """

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._young: dict[bytes, int] = {}
        self._old: dict[bytes, int] = {}
        self._lock = threading.Lock()

    def look_up(self, boards: Array, score: Callable[[Array], Array]) -> Array:
        """int64 [boards], one for each row of `boards`. `score` is given the indices of the rows that are unknown."""
        width = boards.shape[1] * boards.itemsize
        keys: Any = np.ascontiguousarray(boards).view(np.dtype((np.void, width))).ravel().tolist()
        with self._lock:
            known: Any = map(self._young.get, keys, map(self._old.get, keys, repeat(UNKNOWN_SCORE)))
            scores = np.fromiter(known, np.int64, len(keys))
        missing = np.flatnonzero(scores == UNKNOWN_SCORE)
        if len(missing):
            scores[missing] = score(missing)
        with self._lock:
            self._young.update(zip(keys, scores.tolist(), strict=True))
            if 2 * len(self._young) * (width + _SCORE_BYTES) > self._max_bytes:
                self._young, self._old = {}, self._young
        return scores
