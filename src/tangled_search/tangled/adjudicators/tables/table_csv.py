"""A table as CSV: `state,score,error`, under comments of the form `# key: value` that give its provenance."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError, shorten
from tangled_search.core.progress import notice
from tangled_search.core.storage.delimited import Row, Sheet, format_csv
from tangled_search.tangled.adjudicators.base import millionths
from tangled_search.tangled.adjudicators.tables.portable_table import PortableTable, Provenance, largest_score, row_keys
from tangled_search.tangled.game.board import Board
from tangled_search.tangled.game.files.state_files import find_states
from tangled_search.tangled.game.notation import format_colouring, parse_colouring
from tangled_search.tangled.game.rules import GREY, SCORE_UNIT

MAX_CSV_ROWS = 2_000_000
MAX_CSV_BYTES = 100_000_000

_TITLE = "tangled-search table"
_JSON_FIELDS = ("judge_settings", "judge_usage")
_FIELD = re.compile(r"(\w+): (.*)")


def format_table(table: PortableTable) -> bytes:
    fields = table.provenance.model_dump(exclude_none=True) | {"checksum": table.checksum}
    fields["edges"] = " ".join(f"{first}-{second}" for first, second in table.board.edges)
    fields |= {key: json.dumps(fields[key]) for key in _JSON_FIELDS if key in fields}
    # Each comment is written as one cell, so that a spreadsheet neither splits it nor runs a part of it.
    comments = [[f"# {_TITLE}"], *([f"# {key}: {' '.join(str(value).split())}"] for key, value in fields.items())]
    states = row_keys(table.rows() + ord("0")).astype(str).tolist()
    rows = zip(states, (table.scores / SCORE_UNIT).tolist(), (table.errors / SCORE_UNIT).tolist(), strict=True)
    return format_csv(chain(comments, [["state", "score", "error"]], rows)).encode()


def read_provenance(sheet: Sheet) -> Provenance:
    """Read the comments only if they include the title that `format_table` writes. Others may say anything."""
    comments = [comment.rstrip(",;\t ") for comment in sheet.comments.values()]
    if _TITLE not in (comment.rstrip('"') for comment in comments):
        return Provenance()
    unquoted = (comment[:-1].replace('""', '"') if comment.endswith('"') else comment for comment in comments)
    fields: dict[str, Any] = {match[1]: match[2] for match in map(_FIELD.fullmatch, unquoted) if match}
    if "edges" in fields:
        fields["edges"] = [edge.split("-") for edge in fields["edges"].split()]
    for key in _JSON_FIELDS:
        with suppress(KeyError, ValueError, RecursionError):
            fields[key] = json.loads(fields[key], parse_constant=str)
    return Provenance.read(fields, sheet.source)


def parse_table(sheet: Sheet, board: Board, provenance: Provenance) -> PortableTable:
    header, state_column, rows = find_states(board, sheet)
    first = next(rows, None)
    if first is None:
        raise InputError(f"{sheet.source} holds no rows of the form state,score.")
    columns = _find_columns(sheet, header, first, state_column or 0)
    colourings, numbers, lines = _read_rows(sheet, board, chain([first], rows), *columns)
    _, firsts, groups = np.unique(row_keys(colourings), return_index=True, return_inverse=True)
    if len(conflicts := np.flatnonzero((numbers != numbers[firsts[groups]]).any(axis=1))):
        row = conflicts[0]
        raise InputError(
            f"{sheet.source}, line {lines[row]}: the board {shorten(format_colouring(colourings[row]))} has another "
            f"score or error on line {lines[firsts[groups[row]]]}. (Uncoloured counts as grey.)"
        )
    return PortableTable.of_rows(board, colourings[firsts], numbers[firsts, 0], numbers[firsts, 1], provenance)


def _find_columns(sheet: Sheet, header: Row | None, first: Row, state: int) -> tuple[int, int, int | None]:
    score = sheet.column(header, "score", "scores")
    if score is None and len(first.cells) > 2:
        raise sheet.error(
            first, "there are more than two columns. Put a header above them that names state, score and any error."
        )
    columns = state, int(not state) if score is None else score, sheet.column(header, "error", "stderr")
    if columns[1] == columns[2]:
        raise sheet.error(header or first, "no column is headed score.")
    if others := [cell for place, cell in enumerate(header.cells if header else ()) if cell and place not in columns]:
        notice(f"In {sheet.source}, only state, score and error are read, and not {shorten(', '.join(others))}.")
    return columns


def _read_rows(
    sheet: Sheet, board: Board, rows: Iterator[Row], state: int, score: int, error: int | None
) -> tuple[Array, Array, list[int]]:
    """Finished colourings, int32 [rows, 2] of scores and errors in millionths, and line numbers."""
    colours = bytearray()
    numbers: list[float] = []
    lines: list[int] = []
    limit, width = largest_score(board) / SCORE_UNIT, max(state, score) + 1
    for row in rows:
        if len(lines) == MAX_CSV_ROWS:
            raise InputError(f"{sheet.source} has more than {MAX_CSV_ROWS:,} rows, which is the limit for CSV.")
        if not lines:
            width = len(row.cells)
        elif width == 2 < len(row.cells) and row.cell(2)[:1].isdigit() and error is None:
            raise sheet.error(row, "there is a third column. If the comma is a decimal mark, write a point instead.")
        try:
            colours += parse_colouring(board, row.cell(state)).tobytes()
        except InputError as problem:
            raise sheet.error(row, str(problem)) from None
        pair = sheet.number(row, score), sheet.number(row, error) if error is not None and row.cell(error) else 0.0
        if abs(pair[0]) > limit:
            raise sheet.error(row, f"the score is {pair[0]:g}, but none on {board.name} can lie beyond ±{limit:g}.")
        if not 0 <= pair[1] <= limit:
            raise sheet.error(row, f"the error is {pair[1]:g}, but must be from 0 to {limit:g}.")
        numbers += pair
        lines.append(row.line)
    colourings = np.maximum(np.frombuffer(colours, np.uint8).reshape(len(lines), -1), GREY)
    return colourings, millionths(np.reshape(numbers, (-1, 2))).astype(np.int32), lines
