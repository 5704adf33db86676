"""Ratings of a whole pool, fitted at once in Davidson's (1970) model with an advantage for the first move.

With γ = 10^((first's rating - second's + advantage) / 400), a win, a draw and a loss have the odds γ : ν√γ : 1.
The parameters are the ratings but the anchor's and the advantage, in units of ln γ, and ln ν if any game was drawn.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.stats.estimates import Estimate
from tangled_search.stats.intervals import Z_95, student_95
from tangled_search.stats.likelihood import Likelihood, Profile, Separation
from tangled_search.stats.records import Games, distinct_rows

SCALE = "davidson"
SCALE_IN_WORDS = "400 points are ten wins to each loss"

_POINTS = 400 / math.log(10)  # In one unit of ln γ.
# Maximum likelihood overstates a lead that rests on few upsets, and Firth's whole penalty usually understates it.
# Half of the penalty keeps the median close both for one lopsided pairing and along a ladder of many.
_FIRTH_SHARE = 0.5
_SEED_SPREADS = (5.0, 1000.0)  # In Elo: the range in which the standard deviation between seeds is sought.
_CHECKPOINT_CORRELATION = 0.8  # Between the luck of two checkpoints of one training.
_LEAST_SHARE = 0.001  # Of a game. A smaller fractional loss would set a limit only at hundreds of thousands of points.
_FALSE_ALARMS = 0.01  # The chance that a pool which does fit has any pairing called a misfit.
_LEAST_GAP = 2.0  # In games. Below it, the normal approximation says nothing.


class Pairs(NamedTuple):
    """A pool's samples. One sample is a distinct pair of games from one opening.

    Pairing number p has the seatings 2p and 2p + 1. Its first agent has the first seat in the former.
    """

    pairings: Array  # int [pairings, 2]: the agents.
    signs: Array  # [results]: 1 for a win of the first seat, -1 for its loss, and then 0 if any game was drawn.
    pairing: Array  # int [pairs]: each pair's pairing, by its number.
    outcomes: Array  # [pairs, 2, results]: each game's share of each result.
    weights: Array  # [pairs]
    replicates: Array  # int [pairs]

    @staticmethod
    def of(games: Games) -> "Pairs":
        rows, counts = distinct_rows(np.column_stack([games.players[::2], games.pair_lines]))
        pairings, pairing = np.unique(games.players[::2][rows], axis=0, return_inverse=True)
        pairing, results = pairing.ravel(), games.results.reshape(-1, 2)[rows]
        # A pairing's weights sum to its effective number of samples, so that playing every pair again changes nothing.
        weights = counts * (np.bincount(pairing, counts) / np.bincount(pairing, counts**2))[pairing]
        has_draws = (results == 0).any() and np.isin(results, (-1, 0, 1)).all()
        signs = np.array([1.0, -1.0, 0.0] if has_draws else [1.0, -1.0])
        outcomes = 1.0 * (results[..., None] == signs) if has_draws else (1 + results[..., None] * signs) / 2
        return Pairs(pairings, signs, pairing, outcomes, weights, games.replicates[::2][rows])

    @property
    def has_draws(self) -> bool:
        return 0 in self.signs

    @property
    def seatings(self) -> Array:
        """int [seatings, seats]: the agents."""
        return np.stack([self.pairings, self.pairings[:, ::-1]], axis=1).reshape(-1, 2)

    @property
    def totals(self) -> Array:
        """[seatings, results]"""
        totals = np.zeros((len(self.pairings), 2, len(self.signs)))
        np.add.at(totals, self.pairing, self.weights[:, None, None] * self.outcomes)
        return totals.reshape(-1, len(self.signs))

    def influences(self, effects: Array, chances: Array) -> tuple[Array, Array]:
        """How far each pair moved a figure, and the variance that this would have if its games were independent.

        Both arguments are [seatings, results]: how far one such result moves the figure, and its chance.
        """
        own = effects.reshape(len(self.pairings), 2, -1)[self.pairing]
        variances = (chances * effects**2).reshape(len(self.pairings), -1).sum(axis=1)
        return self.weights * (self.outcomes * own).sum(axis=(1, 2)), self.weights**2 * variances[self.pairing]


class Fit:
    """`places` is int [seeds, learners, checkpoints], for agents that differ only in the seed of their training.

    Their ratings are taken to scatter normally about a mean, so that a seed which never lost still counts towards it.
    """

    def __init__(self, games: Games, agent_count: int, anchor: int, places: Array | None = None) -> None:
        self._pairs = pairs = Pairs.of(games)
        _require_connected(pairs.pairings, agent_count)
        # Row i of this holds the weights that give agent i's rating from the parameters. The advantage's comes next.
        self._rows = rows = np.delete(np.eye(agent_count + 1 + pairs.has_draws), anchor, axis=1)
        first, second = pairs.seatings.T
        design = pairs.signs[:, None] / 2 * (rows[first] - rows[second] + rows[agent_count])[:, None]
        design[:, pairs.signs == 0, -1] = 1
        plain = Likelihood(design, pairs.totals, np.zeros((rows.shape[1],) * 2))

        places = np.zeros((1, 0, 0), np.int64) if places is None else places
        merged = np.arange(len(rows))
        merged[places] = places[0]
        # [parameters, merged parameters]: from those of a pool in which all seeds are equally strong.
        self._tied = tied = rows.T @ (merged[:, None] == np.setdiff1d(merged, anchor))
        self._separation = Separation(design @ tied, plain.counts > _LEAST_SHARE)
        start, extra = Likelihood(design @ tied, plain.counts, np.zeros((tied.shape[1],) * 2)).firth()
        if len(places) > 1:
            precision = _seed_precision(plain.plus(_FIRTH_SHARE * extra), tied @ start, rows[places])
            plain = replace(plain, precision=precision)
        self._plain, self._firth, self._extra = plain, plain.plus(extra), _FIRTH_SHARE * extra
        self._fitted = plain.plus(self._extra)
        self._best = self._fitted.maximum(tied @ start)
        self._covariance = np.linalg.inv(self._fitted.information(self._best))
        self._chances = np.exp(plain.log_chances(self._best))

        seed_of = np.full(agent_count, -1)
        seed_of[places] = np.arange(len(places))[:, None, None]
        self._seeds = seed_of[pairs.pairings].max(axis=1)[pairs.pairing]  # Each pair's, or -1 between fixed opponents.
        # float64 [agents]: this orders the agents. It is finite even where `lead` says that there is no estimate.
        self.strengths = _POINTS * rows[:agent_count] @ self._best
        nu = math.exp(self._best[-1])
        self.draw_rate = nu / (2 + nu) if pairs.has_draws else None  # Between equal players, with no advantage.

    def lead(self, agents: Sequence[int], others: Sequence[int]) -> Estimate:
        """The lead of `agents[seed]` over `others[seed]`. For several seeds it is the mean of all possible seeds."""
        return self._estimate(self._rows[list(agents)] - self._rows[list(others)])

    def advantage(self) -> Estimate:
        return self._estimate(self._rows[[len(self.strengths)]])

    def bare_lead(self, agent: int, other: int) -> float | None:
        """A lead without its interval, or None if it has no finite estimate."""
        contrast = self._rows[agent] - self._rows[other]
        is_finite = self._has_upper_limit(contrast) and self._has_upper_limit(-contrast)
        return float(_POINTS * contrast @ self._best) if is_finite else None

    def confidence(self, agent: int, other: int) -> float:
        """The confidence that `agent` is stronger than `other`, by the normal approximation."""
        contrast = self._rows[agent] - self._rows[other]
        dispersion, between = self._errors(contrast[None])
        variance = dispersion * contrast @ self._covariance @ contrast + between
        return NormalDist().cdf(float(contrast @ self._best) / math.sqrt(variance))

    @cached_property
    def misfits(self) -> dict[tuple[int, int], float]:
        """The pairings that contradict the ratings, with the first agent's expected score in each.

        Their wins less losses are further from the fit than chance allows, by Bonferroni's bound.
        """
        pairs, fitted, misfits = self._pairs, self._fitted, {}
        limit = NormalDist().inv_cdf(1 - _FALSE_ALARMS / 2 / len(pairs.pairings))
        signs = np.tile([pairs.signs, -pairs.signs], (len(pairs.pairings), 1))  # For each pairing's first agent.
        means = (self._chances * signs).sum(axis=1, keepdims=True)
        gaps = (fitted.counts * (signs - means)).reshape(len(pairs.pairings), -1).sum(axis=1)
        slopes = fitted.counts.sum(axis=1, keepdims=True) * self._chances * (signs - means)
        for number in np.flatnonzero(np.abs(gaps) > _LEAST_GAP).tolist():
            own = slice(2 * number, 2 * number + 2)
            # The fit follows a pairing's own luck, which leaves its gap less room to vary.
            effects = -fitted.logits(self._covariance @ np.tensordot(slopes[own], fitted.design[own], 2))
            effects[own] += signs[own]
            seen, expected = pairs.influences(self._centred(effects), self._chances)
            if abs(gaps[number]) > limit * math.sqrt(max(seen @ seen, expected.sum())):
                first, second = pairs.pairings[number].tolist()
                misfits[first, second] = float(1 + means[own].mean()) / 2
        return misfits

    def _estimate(self, contrasts: Array) -> Estimate:
        """`contrasts` is [seeds, parameters]. A limit is a value that both profile likelihoods reject."""
        if not (contrast := contrasts.mean(axis=0)).any():
            return Estimate(0.0, 0.0, 0.0)
        dispersion, between = self._errors(contrasts)

        def upper_limit(contrast: Array) -> float:
            if not self._has_upper_limit(contrast):
                return math.inf
            value = float(contrast @ self._best)
            limit = max(profile.upper_limit(contrast, Z_95 * math.sqrt(dispersion)) for profile in self._profiles)
            return _POINTS * (value + math.hypot(limit - value, Z_95 * math.sqrt(between)))

        low, high = -upper_limit(-contrast), upper_limit(contrast)
        return Estimate(float(_POINTS * contrast @ self._best) if math.isfinite(high - low) else math.nan, low, high)

    def _errors(self, contrasts: Array) -> tuple[float, float]:
        """The games' variance as a multiple of the model's, and the variance that seeds or instances add to it.

        The first is a sandwich estimate, whose sample is a pair of games. The second is widened to give Student's t.
        """
        effects = self._centred(self._fitted.logits(self._covariance @ contrasts.mean(axis=0)))
        seen, expected = self._pairs.influences(effects, self._chances)
        dispersion = (seen @ seen + np.vdot(self._extra, effects**2)) / expected.sum()
        # Few pairs can agree by luck, so z² more are taken to vary as the model says.
        samples = expected.sum() ** 2 / (expected @ expected)
        dispersion = float(samples * dispersion + Z_95**2) / (samples + Z_95**2)

        groups = self._seeds if len(contrasts) > 1 else self._pairs.replicates
        if (count := int(groups.max()) + 1) < 2:
            return dispersion, 0.0
        shifts = np.bincount(groups[groups >= 0], seen[groups >= 0]) + contrasts @ self._best / count
        spread = count * shifts.var(ddof=1) * (student_95(count) / Z_95) ** 2
        return dispersion, max(spread - dispersion * expected[groups >= 0].sum(), 0.0)

    def _centred(self, effects: Array) -> Array:
        return effects - (self._chances * effects).sum(axis=1, keepdims=True)

    def _has_upper_limit(self, contrast: Array) -> bool:
        return not self._separation.is_unbounded(contrast @ self._tied)

    @cached_property
    def _profiles(self) -> list[Profile]:
        """After few upsets, the plain likelihood's limit is too tight on the near side, and Firth's on the far side."""
        steps = np.linalg.cholesky(self._covariance)
        return [Profile(likelihood, self._best, steps) for likelihood in (self._plain, self._firth)]


def _require_connected(pairings: Array, agent_count: int) -> None:
    from scipy.sparse.csgraph import connected_components

    met = np.zeros((agent_count, agent_count))
    met[tuple(pairings.T)] = 1
    if connected_components(met, directed=False)[0] > 1:
        raise InputError("The agents fall into groups that never met, so they cannot be rated on one scale.")


def _seed_precision(likelihood: Likelihood, start: Array, ratings: Array) -> Array:
    """The precision of the seeds' departures from their mean that makes the games likeliest, by Laplace's method.

    `ratings` is [seeds, learners, checkpoints, parameters].
    """
    from scipy.optimize import minimize_scalar

    seeds, learners, checkpoints, size = ratings.shape
    departures = ratings - ratings.mean(axis=0)
    correlations = _CHECKPOINT_CORRELATION + (1 - _CHECKPOINT_CORRELATION) * np.eye(checkpoints)
    unit = departures.reshape(-1, size).T @ np.linalg.solve(correlations, departures).reshape(-1, size)

    best = start.copy()  # Each fit starts from the last.

    def precision(log_spread: float) -> Array:
        return unit * (_POINTS / math.exp(log_spread)) ** 2

    def loss(log_spread: float) -> float:
        model = replace(likelihood, precision=precision(log_spread))
        best[:] = model.maximum(best)
        volume = np.linalg.slogdet(model.information(best))[1] / 2
        return float(model.loss(best)[0] + volume + (seeds - 1) * learners * checkpoints * log_spread)

    return precision(minimize_scalar(loss, bounds=np.log(_SEED_SPREADS), options={"xatol": 0.4}).x)
