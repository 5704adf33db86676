"""Ratings, intervals and the sequential test, on games drawn from a known model."""

import json
import math
import runpy
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.optimize import brentq, minimize
from scipy.stats import binom, norm
from simulated_games import chances, paired, simulate

import tangled_search as ts
from tangled_search.stats.intervals import across_seeds, wilson_interval
from tangled_search.stats.likelihood import Likelihood, Profile
from tangled_search.stats.ratings import Fit
from tangled_search.stats.records import Games
from tangled_search.stats.sprt import PAIR_SCORES, SequentialTest, Sprt, log_likelihood_ratios
from tangled_search.stats.standings import standings_of

SIMULATION = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "rating_coverage.py"))


def test_known_ratings_advantage_and_draws_are_recovered_from_uneven_pairings():
    truth = [0, 150, -80, 400]
    fit = Fit(simulate(np.random.default_rng(0), truth, 100, 1.5, [20_000, 3000, 8000]), 4, 0)
    assert fit.strengths == pytest.approx(truth, abs=10)
    assert fit.advantage().value == pytest.approx(100, abs=6)
    assert fit.draw_rate == pytest.approx(1.5 / 3.5, abs=0.01)


def test_the_fit_is_the_maximum_that_a_general_optimiser_finds():
    games = simulate(np.random.default_rng(1), [0, 100, 200], 50, 1, 2000)

    def surprise(x):
        ratings = np.array([0, *x[:2]]) * 100
        lead = ratings[games.players[:, 0]] - ratings[games.players[:, 1]] + 100 * x[2]
        return -np.log(chances(lead, np.exp(x[3]))[np.arange(len(lead)), (1 - games.results).astype(int)]).mean()

    fit = Fit(games, 3, 0)
    assert [*fit.strengths[1:], fit.advantage().value] == pytest.approx(
        100 * minimize(surprise, np.zeros(4)).x[:3], abs=0.5
    )


@pytest.mark.parametrize("shared_luck", [False, True])
def test_intervals_cover_95_percent_even_when_a_pairs_games_are_alike(shared_luck):
    rng, truth, covered = np.random.default_rng(2), [0, 120, -60], []
    for _ in range(200):
        fit = Fit(simulate(rng, truth, 60, 1, 80, shared_luck), 3, 0)
        intervals = [fit.lead([1], [0]).limits, fit.lead([2], [0]).limits, fit.advantage().limits]
        covered.append([low < value < high for value, (low, high) in zip([120, -60, 60], intervals, strict=True)])
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.03)


def test_playing_every_game_again_does_not_shrink_an_interval():
    games = simulate(np.random.default_rng(3), [0, 50, 100], 0, 1, 20)
    again = Games.join([games, *[games.by_pairing()[0, 1]] * 30])
    assert Fit(again, 3, 0).lead([1], [0]) == pytest.approx(Fit(games, 3, 0).lead([1], [0]))


def test_a_first_mover_who_always_wins_says_nothing_of_the_agents():
    games = paired((0, 1), np.ones((50, 2)))
    fit = Fit(games, 2, 0)
    assert (fit.strengths[1], games.score_of(0).value) == pytest.approx((0, 0.5), abs=1e-3)
    assert (fit.lead([1], [0]).limits, fit.advantage().finite_value) == ((None, None), None)


def test_a_perfect_score_has_no_rating_and_one_limit():
    games = Games.join([paired((0, 1), [[1, 1], [0, -1], [-1, 1]] * 5), paired((0, 2), [[-1, 1]] * 10)])
    best, *others = standings_of(games, "abc", "12", None).ratings
    assert (best.agent, best.elo, best.elo_capped, best.elo_interval[1]) == ("c", None, True, None)
    assert 100 < best.elo_interval[0] == best.elo_limits[0] < 400
    assert not any(each.elo_capped for each in others)


@pytest.mark.parametrize(("wins", "losses"), [(20, 0), (399, 1), (12, 8)])
def test_one_proportion_has_firths_known_estimate_and_scipys_profile_limit(wins, losses):
    likelihood = Likelihood(np.array([[[1.0], [0.0]]]), np.array([[wins, losses]], float), np.zeros((1, 1)))
    best, extra = likelihood.firth()
    assert (best[0], extra.sum()) == pytest.approx((math.log((wins + 0.5) / (losses + 0.5)), 0.5), abs=1e-4)
    games = wins + losses
    floor = binom.logpmf(wins, games, wins / games) - 2**2 / 2
    least = brentq(lambda share: binom.logpmf(wins, games, share) - floor, 1e-9, wins / games)
    limit = Profile(likelihood, best, np.eye(1)).upper_limit(-np.ones(1), 2)
    assert -limit == pytest.approx(math.log(least / (1 - least)), abs=1e-3)


def test_many_games_give_the_normal_interval():
    results = np.repeat([[-1, 1], [-1, -1], [1, 1], [1, -1]], [9000, 3000, 3000, 1000], axis=0)  # 75% for the second.
    lead = Fit(paired((0, 1), results), 2, 0).lead([1], [0])
    points = 400 / math.log(10)
    interval = norm.interval(0.95, points * math.log(3), points / math.sqrt(32_000 * 0.75 * 0.25))
    assert lead.limits == pytest.approx(interval, abs=0.1)


