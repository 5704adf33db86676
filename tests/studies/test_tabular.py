"""Results as tables, in pandas and in a notebook."""

import math
from xml.etree import ElementTree

import pandas as pd
import pytest

import tangled_search as ts

GAME = {"game": "diamond"}
LEARNER = "descent:train.games=64"


def notebook_tables(result):
    """The text of each cell, by caption. Parsing fails if a label has become markup."""
    page = ElementTree.fromstring(result._repr_html_())
    return {
        "".join(table.find("caption").itertext()): [[cell.text or "" for cell in row] for row in table.iter("tr")]
        for table in page.iter("table")
    }


def test_a_tournaments_tables_hold_its_json_and_its_labels_stay_text():
    label = "<b>&$x$"
    result = ts.tournament(["mcts:budget=3", {"name": "mcts", "budget": 5, "label": label}], games=40, **GAME)
    ratings, recorded = result.to_pandas(), result.as_dict()["ratings"]
    assert ratings["elo"].tolist() == [rating["elo"] for rating in recorded]
    assert list(zip(ratings["elo_low"], ratings["elo_high"], strict=True)) == [
        each["elo_interval"] for each in recorded
    ]
    assert result.to_pandas("crosstable")["by_seat_red_wins"][0] == result.crosstable[0].by_seat["red"].wins
    assert result.to_pandas("summary")["games"].tolist() == [40]
    header, *lines = notebook_tables(result)["ratings"]
    assert header == ratings.columns.tolist()
    assert {line[0] for line in lines} == {"mcts:budget=3", label}
    assert {line[0][3:] for line in notebook_tables(result)["Standings"][1:]} == {"mcts:budget=3", label}
    assert result.verdict in ElementTree.fromstring(result._repr_html_()).itertext()
    with pytest.raises(ts.InputError, match="Did you mean 'ratings'"):
        result.to_pandas("rating")


def test_a_clean_sweep_has_no_rating_and_no_upper_limit():
    result = ts.duel("mcts", "random", game="hex:size=5", games=10, opening_plies=0)
    (row,) = result.to_pandas().to_dict("records")
    assert row["wins"] == 10
    assert (row["elo"], row["elo_low"], row["elo_high"]) == (math.inf, pytest.approx(result.elo_interval[0]), math.inf)


def test_a_matchs_games_are_those_that_export_writes(tmp_path):
    ts.duel("mcts:budget=5", "random", games=20, out=tmp_path / "duel", **GAME)
    ts.export_games(tmp_path / "duel", tmp_path / "games.csv")
    exported = pd.read_csv(tmp_path / "games.csv", dtype={"state": str})
    pd.testing.assert_frame_equal(ts.read_match(tmp_path / "duel").to_pandas(), exported, check_dtype=False)


def test_an_experiment_has_a_row_for_each_cell_and_opponent(tmp_path):
    (file := tmp_path / "study.toml").write_text(
        'game = "diamond"\nagent = "mcts"\nseeds = 2\n[grid]\nagent.budget = [2, 8]\n'
        '[match]\nopponents = ["random", "perfect"]\ngames = 20\n[audit]\npositions = 50\n'
    )
    result = ts.experiment(file)
    cells = result.to_pandas()
    assert cells["grid.agent.budget"].tolist() == [2, 2, 8, 8]
    assert cells["opponent"].tolist() == ["random", "perfect"] * 2
    assert cells["audit_error_high"][2] == result.cells[1].audit.error_interval[1]


@pytest.mark.parametrize(
    ("command", "column", "count"),
    [
        (lambda out: ts.solve(**GAME), "minimax_score", 15),
        (lambda out: ts.analyze("mcts", ["00000", "20000"], **GAME), "regret", 2),
        (lambda out: ts.audit("random", positions=50, **GAME), "error_low", 1),
        (lambda out: ts.exploit("random", **GAME), "verdict", 2),
        (lambda out: ts.score(["22222", "33333", "12312"], **GAME), "winner", 3),
        (lambda out: ts.compare_tables("sa-exact", "schrodinger", **GAME), "disagree", 1),
        (lambda out: ts.train(LEARNER, out=out, measures=1, **GAME), "elo_high", 2),
        (lambda out: ts.estimate(ts.duel, "mcts", "random", **GAME), "cpu_seconds", 1),
    ],
)
def test_each_result_has_a_main_table(command, column, count, tmp_path):
    result = command(tmp_path)
    assert len(result.to_pandas()[column]) == count
    assert "summary" in notebook_tables(result)


def test_a_notebook_shows_only_the_start_of_a_long_table():
    tables = notebook_tables(ts.score(["22222"] * 100, **GAME))
    assert len(tables["results: the first 30 of 100 rows"]) == 1 + 30
