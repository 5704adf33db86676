import json
import shutil
from collections import Counter
from itertools import product
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from typer.testing import CliRunner

import tangled_search
from tangled_search import InputError, compare_tables, export_table, import_table
from tangled_search.cli.main import app
from tangled_search.games.referee import make_referee
from tangled_search.games.registry import make_game
from tangled_search.tangled.adjudicators.tables.table import count_unique
from tangled_search.tangled.commands.comparison import unique_indices

FILES = Path(__file__).parents[1] / "files"
JUDGE = "sa:reads=64"
OWN_SCORES = {"11": 0, "12": -1, "13": 1, "21": 1, "22": 0.25, "23": -0.75, "31": -1, "32": -0.5, "33": 0.125}


@pytest.fixture(autouse=True)
def own_folders(empty_store, tmp_path, monkeypatch):
    """Imported tables and paid results start empty, while compiled kernels are kept."""
    monkeypatch.setattr("tangled_search.tangled.adjudicators.tables.table_files.data_folder", lambda: tmp_path / "data")
    monkeypatch.chdir(tmp_path)


def scores(states, game, judge):
    return {board.state: board.score for board in tangled_search.score(list(states), game=game, judge=judge).results}


def command(*arguments):
    result = CliRunner().invoke(app, ["table", *arguments])
    assert result.exit_code == 0, result.output
    return result.stdout


def test_the_cube_comparison_matches_the_independent_solver():
    result = compare_tables("sa-exact", "schrodinger", band=0.25, workers=1)
    assert (result.unique, result.in_band) == (89_694, 10_986)
    assert result.fragile == 0
    # The independent solver's own error leaves it unsure of the 22 boards that score ±0.500000.
    assert abs(result.disagree_in_band - 3984) <= 22
    assert abs(result.disagree - 9708) <= 22


def test_a_comparison_counts_each_unique_board_once():
    game = "k4:epsilon=1"
    mirror = [2, 1, 0, 5, 4, 3]  # The edges of k4 when vertices 1 and 3 change places.
    every = ["".join(colours) for colours in product("123", repeat=6)]
    unique = sorted({min(state, "".join(state[edge] for edge in mirror)) for state in every})
    first, second = (tangled_search.score(unique, game=game, judge=j).results for j in (JUDGE, "sa:reads=8"))
    pairs = Counter((one.winner, other.winner) for one, other in zip(first, second, strict=True))
    banded = [a.winner != b.winner for a, b in zip(first, second, strict=True) if 0.7 < abs(a.score) < 1.3]
    result = compare_tables(JUDGE, "sa:reads=8", band=0.3, game=game, workers=1)
    assert (
        Counter({(row, column): n for row, cells in result.confusion.items() for column, n in cells.items()}) == pairs
    )
    assert (result.unique, result.in_band, result.disagree_in_band) == (len(unique), len(banded), sum(banded))
    assert result.caught == sum(banded) / result.disagree > 0
    assert sum(result.histogram.first) == sum(result.histogram.second) == result.unique
    assert sum(result.histogram.disagree) == result.disagree


def test_unique_boards_are_found_across_blocks():
    board = make_game(nx.Graph(nx.wheel_graph(8).edges, red=0, blue=1)).board
    assert sum(map(len, unique_indices(board))) == count_unique(board) < 3**14


def test_the_commands_compare_export_and_import():
    compared = json.loads(command("compare", JUDGE, "sa:reads=8", "--game", "k3", "--out", "run", "--json"))
    assert compared == json.loads(Path("run/result.json").read_text())
    assert Path("run/histogram.png").read_bytes().startswith(b"\x89PNG")
    assert "different winners on 0 of 27" in command("compare", JUDGE, JUDGE, "--game", "k3")
    assert "Written to" in command("export", "--game", "k3", "--judge", JUDGE, "--out", "kept")
    assert "--judge table:path=mine" in command("import", "kept/table.npz", "--name", "mine")


