import json
import re
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, strategies as st
from small_games import oracle, referee
from typer.testing import CliRunner

import tangled_search as ts
from tangled_search.agents.own.player import Turn
from tangled_search.agents.registry import make_agent
from tangled_search.cli.main import app
from tangled_search.games.referee import Referee
from tangled_search.games.registry import make_game

ROOT = Path(__file__).parents[2]
MODULE = """
import tangled_search as ts

class Nth(ts.Player):
    def __init__(self, Place: int = 0, name: str = "", loud=False):
        self.place, self.name, self.loud = Place, name, loud

    def choose(self, position):
        if self.loud:
            print("thinking")
        return position.moves[self.place]
"""


class Minimax(ts.Player):
    def choose(self, position):
        return max(position.moves, key=lambda move: self.value(position.play(move), position.mover))

    def value(self, position, me):
        if position.is_over:
            return position.result(me)
        return (max if position.mover == me else min)(self.value(position.play(move), me) for move in position.moves)


class Dice(ts.Player):
    def choose(self, position):
        return position.rng.choice(position.moves)


@pytest.fixture
def folder(own_folder):
    (own_folder / "my_agents.py").write_text(MODULE)
    (own_folder / "broken_agents.py").write_text("import no_such_library\n")
    return own_folder


def test_the_example_runs_as_its_docstring_says_and_beats_random():
    words = re.search(r"tangled-search (duel \S+)", (ROOT / "agents/greedy.py").read_text())[1].split()
    command = [Path(sys.executable).with_name("tangled-search"), *words, "random", "--game", "diamond", "--json"]
    result = json.loads(subprocess.run(command, cwd=ROOT, capture_output=True, check=True).stdout)
    assert result["elo_interval"][0] > 50
    assert result["agents"][0]["evaluations"] > result["agents"][0]["moves"]


def test_a_class_in_the_current_folder_gets_its_options_and_its_prints_stay_out_of_the_json(folder):
    spec = "python:class=my_agents.Nth,options.place=2,options.name=7,options.loud=True"
    shown = CliRunner().invoke(app, ["analyze", spec, "--game", "k3", "--json"])
    result = json.loads(shown.stdout)
    assert result["results"][0]["move"] == "0-1:purple"
    assert result["agent"]["settings"]["options"] == {"Place": 2, "name": "7", "loud": True}
    assert "thinking" in shown.stderr


def test_an_entry_point_names_an_agent(folder):
    info = folder / "own_agents-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: own-agents\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[tangled_search.agents]\nnth = my_agents:Nth\nrandom = my_agents:Nth\n")
    sys.path.append(str(folder))
    assert ts.analyze("nth:options.place=1", game="k3").results[0].move == "0-1:green"
    assert "my_agents:Nth" in ts.catalogue()["agents"]["nth"]["summary"]
    assert make_agent("random", referee("k3")).name == "random"
    with pytest.raises(ts.InputError, match="Did you mean 'nth'"):
        ts.analyze("nthh", game="k3")


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("python", "needs the key 'class'"),
        ("python:class=Nth", "module.Name"),
        ("python:class=nowhere.Nth", "no module nowhere"),
        ("python:class=my_agents.Nht", "Did you mean 'Nth'|Choose from: Nth"),
        ("python:class=broken_agents.Nth", r"no_such_library.*broken_agents.py, line 1"),
        ("python:class=json.JSONDecoder", "is not an agent"),
        ("python:class=tangled_search.Player", "does not define choose"),
        ("python:class=my_agents.Nth,options.plase=1", "Did you mean 'place'"),
        ("python:class=my_agents.Nth,options.place=two", "options.place=two is not allowed"),
        ({"name": "python", "class": Dice(), "options": {"sides": 6}}, "already made"),
        (42, "42 is not an agent"),
    ],
)
def test_a_wrong_spec_is_explained(folder, spec, message):
    with pytest.raises(ts.InputError, match=message):
        make_agent(spec, referee("k3"))


