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
from tangled_search.games.spcg.halves import Half, Options

RIGHT_SHIFT = 24
COUNT_SHIFT = 48


class SpcgRules(NamedTuple):
    subgames: int
    samples: int  # Outcomes drawn to estimate a result, or 0 to compute it exactly.
    options: Options
    means: Array  # float64 [subgames, side], in points.
    first_half: Half  # The sum of the first `subgames // 2`.
    second_half: Half  # Minus the sum of the rest.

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
            return _sampled_result(self.options, rights, self.samples), score
        split = self.subgames // 2
        return _exact_result(self.first_half, rights & ((1 << split) - 1), self.second_half, rights >> split), score

    def encode(self, state: Array, features: Array) -> None:
        """Three one-hot features for each subgame (open, Left's, Right's), then whether Right is to move."""
        word = _word(state)
        for subgame in range(self.subgames):
            features[3 * subgame + ((word >> subgame) & 1) + 2 * ((word >> (RIGHT_SHIFT + subgame)) & 1)] = 1.0
        features[3 * self.subgames] = (word >> COUNT_SHIFT) & 1

    def playout(self, state: Array, rng: Array, moves: Array) -> None:
        """Shuffle all the subgames, taken or not, so that equal streams give similar positions similar endings."""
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
def _exact_result(first: Half, first_row: int, second: Half, second_row: int) -> float:
    """Sweep both sorted halves once. Left wins where the first half's sum exceeds minus the second's."""
    sums, below = first.sums[first_row], first.below[first_row]
    hurdles, hurdles_below = second.sums[second_row], second.below[second_row]
    total = hurdles_below[len(hurdles) - 1]
    win = tie = loss = 0.0
    cleared = 0
    for point in range(len(sums) - 1):
        while hurdles[cleared] < sums[point]:
            cleared += 1
        reached = cleared
        while hurdles[reached] == sums[point]:
            reached += 1
        chance = below[point + 1] - below[point]
        win += chance * hurdles_below[cleared]
        tie += chance * (hurdles_below[reached] - hurdles_below[cleared])
        loss += chance * (total - hurdles_below[reached])
    return (win - loss) / (win + tie + loss)  # The divisor is 1 but for rounding, and makes a sure win exactly 1.


@inline
def _sampled_result(options: Options, rights: int, samples: int) -> float:
    """The draws are seeded from the position, so an estimate does not depend on who asked first."""
    counter = mix(np.uint64(rights + 1))
    lead = 0
    for _ in range(samples):
        total = 0
        for subgame in range(len(options.values)):
            side = (rights >> subgame) & 1
            counter += np.uint64(0x9E3779B97F4A7C15)
            draw = np.int64(mix(counter) >> np.uint64(11)) * 2.0**-53
            point = 0
            for earlier in range(options.values.shape[2] - 1):
                draw -= options.chances[subgame, side, earlier]
                point += int(draw >= 0)
            total += options.values[subgame, side, point]
        lead += int(total > 0) - int(total < 0)
    return lead / samples
