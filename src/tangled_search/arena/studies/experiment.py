"""A grid of settings, each trained from several seeds and measured by matches and audits."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import BaseModel, Field, PositiveInt, Strict

from tangled_search.agents.base import Agent
from tangled_search.arena.blocks import OPENINGS_PER_BLOCK, Match
from tangled_search.arena.cluster.choice import open_runner
from tangled_search.arena.cluster.runner import Runner
from tangled_search.arena.context import Fragility, PathLike, Result
from tangled_search.arena.costs.bill import Bill
from tangled_search.arena.costs.forecast import estimable, forecast
from tangled_search.arena.exact.audit import MAX_POSITIONS, audit_agent
from tangled_search.arena.matches.contest import Contest, record_bytes
from tangled_search.arena.matches.duel import PAIRING, summarise_duel
from tangled_search.arena.matches.run_log import logged_openings
from tangled_search.arena.stats.intervals import across_seeds, estimate_elo, widened, wilson_interval
from tangled_search.arena.studies.experiment_plan import Measurement, Plan, PlannedCell
from tangled_search.arena.study_file import StudyFile
from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.progress import notice, task
from tangled_search.core.seeds import generator
from tangled_search.core.storage.documents import read_record
from tangled_search.core.storage.files import user_path, write_json
from tangled_search.core.storage.run_folder import RESULT_FILE, RunFolder, open_run_folder
from tangled_search.core.version import FIRST_VERSION, VERSION
from tangled_search.core.workers import run_blocks
from tangled_search.nets.model_file import read_model
from tangled_search.solving.solvers import solution_for

FORMAT = 1
MATCHES_FOLDER, AUDITS_FOLDER = "matches", "audits"
_MEASUREMENTS_TIMED = 60


@dataclass(frozen=True, kw_only=True)
class MatchSummary:
    """Over all seeds. Scores and Elo are `agent`'s, on the logistic scale."""

    agent: str
    opponent: str
    games: int
    wins: int
    draws: int
    losses: int
    mean_score: float
    score_interval: tuple[float, float]
    elo: float
    elo_interval: tuple[float, float]
    elo_capped: bool  # The estimate or an end of its interval is a clean sweep, given as if one game were drawn.
    by_seed: list[float]  # Mean scores.
    evaluations_per_move: float
    cpu_seconds_per_move: float
    folders: list[str]  # Each seed's duel, within the run's folder.
    published: str | None = None


@dataclass(frozen=True, kw_only=True)
class AuditSummary:
    positions: int
    error_rate: float
    error_interval: tuple[float, float]
    mean_regret: float
    by_seed: list[float]  # Error rates.


@dataclass(frozen=True, kw_only=True)
class TrainingSummary:
    """The mean of one seed's training, with any pre-training."""

    games: float
    evaluations: float
    positions: float  # Learned from.
    cpu_seconds: float
    costly_calls: float
    calls_by_seed: list[int]
    # What each seed took from its allowance, paid for or stored, and how many of those answers changed a result.
    answers_by_seed: list[int]
    overturned_by_seed: list[int]


@dataclass(frozen=True, kw_only=True)
class Cell:
    label: str
    settings: dict[str, Any]  # Its value on each axis of the grid.
    agent: str
    game: str
    judge: str
    training: TrainingSummary | None
    costly_calls: int  # Of its agent's adjudicator, in this command. Equal adjudicators share one count.
    matches: list[MatchSummary]
    audit: AuditSummary | None


@dataclass(frozen=True, kw_only=True)
class ExperimentResult(Result):
    """`game` and `judge` are the first cell's."""

    title: str | None
    notes: list[str]
    seeds: list[int]
    cells: list[Cell]
    comparisons: list[MatchSummary]


