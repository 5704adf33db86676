import math

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.stats import binomtest

from tangled_search.stats.estimates import Estimate
from tangled_search.stats.intervals import elo, score_of_pairs, wilson_interval

PAIR_SCORES = np.array([0, 0.25, 0.5, 0.75, 1])


def of_pairs(scores):
    return Estimate(*score_of_pairs(np.array(scores, float), np.ones(len(scores), int))).as_elo()


@pytest.mark.parametrize(("errors", "count"), [(0, 50), (7, 2000), (1120, 2000), (5, 5)])
def test_wilson_agrees_with_scipy(errors, count):
    assert wilson_interval(errors / count, count) == pytest.approx(
        binomtest(errors, count).proportion_ci(method="wilson")
    )


def test_a_worked_match_has_its_known_rating_and_the_normal_interval():
    estimate = of_pairs(PAIR_SCORES.repeat([10, 40, 100, 60, 15]))
    margin = 1.96 * math.sqrt(0.054444 / 225)
    assert estimate.value == pytest.approx(23.20, abs=0.01)
    assert estimate.limits == pytest.approx((elo(0.53333 - margin), elo(0.53333 + margin)), abs=1)


@pytest.mark.parametrize("chances", [[0.05, 0.2, 0.4, 0.25, 0.1], [0, 0.03, 0.9, 0.07, 0], [0, 0, 0.02, 0.08, 0.9]])
def test_intervals_cover_the_truth_about_95_times_in_100(chances):
    rng, truth = np.random.default_rng(0), elo(PAIR_SCORES @ chances)
    intervals = np.array([of_pairs(rng.choice(PAIR_SCORES, 200, p=chances))[1:] for _ in range(2000)])
    assert 0.935 < np.mean((intervals[:, 0] < truth) & (truth < intervals[:, 1])) < 0.995


def test_playing_every_pair_again_does_not_narrow_the_interval():
    scores, counts = np.array([0.5, 0.75, 1, 0.25]), np.array([1, 2, 1, 1])
    assert score_of_pairs(scores, 10 * counts) == pytest.approx(score_of_pairs(scores, counts))


@given(st.lists(st.sampled_from(PAIR_SCORES.tolist()), min_size=1, max_size=40))
def test_any_match_has_an_interval_with_some_width_that_mirrors_and_is_open_only_after_a_sweep(scores):
    estimate, mirrored = of_pairs(scores), of_pairs([1 - score for score in scores])
    assert estimate.low <= estimate.value <= estimate.high
    assert estimate.high - estimate.low > 1
    assert estimate.is_open == (estimate.finite_value is None) == (set(scores) in ({0}, {1}))
    assert mirrored == pytest.approx(estimate.negated())
