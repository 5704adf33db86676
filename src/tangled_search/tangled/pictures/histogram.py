"""The picture of a comparison between two adjudicators."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tangled_search.core.storage.files import user_path, write_atomically
from tangled_search.core.units import counted
from tangled_search.matches.context import PathLike
from tangled_search.report.figures import literal
from tangled_search.report.page import picture_bytes
from tangled_search.report.picture_files import picture_format
from tangled_search.tangled.commands.comparison import CompareResult

_FIRST, _SECOND, _DISAGREE, _BAND = "#56b4e9", "#222222", "#d55e00", "#f0e442"  # Distinct to colour-blind eyes.


def draw_comparison(result: CompareResult, file: PathLike) -> None:
    """Save both judges' scores as a histogram, above a histogram of the boards whose winners they dispute."""
    kind = picture_format(file)
    histogram, first, second = result.histogram, literal(result.judge), literal(result.second_judge)
    figure = Figure(figsize=(9, 6), layout="constrained")
    figure.suptitle(f"{first} and {second} on {literal(result.game)}: {result.boards_in_words}")
    scores, disagreements = figure.subplots(2, sharex=True, height_ratios=(3, 2))
    scores.stairs(histogram.first, histogram.bin_edges, fill=True, color=_FIRST, label=f"scored by {first}")
    scores.stairs(histogram.second, histogram.bin_edges, color=_SECOND, label=f"scored by {second}")
    scores.set(
        yscale="log", ylabel="boards", xlabel="red's score", ylim=(0.7, 4 * max(histogram.first + histogram.second))
    )
    scores.tick_params(labelbottom=True)
    disagreements.stairs(histogram.disagree, histogram.bin_edges, fill=True, color=_DISAGREE)
    caught = "" if result.caught is None else f"; the band holds {result.caught:.0%} of them"
    disagreements.set_title(f"The winners differ on {counted(result.disagree, 'board')}{caught}", fontsize="medium")
    disagreements.set(ylabel="boards", xlabel=f"red's score under {first}", ylim=(0, 1.1 * max(*histogram.disagree, 1)))
    disagreements.set_xlim(histogram.bin_edges[0], histogram.bin_edges[-1])
    disagreements.locator_params(axis="y", integer=True)
    for axes in (scores, disagreements):
        _add_draw_lines(axes, result)
    figure.legend(*scores.get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    write_atomically(user_path(file), picture_bytes(figure, kind))


def _add_draw_lines(axes: Axes, result: CompareResult) -> None:
    inner, outer = max(result.epsilon - result.band, 0), result.epsilon + result.band
    for sign, named in ((1, True), (-1, False)):
        line, band = (f"draw lines, ±{result.epsilon:g}", f"band of {result.band:g}") if named else (None, None)
        axes.axvline(sign * result.epsilon, color=_SECOND, linestyle=":", linewidth=1, label=line)
        axes.axvspan(sign * inner, sign * outer, color=_BAND, alpha=0.4, linewidth=0, zorder=0, label=band)
