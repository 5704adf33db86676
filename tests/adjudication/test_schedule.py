import numpy as np
import pytest
from adjudication.oracles import BOARDS, SCHEDULE_TEXT, colourings, ode_correlations

from tangled_search.core.errors import InputError
from tangled_search.tangled.adjudicators.quantum.schedule import load_schedule
from tangled_search.tangled.adjudicators.registry import make_adjudicator

ROWS = [line.split(",") for line in SCHEDULE_TEXT.splitlines()[1:]]


def table(pattern, rows=ROWS):
    return "".join(pattern.format(*row, number=number) for number, row in enumerate(rows))


SAVED_FORMS = {
    "no header": table("{},{},{}\n"),
    "byte-order mark and CRLF": "\ufeff" + SCHEDULE_TEXT.replace("\n", "\r\n"),
    "semicolons and decimal commas": "s;A;B\n" + table("{};{};{}\n").replace(".", ","),
    "tabs": table("{}\t{}\t{}\n"),
    "spaces, comments and blank lines": "# Advantage2\n\n" + table("  {}  {} {}  # a point\n\n"),
    "a title and a fourth column": "Our chip\ns,A(s) (GHz),B(s) (GHz),C (normalized)\n" + table("{},{},{},0.5\n"),
    "a title alone": "Schedule of 2025\n" + table("{},{},{}\n"),
    "an index and other order": ",B,s,A\n" + table("{number},{2},{0},{1}\n"),
    "NumPy's header": "# s B A\n" + table("{0} {2} {1}\n"),
    "descending": table("{},{},{}\n", ROWS[::-1]),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_files_as_people_save_them_give_the_clean_schedule(form, tmp_path):
    path = tmp_path / "schedule.csv"
    path.write_bytes(SAVED_FORMS[form].encode())
    assert load_schedule(str(path)).identity == load_schedule(None).identity


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "at least two rows"),
        ("0,5,nan\n1,0,5\n", "line 1: .*NaN"),
        ("0,5,oops\n0.5,1,1\n1,0,5\n", "line 1: column 3 should hold a number"),
        ("0,5\n1,0\n", "column 3 should hold a number"),
        ("0,5,0\n100,0,5\n", "line 2: s is 100"),
        ("0,5,0\n0.5,0,5\n", "s runs from 0 to 0.5"),
        ("0,5,0\n0,4,1\n1,0,5\n", "s = 0 is given twice"),
        ("0,5,-1\n1,0,5\n", "must be in GHz"),
        ("0,5e9,0\n1,0,5e9\n", "must be in GHz"),
        ("s,A (MHz),B (MHz)\n0,50,0\n1,0,50\n", "mentions MHz"),
        ("0,0,5\n1,5,0\n", "wrong way round"),
        ("w,x,y,z\n0,5,0,1\n1,0,5,1\n", "Head three of them"),
    ],
)
def test_a_faulty_file_is_refused_by_name(text, message, tmp_path):
    path = tmp_path / "schedule.csv"
    path.write_text(text)
    with pytest.raises(InputError, match=message):
        make_adjudicator({"name": "schrodinger", "schedule": str(path)}, BOARDS["k3"])


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="Cannot read"):
        make_adjudicator({"name": "pimc", "schedule": str(tmp_path / "none.csv")}, BOARDS["k3"])


@pytest.mark.parametrize("points", [[[0, 5, 0], [1, 0, 5]], [[0, 6, 1], [0.4, 2, 2], [0.6, 2, 2], [1, 0.5, 4]]])
def test_a_users_schedule_drives_the_anneal(points, tmp_path):
    path = tmp_path / "schedule.txt"
    np.savetxt(path, points)
    board, state = BOARDS["diamond"], colourings("12223")
    adjudicator = make_adjudicator({"name": "schrodinger", "schedule": str(path), "anneal_ns": 2}, board)
    expected = ode_correlations(board, state[0], 2, schedule=np.array(points, float).T)
    assert adjudicator.adjudicate(state).correlations[0] == pytest.approx(expected, abs=2e-4)
    assert adjudicator.identity != make_adjudicator("schrodinger:anneal_ns=2", board).identity
