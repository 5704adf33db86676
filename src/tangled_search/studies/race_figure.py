"""The ratings of a pool against training time, drawn from the JSON of a race or of an experiment's pool."""

import textwrap
from itertools import cycle
from typing import Any

from matplotlib.figure import Figure

from tangled_search.core.units import counted
from tangled_search.stats.estimates import Estimate
from tangled_search.studies.chart_parts import (
    add_legend,
    chart,
    draw_curve,
    draw_estimate,
    legend_handle,
    marker_position,
    panels,
    style,
)

_DASHES = ("--", ":", "-.")
_GREY = "#666666"
_NAME_WIDTH = 28


@chart
def race_figure(narrow: bool, result: dict[str, Any]) -> Figure:
    figure, (axes,) = panels(narrow, 1, 9, 4.2 if narrow else 5)
    handles, names = [], list(result["curves"])
    for index, points in enumerate(result["curves"].values()):
        seconds = [point["cpu_seconds"] for point in points]
        draw_curve(axes, seconds, list(map(Estimate.elo_in, points)), *style(index))
        handles.append(legend_handle(index))
    longest = max(points[-1]["cpu_seconds"] for points in result["curves"].values())
    for number, ((name, opponent), dashes) in enumerate(zip(result["opponents"].items(), cycle(_DASHES))):
        rating = Estimate.elo_in(opponent)
        handles.append(axes.axhline(marker_position(rating), color=_GREY, linestyle=dashes, linewidth=1.2))
        if rating.is_open:
            draw_estimate(axes, 0.03 * number * longest, rating, _GREY, "o", linewidth=1)
        else:
            axes.axhspan(rating.low, rating.high, color=_GREY, alpha=0.08, linewidth=0)
        names.append(f"{name}: {rating.in_table()}" if rating.is_open else name)
    clock = "" if result["move_seconds"] is None else f" at {1000 * result['move_seconds']:g} ms a move"
    title = (
        f"{result['game']}{clock}: "
        f"95% intervals over {counted(len(result['seeds']), 'seed')} and {counted(result['games'], 'game')}"
    )
    # The space keeps a name that starts with an underscore, which Matplotlib would leave out of a legend.
    labels = [f" {textwrap.fill(name, _NAME_WIDTH, max_lines=4)}" for name in names]
    texts = [
        axes.set_title(textwrap.fill(title, 40 if narrow else 80), fontsize="medium"),
        axes.set_ylabel(f"Elo above {result['anchor']:.{30 if narrow else 50}}"),
        *add_legend(narrow, figure, handles, labels),
    ]
    for text in texts:
        text.set_parse_math(False)  # Users' labels may hold dollar signs.
    axes.set(xlabel="CPU seconds of training", xlim=(0, None))
    axes.grid(alpha=0.25)
    return figure
