import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from miniatures import evaluator, self_play
from small_games import oracle, referee, tiny_training

from tangled_search.agents.learned import LearnedAgent
from tangled_search.agents.registry import AGENTS, make_agent
from tangled_search.learning.methods.descent import ordinal_weights
from tangled_search.learning.methods.descent_settings import DescentTraining
from tangled_search.learning.self_play import draw_moves
from tangled_search.learning.state import Replay
from tangled_search.nets.objective import Examples, Heads
from tangled_search.nets.settings import NetworkSettings

LEARNERS = [name for name, kind in AGENTS.items() if issubclass(kind, LearnedAgent)]


def learner(method, game="diamond", **keys):
    return make_agent(tiny_training(method, **keys), referee(game)).training()


def play(trainee, games=1):
    return self_play(trainee, trainee.game.starts(games))[0]


def test_the_ordinal_distribution_ranks_the_best_move_first():
    weights = ordinal_weights(np.array([[0.1, np.nan, 0.7, -0.4]]), np.zeros((1, 4)), np.array([0.5]))
    assert weights[0] == pytest.approx([1 / 4, 0, 2 / 3, 1 / 12])


def test_exploration_never_spurns_a_proven_win_or_picks_an_avoidable_loss():
    values = np.array([[5.0, 1.0, 0.0], [0.2, -0.5, -3.0], [-1.0, -1.0, np.nan]])
    completions = np.array([[0, 1, 0], [0, -1, 0], [-1, -1, 0]])
    assert ordinal_weights(values, completions, np.zeros(3)).tolist() == [[0, 1, 0], [0.5, 0, 0.5], [0.5, 0.5, 0]]


@given(st.lists(st.integers(0, 10**6), min_size=1, max_size=8).filter(any), st.integers(0, 100))
def test_a_move_of_no_weight_is_never_drawn(weights, seed):
    moves = draw_moves(np.tile(np.float32(weights), (50, 1)), np.random.default_rng(seed))
    assert all(weights[move] for move in moves)


def test_greedy_descent_plays_its_best_move_in_both_seats(monkeypatch):
    monkeypatch.setattr(
        "tangled_search.learning.methods.descent.ordinal_weights",
        lambda values, completions, greed: ordinal_weights(values, completions, np.ones_like(greed)),
    )
    trainee = learner("descent", learning="terminal", heuristic="classic", **{"train.budget": 5000})
    examples = self_play(trainee, oracle("diamond").open_states)[0]
    assert examples.values.tolist() == oracle("diamond").values(examples.states).tolist()


def test_descent_learns_its_whole_tree_or_only_the_game_and_forgets_it_afterwards():
    trainee = learner("descent")
    tree = play(trainee)
    assert trainee.game.is_over(tree.states).any()
    assert np.array_equal(play(trainee).states, tree.states)
    for learning in ("root", "terminal"):
        assert trainee.game.moves_played(play(learner("descent", learning=learning)).states).tolist() == [0, 1, 2, 3, 4]
    assert len(set(play(learner("descent", learning="terminal")).values)) == 1


def test_alphazero_learns_each_games_result_from_the_first_players_side():
    trainee = learner("alphazero", **{"train.search_value_weight": 0, "train.sampled_plies": 4})
    examples = play(trainee, 64)
    values = examples.values.reshape(5, 64)
    last = examples.take(slice(-64, None))
    ends = trainee.game.play(last.states, last.policies.argmax(axis=1))
    decided = np.sort(last.policies)[:, -1] > np.sort(last.policies)[:, -2]
    assert (values == values[0]).all()
    assert values[0, decided].tolist() == trainee.rewards.early.outcomes(ends).results[decided].tolist()
    assert len(set(values[0])) > 1
    assert examples.policies.sum(axis=1) == pytest.approx(1, abs=1e-6)


