"""A training run in a folder: resumable, logged, and measured as it goes."""

import json
import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tangled_search.agents.base import prepare
from tangled_search.agents.learned import LearnedAgent
from tangled_search.agents.registry import AGENTS, AgentLike, find_agent, make_agent, parse_agent
from tangled_search.arena.cluster.choice import open_runner
from tangled_search.arena.context import Context, GameLike, PathLike, Result
from tangled_search.arena.costs.bill import Bill
from tangled_search.arena.costs.forecast import estimable, forecast
from tangled_search.arena.studies.measures import OPENINGS, OPPONENT, Measures, default_measure_count
from tangled_search.core.defaults import DEFAULT_GAME
from tangled_search.core.errors import InputError, require_range
from tangled_search.core.progress import notice
from tangled_search.core.specs import Spec, SpecLike, merge_options
from tangled_search.core.storage.documents import blaming_damage
from tangled_search.core.storage.files import user_path, write_json
from tangled_search.core.storage.run_folder import RESULT_FILE, RUN_FILE, RunFolder, first_difference, open_run_folder
from tangled_search.learning.driver import Driver, read_log, require_checkpoint
from tangled_search.learning.settings import UNSPREAD
from tangled_search.learning.training import Training
from tangled_search.nets.model_file import Model
from tangled_search.nets.settings import NetworkSettings

FORMAT = 1
CURVES_FILE = "curves.png"
MAX_MEASURES = 1000
MAX_SECONDS = 10**12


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


@estimable
def train(
    agent: AgentLike,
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
    cluster: str | None = None,
) -> TrainResult:
    """Train `agent` in the folder `out`, or take up the run that is there.

    `games` and `seed` are short for the spec's `train.games` and `train.seed`. With `seconds` and no count of games,
    the run is paced by the clock. With both, it is paced by the count, and `seconds` only pauses it. `start_from`
    names a model to fine-tune. `measures` is how often it is measured, besides once at the start. Self-play
    is spread over the `workers` or the `cluster`, which never changes the model.
    """
    if seconds is not None and not 0 < seconds <= MAX_SECONDS:
        raise InputError(f"seconds must be more than 0 and at most {MAX_SECONDS:,}, not {seconds}.")
    if measures is not None:
        require_range("measures", measures, 0, MAX_MEASURES)
    context = Context(game, judge, 0, workers)
    parent = None if start_from is None else Model.load(user_path(start_from), None, context.game)
    trainee, counted = _make_trainee(agent, context, {"games": games, "seed": seed}, parent)
    context.seed = trainee.settings.train.seed

    found = RunFolder(user_path(out), "train", FORMAT)
    trainee.keep_defaults_of(found.made_by)
    stored = found.stored or {}
    with blaming_damage(found.path / RUN_FILE):
        if seconds is None and not counted and stored.get("seconds") is not None:
            seconds = stored["seconds"] + 0.0
        timed = not counted and (stored["identity"]["train"]["games"] is None if stored else seconds is not None)
        if timed and not 0 < (seconds or 0) <= MAX_SECONDS:
            raise ValueError("it gives neither games nor seconds")
    if timed:
        trainee.set_training(trainee.settings.train.model_copy(update={"games": None}))
    identity: dict[str, Any] = trainee.training_identity | {"from": parent.checksum if parent else None}
    identity["train"] = UNSPREAD | identity["train"]
    _require_same_run(found, identity)
    require_checkpoint(found.path)
    if (found.path / RESULT_FILE).exists() and not any(read_log(found.path)):
        raise InputError(
            f"The run in {found.path} has lost its log, so going on would empty its measures and its curves. Nothing "
            f"was changed. To go on all the same, move its {RESULT_FILE} away."
        )
    count = default_measure_count(context, trainee) if measures is None else measures
    measured = _measured_as(context, trainee, found) if count else None
    forecast(context, lambda bill: _itemise(bill, context, trainee, found.path, seconds, count))

    with open_runner(cluster, context.workers) as runner, open_run_folder(out, "train", FORMAT) as folder:
        _require_same_run(folder, identity)
        training = trainee.training()
        if parent is not None:
            training.start_from(parent)
        description = {"agent": trainee.label, "game": context.game.label, "judge": context.judge.label}
        folder.claim(identity, description)
        if timed:
            folder.update({"seconds": seconds})
        if measured is not None:
            folder.update({"measured": measured})

        trainee.adopt(training.state.network)
        prepare(trainee)
        if not stored and runner.cores > (most := training.settings.blocks * (training.settings.lag + 1)):
            notice(f"Only {most} of the workers can be busy at once. A larger train.blocks would use more.")
        with runner.spread(trainee, training):
            Driver(folder.path, training, seconds, Measures(context, trainee).take, count).go(trainee.label)
        result = _summarise(context, trainee, training, folder)
        write_json(folder.path / RESULT_FILE, result.as_dict())
    return result


