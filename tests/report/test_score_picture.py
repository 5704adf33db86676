from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import networkx as nx
import pytest
from typer.testing import CliRunner

import tangled_search as ts
from tangled_search.cli.main import app

JUDGE = "sa:reads=64"


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def texts(file):
    return [element.text for element in ElementTree.parse(file).iter("{http://www.w3.org/2000/svg}text")]


@pytest.mark.parametrize(("name", "start"), [("a.png", b"\x89PNG"), ("new/a.PDF", b"%PDF"), ("a.svg", b"<?xml")])
def test_the_command_saves_each_format(name, start):
    result = CliRunner().invoke(app, ["score", "23", "--game", "p3", "--judge", JUDGE, "--picture", name])
    assert f"Picture: {name}" in result.stdout
    assert Path(name).read_bytes().startswith(start)


@pytest.mark.parametrize(("name", "message"), [("a.jpg", "ends in .png"), ("folder.png", "is a folder")])
def test_a_bad_name_is_refused_before_any_call(name, message):
    Path("folder.png").mkdir()
    result = CliRunner().invoke(app, ["score", "23", "--game", "p3", "--judge", "qpu", "--picture", name])
    assert (result.exit_code, message in result.output) == (2, True)


def test_every_known_influence_is_written_and_the_others_are_marked():
    result = ts.score("2" * 90, game="mutant-c60", judge=JUDGE)
    influence = [None, None, *(vertex + 0.5 for vertex in range(10, 68))]
    ts.draw_score(replace(result, results=[replace(result.results[0], influence=influence)]), "a.svg")
    assert {*map(str, influence[2:]), *result.vertices, "influence unknown"} <= set(texts("a.svg"))
    ts.draw_score(replace(result, results=[replace(result.results[0], influence=[None] * 60)]), "b.svg")
    assert "influence" not in texts("b.svg")


@pytest.mark.filterwarnings("error")
def test_names_stay_text_and_a_graph_must_be_given_again(caplog):
    names = ["$x^{$", "<b>&amp;", "東京"]
    graph = nx.Graph([names[:2], names[1:]], red=names[0], blue=names[2])
    result = ts.score("23", game=graph, judge=JUDGE)
    for wrong in (None, "p3"):
        with pytest.raises(ts.InputError, match="the game on which the boards were scored"):
            ts.draw_score(result, "a.svg", game=wrong)
    ts.draw_score(result, "a.svg", game=graph)
    assert set(names) <= set(texts("a.svg"))
    ts.draw_score(result, "a.png", game=graph)
    assert "shown as #INDEX" in caplog.text


def test_each_of_the_first_boards_gets_a_panel(caplog):
    result = ts.score(["23/0/1"] * 12 + ["22/2/0"], game="p3:vertices=free", judge=JUDGE)
    ts.draw_score(result, "a.svg")
    assert texts("a.svg").count("23/0/1") == 12
    assert "first 12 of 13" in caplog.text
