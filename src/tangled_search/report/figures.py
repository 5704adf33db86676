"""The figures of a report. Each function takes plain numbers and names, and draws for a phone if `narrow`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, NullFormatter, PercentFormatter

from tangled_search.core.arrays import Array
from tangled_search.stats.estimates import Estimate
from tangled_search.studies.charts import (
    COLOURS,
    add_legend,
    draw_estimate,
    legend_handle,
    marker_position,
    panels,
    side_by_side,
    style,
    wrapped,
)

_RED, _DRAW, _BLUE, _INK = "#cf3440", "#9aa2af", "#2264c9", "#1c2330"
_HALF_WIDTH, _FULL_WIDTH = 6.4, 12.8  # In inches.
_LONGEST_NAME, _LONGEST_NARROW_NAME = 34, 24
_MAX_LINES = 12  # More series than this cannot be told apart by colour and marker.
_MAX_LEGEND_NAMES = 24
_LINE_INCHES = 0.17
_MAX_LABELLED_COLUMNS, _MAX_NARROW_LABELLED_COLUMNS = 14, 7
_MAX_DECADES_LABELLED = 4
_BINS = 60


def literal(text: str, length: int = _LONGEST_NAME) -> str:
    """A user's text as a label. It is cut in the middle, since specs often differ only at the end."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    if len(text) > length:
        text = f"{text[: length // 2 - 1]}…{text[-(length // 2) :]}"
    return text.replace("$", r"\$")  # Matplotlib reads text between dollar signs as mathematics.


def numbered(names: Sequence[str]) -> list[str]:
    """Names with the numbers by which a crowded figure refers to them."""
    return [f"{number}. {name}" for number, name in enumerate(names, 1)]


