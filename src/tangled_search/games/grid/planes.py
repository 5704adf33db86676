"""A sparse network's inputs on a board: sets of cells, called planes, as the mover sees them.

Plane p of side s is the bitboard number 2p + s. So the state's own words are plane 0, the stones.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.kernels import inline
from tangled_search.games.base import SparseInputs
from tangled_search.games.grid.bitboards import WORD_BITS, Bits, load, store


class Mirror(NamedTuple):
    """A rotation or a reflection. Each field says where a cell, a plane of sparse inputs or a plane of moves goes."""

    cells: Array  # int [rows, columns], such as `game.cell_numbers[::-1]`.
    planes: Sequence[int] = ()  # Empty if each stays as it is.
    move_planes: Sequence[int] = (0,)


def rectangle_turns(cells: Array) -> list[Array]:
    """`cells` under each turn and reflection that keeps its shape, the identity first."""
    images = (np.rot90(face, turns) for face in (cells, cells.T) for turns in range(4))
    return [image for image in images if image.shape == cells.shape]


def plane_inputs(
    cell_bits: Array,
    words: int,
    planes: int,
    actions: int,
    symmetries: Sequence[Mirror],
    for_second: Mirror,
    state_planes: int = 1,
) -> SparseInputs:
    """`cell_bits` is each cell's bit in a bitboard of `words`. `for_second` shows that player's view as the first's.

    The first `state_planes` planes are the state's own. Among them, only the plane of stones has one bitboard a side.
    """
    area = cell_bits.size
    rows = np.zeros((len(symmetries), 2, planes, 2, words * WORD_BITS), np.int32)
    move_rows = np.tile(np.arange(actions), (len(symmetries), 2, 1))
    for number, symmetry in enumerate(symmetries):
        for mover, mirrors in enumerate(([symmetry], [for_second, symmetry])):
            cells, order, move_order = np.arange(area), np.arange(planes), np.arange(len(symmetry.move_planes))
            for mirror in mirrors:
                cells, move_order = mirror.cells.ravel()[cells], np.array(mirror.move_planes)[move_order]
                order = np.array(mirror.planes or range(planes))[order]
            boards = 2 * order[:, None] + [mover, 1 - mover]
            boards[1:state_planes].sort()
            rows[number, mover][..., cell_bits.ravel()] = area * boards[..., None] + cells
            move_rows[number, mover, : area * len(move_order)] = (area * move_order[:, None] + cells).ravel()
    filled_words = 2 * planes * words if planes > state_planes else 0
    return SparseInputs(rows.reshape(len(symmetries), 2, -1), move_rows, filled_words, planes=2 * planes)


@inline
def load_plane(inputs: Array, plane: int, side: int, words: int, zero: Bits) -> Bits:
    """Read what `store_plane` wrote, into an integer as wide as `zero`."""
    return load(inputs, zero, (2 * plane + side) * words, words)


@inline
def store_plane(inputs: Array, plane: int, side: int, words: int, bits: Bits) -> None:
    """Write one side's bitboard of `words` words into a plane of sparse inputs."""
    store(bits, inputs, (2 * plane + side) * words, words)
