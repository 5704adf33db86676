"""Delimited text as people save it, and CSV that a spreadsheet will not run.

sheet = read_sheet(path, max_bytes)
header, rows = sheet.split(lambda cells: is_number(cells[0]))
values = [sheet.number(row, 0) for row in rows]
"""

import csv
import io
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from tangled_search.core.errors import InputError
from tangled_search.core.storage.files import read_text

SPREADSHEET_ERROR = re.compile(r"#N/A|#NAME\?|#(?:DIV/0|NULL|NUM|REF|VALUE)!")

_SEPARATORS = "\t;|,"  # In order of preference: a comma may also be a decimal mark. Spaces are the last resort.
_SAMPLE_LINES = 200
_LONGEST_QUOTE = 40
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")

_NUMBER = re.compile(r"[-+\u2212]?(?:(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:e[-+\u2212]?[0-9]+)?|nan|inf(?:inity)?)", re.I)
_THOUSANDS = re.compile(r"[-+\u2212]?[1-9][0-9]{0,2},[0-9]{3}")
_QUOTED = re.compile(r'"[^"]*"')
_QUOTE_OR_COMMENT = re.compile(r'"[^"]*"|(?<=\s)#.*')
# A Markdown fence counts as a comment. A spreadsheet's error value does not: its row must be refused, not skipped.
_COMMENT_LINE = re.compile(rf'\s*(?!{SPREADSHEET_ERROR.pattern})(?:#|%|//|```|"# )')
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,; ]*\n', re.I)


class Row(NamedTuple):
    line: int  # Counted from 1, as in an editor.
    cells: list[str]  # Stripped of quotes and spaces. Never empty, and the last is never blank.

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


class Sheet:
    """Cells separated by commas, semicolons, tabs, bars or spaces, among blank lines and comments."""

    def __init__(self, text: str, source: object) -> None:
        self.source = source  # What messages call it.
        declared = _SEPARATOR_LINE.match(text)  # Excel's way to name the separator.
        self._lines = (text[declared.end() - 1 :] if declared else text).split("\n")
        content = filter(None, (_without_comment(line).strip(" ") for line in reversed(self._lines)))
        sample = list(islice(content, _SAMPLE_LINES))  # From the end, away from any titles.
        self.separator = declared[1] if declared else _find_separator(sample)
        # A spreadsheet's table need not start in its first column.
        filled = [line for line in sample if line.strip(self.separator)]
        self._margin = min((len(line) - len(line.lstrip(self.separator)) for line in filled), default=0)

    @property
    def comments(self) -> list[Row]:
        """The lines that are wholly comments, each as one cell without its mark."""
        marks = ((number, line, _COMMENT_LINE.match(line)) for number, line in enumerate(self._lines, 1))
        return [Row(number, [line[mark.end() :].strip()]) for number, line, mark in marks if mark]

    def rows(self) -> Iterator[Row]:
        """Every row that holds something."""
        return self._parse(map(_without_comment, self._lines), 0)

    def split(self, is_data: Callable[[list[str]], bool]) -> tuple[Row | None, Iterator[Row]]:
        """The header, and the rows from the first whose cells pass `is_data`. Rows above the header are titles.

        Let `is_data` pass faulty data too, or a faulty first row would be taken for the header.
        """
        header, rows = None, self.rows()
        for row in rows:
            if is_data(row.cells):
                return header, chain([row], rows)
            header = row
        return header, rows

    def comment_header(self, first_row: Row) -> Row | None:
        """The comment just above `first_row`, if it has as many cells: NumPy writes its headers so."""
        above = [row for row in self.comments if row.line == first_row.line - 1]
        header = next(self._parse(above[0].cells, above[0].line - 1), None) if above else None
        return header if header and len(header.cells) == len(first_row.cells) else None

    def number(self, row: Row, column: int) -> float:
        """A finite number, with a decimal point or a decimal comma."""
        text = row.cell(column)
        if not is_number(text):
            found = f"holds {shorten(text)!r}" if text else "is empty"
            raise self.error(row, f"column {column + 1} should hold a number, but {found}.")
        if "," in text and _THOUSANDS.fullmatch(text) and not self._has_decimal_commas:
            raise self.error(row, f"{text} could be {text.replace(',', '.')} or {text.replace(',', '')}. Write either.")
        value = float(text.replace(",", ".").replace("\u2212", "-"))
        if not math.isfinite(value):
            raise self.error(row, f"column {column + 1} holds {shorten(text)}. NaN and infinity are not allowed.")
        return value

    def error(self, row: Row, message: str) -> InputError:
        return InputError(f"{self.source}, line {row.line}: {message}")

    @cached_property
    def _has_decimal_commas(self) -> bool:
        cells = (cell for row in self.rows() for cell in row.cells)
        return any("," in cell and is_number(cell) and not _THOUSANDS.fullmatch(cell) for cell in cells)

    def _parse(self, lines: Iterable[str], lines_before: int) -> Iterator[Row]:
        if self.separator == " ":
            lines = (line.replace("\t", " ").replace("\xa0", " ") for line in lines)
        reader = csv.reader((f"{line}\n" for line in lines), delimiter=self.separator, skipinitialspace=True)
        start = lines_before + 1
        try:
            for raw in reader:
                cells = [_as_typed(cell.strip()) for cell in raw]
                while cells and not cells[-1]:
                    cells.pop()
                if self._margin and not any(cells[: self._margin]):
                    del cells[: self._margin]
                if self.separator == "\t" and len(cells) == 1 and all(map(is_number, cells[0].split())):
                    cells = cells[0].split()  # Typed with spaces, among rows with tabs.
                if cells:
                    yield Row(start, cells)
                start = lines_before + reader.line_num + 1
        except csv.Error:
            raise InputError(
                f"{self.source}, line {start}: a cell is too long. Is a quotation mark left open?"
            ) from None


