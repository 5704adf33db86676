"""Choose between a game's own solver, which covers the whole game, and the search of endings."""

from contextlib import suppress
from pkgutil import resolve_name

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.games.referee import Referee
from tangled_search.solving.endings.solution import EndingSolution
from tangled_search.solving.solution import TOO_LARGE_ADVICE, Solution


def _own_solution(referee: Referee) -> Solution | None:
    return None if referee.game.solver is None else resolve_name(referee.game.solver)(referee)


def _endings(referee: Referee) -> EndingSolution:
    return resolve_name(referee.game.endings_solver)(referee)


def solution_for(referee: Referee) -> Solution:
    """A solution that covers every position. A game that is too large to solve is refused at once."""
    if (whole := _own_solution(referee)) is not None:
        return whole
    endings, start = _endings(referee), referee.game.starts(1)
    if not endings.fits(start)[0]:
        raise InputError(f"{endings.refusal(start[0])} {TOO_LARGE_ADVICE}")
    return endings


def available_solution(referee: Referee) -> Solution | None:
    """The solution if it is cached or takes moments, for commands that show exact values as an extra."""
    with suppress(InputError):
        solution = _own_solution(referee) or _endings(referee)
        if solution.is_available:
            return solution
    return None


class Solvers:
    """Picks the solver that suits given positions. Making one is cheap, and refuses no game."""

    def __init__(self, referee: Referee) -> None:
        self.endings = _endings(referee)
        self.whole: Solution | None = None  # The game's own solver, if it has one and is within its limits.
        with suppress(InputError):
            self.whole = _own_solution(referee)

    def best_for(self, states: Array) -> Solution:
        """The solver that has less work to do. Some of `states` may be too large for it."""
        whole, endings = self.whole, self.endings
        if whole is None:
            return endings
        if whole.is_available or self.has_start(states):
            return whole
        return endings if endings.is_small(states) and endings.fits(states).all() else whole

    def covering(self, states: Array) -> Solution:
        """Like `best_for`, but refuses a position that has too much left to play."""
        if self.whole is None and self.has_start(states) and not self.endings.is_available:
            solution_for(self.endings.referee)  # Refuses a large game without a search, in its own solver's words.
        (solution := self.best_for(states)).require(states)
        return solution

    def quick_for(self, states: Array) -> tuple[Solution, Array]:
        """For exact values as an extra: a solution, and bool [positions] for the states that take only seconds."""
        if self.whole is not None and self.whole.is_available:
            return self.whole, np.ones(len(states), np.bool_)
        return self.endings, self.endings.quickly_solved(states)

    def has_start(self, states: Array) -> bool:
        return bool((states == self.endings.game.start()).all(axis=1).any())