@pytest.mark.parametrize("suffix", ["npz", "csv"])
def test_an_exported_table_judges_as_its_maker_did(suffix):
    exported = export_table(f"t.{suffix}", game="barbell", judge=JUDGE, workers=1)
    imported = import_table(f"t.{suffix}")
    Path(exported.path).unlink()
    for key in ("checksum", "states", "unique", "simulations", "red", "draw", "blue", "fragile", "epsilon"):
        assert getattr(imported, key) == getattr(exported, key)
    assert imported.provenance["judge_settings"] == exported.judge_settings
    game = make_game("barbell")
    assert (make_referee(game, imported.judge).rules.table == make_referee(game, JUDGE).rules.table).all()
    own, maker = (tangled_search.solve("2000000", game=game, judge=j, workers=1) for j in (imported.judge, JUDGE))
    assert (own.moves, own.move_scores, own.uncertain_moves) == (maker.moves, maker.move_scores, maker.uncertain_moves)


def test_audits_and_a_duels_errors_work_under_a_hand_made_table():
    options = {"game": "p3", "judge": f"table:path={FILES / 'own-p3.csv'}", "workers": 1}
    assert scores(OWN_SCORES, "p3", options["judge"]) == OWN_SCORES
    assert tangled_search.audit("perfect", positions=20, **options).error_rate == 0
    perfect, random = tangled_search.duel("perfect", "random", games=40, **options).agents
    assert perfect.errors.errors == 0 < random.errors.errors


def test_files_of_format_1_stay_readable_and_are_known_by_content_not_path():
    shutil.copy(FILES / "p3-format1.csv", "other.csv")
    judges = [f"table:path={path}" for path in (FILES / "p3-format1.npz", FILES / "p3-format1.csv", "other.csv")]
    first, *others = (make_referee(make_game("p3"), judge).identity for judge in judges)
    assert others == [first, first]
    assert scores(["23", "12", "22"], "p3", judges[0]) == {"23": 2, "12": -1, "22": 0}
    shutil.copy(FILES / "own-p3.csv", "other.csv")
    assert make_referee(make_game("p3"), judges[2]).identity != first


@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "My scores\n\n" + text.replace(",", ";").replace(".", ",").upper(),
        lambda text: "\n".join(text.replace(",", " ").split("\n")[:0:-1]),
        lambda text: "\n".join("\t".join(line.split(",")[::-1]) for line in text.split("\n")),
        lambda text: text + "ZP,1.0\n",
    ],
)
def test_a_hand_made_table_reads_the_same_however_it_was_saved(spoil):
    Path("own.csv").write_bytes(spoil((FILES / "own-p3.csv").read_text()).encode())
    assert scores(OWN_SCORES, "p3", "table:path=own.csv") == OWN_SCORES


@pytest.mark.parametrize("name", ["k3", "mutant-c60"])
def test_a_partial_table_needs_a_fallback_which_scores_only_the_rest(name):
    game = make_game(name)
    own, other = ("3" * (game.max_length - 1) + last for last in "12")
    Path("few.csv").write_text(f"state,score\n{own},-1.5\n")
    with pytest.raises(InputError, match=r"only 1 of .* fallback"):
        make_referee(game, "table:path=few.csv")
    judge = f"{import_table('few.csv', game=name).judge},fallback.reads=64"
    expected = {own: -1.5, **scores([other], name, JUDGE)}
    assert scores(expected, name, judge) == expected
    outcomes = make_referee(game, judge).outcomes(np.array([game.parse_state(state) for state in expected]))
    assert outcomes.scores.tolist() == list(expected.values())


def test_a_costly_fallback_is_not_paid_for_boards_in_the_table():
    Path("few.csv").write_text("21,1\n")
    judge = "table:path=few.csv,fallback=hybrid,fallback.costly=sa,fallback.band=all"
    assert tangled_search.score("21", game="p3", judge=judge).judge_usage["calls"] == 0
    assert tangled_search.score("31", game="p3", judge=judge).judge_usage["calls"] == 1


