"""Breakthrough. Black starts at the top and moves first, as in OpenSpiel.

Move p · size² + c moves the piece in cell c. Planes p = 0 to 2 are black's steps down to the left, straight down and
down to the right, and 3 to 5 are white's steps up, in the same order.
"""

from math import comb

import numpy as np
from pydantic import Field

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.bits import count_bits, random_below
from tangled_search.core.compiled.kernels import inline
from tangled_search.core.specs import Settings
from tangled_search.games.base import Ruling, SparseInputs
from tangled_search.games.dialects import Dialects
from tangled_search.games.drawing import Drawing, Explanation
from tangled_search.games.grid.bitboards import nth_bit_of_word
from tangled_search.games.grid.drawings import chequered, grid_drawing
from tangled_search.games.grid.grid_game import STEP_PATTERN, GridGame, ImpossibleError
from tangled_search.games.grid.grid_state import (
    BLACK,
    WHITE,
    GridRules,
    bit_of_cell,
    encode_shared_planes,
    list_cells,
    set_status,
)
from tangled_search.games.grid.planes import Mirror

_STRIDE = 8
_STEPS = 3
_ONE = np.uint64(1)
_ROW = np.uint64(_STRIDE)
_LEFT_COLUMN = np.uint64(0x0101010101010101)
_TOP_ROW = np.uint64(0xFF)


class BreakthroughRules(GridRules):
    def legal_moves(self, state: Array, moves: Array) -> int:
        if self.is_over(state):
            return 0
        side, count = self.mover(state), 0
        for step, pieces in enumerate(_movable(state[side], state[1 - side], side, self.size)):
            count = list_cells(pieces, self.size, _STRIDE, moves, count, (_STEPS * side + step) * self.size * self.size)
        return count

    def play(self, state: Array, move: int) -> None:
        side = self.mover(state)
        plane, cell = divmod(move, self.size * self.size)
        bit = bit_of_cell(cell, self.size, _STRIDE)
        own, other = _advance(state[side], state[1 - side], side, bit, plane - _STEPS * side)
        state[side], state[1 - side] = own, other
        set_status(state, 1 - side, self.moves_played(state) + 1, _has_won(own, other, side, self.size))

    def encode(self, state: Array, features: Array) -> None:
        encode_shared_planes(self, state, 1, self.size * self.size, _STRIDE, features)

    def fill_inputs(self, state: Array, inputs: Array) -> None:
        """For each side: its pieces, the cells that it attacks, its attacked pieces, and its outnumbered pieces."""
        board = self.masks[0, 0]
        attacks = _attacks(state[BLACK] << _ROW, board), _attacks(state[WHITE] >> _ROW, board)
        for side in (BLACK, WHITE):
            (once, twice), (threatened, doubly) = attacks[side], attacks[1 - side]
            inputs[side], inputs[2 + side], inputs[4 + side] = state[side], once, state[side] & threatened
            inputs[6 + side] = state[side] & ((threatened & ~once) | (doubly & ~twice))

    def playout(self, state: Array, rng: Array, moves: Array) -> None:
        """Picks each move straight from the bitboards, and never lists them."""
        side, played, over = self.mover(state), self.moves_played(state), self.is_over(state)
        own, other = state[side], state[1 - side]
        while not over:
            left, straight, right = _movable(own, other, side, self.size)
            lefts, others = count_bits(left), count_bits(left) + count_bits(straight)
            pick = random_below(rng, others + count_bits(right))
            step = int(pick >= lefts) + int(pick >= others)
            bit = nth_bit_of_word((left, straight, right)[step], pick - (0, lefts, others)[step])
            own, other = _advance(own, other, side, bit, step)
            over = _has_won(own, other, side, self.size)
            own, other, side, played = other, own, 1 - side, played + 1
        state[side], state[1 - side] = own, other
        set_status(state, side, played, True)


@inline
def _movable(own: np.uint64, other: np.uint64, side: int, size: int) -> tuple[np.uint64, np.uint64, np.uint64]:
    """The pieces that can step left, straight and right. A foremost piece can always step aside, so nobody passes."""
    own_ahead = own >> _ROW if side == BLACK else own << _ROW
    other_ahead = other >> _ROW if side == BLACK else other << _ROW
    return (
        own & ~(own_ahead << _ONE) & ~_LEFT_COLUMN,
        own & ~(own_ahead | other_ahead),
        own & ~(own_ahead >> _ONE) & ~(_LEFT_COLUMN << np.uint64(size - 1)),
    )


@inline
def _attacks(ahead: np.uint64, board: np.uint64) -> tuple[np.uint64, np.uint64]:
    """The cells that are attacked at least once, and twice, by the pieces just behind `ahead`."""
    left, right = (ahead & ~_LEFT_COLUMN) >> _ONE, (ahead << _ONE) & ~_LEFT_COLUMN
    return (left | right) & board, left & right & board


@inline
def _advance(own: np.uint64, other: np.uint64, side: int, bit: int, step: int) -> tuple[np.uint64, np.uint64]:
    target = _ONE << np.uint64(bit + _STRIDE * (1 - 2 * side) + step - 1)
    return own ^ (_ONE << np.uint64(bit)) ^ target, other & ~target


@inline
def _has_won(own: np.uint64, other: np.uint64, side: int, size: int) -> bool:
    goal = _TOP_ROW << np.uint64(_STRIDE * (size - 1) * (1 - side))
    return bool(own & goal) or not other


