"""The state that the games on a square board share, for kernels.

It holds black's cells, then white's in as many words, then one status word. Rows run from the top, and the cell in
row r and column c is bit r · stride + c. A game has one stride for all its sizes, so that its shifts are constants.
"""

from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.arithmetic import quotient
from tangled_search.core.compiled.bits import trailing_zeros
from tangled_search.core.compiled.kernels import inline
from tangled_search.games.grid.bitboards import Bits, load, store

BLACK, WHITE = range(2)
SHARED_PLANES = 4  # Black's cells, white's, the empty ones, and a plane of ones if white is to move.

# The status word, from its lowest bit: the mover, whether the game is over, and then the moves played.
_OVER_BIT, _PLAYED_SHIFT = 1, 2


class GridRules(NamedTuple):
    """The rules that follow from the status word. Each game adds the rest."""

    size: int
    masks: Array  # uint64 [masks, words]: whichever sets of cells the game needs.

    def mover(self, state: Array) -> int:
        return status_mover(state)

    def moves_played(self, state: Array) -> int:
        return status_played(state)

    def is_over(self, state: Array) -> bool:
        return status_over(state)

    def outcome(self, state: Array) -> tuple[float, float]:
        """That of a game which only its winner can end, and whose score is its result."""
        result = 2.0 * status_mover(state) - 1.0
        return result, result


@inline
def load_side(state: Array, side: int, zero: Bits) -> Bits:
    words = len(state) >> 1
    return load(state, zero, side * words, words)


@inline
def store_side(state: Array, side: int, bits: Bits) -> None:
    words = len(state) >> 1
    store(bits, state, side * words, words)


@inline
def set_status(state: Array, side_to_move: int, played: int, over: bool) -> None:
    state[len(state) - 1] = side_to_move | (int(over) << _OVER_BIT) | (played << _PLAYED_SHIFT)


@inline
def status_mover(state: Array) -> int:
    return int(np.int64(state[len(state) - 1]) & 1)


@inline
def status_played(state: Array) -> int:
    return int(np.int64(state[len(state) - 1]) >> _PLAYED_SHIFT)


@inline
def status_over(state: Array) -> bool:
    return bool((np.int64(state[len(state) - 1]) >> _OVER_BIT) & 1)


@inline
def cell_of_bit(bit: int, size: int, stride: int) -> int:
    """Cells are numbered in reading order, with no gaps."""
    return bit - quotient(bit, stride) * (stride - size)


@inline
def bit_of_cell(cell: int, size: int, stride: int) -> int:
    return cell + quotient(cell, size) * (stride - size)


@inline
def list_cells(bits: Bits, size: int, stride: int, cells: Array) -> int:
    """Write the members of `bits` to the start of `cells`, and return their number."""
    count = 0
    while bits:
        cells[count] = cell_of_bit(trailing_zeros(bits), size, stride)
        count += 1
        bits &= bits - 1
    return count


@inline
def encode_shared_planes(state: Array, size: int, stride: int, features: Array) -> None:
    area, words = size * size, len(state) >> 1
    for row in range(size):
        for column in range(size):
            cell, bit = row * size + column, row * stride + column
            black = (np.int64(state[bit >> 6]) >> (bit & 63)) & 1
            white = (np.int64(state[words + (bit >> 6)]) >> (bit & 63)) & 1
            features[cell] = black
            features[area + cell] = white
            features[2 * area + cell] = 1 - black - white
            features[3 * area + cell] = status_mover(state)
