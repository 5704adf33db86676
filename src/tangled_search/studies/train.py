"""A training run in a folder: resumable, logged, and measured as it goes."""

import json
import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from tangled_search.agents.base import Agent, prepare, unconverged_warning
from tangled_search.agents.learned import LearnedAgent
from tangled_search.agents.registry import AGENTS, AgentLike, Resolver, as_given, find_agent, make_agent, parse_agent
from tangled_search.core.defaults import DEFAULT_GAME
from tangled_search.core.errors import InputError
from tangled_search.core.progress import notice
from tangled_search.core.specs import Spec, SpecLike, merge_options
from tangled_search.core.storage.documents import blaming_damage
from tangled_search.core.storage.files import user_path, write_json
from tangled_search.core.storage.run_folder import RESULT_FILE, RUN_FILE, RunFolder, first_difference
from tangled_search.learning.driver import Driver, keep_model, last_logged, read_log, require_checkpoint
from tangled_search.learning.settings import MAX_TRAINING_SECONDS, NO_OVERLAP
from tangled_search.learning.training import Training
from tangled_search.matches.allowances import Spenders
from tangled_search.matches.cluster.choice import open_runner
from tangled_search.matches.context import Context, GameLike, PathLike, checked_seconds, whole_number
from tangled_search.matches.run import Run, keep_models, models_in
from tangled_search.matches.run_models import RunModels
from tangled_search.nets.model_file import MODEL_FILE, Model, kept_models, read_model
from tangled_search.nets.settings import NetworkSettings
from tangled_search.studies.costs.forecast import estimable, forecast
from tangled_search.studies.costs.workload import Workload
from tangled_search.studies.measures import OPENINGS, OPPONENT, Measures, default_measure_count
from tangled_search.studies.pretraining import LENGTH_KEYS
from tangled_search.studies.train_result import TrainResult
from tangled_search.studies.training_verdict import measures_in

FORMAT = 1
CURVES_FILE = "curves.png"
MAX_MEASURES = 1000
MAX_KEPT = 100


@estimable
def train(
    agent: AgentLike,
    *,
    out: PathLike,
    seconds: float | None = None,
    games: int | None = None,
    cpu_seconds: float | None = None,
    keep: int | None = None,
    opponent: AgentLike | None = None,
    start_from: PathLike | None = None,
    measures: int | None = None,
    game: GameLike = DEFAULT_GAME,
    judge: SpecLike | None = None,
    seed: int | None = None,
    workers: int | None = None,
    cluster: str | None = None,
) -> TrainResult:
    """Train `agent` in the folder `out`, or resume the run that is there.

    `games`, `cpu_seconds` and `seed` are short for the spec's keys under `train`. A larger limit than a run
    had lengthens it. With `seconds` alone, the run is paced by the clock. With either of the others, `seconds` only
    pauses it. `keep` is how many checkpoints to keep, at even steps. `start_from` names a model to fine-tune,
    which may have had another ε.
    `measures` is how often it is measured against `opponent`, besides once at the start. Self-play is spread over the
    `workers` or the `cluster`, which never changes the model of a count of games.
    """
    if seconds is not None:
        seconds = checked_seconds("seconds", seconds, MAX_TRAINING_SECONDS)
    if measures is not None:
        measures = whole_number("measures", measures, 0, MAX_MEASURES)
    context = Context(game, judge, 0, workers)
    source = None if start_from is None else RunModels(user_path(out)).given(Path(start_from))
    parent = None if source is None else Model.load(user_path(source), None, context.game, may_differ=["epsilon"])
    flags = {"games": games, "cpu_seconds": cpu_seconds, "seed": seed}
    trainee, given = make_trainee(agent, context, flags, parent)
    context.seed = trainee.settings.train.seed
    found = RunFolder(user_path(out), "train", FORMAT)
    stored = found.stored or {}
    with blaming_damage(found.path / RUN_FILE):
        keep = whole_number("keep", stored.get("keep", 0) if keep is None else keep, 0, MAX_KEPT)
        seconds, lengthened = _resolve_length(found, trainee, given, seconds)
    identity = run_identity(trainee, parent)
    _require_same_run(found, identity, lengthened)
    require_checkpoint(found.path)
    if (found.path / RESULT_FILE).exists() and not any(read_log(found.path)):
        raise InputError(
            f"The run in {found.path} has lost its log, so going on would empty its measures and its curves. Nothing "
            f"was changed. To go on all the same, move its {RESULT_FILE} away."
        )
    rival = make_agent(OPPONENT if opponent is None else opponent, context.judge, models_in(out))
    if measures is None:
        measures = default_measure_count(context, trainee)
    measured = _measured_as(context, trainee, None if rival.spec == OPPONENT else rival, found) if measures else None
    rivals = [rival] if measures else []
    spenders = Spenders([trainee, *rivals], [context.judge, trainee.referee, rival.referee] if measures else [])
    context.warnings += spenders.check()
    run = Run(out, rivals, spenders)
    forecast(context, lambda workload: _itemise(workload, context, [trainee, rival], found.path, seconds, measures))
    with open_runner(cluster, context.workers) as runner, run.open("train", FORMAT) as folder:
        _require_same_run(folder, identity, lengthened)
        training = trainee.training()
        if parent is not None:
            training.start_from(parent, str(start_from))
        runner.prepare(rivals)
        if lengthened:
            _keep_present_model(folder.path)
            folder.update({"identity": identity, "earlier_lengths": [*stored.get("earlier_lengths", ()), lengthened]})
        folder.claim(identity, run_description(context, trainee))
        keep_models(rivals)
        if source is not None:
            run.models.keep(source, source)
        is_clocked = training.settings.games is None and training.settings.cpu_seconds is None
        folder.update({"keep": keep, "seconds": seconds if is_clocked else None})
        if measured is not None:
            folder.update({"measured": measured, "opponent": rival.label})
        trainee.adopt(training.state.network)
        prepare(trainee)
        if not stored and runner.cores > (most := training.settings.blocks * (training.settings.lag + 1)):
            notice(f"Only {most} of the workers can be busy at once. A larger train.blocks would use more.")
        with runner.spread(trainee, training):
            take = Measures(context, trainee, rival).take
            Driver(folder.path, training, seconds, take, measures, keep).go(trainee.label)
        result = _summarise(context, trainee, training, folder)
        write_json(folder.path / RESULT_FILE, result.as_dict())
    return result


