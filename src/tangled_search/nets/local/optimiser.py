"""Muon (Jordan et al., 2024) for a local network's matrices, and AdamW for its other weights.

Muon makes a matrix's momentum nearly orthogonal, so that rare directions are learned as quickly as common ones.
"""

import math
from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.bits import copy_words
from tangled_search.core.compiled.kernels import inline, kernel
from tangled_search.core.compiled.lanes import LANES, aligned_zeros, load, store
from tangled_search.core.compiled.tiles import TILE, multiply_tile
from tangled_search.nets.adam import NEGLIGIBLE, adam

_KEPT = np.float32(0.9)  # The share of the momentum that a step keeps.
NEWTON_SCHULZ = 3.4445, -4.7750, 2.0315  # Jordan's iteration: the factors of x, x³ and x⁵.
_ITERATIONS = 5
_ADAM_SHARE = 0.3  # Of the learning rate.
_WARM_UP_STEPS = 20


class _Room(NamedTuple):
    places: Array  # int64 [TILE]
    steps: Array  # int64 [the longest side of a matrix]
    update: Array  # float32, the size of the largest matrix, as is the next.
    following: Array
    gram: Array  # [columns, columns], as is the next.
    factor: Array
    sums: Array  # [TILE · LANES]


class Optimiser:
    def __init__(self, weights: Array, shapes: Array) -> None:
        """The flat `weights` begin with matrices, whose rows and columns are `shapes`, int64 [matrices, 2]."""
        self._weights, self._shapes, sizes = weights, shapes, shapes.prod(axis=1)
        self.state: dict[str, Array] = {
            "moments": np.zeros((2, len(weights)), np.float32),
            "steps": np.zeros(1, np.int64),
        }
        matrix, square = sizes.max(), shapes[:, 1].max() ** 2
        floats = map(aligned_zeros, (matrix, matrix, square, square, TILE * LANES))
        self._room = _Room(np.zeros(TILE, np.int64), np.zeros(shapes.max(), np.int64), *floats)
        self._others = slice(sizes.sum(), None)

    def step(self, descents: Array, count: int, rate: float, decay: float) -> None:
        """`descents` holds minus the gradient, summed over `count` examples."""
        self.state["steps"] += 1
        steps, moments, others = int(self.state["steps"][0]), self.state["moments"], self._others
        rate *= min(steps / _WARM_UP_STEPS, 1)
        _muon(self._room, self._weights, descents, moments[0], self._shapes, rate, decay)
        adam(self._weights[others], descents[others], moments[:, others], steps, count, _ADAM_SHARE * rate, decay)


@kernel
def _muon(
    room: _Room, weights: Array, descents: Array, momenta: Array, shapes: Array, rate: float, decay: float
) -> None:
    first = 0
    for number in range(len(shapes)):
        rows, columns = shapes[number, 0], shapes[number, 1]
        own, descent, momentum = weights[first:], descents[first:], momenta[first:]
        update, squares = room.update[: rows * columns], 0.0
        for index in range(len(update)):
            moved = _KEPT * momentum[index] + descent[index]
            momentum[index] = moved if abs(moved) > NEGLIGIBLE else np.float32(0)
            update[index] = descent[index] + _KEPT * momentum[index]
            squares += update[index] * update[index]
        scale = np.float32(1 / (math.sqrt(squares) + 1e-12))
        for index in range(len(update)):
            update[index] *= scale
        _orthogonalise(room, rows, columns)
        for index in range(len(update)):
            own[index] = np.float32(1 - rate * decay) * own[index] + np.float32(rate) * update[index]
        first += len(update)


@inline
def _orthogonalise(room: _Room, rows: int, columns: int) -> None:
    """Bring the singular values of `room.update`, which are at most 1, close to 1."""
    linear, cubic, quintic = NEWTON_SCHULZ
    for _ in range(_ITERATIONS):
        _multiply(room, room.update, 1, columns, room.update, (columns, rows, columns), room.gram)
        _multiply(room, room.gram, columns, 1, room.gram, (columns, columns, columns), room.factor)
        for index in range(columns * columns):
            room.factor[index] = np.float32(cubic) * room.gram[index] + np.float32(quintic) * room.factor[index]
        for index in range(columns):
            room.factor[index * (columns + 1)] += linear
        _multiply(room, room.update, columns, 1, room.factor, (rows, columns, columns), room.following)
        copy_words(room.following[: rows * columns], room.update)


@inline
def _multiply(
    room: _Room, left: Array, down: int, across: int, right: Array, sizes: tuple[int, int, int], product: Array
) -> None:
    """The product of [rows, inner] and [inner, columns]. `down` and `across` are the strides of `left`."""
    rows, inner, columns = sizes
    for index in range(inner):
        room.steps[index] = index * across
    for first in range(0, rows, TILE):
        for row in range(TILE):
            room.places[row] = min(first + row, rows - 1) * down
        for lane in range(0, columns, LANES):
            multiply_tile(left, room.places, room.steps[:inner], right[lane:], columns, room.sums)
            for row in range(min(TILE, rows - first)):
                store(product, (first + row) * columns + lane, load(room.sums, row * LANES))
