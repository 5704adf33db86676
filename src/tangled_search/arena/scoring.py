"""What the judge says of given Tangled boards, or of all of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from tangled_search.adjudication.base import millionths
from tangled_search.adjudication.referee import TangledReferee
from tangled_search.adjudication.table import FRAGILE_STANDARD_ERRORS, is_fragile, summarise, whole_table
from tangled_search.arena.context import Context, GameLike, PathLike, Result
from tangled_search.arena.mistakes import warn_of_fragility
from tangled_search.arena.positions import gather_states
from tangled_search.core.defaults import DEFAULT_GAME
from tangled_search.core.errors import InputError
from tangled_search.core.progress import task
from tangled_search.core.specs import SpecLike

_CORRELATIONS_AT_ONCE = 4_000_000
_WINNERS = {1: "red", 0: "draw", -1: "blue"}


@dataclass(frozen=True, kw_only=True)
class BoardScore:
    state: str
    score: float  # Red's influence less blue's.
    stderr: float  # A standard error if the judge samples, and otherwise a bound on the error.
    winner: str  # "red", "blue" or "draw".
    fragile: bool  # Whether the judge's error could change the winner.
    influence: list[float | None]  # By vertex. None where the judge does not work it out.


@dataclass(frozen=True, kw_only=True)
class ScoreResult(Result):
    epsilon: float
    results: list[BoardScore]


@dataclass(frozen=True, kw_only=True)
class TableResult(Result):
    epsilon: float
    states: int
    unique: int
    simulations: int
    red: int
    draw: int
    blue: int
    fragile: int


def tangled_judge(context: Context) -> TangledReferee:
    if not isinstance(context.judge, TangledReferee):
        raise InputError(f"Only Tangled boards are adjudicated, and {context.game.label} is not one.")
    return context.judge


def score(
    states: str | Sequence[str] = (),
    *,
    file: PathLike | None = None,
    game: GameLike = DEFAULT_GAME,
    judge: SpecLike | None = None,
    seed: int = 0,
    workers: int | None = None,
) -> ScoreResult:
    """Adjudicate `states` and those in `file`. An uncoloured edge counts as grey."""
    context = Context(game, judge, seed, workers)
    referee = tangled_judge(context)
    tangled, adjudicator = referee.game, referee.adjudicator
    if not len(states) and file is None:
        raise InputError(f"Give a state to score, such as {'2' * tangled.max_length}, or a file of them.")
    positions = gather_states(tangled, states, file)
    results = []
    step = max(1, _CORRELATIONS_AT_ONCE // tangled.board.vertices**2)
    with task(f"Scoring with {referee.label}", len(positions)) as advance:
        for start in range(0, len(positions), step):
            batch = positions[start : start + step]
            verdicts = adjudicator.adjudicate(tangled.colourings(batch))
            scores = millionths(verdicts.scores)
            margins = millionths(verdicts.errors) * (FRAGILE_STANDARD_ERRORS if adjudicator.sampled else 1)
            winners, fragile = tangled.results(scores), is_fragile(tangled, scores, margins)
            results += [
                BoardScore(
                    state=tangled.format_state(batch[row]),
                    score=float(verdicts.scores[row]) + 0.0,
                    stderr=float(verdicts.errors[row]),
                    winner=_WINNERS[winners[row]],
                    fragile=bool(fragile[row]),
                    influence=[None if math.isnan(value) else round(value, 6) + 0.0 for value in influence],
                )
                for row, influence in enumerate(verdicts.influence.tolist())
            ]
            advance(len(batch))
    warn_of_fragility(context, sum(board.fragile for board in results), len(results), "winners")
    return ScoreResult(**context.header(), epsilon=tangled.board.epsilon, results=results)


def build_table(
    *, game: GameLike = DEFAULT_GAME, judge: SpecLike | None = None, seed: int = 0, workers: int | None = None
) -> TableResult:
    """Score every finished board, keep the table in the cache, and count the results."""
    context = Context(game, judge, seed, workers)
    referee = tangled_judge(context)
    summary = summarise(referee.game, whole_table(referee.adjudicator, context.workers))
    warn_of_fragility(context, summary.fragile, summary.states, "winners")
    return TableResult(**context.header(), epsilon=referee.game.board.epsilon, **summary._asdict())
