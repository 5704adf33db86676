"""Perfect play from one position."""

from dataclasses import dataclass

import numpy as np

from tangled_search.arena.context import Context, GameLike, Result
from tangled_search.arena.exact.positions import gather_setups
from tangled_search.arena.exact.probability import winning_probability
from tangled_search.core.arrays import Array
from tangled_search.core.defaults import DEFAULT_GAME
from tangled_search.core.errors import InputError
from tangled_search.core.specs import SpecLike
from tangled_search.solving.solution import Solution
from tangled_search.solving.solvers import solution_for


@dataclass(frozen=True, kw_only=True)
class SolveResult(Result):
    """Values and scores are the first player's."""

    state: str
    to_move: str | None  # None if the game is over.
    value: float
    winning_probability: float | None  # (1 + value) / 2, where results are probabilities.
    moves: dict[str, float]  # The value after each legal move, the mover's best first.
    line: list[str]
    minimax_score: float | None  # When both sides play for points. None where memory does not allow it.
    move_scores: dict[str, float] | None
    uncertain: bool  # Whether the judge's own error could change `value`.
    uncertain_moves: list[str]


def solve(
    state: str | None = None,
    *,
    game: GameLike = DEFAULT_GAME,
    judge: SpecLike | None = None,
    seed: int = 0,
    workers: int | None = None,
) -> SolveResult:
    """The exact value of `state`, or of the first position, and of each move in it."""
    context = Context(game, judge, seed, workers)
    rules = context.game
    if len(states := gather_setups(rules, () if state is None else state, None)[0]) > 1:
        raise InputError(f"{state} holds {len(states):,} states, and solve takes one.")
    solution = solution_for(context.judge)
    values = solution.move_values(states)[0]
    for_points = solution.minimax_scores(states[0])
    scores = for_points.move_scores if for_points else {}
    sign = rules.signs(states)[0]
    legal = np.flatnonzero(~np.isnan(values)).tolist()
    moves = sorted(legal, key=lambda move: (-sign * values[move], -sign * scores.get(move, 0)))

    uncertain, uncertain_moves = bool(solution.uncertain(states)[0]), solution.uncertain_moves(states)[0]
    context.warn_of_fragility(uncertain + int(uncertain_moves.sum()), 1 + len(moves), "values")
    value = float(solution.values(states)[0])
    return SolveResult(
        **context.header(),
        state=rules.format_state(states[0]),
        to_move=rules.seats[rules.movers(states)[0]] if moves else None,
        value=value,
        winning_probability=winning_probability(value) if rules.results_are_probabilities else None,
        moves={rules.format_move(move): float(values[move]) for move in moves},
        # Results rise with the score, so the best line for points is a best line for the result too.
        line=[rules.format_move(move) for move in (for_points.line if for_points else _best_line(solution, states))],
        minimax_score=for_points.score if for_points else None,
        move_scores={rules.format_move(move): scores[move] for move in moves} if for_points else None,
        uncertain=uncertain,
        uncertain_moves=[rules.format_move(move) for move in moves if uncertain_moves[move]],
    )


def _best_line(solution: Solution, states: Array) -> list[int]:
    line = []
    while not solution.game.is_over(states)[0]:
        line.append(solution.best_moves(states[0])[0])
        states = solution.game.play(states, np.array(line[-1:]))
    return line
