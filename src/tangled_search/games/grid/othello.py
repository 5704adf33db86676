"""Othello. A move is a cell, or the pass that follows the last cell, which is legal only when nothing else is.

A state has one layout for every size, in two words a side. Boards up to 8×8 are packed into one word while they are
worked on, which is three times as fast. The helpers take either kind, with its stride as a constant.
"""

import re
import textwrap
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.bits import count_bits, low_word, random_below
from tangled_search.core.compiled.kernels import inline
from tangled_search.core.errors import InputError
from tangled_search.core.specs import Settings
from tangled_search.games.base import PASS_NAME, Grid, Ruling, SparseInputs
from tangled_search.games.dialects import Dialects
from tangled_search.games.drawing import Drawing, Explanation
from tangled_search.games.grid.bitboards import Bits, around, load, nth_bit_of_word, random_bit, zero_128
from tangled_search.games.grid.drawings import grid_drawing
from tangled_search.games.grid.grid_game import EMPTY, EvenSize, GridGame, ImpossibleError, require_match
from tangled_search.games.grid.grid_state import (
    BLACK,
    SHARED_PLANES,
    WHITE,
    GridRules,
    bit_of_cell,
    encode_shared_planes,
    list_cells,
    set_status,
    status_mover,
    status_over,
)
from tangled_search.games.grid.planes import Mirror, load_plane, plane_inputs, rectangle_turns, store_plane

STRIDE = 11  # A column that is always empty keeps a line from wrapping round.
PACKED_STRIDE = 8
FIRST_DISCS = 4
_BOARD_LINE = re.compile(r"((?:[-.xo*]\s*){20,})([xo*]|[bw]\b)(.*)", re.S)
_SCORE_OR_COMMENT = re.compile(r"\b(?:[a-z][0-9]+|pa|ps|pass)\s*:|%")
_ANY_MOVE = re.compile(r"\b(?:pa|ps|pass)?[a-z][0-9]|[a-j][0-9]+[a-j][0-9]|\b(?:pa|ps|pass)\b")
INPUT_PLANES = 3
_INNER_COLUMNS = np.uint64(0x7E7E7E7E7E7E7E7E)
_ONE = np.uint64(1)


class OthelloRules(GridRules):
    """The only mask is the whole board, and `variant` gives the empty cells to the winner.

    Passes leave no trace on the board, and are not counted among the moves played.
    """

    def legal_moves(self, state: Array, moves: Array) -> int:
        if status_over(state):
            return 0
        side = status_mover(state)
        own, other = _discs(state, side), _discs(state, 1 - side)
        moves[0] = self.size * self.size
        return max(list_cells(_wide_places(own, other, _board(self)), self.size, STRIDE, moves), 1)

    def play(self, state: Array, move: int) -> None:
        side, board = status_mover(state), _board(self)
        own, other = _discs(state, side), _discs(state, 1 - side)
        if move < self.size * self.size:
            own, other = _wide_place(own, other, bit_of_cell(move, self.size, STRIDE))
        going = bool(_wide_places(other, own, board)) or bool(_wide_places(own, other, board))
        _write(state, own, other, side, not going)

    def outcome(self, state: Array) -> tuple[float, float]:
        black, white = count_bits(_discs(state, BLACK)), count_bits(_discs(state, WHITE))
        result = int(black > white) - int(black < white)
        return float(result), float(black - white + self.variant * result * (self.size * self.size - black - white))

    def encode(self, state: Array, features: Array) -> None:
        encode_shared_planes(state, 2, self.size * self.size, self.size, STRIDE, features)

    def fill_inputs(self, state: Array, inputs: Array) -> None:
        """For each side: its discs, the cells where it could move, and its discs that touch an empty cell."""
        board, discs = _board(self), (_discs(state, BLACK), _discs(state, WHITE))
        exposed = around(board ^ discs[BLACK] ^ discs[WHITE], STRIDE)
        for side in (BLACK, WHITE):
            store_plane(inputs, 0, side, 2, discs[side])
            store_plane(inputs, 1, side, 2, _wide_places(discs[side], discs[1 - side], board))
            store_plane(inputs, 2, side, 2, discs[side] & exposed)

    def playout(self, state: Array, rng: Array, moves: Array) -> None:
        """Finds each side's moves once, and never lists them."""
        side, board = status_mover(state), _board(self)
        own, other = _discs(state, side), _discs(state, 1 - side)
        passes = 0
        while passes < 2:
            places = _wide_places(own, other, board)
            if places:
                own, other = _wide_place(own, other, random_bit(places, rng))
                passes = 0
            else:
                passes += 1
            own, other, side = other, own, 1 - side
        _write(state, other, own, 1 - side, True)


