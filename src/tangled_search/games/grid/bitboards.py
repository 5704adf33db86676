"""Sets of cells as the bits of an integer, for kernels, on boards that outgrow one word.

LLVM has integers of any width, and splits their arithmetic into words itself. This module shows them to Numba, so
that rules can use the ordinary operators. Code that uses nothing but operators also runs on Python's integers.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.bits import count_bits, low_word, random_below
from tangled_search.core.compiled.kernels import inline

Bits: TypeAlias = Any  # Unsigned, of 128 to 384 bits. It lives only inside a kernel: states hold its words.

WORD_BITS = 64


class _WideType(types.Type):  # type: ignore[misc]
    def __init__(self, bitwidth: int) -> None:
        self.bitwidth = bitwidth
        super().__init__(f"Bits{bitwidth}")


register_model(_WideType)(lambda manager, wide: models.PrimitiveModel(manager, wide, ir.IntType(wide.bitwidth)))


def _define_binary(function: Callable[..., Any], result: Any, build: Callable[[Any, Any, Any], Any]) -> None:
    """The right operand is as wide as the left, or is an ordinary integer, which keeps its sign as in Python."""

    def result_type(left: Any, right: Any) -> Any:
        fits = isinstance(left, _WideType) and (right == left or isinstance(right, types.Integer))
        return (result or left) if fits else None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right = arguments
        widen = builder.sext if getattr(signature.args[1], "signed", False) else builder.zext
        return build(builder, left, widen(right, left.type))

    type_callable(function)(lambda context: result_type)
    for right_type in (_WideType, types.Integer):
        lower_builtin(function, _WideType, right_type)(generate)


def _define_unary(function: Callable[..., Any], result: Any, build: Callable[[Any, Any], Any]) -> None:
    """With no `result` type, the result is as wide as the operand."""
    type_callable(function)(lambda context: lambda bits: (result or bits) if isinstance(bits, _WideType) else None)
    lower_builtin(function, _WideType)(lambda context, builder, signature, arguments: build(builder, arguments[0]))


_INSTRUCTIONS = {"and": "and_", "or": "or_", "xor": "xor", "sub": "sub", "lshift": "shl", "rshift": "lshr"}
for _name, _instruction in _INSTRUCTIONS.items():
    _define_binary(getattr(operator, f"__{_name}__"), None, getattr(ir.IRBuilder, _instruction))
    _define_binary(getattr(operator, f"__i{_name}__"), None, getattr(ir.IRBuilder, _instruction))
_define_binary(operator.eq, types.boolean, lambda builder, left, right: builder.icmp_unsigned("==", left, right))
_define_binary(operator.ne, types.boolean, lambda builder, left, right: builder.icmp_unsigned("!=", left, right))
_define_unary(operator.invert, None, lambda builder, bits: builder.not_(bits))
_define_unary(operator.not_, types.boolean, lambda builder, bits: builder.icmp_unsigned("==", bits, bits.type(0)))
_define_unary(bool, types.boolean, lambda builder, bits: builder.icmp_unsigned("!=", bits, bits.type(0)))


def _zero_of_width(bitwidth: int) -> Callable[[], Bits]:
    def zero(typing_context: Any) -> Any:
        """0 as an integer of as many bits as the name says, in compiled code only. `zero_128() | 1` is a wide 1."""
        return _WideType(bitwidth)(), lambda context, builder, signature, arguments: ir.IntType(bitwidth)(0)

    return intrinsic(zero)


zero_128, zero_192, zero_256, zero_384 = map(_zero_of_width, (128, 192, 256, 384))


@inline
def load(words: Array, zero: Bits, first: int, count: int) -> Bits:
    """Read `count` words from index `first`, the lowest first, into an integer as wide as `zero`."""
    bits = zero
    for index in range(count - 1, -1, -1):
        bits = (bits << WORD_BITS) | words[np.uint64(first + index)]
    return bits


@inline
def store(bits: Bits, words: Array, first: int, count: int) -> None:
    """Write the lowest `count` words of `bits` from index `first`."""
    for index in range(count):
        words[np.uint64(first + index)] = low_word(bits)
        bits >>= WORD_BITS


@inline
def load_128(words: Array, number: int) -> Bits:
    """Read one of several bitboards of two words each."""
    return load(words, zero_128(), 2 * number, 2)


@inline
def store_128(words: Array, number: int, bits: Bits) -> None:
    store(bits, words, 2 * number, 2)


@inline
def nth_bit_of_word(word: np.uint64, rank: int) -> int:
    """The index of the set bit that has `rank` set bits below it, by halving with no branch to mispredict."""
    index = 0
    for width in (32, 16, 8, 4, 2, 1):
        below = count_bits((word >> np.uint64(index)) & np.uint64((1 << width) - 1))
        beyond = -np.int64(rank >= below)
        rank -= int(below & beyond)
        index += int(width & beyond)
    return index


@inline
def nth_bit(bits: Bits, rank: int) -> int:
    """The index of the set bit that has `rank` set bits below it. There must be more than `rank` of them."""
    index = 0
    while rank >= count_bits(low_word(bits)):
        rank -= count_bits(low_word(bits))
        bits >>= WORD_BITS
        index += WORD_BITS
    return index + nth_bit_of_word(low_word(bits), rank)


@inline
def random_bit(bits: Bits, rng: Array) -> int:
    """The index of a uniformly random set bit, of which there must be one."""
    return nth_bit(bits, random_below(rng, count_bits(bits)))


@inline
def around(cells: Bits, stride: int) -> Bits:
    """`cells` and their eight neighbours, which may lie off the board."""
    one, row = np.uint64(1), np.uint64(stride)
    cells |= (cells << one) | (cells >> one)
    return cells | (cells << row) | (cells >> row)
