"""A race in the terminal."""

from tangled_search.cli.show.context import show_footnotes, show_heading, show_interval_notes, show_verdict
from tangled_search.cli.terminal import say, show_table
from tangled_search.core.units import counted
from tangled_search.stats.estimates import Estimate
from tangled_search.stats.ratings import SCALE_IN_WORDS
from tangled_search.studies.pool_ratings import Strength
from tangled_search.studies.race_summary import RaceResult


def show_race(result: RaceResult) -> None:
    show_heading(f"Race of {', '.join(result.curves)}", result)
    say(
        f"{result.games:,} games and {counted(len(result.seeds), 'seed')}. Ratings are on Davidson's scale, "
        f"where {SCALE_IN_WORDS}, with {result.anchor} at 0."
    )
    points = [(label, point) for label, curve in result.curves.items() for point in curve]
    rows = [[label, f"{point.cpu_seconds:,.1f}", f"{point.games:,.0f}", *_strength(point)] for label, point in points]
    rows += [[label, "-", "-", *_strength(each)] for label, each in result.opponents.items()]
    show_table(
        ["agent", "CPU s of training", "self-play games", "Elo (95% interval)", "leaves a move", "ms a move"], rows
    )
    show_interval_notes(each for _, each in [*points, *result.opponents.items()])
    show_footnotes(result)
    say(f"Figure: {result.figure}")
    show_verdict(result.verdict)


def _strength(strength: Strength) -> list[str]:
    return [
        Estimate.elo_in(vars(strength)).in_table(),
        f"{strength.evaluations_per_move:,.0f}",
        f"{1000 * strength.seconds_per_move:.2f}",
    ]
