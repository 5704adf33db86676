"""A Torch network that maps a game's features to move logits and the first player's value."""

import math
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.user_code import blaming
from tangled_search.games.base import Game
from tangled_search.nets.model_file import NETWORK_SECTION, section
from tangled_search.nets.network import WEIGHTS_DO_NOT_FIT, DeviceName
from tangled_search.nets.objective import Heads, Objective
from tangled_search.nets.on_torch.fitter import TorchFitter
from tangled_search.nets.on_torch.runtime import choose_device, one_thread, seeded
from tangled_search.search.leaves import Evaluation

_PADDED_ROWS = 128
_ROWS_PER_CALL = {"cpu": 1024, "cuda": 16_384}  # The most, without padding.


class NetworkEvaluator:
    """Evaluates positions in batches. Call it inside `one_thread`.

    Matrix products round differently at different sizes. With `padded`, every call has the same number of rows, so that
    a position's estimate does not depend on the rest of its batch. Self-play needs no padding, since its seed fixes its
    batches, and nor does a lone game, whose batches hold only its own leaves.
    """

    def __init__(self, game: Game, network: Callable[[Tensor], Any], device: torch.device, *, padded: bool) -> None:
        self._game, self._network, self._device, self._padded = game, network, device, padded
        self._rows = _PADDED_ROWS if padded else _ROWS_PER_CALL[device.type]

    def __call__(self, states: Array) -> Evaluation:
        count = len(states)
        if self._padded and count % self._rows:
            states = np.concatenate([states, states[:1].repeat(-count % self._rows, axis=0)])
        with torch.inference_mode():
            features = torch.from_numpy(self._game.encode(states)).to(self._device)
            if len(features) <= self._rows:
                logits, values = self._network(features)
            else:
                logits, values = map(torch.cat, zip(*map(self._network, features.split(self._rows)), strict=True))
            return Evaluation(logits.cpu().numpy()[:count], values.cpu().numpy()[:count])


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
