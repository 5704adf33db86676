"""Drawing on the terminal. Everything passes through `plain`, so a user's text is never read as markup."""

import re
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from tangled_search.results.description import BREAK, Alert, Description, Finding, Heading, Note, Section

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_PIPE_WIDTH = 160
_FOLDING_WIDTH = 24  # A wider column can fold its cells, so it need not push others out of the table.
_COLUMN_GAP = 3
_STYLES = {Finding: "bold", Note: "dim", Alert: "yellow"}


def plain(text: object, style: str = "") -> Text:
    return Text(_CONTROL_CHARACTERS.sub(lambda match: repr(match[0])[1:-1], str(text)), style=style)


def _console() -> Console:
    console = Console(highlight=False)
    return console if console.is_terminal else Console(highlight=False, width=_PIPE_WIDTH)


def say(text: str = "", style: str = "") -> None:
    _console().print(plain(text, style), soft_wrap=True)


def show(description: Description) -> None:
    """A blank line comes before and after each table, and at each break."""
    wants_gap = False
    for part in description:
        if isinstance(part, Heading):
            say(part.title, "bold")
            say(part.context, "dim")
        elif isinstance(part, Section):
            if part.title:
                say(f"\n{part.title}:")
            for block in _blocks(part.columns):
                say()
                left = [place for place, heading in enumerate(block) if place == 0 or heading in part.left]
                _console().print(_table(list(block), zip(*block.values(), strict=True), left))
            wants_gap = bool(part.rows)
        elif part == BREAK:
            wants_gap = True
        else:
            say(f"\n{part}" if wants_gap else part, _STYLES.get(type(part), ""))
            wants_gap = False


def show_table(headers: Sequence[str], rows: Iterable[Sequence[object]], *, left: Sequence[int] = (0,)) -> None:
    say()
    _console().print(_table(headers, rows, left))
    say()


def _table(headers: Sequence[str], rows: Iterable[Sequence[object]], left: Sequence[int]) -> Table:
    """Columns are aligned right, apart from those in `left`. Nothing is cut short: long cells fold."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column, header in enumerate(headers):
        table.add_column(plain(header), justify="left" if column in left else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    return table


def _blocks(columns: dict[str, list[str]]) -> list[dict[str, list[str]]]:
    """Split a table that is too wide for the terminal into several, which all start with its first column."""
    widths = {name: min(max(map(len, [name, *cells])), _FOLDING_WIDTH) + _COLUMN_GAP for name, cells in columns.items()}
    headings, room = list(columns), _console().width + _COLUMN_GAP
    blocks = [headings[:2]]
    for heading in headings[2:]:
        if sum(widths[name] for name in [*blocks[-1], heading]) > room:
            blocks.append(headings[:1])
        blocks[-1].append(heading)
    return [{name: columns[name] for name in block} for block in blocks if block]
