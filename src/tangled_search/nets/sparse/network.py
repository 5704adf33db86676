"""The sparse network: its sizes, costs and defaults, and its weights as they are trained and stored."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, cast

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.lanes import aligned_zeros
from tangled_search.core.compiled.shorts import SHORTS
from tangled_search.core.errors import InputError
from tangled_search.games.base import Game
from tangled_search.nets.adam import adam
from tangled_search.nets.bit_inputs import STAGES, BitArchitecture
from tangled_search.nets.network import DeviceName
from tangled_search.nets.objective import Examples, Heads, Objective
from tangled_search.nets.on_kernels import KernelFitter, KernelNetwork
from tangled_search.nets.parts import Parts
from tangled_search.nets.slopes import Losses, Slopes, Step
from tangled_search.nets.sparse.evaluator import Rounded, Sums, rounded
from tangled_search.nets.sparse.fitter import add_descents
from tangled_search.nets.sparse.layout import FIRST_MOVE, FIRST_STAGE_VALUE, FreshSums, Layout, Scratch, Weights
from tangled_search.search.leaves import InKernel

_WIDTH = 128
_PART_EXAMPLES = 512  # About a millisecond's work, which is worth handing to another thread.
_ROW_SPREAD, _STAGE_BIAS = 0.03, 0.25  # Most units start between their limits, where they can learn.


class Sparse(BitArchitecture):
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
        "reinforce": {
            "batch_size": 260,
            "entropy": 0.023,
            "learning_rate": 0.0026,
            "parallel_games": 910,
            "random_openings": 0.53,
        },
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
    worth_caching = False
    deep_alternative = "mlp"

    def __init__(self, game: Game, width: int, depth: int, heads: Heads, inputs: str) -> None:
        super().__init__(game, width, depth, heads)
        if depth != 1:
            raise InputError("The sparse network has one hidden layer. For another network.depth, choose network=mlp.")
        self.inputs = self.chosen_inputs(inputs, game.sparse_inputs())
        move_rows = int(self.inputs.move_rows.max()) + 1 if heads.policy else 0
        self.row_counts = STAGES + int(self.inputs.rows.max()) + 1, FIRST_MOVE + move_rows  # Hidden layer, outputs.

    @classmethod
    def default_keys(cls, game: Game, method: str) -> dict[str, Any]:
        return {"width": _WIDTH, "depth": 1, "inputs": list(game.sparse_inputs())[-1]}

    @property
    def parameters(self) -> int:
        return self.width * sum(self.row_counts)

    @property
    def seconds(self) -> tuple[float, float]:
        """About half of each cost grows with the width."""
        leaf, example = (1.5e-6, 2e-6) if self.heads.policy else (1.2e-6, 2.6e-6)
        return leaf * (1 + self.width / _WIDTH) / 2, example * (1 + self.width / _WIDTH) / 2

    def build(self, device: DeviceName = "cpu", *, symmetric: bool) -> "SparseNetwork":
        return SparseNetwork(self, symmetric=symmetric)


class SparseNetwork(KernelNetwork):
    def __init__(self, architecture: Sparse, *, symmetric: bool) -> None:
        inputs, width, heads = architecture.inputs, architecture.width, architecture.heads
        padded, maps = SHORTS * math.ceil(width / SHORTS), slice(None if symmetric else 1)
        self._layout = Layout(
            padded,
            inputs.staged_moves or architecture.game.max_length,
            heads.bounded_value,
            inputs.filled_words > 0,
            (padded * (STAGES + inputs.rows[maps].astype(np.int64))).astype(np.int32, order="C"),
            (FIRST_MOVE + inputs.move_rows[maps, :, : None if heads.policy else 0]).astype(np.int32, order="C"),
        )
        rows, outputs = (aligned_zeros(count * padded).reshape(count, padded) for count in architecture.row_counts)
        self._weights = Weights(rows.ravel(), outputs.ravel(), aligned_zeros(len(outputs)))
        self._searched: Rounded | Weights | None = None  # The weights that searches use, once one has asked.
        super().__init__(architecture, Weights(rows[:, :width], outputs[:, :width], self._weights.biases)._asdict())

    def initialise(self, seed: int) -> None:
        rng, (rows, outputs, biases) = np.random.default_rng(seed), self._stored.values()
        rows[:] = _ROW_SPREAD * rng.standard_normal(rows.shape, np.float32)
        outputs[:] = rng.standard_normal(outputs.shape, np.float32) / math.sqrt(outputs.shape[1])
        rows[:STAGES], outputs[FIRST_STAGE_VALUE:FIRST_MOVE], biases[:] = _STAGE_BIAS, 0, 0
        self._searched = None

    def load_weights(self, arrays: Mapping[str, Array]) -> None:
        super().load_weights(arrays)
        self._searched = None

    def in_kernel(self) -> InKernel:
        layout = self._layout
        self._searched = weights = self._searched or rounded(layout, self._weights) or self._weights
        if isinstance(weights, Rounded):
            return Sums.allocate(layout, weights)
        scratch = Scratch.allocate(layout, self._game.move_buffer())
        return cast(InKernel, FreshSums(layout, weights, scratch, np.zeros(1, np.int64)))

    def fitter(self, objective: Objective, weight_decay: float) -> KernelFitter:
        fitter, weights = super().fitter(objective, weight_decay), self._weights
        fitter.state = {name: np.zeros((2, len(part)), np.float32) for name, part in weights._asdict().items()}
        fitter.state["steps"] = np.zeros(1, np.int64)
        self._parts = Parts(sum(map(len, weights)), _PART_EXAMPLES, self._new_room)
        return fitter

    def _in_layers(self, numbers: Array) -> Weights:
        rows, outputs = len(self._weights.rows), len(self._weights.outputs)
        return Weights(numbers[:rows], numbers[rows : rows + outputs], numbers[rows + outputs :])

    def _new_room(self, descents: Array) -> tuple[Weights, Scratch, Slopes]:
        scratch = Scratch.allocate(self._layout, self._game.move_buffer())
        return self._in_layers(descents), scratch, Slopes.allocate(1 + self._game.max_branching)

    def descend(self, fitter: KernelFitter, examples: Examples, step: Step, rng: np.random.Generator) -> Losses:
        """One step of AdamW, with each example under a random symmetry."""
        count, state = len(examples.states), fitter.state
        maps = rng.integers(len(self._layout.starts), size=count)
        shared = self._game.rules, fitter.move_weights, self._layout, self._weights

        def learn(room: tuple[Weights, Scratch, Slopes], rows: slice) -> Losses:
            return add_descents(*shared, *room, examples.take(rows), maps[rows], step)

        summed, losses = self._parts.summed(count, learn)
        state["steps"] += 1
        for name, weights, descents in zip(Weights._fields, self._weights, self._in_layers(summed), strict=True):
            adam(weights, descents, state[name], int(state["steps"][0]), count, step.rate, step.decay)
        self._searched = None
        return losses
