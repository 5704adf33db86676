"""The likelihood of counted results whose logits are linear in the parameters, with its maximum and its limits."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import TangledSearchError

_GRADIENT_TOLERANCE = 1e-5  # In games.
_LIMIT_TOLERANCE = 1e-6  # In standard errors.
_MAX_STEPS = 1000
_CONE_TOLERANCE = 1e-7


@dataclass(frozen=True)
class Likelihood:
    """A seating is a pairing with one of its two agents in the first seat."""

    design: Array  # [seatings, results, parameters]: the logit of each result.
    counts: Array  # [seatings, results]
    precision: Array  # [parameters, parameters]: of a normal distribution that some of the parameters follow, or 0.

    def logits(self, parameters: Array) -> Array:
        return (self.design.reshape(-1, len(parameters)) @ parameters).reshape(self.counts.shape)

    def log_chances(self, parameters: Array) -> Array:
        logits = self.logits(parameters)
        return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)

    def loss(self, parameters: Array) -> tuple[float, Array]:
        """The log-likelihood negated, and the gradient of that."""
        log_chances, pull = self.log_chances(parameters), self.precision @ parameters
        excess = self._games * np.exp(log_chances) - self.counts
        gradient = excess.ravel() @ self.design.reshape(-1, len(parameters)) + pull
        return float(parameters @ pull / 2 - np.vdot(self.counts, log_chances)), gradient

    def information(self, parameters: Array) -> Array:
        """The Hessian of the loss."""
        scores = self._scores(parameters)
        return scores.T @ scores + self.precision

    def maximum(self, start: Array) -> Array:
        """If the maximum lies at infinity, this is a point so far towards it that it is as likely."""
        from scipy.optimize import minimize

        options = {"gtol": _GRADIENT_TOLERANCE}
        return minimize(self.loss, start, jac=True, hess=self.information, method="trust-exact", options=options).x

    def plus(self, counts: Array) -> "Likelihood":
        return replace(self, counts=self.counts + counts)

    def firth(self) -> tuple[Array, Array]:
        """Firth's (1993) estimate, which is always finite, and the extra counts that make it the plain maximum.

        It maximises the log-likelihood plus half the log-determinant of the information. The extra counts sum to half
        a game for each parameter, and fall on a pairing only as far as the estimate depends on it.
        """
        from scipy.optimize import minimize

        def penalty(parameters: Array) -> tuple[float, Array]:
            orthonormal, triangle = np.linalg.qr(self._scores(parameters))
            leverages = (orthonormal**2).sum(axis=1).reshape(self.counts.shape)
            return float(np.log(np.abs(triangle.diagonal())).sum()), leverages / 2

        def loss(parameters: Array) -> tuple[float, Array]:
            value, extra = penalty(parameters)
            return self.loss(parameters)[0] - value, self.plus(extra).loss(parameters)[1]

        def curvature(parameters: Array) -> Array:
            return self.plus(penalty(parameters)[1]).information(parameters)

        start, options = np.zeros(len(self.precision)), {"gtol": _GRADIENT_TOLERANCE}
        best = minimize(loss, start, jac=True, hess=curvature, method="trust-exact", options=options).x
        return best, penalty(best)[1]

    @cached_property
    def _games(self) -> Array:
        return self.counts.sum(axis=1, keepdims=True)

    def _scores(self, parameters: Array) -> Array:
        """[seatings × results, parameters]: each result's gradient, times the root of its expected count."""
        chances = np.exp(self.log_chances(parameters))
        centred = self.design - chances[:, None] @ self.design
        return (np.sqrt(self._games * chances)[..., None] * centred).reshape(-1, len(parameters))


class Profile:
    """Profile-likelihood limits. `centre` is near the maximum, and the columns of `steps` are its standard errors."""

    def __init__(self, likelihood: Likelihood, centre: Array, steps: Array) -> None:
        self._likelihood, self._centre, self._steps = likelihood, centre, steps
        self._least = likelihood.loss(likelihood.maximum(centre))[0]

    def upper_limit(self, contrast: Array, reach: float) -> float:
        """The most that `contrast @ parameters` can be while the log-likelihood falls by `reach`² / 2 at most."""
        from scipy.optimize import minimize

        slope = contrast @ self._steps
        slope /= np.linalg.norm(slope)

        def slack(step: Array) -> float:
            return reach / 2 - (self._likelihood.loss(self._centre + self._steps @ step)[0] - self._least) / reach

        def slack_gradient(step: Array) -> Array:
            return -self._likelihood.loss(self._centre + self._steps @ step)[1] @ self._steps / reach

        found = minimize(
            lambda step: (-slope @ step, -slope),
            reach * slope,
            jac=True,
            method="SLSQP",
            constraints={"type": "ineq", "fun": slack, "jac": slack_gradient},
            options={"ftol": _LIMIT_TOLERANCE, "maxiter": _MAX_STEPS},
        )
        if not math.isclose(slack(found.x), 0, abs_tol=math.sqrt(_LIMIT_TOLERANCE)):
            raise TangledSearchError(f"The limit of a rating could not be found: {found.message}.")
        return float(contrast @ (self._centre + self._steps @ found.x))


class Separation:
    """Which ratings the games leave without a limit.

    Some results, such as a clean sweep, are explained ever better as a rating runs off to infinity. Statisticians call
    this separation (Albert and Anderson, 1984). It happens along a direction in which no result that was seen loses
    ground to another result of the same game. Such directions form a cone, so a linear program finds whether one
    raises a rating.
    """

    def __init__(self, logits: Array, seen: Array) -> None:
        """`logits` is [seatings, results, parameters], and `seen` is bool [seatings, results]."""
        self._logits, self._seen = logits, seen

    def is_unbounded(self, contrast: Array) -> bool:
        """Whether the games set no upper limit on `contrast @ parameters`."""
        directions, constraints = self._cone
        if np.abs(gains := contrast @ directions).max(initial=0) < _CONE_TOLERANCE:
            return False
        from scipy.optimize import linprog

        return bool(linprog(-gains, constraints, np.zeros(len(constraints)), bounds=(-1, 1)).fun < -_CONE_TOLERANCE)

    @cached_property
    def _cone(self) -> tuple[Array, Array]:
        """A basis of the directions that keep the odds between the results seen, and the constraints on those.

        The shapes are [parameters, directions] and [constraints, directions]. No constraint's value may exceed 0.
        """
        reference = self._logits[np.arange(len(self._seen)), self._seen.argmax(axis=1)]
        gaps = self._logits - reference[:, None]
        values, vectors = np.linalg.eigh(gaps[self._seen].T @ gaps[self._seen])
        directions = vectors[:, values < _CONE_TOLERANCE]
        return directions, gaps[~self._seen] @ directions
