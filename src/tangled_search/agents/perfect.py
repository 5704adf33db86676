from typing import Literal

import numpy as np

from tangled_search.agents.base import Agent, AgentSettings
from tangled_search.core.arrays import Array
from tangled_search.games.base import Referee, position_streams
from tangled_search.search.decisions import Decisions
from tangled_search.solving.solvers import solution_for


class PerfectSettings(AgentSettings):
    ties: Literal["random", "tricky"] = "random"
    """Among equally good moves, pick any, or one that leaves the opponent the most ways to err."""


class PerfectAgent(Agent[PerfectSettings]):
    """Plays from the exact solution of the game, as its own adjudicator sees it."""

    name = "perfect"
    settings_class = PerfectSettings
    needs_solution = True

    def __init__(self, settings: PerfectSettings, judge: Referee, spec: str) -> None:
        super().__init__(settings, judge, spec)
        self._solution = solution_for(self.referee)

    def prepare(self) -> None:
        self._solution.prepare()

    def decide(self, states: Array, seeds: Array) -> Decisions:
        game = self.game
        regrets = self._solution.regrets(states)
        candidates = regrets == 0
        evaluations = np.isfinite(regrets).sum(axis=1)
        if self.settings.ties == "tricky":
            rows, moves = np.nonzero(candidates)
            after = game.play(states[rows], moves)
            replies = self._solution.regrets(after)
            traps = np.full(regrets.shape, -1)
            traps[rows, moves] = (replies > 0).sum(axis=1) * (game.movers(after) != game.movers(states[rows]))
            candidates = traps == traps.max(axis=1, keepdims=True)
            np.add.at(evaluations, rows, np.isfinite(replies).sum(axis=1))
        picks = position_streams(states, seeds)[:, 0] % candidates.sum(axis=1).astype(np.uint64)
        decisions = Decisions.of_moves(
            game, (candidates.cumsum(axis=1) > picks.astype(np.int64)[:, None]).argmax(axis=1)
        )
        decisions.values[:] = values = self._solution.values(states)
        decisions.move_values[:] = values[:, None] - game.signs(states)[:, None] * regrets
        decisions.evaluations[:] = evaluations
        return decisions
