"""Othello. A move is a cell, or the pass that follows the last cell, which is legal only when nothing else is."""

import re
import textwrap

import numpy as np
from pydantic import field_validator

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.bits import count_bits, random_below
from tangled_search.core.compiled.kernels import inline
from tangled_search.core.errors import InputError
from tangled_search.core.specs import Settings
from tangled_search.games.base import Symmetries
from tangled_search.games.dialects import Dialects
from tangled_search.games.grid.bitboards import Bits, load, nth_bit, zero_128
from tangled_search.games.grid.grid_game import EMPTY, GridGame, ImpossibleError, require_match
from tangled_search.games.grid.grid_state import (
    BLACK,
    SHARED_PLANES,
    WHITE,
    GridRules,
    bit_of_cell,
    encode_shared_planes,
    list_cells,
    load_side,
    set_status,
    status_mover,
    status_over,
    store_side,
)

SIZES = (6, 8, 10)
_STRIDE = max(SIZES) + 1  # A column that is always empty keeps a line from wrapping round.
_FIRST_DISCS = 4


class OthelloRules(GridRules):
    """Its one mask is the whole board. Passes leave no trace on it, and are not counted among the moves played."""

    def legal_moves(self, state: Array, moves: Array) -> int:
        if status_over(state):
            return 0
        side = status_mover(state)
        places = _places(_discs(state, side), _discs(state, 1 - side), load(self.masks[0], zero_128()), self.size)
        moves[0] = self.size * self.size
        return max(list_cells(places, self.size, _STRIDE, moves), 1)

    def play(self, state: Array, move: int) -> None:
        side, board = status_mover(state), load(self.masks[0], zero_128())
        own, other = _discs(state, side), _discs(state, 1 - side)
        if move < self.size * self.size:
            own, other = _place(own, other, bit_of_cell(move, self.size, _STRIDE), self.size)
        over = True
        for _ in range(2):
            own, other = other, own
            over = over and not bool(_places(own, other, board, self.size))
        _write(state, own, other, side, over)

    def outcome(self, state: Array) -> tuple[float, float]:
        lead = count_bits(_discs(state, BLACK)) - count_bits(_discs(state, WHITE))
        return float(int(lead > 0) - int(lead < 0)), float(lead)

    def encode(self, state: Array, features: Array) -> None:
        encode_shared_planes(state, self.size, _STRIDE, features)

    def playout(self, state: Array, rng: Array, moves: Array) -> None:
        """Finds each side's moves once, and never lists them."""
        side, board = status_mover(state), load(self.masks[0], zero_128())
        own, other = _discs(state, side), _discs(state, 1 - side)
        passes = 0
        while passes < 2:
            places = _places(own, other, board, self.size)
            if places:
                own, other = _place(own, other, nth_bit(places, random_below(rng, count_bits(places))), self.size)
                passes = 0
            else:
                passes += 1
            own, other, side = other, own, 1 - side
        _write(state, other, own, 1 - side, True)


@inline
def _discs(state: Array, side: int) -> Bits:
    return load_side(state, side, zero_128())


@inline
def _write(state: Array, own: Bits, other: Bits, side: int, over: bool) -> None:
    """Record the position after a move by `side`, whose discs are `own`."""
    store_side(state, side, own)
    store_side(state, 1 - side, other)
    set_status(state, 1 - side, count_bits(own | other) - _FIRST_DISCS, over)


@inline
def _runs(starts: Bits, other: Bits, step: int, size: int) -> tuple[Bits, Bits]:
    """The unbroken runs of `other` that begin next to `starts`, going up the bits by `step` and going down."""
    up, down = (starts << step) & other, (starts >> step) & other
    for _ in range(size - 3):
        up |= (up << step) & other
        down |= (down >> step) & other
    return up, down


@inline
def _ends(own: Bits, other: Bits, step: int, size: int) -> Bits:
    up, down = _runs(own, other, step, size)
    return (up << step) | (down >> step)


@inline
def _places(own: Bits, other: Bits, board: Bits, size: int) -> Bits:
    """The cells in which the owner of `own` may place a disc. Each direction is spelt out to keep shifts constant."""
    straight = _ends(own, other, 1, size) | _ends(own, other, _STRIDE, size)
    diagonal = _ends(own, other, _STRIDE - 1, size) | _ends(own, other, _STRIDE + 1, size)
    return (straight | diagonal) & (board ^ own ^ other)


