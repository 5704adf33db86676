"""One training of any method: rounds of self-play, each followed by learning."""

import math
from typing import Any

import numpy as np

from tangled_search.core.errors import TangledSearchError
from tangled_search.core.version import VERSION
from tangled_search.core.workers import cpu_seconds, elapsed_seconds, stop_if_cancelled
from tangled_search.learning.blocks import Block, BlockPlayer, Rewards
from tangled_search.learning.learner import Learner
from tangled_search.learning.settings import TrainSettings
from tangled_search.learning.state import TrainingState
from tangled_search.nets.model_file import Model, ModelCard, TrainingCost
from tangled_search.nets.network import DeviceName

_FINAL_RATE_SHARE = 0.02


class Training:
    def __init__(self, method: str, learner: Learner[Any], rewards: Rewards, device: DeviceName = "auto") -> None:
        self.method, self.learner, self.rewards, self.game = method, learner, rewards, learner.game
        self.settings: TrainSettings = learner.settings
        self.settings.require_room(self.game)
        self.state = TrainingState(self.game, self.settings, learner.objective, device)
        self.cost = TrainingCost()
        self.parent: int | None = None
        self.player = BlockPlayer(learner, rewards, device)

    def next_round(self, progress: float) -> dict[str, float]:
        """Play, learn, and return the mean losses. `progress` is the share of the training that is done."""
        state, settings, cost = self.state, self.settings, self.cost
        state.games, state.progress, state.rate_progress = cost.games, progress, progress
        ends, late = settings.stage_ends(), progress >= settings.late_from
        if settings.games is not None and self.rewards.late is not None:
            ends.append(math.floor(round(settings.late_from * settings.games, 6)))
            late = cost.games >= ends[-1]
        games = min([settings.parallel_games, *(end - cost.games for end in ends if end > cost.games)])
        referee = self.rewards.referee(late)
        start, start_cpu, start_calls = elapsed_seconds(), cpu_seconds(), referee.usage.get("calls", 0)
        examples, leaves, rng = self.player.play(Block(cost.games, games, late, self.learner.begin_round(state)))
        rate = settings.learning_rate * (1 - (1 - _FINAL_RATE_SHARE) * state.rate_progress)
        steps = []
        with state.network.running():
            for batch in self.learner.batches(state, examples, rng):
                stop_if_cancelled()
                steps.append(state.fitter.fit(batch, rate, rng))
        losses = {name: float(np.mean([step[name] for step in steps])) for name in steps[0]}
        if not all(map(math.isfinite, losses.values())):
            raise TangledSearchError(f"Training {self.method} diverged. Use a smaller train.learning_rate.")
        cost.games += games
        cost.evaluations += leaves
        cost.positions += len(examples.states)
        cost.cpu_seconds += cpu_seconds() - start_cpu
        cost.seconds += elapsed_seconds() - start
        cost.costly_calls += referee.usage.get("calls", 0) - start_calls
        return losses

    def start_from(self, model: Model) -> None:
        """Fine-tune: take the weights, and nothing else."""
        self.state.network.load_weights(model.arrays)
        self.parent = model.checksum

    def checkpoint(self) -> Model:
        """The model, with all else that `restore` needs to go on as if it had never stopped."""
        return Model(self.card(), self.state.arrays())

    def restore(self, checkpoint: Model) -> None:
        self.state.restore(checkpoint.arrays)
        self.cost, self.parent = checkpoint.card.cost.model_copy(), checkpoint.card.parent

    def model(self) -> Model:
        return Model(self.card(), self.state.network.weights())

    def card(self) -> ModelCard:
        return ModelCard(
            method=self.method,
            game=self.game.identity,
            game_label=self.game.label,
            adjudicator=self.rewards.identity,
            adjudicator_label=self.rewards.label,
            parent=self.parent,
            settings=self.settings.stored(),
            heads=self.settings.heads._asdict(),
            cost=self.cost.model_copy(),
            device=self.state.network.device_name,
            version=VERSION,
        )
