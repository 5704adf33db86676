"""Hex. Black joins the top and bottom rows, and white the left and right columns. A move is a cell."""

import re
from math import comb

import numpy as np
from pydantic import Field

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.bits import count_bits, random_below, random_word
from tangled_search.core.compiled.kernels import inline
from tangled_search.core.errors import InputError
from tangled_search.core.specs import Settings
from tangled_search.games.base import SparseInputs, Symmetries
from tangled_search.games.dialects import Dialects
from tangled_search.games.grid import hex_inputs
from tangled_search.games.grid.bitboards import WORD_BITS, Bits, load, nth_bit, zero_192
from tangled_search.games.grid.grid_game import EMPTY, GridGame, ImpossibleError, require_match
from tangled_search.games.grid.grid_state import (
    BLACK,
    SHARED_PLANES,
    WHITE,
    GridRules,
    bit_of_cell,
    cell_of_bit,
    encode_shared_planes,
    list_cells,
    load_side,
    set_status,
    status_mover,
    status_over,
    status_played,
    store_side,
)
from tangled_search.games.grid.hex_cells import BOARD, BOTTOM, MAX_SIZE, STRIDE, TOP, chain_of
from tangled_search.games.grid.planes import Mirror, plane_inputs

_TRMPH_LINK = re.compile(r"(?:[^\s#]*#)?([0-9]{1,2}),([a-z0-9]*)", re.I)


