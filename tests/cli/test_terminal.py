from tangled_search.cli.terminal import show
from tangled_search.results.description import Section


def test_a_wide_table_is_split_into_tables_that_start_with_its_first_column(capsys):
    cells = {f"column{number}": f"cell{number:08}" for number in range(20)}
    show([Section([{"agent": "[b]mine", **cells, "unknown": None}])])
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    rows = [words for words in lines if words[:1] == ["[b]mine"]]
    assert len(rows) > 1
    assert [word for row in rows for word in row[1:]] == list(cells.values())
