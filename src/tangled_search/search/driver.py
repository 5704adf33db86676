"""Run any tree search on a batch of positions, within a budget of leaves and a bound on memory."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from typing import Self

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.units import format_bytes
from tangled_search.games.base import position_streams
from tangled_search.games.referee import Referee
from tangled_search.search.decisions import Decisions
from tangled_search.search.leaves import Evaluator

MAX_BUDGET = 10_000_000
MAX_VISITS = 2_000_000_000  # For one tree, over all the moves that it lasts. Visits are counted in 32 bits.
# Trees are allocated for their worst case, and the system backs only the pages that they come to use.
MAX_TREE_BYTES = 4_000_000_000
FOREST_BYTES = 256_000_000
# A kernel cannot be interrupted, so it returns to Python after about this many leaves in all.
LEAVES_PER_STRETCH = 2_000_000


class Forest(ABC):
    """One tree for each position of a batch. The members after `decisions` are used only by `LoneTree`."""

    @abstractmethod
    def grow(self, budget: int, deadline: float | None = None) -> None:
        """Search until each tree has valued `budget` leaves in all, or has nothing left to learn.

        It also stops at `deadline` on the CPU clock, which is read whenever it returns to Python.
        """

    @abstractmethod
    def decisions(self) -> Decisions: ...

    @property
    @abstractmethod
    def spent(self) -> int:
        """The number of leaves that have been valued for this move."""

    @property
    def room(self) -> int:
        """How many more leaves the tree is sure to hold."""
        return MAX_VISITS - self.spent

    @property
    def has_won(self) -> bool:
        """Whether the chosen move wins at once. A search that has no proofs uses this to stop early."""
        return False

    def enlarge(self) -> bool:
        """Make room for more leaves, and return False if the limit on memory forbids it."""
        return False

    def follow(self, moves: Sequence[int], states: Array, streams: Array) -> bool:
        """Move the root to the position that `moves` lead to, and return whether any of the tree was kept."""
        return False


class TreeSearch(ABC):
    leaves_per_second = 1_000_000  # Only a guess at the size that a timed tree should start with.
    evaluator: Evaluator | None = None

    def __init__(self, referee: Referee) -> None:
        self.referee = referee
        self.game = referee.game

    @abstractmethod
    def tree_bytes(self, budget: int) -> int: ...

    @abstractmethod
    def plant(self, states: Array, streams: Array, budget: int) -> Forest:
        """New trees with room for `budget` leaves, each with its own random stream."""

    def with_stand_ins(self) -> tuple[Self, list[Referee]]:
        """A copy whose referees only count boards, so that timing it adjudicates nothing, and those referees."""
        search = copy(self)
        search.referee = self.referee.stand_in()
        return search, [search.referee]

    def first_room(self, seconds: float) -> int:
        """How many leaves a timed tree has room for at the start."""
        room = int(seconds * self.leaves_per_second) + 1
        while room > 1 and self.tree_bytes(room) > FOREST_BYTES:
            room //= 2
        return room

    def trees_at_once(self, budget: int) -> int:
        """How many trees with room for `budget` leaves to grow side by side. Refuses if not even one fits."""
        if (needed := self.tree_bytes(budget)) > MAX_TREE_BYTES:
            raise InputError(
                f"A search tree of {budget:,} leaves could need {format_bytes(needed)} on {self.game.label}, "
                f"and the limit is {format_bytes(MAX_TREE_BYTES)}. Use a smaller budget."
            )
        return max(1, FOREST_BYTES // needed)

    def decide(self, states: Array, seeds: Array, budget: int) -> Decisions:
        """Search each unfinished position afresh. A row depends on its position and seed alone."""
        trees = self.trees_at_once(budget)
        streams = position_streams(states, seeds)
        parts = [Decisions.blank(self.game, 0)] if not len(states) else []
        for start in range(0, len(states), trees):
            roots = states[start : start + trees]
            forest = self.plant(roots, streams[start : start + trees], budget)
            stretch = max(1, LEAVES_PER_STRETCH // len(roots))
            for so_far in [*range(stretch, budget, stretch), budget]:
                forest.grow(so_far)
            parts.append(forest.decisions())
            del forest  # Or it would still be held while the next is planted.
        return Decisions.join(parts)
