"""Errors against perfect play. A position is *critical* if some move in it worsens the mover's exact result."""

from dataclasses import dataclass

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.defaults import AUDIT_POSITIONS
from tangled_search.core.seeds import draw_seeds, generator
from tangled_search.core.workers import run_blocks
from tangled_search.games.openings import RESIGN, random_openings
from tangled_search.matches.context import Context
from tangled_search.search.decisions import Decisions
from tangled_search.solving.solution import Solution
from tangled_search.solving.solvers import available_solution
from tangled_search.stats.records import Games

RESULT_NAMES: dict[float, str] = {1: "win", 0: "draw", -1: "loss"}

_DRAWS_PER_ROUND = 1024
_DRAWS_PER_CRITICAL = 200  # Critical positions that are rarer than this are not worth waiting for.
_GAMES_PER_PASS = 5000  # Every legal move of this many positions is held at once.
_POSITIONS_PER_PASS = 4096  # Every pair of moves of this many positions is held at once.


@dataclass(frozen=True)
class MatchErrors:
    critical_positions: int
    errors: int
    error_rate: float | None  # None if it never met a critical position.


def is_critical(regrets: Array) -> Array:
    return np.count_nonzero(regrets > 0, axis=1) > 0


def critical_positions(solution: Solution, count: int, seed: int, draws_each: int = _DRAWS_PER_CRITICAL) -> Array:
    """Up to `count` critical positions, each drawn independently by playing a uniform number of random moves.

    It gives up after about `draws_each` draws for each position that is wanted.
    """
    game = solution.game
    found, total = [], 0
    for round_number in range(max(count, AUDIT_POSITIONS) * draws_each // _DRAWS_PER_ROUND):
        rng = generator(seed, "critical positions", round_number)
        plies = rng.integers(game.max_length, size=_DRAWS_PER_ROUND)
        states, lines = random_openings(game, plies, draw_seeds(rng, _DRAWS_PER_ROUND))
        states = states[(lines >= 0).sum(axis=1) == plies]  # Drop the games that ended too soon.
        found.append(states[is_critical(solution.regrets(states))])
        total += len(found[-1])
        if total >= count:
            break
    return np.concatenate(found)[:count]


def regrets_of_answers(solution: Solution, states: Array, moves: Array) -> tuple[Array, Array]:
    """The moves, with the worst one in place of any resignation, and the regret of each."""
    if (resigned := moves == RESIGN).any():
        moves = moves.copy()
        moves[resigned] = np.nanargmax(solution.regrets(states[resigned]), axis=1)
    return moves, solution.regrets_of(states, moves)


def uncertain_regrets(solution: Solution, states: Array, moves: Array) -> Array:
    """bool [positions]: where the judge's own error could change the exact value before or after the move."""
    return solution.uncertain(states) | solution.uncertain(solution.game.play(states, moves))


def match_errors(context: Context, games: Games, agent_count: int) -> list[MatchErrors | None]:
    """Each agent's errors in the games that it played, or None for each if no solution is available."""
    solution = available_solution(context.judge)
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
    """[3, agents]: critical positions, errors, and moves whose exact values are uncertain."""
    game = solution.game
    counts = np.zeros((3, agent_count), np.int64)
    for rows, states, moves in games.chosen_moves(game):
        players = games.players[rows, game.movers(states)]
        regrets = solution.regrets(states)
        uncertain = uncertain_regrets(solution, states, moves)
        for kind, counted in enumerate((is_critical(regrets), regrets[np.arange(len(rows)), moves] > 0, uncertain)):
            counts[kind] += np.bincount(players[counted], minlength=agent_count)
    return counts


@dataclass(frozen=True)
class ProbabilityErrors:
    """Means over positions, in the mover's winning probability. Ordering errors are None if no move is ranked."""

    mean_regret: float
    average_ordering_error: float | None  # Over pairs of moves: their true gap if they are misordered, otherwise 0.
    worst_ordering_error: float | None  # What the top-ranked move gives away.


def winning_probability(result: float) -> float:
    return (1 + result) / 2


def probability_errors(regrets: Array, signs: Array, decisions: Decisions) -> ProbabilityErrors:
    """`regrets` is [positions, actions]. Moves are ranked by the agent's values for them, or else by its priors.

    These are Zhao and Müller's measures, for a game whose results are winning probabilities.
    """
    losses = regrets / 2
    played = float(losses[np.arange(len(losses)), decisions.moves].mean())
    ranks = decisions.priors if np.isnan(decisions.move_values).all() else signs[:, None] * decisions.move_values
    if np.isnan(ranks).all():
        return ProbabilityErrors(played, None, None)
    chosen = np.arange(len(ranks)), decisions.moves
    ranks = ranks.astype(np.float64)
    ranks[chosen] = np.nextafter(ranks[chosen], np.inf)  # The move that was played wins its ties.
    passes = (slice(start, start + _POSITIONS_PER_PASS) for start in range(0, len(losses), _POSITIONS_PER_PASS))
    average, worst = np.hstack([ordering_errors(losses[rows], ranks[rows]) for rows in passes]).mean(axis=1).tolist()
    return ProbabilityErrors(played, average, worst)


def ordering_errors(losses: Array, ranks: Array) -> Array:
    """[2, positions]: the average and the worst error. `losses` is NaN where a move is illegal.

    A move with no rank comes last, and moves of equal rank count as being in random order.
    """
    legal = ~np.isnan(losses)
    ranks = np.where(legal & ~np.isnan(ranks), ranks, -np.inf)
    gaps = np.fmax(losses[:, :, None] - losses[:, None, :], 0)  # How much worse the first move is than the second.
    ahead = (ranks[:, :, None] > ranks[:, None, :]) + (ranks[:, :, None] == ranks[:, None, :]) / 2
    counts = legal.sum(axis=1)
    top = legal & (ranks == ranks.max(axis=1, keepdims=True))
    average = (gaps * ahead).sum(axis=(1, 2)) / np.maximum(counts * (counts - 1) / 2, 1)
    return np.array([average, np.where(top, losses, 0).sum(axis=1) / top.sum(axis=1)])
