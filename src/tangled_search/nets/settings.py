"""The description of a network. It is apart from the networks so that specs can be checked without loading Torch."""

from typing import Any, Literal, TypeAlias

from pydantic import Field, model_validator

from tangled_search.core.compiled.lanes import LANES
from tangled_search.core.errors import InputError
from tangled_search.core.specs import Settings
from tangled_search.games.base import Game

DeviceName: TypeAlias = Literal["auto", "cpu", "cuda"]

MAX_PARAMETERS = 20_000_000
TOWER_HEAD_UNITS = (64, 128)
CONV_VALUE_PLANES, CONV_VALUE_UNITS = 4, 64

EDGE_MOVES = 3  # In a game with a coupling graph, move 3e + c gives edge e its colour c.
PATTERNS, PATTERN_EDGES = 16, 4
MAX_PATTERN_BOARD_EDGES = 16

# Width and depth.
_DEFAULT_SIZES = {"patterns": (64, PATTERN_EDGES), "tower": (32, 5), "conv": (32, 4), "graph": (16, 5)}
# A graph network's small layers are bound by memory. Each number in one takes as long as this many multiplications.
_GRAPH_NUMBER_COST = 80


class NetworkSettings(Settings):
    name: Literal["auto", "patterns", "graph", "mlp", "tower", "conv"] = "auto"
    """With auto: graph on Tangled boards of over 16 edges, patterns on smaller ones with fixed owners, or else mlp."""
    width: int = Field(128, ge=1, le=4096)
    """Units in each hidden layer, or channels: 64 for patterns, 32 for tower and conv, and 16 for graph."""
    depth: int = Field(3, ge=1, le=64)
    """Hidden layers: 4 for conv. Tower's blocks and graph's rounds: 5. Edges in a pattern: 4, or 5 for descent."""

    @model_validator(mode="before")
    @classmethod
    def _name_alone(cls, options: Any) -> Any:
        return {"name": options} if isinstance(options, str) else options

    def for_game(self, game: Game, pattern_edges: int = PATTERN_EDGES) -> "NetworkSettings":
        """With `auto` resolved, and the sizes that were not given set to that network's defaults."""
        name = self.name
        if name == "auto":
            large = game.coupling_graph is not None and len(game.coupling_graph.edges) > MAX_PATTERN_BOARD_EDGES
            name = "graph" if large else "patterns" if _suits_patterns(game) else "mlp"
        width, depth = _DEFAULT_SIZES.get(name, (self.width, self.depth))
        if name == "patterns":
            depth = min(pattern_edges, game.max_length)
        return NetworkSettings.model_validate({"name": name, "width": width, "depth": depth} | self.given())

    def given(self) -> dict[str, Any]:
        """The keys that were chosen, and not left to the game."""
        return {key: value for key, value in self.model_dump(exclude_unset=True).items() if value != "auto"}

    def size(self, game: Game) -> tuple[int, int]:
        """About how many parameters it has on `game`, and how many multiplications it makes for one position."""
        width, depth, features = self.width, self.depth, game.feature_count
        if self.name == "patterns":
            self._require_patterns_fit(game)
            return width * PATTERNS * 4**depth, width * PATTERNS
        if self.name == "mlp":
            parameters = width * (features + (depth - 1) * width + game.action_count)
            return parameters, parameters
        if self.name == "tower":
            shared, dense = 6 * depth * width**2, 2 * features * width * TOWER_HEAD_UNITS[0]
            return shared + dense, shared * features + dense
        if self.name == "graph":
            if game.coupling_graph is None:
                raise InputError(f"network=graph needs a Tangled board, which {game.label} does not have.")
            shared, vertices = (2 * depth + 1) * width**2, game.coupling_graph.vertices
            numbers = width * (depth * vertices + len(game.coupling_graph.edges))
            return shared + 200 * width, shared * vertices + _GRAPH_NUMBER_COST * numbers
        if game.grid is None:
            raise InputError(f"network=conv needs a rectangular board, which {game.label} does not have.")
        cells = game.grid.rows * game.grid.columns
        shared, dense = (
            9 * width * (game.grid.planes + (depth - 1) * width),
            CONV_VALUE_PLANES * cells * CONV_VALUE_UNITS,
        )
        return shared + dense, shared * cells + dense

    def training_bytes(self, game: Game) -> int:
        """About the memory that one position takes in a gradient step, which keeps every layer's output."""
        if self.name == "patterns":
            return 16 + 4 * (PATTERNS + game.action_count)
        if self.name == "mlp":
            numbers = self.width * (self.depth + 2)
        elif self.name == "tower":
            numbers = game.feature_count * self.width * (4 * self.depth + 5)
        elif self.name == "graph" and game.coupling_graph is not None:
            numbers = self.width * (
                game.coupling_graph.vertices * (3 * self.depth + 6) + 8 * len(game.coupling_graph.edges)
            )
        else:
            numbers = (game.grid.rows * game.grid.columns if game.grid else 0) * self.width * (self.depth + 4)
        # The input and the policy each pass through several arrays, among them the int64 indices of a symmetry.
        return 4 * numbers + 24 * game.feature_count + 40 * game.action_count

    def require_fit(self, game: Game, device: DeviceName) -> None:
        if self.name == "patterns" and device == "cuda":
            raise InputError("The patterns network runs on the CPU. For device=cuda, choose network=mlp or another.")
        if (parameters := self.size(game)[0]) > MAX_PARAMETERS:
            raise InputError(
                f"This network would have about {parameters:,} parameters on {game.label}, "
                f"and the limit is {MAX_PARAMETERS:,}. Use a smaller network.width or network.depth."
            )

    def _require_patterns_fit(self, game: Game) -> None:
        if not _suits_patterns(game):
            raise InputError(
                f"network=patterns needs a Tangled board with fixed owners and at most {MAX_PATTERN_BOARD_EDGES} "
                f"edges, which {game.label} does not have."
            )
        if self.width % LANES or self.depth > game.max_length:
            raise InputError(
                f"The patterns network needs a network.width that is a multiple of {LANES}, and a network.depth of "
                f"at most the {game.max_length} edges of {game.label}. For dense layers, choose network=mlp."
            )


def _suits_patterns(game: Game) -> bool:
    return (
        game.coupling_graph is not None
        and game.coupling_graph.owners is not None
        and game.max_length <= MAX_PATTERN_BOARD_EDGES
    )


class Heads(Settings):
    """What a network predicts, which its learner decides."""

    policy: bool
    bounded_value: bool  # The value passes through tanh. Targets that can leave [-1, 1] need a linear output.