def test_classes_and_objects_play_the_same_games_on_any_number_of_workers():
    one = ts.duel(Dice, Dice(), game="diamond", games=600, workers=1)
    three = ts.duel(Dice(), {"name": "python", "class": Dice}, game="diamond", games=600, workers=3)
    assert [side.label for side in one.agents] == ["Dice", "Dice #2"]
    assert one.by_seat == three.by_seat
    assert one.distinct_games > 500


def test_only_a_player_that_says_it_repeats_is_proven_unbeatable():
    class Repeating(Minimax):
        repeatable = True

    assert ts.audit(Minimax, game="k3", positions=50).errors == 0
    assert {seat.verdict for seat in ts.exploit(Minimax, game="k3").verdicts.values()} == {"unknown"}
    assert {seat.verdict for seat in ts.exploit(Repeating, game="k3").verdicts.values()} == {"unbeatable"}


def test_one_thread_at_a_time_enters_a_class():
    class Crowded(Dice):
        inside, per_game = threading.Lock(), True

        def choose(self, position):
            assert self.inside.acquire(blocking=False)
            time.sleep(0)
            self.inside.release()
            return super().choose(position)

    assert ts.duel(Crowded, Crowded, game="k3", games=800, workers=4).games == 800


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda: 1 / 0, r"failed in \d{3}, with ZeroDivisionError.*test_own_agents.py, line \d+"),
        (lambda: sys.exit(0), r"failed in \d{3}, with SystemExit"),
        (lambda: "0-9:green", r"played the illegal move 0-9:green in \d{3}"),
        (lambda: None, r"played the illegal move None in \d{3}"),
    ],
)
def test_a_faulty_player_stops_the_run_and_the_finished_games_are_kept(tmp_path, fault, message):
    class Tiring(Dice):
        moves = 0

        def choose(self, position):
            self.moves += 1
            return fault() if self.moves == 251 and not (tmp_path / "rested").exists() else super().choose(position)

    def duel(folder):
        return ts.duel(Tiring, "random", game="k3", positions=0, workers=1, out=tmp_path / folder)

    with pytest.raises(ts.AgentError, match=f"Tiring {message}"):
        duel("broken")
    kept = (tmp_path / "broken/games.jsonl").read_text()
    assert kept.count("\n") == 250
    (tmp_path / "rested").touch()
    assert duel("broken").by_seat == duel("whole").by_seat
    assert (tmp_path / "whole/games.jsonl").read_text().startswith(kept)


def test_a_folder_does_not_mix_the_games_of_an_edited_class(folder):
    ts.duel("python:class=my_agents.Nth", "random", game="k3", games=2, out="run")
    (folder / "my_agents.py").write_text(MODULE.replace("[self.place]", "[-1]"))
    del sys.modules["my_agents"]
    with pytest.raises(ts.InputError, match="source"):
        ts.duel("python:class=my_agents.Nth", "random", game="k3", games=2, out="run")


@given(st.sampled_from(["diamond", "toy"]), st.lists(st.integers(0, 99), min_size=30, max_size=30))
def test_a_position_follows_the_rules(name, picks):
    game = referee(name).game
    position = start = ts.Position(Turn(referee(name), 0, 1, None), game.start())
    with pytest.raises(ts.InputError, match="not a legal move"):
        position.play("nonsense")
    states = game.starts(1)
    while not position.is_over:
        assert position.mover == game.movers(states)[0]
        move = position.moves[picks.pop() % len(position.moves)]
        assert len({position.play(move), position.play(move), position}) == 2
        position, states = position.play(move), game.play(states, np.array([game.move_numbers[move]]))
    assert position.moves == []
    assert position.result(0) == -position.result(1) == oracle(name).values(states)[0]
    assert start.state == game.format_state(game.start())


def test_a_position_knows_its_history_after_a_very_long_line(tmp_path):
    (tmp_path / "ring.txt").write_text("".join(f"{vertex} {(vertex + 1) % 1000}\n" for vertex in range(1000)))
    game = make_game(f"{tmp_path / 'ring.txt'}:red=0,blue=500")
    position, line = ts.Position(Turn(Referee(game), 0, 1, None), game.start(), []), game.move_names[::3]
    for move in line:
        position = position.play(move)
    assert position.history == line
