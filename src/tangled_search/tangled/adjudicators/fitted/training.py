"""Train the networks of a fitted adjudicator, by Muon (Jordan and others, 2024)."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.kernels import inline, kernel
from tangled_search.nets.local.optimiser import NEWTON_SCHULZ
from tangled_search.tangled.adjudicators.fitted.network import Workspace, add_descent
from tangled_search.tangled.adjudicators.fitted.pair_algebra import add_mixed, clear, transpose

ANSWERS_IN_A_STEP = 4

_RATE, _DECAY, _WARM_UP_STEPS = 0.02, 0.03, 50
_MOMENTUM = np.float32(0.9)
_SOFTNESS = 0.05
_ITERATIONS = 5


class Example(NamedTuple):
    """One component of a board that has an answer."""

    inputs: Array
    targets: Array  # float32 [spins, spins]


def train(
    weights: Array,
    answers: list[list[Example]],
    steps: int,
    rng: np.random.Generator,
    space: Workspace,
    advance: Callable[[int], None],
) -> None:
    """Change one member's `weights`, at a rate that falls to 0."""
    mixers = weights.reshape(-1, weights.shape[-1])
    flat_reverse, flat_descent, momentum = np.zeros((3, *mixers.shape), np.float32)
    reverse, descent = flat_reverse.reshape(weights.shape), flat_descent.reshape(weights.shape)
    take_step = partial(_step, mixers, flat_reverse, flat_descent, momentum, np.zeros_like(mixers[:4]))
    take_step(0.0)  # This only fills `reverse`.
    for step, batch in enumerate(rng.integers(len(answers), size=(steps, ANSWERS_IN_A_STEP)).tolist()):
        for answer in batch:
            for inputs, targets in answers[answer]:
                add_descent(weights, reverse, descent, inputs, targets, _SOFTNESS, space)
        take_step(_RATE * min((step + 1) / _WARM_UP_STEPS, 1 - step / steps))
        advance(1)


@kernel
def _step(weights: Array, reverse: Array, descent: Array, momentum: Array, room: Array, rate: float) -> None:
    """All but `room` are [mixers, 256]. The descent is scaled to length 1, and left cleared for the next step."""
    squares = 1e-18
    for mixer in range(len(weights)):
        squares += _sum_of_squares(descent[mixer])
    scale, kept, update = np.float32(1 / np.sqrt(squares)), np.float32(1 - rate * _DECAY), room[0]
    for mixer in range(len(weights)):
        for place in range(len(update)):
            momentum[mixer, place] = _MOMENTUM * momentum[mixer, place] + scale * descent[mixer, place]
            update[place] = _MOMENTUM * momentum[mixer, place] + scale * descent[mixer, place]
        _orthogonalise(update, room[1], room[2], room[3])
        for place in range(len(update)):
            weights[mixer, place] = kept * weights[mixer, place] + np.float32(rate) * update[place]
        transpose(reverse[mixer], weights[mixer])
        clear(descent[mixer])


@inline
def _orthogonalise(update: Array, spare: Array, gram: Array, factor: Array) -> None:
    """Bring the singular values of `update` close to 1."""
    linear, cubic, quintic = NEWTON_SCHULZ
    _scale(update, update, 1 / np.sqrt(_sum_of_squares(update) + 1e-24))
    for _ in range(_ITERATIONS):
        transpose(spare, update)
        clear(gram)
        add_mixed(gram, update, spare)
        _scale(factor, gram, cubic)
        _scale(spare, gram, quintic)
        add_mixed(factor, spare, gram)
        _scale(spare, update, linear)
        add_mixed(spare, factor, update)
        _scale(update, spare, 1.0)


@inline
def _scale(result: Array, values: Array, factor: float) -> None:
    for place in range(len(values)):
        result[place] = np.float32(factor) * values[place]


@inline
def _sum_of_squares(values: Array) -> float:
    total = 0.0
    for place in range(len(values)):
        total += values[place] * values[place]
    return total
