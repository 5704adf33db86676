"""Ratings, intervals and the sequential test, on games drawn from a known model."""

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.optimize import minimize
from simulated_games import chances, paired, simulate

import tangled_search as ts
from tangled_search.arena.stats.intervals import across_seeds, wilson_interval
from tangled_search.arena.stats.ratings import fit_ratings
from tangled_search.arena.stats.records import Games
from tangled_search.arena.stats.sprt import PAIR_SCORES, SequentialTest, Sprt, log_likelihood_ratios


def test_known_ratings_advantage_and_draws_are_recovered_from_uneven_pairings():
    truth = [0, 150, -80, 400]
    fit = fit_ratings(simulate(np.random.default_rng(0), truth, 100, 1.5, [20_000, 3000, 8000]), 4, 0)
    assert fit.elo == pytest.approx(truth, abs=10)
    assert fit.advantage == pytest.approx(100, abs=6)
    assert fit.draw_rate == pytest.approx(1.5 / 3.5, abs=0.01)
    assert not fit.capped.any()


def test_the_fit_is_the_maximum_that_a_general_optimiser_finds():
    games = simulate(np.random.default_rng(1), [0, 100, 200], 50, 1, 2000)

    def surprise(x):
        ratings = np.array([0, *x[:2]]) * 100
        lead = ratings[games.players[:, 0]] - ratings[games.players[:, 1]] + 100 * x[2]
        return -np.log(chances(lead, np.exp(x[3]))[np.arange(len(lead)), (1 - games.results).astype(int)]).mean()

    fit = fit_ratings(games, 3, 0)
    assert [*fit.elo[1:], fit.advantage] == pytest.approx(100 * minimize(surprise, np.zeros(4)).x[:3], abs=0.5)


@pytest.mark.parametrize("shared_luck", [False, True])
def test_intervals_cover_95_percent_even_when_a_pairs_games_are_alike(shared_luck):
    rng, truth, covered = np.random.default_rng(2), [0, 120, -60], []
    for _ in range(400):
        fit = fit_ratings(simulate(rng, truth, 60, 1, 80, shared_luck), 3, 0)
        intervals = [fit.interval(1), fit.interval(2), fit.advantage_interval]
        covered.append([low < value < high for value, (low, high) in zip([120, -60, 60], intervals, strict=True)])
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.03)


def test_playing_every_game_again_does_not_shrink_an_interval():
    games = simulate(np.random.default_rng(3), [0, 50, 100], 0, 1, 20)
    again = Games.join([games, *[games.by_pairing()[0, 1]] * 30])
    assert fit_ratings(again, 3, 0).interval(1) == pytest.approx(fit_ratings(games, 3, 0).interval(1))


def test_a_first_mover_who_always_wins_says_nothing_of_the_agents():
    games = paired((0, 1), np.ones((50, 2)))
    fit = fit_ratings(games, 2, 0)
    assert (fit.elo[1], games.estimate_for(0).elo) == pytest.approx((0, 0), abs=1e-6)
    assert fit.advantage > 800
    assert np.isfinite(fit.interval(1)).all()


def test_a_perfect_score_is_finite_and_flagged():
    games = Games.join([paired((0, 1), [[1, 1], [0, -1], [-1, 1]] * 5), paired((0, 2), [[-1, 1]] * 10)])
    fit = fit_ratings(games, 3, 0)
    assert fit.capped.tolist() == [False, False, True]
    assert 0 < fit.interval(2)[0] < fit.elo[2] < fit.interval(2)[1] < 2000


def test_a_split_pool_is_refused():
    with pytest.raises(ts.InputError, match="never met"):
        fit_ratings(Games.join([paired((0, 1), [[1, 0]]), paired((2, 3), [[1, 0]])]), 4, 0)


def test_fractional_results_count_as_shares_of_a_win():
    fit = fit_ratings(paired((0, 1), [[-0.28, 0.28]] * 2000), 2, 0)  # 64% for the second agent.
    assert (fit.elo[1], fit.advantage) == pytest.approx((100, 0), abs=0.5)


@given(st.integers(0, 2**32), st.sampled_from([0, 1, 50]), st.sampled_from([1, 3, 500]), st.sampled_from([100, 3000]))
def test_neither_the_order_of_games_nor_the_anchor_changes_the_gaps(seed, nu, pairs, spread):
    rng = np.random.default_rng(seed)
    games = simulate(rng, rng.normal(0, spread, 4), 80, nu, pairs)
    order = (2 * rng.permutation(len(games.results) // 2)[:, None] + [0, 1]).ravel()
    fit, other = fit_ratings(games, 4, 0), fit_ratings(games.take(order), 4, 2)
    assert fit.elo - fit.elo[2] == pytest.approx(other.elo, abs=1e-3)
    assert fit.confidence(1, 3) == pytest.approx(other.confidence(1, 3), abs=1e-5)


def test_the_likelihood_ratio_matches_the_test_vector():
    counts = [10, 40, 100, 60, 15]
    assert log_likelihood_ratios(np.array([counts]), PAIR_SCORES, 0, 10)[0] == pytest.approx(1.5185, abs=1e-4)
    results = np.repeat([[-1, 1], [-1, 0], [0, 0], [1, 0], [1, -1]], counts, axis=0)
    games, test = paired((0, 1), np.random.default_rng(0).permutation(results)), SequentialTest(Sprt(elo1=10))
    assert test.add(games) == 225
    assert (test.result().llr, *test.result().bounds) == pytest.approx((1.5185, -2.9444, 2.9444), abs=1e-4)
    assert games.estimate_for(0).elo == pytest.approx(23.20, abs=0.005)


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
