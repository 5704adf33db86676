"""Self-play as a pure function: a block's examples depend on its weights, the settings and its first game's number."""

import threading
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import TangledSearchError
from tangled_search.core.seeds import draw_seeds, generator
from tangled_search.core.user_code import blaming, is_own, require_shape
from tangled_search.core.workers import cpu_seconds, uncharged_seconds
from tangled_search.games.openings import random_cuts
from tangled_search.learning.learner import Learner
from tangled_search.learning.rewards import Rewards
from tangled_search.learning.self_play import CURRENT, SelfPlay
from tangled_search.nets.model_file import prefixed, section
from tangled_search.nets.network import DeviceName, Network, Weights
from tangled_search.nets.objective import Examples

_ROUNDING = 1e-5


class SelfPlayBlock(NamedTuple):
    """Consecutive games that play with the same weights: a whole round, or a part of one."""

    first_game: int
    games: int
    late: bool
    networks: dict[str, Weights]
    rate_progress: float = 0.0  # The share of the learning rate's schedule that is done.

    @property
    def end(self) -> int:
        return self.first_game + self.games

    def split(self, most: int) -> list["SelfPlayBlock"]:
        parts = min(most, self.games)
        cuts = [self.first_game + self.games * part // parts for part in range(parts + 1)]
        return [self._replace(first_game=first, games=end - first) for first, end in pairwise(cuts)]

    def arrays(self) -> dict[str, Array]:
        """For a checkpoint, which keeps the rounds that are planned and not yet learned from."""
        arrays = {"numbers": np.array([self.first_game, self.games, self.late, self.rate_progress], np.float64)}
        for number, (name, weights) in enumerate(self.networks.items()):
            arrays |= prefixed(weights, f"{number}/{name}/")
        return arrays

    @staticmethod
    def restored(arrays: dict[str, Array]) -> "SelfPlayBlock":
        first_game, games, late, rate_progress = arrays["numbers"].tolist()
        names = sorted({(int(key.split("/")[0]), key.split("/")[1]) for key in arrays if key != "numbers"})
        networks = {name: section(arrays, f"{number}/{name}/") for number, name in names}
        return SelfPlayBlock(int(first_game), int(games), bool(late), networks, rate_progress)


class SelfPlayed(NamedTuple):
    examples: Examples
    leaves: int
    rng: np.random.Generator  # In the state that self-play left it in, for the learning that follows.
    cpu_seconds: float
    setup_seconds: float  # Wall-clock time that was spent on compiling and other set-up.


class BlockPlayer:
    """Plays blocks of games. Safe to call from several threads, each of which has networks of its own."""

    def __init__(self, learner: Learner[Any], rewards: Rewards, device: DeviceName) -> None:
        self._learner, self._rewards, self._device = learner, rewards, device
        self._architecture = learner.settings.architecture(learner.game)
        self._own = type(learner).__name__ if is_own(type(learner)) else None
        self._thread = threading.local()

    def play(self, block: SelfPlayBlock) -> SelfPlayed:
        game, settings, referee = self._learner.game, self._learner.settings, self._rewards.referee(block.late)
        cpu, setup = cpu_seconds(), uncharged_seconds()
        # Seeded by its place in the training, so that no generator's state has to be kept.
        rng = generator(settings.seed, "round", block.first_game)
        starts = random_cuts(game, settings.random_openings * rng.random(block.games), draw_seeds(rng, block.games))
        networks = {name: self._network(name, weights) for name, weights in block.networks.items()}
        evaluators = {name: network.evaluator(padded=False) for name, network in networks.items()}
        traits = self._architecture.worth_caching, settings.heads.policy, self._own
        play = SelfPlay(referee, starts, rng, evaluators, block.first_game, *traits)
        with networks[CURRENT].running():
            examples = self.examples(play)
        return SelfPlayed(examples, play.leaves, rng, cpu_seconds() - cpu, uncharged_seconds() - setup)

    def examples(self, play: SelfPlay) -> Examples:
        states, values, policies = self._learner.self_play(play) if self._own is None else self._own_examples(play)
        policies = policies if self._learner.settings.heads.policy else np.empty((len(states), 0))
        return Examples(states, *(np.ascontiguousarray(each, np.float32) for each in (values, policies)))

    def _own_examples(self, play: SelfPlay) -> Examples:
        game, who = self._learner.game, f"{self._own}.self_play"
        with blaming(who):
            found = self._learner.self_play(play)
        if not isinstance(found, Examples):
            raise TangledSearchError(f"{who} returned a {type(found).__name__}, not tangled_search.Examples.")
        if not np.shape(found.states)[:1] > (0,):
            raise TangledSearchError(f"{who} returned no examples.")
        count = len(found.states)
        require_shape(who, "states", found.states, (count, len(game.start())), "u")
        require_shape(who, "values", found.values, (count,))
        if self._learner.settings.heads.policy:
            what = "policies (with no policy, its settings should have learns_policy = False)"
            require_shape(who, what, found.policies, (count, game.action_count))
        if not (np.isfinite(found.values).all() and np.isfinite(found.policies).all()):
            raise TangledSearchError(f"{who} returned a value or a policy that is not finite.")
        states, heads = np.array(found.states, np.uint64, order="C"), self._learner.settings.heads
        if self._learner.loss is None:  # A loss of its own may give the targets any meaning.
            if heads.bounded_value and np.abs(found.values).max() > 1 + _ROUNDING:
                raise TangledSearchError(f"{who} returned a value outside [-1, 1], which the network cannot reach.")
            if heads.policy and ((found.policies < 0) | ((found.policies > 0) & ~game.legal(states))).any():
                raise TangledSearchError(f"{who} returned a policy that is negative, or not 0 at an illegal move.")
        return Examples(states, found.values, found.policies)

    def _network(self, name: str, weights: Weights) -> Network:
        own: dict[str, tuple[Network, Weights | None]] = vars(self._thread)
        network, loaded = own.get(name) or (self._architecture.build(self._device, symmetric=False), None)
        if loaded is not weights:
            network.load_weights(weights)
        own[name] = network, weights
        return network
