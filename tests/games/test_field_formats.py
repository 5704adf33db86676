"""SGF, OBF and trmph links, files of openings, and suites."""

import csv
from pathlib import Path

import pytest
from small_games import referee

import tangled_search as ts
from tangled_search.games.position_files import read_openings, read_setups

OBF = "-" * 27 + "OX------XXX" + "-" * 26 + " O;"  # After f5.
HEX7 = Path(__file__).parents[1] / "reference" / "hex7.csv"


def state(game, text):
    return referee(game).game.format_state(referee(game).game.parse_state(text))


@pytest.mark.parametrize(
    ("game", "text", "moves"),
    [
        ("hex", "https://trmph.com/hex/board#7,d4c5e3", "d4 c5 e3"),
        ("hex", "#7,D4c5", "d4 c5"),
        ("hex", "7,d4", "d4"),
        ("hex", "(;AP[HexGui]GM[11]SZ[7];B[a2]C[a/b \\] (;]\n(;W[f6];B[resign])(;W[c3]))", "a2 f6"),
        ("hex", "(;GM[11]SZ[7];B[b1];W[swap-sides];W[c4];B[d1])", "b1 c4 d1"),
        ("hex", "(;GM[11]SZ[7];B[b1];W[swap-pieces];W[c4])", "b1 c4"),  # An old HexGui's swap-sides.
        ("hex", "(;GM[11]SZ[7];B[b1];W[swap-pieces];B[c4];W[e2])", "b1 d3 b5"),  # Mirrored.
        ("hex", "(;FF[4]SZ[7];W[gf];B[ab])", "g6 a2"),
        ("hex", "(;FF[4]SZ[7];W[gf];B[swap];W[cb];B[resign])", "g6 b3"),
        ("hex:swap=true", "(;GM[11]SZ[7];B[b1];W[swap-pieces];B[c4];W[e2])", "b1 swap c4 e2"),
        ("hex:swap=true", "(;GM[11]SZ[7];B[b1];W[swap-sides];W[c4];B[d1])", "b1 swap d3 a4"),  # Mirrored.
        ("othello", OBF, "f5"),
        ("othello", OBF.lower() + " D6:+0; F4:-10;", "f5"),
        ("othello", "(;GM[2]SZ[8]AB[ed][de]AW[dd][ee];B[fe];W[d6])", "f5 d6"),
    ],
)
def test_a_foreign_notation_gives_the_position_of_its_moves(game, text, moves):
    assert state(game, text) == state(game, moves)


@pytest.mark.parametrize(
    ("game", "text", "message"),
    [
        ("hex", "https://trmph.com/hex/board#9,d4", "size 9, unlike hex"),
        ("hex", "(;GM[11]SZ[11];B[a2])", "size 11, unlike hex"),
        ("hex", "(;GM[1]SZ[7];B[aa])", r"another game, GM\[1\]"),
        ("hex", "(;GM[11]SZ[7];B[a2];B[a3])", "out of turn"),
        ("hex", "(;GM[11]SZ[7];B[a2];W[a2])", "Move 2 .* is illegal"),
        ("hex", "(;GM[11]SZ[7];B[a2]", "not valid SGF"),
        ("hex", "(;B[a1])(;B[a2])", "2 games"),
        ("breakthrough", "(;B[a1])", "no form for breakthrough"),
        ("othello", OBF[1:], "63 cells"),
    ],
)
def test_a_foreign_notation_that_does_not_fit_is_refused(game, text, message):
    with pytest.raises(ts.InputError, match=message):
        state(game, text)


@pytest.mark.parametrize("game", ["hex:size=11", "othello:size=6"])
def test_exported_games_read_back_move_for_move(tmp_path, game):
    ts.duel({"name": "random", "label": "a](;B[a1]\\"}, "random", game=game, games=30, out=tmp_path / "run")
    run = ts.read_match(tmp_path / "run")
    for name in ("games.sgf", "games.csv"):
        ts.export_games(tmp_path / "run", tmp_path / name)
        setups = read_setups(run.game, tmp_path / name, 100)
        assert [each.state.tolist() for each in setups] == run.games.final_states(run.game).tolist()
    lines = [each.line for each in read_setups(run.game, tmp_path / "games.sgf", 100)]
    assert lines == [moves[moves >= 0].tolist() for moves in run.games.moves]
    assert ("[]" in (tmp_path / "games.sgf").read_text()) == (game != "hex:size=11")