class BreakthroughSettings(Settings):
    size: int = Field(6, ge=5, le=_STRIDE)
    """Cells along each side, from 5 to 8. Each player starts with two rows of pieces, or one row at size 5."""


class Breakthrough(GridGame):
    """Race a piece to the far row. Pieces step forwards, and capture only diagonally."""

    name = "breakthrough"
    has_score = False
    settings_class = BreakthroughSettings
    stride = _STRIDE
    numbered_upwards = True
    move_pattern = STEP_PATTERN
    foreign_advice = " Here the side at the top starts, so also reverse the rows: on 8x8, b2-b3 becomes b7-b6."

    def __init__(self, settings: BreakthroughSettings, label: str) -> None:
        size = settings.size
        super().__init__(label, size, size, move_planes=2 * _STEPS)
        self._home_rows = 2 if size > 5 else 1
        self._pieces = pieces = self._home_rows * size
        self._head_start = pieces - size  # The sum of the distances of a side's pieces from its back row, at the start.
        self.max_branching = _STEPS * pieces
        # Every piece reaches the last row but one, and then somebody wins.
        self.max_length = 2 * (pieces * (size - 2) - self._head_start) + 1
        counts = range(pieces + 1)
        boards = sum(comb(size**2, black) * comb(size**2 - black, white) for black in counts for white in counts)
        self.max_positions = boards * (self.max_length + 1)
        self.opening_plies = 4
        self.rules = BreakthroughRules(size, self.words(self.on_board)[None])
        flags = {"whiteFlag": f"*{size}", "blackFlag": "*1"}
        uci = self.uci_variant(self.name if size == 8 else f"breakthrough{size}", built_in=size == 8, keys=flags)
        self.dialects = Dialects(gtp_size=str(size), uci=uci, openspiel=f"breakthrough(rows={size},columns={size})")

    def start(self) -> Array:
        board = self.empty_board()
        board[: self._home_rows], board[-self._home_rows :] = BLACK, WHITE
        return self.state_of(board, BLACK, 0, False)

    def move_cells(self, move: int) -> tuple[int, ...]:
        plane, cell = divmod(move, self.area)
        side, step = divmod(plane, _STEPS)
        return self.step_cells(cell, 1 - 2 * side, step - 1)

    def format_state(self, state: Array) -> str:
        """After a capture the board does not show how many moves were played, so that number is written too."""
        return f"{super().format_state(state)}:{self.rules.moves_played(state)}"

    def checked_state(self, board: Array, side: int, note: str | None) -> Array:
        # For each side, how far each of its pieces stands from its own back row.
        ranks = [np.nonzero(board == BLACK)[0], np.nonzero(board[::-1] == WHITE)[0]]
        for seat, own in zip(self.seats, ranks, strict=True):
            if len(own) > self._pieces:
                raise ImpossibleError(f"{seat} has {len(own)} pieces, but starts with {self._pieces}")
            if (own == self.size - 1).sum() > 1:
                raise ImpossibleError(f"{seat} has more than one piece on the far row")
        won = [self.size - 1 in ranks[seat] or not len(ranks[1 - seat]) for seat in (BLACK, WHITE)]
        if won[side]:
            raise ImpossibleError(f"{self.seats[1 - side]} has moved after {self.seats[side]} won")
        black_moves, white_moves = self._moves_made(*ranks), self._moves_made(*ranks[::-1])
        lengths = [2 * made + side for made in white_moves if made + side in black_moves]
        if not lengths:
            raise ImpossibleError(f"the two sides cannot have taken turns, with {self.seats[side]} now to move")
        if (played := lengths[0] if note is None else int(note)) not in lengths:
            raise ImpossibleError(f"it cannot follow {played} moves, though it could follow {lengths[0]}")
        return self.state_of(board, side, played, won[1 - side])

    def drawing(self) -> Drawing:
        return grid_drawing(self, "square", chequered(self), lambda legal: "Click one of your pieces.")

    def how_to_play(self) -> list[str]:
        return [
            "Black moves down the board, and white moves up. On your turn, move one piece one row forwards, straight "
            "or diagonally, to an empty cell. A diagonal step may instead capture an enemy piece.",
            "You win by reaching the far row, or by capturing every enemy piece.",
        ]

    def explain_result(self, state: Array, ruling: Ruling) -> Explanation:
        winner, far_row = self.seats[ruling.winner].title(), -1 if ruling.winner == BLACK else 0
        if arrived := self.cell_numbers[far_row][self.cells(state, ruling.winner)[far_row]].tolist():
            return Explanation(f"{winner} wins: a piece has reached the far row, at {self.cell_name(arrived[0])}.")
        return Explanation(f"{winner} wins: {self.seats[1 - ruling.winner]} has no pieces left.")

    def sparse_inputs(self) -> dict[str, SparseInputs]:
        return self.board_inputs_and("attacks", 4, for_second=Mirror(self.cell_numbers[::-1], (), (3, 4, 5, 0, 1, 2)))

    def mirrors(self) -> list[Mirror]:
        return [Mirror(self.cell_numbers, (), range(6)), Mirror(self.cell_numbers[:, ::-1], (), (2, 1, 0, 5, 4, 3))]

    def _moves_made(self, own: Array, other: Array) -> range:
        """How many moves a side may have made, given that each takes one piece one row further."""
        rows_gained = int(own.sum())
        fewest = max(rows_gained - min(self._head_start, int(np.count_nonzero(own))), self._pieces - len(other))
        return range(fewest, rows_gained - self._head_start + (self._pieces - len(own)) * (self.size - 2) + 1)
