"""Scratch space for rules, which are shared between threads and may not allocate."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from tangled_search.core.arrays import Array


def stack_table(rows: int, columns: int) -> Callable[[], Array]:
    """Make a function for kernels that gives uninitialised uint8 [rows, columns], valid until its caller returns."""
    kind = types.Array(types.uint8, 2, "C")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        shape, strides = (
            [context.get_constant(types.intp, each) for each in pair] for pair in ((rows, columns), (columns, 1))
        )
        data = cgutils.alloca_once(builder, ir.IntType(8), rows * columns)
        table = context.make_array(kind)(context, builder)
        return populate_array(table, data, shape, strides, itemsize=1, meminfo=None)._getvalue()

    return intrinsic(lambda typing_context: (kind(), generate))
