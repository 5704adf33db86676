"""Other programs' records: all that they hold is read, or they are refused by name."""

import re
from pathlib import Path

import pytest
from small_games import referee

import tangled_search as ts
from tangled_search.games.notation import parse_setup
from tangled_search.games.position_files import read_openings, read_setups, read_suite

RECORDS = Path(__file__).with_name("records")
START = "-" * 27 + "O*------*O" + "-" * 27
AFTER_F5 = "-" * 27 + "OX------XXX" + "-" * 26
GGF = f"(;GM[Othello]PB[Ann]TY[8]BO[8 {START} *]%s;)"
BLACK_MUST_PASS = "d3 c3 b3 b2 f5 a3 a1 c1"
HEX3 = "hex:size=3"


def state(spec, text):
    game = referee(spec).game
    return game.format_state(game.parse_state(text))


def states_in(spec, path):
    game = referee(spec).game
    return [game.format_state(setup.state) for setup in read_setups(game, path, 100)]


def openings_in(spec, path):
    game = referee(spec).game
    return [" ".join(game.move_names[move] for move in line if move >= 0) for line in read_openings(game, path)]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="games.txt"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("name", "game", "expected"),
    [
        ("ggf-moves.ggf", "othello", "......../......../......../...ox.../...xo.../.ooooox./......x./......x.:x"),
        ("ggf-board.ggf", "othello", ".x.x.o../.oxx.o../...xxo../xxxxoo../.o.oxox./o.ox.xo./xxx..xoo/o.....o.:x"),
        ("ggf-times.ggf", "othello", "......../......../...o..../..xox.../..oxx.../.o.ox.../......../........:x"),
        (
            "board-then-moves.txt",
            "othello",
            "...o.x../..ooooo./.x.oxxx./oxxxo.../.ooooo../xxxoo.../....o.../........:x",
        ),
        ("pass-as-pa.sgf", "othello", "xxxxxxxo/xxooxxxo/xxxxxxxo/xoooooxo/oxooxxoo/ooxoooxo/ooooxxoo/.ooooooo:x"),
        ("japanese.sgf", "othello", "......../......../..xo..../...ox.../...oxx../...o..../......../........:x"),
        ("japanese-names.sgf", "othello", "......../......../......../...ox.../...oxx../...o..../......../........:x"),
        ("set-up.sgf", "hex:size=5", "...../.x.../..ox./o..../.....:x"),
        (
            "hexworld.txt",
            "hex:size=9",
            f"{'........./' * 2}..x....../....x..../........./.....o...{'/.........' * 3}:o",
        ),
    ],
)
def test_a_record_gives_its_last_position(name, game, expected):
    path = RECORDS / name
    asked = [] if path.suffix == ".txt" else [str(path)]  # The name of a record's file serves as a state.
    positions = ts.analyze("random", asked, file=path, game=game).results
    assert [each.state for each in positions] == [expected] * (1 + len(asked))
    assert state(game, path.read_text("shift_jis")) == expected


@pytest.mark.parametrize(
    ("name", "game", "message"),
    [
        ("game.pgn", "othello", "PGN .* not read. Put each game's moves on one line"),
        ("dropped-game.sgf", "hex:size=5", r"game 2, the ; .* is missing. In game 3, 'B\[c3\]\[d4\]' has 2 values"),
        ("golem-breakthrough.txt", "breakthrough:size=8", "Little Golem.* reverse the rows"),
        ("action-numbers.sgf", "hex:size=7", "action numbers .* MiniZero.* Write its moves"),
        ("golem-havannah.sgf", "havannah:size=4", "Little Golem's SGF of havannah .* Write its moves"),
        ("golem-havannah.sgf", "hex:size=4", "Little Golem's SGF of havannah"),
    ],
)
def test_a_record_that_is_not_read_is_named(name, game, message):
    with pytest.raises(ts.InputError, match=message):
        ts.analyze("random", file=RECORDS / name, game=game)
    with pytest.raises(ts.InputError, match=message):
        ts.duel("random", "random", game=game, openings=RECORDS / name)


