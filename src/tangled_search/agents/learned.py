"""What the learning agents share: loading a model, or training one on first use."""

import filecmp
import threading
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

from pydantic import Field, model_validator

from tangled_search.agents.base import ModelOrigin
from tangled_search.agents.run_models import RunModels
from tangled_search.agents.searching import TreeSettings
from tangled_search.agents.with_model import ModelAgent
from tangled_search.core.errors import InputError
from tangled_search.core.own_identity import class_digest
from tangled_search.core.specs import Spec
from tangled_search.core.storage.files import user_path
from tangled_search.core.user_code import blaming, full_name, is_own
from tangled_search.core.version import FIRST_VERSION
from tangled_search.games.referee import Referee, make_referee
from tangled_search.learning.cached_model import CachedModel
from tangled_search.learning.learner import Learner
from tangled_search.learning.rewards import Rewards
from tangled_search.learning.settings import NO_OVERLAP, TrainSettings
from tangled_search.learning.training import Training
from tangled_search.nets.model_file import Model
from tangled_search.nets.network import DeviceName
from tangled_search.search.driver import TreeSearch
from tangled_search.search.standard import standard_search

# Part of a run folder's identity. Raise it when old checkpoints can no longer be resumed.
TRAINING_VERSION = 1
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


SettingsT = TypeVar("SettingsT", bound=LearnedSettings)


