"""A round robin or a gauntlet, from arguments or from a TOML file."""

import os
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

from pydantic import Field, StrictBool, StrictInt

from tangled_search.agents.choices import Choices
from tangled_search.agents.given_game import game_for
from tangled_search.agents.registry import AgentLike, labels_of, make_agent
from tangled_search.core.defaults import MATCH_GAMES
from tangled_search.core.errors import InputError, require_range
from tangled_search.core.specs import Spec, SpecLike
from tangled_search.core.storage.files import user_path
from tangled_search.matches.context import Context, GameLike, PathLike
from tangled_search.matches.executor import open_executor
from tangled_search.matches.match import Match, checked_openings, checked_plies, plan_match
from tangled_search.matches.playing import MatchInFolder
from tangled_search.matches.run import choices_of_run, run_of_match
from tangled_search.stats.standings import anchor_index, misfit_warnings, standings_of
from tangled_search.studies.caveats import qualified
from tangled_search.studies.cells import MAX_SEEDS
from tangled_search.studies.equal_time import make_ready, repeat_specs, timed_limits, work_of_lineup
from tangled_search.studies.evidence import Evidence, examine, pooled
from tangled_search.studies.instances import MAX_INSTANCES, InstanceCount, each_instance
from tangled_search.studies.lineup import SeedCount, line_up
from tangled_search.studies.match_result import TournamentResult
from tangled_search.studies.staged import Stages, staged
from tangled_search.studies.study_file import StudyFile, StudySettings

MAX_AGENTS = 64


class TournamentSettings(StudySettings):
    agents: list[Any]
    games: StrictInt | None = None
    openings: Path | None = None
    instances: StrictInt | None = Field(None, ge=1, le=MAX_INSTANCES)
    seeds: StrictInt | None = Field(None, ge=1, le=MAX_SEEDS)
    equal_time: StrictBool = True
    opening_plies: StrictInt | None = None
    gauntlet: StrictBool = False
    anchor: str | None = None


@staged
def tournament(
    agents: Sequence[AgentLike] | PathLike,
    *,
    game: GameLike | None = None,
    judge: SpecLike | None = None,
    games: int | None = None,
    opening_plies: int | None = None,
    openings: PathLike | None = None,
    instances: InstanceCount | None = None,
    seeds: SeedCount | None = None,
    equal_time: bool | None = None,
    gauntlet: bool | None = None,
    anchor: str | None = None,
    seed: int | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    out: PathLike | None = None,
) -> Stages[TournamentResult]:
    """Play `games` games in each pairing: all against all or, in a gauntlet, the first agent against the rest.

    `agents` may be the path of a TOML file, whose keys the other arguments override. `out` keeps the log. A run
    in that folder is resumed, or extended with more games or with agents that are listed after the earlier ones.
    `seeds` and `equal_time` are as in `duel`.
    """
    arguments = {"game": game, "judge": judge, "games": games, "opening_plies": opening_plies}
    arguments |= {"gauntlet": gauntlet, "anchor": anchor, "seed": seed, "openings": openings, "instances": instances}
    arguments |= {"seeds": seeds, "equal_time": equal_time}
    given: dict[str, Any] = {key: value for key, value in arguments.items() if value is not None}
    if isinstance(agents, str | os.PathLike):
        settings = _read(StudyFile(user_path(agents)), given, workers, choices_of_run(out))
    else:
        settings = TournamentSettings(agents=list(agents))
        settings = settings.model_copy(update=given | {"game": game_for(game, settings.agents, choices_of_run(out))})
    context, instances = Context(settings.game, settings.judge, settings.seed, workers), settings.instances
    pairings = _pairings(settings)
    sizes: dict[str, Any] = {"games": settings.games, "instances": instances}
    lineup = line_up(context, settings.agents, out, seeds=settings.seeds, equal_time=settings.equal_time, **sizes)
    sizes |= {"opening_plies": settings.opening_plies, "openings": settings.openings, "seeds": lineup.seeds}
    match = lineup.enter(plan_match(context, lineup.agents, pairings, **sizes))
    anchor_index([agent.label for agent in match.agents], settings.anchor)
    run = run_of_match("tournament", context, match, out, instances, timed_limits(lineup))
    yield work_of_lineup(context, lineup, match, run, instances)

    with (
        open_executor(cluster, context.workers) as executor,
        run.open() as folder,
        closing(each_instance(context, executor, match, folder, instances)) as parts,
    ):
        evidence = []
        for part_context, part, part_folder in parts:
            lineup = lineup.in_run(part_context, part_folder.path)
            in_folder = MatchInFolder(lineup.enter(part), part_folder)
            executor.tabulate([part.judge])
            lineup = make_ready(lineup, part, executor, run.models)
            in_folder.record(settled := lineup.enter(part), terms=lineup.terms)
            run.models.keep(settled.all_agents)
            evidence.append(examine(part_context, executor, settled, in_folder.play(executor)))
            repeat = repeat_specs(lineup)
            result = part_folder.finish(summarise_tournament(settings, part_context, settled, evidence[-1], repeat))
        if instances is not None:
            whole = pooled(context, match, evidence, 0)
            result = folder.finish(summarise_tournament(settings, context, match, whole, repeat))
        return result


