"""Steps of Adam on batches of examples, for Torch networks."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tangled_search.core.arrays import Array
from tangled_search.core.errors import TangledSearchError
from tangled_search.core.seeds import MAX_SEED
from tangled_search.core.user_code import blaming
from tangled_search.games.base import Game
from tangled_search.nets.objective import SUREST_VALUE, Examples, MoveWeights, Objective
from tangled_search.nets.on_torch.runtime import seeded

_ILLEGAL_LOGIT = -1e4  # Finite, so that a target of 0 times its log-probability is 0.


class Batch(NamedTuple):
    features: Tensor  # [examples, features]
    values: Tensor  # [examples]
    policies: Tensor  # [examples, actions], or [examples, 0] with no policy.
    legal: Tensor  # bool, shaped like `policies`.
    signs: Tensor  # [examples]: 1 where the first player is to move, and otherwise -1.


class TorchFitter:
    def __init__(
        self,
        game: Game,
        network: torch.nn.Module,
        objective: Objective,
        weight_decay: float,
        *,
        symmetric: bool,
        own: str | None = None,
    ) -> None:
        """`own` names any user's code in a step. Such code may draw random numbers, so the step is then seeded."""
        self._own = own
        self._game, self._network, self._objective = game, network, objective
        self._device = next(network.parameters()).device
        self._symmetries = game.symmetries() if symmetric else None
        self._optimiser = torch.optim.AdamW(network.parameters(), weight_decay=weight_decay, fused=True)

    def fit(self, examples: Examples, rate: float, rng: np.random.Generator) -> dict[str, float]:
        for group in self._optimiser.param_groups:
            group["lr"] = rate
        with ExitStack() as guards:
            if self._own is not None:
                guards.enter_context(seeded(int(rng.integers(MAX_SEED)), self._device))
                guards.enter_context(blaming(f"A gradient step with {self._own}"))
            losses = self.losses(examples, rng)
            self._optimiser.zero_grad()
            torch.autograd.backward([loss for loss in losses.values() if loss.requires_grad])
        self._optimiser.step()
        return {name: loss.item() for name, loss in losses.items()}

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
        arrays = (features, examples.values, policies, legal, self._game.signs(examples.states).astype(np.float32))
        return Batch(*(torch.from_numpy(array).to(self._device) for array in arrays))

    def losses(self, examples: Examples, rng: np.random.Generator) -> dict[str, Tensor]:
        value_loss, batch = self._objective.value_loss, self.batch(examples, rng)
        self._network.train()
        logits, values = self._network(batch.features)
        self._network.eval()
        logits = torch.where(batch.legal, logits, _ILLEGAL_LOGIT)
        if (own_loss := self._objective.own_loss) is not None:
            return _own_losses(own_loss, batch, logits, values)
        losses = {}
        if value_loss == "squared":
            losses["value_loss"] = functional.mse_loss(values, batch.values)
        elif value_loss == "cross-entropy":
            log_odds = 2 * torch.atanh(SUREST_VALUE * values)
            losses["value_loss"] = functional.binary_cross_entropy_with_logits(log_odds, (1 + batch.values) / 2)
        if (weights := self._objective.move_weights) is not None:
            losses["policy_loss"] = _weighted_loss(weights, batch, logits, values)
        elif logits.shape[1]:
            losses["policy_loss"] = functional.cross_entropy(logits, batch.policies)
        return losses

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


def _own_losses(loss: Callable[..., Any], batch: Batch, logits: Tensor, values: Tensor) -> dict[str, Tensor]:
    """The losses that a user's `loss` returns, under names that end in `_loss`, as the log's do."""
    with blaming(who := loss.__qualname__):
        found = loss(batch, logits, values)
    parts = found if isinstance(found, Mapping) else {"own": found}
    for part in parts.values():
        if not isinstance(part, Tensor) or part.ndim:
            what = f"a tensor of shape {tuple(part.shape)}" if torch.is_tensor(part) else f"a {type(part).__name__}"
            raise TangledSearchError(f"{who} returned {what}, where a loss should be a tensor of one number.")
    if not any(part.requires_grad for part in parts.values()):
        raise TangledSearchError(f"{who} returned no loss that depends on the network's outputs.")
    return {f"{str(name).removesuffix('_loss')}_loss": part for name, part in parts.items()}


def _weighted_loss(weights: MoveWeights, batch: Batch, logits: Tensor, values: Tensor) -> Tensor:
    log_policies = logits.log_softmax(dim=1)
    chances, moves = batch.policies.max(dim=1)
    log_chances = log_policies.gather(1, moves[:, None])[:, 0]
    parts = (batch.signs, batch.values, values, log_chances.exp() / chances)
    signs, targets, estimates, ratios = (part.numpy(force=True) for part in parts)
    scales = torch.from_numpy(weights.weight(signs, targets, estimates, batch.values.mean().item(), ratios))
    entropies = -(logits.softmax(dim=1) * log_policies).sum(dim=1)
    return -(scales.to(logits.device) * log_chances + weights.entropy * entropies).mean()


def _permute_rows(array: Array, sources: Array) -> Array:
    return array.ravel().take(sources + np.arange(0, array.size, array.shape[1])[:, None])
