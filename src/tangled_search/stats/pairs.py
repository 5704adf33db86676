"""A pool's samples. One sample is a distinct pair of games from one opening."""

from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.stats.records import Games, distinct_rows


class Pairs(NamedTuple):
    """Pairing number p has the seatings 2p and 2p + 1. Its first agent has the first seat in the former."""

    pairings: Array  # int [pairings, 2]: the agents.
    signs: Array  # [results]: 1 for a win of the first seat, -1 for its loss, and then 0 if any game was drawn.
    pairing: Array  # int [pairs]: each pair's pairing, by its number.
    outcomes: Array  # [pairs, 2, results]: each game's share of each result.
    weights: Array  # [pairs]
    instances: Array  # int [pairs]

    @staticmethod
    def of(games: Games) -> "Pairs":
        rows, counts = distinct_rows(np.column_stack([games.players[::2], games.pair_lines]))
        pairings, pairing = np.unique(games.players[::2][rows], axis=0, return_inverse=True)
        pairing, results = pairing.ravel(), games.results.reshape(-1, 2)[rows]
        # A pairing's weights sum to its effective number of samples, so that playing every pair again changes nothing.
        weights = counts * (np.bincount(pairing, counts) / np.bincount(pairing, counts**2))[pairing]
        has_draws = (results == 0).any() and np.isin(results, (-1, 0, 1)).all()
        signs = np.array([1.0, -1.0, 0.0] if has_draws else [1.0, -1.0])
        outcomes = 1.0 * (results[..., None] == signs) if has_draws else (1 + results[..., None] * signs) / 2
        return Pairs(pairings, signs, pairing, outcomes, weights, games.instances[::2][rows])

    @property
    def has_draws(self) -> bool:
        return 0 in self.signs

    @property
    def seatings(self) -> Array:
        """int [seatings, seats]: the agents."""
        return np.stack([self.pairings, self.pairings[:, ::-1]], axis=1).reshape(-1, 2)

    @property
    def totals(self) -> Array:
        """[seatings, results]"""
        totals = np.zeros((len(self.pairings), 2, len(self.signs)))
        np.add.at(totals, self.pairing, self.weights[:, None, None] * self.outcomes)
        return totals.reshape(-1, len(self.signs))

    def influences(self, effects: Array, chances: Array) -> tuple[Array, Array]:
        """How far each pair moved a figure, and the variance that this would have if its games were independent.

        Both arguments are [seatings, results]: how far one such result moves the figure, and its chance.
        """
        own = effects.reshape(len(self.pairings), 2, -1)[self.pairing]
        variances = (chances * effects**2).reshape(len(self.pairings), -1).sum(axis=1)
        return self.weights * (self.outcomes * own).sum(axis=(1, 2)), self.weights**2 * variances[self.pairing]
