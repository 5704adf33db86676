"""Two agents' errors on the same critical positions, which tell them apart where their games are nearly all drawn."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from tangled_search.agents.base import Agent
from tangled_search.agents.searching import SearchingAgent
from tangled_search.core.arrays import Array
from tangled_search.core.progress import task
from tangled_search.matches.context import Context
from tangled_search.matches.executor import Executor
from tangled_search.matches.match import PAIRING, Match
from tangled_search.solving.solvers import available_solution, solution_for
from tangled_search.stats.intervals import across_seeds, paired_interval, wilson_interval
from tangled_search.studies.exact.mistakes import critical_positions, regrets_of_answers, uncertain_regrets
from tangled_search.studies.exact.positions import ask

# The default number of positions: the fewest and the most for each game of the match, and the most in all.
_FEWEST_A_GAME, _MOST_A_GAME, _MOST_BY_DEFAULT = 2, 30, 12_000
_QUICK_BUDGET = 200
_DRAWS_PER_CRITICAL = 20


@dataclass(frozen=True, kw_only=True)
class Accuracy:
    """Pairs are in the agents' order. The difference is the first agent's error rate minus the second's."""

    positions: int
    errors: tuple[int, int]
    error_rates: tuple[float, float]
    error_intervals: tuple[tuple[float, float], tuple[float, float]]
    both_err: int
    difference: float
    difference_interval: tuple[float, float]
    more_accurate: str | None  # An agent's label, or None if it is too close to call.
    by_seed: list[list[float]] = field(default_factory=list)  # The rates of each seed or instance, if several.


def position_count(context: Context, match: Match, games: int, asked: int | None) -> int:
    """How many positions to ask about. The default is many for quick agents, and few enough for slow ones that asking
    takes less time than the match. Each seed gets that many."""
    agents = match.agents
    if asked is not None:
        if asked:
            solution_for(context.judge)  # Refuses a game that is too large.
        return asked
    if available_solution(context.judge) is None or not all(agent.referee.instant for agent in agents):
        return 0
    each = min(max(_MOST_A_GAME * min(map(_quickness, agents)), _FEWEST_A_GAME), _MOST_A_GAME)
    return match.seeds * min(round(each * games), _MOST_BY_DEFAULT)


def _quickness(agent: Agent[Any]) -> float:
    """The agent's speed relative to the default budget, or 0 if a move could take any length of time."""
    if agent.is_foreign or agent.settings.seconds is not None:
        return 0.0
    if agent.settings.budget == agent.choices.budget:  # It takes as long as its rival does at the default budget.
        return 1.0
    return _QUICK_BUDGET / (agent.budget if isinstance(agent, SearchingAgent) else agent.settings.budget)


class Answers(NamedTuple):
    """How the two agents, as one seed trained them, did on some critical positions."""

    erred: Array  # bool [positions, agents]
    doubtful: Array  # bool [positions]: their moves differ, and the judge's own error could change which is right.

    def favouring(self, agent: int) -> Array:
        """`erred`, if all doubts went the way of `agent`."""
        return np.where(self.doubtful[:, None], np.arange(2) != agent, self.erred)


def answers_on_same_positions(context: Context, executor: Executor, match: Match, count: int) -> list[Answers]:
    """The seeds take the positions in turn. There are fewer than `count` if critical positions are rare."""
    if not count:
        return []
    solution = solution_for(context.judge)
    all_states, answers, uncertain = critical_positions(solution, count, context.seed, _DRAWS_PER_CRITICAL), [], 0
    with task("Asking about critical positions", 2 * len(all_states)) as advance:
        for seed in range(min(match.seeds, len(all_states))):
            states = np.ascontiguousarray(all_states[seed :: match.seeds])
            asked = [
                ask(context, each, states, advance, executor, may_resign=True) for each in match.players(PAIRING, seed)
            ]
            moves, regrets = zip(*(regrets_of_answers(solution, states, each.moves) for each in asked), strict=True)
            doubtful = uncertain_regrets(solution, states, moves[0]) | uncertain_regrets(solution, states, moves[1])
            uncertain += int(doubtful.sum())
            answers.append(Answers(np.column_stack(regrets) > 0, doubtful & (moves[0] != moves[1])))
    context.warn_of_fragility(uncertain, len(all_states), "critical positions' exact values")
    return answers


def accuracy_of(erred: Sequence[Array], labels: Sequence[str]) -> Accuracy | None:
    """`erred` has bool [positions, 2] for each seed or instance. The intervals include the spread between those."""
    if not len(erred):
        return None
    joined, rates = np.concatenate(erred), np.array([each.mean(axis=0) for each in erred])
    (first, second), both, count = joined.sum(axis=0).tolist(), int(joined.all(axis=1).sum()), len(joined)
    low, high = paired_interval(first - both, second - both, count)
    if len(erred) > 1:
        ends = across_seeds(((1 + rates[:, 0] - rates[:, 1]) / 2).tolist(), ((1 + low) / 2, (1 + high) / 2))
        low, high = 2 * ends[0] - 1, 2 * ends[1] - 1
    return Accuracy(
        positions=count,
        errors=(first, second),
        error_rates=(first / count, second / count),
        error_intervals=(
            across_seeds(rates[:, 0].tolist(), wilson_interval(first / count, count)),
            across_seeds(rates[:, 1].tolist(), wilson_interval(second / count, count)),
        ),
        both_err=both,
        difference=(first - second) / count,
        difference_interval=(low, high),
        more_accurate=labels[0] if high < 0 else labels[1] if low > 0 else None,
        by_seed=rates.tolist() if len(erred) > 1 else [],
    )
