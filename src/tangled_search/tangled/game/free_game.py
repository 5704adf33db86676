"""Free-vertex Tangled: once in a game, each player claims a vertex instead of colouring an edge."""

from typing import Any

import numpy as np

from tangled_search.core.arrays import Array, read_only
from tangled_search.core.errors import InputError
from tangled_search.games.base import Symmetries
from tangled_search.tangled.game import notation
from tangled_search.tangled.game.board import Board
from tangled_search.tangled.game.free_rules import FIELD_BITS, FIELD_MASK, FreeRules
from tangled_search.tangled.game.game import AnyTangled
from tangled_search.tangled.game.symmetry import automorphisms

_OWNER_SHIFTS = np.array([FIELD_BITS, 2 * FIELD_BITS])


class FreeTangled(AnyTangled):
    """The board's own `red` and `blue` play no part."""

    fixed_owners = False
    solver = "tangled_search.tangled.solvers.free_owners:FreeSolution.if_within_limits"

    def __init__(self, board: Board, label: str | None = None) -> None:
        super().__init__(board, label)
        edges = len(board.edges)
        self.action_count = self.max_branching = 3 * edges + board.vertices
        self.max_length = edges + 2
        self.max_positions = 4**edges * (board.vertices**2 + board.vertices + 1)
        self.feature_count = 4 * edges + 2 * board.vertices + 1
        self.rules = self.rules_with(np.empty((0, board.vertices), np.int64))

    @property
    def identity(self) -> dict[str, Any]:
        return super().identity | {"red": "free", "blue": "free"}

    def rules_with(self, table: Array) -> FreeRules:
        return FreeRules(len(self.board.edges), self.board.vertices, self.draw_line, read_only(table))

    def owners(self, states: Array) -> Array:
        return ((states[:, -1:].astype(np.int64) >> _OWNER_SHIFTS) & FIELD_MASK) - 1

    def format_state(self, state: Array) -> str:
        labels = (*self.board.vertex_labels, notation.UNCLAIMED)
        return "/".join([super().format_state(state), *(labels[vertex] for vertex in self.owners(state[None])[0])])

    def parse_state(self, text: str) -> Array:
        colouring, owners = notation.parse_position(self.board, text)
        red, blue = (vertex is not None for vertex in owners)
        if red and owners[0] == owners[1]:
            raise InputError("The state gives red and blue the same vertex. They need different ones.")
        played = int(np.count_nonzero(colouring)) + red + blue
        # Whoever colours the last edge owns a vertex by then, and the other is left to claim.
        last_colourer = (red, blue)[(played - 1) % 2]
        if (blue and played == 1) or (colouring.all() and not last_colourer):
            raise InputError(
                "No game reaches this state: a player who owns no vertex must claim one before colouring the last "
                "edge, and red moves first. Give the claims as COLOURS/RED/BLUE, with - for no vertex."
            )
        state = self.states(colouring[None])[0]
        fields = np.array([0 if vertex is None else vertex + 1 for vertex in owners]) << _OWNER_SHIFTS
        state[-1] = played + fields.sum()
        return state

    def ending_counts(self) -> Array:
        open_edges = np.minimum(np.arange(self.max_length, -1, -1), len(self.board.edges))
        with np.errstate(over="ignore"):
            return np.minimum(3.0**open_edges * self.board.vertices**2, super().ending_counts())

    def symmetries(self) -> Symmetries:
        vertex_images = automorphisms(self.board, fix_owners=False)
        if vertex_images is None:
            return super().symmetries()
        colours, moves = self._edge_symmetries(vertex_images)
        sources, edges = np.argsort(vertex_images, axis=1), len(self.board.edges)
        turn = np.full((len(sources), 1), self.feature_count - 1)
        return Symmetries(
            np.hstack([colours, 4 * edges + sources, 4 * edges + self.board.vertices + sources, turn]),
            np.hstack([moves, 3 * edges + sources]),
        )
