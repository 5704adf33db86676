"""The pattern network's kernels.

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
    multiply,
    prefetch,
    store,
    where_positive,
)
from tangled_search.games.rules import Rules
from tangled_search.nets.objective import Examples, MoveWeights
from tangled_search.nets.slopes import Losses, Slopes, Step, policy_slopes, squash, value_slope
from tangled_search.tangled.game.game import EDGE_MOVES

PATTERNS = 16
WORD_BYTES = 4
PLACE = np.dtype([("stage", np.int32), ("map", np.int32), ("open", np.uint32)])
_LOW_BITS = 0x55555555
_MAP_BITS = 8
# Every example of a stage moves that stage's weights, so they take smaller steps than the rows do.
_STAGE_RATE = np.float32(0.015)
_POLICY_RATE = 0.2  # At the value's rate, the policy's many outputs would take over the hidden layer.
_LOOK_AHEAD = 4  # How many examples ahead the rows are prefetched.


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
        _locate(self.layout, self.scratch, 0, state)
        _fill_hidden(self.layout, self.weights, self.scratch, 0)
        value = _output(self.layout, self.weights, self.scratch, self.scratch.places[0].stage, 0)
        return float(squash(value) if self.layout.bounded else value)

    def move_logit(self, move: int) -> float:
        place, edge = self.scratch.places[0], np.uint64(move) // np.uint64(EDGE_MOVES)
        shown = move + EDGE_MOVES * (self.layout.targets[place.map, edge] - np.int64(edge))
        return float(_output(self.layout, self.weights, self.scratch, place.stage, 1 + shown))


@inline
def _locate(layout: Layout, scratch: Scratch, position: int, state: Array) -> None:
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
def _fetch_rows(layout: Layout, weights: Weights, scratch: Scratch, position: int) -> None:
    """Prefetch rows that may have to come from main memory."""
    for pattern in range(PATTERNS):
        for lane in range(0, layout.width, LANES):
            prefetch(weights.rows, scratch.starts[position, pattern] + lane)


@inline
def _fill_hidden(layout: Layout, weights: Weights, scratch: Scratch, position: int) -> None:
    for lane in range(0, layout.width, LANES):
        total = load(weights.stage_biases, scratch.places[position].stage * layout.width + lane)
        for pattern in range(PATTERNS):
            total = add(total, load(weights.rows, scratch.starts[position, pattern] + lane))
        store(scratch.hidden, lane, where_positive(total, total))


@inline
def _output(layout: Layout, weights: Weights, scratch: Scratch, stage: int, number: int) -> np.float32:
    unit = stage * layout.outputs + number
    total = broadcast(np.float32(0))
    for lane in range(0, layout.width, LANES):
        total = add_product(total, load(scratch.hidden, lane), load(weights.output_weights, unit * layout.width + lane))
    return lane_sum(total) + weights.output_biases[unit]


@kernel
def descend(
    move_weights: MoveWeights,
    layout: Layout,
    weights: Weights,
    scratch: Scratch,
    slopes: Slopes,
    examples: Examples,
    step: Step,
) -> Losses:
    """Stochastic gradient descent, one example at a time. Each loss is taken just before its example's step.

    An example touches few of the weights, so a batch would share no work, and Adam's moments would triple the memory
    read.
    """
    for position in range(len(examples.states)):
        _locate(layout, scratch, position, examples.states[position])
    value_loss = policy_loss = 0.0
    for position in range(len(examples.states)):
        stage, target = scratch.places[position].stage, examples.values[position]
        _fetch_rows(layout, weights, scratch, min(position + _LOOK_AHEAD, len(examples.states) - 1))
        _fill_hidden(layout, weights, scratch, position)
        value = _output(layout, weights, scratch, stage, 0)
        value = squash(value) if layout.bounded else value
        value_loss += value_slope(slopes, value, target, layout.bounded, step)
        count = 1
        if layout.outputs > 1:
            count = _legal_outputs(layout, weights, scratch, slopes, examples.policies, position)
            policy_loss += policy_slopes(move_weights, slopes, count, 1 - 2 * (stage & 1), target, value, step)
        _update(layout, weights, scratch, slopes, position, count, step)
    return value_loss, policy_loss


@inline
def _legal_outputs(
    layout: Layout, weights: Weights, scratch: Scratch, slopes: Slopes, policies: Array, position: int
) -> int:
    """Write the legal moves' units, targets and logits, and return the count of outputs."""
    place = scratch.places[position]
    left, count = np.uint64(place.open), 1
    while left:
        edge = trailing_zeros(left) >> 1
        left &= left - np.uint64(1)
        for colour in range(EDGE_MOVES):
            slopes.units[count] = unit = 1 + EDGE_MOVES * edge + colour
            slopes.targets[count] = policies[position, EDGE_MOVES * layout.sources[place.map, edge] + colour]
            slopes.logits[count] = _output(layout, weights, scratch, place.stage, unit)
            count += 1
    return count


@inline
def _value_rate(layout: Layout, weights: Weights, scratch: Scratch, stage: int, rate: float) -> float:
    """The rate of an implicit step (Toulis and Airoldi, 2017), which cannot overshoot however large the weights grow.

    A plain step would move the value by its error times the rate times the squared length of its gradient.
    """
    by_rows = by_stage = broadcast(np.float32(0))
    for lane in range(0, layout.width, LANES):
        hidden = load(scratch.hidden, lane)
        active = where_positive(hidden, load(weights.output_weights, stage * layout.outputs * layout.width + lane))
        by_rows, by_stage = add_product(by_rows, active, active), add_product(by_stage, hidden, hidden)
    return rate / (1 + rate * (PATTERNS * lane_sum(by_rows) + _STAGE_RATE * lane_sum(by_stage)))


@inline
def _update(
    layout: Layout, weights: Weights, scratch: Scratch, slopes: Slopes, position: int, count: int, step: Step
) -> None:
    stage, width = scratch.places[position].stage, layout.width
    first_unit = stage * layout.outputs
    value_rate = _value_rate(layout, weights, scratch, stage, step.rate)
    for index in range(count):
        slopes.descents[index] *= _POLICY_RATE * step.rate if index else value_rate
        weights.output_biases[first_unit + slopes.units[index]] += _STAGE_RATE * slopes.descents[index]
    kept = broadcast(np.float32(1 - step.rate * step.decay))
    for lane in range(0, width, LANES):
        hidden, change = load(scratch.hidden, lane), broadcast(np.float32(0))
        slowed = multiply(hidden, broadcast(_STAGE_RATE))
        for index in range(count):
            place = (first_unit + slopes.units[index]) * width + lane
            old, descent = load(weights.output_weights, place), broadcast(slopes.descents[index])
            change = add_product(change, old, descent)
            store(weights.output_weights, place, add_product(old, slowed, descent))
        change = where_positive(hidden, change)
        for pattern in range(PATTERNS):
            place = scratch.starts[position, pattern] + lane
            store(weights.rows, place, add_product(change, load(weights.rows, place), kept))
        place = stage * width + lane
        biases = load(weights.stage_biases, place)
        store(weights.stage_biases, place, add_product(biases, change, broadcast(_STAGE_RATE)))
