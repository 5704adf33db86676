"""Which boards a fit buys answers for."""

from typing import Literal, TypeAlias

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.tangled.adjudicators.base import Adjudicator, Scores
from tangled_search.tangled.adjudicators.spending import random_boards
from tangled_search.tangled.game.rules import GREY, PURPLE

Plan: TypeAlias = Literal["first-come", "priority", "random"]

# An answer serves every gauge of its board, and some of those are close even if this one is not.
_WORTH_OF_A_CLEAR_BOARD = 0.1
_COLOURS = np.arange(GREY, PURPLE + 1, dtype=np.uint8)


def contested_endings(judge: Adjudicator, count: int, moves: int, rng: np.random.Generator) -> Array:
    """Endings whose last `moves` are well played, and so tend to be close. Each costs two boards a move.

    The edges start with random colours and are taken in a random order. Each player gives an edge the colour that the
    judge scores best, with the later edges still at their random colours.
    """
    edges = len(judge.board.edges)
    boards, games = random_boards(judge.board, count, rng), np.arange(count)
    order, scores = rng.random((count, edges)).argsort(axis=1), judge.scores(boards).scores
    for ply in range(max(edges - moves, 0), edges):
        edge, sign = order[:, ply], -1 if ply % 2 else 1
        tried = boards.copy()
        for _ in _COLOURS[1:]:
            tried[games, edge] = _COLOURS[(tried[games, edge] - GREY + 1) % len(_COLOURS)]
            found = judge.scores(tried).scores
            is_better = sign * found > sign * scores
            boards[is_better], scores[is_better] = tried[is_better], found[is_better]
    return boards


def priorities(found: Scores, epsilon: float) -> Array:
    """How much an answer would teach about each board: its error, weighted by the chance that its result is wrong."""
    errors = np.maximum(found.errors, 1e-6)
    return errors * (_WORTH_OF_A_CLEAR_BOARD + expected_changes(found.scores, errors, epsilon))


def expected_changes(scores: Array, errors: Array, epsilon: float) -> Array:
    """How far each result would move on average, if the costly score were normal about this one.

    Each draw line that the score crosses moves the result by 1.
    """
    from scipy.special import ndtr

    return ndtr(-np.abs(scores - epsilon) / errors) + ndtr(-np.abs(scores + epsilon) / errors)
