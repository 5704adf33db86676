from tangled_search.arena.studies.race_summary import RaceResult, Strength
from tangled_search.cli.show.context import show_footnotes, show_heading
from tangled_search.cli.terminal import say, show_table, signed


def show_race(result: RaceResult) -> None:
    show_heading(f"Race of {', '.join(result.curves)}", result)
    say(f"{result.games:,} games. Ratings are on Davidson's scale, and each is a mean over the seeds {result.seeds}.")
    rows = [
        [label, f"{point.cpu_seconds:,.1f}", f"{point.games:,.0f}", *_strength(point)]
        for label, points in result.curves.items()
        for point in points
    ]
    rows += [[label, "-", "-", *_strength(each)] for label, each in result.opponents.items()]
    show_table(["agent", "CPU s of training", "its games", "Elo", "95% interval", "leaves a move", "ms a move"], rows)
    if any(row[3].endswith("*") for row in rows):
        say("* Rests on a perfect score, which has no finite rating: the true gap may be larger.")
    show_footnotes(result)
    say(f"Figure: {result.figure}")
    say()
    say(result.verdict, "bold")


def _strength(strength: Strength) -> list[str]:
    low, high = strength.elo_interval
    return [
        signed(strength.elo, 0) + "*" * strength.elo_capped,
        "anchor" if low == high else f"{signed(low, 0)} to {signed(high, 0)}",
        f"{strength.evaluations_per_move:,.0f}",
        f"{1000 * strength.seconds_per_move:.2f}",
    ]
