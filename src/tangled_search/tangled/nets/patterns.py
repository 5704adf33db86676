"""An n-tuple network (Lucas, 2008) with a hidden layer, for Tangled boards that fit in 32 bits.

A position reads only a small share of the weights, and multiplies by few of those. So in a given time it can learn
from many more positions than a dense network can.
"""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, cast

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.lanes import LANES, aligned_zeros
from tangled_search.core.errors import InputError
from tangled_search.games.base import Game
from tangled_search.nets.model_file import NETWORK_SECTION
from tangled_search.nets.network import WEIGHTS_DO_NOT_FIT, Architecture, DeviceName
from tangled_search.nets.objective import Examples, Heads
from tangled_search.nets.on_kernels import KernelFitter, KernelNetwork
from tangled_search.nets.slopes import Losses, Slopes, Step
from tangled_search.search.leaves import InKernel
from tangled_search.tangled.game.game import EDGE_MOVES, MAX_SMALL_EDGES, Tangled
from tangled_search.tangled.nets.pattern_kernels import PATTERNS, WORD_BYTES, Layout, Lookup, Scratch, Weights, descend

_WIDTH, _EDGES = 64, 4
_EDGES_BY_METHOD = {"descent": 5}  # Descent's trees give it enough examples to fill larger tables.
_PATTERNS_KEY, _MAPS_KEY = f"{NETWORK_SECTION}patterns", f"{NETWORK_SECTION}maps"
_MAX_MAPS = 48  # Symmetries. Each costs time at every position, and any subset of the group is sound to use.
_ROW_SPREAD, _STAGE_BIAS = 0.02, 0.1  # Most units start switched on.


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

    def build(self, device: DeviceName = "cpu", *, symmetric: bool) -> "PatternNetwork":
        return PatternNetwork(self, symmetric=symmetric)


class PatternNetwork(KernelNetwork):
    def __init__(self, architecture: Patterns, *, symmetric: bool) -> None:
        game, width = architecture.game, architecture.width
        outputs, stages = architecture.heads.outputs(game.action_count), game.max_length + 1
        shapes = (PATTERNS, 4**architecture.depth, width), (stages, width), (stages, outputs, width), (stages, outputs)
        self.parameters = Weights(*(aligned_zeros(math.prod(shape)) for shape in shapes))
        super().__init__(architecture, Weights(*map(np.reshape, self.parameters, shapes))._asdict())
        maps = game.symmetries().moves[: _MAX_MAPS if symmetric else 1, ::EDGE_MOVES] // EDGE_MOVES
        self._arrange(choose_patterns(game.max_length, architecture.depth), maps)

    def initialise(self, seed: int) -> None:
        rng, (rows, stage_biases, outputs, output_biases) = np.random.default_rng(seed), self._stored.values()
        rows[:] = _ROW_SPREAD * rng.standard_normal(rows.shape, np.float32)
        # Every stage starts with the same outputs, so that a unit means the same to all of them.
        outputs[:] = rng.choice([-1, 1], outputs.shape[1:]) / math.sqrt(outputs.shape[2])
        stage_biases[:], output_biases[:] = _STAGE_BIAS, 0

    def weights(self) -> dict[str, Array]:
        """A copy of the weights, with the patterns and the symmetries, without which the rows would mean nothing."""
        return super().weights() | {_PATTERNS_KEY: self._patterns.copy(), _MAPS_KEY: self.layout.sources.copy()}

    def load_weights(self, arrays: Mapping[str, Array]) -> None:
        rest, edges = dict(arrays), np.arange(self.layout.edges)
        patterns, maps = (rest.pop(key, np.empty(0)) for key in (_PATTERNS_KEY, _MAPS_KEY))
        # Kernels check no bounds.
        if not (
            patterns.shape == self._patterns.shape
            and np.isin(patterns, edges).all()
            and maps.shape[1:] == edges.shape
            and 1 <= len(maps) <= _MAX_MAPS
            and (maps[0] == edges).all()
            and (np.sort(maps) == edges).all()
        ):
            raise InputError(WEIGHTS_DO_NOT_FIT)
        super().load_weights(rest)
        if not (np.array_equal(patterns, self._patterns) and np.array_equal(maps, self.layout.sources)):
            self._arrange(patterns, maps)

    def in_kernel(self) -> InKernel:
        return cast(InKernel, Lookup(self.layout, self.parameters, Scratch.allocate(self.layout, 1)))

    def descend(self, fitter: KernelFitter, examples: Examples, step: Step, rng: np.random.Generator) -> Losses:
        scratch, slopes = Scratch.allocate(self.layout, len(examples.states)), Slopes.allocate(self.layout.outputs)
        return descend(fitter.move_weights, self.layout, self.parameters, scratch, slopes, examples, step)

    def _arrange(self, patterns: Array, maps: Array) -> None:
        self._patterns, maps = patterns.astype(np.int32), np.ascontiguousarray(maps, np.int32)
        _, rows, width = self._stored["rows"].shape
        offsets = width * _byte_tables(self._patterns)
        offsets[0] += width * rows * np.arange(PATTERNS)
        images = np.ascontiguousarray(_byte_tables(maps), np.uint32)
        outputs, targets = self._stored["output_biases"].shape[1], np.argsort(maps).astype(np.int32)
        self.layout = Layout(
            maps.shape[1], width, outputs, self._heads.bounded_value, images, maps, targets, offsets.astype(np.int32)
        )


def choose_patterns(edges: int, size: int) -> Array:
    """int [patterns, size]: sets of edges, in which each pair of edges meets about equally often."""
    meetings = np.zeros((edges, edges))
    patterns = []
    for _ in range(PATTERNS):
        chosen: list[int] = []
        for _ in range(size):
            crowding = meetings.diagonal() + meetings[chosen].sum(axis=0)
            crowding[chosen] = np.inf
            chosen.append(int(crowding.argmin()))
        meetings[np.ix_(chosen, chosen)] += 1
        patterns.append(sorted(chosen))
    return np.array(patterns)


def _byte_tables(selections: Array) -> Array:
    """int64 [bytes, 256, selections]: each byte's part in the number whose base-4 digits are the selected edges."""
    words = np.arange(256) << 8 * np.arange(WORD_BYTES)[:, None]
    digits = words[:, :, None, None] >> 2 * selections.astype(np.int64) & 3
    return (digits << 2 * np.arange(selections.shape[1])).sum(axis=3)
