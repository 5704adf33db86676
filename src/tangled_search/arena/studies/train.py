"""A training run in a folder: resumable, logged, and measured as it goes."""

import json
import math
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tangled_search.agents.learned import LearnedAgent
from tangled_search.agents.registry import AGENTS
from tangled_search.arena.context import Context, GameLike, PathLike, Result
from tangled_search.arena.studies.measures import OPPONENT, Measures, default_measure_count
from tangled_search.core.defaults import DEFAULT_GAME
from tangled_search.core.errors import InputError, require_range
from tangled_search.core.progress import notice, task
from tangled_search.core.specs import SpecLike, merge_options, parse_spec
from tangled_search.core.storage.files import user_path, write_atomically, write_json
from tangled_search.core.storage.run_folder import RESULT_FILE, RunFolder, first_difference, open_run_folder
from tangled_search.learning.learner import Learner
from tangled_search.nets.model_file import MODEL_FILE, Model

FORMAT = 1
LOG_FILE = "log.jsonl"
CHECKPOINT_FILE = "checkpoint.safetensors"
CURVES_FILE = "curves.png"
MAX_MEASURES = 1000
_SECONDS_BETWEEN_CHECKPOINTS = 5.0
_PROGRESS_STEPS = 1000
_POINTS_PER_CURVE = 2000


@dataclass(frozen=True, kw_only=True)
class TrainResult(Result):
    agent: str
    adjudicator: str  # The source of the rewards.
    settings: dict[str, Any]
    model: str  # What to give as `model=`.
    curves: str  # A picture of the losses and the measures.
    finished: bool  # False if `seconds` stopped it before its count of games.
    games: int
    seconds: float  # By the clock, in all its sittings, leaving out set-up and measuring.
    cpu_seconds: float
    evaluations: int
    costly_calls: int
    measures: list[dict[str, Any]]  # The lines of the log that hold a measure.


def train(
    agent: SpecLike,
    *,
    out: PathLike,
    seconds: float | None = None,
    games: int | None = None,
    start_from: PathLike | None = None,
    measures: int | None = None,
    game: GameLike = DEFAULT_GAME,
    judge: SpecLike | None = None,
    seed: int | None = None,
    workers: int | None = None,
) -> TrainResult:
    """Train `agent` in the folder `out`, or take up the run that is there.

    `games` and `seed` are short for the spec's `train.games` and `train.seed`. With `seconds` and no count of games,
    the run is paced by the clock. With both, it is paced by the count, and `seconds` only pauses it. `start_from`
    names a model to fine-tune. `measures` is how often it is measured, besides once at the start.
    """
    if seconds is not None and not 0 < seconds < math.inf:
        raise InputError(f"seconds must be more than 0, not {seconds}.")
    if measures is not None:
        require_range("measures", measures, 0, MAX_MEASURES)
    context = Context(game, judge, 0, workers)
    parent = None if start_from is None else Model.load(user_path(start_from), None, context.game)
    trainee, counted = _make_trainee(agent, context, {"games": games, "seed": seed}, parent)
    context.seed = trainee.settings.train.seed

    with open_run_folder(out, "train", FORMAT) as folder:
        stored = folder.stored or {}
        if seconds is None and not counted:
            seconds = stored.get("seconds")
        timed = not counted and (stored["identity"]["train"]["games"] is None if stored else seconds is not None)
        if timed:
            trainee.set_training(trainee.settings.train.model_copy(update={"games": None}))
        identity = trainee.training_identity | {"from": parent.checksum if parent else None}
        folder.require(identity)
        count = default_measure_count(context, trainee) if measures is None else measures
        measured = _measured_as(context, trainee, folder) if count else None
        learner = trainee.learner()
        if parent is not None:
            learner.start_from(parent)
        description = {"agent": trainee.label, "game": context.game.label, "judge": context.judge.label}
        folder.claim(identity, description | {"version": context.header()["version"]})
        if timed:
            folder.update({"seconds": seconds})
        if measured is not None:
            folder.update({"measured": measured})

        trainee.adopt(learner.network)
        _Run(folder, learner, Measures(context, trainee), count, seconds).go(trainee.label)
        result = _summarise(context, trainee, learner, folder)
        write_json(folder.path / RESULT_FILE, result.as_dict())
    return result


