"""Stochastic gradient descent for the pattern network, one example at a time.

An example touches few of the weights, so a batch would share no work, and Adam's moments would triple the memory read.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.bits import trailing_zeros
from tangled_search.core.compiled.kernels import inline, kernel
from tangled_search.core.compiled.lanes import (
    LANES,
    add_product,
    broadcast,
    lane_sum,
    load,
    multiply,
    store,
    where_positive,
)
from tangled_search.games.tangled.game import EDGE_MOVES
from tangled_search.nets.objective import SUREST_VALUE, Examples, MoveWeights, Objective
from tangled_search.nets.tangled.pattern_kernels import (
    PATTERNS,
    Layout,
    Scratch,
    Weights,
    fill_hidden,
    locate,
    output,
    squash,
)

# Every example of a stage moves that stage's weights, so they take smaller steps than the rows do.
_STAGE_RATE = np.float32(0.015)
_POLICY_RATE = 0.2  # At the value's rate, the policy's many outputs would take over the hidden layer.


class _Step(NamedTuple):
    rate: float
    decay: float
    learns_value: bool
    squared: bool
    weighted: bool
    mean_target: float


class _Unweighted(NamedTuple):
    entropy: float = 0.0

    def weight(self, sign: Any, target: Any, value: Any, mean_target: float, chance_ratio: Any) -> float:
        return 1.0


class _Slopes(NamedTuple):
    """For one example, the outputs that count: the value, then the legal moves."""

    units: Array  # int32 [outputs]: the network's output.
    targets: Array  # float32 [outputs]
    logits: Array  # float32 [outputs]
    descents: Array  # float32 [outputs]: minus the loss's derivative.


class PatternFitter:
    def __init__(self, layout: Callable[[], Layout], weights: Weights, objective: Objective, decay: float) -> None:
        """`layout` gives the network's latest, which changes when it loads weights."""
        self._layout, self._weights, self._objective, self._decay = layout, weights, objective, decay
        outputs = layout().outputs
        self._slopes = _Slopes(np.zeros(outputs, np.int32), *np.zeros((3, outputs), np.float32))

    def fit(self, examples: Examples, rate: float, rng: np.random.Generator) -> dict[str, float]:
        layout, count, value_loss = self._layout(), len(examples.states), self._objective.value_loss
        move_weights: Any = self._objective.move_weights or _Unweighted()
        weighted, mean = self._objective.move_weights is not None, float(examples.values.mean())
        step = _Step(rate, self._decay, value_loss != "none", value_loss == "squared", weighted, mean)
        scratch = Scratch.allocate(layout, count)
        totals = _descend(move_weights, layout, self._weights, scratch, self._slopes, examples, step)
        counted = {"value_loss": step.learns_value, "policy_loss": layout.outputs > 1}
        return {name: total / count for (name, counts), total in zip(counted.items(), totals, strict=True) if counts}

    def arrays(self) -> dict[str, Array]:
        """Plain gradient descent remembers nothing."""
        return {}

    def restore(self, arrays: Mapping[str, Array]) -> None:
        pass


@kernel
def _descend(
    move_weights: MoveWeights,
    layout: Layout,
    weights: Weights,
    scratch: Scratch,
    slopes: _Slopes,
    examples: Examples,
    step: _Step,
) -> tuple[float, float]:
    """The sums of the value's and the policy's losses, each taken just before its example's step."""
    locate(layout, scratch, examples.states)
    value_loss = policy_loss = 0.0
    for position in range(len(examples.states)):
        stage, target = scratch.places[position].stage, examples.values[position]
        fill_hidden(layout, weights, scratch, position)
        value = output(layout, weights, scratch, stage, 0)
        value = squash(value) if layout.bounded else value
        value_loss += _value_slope(layout, slopes, value, target, step)
        count = 1
        if layout.outputs > 1:
            count = _legal_outputs(layout, weights, scratch, slopes, examples.policies, position)
            if step.weighted:
                made = _move_made(slopes, count)
                ratio = -slopes.descents[made] / slopes.targets[made]
                scale = move_weights.weight(1 - 2 * (stage & 1), target, value, step.mean_target, ratio)
                policy_loss += _weighted_slopes(slopes, count, made, scale, move_weights.entropy)
            else:
                policy_loss += _imitation_slopes(slopes, count)
        _update(layout, weights, scratch, slopes, position, count, step)
    return value_loss, policy_loss


