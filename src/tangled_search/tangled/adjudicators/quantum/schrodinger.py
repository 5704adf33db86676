"""Closed-system quantum annealing, simulated."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import numpy as np
from pydantic import Field

from tangled_search.core.arrays import Array
from tangled_search.core.progress import notice, task
from tangled_search.tangled.adjudicators.classes.by_class import IsingProblem
from tangled_search.tangled.adjudicators.classes.by_component import Component, ComponentAdjudicator
from tangled_search.tangled.adjudicators.classes.measurements import Correlations
from tangled_search.tangled.adjudicators.quantum.schedule import ScheduleSettings, load_schedule
from tangled_search.tangled.adjudicators.quantum.series import precise_correlations
from tangled_search.tangled.adjudicators.quantum.splitting import STAGES_PER_STEP, Anneal, Splitting
from tangled_search.tangled.adjudicators.quantum.wavefunction import LEAST_SPINS, Wavefunctions, ground_state
from tangled_search.tangled.game.board import Board, named_boards
from tangled_search.tangled.game.game import MAX_ANNEAL_NS

_MAX_HALVINGS = 4
_ROUNDING_ERROR = 2e-6  # Added to each correlation's bound, since two float32 runs can agree by chance.
_LEAST_DEGREE = 3  # Sparser models take the same steps, so that they can share a batch.
_AMPLITUDES_AT_ONCE = 2048  # This many, with their states' frustration, fit a first-level cache.
_UPDATES_PER_CALL = 1 << 27  # Updates of one amplitude by one stage, between checks for Ctrl-C.
_MAX_STEPS_PER_CALL = 1 << 14
_SPINS_WORTH_A_BAR = 16
# In an influence. Halving the step cannot show an error that both runs share. On the named boards, that put whole
# scores up to 7.6e-5 beyond their bounds, and a score is the difference of two influences.
_SHARED_ERROR = 8e-5
_MAX_REFINED_VERTICES = 10  # Finding whether a class is near a draw line takes a score for every gauge.


class AnnealSettings(ScheduleSettings):
    anneal_ns: float | None = Field(None, gt=0, le=MAX_ANNEAL_NS)
    """Length of the anneal, in nanoseconds. Default: the board's."""


class SchrodingerSettings(AnnealSettings):
    tolerance: float = Field(0.001, ge=0.0001, le=1)
    """The step is halved, up to four times, until doing so changes no score by this much."""


