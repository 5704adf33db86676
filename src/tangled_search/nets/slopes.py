"""The losses of the networks that learn in kernels, and their derivatives by the outputs, for one example at a time."""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.kernels import inline
from tangled_search.nets.objective import SUREST_VALUE, MoveWeights

Losses: TypeAlias = tuple[float, float]  # The value's and the policy's, each summed over a batch.


class Step(NamedTuple):
    """The settings of a gradient step, which are the same for a whole batch."""

    rate: float
    decay: float
    learns_value: bool
    squared: bool
    weighted: bool
    mean_target: float


class Unweighted(NamedTuple):
    """Stands in for an objective's `move_weights` where it has none."""

    entropy: float = 0.0

    def weight(self, sign: Any, target: Any, value: Any, mean_target: float, chance_ratio: Any) -> float:
        return 1.0


class Slopes(NamedTuple):
    """For one example, the outputs that count: the value, then the legal moves."""

    units: Array  # int32 [outputs]: the network's output.
    targets: Array  # float32 [outputs]
    logits: Array  # float32 [outputs]
    descents: Array  # float32 [outputs]: minus the loss's derivative.

    @staticmethod
    def allocate(outputs: int) -> "Slopes":
        return Slopes(np.zeros(outputs, np.int32), *np.zeros((3, outputs), np.float32))


@inline
def squash(value: np.float32) -> np.float32:
    """tanh, by an exponential, which takes a third of the time."""
    return np.float32(1) - np.float32(2) / (np.float32(math.exp(value + value)) + np.float32(1))


@inline
def value_slope(slopes: Slopes, value: np.float32, target: float, bounded: bool, step: Step) -> float:
    """Write minus the value loss's derivative to `descents[0]`, and return the loss."""
    error = target - value if step.learns_value else 0.0
    if step.squared:
        slopes.descents[0] = error * (1 - value * value) if bounded else error
        return float(error * error)
    slopes.descents[0] = error
    chance = 0.5 + 0.5 * SUREST_VALUE * value
    return -0.5 * ((1 + target) * math.log(chance) + (1 - target) * math.log(1 - chance))


@inline
def policy_slopes(
    move_weights: MoveWeights, slopes: Slopes, count: int, sign: int, target: float, value: np.float32, step: Step
) -> float:
    """Write minus the policy loss's derivatives to `descents[1:count]`, and return the loss."""
    _softmax(slopes, count)
    if not step.weighted:
        return _imitation_slopes(slopes, count)
    made = _move_made(slopes, count)
    scale = move_weights.weight(sign, target, value, step.mean_target, -slopes.descents[made] / slopes.targets[made])
    return _weighted_slopes(slopes, count, made, scale, move_weights.entropy)


@inline
def _softmax(slopes: Slopes, count: int) -> None:
    """The logits become log-probabilities, and the descents minus the probabilities."""
    largest = np.float32(-np.inf)
    for index in range(1, count):
        largest = max(largest, slopes.logits[index])
    total = np.float32(0)
    for index in range(1, count):
        slopes.descents[index] = math.exp(slopes.logits[index] - largest)
        total += slopes.descents[index]
    shift, scale = largest + math.log(total), np.float32(-1) / total
    for index in range(1, count):
        slopes.logits[index] -= shift
        slopes.descents[index] *= scale


@inline
def _imitation_slopes(slopes: Slopes, count: int) -> float:
    loss = np.float32(0)
    for index in range(1, count):
        loss -= slopes.targets[index] * slopes.logits[index]
        slopes.descents[index] += slopes.targets[index]
    return float(loss)


@inline
def _move_made(slopes: Slopes, count: int) -> int:
    made = 1
    for index in range(1, count):
        made = index if slopes.targets[index] else made
    return made


@inline
def _weighted_slopes(slopes: Slopes, count: int, made: int, scale: float, entropy_bonus: float) -> float:
    entropy = 0.0
    for index in range(1, count):
        entropy += slopes.descents[index] * slopes.logits[index]
    for index in range(1, count):
        slopes.descents[index] *= scale + entropy_bonus * (slopes.logits[index] + entropy)
    slopes.descents[made] += scale
    return -(scale * slopes.logits[made] + entropy_bonus * entropy)
