"""The inner loop of a convolution, in floats and in bytes, and vectors of 16 int32 lanes for its results.

As in `lanes`, arrays are flat and contiguous, a `place` counts elements, and nothing is bounds-checked. Arithmetic on
bytes is exact, so it is the same on every processor.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from tangled_search.core.compiled.lanes import (
    LANES,
    LANES_TYPE,
    alternate_lanes,
    call_llvm,
    operation,
    splat,
    typed_intrinsic,
    vector_access,
    vector_type,
)

TILE = 8  # Sums that are made side by side. With fewer, each product would wait for the one before it.
QUAD = 4  # The bytes that are multiplied into one lane at a time.
LARGEST_BYTE = 127  # So that two products fit in 16 bits, as processors without VNNI need.

_INT, _LONG = ir.IntType(32), ir.IntType(64)
_FLOATS, _INTS, _BYTES = (ir.VectorType(element, LANES) for element in (ir.FloatType(), _INT, ir.IntType(8)))
_ints, _bytes = vector_type("IntLanes", _INTS), vector_type("ByteLanes", _BYTES)

load_int_lanes, store_int_lanes = vector_access(_ints, _INTS)
load_bytes, store_bytes = vector_access(_bytes, _BYTES)


@operation(_ints())
def zero_int_lanes(builder: Any) -> Any:
    return _INTS(None)


@operation(_ints(_ints, _ints))
def add_ints(builder: Any, first: Any, second: Any) -> Any:
    return builder.add(first, second)


@operation(_ints(_ints, _ints))
def larger(builder: Any, first: Any, second: Any) -> Any:
    return call_llvm(builder, f"smax.v{LANES}i32", _INTS, first, second)


@operation(_ints(_ints, _ints))
def shift_right(builder: Any, ints: Any, shifts: Any) -> Any:
    return builder.ashr(ints, shifts)


@operation(_ints(_bytes))
def widened(builder: Any, vector: Any) -> Any:
    return builder.zext(vector, _INTS)


@operation(_bytes(_ints))
def clipped_bytes(builder: Any, ints: Any) -> Any:
    """Each lane, held between 0 and `LARGEST_BYTE`."""
    for name, limit in (("smax", 0), ("smin", LARGEST_BYTE)):
        ints = call_llvm(builder, f"{name}.v{LANES}i32", _INTS, ints, _INTS([limit] * LANES))
    return builder.trunc(ints, _BYTES)


@operation(LANES_TYPE(_ints))
def as_floats(builder: Any, ints: Any) -> Any:
    return builder.sitofp(ints, _FLOATS)


@operation(LANES_TYPE(_bytes, LANES_TYPE))
def where_unclipped(builder: Any, test: Any, vector: Any) -> Any:
    """`vector` in the lanes where `test` is neither 0 nor `LARGEST_BYTE`, and 0 in the others."""
    inside = builder.icmp_unsigned("<", builder.sub(test, _BYTES([1] * LANES)), _BYTES([LARGEST_BYTE - 1] * LANES))
    return builder.select(inside, vector, _FLOATS(None))


@operation(LANES_TYPE(_ints, _ints, LANES_TYPE))
def where_equal(builder: Any, first: Any, second: Any, vector: Any) -> Any:
    return builder.select(builder.icmp_signed("==", first, second), vector, _FLOATS(None))


@typed_intrinsic
def multiply_tile(
    typing_context: Any, source: Any, places: Any, steps: Any, weights: Any, pitch: Any, sums: Any
) -> Any:
    """Vector i of `sums`, for i below `TILE`, becomes the sum over k of `source[places[i] + steps[k]]` times the
    vector of `weights` at the place k · `pitch`.

    Either all three are float32. Or `source` is uint8 of at most `LARGEST_BYTE`, `weights` is int8 and `sums` is int32.
    Each step then reads `QUAD` bytes of the source, and a vector of weights has as many for each lane.
    """
    in_floats = source.dtype == types.float32
    vector = _FLOATS if in_floats else _INTS

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        typed = zip(signature.args, values, strict=True)
        arrays = [context.make_array(kind)(context, builder, each) for kind, each in typed if kind != types.int64]
        source_data, place_data, step_data, weight_data, sum_data = (array.data for array in arrays)
        add_product = _add_floats if in_floats else _add_with_vnni if _has_vnni(context) else _add_bytes

        def address(data: Any, place: Any, kind: Any) -> Any:
            return builder.bitcast(builder.gep(data, [place]), kind.as_pointer())

        def read(data: Any, place: Any, kind: Any = _LONG) -> Any:
            return builder.load(address(data, place, kind), align=1)

        starts = [builder.gep(source_data, [read(place_data, _LONG(row))]) for row in range(TILE)]
        totals = [cgutils.alloca_once_value(builder, vector(None)) for _ in starts]
        with cgutils.for_range(builder, arrays[2].nitems) as loop:
            step, factors = read(step_data, loop.index), read(weight_data, builder.mul(loop.index, values[4]), vector)
            for start, total in zip(starts, totals, strict=True):
                numbers = splat(builder, vector, read(start, step, vector.element))
                builder.store(add_product(builder, builder.load(total), numbers, factors), total)
        for row, total in enumerate(totals):
            builder.store(builder.load(total), address(sum_data, _LONG(row * LANES), vector), align=1)

    return types.void(source, places, steps, weights, types.int64, sums), generate


def _has_vnni(context: Any) -> bool:
    return "+avx512vnni" in context.codegen().magic_tuple()[2].split(",")


def _add_floats(builder: Any, total: Any, numbers: Any, factors: Any) -> Any:
    return call_llvm(builder, f"fmuladd.v{LANES}f32", _FLOATS, numbers, factors, total)


def _add_with_vnni(builder: Any, total: Any, numbers: Any, factors: Any) -> Any:
    """One instruction, which LLVM does not find by itself in `_add_bytes`."""
    return call_llvm(builder, "x86.avx512.vpdpbusd.512", _INTS, total, numbers, factors)


def _add_bytes(builder: Any, total: Any, numbers: Any, factors: Any) -> Any:
    """The pairs never reach the limits of 16 bits. Holding them there lets LLVM use x86's instruction for this."""
    quads, wide = ir.VectorType(ir.IntType(8), QUAD * LANES), ir.VectorType(_INT, 2 * LANES)
    numbers, factors = (alternate_lanes(builder, builder.bitcast(each, quads)) for each in (numbers, factors))
    products = (builder.mul(builder.zext(numbers[odd], wide), builder.sext(factors[odd], wide)) for odd in (0, 1))
    pairs = builder.add(*products)
    for name, limit in (("smax", -(2**15)), ("smin", 2**15 - 1)):
        pairs = call_llvm(builder, f"{name}.v{wide.count}i32", wide, pairs, wide([limit] * wide.count))
    shorts = builder.trunc(pairs, ir.VectorType(ir.IntType(16), wide.count))
    return builder.add(total, builder.add(*alternate_lanes(builder, builder.sext(shorts, wide))))
