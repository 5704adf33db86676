"""Havannah. Win with a ring, a bridge between two corners, or a fork that joins three sides. A move is a cell.

The hexagon lies in a slanted square of 2 · size - 1 cells a side, as in OpenSpiel. The rules' `size` is the square's.
"""

import re
from dataclasses import replace
from itertools import permutations
from typing import Any

import numpy as np
from pydantic import Field

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.bits import count_bits, random_below, trailing_zeros
from tangled_search.core.compiled.kernels import inline, kernel
from tangled_search.core.compiled.stack import stack_table
from tangled_search.core.specs import Settings
from tangled_search.games.base import Ruling, SparseInputs
from tangled_search.games.dialects import Dialects
from tangled_search.games.drawing import Drawing, Explanation
from tangled_search.games.grid.bitboards import Bits, zero_128, zero_256
from tangled_search.games.grid.drawings import grid_drawing
from tangled_search.games.grid.grid_game import COLUMN_NAMES, EMPTY
from tangled_search.games.grid.grid_state import (
    FIRST,
    SECOND,
    SHARED_PLANES,
    bit_of_cell,
    encode_plane,
    encode_shared_planes,
    set_status,
)
from tangled_search.games.grid.hexagons import (
    ConnectionGame,
    ConnectionRules,
    chain_of,
    empty_cells,
    geometry,
    linked_to,
    mask,
    may_swap,
    stones_of,
    store_stones,
)
from tangled_search.games.grid.planes import Mirror, store_plane
from tangled_search.games.rules import random_move

_SMALL_STRIDE, _STRIDE = 10, 16
_CORNERS, _RIM, _BOARD = 6, 7, 8  # The masks that follow those of the six sides.
_INPUT_PLANES = 6
_SURROUNDED = 63  # A bit for each neighbour, in order round the cell.

# A playout's table has a column for each bit of the board, and a margin for neighbours that lie off it.
_MARGIN = _STRIDE
_COLUMNS = 256 + 2 * _MARGIN
_NEIGHBOURS, _PARENT, _SIDES, _CORNER_COUNT, _ROWS = 0, 2, 3, 4, 5  # Each player has a row of neighbours.
_new_table = stack_table(_ROWS, _COLUMNS)


class HavannahRules(ConnectionRules):
    def geometry(self) -> tuple[Bits, int]:
        return zero_256(), _STRIDE

    def play(self, state: Array, move: int) -> None:
        (zero, stride), player = geometry(self), self.mover(state)
        if move == self.size * self.size:
            stone = stones_of(self, state, FIRST)
            store_stones(state, FIRST, zero)
        else:
            stone = (zero | 1) << bit_of_cell(move, self.size, stride)
        stones = stones_of(self, state, player) | stone
        store_stones(state, player, stones)
        over = _wins(self, chain_of(stone, stones, stride)) or not empty_cells(self, state)
        set_status(state, 1 - player, self.moves_played(state) + 1, over)

    def outcome(self, state: Array) -> tuple[float, float]:
        """Only a full board can be a draw."""
        result = 2.0 * self.mover(state) - 1.0
        if not empty_cells(self, state) and not _has_won(self, stones_of(self, state, 1 - self.mover(state))):
            result = 0.0
        return result, result

    def encode(self, state: Array, features: Array) -> None:
        """The shared planes, then the cells of the board, its rim and its corners."""
        area, stride = self.size * self.size, geometry(self)[1]
        encode_shared_planes(self, state, len(state) >> 1, area, stride, features)
        for plane in range(3):
            encode_plane(mask(self, _BOARD - plane), self.size, stride, features[(SHARED_PLANES + plane) * area :])

    def fill_inputs(self, state: Array, inputs: Array) -> None:
        """Each player's stones, and its cells that are linked to 1, 2 and 3 sides, and to 1 and 2 corners."""
        (zero, stride), words, empty = geometry(self), self.masks.shape[1], empty_cells(self, state)
        for player in (FIRST, SECOND):
            own = stones_of(self, state, player)
            one = two = three = corner = two_corners = zero
            for side in range(6):
                linked = linked_to(mask(self, side), own & mask(self, side), own, empty, stride)
                one, two, three = one | linked, two | (one & linked), three | (two & linked)
            corners = mask(self, _CORNERS) & (own | empty)
            while corners:
                cell = corners & ~(corners - 1)
                linked = linked_to(cell, cell, own, empty, stride) if cell & own else cell
                corner, two_corners, corners = corner | linked, two_corners | (corner & linked), corners ^ cell
            if may_swap(self, state) and player == SECOND:  # No two corners are linked so soon, so this flags the swap.
                two_corners = mask(self, _CORNERS)
            for plane, cells in enumerate((own, one, two, three, corner, two_corners)):
                store_plane(inputs, plane, player, words, cells & (own | empty))

    def playout(self, state: Array, rng: Array, moves: Array) -> None:
        """Keeps each group's sides and corners in a union-find table, where `play` flood-fills for every stone."""
        while self.variant and self.moves_played(state) < 2:
            self.play(state, random_move(self, state, rng, moves))
        if self.is_over(state):
            return
        stride, table = geometry(self)[1], _new_table()
        _start_table(self, state, table)
        empty, count = empty_cells(self, state), 0
        while empty:
            moves[count], count, empty = trailing_zeros(empty), count + 1, empty & (empty - 1)
        player, played, won = self.mover(state), self.moves_played(state), False
        while count and not won:
            pick, count = random_below(rng, count), count - 1
            bit, moves[pick] = moves[pick], moves[count]
            state[player * (len(state) >> 1) + (bit >> 6)] |= np.uint64(1) << np.uint64(bit & 63)
            won, player, played = _add_stone(table, player, bit, stride), 1 - player, played + 1
        set_status(state, player, played, True)


