"""Annealing schedules: the transverse energy A and the problem energy B, in GHz, as s goes from 0 to 1.

The built-in one is 51 points of D-Wave's Advantage2 schedule, as distributed with Geordie Rose's MIT-licensed
snowdrop-adjudicators 0.1.0.
"""

import re
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from itertools import pairwise
from typing import Any

from pydantic import Field

from tangled_search.core.errors import InputError
from tangled_search.core.seeds import fingerprint
from tangled_search.core.specs import Settings
from tangled_search.core.storage.delimited import Row, Sheet, is_number
from tangled_search.core.storage.files import read_text, user_path

_MAX_FILE_BYTES = 10_000_000
_MAX_GHZ = 200  # Ten times any real annealer's. Larger numbers are in another unit, and would take days to simulate.
_HEADINGS = (("s", "annealfraction"), ("a", "aghz", "as", "asghz"), ("b", "bghz", "bs", "bsghz"))
_OTHER_UNITS = re.compile(r"(?<![a-z])([kmt]?hz|m?k|j|joules?|[mu]?ev)(?![a-z])", re.I)


class ScheduleSettings(Settings):
    d: float = Field(0.25, ge=0.01, le=10)
    """The transverse field is d · A(s). Rose's solver has 0.25, and D-Wave's formula 0.5."""
    schedule: str | None = None
    """A text file with the columns s, A and B, the energies in GHz. Default: D-Wave's Advantage2 schedule."""


@dataclass(frozen=True)
class Schedule:
    s: tuple[float, ...]
    a_ghz: tuple[float, ...]
    b_ghz: tuple[float, ...]

    @cached_property
    def identity(self) -> str:
        """Depends on the numbers, and not on the file that they came from."""
        return fingerprint([self.s, self.a_ghz, self.b_ghz])

    @cached_property
    def curves(self) -> tuple[Any, Any]:
        """A(s) and B(s), by monotone cubic interpolation."""
        from scipy.interpolate import PchipInterpolator

        return PchipInterpolator(self.s, self.a_ghz), PchipInterpolator(self.s, self.b_ghz)


def load_schedule(path: str | None) -> Schedule:
    """The schedule in a user's file, or the built-in one."""
    return _built_in() if path is None else _parse(Sheet(read_text(user_path(path), _MAX_FILE_BYTES), path))


@cache
def _built_in() -> Schedule:
    return _parse(Sheet(files(__package__).joinpath("advantage2.csv").read_text(), "The built-in schedule"))


def _parse(sheet: Sheet) -> Schedule:
    width = len(sheet.top[-1].cells) if sheet.top else 0
    header, data = sheet.split(
        is_header=lambda row: bool(_named_columns(sheet, row, width)),
        is_data=lambda row: 2 * sum(map(is_number, row.cells)) > len(row.cells) > 1,
        is_title=lambda row: len(row.cells) != width or not any(map(is_number, row.cells)),
    )
    rows = list(data)
    if len(rows) < 2:
        raise InputError(f"{sheet.source} needs at least two rows of numbers, each with s, A and B.")
    columns = _find_columns(sheet, header, rows)
    points = sorted(([sheet.number(row, column) + 0.0 for column in columns], row) for row in rows)
    for (s, a, b), row in points:
        if not 0 <= s <= 1:
            raise sheet.error(row, f"s is {s:g}, but it is the fraction of the anneal, from 0 to 1.")
        if not (0 <= a <= _MAX_GHZ and 0 <= b <= _MAX_GHZ):
            raise sheet.error(row, f"A and B are {a:g} and {b:g}, but they must be in GHz, from 0 to {_MAX_GHZ}.")
    for (before, _), (after, row) in pairwise(points):
        if before[0] == after[0]:
            raise sheet.error(row, f"s = {after[0]:g} is given twice.")
    schedule = Schedule(*zip(*(values for values, _ in points), strict=True))
    if (schedule.s[0], schedule.s[-1]) != (0, 1):
        raise InputError(f"In {sheet.source}, s runs from {schedule.s[0]:g} to {schedule.s[-1]:g}, not from 0 to 1.")
    if schedule.a_ghz[0] <= schedule.a_ghz[-1]:
        raise InputError(f"In {sheet.source}, the transverse energy A does not fall. Are A and B the wrong way round?")
    return schedule


def _named_columns(sheet: Sheet, header: Row | None, width: int) -> list[int]:
    named = [column for names in _HEADINGS if (column := sheet.column(header, *names)) is not None]
    return named if len(named) == len(_HEADINGS) and max(named) < width else []


def _find_columns(sheet: Sheet, header: Row | None, rows: list[Row]) -> list[int]:
    """Where s, A and B are: by their headings, or else first. D-Wave's own tables have a fourth column."""
    width = min(len(row.cells) for row in rows)
    units = [row for row in sheet.top if row.line == rows[0].line - 1 and (header or "Hz" in str(row.cells))]
    for row in filter(None, [header, *units]):
        if unit := _OTHER_UNITS.search(" ".join(row.cells)):
            raise sheet.error(row, f"the heading mentions {unit[0]}, but A and B must be in GHz.")
    if named := _named_columns(sheet, header, len(rows[0].cells)):
        return named
    if header is not None and width > len(_HEADINGS):
        raise sheet.error(header, f"there are {width} columns. Head three of them s, A and B.")
    for row in rows:
        if len(row.cells) > width >= len(_HEADINGS) and is_number(row.cells[width]):
            raise sheet.error(row, "this row has more cells than others. Use a point as the decimal mark.")
    return [0, 1, 2]