def test_every_line_of_a_tree_is_an_opening(saved, caplog):
    lines = ["a2 d4", "a3 d4", "a3 c5", "g1 d4"]
    assert ts.duel("random", "random", game="hex:size=7", openings=RECORDS / "book-tree.sgf").openings == 4
    assert openings_in("hex:size=7", RECORDS / "book-tree.sgf") == lines
    tree = (RECORDS / "book-tree.sgf").read_text().strip()
    assert openings_in("hex:size=7", saved(f"name,opening\nx,{tree}\ny,b2\n")) == [*lines, "b2"]
    assert "variations" not in caplog.text
    assert states_in("hex:size=7", RECORDS / "book-tree.sgf") == [state("hex:size=7", "a2 d4")]
    assert "only the main line is read" in caplog.text
    with pytest.raises(ts.InputError, match=r"game 2, variation 2: Move 2 .* is illegal"):
        openings_in(HEX3, saved("(;SZ[3];B[a1])(;SZ[3];B[a1](;W[b1])(;W[a1]))"))


def test_set_up_stones_are_an_opening_if_moves_reach_them(saved):
    assert openings_in(HEX3, saved("(;SZ[3]AB[a1](;W[b2])(;W[c3]))")) == ["a1 b2", "a1 c3"]
    assert openings_in("othello", saved(f"{AFTER_F5} O;D6\n")) == ["f5 d6"]
    with pytest.raises(ts.InputError, match=r"game 1: No moves lead to .* not placed in turn"):
        openings_in(HEX3, saved("(;SZ[3]AB[a1][b1]PL[W])"))


@pytest.mark.parametrize(
    ("text", "moves", "keeps_line"),
    [
        (GGF % "B[F5/-1.50/0:02]\nW[d6//3]", "f5 d6", True),
        ("1 " + GGF % "B[f5]", "f5", True),
        (GGF % "B[d3]W[c3]B[b3]W[b2]B[f5]W[a3]B[a1]W[c1]B[PA//0.1]W[e3]", f"{BLACK_MUST_PASS} pass e3", True),
        (GGF % "B[d3]W[c3]B[b3]W[b2]B[f5]W[a3]B[a1]W[c1]W[e3]", f"{BLACK_MUST_PASS} pass e3", True),
        (f"(;GM[othello]TY[s8r5]BO[8 {AFTER_F5.replace('X', '*')} O]W[d6]B[c3];)", "f5 d6 c3", False),
        (f"{START} X;F5D6", "f5 d6", True),
        (f"{AFTER_F5} O;D6C3", "f5 d6 c3", False),
        (f"{AFTER_F5} O d6 c3 % a1 is bad", "f5 d6 c3", False),
        (f"{AFTER_F5} O;D6; C3:+0; C5:+0;", "f5 d6", False),
        (f"{AFTER_F5} O; Problem 40", "f5", False),
        ("D3C3B3B2F5A3A1C1PAE3", f"{BLACK_MUST_PASS} pass e3", True),
        (f"{BLACK_MUST_PASS} ps", f"{BLACK_MUST_PASS} pass", True),
        ("d3c3b3d2e1d6d7e3f4 pass PA", "d3c3b3d2e1d6d7e3f4", True),  # The game is over.
        ("(;GM[2];B[fe])", "f5", True),
        ("(;GM[2]AB[de][ed:ee][fe]AW[dd]PL[W]W[d6];)", "f5 d6", False),
        ("(;GM[2];AB[e5][f5])", "f5", False),
    ],
)
def test_an_othello_record_gives_the_position_of_its_moves(text, moves, keeps_line):
    game = referee("othello").game
    setup = parse_setup(game, text)
    assert game.format_state(setup.state) == state("othello", moves)
    assert setup.line == (parse_setup(game, moves).line if keeps_line else None)


