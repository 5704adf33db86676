"""Kernels' operations on symmetric matrices whose entries are vectors of 16 *channels*.

*Pairs* are a flat float32 array that holds a lower triangle, row after row, with its diagonal. A *square* holds the
whole matrix in the same way, and a *mixer* is a flat 16 × 16 matrix that maps channels to channels. No sum is left to
a library, so its order is the same on every machine.
"""

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.kernels import inline
from tangled_search.core.compiled.lanes import LANES, add, add_product, broadcast, load, store


@inline
def pair_place(first: int, second: int) -> int:
    """Where the channels of a pair begin. `first` is not below `second`."""
    return (first * (first + 1) // 2 + second) * LANES


@inline
def clear(values: Array) -> None:
    for place in range(len(values)):
        values[place] = 0


@inline
def add_mixed(totals: Array, values: Array, mixer: Array) -> None:
    for place in range(0, len(values), LANES):
        even, odd = load(totals, place), broadcast(0.0)  # Two sums, so that neither waits for the other.
        for channel in range(0, LANES, 2):
            even = add_product(even, broadcast(values[place + channel]), load(mixer, channel * LANES))
            odd = add_product(odd, broadcast(values[place + channel + 1]), load(mixer, (channel + 1) * LANES))
        store(totals, place, add(even, odd))


@inline
def add_mixer_slope(slope: Array, values: Array, total_slopes: Array) -> None:
    """The gradient of `add_mixed` with respect to its mixer."""
    for channel in range(0, LANES, 4):
        row = channel * LANES
        first, second = load(slope, row), load(slope, row + LANES)
        third, fourth = load(slope, row + 2 * LANES), load(slope, row + 3 * LANES)
        for place in range(0, len(values), LANES):
            lanes = load(total_slopes, place)
            first = add_product(first, broadcast(values[place + channel]), lanes)
            second = add_product(second, broadcast(values[place + channel + 1]), lanes)
            third = add_product(third, broadcast(values[place + channel + 2]), lanes)
            fourth = add_product(fourth, broadcast(values[place + channel + 3]), lanes)
        store(slope, row, first)
        store(slope, row + LANES, second)
        store(slope, row + 2 * LANES, third)
        store(slope, row + 3 * LANES, fourth)


@inline
def transpose(result: Array, mixer: Array) -> None:
    for row in range(LANES):
        for column in range(LANES):
            result[row * LANES + column] = mixer[column * LANES + row]


@inline
def unfold(square: Array, pairs: Array, size: int) -> None:
    for first in range(size):
        for second in range(first + 1):
            lanes = load(pairs, pair_place(first, second))
            store(square, (first * size + second) * LANES, lanes)
            store(square, (second * size + first) * LANES, lanes)


@inline
def add_matrix_product(pairs: Array, left: Array, right: Array, size: int) -> None:
    """In each channel, add the lower triangle of the product of two squares."""
    row = size * LANES
    for first in range(size):
        for second in range(first + 1):
            total = load(pairs, pair_place(first, second))
            for place in range(0, row, LANES):
                total = add_product(total, load(left, first * row + place), load(right, second * row + place))
            store(pairs, pair_place(first, second), total)
