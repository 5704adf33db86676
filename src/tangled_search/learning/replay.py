"""The latest training examples, in a buffer of fixed size."""

from collections.abc import Mapping

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.units import format_bytes
from tangled_search.games.base import Game
from tangled_search.nets.objective import Examples

MAX_REPLAY_BYTES = 400_000_000


class Replay:
    def __init__(self, game: Game, capacity: int, *, with_policy: bool) -> None:
        words, actions = len(game.start()), game.action_count if with_policy else 0
        if (size := capacity * (8 * words + 4 + 4 * actions)) > MAX_REPLAY_BYTES:
            raise InputError(
                f"train.replay={capacity} would need {format_bytes(size)} on {game.label}, "
                f"and the limit is {format_bytes(MAX_REPLAY_BYTES)}."
            )
        self._capacity = capacity
        self._added = 0
        self._examples = Examples(
            np.zeros((capacity, words), np.uint64),
            np.zeros(capacity, np.float32),
            np.zeros((capacity, actions), np.float32),
        )

    def __len__(self) -> int:
        return min(self._added, self._capacity)

    def add(self, examples: Examples) -> None:
        examples = examples.take(slice(-self._capacity, None))
        rows = (self._added + np.arange(len(examples.states))) % self._capacity
        for column, new in zip(self._examples, examples, strict=True):
            column[rows] = new
        self._added += len(rows)

    def arrays(self) -> dict[str, Array]:
        """The buffer's whole state, for a checkpoint."""
        return {"added": np.array([self._added]), **self._examples.take(slice(len(self)))._asdict()}

    def restore(self, arrays: Mapping[str, Array]) -> None:
        self._added = int(arrays["added"][0])
        for name, column in self._examples._asdict().items():
            # A stored state may lack words at its end, which are 0, if its game's `max_length` has grown.
            column[tuple(map(slice, arrays[name].shape))] = arrays[name]

    def sample(self, rng: np.random.Generator, count: int) -> Examples:
        rows = rng.integers(len(self), size=count)
        return Examples(*(column.take(rows, axis=0) for column in self._examples))  # Quicker than indexing.
