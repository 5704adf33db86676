"""What agents and learners ask of a network, whether it runs on Torch or on kernels."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any, ClassVar, Literal, Protocol, TypeAlias

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.games.base import Game
from tangled_search.nets.objective import Examples, Heads, Objective
from tangled_search.search.leaves import Evaluator

DeviceName: TypeAlias = Literal["auto", "cpu", "cuda"]
Weights: TypeAlias = dict[str, Array]  # Under the names that they have in a model file.

WEIGHTS_DO_NOT_FIT = "The model's weights do not fit the network that it describes."


class Fitter(Protocol):
    def fit(self, examples: Examples, rate: float, rng: np.random.Generator) -> dict[str, float]:
        """Learn from one batch, and return its mean losses."""

    def arrays(self) -> dict[str, Array]:
        """The optimiser's whole state, for a checkpoint."""

    def restore(self, arrays: Mapping[str, Array]) -> None: ...


class Network(Protocol):
    @property
    def device_name(self) -> str: ...

    def initialise(self, seed: int) -> None: ...

    def weights(self) -> Weights:
        """A copy of the weights."""

    def load_weights(self, arrays: Mapping[str, Array]) -> None:
        """Load the network's weights from `arrays`, which may hold other arrays too."""

    def evaluator(self, *, padded: bool) -> Evaluator:
        """An evaluator that follows the weights as they change. If `padded`, no estimate depends on its batch."""

    def fitter(self, objective: Objective, weight_decay: float) -> Fitter: ...

    def running(self) -> AbstractContextManager[None]:
        """Evaluate and learn inside this, so that results repeat and their CPU time is charged to the caller."""


class Architecture(ABC):
    """A kind of network at one size on one game. Making one refuses a game that it does not suit."""

    # The training keys whose defaults it changes, by the method's name. Those under "all" hold for every method.
    training_defaults: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    playing_defaults: ClassVar[Mapping[str, Mapping[str, Any]]] = {}  # The same for an agent's own keys.
    leaf_factors: ClassVar[Mapping[str, float]] = {}  # By method, where a leaf takes longer than `seconds` says.
    # The network that `auto` chooses in place of this one for a GPU, or for more than one hidden layer.
    deep_alternative: ClassVar[str | None] = None
    inherited_keys: ClassVar[tuple[str, ...]] = ()  # Training keys that fine-tuning cannot change.
    takes_own_loss = True  # Whether a learner may state its loss in Torch.
    worth_caching = True  # Whether an estimate costs much more than a look-up in a cache would.
    whole_batches = True  # Whether a small batch moves the weights as far as a full one, so that none should be small.

    def __init__(self, game: Game, width: int, depth: int, heads: Heads) -> None:
        self.game, self.width, self.depth, self.heads = game, width, depth, heads

    @property
    def own_classes(self) -> list[type]:
        """The user's classes that this network runs."""
        return []

    @classmethod
    def described_by(cls, keys: Mapping[str, Any]) -> "type[Architecture]":
        """The architecture for a spec's `class` and `options`, which only a user's own network has."""
        if keys:
            raise InputError("network.class and network.options are for network=python.")
        return cls

    @classmethod
    def defaults_for(cls, method: str) -> dict[str, Any]:
        return {**cls.training_defaults.get("all", {}), **cls.training_defaults.get(method, {})}

    @classmethod
    @abstractmethod
    def default_keys(cls, game: Game, method: str) -> dict[str, Any]:
        """The `width`, the `depth`, and any other keys of a spec that it is made with."""

    @property
    @abstractmethod
    def parameters(self) -> int:
        """The approximate number of parameters."""

    @property
    @abstractmethod
    def seconds(self) -> tuple[float, float]:
        """The approximate CPU time to search and value one leaf, and to learn from one example, on an AMD EPYC."""

    @property
    @abstractmethod
    def training_bytes(self) -> int:
        """The approximate memory that one position takes in a gradient step."""

    def device_kind(self, device: DeviceName) -> str:
        """Where the network would run: cpu or cuda."""
        return "cpu"

    def require_device(self, device: DeviceName) -> None:
        if device == "cuda":
            name = type(self).__name__.lower()
            raise InputError(f"The {name} network runs on the CPU. For device=cuda, choose network=mlp or another.")

    @abstractmethod
    def build(self, device: DeviceName = "cpu", *, symmetric: bool) -> Network:
        """A network with no weights drawn or loaded yet. If `symmetric`, it learns with the game's symmetries."""