class SmallHavannahRules(HavannahRules):
    """For sizes up to 5."""

    def geometry(self) -> tuple[Bits, int]:
        return zero_128(), _SMALL_STRIDE


@inline
def _wins(rules: HavannahRules, group: Bits) -> bool:
    """A group has a hole unless its stones, less its touching pairs, plus its triangles, come to 1 (Euler)."""
    sides, stride = 0, geometry(rules)[1]
    for side in range(6):
        sides += bool(group & mask(rules, side))
    across, down, slant = group & (group >> 1), group & (group >> stride), group & (group >> (stride - 1))
    pairs = count_bits(across) + count_bits(down) + count_bits(slant)
    has_hole = count_bits(group) - pairs + count_bits(across & down) + count_bits(down & slant) != 1
    encloses_own = bool(across & (across << 1) & (across >> (stride - 1)) & (across << stride))
    return sides >= 3 or count_bits(group & mask(rules, _CORNERS)) >= 2 or has_hole or encloses_own


@inline
def _has_won(rules: HavannahRules, stones: Bits) -> bool:
    won = False
    while stones:
        group = chain_of(stones & ~(stones - 1), stones, geometry(rules)[1])
        won, stones = won | _wins(rules, group), stones ^ group
    return won


@inline
def _start_table(rules: HavannahRules, state: Array, table: Array) -> None:
    for row in range(_ROWS):
        for column in range(_COLUMNS):
            table[row, column] = 0
    for number in range(_CORNERS + 1):
        cells = mask(rules, number)
        row, value = (_SIDES, 1 << number) if number < _CORNERS else (_CORNER_COUNT, 1)
        while cells:
            table[row, _MARGIN + trailing_zeros(cells)], cells = value, cells & (cells - 1)
    for player in (FIRST, SECOND):
        stones = stones_of(rules, state, player)
        while stones:
            _add_stone(table, player, trailing_zeros(stones), geometry(rules)[1])
            stones &= stones - 1


@inline
def _add_stone(table: Array, player: int, bit: int, stride: int) -> bool:
    """Whether the stone wins. It makes a ring if it surrounds a cell, or touches one group in two separate places."""
    steps, column = (1, stride, stride - 1, -1, -stride, 1 - stride), np.uint64(_MARGIN + bit)
    neighbours, ring = table[np.uint64(_NEIGHBOURS + player)], False
    for direction in range(6):
        other = np.uint64(_MARGIN + bit + steps[direction])
        neighbours[other] |= 1 << ((direction + 3) % 6)
        ring |= neighbours[other] == _SURROUNDED
    touched = np.int64(neighbours[column])
    runs = touched & ~(touched << 1 | touched >> 5)  # The first neighbour of each unbroken run.
    table[_PARENT, column], root = bit, column
    while runs:
        other = _root(table, np.uint64(_MARGIN + bit + steps[trailing_zeros(runs)]))
        ring |= other == root
        table[_SIDES, other] |= table[_SIDES, root]
        table[_CORNER_COUNT, other] += table[_CORNER_COUNT, root]
        table[_PARENT, root], root, runs = table[_PARENT, other], other, runs & (runs - 1)
    return bool(ring | (count_bits(np.int64(table[_SIDES, root])) >= 3) | (table[_CORNER_COUNT, root] >= 2))


@inline
def _root(table: Array, column: np.uint64) -> np.uint64:
    first, margin = column, np.uint64(_MARGIN)
    column = margin + table[_PARENT, margin + table[_PARENT, column]]
    while margin + table[_PARENT, column] != column:
        column = margin + table[_PARENT, column]
    table[_PARENT, first] = table[_PARENT, column]
    return column


@kernel
def _any_group_wins(rules: HavannahRules, state: Array) -> bool:
    return _has_won(rules, stones_of(rules, state, FIRST))


