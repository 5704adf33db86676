"""The gradient of a sparse network, in float32."""

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.kernels import inline, kernel
from tangled_search.core.compiled.lanes import LANES, add, add_product, broadcast, load, store
from tangled_search.games.rules import Rules
from tangled_search.nets.bit_inputs import read_inputs, stage_of
from tangled_search.nets.objective import Examples, MoveWeights
from tangled_search.nets.slopes import Losses, Slopes, Step, policy_slopes, squash, value_slope
from tangled_search.nets.sparse.layout import (
    BLOCK,
    FIRST_STAGE_VALUE,
    SHARED_VALUE,
    Layout,
    Scratch,
    Weights,
    fill_hidden,
    output_of,
)


@kernel
def add_descents(
    rules: Rules,
    move_weights: MoveWeights,
    layout: Layout,
    weights: Weights,
    descents: Weights,
    scratch: Scratch,
    slopes: Slopes,
    examples: Examples,
    maps: Array,
    step: Step,
) -> Losses:
    """Add minus the gradient of each example's loss to `descents`."""
    value_loss = policy_loss = 0.0
    for row in range(len(examples.states)):
        state, target = examples.states[row], examples.values[row]
        mover, stage = rules.mover(state), stage_of(rules, layout, state)
        read_inputs(rules, layout, state, scratch.inputs)
        used = fill_hidden(layout, weights, scratch, layout.starts[maps[row], mover], stage)
        sign, slopes.units[0] = np.float32(1 - 2 * mover), FIRST_STAGE_VALUE + stage
        value = sign * (output_of(weights, scratch, SHARED_VALUE) + output_of(weights, scratch, slopes.units[0]))
        value = squash(value) if layout.bounded else value
        value_loss += value_slope(slopes, value, target, layout.bounded, step)
        slopes.descents[0] *= sign
        count = 1
        if layout.move_outputs.shape[2]:
            count += rules.legal_moves(state, scratch.moves)
            for index in range(1, count):
                move = scratch.moves[index - 1]
                slopes.units[index] = unit = layout.move_outputs[maps[row], mover, move]
                slopes.targets[index] = examples.policies[row, move]
                slopes.logits[index] = output_of(weights, scratch, unit)
            policy_loss += policy_slopes(move_weights, slopes, count, 1 - 2 * mover, target, value, step)
        _descend_output(weights, descents, scratch, SHARED_VALUE, slopes.descents[0])
        for index in range(count):
            _descend_output(weights, descents, scratch, slopes.units[index], slopes.descents[index])
        _descend_rows(descents, scratch, used)
    return value_loss, policy_loss


@inline
def _descend_output(weights: Weights, descents: Weights, scratch: Scratch, output: int, descent: np.float32) -> None:
    width, factor = len(scratch.hidden), broadcast(descent)
    descents.biases[output] += descent
    for lane in range(0, width, LANES):
        place = output * width + lane
        store(descents.outputs, place, add_product(load(descents.outputs, place), load(scratch.hidden, lane), factor))
        store(scratch.change, lane, add_product(load(scratch.change, lane), load(weights.outputs, place), factor))


@inline
def _descend_rows(descents: Weights, scratch: Scratch, used: int) -> None:
    for unit in range(len(scratch.change)):
        clipped = scratch.clipped[unit]
        scratch.change[unit] *= clipped + clipped if clipped < 1 else np.float32(0)
    for index in range(used):
        start = scratch.starts[index]
        for block in range(0, len(scratch.change), BLOCK):
            for lane in range(block, block + BLOCK, LANES):
                store(descents.rows, start + lane, add(load(descents.rows, start + lane), load(scratch.change, lane)))
