"""Vectors of 128 int16 or int32 lanes for kernels. Their arithmetic is exact, so it is the same on every processor.

As in `lanes`, arrays are flat, a `place` counts elements, and nothing is bounds-checked.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from tangled_search.core.compiled.lanes import operation, splat, vector_access, vector_type

SHORTS = 128
_SHORTS, _WIDE = (ir.VectorType(ir.IntType(bits), SHORTS) for bits in (16, 32))
_shorts, _ints = vector_type("Shorts", _SHORTS), vector_type("Ints", _WIDE)

load_shorts, store_shorts = vector_access(_shorts, _SHORTS)
load_ints, store_ints = vector_access(_ints, _WIDE)


@operation
def zero_shorts(typing_context: Any) -> Any:
    return _shorts(), lambda context, builder, signature, values: _SHORTS(None)


@operation
def add_multiple(typing_context: Any, total: Any, vector: Any, factor: Any) -> Any:
    """`total + factor * vector`. The result must fit in 16 bits."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.add(values[0], builder.mul(values[1], splat(builder, _SHORTS, values[2])))

    return _shorts(_shorts, _shorts, types.int16), generate


@operation
def add_saturating(typing_context: Any, first: Any, second: Any) -> Any:
    """The sum, held to the range of int16."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        function_type, name = ir.FunctionType(_SHORTS, [_SHORTS] * 2), f"llvm.sadd.sat.v{SHORTS}i16"
        return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), values)

    return _shorts(_shorts, _shorts), generate


@operation
def add_widened(typing_context: Any, ints: Any, shorts: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.add(values[0], builder.sext(values[1], _WIDE))

    return _ints(_ints, _shorts), generate


def _clipped(builder: Any, vector: Any, low: int, high: int) -> Any:
    for test, limit in (("<", vector.type([low] * SHORTS)), (">", vector.type([high] * SHORTS))):
        vector = builder.select(builder.icmp_signed(test, vector, limit), limit, vector)
    return vector


@operation
def saturated(typing_context: Any, ints: Any) -> Any:
    """Each lane, held to the range of int16."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.trunc(_clipped(builder, values[0], -(2**15), 2**15 - 1), _SHORTS)

    return _shorts(_ints), generate


@operation
def clipped_square(typing_context: Any, vector: Any) -> Any:
    """Each lane is clipped to [0, 512], squared, and divided by 256."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        wide = builder.zext(builder.shl(_clipped(builder, values[0], 0, 512), _SHORTS([4] * SHORTS)), _WIDE)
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
