"""The crosstable and the ratings of a pool, from its games alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import unknown
from tangled_search.stats.estimates import Estimate, HasElo, Limits, elo_fields, score_fields
from tangled_search.stats.ratings import SCALE, Fit
from tangled_search.stats.records import Games, Tally, distinct_rows

_MISFITS_NAMED = 6
_RIVALS_NAMED = 3


@dataclass(frozen=True, kw_only=True)
class Rating(HasElo):
    agent: str
    elo: float | None  # The lead over the anchor, or None if the games give no finite estimate.
    elo_interval: Limits
    elo_limits: Limits  # Another name for `elo_interval`.
    elo_capped: bool  # Whether a limit does not exist.
    # The confidence that this agent is stronger than the next. It is None for the last agent, and also where the
    # ratings do not fit and the two agents' own games do not confirm the order.
    ahead_of_next: float | None
    games: int
    wins: int
    draws: int
    losses: int
    mean_score: float


@dataclass(frozen=True, kw_only=True)
class Encounter(HasElo):
    """One agent's results against one opponent. Its Elo is a duel's, from these games alone."""

    agent: str
    opponent: str
    games: int
    distinct_games: int
    wins: int
    draws: int
    losses: int
    mean_score: float
    score_interval: tuple[float, float]
    elo: float | None  # None after a clean sweep.
    elo_interval: Limits
    elo_limits: Limits  # Another name for `elo_interval`.
    elo_capped: bool  # Whether a limit does not exist.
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
    first_move_advantage: float | None
    first_move_advantage_interval: Limits
    first_move_advantage_limits: Limits  # Another name for the interval.
    draw_rate: float | None  # The fitted rate between equal players with no advantage. None if no game was drawn.
    misfits: list[Misfit]  # The pairings whose winner has the lower rating come first.
    crosstable: list[Encounter]  # Each pairing twice, once from each side.
    stronger: str | None  # The agent that is clearly stronger than every other, if there is one.
    verdict: str


def misfit_warnings(standings: Standings) -> list[str]:
    """One warning that names the pairings which contradict the ratings, or none if the ratings fit."""
    pairs = [
        f"{each.agent} scored {each.mean_score:.1%} against {each.opponent} ({each.wins:,} wins to {each.losses:,}), "
        f"where the ratings expect {each.expected_score:.1%}"
        for each in standings.misfits[:_MISFITS_NAMED]
    ]
    if (others := len(standings.misfits) - len(pairs)) > 0:
        pairs.append(f"and {others:,} more are under misfits in the JSON")
    advice = "One scale cannot rank these agents, so go by their own games, not by the ratings or their intervals."
    return [f"The ratings do not fit the pairings: {'; '.join(pairs)}. {advice}"] if pairs else []


def _record(results: Array) -> dict[str, Any]:
    return {"games": len(results), **vars(Tally.of(results)), "mean_score": float(1 + results.mean()) / 2}


def _beats(encounters: dict[tuple[int, int], Encounter], agent: int, other: int) -> bool:
    """Whether the two agents' own games show that `agent` is the stronger."""
    return (agent, other) in encounters and encounters[agent, other].lead.sign > 0


def _confidence(fit: Fit, encounters: dict[tuple[int, int], Encounter], agent: int, other: int) -> float | None:
    return fit.confidence(agent, other) if not fit.misfits or _beats(encounters, agent, other) else None


def ranking_verdict(leader: str, leads: Mapping[str, Estimate], title: str) -> tuple[str | None, str]:
    """The leader, if every interval of its `leads` lies above 0, and the verdict in words.

    `leads` has the nearest rival first, and `title` is such as "the strongest agent".
    """
    close = [rival for rival, lead in leads.items() if lead.sign <= 0]
    rival = close[0] if close else next(iter(leads))
    lead = f"The lead of {leader} over {rival} is {leads[rival].in_sentence()}."
    if not close:
        return leader, f"{leader} is {title}. {lead}"
    *named, last = [leader, *close] if len(close) <= _RIVALS_NAMED else [leader, rival, f"{len(close) - 1} others"]
    return None, f"It is too close to call whether {', '.join(named)} or {last} is {title}. {lead}"


