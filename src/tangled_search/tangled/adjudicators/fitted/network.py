"""A network that predicts the correlations of one connected Ising model.

It holds 16 channels for each pair of spins. Flipping spins by g_v = ±1 multiplies every channel of the pair (u, v) by
g_u g_v, as it does their correlation. Mixing channels keeps that true, and so does squaring a channel as a matrix. A
product of two channels is unchanged by any flip, so such products may pass through a gate. No weight belongs to a
vertex. The network therefore respects every gauge and every relabelling, whatever its weights.

A layer mixes the channels and squares them, which sums over the paths through a third spin. It scales each square as
one does a covariance, and adds a gated mixture of those and of the channels. The first channel is the prediction.
"""

import math
from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.kernels import inline, kernel
from tangled_search.core.compiled.lanes import LANES, add, add_product, aligned_zeros, broadcast, load, multiply, store
from tangled_search.tangled.adjudicators.fitted.pair_algebra import (
    add_matrix_product,
    add_mixed,
    add_mixer_slope,
    clear,
    pair_place,
    unfold,
)

# The mixers of a layer. Only the first row of the last is used, as the gate's bias.
_TO_ROOT, _TO_FACTOR, _PAIR_GATE, _SPIN_GATE, _FROM_SQUARE, _FROM_SELF, _BIAS = range(7)
MIXERS = 7
# What a layer keeps of each pair for the gradient.
_INPUT, _ROOT, _SQUARE, _FACTOR, _EVEN, _GATE, _CHANGE = range(7)
_KEPT = 7
_SQUARINGS = 4
_STRENGTHS = np.r_[0, 0, 0, 0.02 * 1.35 ** np.arange(LANES - 3)].astype(np.float32)
_ONE = np.float32(1)


class Workspace(NamedTuple):
    """Scratch space for one thread."""

    tape: Array  # [layers + 1, _KEPT, pairs]. The layer after the last holds the output, and then gradients.
    scales: Array  # [layers, spins]
    spins: Array  # [3, spins]
    squares: Array  # [2, spins²]
    inputs: Array  # [pairs]

    @classmethod
    def of(cls, layers: int, most_spins: int) -> "Workspace":
        pairs, spins = pair_place(most_spins, 0), most_spins * LANES
        shapes = (layers + 1, _KEPT, pairs), (layers, spins), (3, spins), (2, most_spins * spins), (pairs,)
        return cls(*(aligned_zeros(math.prod(shape)).reshape(shape) for shape in shapes))


def first_weights(layers: int, rng: np.random.Generator) -> Array:
    """float32 [layers, MIXERS, 256]. They change the first channel, which holds the cheap correlations, by nothing."""
    weights = rng.normal(0, 0.7 / LANES**0.5, (layers, MIXERS, LANES, LANES))
    weights[:, [_FROM_SQUARE, _FROM_SELF]] *= 0.4
    weights[:, [_FROM_SQUARE, _FROM_SELF], :, 0] = weights[:, _BIAS] = 0
    return weights.astype(np.float32).reshape(layers, MIXERS, -1)


def inputs_of(couplings: Array, cheap: Array, spins: Array, space: Workspace) -> Array:
    """The pairs that the network starts from, for these `spins` of the board. Both matrices are the whole board's.

    The channels are the cheap correlations, the identity, -J, and 13 correlations of a Gaussian model, from weak to
    strong. An anneal grows its correlations in much that way while the transverse field is strong. The result lies in
    `space`, until the next call.
    """
    inputs = space.inputs[: pair_place(len(spins), 0)]
    _fill_inputs(inputs, couplings, cheap, spins, _STRENGTHS, space)
    return inputs


@kernel
def _fill_inputs(
    inputs: Array, couplings: Array, cheap: Array, spins: Array, strengths: Array, space: Workspace
) -> None:
    size = len(spins)
    for first in range(size):
        for second in range(first + 1):
            lanes = multiply(broadcast(-couplings[spins[first], spins[second]]), load(strengths, 0))
            store(inputs, pair_place(first, second), broadcast(1.0) if first == second else lanes)
    for _ in range(_SQUARINGS):
        _scaled_square(inputs, inputs, space.scales[0], space.squares[0], size, np.float32(0))
    for first in range(size):
        for second in range(first + 1):
            place = pair_place(first, second)
            inputs[place] = 1 if first == second else cheap[spins[first], spins[second]]
            inputs[place + 2] = -couplings[spins[first], spins[second]]


