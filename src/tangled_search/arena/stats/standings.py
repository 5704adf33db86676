"""The crosstable and the ratings of a pool, from its games alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tangled_search.arena.stats.ratings import SCALE, fit_ratings
from tangled_search.arena.stats.records import Games, Tally, distinct_rows
from tangled_search.core.errors import unknown


@dataclass(frozen=True, kw_only=True)
class Rating:
    agent: str
    elo: float
    elo_interval: tuple[float, float]  # Of the lead over the anchor.
    elo_capped: bool  # A perfect score lies between it and the anchor, so only the prior keeps it finite.
    ahead_of_next: float | None  # The confidence that it is stronger than the next in the list.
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
class Standings:
    games: int
    distinct_games: int  # Counted within each pairing.
    scale: str
    anchor: str
    ratings: list[Rating]  # The strongest first.
    first_move_advantage: float
    first_move_advantage_interval: tuple[float, float]
    draw_rate: float  # The model's, between equal players with no advantage.
    crosstable: list[Encounter]  # Each pairing twice, once from each side.


def format_confidence(confidence: float | None) -> str:
    """No number of games gives certainty, so it is never rounded up to 100%."""
    return "" if confidence is None else ">99%" if confidence > 0.99 else f"{confidence:.0%}"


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
    encounters = {}
    for pairing, played in games.by_pairing().items():
        distinct = len(distinct_rows(played.moves)[0])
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
                ahead_of_next=None if next_agent is None else fit.confidence(agent, next_agent),
                games=len(results),
                **vars(Tally.of(results)),
                mean_score=float(1 + results.mean()) / 2,
            )
        )
    return Standings(
        games=len(games.results),
        distinct_games=sum(encounter.distinct_games for encounter in encounters.values()) // 2,
        scale=SCALE,
        anchor=labels[anchored],
        ratings=ratings,
        first_move_advantage=fit.advantage,
        first_move_advantage_interval=fit.advantage_interval,
        draw_rate=fit.draw_rate,
        crosstable=[encounters[pairing] for pairing in sorted(encounters)],
    )
