"""Games whose specs start with the name of a board or a file, and not with the name of a class."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from typing import Any, Protocol, runtime_checkable

from tangled_search.core.registry import Registry
from tangled_search.core.specs import Spec
from tangled_search.games.base import Game


@runtime_checkable
class NetworkxGraph(Protocol):
    """Enough to recognise a networkx graph without the cost of importing networkx."""

    name: str

    def number_of_nodes(self) -> int: ...


class GameFamily(ABC):
    """It is imported only for a spec that names no game of the registry."""

    @abstractmethod
    def names(self) -> Collection[str]: ...

    @abstractmethod
    def make(self, source: Spec | NetworkxGraph) -> Game | None:
        """The game on a named board, a file or a graph, or None if this family has none."""

    @abstractmethod
    def from_definition(self, definition: Mapping[str, Any], label: str) -> Game: ...

    @abstractmethod
    def listing(self) -> dict[str, dict[str, Any]]:
        """The entries of its games in `list`, by name. Each has a `summary`, and `keys` as a settings class."""

    def registries(self) -> dict[str, Registry[Any]]:
        """Any registries of its own, by their sections in `list`."""
        return {}


FAMILIES = Registry[GameFamily]("family of games", "families", {})