def run_identity(trainee: LearnedAgent[Any], parent: Model | None) -> dict[str, Any]:
    identity: dict[str, Any] = trainee.training_identity | {"from": parent.checksum if parent else None}
    return identity | {"train": NO_OVERLAP | identity["train"]}


def run_description(context: Context, trainee: LearnedAgent[Any]) -> dict[str, Any]:
    return {"agent": trainee.label, "game": context.game.label, "judge": context.judge.label}


def _resolve_length(
    folder: RunFolder, trainee: LearnedAgent[Any], given: set[str], seconds: float | None
) -> tuple[float | None, dict[str, Any] | None]:
    """Set the training's length: the one that the user asked for, or else the folder's.

    `given` is the training keys that the user gave. Returns the seconds at which to stop or pause, and the folder's
    present length if the run is being lengthened.
    """
    stored = folder.stored or {}
    earlier = stored["identity"]["train"] if stored else {}
    old = {key: earlier[key] for key in LENGTH_KEYS if earlier.get(key) is not None}
    asked, lengthened = {key: getattr(trainee.settings.train, key) for key in given & set(LENGTH_KEYS)}, None
    if not asked and ("cpu_seconds" in old or "earlier_lengths" in stored):
        trainee.change_training(**old)
    for key, length in asked.items() if stored else ():
        # A limit in another unit than the folder's lengthens the run if it is beyond the work done so far.
        if length > old.get(key, (last_logged(folder.path) or {key: 0})[key]):
            lengthened = old or {"seconds": stored["seconds"]}
    if (lengthened or "earlier_lengths" in stored) and "lag" not in given:  # Its default depends on the length.
        trainee.change_training(lag=earlier.get("lag", NO_OVERLAP["lag"]))
    trainee.keep_defaults_of(folder.made_by)
    if not asked and (not old if stored else seconds is not None):
        seconds = stored["seconds"] + 0.0 if seconds is None else seconds
        if not 0 < seconds <= MAX_TRAINING_SECONDS:
            raise ValueError("it gives neither games nor seconds")
        trainee.set_training(trainee.settings.train.model_copy(update={"games": None}))
        if stored and seconds > (stored.get("seconds") or seconds):
            lengthened = {"seconds": stored["seconds"]}
    return seconds, lengthened


def _keep_present_model(folder: Path) -> None:
    """Keep the finished run's model as a checkpoint. Results may rest on it, and lengthening would replace it."""
    if (folder / MODEL_FILE).exists():
        model, kept = read_model(folder), list(kept_models(folder).values())
        is_finished = model.card.interim is False or (folder / RESULT_FILE).exists()
        if is_finished and (not kept or read_model(kept[-1]).checksum != model.checksum):
            keep_model(folder, model)


