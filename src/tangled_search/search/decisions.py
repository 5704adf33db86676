"""What a search or an agent returns: its moves, with their values, visits and costs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.games.base import Game
from tangled_search.games.openings import NO_MOVE


class Decisions(NamedTuple):
    """One row for each position. Values are the first player's. What the method does not estimate is NaN."""

    moves: Array  # int64 [positions]
    values: Array  # float32 [positions]
    evaluations: Array  # int64 [positions]: the leaves that were valued.
    visits: Array  # int32 [positions, actions]
    move_values: Array  # float32 [positions, actions]
    priors: Array  # float32 [positions, actions]
    policies: Array  # float32 [positions, actions]: the search's improved policy, which a learner imitates.
    lines: Array  # int32 [positions, max_length]: the expected continuation, padded with NO_MOVE.

    @property
    def chosen_values(self) -> Array:
        """float32 [positions]: the value of each chosen move, or of its position if the move was not searched."""
        values = self.move_values[np.arange(len(self.moves)), self.moves]
        return np.where(np.isnan(values), self.values, values)

    @staticmethod
    def blank(game: Game, count: int) -> "Decisions":
        per_move = (count, game.action_count)
        return Decisions(
            np.full(count, NO_MOVE, np.int64),
            np.full(count, np.nan, np.float32),
            np.zeros(count, np.int64),
            np.zeros(per_move, np.int32),
            np.full(per_move, np.nan, np.float32),
            np.full(per_move, np.nan, np.float32),
            np.zeros(per_move, np.float32),
            np.full((count, game.max_length), NO_MOVE, np.int32),
        )

    @staticmethod
    def of_moves(game: Game, moves: Array) -> "Decisions":
        """Decisions that hold only the moves."""
        decisions = Decisions.blank(game, len(moves))
        np.copyto(decisions.moves, moves)  # Unlike assignment, this refuses fractions.
        decisions.lines[:, 0] = moves
        return decisions

    @staticmethod
    def join(parts: Sequence["Decisions"]) -> "Decisions":
        return parts[0] if len(parts) == 1 else Decisions(*map(np.concatenate, zip(*parts, strict=True)))
