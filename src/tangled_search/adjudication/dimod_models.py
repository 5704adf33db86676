"""Between boards and dimod's models and sample sets."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import TangledSearchError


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
    missing = [variable for variable in variables if variable not in samples.variables]
    counts = samples.record.num_occurrences.astype(np.int64)
    if counts.sum() <= 0 or missing:
        problem = "no samples" if counts.sum() <= 0 else f"no value for the variable {missing[0]}"
        raise TangledSearchError(f"The sampler of {label!r} returned {problem}.")
    columns = [samples.variables.index(variable) for variable in variables]
    # Both of dimod's conventions, ±1 and 0 or 1, call the upper value 1.
    return np.where(samples.record.sample[:, columns] > 0, 1, -1).astype(np.int8), counts
