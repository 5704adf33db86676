"""What the built-in board games are made of, for your own game on rows and columns. Start with `GridGame`."""

from tangled_search.games.grid.drawings import chequered, grid_drawing, hexagon_point, square_point
from tangled_search.games.grid.grid_game import EMPTY, STEP_PATTERN, GridGame, ImpossibleError
from tangled_search.games.grid.grid_state import (
    GridRules,
    bit_of_cell,
    cell_of_bit,
    encode_plane,
    encode_shared_planes,
    list_cells,
    set_status,
)
from tangled_search.games.grid.planes import Mirror, load_plane, rectangle_turns, store_plane

__all__ = [
    "EMPTY", "STEP_PATTERN", "GridGame", "GridRules", "ImpossibleError", "Mirror", "bit_of_cell", "cell_of_bit",
    "chequered", "encode_plane", "encode_shared_planes", "grid_drawing", "hexagon_point", "list_cells", "load_plane",
    "rectangle_turns", "set_status", "square_point", "store_plane",
]  # fmt: skip
