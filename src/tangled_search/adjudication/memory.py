"""A cache in memory that keeps to a size."""

import threading
from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

Value = TypeVar("Value")

_ENTRY_BYTES = 250  # What Python itself spends on an entry: its slot, links, and the headers of its key and value.


class BoundedCache(Generic[Value]):
    """Forgets the least recently used entries once they exceed `max_bytes`. Safe for several threads."""

    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self.bytes = 0
        self._entries: OrderedDict[Hashable, tuple[Value, int]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> Value | None:
        with self._lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            return self._entries[key][0]

    def put(self, key: Hashable, value: Value, size: int) -> None:
        """`size` is the bytes of data in the key and the value."""
        with self._lock:
            if key not in self._entries:
                self._entries[key] = value, size + _ENTRY_BYTES
                self.bytes += size + _ENTRY_BYTES
            while self.bytes > self.max_bytes:
                self.bytes -= self._entries.popitem(last=False)[1][1]
