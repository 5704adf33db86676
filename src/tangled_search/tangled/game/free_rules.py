"""The rules of free-vertex Tangled, for kernels.

Colours and their moves are as in `rules`. The last word holds the moves played, red's vertex + 1 and blue's vertex + 1,
in 16 bits each, with 0 for no vertex. Move 3 · edges + v claims vertex v.
"""

from typing import Any, NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.bits import random_below
from tangled_search.core.compiled.kernels import inline
from tangled_search.tangled.game.rules import (
    SCORE_UNIT,
    colour_at_random,
    colour_edge,
    colouring_moves,
    encode_colours,
    table_index,
)

FIELD_BITS = 16
FIELD_MASK = (1 << FIELD_BITS) - 1
# Influences are stored in finer steps than scores, so that their difference is rounded only once, as with fixed owners.
STEPS_PER_MILLIONTH = 1 << 20

_ONE = np.uint64(1)


class FreeRules(NamedTuple):
    edges: int
    vertices: int
    draw_line: int  # The largest score that is a draw, in millionths.
    # Read-only int64 [3^edges, vertices], in steps, with rows in the order of a table of scores. It has no rows where
    # there is no table.
    influences: Array

    def legal_moves(self, state: Array, moves: Array) -> int:
        return _list_moves(self, state, moves)

    def play(self, state: Array, move: int) -> None:
        _play(self, state, move)

    def mover(self, state: Array) -> int:
        return _played(state) & 1

    def moves_played(self, state: Array) -> int:
        return _played(state)

    def is_over(self, state: Array) -> bool:
        return _played(state) == self.edges + 2

    def outcome(self, state: Array) -> tuple[float, float]:
        if not len(self.influences):
            return np.nan, np.nan
        row = table_index(state[0], self.edges)
        score = rounded_steps(self.influences[row, _owned(state, 0)] - self.influences[row, _owned(state, 1)])
        return float(int(score > self.draw_line) - int(score < -self.draw_line)), score / SCORE_UNIT

    def encode(self, state: Array, features: Array) -> None:
        """Four one-hot features for each edge, red's vertex, blue's vertex, then whether blue is to move."""
        encode_colours(state, self.edges, features)
        for seat in range(2):
            if _owned(state, seat) >= 0:
                features[4 * self.edges + seat * self.vertices + _owned(state, seat)] = 1.0
        features[4 * self.edges + 2 * self.vertices] = _played(state) & 1

    def playout(self, state: Array, rng: Array, moves: Array) -> None:
        """Play move by move until both players own a vertex. After that, the order of the moves does not matter."""
        while _owned(state, 0) < 0 or _owned(state, 1) < 0:
            _play(self, state, moves[random_below(rng, _list_moves(self, state, moves))])
        colour_at_random(state, self.edges, rng)
        state[len(state) - 1] += np.uint64(self.edges + 2 - _played(state))


@inline
def rounded_steps(steps: Any) -> Any:
    """Steps as whole millionths. Halves round away from 0, so exchanging the owners negates a score exactly."""
    return np.sign(steps) * ((np.abs(steps) + STEPS_PER_MILLIONTH // 2) // STEPS_PER_MILLIONTH)


@inline
def _played(state: Array) -> int:
    return int(np.int64(state[len(state) - 1]) & FIELD_MASK)


@inline
def _owned(state: Array, seat: int) -> int:
    """The seat's vertex, or -1."""
    return int(((np.int64(state[len(state) - 1]) >> (FIELD_BITS * (seat + 1))) & FIELD_MASK) - 1)


@inline
def _list_moves(rules: FreeRules, state: Array, moves: Array) -> int:
    seat = _played(state) & 1
    may_claim, taken = _owned(state, seat) < 0, _owned(state, 1 - seat)
    count = colouring_moves(state, rules.edges, moves)
    if may_claim:
        if count == 3:  # With one edge left, the claim is forced.
            count = 0
        for vertex in range(rules.vertices):
            if vertex != taken:
                moves[count] = 3 * rules.edges + vertex
                count += 1
    return count


@inline
def _play(rules: FreeRules, state: Array, move: int) -> None:
    if move < 3 * rules.edges:
        colour_edge(state, move)
    else:
        state[len(state) - 1] |= np.uint64((move - 3 * rules.edges + 1) << (FIELD_BITS * ((_played(state) & 1) + 1)))
    state[len(state) - 1] += _ONE
