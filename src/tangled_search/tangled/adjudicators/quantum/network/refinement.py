"""Simulate one component in passes, with larger bonds and shorter steps each time, until its scores settle.

An influence's error is its change between the last two passes, plus a term for the truncation of the bonds. Each pass
also starts earlier and stops later, so the change covers those approximations too.
"""

from functools import cache, partial
from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.progress import task
from tangled_search.tangled.adjudicators.classes.measurements import Correlations
from tangled_search.tangled.adjudicators.quantum.network.algebra import WIDTH
from tangled_search.tangled.adjudicators.quantum.network.state import TreeState
from tangled_search.tangled.adjudicators.quantum.network.timetable import Timetable, plan_sweeps
from tangled_search.tangled.adjudicators.quantum.network.tree import NO_PARTNER, Tree, other_legs, plan_tree
from tangled_search.tangled.adjudicators.quantum.splitting import Anneal

MAX_CUT_EDGES = 16
MAX_BYTES = 1_500_000_000
_MAX_PASSES = 6
_COOLING_SWEEPS = 10
_PARTS = 8  # A pass has this many parts, and the Schmidt weights are read after each.
_SECONDS_PER_PRODUCT = 2e-9  # For each complex multiplication in one product with H, which a sweep does ten times.
_SECONDS_PER_CALL = 0.25  # The length of one kernel call, between checks for Ctrl-C.
_SECONDS_WORTH_A_BAR = 2.0
# The error of an influence per unit of the bonds' smallest weights, fitted on dodecahedra and mutant-c60.
_ERROR_PER_WEIGHT = 4000.0
_UNGROWN_SHARE = 0.12  # The share of the tolerance that bonds which do not grow may add to an influence's error.
_ROUNDING_ERROR = 1e-3  # Added to each influence's error, since two passes can agree by chance.


class Simulation(NamedTuple):
    """All that a simulation depends on, so that any thread or machine can run it."""

    couplings: Array  # int8 [spins, spins], connected.
    anneal: Anneal
    tolerance: float  # The largest error that any score may have.
    max_bond: int
    max_work: float  # In seconds, as `_sweep_seconds` counts them.


class Pass(NamedTuple):
    values: Array  # float64 [spins, spins]: the correlations.
    weights: Array  # float64 [legs]: the mean of each bond's smallest Schmidt weights, or 0 if it is exact.


def simulate(job: Simulation) -> Correlations:
    """The correlations, whose bounds show whether the tolerance was met. Refuses if two passes are not affordable."""
    tree = plan_tree(job.couplings)
    sizes = np.where(tree.partners == NO_PARTNER, tree.exact_sizes, WIDTH)
    timetable = cache(partial(plan_sweeps, job.anneal, job.couplings))  # By the number of the pass.
    _require_feasible(job, tree, sum(_seconds(tree, sizes, timetable(number)) for number in range(2)))
    work, latest = _seconds(tree, sizes, timetable(0)), _run(tree, sizes, timetable(0))
    for number in range(1, _MAX_PASSES):
        before, wanted = sizes, _grown(job, tree, sizes, latest.weights)
        is_affordable = work + _seconds(tree, wanted, timetable(number)) <= job.max_work
        if is_affordable and TreeState.bytes_needed(wanted) <= MAX_BYTES:
            sizes = wanted
        elif number > 1:  # The second pass always runs, since an error needs two passes.
            break
        work += _seconds(tree, sizes, timetable(number))
        earlier, latest = latest, _run(tree, sizes, timetable(number))
        truncation = _truncation_error(latest.weights)
        errors = _influence_errors(latest.values, latest.values - earlier.values) + truncation
        is_stuck = (before == sizes).all() and 2 * truncation > job.tolerance
        if 2 * errors.max() <= job.tolerance or is_stuck:
            break
    # Each pair gets an equal share of its spins' errors, and a score adds up the shares of two spins.
    return Correlations(latest.values, np.maximum.outer(errors, errors) / (len(errors) - 1))


