"""The scores that a referee remembers: in a table that kernels read, or by recent use where there is no such table.

With free vertices the table holds influences. Correlations do not depend on the owners, so one class serves every pair.
"""

import threading
from pathlib import Path

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.progress import task
from tangled_search.core.storage.cache import cached
from tangled_search.core.workers import stop_if_cancelled, uncharged
from tangled_search.games.base import outcomes_by
from tangled_search.tangled.adjudicators.base import Adjudicator, Scores, millionths
from tangled_search.tangled.adjudicators.classes.by_class import ClassAdjudicator
from tangled_search.tangled.adjudicators.classes.classifier import COLOUR_OF_COUPLING, gauge_classes
from tangled_search.tangled.adjudicators.classes.orbits import FIXED_ONE
from tangled_search.tangled.adjudicators.memory import BoundedCache, ScoreMemo
from tangled_search.tangled.adjudicators.tables.table import Table, is_worth_tabulating, table_indices, whole_table
from tangled_search.tangled.game.game import AnyTangled
from tangled_search.tangled.game.rules import UNKNOWN_SCORE, rounded_steps

_FORMAT = 2
_FILE = "influences.npy"
_MAX_INFLUENCE_BYTES = 400_000_000
_MAX_PARTIAL_TABLE_EDGES = 15  # 57 MB
_CACHE_BYTES = 128_000_000
_MAX_MATRIX_VERTICES = 16  # Up to this size, every adjudicator gives all the correlations, whoever the owners are.


class ScoreCache:
    """Referees with equal adjudicators share one.

    The cache of a single spender gives kernels no table, because its allowance must see every board that they meet.
    """

    def __init__(self, adjudicator: Adjudicator, workers: int | None, fixed_owners: bool, is_shared: bool) -> None:
        self.adjudicator, self.workers = adjudicator, workers
        self._fixed_owners, self._is_shared = fixed_owners, is_shared
        self._table: Array | None = None
        self._lock = threading.Lock()
        self._recent = ScoreMemo(_CACHE_BYTES)
        self._matrices = BoundedCache[Array](_CACHE_BYTES)

    def load(self) -> Array:
        """The table that kernels read: complete, or filled in as boards are asked for, or empty on a large board."""
        if self._table is None:
            with uncharged(), self._lock:
                if self._table is None:
                    self._table = self._make_table()
        return self._table

    @property
    def is_whole(self) -> bool:
        """Whether the table has every board."""
        return (self._fixed_owners or _influences_fit(self.adjudicator)) and is_worth_tabulating(self.adjudicator)

    def whole(self) -> Table | None:
        """The scores and errors of all boards, if the table is complete and holds scores."""
        return whole_table(self.adjudicator, self.workers) if self._fixed_owners and self.is_whole else None

    def blank_table(self) -> Array:
        """A table of draws to stand in for a complete table. It is empty if the table is not complete."""
        board = self.adjudicator.board
        rows = 3 ** len(board.edges) if self.is_whole else 0
        return np.zeros(rows, np.int32) if self._fixed_owners else np.zeros((rows, board.vertices), np.int64)

    def scores(self, game: AnyTangled, states: Array) -> Array:
        """int64 [positions], in millionths. Boards that are not cached are adjudicated in one batch."""
        adjudicator, table = self.adjudicator, self.load()
        if len(table) and self._fixed_owners:
            indices = table_indices(colourings := game.colourings(states))
            scores = table[indices].astype(np.int64)
            if len(missing := np.flatnonzero(scores == UNKNOWN_SCORE)):
                table[indices[missing]] = scores[missing] = millionths(adjudicator.scores(colourings[missing]).scores)
            return scores
        if len(table):
            return millionths(outcomes_by(game.rules_with(table), states).scores)
        is_small_and_free = game.board.vertices <= _MAX_MATRIX_VERTICES and not self._fixed_owners
        if is_small_and_free and isinstance(adjudicator, ClassAdjudicator) and not adjudicator.costly:
            return self._from_class_matrices(adjudicator, game.colourings(states), game.owners(states))
        return millionths(self.recent(game, states).scores)

    def recent(self, game: AnyTangled, states: Array) -> Scores:
        """Scores with their errors, without the table."""

        def ask(rows: Array) -> Scores:
            return self.adjudicator.scores(game.colourings(states[rows]), game.claims(states[rows]))

        return self._recent.look_up(states, ask)

    def _from_class_matrices(self, adjudicator: ClassAdjudicator, colourings: Array, claims: Array) -> Array:
        """Scores in millionths. The cache is by class, since classes recur far more often than positions do."""
        classes, size = adjudicator.classify(colourings), 8 * adjudicator.board.vertices**2
        # Each matrix is copied, so that the cache does not keep its whole batch alive.
        matrices = self._matrices.look_up(
            classes.representatives, lambda missing: map(np.copy, _matrices(adjudicator, missing)), size
        )
        owners = adjudicator.owners(classes, claims)
        rows = np.empty((len(claims), 2, adjudicator.board.vertices), np.int64)
        for members, matrix in zip(classes.members, matrices, strict=True):
            rows[members] = matrix[owners[members]]
        red, blue = ((rows * classes.gauges[:, None]).sum(axis=2) * np.take_along_axis(classes.gauges, owners, 1)).T
        return rounded_steps(red - blue)

    def _make_table(self) -> Array:
        adjudicator, edges = self.adjudicator, len(self.adjudicator.board.edges)
        if (whole := self.whole()) is not None:
            return whole.scores
        if isinstance(adjudicator, ClassAdjudicator) and self.is_whole:
            return _cached_influences(adjudicator)
        if self._fixed_owners and self._is_shared and edges <= _MAX_PARTIAL_TABLE_EDGES:
            return np.full(3**edges, UNKNOWN_SCORE, np.int32)
        return self.blank_table()


def _influences_fit(adjudicator: Adjudicator) -> bool:
    board = adjudicator.board
    return (
        isinstance(adjudicator, ClassAdjudicator)
        and 8 * board.vertices * 3 ** len(board.edges) <= _MAX_INFLUENCE_BYTES
        # Every gauge class's matrix of correlations is held while the table is built.
        and 8 * board.vertices**2 * len(gauge_classes(board)[0]) <= _MAX_INFLUENCE_BYTES
    )


def _cached_influences(adjudicator: ClassAdjudicator) -> Array:
    """The table of influences, laid out as `FreeRules` says."""
    board = adjudicator.board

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
