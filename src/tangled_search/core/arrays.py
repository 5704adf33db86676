"""Names for NumPy types, views and copies. Shapes and element types are given where the arrays are declared."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]
# One element of a structured array inside a kernel: a reference, whose fields read and write as attributes.
Record: TypeAlias = Any


def read_only(table: Array, dtype: DTypeLike | None = None) -> Array:
    """A contiguous view that cannot be written. Numba would compile again for each other kind of array."""
    view = np.ascontiguousarray(table, dtype).view()
    view.flags.writeable = False
    return view


def copy_records(source: Array, target: Array) -> None:
    """Copy each row of records to the start of the same row of `target`, as bytes: NumPy would go field by field."""
    target[:, : source.shape[1]].view(np.uint8)[:] = source.view(np.uint8)
