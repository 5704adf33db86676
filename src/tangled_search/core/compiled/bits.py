"""Hashing, random numbers and bit counts for kernels.

Every word here is a uint64, and so is every constant: Numba makes an int64 of a uint64 mixed with a signed integer.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import int64, types, uint64
from numba.extending import lower_builtin, type_callable

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.kernels import Function, inline

_GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)


@inline
def mix(word: np.uint64) -> np.uint64:
    """SplitMix64's finaliser (Steele, Lea and Flood, 2014): every input bit reaches every output bit."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@inline
def hash_words(words: Array, seed: np.uint64) -> np.uint64:
    digest = mix(seed + _GOLDEN_GAMMA)
    for index in range(len(words)):
        digest = mix((digest + _GOLDEN_GAMMA) ^ words[index])
    return digest


@inline
def table_hash(words: Array) -> np.uint64:
    """Quicker than `hash_words` and less even, which a table can afford if it compares whole states."""
    digest = np.uint64(0)
    for index in range(len(words)):
        digest = ((digest >> np.uint64(29) | digest << np.uint64(35)) ^ words[index]) * _GOLDEN_GAMMA
    return mix(digest)


@inline
def random_word(rng: Array) -> np.uint64:
    """The next word of the SplitMix64 stream whose state is `rng`, uint64 [1]."""
    rng[0] += _GOLDEN_GAMMA
    return mix(rng[0])


@inline
def random_below(rng: Array, count: int) -> int:
    """Uniform on 0 to `count` - 1, with a bias under `count` / 2^32. `rng` is the stream that a kernel was given."""
    return int(np.int64(((random_word(rng) >> np.uint64(32)) * np.uint64(count)) >> np.uint64(32)))


@inline
def random_fraction(rng: Array) -> float:
    """Uniform between 0 and 1, and never either."""
    return (float(random_word(rng) >> np.uint64(12)) + 0.5) / 2**52


@inline
def copy_words(source: Array, target: Array) -> None:
    for index in range(len(source)):
        target[index] = source[index]


@inline
def same_words(first: Array, second: Array) -> bool:
    difference = np.uint64(0)
    for index in range(len(first)):
        difference |= first[index] ^ second[index]
    return not difference


def _instruction(result: Any, build: Callable[[Any, Any], Any]) -> Callable[[Function], Function]:
    """Let kernels call a function of a word, or of a bitboard's wider integer, as the instructions that `build` emits.

    The function's own body runs in Python only.
    """

    def signature_for(bits: Any) -> Any:
        if isinstance(bits, types.Integer):
            return result(uint64)
        return result(bits) if getattr(bits, "bitwidth", 0) > 64 else None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.trunc(build(builder, arguments[0]), ir.IntType(64))

    def define(function: Function) -> Function:
        type_callable(function)(lambda context: signature_for)
        lower_builtin(function, types.Any)(generate)
        return function

    return define


@_instruction(uint64, lambda builder, bits: bits)
def low_word(bits: Any) -> np.uint64:
    """The lowest 64 bits of a wide integer."""
    return np.uint64(int(bits) % 2**64)


@_instruction(int64, lambda builder, bits: builder.ctpop(bits))
def count_bits(bits: Any) -> int:
    """The number of set bits."""
    return int(bits).bit_count()


@_instruction(int64, lambda builder, bits: builder.cttz(bits, ir.IntType(1)(0)))
def trailing_zeros(bits: Any) -> int:
    """The index of the lowest set bit, of which there must be one."""
    return (int(bits) & -int(bits)).bit_length() - 1


@_instruction(
    int64, lambda builder, bits: builder.sub(bits.type(bits.type.width - 1), builder.ctlz(bits, ir.IntType(1)(0)))
)
def highest_bit(bits: Any) -> int:
    """The index of the highest set bit, or -1 if there is none."""
    return int(bits).bit_length() - 1
