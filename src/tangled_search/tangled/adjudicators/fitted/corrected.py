"""Score boards with a fitted model: the cheap correlations go in, and the costly ones come out."""

import threading
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.tangled.adjudicators.base import Adjudicator
from tangled_search.tangled.adjudicators.classes.by_class import ClassAdjudicator, IsingProblem
from tangled_search.tangled.adjudicators.classes.classifier import COLOUR_OF_COUPLING
from tangled_search.tangled.adjudicators.classes.measurements import Correlations
from tangled_search.tangled.adjudicators.classes.orbits import correlation_matrix
from tangled_search.tangled.adjudicators.fitted.model import FittedModel
from tangled_search.tangled.adjudicators.fitted.network import Workspace, inputs_of, predict
from tangled_search.tangled.adjudicators.spending import sample_boards
from tangled_search.tangled.game.board import Board

MEMBERS, LAYERS = 3, 4

_LEAST_SPREAD = 0.0005  # Members can agree by chance.
_UNCALIBRATED_ERROR = 1.0  # Of a correlation: nothing is known of it.


class Corrected(ClassAdjudicator):
    """Because it scores by class and by orbit, a tie that symmetry forces is exact, whatever the networks round."""

    sampled = True

    def __init__(self, board: Board, settings: Any, label: str, cheap: Adjudicator) -> None:
        super().__init__(board, settings, label)
        self.cheap = cheap
        self.largest_unowned_component = getattr(cheap, "largest_unowned_component", board.vertices)
        self._thread = threading.local()

    @property
    @abstractmethod
    def model(self) -> FittedModel: ...

    @property
    def seconds_per_class(self) -> float:
        return self.cheap.nominal_seconds(sample_boards(self.board)) + 2e-4 + MEMBERS * pass_seconds(self.board)

    def measure(self, problems: list[IsingProblem]) -> Iterator[Correlations]:
        model, vertices = self.model, self.board.vertices
        space, scale = self.workspace(model.ensemble.shape[1]), model.card.error_scale
        for problem, cheap in zip(problems, self.cheap_correlations(problems), strict=True):
            predictions, couplings = np.zeros((len(model.ensemble), vertices, vertices)), self.matrix(problem)
            for spins in wanted_components(problem):
                predict(model.ensemble, inputs_of(couplings, cheap, spins, space), spins, space, predictions)
            values = predictions.sum(axis=0) / len(predictions)
            spread = np.sqrt(((predictions - values) ** 2).sum(axis=0) / len(predictions)) + _LEAST_SPREAD
            found = Correlations(values, np.full_like(spread, _UNCALIBRATED_ERROR) if scale is None else scale * spread)
            if (answer := model.answer(problem.couplings)) is not None:
                found = Correlations(*np.where(np.isnan(answer.values), found, answer))
            yield found

    def cheap_correlations(self, problems: list[IsingProblem]) -> list[Array]:
        """float64 [vertices, vertices] for each. Owners in the two largest components ensure that those are there."""
        owners = np.tile((self.board.red, self.board.blue), (len(problems), 1))
        if self.largest_unowned_component < self.board.vertices:
            for pair, problem in zip(owners, problems, strict=True):
                largest = sorted(wanted_components(problem), key=len)[-2:]
                pair[:] = largest[-1][0], largest[0][-1]
        couplings = np.array([problem.couplings for problem in problems], np.int8).reshape(-1, len(self.board.edges))
        if isinstance(self.cheap, ClassAdjudicator):  # These are representatives already, and no score is needed.
            return [correlation_matrix(*each) for each in self.cheap.estimates(couplings, list(owners), all_pairs=True)]
        return list(self.cheap.adjudicate(COLOUR_OF_COUPLING[couplings], owners).correlations)

    def workspace(self, layers: int) -> Workspace:
        if not hasattr(self._thread, "space"):
            self._thread.space = Workspace.of(layers, self.board.vertices)
        return self._thread.space


def wanted_components(problem: IsingProblem) -> list[Array]:
    """The spins of each component that has a correlation to be measured."""
    roots = sorted(set(problem.components[problem.wanted].tolist()))
    return [np.flatnonzero(problem.components == root) for root in roots]


def pass_seconds(board: Board) -> float:
    """A fixed figure for the CPU time of one member's prediction for a board."""
    return LAYERS * board.vertices**2 * (2.5e-8 + 4e-10 * board.vertices)
