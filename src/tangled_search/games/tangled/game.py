"""Tangled behind the game interface."""

from decimal import Decimal
from typing import Any

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.games.base import Game, Symmetries
from tangled_search.games.tangled import notation
from tangled_search.games.tangled.board import Board
from tangled_search.games.tangled.rules import EDGES_PER_WORD, SCORE_UNIT, TangledRules
from tangled_search.games.tangled.symmetry import automorphisms, edge_images

MAX_ANNEAL_NS = 10_000


class Tangled(Game):
    seats = ("red", "blue")
    score_scale = 2.0  # What turning one aligned spin against an owner is worth.

    def __init__(self, board: Board, label: str | None = None) -> None:
        edges = len(board.edges)
        self.board = board
        self.label = label or board.name
        self.action_count = self.max_branching = 3 * edges
        self.max_length = edges
        self.feature_count = 4 * edges + 1
        self.opening_plies = edges // 3
        # In decimal, because 0.29 * 1e6 falls just short of 290,000 in binary.
        self.draw_line = int(Decimal(repr(board.epsilon)) * SCORE_UNIT)
        self.rules = self.rules_with(np.empty(0, np.int32))
        self._colour_words = -(-edges // EDGES_PER_WORD)

    @property
    def identity(self) -> dict[str, Any]:
        """The anneal time is left to the identity of those adjudicators that use it."""
        return {"name": "tangled", **self.board.identity, "epsilon": self.board.epsilon}

    def rules_with(self, table: Array) -> TangledRules:
        """Rules that read scores from `table`, laid out as `TangledRules` says. They share its memory."""
        view = np.asarray(table).view()
        view.flags.writeable = False  # Numba would compile everything again for a writable array.
        return TangledRules(len(self.board.edges), self.draw_line, view)

    def results(self, millionths: Array) -> Array:
        """int8: 1 for a red win, 0 for a draw and -1 for a blue win, from scores in whole millionths."""
        return (millionths > self.draw_line).astype(np.int8) - (millionths < -self.draw_line)

    def start(self) -> Array:
        return np.zeros(self._colour_words + 1, np.uint64)

    def states(self, colourings: Array) -> Array:
        """States from colourings, uint8 [positions, edges]."""
        padded = np.zeros((len(colourings), self._colour_words * EDGES_PER_WORD), np.uint64)
        padded[:, : self.max_length] = colourings
        pairs = padded.reshape(len(colourings), self._colour_words, EDGES_PER_WORD)
        words = (pairs << (2 * np.arange(EDGES_PER_WORD, dtype=np.uint64))).sum(axis=2, dtype=np.uint64)
        return np.column_stack([words, np.count_nonzero(colourings, axis=1).astype(np.uint64)])

    def colourings(self, states: Array) -> Array:
        """uint8 [positions, edges]."""
        word, place = np.divmod(np.arange(self.max_length), EDGES_PER_WORD)
        return ((states[:, word] >> (2 * place).astype(np.uint64)) & np.uint64(3)).astype(np.uint8, order="C")

    def format_state(self, state: Array) -> str:
        return notation.format_colouring(self.colourings(state[None])[0])

    def parse_state(self, text: str) -> Array:
        return self.states(notation.parse_colouring(self.board, text)[None])[0]

    def format_move(self, move: int) -> str:
        return notation.format_move(self.board, move)

    def ending_counts(self) -> Array:
        with np.errstate(over="ignore"):
            return 3.0 ** np.arange(self.max_length, -1, -1)

    def symmetries(self) -> Symmetries:
        vertex_images = automorphisms(self.board, fix_owners=True)
        if vertex_images is None:
            return super().symmetries()
        sources = np.argsort(edge_images(self.board, vertex_images), axis=1)[:, :, None]  # [maps, edges, 1]
        colours = (4 * sources + np.arange(4)).reshape(len(sources), -1)
        turn = np.full((len(sources), 1), self.feature_count - 1)
        return Symmetries(np.hstack([colours, turn]), (3 * sources + np.arange(3)).reshape(len(sources), -1))
