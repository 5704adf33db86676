"""Fill a whole table from one measurement of each class, by walking through every gauge of every normal form."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeAlias

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.bits import trailing_zeros
from tangled_search.core.compiled.kernels import kernel
from tangled_search.core.progress import task
from tangled_search.core.workers import run_blocks
from tangled_search.tangled.adjudicators.classes.by_class import MAX_CLASSES_AT_ONCE, ClassAdjudicator
from tangled_search.tangled.adjudicators.classes.classifier import gauge_classes
from tangled_search.tangled.adjudicators.classes.orbits import OrbitEstimate, Orbits, Scorer, score_member

_SECONDS_PER_BLOCK = 0.2

# `ClassAdjudicator.estimates`, on this machine or another.
Estimator: TypeAlias = Callable[[Array, list[Array]], Iterable[tuple[Orbits, OrbitEstimate]]]


class _Forms(NamedTuple):
    """Every normal form of a board, and how it lies on its class's representative."""

    couplings: Array  # int8 [forms, edges]. Overwritten.
    flippable: Array  # int64 [forms, vertices]: the spins to flip, padded at the end.
    flippable_counts: Array  # int64 [forms]
    gauges: Array  # int8 [forms, vertices]. Overwritten.
    owners: Array  # int64 [forms, 2]
    maps: Array  # int64 [forms]
    group: Array  # int64 [maps, vertices]
    incidence: Array  # int64 [vertices, edges]: 1 where the vertex is an end of the edge.
    place_values: Array  # int64 [edges]


def tabulate_by_class(
    adjudicator: ClassAdjudicator, estimator: Estimator, scores: Array, errors: Array, title: str, workers: int | None
) -> int:
    """Overwrite `scores` and `errors`, int32 [3^edges] in millionths, and return the number of classes."""
    board, classifier, group = adjudicator.board, adjudicator.classifier, adjudicator.classifier.group
    couplings, flippable = gauge_classes(board)
    classes = classifier.classify(couplings)
    owners = adjudicator.owners(classes)
    incidence = (classifier.adjacency.ends == np.arange(board.vertices)[:, None, None]).sum(axis=2)
    spins = np.ascontiguousarray(np.argsort(~flippable, axis=1, kind="stable")[:, : len(board.edges)])
    counts, place_values = flippable.sum(axis=1), 3 ** np.arange(len(board.edges))
    forms = _Forms(couplings, spins, counts, classes.gauges, owners, classes.maps, group, incidence, place_values)

    def fill(block: slice) -> int:
        members = classes.members[block]
        estimates = estimator(classes.representatives[block], [owners[rows] for rows in members])
        for rows, (orbits, estimate) in zip(members, estimates, strict=True):
            _score_gauges(Scorer.of(orbits, _compact(estimate)), forms, rows, scores, errors)
        return len(members)

    count = len(classes.members)
    step = int(np.clip(_SECONDS_PER_BLOCK / adjudicator.seconds_per_class, 1, MAX_CLASSES_AT_ONCE))
    with task(title, count) as advance:
        for done in run_blocks(fill, (slice(start, start + step) for start in range(0, count, step)), workers):
            advance(done)
    return count


def _compact(estimate: OrbitEstimate) -> OrbitEstimate:
    """The same covariance from no more columns than orbits, which is quicker for each of a class's many members."""
    orbits, columns = estimate.deviations.shape
    if columns <= orbits:
        return estimate
    triangle = np.asarray(np.linalg.qr(estimate.deviations.T, mode="r"))
    return estimate._replace(deviations=np.ascontiguousarray(triangle.T))


@kernel
def _score_gauges(scorer: Scorer, forms: _Forms, rows: Array, scores: Array, errors: Array) -> None:
    """Visit each form's gauges in Gray-code order, one spin flip apart. Grey, green and purple are digits 0, 1, 2."""
    for row in rows:
        couplings, gauge = forms.couplings[row], forms.gauges[row]
        index = 0
        for edge in range(len(couplings)):
            index += forms.place_values[edge] * ((couplings[edge] != 0) + (couplings[edge] > 0))
        for visit in range(1 << forms.flippable_counts[row]):
            if visit:
                vertex = forms.flippable[row, trailing_zeros(np.uint64(visit))]
                gauge[forms.group[forms.maps[row], vertex]] *= -1
                for edge in range(len(couplings)):
                    change = forms.incidence[vertex, edge] * couplings[edge]
                    index -= change * forms.place_values[edge]
                    couplings[edge] -= 2 * change
            scores[index], errors[index] = score_member(scorer, gauge, forms.owners[row, 0], forms.owners[row, 1])
