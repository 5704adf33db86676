"""95% intervals that stay sensible for one sample, for all draws and for a clean sweep."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev

import numpy as np

from tangled_search.core.arrays import Array

Z_95 = 1.959963984540054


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


def score_of_pairs(scores: Array, counts: Array) -> tuple[float, float, float]:
    """The mean score and its two limits.

    `scores` is the mean score on [0, 1] of each distinct pair of games, and `counts` how often it was played.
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
    return mean, *wilson_interval(mean, samples / dispersion)


def across_seeds(means: Sequence[float], pooled: tuple[float, float]) -> tuple[float, float]:
    """Student's interval for a mean on [0, 1] over seeds, widened if need be to include the `pooled` interval.

    A few seeds can agree by luck more closely than the number of their games allows.
    """
    if len(means) < 2:
        return pooled
    reach = student_95(len(means)) * stdev(means) / math.sqrt(len(means))
    return max(min(fmean(means) - reach, pooled[0]), 0.0), min(max(fmean(means) + reach, pooled[1]), 1.0)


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
