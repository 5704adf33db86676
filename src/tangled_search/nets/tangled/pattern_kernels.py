"""The forward pass of the pattern network.

A pattern is a set of edges, with a row of weights for each way of colouring them. A position's hidden layer is the sum
of one row from each pattern, through a ReLU. Each stage of the game, which is its count of moves, has its own bias and
its own linear outputs: the value, then a logit for each move.
"""

from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.bits import trailing_zeros
from tangled_search.core.compiled.kernels import inline, kernel
from tangled_search.core.compiled.lanes import (
    LANES,
    add,
    add_product,
    broadcast,
    lane_sum,
    load,
    prefetch,
    store,
    where_positive,
)
from tangled_search.games.tangled.game import EDGE_MOVES
from tangled_search.nets.slopes import squash

PATTERNS = 16
WORD_BYTES = 4
# Rows may have to come from main memory, so they are asked for this many positions before they are used.
LOOK_AHEAD = 4
PLACE = np.dtype([("stage", np.int32), ("map", np.int32), ("open", np.uint32)])
_LOW_BITS = 0x55555555


class Layout(NamedTuple):
    edges: int
    width: int
    outputs: int
    bounded: bool
    images: Array  # uint32 [maps, bytes, 256]: what each byte of a position adds to its image under a symmetry.
    sources: Array  # int32 [maps, edges]: the position's edge that each of the image's edges shows.
    offsets: Array  # int32 [bytes, 256, patterns]: what each byte of an image adds to where each pattern's row starts.


class Weights(NamedTuple):
    """Flat float32 arrays."""

    rows: Array  # [patterns, 4^depth, width]
    stage_biases: Array  # [stages, width]
    output_weights: Array  # [stages, outputs, width]
    output_biases: Array  # [stages, outputs]


class Scratch(NamedTuple):
    places: Array  # PLACE [positions]: the stage, the symmetry chosen, and the low bit of each open edge of the image.
    starts: Array  # int32 [positions, patterns]
    hidden: Array  # float32 [width]

    @staticmethod
    def allocate(layout: Layout, positions: int) -> "Scratch":
        return Scratch(
            np.empty(positions, PLACE), np.empty((positions, PATTERNS), np.int32), np.empty(layout.width, np.float32)
        )


@kernel
def evaluate(layout: Layout, weights: Weights, scratch: Scratch, states: Array, logits: Array, values: Array) -> None:
    """`logits` starts as zeros, which illegal moves keep."""
    locate(layout, scratch, states)
    for position in range(len(states)):
        place = scratch.places[position]
        fill_hidden(layout, weights, scratch, position)
        value = output(layout, weights, scratch, place.stage, 0)
        values[position] = squash(value) if layout.bounded else value
        left = np.uint64(place.open if layout.outputs > 1 else 0)
        while left:
            edge = trailing_zeros(left) >> 1
            left &= left - np.uint64(1)
            first = EDGE_MOVES * layout.sources[place.map, edge]
            for colour in range(EDGE_MOVES):
                logits[position, first + colour] = output(
                    layout, weights, scratch, place.stage, 1 + EDGE_MOVES * edge + colour
                )


@inline
def locate(layout: Layout, scratch: Scratch, states: Array) -> None:
    """Find the rows of each position's least image, which all of its images share."""
    images, offsets = layout.images, layout.offsets
    for position in range(len(states)):
        word = least = np.int64(states[position, 0])
        chosen = 0
        a, b, c, d = word & 255, word >> 8 & 255, word >> 16 & 255, word >> 24 & 255
        for number in range(1, len(images)):
            image = np.int64(images[number, 0, a] | images[number, 1, b] | images[number, 2, c] | images[number, 3, d])
            chosen = number if image < least else chosen
            least = min(image, least)
        place = scratch.places[position]
        place.stage, place.map = states[position, 1], chosen
        place.open = ~(least | least >> 1) & _LOW_BITS & (1 << 2 * layout.edges) - 1
        a, b, c, d = least & 255, least >> 8 & 255, least >> 16 & 255, least >> 24 & 255
        for index in range(PATTERNS):
            scratch.starts[position, index] = (
                offsets[0, a, index] + offsets[1, b, index] + offsets[2, c, index] + offsets[3, d, index]
            )


@inline
def fill_hidden(layout: Layout, weights: Weights, scratch: Scratch, position: int) -> None:
    later = min(position + LOOK_AHEAD, len(scratch.places) - 1)
    for lane in range(0, layout.width, LANES):
        total = load(weights.stage_biases, scratch.places[position].stage * layout.width + lane)
        for pattern in range(PATTERNS):
            prefetch(weights.rows, scratch.starts[later, pattern] + lane)
            total = add(total, load(weights.rows, scratch.starts[position, pattern] + lane))
        store(scratch.hidden, lane, where_positive(total, total))


@inline
def output(layout: Layout, weights: Weights, scratch: Scratch, stage: int, number: int) -> np.float32:
    unit = stage * layout.outputs + number
    total = broadcast(np.float32(0))
    for lane in range(0, layout.width, LANES):
        total = add_product(total, load(scratch.hidden, lane), load(weights.output_weights, unit * layout.width + lane))
    return lane_sum(total) + weights.output_biases[unit]
