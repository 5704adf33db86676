"""A paired match between two agents."""

from dataclasses import replace
from typing import Any

from tangled_search.agents.registry import AgentLike
from tangled_search.core.defaults import DEFAULT_GAME, MATCH_GAMES, SPRT_GAMES
from tangled_search.core.errors import InputError
from tangled_search.core.specs import SpecLike
from tangled_search.matches.cluster.choice import open_runner
from tangled_search.matches.context import Context, GameLike, PathLike
from tangled_search.stats.sprt import SequentialTest, Sprt
from tangled_search.studies.contest import Contest
from tangled_search.studies.costs.forecast import estimable
from tangled_search.studies.duel_result import DuelResult, summarise_duel
from tangled_search.studies.exact.accuracy import position_count

PAIRING = (0, 1)


@estimable
def duel(
    first: AgentLike,
    second: AgentLike,
    *,
    game: GameLike = DEFAULT_GAME,
    judge: SpecLike | None = None,
    games: int | None = None,
    opening_plies: int | None = None,
    openings: PathLike | None = None,
    instances: int | None = None,
    positions: int | None = None,
    sprt: bool | Sprt = False,
    seed: int = 0,
    workers: int | None = None,
    cluster: str | None = None,
    out: PathLike | None = None,
) -> DuelResult:
    """Play `games` games (400), each random opening from both seats. An odd number is rounded up.

    `openings` is a file to take them from, and `instances` shares the games among so many random instances. On a
    solved game, both agents are also asked about the same critical `positions`.
    With `sprt`, stop as soon as a sequential test has its verdict, and at the latest after `games` (20,000).
    `out` keeps the log. If it holds the start of the same duel, the duel resumes where it stopped.
    """
    context = Context(game, judge, seed, workers)
    if sprt and instances is not None:
        raise InputError("A sequential test needs independent pairs of games, so it cannot pool instances.")
    choices: dict[str, Any] = {"opening_plies": opening_plies, "openings": openings, "instances": instances, "out": out}
    games = SPRT_GAMES if sprt and games is None else games
    contest = Contest.of("duel", context, [first, second], [PAIRING], games=games, **choices)
    shares = contest.instances or 1
    count = position_count(
        context, contest.match.agents, MATCH_GAMES if sprt else 2 * contest.openings * shares, positions
    )
    test = SequentialTest(Sprt() if sprt is True else sprt) if sprt else None
    contest = replace(contest, test=test, positions=-(-count // shares))
    contest.forecast()
    with open_runner(cluster, context.workers) as runner:
        return contest.run(runner, summarise_duel)[0]
