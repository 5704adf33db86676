"""Users' files of positions: states, openings, and suites with known best moves."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import dropwhile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError, shorten
from tangled_search.core.progress import notice
from tangled_search.core.storage.delimited import MAX_TITLE_ROWS, Row, Sheet, heading
from tangled_search.core.storage.files import decode_text, read_bytes
from tangled_search.games.base import MAX_STATE_FILE_BYTES, Game
from tangled_search.games.lines import line_to, positions_along
from tangled_search.games.openings import NO_MOVE
from tangled_search.games.sgf import read_record
from tangled_search.games.sgf_syntax import as_utf8, every_line, is_sgf, split_games
from tangled_search.games.state_lists import naming, parse_each, placed_lines, without_comment

MAX_OPENINGS = 100_000
RECORD_SUFFIXES = (".sgf", ".hsgf", ".ggf")
_STATE_HEADINGS = ("state", "position", "opening", "moves")
_BEST_HEADINGS = ("best", "bestmoves", "bestmove")
_OBF_SCORE = re.compile(r"\s*(\w+)\s*:\s*([-+]?[0-9]{1,4})\s*")


class Setup(NamedTuple):
    state: Array
    line: list[int] | None  # The moves that lead to the state, if the user gave moves.


class Problem(NamedTuple):
    setup: Setup
    best: list[int]
    scores: dict[int, int]  # The mover's exact score after each move, where the file gives it.


def parse_setup(game: Game, text: Any) -> Setup:
    """A state in the game's own notation, or else the moves that lead to it."""
    if not isinstance(text, str):
        return Setup(game.parse_state(text), None)
    try:
        state = game.parse_state(text)
    except InputError:
        if (line := game.read_line(text)) is None:
            raise
        return Setup(positions_along(game, line)[-1], line)
    with suppress(InputError):
        if (line := game.read_line(text)) is not None and (positions_along(game, line)[-1] == state).all():
            return Setup(state, line)
    return Setup(state, None)


def read_setups(game: Game, path: Path, limit: int) -> list[Setup]:
    if type(game).read_states is not Game.read_states:  # A user's game may override how files are read.
        return [Setup(state, None) for state in game.read_states(path, limit)]
    return parse_each(path, _texts(game, path, _STATE_HEADINGS), lambda text: parse_setup(game, text), limit)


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
    lines = parse_each(path, _with_every_line(path, texts), parse, MAX_OPENINGS)
    if not lines:
        raise InputError(f"{path} holds no openings.")
    longest = max(map(len, lines))
    return np.array([line + [NO_MOVE] * (longest - len(line)) for line in lines], np.int32)


def _with_every_line(path: Path, texts: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    """Replace each tree of SGF by its lines."""
    for place, text in texts:
        if not (isinstance(text, str) and is_sgf(text.strip('"'))):
            yield place, text
            continue
        with naming(f"{path}, {place}"):
            for number, line in enumerate(every_line(text.strip('"')), 1):
                yield place + f", variation {number}" * (number > 1), line


def read_suite(game: Game, path: Path, limit: int) -> list[Problem]:
    """Read a test suite: a table with the columns state and best, or lines of OBF with their scores."""
    text = _read_text(path)
    entries: Iterable[tuple[str, Any]]
    if _header_line(text, _BEST_HEADINGS) is not None:
        sheet, header, rows = _table(text, path, _BEST_HEADINGS)
        state, best = sheet.column(header, *_STATE_HEADINGS), sheet.column(header, *_BEST_HEADINGS)
        if state is None or best is None:
            raise InputError(f"{path} needs the two columns state and best.")
        entries = ((f"line {row.line}", (row.cell(state), row.cell(best))) for row in rows)
    else:
        entries = ((place, (line, None)) for place, line in placed_lines(text))
    if not (problems := parse_each(path, entries, lambda entry: _problem(game, *entry), limit)):
        raise InputError(f"{path} holds no positions.")
    return problems


def _problem(game: Game, state_text: str, best_text: str | None) -> Problem:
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
        return Problem(setup, [move for move, score in scores.items() if score == max(scores.values())], scores)
    if not (best := list(map(move_of, re.findall(r"[^\s,;|]+", best_text)))):
        raise InputError("It has no best move.")
    return Problem(setup, best, {})


def _read_text(path: Path) -> str:
    content = read_bytes(path, MAX_STATE_FILE_BYTES)
    with naming(path):
        content = as_utf8(content)
    return decode_text(path, content)


def _placed_games(path: Path, text: str) -> Iterator[tuple[str, str]]:
    """One at a time, so that a file which holds too many is not parsed to its end."""
    with naming(path):
        yield from ((f"game {number}", each) for number, each in enumerate(split_games(text), 1))


def _texts(game: Game, path: Path, headings: tuple[str, ...]) -> Iterable[tuple[str, Any]]:
    """The place and the text of each position in a collection of SGF or GGF, a column of a table, or a plain list."""
    text = _read_text(path)
    if is_sgf(text) or path.suffix.lower() in RECORD_SUFFIXES:
        return _placed_games(path, text)
    first_words = (re.split(r'[\s,;"]+', line.lstrip('"'))[0] for _, line in placed_lines(text[:10_000]))
    if (own := game.state_texts(path)) is not None and all(game.read_move(word) is None for word in first_words):
        return own
    if (found := _header_line(text, headings)) is None:
        return placed_lines(text)
    number, cells = found
    if cells == 1:  # The commas in such a file divide moves, not cells.
        if above := [line for _, line in placed_lines(text, stop=number - 1)]:
            notice(f"In {path}, these are taken for titles: {', '.join(repr(shorten(line)) for line in above)}.")
        return [(place, line.strip('"')) for place, line in placed_lines(text, start=number)]
    sheet, header, rows = _table(text, path, headings)
    column = sheet.column(header, *headings) or 0
    return ((f"line {row.line}", row.cell(column)) for row in rows)


def _header_line(text: str, headings: tuple[str, ...]) -> tuple[int, int] | None:
    """The number of the first line that has one of `headings` as a cell, and its number of cells."""
    for number, line in enumerate(text.split("\n", 2 * MAX_TITLE_ROWS)[: 2 * MAX_TITLE_ROWS], 1):
        cells = list(filter(None, map(heading, re.split("[,;|\t]", without_comment(line)))))
        if set(cells) & set(headings):
            return number, len(cells)
    return None


def _table(text: str, path: Path, headings: tuple[str, ...]) -> tuple[Sheet, Row | None, Iterator[Row]]:
    sheet = Sheet(text, str(path))
    return sheet, *sheet.split(lambda row: sheet.column(row, *headings) is not None, lambda _: False, lambda _: False)