class LearnedAgent(ModelAgent[SettingsT]):
    """An agent that plays with the network that its `learner_class` trains."""

    learner_class: ClassVar[type[Learner[Any]]]
    _scale = 1.0  # Multiplies the length of the training.
    parent: "LearnedAgent[Any] | None" = None  # The agent whose model this one's training starts from.

    def __init__(self, settings: SettingsT, judge: Referee, spec: str) -> None:
        super().__init__(settings, judge, spec)
        early, late = make_referee(self.game, settings.train.adjudicator, default=self.referee, for_training=True), None
        if settings.train.late_adjudicator is not None:
            late = make_referee(self.game, settings.train.late_adjudicator, default=early, for_training=True)
        rewards = Rewards(early, late)
        self.rewards = (rewards if settings.model is None else rewards.without_shares()).with_new_allowances()
        self.trained_now = False
        self._given, self._given_training = settings, settings.train  # Before any default is filled in.
        self._preparing = threading.Lock()
        if settings.model is not None:
            self._model = Model.load(user_path(settings.model), self.method, self.game)
            self._use_training(self._stored_training(self._model))
        else:
            self._use_training(self._with_defaults())
        if self.learner_class.loss is not None and not self._architecture.takes_own_loss:
            raise InputError(
                f"{self.learner_class.__name__} has a loss of its own, which needs a network that runs on Torch, "
                f"unlike {self.settings.train.network.name}. Leave out network=, or choose another."
            )
        self._architecture.require_device(settings.device)  # Fail now, and not after other agents' trainings.
        self.learner()  # Likewise, check a user's learner now.

    @property
    def method(self) -> str:
        """The method's name, as its model files record it."""
        return full_name(self.learner_class) if is_own(self.learner_class) else self.name

    @property
    def budget(self) -> int:
        """With search=none the budget is 1: the search stops after one expansion, so the network alone decides."""
        return 1 if self.settings.search == "none" else self.settings.budget

    @property
    def own_code(self) -> dict[str, str]:
        return super().own_code | self._training_code

    @cached_property
    def _training_code(self) -> dict[str, str]:
        own = [*filter(is_own, [self.learner_class]), *self._architecture.own_classes]
        return {"training_source": class_digest(*own)} if own else {}

    def search(self) -> TreeSearch:
        return standard_search(self.referee, self.evaluator, with_policy=self.settings.train.heads.policy)

    def learner(self) -> Learner[Any]:
        with blaming(name := self.learner_class.__name__, InputError):
            learner = self.learner_class(self.game, self.settings.train)
        if not {"game", "settings"} <= vars(learner).keys():
            raise InputError(f"{name}.__init__ does not call super().__init__(game, settings).")
        return learner

    def training(self) -> Training:
        training = Training(self.method, self.learner(), self.rewards, self.settings.device)
        if self._run_models is not None:
            training.spending_folder = self._run_models.spending_of(self.training_identity)
        if (parent := self.parent) is not None:
            parent.train()
            training.start_from(Model.load(parent._trained_model[1], parent.method, parent.game), parent.label)
        return training

    @property
    def why_local(self) -> str | None:
        return "it starts from another model" if self.parent is not None and self.needs_training else None

    @property
    def training_identity(self) -> dict[str, Any]:
        """All that a trained network depends on."""
        return {
            "method": self.method,
            "version": TRAINING_VERSION,
            "game": self.game.identity,
            "adjudicator": self.rewards.identity,
            "train": self.settings.train.stored(),
            **self._training_code,
            **self.game.own_code,
            **({} if self.parent is None else {"parent": self.parent.training_identity}),
        }

    def with_model(self, path: Path, judge: Referee) -> Self:
        """The same agent, playing with the model at `path`, which it has trained."""
        training = self._given_training.model_copy()
        training.model_fields_set.clear()  # No key counts as given, so the model's own settings apply.
        return type(self)(self.settings.model_copy(update={"model": path, "train": training}), judge, self.spec)

    def for_timing(self) -> Self:
        untrained, network = copy(self), self._architecture.build(self.settings.device, symmetric=False)
        network.initialise(0)
        untrained.adopt(network)
        return untrained

    @property
    def needs_training(self) -> bool:
        return self.settings.model is None and self._run_copy is None and not self.cached_model.exists

    @property
    def identity(self) -> dict[str, Any]:
        return super().identity | {"train": self.settings.train.stored()}

    @property
    def cached_model(self) -> CachedModel:
        return CachedModel(self.training_identity, self.game, self._architecture.device_kind(self.settings.device))

    def train(self, spread: Callable[[Training], AbstractContextManager[None]] = lambda _: nullcontext()) -> None:
        """Train the model, unless the agent's run or the cache has it already."""
        if self._run_copy is None:
            self.trained_now |= self.cached_model.train(self.training, self.label, spread)

    def belong_to(self, models: RunModels) -> None:
        super().belong_to(models)
        if self.parent is not None:
            self.parent.belong_to(models)

    def keep_model(self) -> None:
        if self.settings.model is not None:
            super().keep_model()
        elif self._run_models is not None and (source := self._trained_model[1]).exists():
            self._run_models.keep(self.training_identity, source)
        if self.parent is not None:
            self.parent.keep_model()

    @property
    def _run_copy(self) -> Path | None:
        """The model that the agent's run has used, if the cache no longer has the same one."""
        copy = None if self._run_models is None else self._run_models.trained(self.training_identity)
        if copy is None or ((cached := self.cached_model.path).exists() and filecmp.cmp(copy, cached, shallow=False)):
            return None
        return copy

    @property
    def _trained_model(self) -> tuple[ModelOrigin, Path]:
        if (copy := self._run_copy) is not None:
            return "file", copy
        return "trained" if self.trained_now else "cache", self.cached_model.path

    def prepare(self) -> None:
        with self._preparing:
            if self._network is not None:
                return
            origin: ModelOrigin = "file"
            path = self.settings.model
            if self._model is None or path is None:
                self.train()
                origin, path = self._trained_model
                self._model = Model.load(path, self.method, self.game)
            # The stored weights include any symmetries that they need, so the game's need not be computed.
            network = self._architecture.build(self.settings.device, symmetric=False)
            network.load_weights(self._model.arrays)
            self._use_model(self._model, network, origin, path)

    def running(self) -> AbstractContextManager[None]:
        if self._network is None:
            self.prepare()
        return super().running()

    def set_training(self, training: TrainSettings) -> None:
        self.settings = self.settings.model_copy(update={"train": training})

    def _use_training(self, training: TrainSettings) -> None:
        """Use `training` and its network, and that network's defaults for the playing keys that were not given."""
        self._architecture = training.architecture(self.game)
        defaults = self._architecture.playing_defaults.get(training.method, {})
        keys = {key: value for key, value in defaults.items() if key not in self._given.model_fields_set}
        self.settings = self._given.model_copy(update=keys | {"train": training})

    def change_training(self, scale: float = 1.0, **keys: Any) -> None:
        """Change the training as if the spec had given `keys`, and multiply its length by `scale`.

        Defaults are filled in again, since some depend on other keys.
        """
        self._scale, self._given_training = scale, self._given_training.model_copy(update=keys)
        self.set_training(self._with_defaults())

    def keep_defaults_of(self, version: str) -> None:
        if version == FIRST_VERSION and self.settings.model is None:
            self._use_training(self._with_defaults(as_released=True))
        if self.parent is not None:
            self.parent.keep_defaults_of(version)

    def _with_defaults(self, *, as_released: bool = False) -> TrainSettings:
        own_loss, on_gpu = self.learner_class.loss is not None, self.settings.device == "cuda"
        return self._given_training.for_game(
            self.game, scale=self._scale, as_released=as_released, own_loss=own_loss, on_gpu=on_gpu
        )

    def _stored_training(self, model: Model) -> TrainSettings:
        """The settings that made `model`. A spec may repeat them, but cannot change them after the fact."""
        asked = self.settings.train
        recorded = Spec(self.name, NO_OVERLAP | model.card.settings, f"the model {self.settings.model}")
        stored = recorded.settings(type(asked))
        stored.network.require_consent(asked.network, f"The model {self.settings.model}")
        for key in sorted(asked.model_fields_set):
            wanted, found = getattr(asked, key), getattr(stored, key)
            if key == "network":  # Only the parts that were given.
                wanted = found.model_copy(update=wanted.given())
            if wanted != found:
                raise InputError(
                    f"In {self.spec!r}, train.{key} cannot apply, because the model {self.settings.model} is already "
                    "trained. Leave out the key, or leave out model= to train a new one."
                )
        return stored
