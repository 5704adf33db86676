"""Endings of Tangled, where judging a finished board takes time or calls, and its score has an error."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.units import format_seconds
from tangled_search.solving.endings.search import EndingSearch
from tangled_search.solving.endings.size import MAX_ESTIMATE, in_powers, smallest
from tangled_search.solving.endings.solution import EndingSolution
from tangled_search.tangled.adjudicators.base import millionths
from tangled_search.tangled.adjudicators.classes.classifier import count_classes
from tangled_search.tangled.adjudicators.spending import call_seconds
from tangled_search.tangled.adjudicators.tables.table import margins, table_indices, whole_table
from tangled_search.tangled.game.game import AnyTangled
from tangled_search.tangled.game.rules import GREY, PURPLE, UNCOLOURED
from tangled_search.tangled.referees.referee import TangledReferee
from tangled_search.tangled.solvers.fixed_owners import MAX_SOLVED_EDGES, ONLY_NEAR_THE_END

# These limits are for the finished boards that could follow one position, where no table holds them.
MAX_BOARDS = 3_000_000
MAX_JUDGING_SECONDS = 24 * 3600

_EXTRA_SECONDS = 20.0  # The judge's time for values that a command adds as an extra.
# A table of influences holds no errors, so with free vertices the judge is asked for them. That is done only for
# positions from which at most this many finished boards can follow.
_MAX_BOARDS_FOR_ERRORS = 100_000
_MOST_POWER = 100  # Counts stop growing here, far past every limit.


class TangledEndings(EndingSolution):
    game: AnyTangled
    referee: TangledReferee

    def __init__(self, referee: TangledReferee) -> None:
        super().__init__(referee)
        self._errors: dict[bytes, int] = {}

    def sizes(self, states: Array) -> Array:
        """Every order of the same moves gives the same position, and each position has a few moves for each edge."""
        edges, claims = self._left(states)
        return np.minimum(4.0**edges * (self.game.board.vertices + 1.0) ** claims * np.maximum(edges, 1), MAX_ESTIMATE)

    def most_judged(self, states: Array) -> Array:
        return np.zeros(len(states)) if self.referee.instant else self._boards(states)

    def fits(self, states: Array) -> Array:
        boards = self.most_judged(states)
        return super().fits(states) & (boards <= MAX_BOARDS) & (boards * self._board_seconds <= MAX_JUDGING_SECONDS)

    def is_small(self, states: Array) -> bool:
        if self.referee.instant:
            return super().is_small(states)
        return self.referee.costly or bool(self._boards(states).sum() <= count_classes(self.game.board))

    def offers_scores(self, state: Array) -> bool:
        """Scores need more boards judged than results do, but on a small board never more than its table."""
        if len(self.game.board.edges) <= MAX_SOLVED_EDGES:
            return True
        return not self.referee.costly and self.most_judged(state[None])[0] * self._board_seconds <= _EXTRA_SECONDS

    def quickly_solved(self, states: Array) -> Array:
        if self.referee.costly:
            return np.zeros(len(states), np.bool_)
        chosen = smallest(self.most_judged(states) * self._board_seconds, _EXTRA_SECONDS)
        chosen[chosen] = super().quickly_solved(states[chosen])
        return chosen

    def refusal(self, state: Array) -> str:
        boards = self.most_judged(state[None])[0]
        if boards > MAX_BOARDS:
            need = f"{in_powers(boards)} boards to be judged, and the limit is {MAX_BOARDS:,}"
        elif (seconds := boards * self._board_seconds) > MAX_JUDGING_SECONDS:
            work = f"{self.referee.label} to judge {boards:,.0f} boards"
            need = f"about {format_seconds(seconds)} for {work}, and the limit is a day"
        else:
            return super().refusal(state)
        edges = np.count_nonzero(self.game.colourings(state[None]) == UNCOLOURED)
        reason = f"Solving {self.game.label} with {edges} open edges could need {need}."
        return f"{reason} {ONLY_NEAR_THE_END}" if len(self.game.board.edges) > MAX_SOLVED_EDGES else reason

    def uncertain(self, states: Array) -> Array:
        """A value is monotone in every score, so moving them all by their errors bounds it."""
        checked = np.ones(len(states), np.bool_)
        if self.referee.instant and not self.game.fixed_owners:
            checked = self._boards(states) <= _MAX_BOARDS_FOR_ERRORS
        if self.referee.costly and len(self.game.board.edges) > MAX_SOLVED_EDGES:
            self.values(states)
            low, high = (self._search(self._paid_only(sign)) for sign in (-1, 1))
        else:
            low, high = self._shifted_searches
        uncertain = np.zeros(len(states), np.bool_)
        uncertain[checked] = self._solved(low, states[checked]).values != self._solved(high, states[checked]).values
        return uncertain

    @cached_property
    def _board_seconds(self) -> float:
        """The time to judge one board. Costly calls count towards it unless their number is capped."""
        if self.referee.instant:
            return 0.0
        adjudicator, edges = self.referee.adjudicator, len(self.game.board.edges)
        sample = np.random.default_rng(0).integers(GREY, PURPLE + 1, (8, edges), np.uint8)
        is_capped = adjudicator.spending is not None and adjudicator.spending.max_calls is not None
        return adjudicator.nominal_seconds(sample) + (0.0 if is_capped else call_seconds(adjudicator, sample))

    @cached_property
    def _shifted_searches(self) -> list[EndingSearch]:
        return [self._search(partial(self._shifted, sign)) for sign in (-1, 1)]

    def _left(self, states: Array) -> tuple[Array, Array]:
        """The open edges, and the claims that are still to be made."""
        edges = np.count_nonzero(self.game.colourings(states) == UNCOLOURED, axis=1)
        return np.minimum(edges, _MOST_POWER), np.count_nonzero(self.game.owners(states) < 0, axis=1)

    def _boards(self, states: Array) -> Array:
        edges, claims = self._left(states)
        return 3.0**edges * float(self.game.board.vertices) ** claims

    def _search(self, judge: Callable[[Array], Array]) -> EndingSearch:
        return EndingSearch(self.game, self.game.rules, judge, waits=True)

    def _shifted(self, sign: int, ends: Array) -> Array:
        """The results, with each score moved by its error."""
        scores = millionths(self.referee.outcomes(ends).scores)
        return self.game.results(scores + sign * self._errors_of(ends)).astype(np.float64)

    def _paid_only(self, sign: int) -> Callable[[Array], Array]:
        """Like `_shifted`, but with no new costly call. A board that the proofs did not need could end either way."""
        paid = set(map(bytes, self._results.judged))

        def judge(ends: Array) -> Array:
            results, known = np.full(len(ends), float(sign)), np.array([bytes(end) in paid for end in ends])
            if known.any():
                results[known] = self._shifted(sign, ends[known])
            return results

        return judge

    def _errors_of(self, ends: Array) -> Array:
        """How far each finished game's score could move, in millionths."""
        game, adjudicator = self.game, self.referee.adjudicator
        if self.referee.instant and game.fixed_owners:
            return whole_table(adjudicator, self.referee.workers).errors[table_indices(game.colourings(ends))]
        if len(new := ends[[bytes(end) not in self._errors for end in ends]]):
            boards = game.colourings(new), game.claims(new)
            errors = margins(adjudicator, *boards, adjudicator.scores_again(*boards).errors)
            self._errors.update(zip(map(bytes, new), errors.tolist(), strict=True))
        return np.array([self._errors[bytes(end)] for end in ends])
