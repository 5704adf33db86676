"""Hex's inputs for a sparse network: for each side and each of its edges, the cells that are linked to that edge.

A cell that is empty or the side's own is *near* if it lies on the edge or touches a linked stone. It is *linked* if it
is near, or touches two empty near cells that touch each other. That takes in bridges, since the other side can fill
only one of the two. The edge's own cells are left out of the inputs, because the stones show them.
"""

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.kernels import inline
from tangled_search.games.grid.bitboards import Bits, load, zero_128, zero_192
from tangled_search.games.grid.hex_cells import BOARD, around, touching_two
from tangled_search.games.grid.planes import load_plane, store_plane

_STONES, _LINKS = 0, 1  # The links have a plane for each edge.
HALF_TURN = (0, 2, 1)  # Where each plane goes when the board is turned round.


@inline
def fill(masks: Array, state: Array, inputs: Array) -> None:
    if masks.shape[1] == 2:
        _fill(masks, state, inputs, 2, zero_128())
    else:
        _fill(masks, state, inputs, masks.shape[1], zero_192())


@inline
def update(masks: Array, side: int, bit: int, inputs: Array) -> None:
    if masks.shape[1] == 2:
        _update(masks, side, bit, inputs, 2, zero_128())
    else:
        _update(masks, side, bit, inputs, masks.shape[1], zero_192())


@inline
def _fill(masks: Array, state: Array, inputs: Array, words: int, zero: Bits) -> None:
    black, white = load_plane(state, _STONES, 0, words, zero), load_plane(state, _STONES, 1, words, zero)
    empty = load(masks[BOARD], zero, 0, words) ^ black ^ white
    for number in range(4):
        side, end, edge = number >> 1, number & 1, load(masks[number], zero, 0, words)
        own = white if side else black
        store_plane(inputs, _STONES, side, words, own)
        store_plane(inputs, _LINKS + end, side, words, _links(own & edge, edge, own, empty))


@inline
def _links(stones: Bits, edge: Bits, own: Bits, empty: Bits) -> Bits:
    while True:
        near = around(stones) | edge
        reached = near | touching_two(near & empty)
        if not (reached & own) ^ stones:
            return reached & (own | empty) & ~edge
        stones = reached & own


@inline
def _update(masks: Array, side: int, bit: int, inputs: Array, words: int, zero: Bits) -> None:
    stone = (zero | 1) << bit
    own, other = (
        load_plane(inputs, _STONES, side, words, zero) | stone,
        load_plane(inputs, _STONES, 1 - side, words, zero),
    )
    empty = load(masks[BOARD], zero, 0, words) ^ own ^ other
    store_plane(inputs, _STONES, side, words, own)
    for end in range(2):
        edge = load(masks[2 * side + end], zero, 0, words)
        linked = load_plane(inputs, _LINKS + end, side, words, zero) | edge
        if linked & stone:
            store_plane(inputs, _LINKS + end, side, words, _links(linked & own, edge, own, empty))
        edge = load(masks[2 - 2 * side + end], zero, 0, words)
        if (load_plane(inputs, _LINKS + end, 1 - side, words, zero) | edge) & stone:
            store_plane(inputs, _LINKS + end, 1 - side, words, _links(other & edge, edge, other, empty))
