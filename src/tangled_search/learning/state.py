"""What lasts from one round of a training to the next."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.seeds import derive_seed
from tangled_search.core.units import format_bytes
from tangled_search.games.base import Game
from tangled_search.learning.settings import TrainSettings
from tangled_search.nets.model_file import prefixed, section
from tangled_search.nets.network import DeviceName, Weights
from tangled_search.nets.objective import Examples, Objective

MAX_REPLAY_BYTES = 400_000_000
_NEVER = -1
_TAG_KEY = "mark"  # The name of a snapshot's tag in a checkpoint.


class Replay:
    """The latest training examples, in a buffer of fixed size."""

    def __init__(self, game: Game, capacity: int, *, with_policy: bool) -> None:
        words, actions = len(game.start()), game.action_count if with_policy else 0
        if (size := capacity * (8 * words + 4 + 4 * actions)) > MAX_REPLAY_BYTES:
            raise InputError(
                f"train.replay={capacity} would need {format_bytes(size)} on {game.label}, "
                f"and the limit is {format_bytes(MAX_REPLAY_BYTES)}."
            )
        self._capacity = capacity
        self.added = 0
        self._examples = Examples(
            np.zeros((capacity, words), np.uint64),
            np.zeros(capacity, np.float32),
            np.zeros((capacity, actions), np.float32),
        )

    def __len__(self) -> int:
        return min(self.added, self._capacity)

    def add(self, examples: Examples) -> None:
        examples = examples.take(slice(-self._capacity, None))
        rows = (self.added + np.arange(len(examples.states))) % self._capacity
        for column, new in zip(self._examples, examples, strict=True):
            column[rows] = new
        self.added += len(rows)

    def arrays(self) -> dict[str, Array]:
        """The buffer's whole state, for a checkpoint."""
        return {"added": np.array([self.added]), **self._examples.take(slice(len(self)))._asdict()}

    def restore(self, arrays: Mapping[str, Array]) -> None:
        self.added = int(arrays["added"][0])
        for name, column in self._examples._asdict().items():
            # A stored state may lack words at its end, which are 0, if its game's `max_length` has grown.
            column[tuple(map(slice, arrays[name].shape))] = arrays[name]

    def sample(self, rng: np.random.Generator, count: int, latest: float = math.inf) -> Examples:
        """Examples drawn from the `latest` so many, or from all that are kept."""
        if latest >= len(self):
            rows = rng.integers(len(self), size=count)
        else:
            rows = (self.added - 1 - rng.integers(math.ceil(latest), size=count)) % self._capacity
        return Examples(*(column.take(rows, axis=0) for column in self._examples))  # Quicker than indexing.


class Snapshot(NamedTuple):
    tag: int  # Any number from 0 that tells the learner when the snapshot was taken, or when to take another.
    weights: Weights


class TrainingState:
    def __init__(self, game: Game, settings: TrainSettings, objective: Objective, device: DeviceName) -> None:
        self._game, self._settings, self._objective = game, settings, objective
        self.architecture = settings.architecture(game)
        self.network = self.architecture.build(device, symmetric=settings.symmetries)
        self.kept: dict[str, Snapshot] = {}
        # For the round that is beginning: the number of games before it, and the shares that are done of the training
        # and of the learning rate's schedule.
        self.games, self.progress, self.rate_progress = 0, 0.0, 0.0
        self.start_afresh()

    def start_afresh(self, *purpose: int) -> None:
        """Draw new weights from the training's seed and `purpose`, and forget every example."""
        settings = self._settings
        self.network.initialise(derive_seed(settings.seed, "weights", *purpose))
        self.fitter = self.network.fitter(self._objective, settings.weight_decay)
        self.replay = Replay(self._game, settings.replay, with_policy=settings.heads.policy)

    def keep(self, name: str, tag: int) -> None:
        """Keep a snapshot of the network's present weights."""
        self.kept[name] = Snapshot(tag, self.network.weights())

    def tag(self, name: str) -> int:
        """The tag of the snapshot `name`, or -1 if there is none."""
        return self.kept[name].tag if name in self.kept else _NEVER

    def arrays(self) -> dict[str, Array]:
        arrays = self.network.weights()
        arrays |= prefixed(self.fitter.arrays(), "optimiser.") | prefixed(self.replay.arrays(), "replay.")
        for name, (tag, weights) in self.kept.items():
            arrays |= prefixed({_TAG_KEY: np.array([tag]), **weights}, f"{name}.")
        return arrays

    def restore(self, arrays: Mapping[str, Array]) -> None:
        arrays = upgrade(arrays)
        self.network.load_weights(arrays)
        self.fitter.restore(section(arrays, "optimiser."))
        if self._settings.replay > 1:  # A replay of one example carries nothing over.
            self.replay.restore(section(arrays, "replay."))
        for name, tag in _tags(arrays).items():
            weights = section(arrays, f"{name}.")
            del weights[_TAG_KEY]
            self.kept[name] = Snapshot(tag, weights)


def upgrade(arrays: Mapping[str, Array]) -> dict[str, Array]:
    """A checkpoint of any version, in today's form. Version 0.1.0 also stored snapshots that were never taken."""
    never_taken = {name for name, tag in _tags(arrays).items() if tag == _NEVER}
    return {key: array for key, array in arrays.items() if key.partition(".")[0] not in never_taken}


def _tags(arrays: Mapping[str, Array]) -> dict[str, int]:
    """The tag of each snapshot in a checkpoint, by the snapshot's name."""
    return {key.partition(".")[0]: int(array[0]) for key, array in arrays.items() if key.partition(".")[2] == _TAG_KEY}
