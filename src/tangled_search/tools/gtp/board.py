"""The board that a front end has built with its commands, in the front end's colours and names for cells."""

import re
import string
from functools import reduce
from typing import NamedTuple

import numpy as np

from tangled_search.agents.outside.gtp import SWAP_SIDES
from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.games.base import PASS_NAME, SWAP_NAME, Game
from tangled_search.games.notation import legal_turn
from tangled_search.games.openings import positions_along

_OUR_LETTERS = string.ascii_lowercase[:-1]
_GOGUI_LETTERS = string.ascii_lowercase.replace("i", "")
_COLUMN = re.compile("[a-z](?=[0-9])")


class GtpPosition(NamedTuple):
    states: Array  # uint64 [1, words]
    line: list[int] | None  # None if stones were placed out of turn.
    # Whether the players have just exchanged sides. The stone is then as it was, and the same colour moves again.
    sides_swapped: bool = False


class GtpBoard:
    """Each command that moves adds one position, and `undo` takes one away."""

    def __init__(self, game: Game) -> None:
        self.game, self._swap = game, game.move_numbers.get(SWAP_NAME)
        self._positions = [self._after([])]

    @property
    def states(self) -> Array:
        return self._positions[-1].states

    def seat_of(self, colour: str) -> int:
        colours = self.game.dialects.gtp_colours
        spellings = self.game.seats, colours, [name[0] for name in colours]
        seats = {name.lower(): seat for names in spellings for seat, name in enumerate(names)}
        if (seat := seats.get(colour.lower())) is None:
            raise InputError("syntax error: a colour is black or white")
        return seat

    def turn_of(self, seat: int) -> GtpPosition:
        """The position in which `seat` moves."""
        game, position, stones = self.game, self._positions[-1], self.game.dialects.gtp_stones
        if game.movers(position.states)[0] == seat or game.is_over(position.states)[0]:
            return position
        if game.pass_move is not None and game.legal(position.states)[0, game.pass_move]:  # It was left out.
            return self._continued(position, [game.pass_move])
        if stones is None:
            raise InputError(f"illegal move: it is not {game.dialects.gtp_colours[seat]}'s turn")
        if position.line is not None and position.line[1:] == [self._swap]:
            # Benzene's programs write swap-pieces for an exchange of sides. Only who moves next shows it.
            return self._after(position.line[:1])._replace(sides_swapped=True)
        placed = stones.with_stones(stones.stones(position.states[0]), seat)
        assert placed is not None
        return GtpPosition(placed[None], None)

    def play(self, seat: int, word: str) -> None:
        game, position, stones = self.game, self.turn_of(seat), self.game.dialects.gtp_stones
        is_over = game.is_over(position.states)[0]
        moves = legal_turn(game, SWAP_NAME if word.lower() == SWAP_SIDES else word, position.states[0])
        if word.lower() == PASS_NAME and is_over:
            self.add(position, [])
        elif moves is not None and position.sides_swapped and moves == [self._swap]:
            raise InputError("illegal move: there has been a swap already")
        elif moves is not None and word.lower() == SWAP_SIDES:
            self.add(position._replace(sides_swapped=True), [])
        elif moves is not None:
            self.add(position, moves)
        elif is_over and stones is not None and (move := game.read_move(word)) is not None:
            # A board that is sent row by row may be won before its last stone has come.
            if (placed := stones.with_stones([*stones.stones(position.states[0]), (seat, move)], 1 - seat)) is None:
                raise InputError("illegal move")
            self._positions.append(GtpPosition(placed[None], None))
        else:
            raise InputError("illegal move")

    def add(self, position: GtpPosition, moves: list[int]) -> None:
        self._positions.append(self._continued(position, moves) if moves else position)

    def undo(self) -> None:
        if len(self._positions) == 1:
            raise InputError("cannot undo")
        self._positions.pop()

    def for_agent(self, position: GtpPosition) -> GtpPosition:
        """Our rules swap the stone and not the sides, which comes to the same game seen in a mirror."""
        if not position.sides_swapped or self._swap is None:
            return position
        return self._continued(position, [self._swap])

    def from_agent(self, position: GtpPosition, move: int) -> int:
        """A move that was chosen in `for_agent(position)`. The swap itself shows where each cell's image is."""
        if not position.sides_swapped or self._swap is None or self.game.dialects.gtp_stones is None:
            return move
        return self.game.dialects.gtp_stones.stones(self._after([move, self._swap]).states[0])[0][1]

    def _after(self, line: list[int]) -> GtpPosition:
        return GtpPosition(positions_along(self.game, line)[-1:], line)

    def _continued(self, position: GtpPosition, moves: list[int]) -> GtpPosition:
        states = reduce(self.game.play, np.array(moves)[:, None], position.states)
        return GtpPosition(states, None if position.line is None else position.line + moves)


def to_gogui(word: str) -> str:
    """GoGui's columns skip the letter I, as Go's do."""
    return _COLUMN.sub(lambda letter: _GOGUI_LETTERS[_OUR_LETTERS.index(letter[0])], word)


def from_gogui(word: str) -> str:
    if "i" in _COLUMN.findall(word := word.lower()):
        raise InputError("illegal move: GoGui has no column I")
    return _COLUMN.sub(lambda letter: _OUR_LETTERS[_GOGUI_LETTERS.index(letter[0])], word)
