"""Othello. A move is a cell, or the pass that follows the last cell, which is legal only when nothing else is."""

import re
import textwrap

import numpy as np
from pydantic import field_validator

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.specs import Settings
from tangled_search.games.base import SparseInputs, Symmetries
from tangled_search.games.dialects import Dialects
from tangled_search.games.grid.grid_game import EMPTY, GridGame, ImpossibleError, require_match
from tangled_search.games.grid.grid_state import BLACK, SHARED_PLANES, WHITE
from tangled_search.games.grid.othello_rules import (
    FIRST_DISCS,
    INPUT_PLANES,
    PACKED_STRIDE,
    STRIDE,
    OthelloRules,
    PackedOthelloRules,
)
from tangled_search.games.grid.planes import Mirror, plane_inputs

SIZES = (6, 8, 10)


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
    stride = STRIDE
    rules: OthelloRules

    def __init__(self, settings: OthelloSettings, label: str) -> None:
        size = settings.size
        super().__init__(size, label, planes=SHARED_PLANES, passes=True)
        self.max_branching = free = size**2 - FIRST_DISCS
        self.max_length = 2 * free  # Every pass is followed by a disc.
        self.max_positions = 2 * 2**FIRST_DISCS * 3**free
        self.opening_plies = 6
        self.dialects = Dialects(
            gtp_size=str(size), gtp_set_up=self._grhino_set_up, openspiel="othello" if size == 8 else None, sgf=2
        )
        self.score_scale = size**2 / 4
        self._everywhere = np.ones((size, size), np.bool_)
        self._centre = np.s_[size // 2 - 1 : size // 2 + 1, size // 2 - 1 : size // 2 + 1]
        self._packed_bits = PACKED_STRIDE * np.arange(size)[:, None] + np.arange(size)
        if size <= PACKED_STRIDE:
            board = sum(1 << bit for bit in self._packed_bits.ravel().tolist())
            self.rules = PackedOthelloRules(size, np.array([[board]], np.uint64))
        else:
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
            joined = (joined | joined << STRIDE | joined >> STRIDE) & discs
        if joined != discs:
            raise ImpossibleError("some discs are not joined to the centre")
        placed = discs.bit_count() - FIRST_DISCS
        require_match("discs placed", played, placed)
        either_to_move = np.array([self.state_of(board, mover, placed, False) for mover in (BLACK, WHITE)])
        return self.state_of(board, side, placed, bool(self.legal(either_to_move)[:, self.pass_move].all()))

    def symmetries(self) -> Symmetries:
        """The four that keep the first position. The board's other four lead to positions of a mirrored game."""
        cells = self.cell_numbers
        return self.grid_symmetries([cells.T, cells[::-1, ::-1], cells[::-1, ::-1].T])

    def sparse_inputs(self) -> dict[str, SparseInputs]:
        """All eight symmetries of the square keep a position's value."""
        cells = self.cell_numbers
        symmetries = [Mirror(np.rot90(face, turns)) for face in (cells, cells.T) for turns in range(4)]
        layout = (self._packed_bits, 1) if self.size <= PACKED_STRIDE else (self._cell_bits, self._words)
        return {
            "board": plane_inputs(self._cell_bits, self._words, 1, self.action_count, symmetries, symmetries[0]),
            "mobility": plane_inputs(*layout, INPUT_PLANES, self.action_count, symmetries, symmetries[0]),
        }
