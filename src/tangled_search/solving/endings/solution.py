"""Exact values in any game, found by searching to the end from each position that is asked about."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.games.openings import NO_MOVE
from tangled_search.games.referee import Referee
from tangled_search.solving.endings.search import EndingSearch, Solved
from tangled_search.solving.endings.size import estimated_positions, in_powers, position_bound, slowness, smallest
from tangled_search.solving.solution import TOO_LARGE_ADVICE, ScoreLine, Solution

# These limits count positions under compiled rules, which play several million a second. Slow rules get fewer.
MAX_POSITIONS = 10**10  # For an estimate, and for the search of any one position.
TRIAL_POSITIONS = 2_000_000  # For each move of a position whose estimate is too high, since a short win may settle it.
SHORT_TRIAL_POSITIONS = 100_000  # The trial of a position that a command can skip.
EXTRA_POSITIONS = 10**8  # For the estimates of all the positions whose values a command adds as an extra.

_MARGIN = 30  # The search of one move may take this many times the estimate for its whole position.
_EASY_POSITIONS = 2_000  # A search this short is cheaper than an estimate.
_SMALL_POSITIONS = 10**6
_TINY_GAME_POSITIONS = 200_000
_REPEATABLE_POSITIONS = 20_000_000  # Other commands may repeat a search from the start that took no more than this.


class EndingSolution(Solution):
    """Proofs are kept only in memory. Call `require` or `within_reach` before asking for the values of moves."""

    def __init__(self, referee: Referee) -> None:
        super().__init__(referee)
        self._slowness = slowness(self.game)
        self._limit = self._scaled(MAX_POSITIONS)

    @property
    def is_available(self) -> bool:
        return self._is_tiny or (self._is_judged_by_rules and self._is_recorded_as_quick())

    def keep(self) -> None:
        is_repeatable = self._results.positions <= self._scaled(_REPEATABLE_POSITIONS)
        if self._is_judged_by_rules and is_repeatable and not self._is_tiny:
            self._record_as_quick()

    def prepare(self) -> None:
        self.values(self.game.starts(1))

    def values(self, states: Array) -> Array:
        return self._solved(self._results, states).values

    def best_line(self, state: Array) -> list[int]:
        return self._line(self._results, state)

    def offers_scores(self, state: Array) -> bool:
        return bool(self.sizes(state[None])[0] <= self._limit)

    def minimax_scores(self, state: Array) -> ScoreLine | None:
        game, states = self.game, state[None]
        if not game.has_score or game.results_are_probabilities:
            return None
        _, moves, children = game.children(states)
        allowance = int(self._allowances(states, TRIAL_POSITIONS)[0]) if self.referee.instant else self._limit
        *move_scores, score = scores = self._scores.solve(np.concatenate([children, states]), allowance).values.tolist()
        if np.isnan(scores).any():
            return None
        return ScoreLine(score, dict(zip(moves.tolist(), move_scores, strict=True)), self._line(self._scores, state))

    def sizes(self, states: Array) -> Array:
        """float64 [positions]: a generous estimate of the positions searched in solving all the moves of each."""
        return np.minimum(estimated_positions(self.game, states), self._bound)

    def fits(self, states: Array) -> Array:
        """bool [positions]: whether each state's estimate is within the limits."""
        return self.sizes(states) <= self._limit

    def is_small(self, states: Array) -> bool:
        """Whether searching from `states` is less work than a solution of the whole game is likely to be."""
        return bool(self.sizes(states).sum() <= _SMALL_POSITIONS)

    def require(self, states: Array) -> None:
        for row in self._out_of_reach(states, TRIAL_POSITIONS):
            raise InputError(f"{self.refusal(states[row])} {TOO_LARGE_ADVICE}")

    def within_reach(self, states: Array) -> Array:
        return ~np.isin(np.arange(len(states)), list(self._out_of_reach(states, SHORT_TRIAL_POSITIONS)))

    def quickly_solved(self, states: Array) -> Array:
        """bool [positions]: picks the smallest endings, as many as can be solved in some seconds altogether."""
        if self.is_available:
            return np.ones(len(states), np.bool_)
        chosen = smallest(self.sizes(states), self._scaled(EXTRA_POSITIONS))
        chosen[chosen] = self.within_reach(states[chosen])
        return chosen

    def refusal(self, state: Array) -> str:
        """A sentence that says why a position is too large to solve."""
        if (size := self.sizes(state[None])[0]) <= self._limit:
            most = self._allowances(state[None], TRIAL_POSITIONS)[0]
            return (
                f"Solving {self._name(state)} took far more than was estimated: over {most:,} positions for one move."
            )
        return (
            f"Solving {self._name(state)} could need {in_powers(size)} positions to be searched, and the limit is "
            f"{self._limit:,}."
        )

    @property
    def _is_judged_by_rules(self) -> bool:
        """A referee of any other class may have costly work to do."""
        return type(self.referee) is Referee

    @property
    def _is_tiny(self) -> bool:
        return self._is_judged_by_rules and self._bound <= _TINY_GAME_POSITIONS

    @cached_property
    def _bound(self) -> float:
        return position_bound(self.game)

    @cached_property
    def _results(self) -> EndingSearch:
        return self._new_search(for_score=False)

    @cached_property
    def _scores(self) -> EndingSearch:
        return self._new_search(for_score=True)

    def _new_search(self, *, for_score: bool) -> EndingSearch:
        referee = self.referee

        def judge(ends: Array) -> Array:
            results, scores = referee.outcomes(ends)
            return scores if for_score else results

        return EndingSearch(self.game, referee.rules, judge, waits=not referee.instant, for_score=for_score)

    def _scaled(self, positions: int) -> int:
        return round(positions / self._slowness)

    def _name(self, state: Array) -> str:
        is_start = (state == self.game.start()).all()
        return self.game.label if is_start else f"{self.game.label} from {self.game.format_state(state)}"

    def _allowances(self, states: Array, trial: int) -> Array:
        """int64 [positions]: the search limit for each move. An estimate can miss long lines, hence the margin."""
        allowances = np.full(len(states), self._scaled(trial))
        fits = self.fits(states)
        allowances[fits] = (_MARGIN * estimated_positions(self.game, states[fits])).clip(
            self._scaled(trial), self._limit
        )
        return allowances

    def _out_of_reach(self, states: Array, trial: int) -> Iterator[int]:
        """The rows of the states that are too large. Every move is searched, unless that would ask an adjudicator."""
        if not self.referee.instant:
            yield from np.flatnonzero(~self.fits(states)).tolist()
        elif not self._is_tiny:
            rows, _, children = self.game.children(states)
            values = self._results.solve(children, self._scaled(_EASY_POSITIONS), all_or_none=False).values
            hard = np.unique(rows[np.isnan(values)])
            for allowance, row in sorted(
                zip(self._allowances(states[hard], trial).tolist(), hard.tolist(), strict=True)
            ):
                if np.isnan(self._results.solve(children[rows == row], allowance).values).any():
                    yield row

    def _solved(self, search: EndingSearch, states: Array) -> Solved:
        solved = search.solve(states, self._limit)
        if (missing := np.isnan(solved.values)).any():
            raise InputError(
                f"Solving {self._name(states[missing.argmax()])} has passed the limit of {self._limit:,} positions "
                f"searched. {TOO_LARGE_ADVICE}"
            )
        return solved

    def _line(self, search: EndingSearch, state: Array) -> list[int]:
        """A best line. It follows the proof, so that the referee is asked about almost no new boards."""
        game, states, line = self.game, state[None], []
        while not game.is_over(states)[0]:
            move = int(self._solved(search, states).moves[0])
            line.append(int(game.legal(states).argmax()) if move == NO_MOVE else move)
            states = game.play(states, np.array(line[-1:]))
        return line
