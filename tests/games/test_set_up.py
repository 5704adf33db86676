"""Boards of Hex and Havannah whose stones were not placed in turn, as problems and front ends have them."""

from functools import cache

import numpy as np
import pytest

import tangled_search as ts
from tangled_search.core.errors import InputError
from tangled_search.games.openings import line_to
from tangled_search.games.registry import make_game


def joined(board, symbol):
    """A plain flood fill on a 3x3 board, which is nine characters."""
    along = (lambda cell: cell // 3) if symbol == "x" else (lambda cell: cell % 3)
    chain = [cell for cell in range(9) if board[cell] == symbol and along(cell) == 0]
    for cell in chain:
        for down, right in ((0, 1), (0, -1), (1, 0), (-1, 0), (1, -1), (-1, 1)):
            row, column = cell // 3 + down, cell % 3 + right
            if 0 <= row < 3 and 0 <= column < 3 and board[3 * row + column] == symbol and 3 * row + column not in chain:
                chain.append(3 * row + column)
    return any(along(cell) == 2 for cell in chain)


@cache
def value(board, side):
    if joined(board, "x") or joined(board, "o"):
        return 1 if joined(board, "x") else -1
    after = (board[:cell] + side + board[cell + 1 :] for cell in range(9) if board[cell] == ".")
    return (max if side == "x" else min)(value(each, "xo"[side == "x"]) for each in after)


@pytest.mark.parametrize("spec", ["hex:size=3", "hex:size=3,swap=true"])
def test_any_hex_board_has_the_value_that_brute_force_gives(spec):
    rng = np.random.default_rng(0)
    boards = ["." * 9, "xx.x.....", "o........", *("".join(rng.choice(list("xo..."), 9)) for _ in range(12))]
    for board in boards:
        for side in "xo":
            may_swap = "swap" in spec and side == "o" and sorted(board) == [*"." * 8, "x"]
            if joined(board, "x") or joined(board, "o") or may_swap or (board, side) == ("." * 9, "x"):
                continue
            text = f"{board[:3]}/{board[3:6]}/{board[6:]}:{side}:setup"
            assert ts.solve(text, game=spec).value == value(board, side), text


@pytest.mark.parametrize("spec", ["hex:size=4", "hex:size=4,swap=true", "havannah:size=3,swap=true"])
def test_play_from_a_set_up_board_is_written_and_read_back(spec):
    game, rng = make_game(spec), np.random.default_rng(1)
    for share in (0, 0, 0.1, 0.2, 0.3, 0.4):
        board = game.empty_board()
        board[game.on_board] = rng.choice(3, game.on_board.sum(), p=[share * 0.7, share * 0.3, 1 - share])
        states = game.set_up(board, 1)[None]
        while not game.is_over(states)[0]:
            assert (game.parse_state(game.format_state(states[0])) == states[0]).all()
            states = game.play(states, game.random_moves(states, np.array([7], np.uint64)))
        assert game.moves_played(states)[0] <= game.max_length


def test_a_typed_board_is_set_up_only_if_it_says_so():
    game = make_game("hex:size=3")
    with pytest.raises(InputError, match=r"take turns.*end it with :x:setup"):
        game.parse_state("xx./x../...:x")
    with pytest.raises(InputError, match=r"No moves lead to xx./x../...:x:setup"):
        line_to(game, game.parse_state("xx./x../...:x:setup"))
    assert game.format_state(game.parse_state("x../.o./...:x:setup")) == "x../.o./...:x"
    assert game.is_over(game.parse_state("xx./xx./xx.:x:setup")[None])[0]
