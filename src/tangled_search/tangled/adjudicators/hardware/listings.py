"""Exact solvers list states by energy instead of sampling them, so a board is scored by its ground states."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.tangled.adjudicators.classes.measurements import Correlations, CountedReads

MAX_LISTED_VERTICES = 22  # dimod's ExactSolver holds all 2^n states.

_ALL_STATES = ("ExactSolver", "ExactPolySolver")
_LOWEST_STATES = ("TreeDecompositionSolver",)


def parts_of(target: Any) -> Iterator[Any]:
    """A sampler, its class or a partial function that makes it, and whatever it is a composite over."""
    yield target
    inner = (target.func, *target.args, *target.keywords.values()) if isinstance(target, partial) else ()
    for part in () if isinstance(target, type) else inner or getattr(target, "children", ()):
        yield from parts_of(part)


def classes_of(target: Any) -> list[type]:
    return [kind for part in parts_of(target) for kind in (part if isinstance(part, type) else type(part)).__mro__]


def lists_states(target: Any) -> bool:
    return any(kind.__name__ in _ALL_STATES + _LOWEST_STATES for kind in classes_of(target))


def require_listable(target: Any, vertices: int, label: str) -> None:
    if vertices > MAX_LISTED_VERTICES and any(kind.__name__ in _ALL_STATES for kind in classes_of(target)):
        raise InputError(
            f"{label!r} would list all 2^{vertices} states. It takes up to {MAX_LISTED_VERTICES} vertices."
        )


def is_whole_listing(reads: CountedReads, asked: int) -> bool:
    """Whether `reads` holds every state equally often, more evenly than a true sampler would by chance."""
    total, states = int(reads.counts.sum()), 2 ** int(reads.vertices)
    return len(reads.counts) == states and np.ptp(reads.counts) <= 1 and (total != asked or total >= 250 * states)


def ground_states(spins: Array, ends: Array, couplings: Array, label: str) -> Correlations:
    """The exact mean over the states of the lowest energy. `spins` is int8 [states, vertices], with no repeat.

    A vertex that was left out of the listing, as an uncoupled one may be, has the spin 0.
    """
    energies = np.zeros(len(spins), np.int64)
    for (first, second), coupling in zip(ends.tolist(), couplings.tolist(), strict=True):
        energies += coupling * spins[:, first] * spins[:, second]
    lowest = spins[energies == energies.min()].astype(np.float64)
    if len(lowest) == len(spins) < 2 ** int(np.count_nonzero(spins[0])):
        raise InputError(
            f"{label!r} listed {len(spins):,} states, all of the lowest energy, so some ground states may be missing. "
            "Raise reads."
        )
    values = lowest.T @ lowest / len(lowest)
    return Correlations(values, np.zeros_like(values))
