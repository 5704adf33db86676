"""Searches, learners, networks, adjudicators and games of a user's own: how they are named, and their faults."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from small_games import oracle, referee, tiny_training
from typer.testing import CliRunner

import tangled_search as ts
from tangled_search.agents.registry import make_agent
from tangled_search.cli.main import app
from tangled_search.core.specs import format_spec
from tangled_search.core.storage.files import HOME_VARIABLE
from tangled_search.nets.model_file import read_model

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT / "tests" / "samples"
GUIDE = (ROOT / "agents" / "minimal.py").read_text()
FAULTY = """
import numpy as np
import torch
from torch import nn

import tangled_search as ts
from four import ConnectFour
from mine import FlatMonteCarlo, GroundStates, Linear, Imitator


class Stranger: ...
class LazyAgent(ts.Agent): ...
class LazyLearner(ts.Learner): ...
class LazyJudge(ts.Adjudicator): ...
class LazyGame(ts.Game): ...
class NoLearner(ts.LearnedAgent): ...
class BadSettings(FlatMonteCarlo):
    settings_class = dict

class BareMoves(ts.Agent):
    def decide(self, states, seeds): return self.game.random_moves(states, seeds)
class OneShort(FlatMonteCarlo):
    def decide(self, states, seeds): return ts.Decisions(*(part[1:] for part in super().decide(states, seeds)))
class Raises(ts.Agent):
    def decide(self, states, seeds): return 1 / 0
class Unready(FlatMonteCarlo):
    def prepare(self): raise KeyError("book")

class Tuples(Imitator):
    def self_play(self, play): return tuple(super().self_play(play))
class Column(Imitator):
    def self_play(self, play): return (found := super().self_play(play))._replace(values=found.values[:, None])
class NoPolicy(Imitator):
    def self_play(self, play): return ts.Examples(*super().self_play(play)[:2])
class NotFinite(Imitator):
    def self_play(self, play): return (found := super().self_play(play))._replace(values=found.values * np.nan)
class Cheats(Imitator):
    def self_play(self, play): return play.play_out(lambda games, positions: np.zeros(len(games), int))
class Unreduced(Imitator):
    def loss(self, batch, logits, values): return (values - batch.values) ** 2
class Detached(Imitator):
    def loss(self, batch, logits, values): return values.detach().mean()

class SearchesEndings(Imitator):
    def self_play(self, play): play.search(play.play_out(lambda _, at: play.search(at, 2).moves).endings, 4)
class Orphan(Imitator):
    def __init__(self, game, settings): ...
class Picky(Imitator):
    def __init__(self): ...
class TooLarge(Imitator):
    loss = None
    def self_play(self, play): return (found := super().self_play(play))._replace(values=found.values + 5)
class Everywhere(Imitator):
    loss = None
    def self_play(self, play): return (found := super().self_play(play))._replace(policies=found.policies + 1)
class InPlace(Imitator):
    def loss(self, batch, logits, values): return values.exp().add_(1).log().mean()
class NoSuper(FlatMonteCarlo):
    def __init__(self, *arguments): ...
class Fractions(ts.Agent):
    def decide(self, states, seeds): return ts.Decisions.of_moves(self.game, np.full(len(states), 0.5))

class Noisy(Linear):
    def forward(self, features): return super().forward(nn.functional.dropout(features))
class Auxiliary(Linear):
    def forward(self, features): return (super().forward(features), 0) if self.training else super().forward(features)
class Lazy(nn.Sequential):
    def __init__(self, game, outputs): super().__init__(nn.LazyLinear(outputs))
class Misspelt(ConnectFour):
    default_network = "cnov"
class Narrow(Linear):
    def forward(self, features): return super().forward(features)[:, 0]
class Pair(Linear):
    def forward(self, features): return super().forward(features), None
class Misfit(Linear):
    def forward(self, features): return super().forward(features[:, 1:])
class Dropping(nn.Sequential):
    def __init__(self, game, outputs):
        super().__init__(nn.Linear(game.feature_count, 8), nn.Dropout(0.5), nn.Linear(8, outputs))

