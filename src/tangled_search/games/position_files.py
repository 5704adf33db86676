"""Users' files of positions: states, openings, and suites with known best moves."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import dropwhile, islice, takewhile
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError, shorten
from tangled_search.core.storage.delimited import MAX_TITLE_ROWS, Row, Sheet, content_lines, heading, notice_titles
from tangled_search.core.storage.files import decode_text, read_bytes
from tangled_search.games.base import Game, Setup
from tangled_search.games.notation import COMMENT, MAX_STATE_FILE_BYTES, parse_setup, placed_lines
from tangled_search.games.openings import NO_MOVE, line_to
from tangled_search.games.sgf import read_record
from tangled_search.games.sgf_syntax import as_utf8, every_line, is_sgf, split_games

Entry = TypeVar("Entry")
Placed = Iterable[tuple[str, Any]]  # Each text after its place for messages, such as "line 3".

MAX_OPENINGS = 100_000
RECORD_SUFFIXES = (".sgf", ".hsgf", ".ggf")
_STATE_HEADINGS = ("state", "position", "opening", "moves")
_BEST_HEADINGS = ("best", "bestmoves", "bestmove")
_OBF_SCORE = re.compile(r"\s*(\w+)\s*:\s*([-+]?[0-9]{1,4})\s*")


class SuitePosition(NamedTuple):
    setup: Setup
    best: list[int]
    scores: dict[int, int]  # The mover's exact score after each move, where the file gives it.


def read_setups(game: Game, path: Path, limit: int) -> list[Setup]:
    return _parse_each(path, _texts(game, path, _STATE_HEADINGS), lambda text: parse_setup(game, text), limit)


def read_openings(game: Game, path: Path) -> Array:
    """The moves of each opening in a file: int32 [openings, plies], padded with NO_MOVE."""

    def parse(text: Any) -> list[int]:
        state, line = parse_setup(game, text.strip('"') if isinstance(text, str) else text)
        if game.is_over(state[None])[0]:
            raise InputError("The game is already over, so this cannot be an opening.")
        return line_to(game, state) if line is None else line

    texts = (
        entry for entry in _texts(game, path, ("moves", *_STATE_HEADINGS)) if str(entry[1]).strip(",; ") or not entry[1]
    )
    lines = _parse_each(path, _with_every_line(path, texts), parse, MAX_OPENINGS)
    if not lines:
        raise InputError(f"{path} holds no openings.")
    longest = max(map(len, lines))
    return np.array([line + [NO_MOVE] * (longest - len(line)) for line in lines], np.int32)


def _with_every_line(path: Path, texts: Placed) -> Placed:
    """Replace each tree of SGF by its lines."""
    for place, text in texts:
        if not (isinstance(text, str) and is_sgf(text.strip('"'))):
            yield place, text
            continue
        with _naming(f"{path}, {place}"):
            for number, line in enumerate(every_line(text.strip('"')), 1):
                yield (f"{place}, variation {number}" if number > 1 else place), line


def read_suite(game: Game, path: Path, limit: int) -> list[SuitePosition]:
    """Read a test suite: a table with the columns state and best, or lines of OBF with their scores."""
    text = _read_text(path)
    entries: Placed
    if _header_line(text, _BEST_HEADINGS) is not None:
        sheet, header, rows = _table(text, path, _BEST_HEADINGS)
        state, best = sheet.column(header, *_STATE_HEADINGS), sheet.column(header, *_BEST_HEADINGS)
        if state is None or best is None:
            raise InputError(f"{path} needs the two columns state and best.")
        entries = ((f"line {row.line}", (row.cell(state), row.cell(best))) for row in rows)
    else:
        entries = ((place, (line, None)) for place, line in placed_lines(text))
    if not (positions := _parse_each(path, entries, lambda entry: _suite_position(game, *entry), limit)):
        raise InputError(f"{path} holds no positions.")
    return positions


def _suite_position(game: Game, state_text: str, best_text: str | None) -> SuitePosition:
    parts = dropwhile(lambda part: ":" not in part, state_text.split(";")[1:])  # Edax's moves precede the scores.
    scored = [_OBF_SCORE.fullmatch(part) for part in parts if part.strip()]
    if best_text is None and not (scored and all(scored)):
        raise InputError(
            f"{shorten(state_text)!r} gives no best move. A suite is a table headed state and best, or OBF with "
            "scores such as G8:+18;"
        )
    if is_sgf(state_text) and read_record(game, state_text).mirrored:
        raise InputError("This game is read mirrored, but its best moves would not be. Give the board instead.")
    setup = parse_setup(game, state_text)
    legal = game.legal(setup.state[None])[0]

    def move_of(word: str) -> int:
        move = game.read_move(word)
        if move is None or not legal[move]:
            raise InputError(f"{shorten(word)!r} is not a legal move in {game.format_state(setup.state)}.")
        return move

    if best_text is None:
        scores = {move_of(found[1]): int(found[2]) for found in scored if found}
        return SuitePosition(setup, [move for move, score in scores.items() if score == max(scores.values())], scores)
    if not (best := list(map(move_of, re.findall(r"[^\s,;|]+", best_text)))):
        raise InputError("It has no best move.")
    return SuitePosition(setup, best, {})


def _read_text(path: Path) -> str:
    content = read_bytes(path, MAX_STATE_FILE_BYTES)
    with _naming(path):
        content = as_utf8(content)
    return decode_text(path, content)


def _placed_games(path: Path, text: str) -> Iterator[tuple[str, str]]:
    """One at a time, so that a file which holds too many is not parsed to its end."""
    with _naming(path):
        yield from ((f"game {number}", each) for number, each in enumerate(split_games(text), 1))


def _texts(game: Game, path: Path, headings: tuple[str, ...]) -> Placed:
    """The positions in a collection of SGF or GGF, the game's own format, a column of a table, or a plain list."""
    text = _read_text(path)
    if is_sgf(text) or path.suffix.lower() in RECORD_SUFFIXES:
        return _placed_games(path, text)
    first_words = (re.split(r'[\s,;"]+', line.lstrip('"'))[0] for _, line in placed_lines(text[:10_000]))
    if (own := game.state_texts(path)) is not None and all(game.read_move(word) is None for word in first_words):
        return own
    if (found := _header_line(text, headings)) is None:
        return placed_lines(text)
    header_number, cells = found
    if cells > 1:
        sheet, header, rows = _table(text, path, headings)
        column = sheet.column(header, *headings) or 0
        return ((f"line {row.line}", row.cell(column)) for row in rows)
    # Under a single heading, commas divide moves and not cells.
    lines = list(content_lines(text, COMMENT))
    notice_titles(path, [line for number, line in lines if number < header_number])
    return [(f"line {number}", line.strip('"')) for number, line in lines if number > header_number]


def _header_line(text: str, headings: tuple[str, ...]) -> tuple[int, int] | None:
    """The number of the first line that has one of `headings` as a cell, and its number of cells."""
    for number, line in takewhile(lambda entry: entry[0] <= 2 * MAX_TITLE_ROWS, content_lines(text, COMMENT)):
        cells = list(filter(None, map(heading, re.split("[,;|\t]", line))))
        if set(cells) & set(headings):
            return number, len(cells)
    return None


def _table(text: str, path: Path, headings: tuple[str, ...]) -> tuple[Sheet, Row | None, Iterator[Row]]:
    sheet = Sheet(text, str(path))
    return sheet, *sheet.split(lambda row: sheet.column(row, *headings) is not None, lambda _: False, lambda _: False)


def _parse_each(path: Path, texts: Placed, parse: Callable[[Any], Entry], limit: int) -> list[Entry]:
    if len(listed := list(islice(texts, limit + 1))) > limit:
        raise InputError(f"{path} holds more than the limit of {limit:,} states.")
    entries = []
    for place, text in listed:
        with _naming(f"{path}, {place}"):
            entries.append(parse(text))
    return entries


@contextmanager
def _naming(place: Path | str) -> Iterator[None]:
    """Put `place` before the message of any InputError."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
