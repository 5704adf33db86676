"""The figures of a report. Each takes plain numbers and names."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, NullFormatter, PercentFormatter

from tangled_search.core.arrays import Array

# Okabe and Ito's colours, each with a marker of its own.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222", "#999999")
_MARKERS = "osD^vPX*<>h"
_RED, _DRAW, _BLUE, _INK = "#cf3440", "#9aa2af", "#2264c9", "#1c2330"
_WIDTH = 6.4
_LONGEST_NAME = 34
_MAX_LINES = 12
_MAX_WRITTEN_COLUMNS = 14
_BINS = 60


class Estimate(NamedTuple):
    name: str
    value: float
    interval: Sequence[float]


def literal(text: str, length: int = _LONGEST_NAME) -> str:
    """A user's text as a label. It is cut in the middle, since specs often differ only at the end."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    if len(text) > length:
        text = f"{text[: length // 2 - 1]}…{text[-(length // 2) :]}"
    return text.replace("$", r"\$")  # Matplotlib reads text between dollar signs as mathematics.


def numbered(names: Sequence[str]) -> list[str]:
    """Names that stay distinct when they are cut short."""
    return [f"{number}. {name}" for number, name in enumerate(names, 1)]


def crosstable(scores: Array, rows: Sequence[str], columns: Sequence[str]) -> Figure:
    """`scores` is [rows, columns]: the row's mean score on [0, 1], or NaN where they did not meet."""
    figure, axes = _start(_height(len(rows), 0.42))
    image = axes.imshow(scores, cmap="BrBG", vmin=0, vmax=1, aspect="auto", interpolation="none")
    size = _font_size(len(rows))
    axes.set_yticks(range(len(rows)), map(literal, rows), fontsize=size)
    slanted = len(columns) > 1 and max(map(len, columns)) > 3
    tilt: dict[str, Any] = {"rotation": 25, "ha": "right"} if slanted else {}
    axes.set_xticks(range(len(columns)), map(literal, columns), fontsize=_font_size(2 * len(columns)), **tilt)
    axes.set_xlabel("opponent")
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    if len(columns) <= _MAX_WRITTEN_COLUMNS and len(rows) <= 3 * _MAX_WRITTEN_COLUMNS:
        for row, column in zip(*np.nonzero(~np.isnan(scores)), strict=True):
            score = scores[row, column]
            colour = "white" if abs(score - 0.5) > 0.3 else _INK
            axes.text(column, row, f"{100 * score:.0f}", ha="center", va="center", color=colour, fontsize=size)
    figure.colorbar(image, label="the row's mean score", format=PercentFormatter(1), aspect=25)
    return figure


def intervals(estimates: Sequence[Estimate], label: str, *, percent: bool = False) -> Figure:
    figure, axes = _start(_height(len(estimates), 0.42))
    places = np.arange(len(estimates))
    axes.hlines(places, *np.transpose([each.interval for each in estimates]), color=_COLOURS[0], linewidth=2)
    axes.plot([each.value for each in estimates], places, "o", color=_COLOURS[0], markersize=5)
    axes.axvline(0, color=_DRAW, linewidth=1, zorder=0)
    axes.set_yticks(places, [literal(each.name) for each in estimates], fontsize=_font_size(len(estimates)))
    axes.set_ylim(len(estimates) - 0.5, -0.5)
    axes.set_xlabel(literal(label, 56))
    axes.grid(alpha=0.25)
    if percent:
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    return figure


