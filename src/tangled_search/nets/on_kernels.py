"""What the networks that search and learn in kernels have in common."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.nets.model_file import NETWORK_SECTION, prefixed, section
from tangled_search.nets.network import WEIGHTS_DO_NOT_FIT, Architecture
from tangled_search.nets.objective import Examples, MoveWeights, Objective
from tangled_search.nets.slopes import Losses, Step, Unweighted
from tangled_search.search.leaves import CompiledEvaluator, InKernel


class KernelNetwork(ABC):
    device_name = "cpu"

    def __init__(self, architecture: Architecture, stored: dict[str, Array]) -> None:
        """`stored` holds views of the weights, with the names and the shapes that they have in a model file."""
        self._game, self._heads, self._stored = architecture.game, architecture.heads, stored

    @abstractmethod
    def in_kernel(self) -> InKernel: ...

    @abstractmethod
    def descend(self, fitter: "KernelFitter", examples: Examples, step: Step, rng: np.random.Generator) -> Losses:
        """Learn from a batch."""

    def weights(self) -> dict[str, Array]:
        return prefixed({name: array.copy() for name, array in self._stored.items()}, NETWORK_SECTION)

    def load_weights(self, arrays: Mapping[str, Array]) -> None:
        found = section(arrays, NETWORK_SECTION)
        if found.keys() != self._stored.keys() or not all(
            array.shape == self._stored[name].shape and np.isfinite(array).all() for name, array in found.items()
        ):
            raise InputError(WEIGHTS_DO_NOT_FIT)
        for name, array in self._stored.items():
            array[:] = found[name]

    def evaluator(self, *, padded: bool) -> CompiledEvaluator:
        return CompiledEvaluator(self._game, self.in_kernel, with_policy=self._heads.policy)

    def fitter(self, objective: Objective, weight_decay: float) -> "KernelFitter":
        return KernelFitter(self, objective, weight_decay)

    def running(self) -> AbstractContextManager[None]:
        return nullcontext()


class KernelFitter:
    def __init__(self, network: KernelNetwork, objective: Objective, decay: float) -> None:
        self._network, self._objective, self._decay = network, objective, decay
        self.move_weights: MoveWeights = objective.move_weights or Unweighted()
        self.state: dict[str, Array] = {}  # The optimiser's. Plain gradient descent has none.

    def fit(self, examples: Examples, rate: float, rng: np.random.Generator) -> dict[str, float]:
        loss, weighted = self._objective.value_loss, self._objective.move_weights is not None
        step = Step(rate, self._decay, loss != "none", loss == "squared", weighted, float(examples.values.mean()))
        value_loss, policy_loss = self._network.descend(self, examples, step, rng)
        losses = {"value_loss": value_loss / len(examples.states)} if step.learns_value else {}
        if examples.policies.size:
            losses["policy_loss"] = policy_loss / len(examples.states)
        return losses

    def arrays(self) -> dict[str, Array]:
        return {name: array.copy() for name, array in self.state.items()}

    def restore(self, arrays: Mapping[str, Array]) -> None:
        for name, array in self.state.items():
            array[:] = arrays[name]
