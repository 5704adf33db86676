"""The generalised sequential probability ratio test on pairs of games, as Fishtest uses it."""

import math
from collections import Counter
from dataclasses import asdict, dataclass
from typing import Literal

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.defaults import SPRT_ELO0, SPRT_ELO1, SPRT_ERROR_RATE
from tangled_search.core.errors import InputError
from tangled_search.stats.intervals import expected_score
from tangled_search.stats.records import Games

PAIR_SCORES = np.linspace(0, 1, 5)

_EMPTY_BIN = 0.001
_MAX_ELO = 1000
_LEAST_RISK = 1e-300  # Below this the test's bounds overflow.
# A fractional score is shared between its two neighbours on this grid, which holds the five ordinary ones.
_GRID = np.linspace(0, 1, 41)
_BISECTIONS = 45


@dataclass(frozen=True, kw_only=True)
class Sprt:
    """H0: the first agent leads by `elo0` on the logistic scale. H1: by `elo1`."""

    elo0: float = SPRT_ELO0
    elo1: float = SPRT_ELO1
    alpha: float = SPRT_ERROR_RATE  # The chance of accepting H1 when H0 holds.
    beta: float = SPRT_ERROR_RATE  # The chance of accepting H0 when H1 holds.

    def __post_init__(self) -> None:
        if not -_MAX_ELO <= self.elo0 < self.elo1 <= _MAX_ELO:
            raise InputError(f"elo0 must be below elo1, and both within ±{_MAX_ELO}, not {self.elo0} and {self.elo1}.")
        if not (_LEAST_RISK <= self.alpha < 0.5 and _LEAST_RISK <= self.beta < 0.5):
            raise InputError(
                f"alpha and beta must lie between {_LEAST_RISK} and 0.5, not {self.alpha} and {self.beta}."
            )


@dataclass(frozen=True, kw_only=True)
class SprtResult(Sprt):
    accepted: Literal["H0", "H1"] | None  # None if the games ran out first.
    llr: float
    bounds: tuple[float, float]
    distinct_pairs: int


def log_likelihood_ratios(counts: Array, scores: Array, elo0: float, elo1: float) -> Array:
    """One ratio for each row of `counts`, [samples, scores]. The counts at the scores 0 and 1 must not be 0."""
    return _log_tilt(counts, scores, elo0) - _log_tilt(counts, scores, elo1)


def _log_tilt(counts: Array, scores: Array, elo: float) -> Array:
    """How much less likely the counts become under the best distribution whose mean is `elo`'s expected score."""
    gaps = scores - expected_score(elo)
    low, high = np.full((len(counts), 1), -1 / gaps.max()), np.full((len(counts), 1), -1 / gaps.min())
    for _ in range(_BISECTIONS):
        tilt = (low + high) / 2
        too_low = (counts / (1 + tilt * gaps)) @ gaps[:, None] > 0
        low, high = np.where(too_low, tilt, low), np.where(too_low, high, tilt)
    return (counts * np.log1p(tilt * gaps)).sum(axis=1)


class SequentialTest:
    """The test is applied after every pair, in the openings' order, so blocks and workers cannot change its stop."""

    def __init__(self, settings: Sprt) -> None:
        self._settings = settings
        alpha, beta = settings.alpha, settings.beta
        self._bounds = math.log(beta / (1 - alpha)), math.log((1 - beta) / alpha)
        self._counts = np.zeros(len(_GRID))
        self._seen: Counter[bytes] = Counter()
        self._squares = 0  # The sum of the squared counts in `_seen`, which gives the effective number of pairs.
        self._llr = 0.0

    @property
    def decided(self) -> bool:
        return not self._bounds[0] < self._llr < self._bounds[1]

    def add(self, games: Games) -> int:
        """Take agent 0's next pairs, and return how many were needed.

        As in the Elo, every pair counts towards the mean score, but repeated pairs add no weight to the evidence.
        """
        if self.decided:
            return 0
        keys = [line.tobytes() for line in games.pair_lines]
        squares, new = np.empty(len(keys)), Counter[bytes]()
        for row, key in enumerate(keys):
            squares[row] = 2 * (self._seen[key] + new[key]) + 1
            new[key] += 1
        squares = self._squares + squares.cumsum()
        shares = np.maximum(1 - (len(_GRID) - 1) * np.abs(games.pair_scores(0)[:, None] - _GRID), 0).round(9)
        counts = self._counts + shares.cumsum(axis=0)
        weighed = counts * ((self._seen.total() + np.arange(1, len(keys) + 1)) / squares)[:, None]
        padded = np.where(np.isin(_GRID, PAIR_SCORES), np.maximum(weighed, _EMPTY_BIN), weighed)
        used = padded[-1] > 0
        ratios = log_likelihood_ratios(padded[:, used], _GRID[used], self._settings.elo0, self._settings.elo1)
        crossed = (ratios <= self._bounds[0]) | (ratios >= self._bounds[1])
        last = int(crossed.argmax()) if crossed.any() else len(keys) - 1
        self._counts, self._llr, self._squares = counts[last], float(ratios[last]), int(squares[last])
        self._seen.update(keys[: last + 1])
        return last + 1

    def on_other(self, games: Games) -> SprtResult:
        """What the same test would make of other games."""
        test = SequentialTest(self._settings)
        test.add(games)
        return test.result()

    def result(self) -> SprtResult:
        return SprtResult(
            **asdict(self._settings),
            accepted=("H1" if self._llr > 0 else "H0") if self.decided else None,
            llr=self._llr,
            bounds=self._bounds,
            distinct_pairs=len(self._seen),
        )
