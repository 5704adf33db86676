"""Tangled states and moves as text. A *colouring* is uint8 [edges], with one colour code for each edge."""

import ast
import json
import re
from collections.abc import Mapping
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError, shorten
from tangled_search.tangled.game.board import Board

COLOUR_NAMES = ("uncoloured", "grey", "green", "purple")
SEATS = ("red", "blue")
UNCLAIMED = "-"

_DIGITS = "0123"
_LETTERS = "-.ZGPzgp"
_CODES = bytes.maketrans((_DIGITS + _LETTERS).encode(), bytes([0, 1, 2, 3, 0, 0, 1, 2, 3, 1, 2, 3]))
_LEGEND = "Use the digits 0 (uncoloured), 1 (grey), 2 (green) and 3 (purple), or else the letters . Z G and P."
_AS_TEXT = "Keep the column as text, or write the letters . Z G and P."
_EXPONENT = re.compile(r"[0-9][.,]?[0-9]*e\+?[0-9]+", re.I)
_WHOLE_FLOAT = re.compile(r"([0-9]{1,15})\.0+")
_MAX_LITERAL_LENGTH = 200_000


class ColouredBoard(NamedTuple):
    colouring: Array
    owners: tuple[int | None, int | None] = (None, None)  # Red's and blue's vertices, where the notation gives them.


def parse_position(board: Board, state: Any) -> ColouredBoard:
    """Read digits, letters, Rose's list or snowdrop's GameState. The last two may be text or Python objects."""
    if isinstance(state, Integral):
        state = str(state)
    if isinstance(state, str):
        text = state.strip().strip("'\"")
        if not text.startswith(("[", "(", "{")):
            return _from_text(board, text)
        state = _literal(text)
    if isinstance(state, Mapping):
        return _from_game_state(board, state)
    if isinstance(state, list | tuple | np.ndarray):
        return _from_list(board, list(state))
    raise InputError(f"{shorten(repr(state))} is not a state. {_LEGEND}")


def parse_colouring(board: Board, state: Any) -> Array:
    """Read a state of the game with fixed owners. A state that names other owners than the board's is refused."""
    colouring, owners = parse_position(board, state)
    for seat, given, vertex in zip(SEATS, owners, (board.red, board.blue), strict=True):
        if given not in (None, vertex):
            label = board.vertex_labels[given]
            raise InputError(
                f"The state gives {seat} the vertex {label}, but on {board.name} {seat} owns "
                f"{board.vertex_labels[vertex]}. Add {seat}={label} or vertices=free to the game's spec."
            )
    return colouring


def format_colouring(colouring: Array) -> str:
    return (colouring.astype(np.uint8) + ord("0")).tobytes().decode()


