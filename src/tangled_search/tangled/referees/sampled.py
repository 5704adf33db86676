"""A referee that values a finished board from a few reads: Zhao and Müller's Monte-Carlo terminal evaluation."""

from functools import cached_property
from typing import Any, cast

import numpy as np

from tangled_search.core.arrays import Array, read_only
from tangled_search.core.workers import uncharged
from tangled_search.games.base import Outcomes
from tangled_search.games.referee import Referee, StandIn
from tangled_search.games.rules import Rules
from tangled_search.tangled.adjudicators.base import millionths
from tangled_search.tangled.adjudicators.tables.table import FRAGILE_STANDARD_ERRORS, Table, table_indices
from tangled_search.tangled.game.game import AnyTangled
from tangled_search.tangled.game.rules import SCORE_UNIT, GradedRules
from tangled_search.tangled.referees.score_cache import ScoreCache


class ExpectedResultReferee(Referee):
    """Values a board at P(true score > ε) - P(true score < -ε), taking the true score to be normal about the mean."""

    game: AnyTangled

    def __init__(self, sampled: Referee, cache: ScoreCache) -> None:
        super().__init__(sampled.game)
        self.label, self._sampled, self._cache = sampled.label, sampled, cache

    @property
    def identity(self) -> dict[str, Any]:
        """Stored runs know this referee by the name below, so it must not change."""
        return {"name": "doubting", "adjudicator": self._sampled.identity}

    @property
    def instant(self) -> bool:
        return self._table is not None

    @cached_property
    def rules(self) -> Rules:
        if (table := self._table) is None:
            return self.game.rules
        with uncharged():
            results = self._expected_results(table.scores, table.errors // FRAGILE_STANDARD_ERRORS)
        return cast(Rules, GradedRules(len(self.game.board.edges), table.scores, results))

    def outcomes(self, states: Array) -> Outcomes:
        scores, errors = self._measure(states)
        return Outcomes(self._expected_results(scores, errors), scores / SCORE_UNIT)

    def stand_in(self) -> Referee:
        rules: Any = self.game.rules
        if self.game.fixed_owners and self._sampled.instant:
            edges = len(self.game.board.edges)
            rules = GradedRules(edges, read_only(np.zeros(3**edges, np.int32)), np.zeros(3**edges))
        return StandIn(self._sampled, rules)

    def _expected_results(self, scores: Array, errors: Array) -> Array:
        from scipy.special import ndtr

        spread, line = np.maximum(errors, 1), self.game.draw_line
        expected = ndtr((scores - line) / spread) - ndtr((-line - scores) / spread)
        # A score with no error, such as a tie by symmetry, is exact.
        return np.where(errors > 0, expected, self.game.results(scores))

    @cached_property
    def _table(self) -> Table | None:
        return self._cache.whole()

    def _measure(self, states: Array) -> tuple[Array, Array]:
        """Mean scores and their standard errors, int64 [boards], in millionths."""
        if (table := self._table) is not None:
            indices = table_indices(self.game.colourings(states))
            return table.scores[indices].astype(np.int64), table.errors[indices] // FRAGILE_STANDARD_ERRORS
        scores, errors = self._cache.recent(self.game, states)
        return millionths(scores), millionths(errors)
