from contextlib import suppress

import numpy as np
import pytest
from hypothesis import assume, example, given, strategies as st

from tangled_search import InputError
from tangled_search.games.openings import NO_MOVE, random_openings
from tangled_search.games.position_files import read_setups
from tangled_search.games.registry import make_game

HEX, BREAKTHROUGH, OTHELLO = "hex:size=3", "breakthrough:size=5", "othello:size=6"
CLOBBER, AMAZONS, HAVANNAH, SWAPPING = "clobber:size=3", "amazons:size=6", "havannah:size=3", "hex:size=3,swap=true"
AMAZONS_START, SURAKARTA_START = (
    ".x..x./x....x/....../....../o....o/.o..o.",
    "xxxxxx/xxxxxx/....../....../oooooo/oooooo",
)
SPECS = st.sampled_from(
    [
        *(HEX, "hex:size=19", SWAPPING, BREAKTHROUGH, "breakthrough:size=8", OTHELLO, "othello:size=10"),
        *(CLOBBER, "clobber:size=10", AMAZONS, "amazons:size=10", "surakarta", "surakarta:repetition=false"),
        *("havannah:size=3,swap=true", "havannah:size=8"),
    ]
)


@given(SPECS, st.integers(0, 2**32), st.integers(1, 120), st.sampled_from([",", " ", ", ", ""]))
@example(OTHELLO, 0, 120, "")
def test_a_list_of_moves_and_a_board_give_the_same_state(spec, seed, plies, separator):
    game = make_game(spec)
    states, lines = random_openings(game, np.array([min(plies, game.max_length)]), np.array([seed], np.uint64))
    moves = separator.join(game.format_move(move) for move in lines[0] if move != NO_MOVE)
    for text in (moves, moves.upper(), game.format_state(states[0]), f" {game.format_state(states[0]).upper()}\r\n"):
        assert np.array_equal(game.parse_state(text), states[0])


def test_a_forced_pass_may_be_left_out():
    game = make_game(OTHELLO)
    states, lines = random_openings(game, np.full(100, 40), np.arange(100, dtype=np.uint64))
    games = [[game.format_move(move) for move in line if move != NO_MOVE] for line in lines]
    row = next(row for row, moves in enumerate(games) if "pass" in moves and moves[-1] != "pass")
    assert np.array_equal(game.parse_state("".join(games[row]).replace("pass", "")), states[row])


@pytest.mark.parametrize(
    ("spec", "text", "written"),
    [
        (HEX, "c1,b2", "..x/.o./...:x"),
        (HEX, "..x/.../...", "..x/.../...:o"),
        (BREAKTHROUGH, "xxxx./....x/...../...../ooooo:o", "xxxx./....x/...../...../ooooo:o:1"),
        (BREAKTHROUGH, "a5-a4 b1b2 a4a3 b2xa3", ".xxxx/...../o..../...../o.ooo:x:4"),
        (BREAKTHROUGH, "a5a4 b1b2 a4a3 b2a3*", ".xxxx/...../o..../...../o.ooo:x:4"),
        (OTHELLO, "e4", "....../....../..ox../..xxx./....../......:o"),
        (SWAPPING, "b1 swap", ".../o../...:x"),
        ("havannah:size=3,swap=true", "a1 swap", ".../..../...../..../x..:o"),
        (CLOBBER, "a1xa2", "oxo/oox/.xo:x"),
        (AMAZONS, "b1-b4/d4", ".x..x./x....x/.o.*../....../o....o/....o.:x"),
        (AMAZONS, "B1-B4(D4)", ".x..x./x....x/.o.*../....../o....o/....o.:x"),
        (AMAZONS, "b1b4xd4", ".x..x./x....x/.o.*../....../o....o/....o.:x"),
        (AMAZONS, "b1-b4", ".x..x./x....x/.o..../....../o....o/....o.:o:b4/"),
        ("surakarta", "a2-a3", "xxxxxx/xxxxxx/....../o...../.ooooo/oooooo:x:a2a3"),
    ],
)
def test_usual_spellings_are_read(spec, text, written):
    game = make_game(spec)
    assert game.format_state(game.parse_state(text)) == written


