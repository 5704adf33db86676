"""REINFORCE's gradient, baselines, opponents and checkpoints, and that it learns."""

import numpy as np
import pytest
import torch
from brute_force import seeds
from miniatures import error_rate, resumed_and_unbroken, train
from toy_game import SlowReferee, toy_game

from tangled_search.agents.registry import make_agent
from tangled_search.core.errors import InputError
from tangled_search.games.base import Referee
from tangled_search.learning.reinforce import ReinforceLearner
from tangled_search.learning.reinforce_settings import ReinforceTraining
from tangled_search.search.leaves import Evaluation

SMALL = {"network": {"width": 16, "depth": 1}, "parallel_games": 20, "batch_size": 64}


def learner(referee=None, **options):
    return ReinforceLearner(referee or Referee(toy_game()), ReinforceTraining(**SMALL | options), "cpu")


def fixed_policy(logits, value=0.0):
    return lambda states: Evaluation(
        np.tile(np.array(logits, np.float32), (len(states), 1)), np.full(len(states), value, np.float32)
    )


def play(made, states):
    return made.self_play(states, np.random.default_rng(0))


@pytest.mark.parametrize(("baseline", "advantage"), [("none", 3 / 8), ("value", 3 / 8 - 0.5), ("mean", 0)])
def test_each_move_is_credited_with_its_movers_result_less_the_baseline(baseline, advantage):
    made = learner(baseline=baseline)
    made.evaluator = fixed_policy([500, 400, 300, 200, 100, 0], value=0.5)  # The tokens are taken in order.
    examples = play(made, toy_game().starts(1))
    np.testing.assert_array_equal(examples.policies[:, :5], advantage * np.diag([1, -1, 1, -1, 1]))
    assert (examples.values == 3 / 8).all()
    assert made.cost.evaluations == 5


@pytest.mark.parametrize("value", [0.0, 0.9])
def test_the_mean_gradient_is_that_of_the_expected_result_whatever_the_baseline(value):
    """After one pass, with one token left, the mover takes it or ends the game: a bandit with a known gradient."""
    game = toy_game()
    state = game.starts(1)
    for move in (0, 1, 2, 3, 5):
        state = game.play(state, [move])
    rewards = -Referee(game).outcomes(game.play(state.repeat(2, axis=0), [4, 5])).results  # The second player's.
    made = learner(entropy=0, symmetries=False)
    with torch.no_grad():
        for parameter in made.network.parameters():
            parameter.zero_()
        made.network.body.output.bias[0] = np.arctanh(value)
    examples = play(made, state.repeat(20_000, axis=0))
    made.losses(made.fitter.batch(examples, None))["policy_loss"].backward()
    ascent = -made.network.body.output.bias.grad.numpy()
    np.testing.assert_allclose(ascent, [0, 0, 0, 0, 0, *(0.5 * (rewards - rewards.mean()))], atol=0.006)
    assert abs(ascent[-1]) > 0.02


def test_the_learned_baseline_lowers_the_variance():
    made = train(learner(games=3000, parallel_games=100, learning_rate=0.02))
    examples = play(made, toy_game().starts(500))
    assert np.square(examples.policies.sum(axis=1)).mean() < 0.5 * np.square(examples.values).mean()


def test_the_entropy_reward_keeps_the_policy_spread():
    def favourite(entropy):
        made = train(learner(games=3000, parallel_games=100, learning_rate=0.02, entropy=entropy))
        return torch.tensor(made.evaluator(toy_game().starts(1)).logits).softmax(dim=1).max()

    assert favourite(2.0) < 0.3 < favourite(0.0)


def test_against_an_earlier_policy_it_learns_only_its_own_moves_in_either_seat():
    game, made = toy_game(), learner(opponents=1, baseline="none")
    made.pool[0].take(made.network, 0)
    made.evaluator = fixed_policy([400, 300, 200, 100, 0, 0])
    made.pool[0].evaluator = fixed_policy([0, 0, 0, 0, 0, 100])  # It always passes.
    examples = play(made, game.starts(50))
    assert set(game.movers(examples.states)) == {0, 1}
    assert (examples.policies[:, :4] != 0).sum(axis=0).tolist() == [50] * 4
    assert made.cost.evaluations > 1.8 * len(examples.states)


def test_the_pool_holds_policies_from_even_steps_of_the_training():
    assert [snapshot.mark for snapshot in train(learner(games=160, opponents=4)).pool] == [0, 40, 80, 120]


@pytest.mark.parametrize(
    "options",
    [{}, {"opponents": 3, "baseline": "mean"}, {"games": 9, "parallel_games": 1, "opponents": 2, "network": "tower"}],
    ids=["self-play", "pool", "one game a round"],
)
def test_a_run_that_is_resumed_after_every_round_equals_an_unbroken_one(options, tmp_path):
    resumed, unbroken = resumed_and_unbroken(lambda: learner(**{"games": 130} | options), tmp_path)
    np.testing.assert_equal(resumed, unbroken)


def test_a_referee_that_must_be_asked_trains_the_same_network():
    slow, fast = (train(learner(referee, games=60)) for referee in (SlowReferee(toy_game()), None))
    assert slow.model().checksum == fast.model().checksum


def test_it_plays_from_the_network_alone_whatever_the_budget():
    game = toy_game()
    decisions = make_agent("reinforce:budget=500,train.games=0", Referee(game)).decide(game.starts(1), seeds(1))
    assert decisions.evaluations == 1
    assert decisions.moves == decisions.priors.argmax()


@pytest.mark.parametrize("option", ["search=puct", "train.reuse=4", "train.replay=1000"])
def test_search_and_replay_are_refused(option):
    with pytest.raises(InputError, match=option):
        make_agent(f"reinforce:{option}", Referee(toy_game()))


@pytest.mark.parametrize("options", ["baseline=value", "baseline=mean,train.opponents=4"])
def test_a_miniature_run_errs_less_than_its_untrained_network(options):
    spec = f"reinforce:{options},network.width=64"
    assert error_rate(f"{spec},train.games=20000") < 0.6 * error_rate(f"{spec},train.games=0")
