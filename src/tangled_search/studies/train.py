"""A training run in a folder: resumable, logged, and measured as it goes."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from tangled_search.agents.base import Agent, prepare, unconverged_warning
from tangled_search.agents.choices import Choices
from tangled_search.agents.given_game import game_for
from tangled_search.agents.learned import LearnedAgent
from tangled_search.agents.learned_settings import ParentFile
from tangled_search.agents.registry import AGENTS, AgentLike, find_agent, given_training, make_agent, parse_agent
from tangled_search.core.checked import checked_number
from tangled_search.core.errors import InputError
from tangled_search.core.progress import notice
from tangled_search.core.specs import SpecLike
from tangled_search.core.storage.documents import blaming_damage
from tangled_search.core.storage.files import user_path
from tangled_search.core.storage.run_folder import (
    RESULT_FILE,
    RUN_FILE,
    RunFolder,
    first_difference,
    is_of_another_version,
)
from tangled_search.learning.driver import keep_model, last_logged, read_log, require_checkpoint, run_training
from tangled_search.learning.rounds import TrainingRound
from tangled_search.learning.settings import LENGTH_KEYS, MAX_TRAINING_SECONDS, TrainSettings
from tangled_search.learning.training import Training
from tangled_search.matches.allowances import Spenders
from tangled_search.matches.context import Context, GameLike, PathLike
from tangled_search.matches.executor import open_executor
from tangled_search.matches.run import Run, choices_of_run
from tangled_search.nets.model_file import MODEL_FILE, kept_models, read_model
from tangled_search.studies.costs.work import ToPlay, ToTrain, Work, WorkItem, to_train
from tangled_search.studies.measures import OPPONENT, Measures, default_measure_count, measuring_match
from tangled_search.studies.staged import Stages, staged
from tangled_search.studies.train_result import CURVES_FILE, TrainResult, measures_in
from tangled_search.studies.training_length import Length, resolve_length

MAX_MEASURES = 1000
MAX_KEPT = 100

TrainingSeconds = Annotated[float, Field(gt=0, le=MAX_TRAINING_SECONDS)]
KeptCount = Annotated[int, Field(ge=0, le=MAX_KEPT)]


@staged
def train(
    agent: AgentLike,
    *,
    out: PathLike,
    seconds: TrainingSeconds | None = None,
    games: int | None = None,
    cpu_seconds: float | None = None,
    keep: KeptCount | None = None,
    opponent: AgentLike | None = None,
    start_from: PathLike | None = None,
    measures: Annotated[int, Field(ge=0, le=MAX_MEASURES)] | None = None,
    on_round: Callable[[TrainingRound], object] | None = None,
    tensorboard: bool = False,
    game: GameLike | None = None,
    judge: SpecLike | None = None,
    seed: int | None = None,
    workers: int | None = None,
    cluster: str | None = None,
) -> Stages[TrainResult]:
    """Train `agent` in the folder `out`, or resume the run that is there.

    `games`, `cpu_seconds` and `seed` are short for the spec's keys under `train`. A larger limit than a run
    had lengthens it. With `seconds` alone, the run is paced by the clock. With either of the others, `seconds` only
    pauses it. `keep` is how many checkpoints to keep, at even steps. `start_from` names a model to fine-tune,
    which may have had another ε.
    `measures` is how often it is measured against `opponent`, besides once at the start. Self-play is spread over the
    `workers` or the `cluster`, which never changes the model of a count of games.
    `on_round` is called with a `TrainingRound` after each round, and `tensorboard` writes those to `out`/tensorboard.
    """
    if not (on_round is None or callable(on_round)):
        raise InputError(f"on_round must be a function of one TrainingRound, not a {type(on_round).__name__}.")
    if tensorboard and find_spec("tensorboard") is None:
        raise InputError('--tensorboard needs TensorBoard. In the project\'s folder, run: pip install ".[tensorboard]"')
    found, choices = RunFolder(user_path(out), "train"), choices_of_run(out)
    opponent = OPPONENT if opponent is None else opponent
    context = Context(game_for(game, [opponent], choices, start_from), judge, 0, workers)
    source = None if start_from is None else choices.find_model(Path(start_from))
    parent = None if source is None else ParentFile(str(start_from), source, context.game)
    flags = {"games": games, "cpu_seconds": cpu_seconds, "seed": seed}
    flags = {key: value for key, value in flags.items() if value is not None}
    given, stored = learner_keys(agent, flags), found.stored or {}
    length, recorded = resolve_length(found, given, seconds), _recorded_training(found, agent, given)
    for_trainee = Choices(
        train=flags | length.keys, paced_by_clock=length.paced_by_clock, parent=parent, recorded=lambda *_: recorded
    )
    trainee: Any = make_agent(agent, context.judge, for_trainee)
    context.seed, identity = trainee.settings.train.seed, trainee.training_identity
    with blaming_damage(found.path / RUN_FILE):
        keep = checked_number("keep", stored.get("keep", 0), KeptCount) if keep is None else keep
    _require_resumable(found, identity, length)
    rival = make_agent(opponent, context.judge, choices)
    if measures is None:
        measures = default_measure_count(context, trainee)
    measured = _measured_as(context, trainee, None if rival.spec == OPPONENT else rival, found) if measures else None
    rivals, referees = ([rival], [context.judge, trainee.referee, rival.referee]) if measures else ([], [])
    spenders = Spenders([trainee, *rivals], referees)
    context.warnings += spenders.check()
    run = Run("train", out, rivals, spenders)
    rest = ToTrain(trainee, last_logged(run.path), length.seconds)
    items: list[WorkItem] = [rest]
    if measures and not rest.is_over:
        items += to_train(rivals, run.models)
        items.append(ToPlay(measuring_match(context, trainee, rival), times=measures + 1, fewer="fewer measures"))
    yield Work(context, items)

    with open_executor(cluster, context.workers) as executor, run.open() as folder:
        _require_resumable(folder, identity, length)
        training = trainee.training()
        if not rest.is_over:
            executor.tabulate([*filter(None, trainee.rewards), *referees])
        executor.make_ready(rivals, run.models)
        if length.replaces:
            _keep_present_model(folder.path)
            earlier_lengths = [*stored.get("earlier_lengths", ()), length.replaces]
            folder.update({"identity": identity, "earlier_lengths": earlier_lengths})
        folder.claim(identity, run_description(context, trainee))
        run.models.keep(rivals)
        if source is not None:
            run.models.keep_file(source)
        folder.update({"keep": keep, "seconds": length.seconds if length.paced_by_clock else None})
        if measured is not None:
            folder.update({"measured": measured, "opponent": rival.label})
        prepare(learning := trainee.with_network(training.state.network))
        if not stored and executor.cores > (most := training.settings.blocks * (training.settings.lag + 1)):
            notice(f"Only {most} of the workers can be busy at once. A larger train.blocks would use more.")
        with executor.spread(trainee, training):
            take = Measures(context, learning, rival).take
            run_training(
                folder.path, training, trainee.label, length.seconds, take, measures, keep, on_round, tensorboard
            )
        return folder.finish(_summarise(context, trainee, training, folder))


def learner_keys(spec: AgentLike, flags: Mapping[str, Any] | None = None) -> TrainSettings:
    """The training keys that a spec and a command's `flags` give. An agent with nothing to train is refused."""
    kind, _, parsed = find_agent(parse_agent(spec))
    if not issubclass(kind, LearnedAgent):
        learners = ", ".join(name for name, other in AGENTS.items() if issubclass(other, LearnedAgent))
        raise InputError(f"{parsed.text} does not learn. The agents that do are: {learners}, and any Learner.")
    if (given := given_training(spec)) is None:
        raise InputError(f"{parsed.text!r} names a model that is already trained. To train it further, use --from.")
    for key, value in (flags or {}).items():
        if key in given.model_fields_set and getattr(given, key) != value:
            flag = f"--{key.replace('_', '-')}"
            raise InputError(f"{flag} {value} contradicts train.{key}={getattr(given, key)} in {parsed.text!r}.")
    return given.with_keys(flags or {}, parsed.text)