@pytest.mark.parametrize(
    ("study", "lead", "options", "repeats"),
    [
        ("race", 700, {"seeds": 3, "spread": 100}, 50),
        ("race", 700, {"seeds": 8, "spread": 0}, 20),
        ("tournament", 2200, {"agents": 12, "games": 20}, 50),
        ("experiment", 400, {"seeds": 3, "spread": 100}, 300),
    ],
)
def test_a_large_lead_is_covered_and_not_pulled_towards_0(study, lead, options, repeats):
    truth, covered, median, _ = SIMULATION["measure"](partial(SIMULATION[study], **options), lead, repeats)
    assert covered >= 0.9
    assert median == pytest.approx(truth, rel=0.05)


def test_a_seed_that_never_lost_still_counts_towards_a_finite_mean():
    upsets = [[-1, 1]] * 18 + [[1, 1], [-1, -1]]
    games = Games.join([paired((0, 1), upsets), paired((0, 2), upsets), paired((0, 3), [[-1, 1]] * 20)])
    lead = Fit(games, 4, 0, np.arange(1, 4).reshape(3, 1, 1)).lead([1, 2, 3], [0, 0, 0])
    assert Fit(games, 4, 0).bare_lead(3, 0) is None
    assert lead.value == pytest.approx(400 * math.log10(116 / 4), rel=0.05)
    assert not lead.is_open


@given(st.integers(0, 2**32), st.sampled_from([0, 1, 50]), st.sampled_from([1, 3, 500]), st.sampled_from([100, 3000]))
def test_any_pool_has_ratings_within_their_limits_or_none(seed, nu, pairs, spread):
    rng = np.random.default_rng(seed)
    standings = standings_of(
        simulate(rng, rng.normal(0, spread, 4), rng.normal(0, spread), nu, pairs), "abcd", "12", None
    )
    json.dumps([vars(each) for each in standings.ratings], allow_nan=False)
    for rating in standings.ratings:
        low, high = rating.elo_interval
        assert rating.elo_capped == (rating.elo is None) == (None in (low, high))
        assert rating.elo_capped or low <= rating.elo <= high


def test_a_split_pool_is_refused():
    with pytest.raises(ts.InputError, match="never met"):
        Fit(Games.join([paired((0, 1), [[1, 0]]), paired((2, 3), [[1, 0]])]), 4, 0)


def test_fractional_results_count_as_shares_of_a_win():
    fit = Fit(paired((0, 1), [[-0.28, 0.28]] * 2000), 2, 0)  # 64% for the second agent.
    assert (fit.strengths[1], fit.advantage().value) == pytest.approx((100, 0), abs=0.5)


@given(st.integers(0, 2**32), st.sampled_from([0, 1, 50]), st.sampled_from([1, 3, 500]), st.sampled_from([100, 3000]))
def test_neither_the_order_of_games_nor_the_anchor_changes_the_gaps(seed, nu, pairs, spread):
    rng = np.random.default_rng(seed)
    games = simulate(rng, rng.normal(0, spread, 4), 80, nu, pairs)
    order = (2 * rng.permutation(len(games.results) // 2)[:, None] + [0, 1]).ravel()
    fit, other = Fit(games, 4, 0), Fit(games.take(order), 4, 2)
    assert fit.strengths - fit.strengths[2] == pytest.approx(other.strengths, abs=0.1)
    assert fit.confidence(1, 3) == pytest.approx(other.confidence(1, 3), abs=1e-3)


def test_the_likelihood_ratio_matches_the_test_vector():
    counts = [10, 40, 100, 60, 15]
    assert log_likelihood_ratios(np.array([counts]), PAIR_SCORES, 0, 10)[0] == pytest.approx(1.5185, abs=1e-4)
    results = np.repeat([[-1, 1], [-1, 0], [0, 0], [1, 0], [1, -1]], counts, axis=0)
    games, test = paired((0, 1), np.random.default_rng(0).permutation(results)), SequentialTest(Sprt(elo1=10))
    assert test.add(games) == 225
    assert (test.result().llr, *test.result().bounds) == pytest.approx((1.5185, -2.9444, 2.9444), abs=1e-4)
    assert games.score_of(0).as_elo().value == pytest.approx(23.20, abs=0.005)


@pytest.mark.parametrize(("true_elo", "wrong"), [(0, "H1"), (50, "H0")])
def test_the_sequential_test_holds_its_error_rates(true_elo, wrong):
    rng, verdicts = np.random.default_rng(4), []
    score = 1 / (1 + 10 ** (-true_elo / 400))
    for _ in range(600):
        test, start = SequentialTest(Sprt(elo0=0, elo1=50)), 0
        while not test.decided:
            # The first seat is worth 15% of a win, which pairs cancel.
            own = [rng.choice([1, 0, -1], 150, p=[score - 0.2 + h, 0.4, 0.8 - score - h]) for h in (0.15, -0.15)]
            test.add(paired((0, 1), np.column_stack([own[0], -own[1]]), start))
            start += 300
        verdicts.append(test.result().accepted)
    assert 0.02 < verdicts.count(wrong) / len(verdicts) < 0.07


def test_one_pair_won_over_and_over_is_no_verdict():
    test = SequentialTest(Sprt())
    test.add(Games.join([paired((0, 1), [[1, -1]])] * 1000))
    assert (test.result().accepted, test.result().distinct_pairs) == (None, 1)


def test_an_interval_over_training_seeds_covers_the_methods_mean_where_pooled_games_do_not():
    rng, covered = np.random.default_rng(5), []
    for _ in range(1000):
        means = rng.binomial(400, rng.normal(0.6, 0.06, 3)) / 400
        pooled = wilson_interval(means.mean(), 1200)
        covered.append([low < 0.6 < high for low, high in (pooled, across_seeds(means.tolist(), pooled))])
    pooled_coverage, coverage = np.mean(covered, axis=0)
    assert pooled_coverage < 0.7
    assert 0.93 < coverage < 0.98
