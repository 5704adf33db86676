"""The description of a network. It is apart from the networks so that specs can be checked without loading Torch."""

from typing import Any, Literal, TypeAlias

from pydantic import Field, model_validator

from tangled_search.core.errors import InputError
from tangled_search.core.specs import Settings
from tangled_search.games.base import Game

DeviceName: TypeAlias = Literal["auto", "cpu", "cuda"]

MAX_PARAMETERS = 20_000_000
TOWER_HEAD_UNITS = (64, 128)
CONV_VALUE_PLANES, CONV_VALUE_UNITS = 4, 64

_DEFAULT_SIZES = {
    "tower": {"width": 32, "depth": 5},
    "conv": {"width": 32, "depth": 4},
    "graph": {"width": 16, "depth": 5},
}
# A graph network's small layers are bound by memory. Each number in one takes as long as this many multiplications.
_GRAPH_NUMBER_COST = 200


class NetworkSettings(Settings):
    name: Literal["mlp", "tower", "conv", "graph"] = "mlp"
    """A perceptron, Rose's residual tower, convolutions over a rectangular board, or messages along a graph's edges."""
    width: int = Field(128, ge=1, le=4096)
    """Units in each hidden layer, or channels: 32 for tower and conv, and 16 for graph."""
    depth: int = Field(3, ge=1, le=64)
    """Hidden layers: 4 for conv. For tower, residual blocks: 5. For graph, rounds of messages: 5."""

    @model_validator(mode="before")
    @classmethod
    def _fill_sizes(cls, options: Any) -> Any:
        options = {"name": options} if isinstance(options, str) else options
        return _DEFAULT_SIZES.get(str(options.get("name")), {}) | options if isinstance(options, dict) else options

    def size(self, game: Game) -> tuple[int, int]:
        """About how many parameters it has on `game`, and how many multiplications it makes for one position."""
        width, depth, features = self.width, self.depth, game.feature_count
        if self.name == "mlp":
            parameters = width * (features + (depth - 1) * width + game.action_count)
            return parameters, parameters
        if self.name == "tower":
            shared, dense = 6 * depth * width**2, 2 * features * width * TOWER_HEAD_UNITS[0]
            return shared + dense, shared * features + dense
        if self.name == "graph":
            if game.graph is None:
                raise InputError(f"network=graph needs a Tangled board, which {game.label} does not have.")
            shared, vertices = (2 * depth + 1) * width**2, game.graph.vertices
            numbers = width * (depth * vertices + len(game.graph.edges))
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
        if self.name == "mlp":
            numbers = self.width * (self.depth + 2)
        elif self.name == "tower":
            numbers = game.feature_count * self.width * (4 * self.depth + 5)
        elif self.name == "graph" and game.graph is not None:
            numbers = self.width * (game.graph.vertices * (3 * self.depth + 6) + 8 * len(game.graph.edges))
        else:
            numbers = (game.grid.rows * game.grid.columns if game.grid else 0) * self.width * (self.depth + 4)
        # The input and the policy each pass through several arrays, among them the int64 indices of a symmetry.
        return 4 * numbers + 24 * game.feature_count + 40 * game.action_count

    def require_fit(self, game: Game) -> None:
        if (parameters := self.size(game)[0]) > MAX_PARAMETERS:
            raise InputError(
                f"This network would have about {parameters:,} parameters on {game.label}, "
                f"and the limit is {MAX_PARAMETERS:,}. Use a smaller network.width or network.depth."
            )


class Heads(Settings):
    """What a network predicts, which its learner decides."""

    policy: bool
    bounded_value: bool  # The value passes through tanh. Targets that can leave [-1, 1] need a linear output.
