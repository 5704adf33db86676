"""Read text as lines or as delimited rows, and write CSV in which a spreadsheet will run no cell as a formula.

A file may start with titles and a header. Every row after those must be data.
"""

import csv
import io
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice, takewhile
from typing import NamedTuple

from tangled_search.core.errors import InputError, shorten
from tangled_search.core.progress import notice

SPREADSHEET_ERROR = re.compile(r"#N/A|#NAME\?|#(?:DIV/0|NULL|NUM|REF|VALUE)!")
MAX_TITLE_ROWS = 50

_NUMBER = re.compile(r"[-+\u2212]?(?:(?:\d++[.,]?\d*+|[.,]\d++)(?:e[-+\u2212]?\d+)?|nan|inf(?:inity)?)", re.I | re.A)
_THOUSANDS = re.compile(r"[-+\u2212]?[1-9][0-9]{0,2},[0-9]{3}")
_FORMULA = re.compile(r"[' ]*[-=+@\t\r]")
# Fences and ruled lines count as comments. A spreadsheet's error value does not: its row must be refused.
_COMMENT_LINE = re.compile(
    rf'\s*+(?!{SPREADSHEET_ERROR.pattern})(?:#|%|//|```|"# |(?=[-: ]*+[|+=]|-++ +--)[-=+|: ]++$)'
)
# Matches quoted text, which is kept, or a trailing comment. After a word, a # is part of a name if a number follows
# it, as in Room #1, or if it is joined to more text in a file whose separator is not a space.
_QUOTE_OR_COMMENT = r'("[^"]*")|(?<=[\d"\])]\s)#.*|(?<=\s)#(?!\s*\d){}.*'
_KEPT_AS_TEXT = re.compile(rf"""^'(?={_FORMULA.pattern})|^="([^"]*)"$""")  # As '=1 or ="007".
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,; ]*\n', re.I)  # Excel's.
_UNIT = re.compile(r"-?|[kMG]?Hz|[(\[][^\d,]*[)\]]")


class Row(NamedTuple):
    line: int  # Counted from 1, as in an editor.
    cells: list[str]  # Stripped of quotes and spaces. Never empty, and the last is never blank.
    width: int = 0  # With the blank cells at its end.

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


Test = Callable[[Row], bool]


