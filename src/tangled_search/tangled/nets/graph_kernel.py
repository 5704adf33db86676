"""The graph network's forward pass as one kernel, for search. On layers this small, Torch's time is mostly overhead.

Each vector lane holds one position, so no estimate depends on the rest of its batch. A *row* is one number for every
lane, and arrays of rows are flat.
"""

from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.kernels import inline, kernel
from tangled_search.core.compiled.lanes import LANES, add_product, aligned_zeros, broadcast, load, multiply, store
from tangled_search.tangled.game.game import EDGE_MOVES

EDGE_STATES = 4
# The factor of a message on an uncoloured, grey, green and purple edge: in signed rounds, and in unsigned rounds.
FACTORS = ((0.0, 0.0, 0.7, -0.7), (0.5, 0.0, 0.25, 0.25))
UNSIGNED_EVERY = 3  # Every third round is unsigned, and tells a vertex what may yet be coupled to it.
STEP = 0.5  # The share of each round's output that is added, which keeps an untrained network's outputs small.
DECAYS = (0.0, 0.5, 0.8)  # A vertex's nearness to an owner is each of these to the power of their distance.
NEARNESSES = 2 * len(DECAYS)
POOLED_SCALE = 0.1
OVERALL_INPUTS = 2
VALUE_UNITS = 32

_FACTORS = np.array(FACTORS, np.float32)


class Layout(NamedTuple):
    width: int
    depth: int
    actions: int  # 0 with no policy.
    ends: Array  # int64 [edges, 2]
    nearness: Array  # float32 [vertices + 1, vertices, decays]: to each vertex, and last to none.
    owners: Array  # int64 [2], or [0] where vertices are claimed.


class _Rows(NamedTuple):
    factors: Array  # [2, edges]
    nearness: Array  # [vertices, NEARNESSES]
    summary: Array  # The pooled channels, [NEARNESSES, width], then the overall inputs.
    hidden: Array  # [vertices, width]
    messages: Array  # [vertices, width]
    layer: Array  # The output of the latest layer.


def estimate(layout: Layout, weights: Array, features: Array) -> Array:
    """float32 [positions, 1 + actions]. `weights` holds the layers in order of use: a matrix, then any bias."""
    width, vertices, edges = layout.width, layout.nearness.shape[1], len(layout.ends)
    sizes = (2 * edges, vertices * NEARNESSES, NEARNESSES * width + OVERALL_INPUTS, *[vertices * width] * 2)
    starts = [LANES * row for row in accumulate((0, *sizes, max(width, VALUE_UNITS)))]
    memory = aligned_zeros(starts[-1])
    rows = _Rows(*(memory[start:end] for start, end in pairwise(starts)))
    outputs = np.empty((len(features), 1 + layout.actions), np.float32)
    _estimate(layout, rows, weights, np.ascontiguousarray(features), outputs)
    return outputs


@kernel
def _estimate(layout: Layout, rows: _Rows, weights: Array, features: Array, outputs: Array) -> None:
    for first in range(0, len(features), LANES):
        positions, results = features[first : first + LANES], outputs[first : first + LANES]
        for lane in range(len(positions)):
            _read_position(layout, rows, positions[lane], lane)
        used = _stem(layout, rows, weights)
        for number in range(1, layout.depth + 1):
            used += _round(layout, rows, weights[used:], 0 if number % UNSIGNED_EVERY else 1)
        used += _value(layout, rows, weights[used:], positions, results)
        if layout.actions:
            _logits(layout, rows, weights[used:], results)


@inline
def _read_position(layout: Layout, rows: _Rows, features: Array, lane: int) -> None:
    edges, vertices, decays = len(layout.ends), layout.nearness.shape[1], len(DECAYS)
    open_edges, second_moves = np.float32(0), features[len(features) - 1]
    for edge in range(edges):
        open_edges += features[EDGE_STATES * edge]
        for kind in range(2):
            factor = np.float32(0)
            for state in range(EDGE_STATES):
                factor += _FACTORS[kind, state] * features[EDGE_STATES * edge + state]
            rows.factors[(kind * edges + edge) * LANES + lane] = factor
    overall = NEARNESSES * layout.width * LANES + lane
    rows.summary[overall], rows.summary[overall + LANES] = open_edges / edges, second_moves
    for seat in range(2):
        owner = layout.owners[seat] if len(layout.owners) else vertices
        for vertex in range(0 if len(layout.owners) else vertices):
            if features[EDGE_STATES * edges + seat * vertices + vertex]:
                owner = vertex
        side = seat ^ int(second_moves)
        for vertex in range(vertices):
            for decay in range(decays):
                row = vertex * NEARNESSES + side * decays + decay
                rows.nearness[row * LANES + lane] = layout.nearness[owner, vertex, decay]


@inline
def _stem(layout: Layout, rows: _Rows, weights: Array) -> int:
    """The input layer. Like each later stage, it returns how many weights it used."""
    width = layout.width
    overall = rows.summary[NEARNESSES * width * LANES :]
    used = _linear(weights[NEARNESSES * width :], overall, OVERALL_INPUTS, rows.layer, width)
    for vertex in range(layout.nearness.shape[1]):
        nearness, hidden = rows.nearness[vertex * NEARNESSES * LANES :], rows.hidden[vertex * width * LANES :]
        _add_products(weights, nearness, NEARNESSES, rows.layer, hidden, width)
    return NEARNESSES * width + used