def read_sheet(path: Path, max_bytes: int) -> Sheet:
    return Sheet(read_text(path, max_bytes), path)


def is_number(text: str) -> bool:
    """True of NaN and infinity too, so that `Sheet.number` can refuse them by name."""
    return _NUMBER.fullmatch(text) is not None


def find_column(header: Row | None, names: Iterable[str]) -> int | None:
    """The column headed by the first of `names` that is there. Names are lower case, and only letters and digits."""
    headings = [heading(cell) for cell in header.cells] if header else []
    return next((headings.index(name) for name in names if name in headings), None)


def heading(cell: str) -> str:
    """A header's cell without its letter case, punctuation and anything in brackets: `A(s) [GHz]` is `a`."""
    return re.sub(r"\(.*?\)|\[.*?\]|[\W_]", "", cell[:200].lower())


def shorten(text: str) -> str:
    """A user's text, cut to a length that suits a message."""
    return text if len(text) <= _LONGEST_QUOTE else f"{text[: _LONGEST_QUOTE - 3]}..."


def format_csv(rows: Iterable[Sequence[object]]) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe, which `Sheet` takes off again."""
    buffer = io.StringIO()
    csv.writer(buffer).writerows(
        [f"'{cell}" if isinstance(cell, str) and _looks_like_formula(cell) else cell for cell in row] for row in rows
    )
    return buffer.getvalue()


def _looks_like_formula(text: str) -> bool:
    return text.lstrip("' ").startswith(_FORMULA_STARTS)


def _as_typed(cell: str) -> str:
    """Undo the two ways of keeping a cell as text: `'=1` and `="007"`."""
    if cell.startswith("'") and _looks_like_formula(cell):
        return cell[1:]
    return cell[2:-1] if cell.startswith('="') and cell.endswith('"') and cell.count('"') == 2 else cell


def _without_comment(line: str) -> str:
    if _COMMENT_LINE.match(line):
        return ""
    return _QUOTE_OR_COMMENT.sub(lambda match: "" if match[0][0] == "#" else match[0], line) if "#" in line else line


def _find_separator(lines: list[str]) -> str:
    """The first separator that most lines use. The last line, which comes first in `lines`, breaks a tie."""
    bare = [_QUOTED.sub("x", line) for line in lines]
    for separator in _SEPARATORS:
        filled = [line for line in bare if line.strip(f"{separator} \t")]
        uses = [separator in (line.strip() if separator == "\t" else line) for line in filled]
        if separator == ",":
            uses = [used and not _is_spaced_numbers(line) for used, line in zip(uses, filled, strict=True)]
        if uses and 2 * sum(uses) + uses[0] > len(uses):
            return separator
    return " "


def _is_spaced_numbers(line: str) -> bool:
    """Such as `0,5 1,25`, whose commas are decimal marks."""
    cells = line.split()
    return len(cells) > 1 and all(is_number(cell) and cell.strip(",") == cell for cell in cells)
