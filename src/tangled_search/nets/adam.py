"""AdamW (Loshchilov and Hutter, 2019) in a kernel, in float32."""

import math

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.kernels import kernel

_MEAN_KEPT, _SQUARE_KEPT, _EPSILON = np.float32(0.9), np.float32(0.999), np.float32(1e-8)
NEGLIGIBLE = np.float32(1e-25)  # The moments of an unused row would decay into subnormal numbers, which are slow.


@kernel
def adam(weights: Array, descents: Array, moments: Array, steps: int, count: int, rate: float, decay: float) -> None:
    """One step of AdamW. `descents` holds minus the gradient, summed over `count` examples."""
    one, share, kept = np.float32(1), np.float32(1 / count), np.float32(1 - rate * decay)
    correction = math.sqrt(1 - float(_SQUARE_KEPT) ** steps)
    stride = np.float32(rate * correction / (1 - float(_MEAN_KEPT) ** steps))
    epsilon = np.float32(_EPSILON * correction)
    means, squares = moments[0], moments[1]
    for index in range(len(weights)):
        descent = share * descents[index]
        mean = _MEAN_KEPT * means[index] + (one - _MEAN_KEPT) * descent
        square = _SQUARE_KEPT * squares[index] + (one - _SQUARE_KEPT) * descent * descent + NEGLIGIBLE
        means[index], squares[index] = mean if abs(mean) > NEGLIGIBLE else np.float32(0), square
        weights[index] = kept * weights[index] + stride * mean / (np.sqrt(square) + epsilon)
