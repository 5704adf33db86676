"""The study behind `experiment` and `race`: cells are trained from several seeds, measured, and rated in a pool."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, Field, PositiveInt, Strict

from tangled_search.agents.base import Agent
from tangled_search.agents.learned import parent_agent
from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.progress import notice, task
from tangled_search.core.seeds import generator
from tangled_search.core.storage.documents import read_record
from tangled_search.core.storage.files import write_json
from tangled_search.core.storage.run_folder import RunFolder, open_run_folder
from tangled_search.core.workers import run_blocks
from tangled_search.games.referee import Referee
from tangled_search.learning.driver import last_logged, require_checkpoint, run_training
from tangled_search.matches.allowances import Spenders
from tangled_search.matches.context import Context
from tangled_search.matches.executor import Executor
from tangled_search.matches.match import Match
from tangled_search.matches.playing import MatchInFolder
from tangled_search.matches.run import Run
from tangled_search.studies.cells import Measurement, PlannedCell
from tangled_search.studies.costs.work import ToPlay, ToTabulate, ToTrain, Work, WorkItem, to_train
from tangled_search.studies.duel_result import summarise_duel
from tangled_search.studies.evidence import Evidence, examine
from tangled_search.studies.exact.audit import MAX_POSITIONS, audit_agent
from tangled_search.studies.exact.positions import to_ask
from tangled_search.studies.pool import Pool
from tangled_search.studies.tournament import TournamentSettings, summarise_tournament
from tangled_search.studies.train import run_description

MATCHES_FOLDER, AUDITS_FOLDER, TRAININGS_FOLDER = "matches", "audits", "trainings"
POOL_FOLDER = "pool"
_MOST_MEASUREMENTS_TIMED = 60


@dataclass(frozen=True, kw_only=True)
class Study:
    context: Context
    cells: list[PlannedCell]
    agents: list[Agent[Any]]  # Every agent that may need a training. Their order names the run's ledgers.
    referees: list[Referee]  # Those that judge or search in its measurements, or in a race's games.
    pool_referees: list[Referee] = field(default_factory=list)  # An experiment's pool spends apart from those.
    measurements: dict[str, Measurement] = field(default_factory=dict)  # By key.
    pool: Pool | None = None
    pool_folder: str = POOL_FOLDER
    keep: int = 0  # Checkpoints of each training in `trainings`.
    trainings: dict[Any, Path] = field(default_factory=dict)  # By learner: its folder within the run's.

    def spenders(self) -> Spenders:
        return Spenders(self.agents, self.referees, self.pool_referees)


class Measured(NamedTuple):
    result: dict[str, Any]  # The JSON of a duel or an audit.
    pairs: tuple[Array, Array, Array] | None = None  # A match's distinct pairs: their moves, scores and counts.


class _StoredAudit(BaseModel, strict=True):
    """What a resumed run takes from an audit's file."""

    positions: int = Field(ge=1, le=MAX_POSITIONS)
    error_rate: float = Field(ge=0, le=1)
    mean_regret: float = Field(ge=0, le=2)
    warnings: list[str]
    fragility: Annotated[tuple[int, PositiveInt, str, str], Strict(False)] | None = None


def with_caps_shared(make: Callable[[Mapping[Referee, int]], Study], *, with_games: bool) -> Study:
    """The study that `make` gives for equal shares of each cap. It is first made with none, to count the spenders."""
    study = make({})
    shares, notes = study.spenders().shares(with_games=with_games)
    for line in notes:
        notice(line)
    return make(shares) if shares else study


def work_of_study(study: Study, run: Run) -> Work:
    items: list[WorkItem] = [ToTrain(agent, last_logged(run.path / path)) for agent, path in study.trainings.items()]
    items += to_train(study.agents, run.models)
    # In a large study, a sample of the measurements stands for all those that make no costly calls.
    measurements = list(study.measurements.values())
    free = [each for each in measurements if not each.costly]
    sample = [free[place] for place in generator("sample").permutation(len(free))[:_MOST_MEASUREMENTS_TIMED]]
    for each in [each for each in measurements if each.costly] + sample:
        times = 1 if each.costly else len(free) / len(sample)
        if each.match is not None:
            items.append(ToPlay(each.match, run.path / MATCHES_FOLDER / each.key, times, len(measurements)))
        elif not (run.path / AUDITS_FOLDER / f"{each.key}.json").exists():
            items += [ToTabulate(each.context.judge), to_ask(each.agents[0], round(times * each.size))]
    if study.pool is not None:
        items.append(ToPlay(study.pool.untrained_match(), run.path / study.pool_folder))
    return Work(study.context, items)


