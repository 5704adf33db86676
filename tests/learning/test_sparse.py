"""The sparse network, against the same network in Torch, and searches that call it against those that ask Python."""

import json
from functools import cache
from itertools import product, takewhile
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import example, given, strategies as st
from miniatures import resumed_and_unbroken, self_play, value_children
from small_games import random_positions, referee

import tangled_search as ts
from tangled_search import InputError
from tangled_search.agents.registry import make_agent
from tangled_search.core.compiled.arithmetic import decay, quick_tanh
from tangled_search.core.compiled.kernels import kernel
from tangled_search.games.conformance import GuardedRules
from tangled_search.games.grid.grid_game import EMPTY
from tangled_search.matches.cluster import recipes
from tangled_search.nets.bit_inputs import STAGES
from tangled_search.nets.objective import Heads
from tangled_search.nets.on_torch.fitter import TorchFitter
from tangled_search.nets.settings import NetworkSettings
from tangled_search.nets.sparse.evaluator import Sums
from tangled_search.nets.sparse.layout import FIRST_MOVE

HEX = "hex:size=5"
SAMPLES = Path(__file__).parents[1] / "samples"


def scrambled(network):
    rng = np.random.default_rng(0)
    network.load_weights({name: rng.normal(0, 0.1, array.shape) for name, array in network.weights().items()})
    return network


def network_for(game, **keys):
    settings = NetworkSettings(name="sparse", **keys).for_game(game)
    return scrambled(settings.on(game, Heads(policy=True, bounded_value=True)).build(symmetric=False)), settings.inputs


def bits_of(game, inputs, states):
    if inputs.filled_words:
        rules = GuardedRules(game, game.rules)
        states = np.array([rules.inputs(state, inputs.filled_words) for state in states])
    return np.unpackbits(states.view(np.uint8), axis=1, bitorder="little")[:, : inputs.rows.shape[2]].astype(bool)


class Plain(torch.nn.Module):
    """For these states alone, in float32, and summed afresh for each."""

    def __init__(self, arrays, game, name, states, bounded=True):
        super().__init__()
        for part in ("rows", "outputs", "biases"):
            setattr(self, part, torch.nn.Parameter(torch.tensor(arrays[f"network.{part}"])))
        inputs, movers = game.sparse_inputs()[name], game.movers(states)
        self.stages, self.bounded = STAGES * game.moves_played(states) // game.max_length, bounded
        self.used = torch.zeros(len(states), len(self.rows))
        for row, bits in enumerate(bits_of(game, inputs, states)):
            self.used[row, [self.stages[row], *(STAGES + inputs.rows[0, movers[row], bits])]] = 1
        self.signs, self.moves = torch.tensor(1 - 2 * movers), torch.tensor(inputs.move_rows[0, movers])

    def forward(self, features=None):
        outputs = (self.used @ self.rows).clamp(0, 1).square() @ self.outputs.T + self.biases
        values = self.signs * (outputs[:, 0] + outputs[range(len(outputs)), 1 + self.stages])
        logits = outputs[:, FIRST_MOVE:]
        return logits.gather(1, self.moves) if logits.numel() else logits, values.tanh() if self.bounded else values


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        (HEX, {}),
        ("hex:size=13", {"width": 200}),
        (HEX, {"inputs": "board", "width": 8}),
        ("othello:size=6", {}),
        ("breakthrough:size=5", {}),
        ("toy", {}),
    ],
)
def test_its_estimates_are_those_of_the_plain_network_whatever_was_valued_before(name, keys):
    game = referee(name).game
    (network, inputs), states = network_for(game, **keys), random_positions(game, 60)
    evaluate = network.evaluator(padded=True)
    logits, values = evaluate(states)
    with torch.no_grad():
        plain_logits, plain_values = Plain(network.weights(), game, inputs, states)()
    np.testing.assert_allclose(values, plain_values, atol=0.02)
    np.testing.assert_allclose(logits, plain_logits.numpy() * game.legal(states), atol=0.04)
    assert values.std() > 0.05
    assert values.tolist() == [evaluate(state[None]).values[0] for state in states]


@cache
def family():
    """Some positions, their unfinished children, and for each child 1 at every row of weights that it uses."""
    game = referee(HEX).game
    rows, moves, children = game.children(parents := random_positions(game, 12))
    rows, moves, children = (each[~game.is_over(children)] for each in (rows, moves, children))
    plain = Plain(network_for(game)[0].weights(), game, "links", children)
    return game, (parents, rows, moves, children), plain.used.numpy().astype(float), plain.stages


