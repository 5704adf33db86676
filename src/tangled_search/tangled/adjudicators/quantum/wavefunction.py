"""State vectors of the transverse-field Ising model, with states numbered as in `Component.frustration`.

The Hamiltonian commutes with flipping every spin, so half of the amplitudes are kept, and flipping the last spin
means flipping all the others. A *row* is 16 real parts followed by their 16 imaginary parts, in float32.
"""

import math
from typing import Any

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.kernels import inline, kernel
from tangled_search.core.compiled.lanes import (
    LANE_BITS,
    LANES,
    add_product,
    aligned_zeros,
    broadcast,
    exchange,
    load,
    look_up,
    multiply,
    store,
    subtract_product,
)
from tangled_search.core.errors import InputError
from tangled_search.core.workers import stop_if_cancelled

LEAST_SPINS = LANE_BITS + 2  # Two rows. Smaller models are padded with free spins.

_ROW = 2 * LANES
_LAST_LANE = LANES - 1
_MAX_GROUND_ITERATIONS = 100_000


def ground_state(frustration: Array, transverse: float, problem: float, residual: float = 1e-9) -> Array:
    """float64 [states]: the ground state of -transverse · ΣX + problem · frustration, by power iteration."""
    spins = len(frustration).bit_length()
    flips = np.r_[1 << np.arange(spins - 1), len(frustration) - 1]
    # Every entry of this shifted, negated matrix is positive, and so is every eigenvalue.
    diagonal = spins + problem / transverse * (frustration.max() - frustration)
    vectors = np.full((2, len(frustration)), len(frustration) ** -0.5)
    iterations = max(1, min(1000, (1 << 22) // len(frustration)))
    for _ in range(_MAX_GROUND_ITERATIONS // iterations):
        stop_if_cancelled()
        if _iterate(vectors, diagonal, flips, iterations, residual):
            return vectors[0]
    raise InputError(
        "The anneal starts with so weak a transverse field that its ground state cannot be told from the next. "
        "Raise d, or start the schedule at a larger A."
    )


class Wavefunctions:
    """Models with the same number of spins, which share the cost of working out each stage's phases."""

    def __init__(self, frustration: Array, amplitudes: Array) -> None:
        """Both are [models, states]. The amplitudes are real."""
        self._models, self._states = frustration.shape
        self._rows = aligned_zeros(2 * frustration.size, np.float32)
        self._rows.reshape(-1, 2, LANES)[:, 0] = amplitudes.reshape(-1, LANES)
        # Frustration in base 16, since a look-up takes a table of 16 phases.
        digits = [frustration % LANES, frustration // LANES] if frustration.max() >= LANES else [frustration]
        self._digits = aligned_zeros(len(digits) * frustration.size, np.int32).reshape(len(digits), -1)
        self._digits[:] = np.reshape(digits, self._digits.shape)
        self._phases = aligned_zeros(_ROW, np.float32)

    def evolve(self, problem_angles: Array, transverse_angles: Array) -> None:
        """For each pair of angles φ and θ in turn, apply exp(-i φ · frustration) and then exp(i θ ΣX)."""
        spins = self._states.bit_length()
        _evolve(self._rows, self._digits, spins, problem_angles, transverse_angles, self._phases)

    def weights(self) -> Array:
        """float64 [models, states]: probabilities, but for a factor close to 1."""
        parts = self._rows.reshape(-1, 2, LANES).astype(np.float64) ** 2
        return (parts[:, 0] + parts[:, 1]).reshape(self._models, self._states)


@kernel
def _iterate(vectors: Array, diagonal: Array, flips: Array, iterations: int, residual: float) -> bool:
    """Whether the unit vector `vectors[0]` has stopped changing."""
    current, product = vectors[0], vectors[1]
    for _ in range(iterations):
        norm = change = 0.0
        for state in range(len(current)):
            total = diagonal[state] * current[state]
            for flip in flips:
                total += current[np.uint64(state ^ flip)]
            product[state] = total
            norm += total * total
        scale = 1 / math.sqrt(norm)
        for state in range(len(current)):
            step = product[state] * scale - current[state]
            current[state] += step
            change += step * step
        if change < residual * residual:
            return True
    return False


@kernel
def _evolve(
    rows: Array, digits: Array, spins: int, problem_angles: Array, transverse_angles: Array, phases: Array
) -> None:
    """exp(i θ X) is cos θ · (1 + i tan θ · X). The cosines of all the spins are folded into the phases."""
    span = 1 << spins  # The floats of one model.
    for stage in range(len(problem_angles)):
        angle, cosine = problem_angles[stage], math.cos(transverse_angles[stage])
        tangent = broadcast(math.sin(transverse_angles[stage]) / cosine)
        scale = 1.0
        for _ in range(spins):
            scale *= cosine
        for digit in range(len(digits)):
            _tabulate_phases(phases, angle, scale)
            _turn_phases(rows, digits[digit], phases)
            angle, scale = angle * LANES, 1.0
        for place in range(0, len(rows), _ROW):
            real, imaginary = load(rows, place), load(rows, place + LANES)
            real, imaginary = _mix(real, imaginary, tangent, exchange(real, 1), exchange(imaginary, 1))
            real, imaginary = _mix(real, imaginary, tangent, exchange(real, 2), exchange(imaginary, 2))
            real, imaginary = _mix(real, imaginary, tangent, exchange(real, 4), exchange(imaginary, 4))
            _put(rows, place, _mix(real, imaginary, tangent, exchange(real, 8), exchange(imaginary, 8)))
        distance = _ROW
        while distance < span:
            for half in range(0, len(rows) >> 1, _ROW):
                low = half + (half & -distance)
                high = low + distance
                first, second = _get(rows, low), _get(rows, high)
                _put(rows, low, _mix(first[0], first[1], tangent, second[0], second[1]))
                _put(rows, high, _mix(second[0], second[1], tangent, first[0], first[1]))
            distance *= 2
        for half in range(0, len(rows) >> 1, _ROW):
            low = half + (half & -(span >> 1))
            high = low ^ (span - _ROW)
            first, second = _get(rows, low), _get(rows, high)
            opposite = exchange(second[0], _LAST_LANE), exchange(second[1], _LAST_LANE)
            _put(rows, low, _mix(first[0], first[1], tangent, opposite[0], opposite[1]))
            opposite = exchange(first[0], _LAST_LANE), exchange(first[1], _LAST_LANE)
            _put(rows, high, _mix(second[0], second[1], tangent, opposite[0], opposite[1]))


@inline
def _tabulate_phases(phases: Array, angle: float, scale: float) -> None:
    """Lane k of the row `phases` becomes scale · exp(-i k · angle)."""
    cosine, sine = math.cos(angle), -math.sin(angle)
    real, imaginary = scale, 0.0
    for lane in range(LANES):
        phases[lane], phases[LANES + lane] = real, imaginary
        real, imaginary = real * cosine - imaginary * sine, real * sine + imaginary * cosine


@inline
def _turn_phases(rows: Array, digits: Array, phases: Array) -> None:
    cosines, sines = _get(phases, 0)
    for place in range(0, len(rows), _ROW):
        cosine, sine = look_up(cosines, digits, place >> 1), look_up(sines, digits, place >> 1)
        real, imaginary = _get(rows, place)
        store(rows, place, subtract_product(multiply(real, cosine), imaginary, sine))
        store(rows, place + LANES, add_product(multiply(imaginary, cosine), real, sine))


@inline
def _mix(real: Any, imaginary: Any, tangent: Any, flipped_real: Any, flipped_imaginary: Any) -> tuple[Any, Any]:
    """Amplitudes plus i · tangent times the amplitudes with one spin flipped."""
    return subtract_product(real, tangent, flipped_imaginary), add_product(imaginary, tangent, flipped_real)


@inline
def _get(rows: Array, place: int) -> tuple[Any, Any]:
    return load(rows, place), load(rows, place + LANES)


@inline
def _put(rows: Array, place: int, row: tuple[Any, Any]) -> None:
    store(rows, place, row[0])
    store(rows, place + LANES, row[1])
