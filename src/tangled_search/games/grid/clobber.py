"""Clobber. A stone moves onto an enemy beside it and removes that. Who cannot move loses.

Move p · cells + c moves the stone in cell c, and the planes p are up, right, down and left.
"""

from types import MappingProxyType
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.arithmetic import quotient
from tangled_search.core.compiled.bits import count_bits, random_below
from tangled_search.core.compiled.kernels import inline
from tangled_search.core.specs import Settings
from tangled_search.games.base import Ruling, SparseInputs
from tangled_search.games.dialects import Dialects
from tangled_search.games.drawing import Drawing, Explanation
from tangled_search.games.grid.bitboards import Bits, load_128, nth_bit, store_128, zero_128
from tangled_search.games.grid.drawings import chequered, grid_drawing
from tangled_search.games.grid.grid_game import EMPTY, STEP_PATTERN, GridGame, ImpossibleError, require_match
from tangled_search.games.grid.grid_state import (
    FIRST,
    SECOND,
    GridRules,
    bit_of_cell,
    encode_shared_planes,
    list_cells,
    set_status,
)
from tangled_search.games.grid.planes import Mirror, rectangle_turns, store_plane

_STRIDE, _WORDS = 11, 2
_STEPS = (-_STRIDE, 1, _STRIDE, -1)
_DIRECTIONS = ((-1, 0), (0, 1), (1, 0), (0, -1))  # The same, as rows down and columns to the right.
_INPUT_PLANES = 14  # The ways to have 1 to 4 neighbours, each an enemy or a friend.
_SOLVING_GROWTH = 2.3  # Each further cell multiplied the solver's positions by 1.9 to 2.2, up to 4 by 5.


class ClobberRules(GridRules):
    """The only mask is the whole board."""

    def legal_moves(self, state: Array, moves: Array) -> int:
        side, count, area = self.mover(state), 0, _area(self)
        for plane, enemy in enumerate(_beside(load_128(state, 1 - side))):
            count = list_cells(load_128(state, side) & enemy, self.size, _STRIDE, moves, count, plane * area)
        return count

    def play(self, state: Array, move: int) -> None:
        side, plane = self.mover(state), quotient(move, _area(self))
        bit = bit_of_cell(move - plane * _area(self), self.size, _STRIDE)
        own, other = _clobber(load_128(state, side), load_128(state, 1 - side), bit, plane)
        _write(state, other, own, 1 - side, self.moves_played(state) + 1)

    def encode(self, state: Array, features: Array) -> None:
        encode_shared_planes(self, state, _WORDS, _area(self), _STRIDE, features)

    def fill_inputs(self, state: Array, inputs: Array) -> None:
        """Each side's stones by their numbers of enemies and friends, leaving out groups that are all of one colour."""
        stones = load_128(state, FIRST), load_128(state, SECOND)
        both = stones[FIRST] | stones[SECOND]
        live = fresh = stones[FIRST] & _touching(stones[SECOND]) | stones[SECOND] & _touching(stones[FIRST])
        while fresh:
            fresh = _touching(live) & (both ^ live)
            live |= fresh
        counts = _by_count(stones[FIRST]), _by_count(stones[SECOND])
        for side in (FIRST, SECOND):
            plane = 0
            for enemies in range(5):
                for friends in range(enemies == 0, 5 - enemies):
                    cells = stones[side] & live & counts[1 - side][enemies] & counts[side][friends]
                    store_plane(inputs, plane, side, _WORDS, cells)
                    plane += 1

    def playout(self, state: Array, rng: Array, moves: Array) -> None:
        """Picks each move straight from the bitboards, and never lists them."""
        side, played = self.mover(state), self.moves_played(state)
        own, other = load_128(state, side), load_128(state, 1 - side)
        while own & _touching(other):
            up, right, down, left = _beside(other)
            ups = count_bits(own & up)
            rights = ups + count_bits(own & right)
            downs = rights + count_bits(own & down)
            pick = random_below(rng, downs + count_bits(own & left))
            plane = int(pick >= ups) + int(pick >= rights) + int(pick >= downs)
            bit = nth_bit(own & (up, right, down, left)[plane], pick - (0, ups, rights, downs)[plane])
            other, own = _clobber(own, other, bit, plane)
            side, played = 1 - side, played + 1
        _write(state, own, other, side, played)


@inline
def _area(rules: ClobberRules) -> int:
    return int(count_bits(rules.masks[0, 0]) + count_bits(rules.masks[0, 1]))


@inline
def _write(state: Array, own: Bits, other: Bits, side: int, played: int) -> None:
    """Record the position in which `side`, whose stones are `own`, is to move."""
    store_128(state, side, own)
    store_128(state, 1 - side, other)
    set_status(state, side, played, not own & _touching(other))


@inline
def _beside(stones: Bits) -> tuple[Bits, Bits, Bits, Bits]:
    """The cells from which each of the four steps leads to one of `stones`."""
    return stones << _STRIDE, stones >> 1, stones >> _STRIDE, stones << 1


