"""Self-play as a pure function: a block's examples depend on its weights, the settings and its first game's number."""

from typing import Any, NamedTuple

import numpy as np

from tangled_search.core.seeds import draw_seeds, generator
from tangled_search.games.base import Referee
from tangled_search.games.openings import random_cuts
from tangled_search.learning.learner import Learner
from tangled_search.learning.self_play import SelfPlay
from tangled_search.nets.network import DeviceName, Network, Weights
from tangled_search.nets.objective import Examples


class Rewards(NamedTuple):
    """The referees of self-play."""

    early: Referee
    late: Referee | None = None

    @property
    def identity(self) -> dict[str, Any]:
        return self.early.identity | ({} if self.late is None else {"late": self.late.identity})

    @property
    def label(self) -> str:
        return self.early.label if self.late is None else f"{self.early.label}, then {self.late.label}"

    def referee(self, late: bool) -> Referee:
        return self.late if late and self.late is not None else self.early


class Block(NamedTuple):
    first_game: int
    games: int
    late: bool
    networks: dict[str, Weights]


class Played(NamedTuple):
    examples: Examples
    leaves: int
    rng: np.random.Generator  # As self-play left it, for the learning that follows.


class BlockPlayer:
    def __init__(self, learner: Learner[Any], rewards: Rewards, device: DeviceName) -> None:
        self._learner, self._rewards, self._device = learner, rewards, device
        self._architecture = learner.settings.network.on(learner.game)
        self._spares: dict[str, Network] = {}

    def play(self, block: Block) -> Played:
        game, settings = self._learner.game, self._learner.settings
        # Seeded by its place in the training, so that no generator's state has to be kept.
        rng = generator(settings.seed, "round", block.first_game)
        starts = random_cuts(game, settings.random_openings * rng.random(block.games), draw_seeds(rng, block.games))
        evaluators = {}
        for name, weights in block.networks.items():
            if name not in self._spares:
                self._spares[name] = self._architecture.build(settings.heads, self._device, symmetric=False)
            self._spares[name].load_weights(weights)
            evaluators[name] = self._spares[name].evaluator(padded=False)
        referee, worth_caching = self._rewards.referee(block.late), self._architecture.worth_caching
        play = SelfPlay(referee, starts, rng, evaluators, block.first_game, worth_caching)
        with self._spares[name].running():
            return Played(self.examples(play), play.leaves, rng)

    def examples(self, play: SelfPlay) -> Examples:
        states, values, policies = self._learner.self_play(play)
        policies = policies if self._learner.settings.heads.policy else np.empty((len(states), 0))
        return Examples(states, np.asarray(values, np.float32), np.asarray(policies, np.float32))
