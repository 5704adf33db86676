"""Search one position at a time: under a time limit, or in a tree that is kept from move to move.

A timed search grows its tree in steps, since a kernel cannot read the clock. The time of a move covers making the tree,
reading it and freeing it.
"""

import math
import sys
import threading
from collections.abc import Sequence
from contextlib import nullcontext, suppress

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.workers import FineClock, cpu_seconds, uncharged
from tangled_search.games.base import position_streams
from tangled_search.search.decisions import Decisions
from tangled_search.search.driver import LEAVES_PER_STRETCH, Forest, TreeSearch
from tangled_search.search.leaves import CompiledEvaluator

_LEAST_ROOM = 1024  # Free leaves. With fewer, the steps would be too short to be worth their calls.
_LAST_STEP = 0.15  # Once the time left is below this share of the time spent, one step uses all of it.
_MOST_GROWTH = 15  # A step is at most this many times the leaves so far, from whose speed it is planned.
_MOST_FIRST_LEAVES = 256
_WIN_CHECK_FACTOR = 64  # After this many times the first step's leaves, check whether the search is revisiting a win.
_NEWEST_WEIGHT = 0.2
_WARM_UP_MOVES, _WARM_UP_SECONDS = 10, 0.002
_MOSTLY_PYTHON_SECONDS = 0.001

# Timed searches that return to Python for every leaf hold this lock, since they would otherwise spend much of their
# time passing the GIL to each other. Waiting for it costs no CPU time, so the leaves of a move do not depend on the
# number of workers.
python_turn = threading.RLock()


def takes_turns(search: TreeSearch, seconds: float) -> bool:
    """Whether a timed move is spent mostly in Python. An adjudicator works without the GIL, as kernels do."""
    in_python = not isinstance(search.evaluator, CompiledEvaluator | None)
    return (in_python or seconds < _MOSTLY_PYTHON_SECONDS) and search.referee.instant


class MoveClock:
    """The time limit of one search's moves. It learns their overhead and size, but carries no spare time over."""

    def __init__(self, search: TreeSearch, seconds: float, budget: int | None = None) -> None:
        """With a `budget`, a move also ends at so many leaves."""
        self.most_leaves = budget or sys.maxsize
        self.is_strict = False  # Whether one overrun loses the game, so that it is better to stop early.
        self.turn = python_turn if takes_turns(search, seconds) else nullcontext()
        self.fine = FineClock()
        self._closing = self._log_leaves = 0.0  # Running means: the seconds to finish a move, and log(leaves).
        self.first_room = search.first_room(seconds)
        # First moves pay for set-up, in Torch and in Numba, so a few short ones are made off the clock.
        self.seconds, states = min(seconds, _WARM_UP_SECONDS), search.game.starts(1)
        with uncharged(), suppress(InputError):  # A solver may refuse to move so soon.
            for _ in range(_WARM_UP_MOVES if search.referee.instant else 0):
                LoneTree(search, 0, self, keep=False).decide(states, np.zeros(1, np.uint64))
        self.seconds = seconds

    @property
    def searching_seconds(self) -> float:
        """The time that is left for searching, once some is set aside for reading the tree and freeing it."""
        return self.seconds - self._closing

    @property
    def first_step(self) -> int:
        """A number of leaves that is sure to fit in the time."""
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
        with nullcontext() if clock is None else clock.turn, nullcontext() if clock is None else clock.fine.running():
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
                self._grow_until(forest, start + clock.searching_seconds, clock)
            closing, decisions = cpu_seconds(), forest.decisions()
            self._forest = forest if self._keep and not self.was_full else None
            del forest
            if clock is not None:
                clock.note_move(int(decisions.evaluations[0]), cpu_seconds() - closing)
        return decisions

    def _grow_until(self, forest: Forest, deadline: float, clock: MoveClock) -> None:
        """Grow the tree in steps. Leaves differ in cost, so all but the last step aim at half of the time left."""
        start = now = cpu_seconds()
        leaves, most = clock.first_step, clock.most_leaves
        shortest = math.inf  # No step is shorter than a call, or than an expansion.
        win_check_from = _WIN_CHECK_FACTOR * leaves
        while forest.spent < most and self._step(forest, min(leaves, most - forest.spent), deadline):
            before, now = now, cpu_seconds()
            if forest.spent > win_check_from and forest.has_won:
                return
            if deadline - now < (shortest := min(shortest, now - before)) / 2:
                return
            left = (deadline - now) / (now - start + 1e-9)
            leaves = max(int(forest.spent * (left if left < _LAST_STEP else min(left / 2, _MOST_GROWTH))), 1)
            if clock.is_strict and left < 1 and forest.room < _LEAST_ROOM:
                return  # Copying the tree to a larger one can take as long as growing it did.

    def _step(self, forest: Forest, leaves: int, deadline: float | None = None) -> bool:
        """Value up to `leaves` more leaves. Return False if the search is finished, or out of memory or time."""
        while (room := forest.room) < min(leaves, _LEAST_ROOM) and forest.enlarge():
            pass
        if room < 1:
            self.was_full = True
            return False
        forest.grow(budget := forest.spent + min(leaves, room, LEAVES_PER_STRETCH), deadline)
        return forest.spent >= budget
