"""Networks that map a game's features to move logits and the first player's value."""

import math
from collections.abc import Mapping
from itertools import pairwise

import torch
from torch import Tensor, nn

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.games.base import Game
from tangled_search.nets.settings import Heads, NetworkSettings

_PREFIX = "network."


class Network(nn.Module):
    """A multilayer perceptron. One output layer serves both heads, which saves a call on every batch of leaves."""

    def __init__(self, game: Game, settings: NetworkSettings, heads: Heads) -> None:
        super().__init__()
        self.settings = settings
        self.heads = heads
        widths = [game.feature_count, *[settings.width] * settings.depth]
        self.hidden = nn.ModuleList(_blank_linear(inputs, outputs) for inputs, outputs in pairwise(widths))
        self.output = _blank_linear(widths[-1], 1 + (game.action_count if heads.policy else 0))

    def initialise(self, seed: int) -> None:
        """Draw the weights from a generator of their own, so that concurrent trainings cannot disturb each other."""
        generator = torch.Generator().manual_seed(seed)
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                bound = 1 / math.sqrt(layer.in_features) if layer is self.output else math.sqrt(3 / layer.in_features)
                nn.init.uniform_(layer.weight, -bound, bound, generator=generator)
                nn.init.zeros_(layer.bias)

    def weights(self) -> dict[str, Array]:
        return {_PREFIX + name: tensor.cpu().numpy().copy() for name, tensor in self.state_dict().items()}

    def load_weights(self, arrays: Mapping[str, Array]) -> None:
        """Take the arrays that `weights` made from among `arrays`."""
        own = {name.removeprefix(_PREFIX): array for name, array in arrays.items() if name.startswith(_PREFIX)}
        try:
            self.load_state_dict({name: torch.tensor(array) for name, array in own.items()})
        except RuntimeError as error:
            raise InputError(f"The model's weights do not fit the network that it describes. {error}") from None

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Logits [positions, actions], which has no columns without a policy head, and values [positions]."""
        for layer in self.hidden:
            features = layer(features).relu_()
        outputs = self.output(features)
        values = outputs[:, 0].contiguous()
        return outputs[:, 1:], values.tanh() if self.heads.bounded_value else values


def _blank_linear(inputs: int, outputs: int) -> nn.Linear:
    """A layer made without drawing on Torch's global generator, which belongs to the caller."""
    layer = nn.Linear(inputs, outputs, device="meta")
    layer.weight, layer.bias = nn.Parameter(torch.zeros(outputs, inputs)), nn.Parameter(torch.zeros(outputs))
    return layer
