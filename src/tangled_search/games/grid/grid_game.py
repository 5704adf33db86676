"""What the games on a square board share in Python: their notation, pictures and symmetries.

A state is written as its rows from the top and then the side to move, as in `x../.o./...:x`, or as the moves that
lead to it, as in `a1,b2`. A *board* is int8 [size, size], holding BLACK, WHITE or EMPTY.
"""

import re
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.games import sgf
from tangled_search.games.base import PASS_NAME, Game, Grid, Symmetries
from tangled_search.games.grid.bitboards import WORD_BITS
from tangled_search.games.grid.grid_state import BLACK, WHITE, set_status, status_mover
from tangled_search.games.lines import positions_along

EMPTY = 2
SYMBOLS = "xo."

_COLUMN_NAMES = "abcdefghijklm"
_MAX_STATE_CHARACTERS = 5_000


class ImpossibleError(Exception):
    """Why no game could reach a board."""


class GridGame(Game):
    seats = ("black", "white")
    default_network = "sparse"
    grid: Grid

    name: ClassVar[str]
    stride: ClassVar[int]
    move_pattern: ClassVar[str] = r"[a-z]\d+"  # What one move in a list looks like, legal or not.

    def __init__(self, size: int, label: str, *, planes: int, move_planes: int = 1, passes: bool = False) -> None:
        self.size = size
        self.label = label
        self.definition = self.identity
        self.grid = Grid(planes, size, size, move_planes)
        self.feature_count = planes * size**2
        self.action_count = move_planes * size**2 + passes
        self.pass_move = self.action_count - 1 if passes else None
        self._words = -(-size * self.stride // WORD_BITS)
        self._cell_bits = self.stride * np.arange(size)[:, None] + np.arange(size)

    @property
    def identity(self) -> dict[str, Any]:
        return {"name": self.name, "size": self.size}

    @abstractmethod
    def checked_state(self, board: Array, side: int, played: int | None) -> Array:
        """The state of a board, with the number of moves played if that was given. Raises ImpossibleError."""

    def implied_side(self, board: Array) -> int | None:
        """The side to move, in a game whose board shows it."""
        return None

    def row_number(self, row: int) -> int:
        return row + 1

    def cell_name(self, cell: int) -> str:
        row, column = divmod(cell, self.size)
        return f"{_COLUMN_NAMES[column]}{self.row_number(row)}"

    def format_move(self, move: int) -> str:
        return self.cell_name(move) if move < self.size**2 else PASS_NAME

    def bits(self, cells: Array) -> int:
        """The bitboard of bool [size, size]."""
        return sum(1 << bit for bit in self._cell_bits[cells].tolist())

    def words(self, cells: Array) -> Array:
        return np.frombuffer(self.bits(cells).to_bytes(8 * self._words, "little"), "<u8").astype(np.uint64)

    def state_of(self, board: Array, side: int, played: int, over: bool) -> Array:
        state = np.concatenate([self.words(board == BLACK), self.words(board == WHITE), np.zeros(1, np.uint64)])
        set_status(state, side, played, over)
        return state

    def board_of(self, state: Array) -> Array:
        board = np.full((self.size, self.size), EMPTY, np.int8)
        for side in (BLACK, WHITE):
            bits = np.unpackbits(state[side * self._words :].astype("<u8").view(np.uint8), bitorder="little")
            board[bits[self._cell_bits] == 1] = side
        return board

    def format_state(self, state: Array) -> str:
        return f"{'/'.join(self._rows(state))}:{SYMBOLS[status_mover(state)]}"

    def parse_state(self, text: str) -> Array:
        if (line := self.read_line(text)) is not None:
            return positions_along(self, line)[-1]
        text = text.strip()
        try:
            return self._parse_board(self.plain_board(text))
        except ImpossibleError as error:
            raise InputError(f"The state {text!r} cannot arise in {self.label}: {error}.") from None

    def read_line(self, text: str) -> list[int] | None:
        """Separators may be left out."""
        text = text.strip()
        if sgf.is_sgf(text):
            return sgf.read_line(self, text)
        if len(text) > _MAX_STATE_CHARACTERS:
            raise InputError(f"A state of {self.label} has at most {_MAX_STATE_CHARACTERS:,} characters.")
        if not text:
            raise InputError(f"The state is empty. Write a board, such as {self.format_state(self.start())}, or moves.")
        if "/" in self.plain_board(text):
            return None
        return self.checked_line(re.findall(rf"{self.move_pattern}|{PASS_NAME}|[^\s,;]+", text.lower()), text)

    def plain_board(self, text: str) -> str:
        """A board as `format_state` would write it, from any other usual spelling."""
        return text

    def picture(self, state: Array, slant: int = 0) -> str:
        """Each row is drawn `slant` characters to the right of the one above."""
        lines = ["   " + " ".join(_COLUMN_NAMES[: self.size])]
        for row, symbols in enumerate(self._rows(state)):
            lines.append(f"{' ' * slant * row}{self.row_number(row):2} {' '.join(symbols)}")
        return "\n".join([*lines, "x black, o white"])

    def grid_symmetries(self, images: Sequence[Array], plane_order: Sequence[int] = (0,)) -> Symmetries:
        """The identity, then one map for each image of `cell_numbers`, in which move planes take `plane_order`."""
        area = self.size**2
        features, moves = super().symmetries()
        for image in images:
            cells = image.ravel()
            features = np.vstack([features, (area * np.arange(self.grid.planes)[:, None] + cells).ravel()])
            on_board = (area * np.array(plane_order)[:, None] + cells).ravel()
            moves = np.vstack([moves, np.concatenate([on_board, np.arange(len(on_board), self.action_count)])])
        return Symmetries(features, moves)

    @property
    def cell_numbers(self) -> Array:
        return np.arange(self.size**2).reshape(self.size, self.size)

    def _rows(self, state: Array) -> list[str]:
        return ["".join(SYMBOLS[content] for content in row) for row in self.board_of(state).tolist()]

    def _parse_board(self, text: str) -> Array:
        layout, _, turn = "".join(text.lower().split()).partition(":")
        rows = layout.split("/")
        if len(rows) != self.size:
            raise InputError(f"The state {text!r} has {len(rows)} rows, but {self.label} has {self.size}.")
        for row, symbols in enumerate(rows):
            where = f"row {self.row_number(row)} of the state {text!r}"
            if wrong := [symbol for symbol in symbols if symbol not in SYMBOLS]:
                raise InputError(f"Unknown symbol {wrong[0]!r} in {where}. Use x (black), o (white) or . (empty).")
            if len(symbols) != self.size:
                raise InputError(f"There are {len(symbols)} cells in {where}, but {self.label} has {self.size}.")
        if not (match := re.fullmatch(r"(?:([xo])(?::([0-9]{1,6}))?)?", turn)):
            raise InputError(f"In the state {text!r}, {turn!r} is not a side to move. End it with :x or :o.")
        board = np.array([[SYMBOLS.index(symbol) for symbol in symbols] for symbols in rows], np.int8)
        side = SYMBOLS.index(match[1]) if match[1] else self.implied_side(board)
        if side is None:
            raise InputError(f"The state {text!r} does not say whose move it is. End it with :x or :o.")
        return self.checked_state(board, side, int(match[2]) if match[2] else None)


def require_match(what: str, given: int | None, actual: int) -> None:
    if given not in (None, actual):
        raise ImpossibleError(f"the number of {what} is {actual}, not {given}")
