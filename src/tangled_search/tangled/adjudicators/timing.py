"""Time an adjudicator on a few real boards. A costly one is never asked, so its nominal times stand."""

from itertools import islice

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.seeds import generator
from tangled_search.core.timing import growing, time_pieces
from tangled_search.games.referee import BoardCost, TableCost
from tangled_search.tangled.adjudicators.base import Adjudicator
from tangled_search.tangled.adjudicators.classes.by_component import ComponentAdjudicator
from tangled_search.tangled.adjudicators.classes.classifier import count_classes
from tangled_search.tangled.adjudicators.spending import SAMPLE_BOARDS, call_seconds, sample_boards
from tangled_search.tangled.adjudicators.tables.table import BOARDS_PER_SECOND, BYTES_PER_BOARD


def sample_of(colourings: Array) -> Array:
    return generator("rehearsal").permutation(colourings)[:SAMPLE_BOARDS]


def time_boards(adjudicator: Adjudicator, seconds: float, sample: Array | None = None) -> BoardCost:
    board = adjudicator.board
    sample = sample_boards(board) if sample is None else sample
    return BoardCost(
        board_seconds(adjudicator, sample, seconds),
        call_seconds(adjudicator, sample),
        count_classes(board) if isinstance(adjudicator, ComponentAdjudicator) else 3 ** len(board.edges),
        "adjudicator.reads=256" if hasattr(adjudicator.settings, "reads") else "adjudicator=sa",
    )


def time_table(adjudicator: Adjudicator, seconds: float, *, is_unbuilt: bool) -> TableCost:
    board, building = adjudicator.board, 0.0
    boards = 3 ** len(board.edges)
    if is_unbuilt:
        building = count_classes(board) * board_seconds(adjudicator, sample_boards(board), seconds)
        building += boards / BOARDS_PER_SECOND
    return TableCost(boards, BYTES_PER_BOARD * boards, building)


def board_seconds(adjudicator: Adjudicator, sample: Array, seconds: float) -> float:
    """The mean CPU time of a board of `sample`, from a timing of about `seconds`.

    One large simulation can take minutes. So only quick boards are timed, and the rest are scaled by nominal times.
    """
    if adjudicator.costly or not seconds:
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
