"""Expert Iteration's labels, datasets and checkpoints, and that it learns."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
from brute_force import seeds
from miniatures import error_rate, resumed_and_unbroken, self_play, step, train, training_of
from scipy import stats
from small_games import referee as referee_of
from toy_game import SlowReferee, toy_game

import tangled_search as ts
from tangled_search.agents.registry import make_agent
from tangled_search.core.errors import InputError
from tangled_search.games.referee import Referee
from tangled_search.learning.methods.exit import ExitLearner
from tangled_search.learning.methods.exit_settings import ExitTraining
from tangled_search.search.leaves import Evaluation
from tangled_search.search.mcts.search import VisitSearch

SMALL = {
    "network": {"name": "mlp", "width": 16, "depth": 1},
    "budget": 16,
    "parallel_games": 20,
    "batch_size": 32,
    "reuse": 2,
    "lag": 0,
}


def learner(referee=None, **options):
    return training_of(ExitLearner, ExitTraining(**SMALL | options), referee or Referee(toy_game()))


def labels(made, states=None, **networks):
    return self_play(made, toy_game().starts(200) if states is None else states, **networks)[0]


@pytest.fixture
def searches(monkeypatch):
    """The decisions of every search that an expert makes."""
    seen, decide = [], VisitSearch.decide

    def spy(self, *arguments):
        seen.append(decide(self, *arguments))
        return seen[-1]

    monkeypatch.setattr(VisitSearch, "decide", spy)
    return seen


def scripted(favourites):
    """An apprentice that plays the first legal move among `favourites`."""
    logits = np.zeros(toy_game().action_count, np.float32)
    logits[favourites] = 100 * np.arange(len(favourites), 0, -1)
    return lambda states: Evaluation(np.tile(logits, (len(states), 1)), np.zeros(len(states), "f"))


@pytest.mark.parametrize("temperature", [0.1, 1.0])
def test_the_tree_policy_target_is_the_share_of_visits_at_any_temperature(searches, temperature):
    policies = labels(learner(temperature=temperature)).policies
    np.testing.assert_allclose(policies, searches[0].visits / 15, rtol=1e-6)


def test_the_chosen_action_target_is_the_most_visited_move(searches):
    policies = labels(learner(target="cat")).policies
    visits = searches[0].visits
    assert ((policies == 1).sum(axis=1) == 1).all() and (policies.sum(axis=1) == 1).all()
    np.testing.assert_array_equal(visits[policies == 1], visits.max(axis=1))
    assert (visits.max(axis=1) < 8).any()


def test_the_targets_agree_when_one_move_has_every_visit():
    np.testing.assert_array_equal(*(labels(learner(target=target, budget=2)).policies for target in ("cat", "tpt")))


def test_each_game_gives_one_position_drawn_evenly_from_the_apprentices_play():
    game = toy_game()
    openings = np.tile([0, 1], 500)
    examples = labels(learner(), game.play(game.starts(1000), openings), current=scripted([2, 3, 4, 0, 1]))
    for opening in (0, 1):
        line = [game.play(game.starts(1), [opening])]
        for move in (2, 3, 4):
            line.append(game.play(line[-1], [move]))
        matches = (examples.states[openings == opening, None] == np.concatenate(line)).all(axis=2)
        assert (matches.sum(axis=1) == 1).all()
        np.testing.assert_allclose(matches.mean(axis=0), 0.25, atol=0.07)


def test_the_value_target_is_the_result_of_the_apprentices_play(searches):
    # The first player takes the tokens worth 3, 3 and -4, and the second those worth -2 and 1.
    assert (labels(learner(), current=scripted([0, 1, 2, 3, 4])).values == 3 / 8).all()
    values = labels(learner(search_value_weight=1), current=scripted([0, 1, 2, 3, 4])).values
    np.testing.assert_allclose(values, searches[1].move_values[range(200), searches[1].moves], atol=1e-6)


def test_the_cost_counts_the_apprentices_moves_and_the_experts_leaves():
    assert self_play(learner(), toy_game().starts(200), current=scripted([0, 1, 2, 3, 4]))[1] == 200 * (5 + 16)


def test_without_a_value_head_no_value_is_learned_or_used():
    assert learner(value_head=False).next_round(0).keys() == {"policy_loss"}
    assert learner().next_round(0).keys() == {"policy_loss", "value_loss"}
    agent = make_agent("exit:value_head=false,train.games=0", Referee(toy_game()))
    agent.prepare()
    assert agent.search().rule.value_weight == 0


def history(made):
    """For each round: whether the expert was rebuilt for it, and how many labels were kept after it."""
    rebuilt, kept = [], []
    while made.cost.games < made.settings.games:
        tag, apprentice = made.state.tag("teacher"), made.state.network.weights()
        step(made)
        rebuilt.append(made.state.tag("teacher") != tag)
        teacher = made.state.kept["teacher"].weights
        assert all(np.array_equal(teacher[name], apprentice[name]) for name in apprentice) == rebuilt[-1]
        kept.append(len(made.state.replay))
    return np.flatnonzero(rebuilt).tolist(), kept


def test_the_buffer_keeps_the_latest_labels_and_renews_a_fixed_share():
    rebuilt, kept = history(learner(games=240, replay=80, growth=0.5))
    assert kept == [20, 40, 60] + [80] * 9
    assert rebuilt == [0, 1, 2, 3, 5, 7, 9, 11]


def test_the_exponential_dataset_keeps_everything_and_its_iterations_grow():
    rebuilt, kept = history(learner(games=340, dataset="exponential", growth=1))
    assert kept == list(range(20, 341, 20))
    assert rebuilt == [0, 1, 2, 4, 8, 16]


def test_each_batch_starts_with_no_labels_and_a_new_apprentice():
    assert history(learner(games=120, dataset="batch")) == ([0, 2, 4], [20, 40] * 3)
    made, first = learner(games=120, dataset="batch", learning_rate=1e-9), learner().state.network.weights()
    train(made)
    name = "network.output.weight"
    assert np.abs(made.state.network.weights()[name] - first[name]).max() > 0.1
    assert made.state.fitter.arrays()["0.step"] == 4
    assert made.state.rate_progress == pytest.approx(0.5)


def test_every_dataset_has_a_cap():
    game = referee_of("k3").game
    caps = [ExitTraining(dataset=dataset).for_game(game).replay for dataset in ("buffer", "batch", "exponential")]
    assert caps == [50_000, 250_000, 250_000]
    assert max(history(learner(games=100, dataset="exponential", replay=50))[1]) == 50
    with pytest.raises(InputError, match=r"train\.replay=100000000"):
        learner(replay=100_000_000)


@pytest.mark.parametrize(
    "options",
    [
        {"replay": 50, "growth": 0.7},
        {"dataset": "exponential", "growth": 1, "imitation_games": 30, "target": "cat"},
        {"dataset": "batch", "value_head": False, "network": {"name": "tower", "width": 2, "depth": 1}},
    ],
    ids=["buffer", "exponential", "batch"],
)
def test_a_run_that_is_resumed_after_every_round_equals_an_unbroken_one(options, tmp_path):
    resumed, unbroken = resumed_and_unbroken(lambda: learner(games=130, **options), tmp_path)
    np.testing.assert_equal(resumed, unbroken)


def test_a_referee_that_must_be_asked_trains_the_same_network():
    slow, fast = (train(learner(referee, games=60)) for referee in (SlowReferee(toy_game()), None))
    assert slow.model().checksum == fast.model().checksum


def test_headline_keys_need_no_prefix():
    training = make_agent("exit:target=cat,dataset=batch,value_head=false", Referee(toy_game())).settings.train
    assert (training.target, training.dataset, training.value_head) == ("cat", "batch", False)


def test_the_apprentice_alone_spends_one_leaf():
    game = toy_game()
    decisions = make_agent("exit:search=none,train.games=0", Referee(game)).decide(game.starts(1), seeds(1))
    assert decisions.evaluations == 1 and not decisions.visits.any()
    assert decisions.moves == decisions.priors.argmax()


@cache
def untrained_error_rate(options):
    return error_rate(f"exit:train.games=0,{options}")


@pytest.mark.parametrize("options", ["dataset=buffer", "dataset=exponential,target=cat", "dataset=batch"])
def test_a_miniature_run_errs_less_than_its_untrained_network(options):
    spec = f"exit:{options},network.width=64,train.games=3000,train.budget=32,train.parallel_games=250"
    for play in ("search=none", "budget=10"):
        assert error_rate(f"{spec},{play}") < 0.6 * untrained_error_rate(play)


def test_imitation_gives_both_targets_the_same_searches():
    tpt, cat = (train(learner(games=60, imitation_games=60, target=target)) for target in ("tpt", "cat"))
    shares, choices = tpt.state.replay.arrays(), cat.state.replay.arrays()
    np.testing.assert_array_equal(shares["states"], choices["states"])
    np.testing.assert_array_equal(shares["policies"][choices["policies"] == 1], shares["policies"].max(axis=1))
    assert tpt.model().checksum != cat.model().checksum


def test_play_over_several_seeds_bounds_the_gap_between_the_targets():
    """At this size neither is ahead, though the same interval tells both from an untrained network."""

    def interval(*sides):
        shared = "search=none,network.width=64,train.imitation_games=2000,train.budget=16"
        matches = [[f"exit:{side},{shared},train.seed={seed}" for side in sides] for seed in range(3)]
        scores = [ts.duel(*specs, game="diamond", opening_plies=2, workers=1).mean_score for specs in matches]
        return stats.t.interval(0.95, len(scores) - 1, np.mean(scores), stats.sem(scores))

    tpt, cat = (f"target={target},train.games=2000" for target in ("tpt", "cat"))
    low, high = interval(tpt, cat)
    assert 0.4 < low < high < 0.6
    assert min(interval(trained, "train.games=0")[0] for trained in (tpt, cat)) > 0.5


@pytest.mark.parametrize("game", ["toy", "diamond"])
@pytest.mark.parametrize("name", ["alphazero", "descent", "exit", "reinforce", "mcts"])
def test_the_ready_definitions_hold_the_defaults(name, game):
    referee, path = referee_of(game), Path(__file__).parents[2] / "agents" / f"{name}.toml"
    assert make_agent(path, referee).settings.model_dump() == make_agent(name, referee).settings.model_dump()
