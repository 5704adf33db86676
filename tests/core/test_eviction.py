import json
import os
from pathlib import Path

import pytest
from typer.testing import CliRunner

import tangled_search as ts
from tangled_search.cli.main import app
from tangled_search.core.storage import eviction
from tangled_search.core.storage.cache import cached, is_cached, locked


@pytest.fixture(autouse=True)
def home(empty_home, monkeypatch):
    """The suite's kernels are linked into it, and are left out so that they survive."""
    monkeypatch.setattr(eviction, "KINDS", tuple(set(eviction.KINDS) - {"kernels"}))
    monkeypatch.setattr(eviction, "_in_use", set())
    return empty_home


def entry(name, used, kind="solutions"):
    folder = cached(kind, {"name": name}, lambda folder: (folder / "data").write_bytes(bytes(10_000)))
    if used is not None:
        os.utime(folder, (used, used))
    return folder


def held(names):
    return "".join(name for name in names if is_cached("solutions", {"name": name}))


def test_the_entries_used_longest_ago_go_first_unless_they_are_locked(monkeypatch, caplog):
    monkeypatch.setenv(eviction.LIMIT_VARIABLE, "35 kB")
    for used, name in enumerate("abc"):
        entry(name, used)
    entry("a", None)
    entry("d", 10)
    assert held("abcd") == "acd"
    assert "passed its limit of 35 kB" in caplog.text
    with locked(entry("c", 0)):
        entry("e", None)
    assert held("abcde") == "ace"
    assert ts.show_cache().bytes <= 35_000


def test_a_large_entry_goes_before_older_small_ones(monkeypatch):
    monkeypatch.setenv(eviction.LIMIT_VARIABLE, "100 kB")
    monkeypatch.setattr(eviction, "_SMALL_BYTES", 20_000)
    entry("a", 0)
    os.utime(cached("solutions", {"name": "b"}, lambda folder: (folder / "data").write_bytes(bytes(85_000))), (1, 1))
    entry("c", None)
    assert held("abc") == "ac"


def test_an_evicted_solution_is_solved_again(monkeypatch):
    monkeypatch.setenv(eviction.LIMIT_VARIABLE, "1")
    monkeypatch.setattr(eviction, "_FRESH_SECONDS", 10**6)
    first = ts.solve(game="k3:epsilon=0.1")
    for each in eviction.entries():
        os.utime(each.path, (0, 0))
    ts.solve(game="k3:epsilon=0.2")
    assert ts.show_cache().kinds["solutions"].entries == 1
    assert ts.solve(game="k3:epsilon=0.1") == first


def test_no_store_run_or_model_that_a_run_has_no_copy_of_is_ever_removed(home, monkeypatch):
    options, run = {"game": "k3", "games": 2, "workers": 1}, home / "cache" / "tables" / "mine"
    kept = Path(ts.duel("descent:train.games=8", "random", out=run, **options).agents[0].model.path)
    (note := home / "cache" / "runs" / kept.parent.name / "0123456789abcdef").parent.mkdir(parents=True)
    note.write_text(str(run))
    loose = Path(ts.duel("descent:train.games=9", "random", out=home / "whole", **options).agents[0].model.path)
    ts.score("223", game="k3", judge="hybrid:costly=sa,band=all")
    old = entry("of version 0.1.0", 0, "models")
    precious = [kept, old, run / "games.jsonl", home / "data" / "adjudications.sqlite"]

    monkeypatch.setenv(eviction.LIMIT_VARIABLE, "1")
    monkeypatch.setattr(eviction, "_FRESH_SECONDS", -1)
    eviction.trim()
    assert loose.exists()  # This process may read it again.
    eviction._in_use.clear()
    eviction.trim()
    assert not loose.exists()
    monkeypatch.delenv(eviction.LIMIT_VARIABLE)
    entry("a", None, "tables")
    cleared = json.loads(CliRunner().invoke(app, ["cache", "clear", "--json"]).stdout)
    assert cleared["freed_bytes"] > 10_000
    assert (list(cleared["kinds"]), cleared["kept_models"][str(kept.parent)]) == (["models"], [str(run)])
    assert all(path.exists() for path in precious)
    assert str(run) in CliRunner().invoke(app, ["cache", "show"]).stdout
    assert ts.clear_cache("models", models_of_runs=True).bytes == 0


def test_a_wrong_limit_or_kind_is_refused(monkeypatch):
    with pytest.raises(ts.InputError, match="Did you mean 'solutions'"):
        ts.clear_cache("solution")
    monkeypatch.setenv(eviction.LIMIT_VARIABLE, "lots")
    with pytest.raises(ts.InputError, match="should be a size"):
        ts.solve(game="k3")
