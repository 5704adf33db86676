"""Lines of play: the moves that lead from the start to a position."""

from collections.abc import Sequence

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.workers import uncharged
from tangled_search.games.base import Game

_BEAM_WIDTHS = (1, 64, 4096)
_MAX_FEATURES = 50_000_000  # The most feature values that a beam search holds in memory at once.


def positions_along(game: Game, line: Sequence[int], start: Array | None = None) -> Array:
    """uint64 [moves + 1, words]: the start, and the position after each move."""
    states = [game.starts(1) if start is None else start[None]]
    for move in line:
        states.append(game.play(states[-1], np.array([move])))
    return np.concatenate(states)


def line_to(game: Game, state: Array) -> list[int]:
    """Find a sequence of moves that reaches a position which was given as a board.

    A beam search follows the positions whose features are closest to the target's. In games whose pieces never move
    or change colour, a beam of width 1 is enough.
    """
    with uncharged():
        for width in _BEAM_WIDTHS:
            width = min(width, _MAX_FEATURES // (game.max_branching * game.feature_count) + 1)
            if (line := _beam(game, state, width)) is not None:
                return line
    raise InputError(f"No moves were found that lead to {game.format_state(state)}. Give the moves, not the board.")


def _beam(game: Game, target: Array, width: int) -> list[int] | None:
    features, played = game.encode(target[None]), game.moves_played(target[None])[0]
    first_moves = game.first_moves_to(target)
    states, lines = positions_along(game, first_moves)[-1:], np.array([first_moves], np.int64)
    while len(states):
        if (found := (states == target).all(axis=1)).any():
            return lines[found.argmax()].tolist()
        parents, moves, states = game.children(states)
        kept = np.unique(states, axis=0, return_index=True)[1]
        kept = kept[game.moves_played(states[kept]) <= played]
        kept = kept[np.abs(game.encode(states[kept]) - features).sum(axis=1).argsort(kind="stable")[:width]]
        states, lines = states[kept], np.column_stack([lines[parents[kept]], moves[kept]])
    return None
