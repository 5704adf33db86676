import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from small_games import referee, tiny_training

import tangled_search as ts
from tangled_search.agents.learned import LearnedAgent
from tangled_search.agents.registry import AGENTS, make_agent
from tangled_search.games.registry import make_game
from tangled_search.learning import driver
from tangled_search.learning.methods.alphazero import AlphaZeroLearner
from tangled_search.learning.training import Training
from tangled_search.nets.model_file import Model

LEARNERS = [name for name, kind in AGENTS.items() if issubclass(kind, LearnedAgent)]
SAMPLE = Path(__file__).parents[1] / "samples" / "train-1"
SAMPLE_SPEC = (
    "alphazero:train.games=24,train.parallel_games=8,train.budget=8,network=mlp,network.width=4,network.depth=1"
)


def spec(method="alphazero", games=96, **keys):
    return tiny_training(method, games, **{"train.parallel_games": 16, **keys})


def model(folder, game="diamond"):
    return Model.load(Path(folder), None, referee(game).game)


def log(folder):
    return [{key: value for key, value in line.items() if "seconds" not in key} for line in driver.read_log(folder)]


@pytest.mark.parametrize("method", LEARNERS)
def test_a_run_that_is_interrupted_and_resumed_equals_an_unbroken_one(tmp_path, monkeypatch, method):
    options = {"game": "diamond", "measures": 2}
    ts.train(spec(method), out=tmp_path / "whole", **options)
    next_round = Training.next_round

    def interrupted(self, progress):
        losses = next_round(self, progress)
        if self.cost.games == 64:
            raise KeyboardInterrupt
        return losses

    with monkeypatch.context() as patch:
        patch.setattr(driver, "_SECONDS_BETWEEN_CHECKPOINTS", 0)
        patch.setattr(Training, "next_round", interrupted)
        with pytest.raises(KeyboardInterrupt):
            ts.train(spec(method), out=tmp_path / "broken", **options)
    assert model(tmp_path / "broken").card.cost.games == 48
    with (tmp_path / "broken" / "log.jsonl").open("a") as file:
        file.write('{"games": 64}\n{"gam')
    assert ts.train(spec(method), out=tmp_path / "broken", **options).finished
    assert model(tmp_path / "broken").checksum == model(tmp_path / "whole").checksum
    assert log(tmp_path / "broken") == log(tmp_path / "whole")

    first_use = make_agent(spec(method), referee("diamond"))
    first_use.prepare()
    assert first_use.identity["weights"] == model(tmp_path / "whole").checksum


def test_a_run_survives_kill_9(tmp_path):
    agent, folder = spec(games=1600), tmp_path / "killed"
    code = (
        "import os, sys, tangled_search as t, tangled_search.learning.driver as d; d._SECONDS_BETWEEN_CHECKPOINTS = 0;"
        "go = d.Training.next_round;"
        "d.Training.next_round = lambda self, at: os.kill(os.getpid(), 9) if self.cost.games > 200 else go(self, at);"
        "t.train(sys.argv[1], out=sys.argv[2], game='diamond', measures=0)"
    )
    assert subprocess.run([sys.executable, "-c", code, agent, folder]).returncode == -signal.SIGKILL
    assert 0 < model(folder).card.cost.games < 1600
    for out in (folder, tmp_path / "whole"):
        ts.train(agent, out=out, game="diamond", measures=0)
    assert model(folder).checksum == model(tmp_path / "whole").checksum
    assert log(folder) == log(tmp_path / "whole")


def test_a_run_folder_has_its_settings_measures_curves_and_a_model_that_plays(tmp_path):
    result = ts.train(spec(), out=tmp_path, game="diamond", measures=3, seed=4)
    assert [line["games"] for line in result.measures] == [0, 32, 64, 96]
    assert all(0 <= line["error_rate"] <= 1 and 0 < line["mean_score"] < 1 for line in result.measures)
    assert {"value_loss", "policy_loss"} <= log(tmp_path)[1].keys()
    assert json.loads((tmp_path / "run.json").read_text())["identity"]["train"] == result.settings
    assert (result.settings["seed"], result.seed) == (4, 4)
    assert Path(result.curves).read_bytes().startswith(b"\x89PNG")
    assert ts.duel(f"alphazero:model={result.model}", "random", game="diamond").stronger.startswith("alphazero")


