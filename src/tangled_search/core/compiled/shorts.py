"""Vectors of 128 int16 or int32 lanes for kernels. Their arithmetic is exact, so it is the same on every processor.

As in `lanes`, arrays are flat, a `place` counts elements, and nothing is bounds-checked.
"""

from typing import Any

from llvmlite import ir
from numba import types

from tangled_search.core.compiled.lanes import alternate_lanes, call_llvm, operation, splat, vector_access, vector_type

SHORTS = 128
_SHORTS, _WIDE = (ir.VectorType(ir.IntType(bits), SHORTS) for bits in (16, 32))
_shorts, _ints = vector_type("Shorts", _SHORTS), vector_type("Ints", _WIDE)

load_shorts, store_shorts = vector_access(_shorts, _SHORTS)
load_ints, store_ints = vector_access(_ints, _WIDE)


@operation(_shorts())
def zero_shorts(builder: Any) -> Any:
    return _SHORTS(None)


@operation(_shorts(_shorts, _shorts, types.int16))
def add_multiple(builder: Any, total: Any, vector: Any, factor: Any) -> Any:
    """`total + factor * vector`. The result must fit in 16 bits."""
    return builder.add(total, builder.mul(vector, splat(builder, _SHORTS, factor)))


@operation(_shorts(_shorts, _shorts))
def add_saturating(builder: Any, first: Any, second: Any) -> Any:
    """The sum, held to the range of int16."""
    return call_llvm(builder, f"sadd.sat.v{SHORTS}i16", _SHORTS, first, second)


@operation(_ints(_ints, _shorts))
def add_widened(builder: Any, ints: Any, shorts: Any) -> Any:
    return builder.add(ints, builder.sext(shorts, _WIDE))


def _clipped(builder: Any, vector: Any, low: int, high: int) -> Any:
    for test, limit in (("<", vector.type([low] * SHORTS)), (">", vector.type([high] * SHORTS))):
        vector = builder.select(builder.icmp_signed(test, vector, limit), limit, vector)
    return vector


@operation(_shorts(_ints))
def saturated(builder: Any, ints: Any) -> Any:
    """Each lane, held to the range of int16."""
    return builder.trunc(_clipped(builder, ints, -(2**15), 2**15 - 1), _SHORTS)


@operation(_shorts(_shorts))
def clipped_square(builder: Any, vector: Any) -> Any:
    """Each lane is clipped to [0, 512], squared, and divided by 256."""
    wide = builder.zext(builder.shl(_clipped(builder, vector, 0, 512), _SHORTS([4] * SHORTS)), _WIDE)
    return builder.trunc(builder.lshr(builder.mul(wide, wide), _WIDE([16] * SHORTS)), _SHORTS)


@operation(types.int32(_shorts, _shorts))
def dot(builder: Any, first: Any, second: Any) -> Any:
    """The dot product of two vectors, which must fit in 32 bits."""
    products = builder.mul(builder.sext(first, _WIDE), builder.sext(second, _WIDE))
    pairs = builder.add(*alternate_lanes(builder, products))
    return call_llvm(builder, f"vector.reduce.add.v{SHORTS // 2}i32", _WIDE.element, pairs)