@inline
def _flips(disc: Bits, own: Bits, other: Bits, step: int, size: int) -> Bits:
    up, down = _runs(disc, other, step, size)
    return (up if (up << step) & own else zero_128()) | (down if (down >> step) & own else zero_128())


@inline
def _place(own: Bits, other: Bits, bit: int, size: int) -> tuple[Bits, Bits]:
    disc = (zero_128() | 1) << bit
    flips = _flips(disc, own, other, 1, size) | _flips(disc, own, other, _STRIDE, size)
    flips |= _flips(disc, own, other, _STRIDE - 1, size) | _flips(disc, own, other, _STRIDE + 1, size)
    return own | disc | flips, other ^ flips


class OthelloSettings(Settings):
    size: int = 8
    """Cells along each side: 6, 8 or 10."""

    @field_validator("size")
    @classmethod
    def _known_size(cls, size: int) -> int:
        if size not in SIZES:
            raise ValueError("it should be 6, 8 or 10")
        return size


class Othello(GridGame):
    """Turn the other side's discs by enclosing them, and end with more. The score is the difference in discs."""

    name = "othello"
    settings_class = OthelloSettings
    stride = _STRIDE
    rules: OthelloRules

    def __init__(self, settings: OthelloSettings, label: str) -> None:
        size = settings.size
        super().__init__(size, label, planes=SHARED_PLANES, passes=True)
        self.max_branching = free = size**2 - _FIRST_DISCS
        self.max_length = 2 * free  # Every pass is followed by a disc.
        self.max_positions = 2 * 2**_FIRST_DISCS * 3**free
        self.opening_plies = 6
        self.dialects = Dialects(
            gtp_size=str(size), gtp_set_up=self._grhino_set_up, openspiel="othello" if size == 8 else None, sgf=2
        )
        self.score_scale = size**2 / 4
        self._everywhere = np.ones((size, size), np.bool_)
        self._centre = np.s_[size // 2 - 1 : size // 2 + 1, size // 2 - 1 : size // 2 + 1]
        self.rules = OthelloRules(size, self.words(self._everywhere)[None])

    def start(self) -> Array:
        board = np.full((self.size, self.size), EMPTY)
        board[self._centre] = [[WHITE, BLACK], [BLACK, WHITE]]
        return self.state_of(board, BLACK, 0, False)

    def plain_board(self, text: str) -> str:
        """OBF is the cells in one run, the side to move, and perhaps scores after a semicolon."""
        if (found := re.fullmatch(r"([-.xo*]{20,})\s*([xo*])", text.partition(";")[0].strip().lower())) is None:
            return text
        cells, side = (part.replace("-", ".").replace("*", "x") for part in found.groups())
        if len(cells) != self.size**2:
            raise InputError(
                f"The OBF position has {len(cells)} cells and a side, but {self.label} has {self.size**2}."
            )
        return f"{'/'.join(textwrap.wrap(cells, self.size))}:{side}"

    def _grhino_set_up(self, state: Array) -> str:
        cells, side = self.format_state(state).upper().split(":")
        return f"grhino-setup_board {cells.replace('/', '').replace('.', '-')} {side}"

    def checked_state(self, board: Array, side: int, played: int | None) -> Array:
        if (board[self._centre] == EMPTY).any():
            raise ImpossibleError("one of the four centre cells is empty")
        discs = self.bits(board != EMPTY)
        joined = self.bits(np.isin(self.cell_numbers, self.cell_numbers[self._centre]))
        for _ in range(discs.bit_count()):
            joined |= joined << 1 | joined >> 1
            joined = (joined | joined << _STRIDE | joined >> _STRIDE) & discs
        if joined != discs:
            raise ImpossibleError("some discs are not joined to the centre")
        placed = discs.bit_count() - _FIRST_DISCS
        require_match("discs placed", played, placed)
        black, white, cells = self.bits(board == BLACK), self.bits(board == WHITE), self.bits(self._everywhere)
        over = not _places(black, white, cells, self.size) and not _places(white, black, cells, self.size)
        return self.state_of(board, side, placed, over)

    def symmetries(self) -> Symmetries:
        """The four that keep the first position. The board's other four lead to positions of a mirrored game."""
        cells = self.cell_numbers
        return self.grid_symmetries([cells.T, cells[::-1, ::-1], cells[::-1, ::-1].T])
