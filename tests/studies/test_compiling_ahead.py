"""A child process compiles a command's later kernels. Numba's own log says who loaded and compiled what."""

import json
import os
import re
import subprocess
import sys
import uuid
from pathlib import Path

import psutil
import pytest
from patience import PATIENCE_SECONDS

import tangled_search as ts
from tangled_search.core.processes import Program
from tangled_search.studies import ahead

HEX = "hex:size=3"
LEARNERS = ["alphazero:train.games=8", "descent:train.games=8"]
LOGGING = {"NUMBA_DEBUG_CACHE": "1"}
PLAYER = """
import tangled_search as ts

@ts.kernel
def first(number):
    return number  # {unique}

class Mine(ts.Player):
    def choose(self, position):
        return position.moves[first(0)]
"""


@pytest.fixture
def children(monkeypatch):
    """The children that commands start. Each only waits, and `job` is what it was sent."""
    started = []

    class Child(Program):
        def __init__(self, words, timeout):
            super().__init__([sys.executable, "-c", "import sys; sys.stdin.read()"], timeout)
            started.append(self)

        def send(self, line):
            self.job = line

    monkeypatch.setattr(ahead, "_LEAST_WORKERS", 2)
    monkeypatch.setattr(ahead, "Program", Child)
    return started


@pytest.fixture
def mine(own_folder):
    """A user's agent, with a kernel that no cache holds."""
    (own_folder / "mine.py").write_text(PLAYER.format(unique=uuid.uuid4()))
    return "python:class=mine.Mine"


def kernels_in(log):
    return set(re.findall(r"data (?:loaded from|saved to) '(.*)'", log))


def test_the_child_compiles_the_searches_and_the_learning_and_nothing_that_the_command_does_not_use(
    children, mine, empty_home
):
    ts.tournament([*LEARNERS, mine], game=HEX, games=2, workers=2)
    options = {"env": os.environ | LOGGING, "text": True, "stdout": subprocess.PIPE}
    with subprocess.Popen(ahead._CHILD, stdin=subprocess.PIPE, **options) as child:
        print(children[0].job, file=child.stdin, flush=True)
        rehearsed = kernels_in(child.stdout.read())
        assert child.wait() == 0
    words = ["duel", *LEARNERS, "--game", HEX, "--games", "2", "--workers", "1"]
    for model in (empty_home / "cache" / "models").rglob("manifest.json"):
        model.unlink()
    used = kernels_in(subprocess.run([sys.executable, "-m", "tangled_search", *words], check=True, **options).stdout)
    assert rehearsed <= used
    assert {"network_leaves.advance", "kernels.advance", "adam.adam"} <= {
        Path(path).name.split("-")[0] for path in rehearsed
    }


def test_the_child_hears_of_no_adjudicator_or_users_class_and_ends_with_the_command(children, mine):
    learner = "alphazero:adjudicator=sa,train.adjudicator=sa,train.games=8"
    ts.duel(learner, mine, game="p3", games=2, workers=2)
    (child,) = children
    assert [spec["name"] for spec, _ in json.loads(child.job)[-1]] == ["alphazero"]
    assert "adjudicator" not in child.job
    assert not psutil.pid_exists(child.pid)


def test_no_child_starts_with_one_worker_or_with_every_kernel_compiled(children, mine):
    for workers in (1, 2):
        ts.duel("mcts", mine, game=HEX, games=2, workers=workers)
    assert children == []


@pytest.mark.parametrize("words", [[sys.executable, "-c", "1 / 0"], ["no-such-program"]])
def test_a_child_that_fails_changes_nothing(mine, monkeypatch, words):
    monkeypatch.setattr(ahead, "_LEAST_WORKERS", 2)
    monkeypatch.setattr(ahead, "_CHILD", words)
    results = [ts.duel("mcts", mine, game=HEX, games=4, workers=workers) for workers in (2, 1)]
    assert results[0].by_seat == results[1].by_seat


def test_the_child_stops_when_the_commands_process_has_gone():
    endless = json.dumps([None, HEX, [[{"name": "mcts"}, False]] * 100_000])
    assert subprocess.run(ahead._CHILD, input=f"{endless}\n", text=True, timeout=PATIENCE_SECONDS).returncode == 0


def test_processes_that_want_the_same_kernel_compile_it_once(mine):
    code = "import mine; print(flush=True); input(); mine.first(0)"
    options = {"env": os.environ | LOGGING, "text": True, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    processes = [subprocess.Popen([sys.executable, "-c", code], **options) for _ in range(2)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        print(file=process.stdin, flush=True)
    logs = "".join(process.communicate()[0] for process in processes)
    assert (logs.count("data saved"), logs.count("data loaded")) == (1, 1)