def _literal(text: str) -> Any:
    """Parse JSON, or a list or dict as Python or NumPy prints it."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        if re.fullmatch(r"\[[0-9\s]*\]", text):  # As NumPy prints it.
            return text[1:-1].split()
    try:
        return ast.literal_eval(text[:_MAX_LITERAL_LENGTH])
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise InputError(f"The state {shorten(text)!r} is not valid JSON.") from None


def _from_text(board: Board, text: str) -> ColouredBoard:
    if "/" in text:
        colours, *claims = (part.strip() for part in text.split("/"))
        if len(claims) != len(SEATS):
            raise InputError(f"The state {shorten(text)!r} should be COLOURS/RED/BLUE, with - for no vertex.")
        red, blue = (None if claim == UNCLAIMED else board.find_vertex(claim) for claim in claims)
        return ColouredBoard(_from_symbols(board, colours), (red, blue))
    if not text.isalnum() and not _EXPONENT.fullmatch(text):
        if whole := _WHOLE_FLOAT.fullmatch(text):
            text = whole[1]
        elif len(entries := re.split(r"\s*[,;]\s*|\s+", text)) > 1 and all(len(entry) == 1 for entry in entries):
            return _from_list(board, entries)
    return ColouredBoard(_from_symbols(board, text))


def _from_symbols(board: Board, text: str) -> Array:
    alphabet = _DIGITS if text[:1].isdigit() else _LETTERS
    if rest := text.lstrip(alphabet):
        if _EXPONENT.fullmatch(text):
            raise InputError(f"The state {shorten(text)!r} has lost digits to a spreadsheet's rounding. {_AS_TEXT}")
        place = len(text) - len(rest) + 1
        raise InputError(f"Unknown symbol {rest[0]!r} at place {place} of the state {shorten(text)!r}. {_LEGEND}")
    if len(text) != len(board.edges):
        message = f"The state {shorten(text)!r} has length {len(text)}, but {board.name} has {len(board.edges)} edges."
        if alphabet == _DIGITS and len(text) < len(board.edges) and (text[0] != "0" or text == "0"):
            message += f" Is it for another board, or has a spreadsheet dropped its leading zeros? {_AS_TEXT}"
        raise InputError(message)
    return np.frombuffer(text.encode().translate(_CODES), np.uint8)


def _from_list(board: Board, entries: list[Any]) -> ColouredBoard:
    """Rose's list has an entry for each vertex and then each edge. A list of the edges alone is accepted too."""
    edges = len(board.edges)
    if len(entries) not in (edges, board.vertices + edges):
        raise InputError(
            f"The list has {len(entries)} entries, but {board.name} needs {board.vertices + edges}: one for each of "
            f"its {board.vertices} vertices, then one for each of its {edges} edges."
        )
    symbols = [str(entry).removesuffix(".0") for entry in entries]
    owner_codes = symbols[:-edges]
    for place, symbol in enumerate(symbols):
        if place < len(owner_codes) and symbol not in ("0", "1", "2"):
            raise InputError(f"Entry {place + 1} is a vertex, so is 0, 1 (red) or 2 (blue), not {shorten(symbol)!r}.")
        if len(symbol) != 1:
            raise InputError(f"Unknown symbol {shorten(symbol)!r} at entry {place + 1} of the list. {_LEGEND}")
    for seat, code in zip(SEATS, "12", strict=True):
        if owner_codes.count(code) > 1:
            raise InputError(f"The list gives {seat} {owner_codes.count(code)} vertices, but a player owns one.")
    red, blue = (owner_codes.index(code) if code in owner_codes else None for code in "12")
    return ColouredBoard(_from_symbols(board, "".join(symbols[-edges:])), (red, blue))


def _from_game_state(board: Board, state: Mapping[str, Any]) -> ColouredBoard:
    """Only the edges and the owners are read, because published states count their turns in different ways."""
    triples = state.get("edges")
    if not isinstance(triples, list | tuple):
        raise InputError("A GameState needs the key 'edges', with a list of [vertex, vertex, colour].")
    if _whole(state.get("num_nodes", board.vertices)) != board.vertices:
        nodes = shorten(repr(state["num_nodes"]))
        raise InputError(f"The GameState's num_nodes is {nodes}, but {board.name} has {board.vertices} vertices.")
    colours: dict[tuple[int, int], int | None] = dict.fromkeys(board.edges)
    for triple in triples:
        numbers = (
            [number for number in map(_whole, triple) if number is not None] if isinstance(triple, list | tuple) else []
        )
        if len(numbers) != 3 or len(triple) != 3:
            raise InputError(f"In a GameState an edge is [vertex, vertex, colour], not {shorten(repr(triple))}.")
        edge, colour = (min(numbers[:2]), max(numbers[:2])), numbers[2]
        if edge not in colours:
            raise InputError(f"The GameState has the edge {list(edge)}, which {board.name} lacks.")
        if colours[edge] is not None:
            raise InputError(f"The GameState repeats the edge {list(edge)}.")
        if colour not in range(len(COLOUR_NAMES)):
            raise InputError(f"The GameState gives the edge {list(edge)} the colour {colour}. Colours are 0 to 3.")
        colours[edge] = colour
    if missing := [edge for edge in colours if colours[edge] is None]:
        raise InputError(f"The GameState lacks the edge {list(missing[0])} of {board.name}.")
    red, blue = (_owner(board, state, key) for key in ("player1_node", "player2_node"))
    return ColouredBoard(np.array(list(colours.values()), np.uint8), (red, blue))


def _owner(board: Board, state: Mapping[str, Any], key: str) -> int | None:
    vertex = -1 if state.get(key) is None else _whole(state[key])
    if vertex is None or not -1 <= vertex < board.vertices:
        raise InputError(f"The GameState's {key} is {shorten(repr(state[key]))}, not a vertex of {board.name}.")
    return None if vertex == -1 else vertex


def _whole(value: object) -> int | None:
    """A small whole number, which a round trip through a table may have turned into a float or text."""
    match = re.fullmatch(r"(-?[0-9]{1,9})(?:\.0+)?", str(value))
    return int(match[1]) if match else None
