from collections.abc import Iterator, Mapping
from typing import Any

from tangled_search.cli.terminal import say, show_table
from tangled_search.core.errors import shorten
from tangled_search.core.units import counted, format_bytes
from tangled_search.results.tabular import dotted_items
from tangled_search.tangled.commands.store_summary import Source, StoreResult


def show_store(result: StoreResult) -> None:
    if not result.sources:
        say(f"Nothing has been bought. The store is {result.path}.")
        return
    say(f"The store holds {counted(result.calls, 'call')}, in {format_bytes(result.bytes)}.", "bold")
    say(result.path, "dim")
    numbered = list(enumerate(result.sources, 1))
    show_table(
        ["", "board", "judge", "calls", "jobs", "QPU seconds", "last call (UTC)"],
        (
            [
                number,
                source.board or f"{source.vertices:,} vertices, {source.edges:,} edges",
                source.judge_settings["name"],
                f"{source.calls:,}",
                f"{source.jobs:,}" if source.jobs else "-",
                "-" if source.qpu_seconds is None else f"{source.qpu_seconds:,.3f}",
                (source.last or "-")[:16],
            ]
            for number, source in numbered
        ),
        left=(1, 2),
    )
    for number, source in numbered:
        say(f"{number}: {_in_words(source.judge_settings)}", "dim")
        for remark in _remarks(source):
            say(f"{number}: {remark}", "yellow")
    say()
    if not result.boards:
        say("No board has both a cheap and a costly verdict. `hybrid` records both for the boards that it sends.")
        return
    say(f"The costly judges overturned {result.overturned:,} of {result.boards:,} cheap verdicts.", "bold")
    show_table(
        ["", "cheap judge", "ε", "boards", "overturned", "share"],
        (
            [
                number,
                _in_words(each.cheap_settings),
                f"{each.epsilon:g}",
                f"{each.boards:,}",
                f"{each.overturned:,}",
                f"{each.rate:.1%}",
            ]
            for number, source in numbered
            for each in source.overturns
        ),
        left=(1,),
    )
    say("These boards were chosen by `hybrid`. For a rate over all boards, use `table compare --sample`.", "dim")


def _in_words(settings: Mapping[str, Any]) -> str:
    items = ((key, value) for key, value in dotted_items(settings) if key not in ("name", "version"))
    given = [f"{key}={shorten(str(value))}" for key, value in items if value is not None]
    return f"{settings['name']} ({', '.join(given)})" if given else settings["name"]


def _remarks(source: Source) -> Iterator[str]:
    if len(source.graph_ids) > 1:
        yield f"Its jobs ran on {len(source.graph_ids)} working graphs: {', '.join(source.graph_ids)}."
    if source.unfinished_calls:
        yield f"Unfinished calls: {source.unfinished_calls:,}. Each goes on when its board is next asked about."
    if source.open_jobs:
        yield f"Jobs still to be fetched: {', '.join(source.open_jobs)}. Run the command that was stopped again."
