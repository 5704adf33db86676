"""What a simulation or a sampler returns for one board. Each kind is a tuple of arrays, which the store keeps whole."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.bits import count_bits
from tangled_search.core.compiled.kernels import kernel
from tangled_search.core.errors import InputError
from tangled_search.core.units import format_bytes
from tangled_search.tangled.adjudicators.classes.orbits import FIXED_ONE, OrbitEstimate, Orbits

READS_PER_WORD = 64
_MAX_DEVIATION_BYTES = 2_000_000_000
_LEAST_BLOCKS = 32  # Enough for a standard error that is itself good to about 13%.
LEAST_GAUGES = 8  # With fewer, the scatter between gauges says too little about the error.
_LANES = np.arange(READS_PER_WORD, dtype=np.uint64)


class Correlations(NamedTuple):
    """Correlations that were computed, and not sampled."""

    values: Array  # float64 [vertices, vertices]
    bounds: Array  # float64 [vertices, vertices]: the error of each.

    def estimate(self, orbits: Orbits) -> OrbitEstimate:
        first, second, signs = orbits.pairs.T
        starts, sizes = orbits.starts[:-1], np.diff(orbits.starts)
        totals = np.add.reduceat(np.rint(self.values[first, second] * FIXED_ONE).astype(np.int64) * signs, starts)
        bounds = np.maximum.reduceat(self.bounds[first, second], starts)
        return OrbitEstimate(np.rint(totals / sizes).astype(np.int64), bounds, np.empty((len(sizes), 0)), 0.0)


class ReadBlocks(NamedTuple):
    """Reads in independent blocks. Those within a block may be correlated, so errors are taken across blocks."""

    words: Array  # uint64 [vertices, blocks]: bit r is set where the block's read r has spin -1. Spare bits are 0.
    sizes: Array  # int64 [blocks]: the reads in each block.

    @classmethod
    def of(cls, spins: Array, sizes: Array) -> "ReadBlocks":
        """From `spins`, [reads, vertices] of ±1, which fill one block after another."""
        bits = np.zeros((spins.shape[1], len(sizes), READS_PER_WORD), np.bool_)
        bits[:, sizes[:, None] > _LANES] = spins.T < 0
        words = np.packbits(bits, axis=2, bitorder="little").view("<u8")[:, :, 0]
        return cls(np.ascontiguousarray(words, np.uint64), sizes)

    def estimate(self, orbits: Orbits) -> OrbitEstimate:
        count, reads = len(orbits.starts) - 1, int(self.sizes.sum())
        if (needed := 8 * count * len(self.sizes)) > _MAX_DEVIATION_BYTES:
            raise InputError(
                f"The errors of {count:,} correlations over {reads:,} reads would need {format_bytes(needed)}. "
                f"Use at most {reads * _MAX_DEVIATION_BYTES // needed:,} reads."
            )
        # Even if all reads agree, another could differ. One read moves a correlation by 2 / reads.
        estimate = OrbitEstimate(
            np.empty(count, np.int64), np.zeros(count), np.empty((count, len(self.sizes))), 2 / reads
        )
        _average_blocks(self, reads, orbits, estimate)
        return estimate

    def spins(self) -> Array:
        """int8 [reads, vertices]."""
        blocks, lanes = np.nonzero(self.sizes[:, None] > _LANES)
        octets = np.ascontiguousarray(self.words.T).astype("<u8").view(np.uint8).reshape(len(self.sizes), -1, 8)
        return 1 - 2 * np.unpackbits(octets, axis=2, bitorder="little")[blocks, :, lanes].astype(np.int8)


class CountedReads(NamedTuple):
    """Independent reads, with equal ones merged."""

    rows: Array  # uint8 [rows, bytes]: `np.packbits` of the spins that are -1.
    counts: Array  # int64 [rows]
    vertices: Array  # int64, a scalar.

    @classmethod
    def of(cls, spins: Array, counts: Array) -> "CountedReads":
        """From `spins`, [rows, vertices] of ±1, in which row r was seen `counts[r]` times."""
        rows, inverse = np.unique(np.packbits(spins < 0, axis=1), axis=0, return_inverse=True)
        return cls(rows, np.bincount(inverse.ravel(), counts).astype(np.int64), np.array(spins.shape[1], np.int64))

    def spins(self) -> Array:
        """int8 [reads, vertices], in a fixed order that looks random, so that any part is a fair sample."""
        rows = np.repeat(np.arange(len(self.rows)), self.counts)
        return self.distinct_spins()[np.random.default_rng(0).permutation(rows)]

    def distinct_spins(self) -> Array:
        """int8 [rows, vertices]."""
        return 1 - 2 * np.unpackbits(self.rows, axis=1, count=int(self.vertices)).astype(np.int8)

    def estimate(self, orbits: Orbits) -> OrbitEstimate:
        return ReadBlocks.of(self.spins(), block_sizes(int(self.counts.sum()))).estimate(orbits)


class GaugedReads(NamedTuple):
    """An annealer's reads, with their gauges undone. Reads under one gauge share the biases of their qubits."""

    rows: Array  # As in `CountedReads`, gauge after gauge.
    counts: Array
    vertices: Array
    gauges: Array  # int64 [rows]: the number of each row's gauge, rising from 0.

    @classmethod
    def of(cls, groups: Sequence[CountedReads]) -> "GaugedReads":
        """From the reads of each gauge."""
        rows, counts, vertices = zip(*groups, strict=True)
        gauges = np.repeat(np.arange(len(groups)), [len(each) for each in counts])
        return cls(np.vstack(rows), np.concatenate(counts), vertices[0], gauges)

    def by_gauge(self) -> list[CountedReads]:
        starts = np.flatnonzero(np.diff(self.gauges)) + 1
        groups = zip(np.split(self.rows, starts), np.split(self.counts, starts), strict=True)
        return [CountedReads(rows, counts, self.vertices) for rows, counts in groups]

    def pooled(self) -> CountedReads:
        return CountedReads(self.rows, self.counts, self.vertices)

    def spins(self) -> Array:
        return self.pooled().spins()

    def estimate(self, orbits: Orbits) -> OrbitEstimate:
        """Errors are taken across gauges, since more reads under one gauge do not average out its bias."""
        totals = np.bincount(self.gauges, self.counts).astype(np.int64)
        if len(totals) < LEAST_GAUGES:
            return self.pooled().estimate(orbits)
        words = -(-totals // READS_PER_WORD)
        firsts = np.cumsum(words) - words
        sizes = np.full(words.sum(), READS_PER_WORD, np.int64)
        sizes[firsts] -= words * READS_PER_WORD - totals
        spins = np.repeat(self.pooled().distinct_spins(), self.counts, axis=0)
        estimate = ReadBlocks.of(spins, sizes).estimate(orbits)
        # A gauge's deviation is the sum over its words. Bessel's correction is changed from words to gauges.
        correction = np.sqrt((1 - 1 / len(sizes)) / (1 - 1 / len(totals)))
        deviations = np.add.reduceat(estimate.deviations, firsts, axis=1) * correction
        return estimate._replace(deviations=np.ascontiguousarray(deviations))


SpinMeasurement: TypeAlias = Correlations | ReadBlocks | CountedReads | GaugedReads


def block_sizes(reads: int) -> Array:
    """int64 [blocks]: `reads` dealt evenly into words, using more words than needed where the reads are few."""
    blocks = min(reads, max(_LEAST_BLOCKS, -(-reads // READS_PER_WORD)))
    return (reads + np.arange(blocks)) // blocks


@kernel
def _average_blocks(blocks: ReadBlocks, reads: int, orbits: Orbits, estimate: OrbitEstimate) -> None:
    """Fill in the estimate's means and deviations, by the usual formula for a ratio over clusters."""
    words, sizes = blocks
    count = len(sizes)
    scale = np.sqrt(count / max(count - 1, 1)) / reads
    for orbit in range(len(estimate.means)):
        sums = estimate.deviations[orbit]  # Whole numbers until the last step, so their order does not matter.
        for block in range(count):
            sums[block] = 0.0
        total = 0
        for pair in range(orbits.starts[orbit], orbits.starts[orbit + 1]):
            first, second, sign = words[orbits.pairs[pair, 0]], words[orbits.pairs[pair, 1]], orbits.pairs[pair, 2]
            for block in range(count):
                agreement = sign * (sizes[block] - 2 * count_bits(first[block] ^ second[block]))
                sums[block] += agreement
                total += agreement
        share = 1.0 / (orbits.starts[orbit + 1] - orbits.starts[orbit])
        mean = total * share / reads
        estimate.means[orbit] = np.rint(mean * FIXED_ONE)
        for block in range(count):
            sums[block] = (sums[block] * share - mean * sizes[block]) * scale
