"""Engines as they really are: each gets its time, and has our position on its board."""

import json
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import tangled_search as ts
from tangled_search.agents.outside.gtp import GtpSettings
from tangled_search.core import processes
from tangled_search.games.registry import make_game

TESTS = Path(__file__).parents[1]
FAIRY = shutil.which("fairy-stockfish") or "/usr/games/fairy-stockfish"


def stand_in(kind, folder, *arguments, **keys):
    command = [sys.executable, str(TESTS / "stand_in_engine.py"), kind, str(folder / "log"), *arguments]
    return {"name": "gtp", "command": command, "label": kind, **keys}


def logged(folder):
    return [json.loads(line) for line in (folder / "log").read_text().splitlines()]


def positions_of_first_agent(spec, folder):
    """Each position in which it had a choice, from the record of the match."""
    game, positions = make_game(spec), []
    for record in map(json.loads, (folder / "games.jsonl").read_text().splitlines()):
        states = game.starts(1)
        for ply, name in enumerate(record["moves"]):
            if ply >= record["opening_plies"] and record["players"][game.movers(states)[0]] == 0 and name != "pass":
                positions.append(game.format_state(states[0]))
            states = game.play(states, [game.move_numbers[name]])
    return positions


@pytest.mark.parametrize(("kind", "keys"), [("MoHex", {"seconds": 1.25}), ("Strict", {})])
def test_a_swap_by_either_side_leaves_both_boards_alike(tmp_path, kind, keys):
    class Swapper(ts.Player):
        def choose(self, position):
            return position.moves[-1]

    game, out = "hex:size=4,swap=true", tmp_path / "run"
    other = {"name": "python", "class": Swapper}
    ts.duel(stand_in(kind, tmp_path, **keys), other, game=game, games=12, positions=0, workers=1, out=out)
    records = [json.loads(line) for line in (out / "games.jsonl").read_text().splitlines()]
    assert {record["players"][1] for record in records if "swap" in record["moves"]} == {0, 1}
    assert [entry["position"] for entry in logged(tmp_path)] == positions_of_first_agent(game, out)
    assert {entry["seconds"] for entry in logged(tmp_path)} == {keys.get("seconds")}


@pytest.mark.parametrize(
    ("kind", "board"), [("MoHex", "xx./x../..o:x:setup"), ("MoHex", ".o./.../x.o:x"), ("Strict", ".o./.../x.o:x")]
)
def test_a_board_with_no_moves_reaches_the_engine(tmp_path, kind, board):
    ts.analyze(stand_in(kind, tmp_path), board, game="hex:size=3,swap=true")
    assert logged(tmp_path)[-1]["position"] == board.removesuffix(":setup")


@pytest.mark.parametrize(("arguments", "depth"), [((), 60), (("-l", "21"), 21)])
def test_edax_gets_its_seconds_and_may_use_them(tmp_path, arguments, depth):
    engine, out = stand_in("Edax", tmp_path, *arguments, seconds=2), tmp_path / "run"
    result = ts.duel(engine, "random", game="othello:size=8", games=2, workers=1, out=out)
    assert {(entry["seconds"], entry["depth"]) for entry in logged(tmp_path)} == {(2, depth)}
    assert [entry["position"] for entry in logged(tmp_path)] == positions_of_first_agent("othello:size=8", out)
    assert result.agents[0].settings["own_commands"][0] == "time_settings 2 0 1"


@pytest.mark.parametrize(
    ("kind", "seconds", "remedy"),
    [
        ("MoHex", 0.5, "param_mohex max_games"),
        ("Edax", 0.5, "-move-time 0.5"),
        ("Egaroucid", 1, "-level N"),
        ("Other", 1, "to command or setup"),
    ],
)
def test_seconds_that_cannot_reach_an_engine_are_refused_with_the_setting_to_use(tmp_path, kind, seconds, remedy):
    with pytest.raises(ts.InputError, match=remedy):
        ts.duel(stand_in(kind, tmp_path, seconds=seconds), "random", game="othello:size=8", games=2)


@pytest.mark.parametrize(
    ("wait", "warnings"), [(1.0, []), (1.6, ["F took 1.6 s a move in real time, where it had 1 s."])]
)
def test_an_engine_that_overruns_by_waiting_is_named_even_after_a_resumption(tmp_path, monkeypatch, wait, warnings):
    now = SimpleNamespace(seconds=0.0, asked=0)  # Time passes only while the answer to a genmove is awaited.
    send, read = processes.Program.send, processes.Program._read_line

    def sent(program, line):
        now.asked = line.startswith("genmove")
        send(program, line)

    def waited(program):
        now.seconds, now.asked = now.seconds + wait * now.asked, 0
        return read(program)

    monkeypatch.setattr(processes, "time", SimpleNamespace(monotonic=lambda: now.seconds))
    monkeypatch.setattr(processes.Program, "send", sent)
    monkeypatch.setattr(processes.Program, "_read_line", waited)
    command = [sys.executable, str(TESTS / "fake_engine.py"), "none", "0"]
    engine = {"name": "gtp", "command": command, "label": "F", "seconds": 1}
    for _ in range(2):
        result = ts.duel(engine, "random", game="hex:size=3", games=2, positions=0, workers=1, out=tmp_path / "run")
        assert result.warnings == warnings
        assert result.agents[0].awaited_seconds == pytest.approx(wait * result.agents[0].moves)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (r"C:\engines\new\mohex.exe --config=D:\a.htp", [r"C:\engines\new\mohex.exe", r"--config=D:\a.htp"]),
        (r'"C:\Program Files\edax.exe" -gtp', [r"C:\Program Files\edax.exe", "-gtp"]),
        (r"'\\server\share\e.exe'", [r"\\server\share\e.exe"]),
        (r"e.exe -data C:\data\ -l 3", ["e.exe", "-data", "C:\\data\\", "-l", "3"]),
        (r"/my\ engines/e \"a", ["/my engines/e", '"a']),
    ],
)
def test_a_command_keeps_the_backslashes_of_a_path(text, words):
    assert GtpSettings(command=text).command == words


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"Hash": 0}, "Hash of F must be a whole number from 1 to"),
        ({"skill level": 21}, "Skill Level of F must be a whole number from -20 to 20, not '21'"),
        ({"Threads": "two"}, "whole number"),
        ({"Ponder": "yes"}, "one of true, false"),
        ({"Analysis Contempt": "Red"}, "one of Both, Off, White, Black"),
        ({"UCI_Variant": "chess"}, "does not play the variant breakthrough"),
    ],
)
def test_a_value_that_a_uci_engine_would_ignore_is_refused(options, message):
    with pytest.raises(ts.TangledSearchError, match=message):
        ts.analyze({"name": "uci", "command": FAIRY, "options": options, "label": "F"}, game="breakthrough:size=8")


@pytest.mark.parametrize(
    ("edit", "game", "message"),
    [
        ("s/ var clobber10//", "clobber:size=10", "largeboards"),
        ("s/ var breakthrough6//", "breakthrough:size=6", "does not offer the variant breakthrough6"),
    ],
)
def test_a_uci_engine_that_lacks_the_variant_is_refused(edit, game, message):
    with pytest.raises(ts.AgentError, match=message):
        ts.analyze({"name": "uci", "command": ["sh", "-c", f"{FAIRY} | sed -u '{edit}'"]}, game=game)
