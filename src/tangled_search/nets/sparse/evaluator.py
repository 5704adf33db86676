"""A sparse network in search: 16-bit weights, and a hidden layer that is updated incrementally.

Only the rows of the input bits that differ from the previous position's are added or subtracted. Integer arithmetic
makes that exact, so a value depends on its position alone.
"""

from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.arithmetic import quick_tanh
from tangled_search.core.compiled.bits import copy_words, trailing_zeros
from tangled_search.core.compiled.kernels import inline
from tangled_search.core.compiled.lanes import aligned_zeros
from tangled_search.core.compiled.shorts import SHORTS, add_multiple, clipped_square, dot, load_shorts, store_shorts
from tangled_search.games.rules import Rules, update_inputs
from tangled_search.nets.sparse.layout import (
    FIRST_MOVE,
    FIRST_STAGE_VALUE,
    SHARED_VALUE,
    Layout,
    Weights,
    read_inputs,
    stage_of,
)

# The integers that stand for 1. `clipped_square` fixes the first two.
_ROW_ONE, _HIDDEN_ONE, _OUTPUT_ONE = 512, 1024, 1024
_LARGEST_WEIGHT = 2**14 - 1  # So that a dot product of one vector fits in 32 bits.
_OUTPUT_UNIT = np.float32(1 / (_HIDDEN_ONE * _OUTPUT_ONE))
_MOVER, _READY = range(2)
_NEITHER = -1
_ONE = np.uint64(1)


def rounded(layout: Layout, weights: Weights) -> Weights:
    """The weights as 16-bit integers, with the shared value output added into each stage's own."""
    outputs, biases = weights.outputs.reshape(-1, layout.width).copy(), weights.biases.copy()
    for each in (outputs, biases):
        each[FIRST_STAGE_VALUE:FIRST_MOVE] += each[SHARED_VALUE]
    result = Weights(aligned_zeros(weights.rows.size, np.int16), aligned_zeros(outputs.size, np.int16), biases)
    for target, scaled in ((result.rows, _ROW_ONE * weights.rows), (result.outputs, _OUTPUT_ONE * outputs.ravel())):
        target[:] = np.rint(scaled).clip(-_LARGEST_WEIGHT, _LARGEST_WEIGHT)
    return result


