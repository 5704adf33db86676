"""Adjudicate by measuring one representative of each class. Every physical method is a subclass of this."""

import hashlib
from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.progress import task
from tangled_search.core.workers import stop_if_cancelled
from tangled_search.tangled.adjudicators.base import COUPLING_OF_COLOUR, Adjudication, Adjudicator, Scores
from tangled_search.tangled.adjudicators.classes.classifier import Classes, Classifier, classifier_for
from tangled_search.tangled.adjudicators.classes.measurements import Correlations, SpinMeasurement
from tangled_search.tangled.adjudicators.classes.orbits import (
    OrbitEstimate,
    Orbits,
    Scorer,
    correlation_matrix,
    find_orbits,
    score_members,
)
from tangled_search.tangled.game.board import MAX_VERTICES
from tangled_search.tangled.game.rules import SCORE_UNIT
from tangled_search.tangled.game.symmetry import SignedGraph, find_generators

MAX_CLASSES_AT_ONCE = 64
_CALLS_WORTH_A_BAR = 16
_MAX_PAIRS_AT_ONCE = 1 << 21  # Each class under way holds a few arrays of vertices² entries.
_NO_ORBITS = OrbitEstimate(np.empty(0, np.int64), np.empty(0), np.empty((0, 0)), 0.0)


class IsingProblem(NamedTuple):
    """One Ising model to measure."""

    couplings: Array  # int8 [edges]
    graph: SignedGraph
    components: Array  # int64 [vertices]: the lowest vertex that each is coupled to, directly or not.
    wanted: Array  # bool [vertices]: the vertices to measure. Components with none of them may be left out.

    @property
    def key(self) -> bytes:
        """Its name in the store: the couplings, and then a mask of `wanted` if any vertex is left out."""
        return self.couplings.tobytes() + (b"" if self.wanted.all() else np.packbits(self.wanted).tobytes())

    def seed(self, seed: int) -> int:
        """64 bits that depend on the user's `seed` and on the couplings."""
        digest = hashlib.blake2b(self.couplings.tobytes(), digest_size=8, salt=seed.to_bytes(8, "little"))
        return int.from_bytes(digest.digest(), "little")


