"""Play recorded games through again, since a log that was edited or damaged must not be built on."""

from collections.abc import Iterator

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.games.base import Game
from tangled_search.games.openings import NO_MOVE
from tangled_search.stats.records import Block, Games


def faults_of(game: Game, block: Block, games: Games) -> Iterator[tuple[str, Array]]:
    """Yield each kind of fault in words, with bool [games] that is true for the games that have it.

    The caller must stop at the first fault that any game has, since later checks assume that earlier ones passed.
    """
    seats = np.tile([block.pairing, block.pairing[::-1]], (block.stop - block.start, 1))
    in_order = (games.openings == np.arange(block.start, block.stop).repeat(2)) & (games.players == seats).all(axis=1)
    yield "its opening or its players are not those that come next", ~in_order
    yield "a count is negative", (games.opening_plies < 0) | (games.evaluations < 0).any(axis=1)

    states, rows = game.starts(len(seats)), np.arange(len(seats))
    chosen = np.zeros_like(games.decisions)
    for ply, moves in enumerate(games.moves.T):
        going = moves != NO_MOVE
        if not going.any():
            break
        yield f"its move {ply + 1} is illegal", going & (game.is_over(states) | ~game.legal(states)[rows, moves])
        chosen[rows, game.movers(states)] += going & (games.opening_plies <= ply) & game.ends_turn(ply)
        states[going] = game.play(states[going], moves[going])
    yield "its moves do not finish the game", ~game.is_over(states) & ~games.resigned
    yield "it is resigned after its end", game.is_over(states) & games.resigned
    chosen[rows, game.movers(states)] += games.resigned
    yield "its decisions are not those that its moves show", (chosen != games.decisions).any(axis=1)

    openings = games.opening_moves
    yield "its opening is not that of the other game of its pair", (openings != openings[rows ^ 1]).any(axis=1)
    agrees, ended = games.results == -game.signs(states), ~games.resigned
    agrees[ended] = game.could_end_in(states[ended], games.results[ended], games.scores[ended])
    yield "its result contradicts its score or its moves", ~agrees