class _Measured(NamedTuple):
    result: dict[str, Any]  # The JSON of a duel or an audit.
    pairs: tuple[Array, Array, Array] | None = None  # A match's distinct pairs: their moves, scores and counts.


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
    plan = Plan(StudyFile(user_path(file)), workers)
    audits = [plan.audits(cell) if plan.audited else [] for cell in plan.cells]
    matches = [[plan.matches(cell, opponent) for opponent in cell.opponents] for cell in plan.cells]
    comparisons = [plan.matches(first, second.agents) for first, second, _ in plan.comparisons]
    context = plan.cells[0].context
    stored = None if out is None else RunFolder(user_path(out), "experiment", FORMAT)
    made_by = VERSION if stored is None else stored.made_by
    for agent in plan.agents:
        agent.keep_defaults_of(made_by)
    shares, races = plan.share_caps(divide=made_by != FIRST_VERSION)  # Which kept each cap whole.
    for line in shares:
        notice(line)
    measurements: dict[str, Measurement] = {}
    for measurement in chain(*audits, *chain(*matches), *comparisons):
        measurements.setdefault(measurement.key, measurement)
    forecast(context, lambda bill: _itemise(bill, plan, measurements, stored.path if stored else None))
    with ExitStack() as stack:
        runner = stack.enter_context(open_runner(cluster, context.workers))
        folder = None if out is None else stack.enter_context(open_run_folder(out, "experiment", FORMAT))
        if folder is not None:
            _claim(folder, plan, measurements)
        done = _measure_all(runner, plan, measurements, None if folder is None else folder.path)
        warnings = races + pooled_warnings(each.result for each in done.values())
        header = context.header()
        header["seed"], header["warnings"] = plan.settings.seed, warnings
        result = ExperimentResult(
            **header,
            title=plan.settings.title,
            notes=plan.settings.notes,
            seeds=list(range(plan.settings.seed, plan.settings.seed + plan.settings.seeds)),
            cells=[_cell(*row, done) for row in zip(plan.cells, audits, matches, strict=True)],
            comparisons=[
                _match_summary(first.label, second.label, named, done, settings.published)
                for (first, second, settings), named in zip(plan.comparisons, comparisons, strict=True)
            ],
        )
        if folder is not None:
            _record_file(folder, plan)
            write_json(folder.path / RESULT_FILE, result.as_dict())
    return result


def _itemise(bill: Bill, plan: Plan, measurements: dict[str, Measurement], folder: Path | None) -> None:
    """Of a large grid, a sample stands for all the measurements that make no costly calls."""
    bill.trainings(plan.agents)
    left = []
    for key, each in measurements.items():
        done = 0
        if len(each.agents) == 2:
            bill.record_bytes += 2 * each.size * record_bytes(each.context.game)
            done = logged_openings(folder / MATCHES_FOLDER / key).get((0, 1), 0) if folder else 0
        elif folder and (folder / AUDITS_FOLDER / f"{key}.json").exists():
            done = each.size
        left += [(each, each.size - done)] * (each.size > done)
    costly, free = ([row for row in left if row[0].costly == wanted] for wanted in (True, False))
    sample = [free[place] for place in generator("sample").permutation(len(free))[:_MEASUREMENTS_TIMED]]
    for each, size in costly + sample:
        count, batch = size * (1 if each.costly else len(free) / len(sample)), min(size, OPENINGS_PER_BLOCK)
        threads = len(left) * size / batch
        if len(each.agents) == 2:
            bill.games(each.context.judge, each.agents, 2 * count, each.opening_plies, batch, threads)
        else:
            bill.table(each.context.judge, always=True)
            bill.moves(each.agents[0], count, batch, threads, 0, "fewer positions")


