"""How often an agent errs on random critical positions."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tangled_search.agents.base import Agent
from tangled_search.agents.registry import AgentLike, make_agent
from tangled_search.arena.cluster.choice import open_runner
from tangled_search.arena.cluster.runner import Runner
from tangled_search.arena.context import AgentInfo, Context, GameLike, Result, whole_number
from tangled_search.arena.costs.bill import Bill
from tangled_search.arena.costs.forecast import estimable, forecast
from tangled_search.arena.exact.mistakes import RESULT_NAMES, is_critical
from tangled_search.arena.exact.positions import ask, bill_for_asking
from tangled_search.arena.exact.probability import ProbabilityErrors, probability_errors
from tangled_search.arena.stats.intervals import wilson_interval
from tangled_search.arena.stats.records import distinct_rows
from tangled_search.core.arrays import Array
from tangled_search.core.defaults import AUDIT_POSITIONS, DEFAULT_GAME
from tangled_search.core.errors import InputError
from tangled_search.core.progress import task
from tangled_search.core.seeds import draw_seeds, generator
from tangled_search.core.specs import SpecLike
from tangled_search.games.openings import random_openings
from tangled_search.solving.solution import Solution
from tangled_search.solving.solvers import solution_for

MAX_POSITIONS = 1_000_000
_DRAWS_PER_ROUND = 1024
_DRAWS_PER_CRITICAL = 200  # Critical positions that are rarer than this are not worth waiting for.
_EXAMPLES = 5


@dataclass(frozen=True)
class ErrorRate:
    positions: int
    errors: int
    error_rate: float
    error_interval: tuple[float, float]

    @staticmethod
    def of(erred: Array) -> "ErrorRate":
        rate = float(erred.mean())
        return ErrorRate(len(erred), int(erred.sum()), rate, wilson_interval(rate, len(erred)))


@dataclass(frozen=True, kw_only=True)
class Mistake:
    state: str
    seat: str
    move: str
    best_moves: list[str]
    value: float  # The first player's, before the move and after it.
    value_after: float
    regret: float


@dataclass(frozen=True, kw_only=True)
class AuditResult(Result):
    agent: AgentInfo
    positions: int
    distinct_positions: int
    errors: int
    error_rate: float
    error_interval: tuple[float, float]
    mean_regret: float  # In results, where a win is 1 and a loss is -1.
    in_probability: ProbabilityErrors | None  # Where results are winning probabilities.
    evaluations: int
    by_move: dict[int, ErrorRate]  # The first move of a game is 1.
    by_seat: dict[str, ErrorRate]
    by_kind: dict[str, int]  # Such as "win to draw", for the mover.
    examples: list[Mistake]  # The worst first.


@estimable
def audit(
    agent: AgentLike,
    *,
    game: GameLike = DEFAULT_GAME,
    judge: SpecLike | None = None,
    positions: int = AUDIT_POSITIONS,
    seed: int = 0,
    workers: int | None = None,
    cluster: str | None = None,
) -> AuditResult:
    """Ask the agent for a move in `positions` critical positions, and count those that worsen its exact result."""
    positions = whole_number("positions", positions, 1, MAX_POSITIONS)
    context = Context(game, judge, seed, workers)
    solution = solution_for(context.judge)
    player = make_agent(agent, context.judge)

    def itemise(bill: Bill) -> None:
        bill.table(context.judge, always=True)
        bill_for_asking(bill, player, positions)

    forecast(context, itemise)
    with open_runner(cluster, context.workers) as runner:
        return audit_agent(context, runner, solution, player, positions)


def audit_agent(context: Context, runner: Runner, solution: Solution, agent: Agent[Any], positions: int) -> AuditResult:
    runner.tabulate(context.judge, always=True)
    states = critical_positions(solution, positions, context.seed)
    if len(states) < positions:
        context.warnings.append(f"Critical positions are rare here: only {len(states):,} were found.")
    runner.prepare([agent])
    return audit_positions(context, solution, agent, states, runner)


def critical_positions(solution: Solution, count: int, seed: int) -> Array:
    """Up to `count` independent draws: the critical ones among positions after a uniform number of random moves."""
    game = solution.game
    found, total = [], 0
    for round_number in range(max(count, AUDIT_POSITIONS) * _DRAWS_PER_CRITICAL // _DRAWS_PER_ROUND):
        rng = generator(seed, "critical positions", round_number)
        plies = rng.integers(game.max_length, size=_DRAWS_PER_ROUND)
        states, lines = random_openings(game, plies, draw_seeds(rng, _DRAWS_PER_ROUND))
        states = states[(lines >= 0).sum(axis=1) == plies]  # The others' games ended sooner.
        found.append(states[is_critical(solution.regrets(states))])
        total += len(found[-1])
        if total >= count:
            break
    if not total:
        raise InputError(f"No critical position of {game.label} was found: no move that was tried changes the result.")
    return np.concatenate(found)[:count]


def audit_positions(
    context: Context, solution: Solution, agent: Agent[Any], states: Array, runner: Runner | None = None
) -> AuditResult:
    game = context.game
    with task(f"Auditing {agent.label}", len(states)) as advance:
        decisions = ask(context, agent, states, advance, runner)
    after_states = game.play(states, decisions.moves)
    signs, before, after = game.signs(states), solution.values(states), solution.values(after_states)
    regrets = solution.regrets_of(states, decisions.moves)
    erred = regrets > 0
    uncertain = solution.uncertain(states) | solution.uncertain(after_states)
    context.warn_of_fragility(int(uncertain.sum()), len(states), "moves' exact values")

    own_before, own_after = np.sign(signs * before)[erred], np.sign(signs * after)[erred]
    kinds = {
        f"{RESULT_NAMES[old]} to {RESULT_NAMES[new]}": int(((own_before == old) & (own_after == new)).sum())
        for old, new in ((1, 0), (1, -1), (0, -1))
    }
    if (own_before == own_after).any():
        kinds["same side of a draw"] = int((own_before == own_after).sum())

    numbers, seats = game.moves_played(states) + 1, game.movers(states)
    distinct = distinct_rows(states)[0]
    # The largest regret first, and then the latest in the game, where a reader can check it by eye.
    worst = sorted(distinct[erred[distinct]], key=lambda row: (uncertain[row], -regrets[row], -numbers[row], row))
    examples = [
        Mistake(
            state=game.format_state(states[row]),
            seat=game.seats[seats[row]],
            move=game.format_move(decisions.moves[row]),
            best_moves=[game.format_move(move) for move in solution.best_moves(states[row])],
            value=float(before[row]),
            value_after=float(after[row]),
            regret=float(regrets[row]),
        )
        for row in worst[:_EXAMPLES]
    ]
    return AuditResult(
        **context.header(),
        **vars(ErrorRate.of(erred)),
        agent=AgentInfo.of(agent),
        distinct_positions=len(distinct),
        mean_regret=float(regrets.mean()),
        in_probability=(
            probability_errors(solution.regrets(states), signs, decisions) if game.results_are_probabilities else None
        ),
        evaluations=int(decisions.evaluations.sum()),
        by_move={number: ErrorRate.of(erred[numbers == number]) for number in np.unique(numbers).tolist()},
        by_seat={game.seats[seat]: ErrorRate.of(erred[seats == seat]) for seat in np.unique(seats)},
        by_kind=kinds,
        examples=examples,
    )
