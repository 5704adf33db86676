"""The gradient of a local network, in float32. It passes through rounding as if there were none."""

from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array, Record
from tangled_search.core.compiled.bits import trailing_zeros
from tangled_search.core.compiled.kernels import inline, kernel
from tangled_search.core.compiled.lanes import (
    LANES,
    add,
    add_product,
    aligned_zeros,
    broadcast,
    lane_sum,
    load,
    multiply,
    store,
    where_positive,
)
from tangled_search.core.compiled.tiles import (
    TILE,
    as_floats,
    load_bytes,
    load_int_lanes,
    multiply_tile,
    where_equal,
    where_unclipped,
    widened,
)
from tangled_search.games.rules import Rules
from tangled_search.nets.bit_inputs import read_inputs, stage_of
from tangled_search.nets.local.forward import (
    MEAN_GAIN,
    UNIT,
    Rounded,
    Scratch,
    compute_changed,
    fill_hidden,
    logit_of,
    output_of,
)
from tangled_search.nets.local.layout import HIDDEN, ONE, Layout, Weights
from tangled_search.nets.objective import Examples, MoveWeights
from tangled_search.nets.slopes import Losses, Slopes, Step, policy_slopes, squash, value_slope


class Network(NamedTuple):
    """What the threads that learn from one batch share."""

    layout: Layout
    weights: Weights
    rounded: Rounded
    turned: Array  # float32. For each layer but the first, [inputs / LANES, reversed taps · outputs, LANES].

    @staticmethod
    def of(layout: Layout, weights: Weights, rounded: Rounded) -> "Network":
        network = Network(layout, weights, rounded, aligned_zeros(len(weights.filters)))
        _turn(layout, weights, network.turned)
        return network


@kernel
def _turn(layout: Layout, weights: Weights, turned: Array) -> None:
    for layer in layout.layers[1:]:
        place = layer.filters
        for lane in range(0, layer.inputs, LANES):
            for row in range(layer.rows - layer.inputs + lane, -1, -layer.inputs):
                for output in range(layer.outputs):
                    for offset in range(LANES):
                        turned[place] = weights.filters[layer.filters + (row + offset) * layer.outputs + output]
                        place += 1


class Room(NamedTuple):
    """One thread's scratch space. A *change* is minus the loss's derivative."""

    scratch: Scratch
    slopes: Slopes
    moves: Array  # int32 [max_branching]
    boards: Array  # uint8
    places: Array  # int64 [boards, cells + TILE]: those of the cells on the board, with the last repeated.
    changes: Array  # float32, laid out as `boards` is.
    floats: Array  # One board's channels.
    packed: Array  # [cells, LANES]: some channels' changes, with no gaps.
    sums: Array  # [TILE · LANES]
    hidden: Array  # [HIDDEN]: the changes of the hidden layer.
    pooled: Array  # [2 · last channels]: those of the means and the maxima.

    @staticmethod
    def allocate(layout: Layout, moves: Array) -> "Room":
        scratch, size = Scratch.allocate(layout), len(layout.empty)
        boards, places = aligned_zeros(size, np.uint8), layout.places[:, np.pad(layout.cells, (0, TILE), "edge")]
        boards[:] = layout.empty
        widest = (layout.layers["target"] - layout.layers["source"]).max()
        floats = map(
            aligned_zeros, (size, widest, len(layout.cells) * LANES, TILE * LANES, HIDDEN, len(scratch.pooled))
        )
        return Room(scratch, Slopes.allocate(1 + len(moves)), moves, boards, np.ascontiguousarray(places), *floats)


