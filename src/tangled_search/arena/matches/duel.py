"""A paired match between two agents, and its verdict."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from tangled_search.agents.base import Agent
from tangled_search.agents.registry import AgentLike, make_agents
from tangled_search.arena.blocks import Match
from tangled_search.arena.cluster.choice import open_runner
from tangled_search.arena.cluster.runner import Runner
from tangled_search.arena.context import Context, GameLike, PathLike, Result
from tangled_search.arena.costs.forecast import estimable
from tangled_search.arena.matches.contest import (
    Side,
    checked_openings,
    checked_plies,
    forecast_pairings,
    match_folder,
    play_pairings,
    sides_of,
)
from tangled_search.arena.stats.intervals import EloEstimate
from tangled_search.arena.stats.records import Games, PlayedBlock, Tally, distinct_rows
from tangled_search.arena.stats.sprt import SequentialTest, Sprt, SprtResult
from tangled_search.core.defaults import DEFAULT_GAME, MATCH_GAMES, SPRT_GAMES
from tangled_search.core.specs import SpecLike
from tangled_search.core.storage.files import write_json
from tangled_search.core.storage.run_folder import RESULT_FILE

_PAIRING = (0, 1)


@dataclass(frozen=True, kw_only=True)
class DuelResult(Result):
    """Counts, scores and Elo are the first agent's."""

    agents: list[Side]
    opening_plies: int
    games: int
    distinct_games: int
    wins: int
    draws: int
    losses: int
    by_seat: dict[str, Tally]
    mean_score: float
    elo: float
    elo_interval: tuple[float, float]
    elo_capped: bool
    stronger: str | None  # An agent's label, or None if it is too close to call.
    verdict: str
    sprt: SprtResult | None


@estimable
def duel(
    first: AgentLike,
    second: AgentLike,
    *,
    game: GameLike = DEFAULT_GAME,
    judge: SpecLike | None = None,
    games: int | None = None,
    opening_plies: int | None = None,
    sprt: bool | Sprt = False,
    seed: int = 0,
    workers: int | None = None,
    cluster: str | None = None,
    out: PathLike | None = None,
) -> DuelResult:
    """Play `games` games (400), each random opening from both seats. An odd number is rounded up.

    With `sprt`, stop as soon as a sequential test has its verdict, and at the latest after `games` (20,000).
    `out` keeps the log. If it holds the start of the same duel, that is taken up where it stopped.
    """
    context = Context(game, judge, seed, workers)
    plies = checked_plies(context, opening_plies)
    openings = checked_openings(context, (SPRT_GAMES if sprt else MATCH_GAMES) if games is None else games)
    match = Match(context.judge, make_agents([first, second], context.judge), plies, context.seed)
    test = SequentialTest(Sprt() if sprt is True else sprt) if sprt else None
    forecast_pairings(context, match, [_PAIRING], openings, out, "duel", is_tested=test is not None)
    with open_runner(cluster, context.workers) as runner:
        return play_duel(context, runner, match, openings, out, test)[0]


def play_duel(
    context: Context, runner: Runner, match: Match, openings: int, out: PathLike | None, test: SequentialTest | None
) -> tuple[DuelResult, Games]:
    with match_folder(out, "duel") as folder:
        played = play_pairings(runner, match, [_PAIRING], openings, folder, test)
        games = Games.join([block.games for block in played])
        result = _summarise(context, match, played, games, None if test is None else test.result())
        if folder is not None:
            write_json(folder.path / RESULT_FILE, result.as_dict())
    return result, games


def _summarise(
    context: Context, match: Match, played: Sequence[PlayedBlock], games: Games, sprt: SprtResult | None
) -> DuelResult:
    results, estimate = games.results_for(0), games.estimate_for(0)
    sides = sides_of(context, match.agents, played, games)
    tally = Tally.of(results)
    stronger, verdict = _verdict(match.agents, tally, estimate)
    if sprt is not None:
        stronger, verdict = _tested_verdict(match.agents, sprt)
    return DuelResult(
        **context.header(),
        agents=sides,
        opening_plies=match.opening_plies,
        games=len(results),
        distinct_games=len(distinct_rows(games.moves)[0]),
        **asdict(tally),
        by_seat=games.tallies_by_seat(0, context.game.seats),
        mean_score=estimate.mean_score,
        elo=estimate.elo,
        elo_interval=estimate.interval,
        elo_capped=estimate.capped,
        stronger=stronger,
        verdict=verdict,
        sprt=sprt,
    )


def _tested_verdict(agents: Sequence[Agent[Any]], sprt: SprtResult) -> tuple[str | None, str]:
    """The ordinary interval does not hold after a stop that the results chose, so only the test speaks."""
    first, second = (agent.label for agent in agents)
    if sprt.accepted is None:
        return None, f"The test has no verdict after {_pairs(sprt.distinct_pairs)}."
    if sprt.accepted == "H1":
        words = f"H1 accepted: {first} leads {second} by more than {sprt.elo0:g} Elo."
        return first if sprt.elo0 >= 0 else None, words
    return second if sprt.elo1 <= 0 else None, f"H0 accepted: {first} does not lead {second} by {sprt.elo1:g} Elo."


def _verdict(agents: Sequence[Agent[Any]], tally: Tally, estimate: EloEstimate) -> tuple[str | None, str]:
    low, high = estimate.interval
    leader, trailer = (agent.label for agent in (agents if estimate.elo >= 0 else agents[::-1]))
    least, most = sorted((abs(low), abs(high)))
    if low > 0 or high < 0:
        if estimate.capped:
            return leader, f"{leader} won every game, and is stronger than {trailer} by at least {least:.0f} Elo."
        return leader, f"{leader} is stronger than {trailer}, by {least:.0f} to {most:.0f} Elo."
    if estimate.capped:
        return None, f"{leader} won every game, but on {_pairs(estimate.distinct_pairs)} it is too close to call."
    opening = "Every game was drawn, so it is" if not tally.wins and not tally.losses else "It is"
    return None, f"{opening} too close to call: any difference is under {most:.0f} Elo."


def _pairs(count: int) -> str:
    return f"{count:,} distinct pair{'s' * (count > 1)} of games"