def _claim(folder: RunFolder, plan: Plan, measurements: dict[str, Measurement]) -> None:
    """The file may have grown since the folder was made, but must still ask for all that it holds."""
    held = {path.stem for name in (MATCHES_FOLDER, AUDITS_FOLDER) for path in (folder.path / name).glob("[!.]*")}
    if strangers := held - measurements.keys():
        raise InputError(
            f"{folder.path} already holds a different run: this file does not ask for {len(strangers):,} of its "
            f"{len(held):,} matches and audits. Nothing was changed; choose another folder."
            + (" Each share of max_calls depends on how many share it." if plan.divides_caps else "")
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


def _measure_all(
    runner: Runner, plan: Plan, measurements: dict[str, Measurement], folder: Path | None
) -> dict[str, _Measured]:
    for cell in plan.cells:
        runner.tabulate(cell.context.judge, always=plan.audited)
    runner.prepare([agent.parent for agent in plan.fine_tuned if agent.parent and agent.needs_training])
    runner.prepare(plan.agents)
    side_by_side = min(runner.threads, len(measurements))
    inner = runner.with_threads(runner.threads // side_by_side)

    def measure(key: str) -> _Measured:
        return _measure(inner, measurements[key], key, folder)

    done = {}
    with task("Measuring", len(measurements)) as advance:
        for key, measured in zip(measurements, run_blocks(measure, measurements, side_by_side), strict=True):
            done[key] = measured
            advance(1)
    return done


def _measure(runner: Runner, measurement: Measurement, key: str, folder: Path | None) -> _Measured:
    context, agents = measurement.context, measurement.agents
    if len(agents) == 2:
        match = Match(context.judge, agents, measurement.opening_plies, context.seed)
        out = None if folder is None else folder / MATCHES_FOLDER / key
        result, played = Contest("duel", context, match, [PAIRING], measurement.size, out).run(runner, summarise_duel)
        return _Measured(result.as_dict() | {"fragilities": context.fragilities}, played.games.distinct_pairs(0))
    path = None if folder is None else folder / AUDITS_FOLDER / f"{key}.json"
    if path is not None and path.exists():
        try:
            stored = read_record(path)
            _StoredAudit.model_validate(stored)
            return _Measured(stored)
        except ValueError:
            raise InputError(f"{path} is damaged. Delete it, and that audit will be made again.") from None
    audit = audit_agent(context, runner, solution_for(context.judge), agents[0], measurement.size).as_dict()
    audit["fragility"] = next(iter(context.fragilities), None)
    if path is not None:
        write_json(path, audit)
    return _Measured(audit)


def pooled_warnings(results: Iterable[dict[str, Any]]) -> list[str]:
    """The distinct warnings of many measurements, keeping only the worst of those that differ in their counts."""
    texts: dict[str, None] = {}
    groups: defaultdict[tuple[str, str], list[Fragility]] = defaultdict(list)
    for result in results:
        fragilities = [Fragility(*each) for each in result.get("fragilities", [result.get("fragility")]) if each]
        texts |= dict.fromkeys(text for text in result["warnings"] if text not in map(str, fragilities))
        for fragility in fragilities:
            groups[fragility.what, fragility.judge].append(fragility)
    for alike in groups.values():
        worst = max(alike, key=lambda each: each.uncertain / each.total)
        texts[f"{worst}" + (f" That is the worst of {len(alike)} such measurements." if alike[1:] else "")] = None
    return list(texts)


def _cell(
    cell: PlannedCell, audits: list[Measurement], matches: list[list[Measurement]], done: dict[str, _Measured]
) -> Cell:
    return Cell(
        label=cell.label,
        settings=cell.settings,
        agent=cell.agents[0].spec,
        game=cell.context.game.label,
        judge=cell.context.judge.label,
        training=_training_summary(cell.agents),
        costly_calls=cell.agents[0].referee.usage.get("calls", 0),
        matches=[
            _match_summary(cell.label, opponent[0].label, seeds, done, None)
            for opponent, seeds in zip(cell.opponents, matches, strict=True)
        ],
        audit=_audit_summary([done[audit.key].result for audit in audits]) if audits else None,
    )


def _training_summary(agents: list[Agent[Any]]) -> TrainingSummary | None:
    costs = [read_model(user_path(agent.model_source.path)).card.total_cost for agent in agents if agent.model_source]
    if not costs:
        return None
    names = ("games", "evaluations", "positions", "cpu_seconds", "costly_calls")
    return TrainingSummary(
        **{name: fmean(getattr(cost, name) for cost in costs) for name in names},
        calls_by_seed=[cost.costly_calls for cost in costs],
        answers_by_seed=[cost.costly_answers for cost in costs],
        overturned_by_seed=[cost.overturned for cost in costs],
    )


def _audit_summary(audits: list[dict[str, Any]]) -> AuditSummary:
    rates, positions = [audit["error_rate"] for audit in audits], sum(audit["positions"] for audit in audits)
    return AuditSummary(
        positions=positions,
        error_rate=fmean(rates),
        error_interval=across_seeds(rates, wilson_interval(fmean(rates), positions)),
        mean_regret=fmean(audit["mean_regret"] for audit in audits),
        by_seed=rates,
    )


def _match_summary(
    agent: str, opponent: str, seeds: list[Measurement], done: dict[str, _Measured], published: str | None
) -> MatchSummary:
    keys = [measurement.key for measurement in seeds]
    duels = [done[key].result for key in keys]
    lines, scores, weights = map(np.concatenate, zip(*(done[key].pairs or () for key in keys), strict=True))
    _, first, repeats = np.unique(lines, return_index=True, return_inverse=True)  # Seeds can repeat each other's games.
    pooled = estimate_elo(scores[first], np.bincount(repeats, weights))
    by_seed = [duel["mean_score"] for duel in duels]
    counts = {key: sum(duel[key] for duel in duels) for key in ("games", "wins", "draws", "losses")}
    pooled = widened(pooled, by_seed, counts["games"])
    (low, high), least = pooled.score_interval, 0.5 / counts["games"]
    sides = [duel["agents"][0] for duel in duels]
    moves = max(sum(side["moves"] for side in sides), 1)
    return MatchSummary(
        agent=agent,
        opponent=opponent,
        **counts,
        mean_score=pooled.mean_score,
        score_interval=(low, high),
        elo=pooled.elo,
        elo_interval=pooled.interval,
        elo_capped=low < least or high > 1 - least,
        by_seed=by_seed,
        evaluations_per_move=sum(side["evaluations"] for side in sides) / moves,
        cpu_seconds_per_move=sum(side["cpu_seconds"] for side in sides) / moves,
        folders=[f"{MATCHES_FOLDER}/{key}" for key in keys],
        published=published,
    )
