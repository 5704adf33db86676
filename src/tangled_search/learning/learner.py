"""What every learning method shares: rounds of self-play, each followed by learning from a replay buffer."""

import math
from abc import ABC, abstractmethod
from typing import ClassVar, Generic, TypeVar

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import TangledSearchError
from tangled_search.core.seeds import derive_seed, draw_seeds, generator
from tangled_search.core.version import VERSION
from tangled_search.core.workers import cpu_seconds, stop_if_cancelled
from tangled_search.games.base import Referee
from tangled_search.games.openings import random_openings
from tangled_search.learning.fitting import Fitter
from tangled_search.learning.replay import Examples, Replay
from tangled_search.learning.settings import TrainSettings
from tangled_search.nets.evaluator import NetworkEvaluator
from tangled_search.nets.model_file import Model, ModelCard, TrainingCost
from tangled_search.nets.models import Network
from tangled_search.nets.runtime import choose_device, one_thread
from tangled_search.nets.settings import DeviceName

SettingsT = TypeVar("SettingsT", bound=TrainSettings)


class Learner(ABC, Generic[SettingsT]):
    method: ClassVar[str]

    def __init__(self, referee: Referee, settings: SettingsT, device: DeviceName = "auto") -> None:
        self.referee = referee
        self.game = referee.game
        self.settings = settings
        self.cost = TrainingCost()
        self.replay = Replay(self.game, settings.replay, with_policy=settings.heads.policy)
        self.network = Network(self.game, settings.network, settings.heads)
        self.network.initialise(derive_seed(settings.seed, "weights"))
        self.device = choose_device(device)
        self.network.to(self.device)
        self.evaluator = NetworkEvaluator(self.game, self.network, padded=False)
        self.fitter = Fitter(self.game, self.network, settings)

    @abstractmethod
    def self_play(self, states: Array, rng: np.random.Generator) -> Examples:
        """Play a game from each of `states`, add the leaves valued to `cost`, and return what there is to learn."""

    def play_round(self, games: int, progress: float) -> dict[str, float]:
        """Play `games` games, learn, and return the mean losses. `progress` is the share of the training done."""
        start = cpu_seconds()
        # Seeded by the round's place in the training, so that no generator's state has to be kept.
        rng = generator(self.settings.seed, "round", self.cost.games)
        longest_opening = int(self.settings.random_openings * (self.game.max_length - 1))
        states, _ = random_openings(self.game, rng.integers(longest_opening + 1, size=games), draw_seeds(rng, games))
        with one_thread():
            examples = self.self_play(states, rng)
            self.fitter.set_progress(progress)
            steps = self.learn(examples, rng)
        losses = {name: float(np.mean([step[name] for step in steps])) for name in steps[0]}
        if not all(map(math.isfinite, losses.values())):
            raise TangledSearchError(f"Training {self.method} diverged. Use a smaller train.learning_rate.")
        self.cost.games += games
        self.cost.positions += len(examples.states)
        self.cost.cpu_seconds += cpu_seconds() - start
        return losses

    def learn(self, examples: Examples, rng: np.random.Generator) -> list[dict[str, float]]:
        """Take in a round's examples, and return the losses of each gradient step."""
        self.replay.add(examples)
        steps = []
        for _ in range(math.ceil(self.settings.reuse * len(examples.states) / self.settings.batch_size)):
            stop_if_cancelled()
            batch = self.fitter.batch(self.replay.sample(rng, self.settings.batch_size), rng)
            steps.append(self.fitter.step(self.fitter.losses(batch)))
        return steps

    def model(self) -> Model:
        card = ModelCard(
            method=self.method,
            game=self.game.identity,
            game_label=self.game.label,
            adjudicator=self.referee.identity,
            adjudicator_label=self.referee.label,
            settings=self.settings.model_dump(mode="json", exclude={"adjudicator"}),
            cost=self.cost.model_copy(),
            device=self.device.type,
            version=VERSION,
        )
        return Model(card, self.network.weights())
