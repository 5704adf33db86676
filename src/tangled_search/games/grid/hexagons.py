"""What Hex and Havannah share: cells with six neighbours, stones that never move, and the swap rule.

Each row lies half a cell to the right of the one above. A column that is always empty keeps chains from wrapping round.
"""

from abc import abstractmethod
from collections.abc import Sequence
from itertools import zip_longest
from math import comb
from typing import Any

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.bits import count_bits, random_below
from tangled_search.core.compiled.kernels import inline, optional_method
from tangled_search.core.errors import InputError
from tangled_search.games.base import SWAP_NAME
from tangled_search.games.grid.bitboards import Bits, load, nth_bit
from tangled_search.games.grid.grid_game import EMPTY, GridGame, ImpossibleError, count_pieces, require_match
from tangled_search.games.grid.grid_state import FIRST, SECOND, GridRules, cell_of_bit, list_cells
from tangled_search.games.grid.planes import load_plane, store_plane

_SET_UP = "setup"  # The note that marks a board whose stones were not placed in turn.
_FEWEST_CELLS_FOR_LOCAL = 49  # The smallest board on which that network was seen to win.


class ConnectionRules(GridRules):
    """The last mask is the whole board, and `variant` is the swap rule. The swap is numbered after the last cell."""

    def legal_moves(self, state: Array, moves: Array) -> int:
        if self.is_over(state):
            return 0
        count = list_cells(empty_cells(self, state), self.size, geometry(self)[1], moves)
        if may_swap(self, state):
            moves[count] = self.size * self.size
        return count + may_swap(self, state)

    def random_move(self, state: Array, rng: Array, moves: Array) -> int:
        empty = empty_cells(self, state)
        pick = random_below(rng, count_bits(empty) + may_swap(self, state))
        if pick == count_bits(empty):
            return self.size * self.size
        return cell_of_bit(nth_bit(empty, pick), self.size, geometry(self)[1])


@optional_method
def geometry(rules: GridRules) -> tuple[Bits, int]:
    """An empty bitboard, and the stride. Each class of rules gives its own, as constants."""
    raise NotImplementedError


@inline
def mask(rules: GridRules, index: int) -> Bits:
    return load(rules.masks[index], geometry(rules)[0], 0, rules.masks.shape[1])


@inline
def stones_of(rules: GridRules, state: Array, side: int) -> Bits:
    return load_plane(state, 0, side, len(state) >> 1, geometry(rules)[0])


@inline
def store_stones(state: Array, side: int, stones: Bits) -> None:
    store_plane(state, 0, side, len(state) >> 1, stones)


@inline
def empty_cells(rules: GridRules, state: Array) -> Bits:
    return mask(rules, len(rules.masks) - 1) ^ stones_of(rules, state, FIRST) ^ stones_of(rules, state, SECOND)


@inline
def may_swap(rules: GridRules, state: Array) -> bool:
    return rules.variant and rules.moves_played(state) == 1 and bool(stones_of(rules, state, FIRST))


@inline
def around(cells: Bits, stride: int) -> Bits:
    """`cells` and their neighbours, which may lie off the board."""
    with_left, with_right = cells | (cells >> 1), cells | (cells << 1)
    return with_left | with_right | (with_left << stride) | (with_right >> stride)


@inline
def chain_of(seeds: Bits, stones: Bits, stride: int) -> Bits:
    """The `stones` that are connected to `seeds`."""
    chain = fresh = seeds
    while fresh:
        fresh = around(chain, stride) & (stones ^ chain)
        chain |= fresh
    return chain


@inline
def linked_to(edge: Bits, stones: Bits, own: Bits, empty: Bits, stride: int) -> Bits:
    """The cells that are linked to `edge`, starting from `stones` that are known to be linked to it.

    The result may include cells that are taken or lie off the board.

    A cell is *near* if it lies on the edge or touches a linked stone. It is *linked* if it is near, or touches two
    empty near cells that touch each other. That covers bridges, since the other side can fill only one of the two.
    """
    while True:
        near = around(stones, stride) | edge
        reached = near | _touching_two(near & empty, stride)
        if not (reached & own) ^ stones:
            return reached
        stones = reached & own


@inline
def _touching_two(cells: Bits, stride: int) -> Bits:
    """The cells that touch two of `cells` that touch each other."""
    across, down, slant = cells & (cells >> 1), cells & (cells >> stride), cells & (cells >> (stride - 1))
    below = (across << stride) | (down << 1) | (down << (stride - 1)) | (slant << stride)
    return below | (across >> (stride - 1)) | (slant >> 1)