def test_a_policy_target_turns_with_its_board():
    trainee = learner("alphazero", "cube", network="mlp")
    game = trainee.game
    # Green on edge 0, and a policy that wants purple on edge 3, which shares vertex 1 with it.
    state = game.parse_state("200000000000")
    examples = Examples(np.tile(state, (200, 1)), np.zeros(200, np.float32), np.eye(36, dtype=np.float32)[[11] * 200])
    batch = trainee.state.fitter.batch(examples, np.random.default_rng(0))
    greens = batch.features[:, 2:48:4].argmax(dim=1).tolist()
    wanted = batch.policies.argmax(dim=1)
    assert (wanted % 3 == 2).all()
    assert batch.legal[torch.arange(200), wanted].all()
    pairs = set(zip(greens, (wanted // 3).tolist(), strict=True))
    assert len(pairs) == 6
    assert all(game.board.edges[green][1] == game.board.edges[edge][0] for green, edge in pairs)


@pytest.mark.parametrize("network", ["mlp", "patterns"])
def test_a_network_for_scores_can_fit_a_target_of_three(network):
    trainee = learner("descent", heuristic="score", network=network)
    examples = Examples(trainee.game.starts(8), np.full(8, 3, np.float32), np.empty((8, 0), np.float32))
    for _ in range(150):
        trainee.state.fitter.fit(examples, trainee.settings.learning_rate, np.random.default_rng(0))
    assert evaluator(trainee)(examples.states).values == pytest.approx(3, abs=0.05)


def test_replay_keeps_the_latest_examples():
    game = referee("k3").game
    replay = Replay(game, 5, with_policy=False)
    for values in ([0, 1, 2], [3, 4, 5, 6]):
        replay.add(Examples(game.starts(len(values)), np.float32(values), np.empty((len(values), 0))))
    assert set(replay.sample(np.random.default_rng(0), 100).values) == {2, 3, 4, 5, 6}


def test_the_tower_has_roses_count_of_parameters_on_his_encoding_of_the_cube():
    class Encoded:
        feature_count = action_count = 44

    network = NetworkSettings(name="tower").for_game(Encoded).on(Encoded, Heads(True, True)).build(symmetric=False)
    assert sum(parameter.numel() for parameter in network.parameters()) == 223_437


@pytest.mark.parametrize("game", ["diamond", "slow-toy"])
@pytest.mark.parametrize("method", LEARNERS)
def test_a_miniature_run_errs_less_than_its_untrained_network(method, game):
    exact = oracle(game)

    def regret(games):
        agent = make_agent(tiny_training(method, games, search="none", **{"train.parallel_games": 128}), referee(game))
        moves = agent.decide(exact.open_states, np.zeros(len(exact.open_states), np.uint64)).moves
        return exact.regrets(exact.open_states, moves).mean()

    # A game tells REINFORCE far less than a search tells the others, and costs it far less.
    assert regret(40_960 if method == "reinforce" else 4096) < 0.6 * regret(0)


def test_a_table_that_outgrows_its_room_gives_the_same_examples(monkeypatch):
    def examples(room):
        monkeypatch.setattr(DescentTraining, "long_game_leaves", lambda self, game: room)
        return play(learner("descent", "k4"), 20)

    for expected, found in zip(examples(10**6), examples(0), strict=True):
        np.testing.assert_array_equal(found, expected)


def test_descent_leaves_scores_out_by_default_where_they_can_contradict_the_result():
    def heuristic(game, **keys):
        return make_agent(tiny_training("descent", **keys), referee(game)).settings.train.heuristic

    assert [heuristic("k3", network="mlp"), heuristic("spcg:n=4"), heuristic("spcg:n=4", heuristic="mixed")] == [
        "mixed",
        "classic",
        "mixed",
    ]


def test_an_evaluator_follows_its_networks_weights_and_rounds_as_the_module_does():
    network = learner("alphazero", network="mlp").state.network
    states, evaluate = oracle("diamond").open_states, network.evaluator(padded=False)
    for seed in range(4):
        network.initialise(seed)
        with network.running(), torch.no_grad():
            expected = network(torch.from_numpy(referee("diamond").game.encode(states)))
            np.testing.assert_equal(tuple(evaluate(states)), tuple(part.numpy() for part in expected))
