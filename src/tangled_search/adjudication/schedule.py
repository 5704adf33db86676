"""Annealing schedules: the transverse energy A and the problem energy B, in GHz, as s goes from 0 to 1.

The built-in one is 51 points of D-Wave's Advantage2 schedule, as distributed with Geordie Rose's MIT-licensed
snowdrop-adjudicators 0.1.0.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from typing import Any

from pydantic import Field

from tangled_search.core.seeds import fingerprint
from tangled_search.core.specs import Settings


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


@cache
def built_in_schedule() -> Schedule:
    lines = files(__package__).joinpath("advantage2.csv").read_text().splitlines()[1:]
    return Schedule(*zip(*(map(float, line.split(",")) for line in lines), strict=True))


def load_schedule(path: str | None) -> Schedule:
    return built_in_schedule()
