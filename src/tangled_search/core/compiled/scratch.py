"""Large arrays that are made and dropped many times a second.

The system clears every page of fresh memory as it is first touched, which for a batch of small search trees takes as
long as the search. So each thread keeps the memory of the last array that it dropped.
"""

import math
import mmap
import threading
import weakref
from typing import Any

import numpy as np

from tangled_search.core.arrays import Array

_thread = threading.local()


def recycled_array(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """Like `np.empty`. Its memory is used again once it and all its views have gone."""
    count = math.prod(shape)
    memory = vars(_thread).pop("spare", None)
    if memory is None or len(memory) < count * dtype.itemsize:
        memory = mmap.mmap(-1, max(count * dtype.itemsize, 1), access=mmap.ACCESS_COPY)
    flat = np.frombuffer(memory, dtype, count)  # Every view holds on to this array.
    weakref.finalize(flat, setattr, _thread, "spare", memory)
    return flat.reshape(shape)
