import numpy as np
import pytest
from brute_force import seeds
from small_games import oracle, referee

from tangled_search.search.built_in.gumbel import Gumbel
from tangled_search.search.leaves import Evaluation
from tangled_search.search.searches import make_search


def indifferent(logits):
    return lambda states: Evaluation(np.tile(np.float32(logits), (len(states), 1)), np.zeros(len(states), np.float32))


@pytest.mark.parametrize(
    ("candidates", "simulations", "expected"),
    [(4, 16, [6, 6, 2, 2]), (16, 32, [4] * 4 + [2] * 4 + [1] * 8), (16, 200, [49] * 2 + [21] * 2 + [9] * 4 + [3] * 8)],
)
def test_sequential_halving_shares_out_the_visits(candidates, simulations, expected):
    judge = referee("barbell")
    search = make_search(Gumbel(candidates, noise=1.0), judge, indifferent(np.zeros(21)))
    visits = search.decide(judge.game.starts(1), seeds(1), simulations + 1).visits[0]
    assert sorted(visits[visits > 0], reverse=True) == expected


def test_with_equal_values_moves_follow_the_prior_and_the_target_equals_it():
    judge = referee("barbell")
    prior = np.arange(1, 22) / np.arange(1, 22).sum()
    search = make_search(Gumbel(4, noise=1.0), judge, indifferent(np.log(prior)))
    decisions = search.decide(judge.game.starts(8000), np.arange(8000, dtype=np.uint64), 9)
    assert np.bincount(decisions.moves, minlength=21) / 8000 == pytest.approx(prior, abs=0.012)
    assert np.abs(decisions.policies - prior).max() < 1e-6


def test_the_target_uses_completed_values():
    judge = referee("barbell")
    logits = np.linspace(0, 1, 21)

    def evaluate(states):
        values = np.where(judge.game.moves_played(states) == 0, 0.3, np.sin(states[:, 0].astype(float)))
        return Evaluation(np.tile(np.float32(logits), (len(states), 1)), np.float32(values))

    found = make_search(Gumbel(4), judge, evaluate).decide(judge.game.starts(1), seeds(1), 17)
    visited, prior = found.visits[0] > 0, np.exp(logits) / np.exp(logits).sum()
    mixed = (0.3 + 16 * np.average(found.move_values[0, visited], weights=prior[visited])) / 17
    completed = np.where(visited, found.move_values[0], mixed)
    expected = prior * np.exp((50 + 6) * 0.1 * (completed - completed.min()) / np.ptp(completed))
    assert found.policies[0] == pytest.approx(expected / expected.sum(), rel=1e-4)


@pytest.mark.parametrize("name", ["diamond", "slow-toy"])
def test_with_exact_values_it_improves_on_its_prior_in_both_seats(name):
    judge, exact = referee(name), oracle(name)
    states = exact.open_states
    search = make_search(Gumbel(2, noise=1.0), judge, exact.evaluator())
    regrets = exact.regrets(states, search.decide(states, seeds(len(states)), 3).moves)
    uniform = judge.game.signs(states) * (exact.values(states) - np.nanmean(exact.move_values(states), axis=1))
    for seat in (0, 1):
        own = judge.game.movers(states) == seat
        assert regrets[own].mean() < 0.7 * uniform[own].mean()


def test_with_one_leaf_it_plays_the_likeliest_move():
    judge, logits = referee("barbell"), np.cos(np.arange(21) + 2.0)
    found = make_search(Gumbel(4), judge, indifferent(logits)).decide(judge.game.starts(1), seeds(1), 1)
    assert found.moves[0] == logits.argmax() > 0
