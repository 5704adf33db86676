"""Time a small sample of an agent's moves or an adjudicator's boards on this machine. Nothing costly is called."""

import math
from contextlib import closing, suppress
from typing import Any, NamedTuple

import numpy as np

from tangled_search.agents.base import Agent, prepare
from tangled_search.agents.searching import SearchingAgent
from tangled_search.agents.seat import consult
from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.seeds import draw_seeds, generator
from tangled_search.core.workers import FineClock, cpu_seconds, elapsed_seconds
from tangled_search.games.base import Game
from tangled_search.games.openings import random_openings
from tangled_search.tangled.adjudicators.base import Adjudicator
from tangled_search.tangled.referees.stand_in import StandIn

_SAMPLE_GAMES = 16
_LEAST_POSITIONS = 16
_LONGEST_SECONDS = 1.0  # The longest timing that is worth waiting for.


class MoveCost(NamedTuple):
    seconds: float = 0.0  # CPU time, without adjudication.
    boards: tuple[tuple[Adjudicator, float], ...] = ()  # How many each adjudicator is asked about.
    tree_bytes: int = 0  # For one batch of positions.
    takes_turns: bool = False  # Whether only one thread at a time can run this search.


def sample_generator() -> np.random.Generator:
    """Always the same random stream, so that every estimate times the same positions and boards."""
    return generator("rehearsal")


def sample_positions(game: Game, opening_plies: int) -> tuple[Array, float]:
    """The positions after the opening in a few random games, in order of ply, and their mean number in one game."""
    seeds = draw_seeds(sample_generator(), _SAMPLE_GAMES)
    states, positions = random_openings(game, np.full(_SAMPLE_GAMES, opening_plies * game.turn_parts), seeds)[0], []
    while len(states):
        positions.append(states)
        states = game.play(states, game.random_moves(states, seeds[: len(states)]))
        states = states[~game.is_over(states)]
    return np.concatenate(positions), sum(map(len, positions)) / _SAMPLE_GAMES


def move_cost(agent: SearchingAgent[Any], positions: Array, batch: int, effort: float) -> MoveCost:
    """The mean cost of a move in batches of `batch`, scaled up from a budget whose timing takes `effort` seconds."""
    search, referees = agent.search().with_stand_ins()
    stand_ins = [referee for referee in referees if isinstance(referee, StandIn)]
    allowed = agent.move_seconds
    room, batch = (agent.budget, batch) if allowed is None else (search.first_room(allowed), 1)
    if allowed is not None and agent.referee.instant:
        return MoveCost(allowed, (), search.tree_bytes(room), agent.takes_turns)
    tree_bytes, fine = min(batch, search.trees_at_once(room)) * search.tree_bytes(room), FineClock()

    def timed(count: int, budget: int) -> tuple[float, Array]:
        """The quicker of two timings, since a tree's first use of fresh memory is slow. A long one is not repeated."""
        first = once(count, budget)
        return first if first[0] > _LONGEST_SECONDS else min(first, once(count, budget), key=lambda each: each[0])

    def once(count: int, budget: int) -> tuple[float, Array]:
        states = _evenly_spaced(positions, count)
        for stand_in in stand_ins:
            stand_in.boards.clear()
        with agent.running(), fine.running():
            start = cpu_seconds()
            parts = np.array_split(states, math.ceil(count / batch))
            leaves = [search.decide(part, np.zeros(len(part), np.uint64), budget).evaluations for part in parts]
            return cpu_seconds() - start + 1e-9, np.concatenate(leaves)

    once(1, 1)  # Compiles.
    affordable = int(4 * effort * _LEAST_POSITIONS / timed(_LEAST_POSITIONS, 1)[0])
    count, budget = max(_LEAST_POSITIONS, min(batch, affordable)), min(4, room)
    seconds, leaves = timed(count, budget)
    while budget < room and seconds < effort and (allowed is None or seconds < allowed * count):
        seconds, leaves = timed(count, budget := min(3 * budget, room))
    if allowed is not None:
        # A timed search uses all its time unless it solves the position, and always values at least one leaf.
        scale = max(allowed * count / seconds, 1 / budget)
    else:
        # A search that stopped short of this budget would stop short of a larger one too.
        in_full = np.maximum(leaves, search.expected_leaves(_evenly_spaced(positions, count), room))
        scale = np.where(leaves < 0.9 * budget, leaves, in_full).sum() / max(leaves.sum(), 1)
    boards = tuple((stand_in.adjudicator, scale * len(stand_in.boards) / count) for stand_in in stand_ins)
    return MoveCost(scale * seconds / count, boards, tree_bytes)


def own_move_cost(agent: Agent[Any], positions: Array, effort: float) -> MoveCost:
    """A user's agent or an engine can be timed only by asking it for real moves."""
    states, times = sample_generator().permutation(_evenly_spaced(positions, _LEAST_POSITIONS)), []
    with closing(agent):
        prepare(agent)
        for state in states:
            # An engine may need moves that lead to the position, and none be found.
            with suppress(InputError), FineClock().running():
                start, cpu = elapsed_seconds(), cpu_seconds()
                consult(agent, state[None], np.zeros(1, np.uint64))
                times.append(max(elapsed_seconds() - start, cpu_seconds() - cpu))
            if sum(times) > 10 * effort:
                break
    return MoveCost(float(np.mean(times[1:] or times or [0])))


def board_seconds(adjudicator: Adjudicator, colourings: Array, effort: float, *, patient: bool) -> float:
    """The CPU seconds for one board: the adjudicator's own prediction, corrected by timing some of `colourings`."""
    expected = adjudicator.expense(colourings).board_seconds
    each = np.array([adjudicator.expense(colouring[None]).board_seconds for colouring in colourings])
    rows = np.flatnonzero(each <= (_LONGEST_SECONDS if patient else np.clip(each.min(), effort, _LONGEST_SECONDS)))
    if adjudicator.costly or not expected or len(rows) < 2:
        return expected
    rows = rows[np.argsort(-each[rows], kind="stable")]  # Slowest first, since those say the most about the total.
    rows, cheapest = rows[:-1], rows[-1:]
    adjudicator.scores(colourings[cheapest])  # Compiles.
    with FineClock().running():
        start, done = cpu_seconds(), 0
        while done < len(rows) and cpu_seconds() - start < 4 * effort:
            done += len(adjudicator.scores(colourings[rows[done : 2 * done + 1]]).scores)
        return expected * (cpu_seconds() - start) / each[rows[:done]].sum()


def _evenly_spaced(positions: Array, count: int) -> Array:
    return positions[((np.arange(count) + 0.5) * len(positions) / count).astype(np.int64)]
