"""Referees that value a finished game from a few samples: Zhao and Müller's Monte-Carlo terminal evaluation."""

from functools import cached_property
from typing import Any, cast

import numpy as np

from tangled_search.core.arrays import Array, read_only
from tangled_search.core.errors import InputError
from tangled_search.core.workers import uncharged
from tangled_search.games.base import Outcomes
from tangled_search.games.referee import Referee
from tangled_search.games.rules import Rules
from tangled_search.tangled.adjudicators.base import Scores, millionths, owners_in
from tangled_search.tangled.adjudicators.memory import ScoreMemo
from tangled_search.tangled.adjudicators.tables.table import FRAGILE_STANDARD_ERRORS, Table, table_indices, whole_table
from tangled_search.tangled.game.game import AnyTangled
from tangled_search.tangled.game.graded_rules import GradedRules
from tangled_search.tangled.game.rules import SCORE_UNIT
from tangled_search.tangled.referees.referee import TangledReferee, make_referee, tangled_referee
from tangled_search.tangled.referees.stand_in import StandIn

_CACHE_BYTES = 128_000_000


def with_reads(referee: Referee, samples: int | None) -> Referee:
    """`referee`, with its adjudicator taking `samples` reads of each board. An exact referee is left unchanged."""
    if samples is None or not referee.game.adjudicated or not (own := tangled_referee(referee)).adjudicator.sampled:
        return referee
    if not _takes_reads(own):
        raise InputError(f"samples cannot apply to {own.label!r}. Set the reads of the adjudicators inside it.")
    if samples < 2:
        raise InputError(f"samples=1 gives {own.label!r} no standard error. Use at least 2.")
    if own.spec.get("reads") == samples:
        return own
    return make_referee(own.game, own.spec | {"reads": samples}, workers=own.workers)


def sampling_referee(referee: Referee, samples: int | None) -> Referee:
    """The referee that values finished games from `samples`, or `referee` itself if there is nothing to sample."""
    if referee.game.adjudicated:
        own = tangled_referee(with_reads(referee, samples))
        return ExpectedResultReferee(own) if _takes_reads(own) else own
    if samples is None or (rules := referee.game.sampling_rules(samples)) is None:
        return referee
    return SampleMeanReferee(referee, rules, samples)


def ordering_referee(referee: Referee, samples: int | None) -> Referee:
    """The referee for a solver's playouts, which only order its moves. With no `samples` it is `referee` itself."""
    if samples is None:
        return referee
    if referee.costly:
        raise InputError(f"A solver's samples would pay {referee.label!r} twice for each board. Leave them out.")
    return sampling_referee(referee, samples)


def _takes_reads(referee: TangledReferee) -> bool:
    return referee.adjudicator.sampled and hasattr(referee.adjudicator.settings, "reads")


class SampleMeanReferee(Referee):
    """Values a game that ends in chance by the mean result of `samples` draws."""

    def __init__(self, exact: Referee, rules: Rules, samples: int) -> None:
        super().__init__(exact.game)
        self._rules = rules
        self._samples = samples

    @property
    def identity(self) -> dict[str, Any]:
        return {"name": "rules", "samples": self._samples}

    @property
    def rules(self) -> Rules:
        return self._rules


class ExpectedResultReferee(Referee):
    """Values a board at P(true score > ε) - P(true score < -ε), taking the true score to be normal about the mean."""

    game: AnyTangled

    def __init__(self, sampled: TangledReferee) -> None:
        super().__init__(sampled.game)
        self.label = sampled.label
        self._sampled = sampled
        self._recent = ScoreMemo(_CACHE_BYTES)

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
        return StandIn(self.game, rules, self._sampled.adjudicator)

    def _expected_results(self, scores: Array, errors: Array) -> Array:
        from scipy.special import ndtr

        spread, line = np.maximum(errors, 1), self.game.draw_line
        expected = ndtr((scores - line) / spread) - ndtr((-line - scores) / spread)
        # A score with no error, such as a tie by symmetry, is exact.
        return np.where(errors > 0, expected, self.game.results(scores))

    @cached_property
    def _table(self) -> Table | None:
        sampled = self._sampled
        if self.game.fixed_owners and sampled.instant:
            return whole_table(sampled.adjudicator, sampled.workers)
        return None

    def _measure(self, states: Array) -> tuple[Array, Array]:
        """Mean scores and their standard errors, int64 [boards], in millionths."""
        if (table := self._table) is not None:
            indices = table_indices(self.game.colourings(states))
            return table.scores[indices].astype(np.int64), table.errors[indices] // FRAGILE_STANDARD_ERRORS
        colourings, claims = self.game.colourings(states), self.game.claims(states)

        def score(rows: Array) -> Scores:
            return self._sampled.adjudicator.scores(colourings[rows], owners_in(claims, rows))

        scores, errors = self._recent.look_up(colourings, self.game.owners(states), score)
        return millionths(scores), millionths(errors)
