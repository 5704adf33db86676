"""The pattern network's kernels, against the same network written with Torch's automatic gradients."""

import subprocess
import sys
from itertools import combinations

import numpy as np
import pytest
import torch
from miniatures import evaluator, resumed_and_unbroken, self_play
from small_games import random_positions, referee

from tangled_search import InputError
from tangled_search.agents.registry import make_agent
from tangled_search.games.registry import make_game
from tangled_search.nets.objective import Examples, Heads
from tangled_search.nets.on_torch.fitter import TorchFitter
from tangled_search.nets.settings import NetworkSettings
from tangled_search.tangled.nets.patterns import choose_patterns


class Plain(torch.nn.Module):
    """Reads the game's features, and knows nothing of bits, bytes or symmetries."""

    def __init__(self, arrays, bounded):
        super().__init__()
        self.patterns, self.bounded = torch.tensor(arrays["network.patterns"]).long(), bounded
        for name in ("rows", "stage_biases", "output_weights", "output_biases"):
            setattr(self, name, torch.nn.Parameter(torch.tensor(arrays[f"network.{name}"])))

    def forward(self, features):
        colours = features[:, :-1].unflatten(1, (-1, 4)).argmax(2)
        stages = (colours > 0).sum(1)
        rows = (colours[:, self.patterns] * 4 ** torch.arange(self.patterns.shape[1])).sum(2)
        hidden = (self.rows[torch.arange(len(self.patterns)), rows].sum(1) + self.stage_biases[stages]).relu()
        outputs = (self.output_weights[stages] @ hidden[:, :, None])[:, :, 0] + self.output_biases[stages]
        return outputs[:, 1:], outputs[:, 0].tanh() if self.bounded else outputs[:, 0]


def scrambled(network):
    rng = np.random.default_rng(0)
    for array in network.parameters:
        array[:] = rng.normal(0, 0.2, len(array))
    return network


def network_for(game, symmetric=True, **sizes):
    settings = NetworkSettings(**sizes).for_game(game)
    return scrambled(settings.on(game, Heads(policy=True, bounded_value=True)).build(symmetric=symmetric))


@pytest.fixture
def sixteen_edges(tmp_path):
    (tmp_path / "ring.txt").write_text("".join(f"{vertex} {(vertex + 1) % 16}\n" for vertex in range(16)))
    return make_game(str(tmp_path / "ring.txt"))


@pytest.mark.parametrize(("name", "sizes"), [("p3", {}), ("petersen", {"width": 48, "depth": 6}), (None, {})])
def test_its_estimates_are_those_of_the_plain_network(name, sizes, sixteen_edges):
    game = make_game(name) if name else sixteen_edges
    network, states = network_for(game, symmetric=False, **sizes), random_positions(game, 300)
    logits, values = network.evaluator(padded=True)(states)
    with torch.no_grad():
        plain_logits, plain_values = Plain(network.weights(), True)(torch.tensor(game.encode(states)))
    np.testing.assert_allclose(values, plain_values, atol=1e-5)
    np.testing.assert_allclose(logits, plain_logits.numpy() * game.legal(states), atol=1e-5)


@pytest.mark.parametrize("size", [1e-12, 1e-3, 1e3, 1e12])
@pytest.mark.parametrize("bounded", [False, True])
def test_weights_of_any_size_give_the_estimates_of_the_plain_network(size, bounded):
    game = make_game("p3")
    heads, states = Heads(policy=True, bounded_value=bounded), random_positions(game, 50)
    network = scrambled(NetworkSettings().for_game(game).on(game, heads).build(symmetric=False))
    for array in network.parameters:
        array *= size
    logits, values = network.evaluator(padded=True)(states)
    with torch.no_grad():
        plain_logits, plain_values = Plain(network.weights(), bounded)(torch.tensor(game.encode(states)))
    largest = float(plain_logits.abs().max())
    np.testing.assert_allclose(values, plain_values, atol=1e-6 if bounded else 1e-5 * largest)
    np.testing.assert_allclose(logits, plain_logits.numpy() * game.legal(states), atol=1e-5 * largest)


