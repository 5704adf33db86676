"""A sparse network in search: 16-bit weights, and a hidden layer that is updated incrementally.

Only the rows of the input bits that differ from the previous position's are added or subtracted. Integer arithmetic
makes that exact, so a value depends on its position alone.

The sums have 32 bits, but rows are added in 16, which is quicker. No more than `span` rows and a stage's row are ever
added in one go, and `rounded` chooses `span` so that they come to at most 32,767 - 512 in size. So they cannot
overflow. Nor can they bring a sum from beyond 16 bits to between 0 and 512, the limits to which it is clipped. So
adding them to a saturated sum gives the same hidden layer.
"""

from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.arithmetic import quick_tanh
from tangled_search.core.compiled.bits import copy_words, count_bits, trailing_zeros
from tangled_search.core.compiled.kernels import inline
from tangled_search.core.compiled.lanes import aligned_zeros
from tangled_search.core.compiled.shorts import (
    SHORTS,
    add_multiple,
    add_saturating,
    add_widened,
    clipped_square,
    dot,
    load_ints,
    load_shorts,
    saturated,
    store_ints,
    store_shorts,
    zero_shorts,
)
from tangled_search.games.rules import Rules
from tangled_search.nets.bit_inputs import STAGES, read_child_inputs, read_inputs, stage_of
from tangled_search.nets.sparse.layout import FIRST_MOVE, FIRST_STAGE_VALUE, SHARED_VALUE, Layout, Weights

# The integers that stand for 1. `clipped_square` fixes the first two.
_ROW_ONE, _HIDDEN_ONE, _OUTPUT_ONE = 512, 1024, 1024
_LARGEST_SHORT, _LARGEST_INT = 2**15 - 1, 2**31 - 1
_LARGEST_OUTPUT = 2**14 - 1  # So that a dot product of one vector fits in 32 bits.
_FEWEST_STEPS = 8  # If the largest weight of a layer is a smaller integer, rounding leaves too little of the layer.
_OUTPUT_UNIT = np.float32(1 / (_HIDDEN_ONE * _OUTPUT_ONE))
_MOVER, _READY = range(2)
_NEITHER = -1
_SPARE = 2  # The sum after the movers', for a child that differs from its parent in more than `span` rows.
_ONE = np.uint64(1)


class Rounded(NamedTuple):
    rows: Array  # int16, as are the outputs. The shared value output is added into each stage's own.
    outputs: Array
    biases: Array  # float32
    span: int  # How many rows may be added in 16 bits. At least 1.


