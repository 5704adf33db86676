"""Charge a user's code for the child processes that work for it."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import ClassVar

import psutil

from tangled_search.core.processes import family_seconds, other_children
from tangled_search.core.workers import charge, uncharged


class ChildrenMeter:
    """Adds the CPU time of child processes to one agent's clock.

    A child belongs to the agent that started it. Any other child is charged to the agent that is choosing a move.
    """

    # Shared by all meters.
    _turn, _lock = threading.RLock(), threading.Lock()
    _active: ClassVar[list["ChildrenMeter"]] = []
    _living: ClassVar[dict[psutil.Process, tuple[float, "ChildrenMeter | None"]]] = {}  # Seconds so far, and the owner.
    _ended: ClassVar[float] = 0.0  # The seconds of all children that have been waited for.

    def __init__(self) -> None:
        self._owed = 0.0  # Seconds.
        self._has_children = False

    @contextmanager
    def charging(self, *, alone: bool = False) -> Iterator[None]:
        """Charge this thread for the children's CPU time inside the block.

        The system cannot say which thread a child works for, so agents that are seen to have children run one at a
        time. With `alone`, this agent does so from the start.
        """
        with self._turn if alone or self._has_children else nullcontext():
            with uncharged(), self._lock:
                if not self._active:
                    self._read(None)
                self._active.append(self)
            try:
                yield
            finally:
                with uncharged(), self._lock:
                    self._read(self)
                    self._active.remove(self)
                    seconds, self._owed = self._owed, 0.0
                charge(seconds)
                self._has_children |= seconds > 0

    @classmethod
    def _read(cls, chooser: "ChildrenMeter | None") -> None:
        """Charge each child's time since the last reading to its owner, or else to `chooser`."""
        before, cls._living, times = cls._living, {}, os.times()
        for child in other_children():
            earlier, owner = before.pop(child, (0.0, chooser if len(set(cls._active)) == 1 else None))
            cls._living[child] = seconds, _ = max(family_seconds(child.pid), earlier), owner
            if (payer := owner or chooser) is not None:
                payer._owed += seconds - earlier
        ended, cls._ended = cls._ended, times.children_user + times.children_system
        if chooser is not None:
            chooser._owed += max(cls._ended - ended - sum(seconds for seconds, _ in before.values()), 0.0)
