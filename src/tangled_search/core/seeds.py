"""Seeds and fingerprints that depend on what a thing is, never on when or where it is asked for."""

import hashlib
import json
from typing import Any

import numpy as np

from tangled_search.core.arrays import Array

MAX_SEED = 2**63 - 1


def fingerprint(value: Any) -> str:
    """A short stable name for any JSON value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, allow_nan=False).encode()).hexdigest()[:16]


def derive_seed(*parts: Any) -> int:
    """A 64-bit seed from JSON values, such as a user's seed, a purpose and a block number."""
    return int(fingerprint(parts), 16)


def generator(*parts: Any) -> np.random.Generator:
    return np.random.default_rng(derive_seed(*parts))


def draw_seeds(rng: np.random.Generator, count: int) -> Array:
    """uint64 [count]. The first seeds do not depend on `count`."""
    return rng.integers(0, 2**64, count, dtype=np.uint64)


def numbered_seeds(numbers: Array, *parts: Any) -> Array:
    """A uint64 seed for each of `numbers`, independent of the rest. They can be consecutive: kernels hash them."""
    return np.uint64(derive_seed(*parts)) + numbers.astype(np.uint64)