@kernel
def predict(ensemble: Array, inputs: Array, spins: Array, space: Workspace, predictions: Array) -> None:
    """For each member's weights, fill in the pairs of `spins` in `predictions`, [members, vertices, vertices]."""
    output = space.tape[-1, _INPUT]
    for member in range(len(ensemble)):
        _forward(ensemble[member], inputs, len(spins), space, 0)
        for first in range(len(spins)):
            for second in range(first):
                value = min(max(output[pair_place(first, second)], -_ONE), _ONE)
                predictions[member, spins[first], spins[second]] = value
                predictions[member, spins[second], spins[first]] = value


@kernel
def add_descent(
    weights: Array, reverse: Array, descent: Array, inputs: Array, targets: Array, softness: float, space: Workspace
) -> float:
    """Add minus the gradient of one model's loss to `descent`, and return the loss. `reverse` has the mixers
    transposed.

    A spin's loss is the length of its row of errors, which is the RMS error of its influence over all gauges. It is
    rounded off below `softness`.
    """
    size = len(targets)
    _forward(weights, inputs, size, space, 1)
    output, slopes = space.tape[-1, _INPUT], space.tape[-1, _ROOT, : len(inputs)]
    clear(slopes)
    loss = 0.0
    for spin in range(size):
        length = softness * softness
        for other in range(size):
            if other != spin:
                length += (targets[spin, other] - output[pair_place(max(spin, other), min(spin, other))]) ** 2
        length = np.sqrt(length)
        loss += length
        for other in range(size):
            if other != spin:
                place = pair_place(max(spin, other), min(spin, other))
                slopes[place] += (targets[spin, other] - output[place]) / length
    for layer in range(len(weights) - 1, -1, -1):
        _backward_layer(reverse[layer], descent[layer], layer, slopes, size, space)
    return loss


@inline
def _scaled_square(result: Array, root: Array, scales: Array, square: Array, size: int, offset: np.float32) -> None:
    """Square `root`, and divide each row and column by √(offset + its diagonal entry). `result` may be `root`."""
    unfold(square, root, size)
    clear(result)
    add_matrix_product(result, square, square, size)
    for spin in range(size):
        for channel in range(LANES):
            scales[spin * LANES + channel] = _ONE / np.sqrt(offset + result[pair_place(spin, spin) + channel])
    for first in range(size):
        for second in range(first + 1):
            place, scale = (
                pair_place(first, second),
                multiply(load(scales, first * LANES), load(scales, second * LANES)),
            )
            store(result, place, multiply(load(result, place), scale))


@inline
def _forward(weights: Array, inputs: Array, size: int, space: Workspace, stride: int) -> None:
    """With a `stride` of 0, every layer writes over the first one's tape, which so stays in the processor's cache."""
    count, tape = len(inputs), space.tape
    for place in range(0, count, LANES):
        store(tape[0, _INPUT], place, load(inputs, place))
    for layer in range(len(weights)):
        following = len(weights) if layer == len(weights) - 1 else stride * (layer + 1)
        _forward_layer(weights[layer], stride * layer, tape[following, _INPUT, :count], size, space)


@inline
def _forward_layer(mixers: Array, layer: int, output: Array, size: int, space: Workspace) -> None:
    count, kept = len(output), space.tape[layer]
    given, root, square = kept[_INPUT, :count], kept[_ROOT, :count], kept[_SQUARE, :count]
    factor, even, gate, change = kept[_FACTOR, :count], kept[_EVEN, :count], kept[_GATE, :count], kept[_CHANGE, :count]
    diagonal, of_spin = space.spins[0, : size * LANES], space.spins[1, : size * LANES]
    for values in (root, factor, change, of_spin):
        clear(values)
    add_mixed(root, given, mixers[_TO_ROOT])
    _scaled_square(square, root, space.scales[layer], space.squares[0], size, _ONE)
    _copy_diagonal(diagonal, square, size)
    add_mixed(of_spin, diagonal, mixers[_SPIN_GATE])
    add_mixed(factor, given, mixers[_TO_FACTOR])
    for first in range(size):
        for second in range(first + 1):
            place, ends = pair_place(first, second), add(load(of_spin, first * LANES), load(of_spin, second * LANES))
            store(even, place, multiply(load(factor, place), load(given, place)))
            store(gate, place, add(ends, load(mixers[_BIAS], 0)))
    add_mixed(gate, even, mixers[_PAIR_GATE])
    for place in range(count):
        gate[place] /= np.sqrt(_ONE + gate[place] * gate[place])
    add_mixed(change, square, mixers[_FROM_SQUARE])
    add_mixed(change, given, mixers[_FROM_SELF])
    for place in range(0, count, LANES):
        opening = add(broadcast(1.0), load(gate, place))
        store(output, place, add_product(load(given, place), opening, load(change, place)))


