"""The lines that results have in common."""

from collections.abc import Iterable
from typing import Any

from tangled_search.cli.terminal import say, show_table
from tangled_search.core.units import counted, format_bytes, format_seconds
from tangled_search.matches.context import AgentInfo, Result
from tangled_search.stats.estimates import PERCENT, Estimate, open_interval_notes
from tangled_search.studies.costs.estimate_result import EstimateResult, in_words

_MAX_PARTS_SHOWN = 12
_ORIGINS = {"trained": "trained now", "cache": "from the cache", "file": "from a file"}


def show_heading(title: str, result: Result) -> None:
    say(title, "bold")
    say(f"game {result.game}, judge {result.judge}, seed {result.seed}, tangled-search {result.version}", "dim")


def show_sources(agent: AgentInfo, judge: str) -> None:
    """Where the agent's knowledge came from, and what that cost."""
    if agent.adjudicator != judge:
        spent = f", which spent: {usage_in_words(agent.adjudicator_usage)}" if agent.adjudicator_usage else ""
        say(f"{agent.label} searches with the adjudicator {agent.adjudicator}{spent}.")
    if (model := agent.model) is not None:
        say(
            f"Model of {agent.label}: {_ORIGINS[model.origin]}. It cost {counted(model.games, 'game')}, "
            f"{counted(model.evaluations, 'leaf', 'leaves')} and {format_seconds(model.cpu_seconds)} of CPU time"
            f"{' beside a GPU' if model.device == 'cuda' else ''}, with rewards from {model.adjudicator}"
            + (f" and {counted(model.costly_calls, 'costly call')}." if model.costly_calls else ".")
        )
        if model.parent_cpu_seconds is not None:
            say(
                f"  That includes {format_seconds(model.parent_cpu_seconds)} for {model.parent}, which it started from."
            )
        elif model.parent is not None:
            say(f"  That leaves out {model.parent}, which it started from, and whose cost was not recorded.")
        say(f"  {model.path}", "dim")


def show_footnotes(result: Result) -> None:
    if result.judge_usage:
        say(f"The judge spent: {usage_in_words(result.judge_usage)}.")
    for warning in result.warnings:
        say(f"Warning: {warning}", "yellow")


def show_interval_notes(records: Iterable[Any]) -> None:
    """Explain the open-ended intervals in a table of these records' Elo, if it has any."""
    for note in open_interval_notes(Estimate.elo_in(vars(record)) for record in records):
        say(note, "dim")


def show_verdict(verdict: str) -> None:
    say()
    say(verdict, "bold")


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


def percent_interval(share: float, interval: tuple[float, float]) -> str:
    return Estimate(share, *interval).in_table(PERCENT)


def show_estimate(result: EstimateResult) -> None:
    show_heading("Dry run: nothing was played, trained or paid for", result)
    if result.parts:
        rows = ([part.work, format_seconds(part.cpu_seconds, 2)] for part in result.parts[:_MAX_PARTS_SHOWN])
        show_table(["work", "CPU time"], rows)
    say(in_words(result), "bold")
    say(f"It needs up to {format_bytes(result.memory_bytes)} of memory. Compiling is not included.")
    show_footnotes(result)
