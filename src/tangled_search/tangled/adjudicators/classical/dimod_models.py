"""Convert boards to dimod's models, and dimod's sample sets to spins."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import TangledSearchError
from tangled_search.tangled.adjudicators.classical.sa import MAX_READS

OCEAN_SEEDS = 2**31

# Ocean's compiled samplers keep their random state in globals, so two threads would disturb each other's reads.
one_at_a_time = threading.RLock()


def ising_model(variables: Sequence[int], ends: Array, couplings: Array) -> Any:
    """A model with no fields. Uncoupled variables are named too, or they would be missing from the samples."""
    import dimod

    coupled = {(u, v): float(j) for (u, v), j in zip(ends.tolist(), couplings.tolist(), strict=True) if j}
    model = dimod.BinaryQuadraticModel("SPIN")
    model.add_linear_from((variable, 0.0) for variable in variables)
    model.add_quadratic_from(coupled)
    return model


def read_spins(samples: Any, variables: Sequence[int], label: str) -> tuple[Array, Array]:
    """The rows of a sample set, int8 [rows, variables] in the order of `variables`, and how often each was seen."""
    import dimod

    def junk(what: str) -> TangledSearchError:
        return TangledSearchError(f"The sampler of {label!r} returned {what}. That answer was not kept.")

    if not isinstance(samples, dimod.SampleSet):
        raise junk(f"a {type(samples).__name__}, not a dimod SampleSet")
    counts = samples.record.num_occurrences
    if not counts.any():
        raise junk("no samples")
    if not ((counts >= 0) & (counts == np.floor(counts))).all() or counts.sum(dtype=np.float64) > MAX_READS:
        raise junk(f"num_occurrences that are not whole numbers from 0, or that add up to more than {MAX_READS:,}")
    if missing := [variable for variable in variables if variable not in samples.variables]:
        raise junk(f"no value for the variable {missing[0]}")
    values = samples.record.sample[:, [samples.variables.index(variable) for variable in variables]]
    lower = 0 if samples.vartype is dimod.BINARY else -1
    if (wrong := (values != 1) & (values != lower)).any():
        raise junk(f"the value {values[wrong][0]}, where {lower} or 1 should be")
    seen = counts > 0
    return np.where(values[seen] == 1, 1, -1).astype(np.int8), counts[seen].astype(np.int64)
