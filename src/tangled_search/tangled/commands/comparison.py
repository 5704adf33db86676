"""Where two adjudicators differ, over the unique finished boards or a sample of boards."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from tangled_search.core.arrays import Array
from tangled_search.core.checked import checked_number
from tangled_search.core.defaults import DEFAULT_BAND, DEFAULT_GAME
from tangled_search.core.errors import InputError
from tangled_search.core.progress import task
from tangled_search.core.seeds import generator
from tangled_search.core.specs import SpecLike
from tangled_search.core.workers import run_blocks
from tangled_search.games.referee import make_referee
from tangled_search.matches.context import Context, GameLike, PathLike, Result
from tangled_search.matches.match_run import UNFINISHED, MatchRun, read_match
from tangled_search.results.description import Description, Section
from tangled_search.results.tabular import Tables, keyed_rows, rows
from tangled_search.stats.estimates import percent_interval
from tangled_search.stats.intervals import wilson_interval
from tangled_search.studies.costs.forecast import forecast
from tangled_search.studies.costs.work import ToJudge, Work
from tangled_search.studies.wording import footnotes, heading, usage_in_words
from tangled_search.tangled.adjudicators.base import Adjudicator, millionths
from tangled_search.tangled.adjudicators.hybrid import MAX_BAND, is_in_band
from tangled_search.tangled.adjudicators.spending import call_seconds, random_boards
from tangled_search.tangled.adjudicators.tables.table import is_fragile, margins, require_table, whole_table
from tangled_search.tangled.adjudicators.timing import sample_of
from tangled_search.tangled.commands.scoring import WINNERS
from tangled_search.tangled.game.board import Board
from tangled_search.tangled.game.game import AnyTangled
from tangled_search.tangled.game.rules import SCORE_UNIT
from tangled_search.tangled.game.symmetry import automorphisms, edge_images
from tangled_search.tangled.referees.referee import TangledReferee, tangled_referee

_BINS_EACH_SIDE = 80
_EDGES_AT_ONCE = 12
_MAX_EXAMPLES = 100
MAX_SAMPLE = 100_000

_BOARDS_AT_ONCE = 1000
_BLOCK_SECONDS = 1.0
_BLOCKS_PER_WORKER = 4
_BLOCKS_AHEAD = 1000  # Per worker. One board can take hundreds of times as long as another, and no worker should wait.


@dataclass(frozen=True)
class Histogram:
    """Counts of boards, in equal bins."""

    bin_edges: list[float]
    first: list[int]
    second: list[int]
    disagree: list[int]  # By the first judge's score.


@dataclass(frozen=True, kw_only=True)
class Disagreement:
    state: str
    first: float  # Its score by each judge.
    second: float
    fragile: bool


@dataclass(frozen=True, kw_only=True)
class CompareResult(Result):
    """`judge` is the first adjudicator, whose scores define the band. Counts are of the `compared` boards."""

    second_judge: str
    second_judge_settings: dict[str, Any]
    second_judge_usage: dict[str, Any]
    epsilon: float
    band: float
    boards: str  # "all" for every unique board, "random", or "played" for the endings of a run.
    states: int  # The boards in the table, or in the sample.
    unique: int  # How many of them differ: up to symmetry in a table, and without repeats in a sample.
    compared: int  # `unique` for a table. In a sample, a board counts as often as it was drawn.
    disagree: int  # Boards on which the judges name different winners.
    disagree_rate: float
    disagree_interval: tuple[float, float] | None  # Wilson's 95% interval for the rate, if it is from a sample.
    in_band: int
    disagree_in_band: int
    caught: float | None  # The share of the disagreements that lie in the band. None if there are none.
    fragile: int  # Boards whose winner either judge's error could change.
    fragile_by_judge: tuple[int, int]
    disagree_fragile: int  # The disagreements that are fragile.
    confusion: dict[str, dict[str, int]]  # By the first judge's winner, then the second's.
    second_winners: dict[str, float]  # The share of each winner, by the second judge.
    rms_difference: float
    mean_difference: float  # The mean absolute difference between the two scores.
    max_difference: float
    histogram: Histogram
    examples: list[Disagreement]  # Up to 100 disagreements from a sample, the largest difference first.

    @property
    def boards_in_words(self) -> str:
        return f"{self.compared:,} {'unique' if self.boards == 'all' else self.boards} boards"

    _summary_first = True

    def describe(self) -> Description:
        first, second = self.judge, self.second_judge
        yield heading(self, f"{first} beside {second}, with a draw within {self.epsilon:g} of 0")
        rate, interval = self.disagree_rate, self.disagree_interval
        share = f" ({rate:.2%})" if interval is None else f", or {percent_interval(rate, interval)} with 95% confidence"
        yield (
            f"They name different winners on {self.disagree:,} of {self.boards_in_words}{share}. "
            f"Scores differ by {self.mean_difference:.3f} on average, and by at most {self.max_difference:.3f}."
        )
        if self.unique < self.compared:
            yield f"The sample holds {self.unique:,} different boards."
        table = [
            {"": f"{first}: {winner}"} | {f"{second}: {other}": f"{count:,}" for other, count in row.items()}
            for winner, row in self.confusion.items()
        ]
        yield Section(table)
        if self.boards == "played":
            red, draw, blue = (self.second_winners[name] for name in ("red", "draw", "blue"))
            yield f"By {second}, red won {red:.1%} of these games, blue won {blue:.1%}, and {draw:.1%} were drawn."
        caught = "" if self.caught is None else f", so it catches {self.caught:.1%} of the disagreements"
        yield (
            f"A band of {self.band:g} around the draw lines of {first} holds {self.in_band:,} boards. "
            f"{self.disagree_in_band:,} of them differ{caught}."
        )
        yield (
            f"{self.fragile:,} boards are fragile: {self.fragile_by_judge[0]:,} within the error of {first}, "
            f"and {self.fragile_by_judge[1]:,} within that of {second}. "
            f"{self.disagree - self.disagree_fragile:,} disagreements lie beyond both errors."
        )
        if self.second_judge_usage:
            yield f"The second judge spent: {usage_in_words(self.second_judge_usage)}."
        yield from footnotes(self)

    def _tables(self) -> Tables:
        return {"confusion": keyed_rows("winner", self.confusion), "examples": rows(self.examples)}


def compare_tables(
    first: SpecLike,
    second: SpecLike,
    *,
    band: float = DEFAULT_BAND,
    sample: int | None = None,
    boards: PathLike | None = None,
    game: GameLike | None = None,
    seed: int = 0,
    workers: int | None = None,
) -> CompareResult:
    """Compare the winners that two adjudicators name. The band is `hybrid`'s: nearer than `band` to a draw line.

    `sample` is a number of random boards to compare instead of all boards. `boards` is the folder of a duel or a
    tournament, whose endings are compared on its own game. Otherwise the default game is the cube.
    """
    if not 0 <= band <= MAX_BAND:
        raise InputError(f"band must be from 0 to {MAX_BAND:,}, not {band}.")
    count = checked_number("sample", sample, Annotated[int, Field(ge=1, le=MAX_SAMPLE)] | None)
    run = None if boards is None else read_match(boards, game=game)
    context = Context(run.game if run else DEFAULT_GAME if game is None else game, first, seed, workers)
    judges = context.judge, make_referee(context.game, second, workers=context.workers)
    referees = [tangled_referee(each) for each in judges]
    context.warnings += filter(None, [referees[1].caveat(is_default=False)])
    if run is None and count is None:
        tally, scope = _compare_all(context, referees, float(band))
    else:
        tally, scope = _compare_sample(context, referees, float(band), count, run)
    counts: dict[str, Any] = dict(tally.counts)
    compared, disagree = counts["compared"], counts["disagree"]
    if counts["fragile"]:
        boards_compared = "unique boards" if scope["boards"] == "all" else "boards"
        context.warnings.append(
            f"{counts['fragile']:,} of {compared:,} {boards_compared} lie within one judge's "
            "error of a draw line, so the counts could change by that many."
        )
    return CompareResult(
        **context.header(),
        **scope,
        **counts,
        second_judge=referees[1].label,
        second_judge_settings=referees[1].identity,
        second_judge_usage=referees[1].usage,
        epsilon=referees[0].game.board.epsilon,
        band=float(band),
        disagree_rate=disagree / compared,
        caught=counts["disagree_in_band"] / disagree if disagree else None,
        fragile_by_judge=(int(tally.fragile_by_judge[0]), int(tally.fragile_by_judge[1])),
        confusion=confusion_by_name(tally.confusion),
        second_winners={name: int(tally.confusion[:, each + 1].sum()) / compared for each, name in WINNERS.items()},
        rms_difference=round(math.sqrt(tally.total_square / compared), 6),
        mean_difference=round(tally.total_difference / compared / SCORE_UNIT, 6),
        max_difference=tally.max_difference / SCORE_UNIT,
        histogram=Histogram((tally.bin_edges / SCORE_UNIT).tolist(), *tally.bins.tolist()),
    )


def confusion_by_name(counts: Array) -> dict[str, dict[str, int]]:
    """From int64 [3, 3], which is indexed by each judge's result + 1."""
    return {
        name: {column: int(counts[first + 1, second + 1]) for second, column in WINNERS.items()}
        for first, name in WINNERS.items()
    }


