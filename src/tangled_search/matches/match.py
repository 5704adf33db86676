"""Play blocks of paired games. A block's games depend on the seed, the pairing and the openings' numbers alone."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from tangled_search.agents.base import Agent
from tangled_search.agents.searching import SearchingAgent
from tangled_search.agents.seat import Seat, undisturbed
from tangled_search.core.arrays import Array
from tangled_search.core.seeds import numbered_seeds
from tangled_search.games.openings import RESIGN, position_keys, random_openings
from tangled_search.games.referee import Referee
from tangled_search.search.lone_tree import python_turn
from tangled_search.stats.records import Block, Games, PlayedBlock

OPENINGS_PER_BLOCK = 100


def blocks_of(pairing: tuple[int, int], start: int, stop: int, size: int = OPENINGS_PER_BLOCK) -> Iterator[Block]:
    for first in range(start, stop, size):
        yield Block(pairing, first, min(first + size, stop))


@dataclass(frozen=True)
class Match:
    """The judge, agents and openings from which any block of any pairing can be played."""

    judge: Referee
    agents: Sequence[Agent[Any]]
    opening_plies: int
    seed: int
    # int32 [openings, plies]: a user's openings, taken in turn before the random moves.
    given_openings: Array | None = None

    def openings_at_once(self, pairing: tuple[int, int]) -> int | None:
        """The most openings that the pairing's agents allow in one block, or None for no limit."""
        return min(filter(None, (self.agents[player].openings_at_once for player in pairing)), default=None)

    def play(self, block: Block, moved: Callable[[int], None] | None = None) -> PlayedBlock:
        """Play and judge a block. After each batch of moves, `moved` is called with their number."""
        return self.judged(*self.play_out(block, moved))

    def judged(self, played: PlayedBlock, states: Array) -> PlayedBlock:
        """Fill in the results and scores of games that ended in `states`."""
        games = played.games
        games.results[:] = games.scores[:] = -self.judge.game.signs(states)  # A player who resigns loses.
        if (finished := ~games.resigned).any():
            games.results[finished], games.scores[finished] = self.judge.outcomes(states[finished])
        return played

    def play_out(self, block: Block, moved: Callable[[int], None] | None = None) -> tuple[PlayedBlock, Array]:
        """The games, whose results are still NaN, and their last positions. The judge is not asked."""
        game, (games, states) = self.judge.game, self._after_openings(block)
        seats = [Seat(self.agents[player]) for player in block.pairing]
        seeds = [numbered_seeds(games.openings, self.seed, block.pairing, side) for side in range(2)]
        lengths, over = games.opening_plies.copy(), np.zeros(len(states), np.bool_)
        at_once = 1 if self.openings_at_once(block.pairing) == 1 else len(states)
        with self._lock_for(block.pairing), closing(seats[0]), closing(seats[1]):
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

    def _lock_for(self, pairing: tuple[int, int]) -> AbstractContextManager[Any]:
        """The lock to hold while a block of this pairing is played.

        Timed searches that run mostly in Python take turns, because they would compete for the GIL. If every search
        of the pairing does, the whole block holds their lock, so that its bookkeeping slows no other block's search.
        """
        agents = [self.agents[player] for player in pairing]
        searchers = [each for each in agents if isinstance(each, SearchingAgent) or each.is_foreign]
        in_turn = [isinstance(each, SearchingAgent) and not each.own_class and each.takes_turns for each in searchers]
        return python_turn if in_turn and all(in_turn) else undisturbed(*agents)

    def _after_openings(self, block: Block) -> tuple[Games, Array]:
        """The block's games with only their openings played, and the positions that those reach."""
        openings = np.arange(block.start, block.stop).repeat(2)
        count = len(openings)
        given = None if self.given_openings is None else self.given_openings[openings % len(self.given_openings)]
        seeds = numbered_seeds(openings, self.seed, block.pairing, "opening")
        plies = np.full(count, self.opening_plies * self.judge.game.turn_parts)
        states, moves = random_openings(self.judge.game, plies, seeds, given)
        games = Games(
            openings,
            np.tile(np.array([block.pairing, block.pairing[::-1]], np.int32), (count // 2, 1)),
            (moves >= 0).sum(axis=1, dtype=np.int32),
            moves,
            results=np.full(count, np.nan),
            scores=np.full(count, np.nan),
            decisions=np.zeros((count, 2), np.int32),
            evaluations=np.zeros((count, 2), np.int64),
            resigned=np.zeros(count, np.bool_),
            instances=np.zeros(count, np.int32),
            starts=position_keys(self.judge.game, states[::2]).repeat(2),
        )
        return games, states