@kernel
def add_descents(
    rules: Rules,
    move_weights: MoveWeights,
    network: Network,
    descents: Weights,
    room: Room,
    examples: Examples,
    maps: Array,
    step: Step,
) -> Losses:
    """Add minus the gradient of each example's loss to `descents`."""
    layout, weights, scratch, slopes = network.layout, network.weights, room.scratch, room.slopes
    value_loss = policy_loss = 0.0
    for row in range(len(examples.states)):
        state, target = examples.states[row], examples.values[row]
        mover, stage = rules.mover(state), stage_of(rules, layout, state)
        bit_places, move_rows = layout.bit_places[maps[row], mover], layout.move_rows[maps[row], mover]
        read_inputs(rules, layout, state, scratch.inputs)
        _flip_inputs(room, bit_places)
        compute_changed(layout, network.rounded, scratch, room.boards)
        fill_hidden(layout, weights, scratch, room.boards, stage)
        sign = np.float32(1 - 2 * mover)
        value = sign * output_of(weights, scratch, 0)
        value = squash(value) if layout.bounded else value
        value_loss += value_slope(slopes, value, target, layout.bounded, step)
        count = 1 + (rules.legal_moves(state, room.moves) if len(move_rows) else 0)
        for index in range(1, count):
            slopes.units[index] = move = room.moves[index - 1]
            slopes.targets[index] = examples.policies[row, move]
            slopes.logits[index] = logit_of(
                layout, weights, scratch, room.boards, move_rows[move, 0], move_rows[move, 1]
            )
        if count > 1:
            policy_loss += policy_slopes(move_weights, slopes, count, 1 - 2 * mover, target, value, step)
        slopes.descents[0] *= sign
        _descend_heads(network, descents, room, move_rows, count, stage)
        for number in range(len(layout.layers) - 1, -1, -1):
            _descend_layer(layout, descents, room, number)
            if number:
                _pass_back(network, room, number)
        _flip_inputs(room, bit_places)
    return value_loss, policy_loss


@inline
def _flip_inputs(room: Room, bit_places: Array) -> None:
    for word in range(len(room.scratch.inputs)):
        left = room.scratch.inputs[word]
        while left:
            room.boards[bit_places[64 * word + trailing_zeros(left)]] ^= ONE
            left &= left - np.uint64(1)


@inline
def _add_to(array: Array, place: int, vector: object, factor: np.float32) -> None:
    store(array, place, add_product(load(array, place), vector, broadcast(factor)))


@inline
def _descend_heads(network: Network, descents: Weights, room: Room, move_rows: Array, count: int, stage: int) -> None:
    """Learn the value and the logits, and write the changes of the last board."""
    layout, weights, slopes, last = network.layout, network.weights, room.slopes, network.layout.layers[-1]
    for unit in range(HIDDEN):
        room.hidden[unit] = 0
    for index in range(count):
        row = move_rows[slopes.units[index]] if index else move_rows[:0, 0]
        if not index or row[0] < 0:
            for lane in range(0, HIDDEN, LANES):
                place = (row[1] if index else 0) * HIDDEN + lane
                _add_to(descents.outputs, place, load(room.scratch.hidden, lane), slopes.descents[index])
                _add_to(room.hidden, lane, load(weights.outputs, place), slopes.descents[index])
    _descend_hidden(weights, descents, room, stage)
    _spread_pooled(layout, room)
    for index in range(1, count):
        row, descent = move_rows[slopes.units[index]], slopes.descents[index]
        for lane in range(0, last.outputs if row[0] >= 0 else 0, LANES):
            place, weight = last.target + layout.places[-1, row[1]] + lane, row[0] * last.outputs + lane
            _add_to(descents.moves, weight, as_floats(widened(load_bytes(room.boards, place))), descent * UNIT)
            _add_to(room.changes, place, load(weights.moves, weight), descent)


