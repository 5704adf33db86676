"""Whether a training learned."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tangled_search.core.units import counted
from tangled_search.stats.estimates import Estimate
from tangled_search.stats.intervals import expected_score
from tangled_search.stats.stored import without_stand_ins
from tangled_search.stats.verdicts import UNCERTAIN_RATES, has_uncertain_errors

Measure = Mapping[str, Any]  # A line of the log that has a `mean_score`.


def measured_score(measure: Measure) -> Estimate:
    return Estimate(measure["mean_score"], *map(expected_score, Estimate.elo_in(measure)[1:]))


def measures_in(lines: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    return [without_stand_ins(line) for line in lines if "mean_score" in line]


def training_verdict(measures: Sequence[Measure], opponent: str) -> str:
    """The last measure against the first.

    Mean scores are compared, since a clean sweep has no finite Elo. The two measures are treated as independent. They
    share their openings and positions, so that tends to make the interval wider than it need be.
    """
    if not measures:
        return "Nothing was measured, so it is not known whether the agent learned. A duel can tell."
    if len(measures) == 1:
        return "The agent has been measured only once, so it is not known whether it learned."
    first, last = measures[0], measures[-1]
    gain = measured_score(last).minus(measured_score(first))
    signs = {"mean score": gain.sign}  # 1 if clearly better, and -1 if clearly worse.
    evidence = (
        f"From {first['games']:,} to {counted(last['games'], 'self-play game')}, its mean score against {opponent} "
        f"went from {first['mean_score']:.1%} to {last['mean_score']:.1%}: {gain.in_points()}."
    )
    if "error_rate" in first and "error_rate" in last:
        change = Estimate.error_rate_in(last).minus(Estimate.error_rate_in(first))
        signs["error rate"] = -change.sign
        evidence += f" Its error rate went from {first['error_rate']:.1%} to {last['error_rate']:.1%}: "
        evidence += f"{change.in_points()}."
        if has_uncertain_errors([first, last]):
            evidence += f" {UNCERTAIN_RATES}"
    better, worse = (" and ".join(name for name in signs if signs[name] == sign) for sign in (1, -1))
    if better and worse:
        return f"The two measures disagree on whether the agent learned. {evidence}"
    if better or worse:
        return f"The agent {'learned' if better else 'got worse'}, judging by its {better or worse}. {evidence}"
    return f"There is no clear sign that the agent learned. {evidence}"
