"""Hex. Black joins the top and bottom rows, and white the left and right columns. A move is a cell, or the swap."""

import re
from dataclasses import replace

import numpy as np
from pydantic import Field

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.bits import count_bits, random_word, trailing_zeros
from tangled_search.core.compiled.kernels import inline
from tangled_search.core.errors import InputError
from tangled_search.core.specs import Settings
from tangled_search.games.base import SWAP_NAME, Ruling, SparseInputs
from tangled_search.games.dialects import Dialects
from tangled_search.games.drawing import Decoration, Drawing, Explanation, box_around, path_through
from tangled_search.games.grid.bitboards import WORD_BITS, Bits, load, random_bit, zero_128, zero_192, zero_384
from tangled_search.games.grid.drawings import grid_drawing, hexagon_point
from tangled_search.games.grid.grid_state import (
    BLACK,
    SHARED_PLANES,
    WHITE,
    bit_of_cell,
    encode_shared_planes,
    set_status,
)
from tangled_search.games.grid.hexagons import (
    ConnectionGame,
    ConnectionRules,
    chain_of,
    empty_cells,
    geometry,
    linked_to,
    mask,
    may_swap,
    stones_of,
    store_stones,
)
from tangled_search.games.grid.planes import Mirror, load_plane, store_plane
from tangled_search.games.rules import fill_inputs, random_move

_STRIDE, _WIDE_STRIDE = 14, 20
_TOP, _BOTTOM, _LEFT, _RIGHT, _BOARD = range(5)  # The masks. Side s joins the edges 2s and 2s + 1.
_STONES, _LINKS = 0, 1  # The planes of inputs. The links have one for each edge.
_HALF_TURN = (0, 2, 1)  # Where each plane goes when the board is turned round.
# A link to trmph or HexWorld: the size, perhaps another side's, HexWorld's options for its view, and the moves.
_LINK = re.compile(r"(?:[^\s#]*#|(?=[0-9]+,))([0-9]{1,2})(?:x([0-9]{1,2}))?(?:[rc][0-9]+|[a-z])*(?:,(\S*))?", re.I)
_SWAP_PIECES = "swap-pieces"  # As HexGui and engines call it.
_GOALS = ("the top to the bottom", "the left side to the right side")  # What each seat must join.
_BORDER, _BORDER_CUT = 1.2, 1.0  # In cells: the width of the drawn sides, and what is cut from their sharp corners.


