"""What the properties of a game in SGF or GGF mean, and writing SGF."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, product
from typing import NamedTuple

from sgfmill import sgf_grammar

from tangled_search.core.errors import InputError, shorten
from tangled_search.core.progress import notice
from tangled_search.games.base import PASS_NAME, SWAP_NAME, Game
from tangled_search.games.openings import positions_along
from tangled_search.games.sgf_syntax import PLAY_KEYS, STONE_KEYS, Node, main_line

Step = tuple[str, str]  # A property and one value: a move, a stone, or the player to move.

_OTHELLO, _HEX = 2, 11
_NAMES = {_OTHELLO: ("othello", "reversi"), _HEX: ("hex",)}
_DEFAULT_SIZES = {_OTHELLO: "8", _HEX: "11"}
_COLOURS = ("B", "W")
_OTHER_COLOUR = str.maketrans("BW", "WB")
_SWAPS = ("swap", "swap-pieces", "swap-sides")
_ENDINGS = ("resign", "forfeit")
# Little Golem writes no GM, and names the game only at the start of the event.
_GOLEM_EVENT = re.compile(r"(hex|havannah|reversi|breakthrough|amazons|twixt|connect6|gomoku|go)[0-9]*\.")
_REMEDY = "Write its moves as a list, with the cells named as in {}."


@dataclass
class Stage:
    """Changes to the board, and the moves that follow them."""

    stones: dict[tuple[int, int], int] = field(default_factory=dict)  # By row and column: an index of STONE_KEYS.
    side: int | None = None  # The side to move once the stones are laid, if the record says.
    turns: list[tuple[int, str]] = field(default_factory=list)  # Each mover, with the move.


class Record(NamedTuple):
    stages: list[Stage]
    mirrored: bool  # Whether its last position has the board mirrored and the colours exchanged.


def read_record(game: Game, text: str) -> Record:
    """The main line of one game."""
    nodes = main_line(text)
    header = {key: values[0].decode().strip().lower() for node in nodes[::-1] for key, values in node.items()}
    size = _checked_size(game, header)
    steps = [step for node in nodes if node.keys() & PLAY_KEYS for step in _steps(node, size, node is nodes[0])]
    moves = [index for index, (key, _) in enumerate(steps) if key in _COLOURS]
    if moves and steps[moves[-1]][1] in _ENDINGS:
        del steps[moves[-1]]
    mirrored = False
    if game.dialects.sgf == _HEX:
        steps, mirrored = _hex_steps(steps, header.get("AP", ""), has_swap=SWAP_NAME in game.move_numbers)
    stages = [Stage()]
    for key, word in steps:
        if key in _COLOURS:
            stages[-1].turns.append((_COLOURS.index(key), word if game.read_move(word) is not None else _cell(word)))
            continue
        if stages[-1].turns:
            stages.append(Stage())
        if key == "PL":
            stages[-1].side = _COLOURS.index(word)
        else:
            stages[-1].stones[_point(word, size)] = STONE_KEYS.index(key)
    return Record(stages, mirrored)


def format_game(game: Game, line: Sequence[int], properties: Mapping[str, str], *, resigned: bool) -> bytes:
    """Hex is written as HexGui does, and Othello with two letters for a cell, as the standard has it."""
    assert game.grid is not None
    is_hex = game.dialects.sgf == _HEX
    words = ["" if move == game.pass_move else game.dialects.gtp_move(game.move_names[move]) for move in line]
    if not is_hex:
        words = [word and word[0] + chr(96 + int(word[1:])) for word in words]
    elif resigned:
        words.append("resign")
    root = {"FF": "4", "CA": "UTF-8", "GM": str(game.dialects.sgf), "SZ": str(game.grid.rows), **properties}
    movers = game.movers(positions_along(game, line)).tolist()
    tree = sgf_grammar.Coarse_game_tree()
    tree.sequence = [
        {key: [sgf_grammar.escape_text(value.encode(errors="replace"))] for key, value in node.items()}
        for node in [root, *({_COLOURS[mover]: word} for mover, word in zip(movers, words, strict=False))]
    ]
    return sgf_grammar.serialise_game_tree(tree, None)


def _checked_size(game: Game, header: Mapping[str, str]) -> int:
    """Refuse a record of another game, rule or size. `header` has the first value of each property."""
    number, kind, remedy = game.dialects.sgf, header.get("GM", ""), _REMEDY.format(game.label)
    if header.get("B", "").isdecimal():
        raise InputError(f"The SGF has action numbers for moves, as MiniZero writes, and those are not read. {remedy}")
    golem = None if kind else _GOLEM_EVENT.match(header.get("EV", ""))
    if golem and golem[1] not in _NAMES.get(number or 0, ()):
        raise InputError(f"Little Golem's SGF of {golem[1]} cannot be read as {game.label}. {remedy}")
    if number is None or game.grid is None:
        raise InputError(f"SGF has no form for {game.label}, and nor has GGF: they give hex and othello. {remedy}")
    if kind not in ("", str(number), *_NAMES[number]) or (number == _HEX and "BO" in header):
        raise InputError(f"The record is of another game, GM[{shorten(kind)}]. {game.label} is GM[{number}].")
    size = header.get("SZ", _DEFAULT_SIZES[number])
    if number == _OTHELLO:
        rules = header.get("TY", "")  # Such as s8r20: the board's type among letters for the rules.
        size = next(iter(re.findall("[1-9][0-9]*", f"{header.get('BO', '')} {rules}")), size)
        if size == "88" or "a" in rules:
            variant = "anti-Othello, where fewer discs win" if "a" in rules else "the octagonal board, type 88"
            raise InputError(f"The GGF is of {variant}, unlike {game.label}. Leave that game out.")
        if "k" in rules:
            notice("The komi of a GGF game is not counted.")
    if set(size.split(":")) != {str(game.grid.rows)}:
        found = "is of size" if header.keys() & {"SZ", "BO", "TY"} else "has no SZ, so it is of size"
        raise InputError(f"The record {found} {shorten(size)}, unlike {game.label}. Give the game that size.")
    return game.grid.rows


def _steps(node: Node, size: int, is_root: bool) -> Iterator[Step]:
    """Stones come before the node's move. So does PL, unless it is written after the move, as HexGui does."""
    words = {key: [value.decode().strip().lower() for value in node[key]] for key in node if key in PLAY_KEYS}
    if "BO" in words:
        if not re.fullmatch(rf"[-*xo]{{{size**2}}}[*xo]", cells := re.sub(r"^[0-9]+|\s", "", words["BO"][0])):
            raise InputError(f"The GGF's board, BO, should have {size**2} cells of *, O or -, and then the mover.")
        *keys, mover = ({"o": "AW", "-": "AE"}.get(symbol, "AB") for symbol in cells)
        yield from ((key, _name(*divmod(cell, size))) for cell, key in enumerate(keys))
        yield "PL", mover[1]
    stones = [(key, cell) for key in STONE_KEYS for word in words.get(key, ()) if word for cell in _cells(word, size)]
    if len({cell for _, cell in stones}) < len(set(stones)):
        raise InputError("The SGF sets one cell up in two ways at once.")
    yield from stones
    for key in ("PL", *_COLOURS) if is_root or stones else words:
        if key == "PL" and key in words:
            if (side := {"b": "B", "1": "B", "w": "W", "2": "W"}.get(words[key][0][:1])) is None:
                raise InputError(f"In the SGF, PL[{shorten(words[key][0])}] should be PL[B] or PL[W].")
            yield key, side
        elif key in _COLOURS and key in words:
            yield key, re.sub(r"\s*/(?![a-z][0-9]).*", "", words[key][0])  # GGF adds an evaluation and a time.


