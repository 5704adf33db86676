"""A training's callback, and its logs as TensorBoard's own reader finds them."""

import subprocess
import sys
import time
from concurrent.futures import Future
from types import SimpleNamespace

import numpy as np
import pytest
from small_games import referee, tiny_training
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator as Watcher

import tangled_search as ts
from tangled_search.agents.registry import make_agent
from tangled_search.learning import driver, training
from tangled_search.nets.model_file import read_model

GAMES = [0, 16, 32, 48, 64]
LIST_MODULES = """
import atexit, runpy, sys
atexit.register(lambda: print(*sys.modules))
runpy.run_module("tangled_search", run_name="__main__")
"""


def spec(**keys):
    return tiny_training("alphazero", GAMES[-1], **{"train.parallel_games": 16, "train.budget": 8, **keys})


def train(out, agent=None, **options):
    return ts.train(agent or spec(), out=out, **{"game": "diamond", "measures": 0, **options})


def scalars(run):
    """Every point of every tag. The reader is told to hide none that is doubled."""
    events = EventAccumulator(str(run / "tensorboard"), purge_orphaned_data=False).Reload()
    return {tag: [(each.step, each.value) for each in events.Scalars(tag)] for tag in events.Tags()["scalars"]}


@pytest.mark.parametrize("network", ["patterns", "mlp"])
def test_each_round_is_reported_with_its_network_and_the_model_is_unchanged(tmp_path, network):
    rounds, models, agent = [], [], spec(network=network)

    def follow(record):
        rounds.append(record)
        models.append(record.model())
        models[-1].evaluate("00000")

    result = train(tmp_path / "run", agent, on_round=follow, workers=2, keep=4, measures=1)
    train(tmp_path / "plain", agent, workers=1)
    assert read_model(tmp_path / "run").checksum == read_model(tmp_path / "plain").checksum
    assert [(each.round, each.games) for each in rounds] == list(enumerate(GAMES))[1:]
    assert [bool(each.measure) for each in rounds] == [False, False, False, True]
    last, measure = rounds[-1], result.measures[-1]
    assert (last.evaluations, last.cpu_seconds, last.seconds) == (
        result.evaluations,
        result.cpu_seconds,
        result.seconds,
    )
    assert last.losses == {key: measure[key] for key in ("value_loss", "policy_loss")}
    assert (last.measure["mean_score"], last.measure["error_rate"]) == (measure["mean_score"], measure["error_rate"])
    for model, kept in zip(models, result.kept, strict=True):
        np.testing.assert_equal(model.evaluate("12000"), ts.load_model(kept["model"]).evaluate("12000"))
    with pytest.raises(ts.InputError, match="changed since round 1"):
        rounds[0].model()


@pytest.mark.parametrize("workers", [1, 2])
def test_the_callbacks_time_is_not_charged(tmp_path, monkeypatch, workers):
    hours, monotonic, elapsed, cpu = [], time.monotonic, training.elapsed_seconds, training.cpu_seconds
    monkeypatch.setattr(training, "time", SimpleNamespace(monotonic=lambda: monotonic() + 3600 * len(hours)))
    monkeypatch.setattr(training, "elapsed_seconds", lambda: elapsed() + 3600 * len(hours))
    monkeypatch.setattr(training, "cpu_seconds", lambda: cpu() + 3600 * len(hours))
    result = train(tmp_path, spec(**{"train.lag": 0}), on_round=hours.append, workers=workers)
    assert len(hours) == 4
    assert max(result.seconds, result.cpu_seconds) < 3600


