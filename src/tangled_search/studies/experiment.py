"""A grid of settings, each trained from several seeds and measured by matches and audits."""

from itertools import chain
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, PositiveInt, Strict

from tangled_search.core.errors import InputError
from tangled_search.core.progress import notice, task
from tangled_search.core.seeds import generator
from tangled_search.core.storage.documents import read_record
from tangled_search.core.storage.files import user_path, write_json
from tangled_search.core.storage.run_folder import RESULT_FILE, RunFolder
from tangled_search.core.version import VERSION
from tangled_search.core.workers import run_blocks
from tangled_search.matches.cluster.choice import open_runner
from tangled_search.matches.cluster.runner import Runner
from tangled_search.matches.context import PathLike
from tangled_search.matches.match import OPENINGS_PER_BLOCK, Match
from tangled_search.matches.run import Run, keep_models, models_in
from tangled_search.matches.run_log import logged_openings
from tangled_search.solving.solvers import solution_for
from tangled_search.studies.contest import Contest, record_bytes
from tangled_search.studies.costs.forecast import estimable, forecast
from tangled_search.studies.costs.workload import Workload
from tangled_search.studies.duel import PAIRING
from tangled_search.studies.duel_result import summarise_duel
from tangled_search.studies.exact.audit import MAX_POSITIONS, audit_agent
from tangled_search.studies.experiment_plan import Measurement, Plan
from tangled_search.studies.experiment_summary import (
    AUDITS_FOLDER,
    MATCHES_FOLDER,
    ExperimentResult,
    Measured,
    cell_summary,
    match_summary,
    pooled_warnings,
)
from tangled_search.studies.study_file import StudyFile

FORMAT = 1
_MEASUREMENTS_TIMED = 60


class _StoredAudit(BaseModel, strict=True):
    """What a resumed run takes from an audit's file."""

    positions: int = Field(ge=1, le=MAX_POSITIONS)
    error_rate: float = Field(ge=0, le=1)
    mean_regret: float = Field(ge=0, le=2)
    warnings: list[str]
    fragility: Annotated[tuple[int, PositiveInt, str, str], Strict(False)] | None = None


@estimable
def experiment(
    file: PathLike, *, workers: int | None = None, cluster: str | None = None, out: PathLike | None = None
) -> ExperimentResult:
    """Run the grid in a TOML file. `out` keeps every match and audit, so that the run can be resumed or extended."""
    study = StudyFile(user_path(file))
    plan = Plan(study, workers, models_in(out))
    shares, notes = plan.spenders().shares(with_games=True)
    if shares:  # An allowance is fixed when its agent is made, so the first plan served only to count the spenders.
        plan = Plan(study, workers, models_in(out), shares)
    audits = [plan.audits(cell) if plan.audited else [] for cell in plan.cells]
    matches = [[plan.matches(cell, opponent) for opponent in cell.opponents] for cell in plan.cells]
    comparisons = [plan.matches(first, second.agents) for first, second, _ in plan.comparisons]
    context = plan.cells[0].context
    stored = None if out is None else RunFolder(user_path(out), "experiment", FORMAT)
    made_by = VERSION if stored is None else stored.made_by
    for agent in plan.agents:
        agent.keep_defaults_of(made_by)
    cap_warnings = plan.check_caps()
    for line in notes:
        notice(line)
    measurements: dict[str, Measurement] = {}
    held = set() if stored is None else _held_keys(stored)
    for measurement in chain(*audits, *chain(*matches), *comparisons):
        measurement.keep_name_among(held)
        measurements.setdefault(measurement.key, measurement)
    run = Run(out, plan.agents, plan.spenders(), {key: each.size for key, each in measurements.items()})
    forecast(context, lambda workload: _itemise(workload, plan, measurements, run.path))
    with open_runner(cluster, context.workers) as runner, run.open("experiment", FORMAT) as folder:
        _claim(folder, plan, measurements)
        done = _measure_all(runner, plan, measurements, folder.path)
        warnings = cap_warnings + pooled_warnings(each.result for each in done.values())
        header = context.header()
        header["seed"], header["warnings"] = plan.settings.seed, warnings
        result = ExperimentResult(
            **header,
            title=plan.settings.title,
            notes=plan.settings.notes,
            seeds=list(range(plan.settings.seed, plan.settings.seed + plan.settings.seeds)),
            cells=[cell_summary(*row, done) for row in zip(plan.cells, audits, matches, strict=True)],
            comparisons=[
                match_summary(first.label, second.label, named, done, settings.published)
                for (first, second, settings), named in zip(plan.comparisons, comparisons, strict=True)
            ],
        )
        _record_file(folder, plan)
        write_json(folder.path / RESULT_FILE, result.as_dict())
    return result