def _verdict(
    fit: Fit, encounters: dict[tuple[int, int], Encounter], order: list[int], labels: Sequence[str]
) -> tuple[str | None, str]:
    if not fit.misfits:
        leads = {labels[other]: fit.lead(order[:1], [other]) for other in order[1:]}
        return ranking_verdict(labels[order[0]], leads, "the strongest agent")
    opening = "The ratings do not fit the pairings, so they cannot name the strongest agent."
    for agent in order:
        if all(_beats(encounters, agent, other) for other in order if other != agent):
            return labels[agent], f"{opening} Head to head, {labels[agent]} beat each other agent with 95% confidence."
    return None, f"{opening} Head to head, no agent beat each of the others with 95% confidence."


def anchor_index(labels: Sequence[str], anchor: str | None) -> int:
    if anchor is not None and anchor not in labels:
        raise unknown("anchor", anchor, labels)
    return 0 if anchor is None else labels.index(anchor)


def standings_of(games: Games, labels: Sequence[str], seats: Sequence[str], anchor: str | None) -> Standings:
    """An agent with no games, as in a run that was cut short, is left out."""
    present = np.flatnonzero(np.bincount(games.players.ravel()))
    if len(present) < len(labels):
        labels = [labels[agent] for agent in present.tolist()]
        games = games._replace(players=np.searchsorted(present, games.players).astype(np.int32))
    anchored = anchor_index(labels, anchor)
    encounters = {}
    for pairing, played in games.by_pairing().items():
        distinct = len(distinct_rows(played.lines)[0])
        for agent, opponent in (pairing, pairing[::-1]):
            encounters[agent, opponent] = Encounter(
                agent=labels[agent],
                opponent=labels[opponent],
                distinct_games=distinct,
                **score_fields(played.score_of(agent)) | _record(played.results_for(agent)),
                by_seat=played.tallies_by_seat(agent, seats),
            )
    fit = Fit(games, len(labels), anchored)
    advantage, order = fit.advantage(), np.argsort(-fit.strengths.round(1), kind="stable").tolist()
    ratings = []
    for agent, next_agent in zip(order, [*order[1:], None], strict=True):
        results = np.concatenate(
            [sign * games.results[games.players[:, seat] == agent] for seat, sign in ((0, 1), (1, -1))]
        )
        ratings.append(
            Rating(
                agent=labels[agent],
                **elo_fields(fit.lead([agent], [anchored])),
                ahead_of_next=None if next_agent is None else _confidence(fit, encounters, agent, next_agent),
                **_record(results),
            )
        )
    misfits = []
    for pairing, expected in fit.misfits.items():
        if (met := encounters[pairing]).mean_score < 0.5:
            met, expected = encounters[pairing[::-1]], 1 - expected
        figures = {key: getattr(met, key) for key in ("agent", "opponent", "wins", "losses", "mean_score")}
        misfits.append(Misfit(**figures, expected_score=expected))
    stronger, verdict = _verdict(fit, encounters, order, labels)
    return Standings(
        games=len(games.results),
        distinct_games=sum(encounter.distinct_games for encounter in encounters.values()) // 2,
        scale=SCALE,
        anchor=labels[anchored],
        ratings=ratings,
        first_move_advantage=advantage.finite_value,
        first_move_advantage_interval=advantage.limits,
        first_move_advantage_limits=advantage.limits,
        draw_rate=fit.draw_rate,
        misfits=sorted(
            misfits, key=lambda each: (each.expected_score > 0.5, -abs(each.mean_score - each.expected_score))
        ),
        crosstable=[encounters[pairing] for pairing in sorted(encounters)],
        stronger=stronger,
        verdict=verdict,
    )
