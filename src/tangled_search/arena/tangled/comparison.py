"""Where two adjudicators differ, over the unique finished boards."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tangled_search.adjudication.hardware.hybrid import MAX_BAND, is_in_band
from tangled_search.adjudication.referees.referee import make_referee, tangled_referee
from tangled_search.adjudication.tables.table import Table, is_fragile, require_table, whole_table
from tangled_search.arena.context import Context, GameLike, Result
from tangled_search.arena.tangled.scoring import WINNERS
from tangled_search.core.arrays import Array
from tangled_search.core.defaults import DEFAULT_BAND, DEFAULT_GAME
from tangled_search.core.errors import InputError
from tangled_search.core.specs import SpecLike
from tangled_search.games.tangled.board import Board
from tangled_search.games.tangled.game import AnyTangled
from tangled_search.games.tangled.rules import SCORE_UNIT
from tangled_search.games.tangled.symmetry import automorphisms, edge_images

_BINS_EACH_SIDE = 80
_EDGES_AT_ONCE = 12


@dataclass(frozen=True, kw_only=True)
class Histogram:
    """Counts of unique boards, in equal bins."""

    bin_edges: list[float]
    first: list[int]
    second: list[int]
    disagree: list[int]  # By the first judge's score.


@dataclass(frozen=True, kw_only=True)
class CompareResult(Result):
    """`judge` is the first adjudicator, whose scores the band is on. Counts are of unique boards."""

    second_judge: str
    second_judge_settings: dict[str, Any]
    second_judge_usage: dict[str, Any]
    epsilon: float
    band: float
    states: int
    unique: int
    disagree: int
    in_band: int
    disagree_in_band: int
    caught: float | None  # The share of the disagreements that lie in the band. None if there are none.
    fragile: int  # Boards whose winner either judge's error could change.
    confusion: dict[str, dict[str, int]]  # By the first judge's winner, then the second's.
    mean_difference: float  # Of the two scores, without its sign.
    max_difference: float
    histogram: Histogram


def compare_tables(
    first: SpecLike,
    second: SpecLike,
    *,
    band: float = DEFAULT_BAND,
    game: GameLike = DEFAULT_GAME,
    seed: int = 0,
    workers: int | None = None,
) -> CompareResult:
    """Compare the winners that two adjudicators name. The band is `hybrid`'s: nearer than `band` to a draw line."""
    if not 0 <= band <= MAX_BAND:
        raise InputError(f"band must be from 0 to {MAX_BAND:,}, not {band}.")
    context = Context(game, first, seed, workers)
    judges = context.judge, make_referee(context.game, second, workers=context.workers)
    referees = [tangled_referee(each, for_table=True) for each in judges]
    for referee in referees:
        require_table(referee.adjudicator)
    tangled = referees[0].game
    one, other = (whole_table(referee.adjudicator, context.workers) for referee in referees)
    tally = _Tally(tangled, one, other, float(band))
    for indices in unique_indices(tangled.board):
        tally.add(indices)
    unique = int(tally.confusion.sum())
    disagree = unique - int(tally.confusion.trace())
    if tally.fragile:
        context.warnings.append(
            f"{tally.fragile:,} of {unique:,} unique boards lie within one judge's error of a draw line, so the "
            "counts could change by that many."
        )
    return CompareResult(
        **context.header(),
        second_judge=referees[1].label,
        second_judge_settings=referees[1].identity,
        second_judge_usage=referees[1].usage,
        epsilon=tangled.board.epsilon,
        band=float(band),
        states=len(one.scores),
        unique=unique,
        disagree=disagree,
        in_band=tally.in_band,
        disagree_in_band=tally.disagree_in_band,
        caught=tally.disagree_in_band / disagree if disagree else None,
        fragile=tally.fragile,
        confusion={
            name: {column: int(tally.confusion[mine + 1, theirs + 1]) for theirs, column in WINNERS.items()}
            for mine, name in WINNERS.items()
        },
        mean_difference=round(tally.total_difference / unique / SCORE_UNIT, 6),
        max_difference=tally.max_difference / SCORE_UNIT,
        histogram=Histogram(
            bin_edges=(tally.bin_edges / SCORE_UNIT).tolist(),
            **dict(zip(("first", "second", "disagree"), tally.bins.tolist(), strict=True)),
        ),
    )


def unique_indices(board: Board) -> Iterator[Array]:
    """In blocks, the lowest table index of each set of boards that automorphisms fixing both owners exchange."""
    group = automorphisms(board, fix_owners=True)
    edges = len(board.edges)
    low = min(edges, _EDGES_AT_ONCE)
    place_values = np.empty((0, edges), np.int64) if group is None else 3 ** edge_images(board, group[1:])
    low_digits = np.indices((3,) * low, np.int8).reshape(low, -1)[::-1].T  # [3^low, low]
    for block in range(3 ** (edges - low)):
        high_digits = block // 3 ** np.arange(edges - low) % 3
        kept = np.arange(3**low)
        for values in place_values:
            kept = kept[low_digits[kept] @ values[:low] + high_digits @ values[low:] >= block * 3**low + kept]
        yield block * 3**low + kept


class _Tally:
    """Scores and the widths of bins are in millionths."""

    def __init__(self, game: AnyTangled, first: Table, second: Table, band: float) -> None:
        self._game, self._tables, self._band = game, (first, second), band
        reach = max(max(int(table.scores.max()), -int(table.scores.min()), SCORE_UNIT) for table in self._tables)
        # Scores crowd at whole numbers, so those are kept at the centres of bins.
        least = reach / _BINS_EACH_SIDE
        power = 10 ** math.floor(math.log10(least))
        width = next(step * power for step in (1, 2, 5, 10) if step * power >= least)
        side = -(-reach // width)
        self.bin_edges = width * (np.arange(-side, side + 2) - 0.5)
        self.bins = np.zeros((3, 2 * side + 1), np.int64)
        self.confusion = np.zeros((3, 3), np.int64)  # At each result + 1.
        self.in_band = self.disagree_in_band = self.fragile = self.total_difference = self.max_difference = 0

    def add(self, indices: Array) -> None:
        game = self._game
        first, second = (table.scores[indices].astype(np.int64) for table in self._tables)
        mine, theirs = game.results(first), game.results(second)
        in_band = is_in_band(first, game.board.epsilon, self._band)
        fragile = [is_fragile(game, table.scores[indices], table.errors[indices]) for table in self._tables]
        self.confusion += np.bincount(3 * (mine + 1) + theirs + 1, minlength=9).reshape(3, 3)
        self.in_band += int(in_band.sum())
        self.disagree_in_band += int((in_band & (mine != theirs)).sum())
        self.fragile += int((fragile[0] | fragile[1]).sum())
        self.total_difference += int(np.abs(first - second).sum())
        self.max_difference = int(np.abs(first - second).max(initial=self.max_difference))
        self.bins += [np.histogram(scores, self.bin_edges)[0] for scores in (first, second, first[mine != theirs])]
