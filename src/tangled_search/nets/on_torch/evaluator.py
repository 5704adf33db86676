"""A Torch network as the evaluator of a search."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from tangled_search.core.arrays import Array
from tangled_search.games.base import Game
from tangled_search.search.leaves import Evaluation

_PADDED_ROWS = 128
_ROWS_PER_CALL = {"cpu": 1024, "cuda": 16_384}  # The most, without padding.


class NetworkEvaluator:
    """Evaluates positions in batches. Call it inside `one_thread`.

    Matrix products round differently at different sizes. With `padded`, every call has the same number of rows, so that
    a position's estimate does not depend on the rest of its batch. Self-play needs no padding, since its seed fixes its
    batches, and nor does a lone game, whose batches hold only its own leaves.
    """

    def __init__(
        self, game: Game, network: Callable[[torch.Tensor], Any], device: torch.device, *, padded: bool
    ) -> None:
        self._game = game
        self._network = network
        self._device = device
        self._padded = padded
        self._rows = _PADDED_ROWS if padded else _ROWS_PER_CALL[device.type]

    def __call__(self, states: Array) -> Evaluation:
        count = len(states)
        if self._padded and count % self._rows:
            states = np.concatenate([states, states[:1].repeat(-count % self._rows, axis=0)])
        with torch.inference_mode():
            features = torch.from_numpy(self._game.encode(states)).to(self._device)
            if len(features) <= self._rows:
                logits, values = self._network(features)
            else:
                logits, values = map(torch.cat, zip(*map(self._network, features.split(self._rows)), strict=True))
            return Evaluation(logits.cpu().numpy()[:count], values.cpu().numpy()[:count])
