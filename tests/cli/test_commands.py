import json
import os
import re
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from small_games import referee, tiny_training
from typer.main import get_command
from typer.testing import CliRunner

import tangled_search as ts
from tangled_search.agents.registry import make_agent
from tangled_search.cli.main import app

DOCS = Path(__file__).parents[2] / "docs"
COMMAND = [sys.executable, "-m", "tangled_search"]


def invoke(*words):
    return CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)


@pytest.mark.parametrize(
    ("words", "keys", "text"),
    [
        ("duel mcts random", "games distinct_games wins draws losses mean_score elo elo_interval", "mcts is stronger"),
        ("score 12223", "results", "+2.000"),
        ("table build", "states unique simulations red draw blue fragile", "243 boards, 135 unique, from 19"),
        ("solve 12220", "value moves", "2-3:purple"),
        ("analyze mcts 12220", "results", "2-3:purple, a best move"),
        ("audit random", "positions error_rate error_interval", "The worst errors"),
        ("exploit random", "red blue", "As blue: beaten"),
    ],
)
def test_each_command_prints_for_people_and_for_programs(tmp_path, words, keys, text):
    assert text in invoke(*words.split(), "--game", "diamond").stdout
    result = json.loads(invoke(*words.split(), "--game", "diamond", "--json", "--out", tmp_path).stdout)
    assert result.keys() >= {"game", "judge", "seed", "version", *keys.split()}
    assert (result["game"], result["judge"], result["version"]) == ("diamond", "schrodinger", ts.__version__)
    assert json.loads((tmp_path / "result.json").read_text()) == result


def test_train_and_duel_say_where_a_model_is_and_what_it_cost(tmp_path):
    assert f"model={tmp_path}" in invoke("train", tiny_training("descent"), "--game", "k3", "--out", tmp_path).stdout
    output = invoke("duel", f"descent:model={tmp_path},label=mine", "random", "--game", "k3", "--verbose").stdout
    assert "Model of mine: from a file. It cost 32 games" in output


def test_list_names_everything_and_explains_every_key():
    listing = json.loads(invoke("list", "--json").stdout)
    entries = listing["agents"] | listing["adjudicators"] | listing["games"]
    overview = invoke("list").stdout
    assert entries.keys() >= {"random", "alphazero", "sa-exact", "cube", "mutant-c60"}
    for name, entry in entries.items():
        assert name in overview
        assert entry["summary"]
        assert [key for key, field in entry["keys"].items() if not field["description"]] == []
    assert "train.network.width" in invoke("list", "descent").stdout
    assert "Default with patterns: classic." in invoke("list", "descent", "--json").stdout
    assert ts.catalogue("Descent")["keys"] == entries["descent"]["keys"]


@pytest.mark.parametrize(("game", "network"), [("hex:size=3", "sparse"), ("diamond", "patterns")])
def test_list_shows_the_defaults_that_an_agent_gets_in_a_game(game, network):
    entry = json.loads(invoke("list", "alphazero", "--game", game, "--json").stdout)
    shown = {key: about["default"] for key, about in entry["keys"].items()}
    made = make_agent("alphazero", referee(game)).settings
    assert (entry["game"], shown["train.network.name"]) == (game, network)
    assert (shown["train.games"], shown["exploration"]) == (made.train.games, made.exploration)
    assert re.search(rf"train\.games +{made.train.games} ", invoke("list", "alphazero", "--game", game).stdout)
    assert ts.catalogue(network, game=game)["keys"]["depth"]["default"] == made.train.network.depth
    assert ts.catalogue("gtp", game=game)["keys"] == ts.catalogue("gtp")["keys"]


@pytest.mark.parametrize(("name", "cause"), [(None, "an agent or a"), ("sa", "an agent or a"), ("patterns", "Tangled")])
def test_list_refuses_a_game_that_cannot_apply(name, cause):
    with pytest.raises(ts.InputError, match=cause):
        ts.catalogue(name, game="hex")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("duel alphazro random", "Unknown agent 'alphazro'. Did you mean 'alphazero'?"),
        ("duel alphazero mcts:budgt=5", "Unknown key 'budgt'"),
        ("duel alphazero mcts:budget=0", "budget=0 is not allowed"),
        ("duel alphazero mcts:adjudicator=sa,adjudicator.reeds=5", "Did you mean 'reads'?"),
        ("duel random random --game cub", "Did you mean 'cube'?"),
        ("duel random random --game cube:epsilon=-1", "epsilon=-1 is not allowed"),
        ("duel random random --judge quantum", "Unknown adjudicator 'quantum'"),
        ("duel random random --games 0", "games must be from 1"),
        ("duel random random --games 999999999999", "would need"),
        ("duel random random --workers 0", "workers must be from 1"),
        ("duel random random --seed -1", "seed must be from 0"),
        ("duel random random --opening-plies 12", "opening plies must be from 0 to 11"),
        ("duel perfect random --game mutant-c60", "Boards are solved up to 15 edges"),
        ("score 32232x2 --game barbell", "'x'"),
        ("score 322 --game barbell", "7 edges"),
        ("score --file nowhere.txt", "Cannot read nowhere.txt"),
        ("score", "Give a state"),
        ("table build --game mutant-c60", "would need"),
        ("bench --seconds 0", "seconds must be more than 0"),
        ("bench --seconds nan", "seconds must be more than 0"),
        ("list alphazro", "Did you mean 'alphazero'?"),
    ],
)
def test_bad_input_exits_2_and_names_the_cause(words, message):
    result = invoke(*words.split())
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_a_users_text_is_not_markup():
    output = invoke("duel", "random:label=[red]x[/blue]", "random:label=\x1b[2J", "--game", "k3").stdout
    assert "[red]x[/blue] against \\x1b[2J" in output


