"""What every agent that can search with a trained network shares."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from tangled_search.agents.base import ModelOrigin, ModelSource, SettingsT
from tangled_search.agents.searching import SearchingAgent
from tangled_search.nets.model_file import Model
from tangled_search.nets.network import Network
from tangled_search.search.leaves import Evaluator


class ModelAgent(SearchingAgent[SettingsT]):
    evaluator: Evaluator  # Known once the agent has its network.
    _network: Network | None = None
    _model: Model | None = None
    _source: ModelSource | None = None

    @property
    def identity(self) -> dict[str, Any]:
        """The weights' checksum stands for the model's path and device, so that a model can be moved."""
        identity = {key: value for key, value in super().identity.items() if key not in ("model", "device")}
        return identity | ({"weights": self._model.checksum} if self._model else {})

    @property
    def model_source(self) -> ModelSource | None:
        return self._source

    def running(self) -> AbstractContextManager[None]:
        return nullcontext() if self._network is None else self._network.running()

    def _use_model(self, model: Model, network: Network, origin: ModelOrigin, path: Path) -> None:
        """Play with `network`, which holds the weights of `model`."""
        self._model, self._source = model, ModelSource.of(model, origin, path)
        self._use_network(network)

    def _use_network(self, network: Network) -> None:
        # Only trees that share a batch need padding. A search of one tree would spend most of its time on it.
        self.evaluator = network.evaluator(padded=self.repeatable and not self.choices.lone_game)
        self._network = network
