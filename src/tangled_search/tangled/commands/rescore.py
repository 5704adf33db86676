"""Recorded games under another judge or draw margin."""

from dataclasses import dataclass

from tangled_search.core.progress import task
from tangled_search.core.specs import Spec, SpecLike
from tangled_search.matches.context import Context, PathLike, Result
from tangled_search.matches.match_run import read_match, recorded_header
from tangled_search.results.description import Description, Finding
from tangled_search.results.tabular import Tables, rows
from tangled_search.stats.standings import Standings, anchor_index, misfit_warnings, standings_of
from tangled_search.studies.costs.forecast import forecast
from tangled_search.studies.costs.work import ToJudge, Work
from tangled_search.studies.match_result import describe_standings
from tangled_search.studies.wording import footnotes, heading
from tangled_search.tangled.adjudicators.base import millionths
from tangled_search.tangled.family import TangledSettings
from tangled_search.tangled.game.game import AnyTangled

_GAMES_PER_PASS = 10_000


@dataclass(frozen=True, kw_only=True)
class RescoreResult(Standings, Result):
    epsilon: float
    recorded_judge: str
    recorded_epsilon: float
    changed: int  # Games whose result is not the recorded one.

    def describe(self) -> Description:
        yield heading(self, f"Re-scored with epsilon {self.epsilon:g}")
        yield (
            f"{self.changed:,} of {self.games:,} results {'differs' if self.changed == 1 else 'differ'} from those "
            f"recorded under {self.recorded_judge} with epsilon {self.recorded_epsilon:g}."
        )
        yield from describe_standings(self, self.seats)
        yield from footnotes(self)
        yield Finding(self.verdict)

    def _tables(self) -> Tables:
        return {"ratings": rows(self.ratings), "crosstable": rows(self.crosstable)}


def rescore(
    folder: PathLike,
    *,
    judge: SpecLike | None = None,
    epsilon: float | None = None,
    anchor: str | None = None,
    workers: int | None = None,
) -> RescoreResult:
    """The standings that a match's games would have given. The moves stay as played, and the folder is not changed.

    With no `judge` the recorded scores are used, so a new `epsilon` alone calls no adjudicator.
    """
    run = read_match(folder)
    refusal = f"The rules of {run.game.label} say who wins, so it has no judge or epsilon to change."
    recorded = AnyTangled.of(run.game, refusal)
    labels = [agent.label for agent in run.agents]
    if not anchor and (recorded_anchor := (run.result or {}).get("anchor")) is not None:
        anchor = str(recorded_anchor)
    anchor_index(labels, anchor)  # Before any costly call.
    game = recorded
    if epsilon is not None:
        Spec("rescore", {"epsilon": epsilon}).settings(TangledSettings)
        game = recorded.changed(epsilon=float(epsilon))
    finished = ~run.games.resigned
    shared, scores = recorded_header(run), run.games.scores[finished]
    if judge is not None:
        context, states = Context(game, judge, run.seed, workers), run.games.endings(game)
        forecast(Work(context, [ToJudge(context.judge, len(states))]))
        with task(f"Scoring with {context.judge.label}", len(states)) as advance:
            for start in range(0, len(states), _GAMES_PER_PASS):
                rows = slice(start, start + _GAMES_PER_PASS)
                scores[rows] = context.judge.outcomes(states[rows]).scores
                advance(len(scores[rows]))
        if (fragile := context.judge.fragile(states)) is not None:
            context.warn_of_fragility(int(fragile.sum()), len(finished), "results")
        context.warnings += shared["warnings"]
        shared = context.header()
    games = run.games._replace(results=run.games.results.copy())
    games.results[finished] = game.results(millionths(scores))
    standings = standings_of(games, labels, game.seats, anchor)
    shared["warnings"] += misfit_warnings(standings)
    return RescoreResult(
        **shared,
        **vars(standings),
        epsilon=game.board.epsilon,
        recorded_judge=run.judge,
        recorded_epsilon=recorded.board.epsilon,
        changed=int((games.results != run.games.results).sum()),
    )
