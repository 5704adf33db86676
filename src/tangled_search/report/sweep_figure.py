"""A measure of an experiment's cells, against the settings that the experiment swept."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, PercentFormatter

from tangled_search.core.arrays import Array
from tangled_search.stats.estimates import Estimate
from tangled_search.studies.charts import add_legend, draw_curves, draw_estimate, legend_handle, panels, style, wrapped
from tangled_search.studies.effects import short_key
from tangled_search.studies.experiment_result import CellSummary

_COLUMNS = 3
_LINE_INCHES = 0.19
_TICK_LETTERS = 36  # That fit along an axis.

Series = dict[int, list[tuple[float, Estimate]]]  # By style: the places along the axis, with their estimates.


def sweep_figure(
    cells: Sequence[CellSummary], shares: Sequence[Estimate], measure: str, *, narrow: bool = False
) -> Figure:
    """One key is on an axis, the next has a colour for each value, and the rest a panel for each combination.

    Keys of numbers come first, and then those with the most values.
    """
    values = {key: {cell.swept_settings[key]: cell.settings[key] for cell in cells} for key in cells[0].swept_settings}
    numeric = {
        key: all(type(value) in (int, float) and np.isfinite(value) for value in values[key].values()) for key in values
    }
    key = max(values, key=lambda key: (numeric[key], len(values[key])))
    others = sorted((other for other in values if other != key), key=lambda other: -len(values[other]))
    places: dict[str, float] = values[key] if numeric[key] else {name: row for row, name in enumerate(values[key])}

    def named(cell: CellSummary, keys: list[str]) -> str:
        return ", ".join(f"{short_key(each)}={cell.swept_settings[each]}" for each in keys)

    colours = list(dict.fromkeys(named(cell, others[:1]) for cell in cells))
    drawn: dict[str, Series] = {}
    for cell, share in zip(cells, shares, strict=True):
        series = drawn.setdefault(named(cell, others[1:]), {}).setdefault(colours.index(named(cell, others[:1])), [])
        series.append((places[cell.swept_settings[key]], share))

    labels = [wrapped(name, 22 if narrow else 34) for name in places]
    lines = max(len(colours), *(1.5 + label.count("\n") for label in labels))
    height = 3.8 if numeric[key] else max(1.4 + _LINE_INCHES * lines * len(labels), 3)
    figure, grid = panels(narrow, len(drawn), 12.8 if len(drawn) > 1 else 9.6, height, sharey=True, columns=_COLUMNS)
    if narrow:
        figure.set_figheight(len(drawn) * height)
    for axes, (title, curves) in zip(grid, drawn.items(), strict=True):
        if numeric[key]:
            _numeric_axis(axes, places)
            draw_curves(axes, {index: sorted(curve) for index, curve in curves.items()})
        else:
            _rows(axes, labels, curves)
        setting, measured = (axes.xaxis, axes.yaxis) if numeric[key] else (axes.yaxis, axes.xaxis)
        setting.set_label_text(wrapped(short_key(key)))
        measured.set_label_text(wrapped(measure, 24 if narrow and not numeric[key] else 38))
        measured.set_major_formatter(PercentFormatter(1))
        axes.yaxis.label.set_visible(axes.yaxis.get_tick_params()["labelleft"])
        axes.set_title(wrapped(title), fontsize="medium")
    if others:
        add_legend(narrow, figure, list(map(legend_handle, range(len(colours)))), list(map(wrapped, colours)))
    return figure


def _numeric_axis(axes: Axes, places: dict[str, float]) -> None:
    """The scale is logarithmic, with room for 0, if that spaces the values more evenly."""
    values = np.array(sorted(places.values()), float)

    def closest(at: Array) -> float:
        return float(np.diff(at).min(initial=np.ptp(at)) / (np.ptp(at) or 1))

    linear = closest(values)
    if values[0] > 0:
        axes.set_xscale("log")
    elif values[0] == 0 < values[-1]:
        axes.set_xscale("symlog", linthresh=values[values > 0][0])
    if closest(axes.xaxis.get_transform().transform(values)) <= linear:
        axes.set_xscale("linear")
    scale = axes.xaxis.get_transform()
    left, right = scale.transform(values[[0, -1]])
    margin = (right - left or 1) / 10
    axes.set_xlim(*scale.inverted().transform(np.array([left - margin, right + margin])))
    is_crowded = closest(scale.transform(values)) * _TICK_LETTERS < max(map(len, places))
    axes.set_xticks(list(places.values()), list(places), rotation=90 * is_crowded)
    axes.xaxis.set_minor_locator(NullLocator())


def _rows(axes: Axes, labels: list[str], curves: Series) -> None:
    """A row for each value, in which each colour has a line of its own."""
    for index, curve in curves.items():
        shift = 0.7 * (index - (len(curves) - 1) / 2) / len(curves)
        for row, share in curve:
            draw_estimate(axes, row + shift, share, *style(index), across=True, linewidth=2)
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.locator_params(axis="x", nbins=4)
    axes.grid(alpha=0.25, axis="x")