class Schrodinger(ComponentAdjudicator):
    """A simulation of closed-system quantum annealing, for up to 22 coupled vertices."""

    name = "schrodinger"
    settings_class = SchrodingerSettings
    largest_component = 22  # Its 231 edges at most keep a state's frustration within a byte.
    for_larger = "mps if the board is sparse, or else sa or pimc"

    def __init__(self, board: Board, settings: SchrodingerSettings, label: str) -> None:
        super().__init__(board, settings, label)
        self.anneal = Anneal(load_schedule(settings.schedule), float(settings.anneal_ns or board.anneal_ns), settings.d)
        self.tolerance = settings.tolerance
        # Named boards choose the lines, and not the game's own ε, so that one table or stored result serves any ε.
        alike = [named for named in named_boards().values() if named.graph == board.graph]
        alike[1:] = [named for named in alike[1:] if named.anneal_ns == self.anneal.nanoseconds]
        self._draw_lines = [named.epsilon for named in alike if named.vertices <= _MAX_REFINED_VERTICES]
        self._precise = cache(partial(precise_correlations, self.anneal))

    @property
    def identity(self) -> dict[str, Any]:
        return {"name": self.name, "version": 1, **self.anneal.identity, "tolerance": self.tolerance}

    @property
    def seconds_per_class(self) -> float:
        spins = min(max(self.board.vertices, LEAST_SPINS), self.largest_component)
        return 1e-3 + 2e-8 * self.anneal.nanoseconds * max(1, 4 * self.anneal.d) * spins * 2**spins

    def measure(self, problems: list[IsingProblem]) -> Iterator[Correlations]:
        """On a named board's graph, a class that comes near the draw line is simulated again, in double precision."""
        if not self._draw_lines:
            yield from super().measure(problems)
            return
        # Every component counts, so that the choice does not depend on which members of the class were asked for.
        problems = [problem._replace(wanted=np.ones_like(problem.wanted)) for problem in problems]
        for problem, rough in zip(problems, super().measure(problems), strict=True):
            if any(_could_be_fragile(rough, line) for line in self._draw_lines):
                yield self.join((vertices, self._precise(component)) for vertices, component in self.split(problem))
            else:
                yield rough

    def solve(self, components: list[Component]) -> list[Correlations]:
        alike: dict[tuple[int, int], list[Component]] = defaultdict(list)
        for component in components:
            degree = int(np.count_nonzero(component.matrix, axis=1).max())
            alike[max(component.size, LEAST_SPINS), max(degree, _LEAST_DEGREE)].append(component)
        solved: dict[Component, Correlations] = {}
        for (spins, degree), group in alike.items():
            step = max(1, _AMPLITUDES_AT_ONCE >> (spins - 1))
            for first in range(0, len(group), step):
                batch = group[first : first + step]
                solved.update(zip(batch, self._converge(batch, spins, degree), strict=True))
        return [solved[component] for component in components]

    def _converge(self, components: list[Component], spins: int, degree: int) -> list[Correlations]:
        """Halve each component's step until its result settles. The last change is the bound on its error."""
        schedule = self.anneal.schedule
        frustration = np.array([component.frustration(spins) for component in components])
        starts = np.array(
            [ground_state(row, self.anneal.d * schedule.a_ghz[0], schedule.b_ghz[0]) for row in frustration]
        )
        latest = [Correlations(*np.full((2, component.size, component.size), np.inf)) for component in components]
        results = list(latest)
        unsettled = list(range(len(components)))
        for halvings in range(_MAX_HALVINGS + 1):
            weights = self._run(frustration[unsettled], starts[unsettled], degree, halvings)
            for index, row in zip(unsettled, weights, strict=True):
                values = components[index].correlations(row)
                latest[index] = Correlations(values, np.abs(values - latest[index].values) + _ROUNDING_ERROR)
                # Rounding errors grow with the number of steps, so the finest run is not always the best.
                results[index] = min(latest[index], results[index], key=_score_bound)
            unsettled = [index for index in unsettled if _score_bound(results[index]) >= self.tolerance]
            if not unsettled:
                return results
        notice(f"On some boards {self.label!r} did not reach its tolerance of {self.tolerance}. Their errors show it.")
        return results

    def _run(self, frustration: Array, starts: Array, degree: int, halvings: int) -> Array:
        states = Wavefunctions(frustration, starts)
        spins = frustration.shape[1].bit_length()
        steps_at_once = min(_MAX_STEPS_PER_CALL, max(1, _UPDATES_PER_CALL // (STAGES_PER_STEP * frustration.size)))
        splitting = Splitting(self.anneal, degree, halvings)
        description = f"Simulating {spins} spins, pass {halvings + 1}"
        with task(description, splitting.steps, shown=spins >= _SPINS_WORTH_A_BAR) as advance:
            for problem_angles, transverse_angles in splitting.stages(steps_at_once):
                states.evolve(problem_angles, transverse_angles)
                advance(len(problem_angles) // STAGES_PER_STEP)
        return states.weights()


def _could_be_fragile(result: Correlations, draw_line: float) -> bool:
    """Whether any gauge, with any two owners, has a score that may lie on the wrong side of the line."""
    vertices = len(result.values)
    gauges, (red, blue) = _gauges_and_owners(vertices)
    influences = gauges * ((result.values * (1 - np.eye(vertices))) @ gauges)
    errors = result.bounds.sum(axis=1, keepdims=True) + _SHARED_ERROR
    return bool((np.abs(np.abs(influences[red] - influences[blue]) - draw_line) <= errors[red] + errors[blue]).any())


@cache
def _gauges_and_owners(vertices: int) -> tuple[Array, tuple[Array, ...]]:
    """float64 [vertices, gauges], each ±1, and every pair of vertices."""
    bits = (np.arange(1 << (vertices - 1)) >> np.arange(vertices)[:, None]) & 1
    return 1.0 - 2 * bits, np.triu_indices(vertices, 1)


def _score_bound(result: Correlations) -> float:
    """A bound on the error of any score: twice the worst row's, since a score is the difference of two rows' sums."""
    return float(2 * result.bounds.sum(axis=1).max())