def strength_against_cost(estimates: Sequence[Estimate], costs: Mapping[str, Sequence[float]], label: str) -> Figure:
    """One panel for each kind of cost. Points carry the numbers that start their names."""
    figure = Figure(figsize=(2 * _WIDTH, 3.8), layout="constrained")
    panels = figure.subplots(1, len(costs), sharey=True, squeeze=False)[0]
    for axes, (heading, spent) in zip(panels, costs.items(), strict=True):
        # Whole decades, so that an axis has at least two numbers on it.
        least = min((cost for cost in spent if cost > 0), default=1)
        left, right = 10 ** np.floor(np.log10(least / 1.2)), 10 ** np.ceil(np.log10(1.2 * max(least, *spent)))
        if min(spent) > 0:
            axes.set_xscale("log")
        else:
            axes.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(least)), linscale=0.5)
        for index, ((name, value, (low, high)), cost) in enumerate(zip(estimates, spent, strict=True)):
            colour, marker = _style(index)
            axes.vlines(cost, low, high, color=colour)
            axes.plot(cost, value, marker, color=colour, label=literal(name), clip_on=False)
            number = name.partition(".")[0]
            axes.annotate(number, (cost, value), (6, 2), textcoords="offset points", fontsize="small", color=colour)
        axes.set_xlim(left if min(spent) > 0 else -least / 10, right)
        axes.xaxis.set_major_formatter(EngFormatter("s") if "seconds" in heading else EngFormatter(sep=""))
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.set_xlabel(heading)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    panels[0].set_ylabel(literal(label, 44))
    if len(estimates) <= _MAX_LINES:
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right upper", frameon=False)
    return figure


def errors_by_move(rates: Array, names: Sequence[str]) -> Figure:
    """`rates` is [agents, plies], NaN where the agent chose no move."""
    numbers = np.arange(1, rates.shape[1] + 1)
    if len(names) > _MAX_LINES:
        figure, axes = _start(_height(len(names), 0.25), 2 * _WIDTH)
        image = axes.pcolormesh(numbers, range(len(names)), rates, cmap="Oranges", vmin=0, rasterized=True)
        axes.set_yticks(range(len(names)), map(literal, names), fontsize=_font_size(len(names)))
        axes.invert_yaxis()
        figure.colorbar(image, label="moves that were errors", format=PercentFormatter(1))
    else:
        figure, axes = _start(3.4, 2 * _WIDTH)
        for index, (name, row) in enumerate(zip(names, rates, strict=True)):
            colour, marker = _style(index)
            axes.plot(numbers, row, color=colour, marker=marker, markersize=4, label=literal(name), clip_on=False)
        axes.set(ylim=(0, 1.08 * max(np.nanmax(rates), 0.01)), ylabel="moves that were errors")
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(alpha=0.25)
        figure.legend(loc="outside right upper", frameon=False)
    axes.set_xlabel("move number")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def score_distribution(scores: Array, results: Array, seats: Sequence[str], epsilon: float | None) -> Figure:
    """All the scores and, where there are draw lines, a closer look at those near them."""
    reach = max(float(np.abs(scores).max()), 2 * (epsilon or 0)) or 1
    width = 2 * reach / _BINS
    if (scores == scores.round()).all():
        width = np.ceil(width)
    half = np.ceil(reach / width)
    bins = {"all games": width * np.arange(-half - 0.5, half + 1)}
    if epsilon is not None:
        # Eleven bins lie between the lines, so that exact ties fall in the middle of one.
        bins["near the draw lines"] = (epsilon or reach / _BINS) * np.linspace(-3, 3, 34)
    figure = Figure(figsize=(2 * _WIDTH, 3.4), layout="constrained")
    panels = figure.subplots(1, len(bins), squeeze=False)[0]
    for axes, (heading, edges) in zip(panels, bins.items(), strict=True):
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
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right upper", frameon=False)
    return figure


def _start(height: float, width: float = _WIDTH) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(width, height), layout="constrained")
    axes = figure.add_subplot()
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _height(rows: int, each: float) -> float:
    return 1.3 + max(min(rows * each, 5), 0.13 * rows, 1.2)


def _font_size(rows: int) -> float:
    return float(np.clip(220 / rows, 5, 10))


def _style(index: int) -> tuple[str, str]:
    return _COLOURS[index % len(_COLOURS)], _MARKERS[index % len(_MARKERS)]
