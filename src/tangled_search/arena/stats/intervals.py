"""95% intervals that stay sensible for one sample, for all draws and for a clean sweep."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array

Z_95 = 1.959963984540054


class EloEstimate(NamedTuple):
    mean_score: float
    elo: float
    interval: tuple[float, float]
    # A clean sweep has no finite estimate, and no limit on the winner's side. `elo` and `interval` are then computed as
    # if one game had been drawn. What people are shown comes from `score_interval`, through `Estimate`.
    capped: bool
    distinct_pairs: int
    score_interval: tuple[float, float]


def elo(score: float) -> float:
    """The rating difference whose expected score is `score`, on the logistic scale: 64% is 100 points."""
    return 400 * math.log10(score / (1 - score)) if 0 < score < 1 else math.copysign(math.inf, score - 0.5)


def expected_score(lead: float) -> float:
    """The inverse of `elo`."""
    return float(1 / (1 + 10 ** (-lead / 400)))


def wilson_interval(share: float, samples: float) -> tuple[float, float]:
    """Wilson's score interval for a proportion."""
    pull = Z_95**2 / samples
    centre = (share + pull / 2) / (1 + pull)
    half_width = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return 0.0 if share == 0 else centre - half_width, 1.0 if share == 1 else centre + half_width


def estimate_elo(scores: Array, counts: Array) -> EloEstimate:
    """`scores` is the mean score on [0, 1] of each distinct pair of games, and `counts` how often it was played.

    The estimate uses every game, but a pair that was played many times over is one sample. The interval is Wilson's,
    narrowed by how much less the pairs vary than wins and losses alone would.
    """
    weights = counts / counts.sum()
    mean = float(np.clip(np.average(scores, weights=counts), 0, 1))
    samples = 1 / float(weights @ weights)
    variance = samples * float(weights**2 @ (scores - mean) ** 2)
    # As Agresti and Coull do, add z² samples, half of them won and half lost, so that all draws still give some width.
    padded_samples = samples + Z_95**2
    padded_mean = (samples * mean + Z_95**2 / 2) / padded_samples
    padded_square = (samples * (variance + mean**2) + Z_95**2 / 2) / padded_samples
    dispersion = (padded_square - padded_mean**2) / (padded_mean * (1 - padded_mean))
    low, high = wilson_interval(mean, samples / dispersion)

    capped = mean in (0, 1)
    estimate = abs(mean - 0.25 / samples) if capped else mean
    interval = elo(low if mean > 0 else estimate), elo(high if mean < 1 else estimate)
    return EloEstimate(mean, elo(estimate), interval, capped, len(counts), (low, high))


def across_seeds(means: Sequence[float], pooled: tuple[float, float]) -> tuple[float, float]:
    """Student's interval for a mean on [0, 1] over seeds, widened if need be to include the `pooled` interval.

    A few seeds can agree by luck more closely than the number of their games allows.
    """
    if len(means) < 2:
        return pooled
    reach = student_95(len(means)) * stdev(means) / math.sqrt(len(means))
    return max(min(fmean(means) - reach, pooled[0]), 0.0), min(max(fmean(means) + reach, pooled[1]), 1.0)


def widened(pooled: EloEstimate, means: Sequence[float], games: int) -> EloEstimate:
    """Add the spread between seeds or instances. The Elo interval stops at the score of a sweep with one draw."""
    low, high = across_seeds(means, pooled.score_interval)
    least = 0.5 / games
    interval = min(elo(max(low, least)), pooled.elo), max(elo(min(high, 1 - least)), pooled.elo)
    return pooled._replace(interval=interval, score_interval=(low, high))


def student_95(samples: int) -> float:
    """How many standard errors an interval reaches to each side, where they are estimated from so many samples."""
    from scipy.special import stdtrit

    return float(stdtrit(samples - 1, 0.975))


def paired_interval(first_only: int, second_only: int, samples: int) -> tuple[float, float]:
    """An interval for the difference of two proportions on the same samples, from the counts on which they differ.

    The method is Agresti and Min's (2005): Wald's interval, after half a sample is added to each of the four outcomes.
    """
    count = samples + 2
    difference = (first_only - second_only) / count
    reach = Z_95 * math.sqrt(((first_only + second_only + 1) / count - difference**2) / count)
    return max(difference - reach, -1.0), min(difference + reach, 1.0)