def test_a_record_is_read_once(caplog):
    assert len(parse_setup(referee(HEX3).game, "(;GM[11]SZ[3];B[a1](;W[b2])(;W[c3]))").line) == 2
    assert caplog.text.count("only the main line is read") == 1


def test_a_pass_has_edaxs_names_only_in_othello():
    game = referee("othello").game
    assert [game.read_move(word) for word in ("PA", "ps", "Pass")] == [game.pass_move] * 3
    assert state("hex:size=16", "(;GM[11]SZ[16];B[pa])") == state("hex:size=16", "p1")


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        ("AB[aa:ba][c3]AW[a2:b3]PL[W]", "xx./oo./oox:o:setup"),
        (";AB[a1];AW[b2];PL[B]", "x../.o./...:x"),
        ("AB[a1]", "x../.../...:o"),
        ("AB[a1][c1]", "x.x/.../...:x:setup"),
        ("AB[a1][c1];W[b2];B[c3]", "x.x/.o./..x:o:setup"),
        ("AW[a1];W[b2]", "o../.o./...:x:setup"),
        (";B[a1];W[b2];AE[a1]AB[b2]AW[c3];B[a3]", ".../.x./x.o:o"),
        (";B[a1];PL[B];B[b1]", "xx./.../...:o:setup"),
        (";B[a1]PL[B]", "x../.../...:x:setup"),
        (";B[a1];PL[W]W[b1];B[resign]", "xo./.../...:x"),
        ("AP[HexGui:0.2];W[a1];W[b1];B[c1];B[a2];B[b2]", "oox/xx./...:o"),
        (";B[b1];W[swap-sides];AW[c1]PL[B]", ".xo/.../...:x"),
        (";B[b1];W[swap-pieces];AB[c1]PL[W]", ".x./.../o..:x"),  # Mirrored.
    ],
)
def test_stones_are_set_up_in_any_node(nodes, expected):
    assert state(HEX3, f"(;GM[11]SZ[3]{nodes})") == expected


@pytest.mark.parametrize(
    ("game", "text", "moves"),
    [
        ("hex:size=11", "(;GM[11];B[k11])", "k11"),
        ("hex", "https://hexworld.org/board/#7r9c1,c3f6:rb", "c3 f6"),
        ("hex", "#7n,c3", "c3"),
        ("hex:swap=true", "hexworld.org/board/#7x7,b1:sc4 # A swap", "b1 swap c4"),
        ("hex", "https://hexworld.org/board/#7c1", "(;SZ[7])"),
    ],
)
def test_default_sizes_and_links(saved, game, text, moves):
    assert states_in(game, saved(text)) == [state(game, moves)]


@pytest.mark.parametrize(
    ("game", "text", "message"),
    [
        ("hex", "(;GM[11];B[a1])", "no SZ, so it is of size 11"),
        ("othello:size=10", "(;GM[2])", "no SZ, so it is of size 8"),
        ("othello:size=10", GGF % "", "of size 8"),
        ("othello", GGF.replace("TY[8]", "TY[8a]") % "", "anti-Othello"),
        ("othello", "(;GM[Othello]TY[88]BO[88 ---- *];)", "octagonal"),
        ("othello", "(;GM[Amazons]BO[10 ---- *]B[D1-D7-G7]W[A7-A8-A9];)", r"another game, GM\[amazons\]"),
        ("othello", GGF.replace("O*-", "O*") % "", "should have 64 cells"),
        ("othello", GGF % "W[f5]", "white plays f5 out of turn"),
        ("othello", GGF % "B[PA]", "illegal"),
        ("othello", f"{AFTER_F5} O;D6A1", "'a1', is illegal"),
        ("othello", f"{AFTER_F5} O;6C3D3", "'6c3d3', is not a move"),
        ("othello", "(;GM[2]AE[dd])", "centre cells is empty"),
        ("hex", GGF % "", "another game"),
        (HEX3, "(;SZ[3]AB[d1])", "'d1', which is not a cell"),
        (HEX3, "(;SZ[3]AB[a1:b2]AW[b1])", "two ways"),
        (HEX3, "(;SZ[3]AB[a1]PL[red])", r"PL\[red\] should be"),
        (HEX3, "(;SZ[3]AB[a1]PL[B];W[b1])", "out of turn"),
        ("hex", "https://hexworld.org/board/#7x9,c3", "size 7x9"),
        *[("hex", f"hexworld.org/board/#7,c3{end}", "HexWorld") for end in (":s", ":S", ":pd4", ",d4")],
    ],
)
def test_a_record_that_does_not_fit_is_refused_by_cause(game, text, message):
    with pytest.raises(ts.InputError, match=message):
        state(game, text)