@pytest.mark.parametrize(
    ("sample", "old", "new", "message"),
    [
        ("own-p3.csv", "0.25", "NaN", "line 6: .*NaN"),
        ("own-p3.csv", "0.25", "25", "beyond ±4"),
        ("own-p3.csv", "0.25", "0,25", "line 6: .*decimal mark"),
        ("own-p3.csv", "22,", "10,", "line 6: .*another score or error on line 2"),
        ("own-p3.csv", "22,", "222,", "line 6: .*p3 has 2 edges"),
        ("p3-format1.csv", "23,2.0", "23,1.0", "checksum"),
        ("p3-format1.csv", "33,0.0,0.0", "", "checksum"),
        ("p3-format1.csv", "format: 1", "format: 2", "format 2"),
    ],
)
def test_a_faulty_table_is_refused_by_name(sample, old, new, message):
    Path("bad.csv").write_text((FILES / sample).read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        import_table("bad.csv", game="p3")


@pytest.mark.parametrize("sample", ["p3-format1.npz", "p3-format1.csv"])
@pytest.mark.parametrize(("game", "what"), [("k3", "graph"), ("p3:red=1", "owners")])
def test_a_table_for_another_board_is_refused_by_name(sample, game, what):
    with pytest.raises(InputError, match=f"made for the board p3.* in its {what}"):
        make_referee(make_game(game), f"table:path={FILES / sample}")


def test_a_damaged_or_pickled_npz_is_refused():
    Path("cut.npz").write_bytes((FILES / "p3-format1.npz").read_bytes()[:500])
    arrays = dict(np.load(FILES / "p3-format1.npz"))
    np.savez("pickled.npz", **arrays | {"scores": arrays["scores"].astype(object)})
    np.savez("changed.npz", **arrays | {"scores": -arrays["scores"]})
    np.savez("bare.npz", scores=arrays["scores"])
    np.savez("long.npz", **arrays | {"provenance": "9" * 5000})
    faults = {"cut": "damaged", "pickled": "pickle", "changed": "checksum", "bare": "as CSV", "long": "not JSON"}
    for name, message in faults.items():
        with pytest.raises(InputError, match=message):
            import_table(f"{name}.npz")


def test_no_table_is_overwritten():
    kept = import_table(FILES / "p3-format1.npz", name="mine")
    assert import_table(FILES / "p3-format1.csv", name="mine").checksum == kept.checksum
    with pytest.raises(InputError, match="Another table was imported as 'mine'"):
        import_table(FILES / "own-p3.csv", game="p3", name="mine")
    with pytest.raises(InputError, match="already exists"):
        export_table(kept.path, game="p3")
    with pytest.raises(InputError, match="name has up to"):
        import_table(kept.path, name="../mine")
    assert scores(["23"], "p3", kept.judge) == {"23": 2}


@pytest.mark.parametrize("name", ["k3.csv", "k3.npz"])
def test_an_exported_table_records_that_its_judge_ran_out_of_calls(name):
    judge = "hybrid:cheap=sa-exact,costly=sa,costly.reads=64,band=all,max_calls=0,on_exhausted=cheap"
    usage = export_table(name, game="k3", judge=judge).judge_usage
    imported = import_table(name)
    assert imported.provenance["judge_usage"] == usage
    assert f"left {usage['boards_left_cheap']} boards" in imported.warnings[0]


def test_states_may_come_from_any_iterable_but_not_as_a_number():
    Path("states.txt").write_text("22\n23\n")
    for states, file in [(iter(["22", "23"]), None), (None, "states.txt")]:
        results = tangled_search.score(states, file=file, game="p3", judge=JUDGE).results
        assert [board.state for board in results] == ["22", "23"]
    with pytest.raises(InputError, match="Put quotes around 23"):
        tangled_search.score(23, game="p3")