class Flat(GroundStates):
    def adjudicate(self, colourings, owners): return super().adjudicate(colourings, owners).scores
class Small(GroundStates):
    def adjudicate(self, *boards): return super().adjudicate(*boards)._replace(correlations=np.zeros((2, 2)))
class Unsure(GroundStates):
    def adjudicate(self, *boards): return (found := super().adjudicate(*boards))._replace(scores=found.scores * np.nan)

class Cramped(ConnectFour):
    def __init__(self):
        super().__init__()
        self.max_branching = 3
class Signed(ConnectFour):
    def start(self): return np.zeros(3)
def nothing(): return None
def small(size: int = 4): return ConnectFour(size, size)

@ts.kernel
def last_moves(rules, states, scratch, moves):
    for row in range(len(states)):
        moves[row] = scratch[rules.legal_moves(states[row], scratch) - 1]
class Compiled(ts.Agent):
    def decide(self, states, seeds):
        last_moves(self.referee.rules, states, self.game.move_buffer(), moves := np.zeros(len(states), np.int64))
        return ts.Decisions.of_moves(self.game, moves)

class Keys(ts.AgentSettings):
    worst: bool = False
class OnePly(ts.LearnedAgent):
    learner_class, settings_class = Imitator, Keys

    def prepare(self):
        super().prepare()
        self.model = -1 if self.settings.worst else 1

    def decide(self, states, seeds):
        logits = self.evaluator(states).logits * self.model
        return ts.Decisions.of_moves(self.game, np.where(self.game.legal(states), logits, -np.inf).argmax(axis=1))
"""
LEARNER = "python:class=mine.Imitator,train.games=24,train.parallel_games=8"
NETWORK = "descent:train.games=24,train.parallel_games=8,network=python,network.class="
JUDGE = "python:class=mine.GroundStates"
GAME = "python:class=faulty.small"


@pytest.fixture(scope="module")
def modules(tmp_path_factory):
    """One folder for all the tests, so that the game's kernels are compiled once."""
    folder = tmp_path_factory.mktemp("own")
    (folder / "mine.py").write_text(GUIDE)
    (folder / "faulty.py").write_text(FAULTY)
    shutil.copy(ROOT / "agents" / "connect_four.py", folder / "four.py")
    info = folder / "own-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: own\nVersion: 1.0\n")
    points = {"agents": "flat = mine:FlatMonteCarlo\nimitator = mine:Imitator", "networks": "linear = mine:Linear"}
    points |= {"adjudicators": "ground = mine:GroundStates", "games": "four = faulty:small"}
    (info / "entry_points.txt").write_text("".join(f"[tangled_search.{key}]\n{at}\n" for key, at in points.items()))
    yield folder
    for name in ("mine", "faulty", "four"):
        sys.modules.pop(name, None)


@pytest.fixture(autouse=True)
def among_the_modules(modules, monkeypatch):
    monkeypatch.chdir(modules)
    monkeypatch.setattr(sys, "path", [*sys.path, str(modules)])


def command(*words):
    shown = CliRunner().invoke(app, [*map(str, words), "--json"])
    assert shown.exit_code == 0, shown.stderr
    return json.loads(shown.stdout)


def test_the_guides_search_has_keys_counts_its_leaves_and_beats_random():
    result = ts.duel("python:class=mine.FlatMonteCarlo,playouts=8", "random", game="diamond", games=200)
    assert result.elo_interval[0] > 50
    assert result.agents[0].settings["playouts"] == 8
    assert result.agents[0].evaluations >= 8 * 3 * result.agents[0].moves


def test_the_guides_adjudicator_gives_the_ground_states_scores_for_any_owners():
    # With 0-2 alone green, red at 0 has an influence of 1, and blue at 1 has none.
    assert [board.score for board in ts.score(["222", "121", "131"], game="k3", judge=JUDGE).results] == [0, 1, -1]
    assert ts.score("2222223", game="barbell", judge=JUDGE).results[0].score == 4
    assert ts.score("121/2/1", game="k3:vertices=free", judge=JUDGE).results[0].score == 1


