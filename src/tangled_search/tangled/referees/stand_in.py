"""A referee for timing a search: it costs nothing, and counts the boards that the real one would be asked about."""

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.games.base import Game, Outcomes
from tangled_search.games.referee import Referee
from tangled_search.games.rules import Rules
from tangled_search.tangled.adjudicators.base import Adjudicator


class StandIn(Referee):
    """Its results are random, so it may be used only for timing."""

    def __init__(self, game: Game, rules: Rules, adjudicator: Adjudicator) -> None:
        super().__init__(game)
        self.adjudicator = adjudicator
        self.boards: set[bytes] = set()
        self._rules = rules
        self._rng = np.random.default_rng(0)

    @property
    def rules(self) -> Rules:
        return self._rules

    def outcomes(self, states: Array) -> Outcomes:
        self.boards.update(map(np.ndarray.tobytes, states))
        results = self._rng.integers(-1, 2, len(states)).astype(np.float64)
        return Outcomes(results, results)
