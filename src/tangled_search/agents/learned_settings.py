"""The keys of a learning agent, and how its training's are resolved."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import Field, model_validator

from tangled_search.agents.choices import Choices
from tangled_search.agents.fine_tuning import inherited_keys, require_same_network
from tangled_search.agents.searching import TreeSettings
from tangled_search.core.errors import InputError
from tangled_search.core.specs import Spec
from tangled_search.games.base import Game
from tangled_search.learning.settings import LENGTH_KEYS, TrainSettings
from tangled_search.nets.network import DeviceName

_TIMED_LEAVES_AT_ONCE = 8


class LearnedSettings(TreeSettings):
    shortcuts: ClassVar[Mapping[str, str]] = {"network": "train"}

    model: Path | None = None
    """A model file or a training run's folder. Default: train one on first use, and cache it."""
    search: str = "standard"
    device: DeviceName = "auto"
    """Where Torch runs: auto is a CUDA GPU if there is one. The sparse and patterns networks use no Torch."""
    train: TrainSettings = TrainSettings()

    @model_validator(mode="after")
    def _no_limit_without_search(self) -> Self:
        if self.search == "none" and (self.seconds is not None or self.reuse_tree):
            raise ValueError(f"search=none has no use for {'reuse_tree' if self.reuse_tree else 'seconds'}")
        return self

    @property
    def can_be_timed(self) -> bool:
        return self.search != "none"


class BatchingSettings(LearnedSettings):
    """Settings for a search that would otherwise ask its network about one leaf of a tree at a time."""

    leaves_at_once: int | None = Field(None, ge=1, le=128)
    """The most leaves of one tree in a call of any network but sparse and patterns.
    Default: 1 with a budget, and 8 when timed."""

    @model_validator(mode="after")
    def _no_leaves_without_search(self) -> Self:
        if self.search == "none" and self.leaves_at_once is not None:
            raise ValueError("search=none has no use for leaves_at_once")
        return self

    @property
    def leaves_per_call(self) -> int:
        return self.leaves_at_once or (1 if self.seconds is None else _TIMED_LEAVES_AT_ONCE)


def new_training(given: LearnedSettings, game: Game, spec: str, choices: Choices, *, own_loss: bool) -> TrainSettings:
    """The settings of a training that is still to be run, with every default filled in."""
    keys = {key: value for key, value in choices.train.items() if key not in given.train.model_fields_set}
    training = asked = given.train.with_keys(keys, spec)
    if choices.parent is not None:
        training = asked.with_keys(inherited_keys(choices.parent, asked, given.shortcuts), spec)
    training = training.for_game(game, scale=choices.train_scale, own_loss=own_loss, on_gpu=given.device == "cuda")
    if isinstance(recorded := (choices.recorded(spec, game) or {}).get("train"), Mapping):
        training = _as_recorded(training, asked, stored_training(recorded, asked, "The run's record"))
    if choices.paced_by_clock:
        training = training.model_copy(update={"games": None})
    if choices.parent is not None:
        require_same_network(choices.parent, training)
    return training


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
        if wanted != found:
            raise InputError(
                f"In {spec!r}, train.{key} cannot apply, because the model {model} is already trained. Leave out the "
                "key, or leave out model= to train a new one."
            )


def _as_recorded(training: TrainSettings, asked: TrainSettings, recorded: TrainSettings) -> TrainSettings:
    """`training`, with the recorded value of each key that was not asked for. A seed is never taken from a record."""
    kept = asked.model_fields_set | {"seed"}
    if kept.intersection(LENGTH_KEYS):
        kept.update(LENGTH_KEYS)
    network = training.network
    if asked.network.given().get("name", recorded.network.name) == recorded.network.name:
        network = recorded.network.model_copy(update=asked.network.given())
    return recorded.model_copy(update={key: getattr(training, key) for key in kept} | {"network": network})
