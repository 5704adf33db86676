"""Records of games that are drawn from a known model."""

from itertools import combinations

import numpy as np

from tangled_search.stats.records import Games


def paired(pairing, results, start=0):
    """Distinct games between two agents. `results` is [pairs, 2], and is the first seat's in each game."""
    results = np.asarray(results, float).ravel()
    count = len(results)
    players = np.tile([pairing, pairing[::-1]], (count // 2, 1))
    numbers, zeros = start + np.arange(count), np.zeros((count, 2), int)
    return Games(
        openings=numbers // 2,
        players=players,
        opening_plies=zeros[:, 0],
        moves=numbers[:, None],
        results=results,
        scores=results,
        decisions=zeros,
        evaluations=zeros,
        resigned=zeros[:, 0] > 0,
        replicates=zeros[:, 0],
        starts=np.zeros(count, np.uint64),
    )


def chances(lead, nu):
    """The chances of a win, a draw and a loss in Davidson's model, for a `lead` in Elo and the draw parameter `nu`."""
    gamma = 10 ** (np.asarray(lead) / 400)
    odds = np.stack([gamma, nu * np.sqrt(gamma), np.ones_like(gamma)], axis=-1)
    return odds / odds.sum(axis=-1, keepdims=True)


def simulate(rng, ratings, advantage, nu, pairs, shared_luck=False):
    """With `shared_luck`, one random number decides both games of a pair, and favours the same agent in both."""
    parts = []
    for first, second in combinations(range(len(ratings)), 2):
        lead = (ratings[first] - ratings[second]) * np.array([1, -1]) + advantage
        luck = rng.random((pairs[first] if isinstance(pairs, list) else pairs, 2))
        if shared_luck:
            luck[:, 1] = 1 - luck[:, 0]
        parts.append(paired((first, second), 1 - (luck[..., None] > chances(lead, nu).cumsum(axis=1)[:, :2]).sum(2)))
    return Games.join(parts)
