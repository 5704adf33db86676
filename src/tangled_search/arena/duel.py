"""A paired match between two agents, and its verdict."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from typing import Any

from tangled_search.agents.base import Agent
from tangled_search.agents.registry import make_agents, prepare_agents
from tangled_search.arena import run_log
from tangled_search.arena.context import AgentInfo, Context, GameLike, PathLike, Result
from tangled_search.arena.intervals import EloEstimate
from tangled_search.arena.match import Match, blocks_of
from tangled_search.arena.mistakes import MatchErrors, match_errors
from tangled_search.arena.records import Games, PlayedBlock, distinct_rows
from tangled_search.core.arrays import Array
from tangled_search.core.defaults import DEFAULT_GAME, MATCH_GAMES
from tangled_search.core.errors import InputError, require_range
from tangled_search.core.files import write_json
from tangled_search.core.progress import task
from tangled_search.core.run_folder import RESULT_FILE, RunFolder, open_run_folder
from tangled_search.core.specs import SpecLike
from tangled_search.core.units import format_bytes
from tangled_search.core.workers import run_blocks

MAX_RECORD_BYTES = 1_000_000_000
_PAIRING = (0, 1)


@dataclass(frozen=True)
class Tally:
    wins: int
    draws: int
    losses: int

    @staticmethod
    def of(results: Array) -> "Tally":
        return Tally(int((results > 0).sum()), int((results == 0).sum()), int((results < 0).sum()))


@dataclass(frozen=True, kw_only=True)
class Side(AgentInfo):
    """What one agent really spent in the match. Training is in `model`."""

    moves: int
    evaluations: int
    cpu_seconds: float
    errors: MatchErrors | None  # Where the game's solution is at hand.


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


def duel(
    first: SpecLike,
    second: SpecLike,
    *,
    game: GameLike = DEFAULT_GAME,
    judge: SpecLike | None = None,
    games: int = MATCH_GAMES,
    opening_plies: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    out: PathLike | None = None,
) -> DuelResult:
    """Play `games` games, each random opening from both seats. An odd number is rounded up.

    `out` keeps the log. If it holds the start of the same duel, that is taken up where it stopped.
    """
    context = Context(game, judge, seed, workers)
    plies = context.game.opening_plies if opening_plies is None else opening_plies
    require_range("opening plies", plies, 0, context.game.max_length - 1)
    _check_size(games, context)
    agents = make_agents([first, second], context.judge)
    match = Match(context.judge, agents, plies, seed)
    with ExitStack() as stack:
        folder = None if out is None else stack.enter_context(open_run_folder(out, "duel", run_log.FORMAT))
        result = _summarise(context, match, _play(context, match, -(-games // 2), folder))
        if folder is not None:
            write_json(folder.path / RESULT_FILE, result.as_dict())
    return result


def _check_size(games: int, context: Context) -> None:
    bytes_per_game = 4 * context.game.max_length + 64
    if games * bytes_per_game > MAX_RECORD_BYTES:
        raise InputError(
            f"The records of {games:,} games would need {format_bytes(games * bytes_per_game)}. "
            f"The limit on {context.game.label} is {MAX_RECORD_BYTES // bytes_per_game:,} games."
        )
    require_range("games", games, 1, MAX_RECORD_BYTES // bytes_per_game)


def _identity(match: Match) -> dict[str, Any]:
    return {
        "game": match.judge.game.identity,
        "judge": match.judge.identity,
        "seed": match.seed,
        "opening_plies": match.opening_plies,
        "agents": [agent.identity for agent in match.agents],
    }


def _play(context: Context, match: Match, openings: int, folder: RunFolder | None) -> list[PlayedBlock]:
    if folder is not None:
        folder.require(_identity(match))  # Before any training, though the weights can be compared only after it.
    prepare_agents(match.agents, context.workers)
    played: list[PlayedBlock] = []
    log = None
    if folder is not None:
        description = {key: value for key, value in context.header().items() if key in ("game", "judge", "version")}
        folder.claim(
            _identity(match), description | {"agents": [asdict(AgentInfo.of(agent)) for agent in match.agents]}
        )
        log = run_log.RunLog(folder, context.game)
        played = log.read()
    done = played[-1].block.stop if played else 0
    if done > openings:
        raise InputError(f"The folder already holds {2 * done:,} games of this duel. Ask for at least that many.")
    with task("Playing", 2 * openings) as advance:
        advance(2 * done)
        for block in run_blocks(match.play, blocks_of(_PAIRING, done, openings), context.workers):
            if log is not None:
                log.append(block)
            played.append(block)
            advance(len(block.games.results))
    return played


def _summarise(context: Context, match: Match, played: Sequence[PlayedBlock]) -> DuelResult:
    games = Games.join([block.games for block in played])
    seats = games.players.argmin(axis=1)  # The first agent's.
    results, estimate = games.results_for(0), games.estimate_for(0)
    errors = match_errors(context, games, len(match.agents))
    sides = [
        Side(
            **vars(AgentInfo.of(agent)),
            moves=int(games.decisions[games.players == index].sum()),
            evaluations=int(games.evaluations[games.players == index].sum()),
            cpu_seconds=sum(block.cpu_seconds[index] for block in played),
            errors=errors[index],
        )
        for index, agent in enumerate(match.agents)
    ]
    tally = Tally.of(results)
    stronger, verdict = _verdict(match.agents, tally, estimate)
    return DuelResult(
        **context.header(),
        agents=sides,
        opening_plies=match.opening_plies,
        games=len(results),
        distinct_games=len(distinct_rows(games.moves)[0]),
        **asdict(tally),
        by_seat={name: Tally.of(results[seats == seat]) for seat, name in enumerate(context.game.seats)},
        mean_score=estimate.mean_score,
        elo=estimate.elo,
        elo_interval=estimate.interval,
        elo_capped=estimate.capped,
        stronger=stronger,
        verdict=verdict,
    )


def _verdict(agents: Sequence[Agent[Any]], tally: Tally, estimate: EloEstimate) -> tuple[str | None, str]:
    low, high = estimate.interval
    leader, trailer = (agent.label for agent in (agents if estimate.elo >= 0 else agents[::-1]))
    least, most = sorted((abs(low), abs(high)))
    if low > 0 or high < 0:
        if estimate.capped:
            return leader, f"{leader} won every game, and is stronger than {trailer} by at least {least:.0f} Elo."
        return leader, f"{leader} is stronger than {trailer}, by {least:.0f} to {most:.0f} Elo."
    if estimate.capped:
        sample = f"{estimate.distinct_pairs} distinct pair{'s' if estimate.distinct_pairs > 1 else ''} of games"
        return None, f"{leader} won every game, but on {sample} it is too close to call."
    opening = "Every game was drawn, so it is" if not tally.wins and not tally.losses else "It is"
    return None, f"{opening} too close to call: any difference is under {most:.0f} Elo."
