"""Which ratings the games leave without a limit.

Some results, such as a clean sweep, are explained ever better as a rating runs off to infinity. Statisticians call this
separation (Albert and Anderson, 1984). It happens along a direction in which no result that was seen loses ground to
another result of the same game. Such directions form a cone, so a linear program finds whether one raises a rating.
"""

from functools import cached_property

import numpy as np

from tangled_search.core.arrays import Array

_TOLERANCE = 1e-7


class Separation:
    def __init__(self, logits: Array, seen: Array) -> None:
        """`logits` is [seatings, results, parameters], and `seen` is bool [seatings, results]."""
        self._logits, self._seen = logits, seen

    def is_unbounded(self, contrast: Array) -> bool:
        """Whether the games set no upper limit on `contrast @ parameters`."""
        directions, constraints = self._cone
        if np.abs(gains := contrast @ directions).max(initial=0) < _TOLERANCE:
            return False
        from scipy.optimize import linprog

        return bool(linprog(-gains, constraints, np.zeros(len(constraints)), bounds=(-1, 1)).fun < -_TOLERANCE)

    @cached_property
    def _cone(self) -> tuple[Array, Array]:
        """A basis of the directions that keep the odds between the results seen, and the constraints on those.

        The shapes are [parameters, directions] and [constraints, directions]. No constraint's value may exceed 0.
        """
        reference = self._logits[np.arange(len(self._seen)), self._seen.argmax(axis=1)]
        gaps = self._logits - reference[:, None]
        values, vectors = np.linalg.eigh(gaps[self._seen].T @ gaps[self._seen])
        directions = vectors[:, values < _TOLERANCE]
        return directions, gaps[~self._seen] @ directions
