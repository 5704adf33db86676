"""A round robin or a gauntlet, from arguments or from a TOML file."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

from pydantic import StrictBool, StrictInt

from tangled_search.agents.registry import AgentLike, make_agent, make_agents
from tangled_search.arena.blocks import Match
from tangled_search.arena.cluster.choice import open_runner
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
from tangled_search.arena.stats.records import Games
from tangled_search.arena.stats.standings import Standings, anchor_index, standings_of
from tangled_search.arena.study_file import StudyFile, StudySettings
from tangled_search.core.defaults import MATCH_GAMES
from tangled_search.core.errors import InputError, require_range
from tangled_search.core.specs import Spec, SpecLike
from tangled_search.core.storage.files import user_path, write_json
from tangled_search.core.storage.run_folder import RESULT_FILE

MAX_AGENTS = 64


class TournamentSettings(StudySettings):
    agents: list[Any]
    games: StrictInt = MATCH_GAMES
    opening_plies: StrictInt | None = None
    gauntlet: StrictBool = False
    anchor: str | None = None


@dataclass(frozen=True, kw_only=True)
class TournamentResult(Standings, Result):
    title: str | None
    notes: list[str]
    agents: list[Side]  # In the order given.
    gauntlet: bool
    opening_plies: int


@estimable
def tournament(
    agents: Sequence[AgentLike] | PathLike,
    *,
    game: GameLike | None = None,
    judge: SpecLike | None = None,
    games: int | None = None,
    opening_plies: int | None = None,
    gauntlet: bool | None = None,
    anchor: str | None = None,
    seed: int | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    out: PathLike | None = None,
) -> TournamentResult:
    """Play `games` games in each pairing: all against all or, in a gauntlet, the first agent against the rest.

    `agents` may be the path of a TOML file, whose keys the other arguments override. `out` keeps the log, and a run
    that it holds is resumed, or extended with more games or with agents that follow its own.
    """
    arguments = {"game": game, "judge": judge, "games": games, "opening_plies": opening_plies}
    arguments |= {"gauntlet": gauntlet, "anchor": anchor, "seed": seed}
    given: dict[str, Any] = {key: value for key, value in arguments.items() if value is not None}
    if isinstance(agents, str | os.PathLike):
        settings = _read(StudyFile(user_path(agents)), given, workers)
    else:
        settings = TournamentSettings(agents=list(agents)).model_copy(update=given)
    context = Context(settings.game, settings.judge, settings.seed, workers)
    pairings = _pairings(settings)
    openings = checked_openings(context, settings.games, len(pairings))
    plies = checked_plies(context, settings.opening_plies)
    match = Match(context.judge, make_agents(settings.agents, context.judge), plies, context.seed)
    labels = [agent.label for agent in match.agents]
    anchor_index(labels, settings.anchor)
    forecast_pairings(context, match, pairings, openings, out, "tournament")
    with open_runner(cluster, context.workers) as runner, match_folder(out, "tournament") as folder:
        played = play_pairings(runner, match, pairings, openings, folder)
        records = Games.join([block.games for block in played])
        sides = sides_of(context, match.agents, played, records)
        result = TournamentResult(
            **context.header(),
            **vars(standings_of(records, labels, context.game.seats, settings.anchor)),
            title=settings.title,
            notes=settings.notes,
            agents=sides,
            gauntlet=settings.gauntlet,
            opening_plies=plies,
        )
        if folder is not None:
            write_json(folder.path / RESULT_FILE, result.as_dict())
    return result


def _pairings(settings: TournamentSettings) -> list[tuple[int, int]]:
    require_range("The number of agents", len(settings.agents), 2, MAX_AGENTS)
    return [pair for pair in combinations(range(len(settings.agents)), 2) if pair[0] == 0 or not settings.gauntlet]


def _read(file: StudyFile, given: dict[str, Any], workers: int | None) -> TournamentSettings:
    """The file's settings under the `given` ones, each of its own tried once so that a mistake has a key."""
    if "agents" not in file.table and "name" in file.table:
        raise InputError(f"{file.path} defines one agent. A tournament needs at least two, or a file that lists them.")
    settings = Spec("tournament", file.table, str(file.path)).settings(TournamentSettings)
    own = {}
    for key in {"game", "judge"} & file.table.keys():
        with file.at(key):
            own[key] = file.spec(file.table[key])
    settings = settings.model_copy(update=own | given)
    if given.keys() & {"game", "judge"}:
        context = Context(settings.game, settings.judge, settings.seed, workers)
    else:
        context = file.context(settings.game, settings.judge, workers)
    specs = []
    for index, value in enumerate(settings.agents):
        with file.at(f"agents[{index}]"):
            specs.append(file.agent(value))
            make_agent(specs[-1], context.judge)
    with file.at("agents"):
        pairings = _pairings(settings)
    checks: dict[str, Callable[[], int]] = {
        "games": lambda: checked_openings(context, settings.games, len(pairings)),
        "opening_plies": lambda: checked_plies(context, settings.opening_plies),
        "anchor": lambda: anchor_index([agent.label for agent in make_agents(specs, context.judge)], settings.anchor),
    }
    for key, check in checks.items():
        if key not in given:
            with file.at(key):
                check()
    return settings.model_copy(update={"agents": specs})
