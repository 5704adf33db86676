"""The vocabulary in which a result describes itself, once, for the terminal, a notebook and a report.

A description is a series of parts: a `Heading`, sentences and `Section`s. A sentence is a `str`, or one of the
subclasses here. The sentences that follow a section are about that section, until the next section or a `BREAK`.
No part holds markup, so each drawer escapes all of it.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

BREAK = ""


class Finding(str):
    """A conclusion. A report puts these first."""


class Note(str):
    """An explanation, in small print."""


class Alert(str):
    """A reason to doubt the figures."""


class Local(str):
    """A sentence about files on this machine. A report leaves it out, since a report is passed on."""


@dataclass(frozen=True)
class Heading:
    title: str
    game: str
    judge: str
    seed: int
    version: str

    @property
    def context(self) -> str:
        return f"game {self.game}, judge {self.judge}, seed {self.seed}, tangled-search {self.version}"


@dataclass(frozen=True)
class Section:
    """A table, a title or both. Each row maps the headings to its cells, and None is a cell with nothing to say."""

    rows: Sequence[Mapping[str, object]] = ()
    title: str = ""
    name: str = ""  # Its anchor in a report.
    left: Collection[str] = ()  # The headings of the columns that are aligned left, besides the first.

    @property
    def columns(self) -> dict[str, list[str]]:
        """The text of the cells under each heading. A column with nothing to say is left out."""
        headings = dict.fromkeys(heading for row in self.rows for heading in row)
        cells = {heading: [row.get(heading) for row in self.rows] for heading in headings}
        return {
            heading: ["-" if cell is None else str(cell) for cell in column]
            for heading, column in cells.items()
            if any(cell is not None for cell in column)
        }


Part: TypeAlias = Heading | Section | str
Description: TypeAlias = Iterable[Part]


def signed(value: float | None, decimals: int = 3) -> str:
    """The number with its sign, unless it rounds to 0. None is shown as a dash."""
    if value is None:
        return "-"
    return f"{value:+.{decimals}f}" if round(value, decimals) else f"{0:.{decimals}f}"
