"""What the board games share in Python: their notation, pictures and symmetries.

A state is written as its rows from the top and then the side to move, as in `x../.o./...:x`, or as the moves that
lead to it, as in `a1,b2`. A *board* is int8 [rows, columns], of FIRST, SECOND, EMPTY or the game's own contents.
"""

import re
from abc import abstractmethod
from collections.abc import Iterable
from functools import cached_property
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import AfterValidator

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError, require_range
from tangled_search.core.progress import notice
from tangled_search.core.user_code import is_own
from tangled_search.games.base import PASS_NAME, Game, Grid, Setup, SparseInputs, Symmetries
from tangled_search.games.dialects import UciVariant
from tangled_search.games.grid.bitboards import WORD_BITS
from tangled_search.games.grid.grid_state import FIRST, SECOND, SHARED_PLANES, set_status
from tangled_search.games.grid.planes import Mirror, plane_inputs
from tangled_search.games.notation import play_words
from tangled_search.games.openings import positions_along
from tangled_search.games.sgf import Stage, read_record
from tangled_search.games.sgf_syntax import is_sgf

EMPTY = 2
COLUMN_NAMES = "abcdefghijklmnopqrs"
STEP_PATTERN = r"[a-z]\d+[-x]?[a-z]\d+\*?"  # A move from one cell to another.

_MAX_STATE_CHARACTERS = 5_000
_NUMBERED_MOVES = re.compile(r'\[\w+ +"|1\.\s*[a-z][0-9]', re.I)  # A tag of PGN, or its first move.


def _even_size(size: int) -> int:
    if size not in (6, 8, 10):
        raise ValueError("it should be 6, 8 or 10")
    return size


EvenSize = Annotated[int, AfterValidator(_even_size)]


class ImpossibleError(Exception):
    """Why no game could reach a board. Its text completes "The state cannot arise in the game: ..."."""


