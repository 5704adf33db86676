"""Tangled behind the game interface."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import asdict, replace
from decimal import Decimal
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from tangled_search.core.arrays import Array, read_only
from tangled_search.core.errors import InputError
from tangled_search.games.base import Game, Ruling, Symmetries
from tangled_search.games.drawing import Drawing, Explanation
from tangled_search.games.rules import Rules
from tangled_search.tangled.game import notation
from tangled_search.tangled.game.board import Board
from tangled_search.tangled.game.drawing import board_drawing, explain, how_to_play, picture
from tangled_search.tangled.game.files.state_files import states_in_file
from tangled_search.tangled.game.rules import (
    EDGES_PER_WORD,
    FIELD_BITS,
    FIELD_MASK,
    SCORE_UNIT,
    FreeRules,
    TangledRules,
)
from tangled_search.tangled.game.symmetry import automorphisms, edge_images

MAX_ANNEAL_NS = 10_000
EDGE_MOVES = 3  # Move 3e + c gives edge e its colour c.
MAX_SMALL_EDGES = 16  # The colours of this many edges fit in 32 bits.

_OWNER_SHIFTS = np.array([FIELD_BITS, 2 * FIELD_BITS])


class AnyTangled(Game):
    """What the game with fixed owners shares with the one in which vertices are claimed.

    Features are [edges, 4], one-hot for an uncoloured, a grey, a green and a purple edge, and last whether the second
    player is to move. Actions are [edges, 3]. Where vertices are claimed, the edges' features are followed by
    [2, vertices] that mark each player's vertex, and their actions by one for each vertex.
    """

    seats = notation.SEATS
    score_scale = 2.0  # What turning one aligned spin against an owner is worth.
    adjudicated = True
    referee_class = "tangled_search.tangled.referees.referee:TangledReferee"
    endings_solver = "tangled_search.tangled.solvers.endings:TangledEndings"
    code_files = tuple(f"tangled/{folder}/**/*.py" for folder in ("game", "adjudicators", "referees", "nets"))
    fixed_owners: ClassVar[bool]

    def __init__(self, board: Board, label: str | None = None) -> None:
        self.board = board
        self.label = label or board.name
        self.opening_plies = len(board.edges) // 3
        self.draw_line = whole_millionths(board.epsilon)
        self._colour_words = -(-len(board.edges) // EDGES_PER_WORD)
        self.draw_margin = board.epsilon
        self.definition = {"name": "tangled", "free": not self.fixed_owners, "board": asdict(board)}
        if len(board.edges) > MAX_SMALL_EDGES:
            self.default_network = "graph"

    @classmethod
    def of(cls, game: Game, refusal: str) -> Self:
        """`game` if it is this kind of Tangled. Any other game is refused with the message `refusal`."""
        if not isinstance(game, cls):
            raise InputError(refusal)
        return game

    @property
    def identity(self) -> dict[str, Any]:
        """The anneal time is not included. Each adjudicator that uses it has it in its own identity."""
        names = {"vertex_names": list(self.board.names)} if self.board.names else {}
        return {"name": "tangled", **self.board.identity, "epsilon": self.board.epsilon, **names}

    @abstractmethod
    def owners(self, states: Array) -> Array:
        """int64 [positions, 2]: red's and blue's vertices, or -1 for none."""

    @abstractmethod
    def rules_with(self, table: Array) -> Rules:
        """Rules that read the scores of finished boards from `table`, without copying it."""

    def changed(self, **settings: Any) -> Self:
        return type(self)(replace(self.board, **settings), self.label)

    def claims(self, states: Array) -> Array | None:
        """The owners as an adjudicator takes them: None for the board's own."""
        return None if self.fixed_owners else self.owners(states)

    def results(self, millionths: Array) -> Array:
        """int8: 1 for a red win, 0 for a draw and -1 for a blue win, from scores in whole millionths."""
        return results_of(millionths, self.draw_line)

    def could_end_in(self, states: Array, results: Array, scores: Array) -> Array:
        return results == self.results(np.rint(np.clip(scores, -1e9, 1e9) * SCORE_UNIT))

    def start(self) -> Array:
        return np.zeros(self._colour_words + 1, np.uint64)

    def colourings(self, states: Array) -> Array:
        """uint8 [positions, edges]."""
        word, place = np.divmod(np.arange(len(self.board.edges)), EDGES_PER_WORD)
        return ((states[:, word] >> (2 * place).astype(np.uint64)) & np.uint64(3)).astype(np.uint8, order="C")

    def format_state(self, state: Array) -> str:
        return notation.format_colouring(self.colourings(state[None])[0])

    def format_move(self, move: int) -> str:
        edge, colour = divmod(move, EDGE_MOVES)
        if edge >= len(self.board.edges):
            return f"{self.board.vertex_labels[move - EDGE_MOVES * len(self.board.edges)]}:claim"
        return f"{self.board.edge_labels[edge]}:{notation.COLOUR_NAMES[colour + 1]}"

    def picture(self, state: Array) -> str:
        states = state[None]
        mover = None if self.is_over(states)[0] else int(self.movers(states)[0])
        return picture(
            self.board, notation.ColouredBoard(self.colourings(states)[0], self.details(state)["owners"]), mover
        )

    def drawing(self) -> Drawing:
        return board_drawing(self.board, self.colourings, self.owners)

    def how_to_play(self) -> list[str]:
        return how_to_play(self.board, fixed_owners=self.fixed_owners)

    def explain_result(self, state: Array, ruling: Ruling) -> Explanation:
        return explain(self.board, self.owners(state[None])[0].tolist(), ruling)

    def details(self, state: Array) -> dict[str, Any]:
        return {
            "edges": dict(zip(self.board.edges, self.colourings(state[None])[0].tolist(), strict=True)),
            "owners": tuple(None if vertex < 0 else vertex for vertex in self.owners(state[None])[0].tolist()),
        }

    def state_texts(self, path: Path) -> Iterable[tuple[str, Any]]:
        return states_in_file(self.board, path)

    def states(self, colourings: Array) -> Array:
        """States from colourings, uint8 [positions, edges]. The last word counts the coloured edges."""
        padded = np.zeros((len(colourings), self._colour_words * EDGES_PER_WORD), np.uint64)
        padded[:, : len(self.board.edges)] = colourings
        pairs = padded.reshape(len(colourings), self._colour_words, EDGES_PER_WORD)
        words = (pairs << (2 * np.arange(EDGES_PER_WORD, dtype=np.uint64))).sum(axis=2, dtype=np.uint64)
        return np.column_stack([words, np.count_nonzero(colourings, axis=1).astype(np.uint64)])

    def symmetries(self) -> Symmetries:
        vertex_images = automorphisms(self.board, fix_owners=self.fixed_owners)
        if vertex_images is None:
            return super().symmetries()
        maps, edges = len(vertex_images), len(self.board.edges)
        edge_sources = np.argsort(edge_images(self.board, vertex_images), axis=1)[:, :, None]  # [maps, edges, 1]
        features, moves = ([(width * edge_sources + np.arange(width)).reshape(maps, -1)] for width in (4, 3))
        if not self.fixed_owners:
            sources = np.argsort(vertex_images, axis=1)
            features += [4 * edges + sources, 4 * edges + self.board.vertices + sources]
            moves.append(3 * edges + sources)
        return Symmetries(np.hstack([*features, np.full((maps, 1), self.feature_count - 1)]), np.hstack(moves))


