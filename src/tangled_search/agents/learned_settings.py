"""The keys of a learning agent, and how its training's are resolved."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import Field, model_validator

from tangled_search.agents.choices import Choices, Parent
from tangled_search.agents.searching import TreeSettings
from tangled_search.core.errors import InputError
from tangled_search.core.seeds import MAX_SEED
from tangled_search.core.specs import Spec
from tangled_search.core.storage.files import user_path
from tangled_search.core.storage.run_folder import first_difference
from tangled_search.games.base import Game
from tangled_search.learning.settings import LENGTH_KEYS, TrainSettings
from tangled_search.nets.model_file import Model
from tangled_search.nets.network import DeviceName
from tangled_search.nets.settings import NetworkSettings
from tangled_search.search.own_rule import RuleKeys, with_keys_of
from tangled_search.search.rule import traits_of

_TIMED_LEAVES_AT_ONCE = 8


class LearnedSettings(TreeSettings):
    shortcuts: ClassVar[Mapping[str, str]] = {"network": "train"}

    model: Path | None = None
    """A model file or a training run's folder. Default: train one on first use, and cache it."""
    search: str = "standard"
    device: DeviceName = "auto"
    """Where Torch runs: auto is a CUDA GPU if there is one. The sparse, local and patterns networks use no Torch."""
    train: TrainSettings = TrainSettings()

    @model_validator(mode="after")
    def _no_limit_without_search(self) -> Self:
        for key in ("reuse_tree", "seconds", "leaves_at_once"):
            if not self.has_search and getattr(self, key, None):
                raise ValueError(f"search=none has no use for {key}")
        return self

    @property
    def has_search(self) -> bool:
        return self.search != "none" or self.has_rule

    @property
    def can_be_timed(self) -> bool:
        return self.has_search

    @property
    def leaves_per_call(self) -> int:
        return _TIMED_LEAVES_AT_ONCE if self.seconds is not None and self.has_rule else 1


class BatchingSettings(LearnedSettings):
    """Settings for a search that would otherwise ask its network about one leaf of a tree at a time."""

    leaves_at_once: int | None = Field(None, ge=1, le=128)
    """The most leaves of one tree in a call of any network but sparse, local and patterns.
    Default: 1 with a budget, and 8 when timed."""

    @property
    def leaves_per_call(self) -> int:
        return self.leaves_at_once or (1 if self.seconds is None else _TIMED_LEAVES_AT_ONCE)


def new_training(given: LearnedSettings, game: Game, spec: str, choices: Choices, *, own_loss: bool) -> TrainSettings:
    """The settings of a training that is still to be run, with every default filled in."""
    keys = {key: value for key, value in choices.train.items() if key not in given.train.model_fields_set}
    if given.train.cpu_seconds is not None:  # The spec's length stands.
        keys.pop("games", None)
    if choices.seed_step:
        keys["seed"] = (keys.get("seed", given.train.seed) + choices.seed_step) % (MAX_SEED + 1)
    training = asked = given.train.with_keys(keys, spec)
    if choices.parent is not None:
        training = asked.with_keys(_inherited_keys(choices.parent, asked, given.shortcuts), spec)
    training = training.for_game(game, scale=choices.train_scale, own_loss=own_loss, on_gpu=given.device == "cuda")
    if isinstance(recorded := (choices.recorded(spec, game) or {}).get("train"), Mapping):
        training = _training_as_recorded(training, asked, stored_training(recorded, asked, "The run's record"))
    elif (better := game.better_networks.get(training.method)) and asked.network.has_only_a_size:
        choices.tell(
            f"{spec} gives a network's size and no name, so it gets network={training.network.name}. "
            f"The default, network={better}, has sizes of its own."
        )
    if isinstance(training, RuleKeys) and training.has_rule:
        training = training.with_rule_resolved(training.architecture(game).defaults_for(training.method), spec)
        if traits_of(rule := training.own_rule()).leaves != "playout":
            require_network_for(rule, training, spec)
    if choices.paced_by_clock:
        training = training.model_copy(update={"games": None})
    if choices.parent is not None:
        shapes = choices.parent.shape, shape_of(training)
        had, wanted = ({key: shape[key] for key in ("network", "heads")} for shape in shapes)
        if difference := first_difference(had, wanted):
            raise InputError(f"The model to start from has another kind of network: {difference}.")
    return training


