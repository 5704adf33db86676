"""The parts that the descriptions of several results share."""

from collections.abc import Iterable, Mapping
from typing import Any

from tangled_search.agents.base import ModelSource
from tangled_search.core.units import counted, format_seconds
from tangled_search.matches.context import AgentInfo, Result
from tangled_search.results.description import BREAK, Alert, Description, Heading, Local, Note, signed
from tangled_search.stats.estimates import Estimate

CRITICAL_NOTE = Note("A position is critical if some legal move worsens the exact result. An error is such a move.")
REGRET_NOTE = Note(
    "A move's regret is the exact value that it gives up: 1 from a win to a draw, and 2 from a win to a loss."
)
UNCERTAIN_RATES = "These error rates are uncertain, since the judge's own error could change some exact values."
_OPEN_INTERVAL_NOTES = {  # By the number of missing limits.
    1: '"At least" or "at most" means that the games set no limit on the other side, as after a clean sweep.',
    2: '"Not determined" or "no limits" means that the games set no limit on either side.',
}
_ORIGINS = {"trained": "trained now", "cache": "from the cache", "file": "from a file"}


def heading(result: Result, title: str) -> Heading:
    return Heading(title, result.game, result.judge, result.seed, result.version)


def footnotes(result: Result) -> Description:
    yield BREAK
    if result.judge_usage:
        yield f"The judge spent: {usage_in_words(result.judge_usage)}."
    for warning in dict.fromkeys(result.warnings):
        yield Alert(f"Warning: {warning}")


def describe_agent(agent: AgentInfo, judge: str, models: Mapping[str, ModelSource] | None = None) -> Description:
    """Where the agent's knowledge came from, and what that cost. `models`, by name, replace its own."""
    if agent.adjudicator != judge:
        spent = f", which spent: {usage_in_words(agent.adjudicator_usage)}" if agent.adjudicator_usage else ""
        yield f"{agent.label} searches with the adjudicator {agent.adjudicator}{spent}."
    if models is None:
        models = {} if agent.model is None else {agent.label: agent.model}
    for name, model in models.items():
        device = " beside a GPU" if model.device == "cuda" else ""
        calls = f" and {counted(model.costly_calls, 'costly call')}" if model.costly_calls else ""
        yield (
            f"Model of {name}: {_ORIGINS[model.origin]}. It cost {counted(model.games, 'game')}, "
            f"{counted(model.evaluations, 'leaf', 'leaves')} and {format_seconds(model.cpu_seconds)} of CPU time"
            f"{device}, with rewards from {model.adjudicator}{calls}."
        )
        if model.parent_cpu_seconds is not None:
            included = format_seconds(model.parent_cpu_seconds)
            yield f"  That includes {included} for {model.parent}, which it started from."
        elif model.parent is not None:
            yield f"  That leaves out {model.parent}, which it started from, and whose cost was not recorded."
        yield Local(f"  {model.path}")


def interval_notes(leads: Iterable[Estimate]) -> Description:
    """Explain the open-ended intervals in a table of these leads in Elo, if it has any."""
    missing = {lead.limits.count(None) for lead in leads}
    return [Note(note) for count, note in _OPEN_INTERVAL_NOTES.items() if count in missing]


def has_uncertain_errors(lines: Iterable[Mapping[str, Any]]) -> bool:
    """Whether any of these lines of a training's log has exact values that rest on fragile boards."""
    return any(line.get("uncertain_positions") for line in lines)


def usage_in_words(usage: dict[str, Any]) -> str:
    """An adjudicator's usage as a list in words. Counts of zero are left out, except the count of calls."""
    words = []
    for key, value in usage.items():
        name = key.replace("_", " ")
        if isinstance(value, bool):
            words.append(name if value else f"no {name}")
        elif value or key == "calls":
            words.append(f"{name} {value}" if isinstance(value, str) else f"{name} {value:,.7g}")
    return ", ".join(words)


def exact_in_words(value: float | None, seats: tuple[str, str]) -> str:
    if value is None:
        return "-"
    return {1.0: f"{seats[0]} wins", 0.0: "draw", -1.0: f"{seats[1]} wins"}.get(value, signed(value, 4))


def format_tally(record: Any) -> str:
    return f"{record.wins}-{record.draws}-{record.losses}"
