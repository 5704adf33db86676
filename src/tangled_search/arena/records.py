"""Finished games, as columns. Every figure of a match is computed from these."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tangled_search.arena.intervals import EloEstimate, estimate_elo
from tangled_search.core.arrays import Array
from tangled_search.games.base import Game
from tangled_search.games.openings import NO_MOVE


class Games(NamedTuple):
    """One row for each game. The two games of an opening are next to each other. Seats are (first, second)."""

    openings: Array  # int64 [games]: the opening's number within its pairing.
    players: Array  # int32 [games, seats]: indices into the run's agents.
    opening_plies: Array  # int32 [games]: how many of the moves were random.
    moves: Array  # int32 [games, max_length], padded with NO_MOVE.
    results: Array  # float64 [games], the first seat's, in [-1, 1].
    scores: Array  # float64 [games], the first seat's.
    decisions: Array  # int32 [games, seats]: the moves that each agent chose.
    evaluations: Array  # int64 [games, seats]

    def take(self, rows: Array | slice) -> "Games":
        return Games(*(column[rows] for column in self))

    @staticmethod
    def join(parts: Sequence["Games"]) -> "Games":
        return Games(*map(np.concatenate, zip(*parts, strict=True)))

    def results_for(self, player: int) -> Array:
        """The results as `player` sees them. It must have played in every game."""
        return np.where(self.players[:, 0] == player, self.results, -self.results)

    def estimate_for(self, player: int) -> EloEstimate:
        """`player`'s rating against its one opponent in these games."""
        first_pairs, counts = distinct_rows(self.moves.reshape(len(self.moves) // 2, -1))
        return estimate_elo((1 + self.results_for(player).reshape(-1, 2).mean(axis=1)[first_pairs]) / 2, counts)

    def chosen_moves(self, game: Game) -> Iterator[tuple[Array, Array, Array]]:
        """Replay the games, and yield for each ply the rows in which an agent moved, their states and the moves."""
        states = game.starts(len(self.moves))
        for ply, moves in enumerate(self.moves.T):
            going = np.flatnonzero(moves != NO_MOVE)
            chosen = going[self.opening_plies[going] <= ply]
            if len(chosen):
                yield chosen, states[chosen], moves[chosen]
            states[going] = game.play(states[going], moves[going])


class Block(NamedTuple):
    """A fixed piece of a match: a range of one pairing's openings, each played from both seats."""

    pairing: tuple[int, int]
    start: int
    stop: int


class PlayedBlock(NamedTuple):
    block: Block
    games: Games
    cpu_seconds: tuple[float, float]  # For each agent of the pairing.


def distinct_rows(rows: Array) -> tuple[Array, Array]:
    """The index of the first of each distinct row, and how many times it occurs."""
    flat = np.ascontiguousarray(rows).reshape(len(rows), -1)
    keys = flat.view(np.dtype((np.void, flat.shape[1] * flat.itemsize)))[:, 0]
    _, first, counts = np.unique(keys, return_index=True, return_counts=True)
    return first, counts
