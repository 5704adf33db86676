"""The sizes, costs and defaults of the pattern network."""

from collections.abc import Mapping
from typing import Any, ClassVar

from tangled_search.core.compiled.lanes import LANES
from tangled_search.core.errors import InputError
from tangled_search.games.base import Game
from tangled_search.nets.network import Architecture, DeviceName
from tangled_search.nets.objective import Heads
from tangled_search.tangled.game.game import MAX_SMALL_EDGES, Tangled
from tangled_search.tangled.nets.pattern_kernels import PATTERNS
from tangled_search.tangled.nets.pattern_network import PatternNetwork

_WIDTH, _EDGES = 64, 4
_EDGES_BY_METHOD = {"descent": 5}  # Descent's trees give it enough examples to fill larger tables.


class Patterns(Architecture):
    """Look-up tables over sets of edges, on kernels, for small Tangled boards with fixed owners."""

    training_defaults: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "all": {"learning_rate": 0.5, "weight_decay": 0.0, "batch_size": 2048, "parallel_games": 512},
        "alphazero": {"budget": 32, "replay": 50_000, "reuse": 4.0, "exploration": 0.7, "noise_weight": 0.4},
        "descent": {"heuristic": "classic"},
        "exit": {"budget": 40, "reuse": 8.0, "search_value_weight": 0.9},
        "reinforce": {"parallel_games": 2048, "learning_rate": 0.8},
    }
    inherited_keys = ("symmetries",)  # The rows are learned for one symmetric image of each position.
    worth_caching = whole_batches = takes_own_loss = False

    def __init__(self, game: Game, width: int, depth: int, heads: Heads) -> None:
        super().__init__(game, width, depth, heads)
        refusal = (
            f"network=patterns needs a Tangled board with fixed owners and at most {MAX_SMALL_EDGES} edges, "
            f"which {game.label} does not have."
        )
        if len(Tangled.of(game, refusal).board.edges) > MAX_SMALL_EDGES:
            raise InputError(refusal)
        if width % LANES or depth > game.max_length:
            raise InputError(
                f"The patterns network needs a network.width that is a multiple of {LANES}, and a network.depth of "
                f"at most the {game.max_length} edges of {game.label}. For dense layers, choose network=mlp."
            )

    @classmethod
    def default_keys(cls, game: Game, method: str) -> dict[str, Any]:
        return {"width": _WIDTH, "depth": min(_EDGES_BY_METHOD.get(method, _EDGES), game.max_length)}

    @property
    def parameters(self) -> int:
        return self.width * PATTERNS * 4**self.depth

    @property
    def seconds(self) -> tuple[float, float]:
        """About half of each cost grows with the width."""
        leaf, example = (1.0e-6, 0.85e-6) if self.heads.policy else (0.6e-6, 0.45e-6)
        return leaf * (1 + self.width / _WIDTH) / 2, example * (1 + self.width / _WIDTH) / 2

    @property
    def training_bytes(self) -> int:
        return 16 + 4 * (PATTERNS + self.game.action_count)

    def build(self, device: DeviceName = "cpu", *, symmetric: bool) -> PatternNetwork:
        return PatternNetwork(self.game, self.width, self.depth, self.heads, symmetric=symmetric)
