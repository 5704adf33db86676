"""What a search kernel may ask of a game.

A game's compiled rules are a `NamedTuple` of arrays and scalars with the methods of `Rules`. Kernels call those
directly, as Python does.

A *state* is a uint64 array of fixed length, and equal positions have equal words. A *move* is an index into the
game's fixed list of actions; a pass is a move like any other. No position may repeat within a game. A *result* lies
in [-1, 1]. Results, scores and values are always the first player's.
"""

from typing import Protocol

from numba.extending import overload

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.bits import random_below
from tangled_search.core.compiled.kernels import INLINE_OPTIONS, finder, inline, inline_methods


@inline_methods
class Rules(Protocol):
    """Written in Numba's subset of Python, with no allocation. `playout` may be added as a fast path."""

    def legal_moves(self, state: Array, moves: Array) -> int:
        """Write the legal moves to the start of `moves` and return their number, which is 0 once the game is over."""

    def play(self, state: Array, move: int) -> None:
        """Make a legal move. Overwrites `state`."""

    def mover(self, state: Array) -> int:
        """0 if the first player is to move, otherwise 1. Turns need not alternate."""

    def moves_played(self, state: Array) -> int:
        """How far the game has gone, from 0 to the game's `max_length`."""

    def is_over(self, state: Array) -> bool: ...

    def outcome(self, state: Array) -> tuple[float, float]:
        """The result and score of a finished game, or NaN for both if only the referee can say."""

    def encode(self, state: Array, features: Array) -> None:
        """Write a network's input into `features`, a flat float32 array that starts as zeros."""


def playout(rules: Rules, state: Array, rng: Array, moves: Array) -> None:
    """Finish the game with uniformly random moves. Overwrites `state`; `moves` is scratch space.

    In a kernel, the rules' own `playout` takes its place, if they have one.
    """
    while not rules.is_over(state):
        rules.play(state, moves[random_below(rng, rules.legal_moves(state, moves))])


overload(playout, jit_options=INLINE_OPTIONS, strict=False)(finder(playout))


@inline
def mover_sign(rules: Rules, state: Array) -> float:
    """The factor that turns the first player's value into the mover's, and back."""
    return 1.0 - 2.0 * rules.mover(state)