@pytest.mark.parametrize(
    ("spec", "text", "cause"),
    [
        (HEX, " ", "is empty"),
        (HEX, "a1," * 2000, "at most 5,000 characters"),
        (HEX, ".../...", "has 2 rows"),
        (HEX, ".../..../...", "4 cells in row 2"),
        (HEX, ".../.b./...", "Unknown symbol 'b' in row 2"),
        (HEX, ".../.../...:z", "'z' is not a side"),
        (HEX, ".../.../...:o", "black's move"),
        (HEX, "x../.../...:o:5", "moves played is 1, not 5"),
        (HEX, "xx./.../...", "black has 2 stones and white 0"),
        (HEX, "xo./xo./xo.", "white has moved after black won"),
        ("hex:size=5", "xoxoo/xoxoo/xoxo./xox../x.x..", "already won"),
        (HEX, "a1,d1", "Move 2 .* 'd1', is not a move"),
        (HEX, "a1,pass", "'pass', is not a move"),
        (HEX, "a1,a1", "Move 2 .* is illegal"),
        (HEX, "a1 b1 a2 b2 a3 b3", "Move 6 .* after the end"),
        (BREAKTHROUGH, "xxxxx/...../...../...../ooooo", "whose move"),
        (BREAKTHROUGH, "xxxxx/x..../...../...../ooooo:x", "black has 6 pieces"),
        (BREAKTHROUGH, "xxxxx/...../...../...../ooooo:o", "cannot have taken turns"),
        (BREAKTHROUGH, "xxxxx/...../...../...../ooooo:x:2", "cannot follow 2 moves"),
        (BREAKTHROUGH, "...../...../..o../...../xx...:o", "more than one piece on the far row"),
        (BREAKTHROUGH, "...../...../..o../...../x....:x", "white has moved after black won"),
        (BREAKTHROUGH, "...../...../...../...../.....:x", "has moved after"),
        (BREAKTHROUGH, "a1a2", "is illegal"),
        (OTHELLO, "....../....../..ox../..x.../....../......:x", "centre cells is empty"),
        (OTHELLO, "x...../....../..ox../..xo../....../......:o", "not joined to the centre"),
        (OTHELLO, "pass", "is illegal"),
        (HEX, "a1 swap", "'swap', is not a move"),
        (SWAPPING, "a1 b1 swap", "Move 3 .* is illegal"),
        (SWAPPING, "x../o../...", "whose move"),
        (HAVANNAH, "a4", "Move 1 .* is illegal"),
        (HAVANNAH, ".../...../...../..../...", "5 cells in row 4"),
        (HAVANNAH, "xxx/..../oo.../..../oo.", "white has moved after black won"),
        (CLOBBER, ".../.../...:o", "no stones"),
        (CLOBBER, "a1b2", "is not a move"),
        (AMAZONS, "b1-b6/a6", "Move 1 .* is illegal"),
        (AMAZONS, f"{AMAZONS_START}:x", "arrows makes it white's move"),
        (AMAZONS, f"{AMAZONS_START}:o:c3/", "no queen on c3"),
        (AMAZONS, AMAZONS_START.replace("x", ".", 1), "black has 3 queens"),
        ("surakarta", f"{SURAKARTA_START}:x:a2a3", "do not lead to this board"),
        ("surakarta", SURAKARTA_START.replace(".", "o", 1) + ":o", "white has 13 pieces"),
        ("surakarta:repetition=false", f"{SURAKARTA_START}:o:51", "would have ended"),
    ],
    ids=lambda value: value[:30],
)
def test_a_malformed_or_impossible_state_is_refused_by_name(spec, text, cause):
    with pytest.raises(InputError, match=cause):
        make_game(spec).parse_state(text)


@given(st.permutations("xxxooo" + "." * 19), st.sampled_from("xo"))
def test_the_longest_history_that_a_breakthrough_board_may_claim_stays_within_the_declared_length(cells, side):
    game, states = make_game(BREAKTHROUGH), None
    board = "/".join(map("".join, np.reshape(cells, (5, 5))))
    for played in range(2 * game.max_length):
        with suppress(InputError):
            states = game.parse_state(f"{board}:{side}:{played}")[None]
    assume(states is not None)
    while not game.is_over(states)[0]:
        states = game.play(states, game.random_moves(states, np.zeros(1, np.uint64)))
    assert game.moves_played(states)[0] <= game.max_length


def test_pictures_name_the_rows_and_columns_as_moves_do():
    hex_game, breakthrough = make_game(HEX), make_game(BREAKTHROUGH)
    drawn = hex_game.picture(hex_game.parse_state("c1 b2")).splitlines()
    assert drawn[:4] == ["   a b c", " 1 . . x", "  2 . o .", "   3 . . ."]
    drawn = breakthrough.picture(breakthrough.parse_state("a5b4")).splitlines()
    assert drawn[:3] == ["   a b c d e", " 5 . x x x x", " 4 . x . . ."]
    havannah = make_game(HAVANNAH)
    drawn = havannah.picture(havannah.parse_state("a1 e5 c2")).splitlines()
    assert drawn[:6] == ["   5 . . x", "  4 . . . .", " 3 . . . . .", "  2 . . o . e", "   1 o . . d", "      a b c"]


@pytest.mark.parametrize("spec", [SWAPPING, BREAKTHROUGH, OTHELLO, CLOBBER, AMAZONS, HAVANNAH, "surakarta"])
def test_boards_come_back_from_a_file_with_comments(spec, tmp_path):
    game = make_game(spec)
    states = random_openings(game, np.arange(40), np.arange(40, dtype=np.uint64))[0]
    (path := tmp_path / "boards.txt").write_text("".join(f"{game.format_state(each)}  # why\n" for each in states))
    assert np.array_equal([setup.state for setup in read_setups(game, path, 40)], states)