@pytest.mark.parametrize(
    "content",
    [
        "a1 b2\nc3\n",
        "\ufeff# Mine\r\n\r\nA1,B2 # first\r\n,,\r\nC3\r\n",
        "My openings\nmoves\na1,b2\nc3",
        'Book;\nName;Opening\nx;"a1 b2"\ny;c3\n',
        "trmph.com/hex/board#4,a1b2\n#4,c3\n",
        "(;SZ[4];B[a1]\n;W[b2])\n(;SZ[4];B[c3])",
        "x.../.o../..../....\n..../..../..x./....\n",
    ],
)
def test_openings_read_the_same_however_they_are_saved(tmp_path, content):
    (path := tmp_path / "book.txt").write_bytes(content.encode())
    assert read_openings(referee("hex:size=4").game, path).tolist() == [[0, 5], [10, -1]]


@pytest.mark.parametrize("content", ["0-1:green 2-3:grey\n", "state\n20001\n"])
def test_tangled_openings_are_moves_or_states(tmp_path, content):
    (path := tmp_path / "book.txt").write_text(content)
    assert sorted(read_openings(referee("diamond").game, path)[0]) == [1, 12]


def test_each_opening_of_a_file_is_played_from_both_seats_and_belongs_to_the_run(tmp_path):
    (book := tmp_path / "book.txt").write_text("a1 b2\nc3\nd4\n")
    options = {"game": "hex:size=4", "openings": book, "out": tmp_path / "run"}
    assert ts.duel("mcts", "random", **options).games == 6
    assert ts.duel("mcts", "random", games=8, **options).openings == 3
    games = ts.read_match(tmp_path / "run").games
    assert (games.moves[:, 0].tolist(), games.opening_plies[::2].tolist()) == (
        [0, 0, 10, 10, 15, 15, 0, 0],
        [2, 1, 1, 2],
    )
    ts.tournament(["random"] * 2, **options | {"opening_plies": 2, "out": tmp_path / "longer"})
    assert ts.read_match(tmp_path / "longer").games.opening_plies[::2].tolist() == [4, 3, 3]
    book.write_text("a1\n")
    with pytest.raises(ts.InputError, match="different run: its openings"):
        ts.duel("mcts", "random", games=8, **options)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a1\nb2 b2\n", "line 2: Move 2"),
        ("# none\n", "no openings"),
        ("a1 b1 a2 b2 a3", "line 1: The game is already over"),
    ],
)
def test_a_bad_opening_is_refused_with_its_line(tmp_path, content, message):
    (book := tmp_path / "book.txt").write_text(content)
    with pytest.raises(ts.InputError, match=message):
        ts.duel("random", "random", game="hex:size=3", openings=book)


class First(ts.Player):
    def choose(self, position):
        return position.moves[0]


class Echo(ts.Player):
    """Knows the suite by the moves that it was given."""

    def choose(self, position):
        rows = csv.DictReader(HEX7.read_text().splitlines()[1:])
        return next(row["best"].split()[-1] for row in rows if row["state"].split() == position.history)


def test_a_suite_counts_the_moves_that_it_does_not_list():
    rows = list(csv.DictReader(HEX7.read_text().splitlines()[1:]))
    cells = [f"{column}{row}" for row in range(1, 8) for column in "abcdefg"]
    misses = sum(next(cell for cell in cells if cell not in row["state"]) not in row["best"] for row in rows)
    result = ts.audit(First, game="hex", file=HEX7)
    assert (result.positions, result.errors, result.mean_regret) == (len(rows), misses, None)
    assert ts.audit(Echo, game="hex", file=HEX7).errors == 0


def test_an_obf_suite_tells_lost_points_from_lost_games(tmp_path):
    lines = [f"{OBF} F4:+2; D6:+2;", f"{OBF} D6:+0; F4:-2;", f"{OBF} D6:+4; F4:+2;"]
    (suite := tmp_path / "suite.obf").write_text("% Made up\n" + "\n".join(lines))
    result = ts.audit(First, game="othello", file=suite)
    assert (result.errors, result.by_kind["draw to loss"], result.by_kind["same side of a draw"]) == (2, 1, 1)
    assert (result.examples[0].value, result.examples[0].value_after) == (0, 1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("state,best\nf5,a1\n", "line 2: 'a1' is not a legal move"),
        ("state,best\nf5,\n", "line 2: It has no best move"),
        ("name,best\nx,f4\n", "needs the two columns"),
        ("f5\n", "line 1: 'f5' gives no best move"),
        ("state,best\n", "no positions"),
    ],
)
def test_a_bad_suite_is_refused(tmp_path, content, message):
    (suite := tmp_path / "suite.csv").write_text(content)
    with pytest.raises(ts.InputError, match=message):
        ts.audit("random", game="othello", file=suite)
