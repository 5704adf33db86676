"""The curves that a training and a race save, and what all charts share: colours, layouts and open-ended intervals.

A chart is laid out for paper and wide screens, or for a phone if it is `narrow`.
"""

import math
import re
from collections.abc import Mapping, Sequence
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
from tangled_search.studies.pool_ratings import MISFIT, Lead, PoolRatings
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
_NAME_WIDTH = 32
_LONGEST_LABEL = 300
_MARKER_GAP = 0.022  # As a share of an axis: what keeps two markers apart.
_WIDEST_CROWD = 0.2  # As a share of an axis.


def save_png(figure: Figure, path: Path, dpi: int) -> None:
    with atomic_file(path) as file:
        figure.savefig(file, format="png", dpi=dpi)


def style(index: int) -> tuple[str, str]:
    """The colour and the marker of a series."""
    return COLOURS[index % len(COLOURS)], _MARKERS[index % len(_MARKERS)]


def wrapped(text: str, width: int = _NAME_WIDTH) -> str:
    """A user's text as a label of several lines. It is not cut, since specs may differ in any one value."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    text = text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL // 2]}…{text[-_LONGEST_LABEL // 2 :]}"
    start = f".{{0,{width - 1}}}"
    # In order of choice: all that is left, up to the end of a setting or a word, up to a value, or a full line.
    lines = re.findall(rf"\s*({start}.$|{start}(?:[,:]|[^ .](?= ))|{start}=|{start}.)", text)
    return "\n".join(lines).replace("$", r"\$")  # Matplotlib reads text between dollar signs as mathematics.


def side_by_side(axes: Axes, places: Sequence[float]) -> list[float]:
    """These x, moved as little as will keep their markers apart. The axis must already have its scale and limits."""
    from scipy.optimize import isotonic_regression

    scale = axes.xaxis.get_transform()
    at, (left, right) = scale.transform(np.array(places, float)), scale.transform(np.array(axes.get_xlim()))
    order, gap = np.argsort(at, kind="stable"), _MARKER_GAP * (right - left)
    crowd = (np.abs(at - at[:, None]) < gap).sum(axis=1).max()
    steps = np.arange(len(at)) * min(gap, _WIDEST_CROWD * (right - left) / crowd, (right - left) / 2 / len(at))
    at[order] = isotonic_regression(at[order] - steps).x + steps
    margin = (right - left) / 100
    axes.set_xlim(*scale.inverted().transform(np.array([min(left, at.min() - margin), max(right, at.max() + margin)])))
    return list(scale.inverted().transform(at))


def legend_handle(index: int) -> Line2D:
    colour, marker = style(index)
    return Line2D([], [], color=colour, marker=marker, markersize=5)


def panels(
    narrow: bool, count: int, width: float, height: float, *, sharey: bool = False, columns: int | None = None
) -> tuple[Figure, list[Axes]]:
    """Panels side by side, or in `columns`, or stacked if `narrow`. `width` and `height` are a row's, in inches."""
    columns = 1 if narrow else min(columns or count, count)
    rows = math.ceil(count / columns)
    size = (
        (_NARROW_INCHES, height if count == 1 else count * _NARROW_PANEL_INCHES) if narrow else (width, rows * height)
    )
    figure = Figure(figsize=size, layout=ConstrainedLayoutEngine(hspace=_STACKED_GAP))
    for number in range(1, count + 1):
        axes = figure.add_subplot(rows, columns, number, sharey=figure.axes[0] if sharey and number > 1 else None)
        axes.tick_params(labelleft=not sharey or (number - 1) % columns == 0)
        axes.spines[["top", "right"]].set_visible(False)
    return figure, figure.axes


def add_legend(narrow: bool, figure: Figure, handles: Sequence[Artist], labels: Sequence[str]) -> None:
    """Put a legend beside the panels, or below them if `narrow`."""
    inches = _LEGEND_LINE_INCHES * (1 + sum(1.1 + 0.8 * label.count("\n") for label in labels))
    figure.set_figheight(figure.get_figheight() + inches if narrow else max(figure.get_figheight(), inches))
    place: Any = "outside lower left" if narrow else "outside right upper"
    # The space keeps a name that starts with an underscore, which Matplotlib would leave out of a legend.
    figure.legend(
        handles,
        [f" {label}" if label.startswith("_") else label for label in labels],
        loc=place,
        frameon=False,
        labelspacing=0.7,
    )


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


