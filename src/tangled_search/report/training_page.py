"""The report on a training run."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from tangled_search.core.errors import InputError
from tangled_search.core.storage.documents import read_record
from tangled_search.core.storage.files import user_path
from tangled_search.core.storage.run_folder import RUN_FILE
from tangled_search.core.units import counted, format_seconds
from tangled_search.core.version import VERSION
from tangled_search.learning.cpu_pace import CpuPace
from tangled_search.learning.driver import LOG_FILE, read_log
from tangled_search.matches.context import AgentInfo
from tangled_search.matches.match_run import stored_result
from tangled_search.nets.model_file import TrainingCost, read_model
from tangled_search.report.page import Card, Page, figure_caption, lay_out, load_result
from tangled_search.results.description import Finding, Heading, Part
from tangled_search.stats.estimates import Estimate
from tangled_search.studies.charts import learning_curves
from tangled_search.studies.measures import OPPONENT
from tangled_search.studies.train_result import (
    TrainResult,
    cost_in_words,
    describe_measures,
    measures_in,
    training_verdict,
)
from tangled_search.studies.wording import UNCERTAIN_RATES, has_uncertain_errors

_MAX_MODELS_DRAWN = 6


def training_page(folder: Path, run: dict[str, Any]) -> Page:
    lines = _log(folder)
    if not lines:
        raise InputError(f"The training run in {folder} has logged nothing yet.")
    opponent, settings, last = run.get("opponent", OPPONENT), run["identity"]["train"], lines[-1]
    parts: list[Part | Card] = [_curves("curves", "Learning curves", lines, opponent)]
    if (planned := settings["games"]) is not None and last["games"] < planned:
        parts.append(f"This run is not finished: it is to play {counted(planned, 'game')}.")
    if (seconds := settings.get("cpu_seconds")) is not None and CpuPace(seconds).progress(TrainingCost(**last)) < 1:
        parts.append(f"This run is not finished: it is to train for {format_seconds(seconds)} of CPU time.")
    result, measures = stored_result(folder) or {}, measures_in(lines)
    if result.get("games") == last["games"]:
        parts += load_result(TrainResult, result | {"measures": measures}).describe()
    else:  # The run was cut short, or is still going. Any result is from before it was lengthened.
        parts.append(Heading(f"Training of {run['agent']}", run["game"], run["judge"], settings["seed"], VERSION))
        parts += [Finding(training_verdict(measures, opponent)), cost_in_words(last)]
        parts += [f"Warning: {warning}" for warning in result.get("warnings", ())]
        parts += describe_measures(measures, opponent)
    return lay_out(parts, run["identity"])


def curves_of_models(agents: Sequence[AgentInfo]) -> list[Card]:
    """The learning curves of agents whose training folders still exist, and have not been trained further."""
    cards: dict[Path, Card] = {}
    for agent in agents:
        if agent.model is not None and len(cards) < _MAX_MODELS_DRAWN:
            path = user_path(agent.model.path)
            with suppress(InputError, OSError):
                lines = _log(folder := path if path.is_dir() else path.parent)
                if (
                    lines
                    and read_model(folder).card.total_cost.evaluations == agent.model.evaluations
                    and folder not in cards
                ):
                    opponent = read_record(folder / RUN_FILE).get("opponent", OPPONENT)
                    cards[folder] = _curves(f"curves-{len(cards) + 1}", f"How {agent.label} learned", lines, opponent)
    return list(cards.values())


def _log(folder: Path) -> list[dict[str, Any]]:
    return list(read_log(folder)) if (folder / LOG_FILE).is_file() else []


def _curves(name: str, title: str, lines: list[dict[str, Any]], opponent: str) -> Card:
    if len(lines) < 2:
        return Card(name, title, "No round of training has been logged yet.", wide=True)
    caveat = UNCERTAIN_RATES if has_uncertain_errors(lines) else ""
    caption = figure_caption(map(Estimate.elo_in, measures_in(lines)), caveat)
    return Card(name, title, caption, partial(learning_curves, lines, "", opponent), wide=True)
