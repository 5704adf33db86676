"""Print the results of `list` and `cache`."""

from typing import Any

from tangled_search.cli.terminal import say, show_table
from tangled_search.core.storage.eviction import LIMIT_VARIABLE
from tangled_search.core.units import format_bytes
from tangled_search.tools.cache import CacheResult


def show_catalogue(listing: dict[str, Any]) -> None:
    for kind, title in (("agents", "agent"), ("networks", "network"), ("adjudicators", "adjudicator")):
        show_table([title, ""], ([name, entry["summary"]] for name, entry in listing[kind].items()), left=(0, 1))
    boards = {name: entry["board"] for name, entry in listing["games"].items() if "board" in entry}
    show_table(
        ["Tangled board", "snowdrop", "vertices", "edges", "red", "blue", "ε", "ns", "judge"],
        (
            [
                name,
                board["snowdrop_id"] or "-",
                board["vertices"],
                len(board["edges"]),
                board["red"],
                board["blue"],
                f"{board['epsilon']:g}",
                f"{board['anneal_ns']:g}",
                board["judge"],
            ]
            for name, board in boards.items()
        ),
        left=(0, 8),
    )
    say("Red and blue are the players' vertices, ε is the draw margin, and ns is the anneal's time.", "dim")
    if others := [[name, entry["summary"]] for name, entry in listing["games"].items() if name not in boards]:
        show_table(["other game", ""], others, left=(0, 1))
    say("For the keys of one, run: tangled-search list NAME")
    say(f"Cache: {listing['cache']}", "dim")
    say(f"Store: {listing['data']}", "dim")


def show_entry(entry: dict[str, Any]) -> None:
    say(f"{entry['name']}: {entry['summary']}", "bold")
    if "board" in entry:
        say("Edges, in order: " + " ".join(f"{first}-{second}" for first, second in entry["board"]["edges"]))
    show_table(
        ["key", "default", "meaning"],
        ([key, _default(field["default"]), _meaning(field)] for key, field in entry["keys"].items()),
        left=(0, 1, 2),
    )


def _default(value: Any) -> str:
    if isinstance(value, dict):
        return str(value.get("name", "-"))
    return "-" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _meaning(field: dict[str, Any]) -> str:
    return field["description"] + (f" One of: {', '.join(map(str, field['choices']))}." if field["choices"] else "")


def show_cache(result: CacheResult) -> None:
    if result.freed_bytes:
        say(f"Freed {format_bytes(result.freed_bytes)}.")
    say(f"{result.path} holds {format_bytes(result.bytes)}, of at most {format_bytes(result.limit_bytes)}.", "bold")
    if result.kinds:
        rows = ([kind, f"{held.entries:,}", format_bytes(held.bytes)] for kind, held in result.kinds.items())
        show_table(["kind", "entries", "size"], rows)
    if result.kept_models:
        runs = sorted({run for runs in result.kept_models.values() for run in runs})
        say(f"Models that are kept because a run has no copy of them: {len(result.kept_models):,}. The runs:")
        say("\n".join(f"  {run}" for run in runs), "dim")
    say(f"{LIMIT_VARIABLE} sets the limit.", "dim")