@pytest.mark.parametrize(
    ("damaged", "message"),
    [
        ("(SZ[3](;B[a1])(;B[a2]))", "game 2, the ; after"),
        ("(;SZ[3];B[a1]", "game 2, a . or a . is never closed"),
        ("(;SZ[3];B[a1];SZ[3];B[a2])", "game 2, the next game begins"),
        ("(;SZ[3];B[a1]B[a2])", "game 2, .* 2 values"),
        ("(;SZ[3];B[a1]W[a2])", "game 2, a ; is missing"),
        ("(;SZ[3](;B[a1])(;B[a2][a3]))", "game 2, .* 2 values"),
        ("(;SZ[3];B[a1]C[good;W[a2])", r"game 2, .* lacks a \]"),
        ("(;SZ[3];B[a1]C[good)", r"game 2, .* lacks a \]"),
        ("(;SZ[3];B[a1];w[a2])", "game 2, .* not in capitals"),
        ("(;SZ[3];B[a1],W[a2])", r"game 2, nothing can be read from ',W\[a2\]"),
        ("(;SZ[3];B[a1]);W[a2])", "After game 2, .* outside any game"),
        (";SZ[3];B[a1])", "After game 1, .* outside any game"),
        ("(", "After game 1, .* outside any game"),
        ("a1b2", "After game 1, 'a1b2' is outside any game"),
    ],
)
def test_a_damaged_game_is_named(saved, damaged, message):
    with pytest.raises(ts.InputError, match=message):
        states_in(HEX3, saved(f"(;SZ[3];B[c3])\n{damaged}\n(;SZ[3];B[c2])\n"))


def test_text_round_the_games_is_skipped_with_a_notice(saved, caplog):
    path = saved(f"Club games\r\n# {GGF % 'B[c4]'}\r\n2 {GGF % 'B[f5]'} {GGF % 'B[d3]'}\r\n", "club.GGF")
    assert openings_in("othello", path) == ["f5", "d3"]
    assert "skipped: 'Club games" in caplog.text


# In each of these, a character's second byte is that of \ or ], or the last byte would begin a character elsewhere.
ENCODED = {
    "Shift_JIS": ("cp932", "ゾ①表"),
    "ISO-8859-1": ("latin-1", "é"),
    "GB2312": ("gbk", "沒淺"),
    "Big5": ("big5", "也功"),
    "ISO-2022-JP": ("iso2022_jp", "ぽぼ"),
    "UTF-8": ("utf-8", "表"),
}


def commented(name, text):
    return f"(;PB[{text}]{f'CA[{name}]' * bool(name)}GM[11]SZ[3];B[a1]C[{text}](;W[b2]C[{text}];B[c3])(;W[b1]))\r\n"


def test_each_game_of_a_collection_has_its_own_encoding(saved):
    games = [commented(name, text).encode(encoding) for name, (encoding, text) in ENCODED.items()]
    assert all(b"\\]" in games[index] for index in (0, 2, 3))
    games.insert(1, commented("", "é").encode("latin-1"))
    assert openings_in(HEX3, saved(b"".join(games))) == ["a1 b2 c3", "a1 b1"] * len(games)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_that_an_editor_saved_again_is_read_despite_its_ca(saved, encoding):
    assert states_in(HEX3, saved(commented("Shift_JIS", "あ").encode(encoding))) == ["x../.o./..x:o"]


