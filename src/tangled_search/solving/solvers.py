"""The exact solution of a game, where there is a way to get it."""

from contextlib import suppress

from tangled_search.adjudication.referees.referee import TangledReferee
from tangled_search.core.errors import InputError
from tangled_search.games.base import Referee
from tangled_search.games.spcg.game import Spcg
from tangled_search.solving.exhaustive import ExhaustiveSolution
from tangled_search.solving.solution import Solution
from tangled_search.solving.spcg_solution import SpcgSolution
from tangled_search.solving.tangled_solution import TangledSolution


def solution_for(referee: Referee) -> Solution:
    """Refuses at once a game that is too large to solve."""
    if isinstance(referee, TangledReferee):
        return TangledSolution(referee)
    if isinstance(referee.game, Spcg):
        return SpcgSolution(referee)
    return ExhaustiveSolution(referee)


def solution_at_hand(referee: Referee) -> Solution | None:
    """The solution if it is cached or takes moments, for commands that show exact values as an extra."""
    with suppress(InputError):
        solution = solution_for(referee)
        if solution.at_hand:
            return solution
    return None
