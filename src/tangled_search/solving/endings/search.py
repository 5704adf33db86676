"""The Python side of the search to the end of a game.

The kernel runs in short *stretches*, so that Ctrl-C works. A *round* ends when every position is solved or needs a
finished game that only the referee can value. The referee then values those games in one batch.
"""

import math
import threading
from collections.abc import Callable
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.progress import task
from tangled_search.games.base import Game
from tangled_search.games.openings import NO_MOVE
from tangled_search.games.rules import Rules
from tangled_search.solving.endings.kernels import FRAME, NO_TEST, ROOT, TEST, Goal, Line, Roots, advance
from tangled_search.solving.endings.size import slowness
from tangled_search.solving.endings.tables import GROWTH, Bounds, Judged

MAX_TABLE_BYTES = 1_000_000_000

_MAX_LINE_BYTES = 500_000_000
_FIRST_ROWS = 1 << 10
_POSITIONS_PER_STRETCH = 500_000  # A kernel cannot be interrupted, so it returns to Python this often.
_STRETCHES_BEFORE_PROGRESS = 8
_STEPS_PER_SCORE_SCALE = 8


class Solved(NamedTuple):
    values: Array  # float64 [positions]: NaN where the search was given up.
    moves: Array  # int64 [positions]: a move that keeps the value, or NO_MOVE if every move does.


class EndingSearch:
    """The minimax result or score. `judge` values, in one batch, finished games for which the rules answer NaN.

    Safe for several threads, which take turns and share what has been proven.
    """

    def __init__(
        self, game: Game, rules: Rules, judge: Callable[[Array], Array], *, waits: bool, for_score: bool = False
    ) -> None:
        self._game, self._rules, self._judge = game, rules, judge
        self._goal = Goal(for_score, waits, float(game.score_scale) / _STEPS_PER_SCORE_SCALE, 0)
        words, branching = len(game.start()), game.max_branching
        depths = min(game.max_length + 2, _MAX_LINE_BYTES // (8 * words + 12 * branching))
        self._line = Line(
            np.zeros(1, TEST),
            np.empty((depths, words), np.uint64),
            np.empty(depths, FRAME),
            np.empty((depths, branching), np.int32),
            np.empty((depths, branching)),
            np.zeros((2, game.action_count)),
        )
        self._bounds, self._judged = Bounds.allocate(_FIRST_ROWS, words), Judged.allocate(_FIRST_ROWS, words)
        self._answered = 0
        self._lock = threading.Lock()
        self.positions = 0  # Searched so far.

    @property
    def judged(self) -> Array:
        """The finished games that `judge` has valued."""
        return self._judged.states[: self._answered]

    def solve(self, states: Array, allowance: int, *, all_or_none: bool = True) -> Solved:
        """Give up on a state after searching `allowance` positions. With `all_or_none`, that ends the whole call."""
        facts = np.zeros(len(states), ROOT)
        facts["high"] = math.inf if self._goal.for_score else 1.0
        facts["low"], facts["move"] = -facts["high"], NO_MOVE
        roots = Roots(np.array(states, order="C"), facts)
        description = f"Solving {self._game.label}"
        with self._lock, ExitStack() as shown:
            self._goal = self._goal._replace(allowance=allowance)
            self._start_round()
            report, stretches, reported = shown.enter_context(task(description, shown=False)), 0, 0
            while self._go_on(roots):
                if all_or_none and (facts["spent"] > allowance).any():
                    break
                if (stretches := stretches + 1) == _STRETCHES_BEFORE_PROGRESS:
                    report, reported = shown.enter_context(task(description, len(states))), 0
                done = int(np.count_nonzero(facts["low"] >= facts["high"]))
                report(done - reported)
                reported = done
            self.positions += int(facts["spent"].clip(max=allowance).sum())
        return Solved(np.where(facts["low"] >= facts["high"], facts["low"] + 0.0, np.nan), facts["move"])

    def _start_round(self) -> None:
        """A new stamp makes the kernel retry the positions that waited in an earlier or interrupted round."""
        test = self._line.test[0]
        test["root"], test["depth"], test["stamp"] = 0, NO_TEST, test["stamp"] + 1

    def _go_on(self, roots: Roots) -> bool:
        """Run one stretch, and ask the referee if it ends a round. Returns whether anything is left to do."""
        self._make_room()
        stretch = min(math.ceil(_POSITIONS_PER_STRETCH / slowness(self._game)), 4 * len(self._bounds.words))
        advance(self._rules, roots, self._line, self._bounds, self._judged, self._goal, stretch)
        if self._line.test[0]["root"] < len(roots.states):
            return True
        if (wanted := slice(self._answered, int(self._judged.size[0]))).start == wanted.stop:
            return False
        values = self._judged.values[wanted] = self._judge(self._judged.states[wanted])
        if np.isnan(values).any():
            state = self._game.format_state(self._judged.states[wanted][np.isnan(values).argmax()])
            raise InputError(f"{self._game.label} gives no outcome for the finished game {state}.")
        self._answered = wanted.stop
        self._start_round()
        return True

    def _make_room(self) -> None:
        bounds, judged = self._bounds, self._judged
        if 2 * bounds.used[0] > len(bounds.words) and GROWTH * bounds.words.nbytes <= MAX_TABLE_BYTES:
            self._bounds = bounds.enlarged()
        if judged.size[0] == len(judged.states):
            self._judged = judged.enlarged()
