from pathlib import Path

from tangled_search.cli.show.context import percent_interval, show_footnotes, show_heading, usage_in_words
from tangled_search.cli.show.scores import show_table_counts
from tangled_search.cli.terminal import say, show_table
from tangled_search.tangled.commands.comparison import CompareResult
from tangled_search.tangled.commands.table_exchange import TableExportResult, TableImportResult


def show_comparison(result: CompareResult, pictures: list[Path]) -> None:
    show_heading(f"{result.judge} beside {result.second_judge}, with a draw within {result.epsilon:g} of 0", result)
    rate, interval = result.disagree_rate, result.disagree_interval
    share = f" ({rate:.2%})" if interval is None else f", or {percent_interval(rate, interval)} with 95% confidence"
    say(
        f"They name different winners on {result.disagree:,} of {result.boards_in_words}{share}. "
        f"Scores differ by {result.mean_difference:.3f} on average, and by at most {result.max_difference:.3f}."
    )
    if result.unique < result.compared:
        say(f"The sample holds {result.unique:,} different boards.")
    show_table(
        ["", *(f"{result.second_judge}: {winner}" for winner in result.confusion)],
        ([f"{result.judge}: {winner}", *(f"{n:,}" for n in row.values())] for winner, row in result.confusion.items()),
    )
    caught = "" if result.caught is None else f", so it catches {result.caught:.1%} of the disagreements"
    say(
        f"A band of {result.band:g} around the draw lines of {result.judge} holds {result.in_band:,} boards. "
        f"{result.disagree_in_band:,} of them differ{caught}."
    )
    say(
        f"{result.fragile:,} boards are fragile: {result.fragile_by_judge[0]:,} within the error of {result.judge}, "
        f"and {result.fragile_by_judge[1]:,} within that of {result.second_judge}. "
        f"{result.disagree - result.disagree_fragile:,} disagreements lie beyond both errors."
    )
    for picture in pictures:
        say(f"Histogram: {picture}")
    if result.second_judge_usage:
        say(f"The second judge spent: {usage_in_words(result.second_judge_usage)}.")
    show_footnotes(result)


def show_export(result: TableExportResult) -> None:
    show_table_counts(result)
    say(f"Written to {result.path}, with the checksum {result.checksum}.")


def show_import(result: TableImportResult) -> None:
    show_table_counts(result, "Every finished board" if result.complete else "A partial table")
    if judge := result.provenance.get("judge"):
        say(f"The file says that it was made by {judge}.")
    say(f"Kept in {result.path}.")
    rest = "" if result.complete else ", where the fallback scores the boards that it lacks"
    say(f"Use it on {result.game} with --judge {result.judge}{rest}.", "bold")