class HavannahSettings(Settings):
    size: int = Field(5, ge=3, le=_STRIDE // 2)
    """Cells along each side of the hexagon, from 3 to 8."""
    swap: bool = False
    """Black may answer the first move with swap, which makes that stone black."""


class Havannah(ConnectionGame):
    """Make a ring, join two corners, or join three sides of a hexagon. A full board with none of these is a draw."""

    name = "havannah"
    settings_class = HavannahSettings
    seats = ("white", "black")
    symbols = "ox."
    numbered_upwards = True
    rules: HavannahRules

    def __init__(self, settings: HavannahSettings, label: str) -> None:
        self._radius = radius = settings.size - 1
        width, swap = 2 * radius + 1, settings.swap
        self.stride, rules = (_SMALL_STRIDE, SmallHavannahRules) if width < _SMALL_STRIDE else (_STRIDE, HavannahRules)
        super().__init__(label, width, 3 * radius * (radius + 1) + 1, extra_planes=3, swap=swap)
        down, right = np.indices((width, width)) - radius
        self._axes = axes = np.array([down, right, -down - right])  # From the centre. They sum to 0.
        self.on_board = abs(axes).max(axis=0) <= radius
        lines = np.concatenate([axes == radius, axes == -radius]) & self.on_board
        self._sides, self._corners = lines & (lines.sum(axis=0) == 1), lines.sum(axis=0) == 2
        masks = [*self._sides, self._corners, lines.any(axis=0), self.on_board]
        self.rules = rules(width, np.array([self.words(cells) for cells in masks]), swap)
        self.dialects = Dialects(
            gtp_size=str(settings.size),
            gtp_colours=self.seats,
            gtp_stones=self,
            gtp_board=self.gogui_rows,
            size_from_gogui=lambda width: f"{(int(width) + 1) / 2:g}" if re.fullmatch("[0-9]{1,3}", width) else width,
            openspiel=f"havannah(board_size={settings.size}{',swap=true' if swap else ''})",
            openspiel_move=self._openspiel_move,
        )

    @property
    def identity(self) -> dict[str, Any]:
        return super().identity | {"size": self._radius + 1}

    def has_won(self, stones: Array, side: int) -> bool:
        return _any_group_wins(self.rules, self.state_of(np.where(stones, FIRST, EMPTY), FIRST, 0, False))

    def picture(self, state: Array, slant: int = 1) -> str:
        """Each column runs down to the right, and ends in its letter."""
        lines, radius = [], self._radius
        for row, symbols in enumerate(self._rows(state)):
            letter = COLUMN_NAMES[self.size + radius - row] if row > radius else ""
            lines.append(f"{' ' * abs(row - radius)}{self.row_number(row):2} {' '.join(symbols)} {letter}".rstrip())
        return "\n".join([*lines, " " * (radius + 4) + " ".join(COLUMN_NAMES[: radius + 1]), self.legend])

    def drawing(self) -> Drawing:
        colours = np.select([self._corners, self._sides.any(axis=0)], ["darker", "dark"], "light")
        return replace(
            grid_drawing(self, "hexagon", colours, self.prompt, "stone"),
            colour_meanings={"darker": "a corner", "dark": "a side"},
            chain_meaning="the winning ring, bridge or fork",
        )

    def how_to_play(self) -> list[str]:
        swap = "Black may answer the first move with swap, which makes that stone black."
        rules = [
            "White and black take turns to place a stone on an empty cell. Stones never move.",
            "You win with a chain of touching stones that makes a ring round at least one cell, a bridge between two "
            "corners, or a fork that joins three sides. Corners do not count as sides. A full board with none of "
            "these is a draw.",
        ]
        return [*rules, swap] if self.swap else rules

    def explain_result(self, state: Array, ruling: Ruling) -> Explanation:
        if ruling.result == 0:
            return Explanation("Neither side wins: the board is full, and neither side has a ring, a bridge or a fork.")
        stones = self.winning_stones(state, ruling.winner)
        if (stones & self._corners).sum() >= 2:
            shape = "a bridge between two corners"
        elif (stones & self._sides).any(axis=(1, 2)).sum() >= 3:
            shape = "a fork that joins three sides"
        else:
            shape = "a ring"
        chain = self.drawn_cells(self.cell_numbers[stones].tolist())
        return Explanation(f"{self.seats[ruling.winner].title()} wins: {len(chain)} stones make {shape}.", chain)

    def sparse_inputs(self) -> dict[str, SparseInputs]:
        return self.board_inputs_and("links", _INPUT_PLANES)

    def mirrors(self) -> list[Mirror]:
        """The hexagon's twelve symmetries permute its three axes, and may reverse them all."""
        images = (
            sign * self._axes[list(axes)] + self._radius for axes in permutations(range(3), 2) for sign in (1, -1)
        )
        return [Mirror(np.where(self.on_board, row * self.size + column, self.cell_numbers)) for row, column in images]

    def _openspiel_move(self, position: Any, action: int) -> int:
        """OpenSpiel writes the swap as a move to the cell that is already taken."""
        return self.area if position.history() == [action] else self.move_numbers[position.action_to_string(action)]
