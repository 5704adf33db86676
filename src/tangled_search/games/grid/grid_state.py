"""The state that the board games share, for kernels.

It holds the first player's cells, the second's in as many words, whatever else the game needs, and last a status word.
Rows run from the top, and the cell in row r and column c is bit r · stride + c. A class of rules has one stride for all
its sizes, so that its shifts are constants.
"""

from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.arithmetic import quotient
from tangled_search.core.compiled.bits import trailing_zeros
from tangled_search.core.compiled.kernels import inline
from tangled_search.games.grid.bitboards import Bits

FIRST, SECOND = BLACK, WHITE = range(2)  # BLACK and WHITE are for the games in which black moves first.
SHARED_PLANES = 4  # Each player's cells, the empty ones, and a plane of ones if the second player is to move.

# The status word, from its lowest bit: the mover, whether the game is over, and then the moves played.
_OVER_BIT, _PLAYED_SHIFT = 1, 2
_ONE = np.uint64(1)


class GridRules(NamedTuple):
    """The rules of a `GridGame` that follow from its status word. Add `legal_moves`, `play` and `encode`.

    A state holds the first player's bitboard, the second's, any further words, and last the status word, which `play`
    writes with `set_status`. For other fields, derive from a NamedTuple of your own and then from this class.
    """

    size: int  # Columns.
    masks: Array  # uint64 [masks, words]: whichever sets of cells the game needs.
    variant: bool = False  # Whether the game's one optional rule applies.

    def mover(self, state: Array) -> int:
        return int(np.int64(state[len(state) - 1]) & 1)

    def moves_played(self, state: Array) -> int:
        return int(np.int64(state[len(state) - 1]) >> _PLAYED_SHIFT)

    def is_over(self, state: Array) -> bool:
        return bool((np.int64(state[len(state) - 1]) >> _OVER_BIT) & 1)

    def outcome(self, state: Array) -> tuple[float, float]:
        """The default outcome: whoever made the last move wins, and the score is the result."""
        result = 2.0 * self.mover(state) - 1.0
        return result, result


@inline
def set_status(state: Array, side_to_move: int, played: int, over: bool) -> None:
    """Write the last word of a state, which `GridRules` reads."""
    state[len(state) - 1] = side_to_move | (int(over) << _OVER_BIT) | (played << _PLAYED_SHIFT)


@inline
def cell_of_bit(bit: int, size: int, stride: int) -> int:
    """Cells are numbered in reading order, with no gaps. A row has `size` cells and `stride` bits."""
    return bit - quotient(bit, stride) * (stride - size)


@inline
def bit_of_cell(cell: int, size: int, stride: int) -> int:
    """The inverse of `cell_of_bit`."""
    return cell + quotient(cell, size) * (stride - size)


@inline
def list_cells(bits: Bits, size: int, stride: int, moves: Array, count: int = 0, first_move: int = 0) -> int:
    """Add the move `first_move` + cell for each member of `bits` to the `count` in `moves`. Returns the new count."""
    while bits:
        moves[count] = first_move + cell_of_bit(trailing_zeros(bits), size, stride)
        count += 1
        bits &= bits - _ONE
    return count


@inline
def encode_plane(bits: Bits, size: int, stride: int, plane: Array) -> None:
    """Set `plane[cell]` to 1 for each member of `bits`."""
    while bits:
        plane[cell_of_bit(trailing_zeros(bits), size, stride)] = 1
        bits &= bits - _ONE


@inline
def encode_shared_planes(rules: GridRules, state: Array, words: int, area: int, stride: int, features: Array) -> None:
    """Write the first four planes of features. A bitboard has `words` words, and the board has `area` cells."""
    for cell in range(area):
        bit = bit_of_cell(cell, rules.size, stride)
        first = (np.int64(state[bit >> 6]) >> (bit & 63)) & 1
        second = (np.int64(state[words + (bit >> 6)]) >> (bit & 63)) & 1
        features[cell] = first
        features[area + cell] = second
        features[2 * area + cell] = 1 - first - second
        features[3 * area + cell] = rules.mover(state)
