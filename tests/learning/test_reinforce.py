"""REINFORCE's gradient, baselines, opponents and checkpoints, and that it learns."""

import numpy as np
import pytest
import torch
from brute_force import BruteForce, seeds
from miniatures import error_rate, evaluator, resumed_and_unbroken, self_play, train, training_of
from toy_game import PASS, SlowReferee, toy_game

from tangled_search.agents.registry import make_agent
from tangled_search.core.errors import InputError
from tangled_search.games.referee import Referee
from tangled_search.learning.methods.reinforce import ReinforceLearner
from tangled_search.learning.methods.reinforce_settings import ReinforceTraining
from tangled_search.search.leaves import Evaluation

SMALL = {"network": {"name": "mlp", "width": 16, "depth": 1}, "parallel_games": 20, "batch_size": 64}


def learner(referee=None, **options):
    settings = ReinforceTraining(**SMALL | options).for_game(toy_game())
    return training_of(ReinforceLearner, settings, referee or Referee(toy_game()))


def fixed_policy(logits):
    return lambda states: Evaluation(
        np.tile(np.array(logits, np.float32), (len(states), 1)), np.zeros(len(states), np.float32)
    )


def play(made, states):
    return self_play(made, states)[0]


def with_constant_outputs(made, value=0.0, logits=0.0):
    with torch.no_grad():
        for parameter in made.state.network.parameters():
            parameter.zero_()
        made.state.network.body.output.bias[:] = torch.tensor([np.arctanh(value), *np.broadcast_to(logits, 6)])
    return made


def ascent(made, examples):
    """The direction in which the policy's loss moves the logits."""
    made.state.network.zero_grad()
    made.state.fitter.losses(examples, np.random.default_rng(0))["policy_loss"].backward()
    return -made.state.network.body.output.bias.grad.numpy()[1:]


def bandit(tokens):
    """One token is left and a player has passed, so either move ends the game. Returns it, and the mover's rewards."""
    game = toy_game()
    state = game.starts(1)
    for move in (*tokens, PASS):
        state = game.play(state, [move])
    moves = np.flatnonzero(game.legal(state)[0])
    return state, moves, game.signs(state) * Referee(game).outcomes(game.play(state[[0, 0]], moves)).results


def test_an_example_holds_the_move_its_chance_and_the_games_result():
    in_order = fixed_policy([500, 400, 300, 200, 100, 0])
    examples, leaves = self_play(learner(), toy_game().starts(1), current=in_order)
    np.testing.assert_array_equal(examples.policies, np.eye(5, 6))
    assert (examples.values == 3 / 8).all()
    assert leaves == 5


@pytest.mark.parametrize("baseline", ["value", "mean", "none"])
@pytest.mark.parametrize(("tokens", "seat"), [((0, 2, 3, 4), 0), ((0, 1, 2, 3), 1)])
def test_the_mean_gradient_is_that_of_the_movers_expected_result(tokens, seat, baseline):
    state, moves, rewards = bandit(tokens)
    assert toy_game().movers(state) == seat
    made = with_constant_outputs(learner(entropy=0, symmetries=False, baseline=baseline), value=0.9)
    expected = np.zeros(6)
    expected[moves] = 0.5 * (rewards - rewards.mean())
    assert np.abs(expected).max() > 0.03
    np.testing.assert_allclose(ascent(made, play(made, state.repeat(20_000, axis=0))), expected, atol=0.006)


def test_the_learned_baseline_lowers_the_gradients_variance():
    made = train(learner(games=3000, parallel_games=100, learning_rate=0.02))
    examples = play(made, BruteForce(made.rewards.early).open_states[::5])

    def variance(baseline):
        made.state.fitter = made.state.network.fitter(learner(baseline=baseline).learner.objective, 0.0)
        return np.var([ascent(made, examples.take([row])) for row in range(0, len(examples.states), 4)], axis=0).sum()

    assert variance("value") < 0.5 * variance("none")


@pytest.mark.parametrize("truncated", [True, False])
def test_truncated_weights_leave_alone_a_bad_move_that_is_already_given_up(truncated):
    state, moves, rewards = bandit((0, 1, 2, 3))
    made = with_constant_outputs(learner(entropy=0, symmetries=False, baseline="mean", truncated_weights=truncated))
    examples = play(made, state.repeat(100, axis=0))
    with_constant_outputs(made, logits=-30.0 * (np.arange(6) == moves[rewards.argmin()]))
    assert (np.abs(ascent(made, examples)).max() < 1e-6) == truncated


def test_the_entropy_reward_keeps_the_policy_spread():
    def favourite(entropy):
        made = train(learner(games=3000, parallel_games=100, learning_rate=0.02, entropy=entropy))
        return torch.tensor(evaluator(made)(toy_game().starts(1)).logits).softmax(dim=1).max()

    assert favourite(2.0) < 0.3 < favourite(0.0)


def test_against_an_earlier_policy_it_learns_only_its_own_moves_in_either_seat():
    game, made = toy_game(), learner(opponents=1, baseline="none")
    taking, passing = fixed_policy([400, 300, 200, 100, 0, 0]), fixed_policy([0, 0, 0, 0, 0, 100])
    examples, leaves = self_play(made, game.starts(50), current=taking, opponent0=passing)
    assert set(game.movers(examples.states)) == {0, 1}
    assert (examples.policies[:, :4] != 0).sum(axis=0).tolist() == [50] * 4
    assert leaves > 1.8 * len(examples.states)


def test_the_pool_holds_policies_from_even_steps_of_the_training():
    assert [snapshot.tag for snapshot in train(learner(games=160, opponents=4)).state.kept.values()] == [
        0,
        40,
        80,
        120,
    ]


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
