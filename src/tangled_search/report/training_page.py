"""The report on a training run."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from tangled_search.arena.context import AgentInfo
from tangled_search.arena.studies.learning_figure import learning_curves
from tangled_search.arena.studies.measures import OPPONENT
from tangled_search.core.errors import InputError
from tangled_search.core.storage.documents import read_record
from tangled_search.core.storage.files import user_path
from tangled_search.core.storage.run_folder import RUN_FILE
from tangled_search.core.units import format_seconds
from tangled_search.learning.cpu_pace import CpuPace
from tangled_search.learning.driver import LOG_FILE, read_log
from tangled_search.nets.model_file import TrainingCost, read_model
from tangled_search.report.page import Page, Section, with_interval

_MAX_MODELS_DRAWN = 6


def training_page(folder: Path, run: dict[str, Any]) -> Page:
    lines = _log(folder)
    if not lines:
        raise InputError(f"The training run in {folder} has logged nothing yet.")
    opponent, cpu_seconds = run.get("opponent", OPPONENT), run["identity"]["train"].get("cpu_seconds")
    last, planned = lines[-1], run["identity"]["train"]["games"]
    lead = [
        f"{last['games']:,} self-play games, {last['evaluations']:,} leaves and "
        f"{format_seconds(last['cpu_seconds'])} of CPU time."
    ]
    if planned is not None and last["games"] < planned:
        lead.append(f"This run is not finished: it is to play {planned:,} games.")
    if cpu_seconds is not None and CpuPace(cpu_seconds).progress(TrainingCost(**last)) < 1:
        lead.append(f"This run is not finished: it is to train for {format_seconds(cpu_seconds)} of CPU time.")
    sections = [_curves("curves", "Learning curves", lines, opponent)]
    if measured := [line for line in lines if "mean_score" in line]:
        rows = [["games", "CPU seconds", f"Elo against {opponent} (95%)", "errors in critical positions (95%)"]]
        for line in measured:
            errors = with_interval(line["error_rate"], line["error_interval"], ".1%") if "error_rate" in line else "-"
            elo = with_interval(line["elo"], line["elo_interval"])
            rows.append([f"{line['games']:,}", f"{line['cpu_seconds']:,.1f}", elo, errors])
        sections.append(Section("measures", "Measures", table=rows, wide=True))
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
    """For the agents whose model is a training run that is still there, and has not been trained further since."""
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
    return Section(name, title, figure=learning_curves(lines, "", opponent), wide=True)
