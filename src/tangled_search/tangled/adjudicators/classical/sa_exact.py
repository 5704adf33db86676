"""The expectation of Rose's simulated annealing: its Markov chain, applied to a whole distribution."""

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.kernels import kernel
from tangled_search.core.workers import stop_if_cancelled
from tangled_search.tangled.adjudicators.classes.by_component import Component, ComponentAdjudicator
from tangled_search.tangled.adjudicators.classes.measurements import Correlations
from tangled_search.tangled.adjudicators.classical.sa import CoolingSettings


class ExactAnnealing(ComponentAdjudicator):
    """What sa would give with infinitely many reads, for up to 20 coupled vertices."""

    name = "sa-exact"
    settings_class = CoolingSettings
    largest_component = 20
    depends_on_whole_board = True  # Through the first temperature.

    @property
    def seconds_per_class(self) -> float:
        spins = min(self.board.vertices, self.largest_component)
        return 3e-4 + 4e-10 * self.settings.sweeps * self.board.vertices * spins * 2**spins

    def solve(self, components: list[Component]) -> list[Correlations]:
        return [self._expectation(component) for component in components]

    def _expectation(self, component: Component) -> Correlations:
        """A component's spins form a chain of their own, which stands still when a site elsewhere is drawn."""
        frustration = component.frustration(component.size)
        flips = np.r_[1 << np.arange(component.size - 1), len(frustration) - 1]  # The last spin: flip all the others.
        weights = np.ones((2, len(frustration)))
        for beta in self.settings.betas(component.board_couplings):
            stop_if_cancelled()
            chances = np.exp(-2 * beta * np.arange(component.size)) / self.board.vertices
            _sweep(weights, frustration, flips, chances, self.board.vertices)
        values = component.correlations(weights[0])
        return Correlations(values, np.zeros_like(values))


@kernel
def _sweep(weights: Array, frustration: Array, flips: Array, chances: Array, attempts: int) -> None:
    """Advance `weights[0]`. `chances[k]` is that of drawing a given site and accepting k more unsatisfied edges."""
    current, following = weights[0], weights[1]
    for _ in range(attempts):
        for state in range(len(current)):
            weight = current[state]
            for flip in flips:
                other = np.uint64(state ^ flip)
                rise = int(np.int64(frustration[other]) - np.int64(frustration[state]))
                weight += current[other] * chances[max(-rise, 0)] - current[state] * chances[max(rise, 0)]
            following[state] = weight
        for state in range(len(current)):
            current[state] = following[state]
