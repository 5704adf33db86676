"""Simulations that wait for Python while others go on in the same tree, so that one call values several leaves."""

from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.bits import copy_words
from tangled_search.core.compiled.kernels import inline
from tangled_search.search.mcts.visit_tree import NOT_WAITING, Trees

_SIMULATION = np.dtype([(name, np.int64) for name in ("depth", "waiting", "ticket")])


class SetAside(NamedTuple):
    """The waiting simulations of each tree. The last simulation of a round stays in `Trees` itself."""

    counts: Array  # int64 [trees]
    simulations: Array  # _SIMULATION [trees, room]
    paths: Array  # int32 [trees, room, max_length + 1]
    states: Array  # uint64 [trees, room, words]

    @staticmethod
    def allocate(trees: Trees, leaves_at_once: int) -> "SetAside":
        shape = len(trees.headers), leaves_at_once - 1
        paths, states = (np.empty((*shape, each.shape[1]), each.dtype) for each in (trees.paths, trees.states))
        return SetAside(np.zeros(shape[0], np.int64), np.empty(shape, _SIMULATION), paths, states)


@inline
def may_set_aside(trees: Trees, tree: int, aside: SetAside) -> bool:
    """Whether there is room for this simulation. The root's cannot be set aside, since the others need its priors."""
    return bool(trees.headers[tree].depth > 0 and aside.counts[tree] < aside.paths.shape[1])


@inline
def set_aside(trees: Trees, tree: int, aside: SetAside) -> None:
    header, place = trees.headers[tree], aside.counts[tree]
    kept = aside.simulations[tree, place]
    kept.depth, kept.waiting, kept.ticket = header.depth, header.waiting, header.ticket
    copy_words(trees.paths[tree, : header.depth + 1], aside.paths[tree, place])
    copy_words(trees.states[tree], aside.states[tree, place])
    aside.counts[tree], header.waiting = place + 1, NOT_WAITING


@inline
def take_up(trees: Trees, tree: int, aside: SetAside) -> None:
    """Make the simulation that was set aside last the tree's current simulation again."""
    aside.counts[tree] = place = aside.counts[tree] - 1
    header, kept = trees.headers[tree], aside.simulations[tree, place]
    header.depth, header.waiting, header.ticket = kept.depth, kept.waiting, kept.ticket
    copy_words(aside.paths[tree, place, : kept.depth + 1], trees.paths[tree])
    copy_words(aside.states[tree, place], trees.states[tree])
