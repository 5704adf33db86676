"""The ratings of a study's pool, which are a race's result: each checkpoint's, the leads, and the verdict."""

from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from tangled_search.core.units import counted, format_seconds
from tangled_search.matches.context import Result
from tangled_search.results.description import Alert, Description, Finding, Local, Note, Section
from tangled_search.results.tabular import Tables, Tabular, keyed_rows, rows
from tangled_search.stats.estimates import HasElo, Limits, elo_fields
from tangled_search.stats.ratings import SCALE, SCALE_IN_WORDS, Fit
from tangled_search.stats.standings import ranking_verdict
from tangled_search.studies.evidence import Evidence
from tangled_search.studies.pool import Pool
from tangled_search.studies.train_result import CURVES_FILE
from tangled_search.studies.wording import footnotes, heading, interval_notes

_TIME_TOLERANCE = 0.05
# Among more learners, only the leads of the strongest are shown, or worked out. All of 100 learners' would take hours.
_MAX_LEARNERS_SHOWN, _MAX_LEARNERS_PAIRED = 4, 16
MISFIT = "The ratings do not fit the pairings, so neither they nor the leads can rank these agents."


@dataclass(frozen=True, kw_only=True)
class Strength(HasElo):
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
class Lead(HasElo):
    """One learner's lead over another at one checkpoint, as a mean over seeds. `agent` ends with the higher rating."""

    checkpoint: int  # From 1.
    agent: str
    opponent: str
    cpu_seconds: float  # Of training, as a mean of the two.
    elo: float | None  # None if the games give no finite estimate.
    elo_interval: Limits
    elo_limits: Limits  # Another name for `elo_interval`.
    elo_capped: bool  # Whether a limit does not exist.


@dataclass(frozen=True, kw_only=True)
class PoolRatings(Tabular):
    move_seconds: float | None
    timed: list[str]  # The learners and opponents that searched for `move_seconds`.
    games: int
    scale: str
    anchor: str
    curves: dict[str, list[Point]]  # By learner.
    opponents: dict[str, Strength]  # The players that train nothing in the study.
    leads: list[Lead]
    ratings_fit: bool  # Whether the ratings explain every pairing's games.
    trainings: dict[str, list[float]]  # The CPU seconds that each seed really had.
    stronger: str | None  # The cell that ends ahead of every other, if one clearly does.
    verdict: str

    @property
    def shown_leads(self) -> list[Lead]:
        is_small = len(self.curves) <= _MAX_LEARNERS_SHOWN
        return [each for each in self.leads if is_small or each.agent == self.leads[0].agent]

    def describe_ratings(self, seeds: int) -> Description:
        yield (
            f"{self.games:,} games and {counted(seeds, 'seed')}. Ratings are on Davidson's scale, "
            f"where {SCALE_IN_WORDS}, with {self.anchor} at 0."
        )
        points = [(label, point) for label, curve in self.curves.items() for point in curve]
        rated = [*points, *self.opponents.items()]
        yield Section([_row(label, each) for label, each in rated], "Checkpoints and opponents", "checkpoints")
        if any(None in point.by_seed and point.elo is not None for _, point in points):
            yield Note('A seed has "none" where its own games give no finite rating. They still count.')
        yield from interval_notes(each.lead for _, each in rated)
        if leads := self.shown_leads:
            yield Section(list(map(_lead_row, leads)), "Leads between learners", "leads")
            yield Note("Each interval is for that lead alone. It is free of the error that all the ratings share.")
            if len(leads) < len(self.leads):
                yield Note("The other pairs are under leads in the JSON.")
            yield from interval_notes(each.lead for each in leads)
        if not self.ratings_fit:
            yield Alert(MISFIT)

    def _tables(self) -> Tables:
        points = [{"agent": agent} | vars(point) for agent, curve in self.curves.items() for point in curve]
        return {"curves": rows(points), "opponents": keyed_rows("agent", self.opponents), "leads": rows(self.leads)}


def _lead_row(lead: Lead) -> dict[str, str]:
    return {
        "lead": f"{lead.agent} over {lead.opponent}",
        "checkpoint": str(lead.checkpoint),
        "CPU s of training": f"{lead.cpu_seconds:,.1f}",
        "Elo (95% interval)": lead.lead.in_table(),
    }


def _row(label: str, strength: Strength) -> dict[str, str]:
    rating, row = strength.lead, {"agent": label}
    if isinstance(strength, Point):
        row |= {"CPU s of training": f"{strength.cpu_seconds:,.1f}", "self-play games": f"{strength.games:,.0f}"}
        by_seed = ", ".join("none" if elo is None else f"{elo:+z.0f}" for elo in strength.by_seed)
        row |= {"Elo (95% interval)": rating.in_table(), "by seed": "-" if rating.is_open else by_seed}
    return row | {
        "Elo (95% interval)": rating.in_table(),
        "leaves a move": f"{strength.evaluations_per_move:,.0f}",
        "ms a move": f"{1000 * strength.seconds_per_move:,.2f}",
    }