def test_weights_that_are_not_numbers_are_refused():
    network = network_for(make_game("p3"))
    arrays = network.weights()
    with pytest.raises(InputError, match="do not fit"):
        network.load_weights(arrays | {"network.rows": arrays["network.rows"] * np.nan})


def test_a_symmetry_keeps_the_value_and_carries_the_logits():
    game = make_game("cube")
    evaluate, states = network_for(game).evaluator(padded=True), random_positions(game, 300)
    maps = game.symmetries().moves
    images = np.array([game.states(game.colourings(states)[:, moves[::3] // 3]) for moves in maps])
    # Where a position is its own image, either of two moves may take the other's logit.
    lopsided = (images[1:] != states).any(axis=2).all(axis=0)
    logits, values = evaluate(states)
    assert len(maps) == 6 and lopsided.sum() > 200
    for moves, image in zip(maps, images, strict=True):
        np.testing.assert_array_equal(evaluate(image).values, values)
        np.testing.assert_array_equal(evaluate(image).logits[lopsided], logits[lopsided][:, moves])


@pytest.mark.parametrize(
    "spec",
    [
        "alphazero:",
        "descent:heuristic=classic",
        "descent:heuristic=score",
        "exit:",
        "exit:value_head=false",
        "reinforce:",
        "reinforce:baseline=none,train.truncated_weights=false",
    ],
)
def test_a_step_follows_the_gradient_of_the_losses_that_torch_networks_use(spec):
    training = make_agent(f"{spec},train.symmetries=false", referee("diamond")).training()
    game, settings, rate, rng = training.game, training.settings, 1e-3, np.random.default_rng(0)
    found = self_play(training, random_positions(game, 30))[0]
    for row in range(0, 30, 5):
        example = found.take([row])._replace(values=np.float32([0.6]))
        before = scrambled(training.state.network).weights()
        plain = Plain(before, settings.heads.bounded_value)
        objective = training.learner.objective
        torch_fitter = TorchFitter(game, plain, objective, 0.0, symmetric=False)
        losses = torch_fitter.losses(example, rng)
        reported = training.state.fitter.fit(example, rate, rng)
        assert reported == pytest.approx({name: loss.item() for name, loss in losses.items()}, abs=1e-3)

        sum(loss * {"value_loss": 0.5, "policy_loss": 0.2}[name] for name, loss in losses.items()).backward()
        if objective.value_loss == "cross-entropy":  # Whose slope is the error itself, and not twice that.
            (0.5 * torch_fitter.losses(example, rng)["value_loss"]).backward()
        for name, parameter in plain.named_parameters():
            change = training.state.network.weights()[f"network.{name}"] - before[f"network.{name}"]
            expected = -rate * (1 if name == "rows" else 0.015) * parameter.grad.numpy()
            np.testing.assert_allclose(change, expected, atol=0.05 * np.abs(expected).max() + 6e-8)


def test_a_policy_is_learned_for_every_image_of_its_position():
    training = make_agent("alphazero", referee("cube")).training()
    game, rng = training.game, np.random.default_rng(0)
    maps = game.symmetries().moves
    images = game.states(game.colourings(game.parse_state("200130000000")[None])[0, maps[:, ::3] // 3])
    wanted = np.eye(36, dtype=np.float32)[[20] * 50]
    training.state.fitter.fit(Examples(images[:1].repeat(50, axis=0), np.zeros(50, np.float32), wanted), 0.5, rng)
    assert len(np.unique(images, axis=0)) == 6
    assert maps[range(6), evaluator(training)(images).logits.argmax(axis=1)].tolist() == [20] * 6


def test_a_step_never_overshoots_however_large_the_weights():
    training = make_agent("descent:heuristic=score", referee("diamond")).training()
    training.state.network.parameters.output_weights[:] *= 30
    example = Examples(training.game.starts(1), np.float32([100]), np.empty((1, 0), np.float32))
    start = evaluator(training)(example.states).values[0]
    training.state.fitter.fit(example, 1.0, np.random.default_rng(0))
    assert abs(evaluator(training)(example.states).values[0] - 100) < 0.5 * abs(start - 100)


@pytest.mark.parametrize(("reuse", "sizes"), [(0.5, [5]), (3, [16, 14])])
def test_it_learns_from_as_many_examples_as_reuse_says(reuse, sizes):
    training = make_agent(f"exit:train.reuse={reuse},train.batch_size=16", referee("diamond")).training()
    rng = np.random.default_rng(0)
    batches = training.learner.batches(training.state, self_play(training, training.game.starts(10))[0], rng)
    assert [len(batch.states) for batch in batches] == sizes


def test_weight_decay_shrinks_only_the_rows_that_are_read():
    training = make_agent("descent:train.weight_decay=0.1", referee("diamond")).training()
    start, before = training.game.starts(1), training.state.network.weights()["network.rows"]
    example = Examples(start, evaluator(training)(start).values, np.empty((1, 0), np.float32))
    training.state.fitter.fit(example, 0.5, np.random.default_rng(0))
    before[:, 0] *= 0.95
    np.testing.assert_allclose(training.state.network.weights()["network.rows"], before, atol=1e-7)


@pytest.mark.parametrize("edges", range(5, 17))
def test_patterns_share_out_the_edges_evenly_and_seldom_repeat_a_pair(edges):
    patterns = choose_patterns(edges, 4)
    pairs = {pair for pattern in patterns.tolist() for pair in combinations(pattern, 2)}
    assert all(len(set(pattern)) == 4 for pattern in patterns)
    assert np.ptp(np.bincount(patterns.ravel(), minlength=edges)) <= 2
    assert len(pairs) >= 0.8 * min(16 * 6, edges * (edges - 1) // 2)


@pytest.mark.parametrize("spec", ["alphazero:", "descent:", "exit:dataset=batch", "reinforce:train.opponents=2"])
def test_a_run_that_is_resumed_after_every_round_equals_an_unbroken_one(spec, tmp_path):
    agent = make_agent(f"{spec},train.games=60,train.parallel_games=16", referee("diamond"))
    np.testing.assert_equal(*resumed_and_unbroken(agent.training, tmp_path))


@pytest.mark.parametrize(
    "damage",
    [
        {"network.patterns": np.full((16, 4), 99)},
        {"network.maps": np.array([[0, 1, 2, 3, 4], [0, 1, 2, 3, 99]])},
        {"network.maps": np.empty((0, 5))},
        {"network.rows": np.zeros((16, 4, 64))},
        {"network.extra": np.zeros(1)},
    ],
)
def test_weights_that_would_send_a_kernel_out_of_bounds_are_refused(damage):
    network = network_for(make_game("diamond"))
    with pytest.raises(InputError, match="do not fit"):
        network.load_weights(network.weights() | damage)


@pytest.mark.parametrize(
    ("game", "name"),
    [
        ("k3", "patterns"),
        ("petersen", "patterns"),
        ("k3:vertices=free", "mlp"),
        ("mutant-c60", "graph"),
        ("hex", "sparse"),
    ],
)
def test_the_default_network_suits_the_game(game, name):
    assert NetworkSettings().for_game(make_game(game)).name == name


def test_a_key_that_is_given_beats_the_networks_default():
    def rates(*specs):
        return [make_agent(spec, referee("k3")).settings.train.learning_rate for spec in specs]

    assert rates("descent", "descent:network=mlp", "descent:train.learning_rate=0.006") == [0.5, 0.006, 0.006]


@pytest.mark.parametrize(
    ("keys", "game", "message"),
    [
        ("network=patterns", "k3:vertices=free", "fixed owners and at most 16 edges"),
        ("network.width=20", "k3", "multiple of 16"),
        ("network.depth=4", "k3", "at most the 3 edges"),
        ("network.depth=11", "moser", "parameters"),
        ("device=cuda", "k3", "runs on the CPU"),
    ],
)
def test_patterns_that_cannot_be_had_are_refused(keys, game, message):
    with pytest.raises(InputError, match=message):
        make_agent(f"descent:{keys}", referee(game))


def test_a_duel_of_pattern_networks_never_imports_torch():
    program = (
        "import sys, tangled_search as ts;"
        "ts.duel('alphazero:train.games=8', 'descent:train.games=8', game='k3', games=2);"
        "print('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "False\n"
