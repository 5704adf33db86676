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
        """The number of outputs: the value, and then any logits."""
        return 1 + actions if self.policy else 1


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
    """A policy-gradient objective: maximise each move's weight times its log-probability, plus the policy's entropy.

    An implementation is a NamedTuple, so that kernels can call it. An example's `policies` row is 0 except at the move
    made, where it holds that move's probability when it was drawn.
    """

    @property
    def entropy(self) -> float: ...

    def weight(self, sign: Any, target: Any, value: Any, mean_target: float, chance_ratio: Any) -> Any:
        """The weight of a move. Kernels call this with numbers, and Torch's fitter with arrays.

        `chance_ratio` is the move's probability now over its probability when it was drawn.
        """


class Objective(NamedTuple):
    # Cross-entropy reads a value as a probability of winning.
    value_loss: Literal["squared", "cross-entropy", "none"] = "squared"
    # Without move weights, a policy's loss is its cross-entropy over the legal moves.
    move_weights: MoveWeights | None = None
    own_loss: Callable[..., Any] | None = None  # A user's loss in Torch, which replaces both of the above.
