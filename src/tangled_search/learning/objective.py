"""What a gradient step minimises, in terms that each kind of network can follow."""

from typing import Literal, NamedTuple

SUREST_VALUE = 1 - 1e-6  # Keeps the logarithms of the cross-entropy finite.


class PolicyGradient(NamedTuple):
    """An example's `policies` row is 0 but at the move made, where it holds the chance that the move had."""

    baseline: Literal["value", "mean", "none"]
    entropy: float
    # After a step, or under a symmetry, the policy is not quite the one that drew the move. Unweighted, a bad move that
    # it has already given up would be pushed down without end.
    truncated_weights: bool


class Objective(NamedTuple):
    # Cross-entropy reads a value as a probability of winning.
    value_loss: Literal["squared", "cross-entropy", "none"]
    # Without one, a policy's loss is its cross-entropy over the legal moves.
    policy_gradient: PolicyGradient | None = None