@pytest.mark.parametrize(("name", "message"), [("", "CA does not name"), ("runic", r"CA\[runic\], cannot be read")])
def test_a_wrong_encoding_loses_no_move(saved, name, message):
    with pytest.raises(ts.InputError, match=message):
        states_in(HEX3, saved(commented(name, "表").encode("cp932")))


def test_a_suite_takes_records(saved):
    game = referee("othello").game
    table = f"state,best\n{GGF % 'B[f5]W[d6]'},c3\n{AFTER_F5} O;D6,c3\n{BLACK_MUST_PASS},PA\n"
    suite = read_suite(game, saved(table), 9) + read_suite(game, saved(f"{AFTER_F5} O;D6; C3:+0; C4:-2;"), 9)
    after = state("othello", "f5 d6"), "c3"
    found = [(game.format_state(each.setup.state), game.move_names[each.best[0]]) for each in suite]
    assert found == [after, after, (state("othello", BLACK_MUST_PASS), "pass"), after]
    assert ts.audit("random", game=HEX3, file=saved("state,best\n(;SZ[3]AB[aa:ab]AW[ba:cb]PL[B]),a3 b3 c3")).errors == 0


@pytest.mark.parametrize("moves", [";W[b1]", ";B[b1];W[swap-pieces]"])
def test_a_suite_refuses_a_game_that_is_read_mirrored(saved, moves):
    with pytest.raises(ts.InputError, match="read mirrored"):
        read_suite(referee(HEX3).game, saved(f"state,best\n(;SZ[3]{moves}),c1\n"), 9)


@pytest.mark.parametrize("spec", ["hex:size=5", "hex:size=5,swap=true"])
@pytest.mark.parametrize(
    "record",
    [
        "(;SZ[5]AP[HexGui:0.9.GIT]{PL[B]};B[b1];W[swap-pieces];W[c2])",
        "(;SZ[5]{PL[B]};B[b1]{PL[W]};W[swap-pieces]{PL[B]};B[c2])",
        "(;SZ[5]{PL[B]};B[b1];W[swap-sides]{PL[W]};W[c2])",
        "(;EV[hex.ch]SZ[5]{PL[W]};W[ba];B[cd])",
    ],
)
def test_a_pl_that_names_the_next_mover_changes_nothing(spec, record):
    assert state(spec, re.sub("[{}]", "", record)) == state(spec, re.sub("{.*?}", "", record))


@pytest.mark.parametrize(
    ("spec", "content", "expected"),
    [
        (HEX3, "(;SZ[3]AP[HexGui:0.10];B[a1];W[pass];B[b2])", "x../.x./...:o:setup"),
        (HEX3, "(;SZ[3];B[a1]C[ELO[ 1500];W[b2])", "a1 b2"),
        (HEX3, "#1st,a1 is bad\nc3 #2026a,b2", "c3"),
        (HEX3, "(;CA[Windows-31J]SZ[3];B[a1]C[表];W[b2])".encode("cp932"), "a1 b2"),
        ("othello", f"{AFTER_F5} W", "f5"),
    ],
)
def test_rarer_spellings(saved, spec, content, expected):
    assert states_in(spec, saved(content)) == [state(spec, expected)]


@pytest.mark.parametrize(("spec", "text"), [("othello", f"(;B[f5])\n{START} X;"), (HEX3, "(;SZ[3])\n.../.x./...:o")])
def test_a_board_among_games_is_not_skipped(saved, spec, text):
    with pytest.raises(ts.InputError, match="outside any game"):
        states_in(spec, saved(text))


def test_too_many_games_are_refused_before_the_rest_is_parsed(saved):
    with pytest.raises(ts.InputError, match="more than the limit of 100"):
        states_in(HEX3, saved("(;SZ[3])" * 101 + "(damaged[])"))
