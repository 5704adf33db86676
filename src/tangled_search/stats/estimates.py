"""An estimate with its 95% interval, and the one way in which tables and sentences write it.

A clean sweep has no finite Elo and no limit on the winner's side. An `Estimate` is not finite there, and JSON has null.
"""

import math
from collections.abc import Mapping, Sequence
from statistics import stdev
from typing import Any, NamedTuple

from tangled_search.stats.intervals import elo, student_95

Limits = tuple[float | None, float | None]  # A 95% interval in JSON, with None for a limit that does not exist.
ELO, PERCENT = "+z.0f", ".1%"  # Format specifications.


class Estimate(NamedTuple):
    value: float  # Not finite where the games give no finite estimate.
    low: float  # Minus infinity where there is no lower limit.
    high: float  # Infinity where there is no upper limit.

    @staticmethod
    def within(value: float | None, limits: Sequence[float | None]) -> "Estimate":
        """From the figures in JSON."""
        low, high = limits
        return Estimate(
            math.nan if value is None else value, -math.inf if low is None else low, math.inf if high is None else high
        )

    @staticmethod
    def error_rate_in(record: Mapping[str, Any]) -> "Estimate":
        """The error rate in the JSON of an audit or of a training's measure."""
        return Estimate(record["error_rate"], *record["error_interval"])

    @staticmethod
    def elo_in(record: Mapping[str, Any]) -> "Estimate":
        """The Elo in the JSON of a match, a training's measure, a tournament's rating or a race's point."""
        if "score_interval" in record:
            return Estimate(record["mean_score"], *record["score_interval"]).as_elo()
        return Estimate.within(record["elo"], record["elo_interval"])

    def as_elo(self) -> "Estimate":
        """The Elo, on the logistic scale, of this mean score on [0, 1]."""
        return Estimate(*map(elo, self))

    def widened(self, means: Sequence[float], games: float) -> "Estimate":
        """This mean score, with Student's interval over the `means` of seeds or instances wherever that is wider.

        Each of those has about so many `games`. The interval is symmetric in Elo, since scores near 0 or 1 vary far
        more to one side than to the other.
        """
        if len(means) < 2 or not 0 < self.value < 1:
            return self
        # The spread of the log odds. Converting the scores' overstates it where a few upsets fall to one seed, and
        # taking each seed's own overstates it where some win nearly all and others lose nearly all.
        own = [math.log((games * mean + 0.5) / (games * (1 - mean) + 0.5)) for mean in means]
        spread = min(stdev(means) / (self.value * (1 - self.value)), stdev(own))
        odds = math.exp(-student_95(len(means)) * spread / math.sqrt(len(means)))  # Those of either limit, as a factor.
        low, high = (share * odds / (share * odds + 1 - share) for share in (self.value, 1 - self.value))
        return Estimate(self.value, min(low, self.low), max(1 - high, self.high))

    @property
    def finite_value(self) -> float | None:
        return self.value if math.isfinite(self.value) else None

    @property
    def limits(self) -> Limits:
        return None if math.isinf(self.low) else self.low, None if math.isinf(self.high) else self.high

    @property
    def is_open(self) -> bool:
        return None in self.limits

    @property
    def sign(self) -> int:
        """1 if the whole interval is above 0, -1 if it is below, and 0 if it includes 0."""
        return int(self.low > 0) - int(self.high < 0)

    def negated(self) -> "Estimate":
        return Estimate(-self.value, -self.high, -self.low)

    def minus(self, other: "Estimate") -> "Estimate":
        """The difference of two independent, finite estimates, by Newcombe's (1998) square-and-add method."""
        difference = self.value - other.value
        below = math.hypot(self.value - self.low, other.high - other.value)
        above = math.hypot(self.high - self.value, other.value - other.low)
        return Estimate(difference, difference - below, difference + above)

    def in_table(self, form: str = ELO) -> str:
        """Such as "+120 (+80 to +160)" or "at least +166". An interval of no width, as an anchor has, is left out."""
        if not math.isfinite(self.value):
            return self._interval(form) or "not determined"
        value = _number(self.value, form)
        return value if self.low == self.high else f"{value} ({self._interval(form) or 'no limits'})"

    def in_sentence(self, unit: str = "Elo", form: str = ELO) -> str:
        """Such as "+120 Elo (95% interval +80 to +160)" or "at least +166 Elo (with 95% confidence)"."""
        interval = self._interval(form)
        if not math.isfinite(self.value):
            return f"{interval} {unit} (with 95% confidence)" if interval else "not determined by these games"
        spread = f"95% interval{':' if self.is_open else ''} {interval or 'no limits'}"
        return f"{_number(self.value, form)} {unit}".rstrip() + f" ({spread})"

    def in_points(self, decimals: int = 1, sign: str = "+") -> str:
        """A difference between two shares, for a sentence."""
        return Estimate(*(100 * share for share in self)).in_sentence("percentage points", f"{sign}z.{decimals}f")

    def _interval(self, form: str) -> str:
        """Empty if there is no limit on either side."""
        low, high = (None if limit is None else _number(limit, form) for limit in self.limits)
        if low and high:
            return f"{low} to {high}"
        return f"at least {low}" if low else f"at most {high}" if high else ""


class HasElo:
    """A part of a result with the fields of `elo_fields`. Each declares them itself, in the order of its JSON."""

    elo: float | None
    elo_interval: Limits

    @property
    def lead(self) -> Estimate:
        return Estimate.within(self.elo, self.elo_interval)


def elo_fields(lead: Estimate) -> dict[str, Any]:
    """An Elo as a result holds it."""
    return {
        "elo": lead.finite_value,
        "elo_interval": lead.limits,
        "elo_limits": lead.limits,
        "elo_capped": lead.is_open,
    }


def score_fields(score: Estimate) -> dict[str, Any]:
    """The score and the Elo of a match, as its result holds them."""
    return {"mean_score": score.value, "score_interval": (score.low, score.high), **elo_fields(score.as_elo())}


def format_figures(value: float, figures: int) -> str:
    """The value to so many significant figures, such as 12,000 or 0.012."""
    return f"{float(f'{value:.{figures}g}'):,.10g}"


def percent_interval(share: float, interval: tuple[float, float]) -> str:
    return Estimate(share, *interval).in_table(PERCENT)


def _number(value: float, form: str) -> str:
    """Zero has no sign."""
    text = format(value, form)
    return text.lstrip("+") if text == format(0.0, form) else text
