"""Learning curves, drawn from the lines of a training log."""

import textwrap
from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

from tangled_search.stats.estimates import Estimate
from tangled_search.stats.stored import without_stand_ins
from tangled_search.stats.verdicts import has_uncertain_errors
from tangled_search.studies.chart_parts import COLOURS, chart, draw_curve, panels

_POINTS_PER_CURVE = 1000
_PANEL_INCHES = 3.6
_LETTERS_PER_PANEL = 40


@chart
def learning_curves(narrow: bool, lines: Sequence[dict[str, Any]], title: str, opponent: str) -> Figure:
    """One panel for each measure that was taken and one for each loss, against the games played."""
    stride = 1 + len(lines) // _POINTS_PER_CURVE
    lines = [without_stand_ins(line) for row, line in enumerate(lines) if row % stride == 0 or "mean_score" in line]
    present = dict.fromkeys(key for line in lines for key in line)
    caveat = " (uncertain)" if has_uncertain_errors(lines) else ""
    measures = {
        "elo": (Estimate.elo_in, f"Elo against {opponent}"),
        "error_rate": (Estimate.error_rate_in, f"errors in critical positions{caveat}"),
    }
    names = [key for key in measures if key in present] + [key for key in present if key.endswith("_loss")]
    columns = max(len(names), 2)
    figure, grid = panels(narrow, max(len(names), 1), _PANEL_INCHES * columns, 3.4)
    if title:
        figure.suptitle(textwrap.fill(title, _LETTERS_PER_PANEL * columns), parse_math=False)
    for axes, name in zip(grid, names, strict=False):
        points = [line for line in lines if name in line]
        games = [line["games"] for line in points]
        if name in measures:
            estimate, heading = measures[name]
            draw_curve(axes, games, list(map(estimate, points)), COLOURS[0], "o")
            heading = f"{textwrap.fill(heading, _LETTERS_PER_PANEL, max_lines=2)}\nwith 95% intervals"
        else:
            axes.plot(games, [line[name] for line in points], ".-" if len(points) == 1 else "-", color=COLOURS[0], lw=1)
            heading = name.replace("_", " ")
        if name == "error_rate":
            axes.set_ylim(bottom=0)
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.set_title(heading, fontsize="medium", parse_math=False)
        axes.set_xlabel("self-play games")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.grid(alpha=0.3)
    return figure