@inline
def _round(layout: Layout, rows: _Rows, weights: Array, kind: int) -> int:
    width, edges, hidden, messages = layout.width, len(layout.ends), rows.hidden, rows.messages
    size = width * LANES
    for place in range(len(messages)):
        messages[place] = 0
    for edge in range(edges):
        factor = load(rows.factors, (kind * edges + edge) * LANES)
        one, other = layout.ends[edge, 0] * size, layout.ends[edge, 1] * size
        for row in range(0, size, LANES):
            store(messages, one + row, add_product(load(messages, one + row), factor, load(hidden, other + row)))
            store(messages, other + row, add_product(load(messages, other + row), factor, load(hidden, one + row)))
    heard = weights[width * (width + 1) :]
    for start in range(0, len(hidden), size):
        own = hidden[start : start + size]
        _linear(weights, own, width, rows.layer, width)
        _add_products(heard, messages[start:], width, rows.layer, rows.layer, width)
        for place in range(size):
            own[place] += np.float32(STEP) * _relu(rows.layer[place])
    return width * (2 * width + 1)


@inline
def _value(layout: Layout, rows: _Rows, weights: Array, positions: Array, results: Array) -> int:
    width, summary, units = layout.width, rows.summary, rows.layer
    pooled = NEARNESSES * width
    for place in range(pooled * LANES):
        summary[place] = 0
    for vertex in range(layout.nearness.shape[1]):
        for kind in range(NEARNESSES):
            share = multiply(load(rows.nearness, (vertex * NEARNESSES + kind) * LANES), broadcast(POOLED_SCALE))
            for channel in range(width):
                place, hidden = (kind * width + channel) * LANES, load(rows.hidden, (vertex * width + channel) * LANES)
                store(summary, place, add_product(load(summary, place), share, hidden))
    used = _linear(weights, summary, pooled + OVERALL_INPUTS, units, VALUE_UNITS)
    for place in range(VALUE_UNITS * LANES):
        units[place] = _relu(units[place])
    used += _linear(weights[used:], units, VALUE_UNITS, summary, 1)
    for lane in range(len(results)):
        results[lane, 0] = -summary[lane] if positions[lane, positions.shape[1] - 1] else summary[lane]
    return used


@inline
def _logits(layout: Layout, rows: _Rows, weights: Array, results: Array) -> None:
    width, edges, ends, products = layout.width, len(layout.ends), rows.messages, rows.summary
    size = width * LANES
    for start in range(0, len(ends), size):
        _linear(weights, rows.hidden[start:], width, ends[start:], width)
    colouring = weights[width * (width + 1) :]
    for edge in range(edges):
        one, other = layout.ends[edge, 0] * size, layout.ends[edge, 1] * size
        for row in range(0, size, LANES):
            store(products, row, multiply(load(ends, one + row), load(ends, other + row)))
        _linear(colouring, products, width, rows.layer, EDGE_MOVES)
        for lane in range(len(results)):
            for move in range(EDGE_MOVES):
                results[lane, 1 + EDGE_MOVES * edge + move] = rows.layer[move * LANES + lane]
    for vertex in range(layout.actions - EDGE_MOVES * edges):
        _linear(colouring[EDGE_MOVES * (width + 1) :], rows.hidden[vertex * size :], width, rows.layer, 1)
        for lane in range(len(results)):
            results[lane, 1 + EDGE_MOVES * edges + vertex] = rows.layer[lane]


@inline
def _relu(number: np.float32) -> np.float32:
    """A ReLU that passes NaN on, so that a diverging training is noticed."""
    return np.float32(0) if number < 0 else number


@inline
def _linear(weights: Array, inputs: Array, input_count: int, outputs: Array, output_count: int) -> int:
    """A matrix and a bias. Returns how many weights they hold."""
    biases = weights[input_count * output_count :]
    for output in range(output_count):
        store(outputs, output * LANES, broadcast(biases[np.uint64(output)]))
    _add_products(weights, inputs, input_count, outputs, outputs, output_count)
    return (input_count + 1) * output_count


@inline
def _add_products(matrix: Array, inputs: Array, count: int, bases: Array, outputs: Array, output_count: int) -> None:
    """`outputs` = `bases` + `matrix` · `inputs`. Four rows at a time fill the registers; the last may be repeated."""
    last = output_count - 1
    for a in range(0, output_count, 4):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        sum_a, sum_b = load(bases, a * LANES), load(bases, b * LANES)
        sum_c, sum_d = load(bases, c * LANES), load(bases, d * LANES)
        for column in range(count):
            row = load(inputs, column * LANES)
            sum_a = add_product(sum_a, row, broadcast(matrix[np.uint64(a * count + column)]))
            sum_b = add_product(sum_b, row, broadcast(matrix[np.uint64(b * count + column)]))
            sum_c = add_product(sum_c, row, broadcast(matrix[np.uint64(c * count + column)]))
            sum_d = add_product(sum_d, row, broadcast(matrix[np.uint64(d * count + column)]))
        store(outputs, a * LANES, sum_a)
        store(outputs, b * LANES, sum_b)
        store(outputs, c * LANES, sum_c)
        store(outputs, d * LANES, sum_d)
