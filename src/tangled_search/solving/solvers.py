"""Choose between the solvers: one that a game names for the whole of it, and the search of endings."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from tangled_search.adjudication.referees.referee import tangled_referee
from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.games.base import Referee
from tangled_search.solving.endings.solution import EndingSolution
from tangled_search.solving.endings.tangled import TangledEndings
from tangled_search.solving.pcg_solution import PcgSolution
from tangled_search.solving.solution import INSTEAD, Solution
from tangled_search.solving.tangled_solution import TangledSolution


def _endings(referee: Referee) -> EndingSolution:
    return TangledEndings(tangled_referee(referee)) if referee.game.adjudicated else EndingSolution(referee)


_SOLVERS: dict[str, Callable[[Any], Solution]] = {
    "exhaustive": _endings,
    "retrograde": TangledSolution,
    "alphabeta": PcgSolution,
}


def solution_for(referee: Referee) -> Solution:
    """For every position. Refuses at once a game that is too large to solve."""
    solution, start = _SOLVERS[referee.game.solver](referee), referee.game.starts(1)
    if isinstance(solution, EndingSolution) and not solution.fits(start)[0]:
        raise InputError(f"{solution.reason(start[0])} {INSTEAD}")
    return solution


def solution_at_hand(referee: Referee) -> Solution | None:
    """The solution if it is cached or takes moments, for commands that show exact values as an extra."""
    with suppress(InputError):
        solution = _SOLVERS[referee.game.solver](referee)
        if solution.at_hand:
            return solution
    return None


class Solvers:
    """For work that is sized by what is left to play. Making one is cheap, and refuses nothing."""

    def __init__(self, referee: Referee) -> None:
        self.endings = _endings(referee)
        self.whole: Solution | None = None  # The game's own solver, if it has one and is within its limits.
        if (solver := _SOLVERS[referee.game.solver]) is not _endings:
            with suppress(InputError):
                self.whole = solver(referee)

    def best_for(self, states: Array) -> Solution:
        """The one that has less work to do. Some of `states` may be out of its reach."""
        whole, endings = self.whole, self.endings
        if whole is None:
            return endings
        if whole.at_hand or self._has_start(states) or not (endings.is_small(states) and endings.fits(states).all()):
            return whole
        return endings

    def covering(self, states: Array) -> Solution:
        """The same, but refuses a position that has too much left."""
        if self.whole is None and self._has_start(states) and not self.endings.at_hand:
            solution_for(self.endings.referee)  # Refuses a whole game with no search, and in its own solver's words.
        (solution := self.best_for(states)).require(states)
        return solution

    def unasked(self, states: Array) -> tuple[Solution, Array]:
        """For exact values as an extra: a solution, and bool [positions] for those that take only seconds."""
        if self.whole is not None and self.whole.at_hand:
            return self.whole, np.ones(len(states), np.bool_)
        return self.endings, self.endings.quickly_solved(states)

    def _has_start(self, states: Array) -> bool:
        return bool((states == self.endings.game.start()).all(axis=1).any())