class Tangled(AnyTangled):
    fixed_owners = scored_early = True
    solver = "tangled_search.tangled.solvers.fixed_owners:TangledSolution"
    default_network = "patterns"

    def __init__(self, board: Board, label: str | None = None) -> None:
        super().__init__(board, label)
        edges = len(board.edges)
        self.action_count = self.max_branching = 3 * edges
        self.max_length = edges
        self.feature_count = 4 * edges + 1
        self.rules = self.rules_with(np.empty(0, np.int32))

    def rules_with(self, table: Array) -> TangledRules:
        return TangledRules(len(self.board.edges), self.draw_line, read_only(table))

    def owners(self, states: Array) -> Array:
        return np.tile((self.board.red, self.board.blue), (len(states), 1))

    def parse_state(self, text: str) -> Array:
        return self.states(notation.parse_colouring(self.board, text)[None])[0]

    def ending_counts(self) -> Array:
        with np.errstate(over="ignore"):
            return 3.0 ** np.arange(self.max_length, -1, -1)


class FreeTangled(AnyTangled):
    """Each player claims a vertex once, instead of colouring an edge. The board's `red` and `blue` play no part."""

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


def results_of(millionths: Array, draw_line: int) -> Array:
    return (millionths > draw_line).astype(np.int8) - (millionths < -draw_line)


def whole_millionths(value: float) -> int:
    """Rounded down in decimal, because 0.29 * 1e6 falls just short of 290,000 in binary."""
    return int(Decimal(repr(value)) * SCORE_UNIT)