def _require_same_run(folder: RunFolder, identity: dict[str, Any], lengthened: object) -> None:
    if lengthened and folder.stored is not None:
        lengths = {key: folder.stored["identity"]["train"].get(key) for key in LENGTH_KEYS}
        identity = identity | {"train": identity["train"] | lengths}
    folder.require(identity)


def _itemise(
    workload: Workload, context: Context, agents: list[Any], folder: Path, seconds: float | None, measures: int
) -> None:
    """List the run's work for its cost estimate. `agents` are the trainee and its opponent."""
    workload.training(agents[0], last_logged(folder), seconds or math.inf)
    if measures and any(part.seconds for part in workload.parts.values()):
        workload.trainings(agents[1:])
        plies = context.game.opening_plies
        workload.games(context.judge, agents, 2 * OPENINGS * (measures + 1), plies, OPENINGS, 1, "fewer measures")


def _measured_as(
    context: Context, trainee: LearnedAgent[Any], opponent: Agent[Any] | None, folder: RunFolder
) -> dict[str, Any]:
    """What the measures depend on besides the network. A change is refused, since it would break the curves."""
    agent = {key: value for key, value in trainee.identity.items() if key != "train"}
    measured: dict[str, Any] = json.loads(
        json.dumps({"agent": agent, "judge": context.judge.identity, "opponent": opponent and opponent.identity})
    )
    stored = folder.stored or {}
    if difference := first_difference(stored.get("measured", measured), measured):
        if difference.startswith("its opponent"):
            difference = f"its opponent is {stored.get('opponent', OPPONENT)}"
        raise InputError(
            f"The run in {folder.path} was measured in another way: {difference}. "
            "Give the same agent, opponent and judge, or go on with --measures 0."
        )
    return measured


def make_trainee(
    spec: AgentLike,
    context: Context,
    flags: Mapping[str, float | None],
    parent: Model | None,
    resolve: Resolver = as_given,
) -> tuple[LearnedAgent[Any], set[str]]:
    """The agent to train, and the training keys that the user gave."""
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
            flag = f"--{key.replace('_', '-')}"
            raise InputError(f"{flag} {extra[key]} contradicts train.{key}={getattr(asked, key)} in {parsed.text!r}.")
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
    trainee = kind(resolve(replace(parsed, options=options).settings(settings_class)), context.judge, parsed.text)
    if parent is not None:
        wanted = {
            "network": trainee.settings.train.network.model_dump(),
            "heads": trainee.settings.train.heads._asdict(),
        }
        if difference := first_difference(
            {"network": parent.card.settings["network"], "heads": parent.card.heads}, wanted
        ):
            raise InputError(f"The model to start from has another kind of network: {difference}.")
    return trainee, {
        key for key in {*extra, *asked.model_fields_set} if getattr(trainee.settings.train, key) is not None
    }


def _summarise(context: Context, trainee: LearnedAgent[Any], training: Training, folder: RunFolder) -> TrainResult:
    from tangled_search.studies.learning_figure import learning_curves

    cost, planned, pace, card = training.cost, training.settings.games, training.cpu_pace, training.card()
    lines, opponent = list(read_log(folder.path)), (folder.stored or {}).get("opponent", OPPONENT)
    kept = {number: read_model(path).card.cost for number, path in kept_models(folder.path).items()}
    learning_curves(lines, f"{trainee.label} on {context.game.label}", opponent).save_png(
        folder.path / CURVES_FILE, dpi=120
    )
    finished = pace.progress(cost) == 1 if pace else planned is None or cost.games >= planned
    if card.total_cost.unconverged:
        context.warnings.append(unconverged_warning(trainee.label))
    for account in training.rewards.accounts.values():
        if finished and account.planned and account.left:
            context.warnings.append(
                f"Its plan took only {account.answers:,} of its {account.allowance:,} answers, since the training met "
                "too few other boards or ended too soon."
            )
    return TrainResult(
        **context.header(),
        agent=trainee.label,
        adjudicator=training.rewards.label,
        settings=NO_OVERLAP | training.settings.stored(),
        model=str(folder.path),
        curves=str(folder.path / CURVES_FILE),
        finished=finished,
        games=cost.games,
        seconds=cost.seconds,
        cpu_seconds=cost.cpu_seconds,
        evaluations=cost.evaluations,
        costly_calls=cost.costly_calls,
        costly_answers=cost.costly_answers,
        overturned=cost.overturned,
        parent=card.parent_name,
        total_cpu_seconds=card.total_cost.cpu_seconds,
        kept=[
            {"model": f"{folder.path}@{number}", "games": each.games, "cpu_seconds": each.cpu_seconds}
            for number, each in kept.items()
        ],
        opponent=opponent,
        measures=measures_in(lines),
    )
