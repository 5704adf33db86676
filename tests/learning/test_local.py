"""The local network, against Torch's convolutions, and its updates against computing each position afresh."""

import json
import math
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from miniatures import resumed_and_unbroken, train, value_children
from small_games import random_positions, referee
from torch.nn import functional

import tangled_search as ts
from tangled_search import InputError
from tangled_search.agents.choices import Choices
from tangled_search.agents.registry import make_agent
from tangled_search.games.conformance import GuardedRules
from tangled_search.games.grid.grid_game import GridGame
from tangled_search.matches.cluster import recipes
from tangled_search.nets.local import network as local
from tangled_search.nets.local.optimiser import Optimiser
from tangled_search.nets.objective import Examples, Heads
from tangled_search.nets.on_torch.fitter import TorchFitter
from tangled_search.nets.settings import NetworkSettings
from tangled_search.studies.tuning.method import Method

HEX = "hex:size=5"
SAMPLE = Path(__file__).parents[1] / "samples" / "local-1"


def scrambled(network):
    network.initialise(0)
    rng = np.random.default_rng(0)
    network.load_weights({name: each + rng.normal(0, 0.06, each.shape) for name, each in network.weights().items()})
    return network


def network_for(game, **keys):
    architecture = NetworkSettings(name="local", **keys).for_game(game).on(game, Heads(True, True))
    return architecture, scrambled(architecture.build(symmetric=False))


def nearest(numbers):
    """Rounding that the gradient ignores."""
    return (numbers.detach() + 0.5).floor() + (numbers - numbers.detach())


class Plain(torch.nn.Module):
    """The network as its manual describes it, for these states alone, each under one of the game's symmetries."""

    def __init__(self, architecture, arrays, states, maps=0):
        super().__init__()
        game, inputs = architecture.game, architecture.inputs
        self.game, self.architecture = game, architecture
        self.weights = torch.nn.ParameterDict({name[8:]: torch.tensor(each).double() for name, each in arrays.items()})
        movers, words, rules = game.movers(states), states, GuardedRules(game, game.rules)
        if inputs.filled_words:
            words = np.array([rules.inputs(state, inputs.filled_words) for state in states])
        bits = np.unpackbits(words.view(np.uint8), axis=1, bitorder="little")[:, : inputs.rows.shape[2]] == 1
        planes = np.zeros((len(states), 4 * math.ceil((inputs.planes + 1) / 4) * game.area))
        planes[bits.nonzero()[0], inputs.rows[maps, movers][bits]] = 1
        self.planes = torch.tensor(planes.reshape(len(states), -1, *game.on_board.shape))
        self.on_board = self.planes[:, inputs.planes] = torch.tensor(game.on_board)
        self.stages = np.minimum(16 * game.moves_played(states) // game.max_length, 15)
        self.signs, self.moves = torch.tensor(1 - 2 * movers), torch.tensor(inputs.move_rows[maps, movers])

    def forward(self, features=None):
        weights, width, depth = self.weights, self.architecture.width, self.architecture.depth
        board, filters, biases = 32 * self.planes, weights["filters"], weights["biases"]
        for number, (radius, outputs) in enumerate([(2, width), *[(1, width)] * depth, (0, 2 * width)]):
            span = range(-radius, radius + 1)
            taps = torch.tensor([[not self.game.hexagonal or abs(a + b) <= radius for b in span] for a in span])
            used, biased = taps.sum() * board.shape[1] * outputs, outputs * (1 if number else self.game.area)
            own, filters = filters[:used].view(-1, board.shape[1], outputs), filters[used:]
            bias, biases = biases[:biased].view(-1, outputs), biases[biased:]
            scale = 2 ** (127 / own.detach().abs().amax(dim=(0, 1))).log2().floor().clamp(0, 16)
            square = torch.zeros(*taps.shape, *own.shape[1:], dtype=torch.float64)
            square[taps] = nearest(own * scale).clamp(-127.5, 127.5) / scale
            total = functional.conv2d(board, square.permute(3, 2, 0, 1), padding=radius)
            total = (total.flatten(2) + (nearest(32 * bias * scale) / scale).T).view_as(total)
            total = nearest(total) + (board if 0 < number <= depth else 0)
            board = torch.where((total > 0) & (total < 127), total, total.detach().clamp(0, 127)) * self.on_board
        cells = board[:, :, self.on_board] / 32
        pooled = torch.cat([4 * cells.mean(dim=2), cells.amax(dim=2)], dim=1)
        hidden = (pooled @ weights["pooled"].view(-1, 32) + weights["stages"].view(-1, 32)[self.stages]).relu()
        outputs = hidden @ weights["outputs"].view(-1, 32).T
        logits = torch.cat(
            [(weights["moves"].view(-1, 2 * width) @ board.flatten(2) / 32).flatten(1), outputs[:, 1:]], 1
        )
        values = self.signs * outputs[:, 0]
        values = values.tanh() if self.architecture.heads.bounded_value else values
        return (logits.gather(1, self.moves) if logits.numel() else logits).float(), values.float()


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        (HEX, {}),
        ("hex:size=13,swap=true", {"width": 32, "depth": 2}),
        (HEX, {"inputs": "board", "depth": 1}),
        ("othello:size=6", {}),
        ("havannah:size=3", {}),
    ],
)
def test_its_estimates_are_those_of_plain_convolutions_whatever_was_valued_before(name, keys):
    game = referee(name).game
    (architecture, network), states = network_for(game, **keys), random_positions(game, 60)
    states = np.concatenate([states, game.children(game.starts(1))[2][:3], states[:9]])
    evaluate = network.evaluator(padded=True)
    logits, values = evaluate(states)
    with torch.no_grad():
        plain_logits, plain_values = Plain(architecture, network.weights(), states)()
    np.testing.assert_allclose(values, plain_values, atol=3e-4)
    np.testing.assert_allclose(logits, plain_logits.numpy() * game.legal(states), atol=1e-4)
    assert values.std() > 0.02
    assert values.tolist() == [evaluate(state[None]).values[0] for state in states]


