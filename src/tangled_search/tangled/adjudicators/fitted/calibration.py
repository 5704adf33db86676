"""Turn the spread between a fit's networks into a standard error, by answers that they never saw."""

import numpy as np

from tangled_search.tangled.adjudicators.classes.classifier import COLOUR_OF_COUPLING
from tangled_search.tangled.adjudicators.fitted.corrected import Corrected
from tangled_search.tangled.adjudicators.fitted.model import FittedModel, HeldBack

LEAST_HELD_BACK = 4  # Fewer can all be easy boards.

_SCORES_OF_AN_ANSWER = 64
_COVERAGE, _STANDARD_ERRORS = 0.95, 1.96
_MOST_COVERAGE = 0.995


def calibrate(
    judge: Corrected, answers: FittedModel, rows: range, rng: np.random.Generator
) -> tuple[float | None, HeldBack]:
    """The factor for the judge's errors at which 1.96 of them cover 95% of scores, and how large the errors were.

    One answer gives the score of every gauge and pair of owners, so many of those are tried. They are not independent.
    The quantile is therefore raised as in conformal prediction, as if each answer were one sample.
    """
    ratios, errors, cheap_errors = [], [], []
    first, second = judge.classifier.adjacency.ends.T
    for row in rows:
        correlations = answers.correlations[row].astype(np.float64)
        measured = np.flatnonzero(~np.isnan(correlations).any(axis=1))
        owners = rng.permuted(np.tile(measured, (_SCORES_OF_AN_ANSWER, 1)), axis=1)[:, :2]
        gauges = rng.choice((-1, 1), (_SCORES_OF_AN_ANSWER, judge.board.vertices))
        red, blue = np.take_along_axis(gauges * (gauges @ np.nan_to_num(correlations)), owners, axis=1).T
        boards = COLOUR_OF_COUPLING[answers.couplings[row] * gauges[:, first] * gauges[:, second]]
        scores, spreads = judge.scores(boards, owners)
        errors.append(np.abs(scores - (red - blue)))
        cheap_errors.append(judge.cheap.scores(boards, owners).scores - (red - blue))
        ratios.extend(errors[-1][spreads > 0] / spreads[spreads > 0])
    if len(rows) < LEAST_HELD_BACK or not ratios:
        return None, HeldBack()
    quantile = np.quantile(ratios, min(_COVERAGE * (len(rows) + 1) / len(rows), _MOST_COVERAGE))
    rms, cheap_rms = (float(np.sqrt(np.mean(np.square(each)))) for each in (errors, cheap_errors))
    return float(quantile / _STANDARD_ERRORS), HeldBack(answers=len(rows), rms_error=rms, cheap_rms_error=cheap_rms)
