"""Perfect play from one position."""

from dataclasses import dataclass

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.defaults import DEFAULT_GAME
from tangled_search.core.errors import InputError
from tangled_search.core.specs import SpecLike
from tangled_search.matches.context import Context, GameLike, Result
from tangled_search.results.description import Description, Finding, Section, signed
from tangled_search.results.tabular import Tables
from tangled_search.solving.solution import Solution
from tangled_search.solving.solvers import Solvers
from tangled_search.studies.costs.forecast import forecast
from tangled_search.studies.costs.work import ToJudge, Work
from tangled_search.studies.exact.mistakes import winning_probability
from tangled_search.studies.exact.positions import gather_setups
from tangled_search.studies.wording import exact_in_words, footnotes, heading


@dataclass(frozen=True, kw_only=True)
class SolveResult(Result):
    """Values and scores are the first player's."""

    state: str
    to_move: str | None  # None if the game is over.
    value: float
    winning_probability: float | None  # (1 + value) / 2, where results are probabilities.
    moves: dict[str, float]  # The value after each legal move, the mover's best first.
    line: list[str]
    minimax_score: float | None  # When both sides play for points. None where it is left out.
    move_scores: dict[str, float] | None
    uncertain: bool  # Whether the judge's own error could change `value`.
    uncertain_moves: list[str]

    def describe(self) -> Description:
        first, turn = self.seats[0], f"{self.to_move} to move" if self.to_move else "the game is over"
        yield heading(self, f"Perfect play from {self.state}, {turn}")
        yield Finding(f"Value: {self._in_words(self.value, self.uncertain)}.")
        if self.winning_probability is not None:
            yield Finding(f"Winning probability for {first}, a tie counting half: {self.winning_probability:.6f}.")
        if self.minimax_score is not None:
            yield f"Minimax score for {first}: {signed(self.minimax_score, 6)}."
        table = [
            {
                "move": move,
                "value": self._in_words(value, move in self.uncertain_moves),
                "score": signed(self.move_scores[move], 6) if self.move_scores else None,
                f"P({first} wins)": None if self.winning_probability is None else f"{winning_probability(value):.6f}",
            }
            for move, value in self.moves.items()
        ]
        if table:
            yield from (Section(table, left=["value"]), f"Best line: {' '.join(self.line)}")
        yield from footnotes(self)

    def _in_words(self, value: float, uncertain: bool) -> str:
        return exact_in_words(value, self.seats) + (" (uncertain)" if uncertain else "")

    def _tables(self) -> Tables:
        scores = self.move_scores or {}
        moves = [
            {"move": move, "value": value, "minimax_score": scores.get(move), "uncertain": move in self.uncertain_moves}
            for move, value in self.moves.items()
        ]
        return {"moves": moves}


def solve(
    state: str | None = None,
    *,
    game: GameLike = DEFAULT_GAME,
    judge: SpecLike | None = None,
    scores: bool | None = None,
    seed: int = 0,
    workers: int | None = None,
) -> SolveResult:
    """The exact value of `state`, or of the first position, and of each move in it.

    `scores` adds perfect play for points. By default that is done unless it needs a costly or slow judge.
    """
    if scores not in (None, False, True):
        raise InputError(f"scores must be True, False or None, not {scores!r}.")
    context = Context(game, judge, seed, workers)
    rules = context.game
    if len(states := gather_setups(rules, () if state is None else state, None)[0]) > 1:
        raise InputError(f"{state} holds {len(states):,} states, and solve takes one.")
    solvers = Solvers(context.judge)
    solution = solvers.covering(states)
    if boards := solution.most_judged(states)[0]:
        forecast(Work(context, [ToJudge(context.judge, boards)]))
    values = solution.move_values(states)[0]
    if solvers.has_start(states):
        solution.keep()
        if not solution.is_available:
            context.warnings.append(
                f"Duels, reports and the play page will show no exact values of {rules.label}, since each would have "
                "to repeat a slow or costly search."
            )
    wants_scores = solution.offers_scores(states[0]) if scores is None else scores
    for_points = solution.minimax_scores(states[0]) if wants_scores else None
    if scores and for_points is None:
        context.warnings.append("There is no minimax score: the game has no points, or too much is left to play.")
    move_scores = for_points.move_scores if for_points else {}
    sign = rules.signs(states)[0]
    legal = np.flatnonzero(~np.isnan(values)).tolist()
    moves = sorted(legal, key=lambda move: (-sign * values[move], -sign * move_scores.get(move, 0)))

    uncertain, uncertain_moves = bool(solution.uncertain(states)[0]), solution.uncertain_moves(states)[0]
    context.warn_of_fragility(uncertain + int(uncertain_moves.sum()), 1 + len(moves), "values")
    value = float(solution.values(states)[0])
    # Where results rise with the score, as they need not in a user's game, the best line for points serves for both.
    if for_points and _keeps_value(solution, states, for_points.line):
        line = for_points.line
    else:
        line = solution.best_line(states[0])
    return SolveResult(
        **context.header(),
        state=rules.format_state(states[0]),
        to_move=rules.seats[rules.movers(states)[0]] if moves else None,
        value=value,
        winning_probability=winning_probability(value) if rules.results_are_probabilities else None,
        moves={rules.format_move(move): float(values[move]) for move in moves},
        line=[rules.format_move(move) for move in line],
        minimax_score=for_points.score if for_points else None,
        move_scores={rules.format_move(move): move_scores[move] for move in moves} if for_points else None,
        uncertain=uncertain,
        uncertain_moves=[rules.format_move(move) for move in moves if uncertain_moves[move]],
    )


def _keeps_value(solution: Solution, states: Array, line: list[int]) -> bool:
    for move in line:
        if solution.regrets_of(states, np.array([move]))[0]:
            return False
        states = solution.game.play(states, np.array([move]))
    return True
