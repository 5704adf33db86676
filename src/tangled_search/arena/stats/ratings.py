"""Ratings of a whole pool, fitted at once in Davidson's (1970) model with an advantage for the first move.

With γ = 10^((first's rating - second's + advantage) / 400), a win, a draw and a loss have the odds γ : ν√γ : 1.
"""

import math
from collections.abc import Iterator
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from tangled_search.arena.stats.estimates import Estimate, Limits
from tangled_search.arena.stats.intervals import Z_95, student_95
from tangled_search.arena.stats.records import Games, distinct_rows
from tangled_search.arena.stats.separation import Separation
from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError

SCALE = "davidson"
SCALE_IN_WORDS = "400 points are ten wins to each loss"

_POINTS = 400 / math.log(10)  # In one unit of ln γ.
# The prior is one imagined game in each pairing, spread evenly over both seats and the three results.
_PRIOR = 1 / 6
# [win, draw, loss] by [ln γ, ln ν]: the logits of a game.
_LOGITS = np.array([[0.5, 0.0], [0.0, 1.0], [-0.5, 0.0]])
_MAX_STEPS = 200
_FALSE_ALARMS = 0.01  # The chance that a pool which does fit has any pairing called a misfit.
_LEAST_GAP = 2.0  # In games. Below it, the normal approximation says nothing.
_LEAD = np.array([1.0, 0.0, -1.0, -1.0, 0.0, 1.0])  # [seatings × results]: the result of a pairing's first agent.


class Fit(NamedTuple):
    elo: Array  # float64 [agents]; the anchor's is 0.
    covariance: Array  # float64 [agents, agents]
    capped: Array  # bool [agents]: only the prior keeps the rating finite.
    advantage: float
    advantage_interval: tuple[float, float]
    draw_rate: float  # Between equal players, with no advantage.
    misfits: dict[tuple[int, int], float]  # The pairings that contradict the ratings, with their expected scores.
    separation: Separation  # Its parameters are the ratings, the advantage and ln ν.

    def interval(self, agent: int) -> tuple[float, float]:
        return _around(float(self.elo[agent]), self.covariance[agent, agent])

    def mean_lead(self, agents: list[int], others: list[int]) -> tuple[float, tuple[float, float]]:
        """The mean lead of `agents[seed]` over `others[seed]`, with its interval.

        The interval includes whatever spread between seeds the games' own error does not explain.
        """
        contrasts = np.eye(len(self.elo))[agents] - np.eye(len(self.elo))[others]
        leads, covariance, seeds = contrasts @ self.elo, contrasts @ self.covariance @ contrasts.T, len(agents)
        variance = covariance.mean()
        if seeds > 1:
            noise = (covariance.trace() - seeds * variance) / (seeds - 1)  # What games alone add to that spread.
            variance += max(leads.var(ddof=1) * (student_95(seeds) / Z_95) ** 2 - noise, 0) / seeds
        return float(leads.mean()), _around(float(leads.mean()), variance)

    def lead(self, agents: list[int], others: list[int]) -> Estimate:
        """`mean_lead`, without the limits that come from the prior alone."""
        size = len(self.elo) + 2
        value, interval = self.mean_lead(agents, others)
        contrast = np.bincount(agents, minlength=size) - np.bincount(others, minlength=size)
        return Estimate.within(value, self._limits(contrast, interval))

    def advantage_limits(self) -> Limits:
        return self._limits(np.eye(len(self.elo) + 2)[-2], self.advantage_interval)

    def _limits(self, contrast: Array, interval: tuple[float, float]) -> Limits:
        is_unbounded, (low, high) = self.separation.is_unbounded, interval
        return None if is_unbounded(-contrast) else low, None if is_unbounded(contrast) else high

    def confidence(self, agent: int, other: int) -> float:
        """The confidence that `agent` is stronger than `other`, by the normal approximation."""
        variance = self.covariance[agent, agent] + self.covariance[other, other] - 2 * self.covariance[agent, other]
        return (1 + math.erf((self.elo[agent] - self.elo[other]) / math.sqrt(2 * variance))) / 2


