"""A game with compiled rules. From the project's folder, give --game python:class=agents.connect_four.ConnectFour"""

from typing import NamedTuple

import numpy as np

from tangled_search import Game, Grid, InputError


class Rules(NamedTuple):
    """A state is a bitboard for each player, then the move count. A column has rows + 1 bits, from the bottom up."""

    rows: int
    columns: int

    def has_four(self, discs):
        """Whether a bitboard has four in a line."""
        found, stride = False, self.rows + 1
        for step in (1, stride - 1, stride, stride + 1):  # Vertical, diagonal, horizontal and the other diagonal.
            pairs = np.int64(discs) & np.int64(discs) >> step
            found |= pairs & pairs >> 2 * step != 0
        return found

    def legal_moves(self, state, moves):
        count = 0
        for column in range(0 if self.is_over(state) else self.columns):
            if not np.int64(state[0] | state[1]) >> (column * (self.rows + 1) + self.rows - 1) & 1:
                moves[count] = column
                count += 1
        return count

    def play(self, state, move):
        taken = np.int64(state[0] | state[1])  # Adding a column's bottom bit carries up to its lowest empty cell.
        state[self.mover(state)] |= np.uint64((taken + (1 << move * (self.rows + 1))) & ~taken)
        state[2] += np.uint64(1)

    def mover(self, state):
        return np.int64(state[2]) % 2

    def moves_played(self, state):
        return np.int64(state[2])

    def is_over(self, state):
        return self.has_four(state[1 - self.mover(state)]) or state[2] == self.rows * self.columns

    def outcome(self, state):
        result = 1.0 * self.has_four(state[0]) - 1.0 * self.has_four(state[1])
        return result, result

    def encode(self, state, features):
        """Three planes: the first player's discs, the second player's, and the side to move."""
        cells = self.rows * self.columns
        for cell in range(cells):
            bit = cell % self.columns * (self.rows + 1) + cell // self.columns
            features[cell], features[cells + cell] = np.int64(state[0]) >> bit & 1, np.int64(state[1]) >> bit & 1
            features[2 * cells + cell] = self.mover(state)


class ConnectFour(Game):
    """Take turns to drop a disc into a column. The first to have four in a line, straight or diagonal, wins."""

    def __init__(self, rows: int = 6, columns: int = 7):
        if min(rows, columns) < 3 or (rows + 1) * columns > 62:
            raise InputError("Connect Four needs 3 rows and 3 columns or more, and (rows + 1) × columns of at most 62.")
        self.label, self.opening_plies = "connect-four", 4
        self.rules, self.grid = Rules(rows, columns), Grid(3, rows, columns, move_planes=0)
        self.action_count = self.max_branching = columns
        self.max_length, self.feature_count = rows * columns, 3 * rows * columns
        self.max_positions = (2 ** (rows + 1) - 1) ** columns

    @property
    def identity(self):
        return {"name": "connect-four", **self.rules._asdict()}

    def start(self):
        return np.zeros(3, np.uint64)

    def format_state(self, state):
        (rows, columns), (first, second, _) = self.rules, state.tolist()
        symbols = [".xo"[(first >> bit & 1) + 2 * (second >> bit & 1)] for bit in range((rows + 1) * columns)]
        return "/".join("".join(symbols[row :: rows + 1]) for row in reversed(range(rows)))  # As in ..../.o../.xx.

    def picture(self, state):
        rows = [*self.format_state(state).split("/"), map(self.format_move, range(self.action_count))]
        return "\n".join("".join(cell.rjust(3) for cell in row) for row in rows)

    def parse_state(self, text):
        stacks = ["".join(column).rstrip(".") for column in zip(*reversed(text.split("/")), strict=False)]
        bits = "".join(stack.ljust(self.rules.rows + 1, ".") for stack in stacks)[:62]
        first, second = (sum(1 << bit for bit, symbol in enumerate(bits) if symbol == own) for own in "xo")
        state = np.array([first, second, (first | second).bit_count()], np.uint64)
        if self.format_state(state) != text or "." in "".join(stacks) or second.bit_count() != state[2] // 2:
            raise InputError(f"{text!r} is not a position. The first is {self.format_state(self.start())}.")
        return state

    def format_move(self, move):
        return str(move + 1)
