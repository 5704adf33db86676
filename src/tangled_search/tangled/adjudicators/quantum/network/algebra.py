"""Complex products for kernels, on one flat complex64 array called `memory`.

The matrices are too small for BLAS to pay, and its rounding would depend on its threads. A vector or a matrix is named
by the place where it starts. Lengths, and the widths of right-hand matrices, are multiples of `WIDTH`.
"""

from typing import Any, cast

import numpy as np
from numba.extending import register_jitable

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.kernels import JIT_OPTIONS, Function, inline
from tangled_search.core.compiled.lanes import LANES, add_product, broadcast, exchange, lane_sum, load, multiply, store

WIDTH = LANES // 2  # Complex numbers in one vector.
SIGNS = -1 + 1j  # The first `WIDTH` entries of `memory`. With an exchange of lanes, they multiply by i.

_ROWS_AT_ONCE = 4


def subroutine(function: Function) -> Function:
    """Let kernels call `function`, which is compiled once and not pasted into each."""
    return cast(Function, register_jitable(**JIT_OPTIONS)(function))


@inline
def _times_i(memory: Array, lanes: Array) -> Array:
    return multiply(exchange(lanes, 1), load(memory, 0))


@inline
def _add_multiple(total: Array, number: Any, lanes: Array, turned: Array) -> Array:
    return add_product(add_product(total, broadcast(number.real), lanes), broadcast(number.imag), turned)


@inline
def product(
    memory: Array,
    shape: tuple[int, int, int],
    left: tuple[int, int, int],
    right: int,
    out: int,
    scale: float,
    adds: bool,
) -> None:
    """out = scale · left · right, or with `adds` that much more.

    `shape` is (rows, depth, columns), and `left` is (place, stride of a row, stride of a column).
    """
    rows, depth, columns = shape
    start, row_stride, stride = left
    zero, factor = broadcast(np.float32(0)), broadcast(np.float32(scale))
    whole = rows - rows % _ROWS_AT_ONCE
    for column in range(0, columns, WIDTH):
        for row in range(0, whole, _ROWS_AT_ONCE):
            first = second = third = fourth = zero
            for inner in range(depth):
                lanes = load(memory, right + inner * columns + column)
                turned, place = _times_i(memory, lanes), start + row * row_stride + inner * stride
                first = _add_multiple(first, memory[np.uint64(place)], lanes, turned)
                second = _add_multiple(second, memory[np.uint64(place + row_stride)], lanes, turned)
                third = _add_multiple(third, memory[np.uint64(place + 2 * row_stride)], lanes, turned)
                fourth = _add_multiple(fourth, memory[np.uint64(place + 3 * row_stride)], lanes, turned)
            place = out + row * columns + column
            _deposit(memory, place, first, factor, adds)
            _deposit(memory, place + columns, second, factor, adds)
            _deposit(memory, place + 2 * columns, third, factor, adds)
            _deposit(memory, place + 3 * columns, fourth, factor, adds)
        for row in range(whole, rows):
            total = zero
            for inner in range(depth):
                lanes = load(memory, right + inner * columns + column)
                number = memory[np.uint64(start + row * row_stride + inner * stride)]
                total = _add_multiple(total, number, lanes, _times_i(memory, lanes))
            _deposit(memory, out + row * columns + column, total, factor, adds)


@inline
def _deposit(memory: Array, place: int, lanes: Array, factor: Array, adds: bool) -> None:
    store(memory, place, add_product(load(memory, place), lanes, factor) if adds else multiply(lanes, factor))


@subroutine
def overlap(memory: Array, first: int, second: int, length: int) -> complex:
    """The sum of the conjugates of `first` times `second`."""
    real = imaginary = broadcast(np.float32(0))
    for index in range(0, length, WIDTH):
        ours, theirs = load(memory, first + index), load(memory, second + index)
        real, imaginary = add_product(real, ours, theirs), add_product(imaginary, _times_i(memory, ours), theirs)
    return complex(lane_sum(real), lane_sum(imaginary))


@subroutine
def add_scaled(memory: Array, out: int, number: complex, source: int, length: int) -> None:
    """out += number · source."""
    factor = np.complex64(number)
    for index in range(0, length, WIDTH):
        lanes = load(memory, source + index)
        store(memory, out + index, _add_multiple(load(memory, out + index), factor, lanes, _times_i(memory, lanes)))


@subroutine
def scale_into(memory: Array, out: int, number: float, source: int, length: int) -> None:
    """out = number · source."""
    factor = broadcast(np.float32(number))
    for index in range(0, length, WIDTH):
        store(memory, out + index, multiply(load(memory, source + index), factor))


@inline
def normalise(memory: Array, place: int, length: int) -> float:
    """Returns the norm that the vector had."""
    norm = float(np.sqrt(overlap(memory, place, place, length).real))
    scale_into(memory, place, 1 / max(norm, 1e-18), place, length)
    return norm


@subroutine
def orthonormalise(memory: Array, vectors: int, count: int, length: int, factors: int) -> None:
    """Gram-Schmidt. Old vector j is the sum of the new vectors i, each times entry [i, j] of `factors`."""
    for vector in range(count):
        place = vectors + vector * length
        for earlier in range(count):
            memory[factors + earlier * count + vector] = 0
        size = normalise(memory, place, length)
        for _ in range(4):  # A pass that removes most of a vector leaves rounding errors as large as the rest.
            for earlier in range(vector):
                share = overlap(memory, vectors + earlier * length, place, length)
                add_scaled(memory, place, -share, vectors + earlier * length, length)
                memory[factors + earlier * count + vector] += size * share
            remainder = normalise(memory, place, length)
            size *= remainder
            if remainder > 0.25:
                break
        memory[factors + vector * count + vector] = size
