"""Amazons. Move a queen, then shoot an arrow from it. Who cannot move loses.

A turn has thousands of forms, so it is three moves, as in OpenSpiel: lift a queen, set it down, and shoot. Move
p · cells + c is part p of a turn, in cell c. After the queens, a state holds the arrows and the queen in play.
"""

import re
from dataclasses import replace
from math import comb
from types import MappingProxyType

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.bits import count_bits, highest_bit, trailing_zeros
from tangled_search.core.compiled.kernels import inline
from tangled_search.core.specs import Settings
from tangled_search.core.units import counted
from tangled_search.games.base import Ruling, SparseInputs
from tangled_search.games.dialects import Dialects
from tangled_search.games.drawing import Drawing, Explanation, Piece
from tangled_search.games.grid.bitboards import Bits, around, load_128, random_bit, store_128, zero_128
from tangled_search.games.grid.drawings import chequered, grid_drawing
from tangled_search.games.grid.grid_game import EMPTY, EvenSize, GridGame, ImpossibleError, count_pieces
from tangled_search.games.grid.grid_state import (
    FIRST,
    SECOND,
    SHARED_PLANES,
    GridRules,
    bit_of_cell,
    encode_plane,
    encode_shared_planes,
    list_cells,
    set_status,
)
from tangled_search.games.grid.planes import Mirror, rectangle_turns, store_plane
from tangled_search.games.rules import random_move

_STRIDE, _WORDS = 11, 2
_QUEENS = 4
_LIFT, _SET_DOWN, _SHOOT, _PARTS = range(4)
_PREFIXES = ("", "-", "/")  # They begin the name of each part, so that a turn reads d1-d7/g7.
_PROMPTS = ("Click one of your queens.", "Click where the queen goes.", "Click where the arrow lands.")
_ARROWS, _IN_PLAY = 2, 3  # Bitboards of the state.
_ARROW = 3  # The content of a cell that an arrow has blocked.
_REACH, _TERRITORY, _INPUT_PLANES = 2, 3, 4
_LINES = 4
_CELL = r"[a-z]\d{1,2}"


class AmazonsRules(GridRules):
    """The masks are the whole board, and then the four lines through each bit."""

    def legal_moves(self, state: Array, moves: Array) -> int:
        part, free = self.moves_played(state) % _PARTS, _free_cells(self, state)
        if part == _LIFT:
            cells = load_128(state, self.mover(state)) & around(free, _STRIDE)
        else:
            cells = _seen_from(self, trailing_zeros(load_128(state, _IN_PLAY)), free)
        return list_cells(cells, self.size, _STRIDE, moves, 0, part * self.size * self.size)

    def play(self, state: Array, move: int) -> None:
        side, played = self.mover(state), self.moves_played(state)
        part = played % _PARTS
        cell = (zero_128() | 1) << bit_of_cell(move - part * self.size * self.size, self.size, _STRIDE)
        if part == _SHOOT:
            store_128(state, _ARROWS, load_128(state, _ARROWS) | cell)
            store_128(state, _IN_PLAY, zero_128())
            stuck = not load_128(state, 1 - side) & around(_free_cells(self, state), _STRIDE)
            set_status(state, 1 - side, played + 1, stuck)
        else:
            store_128(state, side, load_128(state, side) ^ cell)
            store_128(state, _IN_PLAY, cell)
            set_status(state, side, played + 1, False)

    def outcome(self, state: Array) -> tuple[float, float]:
        """The score is one more than the empty cells to which the winner's queens can still get."""
        free, reached = _free_cells(self, state), load_128(state, 1 - self.mover(state))
        while around(reached, _STRIDE) & free & ~reached:
            reached |= around(reached, _STRIDE) & free
        result = 2.0 * self.mover(state) - 1.0
        return result, result * (1 + count_bits(reached & free))

    def encode(self, state: Array, features: Array) -> None:
        """The shared planes, in which an arrow's cell is empty, then the arrows and the queen in play."""
        area = self.size * self.size
        encode_shared_planes(self, state, _WORDS, area, _STRIDE, features)
        for plane in range(2):
            encode_plane(
                load_128(state, _ARROWS + plane), self.size, _STRIDE, features[(SHARED_PLANES + plane) * area :]
            )

    def fill_inputs(self, state: Array, inputs: Array) -> None:
        """The state's bitboards, the cells that each side reaches in one move, and the cells that it reaches first."""
        for word in range(4 * _WORDS):
            inputs[word] = state[word]
        side, in_play = self.mover(state), load_128(state, _IN_PLAY)
        free = _free_cells(self, state) & ~in_play
        own, other = _slide(load_128(state, side) | in_play, free), _slide(load_128(state, 1 - side), free)
        store_plane(inputs, _REACH, side, _WORDS, own)
        store_plane(inputs, _REACH, 1 - side, _WORDS, other)
        own_first, other_first = own & ~other, other & ~own
        while around(own | other, _STRIDE) & free & ~(own | other):
            unreached, own, other = ~(own | other), own | _slide(own, free), other | _slide(other, free)
            own_first, other_first = own_first | own & ~other & unreached, other_first | other & ~own & unreached
        store_plane(inputs, _TERRITORY, side, _WORDS, own_first)
        store_plane(inputs, _TERRITORY, 1 - side, _WORDS, other_first)

    def playout(self, state: Array, rng: Array, moves: Array) -> None:
        """Picks each part of a turn straight from the bitboards, and never lists them."""
        while self.moves_played(state) % _PARTS:
            self.play(state, random_move(self, state, rng, moves))
        side, played, free, one = self.mover(state), self.moves_played(state), _free_cells(self, state), zero_128() | 1
        own, other, arrows = load_128(state, side), load_128(state, 1 - side), load_128(state, _ARROWS)
        while own & around(free, _STRIDE):
            origin = random_bit(own & around(free, _STRIDE), rng)
            target = random_bit(_seen_from(self, origin, free), rng)
            moved = (one << origin) | (one << target)
            arrow = one << random_bit(_seen_from(self, target, free ^ moved), rng)
            own, other, free, arrows = other, own ^ moved, free ^ moved ^ arrow, arrows | arrow
            side, played = 1 - side, played + _PARTS
        store_128(state, side, own)
        store_128(state, 1 - side, other)
        store_128(state, _ARROWS, arrows)
        set_status(state, side, played, True)