class _Pairing(NamedTuple):
    design: Array  # [seatings, 2, parameters]: ln γ and ln ν from the parameters.
    outcomes: Array  # [distinct pairs, seatings, 3]: the first seat's shares of a win, a draw and a loss.
    weights: Array  # [distinct pairs]
    instances: Array  # [distinct pairs]

    @property
    def totals(self) -> Array:
        return np.tensordot(self.weights, self.outcomes, 1) + _PRIOR

    def log_chances(self, parameters: Array) -> Array:
        logits = self.design @ parameters @ _LOGITS.T
        return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)

    @property
    def logits(self) -> Array:
        """[seatings × results, parameters]"""
        return (_LOGITS @ self.design).reshape(6, -1)

    def residuals(self, parameters: Array) -> Array:
        """[distinct pairs, seatings × results]"""
        return self.weights[:, None] * (self.outcomes - np.exp(self.log_chances(parameters))).reshape(-1, 6)

    def scatter(self, parameters: Array) -> Array:
        """The variance of the summed residuals. The prior's games count too, so that it is never 0."""
        real = self.residuals(parameters)
        imagined = np.eye(6) - np.kron(np.eye(2), np.ones((3, 3))) * np.exp(self.log_chances(parameters)).ravel()
        return real.T @ real + _PRIOR * imagined.T @ imagined


def fit_ratings(games: Games, agent_count: int, anchor: int) -> Fit:
    """The errors are a sandwich estimate, whose sample is a distinct pair of games from one opening."""
    by_pairing = games.by_pairing()
    met, scored_against = np.zeros((2, agent_count, agent_count), np.bool_)
    for (first, second), played in by_pairing.items():
        results = played.results_for(first)
        met[first, second] = met[second, first] = True
        scored_against[first, second], scored_against[second, first] = (results > -1).any(), (results < 1).any()
    if not _reachable(met)[anchor].all():
        raise InputError("The agents fall into groups that never met, so they cannot be rated on one scale.")
    reach = _reachable(scored_against)
    capped = ~(reach[anchor] & reach[:, anchor]) | ~scored_against.any(axis=0) | ~scored_against.any(axis=1)

    fractional = not np.isin(games.results, (-1, 0, 1)).all()
    free = np.arange(agent_count + 2) != anchor  # The ratings, then the advantage, then ln ν.
    pairings = [_pairing(pair, played, free, fractional) for pair, played in by_pairing.items()]
    parameters, covariance = np.zeros(len(free)), np.zeros((len(free), len(free)))
    parameters[free] = best = _maximise(pairings)
    bread = np.linalg.inv(_derivatives(pairings, best)[1])
    scatter = sum(pairing.logits.T @ pairing.scatter(best) @ pairing.logits for pairing in pairings)
    sandwich = bread @ scatter @ bread
    misfits = dict(_misfits(dict(zip(by_pairing, pairings, strict=True)), best, bread, sandwich))
    if games.instances.any():
        sandwich = _at_least(sandwich, bread @ _instance_scatter(pairings, best, games.instances.max() + 1) @ bread)
    covariance[np.ix_(free, free)] = _POINTS**2 * sandwich
    advantage, nu = float(_POINTS * parameters[-2]), math.exp(parameters[-1])
    interval = _around(advantage, covariance[-2, -2])
    logits = np.concatenate([_LOGITS @ _design(pair, len(free)) for pair in by_pairing])
    separation = Separation(logits, np.concatenate([pairing.outcomes.any(axis=0) for pairing in pairings]))
    ratings, rating_covariance = _POINTS * parameters[:-2], covariance[:-2, :-2]
    return Fit(ratings, rating_covariance, capped, advantage, interval, nu / (2 + nu), misfits, separation)


def _around(value: float, variance: float) -> tuple[float, float]:
    reach = Z_95 * math.sqrt(variance)
    return value - reach, value + reach


def _reachable(edges: Array) -> Array:
    reach = edges | np.eye(len(edges), dtype=np.bool_)
    for _ in range(len(edges).bit_length()):
        reach = reach @ reach
    return reach


def _design(pair: tuple[int, int], parameter_count: int) -> Array:
    """[seatings, 2, parameters]: ln γ and ln ν as linear functions of the ratings, the advantage and ln ν."""
    design = np.zeros((2, 2, parameter_count))
    design[:, 0, pair[0]], design[:, 0, pair[1]] = (1, -1), (-1, 1)
    design[:, 0, -2] = design[:, 1, -1] = 1
    return design


