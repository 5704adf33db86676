"""Which of an experiment's swept settings made a difference, and how much.

A value's figure is the mean of the cells that have it. Cells share each seed's openings, positions and sometimes
trainings, so values are compared seed by seed, as in an analysis of variance with repeated measures.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from tangled_search.core.units import counted
from tangled_search.results.description import Description, Note, Section
from tangled_search.stats.estimates import Estimate
from tangled_search.stats.intervals import Z_95

_FALSE_ALARMS = 0.05  # The chance that any of a measure's differences misses its true value.
_TIES_NAMED = 3
AUDIT_MEASURE = "error rate in critical positions"
POOL_MEASURE = "mean score against the other cells"


class Reading(NamedTuple):
    """One cell's figure on one measure, which is a share from 0 to 1."""

    by_seed: Sequence[float]
    sampled: Estimate  # With the error of its games or positions alone.
    games: int = 0  # For each seed, if it is a score in a pool.


@dataclass(frozen=True, kw_only=True)
class Effect:
    """The best value of a key against one other value, on one measure."""

    key: str
    measure: str
    best: str
    value: str
    difference: float  # The best value's share less this value's. It is negative for an error rate.
    difference_interval: tuple[float, float]  # All of a measure's intervals hold together with 95% confidence.
    clear: bool  # Whether the interval excludes 0.

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.difference, *self.difference_interval)


def match_measure(opponent: str) -> str:
    return f"mean score against {opponent}"


def short_key(key: str) -> str:
    """A key of the grid as labels and figures write it."""
    return key.removeprefix("agent.")


def effects_of(cells: Sequence[Mapping[str, str]], measures: Mapping[str, Sequence[Reading]]) -> list[Effect]:
    """`cells` are a whole grid, each with its value of every swept key, and a measure has a reading for each.

    The chance of a false alarm is shared equally among the keys, and then among all the pairs of a key's
    values, since any value might have come out best.
    """
    return [
        effect
        for measure, readings in measures.items()
        for key in cells[0]
        for effect in _compare(key, [cell[key] for cell in cells], measure, readings, _FALSE_ALARMS / len(cells[0]))
    ]


def _compare(key: str, values: list[str], measure: str, readings: Sequence[Reading], risk: float) -> Iterator[Effect]:
    from scipy.special import stdtrit

    names = list(dict.fromkeys(values))
    weights = np.array([[value == name for value in values] for name in names]) * len(names) / len(values)
    means = weights @ np.array([reading.by_seed for reading in readings])  # [values, seeds]
    seeds, level = means.shape[1], 1 - risk / 2 / math.comb(len(names), 2)
    errors = np.array([reading.sampled.high - reading.sampled.low for reading in readings]) / 2 / Z_95
    if measure == POOL_MEASURE:  # A game between two cells moves both of their scores, in opposite directions.
        errors *= math.sqrt(2)
    # Cells may play the very same games, as when a key does nothing. Only a spread between seeds would show that.
    errors = np.sqrt(weights**2 @ errors**2) if seeds > 1 else weights @ errors
    best, *others = np.argsort(means.mean(axis=1) * (1 if measure == AUDIT_MEASURE else -1), kind="stable").tolist()
    for other in others:
        gaps = means[best] - means[other]
        # A few seeds can agree by luck more closely than the number of their games allows.
        reach = NormalDist().inv_cdf(level) * math.hypot(errors[best], errors[other])
        if seeds > 1:
            # The variance of a gap is pooled over all the values, unless this pair's own is larger.
            pooled = 2 * (means - means.mean(axis=0)).var(axis=1, ddof=1).sum() / (len(names) - 1)
            student = stdtrit((len(names) - 1) * (seeds - 1), level)
            reach = max(reach, student * math.sqrt(max(pooled, gaps.var(ddof=1)) / seeds))
        gap = float(gaps.mean())
        yield Effect(
            key=key,
            measure=measure,
            best=names[best],
            value=names[other],
            difference=gap,
            difference_interval=(max(gap - float(reach), -1.0), min(gap + float(reach), 1.0)),
            clear=bool(abs(gap) > reach),
        )


def describe_effects(effects: Sequence[Effect]) -> Description:
    table = [
        {
            "measure": each.measure,
            "setting": short_key(each.key),
            "best value": each.best,
            "against": each.value,
            "percentage points": Estimate(*(100 * share for share in each.estimate)).in_table("+z.1f"),
            "clear": "yes" if each.clear else "no",
        }
        for each in effects
    ]
    if table:
        yield Section(table, "What each setting changed", "effects", left=["setting", "best value", "against"])
        yield Note(
            "Each value's cells are averaged. The intervals allow for the many comparisons: those of one measure "
            "hold together with 95% confidence."
        )


def effects_in_words(effects: Sequence[Effect], measure: str) -> list[str]:
    """Which keys mattered on this measure, and then a sentence for each key, with those that mattered first."""
    by_key: dict[str, list[Effect]] = {}
    for each in sorted((each for each in effects if each.measure == measure), key=lambda each: not each.clear):
        by_key.setdefault(short_key(each.key), []).append(each)
    clear, unclear = (_listed([key for key, own in by_key.items() if own[0].clear == side]) for side in (True, False))
    headline = f"Judged by the {measure}, {clear or 'no swept setting'} made a clear difference"
    headline += f". None is proven for {unclear}." if clear and unclear else "."
    averaged = ", on average over the other settings" if len(by_key) > 1 else ""
    return [headline, *(f"For {key}, {_key_in_words(own)}{averaged}." for key, own in by_key.items())]


def _key_in_words(effects: list[Effect]) -> str:
    shown = max(effects, key=lambda each: (each.clear, abs(each.difference)))
    size = f"differs from [{shown.value}] by {shown.estimate.in_points()}"
    if not shown.clear:
        return f"no value is clearly best: [{shown.best}] {size}"
    ties = [f"[{each.value}]" for each in effects if not each.clear]
    rivals = _listed(ties, "or") if len(ties) <= _TIES_NAMED else counted(len(ties), "other value")
    doubt = f", though not clearly better than {rivals}" if ties else ""
    return f"[{shown.best}] did best{doubt}. It {size}"


def _listed(words: list[str], joint: str = "and") -> str:
    return f" {joint} ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))