def test_help_loads_no_heavy_library():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "--help"], capture_output=True, text=True, check=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "duel" in run.stdout
    assert "typer" in loaded
    assert not loaded & {"numpy", "numba", "torch", "pydantic"}


def test_two_processes_that_start_with_no_model_agree_and_train_once(empty_home):
    words = ["duel", tiny_training("alphazero"), "random", "--game", "k3", "--json"]
    processes = [subprocess.Popen([*COMMAND, *words], stdout=subprocess.PIPE) for _ in range(2)]
    results = [json.loads(process.communicate()[0]) for process in processes]
    assert results[0]["by_seat"] == results[1]["by_seat"]
    assert sorted(result["agents"][0]["model"]["origin"] for result in results) == ["cache", "trained"]


def test_every_public_name_resolves_and_is_in_the_manual():
    manual = (DOCS / "python.md").read_text(encoding="utf-8")
    assert all(getattr(ts, name).__name__.removeprefix("tangled_search.") == name for name in ts.__all__)
    assert set(ts.__all__) - set(re.findall(r"\w+", manual)) == set()


def test_every_option_is_in_the_manual():
    manual = "\n".join(page.read_text(encoding="utf-8") for page in DOCS.glob("*.md"))
    commands = [get_command(app)]
    for command in commands:
        commands += getattr(command, "commands", {}).values()
    options = {(option.secondary_opts or option.opts)[0] for command in commands for option in command.params}
    assert {name for name in options if name.startswith("--")} - set(re.findall(r"--[\w-]+", manual)) == set()


def test_a_pipe_that_lacks_a_letter_gets_its_escape():
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert b"\\u03b5" in subprocess.run([*COMMAND, "list"], env=environment, capture_output=True, check=True).stdout


def test_counts_from_python_may_be_any_whole_numbers():
    exploit = partial(ts.exploit, "perfect", game="diamond")
    assert exploit(positions=2e1, workers=1.0, seed=np.int8(1)) == exploit(positions=20, workers=1, seed=1)
    with pytest.raises(ts.InputError, match="workers must be a whole number"):
        exploit(workers=1.5)
    with pytest.raises(ts.InputError, match="games must be a whole number"):
        ts.check_game("diamond", games=1.5)


def test_a_comparison_names_what_its_second_judge_spent_and_draws_the_same_picture_twice(empty_home, tmp_path):
    words = ["table", "compare", "sa-exact", "hybrid:costly=schrodinger,band=all", "--game", "k3", "--picture"]
    invoke(*words, tmp_path / "first.svg")
    assert "The second judge spent: calls 0.\n" in invoke(*words, tmp_path / "second.svg").stdout
    assert (tmp_path / "first.svg").read_bytes() == (tmp_path / "second.svg").read_bytes()


@pytest.mark.parametrize("words", ["score 11111 22222 12223 33232", "table build"])
def test_a_dry_run_pays_nothing_and_foretells_the_calls(empty_home, words):
    words = [*words.split(), "--game", "diamond", "--judge", "hybrid:costly=schrodinger,band=all"]
    quote = json.loads(invoke(*words, "--dry-run", "--json").stdout)
    assert quote["judge_usage"]["calls"] == 0
    assert json.loads(invoke(*words, "--json").stdout)["judge_usage"]["calls"] == quote["calls"] > 0
    assert "would take 0 costly calls" in invoke(*words, "--dry-run").stdout


def test_an_agents_own_costly_calls_are_reported(empty_home):
    words = [
        "duel",
        "mcts:adjudicator=hybrid,adjudicator.costly=schrodinger,adjudicator.band=all",
        "random",
        "--game",
        "k3",
    ]
    assert 0 < json.loads(invoke(*words, "--json").stdout)["agents"][0]["adjudicator_usage"]["calls"] <= 5
    assert "which spent: calls 0" in invoke(*words).stdout
