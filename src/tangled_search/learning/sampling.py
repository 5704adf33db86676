"""Draw the moves of self-play from weights [positions, actions]."""

import numpy as np

from tangled_search.core.arrays import Array


def draw_moves(weights: Array, rng: np.random.Generator) -> Array:
    """One move for each row, in proportion to its weight. A move of weight 0 is never drawn."""
    cumulative = np.cumsum(weights, axis=1, dtype=np.float64)
    return (cumulative > rng.random((len(weights), 1)) * cumulative[:, -1:]).argmax(axis=1)


def ordinal_weights(values: Array, completions: Array, greed: Array) -> Array:
    """Cohen-Solal's ordinal distribution, from the movers' own values (NaN where illegal) and completions.

    Walking down m moves from the best, it stops at move i with probability greed + (1 - greed) / (m - i). Proofs come
    first: it draws only among proven wins if there is one, and draws a proven loss only if every move is one.
    """
    completions = np.where(np.isnan(values), -2, completions)
    allowed = completions == completions.max(axis=1, keepdims=True)
    ranking = np.argsort(np.where(allowed, -values, np.inf), axis=1, kind="stable")
    left = allowed.sum(axis=1, keepdims=True) - np.arange(values.shape[1])
    stops = np.where(left > 1, greed[:, None] + (1 - greed[:, None]) / np.maximum(left, 1), 1.0)
    reached = np.cumprod(np.hstack([np.ones((len(values), 1)), 1 - stops[:, :-1]]), axis=1)
    weights = np.empty(values.shape)
    np.put_along_axis(weights, ranking, reached * stops, axis=1)
    return weights
