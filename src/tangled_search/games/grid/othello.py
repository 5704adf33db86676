"""Othello. A move is a cell, or the pass that follows the last cell, which is legal only when nothing else is.

A state has one layout for every size, in two words a side. Boards up to 8×8 are packed into one word while they are
worked on, which is three times as fast. The rules take either kind, with its stride as a constant.
"""

import re
import textwrap
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.bits import count_bits, low_word
from tangled_search.core.compiled.kernels import inline, optional_method
from tangled_search.core.errors import InputError
from tangled_search.core.specs import Settings
from tangled_search.games.base import PASS_NAME, Ruling, SparseInputs
from tangled_search.games.dialects import Dialects
from tangled_search.games.drawing import Drawing, Explanation
from tangled_search.games.grid.bitboards import Bits, around, load_128, random_bit, store_128, zero_128
from tangled_search.games.grid.drawings import grid_drawing
from tangled_search.games.grid.grid_game import EMPTY, EvenSize, GridGame, ImpossibleError, count_pieces, require_match
from tangled_search.games.grid.grid_state import (
    BLACK,
    WHITE,
    GridRules,
    bit_of_cell,
    encode_shared_planes,
    list_cells,
    set_status,
)
from tangled_search.games.grid.planes import Mirror, plane_inputs, rectangle_turns, store_plane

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
        if self.is_over(state):
            return 0
        own, other, board = read_discs(self, state, self.mover(state))
        moves[0] = self.size * self.size
        return max(list_cells(_places(own, other, board, stride_of(self)), self.size, stride_of(self), moves), 1)

    def play(self, state: Array, move: int) -> None:
        side, stride = self.mover(state), stride_of(self)
        own, other, board = read_discs(self, state, side)
        if move < self.size * self.size:
            own, other = _place(own, other, bit_of_cell(move, self.size, stride), stride)
        going = bool(_places(other, own, board, stride)) or bool(_places(own, other, board, stride))
        _write(state, widened(self, own), widened(self, other), side, not going)

    def outcome(self, state: Array) -> tuple[float, float]:
        black, white = count_bits(load_128(state, BLACK)), count_bits(load_128(state, WHITE))
        result = int(black > white) - int(black < white)
        return float(result), float(black - white + self.variant * result * (self.size * self.size - black - white))

    def encode(self, state: Array, features: Array) -> None:
        encode_shared_planes(self, state, 2, self.size * self.size, STRIDE, features)

    def fill_inputs(self, state: Array, inputs: Array) -> None:
        """For each side: its discs, the cells where it could move, and its discs that touch an empty cell."""
        black, white, board = read_discs(self, state, BLACK)
        discs, exposed = (black, white), around(board ^ black ^ white, STRIDE)
        for side in (BLACK, WHITE):
            store_plane(inputs, 0, side, 2, discs[side])
            store_plane(inputs, 1, side, 2, _places(discs[side], discs[1 - side], board, STRIDE))
            store_plane(inputs, 2, side, 2, discs[side] & exposed)

    def playout(self, state: Array, rng: Array, moves: Array) -> None:
        """Finds each side's moves once, and never lists them."""
        side, stride = self.mover(state), stride_of(self)
        own, other, board = read_discs(self, state, side)
        passes = 0
        while passes < 2:
            places = _places(own, other, board, stride)
            if places:
                own, other = _place(own, other, random_bit(places, rng), stride)
                passes = 0
            else:
                passes += 1
            own, other, side = other, own, 1 - side
        _write(state, widened(self, other), widened(self, own), 1 - side, True)


