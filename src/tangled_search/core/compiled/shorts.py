"""Vectors of 128 int16 lanes for kernels. Their arithmetic is exact, so it is the same on every processor.

As in `lanes`, arrays are flat, a `place` counts elements, and nothing is bounds-checked.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from tangled_search.core.compiled.lanes import operation, splat, vector_access, vector_type

SHORTS = 128
_SHORTS, _WIDE = (ir.VectorType(ir.IntType(bits), SHORTS) for bits in (16, 32))
_shorts = vector_type("Shorts", _SHORTS)

load_shorts, store_shorts = vector_access(_shorts, _SHORTS)


@operation
def add_multiple(typing_context: Any, total: Any, vector: Any, factor: Any) -> Any:
    """`total + factor * vector`. Overflow wraps round, so whatever was added can be subtracted again exactly."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.add(values[0], builder.mul(values[1], splat(builder, _SHORTS, values[2])))

    return _shorts(_shorts, _shorts, types.int16), generate


@operation
def clipped_square(typing_context: Any, vector: Any) -> Any:
    """Each lane is clipped to [0, 512], squared, and divided by 256."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        held = values[0]
        for test, limit in (("<", _SHORTS([0] * SHORTS)), (">", _SHORTS([512] * SHORTS))):
            held = builder.select(builder.icmp_signed(test, held, limit), limit, held)
        wide = builder.zext(builder.shl(held, _SHORTS([4] * SHORTS)), _WIDE)
        return builder.trunc(builder.lshr(builder.mul(wide, wide), _WIDE([16] * SHORTS)), _SHORTS)

    return _shorts(_shorts), generate


@operation
def dot(typing_context: Any, first: Any, second: Any) -> Any:
    """The dot product of two vectors, which must fit in 32 bits."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        products = builder.mul(*(builder.sext(value, _WIDE) for value in values))
        halves = (ir.VectorType(_WIDE.element, SHORTS // 2)(list(range(odd, SHORTS, 2))) for odd in (0, 1))
        pairs = builder.add(*(builder.shuffle_vector(products, products, half) for half in halves))
        function_type = ir.FunctionType(_WIDE.element, [pairs.type])
        name = f"llvm.vector.reduce.add.v{SHORTS // 2}i32"
        return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), [pairs])

    return types.int32(_shorts, _shorts), generate
