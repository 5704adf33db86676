"""An n-tuple network (Lucas, 2008) with a hidden layer, for Tangled boards that fit in 32 bits.

A position reads only a small share of the weights, and multiplies by few of those. So in a given time it can learn
from many more positions than a dense network can.
"""

import math
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import cast

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.lanes import aligned_zeros
from tangled_search.core.errors import InputError
from tangled_search.games.base import Game
from tangled_search.nets.model_file import NETWORK_SECTION, section
from tangled_search.nets.network import WEIGHTS_DO_NOT_FIT
from tangled_search.nets.objective import Heads, Objective
from tangled_search.search.leaves import CompiledEvaluator, InKernel
from tangled_search.tangled.game.game import EDGE_MOVES
from tangled_search.tangled.nets.pattern_fitter import PatternFitter
from tangled_search.tangled.nets.pattern_kernels import PATTERNS, WORD_BYTES, Layout, Lookup, Scratch, Weights

_MAX_MAPS = 48  # Symmetries. Each costs time at every position, and any subset of the group is sound to use.
_ROW_SPREAD, _STAGE_BIAS = 0.02, 0.1  # Most units start switched on.


class PatternNetwork:
    device_name = "cpu"

    def __init__(self, game: Game, width: int, depth: int, heads: Heads, *, symmetric: bool) -> None:
        edges = game.max_length
        outputs, stages = heads.outputs(game.action_count), edges + 1
        self._shapes = {
            "rows": (PATTERNS, 4**depth, width),
            "stage_biases": (stages, width),
            "output_weights": (stages, outputs, width),
            "output_biases": (stages, outputs),
        }
        self.parameters = Weights(*(aligned_zeros(math.prod(shape)) for shape in self._shapes.values()))
        self._game, self._bounded = game, heads.bounded_value
        maps = game.symmetries().moves[: _MAX_MAPS if symmetric else 1, ::EDGE_MOVES] // EDGE_MOVES
        self._arrange(choose_patterns(edges, depth), maps)

    def initialise(self, seed: int) -> None:
        rng, weights = np.random.default_rng(seed), self.parameters
        weights.rows[:] = _ROW_SPREAD * rng.standard_normal(len(weights.rows), np.float32)
        weights.stage_biases[:] = _STAGE_BIAS
        # Every stage starts with the same outputs, so that a unit means the same to all of them.
        shape = self._shapes["output_weights"]
        weights.output_weights.reshape(shape)[:] = rng.choice([-1, 1], shape[1:]) / math.sqrt(shape[2])
        weights.output_biases[:] = 0

    def weights(self) -> dict[str, Array]:
        """A copy of the weights, with the patterns and the symmetries, without which the rows would mean nothing."""
        arrays = {name: array.reshape(self._shapes[name]) for name, array in self.parameters._asdict().items()}
        arrays |= {"patterns": self._patterns, "maps": self.layout.sources}
        return {NETWORK_SECTION + name: array.copy() for name, array in arrays.items()}

    def load_weights(self, arrays: Mapping[str, Array]) -> None:
        found = section(arrays, NETWORK_SECTION)
        patterns, maps = (found.pop(name, np.empty(0)) for name in ("patterns", "maps"))
        edges = np.arange(self.layout.edges)
        # Kernels check no bounds.
        if not (
            {name: array.shape for name, array in found.items()} == self._shapes
            and all(np.isfinite(array).all() for array in found.values())
            and patterns.shape == self._patterns.shape
            and np.isin(patterns, edges).all()
            and maps.shape[1:] == edges.shape
            and 1 <= len(maps) <= _MAX_MAPS
            and (maps[0] == edges).all()
            and (np.sort(maps) == edges).all()
        ):
            raise InputError(WEIGHTS_DO_NOT_FIT)
        for name, array in self.parameters._asdict().items():
            array[:] = found[name].ravel()
        if not (np.array_equal(patterns, self._patterns) and np.array_equal(maps, self.layout.sources)):
            self._arrange(patterns, maps)

    def evaluator(self, *, padded: bool) -> CompiledEvaluator:
        return CompiledEvaluator(
            self._game,
            lambda: cast(InKernel, Lookup(self.layout, self.parameters, Scratch.allocate(self.layout, 1))),
            with_policy=self.layout.outputs > 1,
        )

    def fitter(self, objective: Objective, weight_decay: float) -> PatternFitter:
        return PatternFitter(lambda: self.layout, self.parameters, objective, weight_decay)

    def running(self) -> AbstractContextManager[None]:
        return nullcontext()

    def _arrange(self, patterns: Array, maps: Array) -> None:
        self._patterns, maps = patterns.astype(np.int32), np.ascontiguousarray(maps, np.int32)
        _, rows, width = self._shapes["rows"]
        offsets = width * _byte_tables(self._patterns)
        offsets[0] += width * rows * np.arange(PATTERNS)
        images = np.ascontiguousarray(_byte_tables(maps), np.uint32)
        outputs, targets = self._shapes["output_biases"][1], np.argsort(maps).astype(np.int32)
        self.layout = Layout(
            maps.shape[1], width, outputs, self._bounded, images, maps, targets, offsets.astype(np.int32)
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
