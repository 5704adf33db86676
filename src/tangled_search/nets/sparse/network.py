"""A sparse network's weights in float32, as they are trained and stored."""

import math
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import cast

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.lanes import aligned_zeros
from tangled_search.core.compiled.shorts import SHORTS
from tangled_search.core.errors import InputError
from tangled_search.games.base import Game, SparseInputs
from tangled_search.nets.model_file import NETWORK_SECTION, section
from tangled_search.nets.network import WEIGHTS_DO_NOT_FIT
from tangled_search.nets.objective import Heads, Objective
from tangled_search.nets.sparse.evaluator import Rounded, Sums, rounded
from tangled_search.nets.sparse.fitter import SparseFitter
from tangled_search.nets.sparse.floats import FreshSums, Scratch
from tangled_search.nets.sparse.layout import FIRST_MOVE, FIRST_STAGE_VALUE, STAGES, Layout, Weights
from tangled_search.search.leaves import CompiledEvaluator, InKernel

_ROW_SPREAD, _STAGE_BIAS = 0.03, 0.25  # Most units start between their limits, where they can learn.


def count_rows(inputs: SparseInputs, heads: Heads) -> tuple[int, int]:
    """The number of rows in the hidden layer's weights, and in the outputs' weights."""
    return STAGES + int(inputs.rows.max()) + 1, FIRST_MOVE + heads.policy * (int(inputs.move_rows.max()) + 1)


class SparseNetwork:
    device_name = "cpu"

    def __init__(self, game: Game, inputs: SparseInputs, width: int, heads: Heads, *, symmetric: bool) -> None:
        padded, maps = SHORTS * math.ceil(width / SHORTS), slice(None if symmetric else 1)
        starts = (padded * (STAGES + inputs.rows[maps].astype(np.int64))).astype(np.int32, order="C")
        move_outputs = (FIRST_MOVE + inputs.move_rows[maps, :, : None if heads.policy else 0]).astype(
            np.int32, order="C"
        )
        self._game = game
        self._layout = Layout(
            padded,
            inputs.staged_moves or game.max_length,
            heads.bounded_value,
            inputs.filled_words > 0,
            starts,
            move_outputs,
        )
        rows, outputs = count_rows(inputs, heads)
        self._weights = weights = Weights(*map(aligned_zeros, (rows * padded, outputs * padded, outputs)))
        self._unpadded = Weights(
            weights.rows.reshape(rows, -1)[:, :width], weights.outputs.reshape(outputs, -1)[:, :width], weights.biases
        )
        self._searched: Rounded | Weights | None = None  # The weights that searches use, once one has asked.

    def initialise(self, seed: int) -> None:
        rng, (rows, outputs, biases) = np.random.default_rng(seed), self._unpadded
        rows[:] = _ROW_SPREAD * rng.standard_normal(rows.shape, np.float32)
        outputs[:] = rng.standard_normal(outputs.shape, np.float32) / math.sqrt(outputs.shape[1])
        rows[:STAGES], outputs[FIRST_STAGE_VALUE:FIRST_MOVE], biases[:] = _STAGE_BIAS, 0, 0
        self._note_change()

    def weights(self) -> dict[str, Array]:
        return {NETWORK_SECTION + name: array.copy() for name, array in self._unpadded._asdict().items()}

    def load_weights(self, arrays: Mapping[str, Array]) -> None:
        found, own = section(arrays, NETWORK_SECTION), self._unpadded._asdict()
        shapes = ({name: array.shape for name, array in each.items()} for each in (found, own))
        if next(shapes) != next(shapes) or not all(np.isfinite(array).all() for array in found.values()):
            raise InputError(WEIGHTS_DO_NOT_FIT)
        for name, array in own.items():
            array[:] = found[name]
        self._note_change()

    def evaluator(self, *, padded: bool) -> CompiledEvaluator:
        return CompiledEvaluator(self._game, self._in_kernel, with_policy=self._layout.move_outputs.shape[2] > 0)

    def fitter(self, objective: Objective, weight_decay: float) -> SparseFitter:
        return SparseFitter(self._game, self._layout, self._weights, objective, weight_decay, self._note_change)

    def running(self) -> AbstractContextManager[None]:
        return nullcontext()

    def _note_change(self) -> None:
        self._searched = None

    def _in_kernel(self) -> InKernel:
        layout = self._layout
        self._searched = weights = self._searched or rounded(layout, self._weights) or self._weights
        if isinstance(weights, Rounded):
            return Sums.allocate(layout, weights)
        scratch = Scratch.allocate(layout, self._game.move_buffer())
        return cast(InKernel, FreshSums(layout, weights, scratch, np.zeros(1, np.int64)))
