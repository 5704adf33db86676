"""Learning curves, drawn from the lines of a training log."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

_POINTS_PER_CURVE = 1000


def learning_curves(lines: Sequence[dict[str, Any]], title: str, opponent: str) -> Figure:
    """One panel for each loss, and one for each measure that was taken, against the games played."""
    # However long the log is, a picture needs only so many of its losses.
    stride = 1 + len(lines) // _POINTS_PER_CURVE
    lines = [line for row, line in enumerate(lines) if row % stride == 0 or "mean_score" in line]
    present = dict.fromkeys(key for line in lines for key in line)
    losses = [key for key in present if key.endswith("_loss")]
    measures = {
        "elo": ("elo_interval", f"Elo against {opponent}"),
        "error_rate": ("error_interval", "errors in critical positions"),
    }
    names = losses + [key for key in measures if key in present]
    figure = Figure(figsize=(3.6 * max(len(names), 2), 3.4), layout="constrained")
    figure.suptitle(textwrap.fill(title, 35 * max(len(names), 2)), parse_math=False)  # Specs can be long.
    for number, name in enumerate(names, 1):
        axes = figure.add_subplot(1, len(names), number)
        points = [line for line in lines if name in line]
        games, values = [line["games"] for line in points], [line[name] for line in points]
        if name in measures:
            interval, heading = measures[name]
            axes.fill_between(games, *np.transpose([line[interval] for line in points]), alpha=0.2, linewidth=0)
            axes.plot(games, values, marker="o", markersize=3)
            _finish(axes, f"{heading}, 95% interval")
        else:
            axes.plot(games, values, linewidth=1)
            _finish(axes, name.replace("_", " "))
        if name == "error_rate":
            axes.set_ylim(bottom=0)
            axes.yaxis.set_major_formatter(PercentFormatter(1))
    return figure


def _finish(axes: Axes, heading: str) -> None:
    axes.set_title(textwrap.fill(heading, 48, max_lines=3), fontsize="small", parse_math=False)
    axes.set_xlabel("self-play games")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.3)
