"""The tree of unbounded minimax: positions in a hash table, each with an edge for every legal move.

Following Cohen-Solal, an edge has a value v, a completion c and a resolution r, all for the first player. c is 1 or -1
for a proven win or loss and otherwise 0, so a proven draw is c = 0 with r set. A fractional result is resolved like a
draw, and v carries its size.
"""

from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array, Record
from tangled_search.core.compiled.bits import copy_words, same_words, table_hash
from tangled_search.core.compiled.kernels import inline
from tangled_search.games.base import Game

NO_NODE = -1
# How edges are ranked, after the completion: by value and then more selections, or by selections and then value.
BEST, SAFE = range(2)

# Most look-ups are for children that are not there. So the part of the hash table in use is kept small enough for the
# processor's cache, and empty enough for a look-up to end at its first slot.
_FIRST_SLOTS, _SLOTS_PER_NODE, _SLOT_GROWTH = 256, 8, 4

_STATUS = [("value", np.float32), ("completion", np.int8), ("resolved", np.bool_)]
_NODE = np.dtype(
    [
        *_STATUS,
        ("sign", np.int8),
        ("first_edge", np.int32),
        ("edge_count", np.int32),
        ("next_edge", np.int32),  # The edge to search next, unless the node is resolved.
    ],
    align=True,
)
_EDGE = np.dtype(
    [
        *_STATUS,
        ("awaits", np.int8),
        ("move", np.int32),
        ("selections", np.int32),
        ("child", np.int32),  # The node that it leads to, or the ticket for its value while it awaits one.
    ],
    align=True,
)
_TREE = np.dtype(
    [(name, np.int64) for name in ("node_count", "edge_count", "slot_count", "root", "spent", "depth", "waiting")]
)


class Trees(NamedTuple):
    headers: Array  # _TREE [trees]
    nodes: Array  # _NODE [trees, capacity]: the expanded positions, and the finished games, which have no edges.
    node_states: Array  # uint64 [trees, capacity, words]
    edges: Array  # _EDGE [trees, capacity]
    slots: Array  # int32 [trees, a power of two]: open addressing; a node's index plus 1, or 0 if empty.
    path_nodes: Array  # int32 [trees, max_length + 1]: the iteration under way, the root first.
    path_edges: Array  # int32 [trees, max_length + 1]
    streams: Array  # uint64 [trees, 1]
    state: Array  # uint64 [words], scratch space.
    moves: Array  # int32 [max_branching], scratch space.

    @staticmethod
    def allocate(game: Game, streams: Array, capacity: int) -> "Trees":
        """Room for `capacity` edges in each tree. Every node but a root has an edge that leads to it."""
        count, words, nodes = len(streams), len(game.start()), capacity + game.max_length
        headers, slots = np.zeros(count, _TREE), np.empty((count, _slot_count(nodes)), np.int32)
        headers["slot_count"], slots[:, :_FIRST_SLOTS] = _FIRST_SLOTS, 0
        return Trees(
            headers,
            np.empty((count, nodes), _NODE),
            np.empty((count, nodes, words), np.uint64),
            np.empty((count, capacity), _EDGE),
            slots,
            np.empty((count, game.max_length + 1), np.int32),
            np.empty((count, game.max_length + 1), np.int32),
            streams,
            game.start(),
            game.move_buffer(),
        )


def tree_bytes(game: Game, capacity: int) -> int:
    states = (capacity + game.max_branching) * game.start().nbytes  # Of the nodes, and of the leaves that wait.
    return states + capacity * (_NODE.itemsize + _EDGE.itemsize) + 4 * _slot_count(capacity)


def _slot_count(nodes: int) -> int:
    return max(1 << (nodes + nodes // 4).bit_length(), _FIRST_SLOTS)


@inline
def find_slot(trees: Trees, tree: int, state: Array) -> int:
    """The slot that holds `state`, or the empty one where it belongs. Whole states are compared, not hashes."""
    mask = trees.headers[tree].slot_count - 1
    slot = np.int64(table_hash(state) & np.uint64(mask))
    while trees.slots[tree, slot]:
        if same_words(trees.node_states[tree, trees.slots[tree, slot] - 1], state):
            break
        slot = (slot + 1) & mask
    return int(slot)


@inline
def find_node(trees: Trees, tree: int, state: Array) -> int:
    return trees.slots[tree, find_slot(trees, tree, state)] - 1


@inline
def find_or_add_node(trees: Trees, tree: int, state: Array) -> int:
    """A new node is unresolved and has no edges."""
    header = trees.headers[tree]
    if _SLOTS_PER_NODE * header.node_count > header.slot_count and header.slot_count < trees.slots.shape[1]:
        _spread_slots(trees, tree)
    slot = find_slot(trees, tree, state)
    if not trees.slots[tree, slot]:
        copy_words(state, trees.node_states[tree, header.node_count])
        node = trees.nodes[tree, header.node_count]
        node.edge_count = 0
        node.resolved = False
        header.node_count += 1
        trees.slots[tree, slot] = header.node_count
    return trees.slots[tree, slot] - 1


@inline
def _spread_slots(trees: Trees, tree: int) -> None:
    header = trees.headers[tree]
    header.slot_count = min(_SLOT_GROWTH * header.slot_count, trees.slots.shape[1])
    for slot in range(header.slot_count):
        trees.slots[tree, slot] = 0
    for node in range(header.node_count):
        trees.slots[tree, find_slot(trees, tree, trees.node_states[tree, node])] = node + 1


@inline
def copy_status(source: Record, target: Record) -> None:
    target.value, target.completion, target.resolved = source.value, source.completion, source.resolved


@inline
def _outranks(edge: Record, leader: Record, sign: int, order: int) -> bool:
    if edge.completion != leader.completion:
        return sign * (edge.completion - leader.completion) > 0
    if edge.value != leader.value and (order != SAFE or edge.selections == leader.selections):
        return sign * (edge.value - leader.value) > 0
    return edge.selections > leader.selections


@inline
def top_edge(edges: Array, node: Record, order: int) -> int:
    """The index of the edge that `node`'s mover ranks first. Edges were shuffled, so a full tie is broken at random."""
    best = -1
    for index in range(node.first_edge, node.first_edge + node.edge_count):
        if best < 0 or _outranks(edges[index], edges[best], node.sign, order):
            best = index
    return best


@inline
def back_up(edges: Array, node: Record) -> None:
    """Take the best edge's value and completion. A node is resolved by a proven win, or when all its edges are.

    The same pass finds the next edge to search: the best of the unresolved, and among equals the least selected.
    """
    own, sign = edges[node.first_edge : node.first_edge + node.edge_count], np.float32(node.sign)
    best_open, best_resolved, open_value = -1, -1, np.float32(-np.inf)
    for index in range(len(own)):
        edge = own[index]
        if edge.resolved:
            if best_resolved < 0 or _outranks(edge, own[best_resolved], node.sign, BEST):
                best_resolved = index
        elif best_open < 0 or (
            sign * edge.value >= open_value
            and (sign * edge.value > open_value or edge.selections < own[best_open].selections)
        ):
            best_open, open_value = index, sign * edge.value
    resolved_leads = best_open < 0 or (
        best_resolved >= 0 and _outranks(own[best_resolved], own[best_open], node.sign, BEST)
    )
    copy_status(own[best_resolved if resolved_leads else best_open], node)
    node.resolved, node.next_edge = node.completion != 0 or best_open < 0, node.first_edge + best_open
