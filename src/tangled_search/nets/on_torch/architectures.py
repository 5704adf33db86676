"""The sizes and costs of the networks that run on Torch. Torch takes seconds to import, so only `build` imports it."""

import pkgutil
from abc import abstractmethod
from typing import Any, ClassVar

from tangled_search.core.errors import InputError
from tangled_search.games.base import Game
from tangled_search.nets.network import Architecture, DeviceName, Network

TOWER_HEAD_UNITS = (64, 128)
CONV_VALUE_PLANES, CONV_VALUE_UNITS = 4, 64

_MULTIPLICATIONS_PER_SECOND = 35e9
_SECONDS_PER_LEAF, _SECONDS_PER_EXAMPLE = 0.55e-6, 1.2e-6  # Outside the network.


class TorchArchitecture(Architecture):
    sizes: ClassVar[tuple[int, int]]
    layers: ClassVar[str]  # The Torch module, as `module:Class`.

    @classmethod
    def default_keys(cls, game: Game, method: str) -> dict[str, Any]:
        return {"width": cls.sizes[0], "depth": cls.sizes[1]}

    @property
    @abstractmethod
    def counts(self) -> tuple[int, int, int]:
        """Approximate counts: parameters, multiplications for one position, and activations for one position."""

    @property
    def parameters(self) -> int:
        return self.counts[0]

    @property
    def seconds(self) -> tuple[float, float]:
        forward = self.counts[1] / _MULTIPLICATIONS_PER_SECOND
        return forward + _SECONDS_PER_LEAF, 3 * forward + _SECONDS_PER_EXAMPLE

    @property
    def training_bytes(self) -> int:
        """The input and the policy each pass through several arrays, among them the int64 indices of a symmetry."""
        return 4 * self.counts[2] + 24 * self.game.feature_count + 40 * self.game.action_count

    def device_kind(self, device: DeviceName) -> str:
        from tangled_search.nets.on_torch.runtime import choose_device

        return choose_device(device).type

    def require_device(self, device: DeviceName) -> None:
        if device == "cuda":
            self.device_kind(device)

    def build(self, device: DeviceName = "cpu", *, symmetric: bool) -> Network:
        from tangled_search.nets.on_torch.network import TorchNetwork

        own = self.own_classes[0].__name__ if self.own_classes else None
        return TorchNetwork(self.game, self.body, self.heads, device, symmetric=symmetric, own=own)

    def body(self) -> Any:
        return pkgutil.resolve_name(self.layers)(
            self.game, self.heads.outputs(self.game.action_count), self.width, self.depth
        )


class Mlp(TorchArchitecture):
    """Fully connected layers, for any game."""

    sizes = (128, 3)
    layers = "tangled_search.nets.on_torch.bodies:Perceptron"

    @property
    def counts(self) -> tuple[int, int, int]:
        game, width, depth = self.game, self.width, self.depth
        parameters = width * (game.feature_count + (depth - 1) * width + game.action_count)
        return parameters, parameters, width * (depth + 2)


class Tower(TorchArchitecture):
    """Rose's one-dimensional residual tower, for any game."""

    sizes = (32, 5)
    layers = "tangled_search.nets.on_torch.bodies:Tower"

    @property
    def counts(self) -> tuple[int, int, int]:
        features, width, depth = self.game.feature_count, self.width, self.depth
        shared, dense = 6 * depth * width**2, 2 * features * width * TOWER_HEAD_UNITS[0]
        return shared + dense, shared * features + dense, features * width * (4 * depth + 5)


class Conv(TorchArchitecture):
    """Residual 3×3 convolutions, for games on a rectangular board."""

    sizes = (32, 4)
    layers = "tangled_search.nets.on_torch.bodies:Convolutions"

    @property
    def counts(self) -> tuple[int, int, int]:
        if (grid := self.game.grid) is None:
            raise InputError(f"network=conv needs a rectangular board, which {self.game.label} does not have.")
        cells, width, depth = grid.rows * grid.columns, self.width, self.depth
        shared, dense = 9 * width * (grid.planes + (depth - 1) * width), CONV_VALUE_PLANES * cells * CONV_VALUE_UNITS
        return shared + dense, shared * cells + dense, cells * width * (depth + 4)
