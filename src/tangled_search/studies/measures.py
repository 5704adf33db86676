"""Measures of a training's progress. Each one plays the same match and asks about the same critical positions."""

from functools import cached_property, partial
from typing import Any

import numpy as np

from tangled_search.agents.base import Agent
from tangled_search.core.arrays import Array
from tangled_search.core.progress import notice
from tangled_search.core.workers import run_blocks
from tangled_search.matches.block import Openings
from tangled_search.matches.context import Context
from tangled_search.matches.executor import Executor
from tangled_search.matches.match import PAIRING, Match
from tangled_search.solving.solution import Solution
from tangled_search.solving.solvers import available_solution
from tangled_search.stats.records import Games
from tangled_search.studies.exact.audit_result import ErrorRate
from tangled_search.studies.exact.mistakes import critical_positions, uncertain_regrets
from tangled_search.studies.exact.positions import ask

OPPONENT = "mcts:budget=100"
OPENINGS = 100
POSITIONS = 1000
_DEFAULT_COUNT = 10


def default_measure_count(context: Context, agent: Agent[Any]) -> int:
    """By default nothing is measured where that would spend costly calls, or take longer than the training."""
    if context.judge.instant and agent.referee.instant:
        return _DEFAULT_COUNT
    notice(
        "Progress is not measured, since each finished board would have to be adjudicated. To do so, give --measures."
    )
    return 0


def measuring_match(context: Context, agent: Agent[Any], opponent: Agent[Any]) -> Match:
    return Match(context.judge, [agent, opponent], Openings(0, context.game.opening_plies), OPENINGS)


class Measures:
    def __init__(self, context: Context, agent: Agent[Any], opponent: Agent[Any]) -> None:
        self._context = context
        self._agent, self._opponent = agent, opponent

    def take(self) -> dict[str, Any]:
        """The mean score against the opponent, and the error rate if the exact solution is cached or quick."""
        context = self._context
        match = measuring_match(context, self._agent, self._opponent)
        played = run_blocks(partial(match.play, executor=Executor(1)), match.blocks(PAIRING), context.workers)
        score = Games.join([block.games for block in played]).score_of(0)
        lead = score.as_elo()
        measures: dict[str, Any] = {"mean_score": score.value, "elo": lead.finite_value, "elo_interval": lead.limits}
        if self._test_positions is not None:
            solution, states = self._test_positions
            moves = ask(context, self._agent, states).moves
            rate = ErrorRate.of(np.asarray(solution.regrets_of(states, moves) > 0))
            uncertain = uncertain_regrets(solution, states, moves)
            measures |= {"error_rate": rate.error_rate, "error_interval": rate.error_interval}
            measures["uncertain_positions"] = int(uncertain.sum())  # Their exact values rest on fragile boards.
        return measures

    @cached_property
    def _test_positions(self) -> tuple[Solution, Array] | None:
        solution = available_solution(self._context.judge)
        if solution is None or not len(states := critical_positions(solution, POSITIONS, 0)):
            return None
        return solution, states