def _recorded_training(folder: RunFolder, spec: AgentLike, given: TrainSettings) -> dict[str, Any] | None:
    """What another version recorded, if the spec has that method and still gives each key that it gave then.

    The spelling may differ, since a run is lengthened by a change of its spec.
    """
    if folder.stored is None or not is_of_another_version(folder.path):
        return None
    kind, settings_class, _ = find_agent(parse_agent(spec))
    identity, keys_then = folder.stored["identity"], set[str]()
    with suppress(InputError, TypeError):  # A label need not be a spec.
        options = parse_agent(str(folder.stored.get("agent"))).options
        keys_then = {*options.get("train", ()), *(options.keys() & settings_class.shortcuts.keys())}
    is_same_method = issubclass(kind, LearnedAgent) and kind.method() == identity.get("method")
    if is_same_method and keys_then <= {*given.model_fields_set, *LENGTH_KEYS}:
        return {"train": identity["train"]}
    return None


def run_description(context: Context, trainee: LearnedAgent[Any]) -> dict[str, Any]:
    return {"agent": trainee.label, "game": context.game.label, "judge": context.judge.label}


def _keep_present_model(folder: Path) -> None:
    """Keep the finished run's model as a checkpoint. Results may rest on it, and lengthening would replace it."""
    if (folder / MODEL_FILE).exists():
        model, kept = read_model(folder), list(kept_models(folder).values())
        is_finished = model.card.interim is False or (folder / RESULT_FILE).exists()
        if is_finished and (not kept or read_model(kept[-1]).checksum != model.checksum):
            keep_model(folder, model)


def _require_resumable(folder: RunFolder, identity: dict[str, Any], length: Length) -> None:
    if length.replaces and folder.stored is not None:
        lengths = {key: folder.stored["identity"]["train"][key] for key in LENGTH_KEYS}
        identity = identity | {"train": identity["train"] | lengths}
    folder.require(identity)
    require_checkpoint(folder.path)
    if (folder.path / RESULT_FILE).exists() and not any(read_log(folder.path)):
        raise InputError(
            f"The run in {folder.path} has lost its log, so going on would empty its measures and its curves. Nothing "
            f"was changed. To go on all the same, move its {RESULT_FILE} away."
        )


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


def _summarise(context: Context, trainee: LearnedAgent[Any], training: Training, folder: RunFolder) -> TrainResult:
    from tangled_search.studies.charts import learning_curves, save_png

    cost, planned, pace, card = training.cost, training.settings.games, training.cpu_pace, training.card()
    lines, opponent = list(read_log(folder.path)), (folder.stored or {}).get("opponent", OPPONENT)
    kept = {number: read_model(path).card.cost for number, path in kept_models(folder.path).items()}
    curves = learning_curves(lines, f"{trainee.label} on {context.game.label}", opponent)
    save_png(curves, folder.path / CURVES_FILE, dpi=120)
    finished = pace.progress(cost) == 1 if pace else planned is None or cost.games >= planned
    if card.total_cost.unconverged:
        context.warnings.append(unconverged_warning(trainee.label))
    return TrainResult(
        **context.header(),
        agent=trainee.label,
        adjudicator=training.rewards.label,
        settings=training.settings.stored(),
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
