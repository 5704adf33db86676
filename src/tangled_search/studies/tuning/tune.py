"""Tune several methods for the same CPU time each, in the order in which things happen."""

import re
from collections.abc import Sequence
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from tangled_search.agents.base import Agent
from tangled_search.agents.given_game import game_for
from tangled_search.agents.learned import has_training
from tangled_search.agents.registry import AgentLike, labels_of
from tangled_search.core.defaults import TUNE_GAMES, TUNE_SEEDS, TUNE_TRAININGS
from tangled_search.core.errors import InputError, require_range
from tangled_search.core.seeds import MAX_SEED
from tangled_search.core.specs import SpecLike
from tangled_search.core.storage.cache import entry_folder, locked
from tangled_search.core.storage.files import user_path, write_atomically
from tangled_search.core.storage.run_folder import RUN_FILE, RunFolder
from tangled_search.core.units import counted, format_seconds
from tangled_search.core.version import VERSION
from tangled_search.matches.allowances import Spenders
from tangled_search.matches.context import Context, GameLike, PathLike
from tangled_search.matches.executor import open_executor
from tangled_search.matches.match import PAIRING, Match, plan_match
from tangled_search.matches.run import Run, choices_of_run
from tangled_search.solving.solution import Solution
from tangled_search.solving.solvers import available_solution, solution_for
from tangled_search.studies.cells import MAX_SEEDS
from tangled_search.studies.costs.work import ToPlay, ToSpend, Work, WorkItem
from tangled_search.studies.exact.mistakes import critical_positions
from tangled_search.studies.staged import Stages, staged
from tangled_search.studies.train import TrainingSeconds
from tangled_search.studies.tuning.attempts import CHECK_FOLDER, UNTUNED, Objective, Trial, read_attempts
from tangled_search.studies.tuning.check import check_best
from tangled_search.studies.tuning.measuring import Bench
from tangled_search.studies.tuning.method import Method
from tangled_search.studies.tuning.proposals import RANDOM_TRIALS, Proposer
from tangled_search.studies.tuning.result import TuneResult, attempt_rows, key_rows, method_row
from tangled_search.studies.tuning.schedule import Schedule
from tangled_search.studies.tuning.space import SpaceLike, spaces_of
from tangled_search.studies.tuning.trying import TUNING_ADVICE, Tuning, try_all

MAX_METHODS = 32
MAX_TRAININGS = 500  # Rating a pool takes time that grows with the cube of its size.
_TIME_TOLERANCE = 0.025  # So that any two methods are within 5%.
_LEAST_TRAIN_SECONDS = 1.0  # By default, where there is time for several such trainings.