@pytest.mark.parametrize(("name", "inputs"), [("hex:size=13,swap=true", "links"), ("hex:size=13", "board")])
def test_an_updated_child_has_exactly_the_value_of_a_fresh_position(name, inputs):
    game = referee(name).game
    rows, moves, children = game.children(parents := random_positions(game, 8))
    rows, moves, children = (each[~game.is_over(children)] for each in (rows, moves, children))
    evaluator, found = network_for(game, inputs=inputs, depth=2)[1].evaluator(padded=True), np.empty(len(rows))
    value_children(game.rules, evaluator.in_kernel(), parents, rows, moves, children, found)
    assert found.astype(np.float32).tolist() == [evaluator(child[None]).values[0] for child in children]


def test_more_positions_than_it_remembers_get_their_own_answers():
    game = referee(HEX).game
    network, states = network_for(game)[1], random_positions(game, 40)
    expected, remembering = network.evaluator(padded=True)(states), network.in_kernel()
    small = remembering._replace(slots=remembering.slots[:8], states=remembering.states[:5])
    evaluator, order = network.evaluator(padded=True), np.random.default_rng(0).integers(40, size=600)
    evaluator.in_kernel = lambda: small
    np.testing.assert_equal(tuple(evaluator(states[order])), tuple(each[order] for each in expected))


