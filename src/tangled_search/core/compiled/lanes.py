"""Vectors of 16 float32 lanes for kernels, which LLVM maps to whatever SIMD registers the processor has.

Numba's own vectoriser gives up on loops that exchange lanes. Arrays here are flat and contiguous, and a `place` counts
elements. Nothing is bounds-checked.
"""

from collections.abc import Callable
from functools import wraps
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
typed_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic(prefer_literal=True)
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

    return typed_intrinsic(load), typed_intrinsic(store)


def operation(signature: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Turn `build(builder, *values)`, which writes LLVM's instructions, into a function of the values for kernels."""

    def decorate(build: Callable[..., Any]) -> Callable[..., Any]:
        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            return build(builder, *values)

        return typed_intrinsic(wraps(build)(lambda *_: (signature, generate)))

    return decorate


def call_llvm(builder: Any, name: str, result: Any, *values: Any) -> Any:
    function_type = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, f"llvm.{name}"), values)


def splat(builder: Any, vector: Any, number: Any) -> Any:
    first = builder.insert_element(vector(ir.Undefined), number, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, vector.count)([0] * vector.count))


def alternate_lanes(builder: Any, vector: Any) -> list[Any]:
    """The even lanes, and the odd ones."""
    count = vector.type.count
    orders = (ir.VectorType(_INDEX, count // 2)(list(range(odd, count, 2))) for odd in (0, 1))
    return [builder.shuffle_vector(vector, vector, order) for order in orders]


LANES_TYPE = _lanes = vector_type("Lanes", _FLOATS)
load, store = vector_access(_lanes, _FLOATS)


@operation(_lanes(types.float32))
def broadcast(builder: Any, number: Any) -> Any:
    return splat(builder, _FLOATS, number)


@operation(_lanes(_lanes, _lanes))
def multiply(builder: Any, first: Any, second: Any) -> Any:
    return builder.fmul(first, second)


@operation(_lanes(_lanes, _lanes))
def add(builder: Any, first: Any, second: Any) -> Any:
    return builder.fadd(first, second)


@operation(_lanes(_lanes, _lanes, _lanes))
def add_product(builder: Any, total: Any, first: Any, second: Any) -> Any:
    return call_llvm(builder, f"fmuladd.v{LANES}f32", _FLOATS, first, second, total)


@operation(_lanes(_lanes, _lanes, _lanes))
def subtract_product(builder: Any, total: Any, first: Any, second: Any) -> Any:
    return call_llvm(builder, f"fmuladd.v{LANES}f32", _FLOATS, builder.fneg(first), second, total)


@operation(_lanes(_lanes, _lanes))
def where_positive(builder: Any, test: Any, vector: Any) -> Any:
    """`vector` in the lanes where `test` is above 0, and 0 in the others."""
    zeros = _FLOATS([0.0] * LANES)
    return builder.select(builder.fcmp_ordered(">", test, zeros), vector, zeros)


@operation(types.float32(_lanes))
def lane_sum(builder: Any, vector: Any) -> Any:
    """The halves are added until one lane is left, so the order is the same on every processor."""
    count = LANES
    while count := count // 2:
        halves = (ir.VectorType(_INDEX, count)(list(range(start, start + count))) for start in (0, count))
        vector = builder.fadd(*(builder.shuffle_vector(vector, vector, half) for half in halves))
    return builder.extract_element(vector, _INDEX(0))


@typed_intrinsic
def prefetch(typing_context: Any, array: Any, place: Any) -> Any:
    """Start to bring the lanes at `place` into the processor's cache."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = _pointer(context, builder, array, values[0], values[1], ir.IntType(8))
        for_reading, every_level, of_data = _INDEX(0), _INDEX(3), _INDEX(1)
        call_llvm(builder, "prefetch.p0", ir.VoidType(), pointer, for_reading, every_level, of_data)

    return types.void(array, types.int64), generate


@typed_intrinsic
def exchange(typing_context: Any, vector: Any, mask: Any) -> Any:
    """Lane i takes the value of lane i ^ `mask`, which is a constant."""
    if not isinstance(mask, types.IntegerLiteral):
        return None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        order = _INDICES([lane ^ mask.literal_value for lane in range(LANES)])
        return builder.shuffle_vector(values[0], values[0], order)

    return _lanes(_lanes, mask), generate


@typed_intrinsic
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
