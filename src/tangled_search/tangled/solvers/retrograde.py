"""Backward solves of games in which two players take turns to fill any empty slot with one of three symbols.

A position is a base-4 number with one digit for each slot, 0 if it is empty. Every move raises the number, so one pass
from the top down meets each position after all its children. A full position's score is in `table` at the base-3
number whose digits are its own less one.
"""

import numpy as np

from tangled_search.core.arrays import Array, read_only
from tangled_search.core.compiled.bits import trailing_zeros
from tangled_search.core.compiled.kernels import inline, kernel

_SLOTS_PER_WORD = 3  # The 64 bits of a word are the positions that differ in the three lowest digits.
_ONE = np.uint64(1)


def threshold_words(slots: int) -> int:
    return 4 ** max(slots - _SLOTS_PER_WORD, 0)


def solve_threshold(table: Array, slots: int, threshold: int, plane: Array) -> None:
    """Solve the game in which the first player wants a score above `threshold`, and the second wants to prevent it.

    Overwrites `plane`, uint64 [threshold_words], with one bit for each position: set if the mover wins that game.
    With an empty `table`, the bits that `plane` already holds are kept.
    """
    inner = min(slots, _SLOTS_PER_WORD)
    empty = (np.arange(4**inner)[:, None] >> 2 * np.arange(inner)) & 3 == 0  # [bits, inner slots]
    bit_values = _ONE << np.arange(4**inner, dtype=np.uint64)
    empty_counts = empty.sum(axis=1)
    # masks[k, s]: the bits whose positions have k + 1 empty inner slots, slot s among them.
    masks = np.array(
        [[bit_values[(empty_counts == k + 1) & empty[:, s]].sum() for s in range(inner)] for k in range(inner)],
        np.uint64,
    )
    full = bit_values[empty_counts == 0]
    _solve_threshold(read_only(table, np.int32), slots, threshold, masks, full, np.asarray(plane))


def spread_wins(slots: int, plane: Array) -> None:
    """Solve a game that has other moves too. `plane` starts with a bit set wherever the mover wins without filling a
    slot, and ends with one set wherever the mover wins at all."""
    solve_threshold(np.empty(0, np.int32), slots, 0, plane)


def filled_masks(slots: int) -> tuple[Array, Array]:
    """Two planes: the positions with an even number of slots filled, and the positions with every slot filled."""
    filled = np.zeros(1, np.uint8)
    for _ in range(slots):
        filled = np.concatenate([filled, np.tile(filled + 1, 3)])
    filled = np.resize(filled, 64 * threshold_words(slots))
    even, full = (np.packbits(bits, bitorder="little").view("<u8") for bits in (filled % 2 == 0, filled == slots))
    return even, full


def read_threshold(plane: Array, positions: Array, movers: Array) -> Array:
    """bool: whether the first player can force a score above the threshold, from each of `positions`."""
    bits = (plane[positions >> np.uint64(6)] >> (positions & np.uint64(63))) & _ONE
    return bits.astype(np.int64) != movers


def solve_scores(table: Array, slots: int, first_mover: int) -> Array:
    """int32 [4^slots]: the score that the mover can force in each position, from the mover's own side."""
    scores = np.empty(4**slots, np.int32)
    _solve_scores(read_only(table, np.int32), slots, 1 - 2 * ((first_mover + slots) % 2), scores)
    return scores


@inline
def _empty_slots(position: int, slots: int) -> np.uint64:
    """The low bit of each digit that is 0."""
    return np.uint64(~(position | (position >> 1)) & 0x5555555555555555 & ((1 << 2 * slots) - 1))


@inline
def _table_index(position: int, slots: int) -> int:
    index = 0
    for slot in range(slots - 1, -1, -1):
        index = 3 * index + ((position >> 2 * slot) & 3) - 1
    return index


@kernel
def _solve_threshold(table: Array, slots: int, threshold: int, masks: Array, full_bits: Array, plane: Array) -> None:
    outer = slots - len(masks)
    for index in range(len(plane) - 1, -1, -1):
        # The mover wins if, in some child, the opponent does not.
        word = np.uint64(0) if len(table) else plane[index]
        empty = _empty_slots(index, outer)
        if not empty and len(table):
            first = _table_index(index, outer) * len(full_bits)
            for offset in range(len(full_bits)):
                if (table[first + offset] > threshold) == (slots % 2 == 0):
                    word |= full_bits[offset]
        while empty:
            step = 1 << trailing_zeros(empty)
            word |= ~(plane[index + step] & plane[index + 2 * step] & plane[index + 3 * step])
            empty &= empty - _ONE
        for layer in range(len(masks)):
            for slot in range(len(masks)):
                shift = np.uint64(1 << 2 * slot)
                children = (word >> shift) & (word >> (shift + shift)) & (word >> (shift + shift + shift))
                word |= ~children & masks[layer, slot]
        plane[index] = word


@kernel
def _solve_scores(table: Array, slots: int, last_sign: int, scores: Array) -> None:
    for position in range(len(scores) - 1, -1, -1):
        empty = _empty_slots(position, slots)
        if not empty:
            scores[position] = last_sign * table[_table_index(position, slots)]
            continue
        lowest = 2**31 - 1
        while empty:
            step = 1 << trailing_zeros(empty)
            lowest = min(lowest, scores[position + step], scores[position + 2 * step], scores[position + 3 * step])
            empty &= empty - _ONE
        scores[position] = -lowest
