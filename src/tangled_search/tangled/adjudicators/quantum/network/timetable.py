"""The part of an anneal that a tensor network follows, cut into sweeps.

The sweeps start from the ground state, at the latest moment up to which perturbation theory says that the anneal is
adiabatic. Once the couplings are 45 times the field they are *eased*, or scaled down with it, which allows longer
steps. The sweeps stop when the field can no longer turn a spin.
"""

import math
from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.tangled.adjudicators.quantum.splitting import GRID, Anneal, running_integral

# These values are for the first pass. Each later pass moves them all towards the exact anneal.
_STEP = 0.3  # J times the step, in radians, where spins have up to three edges.
_START_AMPLITUDE = 3e-3  # How far the state may have left the ground state when the sweeps start.
_END_ANGLE = 4e-3  # How far the field could still turn a spin when the sweeps end, in radians.
_EASING_RATIO = 45.0  # Easing starts once J / Γ is at least this,
_EASING_PHASE = 7e-3  # and the remaining integral of Γ² / J is at most this.
_ACCURACY = 1e-6  # The error of each exponential. At 1e-4, phase errors of rare states move scores by tenths.
_REFINEMENT = 0.75  # Each pass multiplies the step by this. The other errors shrink by its square or more.
_LEAST_SWEEPS = 60  # A very short anneal must still follow the schedule's shape.
_TINY = 1e-12


class Timetable(NamedTuple):
    start: Array  # float64 [2]: Γ and J, in any unit, of the model whose ground state comes first.
    angles: Array  # float64 [sweeps, 2]: the integrals of Γ and J over each, in radians. Their number is even.
    accuracy: float


def plan_sweeps(anneal: Anneal, couplings: Array, refinements: int) -> Timetable:
    """The timetable of the pass numbered `refinements`, for H = -Γ ΣX + J Σ ±ZZ."""
    transverse, problem = anneal.schedule.curves
    radians, finer = 2 * np.pi * anneal.nanoseconds, _REFINEMENT**refinements
    field, coupling = radians * anneal.d * transverse(GRID) + _TINY, radians * problem(GRID) / 2 + _TINY
    turned = running_integral(field)
    last = max(1, int(np.argmax(turned[-1] - turned <= _END_ANGLE * finer**2)))
    first = min(_last_adiabatic(field, coupling, couplings, _START_AMPLITUDE * finer**2), last - 1)
    coupling = _eased(field, coupling, finer)
    degree = max(3, np.count_nonzero(couplings, axis=1).max())
    rate = np.maximum(coupling * math.sqrt(degree / 3), field / 3) / _STEP
    clock = running_integral(rate + _LEAST_SWEEPS) / finer
    sweeps = 2 * math.ceil((clock[last] - clock[first]) / 2)
    bounds = np.interp(np.linspace(clock[first], clock[last], sweeps + 1), clock, GRID)
    angles = np.column_stack([np.diff(np.interp(bounds, GRID, each)) for each in (turned, running_integral(coupling))])
    return Timetable(np.array([field[first], coupling[first]]), angles, _ACCURACY * finer**4)


def _last_adiabatic(field: Array, coupling: Array, couplings: Array, amplitude: float) -> int:
    """The place in GRID up to which the state is the ground state, by perturbation theory about the paramagnet."""
    ratio = coupling / field
    # The factor by which the couplings shrink the square of the gap.
    softening = 1 - np.abs(np.linalg.eigvalsh(couplings.astype(np.float64))).max() * ratio
    has_left = np.abs(np.gradient(ratio, GRID)) > 16 * field * amplitude * softening**2
    return max(0, int(np.argmax(np.r_[(has_left | (softening <= 0))[:-1], True])) - 1)


def _eased(field: Array, coupling: Array, finer: float) -> Array:
    """Once J dwarfs Γ, spins flip only where that costs no energy, whatever J is. A smaller J allows longer steps."""
    shifts = running_integral(field**2 / coupling)
    matters = (coupling * finer**2 < _EASING_RATIO * field) | (shifts[-1] - shifts > _EASING_PHASE * finer**4)
    first = int(np.flatnonzero(np.r_[True, matters[1:]])[-1])
    eased = np.minimum(coupling, coupling[first] * np.sqrt(field / field[first]))
    return np.r_[coupling[:first], eased[first:]]
