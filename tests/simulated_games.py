"""Records of games that are drawn from a known model."""

from itertools import combinations

import numpy as np

from tangled_search.arena.stats.records import Games


def paired(pairing, results, start=0):
    """Distinct games with the first seat's `results`, [pairs, 2]."""
    results = np.asarray(results, float).ravel()
    count = len(results)
    players = np.tile([pairing, pairing[::-1]], (count // 2, 1))
    numbers, nothing = start + np.arange(count), np.zeros((count, 2), int)
    return Games(
        numbers // 2,
        players,
        nothing[:, 0],
        numbers[:, None],
        results,
        results,
        nothing,
        nothing,
        nothing[:, 0] > 0,
        nothing[:, 0],
    )


def chances(lead, nu):
    gamma = 10 ** (np.asarray(lead) / 400)
    odds = np.stack([gamma, nu * np.sqrt(gamma), np.ones_like(gamma)], axis=-1)
    return odds / odds.sum(axis=-1, keepdims=True)


def simulate(rng, ratings, advantage, nu, pairs, shared_luck=False):
    """With `shared_luck`, one draw decides both games of a pair, for the same agent."""
    parts = []
    for first, second in combinations(range(len(ratings)), 2):
        lead = (ratings[first] - ratings[second]) * np.array([1, -1]) + advantage
        luck = rng.random((pairs[first] if isinstance(pairs, list) else pairs, 2))
        if shared_luck:
            luck[:, 1] = 1 - luck[:, 0]
        parts.append(paired((first, second), 1 - (luck[..., None] > chances(lead, nu).cumsum(axis=1)[:, :2]).sum(2)))
    return Games.join(parts)
