"""A Torch network that maps a game's features to move logits and the first player's value."""

import math
from collections.abc import Mapping
from contextlib import AbstractContextManager

import torch
from torch import Tensor, nn

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.games.base import Game
from tangled_search.nets.bodies import Convolutions, Perceptron, Tower
from tangled_search.nets.evaluator import NetworkEvaluator
from tangled_search.nets.graph import MessagePassing
from tangled_search.nets.model_file import NETWORK_SECTION, section
from tangled_search.nets.runtime import one_thread
from tangled_search.nets.settings import Heads, NetworkSettings


class TorchNetwork(nn.Module):
    """It is in evaluation mode except while `TorchFitter` takes a step."""

    def __init__(self, game: Game, settings: NetworkSettings, heads: Heads) -> None:
        super().__init__()
        self._game = game
        self._bounded = heads.bounded_value
        sizes = (game.action_count if heads.policy else 0, settings.width, settings.depth)
        self.body: nn.Module
        with torch.random.fork_rng(devices=[]):  # Layers draw on the global generator, which belongs to the caller.
            if settings.name == "conv" and game.grid is not None:
                self.body = Convolutions(game.grid, *sizes)
            elif settings.name == "graph" and game.coupling_graph is not None:
                self.body = MessagePassing(game.coupling_graph, *sizes)
            else:
                self.body = (Tower if settings.name == "tower" else Perceptron)(game.feature_count, *sizes)
        self.eval()

    @property
    def device_name(self) -> str:
        return next(self.parameters()).device.type

    def evaluator(self, *, padded: bool) -> NetworkEvaluator:
        return NetworkEvaluator(self._game, self, padded=padded)

    def running(self) -> AbstractContextManager[None]:
        return one_thread()

    def initialise(self, seed: int) -> None:
        """Draw the weights from a generator of their own, so that concurrent trainings cannot disturb each other."""
        generator = torch.Generator().manual_seed(seed)
        for layer in self.modules():
            if isinstance(layer, nn.Linear | nn.Conv1d | nn.Conv2d):
                bound = math.sqrt(2 / layer.weight[0].numel())
                nn.init.uniform_(layer.weight, -bound, bound, generator=generator)
                if layer.bias is not None:
                    nn.init.zeros_(layer.bias)

    def weights(self) -> dict[str, Array]:
        return {NETWORK_SECTION + name: tensor.cpu().numpy().copy() for name, tensor in self.body.state_dict().items()}

    def load_weights(self, arrays: Mapping[str, Array]) -> None:
        try:
            self.body.load_state_dict(
                {name: torch.tensor(array) for name, array in section(arrays, NETWORK_SECTION).items()}
            )
        except RuntimeError as error:
            raise InputError(f"The model's weights do not fit the network that it describes. {error}") from None

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Logits [positions, actions], which has no columns without a policy head, and values [positions]."""
        outputs = self.body(features)
        values = outputs[:, 0].contiguous()
        return outputs[:, 1:], values.tanh() if self._bounded else values