@pytest.mark.parametrize(
    ("name", "spec"),
    [
        (f"{HEX},swap=true", "alphazero:network.depth=2"),
        (HEX, "descent:heuristic=score,network.inputs=board,network.width=32"),
        (HEX, "exit:value_head=false"),
        (HEX, "reinforce:"),
        ("othello:size=6", "alphazero:"),
    ],
)
def test_its_gradient_is_torchs_under_every_symmetry(name, spec, monkeypatch):
    training = make_agent(f"{spec},network=local", referee(name)).training()
    game, network, objective = training.game, scrambled(training.state.network), training.learner.objective
    # The changes go back through the weights as they were before rounding, so these are made to need none.
    network.load_weights({name: np.rint(64 * each) / 64 for name, each in network.weights().items()})
    rng, states = np.random.default_rng(0), np.concatenate([random_positions(game, 69), game.starts(1)])
    states[-1] = game.play(states[-1:], [game.legal(states[-1:]).argmax()])  # White may swap.
    policies = rng.random((70, game.action_count)) * game.legal(states)
    policies /= policies.sum(axis=1, keepdims=True)
    if objective.move_weights is not None:
        policies *= policies == policies.max(axis=1, keepdims=True)
    policies = policies[:, : None if training.settings.heads.policy else 0]
    examples = Examples(states, rng.uniform(-1, 1, 70).astype(np.float32), np.ascontiguousarray(policies, np.float32))
    found = []
    monkeypatch.setattr(Optimiser, "step", lambda self, descents, count, *_: found.append(descents / count))
    reported = training.state.fitter.fit(examples, 0.01, np.random.default_rng(5))

    architecture = training.state.architecture
    maps = np.random.default_rng(5).integers(len(architecture.inputs.rows), size=70)
    plain = Plain(architecture, network.weights(), examples.states, maps)
    losses = TorchFitter(game, plain, objective, 0.0, symmetric=False).losses(examples, np.random.default_rng(0))
    assert reported == pytest.approx({name: loss.item() for name, loss in losses.items()}, abs=1e-4)
    value_weight = 0.5 if objective.value_loss == "squared" else 1  # The kernels step on half of the square.
    sum(loss * (value_weight if name == "value_loss" else 1) for name, loss in losses.items()).backward()
    for part, descents in local.Weights.within(found[0], architecture.sizes)._asdict().items():
        if (gradient := plain.weights[part].grad) is not None:
            np.testing.assert_allclose(descents, -gradient, atol=2e-5, rtol=1e-3, err_msg=part)
    assert abs(found[0][: architecture.sizes[0]]).max() > 1e-3


def test_a_step_is_muon_on_the_matrices_and_adam_on_the_rest():
    rng, shapes = np.random.default_rng(0), np.array([[76, 16], [16, 32]])
    weights, descents = np.zeros(1740, np.float32), rng.standard_normal(1740, np.float32)
    Optimiser(weights, shapes).step(descents, 1, 20.0, 0.0)  # The first step has a twentieth of the rate.
    *matrices, rest = zip(*(np.split(each, shapes.prod(axis=1).cumsum()) for each in (weights, descents)), strict=True)
    for shape, (moved, descent) in zip(shapes, matrices, strict=True):
        left, sizes, right = np.linalg.svd(descent.reshape(shape) / np.linalg.norm(descent), full_matrices=False)
        for _ in range(5):
            sizes = 3.4445 * sizes - 4.775 * sizes**3 + 2.0315 * sizes**5
        np.testing.assert_allclose(moved.reshape(shape), left * sizes @ right, atol=1e-4)
        assert 0.6 < sizes.min() < sizes.max() < 1.3
    np.testing.assert_allclose(rest[0], 0.3 * np.sign(rest[1]), atol=1e-4)


@pytest.mark.parametrize("method", ["alphazero", "descent"])
def test_a_training_is_the_same_on_any_threads_and_after_any_stop(method, tmp_path):
    keys = "network=local,train.games=12,train.parallel_games=4,train.budget=8"
    agent = make_agent(f"{method}:{keys}", referee(HEX))
    resumed, unbroken = resumed_and_unbroken(agent.training, tmp_path)
    with (spread := agent.training()).spread_over(3):
        train(spread)
    np.testing.assert_equal([resumed, spread.checkpoint().arrays], [unbroken, unbroken[0]])


@pytest.mark.parametrize(("method", "games"), [("descent", 150), ("alphazero", 300), ("exit", 4000)])
def test_a_short_training_beats_plain_search_with_as_many_leaves(method, games):
    spec = f"{method}:network=local,train.games={games}"
    assert ts.duel(spec, "mcts", game=HEX, games=100, seeds=1, equal_time=False).mean_score > 0.7


