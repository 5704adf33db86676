"""The report on a race."""

from typing import Any

from tangled_search.arena.studies.race import MATCHES_FOLDER
from tangled_search.arena.studies.race_figure import race_figure
from tangled_search.report.page import Page, Section, with_interval


def race_page(run: dict[str, Any], result: dict[str, Any]) -> Page:
    rows = [["agent", "CPU seconds of training", "Elo (95%)", "by seed", "leaves a move", "CPU ms a move"]]
    points = [(label, point) for label, curve in result["curves"].items() for point in curve]
    for label, point in [*points, *result["opponents"].items()]:
        rows.append(
            [
                label,
                f"{point['cpu_seconds']:,.1f}" if "cpu_seconds" in point else "-",
                with_interval(point["elo"], point["elo_interval"]) + " *" * point["elo_capped"],
                ", ".join(f"{elo:+.0f}" for elo in point.get("by_seed", ())) or "-",
                f"{point['evaluations_per_move']:,.0f}",
                f"{1000 * point['seconds_per_move']:,.2f}",
            ]
        )
    scale = f"On Davidson's scale, with {result['anchor']} at 0: 400 points are ten wins to each loss."
    star = f"A star marks a rating that rests on a perfect score. For the games, report on the folder {MATCHES_FOLDER}."
    return Page(
        kind="race",
        title=f"A race of {', '.join(result['curves'])}",
        game=result["game"],
        judge=result["judge"],
        seed=result["seed"],
        lead=[result["verdict"], *(f"Warning: {text}" for text in result["warnings"])],
        sections=[
            Section("race", "Strength against training time", scale, race_figure(result), wide=True),
            Section("checkpoints", "Checkpoints and opponents", star, table=rows, wide=True),
        ],
        settings=run["identity"],
    )