class ConnectionGame(GridGame):
    has_score = False
    hexagonal = True
    last_move_name = SWAP_NAME
    note_pattern = f"{GridGame.note_pattern}|{_SET_UP}"

    def __init__(self, label: str, width: int, cells: int, extra_planes: int, *, swap: bool) -> None:
        """`cells` is the number of cells on the board, which lies in a slanted square of `width` cells a side."""
        self.swap = swap
        self.opening_plies = 1 if swap else 2  # Whether to swap is for the agents to choose.
        self.max_branching, self.max_length = cells, cells + swap
        self.max_positions = (1 + swap) * sum(comb(cells, held) * comb(held, held // 2) for held in range(cells + 1))
        if cells >= _FEWEST_CELLS_FOR_LOCAL:
            self.better_networks = {"alphazero": "local", "exit": "local"}
        super().__init__(label, width, width, extra_planes=extra_planes, extra_move=swap)

    @abstractmethod
    def has_won(self, stones: Array, side: int) -> bool:
        """`stones` is bool [rows, columns]."""

    def winning_stones(self, state: Array, side: int) -> Array:
        """bool [rows, columns]: stones of the winning `side` that win by themselves, with none to spare."""
        stones = self.cells(state, side).copy()
        for row, column in np.argwhere(stones).tolist():
            stones[row, column] = False
            stones[row, column] = not self.has_won(stones, side)
        return stones

    def prompt(self, legal: Sequence[int]) -> str:
        return "Click an empty cell, or choose swap." if self.area in legal else "Click an empty cell."

    @property
    def identity(self) -> dict[str, Any]:
        return super().identity | ({"swap": True} if self.swap else {})

    def start(self) -> Array:
        return self.state_of(self.empty_board(), FIRST, 0, False)

    def first_moves_to(self, state: Array) -> list[int]:
        """A line with a swap has one stone fewer than the others, so the beam search for a line would drop it."""
        if self._is_set_up(state):
            raise InputError(f"No moves lead to {self.format_state(state)}, whose stones were not placed in turn.")
        if self.rules.moves_played(state) == (self.cells(state, FIRST) | self.cells(state, SECOND)).sum():
            return []
        _, moves, after = self.children(self.starts(1))
        swaps, stones = np.full(len(moves), self.move_numbers[SWAP_NAME]), self.cells(state, SECOND)
        fits = [(self.cells(swapped, SECOND) & stones).any() for swapped in self.play(after, swaps)]
        return [int(moves[fits][0]), int(swaps[0])]

    def implied_side(self, board: Array) -> int | None:
        """Equal numbers of stones do not show whether there was a swap."""
        first, second = count_pieces(board)
        if self.swap and first == second > 0:
            return None
        return SECOND if first > second else FIRST

    def format_state(self, state: Array) -> str:
        return super().format_state(state) + (f":{_SET_UP}" if self._is_set_up(state) else "")

    def set_up(self, board: Array, side: int) -> Array:
        """Any stones are allowed. If they were not placed in turn, the chance to swap counts as a move gone by."""
        winners = [each for each in (FIRST, SECOND) if self.has_won(board == each, each)]
        if len(winners) == 2:
            raise InputError(f"The board cannot arise in {self.label}: both sides have won.")
        side, stones = 1 - winners[0] if winners else side, int((board != EMPTY).sum())
        played = self._moves_in_turn(board, side)
        over = bool(winners) or stones == self.on_board.sum()
        return self.state_of(board, side, stones + self.swap if played is None else played, over)

    def stones(self, state: Array) -> list[tuple[int, int]]:
        each = ([(seat, cell) for cell in np.flatnonzero(self.cells(state, seat)).tolist()] for seat in (FIRST, SECOND))
        return [stone for pair in zip_longest(*each) for stone in pair if stone]

    def with_stones(self, stones: list[tuple[int, int]], mover: int) -> Array | None:
        board = self.empty_board()
        for seat, cell in stones:
            if cell >= self.area or not self.on_board.flat[cell] or board.flat[cell] != EMPTY:
                return None
            board.flat[cell] = seat
        return self.set_up(board, mover)

    def _moves_in_turn(self, board: Array, side: int) -> int | None:
        """The number of moves that leave so many stones of each colour with `side` to move, if any does."""
        first, second = count_pieces(board)
        swapped = self.swap and first - second == side - 1 and second > 0
        return first + second + swapped if swapped or first - second == side else None

    def _is_set_up(self, state: Array) -> bool:
        return self._moves_in_turn(self.board_of(state), self.rules.mover(state)) is None

    def checked_state(self, board: Array, side: int, note: str | None) -> Array:
        if note == _SET_UP:
            return self.set_up(board, side)
        counts, last = count_pieces(board), 1 - side
        if (played := self._moves_in_turn(board, side)) is None:
            reason = (
                f"the numbers of stones make it {self.seats[last]}'s move"
                if counts[FIRST] - counts[SECOND] == last
                else f"{self.seats[FIRST]} has {counts[FIRST]} stones and {self.seats[SECOND]} {counts[SECOND]}, "
                f"but they take turns, {self.seats[FIRST]} first"
            )
            raise ImpossibleError(f"{reason}. If that is meant, end it with :{self.symbols[side]}:{_SET_UP}")
        require_match("moves played", note, played)
        if self.has_won(board == side, side):
            raise ImpossibleError(f"{self.seats[last]} has moved after {self.seats[side]} won")
        won = self.has_won(stones := board == last, last)
        if won and all(self.has_won(stones & (self.cell_numbers != cell), last) for cell in np.flatnonzero(stones)):
            raise ImpossibleError(f"{self.seats[last]} had already won before the last move")
        return self.state_of(board, side, played, won or sum(counts) == self.on_board.sum())
