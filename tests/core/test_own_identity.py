"""Which edits to a user's code make it another player, and which do not."""

import inspect
import json
import os
import random
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
from hypothesis import given, strategies as st
from small_games import referee

import tangled_search as ts
from tangled_search.agents.registry import make_agent
from tangled_search.core.own_identity import code_digest
from tangled_search.core.seeds import fingerprint
from tangled_search.core.storage.run_format import in_older_form, upgrade
from tangled_search.core.user_code import import_class

ROOT = Path(__file__).parents[2]
HELPERS = "SHIFT = 10\nUNUSED = 11\ndef shift(): return SHIFT\n"
CODE = '''
import dataclasses, enum, functools, logging, random, re, threading
from random import choice
import numba, numpy as np
import helpers
import tangled_search as ts

UNSEEDED = np.random.default_rng(), random.Random()
DEPTH, TABLE, WEIGHTS, WORDS = 20, {"a": [21]}, np.full(5000, 22), {"x", "y", "z23"}
LOG, LOCK, PATTERN, RNG = logging.getLogger("mine"), threading.Lock(), re.compile("24"), UNSEEDED
SEEDED, CACHE, unrelated = np.random.default_rng(25), {}, 26

class Mood(enum.Enum):
    CALM = 27

@dataclasses.dataclass
class Plan:
    steps: int = 28

@functools.cache
def cached(number, extra=29): return number + extra + 30

@numba.njit
def compiled(number): return number + 31

def adder(amount): return lambda number: number + amount
add = adder(32)

class Base(ts.Player):
    width = 33
    @property
    def height(self): return 34
    @staticmethod
    def size(): return [35 for _ in "ab"]

class Mine(Base):
    """Words."""
    def __init__(self, bias=0): self.bias = bias
    def choose(self, position):
        # A comment.
        CACHE[position.state] = cached(DEPTH) + add(helpers.shift())
        return position.moves[0]
    def rarely(self):
        import lazy
        return TABLE, WEIGHTS, WORDS, LOG, LOCK, PATTERN, RNG, SEEDED, Mood, Plan, compiled, choice, np.sum, 36
'''
FILES = {"helpers": HELPERS, "lazy": "LATE = 12  # Remark.\n", "mine": CODE}


@pytest.fixture(params=["file", "notebook"])
def load(request, own_folder, monkeypatch):
    """A function that defines the class afresh, with one edit to the files."""

    def load(old="", new=""):
        assert any(old in text for text in FILES.values())
        for name, text in FILES.items():
            (own_folder / f"{name}.py").write_text(text.replace(old, new))
            sys.modules.pop(name, None)
        import_class("lazy.LATE")
        if request.param == "file":
            return import_class("mine.Mine")
        monkeypatch.setitem(sys.modules, "cells", cells := ModuleType("cells"))
        exec(CODE.replace(old, new), vars(cells))
        return cells.Mine

    return load


def test_every_edit_that_a_class_can_reach_changes_its_hash_and_no_other_does(load):
    before = code_digest(load())
    unnoticed = [number for number in (10, 11, 12, *range(20, 37)) if code_digest(load(str(number), "99")) == before]
    assert unnoticed == [11, 26]
    for old, new in [
        ("# A comment.", '"""A docstring."""\n\n        # Two\n        # lines.'),
        ("Words.", "Others."),
        ("Remark.", "Another."),
        ("class Base", "def other(): ...\nclass Base"),
    ]:
        assert code_digest(load(old, new)) == before


def test_a_repeated_duel_goes_on_after_its_own_changes_and_is_refused_after_the_users(load):
    def duel(player, games=2):
        return ts.duel(player, "random", game="k3", games=games, positions=0, out="run").games

    mine = load()
    names = mine.choose.__globals__
    assert (duel(mine), bool(names["CACHE"]), duel(mine, 4), duel(load(), 6)) == (2, True, 4, 6)
    names["CACHE"]["000"] = 1
    for edited in (mine, load("SHIFT = 10", "SHIFT = 0")):
        with pytest.raises(ts.InputError, match="source"):
            duel(edited, 6)