def _itemise(workload: Workload, plan: Plan, measurements: dict[str, Measurement], folder: Path) -> None:
    """List the work for an estimate. Only a sample of the measurements that make no costly calls is timed."""
    workload.trainings(plan.agents)
    left = []
    for key, each in measurements.items():
        done = 0
        if len(each.agents) == 2:
            workload.record_bytes += 2 * each.size * record_bytes(each.context.game)
            done = logged_openings(folder / MATCHES_FOLDER / key).get((0, 1), 0)
        elif (folder / AUDITS_FOLDER / f"{key}.json").exists():
            done = each.size
        left += [(each, each.size - done)] * (each.size > done)
    costly, free = ([row for row in left if row[0].costly == wanted] for wanted in (True, False))
    sample = [free[place] for place in generator("sample").permutation(len(free))[:_MEASUREMENTS_TIMED]]
    for each, size in costly + sample:
        count, batch = size * (1 if each.costly else len(free) / len(sample)), min(size, OPENINGS_PER_BLOCK)
        threads = len(left) * size / batch
        if len(each.agents) == 2:
            workload.games(each.context.judge, each.agents, 2 * count, each.opening_plies, batch, threads)
        else:
            workload.table(each.context.judge, always=True)
            workload.moves(each.agents[0], count, batch, threads, 0, "fewer positions")


def _held_keys(folder: RunFolder) -> set[str]:
    return {path.stem for name in (MATCHES_FOLDER, AUDITS_FOLDER) for path in (folder.path / name).glob("[!.]*")}


def _claim(folder: RunFolder, plan: Plan, measurements: dict[str, Measurement]) -> None:
    """The file may have grown since the folder was made, but must still ask for all that the folder holds."""
    held = _held_keys(folder)
    if unwanted := held - measurements.keys():
        raise InputError(
            f"{folder.path} already holds a different run: this file does not ask for {len(unwanted):,} of its "
            f"{len(held):,} matches and audits. Nothing was changed; choose another folder."
            + (" Each share of max_calls depends on how many share it." if plan.shares else "")
        )
    for key in held:
        if (openings := logged_openings(folder.path / MATCHES_FOLDER / key).get((0, 1), 0)) > measurements[key].size:
            raise InputError(
                f"{folder.path} already holds matches of {2 * openings:,} games. Nothing was changed; "
                "match.games must be at least that."
            )
    folder.claim({}, {})
    if not (folder.path / RESULT_FILE).exists():  # Until an extension ends, the earlier result keeps its own settings.
        _record_file(folder, plan)


def _record_file(folder: RunFolder, plan: Plan) -> None:
    folder.update({"file": plan.settings.model_dump(mode="json", exclude_unset=True)})


def _measure_all(runner: Runner, plan: Plan, measurements: dict[str, Measurement], folder: Path) -> dict[str, Measured]:
    for cell in plan.cells:
        runner.tabulate(cell.context.judge, always=plan.audited)
    runner.prepare([agent.parent for agent in plan.fine_tuned if agent.parent and agent.needs_training])
    runner.prepare(plan.agents)
    keep_models(plan.agents)
    side_by_side = min(runner.threads, len(measurements))
    inner = runner.with_threads(runner.threads // side_by_side)

    def measure(key: str) -> Measured:
        return _measure(inner, measurements[key], key, folder)

    done = {}
    with task("Measuring", len(measurements)) as advance:
        for key, measured in zip(measurements, run_blocks(measure, measurements, side_by_side), strict=True):
            done[key] = measured
            advance(1)
    return done


def _measure(runner: Runner, measurement: Measurement, key: str, folder: Path) -> Measured:
    context, agents = measurement.context, measurement.agents
    if len(agents) == 2:
        match = Match(context.judge, agents, measurement.opening_plies, context.seed)
        out = folder / MATCHES_FOLDER / key
        result, played = Contest("duel", context, match, [PAIRING], measurement.size, out).run(runner, summarise_duel)
        return Measured(result.as_dict() | {"fragilities": context.fragilities}, played.games.distinct_pairs(0))
    path = folder / AUDITS_FOLDER / f"{key}.json"
    if path.exists():
        try:
            stored = read_record(path)
            _StoredAudit.model_validate(stored)
            return Measured(stored)
        except ValueError:
            raise InputError(f"{path} is damaged. Delete it, and that audit will be made again.") from None
    audit = audit_agent(context, runner, solution_for(context.judge), agents[0], measurement.size).as_dict()
    audit["fragility"] = next(iter(context.fragilities), None)
    write_json(path, audit)
    return Measured(audit)
