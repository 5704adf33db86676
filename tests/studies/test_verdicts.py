"""Limits that do not exist, and verdicts that claim no more than their intervals allow."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from simulated_games import paired, simulate

from tangled_search.stats import ratings
from tangled_search.stats.estimates import Estimate
from tangled_search.stats.intervals import wilson_interval
from tangled_search.stats.records import Games
from tangled_search.stats.standings import standings_of
from tangled_search.studies.experiment_result import experiment_verdict
from tangled_search.studies.train_result import training_verdict

MIXED = [[1, 1], [0, -1], [-1, 1], [-1, 0]] * 3
FIRST_SWEEPS, SECOND_SWEEPS = [[1, -1]] * 10, [[-1, 1]] * 10


@pytest.mark.parametrize(
    ("score", "interval", "text"),
    [
        (10 / 11, (0.5, 100 / 101), "+400 (0 to +800)"),
        (1, (10 / 11, 1), "at least +400"),
        (0, (0, 1 / 11), "at most -400"),
        (100 / 101, (10 / 11, 1), "+800 (at least +400)"),
        (10 / 11, (0, 1), "+400 (no limits)"),
    ],
)
def test_a_score_that_reaches_0_or_1_gives_no_limit(score, interval, text):
    assert Estimate(score, *interval).as_elo().in_table() == text


def test_a_difference_agrees_with_newcombes_worked_example():
    first, second = (Estimate(won / games, *wilson_interval(won / games, games)) for won, games in ((56, 70), (48, 80)))
    assert first.minus(second) == pytest.approx((0.2, 0.0524, 0.3339), abs=1e-4)


@pytest.mark.parametrize(
    ("pairings", "missing"),
    [
        ({(0, 1): MIXED, (0, 2): SECOND_SWEEPS}, [(False, False), (False, True)]),
        ({(0, 1): FIRST_SWEEPS, (1, 2): MIXED}, [(True, False), (True, False)]),
        ({(0, 1): SECOND_SWEEPS, (1, 2): SECOND_SWEEPS, (0, 2): FIRST_SWEEPS}, [(False, False), (False, False)]),
        ({(0, 1): SECOND_SWEEPS, (1, 2): FIRST_SWEEPS}, [(False, True), (True, True)]),
        ({(0, 1): [[-1, 1], [0, 0]] * 5}, [(False, True)]),  # Wins and draws, but not one loss to weigh them against.
        ({(0, 1): [[-1, 1], [0, 0]] * 5, (0, 2): MIXED}, [(False, False), (False, False)]),
        ({(0, 1): [[0, 0]] * 10}, [(True, True)]),
    ],
)
def test_a_limit_is_missing_just_where_the_games_set_none(pairings, missing):
    games = Games.join([paired(pairing, results) for pairing, results in pairings.items()])
    fit = ratings.Fit(games, 1 + len(missing), 0)
    leads = [fit.lead([agent], [0]) for agent in range(1, 1 + len(missing))]
    assert [(lead.low == -math.inf, lead.high == math.inf) for lead in leads] == missing


def test_a_rating_with_both_limits_hardly_moves_under_a_weaker_penalty_and_one_without_runs_away(monkeypatch):
    rng, kinds = np.random.default_rng(0), set()
    for _ in range(30):
        games, weaker = simulate(rng, rng.normal(0, 300, 3), 50, 0.5, 3), []
        with monkeypatch.context() as patch:
            for share in (1e-2, 1e-4):
                patch.setattr(ratings, "_FIRTH_SHARE", share)
                weaker.append(ratings.Fit(games, 3, 0).strengths[1])
        low, high = ratings.Fit(games, 3, 0).lead([1], [0]).limits
        if (low, high) != (None, None):
            drift = int(np.sign(round((weaker[1] - weaker[0]) / 100)))
            assert drift == (high is None) - (low is None)
            kinds.add(drift)
    assert kinds == {-1, 0, 1}


def test_a_first_move_that_always_wins_has_no_upper_limit():
    low, high = ratings.Fit(paired((0, 1), np.ones((50, 2))), 2, 0).advantage().limits
    assert (low > 0, high) == (True, None)


@pytest.mark.parametrize(("lead", "least", "most"), [(0, 0, 5), (400, 95, 100)])
def test_a_tournament_names_a_strongest_agent_only_where_there_is_one(lead, least, most):
    rng = np.random.default_rng(1)
    pools = [standings_of(simulate(rng, [0, lead, 0], 40, 1, 40), "abc", "12", None) for _ in range(100)]
    assert least <= sum(pool.stronger is not None for pool in pools) <= most
    assert all(("too close to call" in pool.verdict) == (pool.stronger is None) for pool in pools if not pool.misfits)


def measure(games, won, errors=None):
    lead = Estimate(won / 100, *wilson_interval(won / 100, 100)).as_elo()
    line = {"games": games, "mean_score": won / 100, "elo": lead.finite_value, "elo_interval": lead.limits}
    return line | ({} if errors is None else {"error_rate": errors, "error_interval": wilson_interval(errors, 1000)})


@pytest.mark.parametrize(
    ("measures", "start"),
    [
        ([], "Nothing was measured"),
        ([measure(0, 10)], "The agent has been measured only once"),
        ([measure(0, 0), measure(9, 100)], "The agent learned"),
        ([measure(0, 40), measure(5, 90), measure(9, 50)], "There is no clear sign"),
        ([measure(0, 60), measure(9, 30)], "The agent got worse"),
        ([measure(0, 50, 0.3), measure(9, 50, 0.1)], "The agent learned"),
        ([measure(0, 20, 0.1), measure(9, 60, 0.3)], "The two measures disagree"),
    ],
)
def test_a_training_has_learned_only_if_its_last_measure_is_clearly_better(measures, start):
    assert training_verdict(measures, "mcts").startswith(start)


def audit(rate):
    return SimpleNamespace(error_rate=rate, error_interval=wilson_interval(rate, 1000), uncertain_positions=0)


@pytest.mark.parametrize(("rate", "start"), [(0.11, "No cell clearly has the lowest"), (0.2, "[a] has the lowest")])
def test_an_experiment_names_a_best_cell_only_if_it_is_clearly_ahead(rate, start):
    cells = [
        SimpleNamespace(label=label, matches=[], audit=audit(each))
        for label, each in (("b", rate), ("a", 0.1), ("c", 0.5))
    ]
    result = SimpleNamespace(cells=cells, comparisons=[], pool=None, seeds=[0, 1])
    assert experiment_verdict(result).startswith(start)
