"""Metropolis annealing of 64 reads at once, one in each bit of a word.

The reads of a word visit the same sites, and one random number decides all 64 of their flips. It picks a ranking of
the bits, a rotation of that ranking, and a fraction. A move of probability p is then open to the first ⌊64 p +
fraction⌋ bits. The rotation makes each bit's rank uniform, so each read alone follows the Metropolis chain exactly,
to 2^-27 in a probability. Reads that share a word are slightly correlated; different words are independent.
"""

from typing import Any, NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.bits import mix
from tangled_search.core.compiled.kernels import inline, kernel
from tangled_search.core.workers import stop_if_cancelled
from tangled_search.tangled.adjudicators.classes.measurements import READS_PER_WORD
from tangled_search.tangled.game.symmetry import SignedGraph

# A random word holds, from the top: 32 bits for the site, 5 for the ranking, 6 for the rotation and the fraction.
_RANKINGS = 32
_FRACTION_BITS = 21
_CERTAIN = READS_PER_WORD << _FRACTION_BITS

_FEW = 4  # A vertex with at most this many neighbours is updated by a quicker branch with no loops.
_COUNTER_BITS = 10  # Enough for half of 1,023 neighbours.
_ATTEMPTS_PER_CALL = 1 << 22  # Between checks for Ctrl-C.
_STRIDE = np.uint64(0x9E3779B97F4A7C15)
_ALL = np.uint64(2**64 - 1)


def _leading_bits() -> Array:
    """uint64 [rankings, 65]: the n bits that come first in each ranking."""
    numbers: Any = np.arange(1, _RANKINGS * READS_PER_WORD + 1, dtype=np.uint64)
    keys = mix(numbers).reshape(_RANKINGS, READS_PER_WORD)
    bits = np.uint64(1) << np.argsort(keys, axis=1).astype(np.uint64)
    return np.hstack([np.zeros((_RANKINGS, 1), np.uint64), np.cumsum(bits, axis=1)])


class Workspace(NamedTuple):
    leading: Array  # uint64 [rankings, 65]
    chances: Array  # int64 [sweeps, levels]: the chance of raising the energy by 2 · (level - 2), out of _CERTAIN.
    near: Array  # uint64 [vertices, 2 · _FEW]: neighbours, then all ones for each that is joined by a purple edge.
    spins: Array  # uint64 [vertices]
    counter: Array  # uint64 [_COUNTER_BITS]: 64 binary counters, lowest bits first.

    @classmethod
    def of(cls, vertices: int, chances: Array) -> "Workspace":
        near, spins = np.empty((vertices, 2 * _FEW), np.uint64), np.empty(vertices, np.uint64)
        return cls(_LEADING, chances, near, spins, np.empty(_COUNTER_BITS, np.uint64))


_LEADING = _leading_bits()


def uphill_chances(betas: Array, degree: int) -> Array:
    """A workspace's `chances`, for vertices of up to `degree` neighbours."""
    rises = np.maximum(np.arange(-2, max(_FEW, degree) + 1), 0)
    return np.rint(_CERTAIN * np.exp(-2 * betas[:, None] * rises)).astype(np.int64)