@inline
def _descend_hidden(weights: Weights, descents: Weights, room: Room, stage: int) -> None:
    for lane in range(0, HIDDEN, LANES):
        store(room.hidden, lane, where_positive(load(room.scratch.hidden, lane), load(room.hidden, lane)))
        _add_to(descents.stages, stage * HIDDEN + lane, load(room.hidden, lane), np.float32(1))
    for row in range(len(room.pooled)):
        total = broadcast(np.float32(0))
        for lane in range(0, HIDDEN, LANES):
            _add_to(descents.pooled, row * HIDDEN + lane, load(room.hidden, lane), room.scratch.pooled[row])
            total = add_product(total, load(room.hidden, lane), load(weights.pooled, row * HIDDEN + lane))
        room.pooled[row] = lane_sum(total)


@inline
def _spread_pooled(layout: Layout, room: Room) -> None:
    """Every cell gets its share of a mean's change. The cells that tie for a maximum divide its change."""
    last, places, one = layout.layers[-1], room.places[-1, : len(layout.cells)], broadcast(np.float32(1))
    for lane in range(0, last.outputs, LANES):
        start, most, ties = last.target + lane, load_int_lanes(room.scratch.maxima, lane), broadcast(np.float32(0))
        for place in places:
            ties = add(ties, where_equal(widened(load_bytes(room.boards, start + place)), most, one))
        store(room.sums, 0, ties)
        for offset in range(LANES):
            room.sums[offset] = room.pooled[last.outputs + lane + offset] / room.sums[offset]
        share = multiply(load(room.pooled, lane), broadcast(np.float32(MEAN_GAIN / len(places))))
        for place in places:
            tied = where_equal(widened(load_bytes(room.boards, start + place)), most, load(room.sums, 0))
            store(room.changes, start + place, add(share, tied))


@inline
def _descend_layer(layout: Layout, descents: Weights, room: Room, number: int) -> None:
    """Take the changes of the layer's outputs back through the clipping, and learn its biases and filters."""
    layer, cells = layout.layers[number], len(layout.cells)
    for place in range(0, layer.target - layer.source, LANES):
        found = as_floats(widened(load_bytes(room.boards, layer.source + place)))
        store(room.floats, place, multiply(found, broadcast(UNIT)))
    for lane in range(0, layer.outputs, LANES):
        _unclip(layout, descents, room, layer, number, lane)
        for first in range(0, layer.rows, TILE):
            multiply_tile(
                room.floats, layout.taps[number, first:], room.places[number, :cells], room.packed, LANES, room.sums
            )
            for row in range(min(TILE, layer.rows - first)):
                place = layer.filters + (first + row) * layer.outputs + lane
                store(descents.filters, place, add(load(descents.filters, place), load(room.sums, row * LANES)))


@inline
def _unclip(layout: Layout, descents: Weights, room: Room, layer: Record, number: int, lane: int) -> None:
    total = broadcast(np.float32(0))
    for index in range(len(layout.cells)):
        place = layer.target + room.places[number + 1, np.uint64(index)] + lane
        change = where_unclipped(load_bytes(room.boards, place), load(room.changes, place))
        store(room.changes, place, change)
        store(room.packed, index * LANES, change)
        if number:
            total = add(total, change)
        else:
            _add_to(descents.biases, layout.cells[index] * layer.outputs + lane, change, np.float32(1))
    _add_to(descents.biases, layer.biases + lane, total, np.float32(1))


@inline
def _pass_back(network: Network, room: Room, number: int) -> None:
    """Write the changes of the board that the layer reads."""
    layout = network.layout
    layer, adds_input = layout.layers[number], number < len(layout.layers) - 1
    changes, steps = room.changes[layer.target :], layer.rows // layer.inputs * layer.outputs
    for lane in range(0, layer.inputs, LANES):
        turned = network.turned[layer.filters + lane * steps :]
        for first in range(0, len(layout.cells), TILE):
            multiply_tile(
                changes, room.places[number + 1, first:], layout.back_taps[number, :steps], turned, LANES, room.sums
            )
            for row in range(TILE):
                place, total = room.places[number, np.uint64(first + row)] + lane, load(room.sums, row * LANES)
                store(room.changes, layer.source + place, add(total, load(changes, place)) if adds_input else total)