@staged
def tune(
    agents: Sequence[AgentLike],
    *,
    cpu_seconds: TrainingSeconds,
    train_seconds: TrainingSeconds | None = None,
    space: SpaceLike | None = None,
    seeds: Annotated[int, Field(ge=2, le=MAX_SEEDS)] = TUNE_SEEDS,
    games: int = TUNE_GAMES,
    opening_plies: int | None = None,
    game: GameLike | None = None,
    judge: SpecLike | None = None,
    seed: int = 0,
    workers: int | None = None,
    cluster: str | None = None,
    out: PathLike | None = None,
) -> Stages[TuneResult]:
    """Give each agent `cpu_seconds` of tuning, and write an agent file with its best settings.

    `train_seconds` is the length of one full training (a sixtieth of `cpu_seconds`), and `space` is a TOML file or a
    mapping that changes the ranges. The best trial is then checked against the untuned agent, in `games` games between
    models from `seeds` fresh seeds. With no `out`, the run is kept in the cache.
    """
    # Resolve: every agent and every range is checked.
    specs, choices = [agents] if isinstance(agents, str) else agents, choices_of_run(out)
    require_range("The number of agents", len(specs), 1, MAX_METHODS)
    context = Context(game_for(game, specs, choices), judge, seed, workers)
    require_range("seed + seeds", context.seed + seeds, 1, MAX_SEED)
    if context.judge.spending is not None:
        raise InputError(f"The judge {context.judge.label} makes costly calls. Tune with sa, or a saved fit.")
    length = _train_seconds(cpu_seconds, train_seconds)
    methods = [Method(*each, context.judge, choices, length) for each in zip(specs, labels_of(specs), strict=True)]
    spaces, untuned = spaces_of(methods, space), [method.untuned for method in methods]
    sizes: dict[str, Any] = {"games": games, "seeds": seeds, "opening_plies": opening_plies}
    checks = [plan_match(context, [agent, agent], [PAIRING], **sizes) for agent in untuned]
    times: dict[str, Any] = {"cpu_seconds": cpu_seconds, "train_seconds": length}
    identity = checks[0].identity | times | {"agents": [agent.identity for agent in untuned], "seeds": seeds}
    identity["spaces"] = [{key: str(found) for key, found in each.items()} for each in spaces]
    run = Run("tune", _cached_path(untuned, identity) if out is None else user_path(out), untuned, Spenders([], []))
    run.read().require(identity)
    folders = [run.path / f"method-{number}" for number in range(1, len(methods) + 1)]

    # Announce the work, if it is long. A dry run ends here.
    parts = zip(methods, checks, folders, strict=True)
    yield Work(context, [item for part in parts for item in _work(*part, cpu_seconds, seeds)])

    with locked(run.path) if out is None else nullcontext(), run.open() as folder:
        with open_executor(cluster, context.workers) as executor:
            # Tabulate, and choose the objective.
            rewards = [referee for agent in untuned if has_training(agent) for referee in agent.rewards if referee]
            executor.tabulate([context.judge, *(agent.referee for agent in untuned), *rewards])
            solution = _solution(context, untuned, folder)
            objective: Objective = "ratings" if solution is None else "errors"
            described = {"game": context.game.label, "judge": context.judge.label, "objective": objective}
            records = [{"spec": agent.spec, "settings": agent.identity} for agent in untuned]
            folder.claim(identity, described | {"agents": records})

            # Try. Each attempt is kept as it ends.
            tunings = []
            for method, ranges, path, name in zip(methods, spaces, folders, _file_names(methods), strict=True):
                proposer = Proposer(ranges, method.start)
                schedule = Schedule(proposer, read_attempts(path), objective=objective, seed=context.seed, **times)
                bench = Bench(context, method, executor, path, checks[0].openings.plies, solution)
                tunings.append(Tuning(method, ranges, schedule, bench, path, run.path / name))
            tunings = try_all(tunings, folder, executor.threads)

        # Check each best trial, and write the agent files.
        where = {"game": context.game, "judge": judge, "seed": context.seed, "workers": workers, "cluster": cluster}
        where["positions"] = 0 if solution is None else None
        outcomes = []
        for tuning in tunings:
            outcomes.append(check_best(tuning, len(tunings), **sizes, **where))
            context.warnings += [*_warnings(tuning, cpu_seconds), *outcomes[-1].warnings]
            _write_file(context, tuning, outcomes[-1].trial, cpu_seconds)

        # Summarise.
        result = TuneResult(
            **context.header(),
            **times,
            objective=objective,
            seeds=list(range(context.seed, context.seed + seeds)),
            methods=list(map(method_row, tunings, outcomes)),
            keys=list(chain(*map(key_rows, tunings, outcomes))),
            attempts=list(chain(*map(attempt_rows, tunings))),
            folder=str(run.path),
            verdict=" ".join(each.verdict for each in outcomes),
        )
        return folder.finish(result)


def _train_seconds(cpu_seconds: float, asked: float | None) -> float:
    if asked is None:
        return float(f"{max(cpu_seconds / TUNE_TRAININGS, min(_LEAST_TRAIN_SECONDS, cpu_seconds / 10)):.3g}")
    if not 2 <= cpu_seconds / asked <= MAX_TRAININGS:
        raise InputError(
            f"cpu_seconds must be from 2 to {MAX_TRAININGS} times train_seconds, not {cpu_seconds / asked:.3g} times."
        )
    return asked


