"""Tangled's rules, for kernels.

A state holds two bits for each edge, 32 edges to a word with edge 0 lowest, and then one word that counts the moves.
Move 3e + c - 1 gives edge e the colour c.

With free vertices, the last word holds the moves played, red's vertex + 1 and blue's vertex + 1, in 16 bits each, with
0 for no vertex. Move 3 · edges + v claims vertex v.
"""

from typing import Any, NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.bits import random_word, trailing_zeros
from tangled_search.core.compiled.kernels import inline
from tangled_search.games.rules import random_move

UNCOLOURED, GREY, GREEN, PURPLE = range(4)
EDGES_PER_WORD = 32

# Scores are rounded to six decimals before they are compared with ε, so tables hold whole millionths.
SCORE_UNIT = 1_000_000
UNKNOWN_SCORE = int(np.iinfo(np.int32).min)
MAX_TABLE_EDGES = 16

_ONE = np.uint64(1)
_LOW_BITS = np.uint64(0x5555555555555555)  # The low bit of each edge's pair.

FIELD_BITS = 16
FIELD_MASK = (1 << FIELD_BITS) - 1
# Influences are stored in finer steps than scores, so that their difference is rounded only once, as with fixed owners.
STEPS_PER_MILLIONTH = 1 << 20


class TangledRules(NamedTuple):
    edges: int
    draw_line: int  # The largest score that is a draw, in millionths.
    # Read-only int32 [3^edges], in millionths, at index Σ (colour of edge e - 1) · 3^e. It may hold UNKNOWN_SCORE,
    # and is empty where there is no table.
    table: Array

    def legal_moves(self, state: Array, moves: Array) -> int:
        return colouring_moves(state, self.edges, moves)

    def play(self, state: Array, move: int) -> None:
        colour_edge(state, move)
        state[len(state) - 1] += _ONE

    def mover(self, state: Array) -> int:
        return self.moves_played(state) & 1

    def moves_played(self, state: Array) -> int:
        return int(np.int64(state[len(state) - 1]))

    def is_over(self, state: Array) -> bool:
        return self.moves_played(state) == self.edges

    def outcome(self, state: Array) -> tuple[float, float]:
        score = self.table[table_index(state[0], self.edges)] if len(self.table) else UNKNOWN_SCORE
        if score == UNKNOWN_SCORE:
            return np.nan, np.nan
        return float(int(score > self.draw_line) - int(score < -self.draw_line)), score / SCORE_UNIT

    def encode(self, state: Array, features: Array) -> None:
        """Four one-hot features for each edge, then whether blue is to move."""
        encode_colours(state, self.edges, features)
        features[4 * self.edges] = self.mover(state)

    def playout(self, state: Array, rng: Array, moves: Array) -> None:
        colour_at_random(state, self.edges, rng)
        state[len(state) - 1] = self.edges


class _Tables(NamedTuple):
    edges: int
    table: Array  # The scores, as in TangledRules, but with no unknown entries.
    results: Array  # float64, laid out like `table`.


class GradedRules(_Tables):
    """Fixed owners with graded results: a table gives each finished board any value from -1 to 1."""

    legal_moves = TangledRules.legal_moves
    play = TangledRules.play
    mover = TangledRules.mover
    moves_played = TangledRules.moves_played
    is_over = TangledRules.is_over
    encode = TangledRules.encode
    playout = TangledRules.playout

    def outcome(self, state: Array) -> tuple[float, float]:
        index = table_index(state[0], self.edges)
        return self.results[index], self.table[index] / SCORE_UNIT


