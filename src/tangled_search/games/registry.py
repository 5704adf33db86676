"""Make a game from its spec, or from the definition that is stored with a run or a model."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from copy import copy
from dataclasses import replace
from typing import Any, Protocol, runtime_checkable

from tangled_search.core.errors import InputError
from tangled_search.core.registry import OWN, Registry
from tangled_search.core.specs import Spec, SpecLike, parse_spec
from tangled_search.core.storage.run_format import contents_digest
from tangled_search.core.user_code import is_own
from tangled_search.games.base import Game

GAMES = Registry[Game](
    "board or game",
    "games",
    {
        "spcg": "games.pcg.simple:Spcg",
        "pcg": "games.pcg.nested:Pcg",
        "hex": "games.grid.hex:Hex",
        "breakthrough": "games.grid.breakthrough:Breakthrough",
        "othello": "games.grid.othello:Othello",
        "clobber": "games.grid.clobber:Clobber",
        "amazons": "games.grid.amazons:Amazons",
        "surakarta": "games.grid.surakarta:Surakarta",
        "havannah": "games.grid.havannah:Havannah",
        "openspiel": "games.openspiel:OpenSpielGame",
        OWN: "games.own:OwnGame",
    },
)


@runtime_checkable
class NetworkxGraph(Protocol):
    """Enough to recognise a networkx graph without the cost of importing networkx."""

    name: str

    def number_of_nodes(self) -> int: ...


class GameFamily(ABC):
    """Games whose specs start with the name of a board or a file. It is imported only for a name not in `GAMES`."""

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

    @abstractmethod
    def describe(self) -> Iterable[Any]:
        """Its games as `list` prints them, in the parts of a result's description."""

    def registries(self) -> dict[str, Registry[Any]]:
        """Any registries of its own, by their sections in `list`."""
        return {}


FAMILIES = Registry[GameFamily]("family of games", "families", {})


def parse_game(spec: SpecLike | type) -> Spec:
    if not isinstance(spec, type):
        with suppress(InputError):  # No family is imported for a game of the registry.
            return parse_spec(spec, "game", GAMES)
    return GAMES.parse(spec, [name for family in FAMILIES.values() for name in family().names()], allow_files=True)


def make_game(spec: SpecLike | Game | type[Game] | NetworkxGraph) -> Game:
    """The game for a spec such as `hex:size=7`, `petersen:epsilon=0.05` or `wheel.txt:red=0`, or on a graph."""
    if isinstance(spec, Game):
        if spec.own_code or not is_own(type(spec)):
            return spec
        game = copy(spec)
        game.own_code = {"game_source": contents_digest(type(spec), given=[spec])}
        return game
    return _make(spec if isinstance(spec, NetworkxGraph) else parse_game(spec))


def rebuild_game(definition: Mapping[str, Any] | None, label: str) -> Game:
    """The game that a stored file describes. If the file has no definition, the label is read as a spec."""
    if definition is not None and definition["name"] != OWN:
        name = definition["name"]
        return (GAMES[name] if name in GAMES else FAMILIES[name]()).from_definition(upgrade(definition), label)
    try:
        parsed = replace(parse_game(definition or label), text=label)
        if parsed.name == OWN:
            remedy = "name it yourself, with --game or game="
            GAMES.require_consent(str(parsed.options.get("class")), "It", remedy)
        return _make(parsed)
    except InputError as error:
        raise InputError(f"The game {label} cannot be made from its records alone. {error}") from None


def upgrade(definition: Mapping[str, Any]) -> Mapping[str, Any]:
    """A stored definition in today's form."""
    if definition["name"] == "openspiel":  # With no `first_player`, results are player 0's, whoever moved first.
        return {"first_player": 0, **definition}
    return definition


def _make(source: Spec | NetworkxGraph) -> Game:
    if isinstance(source, Spec) and source.name in GAMES:
        return GAMES[source.name].from_spec(source)
    for family in FAMILIES.values():
        if (game := family().make(source)) is not None:
            return game
    raise InputError(f"No game is played on {source.name}.")
