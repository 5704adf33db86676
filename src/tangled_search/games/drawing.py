"""How a game describes its board, so that the play page and a report's viewer can draw it without knowing its rules.

Lengths are in SVG units, with y pointing down. The shapes, figures and `COLOURS` are those that
`report/assets/board.js` and `board.css` define.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from tangled_search.core.arrays import Array

CELL_WIDTH = 80  # From the centre of a square or a hexagon to the centre of the next.
PIECE_RADIUS = 32
COLOURS = (
    *("none", "light", "dark", "darker", "felt", "faint", "soft", "black", "white", "accent"),
    *("grey", "green", "purple", "red", "blue", "teal", "rose"),
)

Point = tuple[float, float]
Shape = Literal["square", "hexagon", "point", "vertex", "edge"]
Figure = Literal["none", "disc", "tile", "queen", "cross", "thin", "dotted", "solid", "dashed"]
Style = Literal["area", "rule", "track"]


@dataclass(frozen=True)
class Cell:
    """A place that can hold a piece and be clicked."""

    name: str
    shape: Shape
    at: Point
    end: Point | None = None  # An edge runs from `at` to here.
    colour: str = "light"


@dataclass(frozen=True)
class Piece:
    """What a cell can hold. The legend lists it if it has a `meaning`."""

    name: str
    figure: Figure
    colour: str = "none"
    meaning: str = ""


@dataclass(frozen=True)
class Option:
    """An entry in the menu that opens on a cell, where a click alone does not say which move is meant."""

    name: str
    piece: int | None = None  # The piece that it puts in the cell, as an index of `Drawing.pieces`.
    keys: str = ""  # Each of these keys chooses it.


@dataclass(frozen=True)
class Clicks:
    """How a move is played. A move with no cells, such as a pass, gets a button."""

    cells: tuple[int, ...] = ()  # In the order in which they are clicked.
    option: int | None = None  # The entry of `Drawing.options` that is chosen after the last click.


@dataclass(frozen=True)
class Decoration:
    """A line or an area that lies under the cells."""

    path: str  # SVG path data.
    style: Style
    colour: str


@dataclass(frozen=True)
class Label:
    """Text on the board, such as the name of a row."""

    text: str
    at: Point
    colour: str = "soft"


@dataclass(frozen=True, kw_only=True)
class Drawing:
    """What `Game.drawing` returns.

    `clicks` has an entry for each move, and `seat_pieces` names the piece that stands for each player. `box` is the
    left, top, width and height of the picture. `contents` takes uint64 [positions, words] and returns int [positions,
    cells], which indexes `pieces`. `prompt` takes the legal moves and returns a sentence that says what to click.
    """

    cells: Sequence[Cell]
    pieces: Sequence[Piece]
    seat_pieces: tuple[int, int]
    clicks: Sequence[Clicks]
    box: tuple[float, float, float, float]
    contents: Callable[[Array], Array]
    prompt: Callable[[Sequence[int]], str]
    options: Sequence[Option] = ()
    decorations: Sequence[Decoration] = ()
    labels: Sequence[Label] = ()
    colour_meanings: Mapping[str, str] = field(default_factory=dict)  # For the legend: of cells and decorations.
    chain_meaning: str = ""  # For the legend, in a game whose `Explanation` has a chain.
    note_meaning: str = ""  # The same for notes.
    # From a state and a legal move to the SVG path that the piece follows, or to None if it goes straight.
    route: Callable[[Array, int], str | None] | None = None


@dataclass(frozen=True)
class Explanation:
    """Why a finished game was won or drawn."""

    text: str
    chain: Sequence[int] = ()  # The cells of the `Drawing` that won the game.
    notes: Mapping[int, str] = field(default_factory=dict)  # A figure to write beside some of the cells.


def box_around(points: Sequence[Point], margin: float) -> tuple[float, float, float, float]:
    """A `Drawing.box` that holds `points`."""
    xs, ys = zip(*points, strict=True)
    return min(xs) - margin, min(ys) - margin, max(xs) - min(xs) + 2 * margin, max(ys) - min(ys) + 2 * margin


def path_through(points: Sequence[Point]) -> str:
    """SVG path data for straight lines through `points`."""
    return "M" + "L".join(f"{x:g} {y:g}" for x, y in points)


def signed(value: float, decimals: int) -> str:
    """With a plus sign or a true minus sign, unless it rounds to 0."""
    digits = f"{abs(value):.{decimals}f}"
    return digits if float(digits) == 0 else ("\N{MINUS SIGN}" if value < 0 else "+") + digits
