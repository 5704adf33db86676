"""The rules of nested PCGs, for kernels.

A state has one bit for each node, which is set where a subgame now stands, and a last word that counts the moves. Move
i goes to node `subgames` + i, since no move leads to a top node. The result is P(sum > 0) - P(sum < 0), and the score
is the expected sum.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.bits import hash_words, trailing_zeros
from tangled_search.core.compiled.kernels import inline
from tangled_search.games.pcg.halves import Half, exact_result
from tangled_search.games.pcg.points import COUNTER_STEP, Points, draw_value


class PcgRules(NamedTuple):
    subgames: int
    samples: int  # Outcomes drawn to estimate a result, or 0 to compute it exactly.
    parents: Array  # int64 [nodes]
    options: Array  # int64 [nodes, side, 2]: the first node that the side can move to, and one past the last.
    in_play: Array  # uint64 [words - 1]: the bits of the nodes that have options.
    points: Points  # One row for each node. A node that has options pays 0.
    means: Array  # float64 [nodes], in points.
    row_steps: Array  # int64 [nodes, half]: what a subgame that ends at this node adds to the row index in each half.
    first_half: Half
    second_half: Half

    def legal_moves(self, state: Array, moves: Array) -> int:
        side, count, node = _moves_played(state) & 1, 0, -1
        for _ in range(self.subgames):
            node = _next_node(state, node)
            for option in range(self.options[node, side, 0], self.options[node, side, 1]):
                moves[count] = option - self.subgames
                count += 1
        return count

    def play(self, state: Array, move: int) -> None:
        _flip(state, self.parents[self.subgames + move])
        _flip(state, self.subgames + move)
        state[len(state) - 1] += np.uint64(1)

    def mover(self, state: Array) -> int:
        return _moves_played(state) & 1

    def moves_played(self, state: Array) -> int:
        return _moves_played(state)

    def is_over(self, state: Array) -> bool:
        in_play = np.uint64(0)
        for word in range(len(self.in_play)):
            in_play |= state[word] & self.in_play[word]
        return not in_play

    def outcome(self, state: Array) -> tuple[float, float]:
        score, first_row, second_row, node = 0.0, 0, 0, -1
        for _ in range(self.subgames):
            node = _next_node(state, node)
            score += self.means[node]
            first_row += self.row_steps[node, 0]
            second_row += self.row_steps[node, 1]
        if self.samples:
            return _sampled_result(self.points, state, self.subgames, self.samples), score
        return exact_result(self.first_half, first_row, self.second_half, second_row), score

    def encode(self, state: Array, features: Array) -> None:
        """One feature for each node, then whether Right is to move."""
        node = -1
        for _ in range(self.subgames):
            node = _next_node(state, node)
            features[node] = 1.0
        features[len(self.parents)] = _moves_played(state) & 1


def node_bits(chosen: Iterable[int], nodes: int) -> Array:
    """uint64 [words]: a bit set with room for `nodes` bits, in which the bits of `chosen` are set."""
    bits = sum(1 << node for node in chosen)
    return np.array([bits >> start & (2**64 - 1) for start in range(0, nodes, 64)], np.uint64)


@inline
def _moves_played(state: Array) -> int:
    return int(np.int64(state[len(state) - 1]))


@inline
def _flip(state: Array, node: int) -> None:
    state[node >> 6] ^= np.uint64(1) << np.uint64(node & 63)


@inline
def _next_node(state: Array, after: int) -> int:
    """The next node at which a subgame stands. There must be one."""
    word = (after + 1) >> 6
    bits = state[word] & (~np.uint64(0) << np.uint64((after + 1) & 63))
    while not bits:
        word += 1
        bits = state[word]
    return int(64 * word + trailing_zeros(bits))


@inline
def _sampled_result(points: Points, state: Array, subgames: int, samples: int) -> float:
    """Estimate the result from samples. They are seeded from the position, so the estimate is always the same."""
    counter = hash_words(state, np.uint64(0))
    lead = 0
    for _ in range(samples):
        total, node = 0, -1
        for _ in range(subgames):
            node = _next_node(state, node)
            counter += COUNTER_STEP
            total += draw_value(points, node, counter)
        lead += int(total > 0) - int(total < 0)
    return lead / samples
