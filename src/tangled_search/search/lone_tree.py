"""Search one position at a time: for a move's own CPU time, or in a tree that is kept from move to move."""

import math
import threading
from collections.abc import Sequence
from contextlib import nullcontext, suppress

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.workers import cpu_seconds, uncharged
from tangled_search.games.base import position_streams
from tangled_search.search.decisions import Decisions
from tangled_search.search.driver import LEAVES_PER_STRETCH, Forest, TreeSearch
from tangled_search.search.leaves import CompiledEvaluator

_LEAST_ROOM = 1024  # With less, the steps would be too short to be worth their calls.
_LAST_STEP = 0.15  # Of the time so far.
_MOST_GROWTH = 15  # A step is at most this many times the leaves before it, whose speed it is planned from.
_MOST_FIRST_LEAVES = 256
_UNUSUAL = 64  # First steps. Leaves come so cheaply only where they are finished games, so a win is looked for.
_NEWEST_WEIGHT = 0.2
_WARM_UP_MOVES, _WARM_UP_SECONDS = 10, 0.002
_MOSTLY_PYTHON_SECONDS = 0.001

# A search that returns to Python for every leaf would spend much of its time on passing the GIL to another such
# search. Waiting for a turn costs no CPU time, so its leaves a move do not depend on the number of workers.
python_turn = threading.RLock()


def takes_turns(search: TreeSearch, seconds: float) -> bool:
    """Whether most of a timed move is Python. An adjudicator works without the GIL, as kernels do."""
    in_python = not isinstance(search.evaluator, CompiledEvaluator | None)
    return (in_python or seconds < _MOSTLY_PYTHON_SECONDS) and search.referee.instant


class MoveClock:
    """The time for each move of one search. It learns what a move is like, but carries no time from one to the next."""

    def __init__(self, search: TreeSearch, seconds: float) -> None:
        self.turn = python_turn if takes_turns(search, seconds) else nullcontext()
        self._closing = self._log_leaves = 0.0  # Running means.
        self.first_room = search.first_room(seconds)
        # First moves pay for set-up, in Torch and in Numba, so a few short ones are made off the clock.
        self.seconds, states = min(seconds, _WARM_UP_SECONDS), search.game.starts(1)
        with uncharged(), suppress(InputError):  # A solver may refuse to move so soon.
            for _ in range(_WARM_UP_MOVES * search.referee.instant):
                LoneTree(search, 0, self, keep=False).decide(states, np.zeros(1, np.uint64))
        self.seconds = seconds

    @property
    def searching_seconds(self) -> float:
        """What is left once time is set aside for reading the tree and freeing it."""
        return self.seconds - self._closing

    @property
    def first_step(self) -> int:
        """Leaves that are sure to fit in the time."""
        return int(min(max(math.exp(self._log_leaves) / 8, 1), _MOST_FIRST_LEAVES))

    def note_move(self, leaves: int, closing_seconds: float) -> None:
        self._closing += _NEWEST_WEIGHT * (min(closing_seconds, self.seconds / 2) - self._closing)
        self._log_leaves += _NEWEST_WEIGHT * (math.log(max(leaves, 1)) - self._log_leaves)


class LoneTree:
    """Each move gets the time of `clock`, or with no clock `budget` new leaves."""

    def __init__(self, search: TreeSearch, budget: int, clock: MoveClock | None, *, keep: bool) -> None:
        self._search, self._budget, self._clock, self._keep = search, budget, clock, keep
        self._forest: Forest | None = None
        self.was_full = False  # Whether the limit on memory has ended a search early.

    def decide(self, states: Array, seeds: Array, moves: Sequence[int] | None = None) -> Decisions:
        """`states` has one row. `moves` lead to it from the position that was searched last, if any do."""
        search, clock = self._search, self._clock
        with nullcontext() if clock is None else clock.turn:
            start, streams = cpu_seconds(), position_streams(states, seeds)
            forest, self._forest = self._forest, None
            if forest is None or moves is None or not forest.follow(moves, states, streams):
                room = self._budget if clock is None else clock.first_room
                search.trees_at_once(room)
                forest = search.plant(states, streams, room)
            if clock is None:
                while forest.spent < self._budget and self._step(forest, self._budget - forest.spent):
                    pass
            else:
                self._grow_until(forest, start + clock.searching_seconds, clock.first_step)
            closing, decisions = cpu_seconds(), forest.decisions()
            self._forest = forest if self._keep and not self.was_full else None
            del forest
            if clock is not None:
                clock.note_move(int(decisions.evaluations[0]), cpu_seconds() - closing)
        return decisions

    def _grow_until(self, forest: Forest, deadline: float, leaves: int) -> None:
        """In steps that aim at half of the time that is left, since leaves differ in cost, and at last at all of it."""
        start = now = cpu_seconds()
        shortest = math.inf  # No step is shorter than a call, or than an expansion.
        unusual = _UNUSUAL * leaves
        while self._step(forest, leaves, deadline):
            before, now = now, cpu_seconds()
            if forest.spent > unusual and forest.has_won:
                return
            if deadline - now < (shortest := min(shortest, now - before)) / 2:
                return
            left = (deadline - now) / (now - start + 1e-9)
            leaves = max(int(forest.spent * (left if left < _LAST_STEP else min(left / 2, _MOST_GROWTH))), 1)

    def _step(self, forest: Forest, leaves: int, deadline: float | None = None) -> bool:
        """Value up to so many more leaves. False if it has nothing left to learn, or no room or time for it."""
        while (room := forest.room) < min(leaves, _LEAST_ROOM) and forest.enlarge():
            pass
        if room < 1:
            self.was_full = True
            return False
        forest.grow(budget := forest.spent + min(leaves, room, LEAVES_PER_STRETCH), deadline)
        return forest.spent >= budget