class PackedOthelloRules(OthelloRules):
    """The same rules, for boards up to 8×8. The only mask is the whole board, packed into one word."""

    def stride_of(self) -> int:
        return PACKED_STRIDE

    def read_discs(self, state: Array, side: int) -> tuple[Bits, Bits, Bits]:
        return _packed(state, side), _packed(state, 1 - side), self.masks[0, 0]

    def widened(self, discs: Bits) -> Bits:
        return ((zero_128() | _four_rows_unpacked(discs >> np.uint64(32))) << 4 * STRIDE) | _four_rows_unpacked(discs)

    def fill_inputs(self, state: Array, inputs: Array) -> None:
        black, white, board = read_discs(self, state, BLACK)
        empty = board ^ black ^ white
        empty |= (empty << _ONE) & np.uint64(0xFEFEFEFEFEFEFEFE) | (empty >> _ONE) & np.uint64(0x7F7F7F7F7F7F7F7F)
        exposed = empty | empty << np.uint64(PACKED_STRIDE) | empty >> np.uint64(PACKED_STRIDE)
        inputs[0], inputs[1] = black, white
        inputs[2], inputs[3] = _places(black, white, board, PACKED_STRIDE), _places(white, black, board, PACKED_STRIDE)
        inputs[4], inputs[5] = black & exposed, white & exposed


@optional_method
def stride_of(rules: OthelloRules) -> int:
    return STRIDE


@optional_method
def read_discs(rules: OthelloRules, state: Array, side: int) -> tuple[Bits, Bits, Bits]:
    """The discs of `side`, the other side's and the whole board, in the form that the rules work on."""
    return load_128(state, side), load_128(state, 1 - side), load_128(rules.masks[0], 0)


@optional_method
def widened(rules: OthelloRules, discs: Bits) -> Bits:
    """From that form back to the state's."""
    return discs


@inline
def _write(state: Array, own: Bits, other: Bits, side: int, over: bool) -> None:
    """Record the position after a move by `side`, whose discs are `own`."""
    store_128(state, side, own)
    store_128(state, 1 - side, other)
    set_status(state, 1 - side, count_bits(own | other) - FIRST_DISCS, over)


@inline
def _packed(state: Array, side: int) -> np.uint64:
    discs = load_128(state, side)
    return _four_rows_packed(low_word(discs)) | _four_rows_packed(low_word(discs >> 4 * STRIDE)) << np.uint64(32)


@inline
def _four_rows_packed(rows: np.uint64) -> np.uint64:
    pairs = rows & np.uint64(0x3FC000FF) | (rows >> np.uint64(3)) & np.uint64(0x3FC000FF00)
    return pairs & np.uint64(0xFFFF) | (pairs >> np.uint64(6)) & np.uint64(0xFFFF0000)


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
def _reach(other: Bits, stride: int) -> tuple[Bits, int]:
    """The discs that can lie inside a run that changes column, and the doublings that follow the longest run."""
    return (other & _INNER_COLUMNS, 2) if stride == PACKED_STRIDE else (other, 3)


@inline
def _places(own: Bits, other: Bits, board: Bits, stride: int) -> Bits:
    """The cells in which the owner of `own` may place a disc."""
    inner, doublings = _reach(other, stride)
    ends = _ends(own, inner, 1, doublings) | _ends(own, other, stride, doublings)
    ends |= _ends(own, inner, stride - 1, doublings) | _ends(own, inner, stride + 1, doublings)
    return ends & (board ^ own ^ other)


@inline
def _place(own: Bits, other: Bits, bit: int, stride: int) -> tuple[Bits, Bits]:
    inner, doublings = _reach(other, stride)
    disc = ((own ^ own) | _ONE) << np.uint64(bit)  # As wide as `own`.
    flips = _flips(disc, own, inner, 1, doublings) | _flips(disc, own, other, stride, doublings)
    flips |= _flips(disc, own, inner, stride - 1, doublings) | _flips(disc, own, inner, stride + 1, doublings)
    return own | disc | flips, other ^ flips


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

    def __init__(self, settings: OthelloSettings, label: str) -> None:
        size, self._for_winner = settings.size, settings.empties == "winner"
        super().__init__(label, size, size, extra_move=True)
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
        fewer, more = sorted(count_pieces(self.board_of(state)))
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
