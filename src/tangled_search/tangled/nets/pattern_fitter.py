"""Stochastic gradient descent for the pattern network, one example at a time.

An example touches few of the weights, so a batch would share no work, and Adam's moments would triple the memory read.
"""

from collections.abc import Callable, Mapping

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
from tangled_search.nets.objective import Examples, MoveWeights, Objective
from tangled_search.nets.slopes import Slopes, Step, Unweighted, policy_slopes, squash, value_slope
from tangled_search.tangled.game.game import EDGE_MOVES
from tangled_search.tangled.nets.pattern_kernels import (
    PATTERNS,
    Layout,
    Scratch,
    Weights,
    fetch_rows,
    fill_hidden,
    locate,
    output,
)

# Every example of a stage moves that stage's weights, so they take smaller steps than the rows do.
_STAGE_RATE = np.float32(0.015)
_POLICY_RATE = 0.2  # At the value's rate, the policy's many outputs would take over the hidden layer.
_LOOK_AHEAD = 4  # How many examples ahead the rows are prefetched.


class PatternFitter:
    def __init__(self, layout: Callable[[], Layout], weights: Weights, objective: Objective, decay: float) -> None:
        """`layout` returns the network's current layout, which changes when it loads weights."""
        self._layout, self._weights, self._objective, self._decay = layout, weights, objective, decay
        self._slopes = Slopes.allocate(layout().outputs)

    def fit(self, examples: Examples, rate: float, rng: np.random.Generator) -> dict[str, float]:
        layout, step = self._layout(), Step.of(self._objective, examples, rate, self._decay)
        move_weights = self._objective.move_weights or Unweighted()
        scratch = Scratch.allocate(layout, len(examples.states))
        totals = _descend(move_weights, layout, self._weights, scratch, self._slopes, examples, step)
        return step.mean_losses(totals, examples)

    def arrays(self) -> dict[str, Array]:
        """Plain gradient descent has no state."""
        return {}

    def restore(self, arrays: Mapping[str, Array]) -> None:
        pass


@kernel
def _descend(
    move_weights: MoveWeights,
    layout: Layout,
    weights: Weights,
    scratch: Scratch,
    slopes: Slopes,
    examples: Examples,
    step: Step,
) -> tuple[float, float]:
    """The sums of the value's and the policy's losses, each taken just before its example's step."""
    for position in range(len(examples.states)):
        locate(layout, scratch, position, examples.states[position])
    value_loss = policy_loss = 0.0
    for position in range(len(examples.states)):
        stage, target = scratch.places[position].stage, examples.values[position]
        fetch_rows(layout, weights, scratch, min(position + _LOOK_AHEAD, len(examples.states) - 1))
        fill_hidden(layout, weights, scratch, position)
        value = output(layout, weights, scratch, stage, 0)
        value = squash(value) if layout.bounded else value
        value_loss += value_slope(slopes, value, target, layout.bounded, step)
        count = 1
        if layout.outputs > 1:
            count = _legal_outputs(layout, weights, scratch, slopes, examples.policies, position)
            policy_loss += policy_slopes(move_weights, slopes, count, 1 - 2 * (stage & 1), target, value, step)
        _update(layout, weights, scratch, slopes, position, count, step)
    return value_loss, policy_loss


@inline
def _legal_outputs(
    layout: Layout, weights: Weights, scratch: Scratch, slopes: Slopes, policies: Array, position: int
) -> int:
    """Write the legal moves' units, targets and logits, and return the count of outputs."""
    place = scratch.places[position]
    left, count = np.uint64(place.open), 1
    while left:
        edge = trailing_zeros(left) >> 1
        left &= left - np.uint64(1)
        for colour in range(EDGE_MOVES):
            slopes.units[count] = unit = 1 + EDGE_MOVES * edge + colour
            slopes.targets[count] = policies[position, EDGE_MOVES * layout.sources[place.map, edge] + colour]
            slopes.logits[count] = output(layout, weights, scratch, place.stage, unit)
            count += 1
    return count


@inline
def _value_rate(layout: Layout, weights: Weights, scratch: Scratch, stage: int, rate: float) -> float:
    """The rate of an implicit step (Toulis and Airoldi, 2017), which cannot overshoot however large the weights grow.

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
    layout: Layout, weights: Weights, scratch: Scratch, slopes: Slopes, position: int, count: int, step: Step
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
