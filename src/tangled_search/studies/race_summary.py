"""The result of a race: the rating of each checkpoint, pooled over the seeds, and the verdict."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tangled_search.core.units import counted, format_seconds
from tangled_search.matches.context import Result
from tangled_search.results.description import Description, Finding, Local, Note, Section
from tangled_search.results.tabular import Tables, keyed_rows, rows
from tangled_search.stats.estimates import Estimate, Limits, elo_fields
from tangled_search.stats.ratings import SCALE, SCALE_IN_WORDS, Fit
from tangled_search.stats.verdicts import ranking_verdict
from tangled_search.studies import train
from tangled_search.studies.contest import Played
from tangled_search.studies.pool import RacePool
from tangled_search.studies.wording import footnotes, heading, interval_notes

_TIME_TOLERANCE = 0.05


@dataclass(frozen=True, kw_only=True)
class Strength:
    elo: float | None  # The lead over the anchor, or None if the games give no finite estimate.
    elo_interval: Limits
    elo_limits: Limits  # Another name for `elo_interval`.
    elo_capped: bool  # Whether a limit does not exist.
    seconds_per_move: float  # The CPU time that a move really took.
    evaluations_per_move: float


@dataclass(frozen=True, kw_only=True)
class Point(Strength):
    """One learner at one step of its training: the mean over the checkpoints that its seeds kept at that step."""

    cpu_seconds: float
    games: float  # Self-play games.
    by_seed: list[float | None]  # Each seed's rating as a tournament gives it, or None if that is not finite.
    models: list[str]


@dataclass(frozen=True, kw_only=True)
class RaceResult(Result):
    cpu_seconds: float  # The training time that was asked for.
    move_seconds: float
    seeds: list[int]
    games: int
    scale: str
    anchor: str
    curves: dict[str, list[Point]]
    opponents: dict[str, Strength]
    trainings: dict[str, list[float]]  # The CPU seconds that each seed really had.
    stronger: str | None  # The learner that ends ahead of every other, if one clearly does.
    verdict: str
    folder: str
    figure: str

    def describe(self) -> Description:
        yield heading(self, f"Race of {', '.join(self.curves)}")
        yield (
            f"{self.games:,} games and {counted(len(self.seeds), 'seed')}. Ratings are on Davidson's scale, "
            f"where {SCALE_IN_WORDS}, with {self.anchor} at 0."
        )
        points = [(label, point) for label, curve in self.curves.items() for point in curve]
        rated = [*points, *self.opponents.items()]
        yield Section([_row(label, each) for label, each in rated], "Checkpoints and opponents", "checkpoints")
        if any(None in point.by_seed and point.elo is not None for _, point in points):
            yield Note('A seed has "none" where its own games give no finite rating. They still count.')
        yield from interval_notes(vars(each) for _, each in rated)
        yield from footnotes(self)
        yield Local(f"Figure: {self.figure}")
        yield Finding(self.verdict)

    def _tables(self) -> Tables:
        points = [{"agent": agent} | vars(point) for agent, curve in self.curves.items() for point in curve]
        return {"curves": rows(points), "opponents": keyed_rows("agent", self.opponents)}


def _row(label: str, strength: Strength) -> dict[str, str]:
    rating, row = Estimate.elo_in(vars(strength)), {"agent": label}
    if isinstance(strength, Point):
        row |= {"CPU s of training": f"{strength.cpu_seconds:,.1f}", "self-play games": f"{strength.games:,.0f}"}
        by_seed = ", ".join("none" if elo is None else f"{elo:+z.0f}" for elo in strength.by_seed)
        row |= {"Elo (95% interval)": rating.in_table(), "by seed": "-" if rating.is_open else by_seed}
    return row | {
        "Elo (95% interval)": rating.in_table(),
        "leaves a move": f"{strength.evaluations_per_move:,.0f}",
        "ms a move": f"{1000 * strength.seconds_per_move:,.2f}",
    }


def summarise_race(pool: RacePool, played: Played, path: Path) -> RaceResult:
    context, sides = pool.context, played.sides
    fit, unpooled = Fit(played.games, len(sides), 0, pool.places), Fit(played.games, len(sides), 0)

    def strength(players: list[int]) -> dict[str, Any]:
        moves = max(sum(sides[player].moves for player in players), 1)
        return {
            **elo_fields(fit.lead(players, [0] * len(players))),
            "seconds_per_move": sum(sides[player].cpu_seconds for player in players) / moves,
            "evaluations_per_move": sum(sides[player].evaluations for player in players) / moves,
        }

    def models(players: list[int]) -> list[Any]:
        return [sides[player].model for player in players]

    curves, trainings = {}, {}
    for label, places in zip(pool.labels, pool.places.transpose(1, 2, 0).tolist(), strict=True):
        curves[label] = [
            Point(
                **strength(players),
                cpu_seconds=float(np.mean([model.cpu_seconds for model in models(players)])),
                games=float(np.mean([model.games for model in models(players)])),
                by_seed=[unpooled.bare_lead(player, 0) for player in players],
                models=[model.path for model in models(players)],
            )
            for players in places
        ]
        trainings[label] = [model.cpu_seconds for model in models(places[-1])]
        if (most := max(trainings[label])) > (1 + _TIME_TOLERANCE) * pool.cpu_seconds:
            context.warnings.append(
                f"{label} trained for up to {format_seconds(most)}: its rounds are too long for so short a race."
            )
    if pool.seeds == 1:
        context.warnings.append("With one seed, the intervals cannot include the luck of training.")
    stronger, verdict = _verdict(pool, fit, has_misfits=bool(unpooled.misfits))
    return RaceResult(
        **context.header(),
        cpu_seconds=pool.cpu_seconds,
        move_seconds=pool.move_seconds,
        seeds=list(range(context.seed, context.seed + pool.seeds)),
        games=len(played.games.results),
        scale=SCALE,
        anchor=sides[0].label,
        curves=curves,
        opponents={agent.label: Strength(**strength([place])) for place, agent in enumerate(pool.opponents)},
        trainings=trainings,
        stronger=stronger,
        verdict=verdict,
        folder=str(path),
        figure=str(path / train.CURVES_FILE),
    )


def _verdict(pool: RacePool, fit: Fit, *, has_misfits: bool) -> tuple[str | None, str]:
    last = dict(zip(pool.labels, pool.places[:, :, -1].T.tolist(), strict=True))
    leader, *others = sorted(last, key=lambda label: -fit.strengths[last[label]].mean())
    trained = f"{format_seconds(pool.cpu_seconds)} of training"
    if has_misfits:
        return None, f"After {trained}, the ratings do not fit the pairings, so they support no verdict."
    rating = f"the rating of {leader} is {fit.lead(last[leader], [0] * pool.seeds).in_sentence()}"
    anchor = pool.opponents[0].label
    if not others:
        return None, f"After {trained}, {rating} against {anchor}."
    leads = {label: fit.lead(last[leader], last[label]) for label in others}
    stronger, verdict = ranking_verdict(leader, leads, f"the strongest learner after {trained}")
    return stronger, f"{verdict} Against {anchor}, {rating}."
