"""An agent's errors in a game whose results are winning probabilities, after Zhao and Müller."""

from dataclasses import dataclass

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.search.decisions import Decisions

_POSITIONS_PER_PASS = 4096  # Every pair of moves of this many positions is held at once.


@dataclass(frozen=True)
class ProbabilityErrors:
    """Means over positions, in the mover's winning probability. Ordering errors are None if no move is ranked."""

    mean_regret: float
    average_ordering_error: float | None  # Over pairs of moves: their true gap if they are misordered, otherwise 0.
    worst_ordering_error: float | None  # What the top-ranked move gives away.


def winning_probability(result: float) -> float:
    return (1 + result) / 2


def probability_errors(regrets: Array, signs: Array, decisions: Decisions) -> ProbabilityErrors:
    """`regrets` is [positions, actions]. Moves are ranked by the agent's values for them, or else by its priors."""
    losses = regrets / 2
    played = float(losses[np.arange(len(losses)), decisions.moves].mean())
    ranks = decisions.priors if np.isnan(decisions.move_values).all() else signs[:, None] * decisions.move_values
    if np.isnan(ranks).all():
        return ProbabilityErrors(played, None, None)
    chosen = np.arange(len(ranks)), decisions.moves
    ranks = ranks.astype(np.float64)
    ranks[chosen] = np.nextafter(ranks[chosen], np.inf)  # The move that was played wins its ties.
    passes = (slice(start, start + _POSITIONS_PER_PASS) for start in range(0, len(losses), _POSITIONS_PER_PASS))
    average, worst = np.hstack([ordering_errors(losses[rows], ranks[rows]) for rows in passes]).mean(axis=1).tolist()
    return ProbabilityErrors(played, average, worst)


def ordering_errors(losses: Array, ranks: Array) -> Array:
    """[2, positions]: the average and the worst error. `losses` is NaN where a move is illegal.

    A move with no rank comes last, and moves of equal rank count as being in random order.
    """
    legal = ~np.isnan(losses)
    ranks = np.where(legal & ~np.isnan(ranks), ranks, -np.inf)
    gaps = np.fmax(losses[:, :, None] - losses[:, None, :], 0)  # How much worse the first move is than the second.
    ahead = (ranks[:, :, None] > ranks[:, None, :]) + (ranks[:, :, None] == ranks[:, None, :]) / 2
    counts = legal.sum(axis=1)
    top = legal & (ranks == ranks.max(axis=1, keepdims=True))
    average = (gaps * ahead).sum(axis=(1, 2)) / np.maximum(counts * (counts - 1) / 2, 1)
    return np.array([average, np.where(top, losses, 0).sum(axis=1) / top.sum(axis=1)])
