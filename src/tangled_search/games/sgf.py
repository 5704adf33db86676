"""Games in the Smart Game Format. sgfmill handles the syntax, and this module interprets the properties."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sgfmill import sgf_grammar

from tangled_search.core.errors import InputError, shorten
from tangled_search.core.progress import notice
from tangled_search.games.base import PASS_NAME, SWAP_NAME, Game
from tangled_search.games.lines import positions_along

_HEX = 11
_COLOURS = "BW"
_SWAPS = ("swap", "swap-pieces", "swap-sides")
_ENDINGS = ("resign", "forfeit")


def is_sgf(text: str) -> bool:
    return re.match(r"\s*\(\s*;", text) is not None


def split_games(text: str) -> list[str]:
    """Each game of a collection, as a text of its own."""
    return [sgf_grammar.serialise_game_tree(tree, None).decode() for tree in _trees(text)]


def read_line(game: Game, text: str) -> list[int]:
    """The moves on the main line of one game."""
    if game.dialects.sgf is None or game.grid is None:
        raise InputError(f"SGF has no form for {game.label}. Only hex and othello can be read from SGF.")
    tree, *others = _trees(text)
    if others:
        raise InputError(f"The SGF holds {len(others) + 1:,} games, where one state is wanted.")
    main_line = sgf_grammar.main_sequence_iter(tree)
    nodes = [{key: values[0].decode().strip().lower() for key, values in node.items()} for node in main_line]
    if (kind := nodes[0].get("GM", "")).isdecimal() and kind != str(game.dialects.sgf):
        raise InputError(f"The SGF is of another game, GM[{shorten(kind)}]. {game.label} is GM[{game.dialects.sgf}].")
    if set((size := nodes[0].get("SZ", str(game.grid.rows))).split(":")) != {str(game.grid.rows)}:
        raise InputError(f"The SGF is of size {shorten(size)}, unlike {game.label}. Give the game that size.")
    turns = [(_COLOURS.index(key), word) for node in nodes for key, word in node.items() if key in ("B", "W")]
    turns = turns[:-1] if turns and turns[-1][1] in _ENDINGS else turns
    if game.dialects.sgf == _HEX:
        turns = list(_hex_turns(turns, has_swap=SWAP_NAME in game.move_numbers))
    _require_usual_start(game, tree)
    line = game.checked_line([_cell(word) or PASS_NAME for _, word in turns], "the SGF")
    movers = game.movers(positions_along(game, line)).tolist()
    placed = [mover for mover, move in zip(movers, line, strict=False) if move != game.pass_move]
    if placed != [colour for colour, word in turns if _cell(word)]:
        raise InputError("In the SGF, a side moves out of turn.")
    return line


def format_game(game: Game, line: Sequence[int], properties: Mapping[str, str], *, resigned: bool) -> bytes:
    """Hex is written as HexGui does, and Othello with two letters for a cell, as the standard has it."""
    assert game.grid is not None
    is_hex = game.dialects.sgf == _HEX
    words = ["" if move == game.pass_move else game.dialects.gtp_move(game.move_names[move]) for move in line]
    words = (
        [*words, *["resign"] * resigned] if is_hex else [word and word[0] + chr(96 + int(word[1:])) for word in words]
    )
    root = {"FF": "4", "CA": "UTF-8", "GM": str(game.dialects.sgf), "SZ": str(game.grid.rows), **properties}
    movers = game.movers(positions_along(game, line)).tolist()
    tree = sgf_grammar.Coarse_game_tree()
    tree.sequence = [
        {key: [sgf_grammar.escape_text(value.encode(errors="replace"))] for key, value in node.items()}
        for node in [root, *({_COLOURS[mover]: word} for mover, word in zip(movers, words, strict=False))]
    ]
    return sgf_grammar.serialise_game_tree(tree, None)


def _trees(text: str) -> list[Any]:
    try:
        return sgf_grammar.parse_sgf_collection(text.encode(errors="replace"))
    except ValueError as error:
        raise InputError(f"This is not valid SGF: {error}.") from None


def _require_usual_start(game: Game, tree: Any) -> None:
    """Refuse added stones, unless they only spell out the usual first position, as some programs do."""
    root, *later = sgf_grammar.main_sequence_iter(tree)
    added = {key: sorted(_cell(value.decode().lower()) for value in root.get(key, ())) for key in ("AB", "AW", "AE")}
    rows = game.format_state(game.start()).partition(":")[0].split("/")
    board = {f"{chr(97 + x)}{y}": symbol for y, row in enumerate(rows, 1) for x, symbol in enumerate(row)}
    usual = {key: sorted(cell for cell in board if board[cell] == own) for key, own in zip(added, "xo-", strict=True)}
    if (any(added.values()) and added != usual) or any(node.keys() & added.keys() for node in later):
        raise InputError(
            "The SGF sets stones up, with AB, AW or AE. Only moves are read, so give that board as a state."
        )


def _cell(word: str) -> str:
    """A cell as a letter and a number, which SGF may give as two letters. A pass becomes the empty string."""
    if word in (PASS_NAME, "tt"):
        return ""
    return f"{word[0]}{ord(word[1]) - 96}" if re.fullmatch("[a-z]{2}", word) else word


def _hex_turns(turns: list[tuple[int, str]], *, has_swap: bool) -> Iterator[tuple[int, str]]:
    """Translate Hex moves into a game in which black starts, and a swap hands over the stone or does not occur.

    Little Golem calls the first player W. SGF has two kinds of swap: handing over the stone, and exchanging sides. They
    are equivalent once the board is mirrored and the colours are exchanged. Old versions of HexGui write swap-pieces
    for both, so the kind is inferred from who moves next.
    """
    if turns and turns[0][0] and re.fullmatch("[a-z]{2}", turns[0][1]):
        turns = [(1 - colour, word) for colour, word in turns]
    mirrored = [bool(turns and turns[0][0])] * len(turns)
    if turns[1:] and turns[1][1] in _SWAPS:
        handed_over = turns[2][0] == turns[0][0] if turns[2:] else turns[1][1] != "swap-sides"
        turns = [turns[0], *[(1, SWAP_NAME)] * has_swap, *turns[2:]]
        mirrored = [mirrored[0], *[False] * has_swap, *[mirrored[0] != (handed_over != has_swap)] * (len(mirrored) - 2)]
    if any(mirrored):
        notice("An SGF game is read as an equivalent one, with the board mirrored and the colours exchanged.")
    for (colour, word), turned in zip(turns, mirrored, strict=True):
        if turned and (cell := re.fullmatch("([a-z])([0-9]{1,2})", _cell(word))):
            colour, word = 1 - colour, f"{chr(96 + int(cell[2]))}{ord(cell[1]) - 96}"
        yield colour, word
