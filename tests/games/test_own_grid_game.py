"""A compiled game on a grid, made of public names alone: the one in the guide."""

import ast
import re
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import tangled_search as ts
from tangled_search import bits

ROOT = Path(__file__).parents[2]
GUIDE = (ROOT / "docs" / "adding-a-game.md").read_text(encoding="utf-8")
SOURCE = re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL)[1]
MODULES = {"ts": ts, "bits": ts.bits, "grids": ts.grids, "drawings": ts.drawings}


@pytest.fixture(scope="module")
def gomoku(tmp_path_factory):
    """Importing the example also checks the game."""
    folder = tmp_path_factory.mktemp("guide")
    (folder / "guides_gomoku.py").write_text(SOURCE)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        yield __import__("guides_gomoku").Gomoku
    del sys.modules["guides_gomoku"]


def winners(board):
    """Those who have five in a line, on rows of text."""
    lines = [
        {board[row + down * step][column + right * step] for step in range(5)}
        for row, column, (down, right) in product(range(9), range(9), ((0, 1), (1, 0), (1, 1), (1, -1)))
        if row + 4 * down < 9 and 0 <= column + 4 * right < 9
    ]
    return [symbol for symbol in "xo" if {symbol} in lines]


def test_the_guide_uses_public_names_and_mentions_every_function_of_bits():
    for node in ast.walk(ast.parse(SOURCE)):
        assert not isinstance(node, ast.ImportFrom) or node.module == "tangled_search"
        if isinstance(node, ast.Attribute) and (module := MODULES.get(getattr(node.value, "id", None))):
            assert node.attr in module.__all__
    assert set(bits.__all__) <= set(re.findall(r"\w+", GUIDE))


def test_its_games_end_with_the_first_line_of_five(gomoku):
    game, rng, results = gomoku(), np.random.default_rng(0), set()
    for _ in range(8):
        states, won = game.starts(1), []
        while not game.is_over(states)[0]:
            assert not won
            states = game.play(states, [rng.choice(np.flatnonzero(game.legal(states)[0]))])
            won = winners(game.format_state(states[0]).partition(":")[0].split("/"))
        assert game.could_end_in(states, *[np.array([("x" in won) - ("o" in won)])] * 2)[0]
        results.update(won)
    assert results == {"x", "o"}


def test_it_is_searched_and_drawn_in_a_report(gomoku, tmp_path):
    assert ts.duel("mcts:budget=200", "random", game=gomoku, games=4, out=tmp_path).wins == 4
    ts.write_report(tmp_path)
    assert '"shape":"square"' in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_an_object_does_not_claim_a_built_in_games_definition(gomoku):
    assert gomoku().definition is None


def test_a_board_may_not_be_wider_than_its_stride(gomoku):
    with pytest.raises(ts.InputError, match="columns must be from 1 to 8, not 9"):
        type("Narrow", (gomoku,), {"stride": 8})()


def test_every_colour_is_in_the_style_sheet():
    sheet = (Path(ts.__file__).parent / "report" / "assets" / "board.css").read_text(encoding="utf-8")
    assert [colour for colour in ts.drawings.COLOURS if f"\n.{colour} {{" not in sheet] == []


@ts.kernel
def read_bits(words, rank):
    wide, small = bits.load(words, bits.zero_128(), 0, 2), np.int32(rank)
    found = bits.count_bits(wide), bits.trailing_zeros(wide), bits.highest_bit(wide), bits.nth_bit(wide, rank)
    return found, bits.low_word(wide), bits.count_bits(small), (wide == wide & words[0], wide != wide >> 64 << 64)


@pytest.mark.parametrize("number", [0b1110, 2**127 + 2**64 + 2**70, 2**128 - 1, 2**64 + 2**63 + 1])
def test_bit_operations_agree_with_binary_digits_in_kernels_and_in_python(number):
    members = [index for index, digit in enumerate(reversed(f"{number:b}")) if digit == "1"]
    high, low = divmod(number, 2**64)
    expected = len(members), members[0], members[-1], members[2]
    assert read_bits(np.array([low, high], np.uint64), 2) == (expected, low, 1, (not high, bool(low)))
    assert (bits.count_bits(number), bits.trailing_zeros(number), bits.highest_bit(number)) == expected[:3]
    assert bits.low_word(number) == low


@ts.kernel
def clear_bit(words, index):
    bits.store(bits.load(words, bits.zero_128(), 0, 2) & ~(1 << index), words, 0, 2)


def test_a_negative_mask_keeps_the_high_words_as_in_python():
    clear_bit(words := np.array([7, 7], np.uint64), 1)
    assert words.tolist() == [5, 7]