def words_per_call(vertices: int, sweeps: int) -> int:
    """How many words a kernel may anneal between checks for Ctrl-C."""
    return max(1, _ATTEMPTS_PER_CALL // (vertices * sweeps))


def anneal(graph: SignedGraph, betas: Array, sizes: Array, seed: int) -> Array:
    """uint64 [vertices, blocks]: the final spins of `sizes[b]` reads in the low bits of block b."""
    vertices = len(graph.starts) - 1
    workspace = Workspace.of(vertices, uphill_chances(betas, np.diff(graph.starts).max()))
    words = np.empty((vertices, len(sizes)), np.uint64)
    step = words_per_call(vertices, len(betas))
    for first in range(0, len(sizes), step):
        stop_if_cancelled()
        _anneal_blocks(graph, workspace, np.uint64(seed), sizes, first, min(first + step, len(sizes)), words)
    return words


@kernel
def _anneal_blocks(
    graph: SignedGraph, workspace: Workspace, seed: np.uint64, sizes: Array, first: int, last: int, words: Array
) -> None:
    load_graph(graph, workspace)
    for block in range(first, last):
        anneal_word(graph, workspace, seed + np.uint64(block))
        for site in range(len(words)):
            words[site, block] = workspace.spins[site] & (_ALL >> np.uint64(READS_PER_WORD - sizes[block]))


@inline
def load_graph(graph: SignedGraph, workspace: Workspace) -> None:
    """Write the neighbours of `graph` into `workspace`. Its `chances` are left unchanged."""
    near = workspace.near
    for site in range(len(near)):
        for slot in range(_FEW):
            # A spare slot points at the vertex itself, as a green edge that is always satisfied.
            place = graph.starts[site] + slot
            used = place < graph.starts[site + 1]
            near[site, slot] = graph.neighbours[place] if used else site
            near[site, _FEW + slot] = _ALL if used and graph.couplings[place] > 0 else np.uint64(0)


@inline
def anneal_word(graph: SignedGraph, workspace: Workspace, seed: np.uint64) -> None:
    """Leave 64 reads in the workspace's `spins`."""
    spins, stream = workspace.spins, mix(seed)
    for site in range(len(spins)):
        stream += _STRIDE
        spins[site] = mix(stream)
    for sweep in range(len(workspace.chances)):
        chances = workspace.chances[sweep]
        for _ in range(len(spins)):
            stream += _STRIDE
            _attempt(graph, workspace, chances, mix(stream))


@inline
def _attempt(graph: SignedGraph, workspace: Workspace, chances: Array, random: np.uint64) -> None:
    """With f of its d edges unsatisfied, flipping a spin raises the energy by 2 (d - 2 f)."""
    spins, near = workspace.spins, workspace.near
    site = ((random >> np.uint64(32)) * np.uint64(len(spins))) >> np.uint64(32)
    start = graph.starts[site]
    degree = graph.starts[site + np.uint64(1)] - start
    spin = spins[site]
    if degree <= _FEW:
        one, two = spin ^ spins[near[site, 0]] ^ near[site, 4], spin ^ spins[near[site, 1]] ^ near[site, 5]
        three, four = spin ^ spins[near[site, 2]] ^ near[site, 6], spin ^ spins[near[site, 3]] ^ near[site, 7]
        some = one | two | three | four
        several = (one & two) | (three & four) | ((one | two) & (three | four))
        flips = several | (some & _accepting(workspace, chances, degree - 2, random))
        spins[site] = spin ^ (flips | _accepting(workspace, chances, degree, random))
        return
    # A read flips if its unsatisfied edges, plus the uphill levels that it accepts, reach half of its edges.
    # The counters start that far below a power of two, so that reaching it is a carry out of the top.
    needed, width = (degree + 1) >> 1, 2
    while (1 << width) < needed:
        width += 1
    for bit in range(width):
        workspace.counter[bit] = _ALL if (-needed >> bit) & 1 else np.uint64(0)
    flips = np.uint64(0)
    for place in range(start, start + degree):
        purple = _ALL if graph.couplings[place] > 0 else np.uint64(0)
        flips |= _add(workspace.counter, width, spin ^ spins[np.uint64(graph.neighbours[place])] ^ purple)
    for rise in range(2 - (degree & 1), degree + 1, 2):
        accepting = _accepting(workspace, chances, rise, random)
        if accepting == 0:
            break
        flips |= _add(workspace.counter, width, accepting)
    spins[site] = spin ^ flips


@inline
def _accepting(workspace: Workspace, chances: Array, rise: int, random: np.uint64) -> np.uint64:
    """A mask of the reads that accept raising the energy by 2 · `rise`. It includes the mask for any greater rise."""
    fraction = random & np.uint64((1 << _FRACTION_BITS) - 1)
    rotation = (random >> np.uint64(_FRACTION_BITS)) & np.uint64(63)
    ranking = (random >> np.uint64(_FRACTION_BITS + 6)) & np.uint64(_RANKINGS - 1)
    bits = workspace.leading[ranking, (np.uint64(chances[np.uint64(rise + 2)]) + fraction) >> np.uint64(_FRACTION_BITS)]
    return (bits << rotation) | (bits >> ((np.uint64(64) - rotation) & np.uint64(63)))


@inline
def _add(counter: Array, width: int, carry: np.uint64) -> np.uint64:
    """Add 1 to the counters whose bits are set in `carry`, and return a mask of the counters that overflow."""
    for bit in range(width):
        counter[bit], carry = counter[bit] ^ carry, counter[bit] & carry
    return carry