class PackedOthelloRules(OthelloRules):
    """The same rules, for boards up to 8×8. The only mask is the whole board, packed into one word."""

    def legal_moves(self, state: Array, moves: Array) -> int:
        if status_over(state):
            return 0
        side = status_mover(state)
        places = _packed_places(_packed(state, side), _packed(state, 1 - side), self.masks[0, 0])
        moves[0] = self.size * self.size
        return max(list_cells(places, self.size, PACKED_STRIDE, moves), 1)

    def play(self, state: Array, move: int) -> None:
        side, board = status_mover(state), self.masks[0, 0]
        own, other = _packed(state, side), _packed(state, 1 - side)
        if move < self.size * self.size:
            own, other = _packed_place(own, other, bit_of_cell(move, self.size, PACKED_STRIDE))
        over = not (_packed_places(other, own, board) or _packed_places(own, other, board))
        _write(state, _unpacked(own), _unpacked(other), side, over)

    def fill_inputs(self, state: Array, inputs: Array) -> None:
        board, black, white = self.masks[0, 0], _packed(state, BLACK), _packed(state, WHITE)
        empty = board ^ black ^ white
        empty |= (empty << _ONE) & np.uint64(0xFEFEFEFEFEFEFEFE) | (empty >> _ONE) & np.uint64(0x7F7F7F7F7F7F7F7F)
        exposed = empty | empty << np.uint64(PACKED_STRIDE) | empty >> np.uint64(PACKED_STRIDE)
        inputs[0], inputs[1] = black, white
        inputs[2], inputs[3] = _packed_places(black, white, board), _packed_places(white, black, board)
        inputs[4], inputs[5] = black & exposed, white & exposed

    def playout(self, state: Array, rng: Array, moves: Array) -> None:
        side, board = status_mover(state), self.masks[0, 0]
        own, other = _packed(state, side), _packed(state, 1 - side)
        passes = 0
        while passes < 2:
            places = _packed_places(own, other, board)
            if places:
                own, other = _packed_place(own, other, nth_bit_of_word(places, random_below(rng, count_bits(places))))
                passes = 0
            else:
                passes += 1
            own, other, side = other, own, 1 - side
        _write(state, _unpacked(other), _unpacked(own), 1 - side, True)


@inline
def _board(rules: OthelloRules) -> Bits:
    return load(rules.masks[0], zero_128(), 0, 2)


@inline
def _discs(state: Array, side: int) -> Bits:
    return load_plane(state, 0, side, 2, zero_128())


@inline
def _write(state: Array, own: Bits, other: Bits, side: int, over: bool) -> None:
    """Record the position after a move by `side`, whose discs are `own`."""
    store_plane(state, 0, side, 2, own)
    store_plane(state, 0, 1 - side, 2, other)
    set_status(state, 1 - side, count_bits(own | other) - FIRST_DISCS, over)


@inline
def _packed(state: Array, side: int) -> np.uint64:
    discs = _discs(state, side)
    return _four_rows_packed(low_word(discs)) | _four_rows_packed(low_word(discs >> 4 * STRIDE)) << np.uint64(32)


@inline
def _four_rows_packed(rows: np.uint64) -> np.uint64:
    pairs = rows & np.uint64(0x3FC000FF) | (rows >> np.uint64(3)) & np.uint64(0x3FC000FF00)
    return pairs & np.uint64(0xFFFF) | (pairs >> np.uint64(6)) & np.uint64(0xFFFF0000)


@inline
def _unpacked(discs: np.uint64) -> Bits:
    return ((zero_128() | _four_rows_unpacked(discs >> np.uint64(32))) << 4 * STRIDE) | _four_rows_unpacked(discs)


@inline
def _four_rows_unpacked(rows: np.uint64) -> np.uint64:
    pairs = rows & np.uint64(0xFFFF) | (rows & np.uint64(0xFFFF0000)) << np.uint64(6)
    return pairs & np.uint64(0x3FC000FF) | (pairs & np.uint64(0x3FC000FF00)) << np.uint64(3)


