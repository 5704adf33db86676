"""What all charts share: colours, a layout for paper and one for phones, and intervals that may be open-ended."""

import math
from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D

from tangled_search.core.storage.files import atomic_file
from tangled_search.stats.estimates import Estimate

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222", "#999999")
_MARKERS = "osD^vPX*<>h"
_NARROW_INCHES = 4.2  # A point is about one pixel when this fills a phone's screen.
_NARROW_PANEL_INCHES = 2.9
_LEGEND_LINE_INCHES = 0.22
_LEAST_ARROW = 100  # In Elo, the only scale on which a limit can be missing.
_STACKED_GAP = 0.06  # As a share of the figure's height.

Arguments = ParamSpec("Arguments")


class Chart:
    """A figure that is drawn when it is needed, for paper and wide screens or for a phone."""

    def __init__(self, draw: Callable[[bool], Figure]) -> None:
        self._draw = draw

    def figure(self, *, narrow: bool = False) -> Figure:
        return self._draw(narrow)

    def save_png(self, path: Path, dpi: int) -> None:
        with atomic_file(path) as file:
            self.figure().savefig(file, format="png", dpi=dpi)


def chart(draw: Callable[Concatenate[bool, Arguments], Figure]) -> Callable[Arguments, Chart]:
    """Decorates a function whose first argument is `narrow`. Callers give the other arguments, and get a `Chart`."""

    @wraps(draw)
    def with_data(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Chart:
        return Chart(lambda narrow: draw(narrow, *args, **kwargs))

    return with_data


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