def outputs_of(rows, outputs):
    """A network with these weights, and for `family`'s children its value and its logits, which are unbounded."""
    game, relatives, _, _ = family()
    settings = NetworkSettings(name="sparse", width=rows.shape[1]).for_game(game)
    network = settings.on(game, Heads(policy=True, bounded_value=False)).build(symmetric=False)
    network.load_weights({"network.rows": rows, "network.outputs": outputs, "network.biases": np.zeros(len(outputs))})
    evaluator, as_children = network.evaluator(padded=True), np.empty(len(relatives[-1]), np.float32)
    logits, values = evaluator(relatives[-1])
    value_children(game.rules, evaluator.in_kernel(), *relatives, as_children)
    np.testing.assert_array_equal(as_children, values)
    return evaluator.in_kernel(), np.column_stack([values, logits])


def in_float64(hidden, outputs):
    game, (*_, children), _, stages = family()
    every, moves = hidden @ outputs.T, game.sparse_inputs()["links"].move_rows[0, game.movers(children)]
    values = game.signs(children) * (every[:, 0] + every[range(len(every)), 1 + stages])
    return np.column_stack([values, np.take_along_axis(every[:, FIRST_MOVE:], moves, 1) * game.legal(children)])


def random_weights(rng, width):
    return rng.standard_normal((family()[2].shape[1], width)), rng.standard_normal((FIRST_MOVE + 25, width))


SIZES = st.one_of(st.floats(-2, 2), st.floats(-30, 30)).map(lambda power: 10**power)


@given(SIZES, SIZES, st.sampled_from([0, 1]), st.sampled_from([0, 1, 2]), SIZES, st.integers(0, 99))
@example(3.0, 0.1, 1, 2, 1.0, 0)  # Sums beyond 16 bits.
@example(0.05, 0.1, 0, 0, 1e4, 0)
@example(0.05, 0.1, 0, 1, 1e4, 0)
@example(1e-5, 1e-5, 0, 2, 1.0, 0)
def test_estimates_are_within_rounding_of_weights_of_any_size(row_size, output_size, lean, layer, outlier, seed):
    rng, used = np.random.default_rng(seed), family()[2]
    rows, outputs = random_weights(rng, rng.choice([16, 200]))
    rows, outputs = (row_size * (rows + lean * rng.choice([-1, 1], rows.shape[1]))), output_size * outputs
    if layer < 2:
        (rows, outputs)[layer][(used.sum(axis=0).argmax(), 0)[layer], 0] = rng.choice([-1, 1]) * outlier
    rows, outputs = (each.astype(np.float32).astype(float) for each in (rows, outputs))
    network, found = outputs_of(rows, outputs)

    def hidden(shift):
        return np.clip(used @ rows + shift, 0, 1) ** 2

    # The most by which rounding can move a unit's sum, then the unit itself, then an output's weight.
    if isinstance(network, Sums):
        slack, floor, step = used.sum(axis=1, keepdims=True) / 1024, 1 / 1024, 1 / 2048
        assert min(abs(rows).max(), abs(outputs).max()) > 0.003
    else:
        slack, floor, step = 1e-5 * used @ abs(rows), 1e-37, 0
    spread, highest = hidden(slack) - hidden(-slack) + floor, hidden(slack)
    bound = abs(in_float64(spread, abs(outputs))) + abs(in_float64(highest, step + 1e-5 * abs(outputs)))
    assert (abs(found - in_float64(hidden(0), outputs)) <= bound + 1e-37).all()


@pytest.mark.parametrize("largest", [1, 4, 20, 31])
def test_weights_that_need_no_rounding_give_exact_sums_however_large(largest):
    """Every weight is a multiple of a quarter, and half of the units have the largest that there is in every row."""
    rng = np.random.default_rng(largest)
    rows, outputs = (np.sign(each) / 4 for each in random_weights(rng, 200))
    rows[:, :100] = largest * np.where(rng.random((len(rows), 100)) < np.linspace(-0.2, 1.2, 100), 1, -1)
    rows[STAGES:, :100:2] -= np.sign(rows[STAGES:, :100:2]) / 4
    network, found = outputs_of(rows, outputs)
    assert isinstance(network, Sums)
    np.testing.assert_array_equal(found, in_float64(np.clip(family()[2] @ rows, 0, 1) ** 2, outputs))


