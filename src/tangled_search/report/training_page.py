"""The report on a training run."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from tangled_search.core.errors import InputError
from tangled_search.core.storage.documents import read_record
from tangled_search.core.storage.files import user_path
from tangled_search.core.storage.run_folder import RUN_FILE
from tangled_search.core.units import counted, format_seconds
from tangled_search.learning.cpu_pace import CpuPace
from tangled_search.learning.driver import LOG_FILE, read_log
from tangled_search.matches.context import AgentInfo
from tangled_search.matches.match_run import stored_result
from tangled_search.nets.model_file import TrainingCost, read_model
from tangled_search.report.page import (
    CRITICAL_ERRORS_NOTE,
    Page,
    Section,
    figure_caption,
    table_caption,
    warning_lines,
    without_empty_columns,
)
from tangled_search.stats.estimates import Estimate
from tangled_search.stats.verdicts import UNCERTAIN_RATES, has_uncertain_errors
from tangled_search.studies.learning_figure import learning_curves
from tangled_search.studies.measures import OPPONENT
from tangled_search.studies.training_verdict import errors_in_table, measures_in, training_verdict, work_in_words

_MAX_MODELS_DRAWN = 6


def training_page(folder: Path, run: dict[str, Any]) -> Page:
    lines = _log(folder)
    if not lines:
        raise InputError(f"The training run in {folder} has logged nothing yet.")
    opponent, cpu_seconds = run.get("opponent", OPPONENT), run["identity"]["train"].get("cpu_seconds")
    last, planned = lines[-1], run["identity"]["train"]["games"]
    measures = measures_in(lines)
    work = work_in_words(last, "self-play game")
    lead = [
        training_verdict(measures, opponent),
        f"The training cost {work} and {format_seconds(last['cpu_seconds'])} of CPU time.",
    ]
    if planned is not None and last["games"] < planned:
        lead.append(f"This run is not finished: it is to play {counted(planned, 'game')}.")
    if cpu_seconds is not None and CpuPace(cpu_seconds).progress(TrainingCost(**last)) < 1:
        lead.append(f"This run is not finished: it is to train for {format_seconds(cpu_seconds)} of CPU time.")
    result = stored_result(folder) or {}
    if result.get("parent") and result["games"] == last["games"]:
        total = format_seconds(result["total_cpu_seconds"])
        lead.append(f"It started from {result['parent']}. With that model's training, it cost {total} of CPU time.")
    lead += warning_lines(result.get("warnings", ()))
    sections = [_curves("curves", "Learning curves", lines, opponent)]
    if measures:
        sections.append(_measures_table(measures, opponent))
    return Page(
        kind="train",
        title=f"Training {run['agent']}",
        game=run["game"],
        judge=run["judge"],
        seed=run["identity"]["train"]["seed"],
        lead=lead,
        sections=sections,
        settings=run["identity"],
    )


def curves_of_models(agents: Sequence[AgentInfo]) -> list[Section]:
    """The learning curves of agents whose training folders still exist, and have not been trained further."""
    sections: dict[Path, Section] = {}
    for agent in agents:
        if agent.model is not None and len(sections) < _MAX_MODELS_DRAWN:
            path = user_path(agent.model.path)
            with suppress(InputError, OSError):
                lines = _log(folder := path if path.is_dir() else path.parent)
                if (
                    lines
                    and read_model(folder).card.total_cost.evaluations == agent.model.evaluations
                    and folder not in sections
                ):
                    opponent = read_record(folder / RUN_FILE).get("opponent", OPPONENT)
                    sections[folder] = _curves(
                        f"curves-{len(sections) + 1}", f"How {agent.label} learned", lines, opponent
                    )
    return list(sections.values())


def _log(folder: Path) -> list[dict[str, Any]]:
    return list(read_log(folder)) if (folder / LOG_FILE).is_file() else []


def _curves(name: str, title: str, lines: list[dict[str, Any]], opponent: str) -> Section:
    if len(lines) < 2:
        return Section(name, title, "No round of training has been logged yet.", wide=True)
    caption = figure_caption(map(Estimate.elo_in, measures_in(lines)), UNCERTAIN_RATES * has_uncertain_errors(lines))
    return Section(name, title, caption, learning_curves(lines, "", opponent), wide=True)


def _measures_table(measures: list[dict[str, Any]], opponent: str) -> Section:
    rows = [["games", "CPU seconds", "mean score", f"Elo against {opponent}", "errors in critical positions"]]
    rows += [
        [
            f"{measure['games']:,}",
            f"{measure['cpu_seconds']:,.1f}",
            f"{measure['mean_score']:.1%}",
            Estimate.elo_in(measure).in_table(),
            errors_in_table(measure),
        ]
        for measure in measures
    ]
    caption = table_caption(
        map(Estimate.elo_in, measures),
        "With 95% intervals.",
        CRITICAL_ERRORS_NOTE * any("error_rate" in measure for measure in measures),
        UNCERTAIN_RATES * has_uncertain_errors(measures),
    )
    return Section("measures", "Measures", caption, table=without_empty_columns(rows), wide=True)
