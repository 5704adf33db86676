"""How often an agent errs on random critical positions, or on a suite with known best moves."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from tangled_search.agents.base import Agent, model_warnings
from tangled_search.agents.given_game import game_for
from tangled_search.agents.registry import AgentLike, make_agent
from tangled_search.agents.seat import Histories
from tangled_search.core.arrays import Array
from tangled_search.core.defaults import AUDIT_POSITIONS
from tangled_search.core.errors import InputError
from tangled_search.core.progress import task
from tangled_search.core.specs import SpecLike
from tangled_search.core.storage.files import user_path
from tangled_search.games.openings import RESIGN
from tangled_search.games.position_files import SuitePosition, read_suite
from tangled_search.games.python_game import MAX_LENGTH
from tangled_search.matches.context import AgentInfo, Context, GameLike, PathLike
from tangled_search.matches.executor import Executor, open_executor
from tangled_search.search.decisions import Decisions
from tangled_search.solving.solution import Solution
from tangled_search.solving.solvers import solution_for
from tangled_search.stats.records import distinct_rows
from tangled_search.studies.costs.work import ToTabulate, Work, WorkItem, to_train
from tangled_search.studies.exact.audit_result import AuditResult, ErrorRate, Mistake
from tangled_search.studies.exact.last_moves import LastMoves
from tangled_search.studies.exact.mistakes import (
    RESULT_NAMES,
    critical_positions,
    probability_errors,
    regrets_of_answers,
    uncertain_regrets,
)
from tangled_search.studies.exact.positions import ASKING_ADVICE, ask, to_ask
from tangled_search.studies.staged import Stages, staged

MAX_POSITIONS = 1_000_000
_EXAMPLES = 5

PositionCount = Annotated[int, Field(ge=1, le=MAX_POSITIONS)]
PositionCountOrZero = Annotated[int, Field(ge=0, le=MAX_POSITIONS)]


@staged
def audit(
    agent: AgentLike,
    *,
    game: GameLike | None = None,
    judge: SpecLike | None = None,
    positions: PositionCount | None = None,
    last: Annotated[int, Field(ge=1, le=MAX_LENGTH)] | None = None,
    file: PathLike | None = None,
    seed: int = 0,
    workers: int | None = None,
    cluster: str | None = None,
) -> Stages[AuditResult]:
    """Ask the agent for a move in `positions` critical positions (2,000), and count those that worsen its exact result.

    With `last`, they lie within that many moves of the end, so the game need not be small enough to solve.
    With `file`, it is asked about that suite instead, and errs wherever its move is not among the best.
    """
    if file is not None and (positions is not None or last is not None):
        raise InputError(
            f"A suite gives its own positions, so leave out {'last' if positions is None else 'positions'}."
        )
    context, count = Context(game_for(game, [agent]), judge, seed, workers), positions or AUDIT_POSITIONS
    solution = solution_for(context.judge) if file is None and last is None else None
    suite = [] if file is None else read_suite(context.game, user_path(file), MAX_POSITIONS)
    player = make_agent(agent, context.judge)
    last_moves = None if last is None else LastMoves(context, last, count)
    items: list[WorkItem] = [*to_train([player]), to_ask(player, len(suite) or count)]
    if solution is not None:
        items.append(ToTabulate(context.judge))
    if last_moves is not None:
        items.append(last_moves.work())
    yield Work(context, items)

    with open_executor(cluster, context.workers) as executor:
        if file is not None:
            return _audit_suite(context, executor, suite, player, str(file))
        executor.tabulate([context.judge], always=solution is not None)
        if last_moves is None:
            return audit_agent(context, executor, player, count)
        states = last_moves.critical_positions()
        return replace(_audit_critical(context, executor, last_moves.solution, player, states, count), last=last)


class _Grades(NamedTuple):
    """An agent's moves compared with the best ones. Values are the first player's, and NaN where they are not known."""

    erred: Array
    before: Array
    after: Array
    regrets: Array
    uncertain: Array
    best_moves: Callable[[int], Sequence[int]]  # Takes a position's row.


def audit_agent(context: Context, executor: Executor, agent: Agent[Any], positions: int) -> AuditResult:
    solution = solution_for(context.judge)
    states = critical_positions(solution, positions, context.seed)
    return _audit_critical(context, executor, solution, agent, states, positions)


def _audit_critical(
    context: Context, executor: Executor, solution: Solution, agent: Agent[Any], states: Array, positions: int
) -> AuditResult:
    """`positions` is the number of states that the user asked for."""
    game = context.game
    if not len(states):
        raise InputError(f"No critical position of {game.label} was found: no move that was tried changes the result.")
    if len(states) < positions:
        context.warnings.append(f"Critical positions are rare here: only {len(states):,} were found.")
    decisions = _answers(context, executor, agent, states, None)
    moves, regrets = regrets_of_answers(solution, states, decisions.moves)
    uncertain = uncertain_regrets(solution, states, moves)
    context.warn_of_fragility(int(uncertain.sum()), len(states), "moves' exact values")
    values = solution.values(states), solution.values(game.play(states, moves))
    grades = _Grades(regrets > 0, *values, regrets, uncertain, lambda row: solution.best_moves(states[row]))
    result = _summarise(context, agent, states, decisions, grades)
    if game.results_are_probabilities:
        errors = probability_errors(solution.regrets(states), game.signs(states), decisions._replace(moves=moves))
        return replace(result, in_probability=errors)
    return result


def _audit_suite(
    context: Context, executor: Executor, suite: list[SuitePosition], agent: Agent[Any], file: str
) -> AuditResult:
    states = np.array([problem.setup.state for problem in suite])
    decisions = _answers(context, executor, agent, states, [problem.setup.line for problem in suite])
    answers = list(zip(suite, decisions.moves.tolist(), strict=True))
    before, after = np.sign(
        [[(each.scores | {RESIGN: -1}).get(key, np.nan) for key in (each.best[0], move)] for each, move in answers]
    ).T
    erred, signs = np.array([move not in each.best for each, move in answers]), context.game.signs(states)
    grades = _Grades(
        erred, signs * before + 0, signs * after + 0, before - after, erred & False, lambda row: suite[row].best
    )
    return replace(_summarise(context, agent, states, decisions, grades), file=file)


def _answers(
    context: Context, executor: Executor, agent: Agent[Any], states: Array, lines: Histories | None
) -> Decisions:
    executor.make_ready([agent])
    context.warnings += model_warnings(agent)
    with task(f"Auditing {agent.label}", len(states), advice=ASKING_ADVICE) as advance:
        return ask(context, agent, states, advance, executor, lines, may_resign=True)


def _summarise(
    context: Context, agent: Agent[Any], states: Array, decisions: Decisions, grades: _Grades
) -> AuditResult:
    game, (erred, before, after, regrets, uncertain, best_moves) = context.game, grades
    own_before, own_after = (np.sign(game.signs(states) * values)[erred] for values in (before, after))
    kinds = {
        f"{RESULT_NAMES[old]} to {RESULT_NAMES[new]}": int(((own_before == old) & (own_after == new)).sum())
        for old, new in ((1, 0), (1, -1), (0, -1))
    }
    if (own_before == own_after).any():
        kinds["same side of a draw"] = int((own_before == own_after).sum())
    numbers, seats = game.moves_played(states) + 1, game.movers(states)
    distinct, sizes = distinct_rows(states)[0], np.nan_to_num(regrets)
    # The largest regret first, and then the latest in the game, where a reader can check it by eye.
    wrong: Any = np.flatnonzero(erred)[distinct_rows(states[erred])[0]] if erred.any() else []
    worst = sorted(wrong, key=lambda row: (uncertain[row], -sizes[row], -numbers[row], row))
    examples = [
        Mistake(
            state=game.format_state(states[row]),
            seat=game.seats[seats[row]],
            move="resign" if decisions.moves[row] == RESIGN else game.format_move(decisions.moves[row]),
            best_moves=[game.format_move(move) for move in best_moves(row)],
            value=_given(before[row]),
            value_after=_given(after[row]),
            regret=_given(regrets[row]),
        )
        for row in worst[:_EXAMPLES]
    ]
    return AuditResult(
        **context.header(),
        **vars(ErrorRate.of(erred)),
        agent=AgentInfo.of(agent),
        file=None,
        distinct_positions=len(distinct),
        error_range=(float((erred & ~uncertain).mean()), float((erred | uncertain).mean()))
        if uncertain.any()
        else None,
        mean_regret=_given(regrets.mean()),
        in_probability=None,
        evaluations=int(decisions.evaluations.sum()),
        by_move={number: ErrorRate.of(erred[numbers == number]) for number in np.unique(numbers).tolist()},
        by_seat={game.seats[seat]: ErrorRate.of(erred[seats == seat]) for seat in np.unique(seats)},
        by_kind={} if np.isnan(regrets).any() else kinds,
        examples=examples,
    )


def _given(value: float) -> float | None:
    return None if np.isnan(value) else float(value)