@pytest.mark.parametrize(("block_ends", "charged"), [(True, 100), (False, 10_000)])
def test_self_play_that_goes_on_during_a_callback_is_charged(monkeypatch, block_ends, charged):
    clock, run = [0], make_agent(spec(), referee("diamond")).training()
    monkeypatch.setattr(training, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    monkeypatch.setattr(training, "elapsed_seconds", lambda: clock[0])
    run._started[-1] = [block := Future()]
    with run.set_aside():
        clock[0] = 100
        if block_ends:
            block.set_result(None)
        clock[0] = 10_000
    run.next_round()
    run.next_round()
    assert charged / 2 < run.cost.seconds <= charged


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_an_error_in_the_callback_is_raised_and_loses_no_round(tmp_path, error):
    seen = []

    def follow(record):
        seen.append(record.round)
        if record.round in (2, 4):
            raise error

    for games in (32, 64):
        with pytest.raises(error):
            train(tmp_path / "run", on_round=follow, tensorboard=True, workers=2)
        assert read_model(tmp_path / "run").card.cost.games == scalars(tmp_path / "run")["cost/round"][-1][0] == games
    assert train(tmp_path / "run", on_round=follow).finished
    assert seen == [1, 2, 3, 4]
    train(tmp_path / "plain")
    assert read_model(tmp_path / "run").checksum == read_model(tmp_path / "plain").checksum


def test_tensorboard_has_each_round_once_after_a_crash_past_the_checkpoint(tmp_path, monkeypatch):
    next_round = training.Training.next_round

    def crashing(self, progress):
        if self.cost.games == 48:
            raise SystemExit
        return next_round(self, progress)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(driver, "_SECONDS_BETWEEN_CHECKPOINTS", np.inf)
        patch.setattr(training.Training, "next_round", crashing)
        train(tmp_path, tensorboard=True, keep=2, measures=1)
    assert (read_model(tmp_path).card.cost.games, scalars(tmp_path)["cost/round"][-1]) == (32, (48, 3))
    watching = Watcher(str(tmp_path / "tensorboard"))
    watching.Reload()
    train(tmp_path, tensorboard=True, measures=1)
    watching.Reload()
    assert [each.step for each in watching.Tensors("cost/round")] == GAMES
    found, lines = scalars(tmp_path), list(driver.read_log(tmp_path))
    assert found["cost/round"] == [(games, number) for number, games in enumerate(GAMES)]
    for tag in ("cost/evaluations", "cost/cpu_seconds", "loss/value_loss", "measure/mean_score", "measure/error_rate"):
        key = tag.partition("/")[2]
        assert found[tag] == [(line["games"], np.float32(line[key])) for line in lines if key in line] != []


def test_a_finished_run_gets_its_logs_from_the_command_without_torch(tmp_path):
    train(tmp_path)
    words = ["train", spec(), "--game", "diamond", "--measures", "0", "--tensorboard", "--out", tmp_path]
    run = subprocess.run([sys.executable, "-c", LIST_MODULES, *words], capture_output=True, text=True, check=True)
    assert {"tensorboard", "torch"}.intersection(run.stdout.split()) == {"tensorboard"}
    assert [step for step, _ in scalars(tmp_path)["loss/policy_loss"]] == GAMES[1:]


@pytest.mark.parametrize(
    ("options", "cause"), [({"tensorboard": True}, r'install "\.\[tensorboard\]"'), ({"on_round": []}, "not a list")]
)
def test_what_cannot_follow_is_refused_before_any_work(tmp_path, monkeypatch, options, cause):
    monkeypatch.setitem(sys.modules, "tensorboard", None)
    with pytest.raises(ts.InputError, match=cause):
        train(tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


def test_a_duel_in_the_callback_leaves_the_trainings_cap_alone(empty_home, tmp_path):
    options = {
        "game": "diamond",
        "judge": "hybrid:cheap=sa-exact,costly=schrodinger,band=all,max_calls=2,on_exhausted=cheap",
    }
    in_duels = []

    def evaluate(record):
        in_duels.append(ts.duel("random", "random", games=2, seed=record.round, **options).judge_usage["calls"])

    spec = "alphazero:train.parallel_games=8,train.budget=4"
    result = ts.train(spec, games=32, measures=0, out=tmp_path / "run", on_round=evaluate, **options)
    assert (result.costly_calls, result.judge_usage["calls"]) == (2, 2)
    assert ts.show_store().calls == 2 + sum(in_duels)