@inline
def _runs(starts: Bits, other: Bits, step: int, doublings: int) -> tuple[Bits, Bits]:
    """The unbroken runs of `other` that begin next to `starts`, going up the bits by `step` and going down.

    They are followed for two cells, and for two more with each doubling.
    """
    one, two = np.uint64(step), np.uint64(2 * step)
    up, down = (starts << one) & other, (starts >> one) & other
    up, down, pairs = up | (up << one) & other, down | (down >> one) & other, other & (other << one)
    for _ in range(doublings):
        up, down = up | (up << two) & pairs, down | (down >> two) & (pairs >> one)
    return up, down


@inline
def _ends(own: Bits, other: Bits, step: int, doublings: int) -> Bits:
    up, down = _runs(own, other, step, doublings)
    return (up << np.uint64(step)) | (down >> np.uint64(step))


@inline
def _flips(disc: Bits, own: Bits, other: Bits, step: int, doublings: int) -> Bits:
    up, down = _runs(disc, other, step, doublings)
    nothing, one = disc ^ disc, np.uint64(step)
    return (up if (up << one) & own else nothing) | (down if (down >> one) & own else nothing)


@inline
def _places(own: Bits, other: Bits, inner: Bits, stride: int, doublings: int) -> Bits:
    """The cells that end a run, empty or not. Only the discs in `inner` can lie inside a run that changes column."""
    straight = _ends(own, inner, 1, doublings) | _ends(own, other, stride, doublings)
    return straight | _ends(own, inner, stride - 1, doublings) | _ends(own, inner, stride + 1, doublings)


@inline
def _place(disc: Bits, own: Bits, other: Bits, inner: Bits, stride: int, doublings: int) -> tuple[Bits, Bits]:
    flips = _flips(disc, own, inner, 1, doublings) | _flips(disc, own, other, stride, doublings)
    flips |= _flips(disc, own, inner, stride - 1, doublings) | _flips(disc, own, inner, stride + 1, doublings)
    return own | disc | flips, other ^ flips


@inline
def _wide_places(own: Bits, other: Bits, board: Bits) -> Bits:
    """The cells in which the owner of `own` may place a disc."""
    return _places(own, other, other, STRIDE, 3) & (board ^ own ^ other)


@inline
def _wide_place(own: Bits, other: Bits, bit: int) -> tuple[Bits, Bits]:
    return _place((zero_128() | 1) << bit, own, other, other, STRIDE, 3)


@inline
def _packed_places(own: np.uint64, other: np.uint64, board: np.uint64) -> np.uint64:
    return np.uint64(_places(own, other, other & _INNER_COLUMNS, PACKED_STRIDE, 2) & (board ^ own ^ other))


@inline
def _packed_place(own: np.uint64, other: np.uint64, bit: int) -> tuple[np.uint64, np.uint64]:
    return _place(_ONE << np.uint64(bit), own, other, other & _INNER_COLUMNS, PACKED_STRIDE, 2)


class OthelloSettings(Settings):
    size: EvenSize = 8
    """Cells along each side: 6, 8 or 10."""
    empties: Literal["nobody", "winner"] = "nobody"
    """Who scores the cells that are empty at the end. Tournaments give them to the winner."""


