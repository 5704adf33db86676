"""The result of a finished game: sampled, or exact by meeting in the middle.

A finished game of n two-point subgames has 2^n outcomes, and the paper's solver spent most of its time on them. Here
the subgames are split into two halves. For every way that a half can end, its possible sums are sorted and tabulated
once. One sweep over a row of each half then gives a result in about 2^(n/2) steps.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.bits import mix
from tangled_search.core.compiled.kernels import inline
from tangled_search.core.errors import InputError
from tangled_search.games.pcg.instance import VALUE_UNIT, Distribution

COUNTER_STEP = np.uint64(0x9E3779B97F4A7C15)  # SplitMix64's increment between draws.

MAX_TABLE_POINTS = 2**22  # In one half, at 16 bytes each.

_PAST_THE_END = np.iinfo(np.int64).max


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


class Half(NamedTuple):
    """The distribution of the sum of half the subgames, with one row for each way that they can end.

    A row's index is a mixed-radix number with one digit for each subgame's ending. The first subgame's is the lowest.
    """

    sums: Array  # int64 [rows, points + 1], ascending, and ending in a sentinel.
    below: Array  # float64 [rows, points + 1]: the total probability of the earlier sums in the row.


def tabulate_halves(points: Points, endings: Sequence[Sequence[int]], split: int, label: str) -> tuple[Half, Half]:
    """Tabulate the sum of the subgames before `split`, and the negated sum of the rest.

    `endings` has for each subgame the rows of `points` in which it can end.
    """
    first, second = range(split), range(split, len(endings))
    for subgames in first, second:
        if (rows := math.prod(len(endings[subgame]) for subgame in subgames)) > MAX_TABLE_POINTS:
            raise InputError(
                f"{label} has too many endings: {_named(subgames)} can end in {rows:,} ways, and half of a game may "
                f"have {MAX_TABLE_POINTS:,}. Use fewer subgames, fewer options or less depth."
            )
    return _tabulate(points, endings, first, 1, label), _tabulate(points, endings, second, -1, label)


@inline
def exact_result(first: Half, first_row: int, second: Half, second_row: int) -> float:
    """Sweep both sorted halves once. Left wins where the first half's sum exceeds the second's negated sum."""
    sums, below = first.sums[first_row], first.below[first_row]
    thresholds, thresholds_below = second.sums[second_row], second.below[second_row]
    total = thresholds_below[len(thresholds) - 1]
    win = tie = loss = 0.0
    cleared = 0
    for point in range(len(sums) - 1):
        while thresholds[cleared] < sums[point]:
            cleared += 1
        reached = cleared
        while thresholds[reached] == sums[point]:
            reached += 1
        chance = below[point + 1] - below[point]
        win += chance * thresholds_below[cleared]
        tie += chance * (thresholds_below[reached] - thresholds_below[cleared])
        loss += chance * (total - thresholds_below[reached])
    return (win - loss) / (win + tie + loss)  # Dividing cancels rounding, so that a sure win is exactly 1.


def _named(subgames: range) -> str:
    return f"subgames {subgames.start + 1} to {subgames.stop}" if len(subgames) > 1 else f"subgame {subgames.stop}"


def _tabulate(points: Points, endings: Sequence[Sequence[int]], subgames: range, sign: int, label: str) -> Half:
    sums, chances = np.zeros((1, 1), np.int64), np.ones((1, 1))
    for subgame in subgames:
        own = list(endings[subgame])
        width = np.flatnonzero(points.chances[own].any(axis=0))[-1] + 1
        if len(own) * width * sums.size > MAX_TABLE_POINTS:
            sums, chances = _merged(*_sorted(sums, chances))
        if len(own) * width * sums.size > MAX_TABLE_POINTS:
            raise InputError(
                f"{label} has too many different sums in {_named(subgames)}: half of a game, ended in every way, may "
                f"have {MAX_TABLE_POINTS:,}. Use fewer subgames, fewer options, fewer points or rounder values."
            )
        rows = len(own) * len(sums)
        sums = (sign * points.values[own, :width][:, None, :, None] + sums[:, None, :]).reshape(rows, -1)
        chances = (points.chances[own, :width][:, None, :, None] * chances[:, None, :]).reshape(rows, -1)
    sums, chances = _sorted(sums, chances)
    if sums.shape[1] > len(sums):  # More points than endings, as with dice, whose sums often coincide.
        sums, chances = _merged(sums, chances)
    return Half(
        np.column_stack([sums, np.full(len(sums), _PAST_THE_END)]),
        np.column_stack([np.zeros(len(sums)), chances.cumsum(axis=1)]),
    )


def _sorted(sums: Array, chances: Array) -> tuple[Array, Array]:
    order = sums.argsort(axis=1, kind="stable")
    return np.take_along_axis(sums, order, axis=1), np.take_along_axis(chances, order, axis=1)


def _merged(sums: Array, chances: Array) -> tuple[Array, Array]:
    """Sorted rows with their equal sums joined. A row that ends up shorter repeats its last sum at probability 0."""
    places = (np.diff(sums, axis=1, prepend=sums[:, :1]) != 0).cumsum(axis=1)
    width = places[:, -1].max() + 1
    merged = sums[:, -1:].repeat(width, axis=1)
    np.put_along_axis(merged, places, sums, axis=1)
    cells = places + width * np.arange(len(sums))[:, None]
    return merged, np.bincount(cells.ravel(), chances.ravel(), merged.size).reshape(merged.shape)
