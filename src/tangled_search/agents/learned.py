"""What the learning agents share: loading a model, or training one on first use."""

import threading
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self, TypeGuard, TypeVar

from tangled_search.agents.base import Agent, ModelOrigin
from tangled_search.agents.choices import Choices
from tangled_search.agents.learned_settings import (
    LearnedSettings,
    new_training,
    require_as_trained,
    require_network_for,
    shape_of,
    stored_training,
)
from tangled_search.agents.searching import ModelAgent
from tangled_search.core.errors import InputError
from tangled_search.core.storage.files import user_path
from tangled_search.core.storage.run_format import class_digest
from tangled_search.core.user_code import blaming, full_name, is_own
from tangled_search.games.base import Game
from tangled_search.games.referee import Referee, make_referee
from tangled_search.learning.blocks import BlockPlayer
from tangled_search.learning.cached_model import CachedModel
from tangled_search.learning.learner import Learner
from tangled_search.learning.rewards import Rewards
from tangled_search.learning.self_play import standard_rule
from tangled_search.learning.training import Training
from tangled_search.nets.model_file import Model
from tangled_search.nets.network import Network
from tangled_search.search.driver import TreeSearch
from tangled_search.search.searches import make_search

# Part of a run folder's identity. Raise it when old checkpoints can no longer be resumed.
TRAINING_VERSION = 1


SettingsT = TypeVar("SettingsT", bound=LearnedSettings)