@inline
def _free_cells(rules: AmazonsRules, state: Array) -> Bits:
    return load_128(rules.masks[0], 0) ^ load_128(state, FIRST) ^ load_128(state, SECOND) ^ load_128(state, _ARROWS)


@inline
def _seen_from(rules: AmazonsRules, bit: int, free: Bits) -> Bits:
    """On each line, the cells between the nearest obstacle below `bit` and the nearest above it."""
    one, seen = zero_128() | 1, zero_128()
    lower = (one << bit) - 1
    for index in range(_LINES):
        line = load_128(rules.masks[np.uint64(1 + _LINES * bit + index)], 0)
        below, above = line & ~free & lower, line & ~free & ~lower
        seen |= line & (above ^ (above - (one << highest_bit(below | 1))))
    return seen & free


@inline
def _slide(cells: Bits, free: Bits) -> Bits:
    """Where queens in `cells` can go in one move."""
    straight = _slide_along(cells, free, 1) | _slide_along(cells, free, _STRIDE)
    return straight | _slide_along(cells, free, _STRIDE - 1) | _slide_along(cells, free, _STRIDE + 1)


@inline
def _slide_along(cells: Bits, free: Bits, step: int) -> Bits:
    """Both ways, by doubling the distance (Kogge and Stone)."""
    up, down, free_up, free_down = (cells << step) & free, (cells >> step) & free, free, free
    for distance in (step, 2 * step, 4 * step):
        up, down = up | (up << distance) & free_up, down | (down >> distance) & free_down
        free_up, free_down = free_up & (free_up << distance), free_down & (free_down >> distance)
    return up | (up << step) & free | down | (down >> step) & free


class AmazonsSettings(Settings):
    size: EvenSize = 8
    """Cells along each side: 6, 8 or 10."""