def _pairing(pair: tuple[int, int], games: Games, free: Array, fractional: bool) -> _Pairing:
    design = _design(pair, len(free))
    rows, counts = distinct_rows(games.pair_lines)
    results = games.results.reshape(-1, 2)[rows]
    shares = (
        ((1 + results) / 2, 0 * results, (1 - results) / 2) if fractional else (results > 0, results == 0, results < 0)
    )
    # The weights sum to the effective number of samples, so that playing every pair again changes nothing.
    weights = counts * (counts.sum() / (counts @ counts))
    return _Pairing(
        design[:, :, free], np.stack(shares, axis=2).astype(np.float64), weights, games.instances[::2][rows]
    )


def _derivatives(pairings: list[_Pairing], parameters: Array) -> tuple[Array, Array]:
    """The gradient of the log-likelihood, and its Hessian negated."""
    gradient, curvature = np.zeros(len(parameters)), np.zeros((len(parameters), len(parameters)))
    for pairing in pairings:
        for design, totals, chances in zip(
            pairing.design, pairing.totals, np.exp(pairing.log_chances(parameters)), strict=True
        ):
            logits = _LOGITS @ design
            gradient += (totals - totals.sum() * chances) @ logits
            curvature += totals.sum() * logits.T @ (np.diag(chances) - np.outer(chances, chances)) @ logits
    return gradient, curvature


def _maximise(pairings: list[_Pairing]) -> Array:
    """Newton's method on a concave function, with each step halved until it does no harm."""

    def likelihood(parameters: Array) -> float:
        return sum(float((pairing.totals * pairing.log_chances(parameters)).sum()) for pairing in pairings)

    parameters = np.zeros(pairings[0].design.shape[2])
    for _ in range(_MAX_STEPS):
        gradient, curvature = _derivatives(pairings, parameters)
        step, floor = np.linalg.solve(curvature, gradient), likelihood(parameters) * (1 + 1e-12)
        while likelihood(parameters + step) < floor:
            step /= 2
        parameters = parameters + step
        if np.abs(step).max() < 1e-7:
            break
    return parameters


def _instance_scatter(pairings: list[_Pairing], parameters: Array, count: int) -> Array:
    """The variance of the gradient, with each instance as one sample. It is widened to give Student's interval."""
    gradients = np.zeros((count, len(parameters)))
    for pairing in pairings:
        np.add.at(gradients, pairing.instances, pairing.residuals(parameters) @ pairing.logits)
    return count * np.cov(gradients.T) * (student_95(count) / Z_95) ** 2


def _at_least(covariance: Array, other: Array) -> Array:
    """A covariance that is no narrower than either, in any direction."""
    values, vectors = np.linalg.eigh(other - covariance)
    return covariance + (vectors * np.maximum(values, 0)) @ vectors.T


def _misfits(
    pairings: dict[tuple[int, int], _Pairing], parameters: Array, bread: Array, sandwich: Array
) -> Iterator[tuple[tuple[int, int], float]]:
    """The pairings whose wins less losses are further from the fit than chance allows, by Bonferroni's bound."""
    limit = NormalDist().inv_cdf(1 - _FALSE_ALARMS / 2 / len(pairings))
    for pair, pairing in pairings.items():
        chances = np.exp(pairing.log_chances(parameters))
        expected = pairing.totals.sum(axis=1, keepdims=True) * chances
        gap = float((pairing.totals - expected).ravel() @ _LEAD)
        # The fit follows a pairing's own luck, which leaves its gap less room to vary.
        lead = _LEAD.reshape(2, 3)
        slope = (expected * (lead - (chances * lead).sum(axis=1, keepdims=True))).ravel() @ pairing.logits
        scatter = pairing.scatter(parameters)
        alone = _LEAD @ scatter @ _LEAD
        variance = alone - 2 * slope @ bread @ pairing.logits.T @ scatter @ _LEAD + slope @ sandwich @ slope
        if abs(gap) > max(limit * math.sqrt(max(variance, 0)), _LEAST_GAP):
            yield pair, float(1 + chances.ravel() @ _LEAD / 2) / 2
