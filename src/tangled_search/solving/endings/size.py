"""How much is left to play: an estimate of the positions that a search to the end will meet."""

import math

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.games.base import Game

MAX_ESTIMATE = 1e30  # An estimate stops growing here.

_GAMES = 32
_MOVES_AT_ONCE = 4_000_000
_POSITION_SECONDS = 6e-7
_MOST_COUNTED_MOVES, _COUNTED_AT_ONCE = 200_000, 4096


def slowness(game: Game) -> float:
    """How many times as long a position takes as under compiled rules, roughly."""
    return max(game.leaf_seconds / _POSITION_SECONDS, 1.0)


def estimated_positions(game: Game, states: Array) -> Array:
    """float64 [positions]. An estimate depends on its own state alone, and not on the rest of the batch."""
    each = max(_MOVES_AT_ONCE // (_GAMES * (game.action_count + states.shape[1])), 1)
    parts = (_estimates(game, states[start : start + each]) for start in range(0, len(states), each))
    return np.concatenate([np.empty(0), *parts])


def _estimates(game: Game, states: Array) -> Array:
    """Knuth's (1975) estimate, from random games, of the size of two proof trees, one for each player.

    In such a tree the player tries one move and the opponent every move. A search that always tried the best move
    first would need no more positions, even with no transposition table.
    """
    count, states = len(states), np.repeat(states, _GAMES, axis=0)
    seeds = np.tile(np.arange(_GAMES, dtype=np.uint64), count)
    widths, totals = np.ones((len(states), 2)), np.ones(len(states))
    rows, first = np.arange(len(states)), True
    while len(rows := rows[~game.is_over(states[rows]) & (totals[rows] < _GAMES * MAX_ESTIMATE)]):
        going = states[rows]
        branching = game.legal(going).sum(axis=1)
        totals[rows] += widths[rows].sum(axis=1) * branching
        if first:  # Every move of the first position is solved, and not only the best.
            widths[rows] *= branching[:, None]
        else:
            widths[rows, game.movers(going)] *= branching
        states[rows], first = game.play(going, game.random_moves(going, seeds[rows])), False
    return np.minimum(totals.reshape(count, _GAMES).mean(axis=1), MAX_ESTIMATE)


def position_bound(game: Game) -> float:
    """A bound on the whole game's positions: the game's own figure, or a count if they are few, or else infinity."""
    if (given := game.positions_to_solve()) is not None:
        return float(min(given, MAX_ESTIMATE))
    states, positions, moves = game.starts(1), 0, 0
    while len(states):
        positions += len(states)
        for start in range(0, len(states), _COUNTED_AT_ONCE):
            if (moves := moves + int(game.legal(states[start : start + _COUNTED_AT_ONCE]).sum())) > _MOST_COUNTED_MOVES:
                return math.inf
        states = np.unique(game.children(states)[2], axis=0)
    return positions


def smallest(sizes: Array, total: float) -> Array:
    """bool [sizes]: picks the smallest sizes, as many as add up to no more than `total`."""
    order, chosen = np.argsort(sizes, kind="stable"), np.empty(len(sizes), np.bool_)
    chosen[order] = sizes[order].cumsum() <= total
    return chosen


def in_powers(count: float) -> str:
    return f"{'over' if count >= MAX_ESTIMATE else 'up to'} 10^{math.ceil(math.log10(min(count, MAX_ESTIMATE)))}"
