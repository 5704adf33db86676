"""Critical positions within the last moves of random games, where a game is too large to solve as a whole."""

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.progress import task
from tangled_search.core.seeds import draw_seeds, generator
from tangled_search.games.openings import NO_MOVE, random_openings
from tangled_search.matches.context import Context
from tangled_search.solving.endings.solution import EndingSolution
from tangled_search.solving.solvers import Solvers
from tangled_search.studies.costs.work import ToJudge, ToTabulate
from tangled_search.studies.exact.mistakes import is_critical

_GAMES_PER_ROUND = 256
_SOLVED_AT_ONCE = 64
# This many positions are tried at the full distance from the end, and at most this many of them may be too large.
_TRIED_FIRST, _MOST_TOO_LARGE = 20, 18
# The most positions that are drawn for each critical one that is wanted. It is lower where the judge has no table.
_DRAWS_PER_CRITICAL, _DRAWS_PER_CRITICAL_WITHOUT_TABLE = 100, 20


class LastMoves:
    """The constructor refuses a `last` that reaches too far back, and does so before any board is judged."""

    def __init__(self, context: Context, last: int, count: int) -> None:
        self._context, self._game, self._count = context, context.game, count
        self._plies = min(last * context.game.turn_parts, context.game.max_length)
        self._draws = count * (_DRAWS_PER_CRITICAL if context.judge.instant else _DRAWS_PER_CRITICAL_WITHOUT_TABLE)
        self._sample = self._round(0)
        solvers = Solvers(context.judge)
        self.solution = solvers.best_for(np.resize(self._sample, (count, self._sample.shape[1])))
        self._is_whole = self.solution is solvers.whole
        if not self._is_whole and (reason := self._why_too_far(solvers.endings)):
            raise InputError(f"last={last} leaves too much to play. {reason} Give a smaller number.")

    def work(self) -> ToTabulate | ToJudge:
        """The most that `critical_positions` asks of the judge."""
        if self._is_whole:
            return ToTabulate(self._context.judge)
        return ToJudge(self._context.judge, self.solution.most_judged(self._sample).mean() * self._draws)

    def critical_positions(self) -> Array:
        """The wanted number of critical positions, or fewer if they are rare. It stops solving once it has enough."""
        found, waiting = [self._sample[:0]], self._sample
        rounds, drawn, skipped, wanted = 1, 0, 0, self._count
        with task("Finding critical positions", wanted) as advance:
            while wanted and drawn < self._draws:
                if not len(waiting):
                    waiting, rounds = self._round(rounds), rounds + 1
                states, waiting = np.split(waiting, [min(wanted, _SOLVED_AT_ONCE, self._draws - drawn)])
                solved = states[self.solution.within_reach(states)]
                found.append(solved[is_critical(self.solution.regrets(solved))])
                drawn, skipped = drawn + len(states), skipped + len(states) - len(solved)
                wanted -= len(found[-1])
                advance(len(found[-1]))
        if skipped:
            self._context.warnings.append(
                f"{skipped:,} of the {drawn:,} positions drawn had too much left to play, and were passed over. Those "
                "that remain lean towards short wins."
            )
        return np.concatenate(found)

    def _why_too_far(self, endings: EndingSolution) -> str | None:
        seeds = np.arange(_TRIED_FIRST, dtype=np.uint64)
        farthest = random_openings(self._game, np.maximum(self._lengths(seeds) - self._plies, 0), seeds)[0]
        large = farthest[~endings.fits(farthest)]
        if len(large) > _MOST_TOO_LARGE and len(large := large[~endings.within_reach(large)]) > _MOST_TOO_LARGE:
            return endings.refusal(large[0])
        return None

    def _round(self, number: int) -> Array:
        rng = generator(self._context.seed, "last moves", number)
        seeds = draw_seeds(rng, _GAMES_PER_ROUND)
        lengths = self._lengths(seeds)
        return random_openings(self._game, rng.integers(np.maximum(lengths - self._plies, 0), lengths), seeds)[0]

    def _lengths(self, seeds: Array) -> Array:
        """The number of moves in the random game of each seed."""
        lines = random_openings(self._game, np.full(len(seeds), self._game.max_length), seeds)[1]
        return (lines != NO_MOVE).sum(axis=1) + 1
