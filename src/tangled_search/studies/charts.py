"""The curves that a training and a race save, and what all charts share: colours, layouts and open-ended intervals.

A chart is laid out for paper and wide screens, or for a phone if it is `narrow`.
"""

import math
import textwrap
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

from tangled_search.core.storage.files import atomic_file
from tangled_search.core.units import counted
from tangled_search.stats.estimates import Estimate
from tangled_search.stats.stored import without_stand_ins
from tangled_search.studies.pool_ratings import PoolRatings
from tangled_search.studies.wording import has_uncertain_errors

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222", "#999999")
_MARKERS = "osD^vPX*<>h"
_NARROW_INCHES = 4.2  # A point is about one pixel when this fills a phone's screen.
_NARROW_PANEL_INCHES = 2.9
_LEGEND_LINE_INCHES = 0.22
_LEAST_ARROW = 100  # In Elo, the only scale on which a limit can be missing.
_STACKED_GAP = 0.06  # As a share of the figure's height.
_POINTS_PER_CURVE = 1000
_PANEL_INCHES = 3.6
_LETTERS_PER_PANEL = 40
_DASHES = ("--", ":", "-.")
_GREY = "#666666"
_NAME_WIDTH = 28


def save_png(figure: Figure, path: Path, dpi: int) -> None:
    with atomic_file(path) as file:
        figure.savefig(file, format="png", dpi=dpi)


def style(index: int) -> tuple[str, str]:
    """The colour and the marker of a series."""
    return COLOURS[index % len(COLOURS)], _MARKERS[index % len(_MARKERS)]


def legend_handle(index: int) -> Line2D:
    colour, marker = style(index)
    return Line2D([], [], color=colour, marker=marker, markersize=5)


def panels(narrow: bool, count: int, width: float, height: float, *, sharey: bool = False) -> tuple[Figure, list[Axes]]:
    """Panels side by side in a figure of this size in inches, or stacked if `narrow`."""
    size = (_NARROW_INCHES, height if count == 1 else count * _NARROW_PANEL_INCHES) if narrow else (width, height)
    figure = Figure(figsize=size, layout=ConstrainedLayoutEngine(hspace=_STACKED_GAP))
    grid = figure.subplots(*((count, 1) if narrow else (1, count)), sharey=sharey, squeeze=False)
    for axes in grid.flat:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, list(grid.flat)


def add_legend(narrow: bool, figure: Figure, handles: Sequence[Artist], labels: Sequence[str]) -> list[Any]:
    """Put a legend beside the panels, or below them if `narrow`. Returns its texts."""
    if narrow:
        lines = sum(1 + label.count("\n") for label in labels)
        figure.set_figheight(figure.get_figheight() + lines * _LEGEND_LINE_INCHES)
    place: Any = "outside lower left" if narrow else "outside right upper"
    return figure.legend(handles, labels, loc=place, frameon=False).get_texts()


def marker_position(estimate: Estimate) -> float:
    """The estimate, or else its one finite limit, or else NaN."""
    return next(filter(math.isfinite, estimate), math.nan)


def draw_estimate(
    axes: Axes, at: float, estimate: Estimate, colour: str, marker: str, *, across: bool = False, **line: Any
) -> None:
    """Draw an upright interval at x = `at`, or one that runs `across` at y = `at`.

    Where a limit does not exist, an arrow runs to the edge of the axes. Where there is no finite estimate either, a
    hollow marker stands on the other limit.
    """

    def oriented(place: Any, level: Any) -> tuple[Any, Any]:
        return (level, place) if across else (place, level)

    known = sorted(filter(math.isfinite, estimate))
    axes.plot(*oriented([at] * len(known), known), color=colour, solid_capstyle="butt", **line)
    arrow = {"arrowstyle": "-|>", "color": colour, "shrinkA": 0, "shrinkB": 0, "linewidth": 1.5, **line}
    for edge, limit in enumerate(estimate.limits):  # The low edge of the axes is 0, and the high edge is 1.
        if limit is None:
            start = known[-edge] if known else 0
            axes.update_datalim([oriented(at, start + (2 * edge - 1) * _LEAST_ARROW)])
            tip, tail = oriented(at, edge), oriented(at, start)
            axes.annotate("", tip, tail, oriented("data", "axes fraction"), "data", arrow, zorder=2)
    fill = colour if math.isfinite(estimate.value) else "white"
    axes.plot(*oriented(at, marker_position(estimate)), marker, color=colour, mfc=fill, ms=5, zorder=3, clip_on=False)


def draw_curve(axes: Axes, places: Sequence[float], estimates: Sequence[Estimate], colour: str, marker: str) -> None:
    """Estimates joined by a line and a band, both of which break where a figure is not finite."""
    values, lows, highs = np.where(np.isfinite(estimates), estimates, np.nan).T
    axes.fill_between(places, lows, highs, color=colour, alpha=0.13, linewidth=0)
    axes.plot(places, values, color=colour)
    for place, estimate in zip(places, estimates, strict=True):
        draw_estimate(axes, place, estimate, colour, marker, linewidth=1, alpha=0.9 if estimate.is_open else 0.45)


def learning_curves(lines: Sequence[dict[str, Any]], title: str, opponent: str, *, narrow: bool = False) -> Figure:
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


def race_figure(pool: PoolRatings, game: str, seeds: int, *, narrow: bool = False) -> Figure:
    """The ratings of a race's or an experiment's pool, against training time."""
    figure, (axes,) = panels(narrow, 1, 9, 4.2 if narrow else 5)
    handles, names = [], list(pool.curves)
    for index, points in enumerate(pool.curves.values()):
        draw_curve(axes, [point.cpu_seconds for point in points], [point.lead for point in points], *style(index))
        handles.append(legend_handle(index))
    longest = max(points[-1].cpu_seconds for points in pool.curves.values())
    for number, ((name, opponent), dashes) in enumerate(zip(pool.opponents.items(), cycle(_DASHES))):
        rating = opponent.lead
        handles.append(axes.axhline(marker_position(rating), color=_GREY, linestyle=dashes, linewidth=1.2))
        if rating.is_open:
            draw_estimate(axes, 0.03 * number * longest, rating, _GREY, "o", linewidth=1)
        else:
            axes.axhspan(rating.low, rating.high, color=_GREY, alpha=0.08, linewidth=0)
        names.append(f"{name}: {rating.in_table()}" if rating.is_open else name)
    clock = "" if pool.move_seconds is None else f" at {1000 * pool.move_seconds:g} ms a move"
    title = f"{game}{clock}: 95% intervals over {counted(seeds, 'seed')} and {counted(pool.games, 'game')}"
    # The space keeps a name that starts with an underscore, which Matplotlib would leave out of a legend.
    labels = [f" {textwrap.fill(name, _NAME_WIDTH, max_lines=4)}" for name in names]
    texts = [
        axes.set_title(textwrap.fill(title, 40 if narrow else 80), fontsize="medium"),
        axes.set_ylabel(f"Elo above {pool.anchor:.{30 if narrow else 50}}"),
        *add_legend(narrow, figure, handles, labels),
    ]
    for text in texts:
        text.set_parse_math(False)  # Users' labels may hold dollar signs.
    axes.set(xlabel="CPU seconds of training", xlim=(0, None))
    axes.grid(alpha=0.25)
    return figure
