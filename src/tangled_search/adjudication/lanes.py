"""Vectors of 16 float32 lanes for kernels, which LLVM maps to whatever SIMD registers the processor has.

Numba's own vectoriser gives up on loops that exchange lanes. Arrays here are flat and contiguous, and a `place` counts
elements. Nothing is bounds-checked.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANE_BITS = 4
LANES = 1 << LANE_BITS

_INDEX = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INDICES = ir.VectorType(_INDEX, LANES)


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("Lanes")


class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


register_model(_LanesType)(_LanesModel)
_lanes = _LanesType()
_operation: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic(prefer_literal=True)


def _pointer(context: Any, builder: Any, array_type: Any, array: Any, place: Any, vector: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [place]), vector.as_pointer())


@_operation
def load(typing_context: Any, array: Any, place: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_pointer(context, builder, array, values[0], values[1], _FLOATS), align=4)

    return _lanes(array, types.int64), generate


@_operation
def store(typing_context: Any, array: Any, place: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _pointer(context, builder, array, values[0], values[1], _FLOATS), align=4)

    return types.void(array, types.int64, _lanes), generate


@_operation
def broadcast(typing_context: Any, number: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.insert_element(_FLOATS(ir.Undefined), values[0], _INDEX(0))
        return builder.shuffle_vector(first, first, _INDICES([0] * LANES))

    return _lanes(types.float32), generate


@_operation
def multiply(typing_context: Any, first: Any, second: Any) -> Any:
    return _lanes(_lanes, _lanes), lambda context, builder, signature, values: builder.fmul(*values)


def _fused(builder: Any, first: Any, second: Any, addend: Any) -> Any:
    function_type = ir.FunctionType(_FLOATS, [_FLOATS] * 3)
    function = cgutils.get_or_insert_function(builder.module, function_type, f"llvm.fmuladd.v{LANES}f32")
    return builder.call(function, [first, second, addend])


@_operation
def add_product(typing_context: Any, total: Any, first: Any, second: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _fused(builder, values[1], values[2], values[0])

    return _lanes(_lanes, _lanes, _lanes), generate


@_operation
def subtract_product(typing_context: Any, total: Any, first: Any, second: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _fused(builder, builder.fneg(values[1]), values[2], values[0])

    return _lanes(_lanes, _lanes, _lanes), generate


@_operation
def exchange(typing_context: Any, vector: Any, mask: Any) -> Any:
    """Lane i takes the value of lane i ^ `mask`, which is a constant."""
    if not isinstance(mask, types.IntegerLiteral):
        return None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        order = _INDICES([lane ^ mask.literal_value for lane in range(LANES)])
        return builder.shuffle_vector(values[0], values[0], order)

    return _lanes(_lanes, mask), generate


@_operation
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