class HexRules(ConnectionRules):
    """For boards up to 13×13."""

    def geometry(self) -> tuple[Bits, int]:
        return zero_192(), _STRIDE

    def play(self, state: Array, move: int) -> None:
        (zero, stride), side, played = geometry(self), self.mover(state), self.moves_played(state)
        if move == self.size * self.size:  # The stone changes colour, and is mirrored in the long diagonal.
            row, column = divmod(trailing_zeros(stones_of(self, state, BLACK)), stride)
            move = column * self.size + row
            store_stones(state, BLACK, zero)
        stone = (zero | 1) << bit_of_cell(move, self.size, stride)
        stones = stones_of(self, state, side) | stone
        store_stones(state, side, stones)
        won = False
        if count_bits(stones) >= self.size:
            joined = chain_of(stone, stones, stride)
            won = bool(joined & mask(self, 2 * side)) and bool(joined & mask(self, 2 * side + 1))
        set_status(state, 1 - side, played + 1, won)

    def encode(self, state: Array, features: Array) -> None:
        """The shared planes, then one that marks black's edges and one that marks white's."""
        size, area = self.size, self.size * self.size
        encode_shared_planes(self, state, len(state) >> 1, area, geometry(self)[1], features)
        for index in range(size):
            for edge in (0, size - 1):
                features[SHARED_PLANES * area + edge * size + index] = 1.0
                features[(SHARED_PLANES + 1) * area + index * size + edge] = 1.0

    def fill_inputs(self, state: Array, inputs: Array) -> None:
        """For each side and each of its edges, the cells that are linked to that edge.

        The cells on the edge itself are left out, because the stones imply their links. Their bits show instead that
        white may swap.
        """
        (zero, stride), words = geometry(self), self.masks.shape[1]
        if words == 2:
            _fill(self.masks, state, inputs, 2, zero_128(), stride)
        else:
            _fill(self.masks, state, inputs, words, zero, stride)
        if may_swap(self, state):
            for end in range(2):
                linked = load_plane(inputs, _LINKS + end, WHITE, words, zero)
                store_plane(inputs, _LINKS + end, WHITE, words, linked | mask(self, _LEFT + end))

    def update_inputs(self, state: Array, move: int, inputs: Array) -> None:
        zero, stride = geometry(self)
        side, bit = 1 - self.mover(state), bit_of_cell(move, self.size, stride)
        if self.variant and self.moves_played(state) <= 2:
            fill_inputs(self, state, inputs)
        elif self.masks.shape[1] == 2:
            _update(self.masks, side, bit, inputs, 2, zero_128(), stride)
        else:
            _update(self.masks, side, bit, inputs, self.masks.shape[1], zero, stride)

    def playout(self, state: Array, rng: Array, moves: Array) -> None:
        """Stones that are placed after a win cannot undo it, so fill the board and look for a chain once."""
        while self.variant and self.moves_played(state) < 2:
            self.play(state, random_move(self, state, rng, moves))
        if self.is_over(state):
            return
        empty = empty_cells(self, state)
        taken = _random_subset(self, empty, (count_bits(empty) + 1 - self.mover(state)) // 2, rng)
        black = stones_of(self, state, BLACK) | taken
        store_stones(state, BLACK, black)
        store_stones(state, WHITE, mask(self, _BOARD) ^ black)
        black_won = bool(chain_of(black & mask(self, _TOP), black, geometry(self)[1]) & mask(self, _BOTTOM))
        set_status(state, WHITE if black_won else BLACK, self.size * self.size, True)


class WideHexRules(HexRules):
    def geometry(self) -> tuple[Bits, int]:
        return zero_384(), _WIDE_STRIDE


@inline
def _random_subset(rules: HexRules, cells: Bits, count: int, rng: Array) -> Bits:
    """A uniform choice of `count` cells: toss a coin for each, then move a few at random to get the number right."""
    zero, stride = geometry(rules)
    coins = zero
    for _ in range(3 if stride == _STRIDE else 6):
        coins = (coins << WORD_BITS) | random_word(rng)
    chosen = cells & coins
    surplus = count_bits(chosen) - count
    pool = chosen if surplus > 0 else cells ^ chosen
    for _ in range(abs(surplus)):
        moved = (zero | 1) << random_bit(pool, rng)
        pool ^= moved
        chosen ^= moved
    return chosen


@inline
def _fill(masks: Array, state: Array, inputs: Array, words: int, zero: Bits, stride: int) -> None:
    black, white = load_plane(state, _STONES, 0, words, zero), load_plane(state, _STONES, 1, words, zero)
    empty = load(masks[_BOARD], zero, 0, words) ^ black ^ white
    for number in range(4):
        side, end, edge = number >> 1, number & 1, load(masks[number], zero, 0, words)
        own = white if side else black
        store_plane(inputs, _STONES, side, words, own)
        store_plane(inputs, _LINKS + end, side, words, _links(own & edge, edge, own, empty, stride))


@inline
def _links(stones: Bits, edge: Bits, own: Bits, empty: Bits, stride: int) -> Bits:
    return linked_to(edge, stones, own, empty, stride) & (own | empty) & ~edge


@inline
def _update(masks: Array, side: int, bit: int, inputs: Array, words: int, zero: Bits, stride: int) -> None:
    stone = (zero | 1) << bit
    own = load_plane(inputs, _STONES, side, words, zero) | stone
    other = load_plane(inputs, _STONES, 1 - side, words, zero)
    empty = load(masks[_BOARD], zero, 0, words) ^ own ^ other
    store_plane(inputs, _STONES, side, words, own)
    for end in range(2):
        edge = load(masks[2 * side + end], zero, 0, words)
        linked = load_plane(inputs, _LINKS + end, side, words, zero) | edge
        if linked & stone:
            store_plane(inputs, _LINKS + end, side, words, _links(linked & own, edge, own, empty, stride))
        edge = load(masks[2 - 2 * side + end], zero, 0, words)
        if (load_plane(inputs, _LINKS + end, 1 - side, words, zero) | edge) & stone:
            store_plane(inputs, _LINKS + end, 1 - side, words, _links(other & edge, edge, other, empty, stride))


class HexSettings(Settings):
    size: int = Field(7, ge=3, lt=_WIDE_STRIDE)
    """Cells along each side, from 3 to 19."""
    swap: bool = False
    """White may answer the first move with swap, which mirrors that stone in the long diagonal and makes it white."""


class Hex(ConnectionGame):
    """Join your two sides of the board with a chain of stones."""

    name = "hex"
    settings_class = HexSettings

    def __init__(self, settings: HexSettings, label: str) -> None:
        size, swap = settings.size, settings.swap
        self.stride, rules = (_STRIDE, HexRules) if size < _STRIDE else (_WIDE_STRIDE, WideHexRules)
        super().__init__(label, size, size * size, extra_planes=2, swap=swap)
        self.dialects = Dialects(
            gtp_size=f"{size} {size}",
            gtp_move=lambda word: _SWAP_PIECES if word == SWAP_NAME else word,
            gtp_stones=self,
            gtp_board=self.gogui_rows,
            openspiel=f"hex(board_size={size}{',swap=true' if swap else ''})",
            sgf=11,
        )
        rows, columns = np.indices((size, size))
        edges = [rows == 0, rows == size - 1, columns == 0, columns == size - 1]
        self._edge_bits = [self.bits(cells) for cells in edges]
        self.rules = rules(size, np.array([self.words(cells) for cells in (*edges, self.on_board)]), swap)

    def read_move(self, word: str) -> int | None:
        return super().read_move(SWAP_NAME if word.lower() == _SWAP_PIECES else word)

    def plain_board(self, text: str) -> str:
        if (link := _LINK.fullmatch(text)) is None:
            return text
        if {int(side) for side in link.group(1, 2) if side} != {self.size}:
            size = "x".join(filter(None, link.group(1, 2)))
            raise InputError(f"The link is to a board of size {size}, unlike {self.label}. Give the game that size.")
        moves = re.sub(":[rf][bw]$", "", (link[3] or "").rstrip(","))  # Who resigned or forfeited.
        if not re.fullmatch("[A-Za-z0-9]*", moves := moves.replace(":s", SWAP_NAME) if self.swap else moves):
            raise InputError(
                "A HexWorld link is read only if it is shown at its last move, and has no pass or exchange of sides. "
                "A swap, :s, needs swap=true. Otherwise, write the moves as a list."
            )
        return f"{self.format_state(self.start())};{moves}"

    def has_won(self, stones: Array, side: int) -> bool:
        bits, (near, far) = self.bits(stones), self._edge_bits[2 * side : 2 * side + 2]
        return bool(chain_of(bits & near, bits, self.stride) & far)

    def picture(self, state: Array, slant: int = 1) -> str:
        return f"{super().picture(state, slant)}; black joins top and bottom, white left and right"

    def drawing(self) -> Drawing:
        """Each coloured side is a triangle from the centre, most of which the cells cover."""
        near, last = -_BORDER, self.size - 1
        top = [(last / 2, last / 2), (near + _BORDER_CUT / 2,) * 2, (near, near + _BORDER_CUT), (near, last - near)]
        halves = [top, [(last - row, last - column) for row, column in top]]
        sides = [
            (seat, [hexagon_point(*corner[::order]) for corner in half])
            for seat, order in zip(self.seats, (1, -1), strict=True)
            for half in halves
        ]
        plain = grid_drawing(self, "hexagon", "light", self.prompt, "stone")
        return replace(
            plain,
            decorations=[Decoration(path_through(points) + "Z", "area", seat) for seat, points in sides],
            labels=[replace(label, colour="white") if label.text.isalpha() else label for label in plain.labels],
            box=box_around([point for _, points in sides for point in points], 4),
            colour_meanings={seat: f"{seat}'s sides" for seat in self.seats},
            chain_meaning="the winning chain",
        )

    def how_to_play(self) -> list[str]:
        swap = (
            "White may answer the first move with swap. That mirrors black's stone in the long diagonal and makes it "
            "white, so a very strong first move does not pay."
        )
        rules = [
            "Black and white take turns to place a stone on an empty cell. Stones never move.",
            f"Black wins by joining {_GOALS[BLACK]} with a chain of touching stones, and white by joining "
            f"{_GOALS[WHITE]}. A corner cell touches both of its sides. The game cannot be drawn.",
        ]
        return [*rules, swap] if self.swap else rules

    def explain_result(self, state: Array, ruling: Ruling) -> Explanation:
        chain = self.drawn_cells(self.cell_numbers[self.winning_stones(state, ruling.winner)].tolist())
        winner = self.seats[ruling.winner].title()
        return Explanation(f"{winner} wins: a chain of {len(chain)} stones joins {_GOALS[ruling.winner]}.", chain)

    def sparse_inputs(self) -> dict[str, SparseInputs]:
        return self.board_inputs_and("links", len(_HALF_TURN), for_second=Mirror(self.cell_numbers.T))

    def mirrors(self) -> list[Mirror]:
        return [Mirror(self.cell_numbers), Mirror(self.cell_numbers[::-1, ::-1], _HALF_TURN)]
