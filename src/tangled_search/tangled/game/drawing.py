"""How people see Tangled: the drawing of a board, a position in plain text, how to play, and why a game ended."""

import math
import textwrap
from collections.abc import Callable, Sequence

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.games.base import Ruling
from tangled_search.games.drawing import (
    PIECE_RADIUS,
    Cell,
    Clicks,
    Drawing,
    Explanation,
    Option,
    Piece,
    box_around,
    signed,
)
from tangled_search.tangled.game.board import Board
from tangled_search.tangled.game.layout import layout
from tangled_search.tangled.game.notation import COLOUR_NAMES, SEATS, ColouredBoard
from tangled_search.tangled.game.rules import GREEN, GREY, PURPLE, UNCOLOURED

# An edge's piece is its colour. The vertices' pieces follow.
_PIECES = (
    Piece(COLOUR_NAMES[0], "thin", "faint", "an edge still to colour"),
    Piece(COLOUR_NAMES[GREY], "dotted", "grey", "grey: no coupling"),
    Piece(COLOUR_NAMES[GREEN], "solid", "green", "green: spins tend to agree"),
    Piece(COLOUR_NAMES[PURPLE], "dashed", "purple", "purple: spins tend to differ"),
    Piece("free", "disc", "white"),
    Piece(SEATS[0], "disc", "red", "red's vertex"),
    Piece(SEATS[1], "tile", "blue", "blue's vertex"),
)
_FREE, _RED, _BLUE = range(len(COLOUR_NAMES), len(_PIECES))
_COLOUR_OPTIONS = (Option("grey", GREY, "1z"), Option("green", GREEN, "2g"), Option("purple", PURPLE, "3p"))
_MAX_NOTED_VERTICES = 24  # On a larger board, only the owners' influences are written beside them.
_SCORE_DECIMALS = range(2, 7)  # Scores are rounded to six.

_SYMBOLS = ".ZGP"
_MAX_MATRIX_VERTICES = 16
_MAX_MATRIX_LABEL = 4
_TEXT_WIDTH = 100
_UNBROKEN_SPACE = "\xa0"


def board_drawing(board: Board, colourings: Callable[[Array], Array], owners: Callable[[Array], Array]) -> Drawing:
    """The vertices are the first cells, and the edges follow. `colourings` and `owners` read them from states."""
    unit_points, edges = layout(board), len(board.edges)
    scale = PIECE_RADIUS / _vertex_radius(min(math.dist(unit_points[u], unit_points[v]) for u, v in board.edges))
    points = [(round(scale * x, 1), round(scale * y, 1)) for x, y in unit_points]
    cells = [Cell(name, "vertex", point, colour="none") for name, point in zip(board.vertex_names, points, strict=True)]
    for name, (u, v) in zip(board.edge_labels, board.edges, strict=True):
        cells.append(Cell(name, "edge", points[u], points[v], colour="none"))

    def contents(states: Array) -> Array:
        owned = owners(states)[:, :, None] == np.arange(board.vertices)  # [positions, seats, vertices]
        return np.hstack([np.select([owned[:, 0], owned[:, 1]], [_RED, _BLUE], _FREE), colourings(states)])

    def prompt(legal: Sequence[int]) -> str:
        if max(legal) < 3 * edges:
            return "Click an edge to colour it."
        if min(legal) >= 3 * edges:
            return "Click a vertex to claim it."
        return "Click an edge to colour it, or a vertex to claim it."

    return Drawing(
        cells=cells,
        pieces=_PIECES,
        seat_pieces=(_RED, _BLUE),
        clicks=[
            *(Clicks((board.vertices + edge,), option) for edge in range(edges) for option in range(3)),
            *(Clicks((vertex,), len(_COLOUR_OPTIONS)) for vertex in range(board.vertices)),
        ],
        options=[*_COLOUR_OPTIONS, Option("claim")],
        box=box_around(points, 2.4 * PIECE_RADIUS),
        contents=contents,
        prompt=prompt,
        note_meaning="a vertex's influence, at the end",
    )


def _vertex_radius(shortest_edge: float) -> float:
    """In the units of `layout`. Where it can, it leaves room on each edge for the values of its three colours."""
    return max(min(shortest_edge / 6.5, 0.095), min(0.26 * shortest_edge, 0.073), 0.011)