@pytest.mark.parametrize(
    ("agent", "game", "judge"),
    [
        ("python:class=mine.FlatMonteCarlo", "k3", JUDGE),
        (LEARNER, GAME, None),
        (f"{NETWORK}mine.Linear", "k3", JUDGE),
        ("flat:playouts=2", "four", None),
        ("imitator:train.games=8,network=linear", "k3", "ground"),
    ],
)
def test_they_work_in_every_command_by_class_or_by_entry_point(tmp_path, agent, game, judge):
    options = ["--game", game, *(["--judge", judge] if judge else [])]
    assert command("duel", agent, "random", "--games", 4, "--out", tmp_path / "duel", *options)["games"] == 4
    assert command("tournament", agent, "random", "mcts", "--games", 2, *options)["games"] == 6
    assert command("audit", agent, "--positions", 5, *options)["positions"] == 5
    assert command("analyze", agent, *options)["results"][0]["move"]
    assert command("exploit", agent, "--positions", 20, *options)["agent"]["spec"] == agent
    assert command("solve", *options)["value"] == 0
    assert command("export", tmp_path / "duel", tmp_path / "games.csv")["games"] == 4
    assert Path(command("report", tmp_path / "duel")["report"]).exists()
    assert CliRunner().invoke(app, ["play", agent, "--seat", "second", *options], "quit\n").exit_code == 0
    if "train." in agent:
        trained = command("train", agent, "--out", tmp_path / "run", "--measures", 1, *options)
        assert len(trained["measures"]) == 2
        named = agent.partition("train.")[0]
        assert command("analyze", f"{named}model={tmp_path / 'run'}", *options)["agent"]["model"]["origin"] == "file"
        assert command("train", named, "--from", tmp_path / "run", "--games", 8, "--out", tmp_path / "more", *options)[
            "finished"
        ]


def test_an_own_adjudicator_builds_tables_and_serves_inside_others(tmp_path, empty_store):
    own = ts.build_table(game="k3", judge="ground")
    ts.export_table(tmp_path / "own.csv", game="k3", judge="ground")
    assert ts.build_table(game="k3", judge=f"table:path={tmp_path / 'own.csv'}").red == own.red > 0
    assert ts.compare_tables("ground", "schrodinger", game="k3").unique > 0
    assert (
        ts.duel("mcts:adjudicator=ground", "alphabeta", game="k3", judge="hybrid:cheap=ground,costly=sa", games=2).games
        == 2
    )


def test_entry_points_are_listed_and_classes_serve_as_specs():
    import faulty
    import mine

    listing = ts.catalogue()
    for kind, name in (("agents", "flat"), ("networks", "linear"), ("adjudicators", "ground"), ("games", "four")):
        assert "Installed by another package" in listing[kind][name]["summary"]
    assert "playouts" in ts.catalogue("flat")["keys"] and "train.budget" in ts.catalogue("imitator")["keys"]
    assert ts.catalogue("imitator", game="hex")["keys"]["train.network.name"]["default"] == "mlp"  # For its loss.
    assert ts.duel(mine.FlatMonteCarlo, "random", game="k3", judge=mine.GroundStates, games=2).judge == "GroundStates"
    spec = {"name": "python", "class": mine.Imitator, "network": mine.Linear, "train": {"games": 8}}
    assert ts.analyze(spec, game=faulty.ConnectFour).agent.settings["train"]["network"]["class"] == "mine.Linear"


def test_a_search_of_ones_own_can_be_a_kernel():
    assert ts.analyze("python:class=faulty.Compiled", "002", game="k3").results[0].move == "0-2:purple"


