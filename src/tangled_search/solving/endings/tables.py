"""The hash tables of a search to the end. Both compare whole states, so a hash collision changes no value."""

import math
from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.bits import copy_words, same_words, table_hash
from tangled_search.core.compiled.kernels import inline, kernel
from tangled_search.games.openings import NO_MOVE

NO_ROW = -1
GROWTH = 4  # A full table is copied to one that is this many times as large.
LOWER, UPPER = range(2)
# The move that reaches the mover's bound, the positions searched, and the stamp of the last test that left it open.
MOVE, WORK, STAMP = range(4, 7)
_HEADER_WORDS = 4
_MOST_WORK = 2**31 - 1


class Bounds(NamedTuple):
    """The transposition table: proven bounds on unfinished positions. The arrays are three views of the same rows.

    A position hashes to a pair of rows. The first keeps the position that took more work, and the second the latest.
    """

    used: Array  # int64 [1]: the number of rows in use.
    words: Array  # uint64 [rows, header + words]: the state follows the header. The rows number a power of two.
    values: Array  # float64: LOWER and UPPER.
    notes: Array  # int32: MOVE, WORK and STAMP. A row with no WORK is free.

    @staticmethod
    def allocate(rows: int, words: int) -> "Bounds":
        memory = np.zeros((rows, _HEADER_WORDS + words), np.uint64)
        return Bounds(np.zeros(1, np.int64), memory, memory.view(np.float64), memory.view(np.int32))

    def enlarged(self) -> "Bounds":
        larger = Bounds.allocate(GROWTH * len(self.words), self.words.shape[1] - _HEADER_WORDS)
        _copy_bounds(self, larger)
        return larger


@inline
def _pair(bounds: Bounds, state: Array) -> int:
    return int(np.int64(table_hash(state)) & (len(bounds.words) - 2))


@inline
def find_bounds(bounds: Bounds, state: Array) -> int:
    first = _pair(bounds, state)
    for row in range(first, first + 2):
        if bounds.notes[row, WORK] and same_words(state, bounds.words[row, _HEADER_WORDS:]):
            return row
    return NO_ROW


@inline
def claim_bounds(bounds: Bounds, state: Array, work: int) -> int:
    """The row of `state`, with `work` added to it. A new row has infinite bounds."""
    row = find_bounds(bounds, state)
    if row == NO_ROW:
        row = _pair(bounds, state)
        bounds.used[0] += not (bounds.notes[row, WORK] and bounds.notes[row + 1, WORK])
        if bounds.notes[row, WORK] > work:
            row += 1
        elif bounds.notes[row, WORK]:
            copy_words(bounds.words[row], bounds.words[row + 1])
        copy_words(state, bounds.words[row, _HEADER_WORDS:])
        bounds.values[row, LOWER], bounds.values[row, UPPER] = -math.inf, math.inf
        bounds.notes[row, MOVE], bounds.notes[row, WORK], bounds.notes[row, STAMP] = NO_MOVE, 0, 0
    bounds.notes[row, WORK] = min(bounds.notes[row, WORK] + work, _MOST_WORK)
    return row


@kernel
def _copy_bounds(source: Bounds, target: Bounds) -> None:
    for row in range(len(source.words)):
        if source.notes[row, WORK]:
            new = claim_bounds(target, source.words[row, _HEADER_WORDS:], int(np.int64(source.notes[row, WORK])))
            copy_words(source.words[row], target.words[new])


class Judged(NamedTuple):
    """The finished games that only a referee can value, in the order in which they were wanted. None is forgotten."""

    size: Array  # int64 [1]
    slots: Array  # int32 [2 · capacity]: an open-addressed index of the rows below. Its length is a power of two.
    states: Array  # uint64 [capacity, words]
    values: Array  # float64 [capacity]: NaN until the referee has answered.

    @staticmethod
    def allocate(capacity: int, words: int) -> "Judged":
        slots = np.full(2 * capacity, NO_ROW, np.int32)
        return Judged(np.zeros(1, np.int64), slots, np.empty((capacity, words), np.uint64), np.full(capacity, np.nan))

    def enlarged(self) -> "Judged":
        larger = Judged.allocate(GROWTH * len(self.states), self.states.shape[1])
        _copy_judged(self, larger)
        return larger


@inline
def _slot(judged: Judged, state: Array) -> int:
    """The slot that holds `state`, or the free one in which it belongs."""
    last = len(judged.slots) - 1
    slot = int(np.int64(table_hash(state)) & last)
    while judged.slots[slot] != NO_ROW:
        if same_words(state, judged.states[judged.slots[slot]]):
            break
        slot = (slot + 1) & last
    return slot


@inline
def judged_value(judged: Judged, state: Array) -> float:
    row = judged.slots[_slot(judged, state)]
    return math.nan if row == NO_ROW else float(judged.values[row])


@inline
def want_judged(judged: Judged, state: Array) -> None:
    """Add a finished game for the referee to value, unless it is listed. There must be room for one more."""
    slot = _slot(judged, state)
    if judged.slots[slot] == NO_ROW:
        judged.slots[slot] = judged.size[0]
        copy_words(state, judged.states[judged.size[0]])
        judged.size[0] += 1


@kernel
def _copy_judged(source: Judged, target: Judged) -> None:
    for row in range(source.size[0]):
        want_judged(target, source.states[row])
        target.values[row] = source.values[row]
