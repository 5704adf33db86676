"""Scored boards as a figure for a paper. Line styles and shapes repeat whatever the colours show."""

import math
from typing import Any

import numpy as np
from matplotlib import colormaps, font_manager
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, Patch, RegularPolygon

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.progress import notice
from tangled_search.core.storage.files import user_path, write_atomically
from tangled_search.games.registry import make_game
from tangled_search.matches.context import GameLike, PathLike
from tangled_search.report.figures import literal
from tangled_search.report.page import picture_bytes
from tangled_search.report.picture_files import picture_format
from tangled_search.tangled.commands.scoring import BoardScore, ScoreResult
from tangled_search.tangled.game.game import AnyTangled
from tangled_search.tangled.game.layout import layout
from tangled_search.tangled.game.rules import GREEN, GREY, PURPLE
from tangled_search.tangled.referees.referee import require_adjudicated

_MAX_BOARDS = 12
_INK = "#1a1a1a"
_EDGES: dict[int, dict[str, Any]] = {
    GREY: {"color": "#a6a6a6", "linestyle": (0, (1, 2)), "linewidth": 1.0, "label": "grey: no coupling"},
    GREEN: {"color": "#009e73", "linestyle": "solid", "linewidth": 2.4, "label": "green: aligning"},
    PURPLE: {"color": "#6a2c91", "linestyle": (0, (2.4, 1.2)), "linewidth": 2.4, "label": "purple: opposing"},
}
_OWNERS = (("red", "#d55e00", "s", math.pi / 4), ("blue", "#0072b2", "D", 0.0))  # A square and a diamond.
_UNKNOWN: dict[str, Any] = {"facecolor": "white", "hatch": "/////"}
_SHADES = ListedColormap(colormaps["Greys"](np.linspace(0.0, 0.56, 256)))  # Light enough for black text.
_OWNER_REACH = 1.35  # From the centre of a player's vertex to a corner, in radii of the other vertices.
_UNIT_INCHES = 1.5, 3.3  # The least and the most that half of a board's width takes.
_RADIUS_POINTS = 14
_LEAST_FONT_POINTS = 5.0
_LONGEST_NAME = 14
_LEAST_PANEL_INCHES = 3.6


def draw_score(result: ScoreResult, file: PathLike, *, game: GameLike | None = None) -> None:
    """Save the first twelve boards with their influences. Give `game` if it was not a spec, such as a graph."""
    kind, tangled = picture_format(file), _game_of(result, game)
    if len(result.results) > _MAX_BOARDS:
        notice(f"The picture shows the first {_MAX_BOARDS} of {len(result.results):,} boards.")
    names = [name if kind == "svg" or _can_print(name) else f"#{index}" for index, name in enumerate(result.vertices)]
    drawing = _BoardFigure(tangled, names)
    if not drawing.has_labels:
        notice("The vertices lie too close for their names and figures, so influence is shown by shade alone.")
    elif names != result.vertices:
        notice("The font lacks letters of some vertices' names, so those are shown as #INDEX. An .svg keeps them.")
    write_atomically(user_path(file), picture_bytes(drawing.draw(result, result.results[:_MAX_BOARDS]), kind))


def _game_of(result: ScoreResult, game: GameLike | None) -> AnyTangled:
    advice = f"Give draw_score the game on which the boards were scored, as game=... The result names {result.game!r}."
    try:
        tangled = require_adjudicated(make_game(result.game if game is None else game))
    except InputError:
        if game is not None:
            raise
        raise InputError(advice) from None
    if (list(tangled.board.vertex_names), list(tangled.board.edge_labels)) != (result.vertices, result.edges):
        raise InputError(advice)
    return tangled