def test_a_grid_game_with_no_inputs_of_its_own_shows_each_mover_its_own_planes(monkeypatch):
    game = referee("breakthrough:size=5").game
    monkeypatch.setattr(type(game), "sparse_inputs", GridGame.sparse_inputs)
    (architecture, network), states = network_for(game), random_positions(game, 20)
    plain = Plain(architecture, network.weights(), states)
    for state, planes, mover in zip(states, plain.planes.numpy(), game.movers(states), strict=True):
        expected = np.zeros((2, 2, 5, 5))
        expected[mover] = game.cells(state, mover), game.cells(state, 1 - mover)
        np.testing.assert_array_equal(planes[:4], expected.reshape(4, 5, 5))
    np.testing.assert_allclose(network.evaluator(padded=True)(states).values, plain()[1].detach(), atol=3e-4)


def test_a_model_of_format_1_gives_its_stored_outputs():
    stored = json.loads((SAMPLE / "outputs.json").read_text())
    values, policies = ts.load_model(SAMPLE).evaluate(stored["states"])
    np.testing.assert_allclose([values, policies.max(axis=1)], [stored["values"], stored["top_priors"]], atol=1e-5)


def test_a_processor_with_no_instruction_for_bytes_gives_the_same_outputs():
    program = """
import json, sys, tangled_search as ts
print(ts.load_model(sys.argv[1]).evaluate(json.load(open(sys.argv[1] + "/outputs.json"))["states"]).values.tolist())
"""
    plain = os.environ | {"NUMBA_CPU_NAME": "generic"}
    done = subprocess.run([sys.executable, "-c", program, SAMPLE], env=plain, capture_output=True, check=True)
    np.testing.assert_allclose(
        json.loads(done.stdout), json.loads((SAMPLE / "outputs.json").read_text())["values"], atol=1e-5
    )


@pytest.mark.parametrize(
    ("name", "keys", "message"),
    [
        (HEX, "network.width=24", "multiple of 16"),
        (HEX, "network.width=4096", "at most 256"),
        (HEX, "network.inputs=mobility", "no network.inputs=mobility. It has: board, links"),
        (HEX, "device=cuda", "runs on the CPU"),
        ("diamond", "", "is for board games"),
    ],
)
def test_keys_and_games_that_do_not_suit_it_are_refused(name, keys, message):
    with pytest.raises(InputError, match=message):
        make_agent(f"descent:network=local,{keys}", referee(name))


@pytest.mark.parametrize(
    ("name", "spec", "network"),
    [
        ("hex", "alphazero", "local"),
        ("havannah", "exit:network.inputs=board", "local"),
        ("hex", "descent", "sparse"),
        (HEX, "alphazero", "sparse"),
        ("othello", "alphazero", "sparse"),
        ("hex", "alphazero:network.width=256", "sparse"),
        ("hex", "alphazero:network.depth=2", "mlp"),
    ],
)
def test_it_is_the_default_where_it_wins_and_only_at_its_own_size(name, spec, network):
    agent = make_agent(spec, referee(name))
    assert agent.settings.train.network.name == network
    assert make_agent(recipes._own_keys(agent), referee(name)).training_identity == agent.training_identity


def test_a_size_that_leads_to_another_network_is_told_and_a_tuning_keeps_its_network():
    told = []
    make_agent("alphazero:network.width=32", referee("hex"), Choices(tell=told.append))
    assert "so it gets network=sparse" in told[0]
    tuned = Method("alphazero", "alphazero", referee("hex"), Choices(), 1.0).agent({"train.network.width": 32})
    assert (tuned.settings.train.network.name, tuned.settings.train.network.width) == ("local", 32)


def test_a_whole_dataset_has_no_window():
    agents = [make_agent(f"exit:dataset={name}", referee("hex")) for name in ("buffer", "exponential", "batch")]
    assert [agent.settings.train.window for agent in agents] == [0.3, 1, 1]
