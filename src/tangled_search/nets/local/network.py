"""The local network: its sizes, costs and defaults, and its weights as they are trained and stored."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.lanes import LANES, aligned_zeros
from tangled_search.core.errors import InputError
from tangled_search.games.base import Game
from tangled_search.games.grid.grid_game import GridGame
from tangled_search.nets.bit_inputs import BitArchitecture
from tangled_search.nets.local.evaluator import Boards
from tangled_search.nets.local.forward import Rounded
from tangled_search.nets.local.gradient import Network, Room, add_descents
from tangled_search.nets.local.layout import HIDDEN, Layout, Weights, lay_out, weight_sizes
from tangled_search.nets.local.optimiser import Optimiser
from tangled_search.nets.local.remembering import Remembering
from tangled_search.nets.network import DeviceName
from tangled_search.nets.objective import Examples, Heads, Objective
from tangled_search.nets.on_kernels import KernelFitter, KernelNetwork
from tangled_search.nets.parts import Parts
from tangled_search.nets.slopes import Losses, Step
from tangled_search.search.leaves import InKernel

MAX_WIDTH = 256
_PART_EXAMPLES = 32  # About a millisecond's work, which is worth handing to another thread.


class Local(BitArchitecture):
    """Small convolutions that all cells share, updated move by move inside the search's kernel. For board games."""

    training_defaults: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "all": {"batch_size": 128, "learning_rate": 0.025, "random_openings": 0.3},
        "alphazero": {
            "budget": 80,
            "exploration": 0.7,
            "sampled_plies": 8,
            "search_value_weight": 0.9,
            "lookahead": 12.0,
            "resign": 0.85,
            "replay": 60_000,
            "window": 0.15,
            "reuse": 4.0,
            "parallel_games": 16,
        },
        "descent": {"learning_rate": 0.015, "window": 0.3, "parallel_games": 2},
        "reinforce": {"learning_rate": 0.01, "entropy": 0.023, "parallel_games": 32},
        "exit": {
            "search_value_weight": 0.75,
            "window": 0.3,
            "reuse": 8.0,
            "policy_weight": 6.0,
            "value_weight": 3.0,
            "parallel_games": 256,
        },
    }
    playing_defaults: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "alphazero": {"exploration": 0.35},
        "exit": {"policy_weight": 10.0, "value_weight": 4.0},
    }
    # Playouts, RAVE and moves that are drawn in Python cost more than this network does.
    leaf_factors: ClassVar[Mapping[str, float]] = {"exit": 2.0}
    game: GridGame

    def __init__(self, game: Game, width: int, depth: int, heads: Heads, inputs: str) -> None:
        super().__init__(game, width, depth, heads)
        if width % LANES or width > MAX_WIDTH:
            raise InputError(f"The local network's network.width is a multiple of {LANES}, and at most {MAX_WIDTH}.")
        self.inputs = self.chosen_inputs(inputs, _grid_game(game).inputs_in_planes())
        self.sizes = weight_sizes(self.game, self.inputs, width, depth, heads)

    @classmethod
    def default_keys(cls, game: Game, method: str) -> dict[str, Any]:
        """Descent values every child, so it gains most from a shallow network, in which a move changes few cells."""
        return {
            "width": 16,
            "depth": 2 if method == "descent" else 3,
            "inputs": list(_grid_game(game).inputs_in_planes())[-1],
        }

    @property
    def parameters(self) -> int:
        return sum(self.sizes)

    @property
    def seconds(self) -> tuple[float, float]:
        products = self.sizes[0] * self.game.area
        return (2e-6 + products / 90e9) / (1 if self.heads.policy else 2), 5e-6 + products / 15e9

    def build(self, device: DeviceName = "cpu", *, symmetric: bool) -> "LocalNetwork":
        return LocalNetwork(self, symmetric=symmetric)


def _grid_game(game: Game) -> GridGame:
    if not isinstance(game, GridGame):
        raise InputError(f"network=local is for board games and any other GridGame, which {game.label} is not.")
    return game


class LocalNetwork(KernelNetwork):
    def __init__(self, architecture: Local, *, symmetric: bool) -> None:
        shape = architecture.inputs, architecture.width, architecture.depth, architecture.heads
        self._layout = lay_out(architecture.game, *shape, slice(None if symmetric else 1))
        self._sizes, self._numbers = architecture.sizes, aligned_zeros(architecture.parameters)
        self._weights = Weights.within(self._numbers, self._sizes)
        # The matrices with which the weights begin: each layer's filters, and then `pooled`.
        self._shapes = np.array([*self._layout.layers[["rows", "outputs"]].tolist(), (4 * architecture.width, HIDDEN)])
        self._rounded: Rounded | None = None  # Made when it is first needed.
        super().__init__(architecture, self._weights._asdict())

    def initialise(self, seed: int) -> None:
        rng, weights = np.random.default_rng(seed), self._weights
        self._numbers[:] = 0
        spreads = np.array([1.0, *[0.5] * (len(self._shapes) - 3), 1.4, 0.5]) / np.sqrt(self._shapes[:, 0])
        spreads = np.repeat(spreads, self._shapes.prod(axis=1))
        self._numbers[: len(spreads)] = spreads * rng.standard_normal(len(spreads))
        for outputs in (weights.moves, weights.outputs):
            outputs[:] = 0.05 * rng.standard_normal(outputs.shape)
        weights.biases[:], weights.stages[:], self._rounded = 0.1, 0.3, None

    def load_weights(self, arrays: Mapping[str, Array]) -> None:
        super().load_weights(arrays)
        self._rounded = None

    def _with_rounding(self) -> tuple[Layout, Weights, Rounded]:
        self._rounded = rounded = self._rounded or Rounded.of(self._layout, self._weights)
        return self._layout, self._weights, rounded

    def in_kernel(self) -> InKernel:
        boards = Boards.allocate(*self._with_rounding())
        return Remembering.allocate(self._game, boards) if self._heads.policy else boards

    def fitter(self, objective: Objective, weight_decay: float) -> KernelFitter:
        fitter = super().fitter(objective, weight_decay)
        self._optimiser = Optimiser(self._numbers, self._shapes)
        fitter.state = self._optimiser.state
        self._parts = Parts(len(self._numbers), _PART_EXAMPLES, self._new_room)
        return fitter

    def _new_room(self, descents: Array) -> tuple[Weights, Room]:
        return Weights.within(descents, self._sizes), Room.allocate(self._layout, self._game.move_buffer())

    def descend(self, fitter: KernelFitter, examples: Examples, step: Step, rng: np.random.Generator) -> Losses:
        """One step of the optimiser, with each example under a random symmetry."""
        count, rules, network = len(examples.states), self._game.rules, Network.of(*self._with_rounding())
        maps = rng.integers(len(self._layout.bit_places), size=count)

        def learn(room: tuple[Weights, Room], rows: slice) -> Losses:
            return add_descents(rules, fitter.move_weights, network, *room, examples.take(rows), maps[rows], step)

        descents, losses = self._parts.summed(count, learn)
        self._optimiser.step(descents, count, step.rate, step.decay)
        self._rounded = None
        return losses
