import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from adjudication.oracles import BOARDS, colourings, every_colouring, ground_correlations

from tangled_search.core.errors import TangledSearchError
from tangled_search.tangled.adjudicators.costly.store import Store, store_path
from tangled_search.tangled.adjudicators.registry import make_adjudicator

BOARD = BOARDS["barbell"]
SPEC = "hybrid:costly=sa-exact,band=all"
SAMPLE = Path(__file__).with_name("store-format-1.sqlite")

# Scores every barbell board, pausing at the start and in the given call until it is sent a line.
WORKER = f"""
import json, pathlib, sys
import numpy as np
from tangled_search.tangled.adjudicators.costly import paid
from tangled_search.tangled.adjudicators.registry import make_adjudicator
from tangled_search.tangled.adjudicators.classical.sa_exact import ExactAnnealing
from tangled_search.tangled.adjudicators.tables.table import table_colourings
from tangled_search.games.registry import make_game

paid.store_path = lambda: pathlib.Path(sys.argv[1])
board = make_game("barbell").board
hybrid = make_adjudicator({SPEC!r}, board)
measure = ExactAnnealing.measure

def pause_then_measure(self, problems):
    if hybrid.usage["calls"] == int(sys.argv[2]):
        print("paying", flush=True)
        input()
    return measure(self, problems)

ExactAnnealing.measure = pause_then_measure
print("ready", flush=True)
input()
scores = hybrid.scores(table_colourings(board, np.arange(3**7))).scores
print(json.dumps([hybrid.usage["calls"], scores.tolist()]))
"""


@pytest.fixture
def start_worker(empty_home):
    workers = []

    def start(pause_in_call):
        command = [sys.executable, "-c", WORKER, str(store_path()), str(pause_in_call)]
        workers.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
        assert workers[-1].stdout.readline() == "ready\n"
        return workers[-1]

    yield start
    for worker in workers:
        with worker:
            worker.kill()


def release(worker):
    print(file=worker.stdin, flush=True)


def test_two_processes_never_pay_for_the_same_class(start_worker):
    needed = make_adjudicator(SPEC, BOARD).price(every_colouring(BOARD))["calls"]
    store_path().unlink()
    workers = [start_worker(-1), start_worker(-1)]
    for worker in workers:
        release(worker)
    (first_calls, first), (second_calls, second) = (json.loads(worker.stdout.readline()) for worker in workers)
    assert first_calls + second_calls == needed
    assert first == second == make_adjudicator("sa-exact", BOARD).scores(every_colouring(BOARD)).scores.tolist()


def test_a_killed_process_leaves_its_results_and_no_lock(start_worker):
    worker = start_worker(11)
    release(worker)
    assert worker.stdout.readline() == "paying\n"
    worker.kill()
    worker.wait()
    hybrid, boards = make_adjudicator(SPEC, BOARD), every_colouring(BOARD)
    assert hybrid.price(boards)["stored"] == 10
    assert (hybrid.scores(boards).scores == make_adjudicator("sa-exact", BOARD).scores(boards).scores).all()


def test_results_are_kept_by_settings_and_serve_any_owners(empty_home):
    def calls(spec, board):
        hybrid = make_adjudicator(spec, board)
        hybrid.adjudicate(colourings("3223232"))
        return hybrid.usage["calls"]

    assert calls(SPEC, BOARD) == 1
    assert calls(SPEC, replace(BOARD, red=2, epsilon=0.1)) == 0
    assert calls(f"{SPEC},costly.sweeps=8", BOARD) == 1
    assert store_path().is_relative_to(empty_home / "data")


def test_a_store_of_format_1_still_opens(empty_home):
    """The sample holds one result of each kind, for the triangle."""
    store_path().parent.mkdir(parents=True)
    shutil.copy(SAMPLE, store_path())
    board, state = BOARDS["k3"], colourings("232")
    for costly in ("sa-exact", "sa", "sampler,costly.class=adjudication.oracles.GroundStates,costly.reads=12"):
        hybrid = make_adjudicator(f"hybrid:band=all,max_calls=0,costly={costly}", board)
        assert hybrid.adjudicate(state).correlations[0] == pytest.approx(ground_correlations(board, state[0]), abs=1e-3)
    assert np.shape(hybrid._costly.reads(state[0])) == (12, 3)
    qpu = make_adjudicator("qpu:sampler=adjudication.oracles.mock_solver,copies=4,gauges=8,reads=96,max_calls=0", board)
    assert qpu.adjudicate(state).correlations[0] == pytest.approx(ground_correlations(board, state[0]))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ("PRAGMA user_version = 2", "has format 2"),
        ("UPDATE results SET arrays = substr(arrays, 1, 100)", "a result in it is damaged"),
        (None, "not a database"),
    ],
)
def test_a_store_that_cannot_be_read_is_left_alone(empty_home, damage, message):
    make_adjudicator(SPEC, BOARD).scores(colourings("3223232"))
    if damage:
        with closing(sqlite3.connect(store_path())) as database, database:
            database.execute(damage)
    else:
        store_path().write_bytes(b"junk" * 100)
    before = store_path().read_bytes()
    with pytest.raises(TangledSearchError, match=message):
        make_adjudicator(SPEC, BOARD).scores(colourings("3223232"))
    assert store_path().read_bytes() == before


def test_a_verdict_is_noted_once_for_each_board_cheap_judge_and_epsilon(empty_home):
    store = Store(store_path(), {"graph": {}, "adjudicator": {}})
    boards, owners = np.array([[2, 3, 1], [2, 3, 0], [3, 3, 3]], np.uint8), np.tile((0, 1), (3, 1))
    for cheap, epsilon in (("sa", 0.5), ("sa", 0.5), ("sa", 0.25), ("pimc", 0.5)):
        store.add_verdicts({"name": cheap}, epsilon, boards, np.column_stack([owners, [1, 1, 0], [1, 1, -1]]))
    with closing(sqlite3.connect(store_path())) as database:
        assert database.execute("SELECT count(*), sum(cheap_winner != costly_winner) FROM verdicts").fetchone() == (
            6,
            3,
        )
