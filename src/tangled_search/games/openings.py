"""Lines of play: random starts for matches, self-play and audits, and the moves that lead to a position."""

from collections.abc import Sequence

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.workers import uncharged
from tangled_search.games.base import Game, position_streams

NO_MOVE = -1
RESIGN = -2  # Returned in place of a move by an agent that resigns.

_BEAM_WIDTHS = (1, 64, 4096)
_MAX_FEATURES = 50_000_000  # The most feature values that a beam search holds in memory at once.


def moves_of(line: Array | Sequence[int]) -> list[int]:
    """The moves of a line, without its NO_MOVE padding."""
    return [move for move in np.asarray(line).tolist() if move != NO_MOVE]


def random_openings(game: Game, plies: Array, seeds: Array, given: Array | None = None) -> tuple[Array, Array]:
    """The states after `plies` random moves each, and those moves: int32 [openings, max_length], padded with NO_MOVE.

    An opening stops short rather than end the game, so that there is always something left to decide. The random
    moves follow those that are `given`, int [openings, plies], padded in the same way.
    """
    states = game.starts(len(seeds))
    lines = np.full((len(seeds), game.max_length), NO_MOVE, np.int32)
    rows, lengths = np.arange(len(seeds)), np.zeros(len(seeds), np.int64)
    if given is not None:
        states, lines[:, : given.shape[1]], lengths = states_after(game, given), given, (given != NO_MOVE).sum(axis=1)
    for ply in range(int(plies.max(initial=0))):
        if not len(rows := rows[plies[rows] > ply]):
            break
        moves = game.random_moves(states[rows], seeds[rows])
        after = game.play(states[rows], moves)
        going = ~game.is_over(after)
        rows = rows[going]
        states[rows], lines[rows, lengths[rows] + ply] = after[going], moves[going]
    return states, lines


def states_after(game: Game, lines: Array) -> Array:
    """The state at the end of each line. `lines` is int [games, plies], padded with NO_MOVE."""
    states = game.starts(len(lines))
    for moves in lines.T:
        going = np.flatnonzero(moves != NO_MOVE)
        states[going] = game.play(states[going], moves[going])
    return states


def position_keys(game: Game, states: Array) -> Array:
    """uint64 [positions]: a hash of the features and the mover. A state may also hold the moves that led to it."""
    features = game.encode(states).view(np.uint32).astype(np.uint64)
    return position_streams(features, game.movers(states).astype(np.uint64))[:, 0]


def random_cuts(game: Game, shares: Array, seeds: Array) -> Array:
    """One state from each of some random games. `shares`, in [0, 1), says how far through its game each state is."""
    lines = random_openings(game, np.full(len(seeds), game.max_length), seeds)[1]
    lengths = (lines != NO_MOVE).sum(axis=1) + 1
    return random_openings(game, (shares * lengths).astype(np.int64), seeds)[0]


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
