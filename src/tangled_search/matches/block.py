"""Play one block of paired games. They depend on the agents, the seed, the pairing and the openings' numbers alone."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing
from typing import Any, NamedTuple

import numpy as np

from tangled_search.agents.base import Agent
from tangled_search.agents.searching import SearchingAgent
from tangled_search.agents.seat import Seat, undisturbed
from tangled_search.core.arrays import Array
from tangled_search.core.seeds import numbered_seeds
from tangled_search.games.base import Game
from tangled_search.games.openings import RESIGN, position_keys, random_openings
from tangled_search.search.lone_tree import python_turn
from tangled_search.stats.records import NO_REPLICATE, Block, Games, PlayedBlock


class Openings(NamedTuple):
    """How a match's games begin."""

    seed: int
    plies: int  # Random turns.
    given: Array | None = None  # int32 [openings, plies]: a user's openings, taken in turn before the random moves.
    repeats: int = 1  # How many times in a row each of those is taken, so that every training seed plays it.


def openings_at_once(agents: Sequence[Agent[Any]]) -> int | None:
    """The most openings that these agents allow in one block, or None for no limit."""
    return min(filter(None, (agent.openings_at_once for agent in agents)), default=None)


def play_block(
    first: Agent[Any],
    second: Agent[Any],
    openings: Openings,
    block: Block,
    numbers: range,
    moved: Callable[[int], None] | None = None,
) -> tuple[PlayedBlock, Array]:
    """The games of the block's openings with these `numbers`, whose results are still NaN, and their last positions.

    After each batch of moves, `moved` is called with their number.
    """
    game, agents = first.game, (first, second)
    games, states = _after_openings(game, openings, block, np.array(numbers).repeat(2))
    seats = [Seat(agent) for agent in agents]
    seeds = [numbered_seeds(games.openings, openings.seed, block.pairing, side) for side in range(2)]
    lengths, over = games.opening_plies.copy(), np.zeros(len(states), np.bool_)
    at_once = 1 if openings_at_once(agents) == 1 else len(states)
    with _lock_for(agents), closing(seats[0]), closing(seats[1]):
        while len(going := np.flatnonzero(~over)[:at_once]):
            movers = game.movers(states.take(going, axis=0))
            for side, player in enumerate(block.pairing):
                to_move = np.flatnonzero(games.players[going, movers] == player)
                if not len(rows := going[to_move]):
                    continue
                decided = seats[side].decide(rows, states.take(rows, axis=0), seeds[side][rows], games.moves[rows])
                games.evaluations[rows, movers[to_move]] += decided.evaluations
                games.resigned[rows] = resigned = decided.moves == RESIGN
                games.decisions[rows, movers[to_move]] += resigned | game.ends_turn(lengths[rows])
                rows, moves = rows[~resigned], decided.moves[~resigned]
                states[rows] = game.play(states.take(rows, axis=0), moves)
                games.moves[rows, lengths[rows]] = moves
                lengths[rows] += 1
                if moved is not None:
                    moved(len(rows))
            over = game.is_over(states) | games.resigned
            for seat in seats:
                seat.close(going[over[going]])
    awaited = seats[0].awaited_seconds, seats[1].awaited_seconds
    return PlayedBlock(block, games, (seats[0].cpu_seconds, seats[1].cpu_seconds), awaited), states


def _lock_for(agents: Sequence[Agent[Any]]) -> AbstractContextManager[Any]:
    """The lock to hold while a block of these agents is played.

    Timed searches that run mostly in Python take turns, because they would compete for the GIL. If every search
    of the pairing does, the whole block holds their lock, so that its bookkeeping slows no other block's search.
    """
    searchers = [each for each in agents if isinstance(each, SearchingAgent) or each.is_foreign]
    in_turn = [isinstance(each, SearchingAgent) and not each.own_class and each.takes_turns for each in searchers]
    return python_turn if in_turn and all(in_turn) else undisturbed(*agents)


def _after_openings(game: Game, openings: Openings, block: Block, numbers: Array) -> tuple[Games, Array]:
    """A game for each of `numbers` with only its opening played, and the positions that those reach."""
    count = len(numbers)
    given = None if openings.given is None else openings.given[numbers // openings.repeats % len(openings.given)]
    seeds = numbered_seeds(numbers, openings.seed, block.pairing, "opening")
    plies = np.full(count, openings.plies * game.turn_parts)
    states, moves = random_openings(game, plies, seeds, given)
    games = Games(
        numbers,
        np.tile(np.array([block.pairing, block.pairing[::-1]], np.int32), (count // 2, 1)),
        (moves >= 0).sum(axis=1, dtype=np.int32),
        moves,
        results=np.full(count, np.nan),
        scores=np.full(count, np.nan),
        decisions=np.zeros((count, 2), np.int32),
        evaluations=np.zeros((count, 2), np.int64),
        resigned=np.zeros(count, np.bool_),
        replicates=np.full(count, NO_REPLICATE, np.int32),
        starts=position_keys(game, states[::2].copy()).repeat(2),
    )
    return games, states