def _require_same_run(folder: RunFolder, identity: dict[str, Any]) -> None:
    """A training's folder spells out the keys that other records, and the folders of version 0.1.0, omit."""
    if folder.stored is not None:
        with blaming_damage(folder.path / RUN_FILE):
            folder.stored["identity"]["train"] = UNSPREAD | folder.stored["identity"]["train"]
    folder.require(identity)


def _itemise(
    bill: Bill, context: Context, trainee: LearnedAgent[Any], folder: Path, seconds: float | None, measures: int
) -> None:
    last, planned = [{"games": 0}, *read_log(folder)][-1], trainee.settings.train.games
    games = math.inf if planned is None else max(planned - last["games"], 0)
    bill.training(trainee, games, max((seconds or math.inf) - last.get("seconds", 0), 0))
    if measures and games:
        agents, plies = [trainee, make_agent(OPPONENT, context.judge)], context.game.opening_plies
        bill.games(context.judge, agents, 2 * OPENINGS * (measures + 1), plies, OPENINGS, 1, "fewer measures")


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
    spec: AgentLike, context: Context, flags: dict[str, int | None], parent: Model | None
) -> tuple[LearnedAgent[Any], bool]:
    """The agent, and whether it was given a count of games."""
    kind, settings_class, parsed = find_agent(parse_agent(spec))
    if not issubclass(kind, LearnedAgent):
        learners = ", ".join(name for name, other in AGENTS.items() if issubclass(other, LearnedAgent))
        raise InputError(f"{parsed.text} does not learn. The agents that do are: {learners}, and any Learner.")
    if "model" in parsed.options:
        raise InputError(f"{parsed.text!r} names a model that is already trained. To train it further, use --from.")
    settings: Any = parsed.settings(settings_class)
    asked = settings.train
    extra: dict[str, Any] = {key: value for key, value in flags.items() if value is not None}
    for key in extra.keys() & asked.model_fields_set:
        if getattr(asked, key) != extra[key]:
            raise InputError(f"--{key} {extra[key]} contradicts train.{key}={getattr(asked, key)} in {parsed.text!r}.")
    if parent is not None:
        # What shapes the network, and what its values mean, carry over unless the spec says otherwise.
        inherited = (settings_class.shortcuts.keys() & parent.card.settings.keys()) - asked.model_fields_set
        extra |= {key: parent.card.settings[key] for key in inherited}
        network = parent.card.settings["network"]
        extra["network"] = network | asked.network.given()
        stored = Spec("network", network).settings(NetworkSettings)
        stored.require_consent(asked.network, "The model to start from")
        for key in stored.kind().inherited_keys:
            extra[key] = parent.card.settings[key]
            if key in asked.model_fields_set and getattr(asked, key) != extra[key]:
                raise InputError(f"train.{key} cannot differ from that of the {network['name']} model to start from.")
        # The spec may give the network under either of its names.
        parsed = replace(parsed, options={key: value for key, value in parsed.options.items() if key != "network"})
    options = merge_options(parsed.options, {"train": extra})
    trainee = kind(replace(parsed, options=options).settings(settings_class), context.judge, parsed.text)
    if parent is not None:
        wanted = {
            "network": trainee.settings.train.network.model_dump(),
            "heads": trainee.settings.train.heads._asdict(),
        }
        if difference := first_difference(
            {"network": parent.card.settings["network"], "heads": parent.card.heads}, wanted
        ):
            raise InputError(f"The model to start from has another kind of network: {difference}.")
    return trainee, "games" in extra or "games" in asked.model_fields_set


def _summarise(context: Context, trainee: LearnedAgent[Any], training: Training, folder: RunFolder) -> TrainResult:
    from tangled_search.learning.curves import learning_curves

    cost, planned = training.cost, training.settings.games
    lines = list(read_log(folder.path))
    learning_curves(lines, f"{trainee.label} on {context.game.label}", OPPONENT).savefig(
        folder.path / CURVES_FILE, dpi=120
    )
    return TrainResult(
        **context.header(),
        agent=trainee.label,
        adjudicator=training.rewards.label,
        settings=UNSPREAD | training.settings.stored(),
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
