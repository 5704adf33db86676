"""What every learning method shares: rounds of self-play, each followed by learning from a replay buffer."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar, Generic, TypeVar

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import TangledSearchError
from tangled_search.core.seeds import derive_seed, draw_seeds, generator
from tangled_search.core.version import VERSION
from tangled_search.core.workers import cpu_seconds, elapsed_seconds, stop_if_cancelled
from tangled_search.games.base import Referee
from tangled_search.games.openings import random_cuts
from tangled_search.learning.fitting import Checkpointed, make_fitter
from tangled_search.learning.replay import Examples, Replay
from tangled_search.learning.settings import TrainSettings, rewards_identity
from tangled_search.nets.model_file import Model, ModelCard, TrainingCost, section
from tangled_search.nets.network import Network, make_network
from tangled_search.nets.settings import DeviceName

SettingsT = TypeVar("SettingsT", bound=TrainSettings)

_FINAL_RATE_SHARE = 0.02


class Learner(ABC, Generic[SettingsT]):
    method: ClassVar[str]

    def __init__(
        self, referee: Referee, settings: SettingsT, device: DeviceName = "auto", late_referee: Referee | None = None
    ) -> None:
        settings.require_room(referee.game)
        self.referee = self._early_referee = referee
        self._late_referee = late_referee
        self._parent: int | None = None
        self.game = referee.game
        self.settings = settings
        self.cost = TrainingCost()
        self.replay = Replay(self.game, settings.replay, with_policy=settings.heads.policy)
        self._device = device
        self.network = self.new_network("weights")
        self.evaluator = self.network.evaluator(padded=False)
        self.fitter = make_fitter(self.game, self.network, settings)

    def new_network(self, *purpose: str | int) -> Network:
        """With weights drawn from the training's seed and `purpose`."""
        settings = self.settings
        network = make_network(self.game, settings.network, settings.heads, self._device, symmetric=settings.symmetries)
        network.initialise(derive_seed(settings.seed, *purpose))
        return network

    @abstractmethod
    def self_play(self, states: Array, rng: np.random.Generator) -> Examples:
        """Play a game from each of `states`, add the leaves valued to `cost`, and return what there is to learn."""

    def play_next_round(self, progress: float) -> dict[str, float]:
        """A round of the usual size, or of the games that are left in this stage of the training."""
        left = [end - self.cost.games for end in self.stage_ends() if end > self.cost.games]
        return self.play_round(min([self.settings.parallel_games, *left]), progress)

    def stage_ends(self) -> list[int]:
        """The counts of games at which the training changes or ends, which no round may straddle."""
        if (planned := self.settings.games) is None:
            return []
        return [planned] if self._late_referee is None else [self._early_games(planned), planned]

    def _early_games(self, planned: int) -> int:
        return math.floor(round(self.settings.late_from * planned, 6))

    def _is_late(self, progress: float) -> bool:
        planned = self.settings.games
        return progress >= self.settings.late_from if planned is None else self.cost.games >= self._early_games(planned)

    def play_round(self, games: int, progress: float) -> dict[str, float]:
        """Play `games` games, learn, and return the mean losses. `progress` is the share of the training done."""
        if self._late_referee is not None and self._is_late(progress):
            self.referee = self._late_referee
        start, start_cpu, start_calls = elapsed_seconds(), cpu_seconds(), self.referee.usage.get("calls", 0)
        # Seeded by the round's place in the training, so that no generator's state has to be kept.
        rng = generator(self.settings.seed, "round", self.cost.games)
        states = random_cuts(self.game, self.settings.random_openings * rng.random(games), draw_seeds(rng, games))
        rate = self.settings.learning_rate * (1 - (1 - _FINAL_RATE_SHARE) * self.rate_progress(progress))
        steps = []
        with self.network.running():
            examples = self.self_play(states, rng)
            for batch in self.batches(examples, rng):
                stop_if_cancelled()
                steps.append(self.fitter.fit(batch, rate, rng))
        losses = {name: float(np.mean([step[name] for step in steps])) for name in steps[0]}
        if not all(map(math.isfinite, losses.values())):
            raise TangledSearchError(f"Training {self.method} diverged. Use a smaller train.learning_rate.")
        self.cost.games += games
        self.cost.positions += len(examples.states)
        self.cost.cpu_seconds += cpu_seconds() - start_cpu
        self.cost.seconds += elapsed_seconds() - start
        self.cost.costly_calls += self.referee.usage.get("calls", 0) - start_calls
        return losses

    def rate_progress(self, progress: float) -> float:
        """How far along its schedule the learning rate is, when this share of the training is done."""
        return progress

    def batches(self, examples: Examples, rng: np.random.Generator) -> Iterator[Examples]:
        """Take in a round's examples, and yield what to learn from."""
        self.replay.add(examples)
        wanted, size = math.ceil(self.settings.reuse * len(examples.states)), self.settings.batch_size
        for done in range(0, wanted, size):
            # A step of Adam is as long for a few examples as for many, so its batches are always whole.
            yield self.replay.sample(
                rng, min(size, wanted - done) if self.settings.network.name == "patterns" else size
            )

    def start_from(self, model: Model) -> None:
        """Fine-tune: take the weights, and nothing else."""
        self.network.load_weights(model.arrays)
        self._parent = model.checksum

    def checkpoint(self) -> Model:
        """The model, with all else that `restore` needs to go on as if it had never stopped."""
        model = self.model()
        for prefix, part in self.parts().items():
            model.arrays.update({prefix + name: array for name, array in part.arrays().items()})
        return model

    def restore(self, checkpoint: Model) -> None:
        self.network.load_weights(checkpoint.arrays)
        for prefix, part in self.parts().items():
            part.restore(section(checkpoint.arrays, prefix))
        self.cost, self._parent = checkpoint.card.cost.model_copy(), checkpoint.card.parent

    def parts(self) -> dict[str, Checkpointed]:
        """Whatever else lasts from round to round, by the prefix of its arrays in a checkpoint."""
        return {"optimiser.": self.fitter, "replay.": self.replay}

    def model(self) -> Model:
        early, late = self._early_referee, self._late_referee
        card = ModelCard(
            method=self.method,
            game=self.game.identity,
            game_label=self.game.label,
            adjudicator=rewards_identity(early, late),
            adjudicator_label=early.label if late is None else f"{early.label}, then {late.label}",
            parent=self._parent,
            settings=self.settings.stored(),
            heads=self.settings.heads.model_dump(),
            cost=self.cost.model_copy(),
            device=self.network.device_name,
            version=VERSION,
        )
        return Model(card, self.network.weights())
