"""The exact solution of a game, where there is a way to get it."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from tangled_search.core.errors import InputError
from tangled_search.games.base import Referee
from tangled_search.solving.exhaustive import ExhaustiveSolution
from tangled_search.solving.pcg_solution import PcgSolution
from tangled_search.solving.solution import Solution
from tangled_search.solving.tangled_solution import TangledSolution

_SOLVERS: dict[str, Callable[[Any], Solution]] = {
    "exhaustive": ExhaustiveSolution,
    "retrograde": TangledSolution,
    "alphabeta": PcgSolution,
}


def solution_for(referee: Referee) -> Solution:
    """Refuses at once a game that is too large to solve."""
    return _SOLVERS[referee.game.solver](referee)


def solution_at_hand(referee: Referee) -> Solution | None:
    """The solution if it is cached or takes moments, for commands that show exact values as an extra."""
    with suppress(InputError):
        solution = solution_for(referee)
        if solution.at_hand:
            return solution
    return None
