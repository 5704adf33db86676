"""Scores that respect symmetry exactly.

The symmetries of a signed graph sort its pairs of vertices into *orbits*, within which correlations are equal up to
sign. A score is then a whole-number combination of the orbits' means. Where the numbers cancel the score is exactly
0, however noisy the means are. The means are fixed-point integers, so the order of a sum never changes a score.
"""

import math
from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.kernels import inline, kernel
from tangled_search.tangled.game.rules import SCORE_UNIT, STEPS_PER_MILLIONTH, rounded_steps
from tangled_search.tangled.game.symmetry import Generators

FIXED_ONE = SCORE_UNIT * STEPS_PER_MILLIONTH  # A correlation of 1. Half a million of them fit in an int64.

UNMEASURED = int(np.iinfo(np.int32).max)


class Orbits(NamedTuple):
    # int32 [vertices, vertices]: ±(orbit + 1) with the pair's sign, 0 where the correlation must be 0, or UNMEASURED.
    labels: Array
    pairs: Array  # int32 [pairs, 3]: two vertices and a sign, orbit after orbit.
    starts: Array  # int64 [orbits + 1]: where each orbit begins in `pairs`.


class OrbitEstimate(NamedTuple):
    """The mean correlation of each orbit, and what is known about its error."""

    means: Array  # int64 [orbits], in units of 1 / FIXED_ONE
    bounds: Array  # float64 [orbits]: errors that add up in the worst case.
    deviations: Array  # float64 [orbits, any]: D, such that the covariance of the means is D Dᵀ.
    least_error: float  # The error of a sum of n correlations is at least √n times this.


def find_orbits(generators: Generators, wanted: Array) -> Orbits:
    """The orbits of all pairs that include a `wanted` vertex, bool [vertices]."""
    vertices = len(wanted)
    most = vertices * (vertices - 1) // 2
    room = Orbits(np.empty((vertices, vertices), np.int32), np.empty((most, 3), np.int32), np.zeros(most + 1, np.int64))
    count = _label_pairs(generators.images.T.copy(), generators.signs.T.copy(), generators.components, wanted, room)
    return Orbits(room.labels, room.pairs[: room.starts[count]], room.starts[: count + 1])


def correlation_matrix(orbits: Orbits, estimate: OrbitEstimate) -> Array:
    """float64 [vertices, vertices]."""
    means = np.r_[0.0, estimate.means / FIXED_ONE, np.nan]
    return np.sign(orbits.labels) * means[np.minimum(np.abs(orbits.labels), len(means) - 1)]


class Scorer(NamedTuple):
    """What a kernel needs to score the members of one class. It holds scratch space, so serves one thread."""

    labels: Array
    estimate: OrbitEstimate
    weights: Array  # int64 [orbits], all 0 between calls.
    terms: Array  # int64 [2 · vertices]
    deviation: Array  # float64, as long as a row of the estimate's deviations.

    @classmethod
    def of(cls, orbits: Orbits, estimate: OrbitEstimate) -> "Scorer":
        weights, terms = np.zeros(len(estimate.means), np.int64), np.empty(2 * len(orbits.labels), np.int64)
        return cls(orbits.labels, estimate, weights, terms, np.empty(estimate.deviations.shape[1]))


@inline
def score_member(scorer: Scorer, gauge: Array, red: int, blue: int) -> tuple[int, int]:
    """The score and error, in millionths, of the representative under `gauge` with the owners at `red` and `blue`."""
    labels, estimate, weights, terms, deviation = scorer
    count = 0
    for side in range(2):
        owner = blue if side else red
        for other in range(len(gauge)):
            label = labels[owner, other]
            if label != 0:
                terms[count] = abs(label) - 1
                weights[terms[count]] += (1 - 2 * side) * gauge[owner] * gauge[other] * (1 if label > 0 else -1)
                count += 1
    total, summands, bound, variance = 0, 0, 0.0, 0.0
    for column in range(len(deviation)):
        deviation[column] = 0.0
    for term in range(count):
        orbit = terms[term]
        weight, weights[orbit] = weights[orbit], 0
        if weight != 0:
            total += weight * estimate.means[orbit]
            bound += abs(weight) * estimate.bounds[orbit]
            summands += abs(weight)
            for column in range(len(deviation)):
                deviation[column] += weight * estimate.deviations[orbit, column]
    for column in range(len(deviation)):
        variance += deviation[column] * deviation[column]
    error = max(bound + math.sqrt(variance), estimate.least_error * math.sqrt(summands))
    # Scores are rounded before they are compared, so a bound that stays short of the next rounding leaves no error.
    to_rounding = abs(abs(total) % STEPS_PER_MILLIONTH - STEPS_PER_MILLIONTH // 2)
    is_settled = error == bound and FIXED_ONE * bound + summands < to_rounding
    return rounded_steps(total), 0 if is_settled else math.ceil(SCORE_UNIT * error)


@kernel
def score_members(scorer: Scorer, members: Array, gauges: Array, owners: Array, results: Array) -> None:
    """For each row in `members`, read `gauges[row]` and `owners[row]`, and write `results[:, row]` in millionths."""
    for row in members:
        results[0, row], results[1, row] = score_member(scorer, gauges[row], owners[row, 0], owners[row, 1])


@kernel
def _label_pairs(images: Array, signs: Array, components: Array, wanted: Array, orbits: Orbits) -> int:
    """Find each orbit by a breadth-first search from its first pair, and return the number of orbits.

    An orbit that holds a pair with both signs has the correlation 0, and is not counted. `images` and `signs` are
    [vertices, generators], so that the inner loop reads memory in order.
    """
    labels, pairs, starts = orbits
    for first in range(len(wanted)):
        for second in range(len(wanted)):
            labels[first, second] = UNMEASURED if first != second and components[first] == components[second] else 0
    count = 0
    for first in range(len(wanted)):
        for second in range(len(wanted) if wanted[first] else 0):
            if labels[first, second] != UNMEASURED:
                continue
            head, tail, vanishes = starts[count], starts[count] + 1, False
            pairs[head, 0], pairs[head, 1], pairs[head, 2] = first, second, 1
            labels[first, second] = labels[second, first] = count + 1
            while head < tail:
                one, other = pairs[head, 0], pairs[head, 1]
                for generator in range(images.shape[1]):
                    u, v = images[one, generator], images[other, generator]
                    sign = pairs[head, 2] * signs[one, generator] * signs[other, generator]
                    if labels[u, v] == UNMEASURED:
                        pairs[tail, 0], pairs[tail, 1], pairs[tail, 2] = u, v, sign
                        labels[u, v] = labels[v, u] = sign * (count + 1)
                        tail += 1
                    vanishes |= labels[u, v] != sign * (count + 1)
                head += 1
            if vanishes:
                for pair in range(starts[count], tail):
                    labels[pairs[pair, 0], pairs[pair, 1]] = labels[pairs[pair, 1], pairs[pair, 0]] = 0
            else:
                count += 1
                starts[count] = tail
    return count
