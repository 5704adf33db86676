"""A Torch network that maps a game's features to move logits and the first player's value."""

import math
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager

import torch
from torch import Tensor, nn

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.user_code import blaming
from tangled_search.games.base import Game
from tangled_search.nets.model_file import NETWORK_SECTION, section
from tangled_search.nets.network import WEIGHTS_DO_NOT_FIT, DeviceName
from tangled_search.nets.objective import Heads, Objective
from tangled_search.nets.on_torch.evaluator import NetworkEvaluator
from tangled_search.nets.on_torch.fitter import TorchFitter
from tangled_search.nets.on_torch.runtime import choose_device, one_thread, seeded


class TorchNetwork(nn.Module):
    """The module is in evaluation mode, except while `TorchFitter` takes a step."""

    def __init__(
        self,
        game: Game,
        make_body: Callable[[], nn.Module],
        heads: Heads,
        device: DeviceName,
        *,
        symmetric: bool,
        own: str | None = None,
    ) -> None:
        """`own` names the body's class, if it is a user's."""
        super().__init__()
        self._game, self._make_body, self._bounded = game, make_body, heads.bounded_value
        self._symmetric, self._own = symmetric, own
        self._outputs = heads.outputs(game.action_count)
        with seeded(0):
            self.body = make_body()
        self.to(choose_device(device)).eval()

    @property
    def device_name(self) -> str:
        return next(self.parameters()).device.type

    def evaluator(self, *, padded: bool) -> NetworkEvaluator:
        return NetworkEvaluator(self._game, self, next(self.parameters()).device, padded=padded)

    def fitter(self, objective: Objective, weight_decay: float) -> TorchFitter:
        own = " and ".join(filter(None, [self._own, getattr(objective.own_loss, "__qualname__", None)])) or None
        return TorchFitter(self._game, self, objective, weight_decay, symmetric=self._symmetric, own=own)

    def running(self) -> AbstractContextManager[None]:
        return one_thread()

    def initialise(self, seed: int) -> None:
        """The weights are drawn on the CPU, so they are the same on any device. A user's module draws its own."""
        with seeded(seed):
            body = self._make_body()
        generator = torch.Generator().manual_seed(seed)
        for layer in () if self._own else body.modules():
            if isinstance(layer, nn.Linear | nn.Conv1d | nn.Conv2d):
                bound = math.sqrt(2 / layer.weight[0].numel())
                nn.init.uniform_(layer.weight, -bound, bound, generator=generator)
                if layer.bias is not None:
                    nn.init.zeros_(layer.bias)
        self.body.load_state_dict(body.state_dict())

    def weights(self) -> dict[str, Array]:
        return {NETWORK_SECTION + name: tensor.cpu().numpy().copy() for name, tensor in self.body.state_dict().items()}

    def load_weights(self, arrays: Mapping[str, Array]) -> None:
        try:
            self.body.load_state_dict(
                {name: torch.tensor(array) for name, array in section(arrays, NETWORK_SECTION).items()}
            )
        except RuntimeError as error:
            raise InputError(f"{WEIGHTS_DO_NOT_FIT} {error}") from None

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Logits [positions, actions], which has no columns without a policy head, and values [positions]."""
        outputs = self.body(features) if self._own is None else own_outputs(self.body, features, self._outputs)
        values = outputs[:, 0].contiguous()
        return outputs[:, 1:], values.tanh() if self._bounded else values


def own_outputs(body: nn.Module, features: Tensor, columns: int) -> Tensor:
    name, wanted = type(body).__name__, (len(features), columns)
    with blaming(f"{name}.forward", InputError):
        found = body(features)
    if not isinstance(found, Tensor) or (found.shape, found.dtype) != (wanted, torch.float32):
        what = f"{found.dtype} of shape {tuple(found.shape)}" if torch.is_tensor(found) else f"a {type(found).__name__}"
        raise InputError(
            f"{name}.forward returned {what}, where float32 of shape {wanted} should be: for each position its value, "
            "and then a logit for each move if the learner has a policy."
        )
    return found
