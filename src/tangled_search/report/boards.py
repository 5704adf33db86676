"""Boards and lines of play as the JSON values that board.js draws, for a report's viewer and for the play page."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.games.base import Game
from tangled_search.games.drawing import Explanation


class BoardData:
    """A game that has no drawing is shown by its text pictures instead."""

    def __init__(self, game: Game) -> None:
        self._game, self._drawing = game, game.drawing()

    def board(self) -> dict[str, Any]:
        """What stays the same throughout the game."""
        game, drawing = self._game, None
        if self._drawing is not None:
            parts = {name: part for name, part in vars(self._drawing).items() if not callable(part)}
            drawing = json.loads(json.dumps(parts, default=vars))
            drawing["start"] = self._drawing.contents(game.starts(1))[0].tolist()
        return {"seats": game.seats, "moveNames": game.move_names, "turnParts": game.turn_parts, "drawing": drawing}

    def line(
        self,
        states: Array,
        moves: Sequence[int],
        explanation: Explanation | None,
        other_moves: Mapping[int, Sequence[int]],
    ) -> dict[str, Any]:
        """A game so far. `states` has the first position and the position after each of `moves`.

        `other_moves` lists, by ply, legal moves that were not played but that the page may draw.
        """
        line: dict[str, Any] = {"moves": list(moves), "explanation": explanation and asdict(explanation)}
        if self._drawing is None:
            return line | {"pictures": [self._game.picture(state) for state in states]}
        contents = self._drawing.contents(states)
        plies, cells = np.nonzero(contents[1:] != contents[:-1])
        # For each move: a cell, its new piece, the next cell, and so on.
        changes: list[list[int]] = [[] for _ in moves]
        for ply, cell, piece in zip(plies.tolist(), cells.tolist(), contents[plies + 1, cells].tolist(), strict=True):
            changes[ply] += cell, piece
        return line | {"changes": changes, "routes": self._routes(states, moves, other_moves)}

    def prompt(self, legal: Sequence[int]) -> str:
        return "Choose a move." if self._drawing is None else self._drawing.prompt(legal)

    def _routes(
        self, states: Array, moves: Sequence[int], other_moves: Mapping[int, Sequence[int]]
    ) -> dict[int, dict[int, str]]:
        """By ply and then by move, the SVG paths of the moves that do not go straight."""
        routes: dict[int, dict[int, str]] = {}
        if self._drawing is not None and (route := self._drawing.route) is not None:
            for ply, state in enumerate(states):
                for move in (*moves[ply : ply + 1], *other_moves.get(ply, ())):
                    if (path := route(state, move)) is not None:
                        routes.setdefault(ply, {})[move] = path
        return routes