@pytest.mark.parametrize(
    "spec", ["alphazero:", "descent:heuristic=score", "exit:", "exit:value_head=false", "reinforce:"]
)
def test_steps_are_those_of_torchs_adamw_on_the_same_losses(spec):
    training = make_agent(f"{spec},train.symmetries=false,network.width=24", referee(HEX)).training()
    game, rng, network = training.game, np.random.default_rng(0), scrambled(training.state.network)
    examples = self_play(training, random_positions(game, 30))[0].take(slice(30))
    plain = Plain(network.weights(), game, "links", examples.states, training.settings.heads.bounded_value)
    objective = training.learner.objective
    fitter = TorchFitter(game, plain, objective, 0.0, symmetric=False)
    optimiser = torch.optim.AdamW(plain.parameters(), 0.003, weight_decay=training.settings.weight_decay)
    value_weight = 0.5 if objective.value_loss == "squared" else 1  # The kernels step on half of the square.
    for _ in range(3):
        losses = fitter.losses(examples, rng)
        reported = training.state.fitter.fit(examples, 0.003, rng)
        assert reported == pytest.approx({name: loss.item() for name, loss in losses.items()}, abs=2e-3)
        optimiser.zero_grad()
        sum(loss * (value_weight if name == "value_loss" else 1) for name, loss in losses.items()).backward()
        optimiser.step()
    for name, parameter in plain.named_parameters():
        assert np.isclose(network.weights()[f"network.{name}"], parameter.detach(), atol=3e-4).mean() > 0.98


@pytest.mark.parametrize(
    ("name", "spec"),
    [
        (HEX, "descent:budget=400"),
        ("othello:size=6", "descent:budget=400"),
        ("toy", "descent:budget=40"),
        (HEX, "alphazero:budget=40"),
        (HEX, "alphazero:budget=40,search=gumbel"),
        (HEX, "exit:budget=40"),
    ],
)
def test_a_search_finds_the_same_whether_it_calls_the_network_or_asks_python(name, spec):
    agent = make_agent(f"{spec},network=sparse", referee(name)).for_timing()
    states, seeds, compiled = random_positions(agent.game, 40), np.arange(40, dtype=np.uint64), agent.evaluator
    inside = agent.decide(states, seeds)
    agent.evaluator = lambda states: compiled(states)
    outside = agent.decide(states, seeds)
    np.testing.assert_allclose(inside.priors, outside.priors, atol=1e-5)
    close = np.isclose(inside.move_values, outside.move_values, rtol=0, atol=1e-6, equal_nan=True)
    same = (close & (inside.visits == outside.visits)).all(axis=1)
    # Priors that differ by rounding can break a tie at any depth. Descent has no priors.
    assert same.mean() >= (1 if spec.startswith("descent") else 0.9)


def board_of(game, state):
    return np.array([list(row) for row in game.format_state(state).split(":")[0].split("/")])


def rows_of(game, name, state, number=0):
    inputs, mover = game.sparse_inputs()[name], game.movers(state[None])[0]
    moves = inputs.move_rows[number, mover, game.legal(state[None])[0]]
    return sorted(inputs.rows[number, mover, bits_of(game, inputs, state[None])[0]].tolist()), sorted(moves.tolist())


@pytest.mark.parametrize("name", ["hex:size=6", "breakthrough:size=6", "othello:size=6", "othello:size=10"])
def test_each_map_gives_the_inputs_and_the_moves_of_a_turned_board(name):
    game = referee(name).game
    for state in random_positions(game, 12):
        board, side = board_of(game, state), game.movers(state[None])[0]
        turns = [board, board[:, ::-1]] if game.name == "breakthrough" else [board, board[::-1, ::-1]]
        if game.name == "othello":
            turns = [np.rot90(face, turn) for face in (board, board.T) for turn in range(4)]
        images = [game.state_of(np.select([each == "x", each == "o"], [0, 1], EMPTY), side, 0, False) for each in turns]
        for inputs in game.sparse_inputs():
            mapped = [rows_of(game, inputs, state, number) for number in range(len(turns))]
            assert sorted(mapped) == sorted(rows_of(game, inputs, image) for image in images)


