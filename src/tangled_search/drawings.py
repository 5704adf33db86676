"""How a game describes its board to the play page and to a report's viewer. Start with `Drawing`.

Lengths are in SVG units, with y pointing down. Neighbouring squares or hexagons are `CELL_WIDTH` apart.
"""

from tangled_search.games.base import Ruling
from tangled_search.games.drawing import (
    CELL_WIDTH,
    COLOURS,
    Cell,
    Clicks,
    Decoration,
    Drawing,
    Explanation,
    Label,
    Option,
    Piece,
    box_around,
    path_through,
)

__all__ = [
    "CELL_WIDTH", "COLOURS", "Cell", "Clicks", "Decoration", "Drawing", "Explanation", "Label", "Option", "Piece",
    "Ruling", "box_around", "path_through",
]  # fmt: skip
