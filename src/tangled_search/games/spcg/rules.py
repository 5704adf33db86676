"""SPCG's rules, for kernels.

A state is one word. Bit i is set if Left holds subgame i, bit `RIGHT_SHIFT` + i if Right does, and the bits from
`COUNT_SHIFT` up count the moves. Move i takes subgame i. The result is P(sum > 0) - P(sum < 0), and the score is the
expected sum.
"""

from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.bits import mix, random_below, trailing_zeros
from tangled_search.core.compiled.kernels import inline
from tangled_search.games.pcg.halves import Half, exact_result
from tangled_search.games.pcg.points import COUNTER_STEP, Points, draw_value

RIGHT_SHIFT = 24
COUNT_SHIFT = 48


class SpcgRules(NamedTuple):
    subgames: int
    samples: int  # Outcomes drawn to estimate a result, or 0 to compute it exactly.
    points: Points  # Row 2i is what subgame i pays if Left takes it, and row 2i + 1 if Right does.
    means: Array  # float64 [subgames, side], in points.
    first_half: Half  # The distributions of the sum of the first `subgames // 2` subgames.
    second_half: Half  # The same for the other subgames, with the sum negated.

    def legal_moves(self, state: Array, moves: Array) -> int:
        count = 0
        remaining = _open_subgames(state, self.subgames)
        while remaining:
            moves[count] = trailing_zeros(np.uint64(remaining))
            count += 1
            remaining &= remaining - 1
        return count

    def play(self, state: Array, move: int) -> None:
        _take(state, move)

    def mover(self, state: Array) -> int:
        return (_word(state) >> COUNT_SHIFT) & 1

    def moves_played(self, state: Array) -> int:
        return _word(state) >> COUNT_SHIFT

    def is_over(self, state: Array) -> bool:
        return _word(state) >> COUNT_SHIFT == self.subgames

    def outcome(self, state: Array) -> tuple[float, float]:
        rights = (_word(state) >> RIGHT_SHIFT) & ((1 << self.subgames) - 1)
        score = 0.0
        for subgame in range(self.subgames):
            score += self.means[subgame, (rights >> subgame) & 1]
        if self.samples:
            return _sampled_result(self.points, rights, self.samples), score
        split = self.subgames // 2
        return exact_result(self.first_half, rights & ((1 << split) - 1), self.second_half, rights >> split), score

    def encode(self, state: Array, features: Array) -> None:
        """Three one-hot features for each subgame (open, Left's, Right's), then whether Right is to move."""
        word = _word(state)
        for subgame in range(self.subgames):
            features[3 * subgame + ((word >> subgame) & 1) + 2 * ((word >> (RIGHT_SHIFT + subgame)) & 1)] = 1.0
        features[3 * self.subgames] = (word >> COUNT_SHIFT) & 1

    def playout(self, state: Array, rng: Array, moves: Array) -> None:
        """Shuffle all the subgames, taken or not, so that one random stream ends similar positions similarly."""
        remaining = _open_subgames(state, self.subgames)
        for subgame in range(self.subgames):
            other = random_below(rng, subgame + 1)
            moves[subgame] = moves[other]
            moves[other] = subgame
        for place in range(self.subgames):
            if (remaining >> moves[place]) & 1:
                _take(state, moves[place])


@inline
def _word(state: Array) -> int:
    return int(np.int64(state[0]))


@inline
def _open_subgames(state: Array, subgames: int) -> int:
    return ~(_word(state) | (_word(state) >> RIGHT_SHIFT)) & ((1 << subgames) - 1)


@inline
def _take(state: Array, subgame: int) -> None:
    side = (_word(state) >> COUNT_SHIFT) & 1
    state[0] += np.uint64((1 << COUNT_SHIFT) + (1 << (subgame + RIGHT_SHIFT * side)))


@inline
def _sampled_result(points: Points, rights: int, samples: int) -> float:
    """Estimate the result from samples. They are seeded from the position, so the estimate is always the same."""
    counter = mix(np.uint64(rights + 1))
    lead = 0
    for _ in range(samples):
        total = 0
        for subgame in range(len(points.values) // 2):
            counter += COUNTER_STEP
            total += draw_value(points, 2 * subgame + ((rights >> subgame) & 1), counter)
        lead += int(total > 0) - int(total < 0)
    return lead / samples