def test_an_edited_learner_trains_again_and_cannot_go_on_with_an_old_run(own_folder, empty_home):
    def train(**options):
        spec = "python:class=edited.Imitator,train.games=8,network.class=edited.Linear"
        return ts.train(spec, game="k3", measures=0, **options) if options else ts.analyze(spec, game="k3").agent.model

    (own_folder / "edited.py").write_text(GUIDE)
    train(out="run")
    assert [train().origin, train().origin] == ["trained", "cache"]
    (own_folder / "edited.py").write_text(GUIDE.replace("l1_loss", "mse_loss"))
    assert train().origin == "cache"  # The code that is loaded has not changed.
    del sys.modules["edited"]
    assert train().origin == "trained"
    with pytest.raises(ts.InputError, match="its training_source is"):
        train(out="run")


def test_an_edited_game_or_helper_needs_a_new_folder(own_folder):
    four = (ROOT / "agents" / "connect_four.py").read_text()
    lazy = "def make():\n    from edited_four import ConnectFour\n    return ConnectFour(3, 4)\n"
    (own_folder / "maker.py").write_text(lazy)
    (own_folder / "study.toml").write_text(
        'game = "python:class=maker.make"\nagent = "random"\n[match]\nopponents = ["random"]\ngames = 2\n'
    )
    runs = [
        lambda: ts.duel("random", "random", game="python:class=maker.make", games=2, out="duel"),
        lambda: ts.experiment("study.toml", out="experiment"),
    ]
    (own_folder / "edited_four.py").write_text(four)
    assert all(run() for run in runs * 2)
    (own_folder / "edited_four.py").write_text(four.replace("return result, result", "return 0.0, 0.0"))
    del sys.modules["edited_four"]
    for run in runs:
        with pytest.raises(ts.InputError, match="already holds a different run"):
            run()


def test_a_learned_agent_plays_its_learners_network_in_its_own_way(tmp_path):
    assert ts.train("python:class=faulty.OnePly", games=8, game="k3", measures=1, out=tmp_path).measures
    best, worst = (f"python:class=faulty.OnePly,train.games=2048,worst={flag}" for flag in (False, True))
    result = ts.duel(best, worst, game="diamond", games=200)
    assert result.elo_interval[0] > 100
    assert result.agents[0].settings["weights"] == result.agents[1].settings["weights"]


@pytest.mark.parametrize("name", ["Dropping", "Lazy"])
def test_a_network_that_draws_or_is_lazy_trains_alike_on_any_number_of_workers(tmp_path, name):
    runs = [
        ts.train(f"{NETWORK}faulty.{name}", game="k3", measures=0, workers=n, out=tmp_path / str(n)) for n in (1, 3)
    ]
    assert len({read_model(Path(run.model)).checksum for run in runs}) == 1


def agent_fault(name):
    return {"first": f"python:class={name}"}


