"""What a network learns from, and what its gradient steps minimise, in terms that each kind of network can follow."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.kernels import inline_methods

SUREST_VALUE = 1 - 1e-6  # Keeps the logarithms of the cross-entropy finite.


class Heads(NamedTuple):
    """What a network predicts, which its learner decides."""

    policy: bool
    bounded_value: bool  # The value passes through tanh. Targets that can leave [-1, 1] need a linear output.

    def outputs(self, actions: int) -> int:
        """The value, and then any logits."""
        return 1 + actions * self.policy


class Examples(NamedTuple):
    states: Array  # uint64 [examples, words]
    values: Array  # float32 [examples], the first player's.
    policies: Array = np.empty((0, 0), np.float32)  # float32 [examples, actions]. Leave it out with no policy.

    def take(self, rows: Array | slice) -> "Examples":
        return Examples(*(column[rows] for column in self))

    @staticmethod
    def join(parts: Sequence["Examples"]) -> "Examples":
        return parts[0] if len(parts) == 1 else Examples(*map(np.concatenate, zip(*parts, strict=True)))


@inline_methods
class MoveWeights(Protocol):
    """A NamedTuple by which a policy learns to raise each move's weight times its log-probability, and its entropy.

    An example's `policies` row is then 0 but at the move made, where it holds the chance that the move had.
    """

    @property
    def entropy(self) -> float: ...

    def weight(self, sign: Any, target: Any, value: Any, mean_target: float, chance_ratio: Any) -> Any:
        """Kernels call it with numbers, and Torch's fitter with arrays. The ratio is the chance now over that then."""


class Objective(NamedTuple):
    # Cross-entropy reads a value as a probability of winning.
    value_loss: Literal["squared", "cross-entropy", "none"] = "squared"
    # Without them, a policy's loss is its cross-entropy over the legal moves.
    move_weights: MoveWeights | None = None
    own_loss: Callable[..., Any] | None = None  # In Torch, and in place of both.
