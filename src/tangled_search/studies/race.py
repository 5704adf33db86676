"""A race trains learners for the same CPU time, and rates all their checkpoints in one pool."""

from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from tangled_search.agents.base import MAX_MOVE_SECONDS, Agent
from tangled_search.agents.registry import AgentLike
from tangled_search.core.defaults import (
    DEFAULT_GAME,
    RACE_CHECKPOINTS,
    RACE_GAMES,
    RACE_MOVE_SECONDS,
    RACE_OPPONENTS,
    RACE_SEEDS,
)
from tangled_search.core.specs import SpecLike
from tangled_search.core.storage.cache import entry_folder, locked
from tangled_search.core.storage.files import user_path, write_json
from tangled_search.core.storage.run_folder import RESULT_FILE, RunFolder
from tangled_search.learning.driver import last_logged
from tangled_search.learning.settings import MAX_TRAINING_SECONDS
from tangled_search.matches.cluster.choice import open_runner
from tangled_search.matches.context import Context, GameLike, PathLike, checked_seconds, whole_number
from tangled_search.matches.match import Match
from tangled_search.matches.run import Run, models_in
from tangled_search.matches.run_log import logged_openings
from tangled_search.studies import train
from tangled_search.studies.contest import Contest, checked_openings, checked_plies
from tangled_search.studies.costs.forecast import estimable, forecast
from tangled_search.studies.costs.workload import Workload
from tangled_search.studies.experiment_plan import MAX_SEEDS
from tangled_search.studies.race_pool import RacePool, training_folder
from tangled_search.studies.race_summary import RaceResult, summarise_race
from tangled_search.studies.tournament import TournamentSettings, summarise_tournament

FORMAT = 1
MATCHES_FOLDER = "matches"


@estimable
def race(
    agents: Sequence[AgentLike],
    *,
    cpu_seconds: float,
    seeds: int = RACE_SEEDS,
    against: Sequence[AgentLike] | None = None,
    keep: int = RACE_CHECKPOINTS,
    games: int = RACE_GAMES,
    move_seconds: float = RACE_MOVE_SECONDS,
    opening_plies: int | None = None,
    game: GameLike = DEFAULT_GAME,
    judge: SpecLike | None = None,
    seed: int = 0,
    workers: int | None = None,
    cluster: str | None = None,
    out: PathLike | None = None,
) -> RaceResult:
    """Train each learner for `cpu_seconds` from each of `seeds` seeds, and rate `keep` checkpoints of each training.

    They play `games` games in each pairing, among themselves and `against` fixed opponents, of which the first is rated
    0. An agent with no limit of its own gets `move_seconds` a move. With no `out`, the run is kept in the cache.
    """
    cpu_seconds = checked_seconds("cpu_seconds", cpu_seconds, MAX_TRAINING_SECONDS)
    move_seconds = checked_seconds("move_seconds", move_seconds, MAX_MOVE_SECONDS)
    context = Context(game, judge, seed, workers)
    counts = whole_number("seeds", seeds, 1, MAX_SEEDS), whole_number("keep", keep, 1, train.MAX_KEPT)
    learners, opponents = (
        [given] if isinstance(given, str) else given for given in (agents, against or RACE_OPPONENTS)
    )
    pool = RacePool(context, learners, opponents, cpu_seconds, move_seconds, *counts, models_in(out))
    openings, plies = checked_openings(context, games, len(pool.pairings)), checked_plies(context, opening_plies)
    spenders = pool.spenders()
    context.warnings += spenders.check()
    identity = pool.identity | {"opening_plies": plies}
    code = [trainee.cached_model.path.parent.name for trainee in pool.first]
    path = entry_folder("races", identity | {"code": code}) if out is None else user_path(out)
    run = Run(path, pool.opponents, spenders)
    pool.require_same(RunFolder(path, "race", FORMAT), identity)

    def contest(players: list[Agent[Any]]) -> Contest:
        match = Match(context.judge, [*pool.opponents, *players], plies, context.seed)
        return Contest("tournament", context, match, pool.pairings, openings, path / MATCHES_FOLDER)

    def itemise(workload: Workload) -> None:
        for key, trainee in pool.trainees.items():
            workload.training(trainee, last_logged(training_folder(path, *key)))
        placeholders: list[Agent[Any]] = [trainee for trainee in pool.trainees.values() for _ in range(pool.keep)]
        contest(placeholders).itemise(workload, logged_openings(path / MATCHES_FOLDER))

    forecast(context, itemise)
    with (
        open_runner(cluster, context.workers) as runner,
        locked(path) if out is None else nullcontext(),
        run.open("race", FORMAT) as folder,
    ):
        pool.require_same(folder, identity)
        folder.claim(identity, {"game": context.game.label, "judge": context.judge.label})
        folder.update({"seeds": pool.seeds})
        pool.train(runner, path)
        settings = TournamentSettings(agents=[], title="The checkpoints of a race")
        played = contest(pool.checkpoints(path)).run(runner, partial(summarise_tournament, settings))[1]
        result = summarise_race(pool, played, path)
        from tangled_search.studies.race_figure import race_figure

        race_figure(result.as_dict()).save_png(Path(result.figure), dpi=150)
        write_json(path / RESULT_FILE, result.as_dict())
    return result