def read_log(folder: Path) -> Iterator[dict[str, Any]]:
    """The whole lines of a run's log."""
    if not (folder / LOG_FILE).exists():
        return
    with (folder / LOG_FILE).open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                if line.endswith(b"\n"):
                    yield dict(json.loads(line))
            except (ValueError, TypeError):
                raise InputError(f"{folder / LOG_FILE} is damaged at line {number}.") from None


def _measured_as(context: Context, trainee: LearnedAgent[Any], folder: RunFolder) -> dict[str, Any]:
    """What the measures depend on besides the network. If it changed, one curve would join unlike points."""
    agent = {key: value for key, value in trainee.identity.items() if key != "train"}
    measured: dict[str, Any] = json.loads(json.dumps({"agent": agent, "judge": context.judge.identity}))
    if difference := first_difference((folder.stored or {}).get("measured", measured), measured):
        raise InputError(
            f"The run in {folder.path} was measured in another way: {difference}. "
            "Give the same agent and judge, or go on with --measures 0."
        )
    return measured


def _make_trainee(
    spec: SpecLike, context: Context, flags: dict[str, int | None], parent: Model | None
) -> tuple[LearnedAgent[Any], bool]:
    """The agent, and whether it was given a count of games."""
    parsed = parse_spec(spec, "agent", AGENTS)
    kind = AGENTS[parsed.name]
    if not issubclass(kind, LearnedAgent):
        learners = ", ".join(name for name, other in AGENTS.items() if issubclass(other, LearnedAgent))
        raise InputError(f"{parsed.name} does not learn. The agents that do are: {learners}.")
    if "model" in parsed.options:
        raise InputError(f"{parsed.text!r} names a model that is already trained. To train it further, use --from.")
    asked = parsed.settings(kind.settings_class).train  # type: ignore[attr-defined]
    extra: dict[str, Any] = {key: value for key, value in flags.items() if value is not None}
    for key in extra.keys() & asked.model_fields_set:
        if getattr(asked, key) != extra[key]:
            raise InputError(f"--{key} {extra[key]} contradicts train.{key}={getattr(asked, key)} in {parsed.text!r}.")
    if parent is not None:
        # What shapes the network, and what its values mean, carry over unless the spec says otherwise.
        inherited = (kind.settings_class.shortcuts.keys() & parent.card.settings.keys()) - asked.model_fields_set
        extra |= {key: parent.card.settings[key] for key in inherited}
        network = parent.card.settings["network"]
        extra["network"] = network | asked.network.given()
        if network["name"] == "patterns":  # Its rows are learned for one image of each position.
            extra["symmetries"] = parent.card.settings["symmetries"]
            if "symmetries" in asked.model_fields_set and asked.symmetries != extra["symmetries"]:
                raise InputError("train.symmetries cannot differ from that of the patterns model to start from.")
        # The spec may give the network under either of its names.
        parsed = replace(parsed, options={key: value for key, value in parsed.options.items() if key != "network"})
    options = merge_options(parsed.options, {"train": extra})
    trainee = kind(replace(parsed, options=options).settings(kind.settings_class), context.judge, parsed.text)
    if parent is not None:
        wanted = {
            "network": trainee.settings.train.network.model_dump(),
            "heads": trainee.settings.train.heads.model_dump(),
        }
        if difference := first_difference(
            {"network": parent.card.settings["network"], "heads": parent.card.heads}, wanted
        ):
            raise InputError(f"The model to start from has another kind of network: {difference}.")
    return trainee, "games" in extra or "games" in asked.model_fields_set