def draw_curves(axes: Axes, curves: Mapping[int, Sequence[tuple[float, Estimate]]]) -> None:
    """Curves by the index of their style, with markers side by side. The x axis must have its scale and limits."""
    places = iter(side_by_side(axes, [place for curve in curves.values() for place, _ in curve]))
    for index, curve in curves.items():
        draw_curve(axes, [next(places) for _ in curve], [estimate for _, estimate in curve], *style(index))
    axes.grid(alpha=0.25)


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
        figure.suptitle(wrapped(title, _LETTERS_PER_PANEL * columns))
    for axes, name in zip(grid, names, strict=False):
        points = [line for line in lines if name in line]
        games = [line["games"] for line in points]
        if name in measures:
            estimate, heading = measures[name]
            draw_curve(axes, games, list(map(estimate, points)), COLOURS[0], "o")
            heading = f"{wrapped(heading, _LETTERS_PER_PANEL)}\nwith 95% intervals"
        else:
            axes.plot(games, [line[name] for line in points], ".-" if len(points) == 1 else "-", color=COLOURS[0], lw=1)
            heading = name.replace("_", " ")
        if name == "error_rate":
            axes.set_ylim(bottom=0)
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.set_title(heading, fontsize="medium")
        axes.set_xlabel("self-play games")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.grid(alpha=0.3)
    return figure


def race_figure(pool: PoolRatings, game: str, seeds: int, *, narrow: bool = False) -> Figure:
    """The ratings of a race's or an experiment's pool against training time, and under them the learners' leads."""
    leads: dict[str, list[Lead]] = {}
    for lead in pool.shown_leads:
        leads.setdefault(lead.agent, []).append(lead)
    figure, grid = panels(narrow, 1 + len(leads), 9, 3.3 if leads else 4.5, columns=1)
    letters, styles = 38 if narrow else 64, {name: index for index, name in enumerate(pool.curves)}
    longest = max(points[-1].cpu_seconds for points in pool.curves.values()) or 1
    time = "CPU seconds of training (close points are set apart)" if pool.leads else "CPU seconds of training"
    for axes in grid:
        axes.set(xlabel=wrapped(time, letters), xlim=(0, 1.05 * longest))
    draw_curves(
        grid[0],
        {styles[name]: [(each.cpu_seconds, each.lead) for each in curve] for name, curve in pool.curves.items()},
    )
    for axes, (agent, own) in zip(grid[1:], leads.items(), strict=True):
        rivals = {each.opponent: styles[each.opponent] for each in own}
        curves = {
            index: [(each.cpu_seconds, each.lead) for each in own if each.opponent == rival]
            for rival, index in rivals.items()
        }
        draw_curves(axes, curves)
        axes.axhline(0, color="black", linewidth=1)
        over = own[0].opponent if len(rivals) == 1 else "the learner of each colour"
        axes.set_title(wrapped(f"The lead of {agent} over {over}", letters), fontsize="medium")
        axes.set_ylabel("lead in Elo")

    # The title has the clock if every search kept to it. Otherwise the legend says who did.
    searchers = {*pool.curves, *(name for name, each in pool.opponents.items() if each.evaluations_per_move)}
    clock, all_timed = f" at {1000 * (pool.move_seconds or 0):g} ms a move", searchers <= set(pool.timed)
    names = {name: name for name in (*pool.curves, *pool.opponents)}
    if all_timed:
        game += clock
    else:
        names |= {name: name + clock for name in names if name in pool.timed}
    handles = list(map(legend_handle, styles.values()))
    for number, ((name, opponent), dashes) in enumerate(zip(pool.opponents.items(), cycle(_DASHES))):
        rating = opponent.lead
        handles.append(grid[0].axhline(marker_position(rating), color=_GREY, linestyle=dashes, linewidth=1.2))
        if rating.is_open:
            draw_estimate(grid[0], 0.03 * number * longest, rating, _GREY, "o", linewidth=1)
            names[name] += f": {rating.in_table()}"
        else:
            grid[0].axhspan(rating.low, rating.high, color=_GREY, alpha=0.08, linewidth=0)
    title = f"{game}: 95% intervals over {counted(seeds, 'seed')} and {counted(pool.games, 'game')}"
    grid[0].set_title(wrapped(title, letters), fontsize="medium")
    grid[0].set_ylabel(wrapped(f"Elo above {pool.anchor}"))
    if not pool.ratings_fit:
        grid[0].set_title(f"{grid[0].get_title()}\n{wrapped(MISFIT, letters)}", fontsize="medium", color=COLOURS[1])
    add_legend(narrow, figure, handles, list(map(wrapped, names.values())))
    return figure
