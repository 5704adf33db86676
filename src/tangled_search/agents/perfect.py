from typing import Literal

import numpy as np

from tangled_search.agents.base import Agent, AgentSettings
from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.games.base import position_streams
from tangled_search.games.referee import Referee
from tangled_search.search.decisions import Decisions
from tangled_search.solving.solution import Solution
from tangled_search.solving.solvers import Solvers


class PerfectSettings(AgentSettings):
    ties: Literal["random", "tricky"] = "random"
    """Among equally good moves, pick any, or one that leaves the opponent the most ways to err."""


class PerfectAgent(Agent[PerfectSettings]):
    """Plays by the exact values under its own adjudicator, and refuses a position with too much left to play."""

    name = "perfect"
    settings_class = PerfectSettings

    def __init__(self, settings: PerfectSettings, judge: Referee, spec: str) -> None:
        super().__init__(settings, judge, spec)
        self._solvers = Solvers(self.referee)
        self.needs_solution = self._solvers.whole is not None

    def prepare(self) -> None:
        if (whole := self._solvers.whole) is not None and whole.is_quick:
            whole.prepare()

    def solution_at(self, states: Array) -> Solution:
        try:
            return self._solvers.covering(states)
        except InputError as error:
            raise InputError(f"{self.label} cannot play here. {error}") from None

    def decide(self, states: Array, seeds: Array) -> Decisions:
        game, solution = self.game, self.solution_at(states)
        regrets = solution.regrets(states)
        candidates = regrets == 0
        evaluations = np.isfinite(regrets).sum(axis=1)
        if self.settings.ties == "tricky":
            rows, moves = np.nonzero(candidates)
            after = game.play(states[rows], moves)
            replies = solution.regrets(after)
            traps = np.full(regrets.shape, -1)
            traps[rows, moves] = (replies > 0).sum(axis=1) * (game.movers(after) != game.movers(states[rows]))
            candidates = traps == traps.max(axis=1, keepdims=True)
            np.add.at(evaluations, rows, np.isfinite(replies).sum(axis=1))
        picks = position_streams(states, seeds)[:, 0] % candidates.sum(axis=1).astype(np.uint64)
        decisions = Decisions.of_moves(
            game, (candidates.cumsum(axis=1) > picks.astype(np.int64)[:, None]).argmax(axis=1)
        )
        decisions.values[:] = values = solution.values(states)
        decisions.move_values[:] = values[:, None] - game.signs(states)[:, None] * regrets
        decisions.evaluations[:] = evaluations
        return decisions