def run_study(study: Study, executor: Executor, run: Run) -> tuple[dict[str, Measured], Evidence | None]:
    """Each measurement's result by its key, and the games of the pool. The run's folder must be open."""
    audited = [each.context.judge for each in study.measurements.values() if each.match is None]
    executor.tabulate(audited, always=True)
    executor.tabulate([*study.referees, *study.pool_referees])
    _train_in_folders(study, executor, run)
    executor.train(study.agents, run.models)
    executor.prepare(study.agents)
    run.models.keep(agent for agent in study.agents if agent not in study.trainings)
    measured = _measure_all(study, executor, run.path)
    if study.pool is None:
        return measured, None
    match = study.pool.match({agent: run.path / folder for agent, folder in study.trainings.items()})
    settings, context = TournamentSettings(agents=[], title=f"The pool of this {run.kind}"), study.pool.context
    executor.prepare(match.agents)
    with open_run_folder(run.path / study.pool_folder, "tournament") as folder:
        evidence = _play(context, executor, match, folder)
        folder.finish(summarise_tournament(settings, context, match, evidence))
    return measured, evidence


def _train_in_folders(study: Study, executor: Executor, run: Run) -> None:
    """Run these trainings side by side. Each gets as many threads, since using more threads costs CPU time."""
    parents = list(dict.fromkeys(filter(None, map(parent_agent, study.trainings))))
    executor.train(parents, run.models)
    run.models.keep(parents)
    by_folder = {run.path / folder: trainee for trainee, folder in reversed(study.trainings.items())}
    unfinished = [trainee for path, trainee in by_folder.items() if not ToTrain(trainee, last_logged(path)).is_over]
    executor.tabulate(referee for trainee in unfinished for referee in trainee.rewards if referee is not None)
    at_once = max(min(study.context.workers, len(by_folder)), 1)
    inner = executor.with_threads(max(executor.threads // at_once, 1))

    def train(path: Path) -> None:
        trainee = by_folder[path]
        with open_run_folder(path, "train") as folder:
            require_checkpoint(path)
            folder.claim(trainee.training_identity, run_description(study.context, trainee))
            with inner.spread(trainee, training := trainee.training()):
                run_training(path, training, f"{trainee.label}, seed {training.settings.seed}", keep=study.keep)

    list(run_blocks(train, reversed(by_folder), at_once))
    for trainee, folder in study.trainings.items():
        trainee.load(run.path / folder, "file")


def _measure_all(study: Study, executor: Executor, path: Path) -> dict[str, Measured]:
    measurements, done = study.measurements, {}
    if not measurements:
        return {}
    side_by_side = min(executor.threads, len(measurements))
    inner = executor.with_threads(executor.threads // side_by_side)
    results = run_blocks(lambda each: _measure(each, inner, path), measurements.values(), side_by_side)
    with task("Measuring", len(measurements)) as advance:
        for key, measured in zip(measurements, results, strict=True):
            done[key] = measured
            advance(1)
    return done


def _measure(measurement: Measurement, executor: Executor, run_path: Path) -> Measured:
    context, match = measurement.context, measurement.match
    if match is not None:
        with open_run_folder(run_path / MATCHES_FOLDER / measurement.key, "duel") as folder:
            evidence = _play(context, executor, match, folder)
            result = folder.finish(summarise_duel(context, match, evidence))
        return Measured(result.as_dict() | {"fragilities": context.fragilities}, evidence.games.distinct_pairs(0))
    path = run_path / AUDITS_FOLDER / f"{measurement.key}.json"
    if path.exists():
        try:
            stored = read_record(path)
            _StoredAudit.model_validate(stored)
            return Measured(stored)
        except ValueError:
            raise InputError(f"{path} is damaged. Delete it, and that audit will be made again.") from None
    audit = audit_agent(context, executor, measurement.agents[0], measurement.size).as_dict()
    audit["fragility"] = next(iter(context.fragilities), None)
    write_json(path, audit)
    return Measured(audit)


def _play(context: Context, executor: Executor, match: Match, folder: RunFolder) -> Evidence:
    in_folder = MatchInFolder(match, folder)
    in_folder.record()
    return examine(context, executor, match, in_folder.play(executor))
