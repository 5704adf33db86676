"""Where a local network keeps its numbers.

Board 0 holds the input planes, and layer n makes board n + 1 from board n. A board is [spots, channels]. Its spots are
the cells with a margin of zeros round them, so that a neighbour is always the same distance away in memory.

| Layer | Reads | Makes |
| The first | Cells up to two steps away. It has a bias for each cell, and the others one for all | `width` channels |
| `depth` more | A cell and its neighbours. Each adds to its input | `width` channels |
| The last | The cell alone | Twice as many |

A move's logit is linear in its cell's last channels. Their means and maxima over the board feed one small hidden layer,
which has biases for each stage of the game. That gives the value, and the logit of a move that has no cell.
"""

import math
from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.lanes import LANES, aligned_zeros
from tangled_search.core.compiled.tiles import QUAD, TILE
from tangled_search.games.base import SparseInputs
from tangled_search.games.grid.grid_game import GridGame
from tangled_search.nets.bit_inputs import STAGES
from tangled_search.nets.objective import Heads

ONE = 32  # The byte that stands for 1, so a channel is clipped to [0, 4).
HIDDEN = 2 * LANES
_MARGIN = 2
# `rows` counts a layer's taps times its inputs. The rest say where its parts begin in the flat arrays.
_LAYER = np.dtype([(name, np.int64) for name in ("inputs", "outputs", "rows", "source", "target", "filters", "biases")])


class Layout(NamedTuple):
    layers: Array  # _LAYER [layers]
    cells: Array  # int64 [cells on the board]: their numbers in the rectangle.
    places: Array  # int64 [boards, area]: where each cell's channels begin, from the start of the board.
    taps: Array  # int64 [layers, most rows]: for each row of a filter, its input's distance from the cell's place.
    quads: Array  # int64 [layers, most rows / QUAD]: the same for every fourth row.
    back_taps: Array  # Like `taps`, on the board that the layer makes.
    reached: Array  # uint64 [area + 1, layers · words]: the cells of each layer that see a cell. Last, every cell.
    empty: Array  # uint8: all the boards, with nothing but the plane that marks the cells.
    bit_places: Array  # int32 [maps, movers, bits]: each input bit's place on board 0.
    bit_cells: Array  # int32 [movers, bits]
    move_rows: Array  # int32 [maps, movers, actions, 2]: a move's plane and cell, or -1 and its output. No actions
    # with no policy.
    staged_moves: int
    bounded: bool
    filled: bool


class Weights(NamedTuple):
    """Flat float32 arrays."""

    filters: Array  # For each layer, [taps · inputs, outputs].
    pooled: Array  # [2 · last channels, HIDDEN]: for the means, and then the maxima.
    biases: Array  # [area, width] for the first layer, and then [outputs] for each other.
    moves: Array  # [move planes, last channels]
    stages: Array  # [STAGES, HIDDEN]
    outputs: Array  # [1 + moves with no cell, HIDDEN]

    @staticmethod
    def within(numbers: Array, sizes: list[int]) -> "Weights":
        return Weights(*np.split(numbers, np.cumsum(sizes)[:-1]))


def steps_within(game: GridGame, radius: int) -> Array:
    """int [taps, 2]: the rows and columns to each cell within `radius` steps. Reversing the order negates them."""
    steps = np.argwhere(np.ones((2 * radius + 1,) * 2)) - radius
    return steps[abs(steps.sum(axis=1)) <= radius] if game.hexagonal else steps


def layer_shapes(game: GridGame, inputs: SparseInputs, width: int, depth: int) -> list[tuple[Array, int, int]]:
    """The taps, inputs and outputs of each layer."""
    planes = QUAD * math.ceil((inputs.planes + 1) / QUAD)
    inner = [(steps_within(game, 1), width, width)] * depth
    return [(steps_within(game, _MARGIN), planes, width), *inner, (steps_within(game, 0), width, 2 * width)]


def weight_sizes(game: GridGame, inputs: SparseInputs, width: int, depth: int, heads: Heads) -> list[int]:
    """The length of each part of `Weights`."""
    planes = game.grid.move_planes * heads.policy
    outputs = 1 + (game.action_count - planes * game.area) * heads.policy
    filters = sum(len(taps) * reads * makes for taps, reads, makes in layer_shapes(game, inputs, width, depth))
    return [
        filters,
        4 * width * HIDDEN,
        (game.area + depth + 2) * width,
        2 * width * planes,
        STAGES * HIDDEN,
        outputs * HIDDEN,
    ]


def lay_out(game: GridGame, inputs: SparseInputs, width: int, depth: int, heads: Heads, maps: slice) -> Layout:
    shapes, area, pitch = layer_shapes(game, inputs, width, depth), game.area, game.size + _MARGIN
    rows, columns = np.divmod(np.arange(area), game.size)
    spots, cells = (rows + _MARGIN) * pitch + columns + _MARGIN, np.flatnonzero(game.on_board)
    spot_count = LANES * math.ceil((spots[-1] + _MARGIN * (pitch + 1) + 1) / LANES)
    channels = np.array([shapes[0][1], *(makes for _, _, makes in shapes)])
    starts, places = spot_count * np.cumsum([0, *channels]), channels[:, None] * spots

    layers, filters, biases = np.zeros(len(shapes), _LAYER), 0, 0
    most_rows = TILE * math.ceil(max(len(taps) * max(sizes) for taps, *sizes in shapes) / TILE)
    taps, back_taps = np.zeros((2, len(shapes), most_rows), np.int64)
    for number, (steps, reads, makes) in enumerate(shapes):
        layers[number] = reads, makes, len(steps) * reads, starts[number], starts[number + 1], filters, biases
        filters, biases = filters + len(steps) * reads * makes, biases + (1 if number else area) * makes
        for table, count in ((taps, reads), (back_taps, makes)):
            table[number, : len(steps) * count] = (count * (steps @ [pitch, 1])[:, None] + np.arange(count)).ravel()

    empty = aligned_zeros(starts[-1], np.uint8)
    empty[places[0, cells] + inputs.planes] = ONE
    bit_planes, bit_cells = np.divmod(inputs.rows[maps], area)
    move_planes, move_cells = np.divmod(inputs.move_rows[maps, :, : None if heads.policy else 0], area)
    has_cell = move_planes < game.grid.move_planes
    return Layout(
        layers,
        cells,
        places,
        taps,
        np.ascontiguousarray(taps[:, ::QUAD]),
        back_taps,
        _reached(game, _MARGIN + np.minimum(np.arange(len(shapes)), depth)),
        empty,
        (places[0, bit_cells] + bit_planes).astype(np.int32, order="C"),
        bit_cells[0].astype(np.int32, order="C"),
        np.stack([np.where(has_cell, move_planes, -1), move_cells + ~has_cell], axis=-1).astype(np.int32, order="C"),
        inputs.staged_moves or game.max_length,
        heads.bounded_value,
        inputs.filled_words > 0,
    )


def _reached(game: GridGame, radii: Array) -> Array:
    down, right = (each[:, None] - each for each in np.divmod(np.arange(game.area), game.size))
    distances = np.max(np.abs([down, right, (down + right) * game.hexagonal]), axis=0)
    sees = np.zeros((game.area + 1, len(radii), 64 * math.ceil(game.area / 64)), np.bool_)
    sees[..., : game.area] = game.on_board.ravel()
    sees[:-1, :, : game.area] &= distances[:, None] <= radii[:, None]
    return np.packbits(sees, axis=-1, bitorder="little").view("<u8").astype(np.uint64).reshape(game.area + 1, -1)
