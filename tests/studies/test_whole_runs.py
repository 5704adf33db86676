"""A run's folder holds all that the run needs, and long work is kept even without one."""

import json
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

import tangled_search as ts
from tangled_search.agents.choices import Choices
from tangled_search.agents.registry import make_agent
from tangled_search.cli.main import app
from tangled_search.core.storage.files import HOME_VARIABLE
from tangled_search.learning.training import Training
from tangled_search.matches.context import Context
from tangled_search.matches.match import Match
from tangled_search.nets.model_file import kept_models, read_model

OPTIONS = {"game": "k3", "workers": 1}
TIMED = "descent:budget=2,train.cpu_seconds=0.05"  # Trained again, it would be another model.
COUNTED = "descent:budget=2,train.games=16"
STUDY = """
game = "k3"
agent = "descent:budget=2,train.cpu_seconds=0.05"
seeds = 2
[pretrain]
cpu_seconds = 0.05
[audit]
positions = 5
[match]
opponents = ["random"]
games = {games}
"""

pytestmark = pytest.mark.usefixtures("empty_home")


def clear_cache():
    ts.clear_cache(["models", "trainings", "races", "tables"])


def forbid_training(monkeypatch):
    monkeypatch.delattr(Training, "next_round")


def study(folder, games):
    (folder / "study.toml").write_text(STUDY.format(games=games))
    return folder / "study.toml"


def duel(out, games):
    return [side.settings for side in ts.duel(TIMED, "random", games=games, out=out, **OPTIONS).agents]


def pooled(out, games):
    return ts.duel(TIMED, "random", game="spcg:n=3", instances=1, games=games, out=out, workers=1).agents[0].settings


def tournament(out, games):
    return [side.settings for side in ts.tournament([TIMED, COUNTED], games=games, out=out, **OPTIONS).agents]


def experiment(out, games):
    return [cell.audit for cell in ts.experiment(study(out.parent, games), out=out, workers=1).cells]


def race(out, games):
    ts.race(["descent:budget=2"], against=[TIMED], cpu_seconds=0.05, seeds=1, keep=1, games=games, out=out, **OPTIONS)
    return json.loads((out / "matches" / "run.json").read_text())["identity"]


@pytest.mark.parametrize("command", [duel, pooled, tournament, experiment, race])
def test_a_run_is_extended_after_the_cache_is_cleared_and_in_another_home(command, tmp_path, make_home, monkeypatch):
    first = command(tmp_path / "run", 4)
    forbid_training(monkeypatch)
    clear_cache()
    assert "models" not in ts.show_cache().kinds
    assert command(tmp_path / "run", 6) == first
    monkeypatch.setenv(HOME_VARIABLE, str(make_home(tmp_path / "elsewhere")))
    assert command((tmp_path / "run").rename(tmp_path / "moved"), 8) == first


def test_a_run_keeps_its_model_when_the_cache_has_trained_another(tmp_path):
    first = duel(tmp_path / "run", 4)
    clear_cache()
    ts.duel(TIMED, "random", games=2, **OPTIONS)
    cached = Path(ts.duel(TIMED, "random", games=2, **OPTIONS).agents[0].model.path)
    other = read_model(cached)
    next(iter(other.arrays.values())).flat[0] += 1
    other.save(cached)
    assert duel(tmp_path / "run", 6) == first


@pytest.mark.parametrize("agent", ["descent:budget=2", "alphabeta:budget=2"])
def test_a_duel_outlives_the_race_that_gave_it_a_model(agent, tmp_path):
    raced = ts.race(["descent:budget=2"], against=["random"], cpu_seconds=0.05, seeds=1, keep=1, games=2, **OPTIONS)
    spec = f"{agent},model={Path(raced.figure).parent}/trainings/learner-1-seed-0@1"
    first = ts.duel(spec, "random", games=4, out=tmp_path / "run", **OPTIONS)
    clear_cache()
    with pytest.raises(ts.InputError, match="There is no checkpoint"):
        ts.duel(spec, "random", games=4, **OPTIONS)
    more = ts.duel(spec, "random", games=8, out=tmp_path / "run", **OPTIONS)
    assert (more.games, more.agents[0].settings) == (8, first.agents[0].settings)


def test_a_training_outlives_its_parent_and_its_opponent(tmp_path):
    ts.train(COUNTED, measures=0, out=tmp_path / "parent", **OPTIONS)
    options = {"start_from": tmp_path / "parent", "opponent": TIMED, "measures": 1, "out": tmp_path / "run"}
    ts.train("descent:budget=2", games=16, **options, **OPTIONS)
    shutil.rmtree(tmp_path / "parent")
    clear_cache()
    assert ts.train("descent:budget=2", games=32, **options, **OPTIONS).games == 32
    assert "models" not in ts.show_cache().kinds