@pytest.mark.parametrize("load", ["file"], indirect=True)
def test_a_hash_is_the_same_in_another_process(load):
    load()
    code = (
        "import mine, torch, tangled_search as ts; from tangled_search.core.own_identity import code_digest\n"
        f"model = ts.load_model({str(ROOT / 'tests/samples/patterns-1')!r}); torch.manual_seed(0)\n"
        "print(code_digest(given=[mine.Mine([model, torch.nn.Linear(2, 2), mine.WORDS])]))"
    )
    printed = {
        subprocess.check_output([sys.executable, "-B", "-c", code], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    }
    assert len(printed) == 1


class Holder(ts.Player):
    def __init__(self, held=None):
        self.held = held

    def choose(self, position):
        return position.moves[0]


VALUES = st.recursive(
    st.none() | st.integers() | st.text("a',(", max_size=3) | st.binary(max_size=2),
    lambda inner: st.lists(inner, max_size=3) | st.tuples(inner, inner) | st.dictionaries(st.integers(0, 2), inner),
    max_leaves=6,
)


@given(VALUES, VALUES)
def test_two_objects_have_one_hash_just_when_their_contents_are_the_same(first, second):
    assert (code_digest(given=[Holder(first)]) == code_digest(given=[Holder(second)])) == (repr(first) == repr(second))


def test_the_contents_of_an_object_or_an_option_count_however_large_deep_or_circular():
    import pandas as pd
    import torch

    def chain(end):
        links = last = []
        for _ in range(5000):
            last.append(last := [links])
        last.append(end)
        return links

    def array(middle):
        return np.insert(np.zeros(5000), 2500, middle)

    others = [lambda n: torch.tensor(array(n)), lambda n: pd.DataFrame(array(n)), lambda n: lambda: n]
    for make in (array, chain, lambda n: {n: 0}.keys(), *others):
        specs = [lambda held: Holder(held), lambda held: {"name": "python", "class": Holder, "options": {"held": held}}]
        for spec in specs[: 1 if make is chain else 2]:
            one, same, other = (make_agent(spec(make(number)), referee("k3")).identity for number in (1, 1, 2))
            assert one == same != other


def test_what_a_player_loads_counts_and_what_it_writes_does_not(own_folder, empty_home):
    class Loader(ts.Player):
        def __init__(self, log="moves.log"):
            self.place, self.log, self.rng = int(Path("weights").read_text()), log, random.Random()

        def choose(self, position):
            with Path(self.log).open("a") as file:
                file.write(f"{self.place}\n")
            if Path("stop").exists() and Path(self.log).stat().st_size > 100:
                raise KeyboardInterrupt
            return position.moves[self.place]

    def duel(games, out):
        spec = {"name": "python", "class": Loader, "options": {"log": "moves.log"}}
        return ts.duel(spec, "random", game="k3", games=games, positions=0, workers=1, out=out).by_seat

    Path("weights").write_text("0")
    assert duel(2, "run") != duel(4, "run")
    Path("stop").touch()
    with pytest.raises(KeyboardInterrupt):
        duel(100, None)
    Path("stop").unlink()
    Path("weights").write_text("1")
    with pytest.raises(ts.InputError, match="contents"):
        duel(6, "run")
    assert duel(100, None) == duel(100, "afresh")


def test_a_game_that_is_given_as_an_object_is_known_by_its_contents(own_folder):
    (own_folder / "a_game.py").write_text((ROOT / "agents/connect_four.py").read_text())
    game = import_class("a_game.ConnectFour")(3, 4)
    assert [ts.duel("random", "random", game=game, games=games, out="run").games for games in (2, 4)] == [2, 4]
    game.handicap = 1
    with pytest.raises(ts.InputError, match="game_source"):
        ts.duel("random", "random", game=game, games=4, out="run")


def test_a_kernel_is_compiled_again_for_another_value_of_a_global(tmp_path):
    script = (
        "import sys, tangled_search as ts\nBASE = int(sys.argv[1])\n@ts.kernel\ndef ask(n): return BASE\nprint(ask(0))"
    )
    (tmp_path / "script.py").write_text(script)
    assert [int(subprocess.check_output([sys.executable, tmp_path / "script.py", base])) for base in "12"] == [1, 2]


def test_a_players_folder_from_the_first_release_resumes_if_its_class_is_unchanged(tmp_path):
    def duel(games):
        spec = {"name": "python", "class": Holder, "options": {"held": [1, None]}}
        return ts.duel(spec, "random", game="k3", games=games, positions=0, out=tmp_path)

    today = duel(2).agents[0].settings
    released = today | {"options": '{"held": [1, null]}', "source": fingerprint(inspect.getsource(Holder))}
    del released["contents"]
    assert in_older_form(today) == released
    upgraded = upgrade({"agents": [released, today]})["agents"]
    assert [each["options"] for each in upgraded] == [{"held": [1, None]}] * 2
    run = json.loads((tmp_path / "run.json").read_text())
    run["identity"]["agents"][0] = upgraded[0] | {"reuse_tree": None}
    (tmp_path / "run.json").write_text(json.dumps(run))
    assert duel(4).games == 4
    (tmp_path / "run.json").write_text(json.dumps(run).replace(released["source"], "0" * 16))
    with pytest.raises(ts.InputError, match="source"):
        duel(4)
