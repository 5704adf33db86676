"""The ratings of a study's pool: each checkpoint's, pooled over the seeds, and the verdict."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tangled_search.stats.estimates import Limits, elo_fields
from tangled_search.stats.ratings import SCALE, Fit
from tangled_search.stats.verdicts import ranking_verdict
from tangled_search.studies.evidence import Evidence
from tangled_search.studies.pool import Pool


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
class PoolRatings:
    move_seconds: float | None
    games: int
    scale: str
    anchor: str
    curves: dict[str, list[Point]]  # By learner.
    opponents: dict[str, Strength]  # The players that train nothing in the study.
    trainings: dict[str, list[float]]  # The CPU seconds that each seed really had.
    stronger: str | None  # The cell that ends ahead of every other, if one clearly does.
    verdict: str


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
    stronger, verdict = _verdict(pool, fit, trained, has_misfits=bool(unpooled.misfits))
    return PoolRatings(
        move_seconds=pool.move_seconds,
        games=len(evidence.games.results),
        scale=SCALE,
        anchor=sides[0].label,
        curves=curves,
        opponents={agent.label: Strength(**strength([place])) for place, agent in enumerate(pool.fixed)},
        trainings=trainings,
        stronger=stronger,
        verdict=verdict,
    )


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
