"""The crosstable and the ratings of a pool, from its games alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tangled_search.arena.stats.ratings import SCALE, Fit, fit_ratings
from tangled_search.arena.stats.records import Games, Tally, distinct_rows
from tangled_search.core.errors import unknown

_MISFITS_NAMED = 6


@dataclass(frozen=True, kw_only=True)
class Rating:
    agent: str
    elo: float
    elo_interval: tuple[float, float]  # Of the lead over the anchor.
    elo_capped: bool  # A perfect score lies between it and the anchor, so only the prior keeps it finite.
    ahead_of_next: float | None  # The confidence that it is stronger than the next, unless that rests on a misfit.
    games: int
    wins: int
    draws: int
    losses: int
    mean_score: float


@dataclass(frozen=True, kw_only=True)
class Encounter:
    """One agent's results against one opponent."""

    agent: str
    opponent: str
    games: int
    distinct_games: int
    wins: int
    draws: int
    losses: int
    mean_score: float
    by_seat: dict[str, Tally]  # By the agent's seat.


@dataclass(frozen=True, kw_only=True)
class Misfit:
    """A pairing that the ratings cannot explain. `agent` is the one that won it."""

    agent: str
    opponent: str
    wins: int
    losses: int
    mean_score: float
    expected_score: float


@dataclass(frozen=True, kw_only=True)
class Standings:
    games: int
    distinct_games: int  # Counted within each pairing.
    scale: str
    anchor: str
    ratings: list[Rating]  # The strongest first.
    first_move_advantage: float
    first_move_advantage_interval: tuple[float, float]
    draw_rate: float | None  # The model's, between equal players with no advantage. None if no game was drawn.
    misfits: list[Misfit]  # First those whose winner has the lower rating.
    crosstable: list[Encounter]  # Each pairing twice, once from each side.


def format_confidence(confidence: float | None) -> str:
    """No number of games gives certainty, so it is never rounded up to 100%."""
    return "" if confidence is None else ">99%" if confidence > 0.99 else f"{confidence:.0%}"


def misfit_warnings(standings: Standings) -> list[str]:
    """One warning, or none."""
    pairs = [
        f"{each.agent} scored {each.mean_score:.1%} against {each.opponent} ({each.wins:,} wins to {each.losses:,}), "
        f"where they expect {each.expected_score:.1%}"
        for each in standings.misfits[:_MISFITS_NAMED]
    ]
    if (others := len(standings.misfits) - len(pairs)) > 0:
        pairs.append(f"and {others:,} more are under misfits in the JSON")
    advice = "One scale cannot rank these agents, so go by their own games, not by the ratings or their intervals."
    return [f"The ratings do not fit the pairings: {'; '.join(pairs)}. {advice}"] if pairs else []


def _confidence(fit: Fit, by_pairing: dict[tuple[int, int], Games], agent: int, other: int) -> float | None:
    """Where the ratings do not fit, only for an order that the two agents' own games bear out."""
    if fit.misfits:
        met = by_pairing.get((agent, other), by_pairing.get((other, agent)))
        if met is None or met.estimate_for(agent).interval[0] <= 0:
            return None
    return fit.confidence(agent, other)


def anchor_index(labels: Sequence[str], anchor: str | None) -> int:
    if anchor is not None and anchor not in labels:
        raise unknown("anchor", anchor, labels)
    return 0 if anchor is None else labels.index(anchor)


def standings_of(games: Games, labels: Sequence[str], seats: Sequence[str], anchor: str | None) -> Standings:
    """Agents with no games, whom a run that was cut short had not reached, are left out."""
    present = np.flatnonzero(np.bincount(games.players.ravel()))
    if len(present) < len(labels):
        labels = [labels[agent] for agent in present.tolist()]
        games = games._replace(players=np.searchsorted(present, games.players).astype(np.int32))
    anchored = anchor_index(labels, anchor)
    encounters, by_pairing = {}, games.by_pairing()
    for pairing, played in by_pairing.items():
        distinct = len(distinct_rows(played.lines)[0])
        for agent, opponent in (pairing, pairing[::-1]):
            results = played.results_for(agent)
            encounters[agent, opponent] = Encounter(
                agent=labels[agent],
                opponent=labels[opponent],
                games=len(results),
                distinct_games=distinct,
                **vars(Tally.of(results)),
                mean_score=float(1 + results.mean()) / 2,
                by_seat=played.tallies_by_seat(agent, seats),
            )
    fit = fit_ratings(games, len(labels), anchored)
    order = np.argsort(-fit.elo.round(6), kind="stable").tolist()
    ratings = []
    for agent, next_agent in zip(order, [*order[1:], None], strict=True):
        results = np.concatenate(
            [sign * games.results[games.players[:, seat] == agent] for seat, sign in ((0, 1), (1, -1))]
        )
        ratings.append(
            Rating(
                agent=labels[agent],
                elo=float(fit.elo[agent]),
                elo_interval=fit.interval(agent),
                elo_capped=bool(fit.capped[agent]),
                ahead_of_next=None if next_agent is None else _confidence(fit, by_pairing, agent, next_agent),
                games=len(results),
                **vars(Tally.of(results)),
                mean_score=float(1 + results.mean()) / 2,
            )
        )
    misfits = []
    for pairing, expected in fit.misfits.items():
        if (met := encounters[pairing]).mean_score < 0.5:
            met, expected = encounters[pairing[::-1]], 1 - expected
        figures = {key: getattr(met, key) for key in ("agent", "opponent", "wins", "losses", "mean_score")}
        misfits.append(Misfit(**figures, expected_score=expected))
    return Standings(
        games=len(games.results),
        distinct_games=sum(encounter.distinct_games for encounter in encounters.values()) // 2,
        scale=SCALE,
        anchor=labels[anchored],
        ratings=ratings,
        first_move_advantage=fit.advantage,
        first_move_advantage_interval=fit.advantage_interval,
        draw_rate=fit.draw_rate if (games.results == 0).any() and np.isin(games.results, (-1, 0, 1)).all() else None,
        misfits=sorted(
            misfits, key=lambda each: (each.expected_score > 0.5, -abs(each.mean_score - each.expected_score))
        ),
        crosstable=[encounters[pairing] for pairing in sorted(encounters)],
    )