class _Run:
    """Rounds of training, with the log and the checkpoint kept in step."""

    def __init__(
        self, folder: RunFolder, learner: Learner[Any], measures: Measures, measure_count: int, seconds: float | None
    ) -> None:
        self._path = folder.path
        self._learner = learner
        self._measures = measures
        self._measure_count = measure_count
        self._seconds = seconds or math.inf
        self._games: int | None = learner.settings.games
        self._unsaved: list[dict[str, Any]] = []

    def go(self, label: str) -> None:
        learner = self._learner
        if (self._path / CHECKPOINT_FILE).exists():
            self._resume()
        else:
            write_atomically(self._path / LOG_FILE, b"")
            self._note({}, measure=self._measure_count > 0)
            self._save()
        saved_at, shown = learner.cost.seconds, 0
        with task(f"Training {label}", _PROGRESS_STEPS) as advance:
            while (progress := self._progress()) < 1 and learner.cost.seconds < self._seconds:
                steps = int(_PROGRESS_STEPS * max(progress, learner.cost.seconds / self._seconds))
                advance(steps - shown)
                shown = steps
                losses = learner.play_next_round(progress)
                self._note(
                    losses, measure=int(self._progress() * self._measure_count) > int(progress * self._measure_count)
                )
                if learner.cost.seconds - saved_at >= _SECONDS_BETWEEN_CHECKPOINTS:
                    self._save()
                    saved_at = learner.cost.seconds
        self._save()

    def _progress(self) -> float:
        cost = self._learner.cost
        if self._games is None:
            return min(cost.seconds / self._seconds, 1.0)
        return cost.games / self._games if self._games else 1.0

    def _note(self, losses: dict[str, float], *, measure: bool) -> None:
        self._unsaved.append(self._learner.cost.model_dump() | losses | (self._measures.take() if measure else {}))

    def _save(self) -> None:
        """The log first: lines that are ahead of the checkpoint can be dropped, but missing ones could not be made."""
        with (self._path / LOG_FILE).open("ab") as file:
            file.writelines(json.dumps(line).encode() + b"\n" for line in self._unsaved)
            file.flush()
            os.fsync(file.fileno())
        self._unsaved.clear()
        self._learner.checkpoint().save(self._path / CHECKPOINT_FILE)
        self._learner.model().save(self._path / MODEL_FILE)

    def _resume(self) -> None:
        learner = self._learner
        try:
            learner.restore(Model.load(self._path / CHECKPOINT_FILE, learner.method, learner.game))
        except KeyError:
            raise InputError(f"{self._path / CHECKPOINT_FILE} is not a checkpoint of this run.") from None
        kept = (line for line in read_log(self._path) if line["games"] <= learner.cost.games)
        write_atomically(self._path / LOG_FILE, b"".join(json.dumps(line).encode() + b"\n" for line in kept))
        notice(f"Taking up the run in {self._path} after {learner.cost.games:,} games.")


def _summarise(context: Context, trainee: LearnedAgent[Any], learner: Learner[Any], folder: RunFolder) -> TrainResult:
    from tangled_search.learning.curves import learning_curves

    cost, planned = learner.cost, learner.settings.games
    # However long the log is, a picture needs only so many of its losses.
    stride = 1 + sum(1 for _ in read_log(folder.path)) // _POINTS_PER_CURVE
    lines = [line for row, line in enumerate(read_log(folder.path)) if row % stride == 0 or "mean_score" in line]
    learning_curves(lines, f"{trainee.label} on {context.game.label}", OPPONENT).savefig(
        folder.path / CURVES_FILE, dpi=120
    )
    return TrainResult(
        **context.header(),
        agent=trainee.label,
        adjudicator=learner.model().card.adjudicator_label,
        settings=learner.settings.stored(),
        model=str(folder.path),
        curves=str(folder.path / CURVES_FILE),
        finished=planned is None or cost.games == planned,
        games=cost.games,
        seconds=cost.seconds,
        cpu_seconds=cost.cpu_seconds,
        evaluations=cost.evaluations,
        costly_calls=cost.costly_calls,
        measures=[line for line in lines if "mean_score" in line],
    )