class Sheet:
    """The rows of a user's delimited text, whose separator is detected."""

    def __init__(self, text: str, source: str) -> None:
        self.source = source  # What messages call it.
        declared = _SEPARATOR_LINE.match(text)
        self._lines = (text[declared.end() - 1 :] if declared else text).split("\n")
        content = (_without_comment(line, " ").strip(" ") for line in reversed(self._lines))
        sample = list(islice(filter(lambda line: line.strip(",;|\t "), content), 200))  # The end has no titles.
        self.separator = declared[1] if declared else _find_separator(sample)
        # The number of empty columns at the left.
        self._margin = min((len(line) - len(line.lstrip(self.separator)) for line in sample), default=0)
        self.top = list(islice(self.rows(), MAX_TITLE_ROWS + 1))

    @cached_property
    def comments(self) -> dict[int, str]:
        """The lines that are wholly comments, by line number and without their leading # or other prefix."""
        prefixes = enumerate(map(_COMMENT_LINE.match, self._lines), 1)
        return {number: prefix.string[prefix.end() :].strip() for number, prefix in prefixes if prefix}

    def rows(self) -> Iterator[Row]:
        return self._parse((_without_comment(line, self.separator) for line in self._lines), 1)

    def split(self, is_header: Test, is_data: Test, is_title: Test) -> tuple[Row | None, Iterator[Row]]:
        """The header and the rows of data.

        Among the rows above the first that passes `is_data`, the header is the last that passes `is_header`. With no
        such row, leading rows that pass `is_title` are skipped, and the last of them serves as a header.
        """
        above = list(takewhile(lambda row: not is_data(row), self.top[:MAX_TITLE_ROWS]))
        named = [place for place, row in enumerate(above) if is_header(row)]
        titles = above[: named[-1]] if named else list(takewhile(is_title, above))
        notice_titles(self.source, [self.separator.join(row.cells) for row in titles])
        rows = islice(self.rows(), len(titles), None)
        if (first := next(rows, None)) is None:
            return None, rows
        if named:
            has_units = any(all(map(_UNIT.fullmatch, row.cells)) for row in above[len(titles) + 1 :][:1])
            return first, (self._fitted(row, first) for row in islice(rows, has_units, None))
        comment = self._parse([self.comments.get(first.line - 1, "")], first.line - 1)  # NumPy writes a header so.
        headers = (row for row in chain(titles[-1:], comment) if len(row.cells) == len(first.cells))
        return next(headers, None), chain([first], rows)

    def column(self, header: Row | None, *names: str) -> int | None:
        """The column headed by the first of `names` that is there, each as `heading` gives it."""
        headings = list(map(heading, header.cells)) if header else []
        name = next((name for name in names if name in headings), None)
        if header and name and headings.count(name) > 1 and self.separator != " ":
            if header.cells.count(name) == header.cells.count(name.upper()) == 1:  # As in i, j and J.
                return header.cells.index(name)
            raise self.error(header, f"two columns are headed {name}. Rename the one that should not be read.")
        return None if name is None else headings.index(name)

    def number(self, row: Row, column: int) -> float:
        """A finite number, with a decimal point or a decimal comma."""
        if not is_number(text := row.cell(column)):
            found = f"holds {shorten(text)!r}" if text else "is empty"
            raise self.error(row, f"column {column + 1} should hold a number, but {found}.")
        if "," in text and _THOUSANDS.fullmatch(text) and not self._has_decimal_commas:
            raise self.error(row, f"{text} could be {text.replace(',', '.')} or {text.replace(',', '')}. Write either.")
        if not math.isfinite(value := float(text.replace(",", ".").replace("\u2212", "-"))):
            raise self.error(row, f"column {column + 1} holds {shorten(text)}. NaN and infinity are not allowed.")
        return value

    def error(self, row: Row, message: str) -> InputError:
        return InputError(f"{self.source}, line {row.line}: {message}")

    def quote(self, row: Row) -> str:
        return repr(shorten(self.separator.join(row.cells)))

    def _fitted(self, row: Row, header: Row) -> Row:
        if len(row.cells) > len(header.cells) and (row.width > header.width or is_number(row.cells[-1])):
            remedy = "Head every column, quote a cell that holds the separator, and use a point as the decimal mark."
            raise self.error(row, f"{self.quote(row)} has more cells than its header. {remedy}")
        return row

    @cached_property
    def _has_decimal_commas(self) -> bool:
        cells = (cell for row in self.rows() for cell in row.cells)
        return any("," in cell and is_number(cell) and not _THOUSANDS.fullmatch(cell) for cell in cells)

    def _parse(self, lines: Iterable[str], first_line: int) -> Iterator[Row]:
        if self.separator == " ":
            lines = (line.replace("\t", " ").replace("\xa0", " ").strip() for line in lines)
        reader = csv.reader((f"{line}\n" for line in lines), delimiter=self.separator, skipinitialspace=True)
        start = first_line
        try:
            for raw in reader:
                if raw and raw[-1].endswith("\n") and first_line + reader.line_num > len(self._lines):
                    raise csv.Error
                texts = map(str.strip, raw if any(raw[: self._margin]) else raw[self._margin :])
                cells = [_KEPT_AS_TEXT.sub(r"\1", text) if text.startswith(("'", "=")) else text for text in texts]
                while cells and not cells[-1]:
                    cells.pop()
                if self.separator == "\t" and len(cells) == 1 and all(map(is_number, cells[0].split())):
                    cells = cells[0].split()  # Typed with spaces, among rows with tabs.
                if cells:
                    yield Row(start, cells, len(raw))
                start = first_line + reader.line_num
        except csv.Error:
            raise self.error(Row(start, []), "a quotation mark is left open, or a cell is too long.") from None


def content_lines(text: str, comment: str) -> Iterator[tuple[int, str]]:
    """The number and the stripped text of each line that is not blank once the pattern `comment` is removed."""
    pattern = re.compile(comment)
    for number, line in enumerate(text.split("\n"), 1):
        if kept := pattern.sub("", line).strip():
            yield number, kept


def notice_titles(source: object, titles: list[str]) -> None:
    if titles:
        notice(f"In {source}, these are taken for titles: {', '.join(repr(shorten(title)) for title in titles)}.")


def is_number(text: str) -> bool:
    """True of NaN and infinity too, so that `Sheet.number` can refuse them by name."""
    return _NUMBER.fullmatch(text) is not None


def heading(cell: str) -> str:
    """A header's cell without its letter case, punctuation and anything in brackets: `A(s) [GHz]` is `a`."""
    return re.sub(r"\(.*?\)|\[.*?\]|[\W_]", "", cell[:200].lower())


def format_csv(rows: Iterable[Sequence[object]]) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe, which `Sheet` takes off again."""
    csv.writer(buffer := io.StringIO()).writerows(
        [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row] for row in rows
    )
    return buffer.getvalue()


def _without_comment(line: str, separator: str) -> str:
    if _COMMENT_LINE.match(line):
        return ""
    return re.sub(_QUOTE_OR_COMMENT.format("" if separator == " " else r"(?!\S)"), r"\1", line) if "#" in line else line


def _find_separator(lines: list[str]) -> str:
    """The separator that most lines use, if over half do, and otherwise a space. The first line breaks a tie."""
    bare = [re.sub(r'"[^"]*"', "x", line) for line in lines]
    # A comma between digits is a decimal mark, in a line that something else divides.
    bare = [re.sub(r"(?<=\d),(?=\d)", "", line) if re.search(r"[\s;|]", line.strip()) else line for line in bare]
    uses = {each: [each in (line.strip() if each == "\t" else line) for line in bare] for each in "\t;|,"}
    commonest = max(uses, key=lambda each: sum(uses[each]))
    return commonest if 2 * sum(uses[commonest]) + sum(uses[commonest][:1]) > len(lines) else " "
