"""The scores of free-vertex Tangled. Correlations do not depend on the owners, so one class serves every pair."""

from pathlib import Path

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.progress import task
from tangled_search.core.storage.cache import cached
from tangled_search.core.workers import stop_if_cancelled
from tangled_search.games.base import outcomes_by
from tangled_search.tangled.adjudicators.base import Adjudicator, millionths
from tangled_search.tangled.adjudicators.classes.by_class import ClassAdjudicator
from tangled_search.tangled.adjudicators.classes.classifier import COLOUR_OF_COUPLING, gauge_classes
from tangled_search.tangled.adjudicators.classes.orbits import FIXED_ONE
from tangled_search.tangled.adjudicators.memory import BoundedCache
from tangled_search.tangled.adjudicators.tables.score_cache import ScoreCache
from tangled_search.tangled.adjudicators.tables.table import table_indices
from tangled_search.tangled.game.game import AnyTangled
from tangled_search.tangled.game.rules import rounded_steps

MAX_INFLUENCE_BYTES = 400_000_000

_FORMAT = 1
_FILE = "influences.npy"
_CACHE_BYTES = 128_000_000
_MAX_MATRIX_VERTICES = 16  # Up to this size, every adjudicator gives all the correlations, whoever the owners are.


class InfluenceCache(ScoreCache):
    """Its table of influences is laid out as `FreeRules` says, and is empty if it would be too large or slow."""

    def __init__(self, adjudicator: Adjudicator, workers: int | None) -> None:
        super().__init__(adjudicator, workers)
        self._matrices = BoundedCache[Array](_CACHE_BYTES)

    @property
    def is_whole(self) -> bool:
        board = self.adjudicator.board
        return (
            isinstance(self.adjudicator, ClassAdjudicator)
            and 8 * board.vertices * 3 ** len(board.edges) <= MAX_INFLUENCE_BYTES
            # Every gauge class's matrix of correlations is held while the table is built.
            and 8 * board.vertices**2 * len(gauge_classes(board)[0]) <= MAX_INFLUENCE_BYTES
            and super().is_whole
        )

    def blank_table(self) -> Array:
        return np.zeros((len(super().blank_table()), self.adjudicator.board.vertices), np.int64)

    def scores(self, game: AnyTangled, states: Array) -> Array:
        adjudicator = self.adjudicator
        if len(self.load()):
            return millionths(outcomes_by(game.rules_with(self.load()), states).scores)
        is_small = game.board.vertices <= _MAX_MATRIX_VERTICES
        if isinstance(adjudicator, ClassAdjudicator) and not adjudicator.costly and is_small:
            return self._from_class_matrices(adjudicator, game.colourings(states), game.owners(states))
        return self._recent.look_up(states, lambda rows: self._score_states(game, states[rows]))

    def _from_class_matrices(self, adjudicator: ClassAdjudicator, colourings: Array, claims: Array) -> Array:
        """Scores in millionths. The cache is by class, since classes recur far more often than positions do."""
        classes = adjudicator.classify(colourings)
        keys = [couplings.tobytes() for couplings in classes.representatives]
        matrices = self._matrices.look_up(
            keys,
            # Each matrix is copied, so that the cache does not keep its whole batch alive.
            lambda missing: map(np.copy, _matrices(adjudicator, classes.representatives[missing])),
            len(adjudicator.board.edges) + 8 * adjudicator.board.vertices**2,
        )
        owners = adjudicator.owners(classes, claims)
        rows = np.empty((len(claims), 2, adjudicator.board.vertices), np.int64)
        for members, matrix in zip(classes.members, matrices, strict=True):
            rows[members] = matrix[owners[members]]
        red, blue = ((rows * classes.gauges[:, None]).sum(axis=2) * np.take_along_axis(classes.gauges, owners, 1)).T
        return rounded_steps(red - blue)

    def _make_table(self) -> Array:
        adjudicator, board = self.adjudicator, self.adjudicator.board
        if not (isinstance(adjudicator, ClassAdjudicator) and self.is_whole):
            return np.empty((0, board.vertices), np.int64)

        def save(folder: Path) -> None:
            with task(f"Finding every influence on {board.name} with {adjudicator.label}"):
                np.save(folder / _FILE, _influences(adjudicator))

        key = {"format": _FORMAT, "vertices": board.vertices, "edges": board.edges, "adjudicator": adjudicator.identity}
        return np.asarray(np.load(cached("influences", key, save) / _FILE, mmap_mode="r"))


def _matrices(adjudicator: ClassAdjudicator, couplings: Array) -> Array:
    """int64 [boards, vertices, vertices]: correlations in the fixed-point unit in which they were measured."""
    correlations = adjudicator.adjudicate(COLOUR_OF_COUPLING[couplings]).correlations
    return np.rint(correlations * FIXED_ONE).astype(np.int64)


def _influences(adjudicator: ClassAdjudicator) -> Array:
    """Adjudicate one board of each gauge class, then walk through all of its gauges, one spin flip apart."""
    board = adjudicator.board
    couplings, flippable = gauge_classes(board)
    matrices = _matrices(adjudicator, couplings)
    spins, counts = np.argsort(~flippable, axis=1, kind="stable"), flippable.sum(axis=1)
    first, second = np.array(board.edges).T
    table = np.empty((3 ** len(board.edges), board.vertices), np.int64)
    for count in np.unique(counts).tolist():
        forms = np.flatnonzero(counts == count)
        rows, gauges = np.arange(len(forms)), np.ones((len(forms), board.vertices), np.int8)
        fields = matrices[forms].sum(axis=2)  # Σ_u g_u C_uv, which g_v turns into v's influence.
        for visit in range(1 << count):
            stop_if_cancelled()
            if visit:
                flipped = spins[forms, (visit & -visit).bit_length() - 1]
                gauges[rows, flipped] *= -1
                fields += 2 * gauges[rows, flipped, None] * matrices[forms, flipped]
            colourings = COLOUR_OF_COUPLING[couplings[forms] * gauges[:, first] * gauges[:, second]]
            table[table_indices(colourings)] = gauges * fields
    return table