def learner_fault(name):
    return {"first": f"python:class=faulty.{name},train.games=8"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (agent_fault("mine.Missing"), "Unknown class 'Missing' in mine"),
        (agent_fault("faulty.Stranger"), "faulty.Stranger is not an agent"),
        (agent_fault("faulty.LazyAgent"), "LazyAgent does not define decide"),
        (agent_fault("faulty.LazyLearner"), "LazyLearner does not define self_play"),
        (agent_fault("faulty.NoLearner"), "NoLearner.learner_class"),
        (agent_fault("faulty.BadSettings"), "BadSettings.settings_class should be a subclass of .*AgentSettings"),
        (agent_fault("mine.FlatMonteCarlo,playout=3"), "Did you mean 'playouts'"),
        (agent_fault("faulty.BareMoves"), "BareMoves, in decide, returned a ndarray, not tangled_search.Decisions"),
        (agent_fault("faulty.OneShort"), r"OneShort, in decide, returned an array of shape \(0,\) as its moves"),
        (agent_fault("faulty.Raises"), r"Raises, in decide, failed with ZeroDivisionError.*faulty.py, line \d+"),
        (agent_fault("faulty.Unready"), "Unready, in prepare, failed with KeyError"),
        (learner_fault("Tuples"), "Tuples.self_play returned a tuple, not tangled_search.Examples"),
        (learner_fault("Column"), r"Column.self_play returned an array of shape \(\d+, 1\) as its values"),
        (learner_fault("NoPolicy"), "NoPolicy.self_play returned .* policies .*learns_policy = False"),
        (learner_fault("NotFinite"), "NotFinite.self_play returned a value or a policy that is not finite"),
        (learner_fault("Cheats"), "Cheats played the illegal move 0-1:grey"),
        (learner_fault("Unreduced"), r"Unreduced.loss returned a tensor of shape \(256,\)"),
        (learner_fault("Detached"), "Detached.loss returned no loss that depends on"),
        (agent_fault("mine.Imitator,network=patterns"), "Imitator has a loss of its own"),
        (learner_fault("SearchesEndings"), "SearchesEndings gave `search` a finished position"),
        (learner_fault("Orphan"), "Orphan.__init__ does not call super"),
        (learner_fault("Picky"), "Picky failed with TypeError"),
        (learner_fault("TooLarge"), r"TooLarge.self_play returned a value outside \[-1, 1\]"),
        (learner_fault("Everywhere"), "Everywhere.self_play returned a policy .* at an illegal move"),
        (learner_fault("InPlace"), "A gradient step with InPlace.loss failed with RuntimeError"),
        (agent_fault("faulty.NoSuper"), "NoSuper failed with AttributeError"),
        (agent_fault("faulty.Fractions"), "Fractions, in decide, failed with TypeError"),
        ({"first": f"{NETWORK}faulty.Noisy"}, "Noisy.forward draws random numbers even in evaluation mode"),
        ({"first": f"{NETWORK}faulty.Auxiliary"}, "Auxiliary.forward returned a tuple"),
        ({"first": "descent", "game": "python:class=faulty.Misspelt"}, "default_network of .*Misspelt.*'cnov'"),
        ({"first": "descent:network=python"}, "needs the key 'class'"),
        ({"first": "descent:network=mlp,network.class=mine.Linear"}, "for network=python"),
        ({"first": "descent:network=mpl"}, "Unknown network 'mpl'"),
        ({"first": f"{NETWORK}nowhere.Net"}, "Cannot import nowhere.Net"),
        ({"first": f"{NETWORK}faulty.Stranger"}, "Stranger is not a network: .* torch.nn.Module"),
        ({"first": f"{NETWORK}faulty.Narrow"}, r"Narrow.forward returned .* shape \(3,\), where .* \(3, 1\)"),
        ({"first": f"{NETWORK}faulty.Pair"}, "Pair.forward returned a tuple"),
        ({"first": f"{NETWORK}faulty.Misfit"}, r"Misfit.forward failed with RuntimeError.*mine.py|faulty.py"),
        ({"first": f"{NETWORK}mine.Linear,network.width=9"}, "network.width cannot apply, because Linear"),
        ({"first": f"{NETWORK}mine.Linear,network.options.size=9"}, "Unknown option 'size' of Linear"),
        ({"judge": "python"}, "needs the key 'class'"),
        ({"judge": "python:class=mine.Ground"}, "Unknown class 'Ground' in mine"),
        ({"judge": "python:class=faulty.Stranger"}, "Stranger is not an adjudicator"),
        ({"judge": "python:class=faulty.LazyJudge"}, "LazyJudge does not define adjudicate"),
        ({"judge": "python:class=faulty.Flat"}, "Flat.adjudicate returned a ndarray, not its scores"),
        ({"judge": "python:class=faulty.Small"}, r"Small.adjudicate returned an array of shape \(2, 2\) as its corr"),
        ({"judge": "python:class=faulty.Unsure"}, "Unsure.adjudicate returned NaN"),
        ({"game": "python:class=four.Five"}, "Unknown class 'Five' in four"),
        ({"game": "python:class=faulty.Stranger"}, "Stranger is not a game"),
        ({"game": "python:class=faulty.LazyGame"}, "LazyGame does not define format_move, "),
        ({"game": "python:class=faulty.nothing"}, "nothing returned a NoneType, not a tangled_search.Game"),
        (
            {"game": "python:class=faulty.Cramped"},
            "Cramped breaks the game interface: legal_moves .* max_branching = 3",
        ),
        ({"game": "python:class=faulty.Signed"}, "Signed breaks the game interface: start does not return"),
        ({"game": f"{GAME},options.size=big"}, "options.size=big is not allowed"),
    ],
)
def test_a_class_that_is_missing_or_wrong_is_named_with_its_fault(arguments, message):
    with pytest.raises(ts.TangledSearchError, match=message):
        ts.duel(**{"first": "random", "second": "random", "game": "k3", "games": 2, "opening_plies": 0} | arguments)


