"""Fine-tuning: a training that starts from the weights of a parent, and so must have the same kind of network."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from tangled_search.agents.choices import Parent
from tangled_search.core.errors import InputError
from tangled_search.core.specs import Spec
from tangled_search.core.storage.files import user_path
from tangled_search.core.storage.run_folder import first_difference
from tangled_search.games.base import Game
from tangled_search.learning.settings import TrainSettings
from tangled_search.nets.model_file import Model
from tangled_search.nets.settings import NetworkSettings


class ParentFile:
    """A trained model as a `Parent`. It may have had another ε."""

    def __init__(self, label: str, path: Path, game: Game) -> None:
        self.label = label
        self._model = Model.load(user_path(path), None, game, may_differ=["epsilon"])
        self.as_parent = {"from": self._model.checksum}
        self.shape = self._model.card.settings | {"heads": self._model.card.heads}

    def model(self) -> Model:
        return self._model


def inherited_keys(parent: Parent, given: TrainSettings, shaping_keys: Collection[str]) -> dict[str, Any]:
    """The training keys that carry over from the parent, where the spec does not say otherwise.

    `shaping_keys` are those that shape the network or say what its values mean.
    """
    shape = parent.shape
    network = Spec("network", shape["network"]).settings(NetworkSettings)
    network.require_consent(given.network, "The model to start from")
    keys = {key: shape[key] for key in shaping_keys if key in shape and key not in given.model_fields_set}
    for key in network.kind().inherited_keys:
        if key in given.model_fields_set and getattr(given, key) != shape[key]:
            raise InputError(f"train.{key} cannot differ from that of the {network.name} model to start from.")
        keys[key] = shape[key]
    return keys | {"network": shape["network"] | given.network.given()}


def shape_of(training: TrainSettings) -> Mapping[str, Any]:
    return training.stored() | {"heads": training.heads._asdict()}


def require_same_network(parent: Parent, training: TrainSettings) -> None:
    had, wanted = ({key: shape[key] for key in ("network", "heads")} for shape in (parent.shape, shape_of(training)))
    if difference := first_difference(had, wanted):
        raise InputError(f"The model to start from has another kind of network: {difference}.")
