"""What a search kernel may ask of a game."""

from typing import Protocol

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.bits import copy_words, random_below
from tangled_search.core.compiled.kernels import inline, inline_methods, optional_method


@inline_methods
class Rules(Protocol):
    """A game's compiled rules: any NamedTuple of numbers and arrays that has these methods. It does not subclass this.

    The methods are written in Numba's subset of Python, and allocate nothing. They may call the other methods of their
    class, and functions that are marked `@inline`.

    A *state* is a uint64 array of fixed length, and equal positions have equal words. A *move* is an index into the
    game's fixed list of actions; a pass is a move like any other. No position may repeat within a game. A *result*
    lies in [-1, 1]. Results, scores and values are always the first player's.

    Four more methods are optional. `rng` is a stream for `random_below`, and `moves` is scratch space.

    - `random_move(state, rng, moves)` returns a uniformly random move of an unfinished game.
    - `playout(state, rng, moves)` finishes the game with uniformly random moves, and overwrites `state`.
    - `fill_inputs(state, inputs)` writes every word of a sparse network's inputs. See `SparseInputs`.
    - `update_inputs(state, move, inputs)` does the same, starting from the inputs before `move` led to `state`.
    """

    def legal_moves(self, state: Array, moves: Array) -> int:
        """Write the legal moves to the start of `moves` and return their number, which is 0 once the game is over."""

    def play(self, state: Array, move: int) -> None:
        """Make a legal move. Overwrites `state`."""

    def mover(self, state: Array) -> int:
        """0 if the first player is to move, otherwise 1. Turns need not alternate."""

    def moves_played(self, state: Array) -> int:
        """How far the game has gone, from 0 to the game's `max_length`."""

    def is_over(self, state: Array) -> bool:
        """Whether the game has ended."""

    def outcome(self, state: Array) -> tuple[float, float]:
        """The result and score of a finished game, or NaN for both if only the referee can say."""

    def encode(self, state: Array, features: Array) -> None:
        """Write a network's input into `features`, a flat float32 array that starts as zeros."""


@optional_method
def random_move(rules: Rules, state: Array, rng: Array, moves: Array) -> int:
    """A uniformly random move of an unfinished game. `moves` is scratch space."""
    return int(moves[random_below(rng, rules.legal_moves(state, moves))])


@optional_method
def playout(rules: Rules, state: Array, rng: Array, moves: Array) -> None:
    """Finish the game with uniformly random moves. Overwrites `state`; `moves` is scratch space."""
    while not rules.is_over(state):
        rules.play(state, random_move(rules, state, rng, moves))


@optional_method
def fill_inputs(rules: Rules, state: Array, inputs: Array) -> None:
    """Write every word of `inputs`, whose bits a sparse network reads. See `SparseInputs`."""
    copy_words(state, inputs)


@optional_method
def update_inputs(rules: Rules, state: Array, move: int, inputs: Array) -> None:
    """Like `fill_inputs`, but `inputs` starts with the previous position's inputs, and `move` led to `state`."""
    fill_inputs(rules, state, inputs)


@inline
def mover_sign(rules: Rules, state: Array) -> float:
    """The factor that turns the first player's value into the mover's, and back."""
    return 1.0 - 2.0 * rules.mover(state)
