"""Hex's board as a bitboard, and what touches what on it."""

from tangled_search.core.compiled.kernels import inline
from tangled_search.games.grid.bitboards import Bits

MAX_SIZE = 13
STRIDE = MAX_SIZE + 1  # A column that is always empty keeps a chain from wrapping round.
TOP, BOTTOM, LEFT, RIGHT, BOARD = range(5)  # The rules' masks. Side s joins the edges 2s and 2s + 1.


@inline
def around(cells: Bits) -> Bits:
    """`cells` and their neighbours, which may lie off the board."""
    with_left, with_right = cells | (cells >> 1), cells | (cells << 1)
    return with_left | with_right | (with_left << STRIDE) | (with_right >> STRIDE)


@inline
def chain_of(seeds: Bits, stones: Bits) -> Bits:
    """Those of `stones` that are joined to `seeds`."""
    chain = fresh = seeds
    while fresh:
        fresh = around(chain) & (stones ^ chain)
        chain |= fresh
    return chain


@inline
def touching_two(cells: Bits) -> Bits:
    """The cells that touch two of `cells` that touch each other."""
    across, down, slant = cells & (cells >> 1), cells & (cells >> STRIDE), cells & (cells >> (STRIDE - 1))
    below = (across << STRIDE) | (down << 1) | (down << (STRIDE - 1)) | (slant << STRIDE)
    return below | (across >> (STRIDE - 1)) | (slant >> 1)
