"""A race's one figure, drawn from its JSON."""

import textwrap
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.figure import Figure

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222")  # Okabe and Ito's.
_MARKERS, _DASHES = "osD^vPX*", ("--", ":", "-.")
_GREY = "#666666"
_NAME_WIDTH = 28


def race_figure(result: dict[str, Any]) -> Figure:
    figure = Figure(figsize=(9, 5), layout="constrained")
    axes, lines = figure.add_subplot(), []
    for points, colour, marker in zip(result["curves"].values(), cycle(_COLOURS), cycle(_MARKERS)):
        seconds, ratings = ([point[key] for point in points] for key in ("cpu_seconds", "elo"))
        low, high = np.transpose([point["elo_interval"] for point in points])
        axes.fill_between(seconds, low, high, color=colour, alpha=0.13, linewidth=0)
        axes.vlines(seconds, low, high, color=colour, alpha=0.45, linewidth=1)
        lines += axes.plot(seconds, ratings, color=colour, marker=marker)
    for opponent, dashes in zip(result["opponents"].values(), cycle(_DASHES)):
        axes.axhspan(*opponent["elo_interval"], color=_GREY, alpha=0.08, linewidth=0)
        lines.append(axes.axhline(opponent["elo"], color=_GREY, linestyle=dashes, linewidth=1.2))
    names = [textwrap.fill(name, _NAME_WIDTH, max_lines=4) for name in [*result["curves"], *result["opponents"]]]
    legend = figure.legend(lines, [f" {name}" for name in names], loc="outside right center", frameon=False)
    seeds = len(result["seeds"])
    title = (
        f"{result['game']} at {1000 * result['move_seconds']:g} ms a move: "
        f"95% intervals over {seeds} seed{'s' * (seeds > 1)} and {result['games']:,} games"
    )
    texts = [
        axes.set_title(textwrap.fill(title, 80), fontsize="medium"),
        axes.set_ylabel(f"Elo above {result['anchor']:.50}"),
    ]
    for text in [*texts, *legend.get_texts()]:
        text.set_parse_math(False)  # Users' labels may hold dollar signs.
    axes.set(xlabel="CPU seconds of training", xlim=(0, None))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return figure