class GridGame(Game):
    """A game on rows and columns, whose rules are `GridRules`. It gets its notation, picture and symmetries from here.

    A subclass sets `name` and `stride`, and defines `start` and `checked_state`. Its `__init__` calls this one, and
    then sets `rules`, `max_branching`, `max_length` and `opening_plies`.

    A *board* is int8 [rows, columns] of 0 and 1 for the players' pieces, and `EMPTY`. Rows run from the top. The cell
    in row r and column c has the number r · columns + c, and is bit r · stride + c of a bitboard.
    """

    seats = ("black", "white")
    default_network = "sparse"
    grid: Grid

    name: ClassVar[str]
    stride: int  # The bits of a bitboard for each row. A spare one stops shifts from wrapping round.
    min_words = 1  # The length of one bitboard, if the rules read more words than the board needs.
    symbols = "xo."  # For FIRST, SECOND, EMPTY and the game's own contents. Black is always x.
    hexagonal = False  # Whether each row lies half a cell to the right of the one above, so that six cells touch one.
    numbered_upwards = False  # Whether row 1 is at the bottom.
    last_move_name = PASS_NAME  # The name of the action that follows the planes of moves, if there is one.
    move_pattern = r"[a-z]\d+"  # What one move in a list looks like, legal or not.
    note_pattern = r"[0-9]{1,6}"  # What may follow the side to move, after another colon.
    foreign_advice = ""  # What else to change in a list of moves that was copied from PGN or Little Golem.

    def __init__(
        self, label: str, rows: int, columns: int, extra_planes: int = 0, move_planes: int = 1, extra_move: bool = False
    ) -> None:
        """Move p · cells + c is plane p at cell c, and an `extra_move` comes last. `extra_planes` are of features."""
        require_range("The number of columns", columns, 1, min(self.stride, len(COLUMN_NAMES)))
        self.grid = Grid(SHARED_PLANES + extra_planes, rows, columns, move_planes)
        self.label, self.size, self.area = label, columns, rows * columns
        self.definition = None if is_own(type(self)) else self.identity  # Only a built-in's name can be looked up.
        self.feature_count = self.grid.planes * self.area
        self.action_count = move_planes * self.area + extra_move
        self.on_board = np.ones((rows, columns), np.bool_)
        self.cell_numbers = np.arange(self.area).reshape(self.on_board.shape)
        self.piece_words = self._words = max(self.min_words, -(-rows * self.stride // WORD_BITS))
        self._cell_bits = self.stride * np.arange(rows)[:, None] + np.arange(columns)

    @property
    def identity(self) -> dict[str, Any]:
        """The name and the shape. A game with other options adds them."""
        rows = self.grid.rows
        return {"name": self.name} | ({"size": rows} if rows == self.size else {"rows": rows, "columns": self.size})

    @abstractmethod
    def checked_state(self, board: Array, side: int, note: str | None) -> Array:
        """The state of a board. `note` is the text after the side to move, if any. Raises ImpossibleError."""

    def mirrors(self) -> list[Mirror]:
        """Rotations and reflections that keep the value of every position, the identity first."""
        return [Mirror(self.cell_numbers, (), range(self.grid.move_planes))]

    def set_up(self, board: Array, side: int) -> Array:
        """The state of a board that another program has laid out, where a problem may differ from any real game."""
        try:
            return self.checked_state(board, side, None)
        except ImpossibleError as error:
            raise InputError(f"The board cannot arise in {self.label}: {error}.") from None

    def implied_side(self, board: Array) -> int | None:
        """The side to move, in a game whose board shows it."""
        return None

    def likely_side(self, board: Array) -> int:
        """The side to move on a board that a record sets up without saying: the second, if it is one stone behind."""
        first, second = count_pieces(board)
        return int(first - second == 1)

    def row_number(self, row: int) -> int:
        return self.grid.rows - row if self.numbered_upwards else row + 1

    def cell_name(self, cell: int) -> str:
        row, column = divmod(cell, self.size)
        return f"{COLUMN_NAMES[column]}{self.row_number(row)}"

    def format_move(self, move: int) -> str:
        """A step off the board is never legal, but needs a name of its own."""
        plane, cell = divmod(move, self.area)
        if plane == self.grid.move_planes:
            return self.last_move_name
        return "".join(map(self.cell_name, self.move_cells(move))) or f"{self.cell_name(cell)}-off{plane}"

    def move_cells(self, move: int) -> tuple[int, ...]:
        """The cells that a move names, in order. A pass, a swap and a step off the board name none."""
        return (move,) if move < self.area else ()

    def step_cells(self, cell: int, down: int, right: int) -> tuple[int, ...]:
        """`move_cells` for a step from `cell`."""
        row, column = cell // self.size + down, cell % self.size + right
        return (cell, row * self.size + column) if 0 <= row < self.grid.rows and 0 <= column < self.size else ()

    def drawn_cells(self, cells: Iterable[int]) -> tuple[int, ...]:
        """The indices of `cells` in the game's `Drawing`, which leaves out those that are not on the board."""
        return tuple(self._drawn_indices[cell] for cell in cells if cell in self._drawn_indices)

    @cached_property
    def _drawn_indices(self) -> dict[int, int]:
        return {cell: index for index, cell in enumerate(np.flatnonzero(self.on_board).tolist())}

    def read_move(self, word: str) -> int | None:
        """Two cells may have a - or an x between them, and OpenSpiel's * after them."""
        return super().read_move(re.sub(r"(?<=\d)[-xX*]", "", word))

    def empty_board(self) -> Array:
        return np.full(self.on_board.shape, EMPTY, np.int8)

    def bits(self, cells: Array) -> int:
        """The bitboard of bool [rows, columns]."""
        return sum(1 << bit for bit in self._cell_bits[cells].tolist())

    def words(self, cells: Array) -> Array:
        """`bits` as uint64 [words], for a state or a mask."""
        return np.frombuffer(self.bits(cells).to_bytes(8 * self._words, "little"), "<u8").astype(np.uint64)

    def cells(self, state: Array, bitboard: int) -> Array:
        """bool [..., rows, columns]: the cells in one of the bitboards of a state, or of each of a batch."""
        words = np.ascontiguousarray(state[..., bitboard * self._words :], "<u8")
        return np.asarray(np.unpackbits(words.view(np.uint8), axis=-1, bitorder="little")[..., self._cell_bits] == 1)

    def state_of(self, board: Array, side: int, played: int, over: bool, *rest: Array) -> Array:
        """The state with `side` to move after `played` moves. `rest` holds any further words that the game keeps."""
        state = np.concatenate([self.words(board == FIRST), self.words(board == SECOND), *rest, np.zeros(1, np.uint64)])
        set_status(state, side, played, over)
        return state

    def board_of(self, state: Array) -> Array:
        """The board of a state, or of each of a batch."""
        return np.select([self.cells(state, FIRST), self.cells(state, SECOND)], [FIRST, SECOND], EMPTY)

    def format_state(self, state: Array) -> str:
        return f"{'/'.join(self._rows(state))}:{self.symbols[self.rules.mover(state)]}"

    def parse_state(self, text: str) -> Array:
        return self.read_setup(text).state

    def read_setup(self, text: str) -> Setup:
        """A record, a board, moves, or a board and then moves. Moves need no separators between them."""
        text = text.strip()
        if is_sgf(text):
            return self._replay(read_record(self, text).stages)
        if len(text) > _MAX_STATE_CHARACTERS:
            raise InputError(f"A state of {self.label} has at most {_MAX_STATE_CHARACTERS:,} characters.")
        if not text:
            raise InputError(f"The state is empty. Write a board, such as {self.format_state(self.start())}, or moves.")
        if _NUMBERED_MOVES.match(text):
            raise InputError(
                "PGN and Little Golem's numbered moves are not read. Put each game's moves on one line, without tags, "
                f"move numbers or result.{self.foreign_advice}"
            )
        start, moves, is_line = self.start(), text, True
        if "/" in (plain := self.plain_board(text)) and not re.match(r"[a-z]\d", plain.lower()):
            board, then, moves = plain.partition(";")
            try:
                start = self._parse_board(board)
            except ImpossibleError as error:
                raise InputError(f"The state {text!r} cannot arise in {self.label}: {error}.") from None
            if not then:
                return Setup(start, None)
            is_line = np.array_equal(start, self.start())
        words = re.findall(rf"{self.move_pattern}|{self.last_move_name}(?!-)|[^\s,;]+", moves.lower())
        state, line = play_words(self, words, moves, start)
        return Setup(state, line if is_line else None)

    def plain_board(self, text: str) -> str:
        """From any other usual spelling: a board as `format_state` would write it, and perhaps `;` and moves."""
        return text

    def picture(self, state: Array, slant: int = 0) -> str:
        """Each row is drawn `slant` characters to the right of the one above."""
        lines = ["   " + " ".join(COLUMN_NAMES[: self.size])]
        for row, symbols in enumerate(self._rows(state)):
            lines.append(f"{' ' * slant * row}{self.row_number(row):2} {' '.join(symbols)}")
        return "\n".join([*lines, self.legend])

    @property
    def legend(self) -> str:
        return ", ".join(f"{symbol} {seat}" for symbol, seat in zip(self.symbols, self.seats, strict=False))

    def symmetries(self) -> Symmetries:
        """The mirrors that leave the first position unchanged."""
        board, features, moves = self.board_of(self.start()).ravel(), [], []
        for mirror in self.mirrors():
            if (board[cells := mirror.cells.ravel()] == board).all():
                features.append((self.area * np.arange(self.grid.planes)[:, None] + cells).ravel())
                on_board = (self.area * np.array(mirror.move_planes)[:, None] + cells).ravel()
                moves.append(np.concatenate([on_board, np.arange(len(on_board), self.action_count)]))
        return Symmetries(np.array(features), np.array(moves))

    def board_inputs_and(
        self, name: str, planes: int, for_second: Mirror | None = None, state_planes: int = 1
    ) -> dict[str, SparseInputs]:
        """The inputs `board`, which are the state's own, and `name`, whose `planes` the rules' `fill_inputs` writes.

        The players share weights. If they face different ways, `for_second` shows the second's view as the first's.
        """
        mirrors = self.mirrors()
        return {
            key: plane_inputs(
                self._cell_bits, self._words, count, self.action_count, mirrors, for_second or mirrors[0], state_planes
            )
            for key, count in (("board", state_planes), (name, planes))
        }

    def inputs_in_planes(self) -> dict[str, SparseInputs]:
        """Those of `sparse_inputs` that lie on the board, or else the players' pieces."""
        if found := {name: inputs for name, inputs in self.sparse_inputs().items() if inputs.planes}:
            return found
        mirrors = self.mirrors()
        inputs = plane_inputs(self._cell_bits, self._words, 1, self.action_count, mirrors, mirrors[0])
        inputs.rows[:, SECOND] += inputs.planes * self.area  # The players may have different aims, so each has planes.
        return {"board": inputs._replace(planes=2 * inputs.planes)}

    def gogui_rows(self, state: Array) -> list[str]:
        symbols = np.where(self.on_board, np.array([*self.symbols.upper()])[self.board_of(state)], "?")
        return [" ".join(row) for row in symbols[:: 1 if self.numbered_upwards else -1]]

    def uci_variant(self, name: str, *, built_in: bool, keys: dict[str, str] | None = None) -> UciVariant:
        """The game as a UCI variant whose pieces are pawns.

        An engine's first player starts at the bottom, so the rows are reversed, and `keys` must allow for that.
        """

        def fen(state: Array) -> str:
            rows = "/".join(reversed(self._rows(state))).translate(str.maketrans(self.symbols[:2], "Pp"))
            return re.sub(r"\.+", lambda gap: str(len(gap[0])), rows) + f" {'wb'[self.rules.mover(state)]} - - 0 1"

        rows = self.grid.rows
        keys = {"maxRank": str(rows), "maxFile": str(self.size), "startFen": fen(self.start()), **(keys or {})}
        definition = f"[{name}:{self.name}]\n" + "".join(f"{key} = {value}\n" for key, value in keys.items())
        return UciVariant(
            family=self.name,
            name=name,
            definition=None if built_in else definition,
            fen=fen,
            own_move=lambda word: re.sub("[0-9]{1,2}", lambda row: str(rows + 1 - int(row[0])), word),
        )

    def _rows(self, state: Array) -> list[str]:
        rows = zip(self.board_of(state), self.on_board, strict=True)
        return ["".join(self.symbols[content] for content in row[kept].tolist()) for row, kept in rows]

    def _replay(self, stages: Iterable[Stage]) -> Setup:
        state, line, is_line = self.start(), list[int](), True
        for stage in stages:
            laid = self._laid_out(state, stage)
            is_line &= np.array_equal(laid, state)
            state, moves = play_words(self, [word for _, word in stage.turns], "the record", laid)
            states = positions_along(self, moves, laid)
            movers = [side for side, move in zip(self.movers(states), moves, strict=False) if move != self.pass_move]
            placed = [(side, word) for side, word in stage.turns if self.read_move(word) != self.pass_move]
            for mover, (side, word) in zip(movers, placed, strict=True):
                if mover != side:
                    raise InputError(f"In the record, {self.seats[side]} plays {word} out of turn.")
            line += moves
        return Setup(state, line if is_line else None)

    def _laid_out(self, state: Array, stage: Stage) -> Array:
        """`state` with the stones and the side to move of a stage."""
        board, side = self.board_of(state), stage.side
        for point, content in stage.stones.items():
            board[point] = content
        if np.array_equal(board, self.board_of(state)) and side in (None, self.rules.mover(state)):
            return state
        if side is None and stage.turns:
            side = stage.turns[0][0]
        if side is None:
            side = self.likely_side(board)
            notice(f"An SGF sets stones up with no PL to say whose move it is, so {self.seats[side]} is to move.")
        return self.set_up(board, side)

    def _parse_board(self, text: str) -> Array:
        layout, _, turn = "".join(text.lower().split()).partition(":")
        rows, board = layout.split("/"), self.empty_board()
        if len(rows) != len(board):
            raise InputError(f"The state {text!r} has {len(rows)} rows, but {self.label} has {len(board)}.")
        for row, (symbols, kept) in enumerate(zip(rows, self.on_board, strict=True)):
            where = f"row {self.row_number(row)} of the state {text!r}"
            if wrong := [symbol for symbol in symbols if symbol not in self.symbols]:
                raise InputError(f"Unknown symbol {wrong[0]!r} in {where}. Use {self.legend}, or . for empty.")
            if len(symbols) != kept.sum():
                raise InputError(f"There are {len(symbols)} cells in {where}, but {self.label} has {kept.sum()}.")
            board[row, kept] = [self.symbols.index(symbol) for symbol in symbols]
        if not (match := re.fullmatch(rf"(?:([xo])(?::({self.note_pattern}))?)?", turn)):
            raise InputError(f"In the state {text!r}, {turn!r} is not a side to move. End it with :x or :o.")
        side = self.symbols.index(match[1]) if match[1] else self.implied_side(board)
        if side is None:
            raise InputError(f"The state {text!r} does not say whose move it is. End it with :x or :o.")
        return self.checked_state(board, side, match[2])


def count_pieces(board: Array) -> tuple[int, int]:
    return int((board == FIRST).sum()), int((board == SECOND).sum())


def require_match(what: str, given: str | None, actual: int) -> None:
    if given is not None and int(given) != actual:
        raise ImpossibleError(f"the number of {what} is {actual}, not {given}")