def _compare_all(context: Context, referees: list[TangledReferee], band: float) -> tuple["_Tally", dict[str, Any]]:
    try:
        for referee in referees:
            require_table(tangled_referee(referee, for_table=True).adjudicator)
    except InputError as error:
        raise InputError(f"{error} To compare the judges on some of the boards, give --sample N.") from None
    game, tables = referees[0].game, [whole_table(referee.adjudicator, context.workers) for referee in referees]
    tally = _Tally(game, [table.scores for table in tables], band)
    for indices in unique_indices(game.board):
        tally.add(*(np.array([table.scores[indices], table.errors[indices]], np.int64) for table in tables))
    counts = {"states": len(tables[0].scores), "unique": tally.counts["compared"]}
    return tally, {"boards": "all", **counts, "disagree_interval": None, "examples": []}


def _compare_sample(
    context: Context, referees: list[TangledReferee], band: float, count: int | None, run: MatchRun | None
) -> tuple["_Tally", dict[str, Any]]:
    game, judges, wanted = referees[0].game, [referee.adjudicator for referee in referees], count or MAX_SAMPLE
    drawn = played_endings(run, wanted, context.seed) if run else random_endings(game, wanted, context.seed)
    if run is not None and run.result is None:
        context.warnings.append(UNFINISHED)
    if count is not None and len(drawn) < count:
        context.warnings.append(f"The run has only {len(drawn):,} finished boards, so the sample is all of them.")
    states, repeats = np.unique(drawn, axis=0, return_counts=True)
    sample = sample_of(game.colourings(states[:1000]))
    forecast(Work(context, [ToJudge(referee, len(states), sample, context.workers) for referee in referees]))
    first, second = score_endings(game, judges, states, context.workers)
    tally = _Tally(game, [first[0], second[0]], band)
    tally.add(first.repeat(repeats, axis=1), second.repeat(repeats, axis=1))
    # Games with the same ending are seldom independent, so they count as fewer samples, as in a duel's rating.
    samples = len(drawn) ** 2 / int(repeats @ repeats) if run else len(drawn)
    return tally, {
        "boards": "played" if run else "random",
        "states": len(drawn),
        "unique": len(states),
        "disagree_interval": wilson_interval(tally.counts["disagree"] / len(drawn), samples),
        "examples": _examples(game, states, first, second),
    }


