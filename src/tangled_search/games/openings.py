"""Random starts for matches, self-play and audits."""

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.games.base import Game

NO_MOVE = -1


def random_openings(game: Game, plies: Array, seeds: Array) -> tuple[Array, Array]:
    """The states after `plies` random moves each, and those moves: int32 [openings, max_length], padded with NO_MOVE.

    An opening stops short rather than end the game, so that there is always something left to decide.
    """
    states = game.starts(len(seeds))
    lines = np.full((len(seeds), game.max_length), NO_MOVE, np.int32)
    rows = np.arange(len(seeds))
    for ply in range(int(plies.max(initial=0))):
        rows = rows[plies[rows] > ply]
        moves = game.random_moves(states[rows], seeds[rows])
        after = game.play(states[rows], moves)
        going = ~game.is_over(after)
        rows = rows[going]
        states[rows], lines[rows, ply] = after[going], moves[going]
    return states, lines


def random_cuts(game: Game, shares: Array, seeds: Array) -> Array:
    """The states that random games reach after `shares`, each in [0, 1), of their own lengths."""
    lines = random_openings(game, np.full(len(seeds), game.max_length), seeds)[1]
    lengths = (lines != NO_MOVE).sum(axis=1) + 1
    return random_openings(game, (shares * lengths).astype(np.int64), seeds)[0]
