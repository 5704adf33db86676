"""The referee of free-vertex Tangled. Correlations do not depend on the owners, so one class serves every pair."""

import threading
from pathlib import Path
from typing import Any

import numpy as np

from tangled_search.adjudication.base import Adjudicator, millionths
from tangled_search.adjudication.classes.by_class import ClassAdjudicator
from tangled_search.adjudication.classes.classifier import COLOUR_OF_COUPLING, gauge_classes
from tangled_search.adjudication.memory import BoundedCache, RecentScores
from tangled_search.adjudication.referees.referee import AnyTangledReferee, ScoreBook
from tangled_search.adjudication.tables.table import is_worth_tabulating, table_indices
from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.progress import task
from tangled_search.core.storage.cache import cached
from tangled_search.core.workers import stop_if_cancelled, uncharged
from tangled_search.games.base import Outcomes
from tangled_search.games.tangled.free_game import FreeTangled
from tangled_search.games.tangled.free_rules import STEPS_PER_MILLIONTH, FreeRules
from tangled_search.games.tangled.rules import SCORE_UNIT

MAX_INFLUENCE_BYTES = 400_000_000

_FORMAT = 1
_FILE = "influences.npy"
_CACHE_BYTES = 128_000_000
_MAX_MATRIX_VERTICES = 16  # Up to here every adjudicator gives all the correlations, whoever owns what.


class FreeReferee(AnyTangledReferee):
    game: FreeTangled

    def __init__(self, game: FreeTangled, book: ScoreBook, spec: dict[str, Any], label: str) -> None:
        super().__init__(game, book, spec, label)
        if not book.adjudicator.allows_claims:
            raise InputError(
                f"{label!r} cannot judge vertices=free: a table of scores, and cover=class, assume the board's own "
                "owners. Choose another adjudicator."
            )
        self._rules: FreeRules | None = None
        self._lock = threading.Lock()
        self._recent = RecentScores(_CACHE_BYTES)
        self._matrices = BoundedCache[Array](_CACHE_BYTES)

    @property
    def instant(self) -> bool:
        return _has_influence_table(self.adjudicator)

    @property
    def rules(self) -> FreeRules:
        if self._rules is None:
            with uncharged(), self._lock:
                if self._rules is None:
                    self._rules = self.game.rules_with(influence_table(self.adjudicator))
        return self._rules

    def outcomes(self, states: Array) -> Outcomes:
        if len(self.rules.influences):
            return super().outcomes(states)
        adjudicator = self.adjudicator
        is_small = self.game.board.vertices <= _MAX_MATRIX_VERTICES
        if isinstance(adjudicator, ClassAdjudicator) and not adjudicator.costly and is_small:
            scores = self._from_class_matrices(adjudicator, states)
        else:
            scores = self._from_adjudicator(states)
        return Outcomes(self.game.results(scores).astype(np.float64), scores / SCORE_UNIT)

    def _from_class_matrices(self, adjudicator: ClassAdjudicator, states: Array) -> Array:
        """Millionths. Positions seldom recur on a board too large for a table, but its few classes do."""
        classes = adjudicator.classify(self.game.colourings(states))
        keys = [couplings.tobytes() for couplings in classes.representatives]
        matrices: list[Any] = [self._matrices.get(key) for key in keys]
        if missing := [index for index, matrix in enumerate(matrices) if matrix is None]:
            for index, matrix in zip(missing, _matrices(adjudicator, classes.representatives[missing]), strict=True):
                matrices[index] = matrix
                self._matrices.put(keys[index], matrix.copy(), len(keys[index]) + matrix.nbytes)
        owners = adjudicator.owners(classes, self.game.owners(states))
        rows = np.empty((len(states), 2, self.game.board.vertices), np.int64)
        for members, matrix in zip(classes.members, matrices, strict=True):
            rows[members] = matrix[owners[members]]
        red, blue = ((rows * classes.gauges[:, None]).sum(axis=2) * np.take_along_axis(classes.gauges, owners, 1)).T
        return np.sign(red - blue) * ((np.abs(red - blue) + STEPS_PER_MILLIONTH // 2) // STEPS_PER_MILLIONTH)

    def _from_adjudicator(self, states: Array) -> Array:
        """Millionths. It is asked only for what these owners' scores need."""

        def adjudicate(rows: Array) -> Array:
            colourings, owners = self.game.colourings(states[rows]), self.game.owners(states[rows])
            return millionths(self.adjudicator.scores_for(colourings, owners).scores)

        return self._recent.look_up(states, adjudicate)


def influence_table(adjudicator: Adjudicator) -> Array:
    """Laid out as `FreeRules` says, and mapped from the disk cache. Empty where it would be too large or too slow."""
    board = adjudicator.board
    if not (isinstance(adjudicator, ClassAdjudicator) and _has_influence_table(adjudicator)):
        return np.empty((0, board.vertices), np.int64)

    def save(folder: Path) -> None:
        with task(f"Finding every influence on {board.name} with {adjudicator.label}"):
            np.save(folder / _FILE, _influences(adjudicator))

    key = {"format": _FORMAT, "vertices": board.vertices, "edges": board.edges, "adjudicator": adjudicator.identity}
    return np.asarray(np.load(cached("influences", key, save) / _FILE, mmap_mode="r"))


def _has_influence_table(adjudicator: Adjudicator) -> bool:
    board = adjudicator.board
    return (
        isinstance(adjudicator, ClassAdjudicator)
        and 8 * board.vertices * 3 ** len(board.edges) <= MAX_INFLUENCE_BYTES
        # Every gauge class's matrix of correlations is held while the table is built.
        and 8 * board.vertices**2 * len(gauge_classes(board)[0]) <= MAX_INFLUENCE_BYTES
        and is_worth_tabulating(adjudicator)
    )


def _matrices(adjudicator: ClassAdjudicator, couplings: Array) -> Array:
    """int64 [boards, vertices, vertices]: correlations in steps, the whole numbers that they were measured in."""
    correlations = adjudicator.adjudicate(COLOUR_OF_COUPLING[couplings]).correlations
    return np.rint(correlations * (SCORE_UNIT * STEPS_PER_MILLIONTH)).astype(np.int64)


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
