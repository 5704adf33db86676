import json
import shutil
from pathlib import Path

import pytest
from adjudication.oracles import BOARDS, every_colouring
from typer.testing import CliRunner

import tangled_search as ts
from tangled_search.cli.main import app
from tangled_search.tangled.adjudicators.costly.store import store_path

pytestmark = pytest.mark.usefixtures("empty_home")


def show(*options):
    result = CliRunner().invoke(app, ["store", "show", *options])
    assert result.exit_code == 0, result.output
    return result.stdout


def install(name):
    store_path().parent.mkdir(parents=True)
    return Path(shutil.copy(Path(__file__).with_name(name), store_path())).read_bytes()


def test_showing_an_empty_store_makes_no_file():
    assert "Nothing has been bought" in show()
    assert json.loads(show("--json"))["sources"] == []
    assert not store_path().exists()


def test_a_store_with_no_verdicts_or_jobs_is_counted_and_left_as_it_is():
    before = install("store-format-1.sqlite")
    result = ts.show_store()
    assert (result.calls, result.boards, {source.board for source in result.sources}) == (4, 0, {"k3"})
    assert "holds 4 calls" in show()
    assert store_path().read_bytes() == before


def test_a_store_with_verdicts_and_jobs_still_opens():
    install("store-format-1-jobs.sqlite")
    qpu, simulated = ts.show_store().sources
    assert (qpu.calls, qpu.jobs, qpu.unfinished_calls, qpu.open_jobs, qpu.graph_ids) == (1, 2, 1, ["job-2"], ["first"])
    assert [(each.cheap_settings["name"], each.boards) for each in simulated.overturns] == [("sa", 4)]
    assert "still to be fetched: job-2" in show()


def test_overturned_verdicts_are_counted_once_however_often_they_are_asked():
    game, cheap = "diamond:epsilon=1", "sa:reads=4"
    states = ["".join(map(str, row)) for row in every_colouring(BOARDS["diamond"])]
    first, second = (ts.score(states, game=game, judge=judge).results for judge in (cheap, "sa-exact"))
    hybrid = "hybrid:cheap=sa,cheap.reads=4,costly=sa-exact,band=100"
    calls = sum(ts.score(states, game=game, judge=hybrid).judge_usage["calls"] for _ in range(2))
    result = ts.show_store()
    overturned = sum(one.winner != other.winner for one, other in zip(first, second, strict=True))
    assert result.overturned == overturned > 0
    assert 0 < result.calls <= calls
    assert f"overturned {overturned} of {result.boards}" in show()


def test_a_damaged_store_is_explained():
    store_path().parent.mkdir(parents=True)
    store_path().write_bytes(b"junk" * 100)
    with pytest.raises(ts.TangledSearchError, match="not a database"):
        ts.show_store()
