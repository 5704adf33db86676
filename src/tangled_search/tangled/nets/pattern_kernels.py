"""The forward pass of the pattern network.

A pattern is a set of edges, with a row of weights for each way of colouring them. A position's hidden layer is the sum
of one row from each pattern, through a ReLU. Each stage of the game, which is its count of moves, has its own bias and
its own linear outputs: the value, then a logit for each move.
"""

from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.kernels import inline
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
from tangled_search.games.rules import Rules
from tangled_search.nets.slopes import squash
from tangled_search.tangled.game.game import EDGE_MOVES

PATTERNS = 16
WORD_BYTES = 4
PLACE = np.dtype([("stage", np.int32), ("map", np.int32), ("open", np.uint32)])
_LOW_BITS = 0x55555555
_MAP_BITS = 8


class Layout(NamedTuple):
    edges: int
    width: int
    outputs: int
    bounded: bool
    images: Array  # uint32 [bytes, 256, maps]: what each byte of a position adds to its image under a symmetry.
    sources: Array  # int32 [maps, edges]: the position's edge that each of the image's edges shows.
    targets: Array  # int32 [maps, edges]: the inverse of `sources`.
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


class Lookup(NamedTuple):
    """An `InKernel`, whose scratch has room for one position."""

    layout: Layout
    weights: Weights
    scratch: Scratch

    def position_value(self, rules: Rules, state: Array) -> float:
        locate(self.layout, self.scratch, 0, state)
        fill_hidden(self.layout, self.weights, self.scratch, 0)
        value = output(self.layout, self.weights, self.scratch, self.scratch.places[0].stage, 0)
        return float(squash(value) if self.layout.bounded else value)

    def move_logit(self, move: int) -> float:
        place, edge = self.scratch.places[0], np.uint64(move) // np.uint64(EDGE_MOVES)
        shown = move + EDGE_MOVES * (self.layout.targets[place.map, edge] - np.int64(edge))
        return float(output(self.layout, self.weights, self.scratch, place.stage, 1 + shown))


@inline
def locate(layout: Layout, scratch: Scratch, position: int, state: Array) -> None:
    """Find the rows of the state's canonical form: its smallest image under the symmetries."""
    images, offsets, place = layout.images, layout.offsets, scratch.places[position]
    word = np.int64(state[0])
    a, b, c, d = word & 255, word >> 8 & 255, word >> 16 & 255, word >> 24 & 255
    # The symmetry's number is packed below its image, so that one vectorised minimum finds both.
    ranked = np.int64(word << _MAP_BITS)
    for number in range(images.shape[2]):
        image = np.uint32(images[0, a, number] | images[1, b, number] | images[2, c, number] | images[3, d, number])
        ranked = min(ranked, np.int64(image) << _MAP_BITS | number)
    least = ranked >> _MAP_BITS
    place.stage, place.map = state[1], ranked & (1 << _MAP_BITS) - 1
    place.open = ~(least | least >> 1) & _LOW_BITS & (1 << 2 * layout.edges) - 1
    a, b, c, d = least & 255, least >> 8 & 255, least >> 16 & 255, least >> 24 & 255
    for index in range(PATTERNS):
        scratch.starts[position, index] = (
            offsets[0, a, index] + offsets[1, b, index] + offsets[2, c, index] + offsets[3, d, index]
        )


@inline
def fetch_rows(layout: Layout, weights: Weights, scratch: Scratch, position: int) -> None:
    """Prefetch rows that may have to come from main memory."""
    for pattern in range(PATTERNS):
        for lane in range(0, layout.width, LANES):
            prefetch(weights.rows, scratch.starts[position, pattern] + lane)


@inline
def fill_hidden(layout: Layout, weights: Weights, scratch: Scratch, position: int) -> None:
    for lane in range(0, layout.width, LANES):
        total = load(weights.stage_biases, scratch.places[position].stage * layout.width + lane)
        for pattern in range(PATTERNS):
            total = add(total, load(weights.rows, scratch.starts[position, pattern] + lane))
        store(scratch.hidden, lane, where_positive(total, total))


@inline
def output(layout: Layout, weights: Weights, scratch: Scratch, stage: int, number: int) -> np.float32:
    unit = stage * layout.outputs + number
    total = broadcast(np.float32(0))
    for lane in range(0, layout.width, LANES):
        total = add_product(total, load(scratch.hidden, lane), load(weights.output_weights, unit * layout.width + lane))
    return lane_sum(total) + weights.output_biases[unit]
