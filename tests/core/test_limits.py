"""Settings that are too deep, too large or of the wrong type."""

from pathlib import Path

import pytest
from typer.testing import CliRunner

import tangled_search as ts
from tangled_search.cli.main import app
from tangled_search.core.arguments import arguments_for
from tangled_search.core.specs import parse_spec
from tangled_search.core.storage.files import write_atomically

SLIPS = Path(__file__).parents[1] / "files" / "slips"


def refusal(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)))
    assert (result.exit_code, result.stderr[:6], len(result.stderr) < 1000) == (2, "Error:", True), result.output
    return result.stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ((SLIPS / "bool.toml").read_text(), "wrong type. It should be a whole number, not true or false"),
        ((SLIPS / "deep.toml").read_text(), "nested too deeply"),
        ((SLIPS / "bigint.toml").read_text(), "more than 40 digits"),
        ('name="mcts"\nbudget=0x' + "f" * 5000, "more than 40 digits"),
        ('name="mcts"\n' + "a." * 2000 + "b=1", "nested too deeply"),
        ('name="mcts"\n[' + '"a".' * 200_000 + "b]", "nested too deeply"),
        ('name="mcts"\nx=' + "{a=" * 100 + "1" + "}" * 100, "nested too deeply"),
        ('name="mcts"\n#' + "x" * 1_000_000, "larger than the limit"),
        ('name="mcts"\nseconds=true', "wrong type"),
        ('name="descent"\ntrain.games=false', "wrong type"),
        ('name="mcts"\nadjudicator={name="sa",seed=true}', "wrong type"),
    ],
    ids=lambda value: value[12:30],
)
def test_an_agents_file_is_refused_by_cause(tmp_path, text, message):
    (tmp_path / "agent.toml").write_text(text)
    assert message in refusal("duel", tmp_path / "agent.toml", "random", "--game", "k3")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["duel", "mcts:" + "a." * 2000 + "b=1", "random"], "nested too deeply"),
        (["duel", "mcts:budget=" + "9" * 5000, "random"], "budget=999"),
        (["duel", "mcts", "random", "--games", "9" * 4000], "would need"),
        (["duel", "mcts", "random", "--sprt", "--alpha", "1e-320"], "alpha and beta must lie between"),
        (["duel", "mcts", "random", "--sprt", "--beta", "1e-320"], "alpha and beta must lie between"),
        (["experiment", SLIPS / "biggames.toml"], "would need 2.3 TB"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_command_is_refused_by_cause(arguments, message):
    assert message in refusal(*arguments)


def test_a_wrong_type_is_told_from_a_wrong_value(tmp_path):
    def message(games):
        (tmp_path / "cup.toml").write_text(f'agents = ["random", "mcts"]\ngames = {games}')
        return refusal("tournament", tmp_path / "cup.toml")

    assert "wrong type. It should be a whole number, not text, so leave out the quotes" in message('"10"')
    assert "must be from 1" in message(0)
    with pytest.raises(ts.InputError, match="whole number, not True"):
        ts.duel("random", "random", games=True)


def test_an_error_names_the_users_file_and_not_its_draft(tmp_path):
    (tmp_path / "result.json").mkdir()
    with pytest.raises(IsADirectoryError) as caught:
        write_atomically(tmp_path / "result.json", b"")
    assert ".tmp" not in str(caught.value)


def test_a_value_in_brackets_or_quotes_may_hold_commas():
    text = """mcts:a=[0.1,3],b = "x, y=1" ,c=(0, 1),d=[[1,2],[3]],e='p,q',f=it's,g=[open"""
    expected = {"a": "[0.1,3]", "b": "x, y=1", "c": "(0, 1)", "d": "[[1,2],[3]]", "e": "p,q", "f": "it's", "g": "[open"}
    assert parse_spec(text, "agent", ["mcts"]).options == expected

    def own(sizes: list[int], name: str, loose):
        pass

    given = {"sizes": "[1,2]", "name": "[1,2]", "loose": "(1, 'A')"}
    assert arguments_for(own, given) == {"sizes": [1, 2], "name": "[1,2]", "loose": (1, "A")}
