"""A local network in search. Each layer computes again only the cells that can see a changed input.

The layers' arithmetic is exact, so a value depends on its position alone.
"""

from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.arithmetic import quick_tanh
from tangled_search.core.compiled.bits import copy_words, trailing_zeros
from tangled_search.core.compiled.kernels import inline
from tangled_search.core.compiled.lanes import LANES, aligned_zeros
from tangled_search.core.compiled.tiles import QUAD, load_int_lanes, store_int_lanes
from tangled_search.games.rules import Rules
from tangled_search.nets.bit_inputs import read_child_inputs, read_inputs, stage_of
from tangled_search.nets.local.forward import Rounded, Scratch, compute_changed, fill_hidden, logit_of, output_of
from tangled_search.nets.local.layout import ONE, Layout, Weights

_MOVER, _READY, _IS_COMPUTED = range(3)
_NEITHER = -1
_CHILD = 2  # The boards after the movers'.


class Boards(NamedTuple):
    """An `InKernel`. It sees a position from the mover's side, so it keeps boards for each mover."""

    layout: Layout
    weights: Weights
    rounded: Rounded
    scratch: Scratch
    boards: Array  # uint8 [movers + 1, all the boards]
    shown: Array  # uint64 [movers, words]: the input bits that are on each mover's boards.
    parent: Array  # uint64 [words]: the parent's inputs.
    # int64: the latest position's mover, the mover whose boards show the parent, and for each mover whether its boards
    # have ever been computed.
    turns: Array

    @staticmethod
    def allocate(layout: Layout, weights: Weights, rounded: Rounded) -> "Boards":
        scratch, boards = Scratch.allocate(layout), aligned_zeros(3 * len(layout.empty), np.uint8).reshape(3, -1)
        boards[:], words = layout.empty, np.zeros((3, len(scratch.inputs)), np.uint64)
        return Boards(layout, weights, rounded, scratch, boards, words[:2], words[2], np.array([0, _NEITHER, 0, 0]))

    def position_value(self, rules: Rules, state: Array) -> float:
        mover = rules.mover(state)
        self.turns[_MOVER], self.turns[_READY] = mover, _NEITHER
        read_inputs(rules, self.layout, state, self.scratch.inputs)
        _show(self, mover, mover, self.scratch.inputs)
        return _value(self, mover, mover, stage_of(rules, self.layout, state))

    def move_logit(self, move: int) -> float:
        mover = np.uint64(self.turns[_MOVER])
        row = self.layout.move_rows[0, mover, np.uint64(move)]
        return float(logit_of(self.layout, self.weights, self.scratch, self.boards[mover], row[0], row[1]))

    def set_parent(self, rules: Rules, state: Array) -> None:
        read_inputs(rules, self.layout, state, self.parent)
        self.turns[_READY] = _NEITHER

    def child_value(self, rules: Rules, state: Array, move: int) -> float:
        mover, inputs = rules.mover(state), self.scratch.inputs
        if self.turns[_READY] != mover:
            self.turns[_READY] = mover
            _show(self, mover, mover, self.parent)
        read_child_inputs(rules, self.layout, state, move, self.parent, inputs)
        for place in range(0, len(self.layout.empty), QUAD * LANES):
            store_int_lanes(self.boards[_CHILD], place, load_int_lanes(self.boards[np.uint64(mover)], place))
        _show(self, mover, _CHILD, inputs)
        return _value(self, mover, _CHILD, stage_of(rules, self.layout, state))


@inline
def _show(network: Boards, mover: int, slot: int, inputs: Array) -> None:
    """Make boards number `slot`, which are the mover's or a copy of them, show `inputs`."""
    layout, boards, changed = network.layout, network.boards[slot], network.scratch.changed
    for word in range(len(changed)):
        changed[word] = np.uint64(0) if network.turns[_IS_COMPUTED + mover] else layout.reached[-1, word]
    for word in range(len(inputs)):
        left = inputs[word] ^ network.shown[mover, word]
        while left:
            bit, left = np.uint64(64 * word + trailing_zeros(left)), left & (left - np.uint64(1))
            boards[np.uint64(layout.bit_places[0, np.uint64(mover), bit])] ^= ONE
            reached = layout.reached[np.uint64(layout.bit_cells[np.uint64(mover), bit])]
            for index in range(len(changed)):
                changed[index] |= reached[index]
    compute_changed(layout, network.rounded, network.scratch, boards)
    if slot == mover:
        copy_words(inputs, network.shown[mover])
        network.turns[_IS_COMPUTED + mover] = True


@inline
def _value(network: Boards, mover: int, slot: int, stage: int) -> float:
    fill_hidden(network.layout, network.weights, network.scratch, network.boards[slot], stage)
    value = np.float32(1 - 2 * mover) * output_of(network.weights, network.scratch, 0)
    return float(quick_tanh(value) if network.layout.bounded else value)
