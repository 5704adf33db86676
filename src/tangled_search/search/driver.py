"""Run any tree search on a batch of positions, within a budget of leaves or of time and a bound on memory."""

from abc import ABC, abstractmethod
from copy import copy
from typing import NamedTuple, Protocol, Self

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.units import format_bytes
from tangled_search.core.workers import cpu_seconds
from tangled_search.games.base import Referee, position_streams
from tangled_search.search.decisions import Decisions

MAX_BUDGET = 10_000_000
# Trees are allocated for their worst case, and the system backs only the pages that they come to use.
MAX_TREE_BYTES = 4_000_000_000
FOREST_BYTES = 256_000_000
# A kernel cannot be interrupted, so it returns to Python after about this many leaves in all.
_LEAVES_PER_STRETCH = 2_000_000


class Limit(NamedTuple):
    """The effort for one move: `budget` leaves or, if it is set, `seconds` of CPU time."""

    budget: int
    seconds: float | None = None


class Forest(Protocol):
    """One tree for each of a batch of positions."""

    def grow(self, budget: int) -> None:
        """Search until each tree has valued `budget` leaves in all, or has nothing left to learn."""

    def decisions(self) -> Decisions: ...


class TreeSearch(ABC):
    # More than any machine is expected to reach. It sizes the trees of a timed search.
    leaves_per_second = 2_000_000

    def __init__(self, referee: Referee) -> None:
        self.referee = referee
        self.game = referee.game

    @abstractmethod
    def tree_bytes(self, budget: int) -> int: ...

    @abstractmethod
    def plant(self, states: Array, streams: Array, budget: int) -> Forest:
        """New trees with room for `budget` leaves, each with its own random stream."""

    def with_stand_ins(self) -> tuple[Self, list[Referee]]:
        """A copy that can be timed at no cost in adjudication, and its referees."""
        search = copy(self)
        search.referee = self.referee.stand_in()
        return search, [search.referee]

    def room_for(self, limit: Limit) -> int:
        """The most leaves that one tree must hold."""
        if limit.seconds is not None:
            room = min(int(limit.seconds * self.leaves_per_second) + 1, MAX_BUDGET)
            while room > 1 and self.tree_bytes(room) > MAX_TREE_BYTES:
                room //= 2
            return room
        return limit.budget

    def trees_at_once(self, budget: int) -> int:
        """How many trees with room for `budget` leaves to grow side by side. Refuses if not even one fits."""
        if (needed := self.tree_bytes(budget)) > MAX_TREE_BYTES:
            raise InputError(
                f"A search tree of {budget:,} leaves could need {format_bytes(needed)} on {self.game.label}, "
                f"and the limit is {format_bytes(MAX_TREE_BYTES)}. Use a smaller budget."
            )
        return max(1, FOREST_BYTES // needed)

    def decide(self, states: Array, seeds: Array, limit: Limit) -> Decisions:
        """Search each unfinished position afresh. Under a budget, a row depends on its position and seed alone."""
        room = self.room_for(limit)
        trees = self.trees_at_once(room)
        streams = position_streams(states, seeds)
        parts = [Decisions.blank(self.game, 0)] if not len(states) else []
        for start in range(0, len(states), trees):
            roots = states[start : start + trees]
            forest = self.plant(roots, streams[start : start + trees], room)
            if limit.seconds is None:
                stretch = max(1, _LEAVES_PER_STRETCH // len(roots))
                for budget in [*range(stretch, room, stretch), room]:
                    forest.grow(budget)
            else:
                _grow_for(forest, limit.seconds * len(roots), room)
            parts.append(forest.decisions())
            del forest  # Or it would still be held while the next is planted.
        return Decisions.join(parts)


def _grow_for(forest: Forest, seconds: float, room: int) -> None:
    """Raise the budget in steps that aim at half of the time that is left, so as not to overrun it."""
    start = cpu_seconds()
    budget = 1
    while True:
        forest.grow(budget)
        spent = max(cpu_seconds() - start, 1e-9)
        if spent >= seconds or budget == room:
            return
        step = int(budget * min((seconds - spent) / spent / 2, 1.0))
        budget = min(budget + max(step, 1), room)
