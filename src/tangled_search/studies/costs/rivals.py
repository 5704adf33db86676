"""Time rival agents against each other.

A core's speed can change by a fifth from one second to the next, and each core's in its own way. So rivals take short
turns on one thread, and only the ratios of their times are used.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tangled_search.agents.base import Agent
from tangled_search.agents.learned import LearnedAgent
from tangled_search.agents.seat import consult
from tangled_search.core.arrays import Array
from tangled_search.core.progress import task
from tangled_search.core.timing import CAREFUL_SECONDS
from tangled_search.core.workers import FineClock, cpu_seconds
from tangled_search.studies.costs.samples import sample_games

_TOLERANCE = 1.04  # Times a move within this ratio are left as they are.
_MOVE_ROUNDS = 6
_LEAST_GAMES = 64  # Whose positions are timed.
_ROUND_SECONDS = 0.25  # For the slowest agent.
_MOST_BUDGET = 100_000
_LEAST_GAIN = 1.02  # A larger budget that adds fewer leaves than this is of no use: the search has proved its moves.
_LEAST_SECONDS = 1e-9  # A coarse clock can read 0.


def game_cost_ratio(learner: LearnedAgent[Any], other: LearnedAgent[Any]) -> float:
    """How many times as long a game of `learner`'s training takes as one of `other`'s. Both are run, and not kept."""
    trainings, clock = [agent.training() for agent in (learner, other)], FineClock()
    later_rounds = [np.zeros(2), np.zeros(2)]  # Seconds and games, without the first round, which pays for set-up.
    all_games = sum(each.settings.games or 0 for each in trainings)
    with task(f"Timing the trainings of {learner.label} and {other.label}", all_games) as advance:
        while True:
            behind = min((0, 1), key=lambda side: trainings[side].progress(math.inf))
            if (training := trainings[behind]).progress(math.inf) >= 1:
                break
            games = training.cost.games
            with clock.running():
                start = cpu_seconds()
                training.next_round()
                if games or training.progress(math.inf) >= 1:
                    later_rounds[behind] += cpu_seconds() - start, training.cost.games - games
            advance(training.cost.games - games)
    first, second = (max(seconds, _LEAST_SECONDS) / games for seconds, games in later_rounds)
    return float(first / second)


class _Timing(NamedTuple):
    """The means for a batch of moves."""

    seconds: float
    leaves: float


class _Trial(NamedTuple):
    """An agent at its latest budget."""

    share: float  # Its time, over the time that it is to take.
    leaves: float
    power: float


def equal_budgets(
    agents: dict[str, Agent[Any]],
    with_budget: Callable[[str, int], Agent[Any]],
    held: list[str],
    opening_plies: int,
    batch: int,
) -> dict[str, int]:
    """The slowest agent, or the slowest that is `held`, keeps its budget. The others' moves are to take as long."""
    positions = sample_games(list(agents.values())[:2], opening_plies, CAREFUL_SECONDS, max(batch, _LEAST_GAMES))[0]
    count = max(len(positions) // batch, 1)  # Each batch has positions from all stages of the game.
    batches = [np.resize(positions[start::count], (batch, positions.shape[1])) for start in range(count)]
    timings = _time_moves(agents, batches)
    pacer = max(held or agents, key=lambda name: timings[name].seconds)
    budgets = {name: agent.settings.budget for name, agent in agents.items()}
    # Time grows as a power of the budget: below 1 where a search proves its moves, and above 1 as its tree deepens.
    last = {
        name: _Trial(timings[name].seconds / timings[pacer].seconds, timings[name].leaves, power=1.0)
        for name in agents
        if name != pacer and name not in held
    }
    for _ in range(_MOVE_ROUNDS):
        last = {name: trial for name, trial in last.items() if _ratio(trial.share, 1) > _TOLERANCE}
        if not last:
            break
        before = budgets.copy()
        for name, trial in last.items():
            budgets[name] = min(rounded(budgets[name] / trial.share ** (1 / trial.power), 2), _MOST_BUDGET)
        trying = {name: with_budget(name, budgets[name]) for name in last}
        timings = _time_moves({pacer: agents[pacer]} | trying, batches)
        for name in trying:
            trial, share, leaves = last.pop(name), timings[name].seconds / timings[pacer].seconds, timings[name].leaves
            if budgets[name] != before[name] and _ratio(leaves, trial.leaves) > _LEAST_GAIN:
                power = math.log(share / trial.share) / math.log(budgets[name] / before[name])
                last[name] = _Trial(share, leaves, min(max(power, 0.5), 1.5))
    return budgets


def _time_moves(agents: dict[str, Agent[Any]], batches: Sequence[Array]) -> dict[str, _Timing]:
    clock = FineClock()

    def time(agent: Agent[Any], states: Array) -> tuple[float, int]:
        with clock.running():
            start, decided = cpu_seconds(), consult(agent, states, np.arange(len(states), dtype=np.uint64))
            return max(cpu_seconds() - start, _LEAST_SECONDS), max(decided.evaluations.sum(), 1)

    for agent in agents.values():  # A first call pays for loading.
        time(agent, batches[0][:1])
    turns: list[Array] = []  # Each is [agents, (seconds, leaves)].
    spent = np.zeros(len(agents))
    while spent.max() < _ROUND_SECONDS:
        turns.append(np.array([time(agent, batches[len(turns) % len(batches)]) for agent in agents.values()]))
        spent += turns[-1][:, 0]
    means = np.mean(turns[1:] or turns, axis=0)  # A first batch pays for fresh memory.
    return {name: _Timing(*mean) for name, mean in zip(agents, means.tolist(), strict=True)}


def _ratio(one: float, other: float) -> float:
    return max(one / other, other / one)


def rounded(count: float, figures: int) -> int:
    return max(round(float(f"{count:.{figures}g}")), 1)
