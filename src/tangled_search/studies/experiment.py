"""A grid of settings, each trained from several seeds and measured by matches, audits and a pool."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tangled_search.agents.choices import NO_CHOICES
from tangled_search.agents.learned import has_training
from tangled_search.core.errors import InputError
from tangled_search.core.storage.files import user_path
from tangled_search.core.storage.run_folder import RESULT_FILE, RunFolder, first_difference
from tangled_search.core.version import VERSION
from tangled_search.games.referee import Referee
from tangled_search.matches.context import PathLike
from tangled_search.matches.executor import open_executor
from tangled_search.matches.match import PAIRING
from tangled_search.matches.run import Run, choices_of_run
from tangled_search.matches.run_log import logged_openings
from tangled_search.studies.experiment_file import ExperimentGrid
from tangled_search.studies.experiment_result import ExperimentResult
from tangled_search.studies.experiment_summary import summarise_experiment
from tangled_search.studies.staged import Stages, staged
from tangled_search.studies.study import (
    AUDITS_FOLDER,
    MATCHES_FOLDER,
    Study,
    run_study,
    with_caps_shared,
    work_of_study,
)
from tangled_search.studies.study_file import StudyFile


@staged
def experiment(
    file: PathLike, *, workers: int | None = None, cluster: str | None = None, out: PathLike | None = None
) -> Stages[ExperimentResult]:
    """Run the grid in a TOML file. `out` keeps every match and audit, so that the run can be resumed or extended."""
    source = StudyFile(user_path(file))
    found = None if out is None else RunFolder(user_path(out), "experiment")
    stored, held = ({}, set[str]()) if found is None else (found.stored or {}, _held_keys(found))
    choices, grids = choices_of_run(out), []
    if "file" in stored and stored["file"].get("train_scale", 1) != source.table.get("train_scale", 1):
        choices = replace(choices, recorded=NO_CHOICES.recorded)  # Its recorded lengths are not what is asked for.

    def make_study(shares: Mapping[Referee, int]) -> Study:
        grids.append(ExperimentGrid(source, workers, choices, shares, held))
        return grids[-1].study()

    study = with_caps_shared(make_study, with_games=True) if stored.get("shares_caps", True) else make_study({})
    grid, spenders = grids[-1], study.spenders()
    warnings = spenders.check() + _mixed_defaults(study, stored)
    if grid.settings.max_calls is not None:
        with source.at("max_calls"):
            spenders.require_within(grid.settings.max_calls)
    if study.keep and out is None:
        raise InputError(f"{source.path}, keep: Checkpoints are kept in the run's folder, so give one with --out.")
    sizes, pool = {key: each.size for key, each in study.measurements.items()}, study.pool and study.pool.identity
    run = Run("experiment", out, study.agents, spenders, [sizes, pool, grid.settings.seeds])
    _require_all_that_is_held(run.read(), study, pool, shares_caps=len(grids) > 1)
    yield work_of_study(study, run)

    with open_executor(cluster, study.context.workers) as executor, run.open() as folder:
        _require_all_that_is_held(folder, study, pool, shares_caps=len(grids) > 1)
        folder.claim({"keep": study.keep or None}, {})
        folder.update({"pool": pool, "seeds": grid.settings.seeds})
        described = {"file": grid.settings.model_dump(mode="json", exclude_unset=True)}
        if not (folder.path / RESULT_FILE).exists():  # Until an extension ends, the earlier result keeps its settings.
            folder.update(described)
        measured, evidence = run_study(study, executor, run)
        result = summarise_experiment(grid, study, measured, evidence, warnings)
        folder.update(described)
        return folder.finish(result)


def _held_keys(folder: RunFolder) -> set[str]:
    return {path.stem for name in (MATCHES_FOLDER, AUDITS_FOLDER) for path in (folder.path / name).glob("[!.]*")}


def _mixed_defaults(study: Study, stored: dict[str, Any]) -> list[str]:
    """A warning if another version began the run, and recorded the settings of some learners and not of others."""
    learners = [cell.agents[0] for cell in study.cells if has_training(cell.agents[0])]
    new = [agent.label for agent in learners if agent.choices.recorded(agent.spec, agent.game) is None]
    if not 0 < len(new) < len(learners):
        return []
    return [
        f"Version {stored['version']} began this run, and recorded no settings for {', '.join(new)}. Those cells have "
        f"the defaults of version {VERSION}, which may differ."
    ]


def _require_all_that_is_held(folder: RunFolder, study: Study, pool: Any, *, shares_caps: bool) -> None:
    """The file may have grown since the folder was made, but must still ask for all that the folder holds."""
    held, different = _held_keys(folder), f"{folder.path} already holds a different run:"
    advice = "Nothing was changed; choose another folder."
    if shares_caps:
        advice += " Each share of max_calls depends on how many share it."
    if unwanted := held - study.measurements.keys():
        raise InputError(
            f"{different} this file does not ask for {len(unwanted):,} of its {len(held):,} matches and audits. "
            + advice
        )
    folder.require({"keep": study.keep or None})
    had_pool = (folder.stored or {}).get("pool")
    if had_pool and study.pool is not None:
        study.pool.require_held_seeds(folder)
    if had_pool and (difference := first_difference(had_pool, json.loads(json.dumps(pool)), "pool")):
        raise InputError(f"{different} {difference}. {advice}")
    for key in held:
        openings = logged_openings(folder.path / MATCHES_FOLDER / key).get(PAIRING, 0)
        if openings > study.measurements[key].size:
            raise InputError(
                f"{folder.path} already holds matches of {2 * openings:,} games. Nothing was changed; "
                "match.games must be at least that."
            )