def require_network_for(rule: Any, training: TrainSettings, spec: str) -> None:
    """Refuse a user's rule that would ignore the training's network, or would trust a value that was never learned."""
    if rule is None:
        return
    name, leaves = type(rule).__name__, traits_of(rule).leaves
    if leaves == "playout":
        raise InputError(f"In {spec!r}, {name} would never ask the network, since playouts value its leaves. Use mcts.")
    if not training.learns_value and (leaves != "both" or hasattr(rule, "back_up_estimate")):
        raise InputError(f"In {spec!r}, {name} needs the network's value, which this training does not learn.")


def stored_training(stored: Mapping[str, Any], given: TrainSettings, source: str) -> TrainSettings:
    """The settings in a model or a record. A class that they name needs the user's consent, as in `given`."""
    training = Spec("train", dict(stored), source).settings(type(given))
    training.network.require_consent(given.network, source)
    return training


def require_as_trained(given: TrainSettings, stored: TrainSettings, spec: str, model: Path) -> None:
    """A spec may repeat the settings that made its model, but cannot change them after the fact."""
    for key in sorted(given.model_fields_set):
        wanted, found = getattr(given, key), getattr(stored, key)
        if key == "network":  # Only the parts that were given.
            wanted = found.model_copy(update=wanted.given())
        elif key == "rule" and isinstance(given, RuleKeys) and given.rule_name == (found or {}).get("class"):
            wanted = found and with_keys_of(found, wanted, spec)
        if wanted != found:
            raise InputError(
                f"In {spec!r}, train.{key} cannot apply, because the model {model} is already trained. Leave out the "
                "key, or leave out model= to train a new one."
            )


def _training_as_recorded(training: TrainSettings, asked: TrainSettings, recorded: TrainSettings) -> TrainSettings:
    """`training`, with the recorded value of each key that was not asked for. A seed or a rule never is."""
    kept = asked.model_fields_set | ({"seed", "rule"} & type(asked).model_fields.keys())
    if kept.intersection(LENGTH_KEYS):
        kept.update(LENGTH_KEYS)
    network = training.network
    if asked.network.given().get("name", recorded.network.name) == recorded.network.name:
        network = recorded.network.model_copy(update=asked.network.given())
    return recorded.model_copy(update={key: getattr(training, key) for key in kept} | {"network": network})


# Fine-tuning: a training that starts from the weights of a parent, and so must have the same kind of network.


class ParentFile:
    """A trained model as a `Parent`. It may have had another ε."""

    def __init__(self, label: str, path: Path, game: Game) -> None:
        self.label = label
        self._model = Model.load(user_path(path), None, game, may_differ=["epsilon"])
        self.as_parent = {"from": self._model.checksum}
        self.shape = self._model.card.settings | {"heads": self._model.card.heads}

    def model(self) -> Model:
        return self._model


def _inherited_keys(parent: Parent, given: TrainSettings, shaping_keys: Collection[str]) -> dict[str, Any]:
    """The training keys that carry over from the parent, where the spec does not say otherwise.

    `shaping_keys` are those that shape the network or say what its values mean.
    """
    shape = parent.shape
    network = Spec("network", shape["network"]).settings(NetworkSettings)
    network.require_consent(given.network, "The model to start from")
    keys = {key: shape[key] for key in shaping_keys if key in shape and key not in given.model_fields_set}
    for key in network.kind().inherited_keys:
        if key in given.model_fields_set and getattr(given, key) != shape[key]:
            raise InputError(f"train.{key} cannot differ from that of the {network.name} model to start from.")
        keys[key] = shape[key]
    return keys | {"network": shape["network"] | given.network.given()}


def shape_of(training: TrainSettings) -> Mapping[str, Any]:
    return training.stored() | {"heads": training.heads._asdict()}
