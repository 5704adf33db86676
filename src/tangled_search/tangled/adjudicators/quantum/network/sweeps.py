"""The one-site time-dependent variational principle (TDVP) on a tree, as kernels.

The method is that of Haegeman, Lubich, Oseledets, Vandereycken and Verstraete (2016), in Bauernfeind and Aichhorn's
form for trees (2020). One node at a time is the *centre*, and every other is an isometry that points towards it.

Node n has the legs 3n, 3n + 1 and 3n + 2. Flipping every spin leaves the state as it is, so each leg has an even and an
odd sector of equal size, and only four of a tensor's eight blocks are not zero. A tensor is stored as [last leg's
sector, first leg's sector, first leg, middle leg, last leg], with its legs in cyclic order.

A leg holds the operators of all that lies beyond it, as [operator, sector that it acts on, in, out]: ΣX, ΣJZZ, and then
one Z for each edge that the leg cuts. A Z changes the sector.
"""

from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.kernels import inline, kernel
from tangled_search.tangled.adjudicators.quantum.network.algebra import (
    add_scaled,
    normalise,
    orthonormalise,
    overlap,
    product,
    scale_into,
    subroutine,
)

EVOLVE, CROSS, CROSS_AND_REWIND = range(3)  # What a sweep can do at a leg.
FIELD, COUPLINGS, FIRST_Z = range(3)
MAX_KRYLOV = 32
SPARE_TENSORS = 3 + MAX_KRYLOV

Legs = tuple[int, int, int]


class TensorNetwork(NamedTuple):
    memory: Array  # complex64. The numbers below that are called places point into it.
    tensors: Array  # int64 [nodes]: places.
    last_legs: Array  # int64 [nodes]
    # The rest have one entry for each leg, and a last one of size 0. That is the middle leg of a bond's matrix, which
    # is stored as a tensor whose middle leg has one even state.
    sizes: Array  # int64: of one sector.
    operators: Array  # int64: places.
    partners: Array  # int64: the leg at the other end of a bond.
    cut_sizes: Array  # int64
    cuts: Array  # int64 [legs, most]: the numbers of the edges that each cuts.
    spare: Array  # int64 [SPARE_TENSORS]: places with room for any tensor.
    lanczos: Array  # float64 [2, MAX_KRYLOV]: a tridiagonal matrix.
    series: Array  # complex128 [2, MAX_KRYLOV]


