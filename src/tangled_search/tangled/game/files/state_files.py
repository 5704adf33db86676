"""Files of states: one to a line, a column of a table, JSON, or JSON lines."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from tangled_search.core.errors import InputError, shorten
from tangled_search.core.progress import notice
from tangled_search.core.storage.delimited import Row, Sheet, is_number
from tangled_search.core.storage.files import read_text
from tangled_search.games.notation import MAX_STATE_FILE_BYTES
from tangled_search.tangled.game.board import Board
from tangled_search.tangled.game.notation import parse_position

STATE_HEADINGS = ("state", "states", "gamestate", "colouring", "coloring", "position", "board")

_JSON_LINE = re.compile(r'^[ \t]*(?:\{|\[[ \t]*(?:[0-9\["{\]]|$))', re.M)
_BETWEEN_VALUES = re.compile(r"(?:[\s,]|(?:#|//|```).*)*+")
_EDGE_HEADING = re.compile(r"[0-9]+(-[0-9]+)+")  # Or a date.


def states_in_file(board: Board, path: Path) -> Iterator[tuple[str, Any]]:
    """Each state's place, for messages, and the state as `parse_position` takes it."""
    text = read_text(path, MAX_STATE_FILE_BYTES)
    if _JSON_LINE.search(text):
        return _json_states(board, text, path)
    return _sheet_states(board, Sheet(text, str(path)))


def find_states(board: Board, sheet: Sheet) -> tuple[Row | None, int | None, Iterator[Row]]:
    """The header, the column of states if one can be identified, and the rows of data."""

    def is_header(row: Row) -> bool:
        """A title may hold the word "state" too, but has no states under it."""
        column = sheet.column(row, *STATE_HEADINGS)
        below = [other for other in sheet.top if other.line > row.line]
        return column is not None and (not below or any(_resembles_state(board, each.cell(column)) for each in below))

    def is_data(row: Row) -> bool:
        return any(_is_state(board, cell) for cell in row.cells)

    def is_title(row: Row) -> bool:
        like_data = len(row.cells) == len(sheet.top[-1].cells) and any(map(is_number, row.cells)) and bool(row.cells[0])
        return not (like_data or _resembles_state(board, row.cells[0]) or row is sheet.top[-1])

    header, rows = sheet.split(is_header, is_data, is_title)
    if (first := next(rows, None)) is None:
        return header, None, rows
    column = sheet.column(header, *STATE_HEADINGS)
    if column is None:
        column = next((place for place, cell in enumerate(first.cells) if _is_state(board, cell)), None)
    return header, column, chain([first], rows)


def _sheet_states(board: Board, sheet: Sheet) -> Iterator[tuple[str, Any]]:
    header, column, rows = find_states(board, sheet)
    is_named = sheet.column(header, *STATE_HEADINGS) is not None
    for row in rows:
        if len(row.cells) > 1 and column is None and all(len(cell) == 1 for cell in row.cells):
            _require_edge_order(board, sheet, header)
            yield f"line {row.line}", row.cells
        elif not is_named and row.cells[1:] and sum(_is_state(board, cell) for cell in row.cells) > 1:
            raise sheet.error(row, "there are several states. Give one to a line, or head their column 'state'.")
        else:
            yield f"line {row.line}", row.cell(column or 0)


def _require_edge_order(board: Board, sheet: Sheet, header: Row | None) -> None:
    if header is not None and "-" in header.cells[-1] and tuple(header.cells[-len(board.edges) :]) != board.edge_labels:
        raise sheet.error(header, f"the columns must be the edges in order, from {board.edge_labels[0]}.")


def _json_states(board: Board, text: str, path: Path) -> Iterator[tuple[str, Any]]:
    """JSON values one after another. A line that is not JSON is a state in another notation, or a title."""
    decoder, position, line, started = json.JSONDecoder(), 0, 1, False
    while True:
        gap = _BETWEEN_VALUES.match(text, position)
        assert gap is not None
        start = gap.end()
        if start == len(text):
            return
        line += text.count("\n", position, start)
        position = text.find("\n", start) % (len(text) + 1)
        value: Any = re.sub(r"\s#.*", "", text[start:position]).strip(", ")
        bracketed = text[start] in "[{"
        # A Python literal has no double quotes. Decoding it would fail, at a cost that grows with the file.
        if bracketed and not value.startswith("{'"):
            try:
                value, position = decoder.raw_decode(text, start)
            except (ValueError, RecursionError) as error:
                if not _is_state(board, value) and not value.endswith(("]", "}")):
                    raise InputError(f"{path} is not valid JSON: {error}.") from None
        if not (started or bracketed or _resembles_state(board, value)):
            notice(f"In {path}, {shorten(value)!r} is taken for a title.")
        else:
            started = True
            states = _unpack(board, value)
            for number, state in enumerate(states, 1):
                yield (f"line {line}, state {number}" if len(states) > 1 else f"line {line}"), state
        line += text.count("\n", start, position)


def _unpack(board: Board, value: Any) -> list[Any]:
    """One state, or a list of them, or what `score --json` prints."""
    if isinstance(value, dict):
        value = next((value[key] for key in ("states", "results") if isinstance(value.get(key), list)), [value])
    if not isinstance(value, list) or (value and not any(_is_whole_state(board, entry) for entry in value)):
        return [value]
    return [
        next((entry[key] for key in ("state", "game_state") if key in entry), entry)
        if isinstance(entry, dict)
        else entry
        for entry in value
    ]


def _is_whole_state(board: Board, entry: Any) -> bool:
    """Whether a list's entry is a whole state, rather than one number of Rose's list."""
    if isinstance(entry, int):
        return len(str(entry)) == len(board.edges) > 1
    return isinstance(entry, list | dict) or (isinstance(entry, str) and len(entry) >= min(2, len(board.edges)))


def _is_state(board: Board, text: str) -> bool:
    try:
        parse_position(board, text)
    except InputError:
        return False
    return True


def _resembles_state(board: Board, text: str) -> bool:
    """True of a mistyped state too, which must be reported rather than skipped as a title."""
    colours = text.partition("/")[0].upper()
    if _EDGE_HEADING.fullmatch(text):
        return False
    symbols = sum(symbol in "0123456789.-ZGP" for symbol in colours)
    return text.startswith(("[", "{")) or 2 * symbols + (len(colours) == len(board.edges)) > len(colours)
