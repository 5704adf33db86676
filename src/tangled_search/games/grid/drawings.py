"""What the drawings of the board games share: cells in rows and columns, their labels, and black and white pieces."""

import math
from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.games.drawing import (
    CELL_WIDTH,
    PIECE_RADIUS,
    Cell,
    Clicks,
    Drawing,
    Label,
    Piece,
    Point,
    box_around,
)
from tangled_search.games.grid.grid_game import COLUMN_NAMES, GridGame
from tangled_search.games.grid.grid_state import FIRST, SECOND

_LABEL_MARGIN = 20


def square_point(row: float, column: float) -> Point:
    """Where `grid_drawing` puts a square or a point."""
    return CELL_WIDTH * column, CELL_WIDTH * row


def hexagon_point(row: float, column: float) -> Point:
    """Each row lies half a cell to the right of the one above."""
    return round(CELL_WIDTH * (column + row / 2), 1), round(CELL_WIDTH * row * math.sqrt(3) / 2, 1)


def chequered(game: GridGame) -> Array:
    """The colours of a chessboard, str [rows, columns], with a dark cell at the bottom left."""
    return np.where(np.indices(game.on_board.shape).sum(axis=0)[::-1] % 2, "light", "dark")


def grid_drawing(
    game: GridGame,
    shape: Literal["square", "hexagon", "point"],
    colours: Array | str,
    prompt: Callable[[Sequence[int]], str],
    noun: str = "piece",
) -> Drawing:
    """The labelled board, with discs in the colours that the game's `seats` name. `dataclasses.replace` can add more.

    `colours` is one for all the cells, or str [rows, columns]. `prompt` turns the legal moves into a sentence that says
    what to click. `noun` is what the game calls a piece.
    """
    point = hexagon_point if shape == "hexagon" else square_point
    colours = np.broadcast_to(colours, game.on_board.shape)
    cells = [
        Cell(game.cell_name(row * game.size + column), shape, point(row, column), colour=str(colours[row, column]))
        for row, column in np.argwhere(game.on_board).tolist()
    ]
    labels = _labels(game, point, gap=0.88 if shape == "hexagon" else 0.74)
    corners = [(cell.at[0] + step, cell.at[1] + step) for cell in cells for step in (-PIECE_RADIUS, PIECE_RADIUS)]
    return Drawing(
        cells=cells,
        pieces=[*(Piece(seat, "disc", seat, f"{seat}'s {noun}") for seat in game.seats), Piece("empty", "none")],
        seat_pieces=(FIRST, SECOND),
        clicks=[Clicks(game.drawn_cells(game.move_cells(move))) for move in range(game.action_count)],
        box=box_around([*corners, *(label.at for label in labels)], _LABEL_MARGIN),
        contents=lambda states: game.board_of(states)[:, game.on_board],
        prompt=prompt,
        labels=labels,
    )


def _labels(game: GridGame, point: Callable[[float, float], Point], gap: float) -> list[Label]:
    """The columns' letters and then the rows' numbers, each `gap` cells before the cell that is counted first."""
    labels = []
    for column, on_board in enumerate(game.on_board.T):
        rows = np.flatnonzero(on_board).tolist()
        labels.append(Label(COLUMN_NAMES[column], point(rows[-1] + gap if game.numbered_upwards else -gap, column)))
    for row, on_board in enumerate(game.on_board):
        labels.append(Label(str(game.row_number(row)), point(row, int(on_board.argmax()) - gap)))
    return labels
