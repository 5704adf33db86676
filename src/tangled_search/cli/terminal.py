"""Drawing on the terminal. Everything passes through `plain`, so a user's text is never read as markup."""

import re
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_PIPE_WIDTH = 160


def plain(text: object, style: str = "") -> Text:
    return Text(_CONTROL_CHARACTERS.sub(lambda match: repr(match[0])[1:-1], str(text)), style=style)


def _console() -> Console:
    console = Console(highlight=False)
    return console if console.is_terminal else Console(highlight=False, width=_PIPE_WIDTH)


def say(text: str = "", style: str = "") -> None:
    _console().print(plain(text, style), soft_wrap=True)


def show_table(headers: Sequence[str], rows: Iterable[Sequence[object]], *, left: Sequence[int] = (0,)) -> None:
    """Columns are aligned right, apart from those in `left`. Nothing is cut short: long cells fold."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column, header in enumerate(headers):
        table.add_column(plain(header), justify="left" if column in left else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    say()
    _console().print(table)
    say()


def signed(value: float | None, decimals: int = 3) -> str:
    """The number with its sign, unless it rounds to 0. None is shown as a dash."""
    if value is None:
        return "-"
    return f"{value:+.{decimals}f}" if round(value, decimals) else f"{0:.{decimals}f}"