def _require_feasible(job: Simulation, tree: Tree, least: float) -> None:
    """`least` is the work of the first two passes."""
    model = f"these {len(job.couplings)} coupled vertices"
    if (widest := int(tree.cuts[tree.bonds].sum(axis=1).max())) > MAX_CUT_EDGES:
        raise InputError(
            f"mps is for sparse boards, and {model} are too densely joined: one bond of its network would cut {widest} "
            f"edges, where the limit is {MAX_CUT_EDGES}. Use schrodinger for up to 22 vertices, or else sa or pimc."
        )
    if least > job.max_work:
        raise InputError(f"mps needs max_work={least + 1:.0f} or more for {model}, and it is {job.max_work:g}.")


def _run(tree: Tree, sizes: Array, timetable: Timetable) -> Pass:
    state, weights = TreeState(tree, sizes), []
    pairs_at_once = max(1, int(_SECONDS_PER_CALL / (2 * _sweep_seconds(tree, sizes))))
    cooling = np.tile(timetable.start / timetable.start.max(), (2, 1))
    description = f"Simulating {len(tree.couplings)} spins, with bonds of up to {2 * sizes.max()}"
    is_long = _seconds(tree, sizes, timetable) > _SECONDS_WORTH_A_BAR
    with task(description, len(timetable.angles), shown=is_long) as advance:
        for _ in range(_COOLING_SWEEPS // 2):
            state.evolve(cooling, timetable.accuracy, is_cooling=True)
            advance(0)
        for part in np.array_split(timetable.angles.reshape(-1, 2, 2), _PARTS):
            for first in range(0, len(part), pairs_at_once):
                angles = part[first : first + pairs_at_once].reshape(-1, 2)
                state.evolve(angles, timetable.accuracy)
                advance(len(angles))
            weights.append(state.smallest_weights())
    return Pass(state.correlations(), np.mean(weights, axis=0).clip(min=0) * (sizes < tree.exact_sizes))


def _influence_errors(values: Array, change: Array) -> Array:
    """float64 [spins], from the `change` of the correlations between two passes.

    The boards of a class add up a spin's correlations with different signs. This allows for the signs that make them
    all positive, which good play seeks, and for twice the spread under random signs.
    """
    aligned, spread = np.abs((np.sign(values) * change).sum(axis=1)), np.linalg.norm(change, axis=1)
    return np.maximum(aligned, 2 * spread) + _ROUNDING_ERROR


def _truncation_error(weights: Array) -> float:
    """The error that truncation adds to an influence.

    Comparing two passes cannot show this error if their bonds are equal, or if both are far too small.
    """
    return _ERROR_PER_WEIGHT * float(weights.sum()) / 2  # A bond has two legs.


def _grown(job: Simulation, tree: Tree, sizes: Array, weights: Array) -> Array:
    """The next pass's bond sizes. The bonds that truncate least do not grow."""
    ordered = np.sort(weights)
    spared = np.count_nonzero(_ERROR_PER_WEIGHT * np.cumsum(ordered) / 2 <= _UNGROWN_SHARE * job.tolerance)
    grows = weights > (ordered[spared - 1] if spared else 0)
    larger = np.minimum(sizes + WIDTH * np.maximum(1, sizes // (2 * WIDTH)), job.max_bond // (2 * WIDTH) * WIDTH)
    wanted = np.where(grows, np.minimum(larger, tree.exact_sizes), sizes)
    while too_large := [leg for leg in tree.bonds if wanted[leg] > 2 * wanted[other_legs(leg)].prod()]:
        leg = too_large[0]  # An isometry cannot have more columns than rows.
        wanted[[leg, tree.partners[leg]]] = 2 * wanted[other_legs(leg)].prod()
    return wanted


def _sweep_seconds(tree: Tree, sizes: Array) -> float:
    """One sweep's time on a nominal core. It is counted, not measured, so that limits act alike on any machine."""
    by_node, terms = sizes.reshape(-1, 3), 1 + tree.cuts.sum(axis=1).reshape(-1, 3)
    return _SECONDS_PER_PRODUCT * float((4 * by_node.prod(axis=1) * ((by_node + 2) * terms).sum(axis=1)).sum())


def _seconds(tree: Tree, sizes: Array, timetable: Timetable) -> float:
    return _sweep_seconds(tree, sizes) * (len(timetable.angles) + _COOLING_SWEEPS)