def test_seconds_pace_a_run_with_no_count_and_only_pause_one_that_has(tmp_path):
    options = {"game": "diamond", "measures": 0}
    timed = ts.train("descent:train.parallel_games=256", out=tmp_path / "timed", seconds=1e-9, **options)
    assert (timed.finished, timed.games, timed.settings["games"]) == (True, 16, None)
    assert ts.train("descent:train.parallel_games=256", out=tmp_path / "timed", **options).games == 16
    assert (
        ts.train(
            "descent:train.parallel_games=256", out=tmp_path / "timed", seconds=timed.seconds + 1e-9, **options
        ).games
        == 16 + 256
    )
    paused = ts.train(spec(), out=tmp_path / "counted", seconds=1e-9, **options)
    assert (paused.finished, paused.games) == (False, 16)
    assert ts.train(spec(), out=tmp_path / "counted", **options).games == 96


def test_a_run_of_format_1_resumes_unless_it_is_changed_or_damaged(tmp_path):
    folder = shutil.copytree(SAMPLE, tmp_path / "run")
    with pytest.raises(ts.InputError, match=r"its train\.reuse is 6\.0, not 3\.0"):
        ts.train(f"{SAMPLE_SPEC},train.reuse=3", out=folder, game="k3")
    with pytest.raises(ts.InputError, match=r"its game\.vertices is 3, not 4"):
        ts.train(SAMPLE_SPEC, out=folder, game="diamond")
    assert model(folder, "k3").card.cost.games == 8
    assert ts.train(SAMPLE_SPEC, out=folder, game="k3", measures=0).games == 24
    assert log(folder)[:2] == log(SAMPLE)

    checkpoint = folder / "checkpoint.safetensors"
    checkpoint.write_bytes(checkpoint.read_bytes()[:-9])
    with pytest.raises(ts.InputError, match=r"checkpoint\.safetensors is truncated"):
        ts.train(SAMPLE_SPEC, out=folder, game="k3")


def test_fine_tuning_starts_from_the_weights_and_pays_once_for_each_class(tmp_path, empty_home):
    options = {"game": "diamond", "measures": 0}
    ts.train(spec(adjudicator="sa"), out=tmp_path / "sa", **options)
    hybrid = "alphazero:train.adjudicator=hybrid,train.adjudicator.costly=schrodinger,train.adjudicator.band=1"
    ts.train(hybrid, games=0, start_from=tmp_path / "sa", out=tmp_path / "copy", **options)
    assert model(tmp_path / "copy").checksum == model(tmp_path / "sa").checksum
    tuned = ts.train(hybrid, games=64, start_from=tmp_path / "sa", out=tmp_path / "tuned", **options)
    assert 0 < tuned.costly_calls <= 19
    assert model(tuned.model).card.parent == model(tmp_path / "sa").checksum != model(tuned.model).checksum
    with pytest.raises(ts.InputError, match=r"its network\.width is 32, not 16"):
        ts.train("alphazero:network.width=16", start_from=tmp_path / "sa", out=tmp_path / "other", **options)


def test_fine_tuning_takes_over_whatever_part_of_the_network_is_not_given(tmp_path):
    options = {"game": "diamond", "measures": 0, "start_from": tmp_path / "first"}
    first = ts.train(spec(**{"train.symmetries": False}), game="diamond", measures=0, out=tmp_path / "first")
    ready = Path(__file__).parents[2] / "agents" / "descent.toml"
    for number, keys in enumerate(["", "network=auto", "network=patterns", "train.network.depth=2"]):
        settings = ts.train(f"exit:{keys}", games=0, out=tmp_path / str(number), **options).settings
        assert (settings["network"], settings["symmetries"]) == (first.settings["network"], False)
    with pytest.raises(ts.InputError, match=r"train\.symmetries cannot differ"):
        ts.train("alphazero:train.symmetries=true", out=tmp_path / "other", **options)
    with pytest.raises(ts.InputError, match=r"its network\.name is patterns, not mlp"):
        ts.train(f"{ready}:network=mlp", out=tmp_path / "other", **options)


def test_a_late_adjudicator_is_asked_only_late_and_within_its_cap(tmp_path, empty_home):
    late = {"name": "hybrid", "costly": "schrodinger", "band": 1, "max_calls": 3, "on_exhausted": "cheap"}
    keys = {f"train.late_adjudicator.{key}": value for key, value in late.items()}
    result = ts.train(
        spec(adjudicator="sa", **keys, **{"train.late_from": 0.5}), out=tmp_path / "run", game="diamond", measures=0
    )
    assert [line["costly_calls"] for line in log(tmp_path / "run")] == [0, 0, 0, 0, 3, 3, 3]
    assert result.adjudicator.startswith("sa, then hybrid")


