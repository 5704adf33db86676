"""The learner, the network and the game in `agents/`, alone and together."""

import ast
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyspiel
import pytest
from brute_force import BruteForce
from hypothesis import given, strategies as st
from miniatures import error_rate, self_play
from small_games import referee

import tangled_search as ts
from tangled_search.agents.registry import make_agent
from tangled_search.games.referee import Referee
from tangled_search.games.registry import make_game
from tangled_search.search.leaves import Evaluation

ROOT = Path(__file__).parents[2]
TD = "python:class=agents.td_lambda.TdLambda"
GATED = "network=python,network.class=agents.gated_network.Gated"
CONNECT_FOUR = "python:class=agents.connect_four.ConnectFour"


@pytest.fixture(autouse=True)
def in_the_project(monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.mark.parametrize("name", ["td_lambda", "gated_network", "connect_four", "minimal"])
def test_an_example_is_short_and_imports_only_public_names(name):
    source = (ROOT / "agents" / f"{name}.py").read_text()
    assert len(source.splitlines()) < 100
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("tangled_search"):
            assert node.module == "tangled_search"
            assert {alias.name for alias in node.names} <= set(ts.__all__)


def test_connect_four_has_open_spiels_moves_and_results():
    game, theirs, rng = make_game(CONNECT_FOUR), pyspiel.load_game("connect_four"), np.random.default_rng(0)
    results = []
    for _ in range(300):
        states, state = game.starts(1), theirs.new_initial_state()
        while not state.is_terminal():
            assert np.flatnonzero(game.legal(states)[0]).tolist() == state.legal_actions()
            move = rng.choice(state.legal_actions())
            state.apply_action(move)
            states = game.play(states, [move])
        assert game.is_over(states)[0]
        assert game.format_state(states[0]) == "/".join(str(state).split())
        results.append(Referee(game).outcomes(states).results[0])
        assert results[-1] == state.returns()[0]
    assert {-1, 1} <= set(results)


def test_a_small_connect_four_is_solved_and_refuses_impossible_text():
    small = f"{CONNECT_FOUR},options.rows=4,options.columns=4"
    assert ts.solve("..../o.../oo../xxx.", game=small).moves["4"] == 1
    for text in ("..../..../x.../....", "..../..../..../xx..", "..../....", "nonsense"):
        with pytest.raises(ts.InputError, match="is not a position"):
            ts.solve(text, game=small)


@given(st.floats(0, 1), st.lists(st.floats(-1, 1), min_size=1, max_size=6))
def test_td_lambdas_target_is_the_weighted_mean_of_the_n_step_returns(decay, values):
    learner = make_agent(f"{TD},train.trace_decay={decay}", referee("k3")).learner()
    count, best = len(values), np.array(values)
    found = learner.returns(np.zeros(count, int), best, np.zeros(count, bool), best[-1:])
    weights = [(1 - decay) * decay**step for step in range(count - 1)] + [decay ** (count - 1)]
    assert found[0] == pytest.approx(np.dot(weights, best), abs=1e-9)
    assert learner.returns(np.zeros(count, int), best, np.ones(count, bool), best[-1:]).tolist() == values


def test_td_lambda_plays_the_best_move_of_either_seat_when_its_values_are_exact():
    judge = referee("toy")
    exact = BruteForce(judge)
    training = make_agent(f"{TD},train.epsilon=0", judge).training()

    def perfect(states):
        return Evaluation(np.empty((len(states), 0)), exact.values(states))

    examples, leaves = self_play(training, exact.open_states[::7], current=perfect)
    assert examples.values == pytest.approx(exact.values(examples.states), abs=1e-6)
    assert leaves == judge.game.legal(examples.states).sum()


@pytest.mark.parametrize("spec", [TD, f"{TD},{GATED}", f"alphazero:{GATED},train.budget=16"])
def test_the_learner_and_the_network_learn(spec):
    spec += ",search=none,train.parallel_games=128"
    assert error_rate(f"{spec},train.games=4096") < 0.6 * error_rate(f"{spec},train.games=0")


def test_together_they_run_in_one_experiment_over_three_seeds(tmp_path):
    text = (ROOT / "agents" / "together.toml").read_text()
    (tmp_path / "small.toml").write_text(text.replace("0.25", "0.002").replace("games = 200", "games = 4"))
    command = [Path(sys.executable).with_name("tangled-search")]
    experiment = [*command, "experiment", tmp_path / "small.toml", "--out", tmp_path / "run", "--json"]
    cells = json.loads(subprocess.run(experiment, capture_output=True, check=True).stdout)["cells"]
    assert [len(cell["matches"][0]["by_seed"]) for cell in cells] == [3] * 4
    assert all(cell["training"]["games"] > 0 for cell in cells)
    runs = [ts.read_match(tmp_path / "run" / folder) for cell in cells for folder in cell["matches"][0]["folders"]]
    assert len({run.agents[0].settings["weights"] for run in runs}) == 12
    subprocess.run([*command, "report", tmp_path / "run"], capture_output=True, check=True)
    assert "ConnectFour" in (tmp_path / "run" / "report.html").read_text()
