"""The tables behind meet in the middle: the distribution of half the subgames' sum, for each way to share them out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.games.spcg.instance import Instance

MAX_TABLE_POINTS = 2**22  # In one half, at 16 bytes each.

_PAST_THE_END = np.iinfo(np.int64).max


class Options(NamedTuple):
    """Every distribution, [subgames, side, points], padded with its last value at probability 0."""

    values: Array  # int64
    chances: Array  # float64

    @staticmethod
    def of(instance: Instance) -> "Options":
        shape = len(instance), 2, max(len(option.values) for subgame in instance for option in subgame)
        options = Options(np.zeros(shape, np.int64), np.zeros(shape))
        for number, subgame in enumerate(instance):
            for side, (values, chances) in enumerate(subgame):
                options.values[number, side] = values + values[-1:] * (shape[2] - len(values))
                options.chances[number, side, : len(chances)] = chances
        return options


class Half(NamedTuple):
    """One row for each set of subgames that Right holds, as a bit mask."""

    sums: Array  # int64 [rows, points + 1], ascending, and ending in a sentinel.
    below: Array  # float64 [rows, points + 1]: the total probability of the points before each.


def tabulate_half(options: Options, subgames: Sequence[int], sign: int, label: str) -> Half:
    """The distributions of `sign` times the sum of `subgames`."""
    sums, chances = np.zeros((1, 1), np.int64), np.ones((1, 1))
    for subgame in subgames:
        width = np.flatnonzero(options.chances[subgame].any(axis=0))[-1] + 1
        if 2 * width * sums.size > MAX_TABLE_POINTS:
            sums, chances = _merged(*_sorted(sums, chances))
        if 2 * width * sums.size > MAX_TABLE_POINTS:
            raise InputError(
                f"{label} has too many different sums: half of its subgames, shared out in every way, may have "
                f"{MAX_TABLE_POINTS:,}. Use fewer subgames, fewer points or rounder values."
            )
        rows = 2 * len(sums)
        sums = (sign * options.values[subgame, :, None, :width, None] + sums[:, None, :]).reshape(rows, -1)
        chances = (options.chances[subgame, :, None, :width, None] * chances[:, None, :]).reshape(rows, -1)
    sums, chances = _sorted(sums, chances)
    if sums.shape[1] > len(sums):  # More than two points to a subgame, as with dice, whose sums often coincide.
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
