"""What takes gradient steps on a network."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.games.base import Game
from tangled_search.learning.pattern_fitter import PatternFitter
from tangled_search.learning.replay import Examples
from tangled_search.learning.settings import TrainSettings
from tangled_search.nets.network import Network
from tangled_search.nets.patterns import PatternNetwork


class Checkpointed(Protocol):
    def arrays(self) -> dict[str, Array]: ...

    def restore(self, arrays: Mapping[str, Array]) -> None: ...


class Fitter(Checkpointed, Protocol):
    def fit(self, examples: Examples, rate: float, rng: np.random.Generator) -> dict[str, float]:
        """Learn from one batch by the settings' objective, and return its mean losses."""


def make_fitter(game: Game, network: Network, settings: TrainSettings) -> Fitter:
    if isinstance(network, PatternNetwork):
        return PatternFitter(network, settings)
    from tangled_search.learning.torch_fitter import TorchFitter
    from tangled_search.nets.models import TorchNetwork

    assert isinstance(network, TorchNetwork)
    return TorchFitter(game, network, settings)
