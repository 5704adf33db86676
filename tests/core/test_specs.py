import pytest
from hypothesis import given, strategies as st

from tangled_search import InputError
from tangled_search.agents.alphazero import AlphaZeroSettings
from tangled_search.core.specs import format_spec, parse_spec

NAMES = ["mcts", "alphazero"]


def options(text):
    return parse_spec(text, "agent", NAMES).options


def test_a_nested_name_and_its_keys_may_come_in_either_order():
    expected = {"adjudicator": {"name": "sa", "reads": "10"}}
    assert options("mcts:adjudicator=sa,adjudicator.reads=10") == expected
    assert options("mcts:adjudicator.reads=10,adjudicator=sa") == expected


def test_case_and_spaces_do_not_matter():
    spec = parse_spec(" MCTS : Budget = 5 , ", "agent", NAMES)
    assert (spec.name, spec.options) == ("mcts", {"budget": "5"})


words = st.text("abcxyz_", min_size=1, max_size=4)


@given(st.dictionaries(words, words | st.dictionaries(words, words, min_size=1)))
def test_a_mapping_survives_its_one_line_form(given_options):
    assert options(format_spec({"name": "mcts", **given_options})) == given_options


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_toml_file_reads_as_windows_saves_it_and_takes_overrides(tmp_path, encoding):
    path = tmp_path / "a:b.toml"
    path.write_bytes('name = "mcts"\r\nbudget = 7\r\n[adjudicator]\r\nname = "sa"\r\nreads = 3\r\n'.encode(encoding))
    assert options(str(path)) == {"budget": 7, "adjudicator": {"name": "sa", "reads": 3}}
    assert options(f"{path}:adjudicator.reads=9")["adjudicator"] == {"name": "sa", "reads": "9"}
    assert options(f"{path}:adjudicator=sa-exact")["adjudicator"] == "sa-exact"


def test_a_built_in_name_wins_over_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mcts").touch()
    assert parse_spec("mcts", "agent", NAMES, allow_files=True).name == "mcts"
    assert parse_spec("./mcts:x=1", "agent", NAMES, allow_files=True).name == "./mcts"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("alphazer", "Did you mean 'alphazero'"),
        ("alphazero:budgt=3", "Did you mean 'budget'"),
        ("alphazero:train.gams=3", "Did you mean 'train.games'"),
        ("alphazero:network.widht=3", "Did you mean 'train.network.width'"),
        ("alphazero:budget", "not of the form key=value"),
        ("alphazero:budget=1,budget=2", "given twice"),
        ("alphazero:budget=0", "budget=0 is not allowed"),
        ("alphazero:exploration=nan", "exploration=nan is not allowed"),
        ("alphazero:budget=5,seconds=1", "alternatives"),
        ("alphazero:train=5", "group of keys"),
        ("alphazero:search=gumbel,seconds=1", "needs a budget"),
        ("missing.toml", "Cannot read missing.toml"),
        ("~missing.toml", "Cannot read ~missing.toml"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(InputError, match=message):
        parse_spec(text, "agent", NAMES).settings(AlphaZeroSettings)
