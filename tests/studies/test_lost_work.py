"""Ordinary slips with a run's folder must cost no work, and a log that was changed must not be built on."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from patience import PATIENCE_SECONDS
from typer.testing import CliRunner

import tangled_search as ts
from tangled_search.cli.main import app
from tangled_search.core.storage.run_folder import open_empty_folder

DUEL = ["duel", "mcts:budget=5", "random", "--game", "k3", "--workers", "1"]
TRAIN = ["train", "descent", "--games", "32", "--game", "k3", "--measures", "1", "--workers", "1"]
RESULT_ONLY = [["audit", "random"], ["solve"], ["exploit", "random"], ["score", "222"], ["analyze", "random"]]


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if not path.name.startswith(".")}


def edit_line(path, number, change):
    lines = path.read_text().splitlines()
    lines[number - 1] = change if isinstance(change, str) else json.dumps(json.loads(lines[number - 1]) | change)
    path.write_text("\n".join(lines) + "\n")


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    assert command(*DUEL, "--games", 4, "--out", folder / "duel").exit_code == 0
    assert command(*TRAIN, "--out", folder / "train").exit_code == 0
    return folder


@pytest.fixture
def duel(runs, tmp_path):
    return Path(shutil.copytree(runs / "duel", tmp_path / "duel"))


@pytest.fixture
def training(runs, tmp_path):
    return Path(shutil.copytree(runs / "train", tmp_path / "train"))


def refused(folder, *arguments):
    before, result = contents(folder), command(*arguments, folder)
    assert (result.exit_code, contents(folder)) == (2, before), result.output
    return result.stderr


@pytest.mark.parametrize("also", [None, "log.jsonl", "model.safetensors"])
def test_a_training_that_lost_its_checkpoint_keeps_its_model_and_log(training, also):
    for name in filter(None, ("checkpoint.safetensors", also)):
        (training / name).unlink()
    assert "has lost its checkpoint" in refused(training, *TRAIN, "--out")


def test_a_lost_part_of_a_log_takes_nothing_else_with_it(duel, training):
    (duel / "blocks.jsonl").write_text("")
    assert "already holds 4 games" in refused(duel, *DUEL, "--games", 2, "--out")
    (training / "log.jsonl").unlink()
    assert "has lost its log" in refused(training, *TRAIN, "--out")


@pytest.mark.parametrize("save", [bytes.rstrip, lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n") + b"\r\n"])
def test_logs_that_an_editor_saved_are_extended_whole(duel, training, tmp_path, save):
    logged = (training / "log.jsonl").read_bytes()
    for path in [*duel.glob("*.jsonl"), training / "log.jsonl"]:
        path.write_bytes(save(path.read_bytes()))
    for folder in (duel, tmp_path / "unbroken"):
        assert command(*DUEL, "--games", 8, "--out", folder).exit_code == 0
    assert (ts.read_match(duel).games.moves == ts.read_match(tmp_path / "unbroken").games.moves).all()
    assert len((duel / "blocks.jsonl").read_text().splitlines()) == 2
    assert command(*TRAIN, "--out", training).exit_code == 0
    assert (training / "log.jsonl").read_bytes() == logged


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"result": 1.0, "score": -2.0}, "result contradicts its score"),
        ({"result": 0.0, "score": 2.0}, "result contradicts its score"),
        ({"moves": ["0-1:grey", "0-1:green", "1-2:grey"]}, "move 2 is illegal"),
        ({"moves": ["0-1:grey", "0-2:grey"]}, "do not finish the game"),
        ({"moves": ["0-1:grey", "0-2:grey", "0-9:grey"]}, "not those of a game of k3"),
        ({"decisions": [5, 5]}, "decisions"),
        ({"evaluations": [-1, 0]}, "negative"),
        ({"score": float("nan")}, "NaN"),
        ({"result": "1"}, "result has the wrong type"),
        ("{}", "lacks 'moves'"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_a_game_that_cannot_have_been_played_is_refused_with_its_line(duel, change, message):
    edit_line(duel / "games.jsonl", 3, change)
    for arguments in ([*DUEL, "--games", 8, "--out"], ["rescore"], ["report"]):
        assert "line 3 of games.jsonl" in (said := refused(duel, *arguments))
        assert message in said


def test_where_the_rules_say_who_won_a_log_must_agree(tmp_path):
    arguments = ["duel", "random", "random", "--game", "hex:size=3", "--games", 2, "--out"]
    command(*arguments, tmp_path)
    game = json.loads((tmp_path / "games.jsonl").read_text().splitlines()[0])
    edit_line(tmp_path / "games.jsonl", 1, {"result": -game["result"], "score": -game["score"]})
    assert "contradicts" in refused(tmp_path, *arguments)


@pytest.mark.parametrize(
    "change",
    ["{}", "null", {"cpu_seconds": 10**400}, {"cpu_seconds": float("nan")}, {"cpu_seconds": [float("nan"), 0]}],
)
def test_nan_or_an_empty_record_in_the_other_logs_is_refused(duel, training, change):
    edit_line(duel / "blocks.jsonl", 1, change)
    assert "line 1 of blocks.jsonl" in refused(duel, *DUEL, "--out")
    edit_line(training / "log.jsonl", 1, change)
    for arguments in ([*TRAIN, "--out"], ["report"]):
        assert "log.jsonl, line 1" in refused(training, *arguments)


@pytest.mark.parametrize("arguments", RESULT_ONLY, ids=lambda arguments: arguments[0])
def test_a_result_is_never_lost_to_its_folder(arguments, tmp_path, monkeypatch):
    arguments = [*arguments, "--game", "k3", "--json", "--out"]
    with open_empty_folder(tmp_path):
        assert "Another process is writing" in refused(tmp_path, *arguments)

    def fail(number):
        def raising(*_, **__):
            raise OSError(number, os.strerror(number))

        return raising

    with monkeypatch.context() as patch:  # Permissions would not stop a test that runs as root.
        patch.setattr("tangled_search.core.storage.files.TemporaryFile", fail(errno.EACCES))
        assert f"Cannot write to the folder {tmp_path}" in refused(tmp_path, *arguments)
    expected = command(*arguments[:-1]).stdout
    monkeypatch.setattr(os, "fsync", fail(errno.ENOSPC))
    full = command(*arguments, tmp_path)
    assert (full.exit_code, full.stdout) == (1, expected)
    assert f"No space left on device: {tmp_path / 'result.json'}" in full.stderr


ANNOUNCING = """
import sys, dwave.samplers as ocean
from tangled_search.cli import main, signals
signals._PATIENCE_SECONDS, kind = float(sys.argv.pop(1)), getattr(ocean, sys.argv.pop(1))
def announcing(self, *arguments, sample=kind.sample, **keywords):
    print("sampling", flush=True)
    return sample(self, *arguments, **keywords)
kind.sample = announcing
main.main()
"""
NEAL = "sampler:class=dwave.samplers.SimulatedAnnealingSampler,reads=100000,options.num_sweeps=100000"


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize(
    ("number", "patience", "sampler", "judge"),
    [
        (signal.SIGINT, 1e6, "PathIntegralAnnealingSampler", "pimc:reads=1000000"),
        (signal.SIGTERM, 1e6, "PathIntegralAnnealingSampler", "pimc:reads=1000000"),
        (signal.SIGTERM, 0.1, "SimulatedAnnealingSampler", NEAL),
    ],
)
def test_either_signal_stops_an_hour_of_compiled_code(number, patience, sampler, judge):
    arguments = [str(patience), sampler, "score", "2" * 89 + "3", "--game", "mutant-c60", "--judge", judge]
    with subprocess.Popen(
        [sys.executable, "-c", ANNOUNCING, *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            assert process.stdout.readline() == "sampling\n"
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(1)
            process.send_signal(number)
            assert (process.wait(PATIENCE_SECONDS), process.stderr.read().splitlines()[-1]) == (130, "Interrupted.")
        finally:
            process.kill()