def summarise_tournament(
    settings: TournamentSettings, context: Context, match: Match, evidence: Evidence, repeat: Sequence[str] = ()
) -> TournamentResult:
    labels = [agent.label for agent in match.agents]
    rate = partial(standings_of, labels=labels, seats=context.game.seats, anchor=settings.anchor)
    standings = rate(evidence.games)
    context.warnings += misfit_warnings(standings)
    first, second = (labels.index(rating.agent) for rating in standings.ratings[:2])
    others = {rate(games).stronger for games in evidence.at_extremes(first, second)}
    verdict = qualified(standings.verdict, evidence, is_firm=others <= {standings.stronger})
    return TournamentResult(
        **evidence.shared_fields(context, match, repeat),
        **vars(replace(standings, verdict=verdict)),
        title=settings.title,
        notes=settings.notes,
        gauntlet=settings.gauntlet,
    )


def _pairings(settings: TournamentSettings) -> list[tuple[int, int]]:
    require_range("The number of agents", len(settings.agents), 2, MAX_AGENTS)
    return [pair for pair in combinations(range(len(settings.agents)), 2) if pair[0] == 0 or not settings.gauntlet]


def _read(file: StudyFile, given: dict[str, Any], workers: int | None, choices: Choices) -> TournamentSettings:
    """The file's settings, overridden by the `given` ones. Each is checked here, so that an error can name its key."""
    if "agents" not in file.table and "name" in file.table:
        raise InputError(f"{file.path} defines one agent. A tournament needs at least two, or a file that lists them.")
    settings = Spec("tournament", file.table, str(file.path)).settings(TournamentSettings)
    resolved: dict[str, Any] = {}
    for key in {"game", "judge"} & file.table.keys():
        with file.at(key):
            resolved[key] = file.spec(file.table[key])
    if settings.openings is not None and (beside := file.path.parent / settings.openings).is_file():
        resolved["openings"] = beside
    if "game" not in resolved | given:
        agents = ((f"agents[{index}]", value) for index, value in enumerate(settings.agents))
        resolved["game"] = file.game_of_models(agents, choices) or settings.game
    settings = settings.model_copy(update=resolved | given)
    if given.keys() & {"game", "judge"}:
        context = Context(settings.game, settings.judge, settings.seed, workers)
    else:
        context = file.context(settings.game, settings.judge, workers)
    specs = []
    for index, value in enumerate(settings.agents):
        with file.at(f"agents[{index}]"):
            specs.append(file.agent(value))
            make_agent(specs[-1], context.judge, choices)
    with file.at("agents"):
        pairings = _pairings(settings)
    checks: dict[str, Callable[[], int]] = {
        "games": lambda: checked_openings(
            context.game, MATCH_GAMES if settings.games is None else settings.games, len(pairings)
        ),
        "opening_plies": lambda: checked_plies(context.game, settings.opening_plies),
        "anchor": lambda: anchor_index(labels_of(specs), settings.anchor),
    }
    for key, check in checks.items():
        if key not in given:
            with file.at(key):
                check()
    return settings.model_copy(update={"agents": specs})
