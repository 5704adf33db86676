"""A batch's gradient in parts, which threads can compute side by side.

The parts depend on the batch's size alone, and are summed in order. So the gradient is the same with any threads.
"""

from collections.abc import Callable
from typing import Generic, TypeVar

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.lanes import aligned_zeros
from tangled_search.core.workers import share_out
from tangled_search.nets.slopes import Losses

Room = TypeVar("Room")

_MOST_PARTS, _MOST_NUMBERS = 16, 40_000_000  # Each part has its own copy of the gradient.


class Parts(Generic[Room]):
    def __init__(self, weights: int, fewest_examples: int, new_room: Callable[[Array], Room]) -> None:
        """`new_room` makes a part's scratch space, given the flat array to which that part is to add its descents."""
        self._weights, self._fewest_examples, self._new_room = weights, fewest_examples, new_room
        self._descents: list[Array] = []
        self._rooms: list[Room] = []

    def summed(self, examples: int, learn: Callable[[Room, slice], Losses]) -> tuple[Array, Losses]:
        """Minus the gradient, and the losses, once `learn` has taken each part's rows."""
        count = max(min(examples // self._fewest_examples, _MOST_PARTS, _MOST_NUMBERS // self._weights), 1)
        while len(self._rooms) < count:
            self._descents.append(aligned_zeros(self._weights))
            self._rooms.append(self._new_room(self._descents[-1]))

        def learn_part(part: int) -> Losses:
            self._descents[part].fill(0)
            return learn(self._rooms[part], slice(examples * part // count, examples * (part + 1) // count))

        value_losses, policy_losses = zip(*share_out(learn_part, range(count)), strict=True)
        for descents in self._descents[1:count]:
            self._descents[0] += descents
        return self._descents[0], (sum(value_losses), sum(policy_losses))
