"""The state of a component as a tree tensor network: allocate it, evolve it and measure its correlations."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from threadpoolctl import ThreadpoolController

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.lanes import aligned_zeros
from tangled_search.tangled.adjudicators.quantum.network.algebra import SIGNS, WIDTH
from tangled_search.tangled.adjudicators.quantum.network.sweeps import (
    FIRST_Z,
    MAX_KRYLOV,
    SPARE_TENSORS,
    TensorNetwork,
    sweep,
)
from tangled_search.tangled.adjudicators.quantum.network.tree import Tree, other_legs

_blas, _blas_lock = ThreadpoolController(), threading.Lock()


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    """Use one BLAS thread, since others would spin for longer than a small product takes. The limit is process-wide."""
    with _blas_lock, _blas.limit(limits=1, user_api="blas"):
        yield


class TreeState:
    """Starts as a random state. `sizes` is int64 [legs]: the size of one sector, a multiple of WIDTH on a bond."""

    def __init__(self, tree: Tree, sizes: Array) -> None:
        self._tree, self._sizes = tree, sizes
        start = int(tree.tour[0, 1])  # A leg of the centre, which is a tip of the tree.
        self._network = _lay_out(tree, sizes)
        (self._bond,) = (leg for leg in (start, *other_legs(start)) if leg in tree.bonds)
        # Each node's leg towards the centre, with every node after those between it and the centre.
        self._inward = [self._bond, int(tree.partners[self._bond])]
        for leg in self._inward:
            self._inward += [int(tree.partners[other]) for other in other_legs(leg) if other in tree.bonds]
        self._network.last_legs[np.array(self._inward) // 3] = self._inward

    @staticmethod
    def bytes_needed(sizes: Array) -> int:
        """A rough size: the spare tensors, plus a full double-precision copy of every tensor for measuring."""
        volumes = 32 * sizes.reshape(-1, 3).prod(axis=1)
        return int(5 * volumes.sum() + (SPARE_TENSORS + 20) * volumes.max())

    def evolve(self, angles: Array, accuracy: float, *, is_cooling: bool = False) -> None:
        sweep(self._network, self._tree.tour, angles, is_cooling, accuracy)

    @_one_blas_thread()
    def smallest_weights(self) -> Array:
        """float64 [legs]: the sum of each bond's two smallest Schmidt weights, which shows how much it truncates."""
        weights = np.zeros(len(self._sizes))
        for leg, tensor in self._weighted_tensors().items():
            matrix = tensor.reshape(-1, tensor.shape[-1])
            weights[[leg, self._tree.partners[leg]]] = np.linalg.eigvalsh(matrix.conj().T @ matrix)[:2].sum()
        return weights

    @_one_blas_thread()
    def correlations(self) -> Array:
        """float64 [spins, spins]. Each pair is measured where the paths from its two spins to the centre meet."""
        tree, weighted = self._tree, self._weighted_tensors()
        values = np.zeros(tree.couplings.shape)
        # For each leg, the Z of every spin beyond it, as [spin, out, in].
        flips = {leg: _spin_operators(int(tree.beyond[leg].sum()))[1] for leg in tree.groups}

        def measure(first: int, second: int, carried: Array) -> None:
            pairs = np.einsum("iab,jab->ij", carried, flips[second]).real
            values[np.ix_(tree.beyond[first], tree.beyond[second])] = np.triu(pairs, 1) if first == second else pairs

        for leg in reversed(self._inward):
            one, other = other_legs(leg)
            measure(one, other, _carry(flips[one], weighted[leg], 0, 1))
            for axis, group in enumerate((one, other)):
                if group in tree.groups:
                    density = _carry(np.eye(2 * self._sizes[leg])[None], weighted[leg], 2, axis)
                    measure(group, group, flips[group] @ density)
            tensor = self._tensor(leg)
            carried = np.concatenate([_carry(flips[one], tensor, 0, 2), _carry(flips[other], tensor, 1, 2)])
            spins = np.r_[np.flatnonzero(tree.beyond[one]), np.flatnonzero(tree.beyond[other])]
            flips[tree.partners[leg]] = carried[np.argsort(spins)]
        measure(self._inward[1], self._bond, flips[self._inward[1]])
        return values + values.T + np.eye(len(values))

    def _tensor(self, leg: int) -> Array:
        """complex128 [first leg, middle leg, last leg], with both sectors: the node whose last leg is `leg`."""
        shape = self._sizes[[*other_legs(leg), leg]]
        start = self._network.tensors[leg // 3]
        blocks = self._network.memory[start : start + 4 * shape.prod()].reshape(2, 2, *shape)
        whole = np.zeros((2, shape[0], 2, shape[1], 2, shape[2]), np.complex128)
        for last, first in np.ndindex(2, 2):
            whole[first, :, first ^ last, :, last] = blocks[last, first]
        return whole.reshape(2 * shape)

    def _weighted_tensors(self) -> dict[int, Array]:
        """By inward leg: each node's tensor as it would be if that node were the centre."""
        weighted = {self._bond: self._tensor(self._bond)}
        for leg in self._inward[1:]:
            outward = int(self._tree.partners[leg])
            nearer = int(self._network.last_legs[outward // 3])
            matrix = np.moveaxis(weighted[nearer], [*other_legs(nearer), nearer].index(outward), -1)
            weighted[leg] = self._tensor(leg) @ np.transpose(np.linalg.qr(matrix.reshape(-1, matrix.shape[-1]), "r"))
        return weighted


def _carry(operators: Array, tensor: Array, source: int, target: int) -> Array:
    """[operator, out, in]: the `operators` of the axis `source`, as they appear from the axis `target`."""
    moved = np.ascontiguousarray(np.moveaxis(tensor, (source, target), (0, 2)))
    size = moved.shape[2]
    adjoint = moved.reshape(-1, size).conj().T
    return np.array([adjoint @ (each @ moved.reshape(len(moved), -1)).reshape(-1, size) for each in operators])


def _spin_operators(spins: int) -> tuple[Array, Array]:
    """ΣX and each Z, in the eigenstates of the X's, with the even states first."""
    states = np.argsort(np.bitwise_count(np.arange(1 << spins)) % 2, kind="stable")
    flips = states[:, None] ^ states == (1 << np.arange(spins))[:, None, None]
    return np.diag(spins - 2.0 * np.bitwise_count(states)), flips.astype(np.float64)


def _group_operators(tree: Tree, leg: int) -> Array:
    """The operators of a group of spins, as `TensorNetwork` holds them. An edge's sign goes with its lower end."""
    spins = np.flatnonzero(tree.beyond[leg]).tolist()
    field, flips = _spin_operators(len(spins))
    couplings = np.einsum("ij,iab,jbc->ac", np.triu(tree.couplings[np.ix_(spins, spins)]), flips, flips)
    ends = [
        tree.couplings[lower, upper] * flips[spins.index(lower)] if lower in spins else flips[spins.index(upper)]
        for lower, upper in tree.edges[tree.cuts[leg]].tolist()
    ]
    half = len(field) // 2
    blocks = np.array([field, couplings, *ends]).reshape(-1, 2, half, 2, half)
    return blocks.sum(axis=3)  # Each operator takes a sector to just one other.


def _lay_out(tree: Tree, sizes: Array) -> TensorNetwork:
    cut_sizes, leg_sizes = np.r_[tree.cuts.sum(axis=1), 0], np.r_[sizes, 0]
    volumes = 4 * sizes.reshape(-1, 3).prod(axis=1)
    room = max(volumes.max(), 6 * sizes.max() ** 2) + 5 * WIDTH  # The excess keeps them apart in the processor's cache.
    lengths = np.r_[WIDTH, volumes, 2 * (FIRST_Z + cut_sizes) * leg_sizes**2, np.full(SPARE_TENSORS, room)]
    places = np.cumsum(-(-lengths // WIDTH) * WIDTH)
    tensors, operators, spare = np.split(places[:-1], np.cumsum([len(volumes), len(leg_sizes)]))
    memory = aligned_zeros(places[-1], np.complex64)
    memory[:WIDTH] = SIGNS
    memory[WIDTH : operators[0]] = np.random.default_rng(0).normal(size=operators[0] - WIDTH)
    for leg in tree.groups:
        values = _group_operators(tree, leg).ravel()
        memory[operators[leg] : operators[leg] + len(values)] = values
    cuts = np.argsort(~np.vstack([tree.cuts, tree.cuts[:1]]), axis=1, kind="stable")
    return TensorNetwork(
        memory=memory,
        tensors=tensors,
        last_legs=np.zeros(len(volumes), np.int64),
        sizes=leg_sizes,
        operators=operators,
        partners=tree.partners,
        cut_sizes=cut_sizes,
        cuts=cuts,
        spare=spare,
        lanczos=np.zeros((2, MAX_KRYLOV)),
        series=np.zeros((2, MAX_KRYLOV), np.complex128),
    )