@inline
def _value_slope(layout: Layout, slopes: _Slopes, value: np.float32, target: float, step: _Step) -> float:
    error = target - value if step.learns_value else 0.0
    if step.squared:
        slopes.descents[0] = error * (1 - value * value) if layout.bounded else error
        return float(error * error)
    slopes.descents[0] = error
    chance = 0.5 + 0.5 * SUREST_VALUE * value
    return -0.5 * ((1 + target) * math.log(chance) + (1 - target) * math.log(1 - chance))


@inline
def _legal_outputs(
    layout: Layout, weights: Weights, scratch: Scratch, slopes: _Slopes, policies: Array, position: int
) -> int:
    """Return the count of outputs. The logits become log-probabilities, and the descents minus the probabilities."""
    place = scratch.places[position]
    left, count, largest = np.uint64(place.open), 1, np.float32(-np.inf)
    while left:
        edge = trailing_zeros(left) >> 1
        left &= left - np.uint64(1)
        for colour in range(EDGE_MOVES):
            slopes.units[count] = unit = 1 + EDGE_MOVES * edge + colour
            slopes.targets[count] = policies[position, EDGE_MOVES * layout.sources[place.map, edge] + colour]
            slopes.logits[count] = output(layout, weights, scratch, place.stage, unit)
            largest = max(largest, slopes.logits[count])
            count += 1
    total = np.float32(0)
    for index in range(1, count):
        slopes.descents[index] = math.exp(slopes.logits[index] - largest)
        total += slopes.descents[index]
    shift, scale = largest + math.log(total), np.float32(-1) / total
    for index in range(1, count):
        slopes.logits[index] -= shift
        slopes.descents[index] *= scale
    return count


@inline
def _imitation_slopes(slopes: _Slopes, count: int) -> float:
    loss = np.float32(0)
    for index in range(1, count):
        loss -= slopes.targets[index] * slopes.logits[index]
        slopes.descents[index] += slopes.targets[index]
    return float(loss)


@inline
def _move_made(slopes: _Slopes, count: int) -> int:
    made = 1
    for index in range(1, count):
        made = index if slopes.targets[index] else made
    return made


@inline
def _weighted_slopes(slopes: _Slopes, count: int, made: int, scale: float, entropy_bonus: float) -> float:
    entropy = 0.0
    for index in range(1, count):
        entropy += slopes.descents[index] * slopes.logits[index]
    for index in range(1, count):
        slopes.descents[index] *= scale + entropy_bonus * (slopes.logits[index] + entropy)
    slopes.descents[made] += scale
    return -(scale * slopes.logits[made] + entropy_bonus * entropy)


@inline
def _value_rate(layout: Layout, weights: Weights, scratch: Scratch, stage: int, rate: float) -> float:
    """An implicit step (Toulis and Airoldi, 2017), which cannot overshoot however large the weights grow.

    A plain step would move the value by its error times the rate times the squared length of its gradient.
    """
    by_rows = by_stage = broadcast(np.float32(0))
    for lane in range(0, layout.width, LANES):
        hidden = load(scratch.hidden, lane)
        active = where_positive(hidden, load(weights.output_weights, stage * layout.outputs * layout.width + lane))
        by_rows, by_stage = add_product(by_rows, active, active), add_product(by_stage, hidden, hidden)
    return rate / (1 + rate * (PATTERNS * lane_sum(by_rows) + _STAGE_RATE * lane_sum(by_stage)))


@inline
def _update(
    layout: Layout, weights: Weights, scratch: Scratch, slopes: _Slopes, position: int, count: int, step: _Step
) -> None:
    stage, width = scratch.places[position].stage, layout.width
    first_unit = stage * layout.outputs
    value_rate = _value_rate(layout, weights, scratch, stage, step.rate)
    for index in range(count):
        slopes.descents[index] *= _POLICY_RATE * step.rate if index else value_rate
        weights.output_biases[first_unit + slopes.units[index]] += _STAGE_RATE * slopes.descents[index]
    kept = broadcast(np.float32(1 - step.rate * step.decay))
    for lane in range(0, width, LANES):
        hidden, change = load(scratch.hidden, lane), broadcast(np.float32(0))
        slowed = multiply(hidden, broadcast(_STAGE_RATE))
        for index in range(count):
            place = (first_unit + slopes.units[index]) * width + lane
            old, descent = load(weights.output_weights, place), broadcast(slopes.descents[index])
            change = add_product(change, old, descent)
            store(weights.output_weights, place, add_product(old, slowed, descent))
        change = where_positive(hidden, change)
        for pattern in range(PATTERNS):
            place = scratch.starts[position, pattern] + lane
            store(weights.rows, place, add_product(change, load(weights.rows, place), kept))
        place = stage * width + lane
        biases = load(weights.stage_biases, place)
        store(weights.stage_biases, place, add_product(biases, change, broadcast(_STAGE_RATE)))