def crosstable(scores: Array, rows: Sequence[str], columns: Sequence[str], *, narrow: bool = False) -> Figure:
    """`scores` is [rows, columns]: the row's mean score on [0, 1], or NaN where the two did not meet."""
    upended = len(columns) > 1 and max(map(len, columns)) > 3
    extra_inches = 1.8 if upended else 0.8
    figure, axes = _named_rows(narrow, rows, extra_inches=extra_inches if narrow or upended else 0)
    image = axes.imshow(scores, cmap="BrBG", vmin=0, vmax=1, aspect="auto", interpolation="none")
    most = _MAX_NARROW_LABELLED_COLUMNS if narrow else _MAX_LABELLED_COLUMNS
    labelled = range(0, len(columns), -(-len(columns) // (2 * most if upended else most)))
    axes.set_xticks(labelled, [_name(narrow, columns[column]) for column in labelled], rotation=90 * upended)
    axes.set_xlabel("opponent")
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    if len(columns) <= most:
        for row, column in zip(*np.nonzero(~np.isnan(scores)), strict=True):
            score = scores[row, column]
            colour = "white" if abs(score - 0.5) > 0.3 else _INK
            axes.text(column, row, f"{100 * score:.0f}", ha="center", va="center", color=colour)
    _add_colour_bar(narrow, figure, image, "the row's mean score")
    return figure


def intervals(estimates: Mapping[str, Estimate], label: str, *, percent: bool = False, narrow: bool = False) -> Figure:
    figure, axes = _named_rows(narrow, list(estimates))
    for place, estimate in enumerate(estimates.values()):
        draw_estimate(axes, place, estimate, COLOURS[0], "o", across=True, linewidth=2)
    axes.axvline(0, color=_DRAW, linewidth=1, zorder=0)
    axes.set_ylim(len(estimates) - 0.5, -0.5)
    if narrow:  # Long names leave the axes too short for a label of their own.
        figure.supxlabel(wrapped(label, 42), fontsize="medium")
        axes.locator_params(axis="x", nbins=3)
    else:
        axes.set_xlabel(wrapped(label, 42))
    axes.grid(alpha=0.25)
    if percent:
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    return figure


def strength_against_cost(
    estimates: Mapping[str, Estimate], costs: Mapping[str, Sequence[float]], label: str, *, narrow: bool = False
) -> Figure:
    """One panel for each kind of cost. With too many points for a legend, each has the number in its name."""
    figure, grid = panels(narrow, len(costs), _FULL_WIDTH, 3.8, sharey=True)
    for axes, (heading, spent) in zip(grid, costs.items(), strict=True):
        # The axis spans whole decades, so that it has at least two numbers on it.
        least = min((cost for cost in spent if cost > 0), default=1)
        left, right = 10 ** np.floor(np.log10(least / 1.2)), 10 ** np.ceil(np.log10(1.2 * max(least, *spent)))
        if min(spent) > 0:
            axes.set_xscale("log")
        else:
            first = np.floor(np.log10(least))
            axes.set_xscale("symlog", linthresh=10**first, linscale=0.5)
            decades = np.arange(first, np.log10(right) + 0.5)
            axes.set_xticks([0, *10 ** decades[:: -(-len(decades) // _MAX_DECADES_LABELLED)]])
        axes.set_xlim(left if min(spent) > 0 else -least / 10, right)
        places = side_by_side(axes, spent)
        for index, ((name, estimate), cost) in enumerate(zip(estimates.items(), places, strict=True)):
            colour, marker = style(index)
            draw_estimate(axes, cost, estimate, colour, marker)
            if len(estimates) > _MAX_LEGEND_NAMES:
                point = cost, float(np.nan_to_num(marker_position(estimate)))
                axes.annotate(name.partition(".")[0], point, (6, 2), textcoords="offset points", color=colour)
        axes.xaxis.set_major_formatter(EngFormatter("s") if "seconds" in heading else EngFormatter(sep=""))
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.set_xlabel(
            heading if np.allclose(places, spent, atol=least / 1000) else f"{heading}\n(close points are set apart)"
        )
        axes.grid(alpha=0.25)
    for axes in grid if narrow else grid[:1]:
        axes.set_ylabel(wrapped(label))
    if len(estimates) <= _MAX_LEGEND_NAMES:
        add_legend(narrow, figure, list(map(legend_handle, range(len(estimates)))), list(map(wrapped, estimates)))
    return figure


def errors_by_move(rates: Array, names: Sequence[str], *, narrow: bool = False) -> Figure:
    """`rates` is [agents, plies], with NaN where the agent chose no move."""
    numbers = np.arange(1, rates.shape[1] + 1)
    if len(names) > _MAX_LINES:
        figure, axes = _named_rows(narrow, names, _FULL_WIDTH, 0.25, extra_inches=0.8 if narrow else 0)
        image = axes.pcolormesh(numbers, range(len(names)), rates, cmap="Oranges", vmin=0, rasterized=True)
        axes.invert_yaxis()
        _add_colour_bar(narrow, figure, image, "moves that were errors")
    else:
        figure, (axes,) = panels(narrow, 1, _FULL_WIDTH, 3.4)
        for index, row in enumerate(rates):
            colour, marker = style(index)
            axes.plot(numbers, row, color=colour, marker=marker, markersize=4, clip_on=False)
        axes.set(ylim=(0, 1.08 * max(np.nanmax(rates), 0.01)), ylabel="moves that were errors")
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(alpha=0.25)
        add_legend(narrow, figure, axes.get_lines(), list(map(wrapped, names)))
    axes.set_xlabel("move number")
    axes.xaxis.set_major_locator(MaxNLocator(6 if narrow else 10, integer=True))
    return figure


def score_distribution(
    scores: Array, results: Array, seats: Sequence[str], epsilon: float | None, *, narrow: bool = False
) -> Figure:
    """All the scores and, where there are draw lines, a closer look at the scores near those lines."""
    reach = max(float(np.abs(scores).max()), 2 * (epsilon or 0)) or 1
    width = 2 * reach / _BINS
    if are_whole := (scores == scores.round()).all():
        width = np.ceil(width)
    half = np.ceil(reach / width)
    bins = {"all games": width * np.arange(-half - 0.5, half + 1)}
    if epsilon is not None:
        # Eleven bins lie between the lines, so that exact ties fall in the middle of one.
        bins["near the draw lines"] = (epsilon or reach / _BINS) * np.linspace(-3, 3, 34)
    figure, grid = panels(narrow, len(bins), _FULL_WIDTH, 3.4)
    for axes, (heading, edges) in zip(grid, bins.items(), strict=True):
        below = np.zeros(len(edges) - 1)
        for sign, name, colour in ((0, "drawn", _DRAW), (1, f"{seats[0]} won", _RED), (-1, f"{seats[1]} won", _BLUE)):
            own = scores[np.sign(results) == sign]
            above = below + np.histogram(own, edges)[0]
            axes.stairs(above, edges, baseline=below, fill=True, color=colour, label=f"{literal(name)}: {len(own):,}")
            below = above
        if epsilon is not None:
            label = f"draw lines, ±{epsilon:g}" if epsilon else "draw line"
            axes.axvline(epsilon, color=_INK, linestyle=":", linewidth=1, label=label)
            axes.axvline(-epsilon, color=_INK, linestyle=":", linewidth=1)
        axes.set(xlabel=f"{literal(seats[0])}'s score, {heading}", ylabel="games", ylim=(0, 1.05 * max(*below, 1)))
        axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))
    grid[0].locator_params(axis="x", integer=are_whole)
    add_legend(narrow, figure, *grid[0].get_legend_handles_labels())
    return figure


def _named_rows(
    narrow: bool, names: Sequence[str], width: float = _HALF_WIDTH, row_inches: float = 0.42, extra_inches: float = 0
) -> tuple[Figure, Axes]:
    """Axes with a row for each name. Many rows close up, but never so far that their names overlap."""
    labels = [_name(narrow, name) for name in names]
    lines = max(1.3 + label.count("\n") for label in labels)
    height = 1.3 + extra_inches + max(min(len(names) * row_inches, 5), _LINE_INCHES * lines * len(names), 1.2)
    figure, (axes,) = panels(narrow, 1, width, height)
    axes.set_yticks(range(len(names)), labels)
    return figure, axes


def _name(narrow: bool, name: str) -> str:
    return wrapped(name, _LONGEST_NARROW_NAME if narrow else _LONGEST_NAME)


def _add_colour_bar(narrow: bool, figure: Figure, image: ScalarMappable, label: str) -> None:
    # Matplotlib measures the gap to the bar as a share of the axes, which may be very tall.
    place: dict[str, Any] = (
        {"location": "bottom", "pad": 0.1 / figure.get_figheight(), "aspect": 15} if narrow else {"aspect": 25}
    )
    figure.colorbar(image, label=label, format=PercentFormatter(1), ticks=MaxNLocator(2 if narrow else 5), **place)