class FreeRules(NamedTuple):
    edges: int
    vertices: int
    draw_line: int  # The largest score that is a draw, in millionths.
    # Read-only int64 [3^edges, vertices], in steps, with rows in the order of a table of scores. It has no rows where
    # there is no table.
    influences: Array

    def legal_moves(self, state: Array, moves: Array) -> int:
        seat = self.mover(state)
        may_claim, taken = _owned(state, seat) < 0, _owned(state, 1 - seat)
        count = colouring_moves(state, self.edges, moves)
        if may_claim:
            if count == 3:  # With one edge left, the claim is forced.
                count = 0
            for vertex in range(self.vertices):
                if vertex != taken:
                    moves[count] = 3 * self.edges + vertex
                    count += 1
        return count

    def play(self, state: Array, move: int) -> None:
        if move < 3 * self.edges:
            colour_edge(state, move)
        else:
            state[len(state) - 1] |= np.uint64((move - 3 * self.edges + 1) << (FIELD_BITS * (self.mover(state) + 1)))
        state[len(state) - 1] += _ONE

    def mover(self, state: Array) -> int:
        return self.moves_played(state) & 1

    def moves_played(self, state: Array) -> int:
        return int(np.int64(state[len(state) - 1]) & FIELD_MASK)

    def is_over(self, state: Array) -> bool:
        return self.moves_played(state) == self.edges + 2

    def outcome(self, state: Array) -> tuple[float, float]:
        if not len(self.influences):
            return np.nan, np.nan
        row = table_index(state[0], self.edges)
        score = rounded_steps(self.influences[row, _owned(state, 0)] - self.influences[row, _owned(state, 1)])
        return float(int(score > self.draw_line) - int(score < -self.draw_line)), score / SCORE_UNIT

    def encode(self, state: Array, features: Array) -> None:
        """Four one-hot features for each edge, red's vertex, blue's vertex, then whether blue is to move."""
        encode_colours(state, self.edges, features)
        for seat in range(2):
            if _owned(state, seat) >= 0:
                features[4 * self.edges + seat * self.vertices + _owned(state, seat)] = 1.0
        features[4 * self.edges + 2 * self.vertices] = self.mover(state)

    def playout(self, state: Array, rng: Array, moves: Array) -> None:
        """Play move by move until both players own a vertex. After that, the order of the moves does not matter."""
        while _owned(state, 0) < 0 or _owned(state, 1) < 0:
            self.play(state, random_move(self, state, rng, moves))
        colour_at_random(state, self.edges, rng)
        state[len(state) - 1] += np.uint64(self.edges + 2 - self.moves_played(state))


@inline
def colouring_moves(state: Array, edges: int, moves: Array) -> int:
    """Write the three moves of each uncoloured edge to `moves`, and return their number."""
    count = 0
    for word in range(len(state) - 1):
        uncoloured = uncoloured_bits(state, word, edges)
        while uncoloured:
            edge = EDGES_PER_WORD * word + (trailing_zeros(uncoloured) >> 1)
            for colour in range(3):
                moves[count + colour] = 3 * edge + colour
            count += 3
            uncoloured &= uncoloured - _ONE
    return count


@inline
def colour_edge(state: Array, move: int) -> None:
    edge = np.uint64(move) // np.uint64(3)
    colour = np.uint64(move) - np.uint64(3) * edge + _ONE
    state[edge >> np.uint64(5)] |= colour << ((edge & np.uint64(31)) << _ONE)


@inline
def encode_colours(state: Array, edges: int, features: Array) -> None:
    for edge in range(edges):
        colour = (state[edge >> 5] >> np.uint64(2 * (edge & 31))) & np.uint64(3)
        features[4 * edge + np.int64(colour)] = 1.0


@inline
def colour_at_random(state: Array, edges: int, rng: Array) -> None:
    """Random play gives each open edge a uniform colour, in whatever order: draw two bits until they are not 0."""
    for word in range(len(state) - 1):
        uncoloured = uncoloured_bits(state, word, edges)
        while uncoloured:
            state[word] |= random_word(rng) & (uncoloured | (uncoloured << _ONE))
            uncoloured = uncoloured_bits(state, word, edges)


@inline
def _edge_bits(edges: int) -> np.uint64:
    """The low bit of each of a word's first `edges` pairs."""
    return _LOW_BITS >> np.uint64(2 * max(EDGES_PER_WORD - edges, 0))


@inline
def uncoloured_bits(state: Array, word: int, edges: int) -> np.uint64:
    """The low bit of each uncoloured edge's pair in one word."""
    return ~(state[word] | (state[word] >> _ONE)) & _edge_bits(edges - EDGES_PER_WORD * word)


@inline
def table_index(colours: np.uint64, edges: int) -> np.uint64:
    """Read up to 16 two-bit colours as base-3 digits, joining neighbouring groups of digits at each step."""
    digits = colours - _edge_bits(edges)
    digits = (digits & np.uint64(0x33333333)) + np.uint64(3) * ((digits >> np.uint64(2)) & np.uint64(0x33333333))
    digits = (digits & np.uint64(0x0F0F0F0F)) + np.uint64(9) * ((digits >> np.uint64(4)) & np.uint64(0x0F0F0F0F))
    digits = (digits & np.uint64(0x00FF00FF)) + np.uint64(81) * ((digits >> np.uint64(8)) & np.uint64(0x00FF00FF))
    return (digits & np.uint64(0xFFFF)) + np.uint64(6561) * (digits >> np.uint64(16))


@inline
def rounded_steps(steps: Any) -> Any:
    """Steps as whole millionths. Halves round away from 0, so exchanging the owners negates a score exactly."""
    return np.sign(steps) * ((np.abs(steps) + STEPS_PER_MILLIONTH // 2) // STEPS_PER_MILLIONTH)


@inline
def _owned(state: Array, seat: int) -> int:
    """The seat's vertex, or -1."""
    return int(((np.int64(state[len(state) - 1]) >> (FIELD_BITS * (seat + 1))) & FIELD_MASK) - 1)