@inline
def _touching(stones: Bits) -> Bits:
    up, right, down, left = _beside(stones)
    return up | right | down | left


@inline
def _by_count(stones: Bits) -> tuple[Bits, Bits, Bits, Bits, Bits]:
    """The cells that touch exactly 0 to 4 of `stones`."""
    up, right, down, left = _beside(stones)
    some, odd, four = up | right | down | left, up ^ right ^ down ^ left, up & right & down & left
    three = up & down & (left | right) | left & right & (up | down)  # Or more.
    return ~some, odd & ~three, some & ~(odd | four), three ^ four, four


@inline
def _clobber(own: Bits, other: Bits, bit: int, plane: int) -> tuple[Bits, Bits]:
    one = zero_128() | 1
    target = one << (bit + _STEPS[plane])
    return own ^ (one << bit) ^ target, other ^ target


class ClobberSettings(Settings):
    size: int = Field(8, ge=2, lt=_STRIDE)
    """Cells along each side of a square board, from 2 to 10."""
    rows: int | None = Field(None, ge=2, lt=_STRIDE)
    """With columns, a rectangle instead."""
    columns: int | None = Field(None, ge=2, lt=_STRIDE)
    """With rows, a rectangle instead."""

    @model_validator(mode="after")
    def _one_shape(self) -> Self:
        if (self.rows is None) != (self.columns is None) or (self.rows and "size" in self.model_fields_set):
            raise ValueError("give either size, or both rows and columns")
        return self


class Clobber(GridGame):
    """Move a stone onto an enemy beside it, and be the last who can."""

    name = "clobber"
    settings_class = ClobberSettings
    seats = ("white", "black")
    symbols = "ox."
    numbered_upwards = True
    has_score = False
    stride = _STRIDE
    min_words = _WORDS
    move_pattern = STEP_PATTERN
    self_play_factors = MappingProxyType({"descent": 1.8})  # No early win cuts a descent short.

    def __init__(self, settings: ClobberSettings, label: str) -> None:
        rows, columns = settings.rows or settings.size, settings.columns or settings.size
        super().__init__(label, rows, columns, move_planes=len(_STEPS))
        self.max_branching = 2 * self.area - rows - columns
        self.max_length = self.area - 1
        self.max_positions = 3**self.area
        self.opening_plies = min(self.area // 8, 4)
        self.rules = ClobberRules(columns, self.words(self.on_board)[None])
        variant = "clobber10" if self.area == 100 else f"clobber{rows}by{columns}"
        self.dialects = Dialects(
            gtp_size=str(rows) if rows == columns else None,
            gtp_colours=self.seats,
            uci=self.uci_variant(variant, built_in=self.area == 100),
            openspiel=f"clobber(rows={rows},columns={columns})",
        )

    def start(self) -> Array:
        """White has a1."""
        return self.state_of(np.indices(self.on_board.shape).sum(axis=0)[::-1] % 2, FIRST, 0, False)

    def positions_to_solve(self) -> int:
        """One winning move settles a position, so the solver visits only a small share of the positions."""
        return int(_SOLVING_GROWTH**self.area)

    def move_cells(self, move: int) -> tuple[int, ...]:
        plane, cell = divmod(move, self.area)
        return self.step_cells(cell, *_DIRECTIONS[plane])

    def implied_side(self, board: Array) -> int:
        return int((board == EMPTY).sum()) % 2

    def checked_state(self, board: Array, side: int, note: str | None) -> Array:
        """Any board is a position of Clobber as a combinatorial game, whether or not play from the start reaches it."""
        require_match("moves played", note, played := int((board == EMPTY).sum()))
        if played == self.area:
            raise ImpossibleError("it has no stones")
        return self.state_of(board, side, played, not self.bits(board == FIRST) & _touching(self.bits(board == SECOND)))

    def drawing(self) -> Drawing:
        return grid_drawing(self, "square", chequered(self), lambda legal: "Click one of your stones.", "stone")

    def how_to_play(self) -> list[str]:
        return [
            "On your turn, move one of your stones up, down, left or right onto an enemy stone beside it. The enemy "
            "stone is removed.",
            "The first player who cannot move loses, however many stones are left.",
        ]

    def explain_result(self, state: Array, ruling: Ruling) -> Explanation:
        winner, loser = self.seats[ruling.winner], self.seats[1 - ruling.winner]
        return Explanation(f"{winner.title()} wins: {loser} is to move, and has no stone beside a {winner} one.")

    def sparse_inputs(self) -> dict[str, SparseInputs]:
        return self.board_inputs_and("neighbours", _INPUT_PLANES)

    def mirrors(self) -> list[Mirror]:
        mirrors = []
        for cells in rectangle_turns(self.cell_numbers):
            down, right = cells[1, 0] - cells[0, 0], cells[0, 1] - cells[0, 0]
            planes = [[-self.size, 1, self.size, -1].index(step) for step in (-down, right, down, -right)]
            mirrors.append(Mirror(cells, (), planes))
        return mirrors
