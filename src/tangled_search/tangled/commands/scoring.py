"""Score given Tangled boards, or all of them, and price that work in a dry run."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.defaults import DEFAULT_GAME
from tangled_search.core.errors import InputError
from tangled_search.core.progress import task
from tangled_search.core.specs import SpecLike
from tangled_search.core.storage.cache import is_cached
from tangled_search.core.timing import CAREFUL_SECONDS
from tangled_search.core.units import format_seconds
from tangled_search.matches.context import Context, GameLike, PathLike, Result, known
from tangled_search.matches.executor import open_executor
from tangled_search.results.description import Description, Finding, Note, Section, signed
from tangled_search.results.tabular import Tables, rows
from tangled_search.studies.costs.forecast import forecast
from tangled_search.studies.costs.work import ToJudge, Work
from tangled_search.studies.exact.positions import gather_setups
from tangled_search.studies.wording import footnotes, heading
from tangled_search.tangled.adjudicators.base import millionths
from tangled_search.tangled.adjudicators.spending import MAX_PRICED_EDGES
from tangled_search.tangled.adjudicators.tables.table import (
    Table,
    is_fragile,
    margins,
    summarise,
    table_colourings,
    whole_table,
)
from tangled_search.tangled.adjudicators.timing import sample_of
from tangled_search.tangled.game.game import AnyTangled
from tangled_search.tangled.referees.referee import require_adjudicated, tangled_referee

MAX_INFLUENCES = 20_000_000  # States times vertices, in one result.
WINNERS = {1: "red", 0: "draw", -1: "blue"}
_MAX_INFLUENCES_SHOWN = 12


@dataclass(frozen=True, kw_only=True)
class BoardScore:
    state: str
    score: float  # Red's influence less blue's.
    stderr: float  # A standard error if the judge samples, and otherwise a bound on the error.
    winner: str  # "red", "blue" or "draw".
    fragile: bool  # Whether the judge's error could change the winner.
    influence: list[float | None]  # By vertex. None where the judge does not work it out.
    converged: bool = True  # False if the judge stopped short of its tolerance. The error may then be too small.

    @property
    def caveat(self) -> str:
        """Words to follow the winner."""
        if not self.converged:
            return " (not converged)"
        return " (fragile)" if self.fragile else ""


@dataclass(frozen=True, kw_only=True)
class ScoreResult(Result):
    epsilon: float
    vertices: list[str]  # The vertices' names, in the order of `influence`.
    edges: list[str]  # In the order of a state's digits.
    results: list[BoardScore]

    def describe(self) -> Description:
        yield heading(self, f"Red's score, with a draw within {self.epsilon:g} of 0")
        is_known = any(value is not None for board in self.results for value in board.influence)
        is_shown = is_known and len(self.vertices) <= _MAX_INFLUENCES_SHOWN
        table = [
            {
                "state": board.state,
                "score": signed(board.score, 6),
                "error": f"{board.stderr:.6f}",
                "winner": board.winner + board.caveat,
                "influence, by vertex": " ".join(signed(value, 2) for value in board.influence) if is_shown else None,
            }
            for board in self.results
        ]
        yield Section(table, left=["winner", "influence, by vertex"])
        if is_shown and self.vertices != list(map(str, range(len(self.vertices)))):
            yield Note(f"The vertices, in order: {', '.join(self.vertices)}.")
            yield Note(f"The edges, in order: {', '.join(self.edges)}.")
        elif is_known and not is_shown:
            yield Note("Each vertex's influence is in the output of --json.")
        yield from footnotes(self)

    def _tables(self) -> Tables:
        return {"results": rows(self.results)}


@dataclass(frozen=True, kw_only=True)
class TableResult(Result):
    epsilon: float
    states: int  # Finished boards.
    unique: int  # Those that differ under the automorphisms that fix both owners.
    simulations: int  # Classes of boards. For a costly judge, the calls that this command made.
    red: int  # Boards that red wins.
    draw: int
    blue: int
    fragile: int

    def describe(self) -> Description:
        return self._describe_counts()

    def _describe_counts(self, title: str = "Every finished board") -> Description:
        yield heading(self, f"{title}, with a draw within {self.epsilon:g} of 0")
        origin = f", from {self.simulations:,} simulations" if self.simulations else ""
        yield f"{self.states:,} boards, {self.unique:,} unique{origin}"
        counts = {"red wins": self.red, "draw": self.draw, "blue wins": self.blue, "fragile": self.fragile}
        yield Section([{"": name, "boards": f"{n:,}", "share": f"{n / self.states:.2%}"} for name, n in counts.items()])
        yield from footnotes(self)


@dataclass(frozen=True, kw_only=True)
class PriceResult(Result):
    boards: int
    calls: int  # The costly calls that the real command would make now.
    cpu_seconds: float  # A rough estimate.
    details: dict[str, Any]  # Whichever apply of `in_band`, `stored`, `jobs` and `qpu_seconds`.

    def describe(self) -> Description:
        yield heading(self, "Dry run: nothing was paid for")
        yield Finding(f"{self.boards:,} boards would take {self.calls:,} costly calls.")
        yield f"That is about {format_seconds(self.cpu_seconds, 2)} of CPU time."
        for key, value in self.details.items():
            yield f"{key.replace('_', ' ')}: {format(value, ',.6g') if isinstance(value, float) else value}"


def score(
    states: str | Mapping[str, Any] | Sequence[Any] = (),
    *,
    file: PathLike | None = None,
    game: GameLike = DEFAULT_GAME,
    judge: SpecLike | None = None,
    seed: int = 0,
    workers: int | None = None,
    cluster: str | None = None,
) -> ScoreResult:
    """Adjudicate `states` and those in `file`. An uncoloured edge counts as grey.

    A state is text in any notation, Rose's list of numbers, or a snowdrop GameState. A `cluster` runs the simulations
    of `mps`.
    """
    context = Context(game, judge, seed, workers)
    referee = tangled_referee(context.judge)
    tangled, adjudicator = referee.game, referee.adjudicator
    states = _as_sequence(states)
    if not states and file is None:
        raise InputError(f"Give a state to score, such as {'2' * len(tangled.board.edges)}, or a file of them.")
    positions = _read_positions(tangled, states, file)
    sample = sample_of(tangled.colourings(positions[:1000]))
    # The adjudicator sees these very boards, so its own refusal gives the closer price.
    forecast(Work(context, [ToJudge(referee, len(positions), sample)]), checks_limits=False)
    results = []
    step = adjudicator.boards_at_once
    with (
        open_executor(cluster, context.workers) as executor,
        task(f"Scoring with {referee.label}", len(positions)) as advance,
    ):
        executor.remote_for(referee)
        for start in range(0, len(positions), step):
            batch = positions[start : start + step]
            boards = tangled.colourings(batch), tangled.claims(batch)
            verdicts = adjudicator.adjudicate(*boards)
            scores, converged = millionths(verdicts.scores), adjudicator.converged(*boards, verdicts.errors)
            winners = tangled.results(scores)
            fragile = is_fragile(tangled, scores, margins(adjudicator, *boards, verdicts.errors))
            results += [
                BoardScore(
                    state=tangled.format_state(batch[row]),
                    score=float(verdicts.scores[row]) + 0.0,
                    stderr=float(verdicts.errors[row]),
                    winner=WINNERS[winners[row]],
                    fragile=bool(fragile[row]),
                    converged=bool(converged[row]),
                    influence=[known(value) for value in influence],
                )
                for row, influence in enumerate(verdicts.influence.tolist())
            ]
            advance(len(batch))
    context.warn_of_fragility(sum(board.fragile for board in results), len(results), "winners")
    if unconverged := sum(not board.converged for board in results):
        context.warnings.append(
            f"{unconverged:,} of {len(results):,} scores did not converge within the limits of {referee.label}, and "
            "may be off by more than their errors."
        )
    return ScoreResult(
        **context.header(),
        epsilon=tangled.board.epsilon,
        vertices=list(tangled.board.vertex_names),
        edges=list(tangled.board.edge_labels),
        results=results,
    )


def _read_positions(tangled: AnyTangled, states: Any, file: PathLike | None) -> Array:
    positions = gather_setups(tangled, states, file)[0]
    if len(positions) * tangled.board.vertices > MAX_INFLUENCES:
        most = MAX_INFLUENCES // tangled.board.vertices
        raise InputError(f"One run scores up to {most:,} states of {tangled.label}, not {len(positions):,}.")
    if (unclaimed := (tangled.owners(positions) < 0).any(axis=1)).any():
        raise InputError(
            f"The state {tangled.format_state(positions[unclaimed.argmax()])} has no score until both players own a "
            "vertex. Write it as COLOURS/RED/BLUE."
        )
    return positions


def _as_sequence(states: Any) -> list[Any]:
    """Text, a GameState, and a list of single digits are each one state."""
    if isinstance(states, str | Mapping):
        return [states] if states else []
    if states is not None and not isinstance(states, Iterable):
        raise InputError(f"A state is text, a list or a GameState. Put quotes around {states}.")
    entries = [] if states is None else list(states)
    is_rose_list = entries and all(isinstance(entry, Integral) and int(entry) < 10 for entry in entries)
    return [entries] if is_rose_list else entries


def build_table(
    *,
    game: GameLike = DEFAULT_GAME,
    judge: SpecLike | None = None,
    seed: int = 0,
    workers: int | None = None,
    cluster: str | None = None,
) -> TableResult:
    """Score every finished board, keep the table in the cache, and count the results."""
    context = Context(game, judge, seed, workers)
    referee = tangled_referee(context.judge, for_table=True)
    with open_executor(cluster, context.workers) as executor:
        executor.tabulate([referee], always=True)
    return count_results(context, whole_table(referee.adjudicator, context.workers))


def price(
    states: str | Mapping[str, Any] | Sequence[Any] = (),
    *,
    file: PathLike | None = None,
    game: GameLike = DEFAULT_GAME,
    judge: SpecLike | None = None,
    seed: int = 0,
    workers: int | None = None,
) -> PriceResult:
    """A dry run of `score` on these states or, with none, of `build_table`. It pays for nothing."""
    context = Context(game, judge, seed, workers)
    states = _as_sequence(states)
    given = bool(states) or file is not None
    referee = tangled_referee(context.judge, for_table=not given)
    board, owners = referee.game.board, None
    if given:
        positions = _read_positions(referee.game, states, file)
        colourings, owners = referee.game.colourings(positions), referee.game.claims(positions)
    elif len(board.edges) <= MAX_PRICED_EDGES:
        colourings = table_colourings(board, np.arange(3 ** len(board.edges)))
    else:
        raise InputError(
            f"Whole tables are priced up to {MAX_PRICED_EDGES} edges, and {board.name} has {len(board.edges)}. "
            "With a cheap judge, `table build` reports the classes of boards, each of which takes one call."
        )
    with task("Pricing"):
        quote = referee.adjudicator.price(colourings, owners, correlations=given)
    calls, each = quote.pop("calls"), referee.time_boards(CAREFUL_SECONDS, sample_of(colourings))
    is_built = referee.table_key is not None and is_cached("tables", referee.table_key)
    seconds = len(colourings) * each.seconds if given else 0.0
    if not (given or referee.costly or is_built):
        seconds = each.classes * each.seconds
    seconds += calls * each.call_seconds
    return PriceResult(**context.header(), boards=len(colourings), calls=calls, cpu_seconds=seconds, details=quote)


def count_results(context: Context, table: Table) -> TableResult:
    game = require_adjudicated(context.game, for_table=True)
    summary = summarise(game, table)
    context.warn_of_fragility(summary.fragile, summary.states, "winners")
    return TableResult(**context.header(), epsilon=game.board.epsilon, **summary._asdict())
