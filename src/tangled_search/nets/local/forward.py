"""A local network's layers in bytes. Searches and learning both use them, so it learns to allow for the rounding."""

import math
from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.bits import trailing_zeros
from tangled_search.core.compiled.kernels import inline, kernel
from tangled_search.core.compiled.lanes import (
    LANES,
    add,
    add_product,
    aligned_zeros,
    broadcast,
    lane_sum,
    load,
    multiply,
    store,
    where_positive,
)
from tangled_search.core.compiled.tiles import (
    LARGEST_BYTE,
    QUAD,
    TILE,
    add_ints,
    as_floats,
    clipped_bytes,
    larger,
    load_bytes,
    load_int_lanes,
    multiply_tile,
    shift_right,
    store_bytes,
    store_int_lanes,
    widened,
    zero_int_lanes,
)
from tangled_search.nets.local.layout import HIDDEN, ONE, Layout, Weights

MEAN_GAIN = 4.0  # Means differ much less between positions than maxima do.
UNIT = np.float32(1 / ONE)
_MOST_SHIFT, _LARGEST_BIAS = 16, 2**30


class Rounded(NamedTuple):
    """The layers' weights as integers. Each output's are multiplied by as large a power of two as fits."""

    filters: Array  # int8. For each layer, [outputs / LANES, rows / QUAD, LANES, QUAD].
    biases: Array  # int32, with a half added so that the shift rounds.
    shifts: Array  # int32 [layers, most outputs]

    @staticmethod
    def of(layout: Layout, weights: Weights) -> "Rounded":
        layers = layout.layers
        shifts = aligned_zeros(len(layers) * layers[-1]["outputs"], np.int32).reshape(len(layers), -1)
        rounded = Rounded(
            aligned_zeros(len(weights.filters), np.int8), aligned_zeros(len(weights.biases), np.int32), shifts
        )
        _round(layout, weights, rounded)
        return rounded


@kernel
def _round(layout: Layout, weights: Weights, rounded: Rounded) -> None:
    for number, layer in enumerate(layout.layers):
        filters, outputs = weights.filters[layer.filters :], layer.outputs
        for output in range(outputs):
            largest, shift = np.float32(0), _MOST_SHIFT
            for row in range(layer.rows):
                largest = max(largest, abs(filters[np.uint64(row * outputs + output)]))
            while shift and largest * (1 << shift) > LARGEST_BYTE:
                shift -= 1
            rounded.shifts[number, output], scale = shift, np.float32(1 << shift)
            first = layer.filters + (output - output % LANES) * layer.rows + output % LANES * QUAD
            for row in range(layer.rows):
                place = np.uint64(first + (row - row % QUAD) * LANES + row % QUAD)
                rounded.filters[place] = _nearest(scale * filters[np.uint64(row * outputs + output)], LARGEST_BYTE)
            for cell in range(1 if number else layout.places.shape[1]):
                place = layer.biases + cell * outputs + output
                rounded.biases[place] = _nearest(scale * ONE * weights.biases[place], _LARGEST_BIAS) + (1 << shift) // 2


@inline
def _nearest(number: float, limit: int) -> int:
    return math.floor(min(max(number, -limit), limit) + 0.5)