def rate_pool(pool: Pool, evidence: Evidence, trained: str | None = None) -> PoolRatings:
    """`trained` says how long every learner was trained, as in "60 s of training", if that was the same for all."""
    sides = evidence.sides
    unpooled = Fit(evidence.games, len(sides), 0)
    fit = Fit(evidence.games, len(sides), 0, pool.places) if pool.learners else unpooled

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
        if any(len({model.games for model in models(list(kept))}) < len(kept) for kept in zip(*places, strict=True)):
            pool.context.warnings.append(
                f"Some checkpoints of {label} are the same model, since its training has too few rounds for so many. "
                "Their ratings differ only by chance."
            )
    stronger, verdict = _verdict(pool, fit, trained, has_misfits=bool(unpooled.misfits))
    named = {agent.label: place for place, agent in enumerate(pool.fixed)}
    named |= dict(zip(pool.labels, pool.places[0, :, -1].tolist(), strict=True))
    return PoolRatings(
        move_seconds=pool.move_seconds,
        timed=[
            label
            for label, place in named.items()
            if pool.move_seconds
            and sides[place].settings.get("seconds") == pool.move_seconds
            and sides[place].evaluations
        ],
        games=len(evidence.games.results),
        scale=SCALE,
        anchor=sides[0].label,
        curves=curves,
        opponents={agent.label: Strength(**strength([place])) for place, agent in enumerate(pool.fixed)},
        leads=_leads(pool, fit, curves),
        ratings_fit=not unpooled.misfits,
        trainings=trainings,
        stronger=stronger,
        verdict=verdict,
    )


def _leads(pool: Pool, fit: Fit, curves: dict[str, list[Point]]) -> list[Lead]:
    places = dict(zip(pool.labels, pool.places.transpose(1, 2, 0).tolist(), strict=True))  # [checkpoint][seed]
    ranked = sorted(places, key=lambda label: -fit.strengths[places[label][-1]].mean())
    return [
        Lead(
            checkpoint=step + 1,
            agent=agent,
            opponent=opponent,
            cpu_seconds=(curves[agent][step].cpu_seconds + curves[opponent][step].cpu_seconds) / 2,
            **elo_fields(fit.lead(*rivals)),
        )
        for agent, opponent in combinations(ranked, 2)
        if agent == ranked[0] or len(ranked) <= _MAX_LEARNERS_PAIRED
        for step, rivals in enumerate(zip(places[agent], places[opponent], strict=True))
    ]


def _verdict(pool: Pool, fit: Fit, trained: str | None, *, has_misfits: bool) -> tuple[str | None, str]:
    seeds, anchor = pool.seeds if pool.learners else 1, pool.fixed[0].label
    last = {pool.fixed[place].label: [place] * seeds for place in pool.fixed_cells}
    last |= dict(zip(pool.labels, pool.places[:, :, -1].T.tolist(), strict=True))
    leader, *others = sorted(last, key=lambda label: -fit.strengths[last[label]].mean())
    opening = "In the pool" if trained is None else f"After {trained}"
    if has_misfits:
        return None, f"{opening}, the ratings do not fit the pairings, so they support no verdict."
    rating = f"the rating of {leader} is {fit.lead(last[leader], [0] * seeds).in_sentence()}"
    if not others:
        return None, f"{opening}, {rating} against {anchor}."
    leads = {label: fit.lead(last[leader], last[label]) for label in others}
    title = "the strongest cell of the pool" if trained is None else f"the strongest learner after {trained}"
    stronger, verdict = ranking_verdict(leader, leads, title)
    return stronger, verdict if leader == anchor else f"{verdict} Against {anchor}, {rating}."


@dataclass(frozen=True, kw_only=True)
class RaceResult(PoolRatings, Result):
    cpu_seconds: float  # The training time that was asked for.
    seeds: list[int]
    folder: str
    figure: str

    def describe(self) -> Description:
        yield heading(self, f"Race of {', '.join(self.curves)}")
        yield from self.describe_ratings(len(self.seeds))
        yield from footnotes(self)
        yield Local(f"Figure: {self.figure}")
        yield Finding(self.verdict)


def summarise_race(pool: Pool, evidence: Evidence, cpu_seconds: float, path: Path) -> RaceResult:
    context, ratings = pool.context, rate_pool(pool, evidence, f"{format_seconds(cpu_seconds)} of training")
    for label, seconds in ratings.trainings.items():
        if (most := max(seconds)) > (1 + _TIME_TOLERANCE) * cpu_seconds:
            context.warnings.append(
                f"{label} trained for up to {format_seconds(most)}: its rounds are too long for so short a race."
            )
    if pool.seeds == 1:
        context.warnings.append("With one seed, the intervals cannot include the luck of training.")
    return RaceResult(
        **context.header(),
        **vars(ratings),
        cpu_seconds=cpu_seconds,
        seeds=list(range(context.seed, context.seed + pool.seeds)),
        folder=str(path),
        figure=str(path / CURVES_FILE),
    )
