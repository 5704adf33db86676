"""Gradient steps on batches of examples."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tangled_search.core.arrays import Array
from tangled_search.games.base import Game
from tangled_search.learning.replay import Examples
from tangled_search.learning.settings import TrainSettings
from tangled_search.nets.models import Network

_FINAL_RATE_SHARE = 0.02
_ILLEGAL_LOGIT = -1e4  # Finite, so that a target of 0 times its log-probability is 0.


class Batch(NamedTuple):
    features: Tensor  # [examples, features]
    values: Tensor  # [examples]
    policies: Tensor  # [examples, actions], or [examples, 0] with no policy.
    legal: Tensor  # bool, shaped like `policies`.


class Fitter:
    def __init__(self, game: Game, network: Network, settings: TrainSettings) -> None:
        self._game = game
        self._network = network
        self._settings = settings
        self._device = next(network.parameters()).device
        self._symmetries = game.symmetries() if settings.symmetries else None
        self._optimiser = torch.optim.AdamW(network.parameters(), weight_decay=settings.weight_decay, fused=True)

    def set_progress(self, progress: float) -> None:
        """Set the learning rate for this share of the training done."""
        for group in self._optimiser.param_groups:
            group["lr"] = self._settings.learning_rate * (1 - (1 - _FINAL_RATE_SHARE) * progress)

    def batch(self, examples: Examples, rng: np.random.Generator) -> Batch:
        """The examples as tensors, each under a random symmetry."""
        features, policies = self._game.encode(examples.states), examples.policies
        legal = self._game.legal(examples.states) if policies.shape[1] else policies.astype(np.bool_)
        if self._symmetries is not None and len(self._symmetries.moves) > 1:
            maps = rng.integers(len(self._symmetries.moves), size=len(features))
            features = _permute_rows(features, self._symmetries.features[maps])
            if policies.shape[1]:
                sources = self._symmetries.moves[maps]
                policies, legal = _permute_rows(policies, sources), _permute_rows(legal, sources)
        return Batch(
            *(torch.from_numpy(array).to(self._device) for array in (features, examples.values, policies, legal))
        )

    def predict(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The logits, with illegal moves masked, and the values."""
        self._network.train()
        logits, values = self._network(batch.features)
        self._network.eval()
        return torch.where(batch.legal, logits, _ILLEGAL_LOGIT), values

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """The squared error of the value, and the policy's cross-entropy over the legal moves."""
        logits, values = self.predict(batch)
        losses = {"value_loss": torch.nn.functional.mse_loss(values, batch.values)}
        if logits.shape[1]:
            losses["policy_loss"] = torch.nn.functional.cross_entropy(logits, batch.policies)
        return losses

    def step(self, losses: dict[str, Tensor]) -> dict[str, float]:
        """One step of Adam down the sum of `losses`."""
        self._optimiser.zero_grad()
        torch.autograd.backward(list(losses.values()))
        self._optimiser.step()
        return {name: loss.item() for name, loss in losses.items()}

    def arrays(self) -> dict[str, Array]:
        """Adam's state, for a checkpoint."""
        state = self._optimiser.state_dict()["state"]
        return {
            f"{index}.{name}": value.cpu().numpy().copy() for index in state for name, value in state[index].items()
        }

    def restore(self, arrays: Mapping[str, Array]) -> None:
        state: defaultdict[int, dict[str, Tensor]] = defaultdict(dict)
        for key, array in arrays.items():
            index, _, name = key.partition(".")
            state[int(index)][name] = torch.tensor(array)
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": dict(state)})


def _permute_rows(array: Array, sources: Array) -> Array:
    return array.ravel().take(sources + np.arange(0, array.size, array.shape[1])[:, None])