def _examples(game: AnyTangled, states: Array, first: Array, second: Array) -> list[Disagreement]:
    rows = np.flatnonzero(game.results(first[0]) != game.results(second[0]))
    fragile = is_fragile(game, *first) | is_fragile(game, *second)
    return [
        Disagreement(
            state=game.format_state(states[row]),
            first=int(first[0, row]) / SCORE_UNIT,
            second=int(second[0, row]) / SCORE_UNIT,
            fragile=bool(fragile[row]),
        )
        for row in rows[np.argsort(-np.abs(first[0] - second[0])[rows], kind="stable")[:_MAX_EXAMPLES]]
    ]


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
    """Running counts over the compared boards. Scores and the widths of bins are in millionths."""

    def __init__(self, game: AnyTangled, every_score: list[Array], band: float) -> None:
        self._game, self._band = game, band
        reach = max(max(int(scores.max()), -int(scores.min()), SCORE_UNIT) for scores in every_score)
        # Scores crowd at whole numbers, so those are kept at the centres of bins.
        least = reach / _BINS_EACH_SIDE
        power = 10 ** math.floor(math.log10(least))
        width = next(step * power for step in (1, 2, 5, 10) if step * power >= least)
        side = -(-reach // width)
        self.bin_edges = width * (np.arange(-side, side + 2) - 0.5)
        self.bins = np.zeros((3, 2 * side + 1), np.int64)
        self.confusion = np.zeros((3, 3), np.int64)  # Indexed by each judge's result + 1.
        self.fragile_by_judge = np.zeros(2, np.int64)
        self.counts = Counter[str]()  # By the names of the result's fields.
        self.total_difference = self.max_difference = 0
        self.total_square = 0.0  # Of the differences, in whole scores.

    def add(self, one: Array, other: Array) -> None:
        """Count a batch. Each argument is int64 [2, boards]: one judge's scores and their errors."""
        game, first, second = self._game, one[0], other[0]
        first_results, second_results = game.results(first), game.results(second)
        differ = first_results != second_results
        in_band = is_in_band(first, game.board.epsilon, self._band)
        fragile = np.array([is_fragile(game, *one), is_fragile(game, *other)])
        self.confusion += np.bincount(3 * (first_results + 1) + second_results + 1, minlength=9).reshape(3, 3)
        self.fragile_by_judge += fragile.sum(axis=1)
        self.counts.update(compared=len(first), disagree=int(differ.sum()))
        for name, chosen in (("in_band", in_band), ("fragile", fragile.any(axis=0))):
            self.counts[name] += int(chosen.sum())
            self.counts[f"disagree_{name}"] += int((chosen & differ).sum())
        self.total_difference += int(np.abs(first - second).sum())
        self.total_square += float(np.square((first - second) / SCORE_UNIT).sum())
        self.max_difference = int(np.abs(first - second).max(initial=self.max_difference))
        self.bins += [np.histogram(scores, self.bin_edges)[0] for scores in (first, second, first[differ])]


def random_endings(game: AnyTangled, count: int, seed: int) -> Array:
    """Uniformly random finished states. With the same seed, a larger sample begins with the smaller one."""
    blocks = []
    for start in range(0, count, _BOARDS_AT_ONCE):
        rng, board = generator(seed, "endings", start), game.board
        colourings = random_boards(board, _BOARDS_AT_ONCE, rng)[: count - start]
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
