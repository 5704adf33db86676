"""Vectors of 16 float32 lanes for kernels, which LLVM maps to whatever SIMD registers the processor has.

Numba's own vectoriser gives up on loops that exchange lanes. Arrays here are flat and contiguous, and a `place` counts
elements. Nothing is bounds-checked.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from tangled_search.core.arrays import Array

LANE_BITS = 4
LANES = 1 << LANE_BITS

_INDEX = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INDICES = ir.VectorType(_INDEX, LANES)


operation: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic(prefer_literal=True)
_VECTORS: dict[str, Any] = {}


class _VectorType(types.Type):  # type: ignore[misc]
    pass


register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTORS[kind.name]))


def vector_type(name: str, vector: Any) -> Any:
    """Numba's type for one of LLVM's vectors."""
    _VECTORS[name] = vector
    return _VectorType(name)


def aligned_zeros(count: int, dtype: Any = np.float32) -> Array:
    """An array of zeros that starts on a cache line, so that no vector straddles two lines."""
    padded = np.zeros(count + 64, dtype)
    start = -padded.ctypes.data % 64 // padded.itemsize
    return padded[start : start + count]


def _pointer(context: Any, builder: Any, array_type: Any, array: Any, place: Any, vector: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [place]), vector.as_pointer())


def vector_access(kind: Any, vector: Any) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """`load(array, place)` and `store(array, place, lanes)` for one type of vector."""

    def load(typing_context: Any, array: Any, place: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.load(_pointer(context, builder, array, values[0], values[1], vector), align=1)

        return kind(array, types.int64), generate

    def store(typing_context: Any, array: Any, place: Any, lanes: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            builder.store(values[2], _pointer(context, builder, array, values[0], values[1], vector), align=1)

        return types.void(array, types.int64, kind), generate

    return operation(load), operation(store)


def splat(builder: Any, vector: Any, number: Any) -> Any:
    first = builder.insert_element(vector(ir.Undefined), number, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, vector.count)([0] * vector.count))


_lanes = vector_type("Lanes", _FLOATS)
load, store = vector_access(_lanes, _FLOATS)


@operation
def broadcast(typing_context: Any, number: Any) -> Any:
    return _lanes(types.float32), lambda context, builder, signature, values: splat(builder, _FLOATS, values[0])


@operation
def multiply(typing_context: Any, first: Any, second: Any) -> Any:
    return _lanes(_lanes, _lanes), lambda context, builder, signature, values: builder.fmul(*values)


@operation
def add(typing_context: Any, first: Any, second: Any) -> Any:
    return _lanes(_lanes, _lanes), lambda context, builder, signature, values: builder.fadd(*values)


@operation
def where_positive(typing_context: Any, test: Any, vector: Any) -> Any:
    """`vector` in the lanes where `test` is above 0, and 0 in the others."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        zeros = _FLOATS([0.0] * LANES)
        return builder.select(builder.fcmp_ordered(">", values[0], zeros), values[1], zeros)

    return _lanes(_lanes, _lanes), generate


@operation
def lane_sum(typing_context: Any, vector: Any) -> Any:
    """The halves are added until one lane is left, so the order is the same on every processor."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        total, count = values[0], LANES
        while count := count // 2:
            halves = (ir.VectorType(_INDEX, count)(list(range(start, start + count))) for start in (0, count))
            total = builder.fadd(*(builder.shuffle_vector(total, total, half) for half in halves))
        return builder.extract_element(total, _INDEX(0))

    return types.float32(_lanes), generate


@operation
def prefetch(typing_context: Any, array: Any, place: Any) -> Any:
    """Start to bring the lanes at `place` into the processor's cache."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = _pointer(context, builder, array, values[0], values[1], ir.IntType(8))
        function_type = ir.FunctionType(ir.VoidType(), [pointer.type, _INDEX, _INDEX, _INDEX])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        for_reading, every_level, of_data = _INDEX(0), _INDEX(3), _INDEX(1)
        builder.call(function, [pointer, for_reading, every_level, of_data])

    return types.void(array, types.int64), generate


def _fused(builder: Any, first: Any, second: Any, addend: Any) -> Any:
    function_type = ir.FunctionType(_FLOATS, [_FLOATS] * 3)
    function = cgutils.get_or_insert_function(builder.module, function_type, f"llvm.fmuladd.v{LANES}f32")
    return builder.call(function, [first, second, addend])


@operation
def add_product(typing_context: Any, total: Any, first: Any, second: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _fused(builder, values[1], values[2], values[0])

    return _lanes(_lanes, _lanes, _lanes), generate


@operation
def subtract_product(typing_context: Any, total: Any, first: Any, second: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _fused(builder, builder.fneg(values[1]), values[2], values[0])

    return _lanes(_lanes, _lanes, _lanes), generate


@operation
def exchange(typing_context: Any, vector: Any, mask: Any) -> Any:
    """Lane i takes the value of lane i ^ `mask`, which is a constant."""
    if not isinstance(mask, types.IntegerLiteral):
        return None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        order = _INDICES([lane ^ mask.literal_value for lane in range(LANES)])
        return builder.shuffle_vector(values[0], values[0], order)

    return _lanes(_lanes, mask), generate


@operation
def look_up(typing_context: Any, table: Any, indices: Any, place: Any) -> Any:
    """Lane i takes the lane of `table` that the int32 `indices[place + i]` names. LLVM makes this one permutation."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        wanted = builder.load(_pointer(context, builder, indices, values[1], values[2], _INDICES), align=4)
        result = _FLOATS(ir.Undefined)
        for lane in map(_INDEX, range(LANES)):
            value = builder.extract_element(values[0], builder.extract_element(wanted, lane))
            result = builder.insert_element(result, value, lane)
        return result

    return _lanes(_lanes, indices, types.int64), generate