def rounded(layout: Layout, weights: Weights) -> Rounded | None:
    """The weights as 16-bit integers, or None if they are too large or too small for that."""
    outputs, biases = weights.outputs.reshape(-1, layout.width).copy(), weights.biases.copy()
    for each in (outputs, biases):
        each[FIRST_STAGE_VALUE:FIRST_MOVE] += each[SHARED_VALUE]
    stage_size, row_size = (_largest(_ROW_ONE, part) for part in np.split(weights.rows, [STAGES * layout.width]))
    room = _LARGEST_SHORT - _ROW_ONE - stage_size
    if not (
        _FEWEST_STEPS <= row_size <= min(room, _LARGEST_INT / layout.starts.shape[2])
        and _FEWEST_STEPS <= _largest(_OUTPUT_ONE, outputs) <= _LARGEST_OUTPUT
    ):
        return None
    rows, short_outputs = aligned_zeros(weights.rows.size, np.int16), aligned_zeros(outputs.size, np.int16)
    rows[:], short_outputs[:] = np.rint(_ROW_ONE * weights.rows), np.rint(_OUTPUT_ONE * outputs.ravel())
    return Rounded(rows, short_outputs, biases, int(room // row_size))


def _largest(one: int, weights: Array) -> float:
    """The largest size among `weights`, rounded on a scale where `one` stands for 1. NaN if any of them is."""
    return float(np.rint(one * float(np.abs(weights).max())))


class Sums(NamedTuple):
    """An `InKernel`. A bit's row depends on who is to move, so it keeps one sum for each mover."""

    layout: Layout
    weights: Rounded
    sums: Array  # int32 [(movers + 1) · width]
    short_sums: Array  # int16: the same, saturated.
    summed: Array  # uint64 [movers, words]: the input bits whose rows are in `sums`.
    parent: Array  # uint64 [words]: the parent's inputs.
    inputs: Array  # uint64 [words]: the inputs of the position that is being valued.
    differences: Array  # uint64 [words]
    changes: Array  # int32 [bits, 2]: where a row starts, and 1 to add it or -1 to take it away.
    hidden: Array  # int16 [width]
    turns: Array  # int64 [2]: the latest position's mover, and the mover whose sum holds the parent's inputs.

    @staticmethod
    def allocate(layout: Layout, weights: Rounded) -> "Sums":
        width, bits = layout.width, layout.starts.shape[2]
        words = np.zeros((5, bits // 64), np.uint64)
        sums, short_sums = aligned_zeros(3 * width, np.int32), aligned_zeros(3 * width, np.int16)
        hidden, changes, turns = aligned_zeros(width, np.int16), np.empty((bits, 2), np.int32), np.full(2, _NEITHER)
        return Sums(layout, weights, sums, short_sums, words[:2], words[2], words[3], words[4], changes, hidden, turns)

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

    def set_parent(self, rules: Rules, state: Array) -> None:
        read_inputs(rules, self.layout, state, self.parent)
        self.turns[_READY] = _NEITHER

    def child_value(self, rules: Rules, state: Array, move: int) -> float:
        mover = rules.mover(state)
        if self.turns[_READY] != mover:
            self.turns[_READY] = mover
            _bring_up_to(self, mover, self.parent)
        read_child_inputs(rules, self.layout, state, move, self.parent, self.inputs)
        return _value(self, mover, stage_of(rules, self.layout, state), _list_changes(self, mover, self.inputs))


@inline
def _list_changes(network: Sums, mover: int, inputs: Array) -> int:
    """List the rows that differ between `inputs` and the mover's sum, and return their count.

    One loop takes the bits of up to 64 words, since the end of a loop for each word would be a mispredicted branch.
    The bits are counted first, so that the processor knows early where that loop ends.
    """
    count, starts, differences = np.uint64(0), network.layout.starts[0, mover], network.differences
    for first in range(0, len(inputs), 64):
        words, bits = np.uint64(0), 0
        for offset in range(min(len(inputs) - first, 64)):
            word = np.uint64(first + offset)
            differences[word] = inputs[word] ^ network.summed[np.uint64(mover), word]
            words |= np.uint64(differences[word] != 0) << np.uint64(offset)
            bits += count_bits(differences[word])
        for _ in range(bits):
            word = np.uint64(first + trailing_zeros(words))
            bit = np.uint64(trailing_zeros(differences[word]))
            network.changes[count, 0] = starts[np.uint64(64) * word + bit]
            network.changes[count, 1] = 2 * np.int64((inputs[word] >> bit) & _ONE) - 1
            differences[word] &= differences[word] - _ONE
            count, words = count + _ONE, words & (words - np.uint64(differences[word] == 0))
    return int(np.int64(count))


@inline
def _add_changes(network: Sums, shorts: object, lane: int, first: int, end: int) -> object:
    for index in range(first, end):
        change = network.changes[np.uint64(index)]
        shorts = add_multiple(shorts, load_shorts(network.weights.rows, change[0] + lane), np.int16(change[1]))
    return shorts


@inline
def _change_sum(network: Sums, source: int, target: int, count: int) -> None:
    """Make sum number `target` from sum number `source` and the first `count` listed changes."""
    width, first = network.layout.width, 0
    while first < count:
        end = min(first + network.weights.span, count)
        for lane in range(0, width, SHORTS):
            change = _add_changes(network, zero_shorts(), lane, first, end)
            total = add_widened(load_ints(network.sums, source * width + lane), change)
            store_ints(network.sums, target * width + lane, total)
            store_shorts(network.short_sums, target * width + lane, saturated(total))
        source, first = target, end


@inline
def _bring_up_to(network: Sums, mover: int, inputs: Array) -> None:
    _change_sum(network, mover, mover, _list_changes(network, mover, inputs))
    copy_words(inputs, network.summed[mover])


@inline
def _value(network: Sums, mover: int, stage: int, changes: int) -> float:
    """The first player's value, from the mover's sum with the first `changes` listed changes applied."""
    weights, width, output, total = network.weights, network.layout.width, FIRST_STAGE_VALUE + stage, 0
    source, excess = mover, 0
    if changes > weights.span:
        source, excess = _SPARE, changes - weights.span
        _change_sum(network, mover, _SPARE, excess)
    for lane in range(0, width, SHORTS):
        rest = _add_changes(network, load_shorts(weights.rows, stage * width + lane), lane, excess, changes)
        hidden = clipped_square(add_saturating(load_shorts(network.short_sums, source * width + lane), rest))
        store_shorts(network.hidden, lane, hidden)
        total += dot(hidden, load_shorts(weights.outputs, output * width + lane))
    value = np.float32(1 - 2 * mover) * (np.float32(total) * _OUTPUT_UNIT + weights.biases[output])
    return float(quick_tanh(value) if network.layout.bounded else value)