class Scratch(NamedTuple):
    inputs: Array  # uint64 [words]
    changed: Array  # uint64 [layers · words]: the cells of each layer that are to be computed.
    listed: Array  # int64 [area + TILE]: those of one layer.
    places: Array  # int64 [area + TILE]: their places on the board that it reads.
    sums: Array  # int32 [TILE · LANES]
    maxima: Array  # int32 [last channels]
    pooled: Array  # float32 [2 · last channels]
    hidden: Array  # float32 [HIDDEN]

    @staticmethod
    def allocate(layout: Layout) -> "Scratch":
        last = layout.layers[-1]["outputs"]
        return Scratch(
            np.zeros(layout.bit_cells.shape[1] // 64, np.uint64),
            layout.reached[-1].copy(),
            np.zeros(len(layout.reached) + TILE, np.int64),
            np.zeros(len(layout.reached) + TILE, np.int64),
            aligned_zeros(TILE * LANES, np.int32),
            aligned_zeros(last, np.int32),
            aligned_zeros(2 * last),
            aligned_zeros(HIDDEN),
        )


@inline
def compute_changed(layout: Layout, rounded: Rounded, scratch: Scratch, boards: Array) -> None:
    """Bring every board after the first up to date, in the cells that `scratch.changed` names."""
    count = len(layout.layers)
    words = len(scratch.changed) // count
    for number in range(count):
        layer, cells = layout.layers[number], _list_cells(layout, scratch, number, words)
        quads, outputs = layout.quads[number, : layer.rows // QUAD], layer.outputs
        source, places, bias_step = boards[layer.source :], layout.places[number + 1], 0 if number else outputs
        for lane in range(0, outputs, LANES):
            filters, biases = (
                rounded.filters[layer.filters + lane * layer.rows :],
                rounded.biases[layer.biases + lane :],
            )
            shifts, kept, target = (
                load_int_lanes(rounded.shifts[number], lane),
                source[lane:],
                boards[layer.target + lane :],
            )
            for first in range(0, cells, TILE):
                multiply_tile(source, scratch.places[np.uint64(first) :], quads, filters, QUAD * LANES, scratch.sums)
                if 0 < number < count - 1:
                    bias = load_int_lanes(biases, 0)
                    for row in range(TILE):
                        place, total = scratch.places[np.uint64(first + row)], load_int_lanes(scratch.sums, row * LANES)
                        total = add_ints(shift_right(add_ints(total, bias), shifts), widened(load_bytes(kept, place)))
                        store_bytes(target, place, clipped_bytes(total))
                else:
                    for row in range(TILE):
                        cell, total = scratch.listed[np.uint64(first + row)], load_int_lanes(scratch.sums, row * LANES)
                        total = shift_right(add_ints(total, load_int_lanes(biases, cell * bias_step)), shifts)
                        store_bytes(target, places[np.uint64(cell)], clipped_bytes(total))


@inline
def _list_cells(layout: Layout, scratch: Scratch, number: int, words: int) -> int:
    """List a layer's changed cells, and return their count. The first is repeated to fill the last tile."""
    count = 0
    for word in range(words):
        left = scratch.changed[number * words + word]
        while left:
            scratch.listed[np.uint64(count)] = cell = 64 * word + trailing_zeros(left)
            scratch.places[np.uint64(count)] = layout.places[np.uint64(number), np.uint64(cell)]
            count, left = count + 1, left & (left - np.uint64(1))
    for extra in range(TILE - 1):
        scratch.listed[np.uint64(count + extra)] = scratch.listed[0]
        scratch.places[np.uint64(count + extra)] = scratch.places[0]
    return count


@inline
def fill_hidden(layout: Layout, weights: Weights, scratch: Scratch, boards: Array, stage: int) -> None:
    last, places = layout.layers[-1], layout.places[-1]
    for lane in range(0, last.outputs, 2 * LANES):
        total = most = next_total = next_most = zero_int_lanes()
        for cell in layout.cells:
            place = last.target + places[np.uint64(cell)] + lane
            found, following = widened(load_bytes(boards, place)), widened(load_bytes(boards, place + LANES))
            total, most = add_ints(total, found), larger(most, found)
            next_total, next_most = add_ints(next_total, following), larger(next_most, following)
        _keep_pooled(layout, scratch, lane, total, most)
        _keep_pooled(layout, scratch, lane + LANES, next_total, next_most)
    for lane in range(0, HIDDEN, LANES):
        of_means, of_maxima = load(weights.stages, stage * HIDDEN + lane), broadcast(np.float32(0))
        for row in range(last.outputs):
            of_means = _add_row(weights, scratch, of_means, row, lane)
            of_maxima = _add_row(weights, scratch, of_maxima, last.outputs + row, lane)
        total_input = add(of_means, of_maxima)
        store(scratch.hidden, lane, where_positive(total_input, total_input))


@inline
def _add_row(weights: Weights, scratch: Scratch, total: object, row: int, lane: int) -> object:
    return add_product(total, broadcast(scratch.pooled[np.uint64(row)]), load(weights.pooled, row * HIDDEN + lane))


@inline
def _keep_pooled(layout: Layout, scratch: Scratch, lane: int, total: object, most: object) -> None:
    store_int_lanes(scratch.maxima, lane, most)
    store(scratch.pooled, lane, multiply(as_floats(total), broadcast(np.float32(MEAN_GAIN / ONE / len(layout.cells)))))
    store(scratch.pooled, len(scratch.maxima) + lane, multiply(as_floats(most), broadcast(UNIT)))


@inline
def output_of(weights: Weights, scratch: Scratch, output: int) -> np.float32:
    total = broadcast(np.float32(0))
    for lane in range(0, HIDDEN, LANES):
        total = add_product(total, load(scratch.hidden, lane), load(weights.outputs, output * HIDDEN + lane))
    return lane_sum(total)


@inline
def logit_of(layout: Layout, weights: Weights, scratch: Scratch, boards: Array, plane: int, cell: int) -> np.float32:
    """`plane` and `cell` are from `move_rows`."""
    if plane < 0:
        return output_of(weights, scratch, cell)
    last, total = layout.layers[-1], broadcast(np.float32(0))
    for lane in range(0, last.outputs, LANES):
        found = as_floats(widened(load_bytes(boards, last.target + layout.places[-1, np.uint64(cell)] + lane)))
        total = add_product(total, found, load(weights.moves, plane * last.outputs + lane))
    return lane_sum(total) * UNIT