def test_a_late_adjudicator_gets_its_share_of_a_training_that_fits_in_one_round(tmp_path, monkeypatch):
    rounds, self_play = [], AlphaZeroLearner.self_play

    def noted(self, play):
        rounds.append((play.referee.label, len(play.starts)))
        return self_play(self, play)

    monkeypatch.setattr(AlphaZeroLearner, "self_play", noted)
    agent = tiny_training("alphazero", 10, **{"train.late_adjudicator": "sa-exact"})
    ts.train(agent, out=tmp_path, game="diamond", measures=0)
    assert rounds == [("schrodinger", 8), ("sa-exact", 2)]


@pytest.mark.parametrize(
    ("keys", "counts"), [({"dataset": "batch"}, [0, 4, 7, 10]), ({"train.imitation_games": 3}, [0, 3, 10])]
)
def test_exits_stages_end_where_its_keys_say_however_large_a_round_is(tmp_path, keys, counts):
    ts.train(tiny_training("exit", 10, **keys), out=tmp_path, game="diamond", measures=0)
    assert [line["games"] for line in log(tmp_path)] == counts


def test_a_run_is_not_measured_in_two_ways(tmp_path):
    options = {"out": tmp_path, "game": "diamond"}
    ts.train(spec(budget=5), seconds=1e-9, measures=1, **options)
    with pytest.raises(ts.InputError, match=r"its agent\.budget is 5, not 6"):
        ts.train(spec(budget=6), **options)
    assert ts.train(spec(budget=6), measures=0, **options).finished


@pytest.mark.parametrize(
    ("agent", "key"),
    [
        ("alphazero:network=conv,train.batch_size=65536", "batch_size"),
        ("descent:train.parallel_games=8192,train.budget=100000,train.games=8192", "parallel_games"),
    ],
)
def test_a_training_that_could_not_fit_in_memory_is_refused_before_it_starts(tmp_path, agent, key):
    with pytest.raises(ts.InputError, match=rf"train\.{key}=\d+ would need about .*B on hex"):
        ts.train(agent, out=tmp_path, game="hex:size=13")
    assert not (tmp_path / "run.json").exists()


@pytest.mark.parametrize("game", ["hex:size=13", "breakthrough:size=8", "othello:size=10", "mutant-c60"])
@pytest.mark.parametrize("method", LEARNERS)
def test_the_default_training_has_room_on_the_largest_games(method, game):
    rules, settings = make_game(game), AGENTS[method].settings_class().train
    for network in ["mlp", "conv"] if rules.grid else ["mlp", "tower", "graph"]:
        assert type(settings)(network=network).for_game(rules).require_room(rules) is None


@pytest.mark.parametrize(
    ("agent", "options", "message"),
    [
        ("mcts", {}, "mcts does not learn"),
        ("descent:model=x", {}, "use --from"),
        ("descent", {"seconds": 0}, "seconds must be more than 0"),
        ("descent:train.games=5", {"games": 6}, "contradicts"),
    ],
)
def test_a_training_that_makes_no_sense_is_refused(tmp_path, agent, options, message):
    with pytest.raises(ts.InputError, match=message):
        ts.train(agent, out=tmp_path, game="k3", **options)


def test_a_training_takes_numpys_numbers_and_refuses_a_fraction_of_a_measure(tmp_path):
    options = {"game": "diamond", "out": tmp_path, "workers": 1}
    for measures in (1.5, "3"):
        with pytest.raises(ts.InputError, match="measures must be a whole number"):
            ts.train(spec(), measures=measures, **options)
    assert ts.train("descent", seconds=np.float32(0.1), measures=np.int64(0), **options).finished


def test_a_failure_while_the_curves_are_saved_keeps_the_earlier_picture(tmp_path, monkeypatch):
    options = {"game": "diamond", "out": tmp_path, "measures": 0, "workers": 1}
    curves = Path(ts.train(spec(games=16), **options).curves)
    earlier = curves.read_bytes()

    def fail(image, file, name):
        file.write(b"half a picture")
        raise KeyboardInterrupt

    Image.preinit()
    monkeypatch.setitem(Image.SAVE, "PNG", fail)
    with pytest.raises(KeyboardInterrupt):
        ts.train(spec(games=16), **options)
    assert curves.read_bytes() == earlier