@pytest.mark.parametrize("name", ["clobber:size=5", "amazons:size=6", "surakarta", "havannah:size=4"])
def test_each_map_of_a_game_with_no_direction_gives_the_inputs_of_a_turned_board(name):
    game = referee(name).game
    states = random_positions(game, 30)
    for state in states[game.moves_played(states) % game.turn_parts == 0]:
        board, side = game.board_of(state), game.movers(state[None])[0]
        turns = [np.rot90(face, turn) for face in (board, board.T) for turn in range(4)]
        if game.name == "havannah":
            turns = board.ravel()[game.symmetries().moves].reshape(12, *board.shape)
        images = [game.checked_state(each, side, None) for each in turns]
        for inputs in game.sparse_inputs():
            mapped = [rows_of(game, inputs, state, number) for number in range(len(turns))]
            assert sorted(mapped) == sorted(rows_of(game, inputs, image) for image in images)


@pytest.mark.parametrize(
    ("name", "turn"), [("hex:size=6", np.transpose), ("breakthrough", np.flipud), ("othello", np.copy)]
)
def test_white_sees_its_position_as_black_would(name, turn):
    game = referee(name).game
    for state in random_positions(game, 12):
        board, side = turn(board_of(game, state)), game.movers(state[None])[0]
        swapped = game.state_of(np.select([board == "x", board == "o"], [1, 0], EMPTY), 1 - side, 0, False)
        assert all(rows_of(game, inputs, state) == rows_of(game, inputs, swapped) for inputs in game.sparse_inputs())


