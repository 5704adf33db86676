"""Anneal one small model in double precision, by summing the Taylor series of its state, step after step.

Between two points of the schedule H is a cubic in s, so each term follows exactly from the four terms before it.
"""

import math

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.kernels import kernel
from tangled_search.core.workers import stop_if_cancelled
from tangled_search.tangled.adjudicators.classes.by_component import Component
from tangled_search.tangled.adjudicators.classes.measurements import Correlations
from tangled_search.tangled.adjudicators.quantum.splitting import Anneal
from tangled_search.tangled.adjudicators.quantum.wavefunction import ground_state

_POWERS = 4
_RADIANS_PER_STEP = 10  # Longer steps need fewer terms in all, but those grow larger before they cancel.
_RESIDUAL = 1e-13  # The size of the last term of a series, and of the last change to the ground state.
# Errors in the state's norm, which later steps carry along unchanged.
_ERROR_AT_START = 3e-10  # The residual over the least gap at which `ground_state` converges.
_ERROR_PER_STEP = 1e-12  # The terms that are left out, and the rounding of terms as large as 10^10 / 10!.
_STEPS_PER_CALL = 1000  # Between checks for Ctrl-C.


def precise_correlations(anneal: Anneal, component: Component) -> Correlations:
    frustration = component.frustration(component.size)
    kinds, examples, neighbours = _kinds_of_state(frustration)
    start = ground_state(frustration, anneal.d * anneal.schedule.a_ghz[0], anneal.schedule.b_ghz[0], _RESIDUAL)
    state = start[examples].astype(np.complex128).view(np.float64)
    # Only differences in energy matter, and centred energies turn the phases most slowly.
    energies = frustration[examples].repeat(2) - (int(frustration.min()) + int(frustration.max())) / 2
    transverse, problem = _steps(anneal, component.size, energies.max())
    terms, sums = np.empty((_POWERS, len(state))), np.empty((2, len(state)))
    for first in range(0, len(problem), _STEPS_PER_CALL):
        stop_if_cancelled()
        steps = slice(first, first + _STEPS_PER_CALL)
        _sum_series(state, terms, sums, neighbours, energies, transverse[steps], problem[steps])
    values = component.correlations(np.abs(state.view(np.complex128)[kinds]) ** 2)
    return Correlations(values, np.full_like(values, 2 * (_ERROR_AT_START + _ERROR_PER_STEP * len(problem))))


def _kinds_of_state(frustration: Array) -> tuple[Array, Array, Array]:
    """Group the states whose amplitudes stay equal: those with equal energy, whose neighbours are of the same kinds.

    Returns each state's kind, a state of each kind, and uint32 [kinds, spins]: the kind that each flip leads to.
    """
    states = np.arange(len(frustration))
    flipped = states[:, None] ^ np.r_[1 << np.arange(len(states).bit_length() - 1), states[-1]]
    kinds, count = frustration.astype(np.int64), 0
    while True:
        rows = np.column_stack([kinds, np.sort(kinds[flipped])])
        keys = rows.view(np.dtype((np.void, rows.strides[0]))).ravel()
        _, examples, kinds = np.unique(keys, return_index=True, return_inverse=True)
        if len(examples) == count:
            return kinds, examples, kinds[flipped[examples]].astype(np.uint32)
        count = len(examples)


def _steps(anneal: Anneal, spins: int, largest_energy: float) -> tuple[Array, Array]:
    """Two float64 [steps, 4]: the factors of ΣX and of the energy, in radians, as cubics in a step's fraction."""
    schedule, radians = anneal.schedule, 2 * np.pi * anneal.nanoseconds
    norms = spins * anneal.d * np.array(schedule.a_ghz), largest_energy * np.array(schedule.b_ghz)
    fastest = radians * sum(np.maximum(norm[:-1], norm[1:]) for norm in norms)
    counts = 1 + (fastest * np.diff(schedule.s) / _RADIANS_PER_STEP).astype(np.int64)
    bounds = np.interp(np.arange(counts.sum() + 1), np.r_[0, np.cumsum(counts)], schedule.s)
    starts, lengths = bounds[:-1], np.diff(bounds)
    transverse, problem = (
        np.column_stack([curve(starts, n) * lengths ** (n + 1) / math.factorial(n) for n in range(_POWERS)])
        for curve in schedule.curves
    )
    return -radians * anneal.d * transverse, radians * problem


@kernel
def _sum_series(
    state: Array, terms: Array, sums: Array, neighbours: Array, energies: Array, transverse: Array, problem: Array
) -> None:
    """Advance `state`, which has each kind's real part and then its imaginary part. `terms` is a ring of the last four.

    Term k + 1 is -i / (k + 1) times the sum, over each power p, of that power's part of H applied to term k - p.
    """
    mixed, phased = sums[0], sums[1]
    for step in range(len(problem)):
        for place in range(len(state)):
            terms[0, place] = state[place]
            terms[1, place] = terms[2, place] = terms[3, place] = 0.0
        order, size = 0, 1.0
        while size > _RESIDUAL * _RESIDUAL:
            for place in range(len(state)):
                mix = phase = 0.0
                for power in range(_POWERS):
                    term = terms[(order - power) & 3, place]
                    mix += transverse[step, power] * term
                    phase += problem[step, power] * term
                mixed[place], phased[place] = mix, energies[place] * phase
            order, size = order + 1, 0.0
            for kind in range(len(neighbours)):
                real, imaginary = phased[2 * kind], phased[2 * kind + 1]
                for spin in range(neighbours.shape[1]):
                    other = np.int64(neighbours[kind, spin])
                    real += mixed[2 * other]
                    imaginary += mixed[2 * other + 1]
                real, imaginary = imaginary * (1 / order), -real * (1 / order)
                terms[order & 3, 2 * kind], terms[order & 3, 2 * kind + 1] = real, imaginary
                state[2 * kind] += real
                state[2 * kind + 1] += imaginary
                size += real * real + imaginary * imaginary
