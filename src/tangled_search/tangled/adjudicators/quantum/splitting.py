"""Cut an anneal into stages. Each applies the phases of the problem, and then rotates every spin about X.

A step is Suzuki's fourth-order composition of five midpoint steps. The problem's phases are integrated exactly between
the midpoints, where the transverse field acts.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.tangled.adjudicators.quantum.schedule import Schedule

_OUTER = 1 / (4 - 4 ** (1 / 3))
_WIDTHS = np.array([_OUTER, _OUTER, 1 - 4 * _OUTER, _OUTER, _OUTER])
_MIDPOINTS = np.cumsum(_WIDTHS) - _WIDTHS / 2
STAGES_PER_STEP = len(_WIDTHS)

GRID = np.linspace(0, 1, 4097)
# Steps for each period of the fastest spin flip. Under 1, the steps would resonate with it however weak the field.
_LEAST_STEPS_PER_PERIOD = 1.5
_STEPS_PER_PERIOD = 5.0  # Where the transverse field dominates.
_LEAST_STEPS = 100  # A very short anneal must still follow the schedule's shape.
_NEGLIGIBLE_ANGLE = 2e-4  # In radians. The anneal stops once the field can turn a spin by no more than this.


@dataclass(frozen=True)
class Anneal:
    """H(s) = -d · A(s) · ΣX + B(s) / 2 · Σ J Z Z, for `nanoseconds`."""

    schedule: Schedule
    nanoseconds: float
    d: float

    @property
    def identity(self) -> dict[str, Any]:
        return {"anneal_ns": self.nanoseconds, "d": self.d, "schedule": self.schedule.identity}


class Splitting:
    """The stages for models with up to `degree` edges at a spin. Each halving of the step also stops later."""

    def __init__(self, anneal: Anneal, degree: int, halvings: int) -> None:
        self._anneal = anneal
        transverse, problem = anneal.schedule.curves
        field = 2 * anneal.d * np.abs(transverse(GRID))
        frequency = np.hypot(field, degree * problem(GRID)) + 1e-12  # GHz
        # A step's error goes as the field times the fourth power of the frequency. This evens it out.
        density = frequency * np.maximum(_LEAST_STEPS_PER_PERIOD, _STEPS_PER_PERIOD * (field / frequency) ** 0.2)
        self._clock = running_integral(anneal.nanoseconds * density + _LEAST_STEPS)
        turned = running_integral(np.pi * anneal.nanoseconds * field)
        last = max(1, int(np.argmax(turned[-1] - turned <= _NEGLIGIBLE_ANGLE / 4**halvings)))
        self._end = self._clock[last]
        self.steps = math.ceil(self._end * 2**halvings)

    def stages(self, steps_at_once: int) -> Iterator[tuple[Array, Array]]:
        """The angles for `Wavefunctions.evolve`, a few steps at a time."""
        transverse, problem = self._anneal.schedule.curves
        problem_integral = problem.antiderivative()
        radians = 2 * np.pi * self._anneal.nanoseconds
        reached = 0.0
        for first in range(0, self.steps, steps_at_once):
            ticks = np.arange(first, min(first + steps_at_once, self.steps) + 1) * (self._end / self.steps)
            bounds = np.interp(ticks, self._clock, GRID)
            lengths = np.diff(bounds)[:, None]
            midpoints = (bounds[:-1, None] + lengths * _MIDPOINTS).ravel()
            phases = radians * problem_integral(midpoints)
            turns = radians * self._anneal.d * transverse(midpoints) * (lengths * _WIDTHS).ravel()
            yield np.diff(phases, prepend=reached), turns
            reached = phases[-1]


def running_integral(values: Array) -> Array:
    return np.r_[0.0, np.cumsum((values[1:] + values[:-1]) / 2 * np.diff(GRID))]