def planes_of(game, state):
    """Sets of (row, column), for the first player to move: the mover's first plane, the other side's, and so on."""
    rows = rows_of(game, list(game.sparse_inputs())[-1], state)[0]
    return [{divmod(row % game.size**2, game.size) for row in rows if row // game.size**2 == n} for n in range(8)]


def first_to_move(name):
    game = referee(name).game
    states = random_positions(game, 60)
    for state in states[game.movers(states) == 0]:
        board = board_of(game, state)
        yield game, state, *({*map(tuple, np.argwhere(board == mark).tolist())} for mark in "xo.")


@pytest.mark.parametrize("size", [6, 11])
def test_hex_links_are_what_their_definition_says(size):
    def near(row, column):
        return {(row + down, column + right) for down, right in [(0, 1), (1, 0), (1, -1), (0, -1), (-1, 0), (-1, 1)]}

    for game, state, black, white, empty in first_to_move(f"hex:size={size}"):
        edge, stones = {(0, column) for column in range(size)}, None
        linked = edge - white
        while stones != linked & black:
            stones = linked & black
            touching = edge.union(*(near(*stone) for stone in stones))
            pairs = [(one, other) for one in touching & empty for other in near(*one) & touching & empty]
            linked = touching.union(*(near(*one) & near(*other) for one, other in pairs)) & (black | empty)
        assert planes_of(game, state)[2] == linked - edge


@pytest.mark.parametrize("size", [6, 8, 10])
def test_othello_inputs_are_legal_moves_and_frontier_discs(size):
    for game, state, black, white, empty in first_to_move(f"othello:size={size}"):
        planes = planes_of(game, state)
        exposed = {(row + down, column + right) for row, column in empty for down in (-1, 0, 1) for right in (-1, 0, 1)}
        assert planes[2] == {divmod(move, size) for move in np.flatnonzero(game.legal(state[None])[0, :-1])}
        assert (planes[4], planes[5]) == (black & exposed, white & exposed)


@pytest.mark.parametrize("size", [6, 8])
def test_breakthrough_inputs_count_attackers(size):
    for game, state, black, white, empty in first_to_move(f"breakthrough:size={size}"):
        ours, theirs = (
            {
                (row, column): len(side & {(row + back, column - 1), (row + back, column + 1)})
                for row, column in black | white | empty
            }
            for side, back in ((black, -1), (white, 1))
        )
        planes = planes_of(game, state)
        assert planes[2] == {cell for cell in ours if ours[cell]}
        assert planes[4] == {cell for cell in black if theirs[cell]}
        assert planes[6] == {cell for cell in black if theirs[cell] > ours[cell]}


def test_amazons_territory_is_where_a_side_arrives_in_fewer_moves():
    def distances(queens, empty):
        found, fresh = {}, queens
        for moves in range(1, len(empty) + 1):
            starts, fresh = fresh, set()
            for (row, column), down, right in product(starts, (-1, 0, 1), (-1, 0, 1)):
                line = ((row + step * down, column + step * right) for step in range(1, 10))
                fresh |= set(takewhile(empty.__contains__, line)) - found.keys()
            found |= dict.fromkeys(fresh, moves)
        return found

    for game, state, black, white, empty in first_to_move("amazons:size=10"):
        if game.moves_played(state[None])[0] % 3 == 0:
            ours, theirs, planes = distances(white, empty), distances(black, empty), planes_of(game, state)
            assert planes[4] == {cell for cell in ours if ours[cell] == 1}
            assert planes[6] == {cell for cell in ours if ours[cell] < theirs.get(cell, 99)}
            assert planes[7] == {cell for cell in theirs if theirs[cell] < ours.get(cell, 99)}


@kernel
def _quick(numbers, decays, tanhs):
    for index in range(len(numbers)):
        decays[index], tanhs[index] = decay(abs(numbers[index])), quick_tanh(numbers[index])


def test_the_quick_functions_are_as_close_as_they_say():
    numbers = np.linspace(-16, 16, 9999, dtype=np.float32)
    decays, tanhs = np.empty((2, len(numbers)))
    _quick(numbers, decays, tanhs)
    np.testing.assert_allclose(decays, np.exp(-abs(numbers)), rtol=5e-5)
    np.testing.assert_allclose(tanhs, np.tanh(numbers), atol=2e-4)
    assert abs(tanhs).max() < 1


def test_a_resumed_training_is_the_unbroken_one(tmp_path):
    agent = make_agent("alphazero:train.games=12,train.parallel_games=4,train.budget=8", referee(HEX))
    np.testing.assert_equal(*resumed_and_unbroken(agent.training, tmp_path))


@pytest.mark.parametrize(("method", "games"), [("descent", 400), ("alphazero", 1000), ("exit", 8000)])
def test_a_short_training_beats_plain_search_with_as_many_leaves(method, games):
    result = ts.duel(f"{method}:train.games={games}", "mcts", game=HEX, games=100, seeds=1, equal_time=False)
    assert result.mean_score > 0.7


@pytest.mark.parametrize(
    ("spec", "name"),
    [("descent", "sparse"), ("descent:network.width=32", "sparse"), ("descent:network.depth=2", "mlp")],
)
def test_it_is_the_default_on_a_board_game_unless_it_cannot_have_the_keys(spec, name):
    agent = make_agent(spec, referee(HEX))
    assert agent.settings.train.network.name == name
    on_a_worker = make_agent(recipes._own_keys(agent), referee(HEX))
    assert on_a_worker.training_identity == agent.training_identity


def test_its_own_defaults_are_listed_and_leave_whole_datasets_whole():
    assert "Default with sparse: 0.35." in ts.catalogue("alphazero")["keys"]["exploration"]["description"]
    agents = [make_agent(f"exit:dataset={name}", referee(HEX)) for name in ("buffer", "exponential", "batch")]
    assert [agent.settings.train.replay for agent in agents] == [20_000, 250_000, 250_000]


@pytest.mark.parametrize(
    "name",
    [HEX, "othello:size=6", "breakthrough:size=5", "clobber:size=4", "amazons:size=6", "surakarta", "havannah:size=3"],
)
def test_a_model_of_format_1_gives_its_stored_outputs(name):
    """The other tests would let a game's inputs change under their name."""
    sample = SAMPLES / "sparse-1" / name.partition(":")[0]
    model, stored = ts.load_model(sample), json.loads((sample / "outputs.json").read_text())
    values, policies = model.evaluate(stored["states"])
    np.testing.assert_allclose([values, policies.max(axis=1)], [stored["values"], stored["top_priors"]], atol=1e-5)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("descent:network.inputs=mobility", "no network.inputs=mobility. It has: board, links"),
        ("descent:network=mlp,network.inputs=board", "Only sparse and local have network.inputs"),
        ("descent:network=sparse,network.depth=2", "one hidden layer"),
        ("descent:network=sparse,device=cuda", "runs on the CPU"),
    ],
)
def test_keys_that_do_not_suit_it_are_refused(spec, message):
    with pytest.raises(InputError, match=message):
        make_agent(spec, referee(HEX))


@pytest.mark.parametrize("damage", [lambda rows: rows[1:], lambda rows: rows * np.nan])
def test_weights_that_do_not_fit_are_refused(damage):
    network = network_for(referee(HEX).game)[0]
    arrays = network.weights()
    with pytest.raises(InputError, match="do not fit"):
        network.load_weights(arrays | {"network.rows": damage(arrays["network.rows"])})
