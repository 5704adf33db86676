"""Print the result of `bench`."""

from tangled_search.cli.show.context import show_heading
from tangled_search.cli.terminal import say, show_table
from tangled_search.stats.estimates import format_figures
from tangled_search.tangled.commands.bench import BenchResult


def show_bench(result: BenchResult) -> None:
    show_heading("Speed on one core, with compiling left out", result)
    show_table(
        ["work", "each CPU second", "", "signature"],
        ([rate.work, format_figures(rate.rate, 3), rate.unit, rate.signature or ""] for rate in result.rates),
        left=(0, 2, 3),
    )
    say("A signature is a hash of a search's moves: two versions with the same signature chose the same moves.", "dim")
    say(", ".join(result.machine.values()), "dim")
    say(", ".join(f"{name} {version}" for name, version in result.libraries.items()), "dim")
