"""Dividing SGF and GGF into games and lines. sgfmill parses a game, but passes over damage, which is caught here."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from sgfmill import sgf_grammar

from tangled_search.core.errors import InputError, shorten
from tangled_search.core.progress import notice
from tangled_search.games.notation import placed_lines

Node = dict[str, list[bytes]]
STONE_KEYS = ("AB", "AW", "AE")
PLAY_KEYS = frozenset(("B", "W", "PL", "BO", *STONE_KEYS))
_ROOT_KEYS = frozenset(("FF", "GM", "SZ"))
_READ_KEYS = PLAY_KEYS | _ROOT_KEYS | {"AP", "EV", "TY"}
_MAX_FAULTS = 5  # The most that one message names.
_MAX_LINE_BYTES = 20_000

_START = r"\(\s*(?:;|[A-Z]+\[)"  # A game that lacks its first semicolon counts, so that it can be named.
_FIRST_GAME = re.compile(rf"(?:\s|#.*)*+(?:[0-9]+ +)?{_START}")  # GGS's archives put a count before each game.
_COMMENT_OR_GAME = re.compile(rf"^[ \t]*#.*|({_START})", re.M)
_VALUE_OR_BRACKET = re.compile(r"\[(?:[^\\\]]|\\.)*+\]?|[()]", re.S)
_BOARD = r"[-.xo*]{3}/[-.xo*]{3}|[-.xo*]{8}(?:[x*]o|o[x*]|xx|oo)[-.xo*]{8}"
_STRAY_PLAY = re.compile(rf"[a-z]\[|\($|\b(?:[a-s][0-9]{{1,2}})+\b|{_BOARD}", re.I)
_SWALLOWED_PROPERTY = re.compile(rb"(?<![A-Z])(?:[BW]|A[BWE]|PL|BO|GM|SZ|TY)\[[^\[\]]*\Z")
_GGF = re.compile(r"GM\[(?i:othello|reversi)\]|(?<![A-Z])BO\[[0-9]+\s")
# Programs name a standard encoding, and then write Microsoft's extension of it.
_SUPERSETS = {"shift_jis": "cp932", "gb2312": "gb18030", "gbk": "gb18030", "big5": "cp950", "euc_kr": "cp949"}
_ALIASES = {"windows-31j": "cp932", "x-sjis": "cp932", "windows-874": "cp874"}  # Names that Python lacks.


def is_sgf(text: str) -> bool:
    return _FIRST_GAME.match(text) is not None


def as_utf8(content: bytes) -> bytes:
    """Recode each game from the encoding that its CA names, where half of a character may look like ] or \\."""
    if b"\0" in content or len(parts := re.split(rb"(?=\(\s*;)", content)) == 1:
        return content
    name, recoded = "latin-1", []
    for part in parts:
        if named := re.search(rb"(?<![A-Z])CA\s*\[\s*([!-Z^-~]+)\s*\]", part):
            name = named[1].decode()
        elif re.search(rb"(?<![A-Z])(?:FF|GM|SZ)\[", part):  # A new game, since a variation has none of these.
            name = "latin-1"
        recoded.append(_recoded(part, name))
    return b"".join(recoded)


def _recoded(part: bytes, name: str) -> bytes:
    with suppress(UnicodeDecodeError):
        if b"\x1b" not in part:  # ISO-2022-JP is made of ASCII and escapes.
            return part.decode().encode()  # An editor that saves a file as UTF-8 leaves its CA as it was.
    with suppress(LookupError, ValueError):
        encoding = codecs.lookup(_ALIASES.get(name.lower(), name)).name
        if b"(;B[])".decode(encoding) == "(;B[])":
            return part.decode(_SUPERSETS.get(encoding, encoding), "replace").encode()
    raise InputError(f"Its encoding, CA[{shorten(name)}], cannot be read. Save the file as UTF-8.")


def split_games(text: str) -> Iterator[str]:
    """Each game of a collection, as a text of its own. One damaged game makes the whole an error."""
    return (each for each, _ in _checked_games(text))


def main_line(text: str) -> list[Node]:
    if (tree := _only_tree(text)).children:
        notice("Of an SGF game with variations, only the main line is read. As openings, all its lines are.")
    return list(sgf_grammar.main_sequence_iter(tree))


def every_line(text: str) -> Iterator[str]:
    """Each line from the root of a game to a leaf, as a game of its own with only the properties that are read."""
    waiting = [(b"", _only_tree(text))]
    while waiting:
        line, tree = waiting.pop()
        line += b"".join(
            b";" + b"".join(b"%s[%s]" % (key.encode(), b"][".join(node[key])) for key in node if key in _READ_KEYS)
            for node in tree.sequence
        )
        if tree.children and len(line) > _MAX_LINE_BYTES:
            raise InputError(f"A line of the tree branches after more than the limit of {_MAX_LINE_BYTES:,} bytes.")
        waiting += [(line, child) for child in reversed(tree.children)]
        if not tree.children:
            yield f"({line.decode()})"


def _only_tree(text: str) -> Any:
    (_, tree), *others = _checked_games(text)
    if others:
        raise InputError(f"The SGF holds {len(others) + 1:,} games, where one state is wanted.")
    return tree


def _checked_games(text: str) -> Iterator[tuple[str, Any]]:
    faults, number, remarks = [], 0, []
    for is_game, piece in _pieces(text):
        number += is_game
        try:
            if is_game:
                yield piece, _tree(piece)
                continue
            stray = " ".join(line for _, line in placed_lines(piece))
            if _STRAY_PLAY.search(stray):
                raise ValueError(f"{shorten(stray)!r} is outside any game")
            if any(map(str.isalpha, stray)):
                remarks.append(stray)
        except ValueError as error:
            place = f"In game {number}" if is_game else f"After game {number}" if number else "At the start"
            faults.append(f"{place}, {error}.")
        if len(faults) > _MAX_FAULTS:
            faults[-1] = "There are more faults."
            break
    if faults or not number:
        raise InputError(f"This is not valid SGF or GGF. {' '.join(faults) or 'It has no game.'}")
    if remarks:
        notice(f"Text outside the games is skipped: {shorten(' '.join(remarks))!r}.")


def _pieces(text: str) -> Iterator[tuple[bool, str]]:
    """The games, each marked True, and the texts round them."""
    end = 0
    while start := next((found for found in _COMMENT_OR_GAME.finditer(text, end) if found[1]), None):
        yield False, text[end : start.start()]
        depth, end = 0, len(text)
        for mark in _VALUE_OR_BRACKET.finditer(text, start.start()):
            if not (depth := depth + (mark[0] == "(") - (mark[0] == ")")):
                end = mark.end()
                break
        yield True, text[start.start() : end]
    yield False, text[end:]


def _tree(text: str) -> Any:
    """Parse one game, or raise a ValueError that says how it is damaged."""
    if not re.match(r"\(\s*;", text):
        raise ValueError("the ; after the first ( is missing")
    if _GGF.search(text):  # GGF has all its moves in one node.
        text = re.sub(r"(?<=\])\s*(?=[BW]\[)", ";", text)
    content = text.encode(errors="replace")
    tokens, end = sgf_grammar.tokenise(content)
    if rest := content[end:].decode(errors="replace").strip():
        raise ValueError(f"nothing can be read from {shorten(rest)!r}")
    if tokens.count(("D", b"(")) != tokens.count(("D", b")")):
        raise ValueError("a ( or a [ is never closed")
    trees, begun = [sgf_grammar.parse_sgf_game(content)], False
    for tree in trees:
        trees += tree.children
        for node in tree.sequence:
            _check_node(node)
            if begun and node.keys() & _ROOT_KEYS:
                raise ValueError("the next game begins before a ) has closed this one")
            begun |= bool(node.keys() & PLAY_KEYS)
        begun = True
    return trees[0]


def _check_node(node: Node) -> None:
    for key, values in node.items():
        shown = f"{key}[{b']['.join(values).decode()}]"
        if not key:
            raise ValueError(f"the name before {shorten(shown)!r} is not in capitals")
        if key in ("B", "W", "PL", "BO") and len(values) > 1:
            raise ValueError(f"{shorten(shown)!r} has {len(values)} values, where one belongs")
        if any(map(_SWALLOWED_PROPERTY.search, values)):
            raise ValueError(f"{shorten(shown)!r} runs on, so it lacks a ] or CA does not name its encoding")
    if "B" in node and "W" in node:
        raise ValueError(f"a ; is missing between B[{shorten(node['B'][0].decode())}] and the move of W beside it")