class LearnedAgent(ModelAgent[SettingsT]):
    """An agent that plays with the network that its `learner_class` trains."""

    learner_class: ClassVar[type[Learner[Any]]]

    def __init__(self, settings: SettingsT, judge: Referee, spec: str) -> None:
        super().__init__(settings, judge, spec)
        early, late = make_referee(self.game, settings.train.adjudicator, default=self.referee), None
        if settings.train.late_adjudicator is not None:
            late = make_referee(self.game, settings.train.late_adjudicator, default=early)
        rewards = Rewards(early, late)
        self.rewards = (rewards if settings.model is None else rewards.without_shares()).with_new_allowances()
        self._architecture = settings.train.architecture(self.game)
        self._preparing = threading.RLock()
        if settings.model is not None:
            self._model = Model.load(user_path(settings.model), self.method(), self.game)
        if self.learner_class.loss is not None and not self._architecture.takes_own_loss:
            raise InputError(
                f"{self.learner_class.__name__} has a loss of its own, which needs a network that runs on Torch, "
                f"unlike {settings.train.network.name}. Leave out network=, or choose another."
            )
        self._architecture.require_device(settings.device)  # Fail now, and not after other agents' trainings.
        self.learner()  # Likewise, check a user's learner now.

    @classmethod
    def with_defaults(cls, given: SettingsT, game: Game, spec: str, choices: Choices) -> SettingsT:
        """The training comes first, since its network has defaults of its own for the playing keys."""
        if (path := choices.model or given.model) is not None:
            card = Model.load(user_path(path), cls.method(), game).card
            training = stored_training(card.settings, given.train, f"The model {path}")
            if choices.model is None:
                require_as_trained(given.train, training, spec, path)
        else:
            training = new_training(given, game, spec, choices, own_loss=cls.learner_class.loss is not None)
        defaults = training.architecture(game).playing_defaults.get(training.method, {})
        settings = given.filled_with(defaults).with_rule_resolved(defaults, spec)
        if settings.has_rule and is_own(cls.decide):
            raise InputError(f"{cls.__name__} decides its moves itself, so it has no use for a rule.")
        require_network_for(settings.own_rule(), training, spec)
        return settings.model_copy(update={"train": training, "model": path})

    @classmethod
    def method(cls) -> str:
        """The method's name, as its model files record it."""
        return full_name(cls.learner_class) if is_own(cls.learner_class) else cls.name

    @property
    def budget(self) -> int:
        """With search=none the budget is 1: the search stops after one expansion, so the network alone decides."""
        return self.settings.budget if self.settings.has_search else 1

    @property
    def identity(self) -> dict[str, Any]:
        return super().identity | {"train": self.settings.train.stored()}

    @property
    def own_code(self) -> dict[str, str]:
        return super().own_code | self._training_code

    @cached_property
    def _training_code(self) -> dict[str, str]:
        own = [*filter(is_own, [self.learner_class]), *self._architecture.own_classes]
        return {"training_source": class_digest(*own)} if own else {}

    def built_in_rule(self) -> Any:
        return standard_rule(with_policy=self.settings.train.heads.policy)

    def search(self) -> TreeSearch:
        rule = self.built_in_rule() if self.own_rule is None else self.own_rule
        setting = self.settings.train.search_setting(self.game, leaves_at_once=self.settings.leaves_per_call)
        return make_search(rule, self.referee, self.evaluator, setting)

    # Training.

    @property
    def training_identity(self) -> dict[str, Any]:
        """All that a trained network depends on."""
        return {
            "method": self.method(),
            "version": TRAINING_VERSION,
            "game": self.game.identity,
            "adjudicator": self.rewards.identity,
            "train": self.settings.train.stored(),
            **self._training_code,
            **self.game.own_code,
            **({} if self.choices.parent is None else self.choices.parent.as_parent),
        }

    @property
    def cached_model(self) -> CachedModel:
        return CachedModel(self.training_identity, self.game, self._architecture.device_kind(self.settings.device))

    def learner(self) -> Learner[Any]:
        with blaming(name := self.learner_class.__name__, InputError):
            learner = self.learner_class(self.game, self.settings.train)
        if not {"game", "settings"} <= vars(learner).keys():
            raise InputError(f"{name}.__init__ does not call super().__init__(game, settings).")
        return learner

    def training(self) -> Training:
        training = Training(self.method(), self.learner(), self.rewards, self.settings.device)
        if (parent := self.choices.parent) is not None:
            training.start_from(parent.model(), parent.label)
        return training

    @cached_property
    def block_player(self) -> BlockPlayer:
        """Plays blocks of self-play for a training that learns in another process."""
        return BlockPlayer(self.learner(), self.rewards, self.settings.device)

    # As the `Parent` of another training.

    @property
    def as_parent(self) -> dict[str, Any]:
        return {"parent": self.training_identity}

    @property
    def shape(self) -> Mapping[str, Any]:
        return shape_of(self.settings.train)

    def model(self) -> Model:
        self.prepare()
        assert self._model is not None
        return self._model

    # Getting a network to play with.

    def prepare(self) -> None:
        """Load the given model. With none, and unless a command has trained one already, train one into the cache."""
        with self._preparing:
            if self._network is not None:
                return
            if self._model is not None and self.settings.model is not None:
                self._play_with(self._model, "file", self.settings.model)
            else:
                is_new = self.cached_model.train(lambda: nullcontext(self.training()), self.label)
                self.load(self.cached_model.path, "trained" if is_new else "cache")

    def load(self, path: Path, origin: ModelOrigin) -> None:
        """Play with the model at `path`, which this agent's training has made."""
        self._play_with(Model.load(path, self.method(), self.game), origin, path)

    def _play_with(self, model: Model, origin: ModelOrigin, path: Path) -> None:
        # The stored weights include any symmetries that they need, so the game's need not be computed.
        network = self._architecture.build(self.settings.device, symmetric=False)
        network.load_weights(model.arrays)
        self._use_model(model, network, origin, path)

    def with_network(self, network: Network) -> Self:
        """A copy that plays with `network`, with whatever weights that has at each move."""
        agent = copy(self)
        agent._use_network(network)
        return agent

    def for_timing(self) -> Self:
        network = self._architecture.build(self.settings.device, symmetric=False)
        if self._model is not None:
            network.load_weights(self._model.arrays)
        elif self.cached_model.exists:
            network.load_weights(Model.load(self.cached_model.path, self.method(), self.game).arrays)
        else:
            network.initialise(0)
        return self.with_network(network)

    def running(self) -> AbstractContextManager[None]:
        if self._network is None:
            self.prepare()
        return super().running()


def has_training(agent: Agent[Any]) -> TypeGuard[LearnedAgent[Any]]:
    """Whether the agent gets its model from a training, cached or not, rather than from `model=`."""
    return isinstance(agent, LearnedAgent) and agent.settings.model is None


def parent_agent(agent: Agent[Any]) -> LearnedAgent[Any] | None:
    """The learner that must be trained before this one can be, if there is one."""
    parent = agent.choices.parent
    return parent if isinstance(parent, LearnedAgent) else None