class HexRules(GridRules):
    """Its masks are the four edges and the whole board."""

    def legal_moves(self, state: Array, moves: Array) -> int:
        return 0 if status_over(state) else list_cells(_empty_cells(self, state), self.size, STRIDE, moves)

    def play(self, state: Array, move: int) -> None:
        side, played = status_mover(state), status_played(state)
        stone = (zero_192() | 1) << bit_of_cell(move, self.size, STRIDE)
        stones = _stones(state, side) | stone
        store_side(state, side, stones)
        won = False
        if played // 2 + 1 >= self.size:
            joined = chain_of(stone, stones)
            won = bool(joined & _mask(self, 2 * side)) and bool(joined & _mask(self, 2 * side + 1))
        set_status(state, 1 - side, played + 1, won)

    def encode(self, state: Array, features: Array) -> None:
        """The shared planes, then one that marks black's edges and one that marks white's."""
        size, area = self.size, self.size * self.size
        encode_shared_planes(state, size, STRIDE, features)
        for index in range(size):
            for edge in (0, size - 1):
                features[SHARED_PLANES * area + edge * size + index] = 1.0
                features[(SHARED_PLANES + 1) * area + index * size + edge] = 1.0

    def fill_inputs(self, state: Array, inputs: Array) -> None:
        hex_inputs.fill(self.masks, state, inputs)

    def update_inputs(self, state: Array, move: int, inputs: Array) -> None:
        hex_inputs.update(self.masks, 1 - status_mover(state), bit_of_cell(move, self.size, STRIDE), inputs)

    def random_move(self, state: Array, rng: Array, moves: Array) -> int:
        empty = _empty_cells(self, state)
        return cell_of_bit(nth_bit(empty, random_below(rng, count_bits(empty))), self.size, STRIDE)

    def playout(self, state: Array, rng: Array, moves: Array) -> None:
        """Stones that are placed after a win cannot undo it, so fill the board and look for a chain once."""
        if status_over(state):
            return
        empty = _empty_cells(self, state)
        taken = _random_subset(empty, (count_bits(empty) + 1 - status_mover(state)) // 2, rng)
        black = _stones(state, BLACK) | taken
        store_side(state, BLACK, black)
        store_side(state, WHITE, _mask(self, BOARD) ^ black)
        black_won = bool(chain_of(black & _mask(self, TOP), black) & _mask(self, BOTTOM))
        set_status(state, WHITE if black_won else BLACK, self.size * self.size, True)


@inline
def _mask(rules: HexRules, index: int) -> Bits:
    return load(rules.masks[index], zero_192(), 0, rules.masks.shape[1])


@inline
def _stones(state: Array, side: int) -> Bits:
    return load_side(state, side, zero_192())


@inline
def _empty_cells(rules: HexRules, state: Array) -> Bits:
    return _mask(rules, BOARD) ^ _stones(state, BLACK) ^ _stones(state, WHITE)


@inline
def _random_subset(cells: Bits, count: int, rng: Array) -> Bits:
    """A uniform choice of `count` cells: toss a coin for each, then move a few at random to get the number right."""
    coins = zero_192()
    for _ in range(3):
        coins = (coins << WORD_BITS) | random_word(rng)
    chosen = cells & coins
    surplus = count_bits(chosen) - count
    pool = chosen if surplus > 0 else cells ^ chosen
    for _ in range(abs(surplus)):
        moved = (zero_192() | 1) << nth_bit(pool, random_below(rng, count_bits(pool)))
        pool ^= moved
        chosen ^= moved
    return chosen


class HexSettings(Settings):
    size: int = Field(7, ge=3, le=MAX_SIZE)
    """Cells along each side, from 3 to 13."""


class Hex(GridGame):
    """Join your two sides of the board with a chain of stones. There is no swap rule."""

    name = "hex"
    has_score = False
    settings_class = HexSettings
    stride = STRIDE
    rules: HexRules

    def __init__(self, settings: HexSettings, label: str) -> None:
        size = settings.size
        super().__init__(size, label, planes=SHARED_PLANES + 2)
        self.max_branching = self.max_length = area = size**2
        self.max_positions = sum(comb(area, stones) * comb(stones, stones // 2) for stones in range(area + 1))
        self.opening_plies = 2
        self.dialects = Dialects(gtp_size=f"{size} {size}", openspiel=f"hex(board_size={size})", sgf=11)
        rows, columns = np.indices((size, size))
        self._masks = [rows == 0, rows == size - 1, columns == 0, columns == size - 1, rows >= 0]
        self.rules = HexRules(size, np.array([self.words(cells) for cells in self._masks]))

    def start(self) -> Array:
        return self.state_of(np.full((self.size, self.size), EMPTY), BLACK, 0, False)

    def read_line(self, text: str) -> list[int] | None:
        if (link := _TRMPH_LINK.fullmatch(text.strip())) is None:
            return super().read_line(text)
        if int(link[1]) != self.size:
            raise InputError(f"The link is to a board of size {link[1]}, unlike {self.label}. Give the game that size.")
        return super().read_line(link[2]) if link[2] else []

    def implied_side(self, board: Array) -> int:
        return int(np.count_nonzero(board != EMPTY)) % 2

    def checked_state(self, board: Array, side: int, played: int | None) -> Array:
        black, white = int((board == BLACK).sum()), int((board == WHITE).sum())
        mover = black - white
        if mover not in (BLACK, WHITE):
            raise ImpossibleError(f"black has {black} stones and white {white}, but they take turns, black first")
        if side != mover:
            raise ImpossibleError(f"the numbers of stones make it {self.seats[mover]}'s move")
        require_match("moves played", played, black + white)
        over = self._joined(board, 1 - mover)
        if self._joined(board, mover):
            raise ImpossibleError(f"{self.seats[1 - mover]} has moved after {self.seats[mover]} won")
        if over and all(
            self._joined(np.where(self.cell_numbers == cell, EMPTY, board), 1 - mover)
            for cell in np.flatnonzero(board == 1 - mover)
        ):
            raise ImpossibleError(f"{self.seats[1 - mover]} had already won before the last move")
        return self.state_of(board, mover, black + white, over)

    def picture(self, state: Array, slant: int = 1) -> str:
        return f"{super().picture(state, slant)}; black joins top and bottom, white left and right"

    def symmetries(self) -> Symmetries:
        return self.grid_symmetries([self.cell_numbers[::-1, ::-1]])

    def sparse_inputs(self) -> dict[str, SparseInputs]:
        cells = self.cell_numbers
        symmetries = [Mirror(cells), Mirror(cells[::-1, ::-1], hex_inputs.HALF_TURN)]
        return {
            name: plane_inputs(self._cell_bits, self._words, planes, self.action_count, symmetries, Mirror(cells.T))
            for name, planes in (("board", 1), ("links", len(hex_inputs.HALF_TURN)))
        }

    def _joined(self, board: Array, side: int) -> bool:
        stones = self.bits(board == side)
        near, far = (self.bits(edge) for edge in self._masks[2 * side : 2 * side + 2])
        return bool(chain_of(stones & near, stones) & far)
