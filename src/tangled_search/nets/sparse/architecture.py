"""The sizes, costs and defaults of the sparse network."""

from collections.abc import Mapping
from typing import Any, ClassVar

from tangled_search.core.errors import InputError
from tangled_search.games.base import Game
from tangled_search.nets.network import Architecture, DeviceName
from tangled_search.nets.objective import Heads
from tangled_search.nets.sparse.network import SparseNetwork, count_rows

_WIDTH = 128


class Sparse(Architecture):
    """One hidden layer over bits that the game gives, called inside the search's kernel. For any game."""

    training_defaults: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "all": {"batch_size": 256, "learning_rate": 0.003, "random_openings": 0.4},
        "alphazero": {
            "budget": 100,
            "exploration": 0.7,
            "sampled_plies": 8,
            "search_value_weight": 0.6,
            "replay": 20_000,
            "parallel_games": 32,
        },
        "descent": {"learning_rate": 0.001, "replay": 30_000, "parallel_games": 8},
        "exit": {
            "batch_size": 128,
            "search_value_weight": 0.75,
            "replay": 20_000,
            "reuse": 16.0,
            "policy_weight": 6.0,
            "value_weight": 3.0,
            "parallel_games": 256,
        },
    }
    playing_defaults: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "alphazero": {"exploration": 0.35},
        "exit": {"policy_weight": 10.0, "value_weight": 4.0},
    }
    # This network is so fast that playouts, and moves that are drawn in Python, are most of the cost.
    leaf_factors: ClassVar[Mapping[str, float]] = {"exit": 3.0, "reinforce": 2.5}
    worth_caching = takes_own_loss = False
    deep_alternative = "mlp"

    def __init__(self, game: Game, width: int, depth: int, heads: Heads, inputs: str) -> None:
        super().__init__(game, width, depth, heads)
        if depth != 1:
            raise InputError("The sparse network has one hidden layer. For another network.depth, choose network=mlp.")
        if inputs not in (offered := game.sparse_inputs()):
            raise InputError(f"{game.label} has no network.inputs={inputs}. It has: {', '.join(offered)}.")
        self._inputs = offered[inputs]

    @classmethod
    def default_keys(cls, game: Game, method: str) -> dict[str, Any]:
        return {"width": _WIDTH, "depth": 1, "inputs": list(game.sparse_inputs())[-1]}

    @property
    def parameters(self) -> int:
        return self.width * sum(count_rows(self._inputs, self.heads))

    @property
    def seconds(self) -> tuple[float, float]:
        """About half of each cost grows with the width."""
        leaf, example = (1.5e-6, 2e-6) if self.heads.policy else (1.2e-6, 2.6e-6)
        return leaf * (1 + self.width / _WIDTH) / 2, example * (1 + self.width / _WIDTH) / 2

    @property
    def training_bytes(self) -> int:
        return 16 + self.game.start().nbytes + 4 * self.game.action_count

    def build(self, device: DeviceName = "cpu", *, symmetric: bool) -> SparseNetwork:
        return SparseNetwork(self.game, self._inputs, self.width, self.heads, symmetric=symmetric)