def test_a_stored_file_cannot_import_a_class_that_the_user_never_named(tmp_path, make_home):
    ts.duel("random", "random", game=GAME, games=2, out=tmp_path / "duel")
    ts.train(f"{NETWORK}mine.Linear", game="k3", measures=0, out=tmp_path / "run")
    code = (
        "import sys, tangled_search.cli.main as m\ntry: m.main()\nfinally: print({'mine', 'faulty'} & {*sys.modules})"
    )
    environment = os.environ | {HOME_VARIABLE: str(make_home(tmp_path / "stranger"))}

    def run(*words):
        return subprocess.run([sys.executable, "-c", code, *words], env=environment, capture_output=True, text=True)

    export = ["export", tmp_path / "duel", tmp_path / "games.csv"]
    analyze = ["analyze", "--game", "k3", f"descent:model={tmp_path / 'run'}"]
    for words, name in ((export, "faulty.small"), (analyze, "mine.Linear")):
        refused = run(*words)
        assert (refused.returncode, refused.stdout) == (2, "set()\n")
        assert f"needs the class {name}" in refused.stderr
    assert run(*export, "--game", GAME).returncode == 0
    assert run(*analyze[:-1], f"{analyze[-1]},network.class=mine.Linear").returncode == 0
    assert run(*analyze).returncode == 0


def test_a_folder_cannot_call_a_function_that_is_merely_loaded(tmp_path):
    folder = shutil.copytree(SAMPLES / "duel-1", tmp_path / "duel")
    run = json.loads((folder / "run.json").read_text())
    call = {"name": "python", "class": "os.makedirs", "options": {"name": str(tmp_path / "made")}}
    for change in ({"game_definition": call}, {"game_definition": None, "game": format_spec(call)}):
        (folder / "run.json").write_text(json.dumps(run | change))
        with pytest.raises(ts.InputError, match=r"needs the class os\.makedirs"):
            ts.read_match(folder)
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("sample", ["train-1", "patterns-1", "graph-1"])
def test_load_model_gives_a_released_models_stored_outputs(sample):
    model, (value, *logits) = ts.load_model(SAMPLES / sample), np.loadtxt(SAMPLES / f"{sample}-outputs.txt")
    values, policies = model.evaluate("200")
    assert (model.method, model.game.label) == ("alphazero", "k3")
    assert values[0] == pytest.approx(value, abs=1e-5)
    assert np.log(policies[0, -2] / policies[0, -1]) == pytest.approx(logits[0] - logits[1], abs=1e-4)
    assert not policies[0, :3].any() and policies.sum() == pytest.approx(1)
    for states, message in (("222", "game is over"), (np.zeros((1, 2)), "uint64"), ([], "one state or more")):
        with pytest.raises(ts.InputError, match=message):
            model.evaluate(states)


def test_load_model_needs_no_graph_file_and_agrees_with_the_agent(tmp_path):
    (tmp_path / "board.txt").write_text("0 1\n1 2\n2 3\n0 3\n0 2\n")
    game = str(tmp_path / "board.txt")
    ts.train(tiny_training("descent", network="mlp"), game=game, measures=0, out=tmp_path / "run")
    agent = make_agent(f"descent:model={tmp_path / 'run'}", referee(game))
    states = oracle(game).open_states
    (tmp_path / "board.txt").unlink()
    estimates = ts.load_model(tmp_path / "run").evaluate(states)
    with agent.running():
        np.testing.assert_array_equal(estimates.values, agent.evaluator(states).values)
    assert estimates.policies is None