class _BoardFigure:
    """A panel for each board, with one scale of influence. `names` label the vertices."""

    def __init__(self, game: AnyTangled, names: list[str]) -> None:
        self._game, self._names = game, [literal(name, _LONGEST_NAME) for name in names]
        self._points = np.array(layout(game.board)) * (1, -1)
        self._ends = np.array(game.board.edges)
        gaps = np.linalg.norm(self._points[:, None] - self._points, axis=2) + 9 * np.eye(len(names))
        self._radius = float(np.clip(0.33 * np.quantile(gaps.min(axis=1), 0.05), 0.008, 0.13))
        self._unit = float(np.clip(_RADIUS_POINTS / 72 / self._radius, *_UNIT_INCHES))
        self._radius_points = 72 * self._unit * self._radius
        self._font = min(9.0, 0.55 * self._radius_points)
        self.has_labels = self._font >= _LEAST_FONT_POINTS  # Whether names and influences have room.

    def draw(self, result: ScoreResult, boards: list[BoardScore]) -> Figure:
        values = [value for board in boards for value in board.influence if value is not None]
        shades = ScalarMappable(Normalize(min([0, *values]), max([1, *values])), _SHADES)
        margin = 1.9 * self._radius + self._font / 72 / self._unit * np.array([0.7 * max(map(len, self._names)), 1.5])
        reach = np.abs(self._points).max(axis=0) + margin
        width, height = 2 * self._unit * reach
        columns = min(len(boards), 3 if len(boards) != 4 and width < 5 else 2)
        rows, pitch = -(-len(boards) // columns), max(width, _LEAST_PANEL_INCHES)
        caption, foot = 0.25 if len(boards) == 1 else 0.45, 1.1 if values else 0.55
        size = np.array([max(columns * pitch, 4.8), foot + rows * (height + caption) + 0.35])
        figure = Figure(figsize=tuple(size))

        def place(middle: float, bottom: float, across: float, up: float) -> Axes:
            """Place axes in inches, so that a vertex keeps the size that its text was chosen for."""
            box = np.array([[size[0] / 2 + middle - across / 2, bottom], [across, up]]) / size
            return figure.add_axes(tuple(box.ravel()))

        for number, board in enumerate(boards):
            row, column = divmod(number, columns)
            bottom = foot + (rows - 1 - row) * (height + caption)
            axes = place((column - (columns - 1) / 2) * pitch, bottom, width, height)
            axes.set(xlim=(-reach[0], reach[0]), ylim=(-reach[1], reach[1]))
            axes.set_axis_off()
            axes.set_title(_caption(board, with_state=len(boards) > 1), fontsize=9, pad=3)
            self._draw_board(axes, board, shades)
        title = f"{literal(result.game, 26)} under {literal(result.judge, 26)}, ε = {result.epsilon:g}"
        figure.suptitle(title, y=1 - 0.08 / size[1], fontsize=min(10, 110 * size[0] / len(title)))
        if values:
            bar = place(0, 0.92, 2.6, 0.1)
            figure.colorbar(shades, bar, orientation="horizontal").set_label("influence", fontsize=8, labelpad=1)
            bar.tick_params(labelsize=8)
        handles = _legend_handles(with_unknown=any(None in board.influence for board in boards))
        figure.legend(handles=handles, loc="lower center", ncols=3, frameon=False, fontsize=8, handlelength=2.6)
        return figure

    def _draw_board(self, axes: Axes, board: BoardScore, shades: ScalarMappable) -> None:
        state = self._game.parse_state(board.state)[None]
        colours, owners = np.maximum(self._game.colourings(state)[0], GREY), self._game.owners(state)[0].tolist()
        thickness = min(1.0, self._radius_points / 10 + 0.1)
        for colour, style in _EDGES.items():
            lines = list(self._points[self._ends[colours == colour]])
            axes.add_collection(LineCollection(lines, **style | {"linewidth": thickness * style["linewidth"]}))
        for vertex, (point, value) in enumerate(zip(self._points, board.influence, strict=True)):
            fill = _UNKNOWN if value is None else {"facecolor": shades.to_rgba(np.array(value))}
            radius = self._radius
            if vertex in owners:
                _, edge, _, turn = _OWNERS[owners.index(vertex)]
                radius = _OWNER_REACH * max(radius, 0.025)
                outline = {"edgecolor": edge, "linewidth": 2.4 * max(thickness, 0.6), "zorder": 4}
                axes.add_patch(RegularPolygon(point, 4, radius=radius, orientation=turn, **fill, **outline))
            else:
                axes.add_patch(Circle(point, radius, edgecolor=_INK, linewidth=0.7 * thickness, zorder=3, **fill))
            if self.has_labels:
                self._write_name(axes, vertex, radius)
                if value is not None:
                    axes.text(
                        point[0], point[1], _short_number(value), size=self._font, ha="center", va="center", zorder=5
                    )

    def _write_name(self, axes: Axes, vertex: int, radius: float) -> None:
        """Write the name beside the vertex, on the side that is furthest from edges and other vertices."""
        point, angles = self._points[vertex], np.linspace(0, 2 * math.pi, 24, endpoint=False)
        ways = np.column_stack([np.sin(angles), np.cos(angles)])
        spots = point + (radius + self._font / 72 / self._unit) * ways
        to_vertices = np.linalg.norm(spots[:, None] - np.delete(self._points, vertex, axis=0), axis=2) - self._radius
        room = np.minimum(_distances_to_lines(spots, self._points[self._ends]), to_vertices.min(axis=1))
        way = ways[np.argmax(room + 0.02 * self._radius * ways @ point)]  # Outward, other things being equal.
        across, up = (int(np.sign(part) * (abs(part) > 0.4)) + 1 for part in way)
        axes.annotate(
            self._names[vertex],
            point + radius * way,
            1.5 * way,
            textcoords="offset points",
            ha=("right", "center", "left")[across],
            va=("top", "center", "bottom")[up],
            size=self._font,
            style="italic",
            color=_INK,
            zorder=5,
        )


def _can_print(text: str) -> bool:
    """Whether the font of the vertices' names has every letter of `text`."""
    font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties(style="italic")))
    return all(font.get_char_index(ord(letter)) for letter in text if letter.isprintable())


