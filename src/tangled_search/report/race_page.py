"""The report on a race."""

from typing import Any

from tangled_search.report.page import Page, Section, figure_caption, table_caption, warning_lines
from tangled_search.stats.estimates import Estimate
from tangled_search.stats.ratings import SCALE_IN_WORDS
from tangled_search.studies.race_figure import race_figure
from tangled_search.studies.study import MATCHES_FOLDER


def race_page(run: dict[str, Any], result: dict[str, Any]) -> Page:
    rows = [
        [
            "agent",
            "Elo (95% interval)",
            "CPU seconds of training",
            "self-play games",
            "by seed",
            "leaves a move",
            "CPU ms a move",
        ]
    ]
    points = [(label, point) for label, curve in result["curves"].items() for point in curve]
    ratings = []
    for label, point in [*points, *result["opponents"].items()]:
        ratings.append(rating := Estimate.elo_in(point))
        by_seed = ["none" if elo is None else f"{elo:+z.0f}" for elo in point.get("by_seed", ())]
        rows.append(
            [
                label,
                rating.in_table(),
                f"{point['cpu_seconds']:,.1f}" if "cpu_seconds" in point else "-",
                f"{point['games']:,.0f}" if "games" in point else "-",
                "-" if rating.is_open else ", ".join(by_seed) or "-",
                f"{point['evaluations_per_move']:,.0f}",
                f"{1000 * point['seconds_per_move']:,.2f}",
            ]
        )
    scale = f"On Davidson's scale, with {result['anchor']} at 0: {SCALE_IN_WORDS}."
    curves = figure_caption(ratings, scale, "The grey lines are the fixed opponents.")
    swept = any(None in point["by_seed"] and point["elo"] is not None for _, point in points)
    seeds = 'A seed has "none" where its own games give no finite rating. They still count.' if swept else ""
    table = table_caption(ratings, seeds, f"For the games, make a report of this race's folder {MATCHES_FOLDER}/.")
    return Page(
        kind="race",
        title=f"A race of {', '.join(result['curves'])}",
        game=result["game"],
        judge=result["judge"],
        seed=result["seed"],
        lead=[result["verdict"], *warning_lines(result["warnings"])],
        sections=[
            Section("race", "Strength against training time", curves, race_figure(result), wide=True),
            Section("checkpoints", "Checkpoints and opponents", table, table=rows, wide=True),
        ],
        settings=run["identity"],
    )
