"""Charge a user's code for the child processes that work for it."""

import os
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import psutil

from tangled_search.core.processes import family_seconds, other_children
from tangled_search.core.workers import charge, uncharged


class ChildrenMeter:
    """Adds the CPU time of child processes to one agent's clock.

    A child belongs to the agent that started it. Any other child is charged to the agent that is choosing a move.
    """

    def __init__(self) -> None:
        self.pending_seconds = 0.0
        self._has_children = False

    @contextmanager
    def charging(self, *, alone: bool = False) -> Iterator[None]:
        """Charge this thread for the children's CPU time inside the block.

        The system cannot say which thread a child works for, so agents that are seen to have children run one at a
        time. With `alone`, this agent does so from the start.
        """
        with _child_times.turn if alone or self._has_children else nullcontext():
            _child_times.enter(self)
            try:
                yield
            finally:
                charge(seconds := _child_times.leave(self))
                self._has_children |= seconds > 0


class _ChildTimes:
    """The CPU time of all this process's children, and the meter that each child is charged to."""

    def __init__(self) -> None:
        self.turn, self._lock = threading.RLock(), threading.Lock()
        self._active: Counter[ChildrenMeter] = Counter()
        self._living: dict[psutil.Process, tuple[float, ChildrenMeter | None]] = {}  # Seconds so far, and the owner.
        self._ended = 0.0  # The seconds of all children that have been waited for.

    def enter(self, meter: ChildrenMeter) -> None:
        with uncharged(), self._lock:
            if not self._active:
                self._read(None)
            self._active += Counter([meter])

    def leave(self, meter: ChildrenMeter) -> float:
        with uncharged(), self._lock:
            self._read(meter)
            self._active -= Counter([meter])
            seconds, meter.pending_seconds = meter.pending_seconds, 0.0
        return seconds

    def _read(self, chooser: ChildrenMeter | None) -> None:
        """Charge each child's time since the last reading to its owner, or else to `chooser`."""
        before, self._living, times = self._living, {}, os.times()
        for child in other_children():
            earlier, owner = before.pop(child, (0.0, chooser if len(self._active) == 1 else None))
            self._living[child] = seconds, _ = max(family_seconds(child.pid), earlier), owner
            if (payer := owner or chooser) is not None:
                payer.pending_seconds += seconds - earlier
        ended, self._ended = self._ended, times.children_user + times.children_system
        if chooser is not None:
            chooser.pending_seconds += max(self._ended - ended - sum(seconds for seconds, _ in before.values()), 0.0)


_child_times = _ChildTimes()
