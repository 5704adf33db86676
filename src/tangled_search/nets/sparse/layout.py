"""A sparse network in float32: for learning, and for searches with weights that do not suit 16 bits.

The hidden layer is the sum of a row for each input bit that is set and a row for the stage of the game. Each unit is
clipped to [0, 1] and squared. The outputs are linear in those, and are for the player to move. The value is the sum of
two outputs, of which one serves the whole game and the other one stage.
"""

from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.arithmetic import quick_tanh
from tangled_search.core.compiled.bits import trailing_zeros
from tangled_search.core.compiled.kernels import inline
from tangled_search.core.compiled.lanes import LANES, add, add_product, aligned_zeros, broadcast, lane_sum, load, store
from tangled_search.games.rules import Rules
from tangled_search.nets.bit_inputs import STAGES, read_inputs, stage_of

# Indices of outputs. The first STAGES rows of weights are the stages'.
SHARED_VALUE, FIRST_STAGE_VALUE, FIRST_MOVE = 0, 1, 1 + STAGES
BLOCK = 4 * LANES  # Units that are summed at once, in registers.


class Layout(NamedTuple):
    width: int  # Padded to whole vectors with units that are always 0.
    staged_moves: int
    bounded: bool
    filled: bool
    starts: Array  # int32 [maps, movers, bits]: where each input's row starts.
    move_outputs: Array  # int32 [maps, movers, actions], or [maps, movers, 0] with no policy.


class Weights(NamedTuple):
    """Flat arrays."""

    rows: Array  # [stages + inputs, width]
    outputs: Array  # [outputs, width]
    biases: Array  # [outputs]


class Scratch(NamedTuple):
    inputs: Array  # uint64 [words]
    starts: Array  # int64 [1 + bits]: where each row that one example uses starts.
    moves: Array  # int32 [max_branching]
    clipped: Array  # float32 [width], as are the next two.
    hidden: Array
    change: Array  # Minus the loss's derivative by each unit.

    @staticmethod
    def allocate(layout: Layout, moves: Array) -> "Scratch":
        bits, layers = layout.starts.shape[2], (aligned_zeros(layout.width) for _ in range(3))
        return Scratch(np.zeros(bits // 64, np.uint64), np.zeros(1 + bits, np.int64), moves, *layers)


class FreshSums(NamedTuple):
    """An `InKernel` that sums every position afresh, since a running sum of floats would depend on earlier ones."""

    layout: Layout
    weights: Weights
    scratch: Scratch
    turn: Array  # int64 [1]: the latest position's mover.

    def position_value(self, rules: Rules, state: Array) -> float:
        layout, weights, scratch = self.layout, self.weights, self.scratch
        mover, stage = rules.mover(state), stage_of(rules, layout, state)
        self.turn[0] = mover
        read_inputs(rules, layout, state, scratch.inputs)
        fill_hidden(layout, weights, scratch, layout.starts[0, mover], stage)
        value = output_of(weights, scratch, SHARED_VALUE) + output_of(weights, scratch, FIRST_STAGE_VALUE + stage)
        value *= np.float32(1 - 2 * mover)
        return float(quick_tanh(value) if layout.bounded else value)

    def move_logit(self, move: int) -> float:
        return float(output_of(self.weights, self.scratch, self.layout.move_outputs[0, self.turn[0], move]))


@inline
def fill_hidden(layout: Layout, weights: Weights, scratch: Scratch, starts: Array, stage: int) -> int:
    """Compute the hidden layer, and return how many rows it used."""
    scratch.starts[0], used = stage * layout.width, 1
    for word in range(len(scratch.inputs)):
        left = scratch.inputs[word]
        while left:
            scratch.starts[np.uint64(used)] = starts[np.uint64(64 * word + trailing_zeros(left))]
            used, left = used + 1, left & (left - np.uint64(1))
    for lane in range(0, layout.width, BLOCK):
        a = b = c = d = broadcast(np.float32(0))
        for index in range(used):
            place = scratch.starts[index] + lane
            a, b = add(a, load(weights.rows, place)), add(b, load(weights.rows, place + LANES))
            c, d = add(c, load(weights.rows, place + 2 * LANES)), add(d, load(weights.rows, place + 3 * LANES))
        store(scratch.clipped, lane, a)
        store(scratch.clipped, lane + LANES, b)
        store(scratch.clipped, lane + 2 * LANES, c)
        store(scratch.clipped, lane + 3 * LANES, d)
    for unit in range(layout.width):
        scratch.clipped[unit] = clipped = min(max(scratch.clipped[unit], np.float32(0)), np.float32(1))
        scratch.hidden[unit], scratch.change[unit] = clipped * clipped, 0
    return used


@inline
def output_of(weights: Weights, scratch: Scratch, output: int) -> np.float32:
    width, total = len(scratch.hidden), broadcast(np.float32(0))
    for lane in range(0, width, LANES):
        total = add_product(total, load(scratch.hidden, lane), load(weights.outputs, output * width + lane))
    return lane_sum(total) + weights.biases[output]
