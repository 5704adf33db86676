"""A run folder's own copy of each model, so that the run goes on whatever happens to the cache or the original."""

import filecmp
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from tangled_search.agents.base import Agent
from tangled_search.agents.learned import LearnedAgent, has_training, parent_agent
from tangled_search.core.errors import InputError
from tangled_search.core.storage.documents import read_record
from tangled_search.core.storage.eviction import MANIFEST
from tangled_search.core.storage.files import user_path, write_atomically
from tangled_search.core.storage.run_folder import SPENDING_FOLDER, recorded_agents
from tangled_search.core.storage.run_format import stored_names
from tangled_search.nets.model_file import model_path, read_model

MODELS_FOLDER = "models"


class RunModels:
    """A copy is named by how the run asks for it: by the identity of its training, or by the path that was given."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def find(self, path: Path) -> Path:
        """The run's copy if the model that was given as `path` is gone, and otherwise `path`."""
        with suppress(InputError):
            if model_path(user_path(path)).exists():
                return path
        return copy if (copy := self._copy(str(path))).exists() else path

    def trained(self, agent: LearnedAgent[Any]) -> Path | None:
        """The model that the run has used for the agent's training, unless the cache still has the same one."""
        copy, cached = self._copy(agent.training_identity), agent.cached_model.path
        used = copy if copy.exists() else self._left_in_cache.get(stored_names(agent.training_identity)[-1])
        if used is None or (cached.exists() and filecmp.cmp(used, cached, shallow=False)):
            return None
        return used

    def spending_of(self, agent: LearnedAgent[Any]) -> Path:
        """Where the run keeps what the agent's training has spent, since the training itself is only in the cache."""
        return self._folder / SPENDING_FOLDER / stored_names(agent.training_identity)[0]

    def keep(self, agents: Iterable[Agent[Any]]) -> None:
        """Copy the models that these agents and their parents have loaded."""
        for agent in agents:
            if agent.model_source is not None:
                path = Path(agent.model_source.path)
                self.keep_file(path, agent.training_identity if has_training(agent) else None)
            if (parent := parent_agent(agent)) is not None:
                self.keep([parent])

    def keep_file(self, path: Path, training_identity: dict[str, Any] | None = None) -> None:
        copy, source = self._copy(training_identity or str(path)), model_path(user_path(path))
        if not copy.exists() and source.parent != copy.parent:
            write_atomically(copy, source.read_bytes())

    def _copy(self, asked_as: object) -> Path:
        return self._folder / MODELS_FOLDER / f"{stored_names(asked_as)[0]}.safetensors"

    @cached_property
    def _left_in_cache(self) -> dict[str, Path]:
        """The upgrade of a folder that has no copies, and only names its models' places in the cache."""
        places, found = set(), {}
        for _, agent in recorded_agents(self._folder):
            with suppress(LookupError, TypeError):  # It has no model.
                places.add((Path(agent["model"]["path"]), agent["settings"]["weights"]))
        for place, checksum in places:
            with suppress(OSError, ValueError, LookupError, TypeError, InputError):  # It has left the cache.
                key = read_record(place.with_name(MANIFEST))["key"]
                if read_model(place).checksum == checksum:
                    identity = {name: key[name] for name in key if name not in ("code", "device")}
                    found[stored_names(identity)[-1]] = place
        return found


def needs_training(agent: Agent[Any], models: RunModels | None) -> bool:
    """Whether neither the agent, the cache nor the run has its model."""
    if not has_training(agent) or agent.model_source is not None or agent.cached_model.exists:
        return False
    return models is None or models.trained(agent) is None
