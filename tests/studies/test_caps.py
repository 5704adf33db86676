"""A cap or an allowance holds for a whole run, wherever it is cut short. `sa-exact` stands in for hardware."""

import gc
import os
import random
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

import tangled_search as ts
from tangled_search.core.storage.files import HOME_VARIABLE
from tangled_search.core.storage.ledger import Ledger
from tangled_search.learning import blocks
from tangled_search.tangled.adjudicators.costly.paid import CallsExhaustedError
from tangled_search.tangled.adjudicators.costly.store import Store

HYBRID = {"name": "hybrid", "cheap": {"name": "sa", "reads": 64}, "costly": "sa-exact", "band": "all"}
OPTIONS = {"game": "prism", "workers": 1}
SAMPLE = Path(__file__).parents[1] / "samples" / "spending-1"

pytestmark = pytest.mark.usefixtures("empty_home", "quick_fits")


def stored_calls():
    return sum(source.calls for source in ts.show_store().sources)


def duel(out, games=100, **keys):
    return ts.duel("random", "random", judge=HYBRID | keys, games=games, out=out, **OPTIONS).judge_usage["calls"]


def train(out, length, **keys):
    agent = {"name": "descent", "train": {"parallel_games": 8, "budget": 2, "adjudicator": HYBRID | keys}}
    return ts.train(agent, measures=0, out=out, judge="sa-exact", **length, **OPTIONS).costly_calls


@pytest.mark.parametrize("out", ["run", None])
def test_a_cap_that_is_used_up_stays_so_until_it_is_raised(out, tmp_path):
    for cap in (5, 5, 7):
        with pytest.raises(CallsExhaustedError, match="Raise max_calls"):
            duel(out and tmp_path / out, max_calls=cap)
        assert stored_calls() == cap
    assert duel(out and tmp_path / out, max_calls=1000) == stored_calls() > 7


@pytest.mark.parametrize("keys", [{"allowance": 6}, {"max_calls": 6, "on_exhausted": "cheap"}])
def test_an_extended_match_has_what_is_left(keys, tmp_path):
    assert [duel(tmp_path / "run", games, **keys) for games in (4, 40, 80)][1:] == [6, 6]
    assert stored_calls() == 6


def test_a_folder_takes_its_spending_to_another_home(tmp_path, make_home, monkeypatch):
    spent = duel(tmp_path / "run", 4, max_calls=6)
    monkeypatch.setenv(HOME_VARIABLE, str(make_home(tmp_path / "elsewhere")))
    with pytest.raises(CallsExhaustedError):
        duel(tmp_path / "run", 100, max_calls=6)
    assert stored_calls() == 6 - spent < 6


WORK = {
    "duel": lambda out: duel(out, allowance=12, max_calls=12),
    "capped duel": lambda out: duel(out, max_calls=12, on_exhausted="cheap"),
    "plan": lambda out: train(out, {"games": 40}, plan="priority", max_calls=12),
    "training": lambda out: train(out, {"games": 40}, allowance=12),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("work", WORK)
def test_wherever_a_run_is_stopped_it_spends_its_limit_once_and_says_so(work, seed, tmp_path, monkeypatch):
    """Nothing is written while the error unwinds, so each stop leaves the files as a kill would."""
    rng, steps = random.Random(seed), count()
    stops = {rng.randrange(start, start + 10) for start in (0, 10, 20)}
    for kind, name in ((Ledger, "begin"), (Ledger, "close"), (Store, "put")):

        def step(*arguments, method=getattr(kind, name)):  # noqa: B008
            if next(steps) in stops:
                raise KeyboardInterrupt
            return method(*arguments)

        monkeypatch.setattr(kind, name, step)
    for _ in stops:
        with pytest.raises(KeyboardInterrupt):
            WORK[work](tmp_path / "run")
    assert WORK[work](tmp_path / "run") == stored_calls() == 12


KILLED = """
import os, sys, tangled_search as ts
from tangled_search.tangled.adjudicators.costly.store import Store
put, left = Store.put, [7]
def dying(*arguments):
    put(*arguments)
    left[0] -= 1
    if not left[0]:
        os.kill(os.getpid(), 9)
Store.put = dying
agent = {"name": "descent", "train": {"parallel_games": 8, "budget": 2, "adjudicator": %r}}
ts.train(agent, measures=0, out=sys.argv[1], judge="sa-exact", games=40, game="prism", workers=1)
"""


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_a_killed_training_that_goes_on_with_other_games_keeps_to_its_allowance(tmp_path, monkeypatch):
    """A timed training does not play the same games again. Other random numbers stand in for that."""
    script = KILLED % (HYBRID | {"allowance": 12})
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "run"], check=False).returncode == -9
    assert stored_calls() == 7
    generator = blocks.generator
    monkeypatch.setattr(blocks, "generator", lambda *parts: generator("other", *parts))
    assert 7 <= train(tmp_path / "run", {"games": 40}, allowance=12) == stored_calls() <= 12


