"""Errors against perfect play. A position is *critical* if some move in it worsens the mover's exact result."""

from dataclasses import dataclass

import numpy as np

from tangled_search.arena.context import Context
from tangled_search.arena.stats.records import Games
from tangled_search.core.arrays import Array
from tangled_search.core.workers import run_blocks
from tangled_search.solving.solution import Solution
from tangled_search.solving.solvers import solution_at_hand

RESULT_NAMES: dict[float, str] = {1: "win", 0: "draw", -1: "loss"}

_GAMES_PER_PASS = 5000  # Every legal move of this many positions is held at once.


@dataclass(frozen=True)
class MatchErrors:
    critical_positions: int
    errors: int
    error_rate: float | None  # None if it never met a critical position.


def is_critical(regrets: Array) -> Array:
    return np.count_nonzero(regrets > 0, axis=1) > 0


def match_errors(context: Context, games: Games, agent_count: int) -> list[MatchErrors | None]:
    """Each agent's errors in the games that it played, or None for each where no solution is at hand."""
    solution = solution_at_hand(context.judge)
    if solution is None:
        return [None] * agent_count
    passes = [
        games.take(slice(start, start + _GAMES_PER_PASS)) for start in range(0, len(games.results), _GAMES_PER_PASS)
    ]
    workers = min(context.workers, len(passes))
    counts = np.sum(list(run_blocks(lambda part: _count(solution, part, agent_count), passes, workers)), axis=0)
    critical, errors, uncertain = counts.tolist()
    context.warn_of_fragility(sum(uncertain), int(games.decisions.sum()), "moves' exact values")
    return [MatchErrors(met, made, made / met if met else None) for met, made in zip(critical, errors, strict=True)]


def _count(solution: Solution, games: Games, agent_count: int) -> Array:
    """[3, agents]: critical positions, errors, and moves whose standing the judge's own error could change."""
    game = solution.game
    counts = np.zeros((3, agent_count), np.int64)
    for rows, states, moves in games.chosen_moves(game):
        players = games.players[rows, game.movers(states)]
        regrets = solution.regrets(states)
        uncertain = solution.uncertain(states) | solution.uncertain(game.play(states, moves))
        for kind, marked in enumerate((is_critical(regrets), regrets[np.arange(len(rows)), moves] > 0, uncertain)):
            counts[kind] += np.bincount(players[marked], minlength=agent_count)
    return counts