class Amazons(GridGame):
    """Move a queen and shoot an arrow that blocks a cell, and be the last who can."""

    name = "amazons"
    settings_class = AmazonsSettings
    seats = ("white", "black")
    symbols = "ox.*"
    numbered_upwards = True
    stride = _STRIDE
    turn_parts = _PARTS
    opening_plies = 2
    self_play_factors = MappingProxyType({"descent": 1.8})  # No early win cuts a descent short.
    move_pattern = rf"(?:[-/x(]?{_CELL}\)?)+"
    note_pattern = rf"{_CELL}[-/]"

    def __init__(self, settings: AmazonsSettings, label: str) -> None:
        size = settings.size
        super().__init__(label, size, size, extra_planes=2, move_planes=_PARTS)
        self.max_branching = 4 * size - 5
        self.max_length = _PARTS * (self.area - 2 * _QUEENS)
        self.max_positions = comb(self.area, _QUEENS) ** 2 * 2 ** (self.area - 2 * _QUEENS) * (1 + 2 * _QUEENS)
        self.score_scale = self.area / 4
        self.dialects = Dialects(
            gtp_size=str(size),
            gtp_colours=self.seats,
            openspiel=f"amazons(board_size={size})",
            openspiel_move=lambda position, cell: position.move_number() % _PARTS * self.area + cell,
        )
        masks, (rows, columns) = [self.on_board], np.indices((size, size))
        for row, column in np.ndindex(size, _STRIDE):
            down, right = rows - row, columns - column
            masks += [
                line & ((down != 0) | (right != 0)) for line in (down == 0, right == 0, down == right, down == -right)
            ]
        self.rules = AmazonsRules(size, np.array([self.words(cells) for cells in masks]))

    def start(self) -> Array:
        board, inset = self.empty_board(), self.size // 2 - 2
        board[0, [inset, -1 - inset]] = board[inset, [0, -1]] = SECOND
        board[board[::-1] == SECOND] = FIRST
        return self.checked_state(board, FIRST, None)

    def format_move(self, move: int) -> str:
        return _PREFIXES[move // self.area] + self.cell_name(move % self.area)

    def read_turn(self, word: str, played: int) -> list[int | None]:
        """A cell's place in the turn says which part it is, so any of the usual separators may come between cells."""
        if not re.fullmatch(self.move_pattern, word := "".join(word.lower().split())):
            return [None]
        cells = enumerate(re.findall(_CELL, word), played)
        return [self.move_numbers.get(_PREFIXES[number % _PARTS] + cell) for number, cell in cells]

    def board_of(self, state: Array) -> Array:
        """A queen that has been lifted is still shown."""
        movers = np.apply_along_axis(self.rules.mover, -1, state)[..., None, None]
        arrows, in_play = self.cells(state, _ARROWS), self.cells(state, _IN_PLAY)
        return np.select([arrows, in_play], [_ARROW, movers], super().board_of(state))

    @property
    def legend(self) -> str:
        return f"{super().legend}, * arrow"

    def picture(self, state: Array, slant: int = 0) -> str:
        part, note = self.rules.moves_played(state) % _PARTS, self._note(state)
        next_part = f"; the queen on {note[1:-1]} is to {'move' if part == _SET_DOWN else 'shoot'}"
        return super().picture(state) + (next_part if part else "")

    def move_cells(self, move: int) -> tuple[int, ...]:
        return (move % self.area,)

    def drawing(self) -> Drawing:
        plain = grid_drawing(self, "square", chequered(self), lambda legal: _PROMPTS[legal[0] // self.area], "queen")
        queens = [replace(piece, figure="queen") for piece in plain.pieces[:EMPTY]]
        arrow = Piece("arrow", "cross", "grey", "a cell that an arrow has blocked")
        return replace(plain, pieces=[*queens, plain.pieces[EMPTY], arrow])

    def how_to_play(self) -> list[str]:
        return [
            "On your turn, move one queen as in chess: any distance along a row, a column or a diagonal. From there it "
            "shoots an arrow in the same way, and the cell where the arrow lands is blocked for good.",
            "Queens and arrows cannot land on or pass over a queen or a blocked cell. The first player who cannot move "
            "loses, so wall off more room than your opponent has.",
        ]

    def explain_result(self, state: Array, ruling: Ruling) -> Explanation:
        winner, loser, room = self.seats[ruling.winner], self.seats[1 - ruling.winner], int(abs(ruling.score)) - 1
        spare = f", and {winner}'s can still reach {counted(room, 'empty cell')}" if room > 0 else ""
        return Explanation(f"{winner.title()} wins: {loser} is to move, but every {loser} queen is shut in{spare}.")

    def format_state(self, state: Array) -> str:
        return super().format_state(state) + self._note(state)

    def implied_side(self, board: Array) -> int:
        return int((board == _ARROW).sum()) % 2

    def checked_state(self, board: Array, side: int, note: str | None) -> Array:
        for seat, queens in zip(self.seats, count_pieces(board), strict=True):
            if queens != _QUEENS:
                raise ImpossibleError(f"{seat} has {queens} queens, not {_QUEENS}")
        if side != self.implied_side(board):
            raise ImpossibleError(f"the number of arrows makes it {self.seats[1 - side]}'s move")
        part = _LIFT if note is None else _PREFIXES.index(note[-1])
        in_play = self.cell_numbers == self.move_numbers.get((note or "")[:-1], -1)
        played, arrows = _PARTS * int((board == _ARROW).sum()) + part, self.words(board == _ARROW)
        rest = np.where(in_play & (part == _SET_DOWN), EMPTY, board)
        state = self.state_of(rest, side, played, False, arrows, self.words(in_play))
        if note and not ((board[in_play] == side).any() and self.legal(state[None]).any()):
            raise ImpossibleError(f"{self.seats[side]} has no queen on {note[:-1]} that is free to go on")
        set_status(state, side, played, not self.legal(state[None]).any())
        return state

    def sparse_inputs(self) -> dict[str, SparseInputs]:
        return self.board_inputs_and("territory", _INPUT_PLANES, state_planes=2)

    def mirrors(self) -> list[Mirror]:
        return [Mirror(cells, (), range(_PARTS)) for cells in rectangle_turns(self.cell_numbers)]

    def _note(self, state: Array) -> str:
        """Within a turn: the cell of the queen in play, and the prefix of the part that comes next."""
        cells = self.cell_numbers[self.cells(state, _IN_PLAY)].tolist()
        return "".join(f":{self.cell_name(cell)}{_PREFIXES[self.rules.moves_played(state) % _PARTS]}" for cell in cells)
