"""The base of methods whose cost grows fast with the spins, and so simulate one connected component at a time."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.tangled.adjudicators.classes.by_class import ClassAdjudicator, IsingProblem
from tangled_search.tangled.adjudicators.classes.measurements import Correlations
from tangled_search.tangled.adjudicators.memory import BoundedCache
from tangled_search.tangled.game.board import Board
from tangled_search.tangled.game.symmetry import find_generators

_CACHE_BYTES = 32_000_000


class Component(NamedTuple):
    """A connected Ising model, with its spins numbered from 0."""

    size: int
    couplings: bytes  # int8 [size, size]
    board_couplings: int  # The coupled edges of the whole board, for a method that depends on them; otherwise 0.

    @property
    def matrix(self) -> Array:
        return np.frombuffer(self.couplings, np.int8).reshape(self.size, self.size)

    def frustration(self, spins: int) -> Array:
        """uint8 [2^(spins - 1)]: the edges that each state leaves unsatisfied.

        Bit v of a state is set where spin v is -1. The last spin is always 1, since flipping every spin changes
        nothing. Spins beyond `size` are free.
        """
        states = np.arange(1 << (spins - 1), dtype=np.uint32)
        counts = np.zeros(len(states), np.uint8)
        for spin, row in enumerate(np.tril(self.matrix).tolist()):
            coupled = sum(1 << other for other, coupling in enumerate(row) if coupling)
            purple = sum(1 << other for other, coupling in enumerate(row) if coupling > 0)
            differing = states ^ -((states >> spin) & 1)
            counts += np.bitwise_count((differing ^ purple) & coupled)
        return counts

    def correlations(self, weights: Array) -> Array:
        """float64 [size, size], from weights for the states of `frustration`, which need not add up to 1."""
        totals = weights.astype(np.float64)
        # The Walsh-Hadamard transform: entry m becomes the weighted sum of the product of the spins in the mask m.
        for _ in range(len(totals).bit_length() - 1):
            totals = np.concatenate([totals[::2] + totals[1::2], totals[::2] - totals[1::2]])
        masks = (1 << np.arange(self.size)) & (len(totals) - 1)
        return totals[masks[:, None] ^ masks] / totals[0]


class ComponentAdjudicator(ClassAdjudicator):
    largest_component: ClassVar[int]
    depends_on_whole_board = False
    for_larger = "sa or pimc"  # What to suggest for a component that is too large.
    largest_unowned_component = 16

    def __init__(self, board: Board, settings: Any, label: str) -> None:
        super().__init__(board, settings, label)
        self._solved = BoundedCache[Correlations](_CACHE_BYTES)

    @abstractmethod
    def solve(self, components: list[Component]) -> list[Correlations]:
        """The correlations of each component. No result may depend on the other components."""

    def component_seconds(self, spins: int) -> float:
        """A rough CPU cost. By default it doubles with each spin."""
        most = min(self.board.vertices, self.largest_component)
        return self.seconds_per_class * min(spins / most * 2.0 ** min(spins - most, 0), 1)

    def nominal_seconds(self, colourings: Array) -> float:
        """It follows the sizes of the owners' components, which grey edges make smaller than the board."""
        seconds = []
        for couplings in self.couplings(colourings):
            components = find_generators(self.classifier.adjacency.signed(couplings)).components
            sizes = np.bincount(components)[np.unique(components[[self.board.red, self.board.blue]])]
            seconds.append(sum(map(self.component_seconds, sizes.tolist())))
        return 1e-3 + float(np.mean(seconds))

    def measure(self, problems: list[IsingProblem]) -> Iterator[Correlations]:
        parts = [list(self.split(problem)) for problem in problems]
        known = {component: self._solved.get(component) for pieces in parts for _, component in pieces}
        solved = {component: result for component, result in known.items() if result is not None}
        missing = [component for component in known if component not in solved]
        for component, result in zip(missing, self.solve(missing), strict=True):
            solved[component] = result
            self._solved.put(component, result, 500 + 17 * component.size**2)
        for pieces in parts:
            yield self.join((vertices, solved[component]) for vertices, component in pieces)

    def join(self, pieces: Iterable[tuple[Array, Correlations]]) -> Correlations:
        """The whole board's correlations, from each component's vertices and correlations."""
        whole = Correlations(*np.zeros((2, self.board.vertices, self.board.vertices)))
        for vertices, piece in pieces:
            whole.values[vertices[:, None], vertices], whole.bounds[vertices[:, None], vertices] = piece
        return whole

    def split(self, problem: IsingProblem) -> Iterator[tuple[Array, Component]]:
        matrix = self.matrix(problem)
        coupled = int(np.count_nonzero(problem.couplings)) if self.depends_on_whole_board else 0
        for root in set(problem.components[problem.wanted].tolist()):
            vertices = np.flatnonzero(problem.components == root)
            if len(vertices) > self.largest_component:
                raise InputError(
                    f"{self.label!r} can simulate up to {self.largest_component} coupled vertices around an owner, but "
                    f"this colouring of {self.board.name} couples {len(vertices)}. Use {self.for_larger}."
                )
            if len(vertices) > 1:
                yield vertices, Component(len(vertices), matrix[vertices[:, None], vertices].tobytes(), coupled)