@inline
def _backward_layer(reverse: Array, descent: Array, layer: int, slopes: Array, size: int, space: Workspace) -> None:
    """Turn `slopes` from those of the layer's output into those of its input."""
    count, kept, spare = len(slopes), space.tape[layer], space.tape[-1]
    given, root, square = kept[_INPUT, :count], kept[_ROOT, :count], kept[_SQUARE, :count]
    factor, even, gate, change = kept[_FACTOR, :count], kept[_EVEN, :count], kept[_GATE, :count], kept[_CHANGE, :count]
    of_square, of_even, of_gate = spare[_SQUARE, :count], spare[_EVEN, :count], spare[_GATE, :count]
    of_change, of_factor = spare[_CHANGE, :count], spare[_FACTOR, :count]
    spins = size * LANES
    diagonal, of_spin, of_diagonal = space.spins[0, :spins], space.spins[1, :spins], space.spins[2, :spins]
    for values in (of_square, of_even, of_spin, of_diagonal):
        clear(values)
    for place in range(count):
        of_change[place] = slopes[place] * (_ONE + gate[place])
    for place in range(count):
        rest = max(_ONE - gate[place] * gate[place], np.float32(0))
        of_gate[place] = slopes[place] * change[place] * rest * np.sqrt(rest)
    _back_through(_FROM_SELF, reverse, descent, given, of_change, slopes)
    _back_through(_FROM_SQUARE, reverse, descent, square, of_change, of_square)
    _back_through(_PAIR_GATE, reverse, descent, even, of_gate, of_even)
    for first in range(size):
        for second in range(first + 1):
            place = pair_place(first, second)
            _add_to(descent[_BIAS], 0, load(of_gate, place))
            _add_to(of_spin, first * LANES, load(of_gate, place))
            _add_to(of_spin, second * LANES, load(of_gate, place))
            _add_to(slopes, place, multiply(load(of_even, place), load(factor, place)))
            store(of_factor, place, multiply(load(of_even, place), load(given, place)))
    _back_through(_TO_FACTOR, reverse, descent, given, of_factor, slopes)
    _copy_diagonal(diagonal, square, size)
    _back_through(_SPIN_GATE, reverse, descent, diagonal, of_spin, of_diagonal)
    for spin in range(size):
        _add_to(of_square, pair_place(spin, spin), load(of_diagonal, spin * LANES))
    _back_through_square(of_square, square, root, space.scales[layer], size, space)
    _back_through(_TO_ROOT, reverse, descent, given, of_square, slopes)


@inline
def _back_through_square(slopes: Array, square: Array, root: Array, scales: Array, size: int, space: Workspace) -> None:
    """Turn `slopes` from those of a `_scaled_square` into those of its root."""
    of_log_scale = space.spins[0, : size * LANES]
    clear(of_log_scale)
    for first in range(size):
        for second in range(first + 1):
            place, scale = (
                pair_place(first, second),
                multiply(load(scales, first * LANES), load(scales, second * LANES)),
            )
            _add_to(of_log_scale, first * LANES, multiply(load(slopes, place), load(square, place)))
            _add_to(of_log_scale, second * LANES, multiply(load(slopes, place), load(square, place)))
            store(slopes, place, multiply(load(slopes, place), scale))
    for spin in range(size):  # A diagonal entry has the root's row as both of its factors, so it counts twice.
        for channel in range(LANES):
            place, own = pair_place(spin, spin) + channel, spin * LANES + channel
            slopes[place] += slopes[place] - of_log_scale[own] * scales[own] * scales[own]
    unfold(space.squares[0], slopes, size)
    unfold(space.squares[1], root, size)
    clear(slopes)
    add_matrix_product(slopes, space.squares[0], space.squares[1], size)
    add_matrix_product(slopes, space.squares[1], space.squares[0], size)
    for spin in range(size):
        store(slopes, pair_place(spin, spin), multiply(load(slopes, pair_place(spin, spin)), broadcast(0.5)))


@inline
def _back_through(
    mixer: int, reverse: Array, descent: Array, values: Array, of_result: Array, of_values: Array
) -> None:
    add_mixer_slope(descent[mixer], values, of_result)
    add_mixed(of_values, of_result, reverse[mixer])


@inline
def _add_to(values: Array, place: int, lanes: object) -> None:
    store(values, place, add(load(values, place), lanes))


@inline
def _copy_diagonal(diagonal: Array, pairs: Array, size: int) -> None:
    for spin in range(size):
        store(diagonal, spin * LANES, load(pairs, pair_place(spin, spin)))
