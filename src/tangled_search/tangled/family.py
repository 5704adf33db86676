"""Tangled games from specs, graphs and stored definitions, as the registry of games asks for them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from tangled_search.core.errors import InputError
from tangled_search.core.progress import notice
from tangled_search.core.registry import Registry
from tangled_search.core.specs import Settings, Spec
from tangled_search.core.storage.files import user_path
from tangled_search.games.registry import GameFamily, NetworkxGraph
from tangled_search.results.description import Description, Note, Section
from tangled_search.tangled.adjudicators.registry import ADJUDICATORS, default_judge
from tangled_search.tangled.game.board import Board, named_boards
from tangled_search.tangled.game.files.graph_files import FormatName, read_graph
from tangled_search.tangled.game.game import MAX_ANNEAL_NS, AnyTangled, FreeTangled, Tangled
from tangled_search.tangled.game.graphs import UserGraph, describe, from_networkx, furthest_pair, make_board
from tangled_search.tangled.game.notation import SEATS

_Vertex = Annotated[str, BeforeValidator(str)]


class TangledSettings(Settings):
    epsilon: float | None = Field(None, ge=0, le=2048)
    """A score no further than this from 0 is a draw. Default: the board's."""
    anneal_ns: float | None = Field(None, gt=0, le=MAX_ANNEAL_NS)
    """Length of a quantum anneal, in nanoseconds. Default: the board's."""
    red: _Vertex | None = None
    """Red's vertex, by name, or by index as #3. Default: the board's."""
    blue: _Vertex | None = None
    """Blue's vertex, by name, or by index as #3. Default: the board's."""
    vertices: Literal["fixed", "free"] = "fixed"
    """With `free`, nobody owns a vertex at first, and each player spends one move on claiming one."""
    format: FormatName | None = None
    """The format of a board's file. Default: decided by its extension, then its first lines, or else an edge list."""


class TangledFamily(GameFamily):
    def names(self) -> dict[str, Board]:
        """The built-in boards, by name and by snowdrop number."""
        boards = named_boards()
        return boards | {str(board.snowdrop_id): board for board in boards.values() if board.snowdrop_id is not None}

    def make(self, source: Spec | NetworkxGraph) -> AnyTangled:
        """A spec's name is a built-in board's, or a graph file's path. A graph's attributes may give keys of a spec."""
        if not isinstance(source, Spec):
            label = str(source.name or "the networkx graph")
            return _from_graph(from_networkx(source, label), Spec(label, {}, label))
        file_format = source.settings(TangledSettings).format
        if (board := self.names().get(source.name)) is not None:
            if file_format is not None:
                raise InputError(f"In {source.text!r}, format is for a file. If you mean one, write ./{source.name}.")
            return _configure(board, source, has_owners=True)
        graph, title = read_graph(user_path(source.name), file_format)
        game = _from_graph(graph, source)
        notice(f"Read {graph.source} as {title}: {describe(game.board, with_owners=game.fixed_owners)}.")
        return game

    def from_definition(self, definition: Mapping[str, Any], label: str) -> AnyTangled:
        fields = dict(definition["board"])
        fields["edges"] = tuple(map(tuple, fields["edges"]))
        fields["names"] = None if fields["names"] is None else tuple(fields["names"])
        return (FreeTangled if definition["free"] else Tangled)(Board(**fields), label)

    def listing(self) -> dict[str, dict[str, Any]]:
        return {name: _entry(board) for name, board in named_boards().items()}

    def describe(self) -> Description:
        yield Section([_board_row(name, entry["board"]) for name, entry in self.listing().items()], left=["judge"])
        yield Note("Red and blue are the players' vertices, ε is the draw margin, and ns is the anneal's time.")

    def registries(self) -> dict[str, Registry[Any]]:
        return {"adjudicators": ADJUDICATORS}


def _entry(board: Board) -> dict[str, Any]:
    described = {"epsilon": board.epsilon, "anneal_ns": board.anneal_ns, "snowdrop_id": board.snowdrop_id}
    return {
        "summary": f"Tangled on {board.vertices} vertices and {len(board.edges)} edges.",
        "board": {**board.identity, **described, "judge": default_judge(board)},
        "keys": TangledSettings,
    }


def _board_row(name: str, board: dict[str, Any]) -> dict[str, object]:
    row = {"Tangled board": name, "snowdrop": board["snowdrop_id"], "vertices": board["vertices"]}
    row |= {"edges": len(board["edges"]), "red": board["red"], "blue": board["blue"]}
    return row | {"ε": f"{board['epsilon']:g}", "ns": f"{board['anneal_ns']:g}", "judge": board["judge"]}


def _from_graph(graph: UserGraph, spec: Spec) -> AnyTangled:
    """A key in the spec overrides the same key among the graph's attributes."""
    board, own = make_board(graph), dict(graph.settings)
    for seat in SEATS:
        if (own | spec.options).get("vertices") == "free":
            own.pop(seat, None)
        elif own.get(seat) in board.vertex_names:  # Here even a name such as "#3" is a name.
            own[seat] = f"#{board.vertex_names.index(own[seat])}"
    return _configure(board, replace(spec, options=own | spec.options), has_owners=False)


def _configure(board: Board, spec: Spec, *, has_owners: bool) -> AnyTangled:
    settings = spec.settings(TangledSettings)
    board = replace(board, **settings.model_dump(include={"epsilon", "anneal_ns"}, exclude_none=True))
    red, blue = (None if name is None else board.find_vertex(name) for name in (settings.red, settings.blue))
    if settings.vertices == "free":
        if (red, blue) != (None, None):
            raise InputError(f"In {spec.text!r}, the players claim their own vertices, so red and blue cannot be set.")
        return FreeTangled(board, spec.text)
    if has_owners:
        red, blue = board.red if red is None else red, board.blue if blue is None else blue
    elif blue is None:
        red, blue = furthest_pair(board, red)
    elif red is None:
        blue, red = furthest_pair(board, blue)
    if red == blue:
        raise InputError(
            f"In {spec.text!r}, red and blue both own vertex {board.vertex_labels[red]}. They need different ones."
        )
    return Tangled(replace(board, red=red, blue=blue), spec.text)
