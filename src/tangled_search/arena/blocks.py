"""Play blocks of paired games. A block's games depend on the seed, the pairing and the openings' numbers alone."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tangled_search.agents.base import Agent, consult
from tangled_search.arena.stats.records import Block, Games, PlayedBlock
from tangled_search.core.arrays import Array
from tangled_search.core.seeds import numbered_seeds
from tangled_search.core.workers import cpu_seconds
from tangled_search.games.base import Referee
from tangled_search.games.openings import random_openings

OPENINGS_PER_BLOCK = 100


def blocks_of(pairing: tuple[int, int], start: int, stop: int, size: int = OPENINGS_PER_BLOCK) -> Iterator[Block]:
    for first in range(start, stop, size):
        yield Block(pairing, first, min(first + size, stop))


@dataclass(frozen=True)
class Match:
    judge: Referee
    agents: Sequence[Agent[Any]]
    opening_plies: int
    seed: int

    def play(self, block: Block, moved: Callable[[int], None] | None = None) -> PlayedBlock:
        """`moved` is told each time that an agent has chosen so many moves."""
        return self.judged(*self.play_out(block, moved))

    def judged(self, played: PlayedBlock, states: Array) -> PlayedBlock:
        results, scores = self.judge.outcomes(states)
        return played._replace(games=played.games._replace(results=results, scores=scores))

    def play_out(self, block: Block, moved: Callable[[int], None] | None = None) -> tuple[PlayedBlock, Array]:
        """The games, whose results are still NaN, and their last positions. The judge is not asked."""
        game = self.judge.game
        openings = np.arange(block.start, block.stop).repeat(2)
        count = len(openings)
        opening_seeds = numbered_seeds(openings, self.seed, block.pairing, "opening")
        states, moves = random_openings(game, np.full(count, self.opening_plies), opening_seeds)
        opening_plies = (moves >= 0).sum(axis=1, dtype=np.int32)
        players = np.tile(np.array([block.pairing, block.pairing[::-1]], np.int32), (count // 2, 1))
        lengths = opening_plies.copy()
        decisions, evaluations = np.zeros((count, 2), np.int32), np.zeros((count, 2), np.int64)
        seconds = [0.0, 0.0]
        seeds = [numbered_seeds(openings, self.seed, block.pairing, side) for side in range(2)]

        while len(going := np.flatnonzero(~game.is_over(states))):
            seats = game.movers(states.take(going, axis=0))
            movers = players[going, seats]
            for side, player in enumerate(block.pairing):
                to_move = np.flatnonzero(movers == player)
                rows, own_seats = going[to_move], seats[to_move]
                if not len(rows):
                    continue
                positions, start = states.take(rows, axis=0), cpu_seconds()
                decided = consult(self.agents[player], positions, seeds[side][rows])
                seconds[side] += cpu_seconds() - start
                states[rows] = game.play(positions, decided.moves)
                moves[rows, lengths[rows]] = decided.moves
                lengths[rows] += 1
                decisions[rows, own_seats] += 1
                evaluations[rows, own_seats] += decided.evaluations
                if moved is not None:
                    moved(len(rows))

        unjudged = np.full(count, np.nan)
        games = Games(openings, players, opening_plies, moves, unjudged, unjudged, decisions, evaluations)
        return PlayedBlock(block, games, (seconds[0], seconds[1])), states
