"""Distributions as arrays, from which kernels can draw."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.bits import mix
from tangled_search.core.compiled.kernels import inline
from tangled_search.games.pcg.instance import VALUE_UNIT, Distribution

COUNTER_STEP = np.uint64(0x9E3779B97F4A7C15)  # SplitMix64's increment between draws.


class Points(NamedTuple):
    """Two arrays of shape [distributions, points]. A short row is padded with its last value, at probability 0."""

    values: Array  # int64, in millionths.
    chances: Array  # float64

    @staticmethod
    def of(distributions: Sequence[Distribution]) -> "Points":
        shape = len(distributions), max(len(values) for values, _ in distributions)
        points = Points(np.zeros(shape, np.int64), np.zeros(shape))
        for row, (values, chances) in enumerate(distributions):
            points.values[row] = values + values[-1:] * (shape[1] - len(values))
            points.chances[row, : len(chances)] = chances
        return points


def moment_terms(points: Points, power: int) -> Array:
    """float64 [distributions, points]: a row sums to that distribution's moment E[value ** power], in points."""
    return points.chances * (points.values / VALUE_UNIT) ** power


@inline
def draw_value(points: Points, row: int, counter: np.uint64) -> int:
    draw = np.int64(mix(counter) >> np.uint64(11)) * 2.0**-53
    point = 0
    for earlier in range(points.values.shape[1] - 1):
        draw -= points.chances[row, earlier]
        point += int(draw >= 0)
    return int(points.values[row, point])
