"""Sentences that the verdicts of several commands share."""

from collections.abc import Iterable, Mapping
from typing import Any

from tangled_search.stats.estimates import Estimate

UNCERTAIN_RATES = "These error rates are uncertain, since the judge's own error could change some exact values."
_RIVALS_NAMED = 3


def has_uncertain_errors(records: Iterable[Mapping[str, Any] | None]) -> bool:
    """Whether any of these audits or lines of a training's log has exact values that rest on fragile boards."""
    return any(record and record.get("uncertain_positions") for record in records)


def ranking_verdict(leader: str, leads: Mapping[str, Estimate], title: str) -> tuple[str | None, str]:
    """The leader, if every interval of its `leads` lies above 0, and the verdict in words.

    `leads` has the nearest rival first, and `title` is such as "the strongest agent".
    """
    close = [rival for rival, lead in leads.items() if lead.sign <= 0]
    rival = close[0] if close else next(iter(leads))
    lead = f"The lead of {leader} over {rival} is {leads[rival].in_sentence()}."
    if not close:
        return leader, f"{leader} is {title}. {lead}"
    *named, last = [leader, *close] if len(close) <= _RIVALS_NAMED else [leader, rival, f"{len(close) - 1} others"]
    return None, f"It is too close to call whether {', '.join(named)} or {last} is {title}. {lead}"
