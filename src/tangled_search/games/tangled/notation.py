"""Tangled states and moves as text. A *colouring* is uint8 [edges], with one colour code for each edge."""

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.games.tangled.board import Board

COLOUR_NAMES = ("uncoloured", "grey", "green", "purple")


def parse_colouring(board: Board, text: str) -> Array:
    """Read one digit for each edge."""
    text = text.strip()
    for index, symbol in enumerate(text):
        if symbol not in "0123":
            raise InputError(
                f"Unknown symbol {symbol!r} at place {index + 1} of the state {text!r}. "
                "Use 0 (uncoloured), 1 (grey), 2 (green) or 3 (purple)."
            )
    if len(text) != len(board.edges):
        raise InputError(f"The state {text!r} has length {len(text)}, but {board.name} has {len(board.edges)} edges.")
    return np.array([int(symbol) for symbol in text], np.uint8)


def format_colouring(colouring: Array) -> str:
    return (colouring.astype(np.uint8) + ord("0")).tobytes().decode()


def format_move(board: Board, move: int) -> str:
    edge, colour = divmod(move, 3)
    first, second = board.edges[edge]
    return f"{first}-{second}:{COLOUR_NAMES[colour + 1]}"
