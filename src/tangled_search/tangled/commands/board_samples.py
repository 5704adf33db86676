"""Samples of finished boards, for graphs that have too many to list, and their scores."""

from collections.abc import Sequence

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.progress import task
from tangled_search.core.seeds import generator
from tangled_search.core.workers import run_blocks
from tangled_search.matches.match_run import MatchRun
from tangled_search.tangled.adjudicators.base import Adjudicator, millionths
from tangled_search.tangled.adjudicators.spending import call_seconds
from tangled_search.tangled.adjudicators.tables.table import margins
from tangled_search.tangled.game.game import AnyTangled
from tangled_search.tangled.game.rules import GREY, PURPLE

MAX_SAMPLE = 100_000

_BOARDS_AT_ONCE = 1000
_BLOCK_SECONDS = 1.0
_BLOCKS_PER_WORKER = 4
_BLOCKS_AHEAD = 1000  # Per worker. One board can take hundreds of times as long as another, and no worker should wait.


def random_endings(game: AnyTangled, count: int, seed: int) -> Array:
    """Uniformly random finished states. With the same seed, a larger sample begins with the smaller one."""
    blocks = []
    for start in range(0, count, _BOARDS_AT_ONCE):
        rng, board = generator(seed, "endings", start), game.board
        colourings = rng.integers(GREY, PURPLE + 1, (_BOARDS_AT_ONCE, len(board.edges)), np.uint8)[: count - start]
        if game.fixed_owners:
            blocks.append(game.states(colourings))
        else:
            claims = ("/#{}/#{}".format(*rng.choice(board.vertices, 2, replace=False)) for _ in colourings)
            texts = ("".join(map(str, row)) + claim for row, claim in zip(colourings.tolist(), claims, strict=True))
            blocks.append(np.array([game.parse_state(text) for text in texts]))
    return np.concatenate(blocks)


def played_endings(run: MatchRun, count: int, seed: int) -> Array:
    """The last states of up to `count` games, drawn without replacement from those that were played to the end."""
    states = run.games.endings(run.game)
    if not len(states):
        raise InputError("Every game of that run was resigned, so it has no finished board.")
    return states[generator(seed, "endings").permutation(len(states))[:count]]


def score_endings(game: AnyTangled, judges: Sequence[Adjudicator], states: Array, workers: int) -> list[Array]:
    """For each judge, int64 [2, states] in millionths: the scores, and how far its error could move each."""
    blocks = []
    for number, judge in enumerate(judges):
        sample = game.colourings(states[:64])
        seconds = max(judge.nominal_seconds(sample) + call_seconds(judge, sample), 1e-9)
        fair_share = len(states) // (_BLOCKS_PER_WORKER * workers)
        size = max(1, int(min(_BLOCK_SECONDS / seconds, fair_share, judge.boards_at_once)))
        blocks += [(number, slice(start, start + size)) for start in range(0, len(states), size)]
    results = [np.empty((2, len(states)), np.int64) for _ in judges]
    with task(f"Scoring with {' and '.join(judge.label for judge in judges)}", len(judges) * len(states)) as advance:

        def score_block(block: tuple[int, slice]) -> None:
            number, rows = block
            judge, boards = judges[number], (game.colourings(states[rows]), game.claims(states[rows]))
            scores, errors = judge.scores(*boards)
            results[number][:, rows] = millionths(scores), margins(judge, *boards, errors)
            advance(len(scores))

        list(run_blocks(score_block, blocks, workers, ahead=_BLOCKS_AHEAD * workers))
    return results
