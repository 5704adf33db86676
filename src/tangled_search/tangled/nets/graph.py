"""The sizes, costs and defaults of the network that passes messages along a board's edges."""

from collections.abc import Mapping
from typing import Any, ClassVar

from tangled_search.nets.on_torch.architectures import TorchArchitecture
from tangled_search.tangled.game.game import AnyTangled

# The small layers are limited by memory traffic. Each activation takes as long as this many multiplications.
_NUMBER_COST = 80


class Graph(TorchArchitecture):
    """Messages along the edges of a Tangled board of any size."""

    sizes = (16, 5)
    layers = "tangled_search.tangled.nets.graph_layers:MessagePassing"
    training_defaults: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "alphazero": {
            "search": "gumbel",  # With far more moves than leaves, visit counts make a poor target.
            "budget": 16,
            "value_scale": 0.3,
            "search_value_weight": 0.3,
            "batch_size": 128,
            "replay": 50_000,
            "reuse": 2.0,
            "parallel_games": 128,
        },
        "descent": {"batch_size": 128, "replay": 50_000, "parallel_games": 4},  # One game gives thousands of examples.
        "exit": {"batch_size": 128, "budget": 32, "reuse": 8.0, "parallel_games": 256},
    }

    @property
    def counts(self) -> tuple[int, int, int]:
        refusal = f"network=graph needs a Tangled board, which {self.game.label} does not have."
        board, width, depth = AnyTangled.of(self.game, refusal).board, self.width, self.depth
        vertices, edges, shared = board.vertices, len(board.edges), (2 * depth + 1) * width**2
        multiplications = shared * vertices + _NUMBER_COST * width * (depth * vertices + edges)
        return shared + 200 * width, multiplications, width * (vertices * (3 * depth + 6) + 8 * edges)
