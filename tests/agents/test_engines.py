"""Outside opponents: real engines from Debian, a faulty one, OpenSpiel's bots, and our own server."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from patience import PATIENCE_SECONDS

import tangled_search as ts
from tangled_search.core import processes
from tangled_search.matches.context import Context
from tangled_search.tools.session import Session

FAKE = str(Path(__file__).parents[1] / "fake_engine.py")
RHINO, FAIRY = (shutil.which(name) or f"/usr/games/{name}" for name in ("gtp-rhino", "fairy-stockfish"))
HEX = {"game": "hex:size=5", "workers": 1}


def fake(fault, patience=0, *log, **keys):
    return {
        "name": "gtp",
        "command": [sys.executable, FAKE, fault, str(patience), *map(str, log)],
        "label": "F",
        **keys,
    }


def engines_left(mark=FAKE):
    return [each for each in psutil.process_iter(["cmdline"]) if mark in (each.info["cmdline"] or ())]


@pytest.fixture(autouse=True)
def no_process_is_left(monkeypatch):
    monkeypatch.setattr(processes, "_GRACE_SECONDS", PATIENCE_SECONDS)  # These engines all obey `quit`.
    before = set(psutil.Process().children())
    yield
    assert set(psutil.Process().children()) <= before
    assert not psutil.wait_procs(engines_left(), PATIENCE_SECONDS)[1]


def test_grhino_plays_whole_games_with_passes_and_is_charged_for_them(tmp_path):
    result = ts.duel(f"gtp:command={RHINO} -l 2 -b 0", "random", game="othello", games=12, out=tmp_path)
    assert result.wins >= 11
    assert result.agents[0].cpu_seconds > 0
    assert result.agents[0].settings["engine"].startswith("GTP GRhino")
    assert '"pass"' in (tmp_path / "games.jsonl").read_text()


def test_grhino_takes_a_board_that_has_no_moves_and_solves_it_as_we_do():
    game = Context("othello", None, 0, 1).game
    states = game.starts(1)
    while game.moves_played(states)[0] < 52:
        states = game.play(states, game.random_moves(states, states[:, 0].copy()))
    board = game.format_state(states[0])
    theirs = ts.analyze(f"gtp:command={RHINO} -l 3 -b 0", board, game="othello").results[0]
    solver = "alphabeta:solver=true,terminal=score"
    after = game.format_state(game.play(states, [game.move_numbers[theirs.move]])[0])
    values = [each.value for each in ts.analyze(solver, [board, after], game="othello").results]
    assert values[0] == values[1]


@pytest.mark.parametrize(
    "game", [*(f"breakthrough:size={size}" for size in (5, 6, 8)), "clobber:size=10", "clobber:rows=5,columns=4"]
)
def test_fairy_stockfish_plays_its_games_at_any_size(game):
    engine = f"uci:command={FAIRY},nodes=1500,options.Hash=2"
    result = ts.duel(
        engine, "mcts:budget=20" if "breakthrough" in game else "random", game=game, games=8, opening_plies=2
    )
    assert result.wins >= 7
    assert 0 < result.agents[0].evaluations < 1700 * result.agents[0].moves
    assert result.agents[0].cpu_seconds > 0


@pytest.mark.parametrize("game", ["othello:size=6", "diamond", "amazons:size=6"])
def test_our_agent_plays_itself_through_the_server(game):
    command = [sys.executable, "-m", "tangled_search", "gtp", "mcts:budget=300", "--game", game.partition(":")[0]]
    result = ts.duel({"name": "gtp", "command": command}, "random", game=game, games=20, workers=1)
    assert result.stronger == result.agents[0].label
    assert result.agents[0].cpu_seconds > 0


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("crash", "exited with status 7, after printing 'out of cheese'"),
        ("hang", "gave no answer in 3 s"),
        ("illegal", "played the illegal move"),
        ("invalid", "played the illegal move 'invalid'"),
        ("refuse", "refused 'genmove"),
    ],
)
def test_a_faulty_engine_is_named_with_the_position_and_finished_games_are_kept(tmp_path, monkeypatch, fault, message):
    (log := tmp_path / "log").touch()
    ticks = count()  # Time passes only while the engine hangs.
    monkeypatch.setattr(
        processes, "time", SimpleNamespace(monotonic=lambda: "hanging" in log.read_text() and next(ticks))
    )
    with pytest.raises(ts.AgentError, match=rf"F failed in [.xo/]{{29}}:[xo]: it {message}"):
        ts.duel(fake(fault, 50, log, timeout=3), "random", **HEX, out=tmp_path / "run")
    assert len(ts.read_match(tmp_path / "run").games.results) >= 4


def test_an_engine_that_resigns_loses_in_every_record(tmp_path):
    options = {"game": "hex:size=3", "games": 6, "out": tmp_path / "run"}
    result = ts.duel("random", fake("resign"), **options)
    assert (result.wins, result.warnings) == (6, ["F resigned 6 of its games, which count as losses."])
    assert result.accuracy.error_rates[1] == 1
    assert ts.read_match(tmp_path / "run").games.resigned.all()
    assert ts.duel("random", fake("resign"), **options | {"games": 8}).wins == 8
    ts.export_games(tmp_path / "run", tmp_path / "games.sgf")
    assert (tmp_path / "games.sgf").read_text().count("[resign]") == 8
    assert "White has resigned." in Path(ts.write_report(tmp_path / "run").report).read_text()
    with pytest.raises(ts.AgentError, match="F resigned in"):
        ts.analyze(fake("resign"), game="hex:size=3")
    log = tmp_path / "run" / "games.jsonl"
    log.write_text(log.read_text().replace('"result": 1.0', '"result": -1.0', 1))
    with pytest.raises(ts.InputError, match="contradicts"):
        ts.read_match(tmp_path / "run")


def test_a_finished_match_keeps_its_result_if_an_engine_then_fails_on_a_critical_position():
    result = ts.duel("random", fake("crash", 20), game="hex:size=3", games=2, positions=100, workers=1)
    assert (result.games, result.accuracy) == (2, None)
    assert "because F failed in" in result.warnings[0]


def test_the_cells_of_an_experiment_share_an_engines_processes(tmp_path):
    engine = json.dumps(f"gtp:command={sys.executable} {FAKE} none 0 {tmp_path / 'log'}")
    text = 'game = "hex:size=5"\nagent = "mcts"\n[grid]\nagent.budget = [2, 3]\n[match]\ngames = 2\n'
    (tmp_path / "study.toml").write_text(f"{text}opponents = [{engine}]")
    results = [ts.experiment(tmp_path / "study.toml", workers=1, out=tmp_path / "run") for _ in range(2)]
    assert results[0].cells == results[1].cells
    assert (tmp_path / "log").read_text().count("boardsize") == 2


def test_a_person_wins_when_the_engine_resigns():
    session = Session(Context("hex:size=3", None, 0, 1), fake("resign"))
    session.play("a1")
    assert (session.reply(), session.is_over, session.rulings()[0].winner) == ([], True, "black")
    session.restart("black")
    session.agent.close()


def test_an_engine_is_charged_its_own_cpu_time_and_may_log_without_end():
    before = sum(os.times()[:4])
    side = ts.duel(fake("think"), fake("chatter"), **HEX, games=2).agents[0]
    assert 0.9 * 0.05 * side.moves < side.cpu_seconds < sum(os.times()[:4]) - before


def test_an_engine_gets_its_setup_as_typed_and_each_move_once(tmp_path):
    ts.duel(fake("none", 0, tmp_path / "log", setup="param a $(b); param c", seconds=2), "random", **HEX, games=2)
    lines = (tmp_path / "log").read_text().splitlines()
    assert lines[2:6] == ["boardsize 5 5", "time_settings 0 2 1", "param a $(b)", "param c"]
    assert (lines.count("clear_board"), lines[-1]) == (3, "quit")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_engine_behind(tmp_path, number):
    spec = f"gtp:command={sys.executable} {FAKE} hang 0 {tmp_path / 'log'}"
    words = [sys.executable, "-m", "tangled_search", "duel", spec, "random", "--game", "hex"]
    with subprocess.Popen(words, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)) as duel:
        while duel.poll() is None and not ((tmp_path / "log").exists() and "genmove" in (tmp_path / "log").read_text()):
            time.sleep(0.05)
        duel.send_signal(number)
    assert duel.returncode == 130


@pytest.mark.parametrize(
    ("spec", "game", "message"),
    [
        ("gtp:command=no-such-engine", "hex", "no program 'no-such-engine'"),
        ('gtp:command=cat "open', "hex", "No closing quotation"),
        (fake("none", setup=["a\nquit"]), "hex", "line break"),
        (fake("none", seconds=0.5), "hex", "only whole seconds"),
        (fake("none", setup="nonsense"), "hex", "F failed as it started: it refused 'nonsense'"),
        (f"gtp:command={RHINO}", "othello:size=6", "refused 'boardsize 6'"),
        ("gtp:command=true", "hex", "as it started: it exited with status 0"),
        (f"uci:command={FAIRY}", "hex", "no variant for hex"),
        (f"uci:command={FAIRY},options.hsah=1", "breakthrough", "Did you mean 'hash'"),
        ({"name": "uci", "command": FAIRY, "options": {"hash": "1\nquit"}}, "breakthrough", "line break"),
        ("openspiel", "cube", "OpenSpiel does not have cube"),
    ],
)
def test_what_cannot_work_is_refused_by_cause(spec, game, message):
    with pytest.raises(ts.TangledSearchError, match=message):
        ts.duel(spec, "random", game=game, games=2)


@pytest.mark.parametrize(
    "game",
    [
        *("hex:size=3", "hex:size=4,swap=true", "breakthrough:size=5", "othello", "clobber:size=5", "amazons:size=6"),
        *("havannah:size=3,swap=true", "openspiel:game=connect_four"),
    ],
)
def test_openspiels_search_beats_its_random_bot_and_repeats(game):
    results = [
        ts.duel("openspiel:bot=mcts,budget=60", "openspiel:bot=random", game=game, games=8, workers=workers)
        for workers in (1, 2)
    ]
    assert results[0].wins > results[0].losses
    assert len({json.dumps([each.verdict, each.agents[0].evaluations]) for each in results}) == 1


def test_a_dry_run_times_an_engine():
    assert "gtp" in ts.estimate(ts.duel, f"gtp:command={RHINO} -l 1", "random", game="othello:size=8").parts[0].work


def test_an_engines_seconds_must_divide_among_the_parts_of_a_turn():
    with pytest.raises(ts.InputError, match="multiple of 3 seconds"):
        ts.duel(fake("none", seconds=1), "random", game="amazons:size=6")
