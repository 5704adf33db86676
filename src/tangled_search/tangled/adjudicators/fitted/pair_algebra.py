"""Kernels' operations on symmetric matrices whose entries are vectors of 16 *channels*.

*Pairs* are a flat float32 array that holds a lower triangle, row after row, with its diagonal. A *square* holds the
whole matrix in the same way, and a *mixer* is a flat 16 × 16 matrix that maps channels to channels. No sum is left to
a library, so its order is the same on every machine.
"""

import numpy as np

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
    # Two pairs at once share the mixer's loads, and each has two sums that need not wait for each other.
    for one in range(0, len(values), 2 * LANES):
        two = min(one + LANES, len(values) - LANES)
        even_one, even_two, odd_one, odd_two = load(totals, one), load(totals, two), broadcast(0.0), broadcast(0.0)
        for channel in range(0, LANES, 2):
            even, odd = load(mixer, channel * LANES), load(mixer, (channel + 1) * LANES)
            even_one = add_product(even_one, broadcast(values[np.uint64(one + channel)]), even)
            even_two = add_product(even_two, broadcast(values[np.uint64(two + channel)]), even)
            odd_one = add_product(odd_one, broadcast(values[np.uint64(one + channel + 1)]), odd)
            odd_two = add_product(odd_two, broadcast(values[np.uint64(two + channel + 1)]), odd)
        store(totals, one, add(even_one, odd_one))
        store(totals, two, add(even_two, odd_two))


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
    # A block of 2 × 2 entries at once, which halves the loads. At an odd edge, its two rows or columns are the same.
    for top in range(0, size, 2):
        bottom = min(top + 1, size - 1)
        for one in range(0, top + 1, 2):
            two = min(one + 1, bottom)
            top_one, top_two = load(pairs, pair_place(top, one)), load(pairs, pair_place(top, two))
            bottom_one, bottom_two = load(pairs, pair_place(bottom, one)), load(pairs, pair_place(bottom, two))
            for place in range(0, row, LANES):
                upper, lower = load(left, top * row + place), load(left, bottom * row + place)
                first, second = load(right, one * row + place), load(right, two * row + place)
                top_one, top_two = add_product(top_one, upper, first), add_product(top_two, upper, second)
                bottom_one, bottom_two = add_product(bottom_one, lower, first), add_product(bottom_two, lower, second)
            store(pairs, pair_place(top, one), top_one)
            store(pairs, pair_place(bottom, one), bottom_one)
            store(pairs, pair_place(bottom, two), bottom_two)
            if two <= top:
                store(pairs, pair_place(top, two), top_two)
