"""Names for NumPy types. Shapes and element types are given where the arrays are declared."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# One element of a structured array inside a kernel: a reference, whose fields read and write as attributes.
Record: TypeAlias = Any
