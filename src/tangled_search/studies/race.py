"""A race trains learners for the same CPU time, and rates all their checkpoints in one pool."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from tangled_search.agents.base import MoveSeconds
from tangled_search.agents.choices import Choices
from tangled_search.agents.given_game import game_for
from tangled_search.agents.registry import AgentLike, label_of, make_agent, parse_agent
from tangled_search.core.defaults import RACE_CHECKPOINTS, RACE_GAMES, RACE_MOVE_SECONDS, RACE_OPPONENTS, RACE_SEEDS
from tangled_search.core.errors import InputError, require_range
from tangled_search.core.seeds import MAX_SEED
from tangled_search.core.specs import SpecLike
from tangled_search.core.storage.cache import entry_folder, locked
from tangled_search.core.storage.files import user_path
from tangled_search.core.storage.run_folder import RunFolder
from tangled_search.games.referee import Referee
from tangled_search.learning.settings import LENGTH_KEYS
from tangled_search.matches.context import Context, GameLike, PathLike
from tangled_search.matches.executor import open_executor
from tangled_search.matches.run import Run, choices_of_run
from tangled_search.studies.cells import MAX_SEEDS, PlannedCell
from tangled_search.studies.pool import MAX_PLAYERS, Pool, require_room
from tangled_search.studies.pool_ratings import RaceResult, summarise_race
from tangled_search.studies.staged import Stages, staged
from tangled_search.studies.study import (
    MATCHES_FOLDER,
    TRAININGS_FOLDER,
    Study,
    run_study,
    with_caps_shared,
    work_of_study,
)
from tangled_search.studies.train import MAX_KEPT, TrainingSeconds, learner_keys


@staged
def race(
    agents: Sequence[AgentLike],
    *,
    cpu_seconds: TrainingSeconds,
    seeds: Annotated[int, Field(ge=1, le=MAX_SEEDS)] = RACE_SEEDS,
    against: Sequence[AgentLike] | None = None,
    keep: Annotated[int, Field(ge=1, le=MAX_KEPT)] = RACE_CHECKPOINTS,
    games: int = RACE_GAMES,
    move_seconds: MoveSeconds = RACE_MOVE_SECONDS,
    opening_plies: int | None = None,
    game: GameLike | None = None,
    judge: SpecLike | None = None,
    seed: int = 0,
    workers: int | None = None,
    cluster: str | None = None,
    out: PathLike | None = None,
) -> Stages[RaceResult]:
    """Train each learner for `cpu_seconds` from each of `seeds` seeds, and rate `keep` checkpoints of each training.

    They play `games` games in each pairing, among themselves and `against` fixed opponents, of which the first is rated
    0. An agent with no limit of its own gets `move_seconds` a move. With no `out`, the run is kept in the cache.
    """
    learners, opponents = (
        [given] if isinstance(given, str) else given for given in (agents, against or RACE_OPPONENTS)
    )
    choices = replace(choices_of_run(out), move_seconds=move_seconds)
    context = Context(game_for(game, opponents, choices), judge, seed, workers)
    require_range("The number of learners", len(learners), 1, MAX_PLAYERS)
    require_room(len(learners), seeds, keep, len(opponents))
    require_range("seed + seeds", context.seed + seeds, 1, MAX_SEED)

    def make_study(shares: Mapping[Referee, int]) -> Study:
        context.judge = context.judge.with_shares(shares)
        cells = [_cell(spec, context, choices, cpu_seconds, seeds) for spec in learners]
        pool = Pool(context, cells, opponents, choices, keep=keep, games=games, opening_plies=opening_plies)
        trainings = {
            cell.agents[index]: Path(TRAININGS_FOLDER, f"learner-{number}-seed-{context.seed + index}")
            for index in range(seeds)
            for number, cell in enumerate(cells, 1)
        }
        players = [*pool.fixed, *trainings]
        return Study(
            context=context,
            cells=cells,
            agents=players,
            referees=[context.judge, *(agent.referee for agent in players)],
            pool=pool,
            pool_folder=MATCHES_FOLDER,
            keep=keep,
            trainings=trainings,
        )

    study = with_caps_shared(make_study, with_games=False)  # The games may use what the trainings leave.
    assert study.pool is not None
    spenders, identity = study.spenders(), study.pool.identity | {"cpu_seconds": cpu_seconds}
    context.warnings += spenders.check()
    run = Run("race", _cached_path(study, identity) if out is None else user_path(out), study.agents, spenders)
    _require_same_race(run.read(), identity, study.pool)
    yield work_of_study(study, run)

    with (
        open_executor(cluster, context.workers) as executor,
        locked(run.path) if out is None else nullcontext(),
        run.open() as folder,
    ):
        _require_same_race(folder, identity, study.pool)
        folder.claim(identity, {"game": context.game.label, "judge": context.judge.label})
        folder.update({"seeds": seeds})
        evidence = run_study(study, executor, run)[1]
        assert evidence is not None
        result = summarise_race(study.pool, evidence, cpu_seconds, run.path)
        from tangled_search.studies.charts import race_figure, save_png

        save_png(race_figure(result, result.game, seeds), Path(result.figure), dpi=150)
        return folder.finish(result)


def _cell(spec: AgentLike, context: Context, choices: Choices, cpu_seconds: float, seeds: int) -> PlannedCell:
    for key in sorted(learner_keys(spec).model_fields_set & {*LENGTH_KEYS, "seed"}):
        text = parse_agent(spec).text
        raise InputError(f"A race sets every training's length and seed, so leave train.{key} out of {text!r}.")
    agents = [
        make_agent(spec, context.judge, replace(choices, train={"cpu_seconds": cpu_seconds, "seed": seed}))
        for seed in range(context.seed, context.seed + seeds)
    ]
    return PlannedCell(label_of(spec), spec, {}, context, agents, [])


def _cached_path(study: Study, identity: dict[str, Any]) -> Path:
    """A cached model's name has a hash of the training code, so a race that other code ran is never reused."""
    learners: list[Any] = [cell.agents[0] for cell in study.cells]
    return entry_folder("races", identity | {"code": [each.cached_model.path.parent.name for each in learners]})


def _require_same_race(folder: RunFolder, identity: dict[str, Any], pool: Pool) -> None:
    folder.require(identity)
    pool.require_held_seeds(folder)