@kernel
def sweep(network: TensorNetwork, tour: Array, angles: Array, is_cooling: bool, accuracy: float) -> None:
    """Go along `tour`, int64 [actions, 2], and back again, once for each two rows of `angles`.

    `angles` is float64 [sweeps, 2]: Γ and J, each times the step. Cooling is in imaginary time. It does not rewind
    bonds, so that it seeks the ground state as DMRG does.
    """
    for row in range(len(angles)):
        field, coupling = -angles[row, 0], angles[row, 1]
        for index in range(len(tour)):
            action, leg = tour[len(tour) - 1 - index] if row % 2 else tour[index]
            if action == EVOLVE:
                legs, rate = _ending_in(network.last_legs[leg // 3]), -1 + 0j if is_cooling else -1j
                _evolve(network, legs, network.tensors[leg // 3], field, coupling, rate, accuracy)
                continue
            if row % 2:
                leg = network.partners[leg]
            _split(network, leg)
            if action == CROSS_AND_REWIND and not is_cooling:
                legs = (network.partners[leg], len(network.sizes) - 1, leg)
                _evolve(network, legs, network.spare[0], field, coupling, 1j, accuracy)
            _absorb(network, network.partners[leg])


@inline
def _ending_in(leg: int) -> Legs:
    first = leg - leg % 3
    return first + (leg + 1) % 3, first + (leg + 2) % 3, leg


@inline
def _shape(network: TensorNetwork, legs: Legs) -> Legs:
    return network.sizes[legs[0]], network.sizes[legs[1]], network.sizes[legs[2]]


@inline
def _operator(network: TensorNetwork, leg: int, number: int) -> int:
    return network.operators[leg] + number * 2 * network.sizes[leg] ** 2


@subroutine
def _apply(
    memory: Array,
    shape: Legs,
    axis: int,
    matrix: int,
    source: int,
    out: int,
    flips: int,
    is_odd: int,
    scale: float,
    adds: bool,
) -> None:
    """One operator on one axis. A Z `flips` the sector, and a tensor `is_odd` if one Z has acted on it."""
    first, middle, last = shape
    is_bond, middle = middle == 0, max(middle, 1)
    block, size = first * middle * last, shape[axis]
    for number in range(4):
        if is_bond and (number >> 1) ^ (number & 1) != is_odd:
            continue
        last_sector, first_sector = number >> 1, number & 1
        sector = (first_sector, first_sector ^ last_sector ^ is_odd, last_sector)[axis]
        start, part = source + number * block, matrix + sector * size * size
        target = out + (number ^ (flips, 0, 2 * flips)[axis]) * block
        if axis == 2:
            product(memory, (first * middle, last, last), (start, last, 1), part, target, scale, adds)
        else:
            width = last if axis else middle * last
            for offset in range(0, block, size * width):
                product(memory, (size, size, width), (part, 1, size), start + offset, target + offset, scale, adds)


@subroutine
def _add_couplings(
    network: TensorNetwork, legs: Legs, one: int, other: int, source: int, out: int, scale: float
) -> None:
    """Add the terms of the edges that pass from the axis `one` to the axis `other`."""
    memory, shape, halfway = network.memory, _shape(network, legs), network.spare[1]
    for ours in range(network.cut_sizes[legs[one]]):
        for theirs in range(network.cut_sizes[legs[other]]):
            if network.cuts[legs[one], ours] == network.cuts[legs[other], theirs]:
                first = _operator(network, legs[one], FIRST_Z + ours)
                second = _operator(network, legs[other], FIRST_Z + theirs)
                _apply(memory, shape, one, first, source, halfway, 1, 0, 1.0, False)
                _apply(memory, shape, other, second, halfway, out, 1, 1, scale, True)


@subroutine
def _evolve(
    network: TensorNetwork, legs: Legs, tensor: int, field: float, coupling: float, rate: complex, accuracy: float
) -> None:
    """Multiply `tensor` by exp(rate · H) and normalise it, by Lanczos's method."""
    memory, shape, basis = network.memory, _shape(network, legs), network.spare[3:]
    length, diagonal, beside = 4 * shape[0] * max(shape[1], 1) * shape[2], network.lanczos[0], network.lanczos[1]
    place = network.spare[2]
    for leg in legs:  # Each leg's own energy, as one matrix.
        own_field, own_couplings = _operator(network, leg, FIELD), _operator(network, leg, COUPLINGS)
        for index in range(2 * network.sizes[leg] ** 2):
            memory[place] = field * memory[own_field + index] + coupling * memory[own_couplings + index]
            place += 1
    scale_into(memory, basis[0], 1.0, tensor, length)
    normalise(memory, basis[0], length)
    count, error = 0, 1.0
    while count + 1 < MAX_KRYLOV and error > accuracy:
        vector, image, place = basis[count], basis[count + 1], network.spare[2]
        scale_into(memory, image, -beside[count - 1] if count else 0.0, basis[max(count - 1, 0)], length)
        for axis in range(3):
            if shape[axis]:
                _apply(memory, shape, axis, place, vector, image, 0, 0, 1.0, True)
            place += 2 * shape[axis] ** 2
        for axis in range(3):
            _add_couplings(network, legs, axis, (axis + 1) % 3, vector, image, coupling)
        diagonal[count] = overlap(memory, vector, image, length).real
        add_scaled(memory, image, complex(-diagonal[count]), vector, length)
        beside[count] = normalise(memory, image, length)
        count += 1
        error *= beside[count - 1] / (count + 1)  # The bound of Jawecki, Auzinger and Koch (2020).
    diagonal[count], count = diagonal[count - 1], count + 1  # The last vector is free, and its energy hardly matters.
    _exponentiate(diagonal, beside, count, rate, network.series)
    scale_into(memory, tensor, 0.0, tensor, length)
    for index in range(count):
        add_scaled(memory, tensor, network.series[0, index], basis[index], length)
    normalise(memory, tensor, length)


@subroutine
def _exponentiate(diagonal: Array, beside: Array, count: int, rate: complex, series: Array) -> None:
    """Put the first column of exp(rate · T), up to a factor, in `series[0]`, by Taylor's series in short steps."""
    total, term = series[0], series[1]
    reach = 0.0
    for index in range(count):
        total[index] = index == 0
        reach = max(reach, abs(diagonal[index] - diagonal[0]) + 2 * beside[max(index - 1, 0)])
    steps = 1 + int(reach / 6)
    for _ in range(steps):
        for index in range(count):
            term[index] = total[index]
        order, largest = 0, 1.0
        while largest > 1e-16:
            order, largest, above = order + 1, 0.0, 0j
            factor = rate * (1 / (steps * order))
            for index in range(count):
                below = beside[index] * term[index + 1] if index + 1 < count else 0j
                value = factor * (above + (diagonal[index] - diagonal[0]) * term[index] + below)
                above, term[index] = beside[index] * term[index], value
                total[index] += value
                largest = max(largest, value.real**2 + value.imag**2)


@subroutine
def _split(network: TensorNetwork, leg: int) -> None:
    """Make the centre an isometry towards `leg`, and leave the bond's matrix in the first spare tensor."""
    memory, node = network.memory, leg // 3
    tensor, bond, columns, conjugate = network.tensors[node], network.spare[0], network.spare[1], network.spare[2]
    old, turns = _shape(network, _ending_in(network.last_legs[node])), (leg - network.last_legs[node]) % 3
    legs = _ending_in(leg)
    first, middle, last = _shape(network, legs)
    strides, rows = (old[1] * old[2], old[2], 1), 2 * first * middle
    first_stride, middle_stride, last_stride = strides[turns], strides[(turns + 1) % 3], strides[(turns + 2) % 3]
    scale_into(memory, bond, 0.0, bond, 4 * last * last)
    for sector in range(2):
        for first_sector in range(2):
            sectors = (first_sector, first_sector ^ sector, sector)
            block = tensor + (2 * sectors[(2 - turns) % 3] + sectors[-turns % 3]) * first * middle * last
            for column in range(last):
                target = columns + (sector * last + column) * rows + first_sector * first * middle
                for one in range(first):
                    source = block + column * last_stride + one * first_stride
                    for other in range(middle):
                        value = memory[np.uint64(source + other * middle_stride)]
                        memory[np.uint64(target + one * middle + other)] = value
        orthonormalise(memory, columns + sector * last * rows, last, rows, bond + 3 * sector * last * last)
    normalise(memory, bond, 4 * last * last)
    for sector in range(2):
        for row in range(rows):
            for column in range(last):
                value = memory[np.uint64(columns + (sector * last + column) * rows + row)]
                place = (sector * rows + row) * last + column
                memory[np.uint64(tensor + place)], memory[np.uint64(conjugate + place)] = value, value.conjugate()
    network.last_legs[node] = leg
    _pass_operators(network, legs, tensor, conjugate)


@subroutine
def _pass_operators(network: TensorNetwork, legs: Legs, tensor: int, conjugate: int) -> None:
    """Project the operators of the first two legs through the isometry, for the node beyond the last."""
    memory, shape, image, partner = network.memory, _shape(network, legs), network.spare[3], network.partners[legs[2]]
    rows, size = 2 * shape[0] * shape[1], shape[2]
    for number in range(FIRST_Z + network.cut_sizes[partner]):
        flips = int(number >= FIRST_Z)
        for axis in range(2):
            if not flips:
                _apply(memory, shape, axis, _operator(network, legs[axis], number), tensor, image, 0, 0, 1.0, axis > 0)
                continue
            for index in range(network.cut_sizes[legs[axis]]):
                if network.cuts[legs[axis], index] == network.cuts[partner, number - FIRST_Z]:
                    matrix = _operator(network, legs[axis], FIRST_Z + index)
                    _apply(memory, shape, axis, matrix, tensor, image, 1, 0, 1.0, False)
        if number == COUPLINGS:
            _add_couplings(network, legs, 0, 1, tensor, image, 1.0)
        for sector in range(2):
            left, right = (image + sector * rows * size, 1, size), conjugate + (sector ^ flips) * rows * size
            out = _operator(network, partner, number) + sector * size * size
            product(memory, (size, rows, size), left, right, out, 1.0, False)


@subroutine
def _absorb(network: TensorNetwork, leg: int) -> None:
    """Multiply the bond's matrix into the node of `leg`, which becomes the centre."""
    first, middle, size = _shape(network, _ending_in(leg))
    memory, tensor, rows = network.memory, network.tensors[leg // 3], 2 * first * middle
    transposed, result = network.spare[1], network.spare[2]
    for sector in range(2):
        for index in range(size * size):
            source = network.spare[0] + (3 * sector * size + index % size) * size + index // size
            memory[transposed + index] = memory[source]
        product(memory, (rows, size, size), (tensor + sector * rows * size, size, 1), transposed, result, 1.0, False)
        scale_into(memory, tensor + sector * rows * size, 1.0, result, rows * size)