def _cells(word: str, size: int) -> list[str]:
    """One cell, or the rectangle between two corners, as in aa:bc."""
    rows, columns = zip(*(_point(corner, size) for corner in word.split(":", 1)), strict=True)
    return [_name(*point) for point in product(*(range(min(axis), max(axis) + 1) for axis in (rows, columns)))]


def _point(word: str, size: int) -> tuple[int, int]:
    found = re.fullmatch("([a-z])([1-9][0-9]?)", _cell(word))
    if found is None or max(point := (int(found[2]) - 1, ord(found[1]) - ord("a"))) >= size:
        raise InputError(f"The SGF sets up {shorten(word)!r}, which is not a cell of its board.")
    return point


def _name(row: int, column: int) -> str:
    return f"{chr(ord('a') + column)}{row + 1}"


def _cell(word: str) -> str:
    """A cell as a letter and a number, which SGF may give as two letters."""
    if word in ("", "tt"):
        return PASS_NAME
    return f"{word[0]}{ord(word[1]) - 96}" if re.fullmatch("[a-z]{2}", word) else word


def _hex_steps(steps: list[Step], program: str, *, has_swap: bool) -> tuple[list[Step], bool]:
    """Translate Hex moves into a game in which black starts, and a swap hands over the stone or does not occur.

    Little Golem calls the first player W. SGF has two kinds of swap: handing over the stone, and exchanging sides. They
    are equivalent once the board is mirrored and the colours are exchanged. Up to version 0.9, HexGui writes
    swap-pieces for both, as benzene does, so the kind is inferred from who moves next.
    """
    steps = [step for index, step in enumerate(steps) if not _is_implied(steps, index)]
    if steps and steps[0][0] == "W" and re.fullmatch("[a-z]{2}", steps[0][1]):
        steps = list(map(_recoloured, steps))
    keys = [key for key, _ in steps]
    swapped = bool(steps[1:]) and keys[0] in _COLOURS and steps[1][1] in _SWAPS
    mirrored = keys[:1] == ["W"] and (swapped or keys == (["W", "B"] * len(keys))[: len(keys)])
    first, rest = list(map(_mirrored, steps[:1])) if mirrored else steps[:1], steps[1 + swapped :]
    if swapped:
        by_name = steps[1][1] != "swap-sides" and not re.match(r"hexgui:0\.[0-9]\b", program)
        handed_over = keys[2] == keys[0] if rest and keys[2] in _COLOURS else by_name
        if has_swap:
            first.append(("W", SWAP_NAME))
        mirrored ^= handed_over != has_swap
    if mirrored:
        notice("An SGF game is read as an equivalent one, with the board mirrored and the colours exchanged.")
    steps = first + (list(map(_mirrored, rest)) if mirrored else rest)
    steps = [("PL", key.translate(_OTHER_COLOUR)) if word == PASS_NAME else (key, word) for key, word in steps]
    result = [("PL", "W"), steps[0]] if steps and steps[0][0] == "W" else steps[:1]
    for (last_key, last_word), (key, word) in pairwise(steps):
        # HexGui's users lay problems out with moves of either colour. Elsewhere, that is a sign of a lost move.
        barred = last_word.translate(_OTHER_COLOUR) if last_key == "PL" else last_key
        if key in _COLOURS and key == barred and program.startswith("hexgui"):
            notice("In an SGF game from HexGui, a side moves out of turn, so its stones are read as set up.")
            result.append(("PL", key))
        result.append((key, word))
    return result, mirrored


def _is_implied(steps: list[Step], index: int) -> bool:
    """Whether a step is a PL that only names the next mover, who is not moving twice."""
    (key, side), (last_key, last_word) = steps[index], steps[index - 1] if index else ("", "")
    is_next = key == "PL" and [each for each, _ in steps[index + 1 : index + 2]] == [side]
    return is_next and (last_key in ("", side.translate(_OTHER_COLOUR)) or last_word in _SWAPS)


def _recoloured(step: Step) -> Step:
    return step[0].translate(_OTHER_COLOUR), step[1].translate(_OTHER_COLOUR)


def _mirrored(step: Step) -> Step:
    key, word = _recoloured(step)
    cell = re.fullmatch("([a-z])([0-9]{1,2})", _cell(word))
    return key, _name(ord(cell[1]) - ord("a"), int(cell[2]) - 1) if cell else word
