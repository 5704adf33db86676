"""Sizes, durations and counts in words, for limits and reports."""

import math


def _rounded(amount: float, units: list[tuple[str, int]], last_unit: str, figures: int = 3) -> str:
    # The comparisons and the logarithm also take integers beyond the range of a float, such as 4 ** 4096.
    scale = 1
    for unit, per_next in [*units, (last_unit, 1000)]:
        # From 999.5, three figures would round to 1e+03.
        if amount < scale * min(per_next, 999.5):
            return f"{float(f'{amount / scale:.{figures}g}'):g} {unit}"
        scale *= per_next
    return f"10^{math.log10(amount) - math.log10(scale // 1000):.0f} {last_unit}"


def format_bytes(count: float) -> str:
    return _rounded(count, [("bytes", 1000), ("kB", 1000), ("MB", 1000), ("GB", 1000), ("TB", 1000)], "PB")


def format_seconds(seconds: float, figures: int = 3) -> str:
    return _rounded(seconds, [("s", 60), ("min", 60), ("hours", 24), ("days", 365)], "years", figures)


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """A count with its noun, such as "1 game" or "2,000 games"."""
    return f"{count:,} {noun if count == 1 else plural or f'{noun}s'}"