class Sums(NamedTuple):
    """An `InKernel`. A bit's row depends on who is to move, so it keeps one sum for each mover."""

    layout: Layout
    weights: Weights
    sums: Array  # int16 [movers · width]
    summed: Array  # uint64 [movers, words]: the input bits whose rows are in `sums`.
    parent: Array  # uint64 [words]: the parent's inputs.
    inputs: Array  # uint64 [words]: the inputs of the position that is being valued.
    differences: Array  # uint64 [words]
    changes: Array  # int32 [bits, 2]: where a row starts, and 1 to add it or -1 to take it away.
    hidden: Array  # int16 [width]
    turns: Array  # int64 [2]: the latest position's mover, and the mover whose sum holds the parent's inputs.

    @staticmethod
    def allocate(layout: Layout, weights: Weights) -> "Sums":
        """`weights` must come from `rounded`."""
        width, bits = layout.width, layout.starts.shape[2]
        words = np.zeros((5, bits // 64), np.uint64)
        sums, hidden = aligned_zeros(2 * width, np.int16), aligned_zeros(width, np.int16)
        changes, turns = np.empty((bits, 2), np.int32), np.full(2, _NEITHER)
        return Sums(layout, weights, sums, words[:2], words[2], words[3], words[4], changes, hidden, turns)

    def position_value(self, rules: Rules, state: Array) -> float:
        mover = rules.mover(state)
        self.turns[_MOVER], self.turns[_READY] = mover, _NEITHER
        read_inputs(rules, self.layout, state, self.inputs)
        _bring_up_to(self, mover, self.inputs)
        return _value(self, mover, stage_of(rules, self.layout, state), 0)

    def move_logit(self, move: int) -> float:
        width, output = self.layout.width, self.layout.move_outputs[0, np.uint64(self.turns[_MOVER]), np.uint64(move)]
        total = dot(load_shorts(self.hidden, 0), load_shorts(self.weights.outputs, output * width))
        for lane in range(SHORTS, width, SHORTS):
            total += dot(load_shorts(self.hidden, lane), load_shorts(self.weights.outputs, output * width + lane))
        return np.float32(total) * _OUTPUT_UNIT + self.weights.biases[np.uint64(output)]

    def rounds_priors(self) -> bool:
        return True

    def set_parent(self, rules: Rules, state: Array) -> None:
        read_inputs(rules, self.layout, state, self.parent)
        self.turns[_READY] = _NEITHER

    def child_value(self, rules: Rules, state: Array, move: int) -> float:
        mover = rules.mover(state)
        if self.turns[_READY] != mover:
            self.turns[_READY] = mover
            _bring_up_to(self, mover, self.parent)
        if self.layout.filled:
            copy_words(self.parent, self.inputs)
            update_inputs(rules, state, move, self.inputs)
        else:
            copy_words(state[: len(self.inputs)], self.inputs)
        return _value(self, mover, stage_of(rules, self.layout, state), _list_changes(self, mover, self.inputs))


@inline
def _list_changes(network: Sums, mover: int, inputs: Array) -> int:
    """List the rows that differ between `inputs` and the mover's sum, and return their count.

    One loop takes the bits of up to 64 words, since the end of a loop for each word would be a mispredicted branch.
    """
    count, starts, differences = np.uint64(0), network.layout.starts[0, mover], network.differences
    for first in range(0, len(inputs), 64):
        words = np.uint64(0)
        for offset in range(min(len(inputs) - first, 64)):
            word = np.uint64(first + offset)
            differences[word] = inputs[word] ^ network.summed[np.uint64(mover), word]
            words |= np.uint64(differences[word] != 0) << np.uint64(offset)
        while words:
            word = np.uint64(first + trailing_zeros(words))
            bit = np.uint64(trailing_zeros(differences[word]))
            network.changes[count, 0] = starts[np.uint64(64) * word + bit]
            network.changes[count, 1] = 2 * np.int64((inputs[word] >> bit) & _ONE) - 1
            differences[word] &= differences[word] - _ONE
            count, words = count + _ONE, words & (words - np.uint64(differences[word] == 0))
    return int(np.int64(count))


@inline
def _changed_sum(network: Sums, mover: int, lane: int, count: int) -> object:
    total = load_shorts(network.sums, mover * network.layout.width + lane)
    for index in range(count):
        row = load_shorts(network.weights.rows, network.changes[index, 0] + lane)
        total = add_multiple(total, row, np.int16(network.changes[index, 1]))
    return total


@inline
def _bring_up_to(network: Sums, mover: int, inputs: Array) -> None:
    count, width = _list_changes(network, mover, inputs), network.layout.width
    for lane in range(0, width, SHORTS):
        store_shorts(network.sums, mover * width + lane, _changed_sum(network, mover, lane, count))
    copy_words(inputs, network.summed[mover])


@inline
def _value(network: Sums, mover: int, stage: int, changes: int) -> float:
    """The first player's value, from the mover's sum with the first `changes` listed changes applied."""
    weights, width, output, total = network.weights, network.layout.width, FIRST_STAGE_VALUE + stage, 0
    for lane in range(0, width, SHORTS):
        stage_row = load_shorts(weights.rows, stage * width + lane)
        hidden = clipped_square(add_multiple(_changed_sum(network, mover, lane, changes), stage_row, np.int16(1)))
        store_shorts(network.hidden, lane, hidden)
        total += dot(hidden, load_shorts(weights.outputs, output * width + lane))
    value = np.float32(1 - 2 * mover) * (np.float32(total) * _OUTPUT_UNIT + weights.biases[output])
    return float(quick_tanh(value) if network.layout.bounded else value)
