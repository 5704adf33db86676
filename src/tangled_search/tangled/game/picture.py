"""A position in plain text."""

import textwrap

from tangled_search.tangled.game.board import Board
from tangled_search.tangled.game.notation import COLOUR_NAMES, SEATS, Position
from tangled_search.tangled.game.rules import GREEN, GREY, PURPLE, UNCOLOURED

_SYMBOLS = ".ZGP"
_MAX_MATRIX_VERTICES = 16
_MAX_MATRIX_LABEL = 4
_WIDTH = 100
_UNBROKEN_SPACE = "\xa0"


def draw(board: Board, position: Position, mover: int | None) -> str:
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
            _WIDTH,
            initial_indent=title,
            subsequent_indent=" " * len(title),
            break_long_words=False,
            break_on_hyphens=False,
        )
    return "\n".join(lines).replace(_UNBROKEN_SPACE, " ")


def _matrix(board: Board, position: Position) -> list[str]:
    cells = [[""] * board.vertices for _ in range(board.vertices)]
    for (first, second), colour in zip(board.edges, position.colouring, strict=True):
        cells[first][second] = cells[second][first] = _SYMBOLS[colour]
    seats = dict(zip(position.owners, SEATS, strict=True))
    rows = [["", *board.vertex_labels, ""]]
    rows += [[label, *cells[vertex], seats.get(vertex, "")] for vertex, label in enumerate(board.vertex_labels)]
    width = max(map(len, board.vertex_labels))
    return [("  ".join(cell.rjust(width) for cell in row[:-1]) + f"  {row[-1]}").rstrip() for row in rows]
