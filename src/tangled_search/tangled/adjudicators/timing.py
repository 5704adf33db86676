"""Time an adjudicator on a few real boards. A costly one is never asked, so its nominal times stand."""

from itertools import islice

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.seeds import generator
from tangled_search.core.timing import growing, time_pieces
from tangled_search.tangled.adjudicators.base import Adjudicator
from tangled_search.tangled.adjudicators.spending import SAMPLE_BOARDS


def sample_of(colourings: Array) -> Array:
    return generator("rehearsal").permutation(colourings)[:SAMPLE_BOARDS]


def board_seconds(adjudicator: Adjudicator, sample: Array, seconds: float) -> float:
    """The mean CPU time of a board of `sample`, from a timing of about `seconds`.

    One large simulation can take minutes. So only quick boards are timed, and the rest are scaled by nominal times.
    """
    if adjudicator.costly or adjudicator.spending is not None or not seconds:
        return adjudicator.nominal_seconds(sample)
    nominal = np.array([adjudicator.nominal_seconds(colouring[None]) for colouring in sample])
    # The slowest come first, since they say the most about the total. None is scored twice, since some are remembered.
    quick = [row for row in np.argsort(-nominal, kind="stable") if 0 < nominal[row] <= 2 * seconds]
    if len(quick) < 2:
        return float(nominal.mean())
    unscored = iter(quick)

    def score(count: int) -> float:
        if rows := list(islice(unscored, count)):
            adjudicator.scores(sample[rows])
        return float(nominal[rows].sum())

    timings = time_pieces(score, growing(1, len(quick)), seconds)
    return float(nominal.mean()) * sum(each.seconds for each in timings) / sum(each.result for each in timings)
