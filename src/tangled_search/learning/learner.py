"""The interface of a learning method: how it plays, and what it learns. `Training` does the rest."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from tangled_search.games.base import Game
from tangled_search.learning.self_play import CURRENT, SelfPlay
from tangled_search.learning.settings import TrainSettings
from tangled_search.learning.state import TrainingState
from tangled_search.nets.network import Weights
from tangled_search.nets.objective import Examples, Objective
from tangled_search.search.own_rule import RuleKeys

SettingsT = TypeVar("SettingsT", bound=TrainSettings)


class Learner(ABC, Generic[SettingsT]):
    """A learning method. It keeps no state between rounds, each of which is self-play and then learning."""

    settings_class: ClassVar[type[TrainSettings]] = TrainSettings
    # A method `loss(batch, logits, values)` in Torch, which takes the place of the objective's losses.
    loss: ClassVar[Callable[..., Any] | None] = None

    def __init__(self, game: Game, settings: SettingsT) -> None:
        self.game = game
        self.settings = settings

    @property
    def objective(self) -> Objective:
        return Objective(own_loss=self.loss)

    @cached_property
    def own_rule(self) -> Any:
        """The user's rule for self-play, or None. A model that it trained plays without it, so it is imported late."""
        return self.settings.own_rule() if isinstance(self.settings, RuleKeys) else None

    def starts_afresh(self, state: TrainingState) -> bool:
        """Whether `begin_round` is about to discard the network. If so, the earlier rounds are learned from first."""
        return False

    def begin_round(self, state: TrainingState) -> dict[str, Weights]:
        """The networks that play in the next round, by name."""
        return {CURRENT: state.network.weights()}

    @abstractmethod
    def self_play(self, play: SelfPlay) -> Examples:
        """Play a game from each of `play.starts`, and return what there is to learn. It depends on `play` alone."""

    def batches(self, state: TrainingState, examples: Examples, rng: np.random.Generator) -> Iterator[Examples]:
        """Take in a round's examples, and yield what to learn from."""
        state.replay.add(examples)
        wanted, size = math.ceil(self.settings.reuse * len(examples.states)), self.settings.batch_size
        latest = max(self.settings.window * state.replay.added, len(examples.states))
        for done in range(0, wanted, size):
            count = size if state.architecture.whole_batches else min(size, wanted - done)
            yield state.replay.sample(rng, count, latest)