def how_to_play(board: Board, *, fixed_owners: bool) -> list[str]:
    turns = "Red and blue each own one vertex, and take turns to colour an edge until none is left."
    if not fixed_owners:
        turns = (
            "Red and blue take turns to colour an edge until none is left. On one of your turns you claim a free "
            "vertex instead, and you must have done so before you may colour the last edge."
        )
    margin = f"{board.epsilon:g}"
    below = f"\N{MINUS SIGN}{margin}" if board.epsilon else margin
    return [
        turns,
        "Each vertex is a spin: a tiny magnet that ends up pointing up or down. An edge's colour couples its two "
        "spins. Green pulls them to agree, purple pulls them to differ, and grey leaves them alone.",
        "The judge then anneals the board, which lets the spins settle. The correlation of two spins runs from +1, if "
        "they always agree, to \N{MINUS SIGN}1, if they always differ. A vertex's influence is the sum of its "
        "correlations with all the others. So get spins to agree with yours, and to differ from your opponent's.",
        f"The score is red's influence minus blue's. Red wins if it is above the draw margin, which is {margin} here, "
        f"and blue wins if it is below {below}. Anything else is a draw.",
    ]


def explain(board: Board, owners: Sequence[int], ruling: Ruling) -> Explanation:
    """`owners` are red's and blue's vertices."""
    decimals = _decimals_that_show(ruling, board.epsilon)
    known = {} if ruling.influence is None else dict(enumerate(ruling.influence.tolist()))
    known = {vertex: value for vertex, value in known.items() if not math.isnan(value)}
    score = f"the score is {signed(ruling.score, decimals)}"
    if all(vertex in known for vertex in owners):
        red, blue = (signed(known[vertex], decimals) for vertex in owners)
        score = f"red's influence is {red} and blue's is {blue}, so {score}"
    margin = f"the draw margin of {board.epsilon:g}"
    if ruling.result == 0:
        text = f"Neither side wins: {score}, which is within {margin}."
    else:
        winner = SEATS[ruling.winner]
        text = f"{winner.title()} wins: {score}, which favours {winner} by more than {margin}."
    noted = known if board.vertices <= _MAX_NOTED_VERTICES else known.keys() & set(owners)
    return Explanation(text, notes={vertex: signed(known[vertex], 2) for vertex in noted})


def _decimals_that_show(ruling: Ruling, margin: float) -> int:
    """The fewest with which the printed score lies on the same side of the draw margin as the true one."""
    fitting = (each for each in _SCORE_DECIMALS if (round(abs(ruling.score), each) > margin) == (ruling.result != 0))
    return next(fitting, _SCORE_DECIMALS[-1])


def picture(board: Board, position: ColouredBoard, mover: int | None) -> str:
    """The owners and the turn, a matrix of colours if the board is small, and the edges of each colour."""
    owned = [
        f"{seat} owns {'no vertex' if vertex is None else board.vertex_labels[vertex]}"
        for seat, vertex in zip(SEATS, position.owners, strict=True)
    ]
    lines = [f"{', '.join(owned)}; {'the game is over' if mover is None else f'{SEATS[mover]} to move'}", ""]
    if board.vertices <= _MAX_MATRIX_VERTICES and max(map(len, board.vertex_labels)) <= _MAX_MATRIX_LABEL:
        lines += [*_matrix(board, position), ""]
    labels = [label.replace(" ", _UNBROKEN_SPACE) for label in board.edge_labels]
    for colour in (GREEN, PURPLE, GREY, UNCOLOURED):
        edges = [label for label, given in zip(labels, position.colouring, strict=True) if given == colour]
        title = f"{_SYMBOLS[colour]} {COLOUR_NAMES[colour]:<11}"
        lines += textwrap.wrap(
            ", ".join(edges) or "none",
            _TEXT_WIDTH,
            initial_indent=title,
            subsequent_indent=" " * len(title),
            break_long_words=False,
            break_on_hyphens=False,
        )
    return "\n".join(lines).replace(_UNBROKEN_SPACE, " ")


def _matrix(board: Board, position: ColouredBoard) -> list[str]:
    cells = [[""] * board.vertices for _ in range(board.vertices)]
    for (first, second), colour in zip(board.edges, position.colouring, strict=True):
        cells[first][second] = cells[second][first] = _SYMBOLS[colour]
    seats = dict(zip(position.owners, SEATS, strict=True))
    rows = [["", *board.vertex_labels, ""]]
    rows += [[label, *cells[vertex], seats.get(vertex, "")] for vertex, label in enumerate(board.vertex_labels)]
    width = max(map(len, board.vertex_labels))
    return [("  ".join(cell.rjust(width) for cell in row[:-1]) + f"  {row[-1]}").rstrip() for row in rows]
