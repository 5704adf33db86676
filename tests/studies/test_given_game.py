"""With no game named, a command plays the game of the models that it is given."""

import io
import json
import shutil
import sys

import pytest
from small_games import tiny_training
from typer.testing import CliRunner

import tangled_search as ts
from tangled_search.cli.main import app

OWN = """
import tangled_search as ts
from tangled_search.games.registry import make_game

def little():
    return make_game("hex:size=3")

class Keys(ts.AgentSettings):
    model: str = ""

class Search(ts.Agent):
    settings_class = Keys
    def decide(self, states, seeds): return ts.Decisions.of_moves(self.game, self.game.random_moves(states, seeds))
"""


def trained(folder, game):
    return ts.train(tiny_training("alphazero", 0), game=game, out=folder, measures=0).model


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("model"), "diamond")


@pytest.mark.parametrize(
    "command",
    [
        "duel random alphazero:model={model} --games 2",
        "duel {folder}/agent.toml random --games 2",
        "tournament random alphazero:model={model} alphabeta:model={model} --games 2 --dry-run",
        "tournament {folder}/tournament.toml --dry-run",
        "experiment {folder}/experiment.toml",
        "race alphazero --cpu-seconds 1 --against alphazero:model={model} --dry-run",
        "analyze alphazero:model={model}",
        "audit alphazero:model={model} --positions 5",
        "exploit alphazero:model={model} --positions 5",
        "train alphazero --games 0 --measures 0 --from {model} --out {folder}/run",
        "train alphazero --games 0 --opponent alphazero:model={model} --out {folder}/run --dry-run",
        "gtp alphazero:model={model}",
    ],
)
def test_every_command_takes_the_game_from_a_model(model, tmp_path, command):
    (tmp_path / "agent.toml").write_text(f"name = 'alphazero'\nmodel = '{model}'")
    (tmp_path / "tournament.toml").write_text("agents = ['random', 'agent.toml']")
    (tmp_path / "experiment.toml").write_text(
        f"agent = 'alphazero'\nseeds = 1\ngrid.agent.model = ['{model}']\nmatch = {{opponents = ['random'], games = 2}}"
    )
    words = [word.format(model=model, folder=tmp_path) for word in command.split()]
    done = CliRunner().invoke(app, [*words, "--json"], catch_exceptions=False)
    assert json.loads(done.stdout)["game"] == "diamond"


def test_play_takes_the_game_from_a_model(model):
    named, unnamed = (
        CliRunner().invoke(app, ["play", f"alphazero:model={model}", *game], input="quit\n")
        for game in (["--game", "diamond"], [])
    )
    assert (unnamed.exit_code, unnamed.output) == (0, named.output)


@pytest.mark.parametrize(("game", "cause"), [("k3", "vertices is 3, not 4"), ("diamond:anneal_ns=7", "anneal_ns is 7")])
def test_models_of_different_games_are_refused(model, tmp_path, game, cause):
    with pytest.raises(ts.InputError, match=f"made for diamond, but .* for another game, {game}: .*{cause}"):
        ts.duel(f"alphazero:model={model}", f"alphazero:model={trained(tmp_path, game)}")


def test_a_game_that_a_file_names_is_not_replaced(model, tmp_path):
    for keys in ("game = 'cube'", "grid.game.epsilon = [0.1]"):
        (tmp_path / "file.toml").write_text(f"agent = 'alphazero:model={model}'\n{keys}\n[audit]")
        with pytest.raises(ts.InputError, match="another game, diamond, which differs from cube"):
            ts.experiment(tmp_path / "file.toml")


def test_a_run_resumes_after_its_model_and_its_graph_have_gone(tmp_path):
    (graph := tmp_path / "path.txt").write_text("0 1\n1 2\n")
    model = trained(tmp_path / "model", game := f"{graph}:red=0,blue=2")
    graph.unlink()
    for games in (2, 4):
        duel = ts.duel(f"alphazero:model={model}", "random", games=games, out=tmp_path / "duel")
        tuned = ts.train("alphazero", games=games, start_from=model, measures=0, out=tmp_path / "tuned")
        assert (duel.game, duel.games, tuned.game, tuned.games) == (game, games, game, games)
        shutil.rmtree(model, ignore_errors=True)


def test_a_users_game_is_imported_only_with_consent(own_folder, empty_home):
    (own_folder / "mine.py").write_text(OWN)
    agent = f"alphazero:model={trained('run', game := 'python:class=mine.little')}"
    assert ts.serve_gtp(agent, commands=[], answers=io.StringIO()).game == game
    shutil.rmtree(empty_home / "cache" / "named")
    del sys.modules["mine"]
    with pytest.raises(ts.InputError, match="If you trust it, name it yourself, with --game"):
        ts.analyze(agent)
    assert "mine" not in sys.modules


def test_a_users_agent_may_mean_something_else_by_model(model, own_folder):
    (own_folder / "mine.py").write_text(OWN)
    for value, game in ((model, "diamond"), ("mine.py", "cube"), ("large", "cube")):
        assert ts.estimate(ts.analyze, f"python:class=mine.Search,model={value}").game == game