def _cached_path(agents: Sequence[Agent[Any]], identity: dict[str, Any]) -> Path:
    """A cached model's name has a hash of the training code, so a tuning that other code ran is never reused."""
    code = [agent.cached_model.path.parent.name for agent in agents if has_training(agent)]
    return entry_folder("tunings", identity | {"code": code, "version": VERSION})


def _work(method: Method, check: Match, folder: Path, cpu_seconds: float, seeds: int) -> list[WorkItem]:
    left = max(cpu_seconds - sum(each.cpu_seconds for each in read_attempts(folder)), 0)
    if method.learns and not (folder / CHECK_FOLDER / RUN_FILE).exists():
        left += 2 * seeds * method.train_seconds
    return [ToSpend(f"tuning {method.label}", left, TUNING_ADVICE), ToPlay(check, folder / CHECK_FOLDER)]


def _file_names(methods: Sequence[Method]) -> list[str]:
    """A label such as alphazero:train.reuse=2 makes a poor name for a file, so only its first word is used."""
    words = [re.findall(r"[a-z][\w-]{0,39}", _short_name(each).lower(), re.ASCII)[0] for each in methods]
    return [f"{word}{f'.{place + 1}' if words.count(word) > 1 else ''}.toml" for place, word in enumerate(words)]


def _short_name(method: Method) -> str:
    agent = method.untuned
    own = agent.own_class.__name__ if agent.own_class else getattr(agent.settings, "rule_name", None)
    return (
        f"{'' if method.label.startswith(agent.spec) else method.label} {(own or agent.name).rpartition('.')[2]} agent"
    )


def _solution(context: Context, agents: Sequence[Agent[Any]], folder: RunFolder) -> Solution | None:
    """Where errors can be counted. A game may be solved later, but a run keeps the objective with which it began."""
    if folder.stored is not None:
        return solution_for(context.judge) if folder.stored.get("objective") == "errors" else None
    solution = available_solution(context.judge) if all(agent.referee.instant for agent in agents) else None
    return solution if solution is not None and len(critical_positions(solution, 1, context.seed)) else None


def _write_file(context: Context, tuning: Tuning, kept: Trial, cpu_seconds: float) -> None:
    """The file sets no limit that the spec left open, so a duel or a race can still give it equal time."""
    method = tuning.method
    trainings = f", with trainings of {format_seconds(method.train_seconds)}" if method.learns else ""
    comment = f"Tuned on {context.game.label} for {format_seconds(cpu_seconds)} of CPU time{trainings}."
    budget = {"budget": tuning.budget} if "budget" in method.given and tuning.budget else {}
    tuned, untuned = (method.file_bytes(each, comment) for each in (dict(tuning.schedule.best) | budget, {}))
    if tuning.file.exists() and tuning.file.read_bytes() not in (tuned, untuned):
        context.warnings.append(f"{tuning.file.name} has been edited, so it was left as it is.")
    else:
        write_atomically(tuning.file, untuned if kept == UNTUNED else tuned)


def _warnings(tuning: Tuning, cpu_seconds: float) -> list[str]:
    label, schedule = tuning.method.label, tuning.schedule
    warnings = []
    if abs(schedule.spent / cpu_seconds - 1) > _TIME_TOLERANCE:
        cause = "its trainings or games are too long for so short a tuning" if schedule.left < 0 else "too much failed"
        warnings.append(f"{label} was tuned for {format_seconds(schedule.spent)}, since {cause}.")
    if schedule.is_flawless:
        warnings.append(f"{label} made no errors untuned. Tune it on a larger game, or with a smaller budget.")
    if failures := [each.failure for each in schedule.attempts if each.failure]:
        warnings.append(f"{counted(len(failures), 'attempt')} of {label} failed. The first: {failures[0]}")
    if (count := len(schedule.standings["short"].players)) <= RANDOM_TRIALS:
        warnings.append(
            f"{label} had time for only {counted(count, 'short attempt')}, so its trials were drawn at random. "
            "Give it more CPU seconds, or shorter trainings."
        )
    return warnings
