"""Time a small sample of an agent's moves or an adjudicator's boards on this machine. Nothing costly is called."""

import math
from contextlib import closing, suppress
from typing import Any, NamedTuple

import numpy as np

from tangled_search.adjudication.base import Adjudicator
from tangled_search.adjudication.referees.stand_in import StandIn
from tangled_search.agents.base import Agent, prepare
from tangled_search.agents.searching import SearchingAgent
from tangled_search.agents.seat import consult
from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.seeds import draw_seeds, generator
from tangled_search.core.workers import cpu_seconds, elapsed_seconds
from tangled_search.games.base import Game
from tangled_search.games.openings import random_openings

_SAMPLE_GAMES = 16
_LEAST_POSITIONS = 16
_LONGEST_SECONDS = 1.0  # Of one timing that is worth waiting for.


class MoveCost(NamedTuple):
    seconds: float = 0.0  # Of CPU time, without adjudication.
    boards: tuple[tuple[Adjudicator, float], ...] = ()  # How many each adjudicator is asked about.
    tree_bytes: int = 0  # For one batch of positions.
    takes_turns: bool = False  # With the other threads' searches.


def sample_positions(game: Game, opening_plies: int) -> tuple[Array, float]:
    """Where the players of a few random games had to move, in order of ply, and how many moves that is a game."""
    seeds = draw_seeds(generator("rehearsal"), _SAMPLE_GAMES)
    states, positions = random_openings(game, np.full(_SAMPLE_GAMES, opening_plies * game.turn_parts), seeds)[0], []
    while len(states):
        positions.append(states)
        states = game.play(states, game.random_moves(states, seeds[: len(states)]))
        states = states[~game.is_over(states)]
    return np.concatenate(positions), sum(map(len, positions)) / _SAMPLE_GAMES


def move_cost(agent: SearchingAgent[Any], positions: Array, batch: int, effort: float) -> MoveCost:
    """Of a mean move, asked for `batch` at a time. The budget grows until a round of moves takes `effort` seconds."""
    search, referees = agent.search().with_stand_ins()
    stand_ins = [referee for referee in referees if isinstance(referee, StandIn)]
    allowed = agent.move_seconds
    room, batch = (agent.budget, batch) if allowed is None else (search.first_room(allowed), 1)
    if allowed is not None and agent.referee.instant:
        return MoveCost(allowed, (), search.tree_bytes(room), agent.takes_turns)
    tree_bytes = min(batch, search.trees_at_once(room)) * search.tree_bytes(room)

    def timed(count: int, budget: int) -> tuple[float, Array]:
        """The better of two, unless one is plainly long enough: a tree's first touch of fresh memory can be slow."""
        first = once(count, budget)
        return first if first[0] > _LONGEST_SECONDS else min(first, once(count, budget), key=lambda each: each[0])

    def once(count: int, budget: int) -> tuple[float, Array]:
        states = _spread(positions, count)
        for stand_in in stand_ins:
            stand_in.boards.clear()
        start = cpu_seconds()
        with agent.running():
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
        # It takes its time, unless it has solved the position, but always values a first leaf.
        scale = max(allowed * count / seconds, 1 / budget)
    else:
        # A search that stopped short of this budget would stop short of a larger one too.
        scale = np.where(leaves < 0.9 * budget, leaves, np.maximum(leaves, room)).sum() / max(leaves.sum(), 1)
    boards = tuple((stand_in.adjudicator, scale * len(stand_in.boards) / count) for stand_in in stand_ins)
    return MoveCost(scale * seconds / count, boards, tree_bytes)


def own_move_cost(agent: Agent[Any], positions: Array, effort: float) -> MoveCost:
    """A user's agent or an engine can be timed only by asking it for real moves."""
    states, times = generator("rehearsal").permutation(_spread(positions, _LEAST_POSITIONS)), []
    with closing(agent):
        prepare(agent)
        for state in states:
            start, cpu = elapsed_seconds(), cpu_seconds()
            with suppress(InputError):  # An engine may need moves that lead to the position, and none be found.
                consult(agent, state[None], np.zeros(1, np.uint64))
                times.append(max(elapsed_seconds() - start, cpu_seconds() - cpu))
            if sum(times) > 10 * effort:
                break
    return MoveCost(float(np.mean(times[1:] or times or [0])))


def board_seconds(adjudicator: Adjudicator, colourings: Array, effort: float, *, patient: bool) -> float:
    """The adjudicator's own figure for such boards, corrected by the time that some of them take."""
    expected = adjudicator.expense(colourings).board_seconds
    each = np.array([adjudicator.expense(colouring[None]).board_seconds for colouring in colourings])
    rows = np.flatnonzero(each <= (_LONGEST_SECONDS if patient else np.clip(each.min(), effort, _LONGEST_SECONDS)))
    if adjudicator.costly or not expected or len(rows) < 2:
        return expected
    rows = rows[np.argsort(-each[rows], kind="stable")]  # The dearest that can be waited for are the most telling.
    rows, cheapest = rows[:-1], rows[-1:]
    adjudicator.scores(colourings[cheapest])  # Compiles.
    start, done = cpu_seconds(), 0
    while done < len(rows) and cpu_seconds() - start < 4 * effort:
        done += len(adjudicator.scores(colourings[rows[done : 2 * done + 1]]).scores)
    return expected * (cpu_seconds() - start) / each[rows[:done]].sum()


def _spread(positions: Array, count: int) -> Array:
    return positions[((np.arange(count) + 0.5) * len(positions) / count).astype(np.int64)]