@pytest.mark.parametrize("command", [duel, experiment])
def test_a_folder_with_no_copies_takes_them_from_where_it_says_they_are(command, tmp_path, monkeypatch):
    """Such a folder names entries of the cache that other code trained, which are no longer found by their keys."""
    first = command(tmp_path / "run", 2)  # Such a duel has one seed.
    shutil.rmtree(tmp_path / "run" / "models")
    monkeypatch.setattr("tangled_search.core.storage.cache._FORMAT", "other code")
    forbid_training(monkeypatch)
    assert command(tmp_path / "run", 6) == first
    clear_cache()
    assert command(tmp_path / "run", 8) == first


@pytest.mark.parametrize("judges", [("sa:least_reads=64", "sa"), ("sa", "sa:least_reads=64")])
def test_a_judge_that_gains_or_loses_a_key_is_another_judge(judges, tmp_path):
    ts.duel("random", "random", games=2, judge=judges[0], out=tmp_path / "run", **OPTIONS)
    with pytest.raises(ts.InputError, match=r"its judge\.least_reads is"):
        ts.duel("random", "random", games=4, judge=judges[1], out=tmp_path / "run", **OPTIONS)


@pytest.mark.parametrize("failure", [KeyboardInterrupt, ts.AgentError])
@pytest.mark.parametrize("command", ["duel", "tournament", "experiment"])
def test_without_out_the_same_command_goes_on(command, failure, tmp_path, monkeypatch):
    file = tmp_path / "study.toml"
    file.write_text('game = "k3"\nagent = "random"\nseeds = 1\n[match]\nopponents = ["random"]\ngames = 2000')
    arguments = [str(file)] if command == "experiment" else ["random", "random", "--game", "k3", "--games", "2000"]
    blocks, play, fails_at = [], Match.play, [None]

    def counted(match, block, *rest):
        if len(blocks) == fails_at[0]:
            raise failure("It stopped.")
        blocks.append(block)
        return play(match, block, *rest)

    def run():
        blocks.clear()
        return CliRunner().invoke(app, [command, *arguments, "--workers", "1", "--json"])

    def figures(result):
        return json.loads(
            result.stdout, object_hook=lambda table: {key: table[key] for key in table if "seconds" not in key}
        )

    monkeypatch.setattr(Match, "play", counted)
    unbroken, all_blocks = run(), list(blocks)
    fails_at[0] = 2
    assert "Finished work is kept" in run().stderr
    fails_at[0] = None
    assert ts.show_cache().kinds["unfinished"].entries == 1
    assert figures(run()) == figures(unbroken)
    assert blocks == all_blocks[2:]
    assert "unfinished" not in ts.show_cache().kinds
    assert (run().exit_code, blocks) == (0, all_blocks)


def test_a_longer_time_keeps_the_finished_model(tmp_path):
    first = ts.train("descent", seconds=0.01, measures=0, out=tmp_path / "run", **OPTIONS)
    checksum = read_model(tmp_path / "run").checksum
    longer = ts.train("descent", seconds=first.seconds + 0.01, measures=0, out=tmp_path / "run", **OPTIONS)
    assert longer.games > first.games
    assert [read_model(path).checksum for path in kept_models(tmp_path / "run").values()] == [checksum]
    assert ts.train("descent", measures=0, out=tmp_path / "run", **OPTIONS).games == longer.games


@pytest.mark.parametrize("recorded", [True, False])
def test_every_command_says_that_a_model_is_unfinished(recorded, tmp_path, caplog):
    paused = ts.train("descent", games=10**7, seconds=1e-6, measures=0, out=tmp_path / "paused", **OPTIONS)
    ts.train("descent:train.parallel_games=8", games=16, keep=2, measures=0, out=tmp_path / "done", **OPTIONS)
    for path in () if recorded else tmp_path.rglob("*.safetensors"):
        model = read_model(path)
        model.card.interim = None
        model.save(path)
    assert not paused.finished
    for name, expected in (("paused", 1), ("done", 0), ("done@1", 0)):
        spec = f"descent:budget=2,model={tmp_path / name}"
        results = [
            ts.duel(spec, "random", games=2, **OPTIONS),
            ts.duel(spec.replace("descent", "alphabeta", 1), "random", games=2, **OPTIONS),
            ts.audit(spec, positions=2, **OPTIONS),
            ts.exploit(spec, **OPTIONS),
            ts.analyze(spec, "000", **OPTIONS),
        ]
        assert [str(result.warnings).count("training is unfinished") for result in results] == [expected] * 5
        caplog.clear()
        ts.load_model(tmp_path / name)
        assert caplog.text.count("is unfinished") == expected


def test_a_race_times_an_opponent_as_its_spec_would(tmp_path, monkeypatch):
    ts.train("descent:network=mlp", games=0, measures=0, out=tmp_path / "run", **OPTIONS)
    padding, kind = [], type(ts.load_model(tmp_path / "run")._network)
    evaluator = kind.evaluator
    monkeypatch.setattr(
        kind, "evaluator", lambda self, padded: padding.append(padded) or evaluator(self, padded=padded)
    )
    agent = make_agent(f"alphabeta:model={tmp_path}/run", Context("k3", None, 0, 1).judge, Choices(move_seconds=0.01))
    assert (agent.settings.seconds, padding) == (0.01, [False])