class ClassAdjudicator(Adjudicator):
    # Components with no owner do not affect the score. `adjudicate` gives their correlations up to this size.
    largest_unowned_component = MAX_VERTICES
    threads = 1  # How many problems to measure at once, if each is a costly call.
    fetches_jobs = False  # Whether a later run can fetch what it sent to hardware. Known after `prepare`.

    @abstractmethod
    def measure(self, problems: list[IsingProblem]) -> Iterator[SpinMeasurement]:
        """One measurement for each problem, in order. No measurement may depend on the other problems."""

    @property
    @abstractmethod
    def seconds_per_class(self) -> float:
        """A rough CPU cost, which decides whether a whole table is worth building. It never affects a result."""

    def nominal_seconds(self, colourings: Array) -> float:
        return self.seconds_per_class

    def provenance(self) -> dict[str, Any]:
        """The store's key for this method: `identity`, plus whatever is known only after connecting."""
        return self.identity

    def prepare(self) -> None:
        """Do the free steps that can fail, such as connecting, before a call is counted."""

    def measure_in_parts(
        self, problem: IsingProblem, earlier: list[SpinMeasurement], keep: Callable[[SpinMeasurement], None]
    ) -> SpinMeasurement:
        """Measure one problem, passing each paid part to `keep`. After a failure, those come back as `earlier`."""
        return next(self.measure([problem]))

    def interpret(self, problem: IsingProblem, stored: SpinMeasurement) -> SpinMeasurement:
        """Turn a stored result into the measurement to use. By default they are the same."""
        return stored

    def note_scores(self, colourings: Array, errors: Array) -> None:
        """A hook that `Paid` calls with every batch that it scores, whether the results are new or stored."""

    @cached_property
    def classifier(self) -> Classifier:
        return classifier_for(self.board)

    def scores(self, colourings: Array, owners: Array | None = None) -> Scores:
        return self._score(self.classify(colourings), None, owners)

    def adjudicate(self, colourings: Array, owners: Array | None = None) -> Adjudication:
        classes = self.classify(colourings)
        correlations = np.empty((len(classes.maps), self.board.vertices, self.board.vertices))
        return Adjudication(*self._score(classes, correlations, owners), correlations)

    def reads(self, colouring: Array) -> Array:
        """The spins behind one board's score, int8 [reads, vertices], each ±1, before any symmetry is applied."""
        classes = self.classify(np.asarray(colouring)[None])
        problem = self.pose(classes.representatives[0], self.owners(classes)[0])[0]
        if not self.sampled or isinstance(measurement := next(self.measure([problem])), Correlations):
            raise InputError(f"The adjudicator {self.label!r} does not sample, so it has no reads.")
        return (measurement.spins() * classes.gauges[0])[:, self.classifier.group[classes.maps[0]]]

    def classify(self, colourings: Array) -> Classes:
        return self.classifier.classify(COUPLING_OF_COLOUR[self.checked(colourings)])

    def owners(self, classes: Classes, claims: Array | None = None) -> Array:
        """int64 [boards, 2]: where each board's red and blue vertices lie on its representative."""
        return self.classifier.group[classes.maps[:, None], self.owners_of(classes.maps, claims)]

    def pose(self, couplings: Array, owners: Array, *, all_pairs: bool = False) -> tuple[IsingProblem, Orbits]:
        """The problem that gives the influences of `owners`, and with `all_pairs` those in small components too."""
        graph = self.classifier.adjacency.signed(couplings)
        generators = find_generators(graph)
        rows = np.zeros(self.board.vertices, np.bool_)
        rows[owners] = True
        if all_pairs:
            rows = self.with_small_components(generators.components, rows)
        orbits = find_orbits(generators, rows)
        wanted = np.zeros_like(rows)
        wanted[orbits.pairs[:, :2]] = True
        return IsingProblem(couplings, graph, generators.components, wanted), orbits

    def matrix(self, problem: IsingProblem) -> Array:
        """int8 [vertices, vertices]: the problem's couplings."""
        first, second = self.classifier.adjacency.ends.T
        matrix = np.zeros((self.board.vertices, self.board.vertices), np.int8)
        matrix[first, second] = matrix[second, first] = problem.couplings
        return matrix

    def with_small_components(self, components: Array, vertices: Array) -> Array:
        """bool [vertices]: the whole components of `vertices`, and all up to `largest_unowned_component` in size."""
        chosen = np.bincount(components) <= self.largest_unowned_component
        chosen[components[vertices]] = True
        return chosen[components]

    def estimates(
        self, representatives: Array, owners: list[Array], *, all_pairs: bool = False
    ) -> Iterator[tuple[Orbits, OrbitEstimate]]:
        """Measure each representative, for the owners' vertices that its members need."""
        step = max(1, min(MAX_CLASSES_AT_ONCE, _MAX_PAIRS_AT_ONCE // self.board.vertices**2))
        for start in range(0, len(owners), step):
            chunk = zip(representatives[start : start + step], owners[start : start + step], strict=True)
            posed = [self.pose(couplings, vertices, all_pairs=all_pairs) for couplings, vertices in chunk]
            # A class with no pair to measure scores exactly 0, which is worth knowing before paying for it.
            measurements = self.measure([problem for problem, orbits in posed if len(orbits.pairs)])
            for _, orbits in posed:
                stop_if_cancelled()
                yield orbits, next(measurements).estimate(orbits) if len(orbits.pairs) else _NO_ORBITS

    def _score(self, classes: Classes, correlations: Array | None, claims: Array | None = None) -> Scores:
        """Score the boards of `classes`, and fill in `correlations` if it is given."""
        owners = self.owners(classes, claims)
        results = np.empty((2, len(owners)), np.int64)
        needed = [owners[members] for members in classes.members]
        estimates = self.estimates(classes.representatives, needed, all_pairs=correlations is not None)
        # The time of a costly call cannot be estimated, so a long batch of calls gets a progress bar.
        is_long = self.costly and len(needed) >= _CALLS_WORTH_A_BAR
        with task(f"Asking {self.label}", len(needed), shown=is_long) as advance:
            for members, (orbits, estimate) in zip(classes.members, estimates, strict=True):
                score_members(Scorer.of(orbits, estimate), members, classes.gauges, owners, results)
                if correlations is not None:
                    images = self.classifier.group[classes.maps[members]]
                    signs = np.take_along_axis(classes.gauges[members], images, axis=1)
                    moved = correlation_matrix(orbits, estimate)[images[:, :, None], images[:, None, :]]
                    correlations[members] = moved * signs[:, :, None] * signs[:, None, :] + 0.0  # No -0.0.
                advance(1)
        return Scores(*(results / SCORE_UNIT))