class Othello(GridGame):
    """Turn the other side's discs by enclosing them, and end with more. The score is the difference in discs."""

    name = "othello"
    settings_class = OthelloSettings
    stride = STRIDE
    move_pattern = r"[a-z]\d+|pa(?!ss)|ps"
    rules: OthelloRules

    def __init__(self, settings: OthelloSettings, label: str) -> None:
        size, self._for_winner = settings.size, settings.empties == "winner"
        super().__init__(Grid(SHARED_PLANES, size, size, 1), label, extra_move=True)
        self.pass_move = self.area
        self.max_branching = free = size**2 - FIRST_DISCS
        self.max_length = 2 * free  # Every pass is followed by a disc.
        self.max_positions = 2 * 2**FIRST_DISCS * 3**free
        self.opening_plies = 6
        self.dialects = Dialects(
            gtp_size=str(size),
            gtp_set_up=self._grhino_set_up,
            gtp_board=self.gogui_rows,
            openspiel="othello" if size == 8 else None,
            sgf=2,
        )
        self.score_scale = size**2 / 4
        self._centre = np.s_[size // 2 - 1 : size // 2 + 1, size // 2 - 1 : size // 2 + 1]
        self._packed_bits = PACKED_STRIDE * np.arange(size)[:, None] + np.arange(size)
        if size <= PACKED_STRIDE:
            board = sum(1 << bit for bit in self._packed_bits.ravel().tolist())
            self.rules = PackedOthelloRules(size, np.array([[board]], np.uint64), self._for_winner)
        else:
            self.rules = OthelloRules(size, self.words(self.on_board)[None], self._for_winner)

    @property
    def identity(self) -> dict[str, Any]:
        return super().identity | ({"empties": "winner"} if self._for_winner else {})

    def start(self) -> Array:
        board = self.empty_board()
        board[self._centre] = [[WHITE, BLACK], [BLACK, WHITE]]
        return self.state_of(board, BLACK, 0, False)

    def read_move(self, word: str) -> int | None:
        """Edax and GGF write a pass as PA or PS."""
        return super().read_move(PASS_NAME if word.lower() in ("pa", "ps") else word)

    def likely_side(self, board: Array) -> int:
        return int((board != EMPTY).sum() % 2)

    def plain_board(self, text: str) -> str:
        """OBF is the cells in one run, the side to move, and perhaps scores or a remark. Edax puts moves first."""
        if (found := _BOARD_LINE.fullmatch(text.lower())) is None:
            return text
        cells, side = ("".join(part.split()).translate(str.maketrans("-*bw", ".xxo")) for part in found.group(1, 2))
        rest = _SCORE_OR_COMMENT.split(found[3])[0].lstrip("; ")
        if len(cells) != self.size**2:
            raise InputError(
                f"The OBF position has {len(cells)} cells and a side, but {self.label} has {self.size**2}."
            )
        board = f"{'/'.join(textwrap.wrap(cells, self.size))}:{side}"
        return f"{board};{rest}" if _ANY_MOVE.search(rest) else board

    def _grhino_set_up(self, state: Array) -> str:
        cells, side = self.format_state(state).upper().split(":")
        return f"grhino-setup_board {cells.replace('/', '').replace('.', '-')} {side}"

    def checked_state(self, board: Array, side: int, note: str | None) -> Array:
        if (board[self._centre] == EMPTY).any():
            raise ImpossibleError("one of the four centre cells is empty")
        discs = self.bits(board != EMPTY)
        joined = self.bits(np.isin(self.cell_numbers, self.cell_numbers[self._centre]))
        for _ in range(discs.bit_count()):
            joined |= joined << 1 | joined >> 1
            joined = (joined | joined << STRIDE | joined >> STRIDE) & discs
        if joined != discs:
            raise ImpossibleError("some discs are not joined to the centre")
        placed = discs.bit_count() - FIRST_DISCS
        require_match("discs placed", note, placed)
        either_to_move = np.array([self.state_of(board, mover, placed, False) for mover in (BLACK, WHITE)])
        return self.state_of(board, side, placed, bool(self.legal(either_to_move)[:, self.pass_move].all()))

    def drawing(self) -> Drawing:
        def prompt(legal: Sequence[int]) -> str:
            return "You cannot turn any disc, so you must pass." if self.area in legal else "Click a cell with a dot."

        return grid_drawing(self, "square", "felt", prompt, "disc")

    def how_to_play(self) -> list[str]:
        return [
            "Black and white take turns to place a disc. It must enclose a straight line of the other side's discs "
            "between itself and another disc of its own colour. All the discs that it encloses are turned over.",
            "A player who has no such move passes. When neither can move, the side with more discs wins.",
        ]

    def explain_result(self, state: Array, ruling: Ruling) -> Explanation:
        fewer, more = sorted(int(self.cells(state, side).sum()) for side in (BLACK, WHITE))
        if ruling.result == 0:
            return Explanation(f"Neither side wins: neither side can move, and each has {more} discs.")
        return Explanation(
            f"{self.seats[ruling.winner].title()} wins by {more} discs to {fewer}, as neither side can move."
        )

    def mirrors(self) -> list[Mirror]:
        """The four symmetries that keep the first position. The square's other four give a mirrored game."""
        cells = self.cell_numbers
        return list(map(Mirror, (cells, cells.T, cells[::-1, ::-1], cells[::-1, ::-1].T)))

    def sparse_inputs(self) -> dict[str, SparseInputs]:
        """All eight symmetries of the square keep a position's value."""
        symmetries = list(map(Mirror, rectangle_turns(self.cell_numbers)))
        layout = (self._packed_bits, 1) if self.size <= PACKED_STRIDE else (self._cell_bits, self._words)
        return {
            "board": plane_inputs(self._cell_bits, self._words, 1, self.action_count, symmetries, symmetries[0]),
            "mobility": plane_inputs(*layout, INPUT_PLANES, self.action_count, symmetries, symmetries[0]),
        }
