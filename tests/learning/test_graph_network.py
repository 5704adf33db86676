import copy

import numpy as np
import pytest
import torch
from small_games import random_positions, referee, tiny_training

from tangled_search import InputError
from tangled_search.agents.registry import make_agent
from tangled_search.games.registry import make_game
from tangled_search.nets.objective import Heads
from tangled_search.nets.on_torch.runtime import one_thread
from tangled_search.nets.settings import NetworkSettings


def untrained(game, policy=True, **sizes):
    settings = NetworkSettings(name="graph", **sizes).for_game(game)
    network = settings.on(game, Heads(policy=policy, bounded_value=True)).build(symmetric=False)
    network.initialise(0)
    return network


@pytest.mark.parametrize("name", ["cube", "prism:vertices=free"])
def test_a_symmetry_of_the_board_keeps_the_value_and_carries_the_logits(name):
    game = make_game(name)
    network, symmetries = untrained(game), game.symmetries()
    features = torch.from_numpy(game.encode(random_positions(game, 20)))
    logits, values = network(features)
    assert len(symmetries.moves) > 1 and values.std() > 0.01 and logits.std(dim=0).min() > 0.01
    for sources, moves in zip(*symmetries, strict=True):
        torch.testing.assert_close(network(features[:, sources]), (logits[:, moves], values))


def test_a_message_travels_one_edge_a_round_and_stops_at_a_grey_one(tmp_path):
    (tmp_path / "path.txt").write_text("".join(f"{vertex} {vertex + 1}\n" for vertex in range(5)))
    game = make_game(str(tmp_path / "path.txt"))
    network = untrained(game, depth=2)

    def first_edge(state):
        return network(torch.from_numpy(game.encode(game.parse_state(state)[None])))[0][0, :3].tolist()

    assert first_edge("02222") != first_edge("02322")
    assert first_edge("02222") == first_edge("02232")
    assert first_edge("01222") == first_edge("01322")


@pytest.mark.parametrize(
    ("name", "width", "policy"), [("mutant-c60", 16, True), ("prism:vertices=free", 7, True), ("cube", 41, False)]
)
def test_the_kernel_agrees_with_torch_and_follows_changes_to_a_copy(name, width, policy):
    game = make_game(name)
    original = untrained(game, policy, width=width, depth=4)
    features = torch.from_numpy(game.encode(random_positions(game, 37)))
    with torch.no_grad():
        before = original(features)
        network, rng = copy.deepcopy(original), torch.Generator().manual_seed(0)
        for weights in network.parameters():
            weights += 0.05 * torch.randn(weights.shape, generator=rng)  # Biases start at 0.
        compiled = network(features)
    torch.testing.assert_close(compiled, network(features), atol=2e-5, rtol=1e-4)
    torch.testing.assert_close(before, original(features), atol=2e-5, rtol=1e-4)


def test_gradients_match_finite_differences():
    game = make_game("diamond:vertices=free")
    body = untrained(game, width=3, depth=3).body.double()
    features = torch.from_numpy(game.encode(random_positions(game, 4))).double()
    biases = torch.linspace(-0.4, 0.5, 3, dtype=torch.float64)  # Away from the kink of a ReLU at 0.

    def outputs(stem):
        return torch.func.functional_call(body, {"stem.weight": stem, "stage.bias": biases}, features)

    assert torch.autograd.gradcheck(outputs, body.stem.weight.detach().requires_grad_())


def test_an_estimate_does_not_depend_on_the_batch():
    game = make_game("mutant-c60")
    evaluator, states = untrained(game).evaluator(padded=True), random_positions(game, 150)
    rows = np.random.default_rng(0).permutation(150)[:37]
    with one_thread():
        for whole, part in zip(evaluator(states), evaluator(states[rows]), strict=True):
            assert (whole[rows] == part).all()


@pytest.mark.parametrize("method", ["alphazero", "descent", "exit", "reinforce"])
def test_every_learner_trains_it_and_plays_from_the_stored_model(method):
    agents = [make_agent(tiny_training(method, games, network="graph"), referee("diamond")) for games in (0, 32)]
    states = random_positions(agents[0].game, 10)
    for agent in agents:
        moves = agent.decide(states, np.zeros(10, np.uint64)).moves
        assert agent.game.legal(states)[np.arange(10), moves].all()
    assert (agents[0].evaluator(states).values != agents[1].evaluator(states).values).all()


def test_a_game_with_no_graph_is_refused():
    with pytest.raises(InputError, match="network=graph needs a Tangled board"):
        make_agent("descent:network=graph", referee("hex:size=3"))
