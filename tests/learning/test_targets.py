"""Resignation, values from later moves, and the window of the replay buffer."""

import numpy as np
import pytest
from hypothesis import given, strategies as st
from miniatures import self_play
from small_games import referee

from tangled_search.agents.registry import make_agent
from tangled_search.learning.methods.alphazero import values_ahead
from tangled_search.learning.state import Replay
from tangled_search.nets.objective import Examples
from tangled_search.search.leaves import Evaluation


@given(st.lists(st.integers(0, 3), min_size=1, max_size=30), st.floats(0, 50), st.integers(0, 99))
def test_values_ahead_are_geometric_means_of_the_rest_of_each_game(games, lookahead, seed):
    rng, games, kept = np.random.default_rng(seed), np.array(games), lookahead / (1 + lookahead)
    values, results = rng.uniform(-1, 1, len(games)), rng.uniform(-1, 1, 4)
    for ply, found in enumerate(values_ahead(games, values, results, lookahead)):
        rest = values[ply:][games[ply:] == games[ply]]
        expected = (1 - kept) * kept ** np.arange(len(rest)) @ rest + kept ** len(rest) * results[games[ply]]
        assert found == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("favoured", [1, -1])
def test_the_player_that_the_network_says_is_lost_resigns_except_in_a_tenth_of_the_games(favoured):
    keys = "network=mlp,train.budget=4,train.resign=0.8,train.search_value_weight=0"
    training = make_agent(f"alphazero:{keys}", referee("hex:size=5")).training()
    game = training.game

    def sure(states):
        return Evaluation(np.zeros((len(states), 25), np.float32), np.full(len(states), 0.9 * favoured, np.float32))

    examples = self_play(training, game.starts(400), current=sure)[0]
    played, last_move = game.moves_played(examples.states), int(favoured == 1)
    assert (played == last_move).sum() == 400
    assert 20 < (played == last_move + 1).sum() < 60
    assert (examples.values[played == 0] == favoured).mean() > 0.85
    assert set(examples.values[played == 6]) == {-1, 1}


@given(st.integers(1, 40), st.integers(1, 90), st.integers(1, 60))
def test_a_window_draws_from_exactly_the_latest_examples(capacity, added, latest):
    game = referee("hex:size=5").game
    replay = Replay(game, capacity, with_policy=False)
    for number in range(added):
        replay.add(Examples(game.starts(1), np.array([number], np.float32), np.empty((1, 0))))
    drawn = replay.sample(np.random.default_rng(0), 2000, latest).values
    assert set(drawn) == set(range(added - min(capacity, added, latest), added))
