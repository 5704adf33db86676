"""Bit operations for compiled rules.

Each takes a uint64 or a wide integer. A wide integer has 128 to 384 bits and lives only in compiled code: `load` reads
one from the words of a state, and `store` writes it back. It has `& | ^ ~ - << >> == !=` and a truth value. The right
operand is as wide as the left, or is an ordinary integer that is not negative.
"""

from tangled_search.core.compiled.bits import count_bits, highest_bit, low_word, random_word, trailing_zeros
from tangled_search.games.grid.bitboards import load, nth_bit, random_bit, store, zero_128, zero_192, zero_256, zero_384

__all__ = [
    "count_bits", "highest_bit", "load", "low_word", "nth_bit", "random_bit", "random_word", "store", "trailing_zeros",
    "zero_128", "zero_192", "zero_256", "zero_384",
]  # fmt: skip
