"""Quicker forms of operations that kernels repeat for every move."""

import numpy as np

from tangled_search.core.compiled.kernels import inline


@inline
def quotient(number: int, divisor: int) -> int:
    """Divide two whole numbers below 2^32. Some processors take four times as long to divide in 64 bits."""
    return int(np.int64(np.uint32(number) // np.uint32(divisor)))


@inline
def decay(distance: np.float32) -> np.float32:
    """e to the minus `distance`, which is at least 0 and counts as at most 16, to about five figures.

    Unlike `math.exp`, it calls no library, so a loop of them runs in vector instructions.
    """
    small = min(distance, np.float32(16)) * np.float32(-1 / 64)
    power = np.float32(1 / 120)
    for coefficient in (1 / 24, 1 / 6, 1 / 2, 1.0, 1.0):
        power = power * small + np.float32(coefficient)
    for _ in range(6):
        power *= power
    return power


@inline
def quick_tanh(number: np.float32) -> np.float32:
    """Lambert's continued fraction, to within 0.0002. It stays inside (-1, 1)."""
    x = min(max(number, np.float32(-4.8)), np.float32(4.8))
    square = x * x
    fourth = square * square
    above = (np.float32(135135) + np.float32(17325) * square) + fourth * (np.float32(378) + square)
    below = (np.float32(135135) + np.float32(62370) * square) + fourth * (np.float32(3150) + np.float32(28) * square)
    return x * above / below
