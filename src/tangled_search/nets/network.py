"""What agents and learners ask of a network, whether it runs on Torch or on kernels."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Protocol

from tangled_search.core.arrays import Array
from tangled_search.games.base import Game
from tangled_search.nets.patterns import PatternNetwork
from tangled_search.nets.settings import DeviceName, Heads, NetworkSettings
from tangled_search.search.leaves import Evaluator


class Network(Protocol):
    @property
    def device_name(self) -> str: ...

    def initialise(self, seed: int) -> None: ...

    def weights(self) -> dict[str, Array]:
        """Copies, under the names that they have in a model file."""

    def load_weights(self, arrays: Mapping[str, Array]) -> None:
        """Take the arrays that `weights` made from among `arrays`."""

    def evaluator(self, *, padded: bool) -> Evaluator:
        """It follows the weights as they change. If `padded`, no estimate depends on the rest of its batch."""

    def running(self) -> AbstractContextManager[None]:
        """Evaluate and learn inside this, so that results repeat and their CPU time is charged to the caller."""


def make_network(
    game: Game, settings: NetworkSettings, heads: Heads, device: DeviceName = "cpu", *, symmetric: bool
) -> Network:
    """With weights still to be drawn or loaded. Torch takes seconds to import, so only its own networks do that."""
    settings.require_fit(game, device)
    if settings.name == "patterns":
        return PatternNetwork(game, settings, heads, symmetric=symmetric)
    from tangled_search.nets.models import TorchNetwork
    from tangled_search.nets.runtime import choose_device

    return TorchNetwork(game, settings, heads).to(choose_device(device))