def _distances_to_lines(spots: Array, lines: Array) -> Array:
    """The distance from each of `spots`, [spots, 2], to the nearest of `lines`, [lines, 2, 2]."""
    offsets, spans = spots[:, None] - lines[:, 0], lines[:, 1] - lines[:, 0]
    along = np.clip((offsets * spans).sum(axis=2) / np.maximum((spans**2).sum(axis=1), 1e-12), 0, 1)
    return np.linalg.norm(offsets - along[:, :, None] * spans, axis=2).min(axis=1)


def _short_number(value: float) -> str:
    """At most three digits, to fit in a vertex."""
    decimals = 2 if abs(value) < 9.995 else int(abs(value) < 99.95)
    return f"{value:z.{decimals}f}".replace("-", "\N{MINUS SIGN}")


def _caption(board: BoardScore, *, with_state: bool) -> str:
    ruling = ("a draw" if board.winner == "draw" else f"{board.winner} wins") + board.caveat
    decimals = 3 if abs(board.score) >= 0.01 or not board.score else 6
    error = f" ± {board.stderr:.{decimals}f}" if round(board.stderr, decimals) else ""
    score = f"{board.score:z.{decimals}f}".replace("-", "\N{MINUS SIGN}")
    title = f"red's score {score}{error}: {ruling}"
    return f"{literal(board.state)}\n{title}" if with_state else title


def _legend_handles(*, with_unknown: bool) -> list[Any]:
    green, purple, grey = (Line2D([], [], **_EDGES[colour]) for colour in (GREEN, PURPLE, GREY))
    red, blue = (
        Line2D([], [], linestyle="", marker=marker, mfc="white", mec=edge, mew=1.8, ms=7, label=f"{seat}'s vertex")
        for seat, edge, marker, _ in _OWNERS
    )
    unknown = Patch(edgecolor=_INK, linewidth=0.7, label="influence unknown", **_UNKNOWN)
    handles = [green, red, purple, blue, grey]
    return [*handles, unknown] if with_unknown else handles