def test_the_answers_of_a_checkpoint_that_has_no_ledger_count_against_its_allowance(tmp_path):
    train(tmp_path / "run", {"games": 8}, allowance=12)
    taken = (ledger := tmp_path / "run" / "spending" / "early-answers.jsonl").read_text().splitlines()
    shutil.rmtree(ledger.parent)
    train(tmp_path / "run", {"games": 40}, allowance=12)
    assert set(taken) <= set(entries := ledger.read_text().splitlines())
    assert len(entries) == stored_calls() == 12


def test_a_training_on_first_use_keeps_to_its_allowance_when_the_cache_is_cleared(tmp_path, monkeypatch):
    agent = {"name": "descent", "train": {"games": 40, "budget": 2, "adjudicator": HYBRID | {"allowance": 12}}}
    put, generator = Store.put, blocks.generator

    def run():
        return ts.duel(agent, "random", judge="sa-exact", games=2, positions=0, out=tmp_path / "run", **OPTIONS)

    def stopping(*arguments):
        if stored_calls() == 7:
            raise KeyboardInterrupt
        put(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Store, "put", stopping)
        run()
    ts.clear_cache("trainings")
    monkeypatch.setattr(blocks, "generator", lambda *parts: generator("other", *parts))
    assert 7 <= run().agents[0].model.costly_calls == stored_calls() <= 12


def test_a_new_agent_with_a_cap_of_its_own_takes_over_no_other_count(tmp_path):
    options = {"judge": HYBRID | {"max_calls": 50}, "games": 2, "out": tmp_path / "run", **OPTIONS}
    agents = ["random:adjudicator=sa-exact"] * 2
    judged = ts.tournament(agents, **options).judge_usage["calls"]
    training = {"games": 8, "budget": 2, "adjudicator": HYBRID | {"max_calls": 500}}
    more = ts.tournament([*agents, {"name": "descent", "adjudicator": "sa-exact", "train": training}], **options)
    assert more.judge_usage["calls"] + more.agents[2].model.costly_calls == stored_calls()
    assert more.judge_usage["calls"] >= judged > 0


def test_a_command_with_no_folder_has_a_cap_of_its_own():
    gc.disable()
    try:
        scored = [ts.score(state, game="k3", judge=HYBRID | {"max_calls": 1}) for state in ("223", "121")]
    finally:
        gc.enable()
    assert [result.judge_usage["calls"] for result in scored] == [1, 1]


def test_a_line_that_a_crash_cut_short_is_dropped_and_damage_is_refused(tmp_path):
    spent = duel(tmp_path / "run", 4, max_calls=99)
    (ledger,) = (tmp_path / "run" / "spending").iterdir()
    ledger.write_bytes(ledger.read_bytes() + b'{"event": "be')
    assert duel(tmp_path / "run", 20, max_calls=99) == stored_calls() > spent
    ledger.write_bytes(b'{"event": "spent"}\n' + ledger.read_bytes())
    with pytest.raises(ts.InputError, match="line 1, is damaged"):
        duel(tmp_path / "run", 40, max_calls=99)


def test_the_sample_run_still_knows_its_model_and_what_it_spent(tmp_path, monkeypatch):
    monkeypatch.delattr("tangled_search.learning.training.Training.next_round")
    agent, out = "descent:budget=2,adjudicator=sa-exact,train.games=8,network=mlp,network.width=4", tmp_path / "run"
    judge = HYBRID | {"max_calls": 99, "allowance": 3}
    result = ts.duel(agent, "random", game="diamond", judge=judge, games=20, out=shutil.copytree(SAMPLE, out))
    assert (result.games, result.judge_usage["calls"]) == (20, 3 + stored_calls())
    assert stored_calls() <= 3  # This home's store lacks the three answers, and there may be no others.


def test_with_no_account_at_d_wave_the_refusal_still_bounds_the_calls():
    with pytest.raises(ts.InputError, match=r"needs a cap.* up to 248 calls"):  # The cube's classes.
        ts.duel("random", "random", judge="qpu")
