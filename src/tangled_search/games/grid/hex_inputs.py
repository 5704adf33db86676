"""Hex's inputs for a sparse network: for each side and each of its edges, the cells that are linked to that edge.

A cell that is empty or the side's own is linked if it lies on the edge, touches a linked stone, or touches two empty
linked cells. The last takes in bridges, since the other side can fill only one of the two.
"""

import os

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.kernels import inline
from tangled_search.games.grid.bitboards import Bits, load, zero_128, zero_192
from tangled_search.games.grid.hex_cells import BOARD, around, chain_of, touching_two
from tangled_search.games.grid.planes import load_plane, store_plane

MODE = int(os.environ.get("HEXMODE", "2"))
_STONES, _CHAINS, _LINKS = 0, 1, 3  # The last two have a plane for each edge.
HALF_TURN = (0, 2, 1, 4, 3)[: 3 if MODE == 0 else 5]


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
        chain = chain_of(own & edge, own)
        store_plane(inputs, _CHAINS + end, side, words, chain)
        if MODE:
            store_plane(inputs, _LINKS + end, side, words, _links(chain, edge, own, empty))


@inline
def _links(stones: Bits, edge: Bits, own: Bits, empty: Bits) -> Bits:
    while True:
        near = around(stones) | edge
        reached = near | touching_two(near & empty)
        if not (reached & own) ^ stones:
            return reached & (own | empty) & ~edge if MODE == 2 else stones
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
        edge, chain = load(masks[2 * side + end], zero, 0, words), load_plane(inputs, _CHAINS + end, side, words, zero)
        if (around(chain) | edge) & stone:
            chain = chain_of(chain | stone, own)
            store_plane(inputs, _CHAINS + end, side, words, chain)
        if MODE:
            links = load_plane(inputs, _LINKS + end, side, words, zero)
            if MODE == 1 or (links | edge) & stone:
                store_plane(inputs, _LINKS + end, side, words, _links((links | chain) & own, edge, own, empty))
            edge = load(masks[2 - 2 * side + end], zero, 0, words)
            if MODE == 1 or (load_plane(inputs, _LINKS + end, 1 - side, words, zero) | edge) & stone:
                chain = load_plane(inputs, _CHAINS + end, 1 - side, words, zero)
                store_plane(inputs, _LINKS + end, 1 - side, words, _links(chain, edge, other, empty))
