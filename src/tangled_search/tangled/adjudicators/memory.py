"""In-memory caches with a limit on their size."""

import threading
from collections.abc import Callable, Hashable, Iterable
from itertools import chain, repeat
from operator import itemgetter
from typing import Any, Generic, TypeVar

import numpy as np
from cachetools import LRUCache

from tangled_search.core.arrays import Array
from tangled_search.tangled.adjudicators.base import Scores

Value = TypeVar("Value")

_ENTRY_BYTES = 340  # What Python itself spends on an entry: its slot, links, and the headers of its key and value.
_SCORE_BYTES = 200  # What Python spends on a score and its error in a plain dictionary.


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

    def look_up(self, rows: Array, compute: Callable[[Array], Iterable[Value]], size: int) -> list[Value]:
        """The value of each row. `compute` is given the rows that are missing, and its values of `size` are cached."""
        keys = [row.tobytes() for row in rows]
        values: list[Any] = [self.get(key) for key in keys]
        if missing := [index for index, value in enumerate(values) if value is None]:
            for index, value in zip(missing, compute(rows[missing]), strict=True):
                values[index] = value
                self.put(keys[index], value, len(keys[index]) + size)
        return values


class ScoreMemo:
    """A cache of scores and errors that looks up a whole batch with no loop in Python. Safe for several threads.

    Scores go into a young dictionary. When the young dictionary holds half of `max_bytes` it replaces the old one, so a
    score is forgotten only if it goes unused for a whole generation.
    """

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._young: dict[bytes, tuple[float, float]] = {}
        self._old: dict[bytes, tuple[float, float]] = {}
        self._lock = threading.Lock()

    def look_up(self, boards: Array, score: Callable[[Array], Scores]) -> Scores:
        """One score for each row of `boards`. `score` is given the indices of the rows that are unknown."""
        width = boards.shape[1] * boards.itemsize
        keys: Any = np.ascontiguousarray(boards).view(np.dtype((np.void, width))).ravel().tolist()
        with self._lock:
            known: Any = map(self._young.get, keys, map(self._old.get, keys, repeat((np.nan, np.nan))))
            scores, errors = np.fromiter(chain.from_iterable(known), np.float64).reshape(-1, 2).T
        if len(missing := np.flatnonzero(np.isnan(scores))):
            scores[missing], errors[missing] = score(missing)
        with self._lock:
            self._young.update(zip(keys, zip(scores.tolist(), errors.tolist(), strict=True), strict=True))
            if 2 * len(self._young) * (width + _SCORE_BYTES) > self._max_bytes:
                self._young, self._old = {}, self._young
        return Scores(scores, errors)
