"""The tree of Monte-Carlo searches: visit counts and mean values, with each node's children side by side.

Positions are not stored, so transpositions are not merged. A simulation replays the moves from the root, which is
cheaper than the memory would be.
"""

import math
from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array, Record
from tangled_search.core.compiled.kernels import inline, kernel
from tangled_search.core.compiled.records import span_between
from tangled_search.games.rules import Rules, mover_sign
from tangled_search.search.rule import NO_CHILD, Children, Rule, Step
from tangled_search.search.rule_search import Worth, selected

ROOT = 0
NOT_WAITING, WAITING_FOR_EVALUATOR, WAITING_FOR_REFEREE = range(3)

# A rule adds its own fields to these.
NODE_FIELDS = (
    ("mean", np.float64),  # The mean of the values backed up through this node, for the first player.
    ("move", np.int32),  # The move that leads here.
    ("visits", np.int32),
    ("first_child", np.int32),
    ("child_count", np.int32),  # 0 until the node is expanded.
    ("prior", np.float32),  # NaN with no network.
    ("sign", np.float32),  # 1 if the first player chooses among the children, otherwise -1.
)
HEADER = np.dtype([(name, np.int64) for name in ("size", "spent", "depth", "waiting", "ticket")])


class Trees(NamedTuple):
    headers: Array  # HEADER [trees]
    nodes: Array  # [trees, capacity]
    spare: Array  # [2]: a new node, and room for one that is being moved.
    roots: Array  # uint64 [trees, words]
    states: Array  # uint64 [trees, words]: where the simulation under way has got to.
    paths: Array  # int32 [trees, max_length + 1]: the nodes of that simulation, the root first.
    streams: Array  # uint64 [trees, 1]
    moves: Array  # int32 [max_branching], scratch space.
    weights: Array  # float32 [max_branching], likewise.
    scratch: Array  # The rule's.
    later_movers: Array  # float32 [actions], all zeros except during a back-up.


class Growth(NamedTuple):
    """The traits of a rule and of its setting that the kernels read."""

    worth: Worth
    reads_policy: bool
    orders_children: bool
    temperature: float
    expansion_threshold: int


children_of = span_between("first_child", "child_count")


@inline
def step_at(
    rules: Rules, trees: Trees, tree: int, children: Children, depth: int, child: int, value: float, is_exact: bool
) -> Step:
    """The casts give every step one type, so that a rule's helper methods are compiled once."""
    return Step(
        np.int64(depth),  # type: ignore[arg-type]
        np.int64(child),  # type: ignore[arg-type]
        np.float64(value),
        bool(is_exact),
        trees.streams[tree],
        trees.scratch[: len(children)],
        trees.later_movers,
        rules,
        trees.states[tree],
    )


@inline
def expand(rules: Rules, trees: Trees, tree: int, node: Record) -> None:
    """Give `node`, the position that the simulation has reached, one unvisited child for each legal move."""
    header = trees.headers[tree]
    node.first_child = header.size
    node.child_count = rules.legal_moves(trees.states[tree], trees.moves)
    node.sign = mover_sign(rules, trees.states[tree])
    header.size += node.child_count
    children = children_of(trees.nodes[tree], node)
    for index in range(len(children)):
        children[index] = trees.spare[0]
        children[index].move = trees.moves[index]


@inline
def is_finished(rule: Rule, root: Record) -> bool:
    if not rule.is_solved(root):
        return False
    if not root.visits:
        raise ValueError("is_solved is true of a node that has never been visited")
    return True


@inline
def select(rules: Rules, rule: Rule, trees: Trees, tree: int, depth: int, node: Record) -> int:
    children = children_of(trees.nodes[tree], node)
    return selected(rule, node, children, step_at(rules, trees, tree, children, depth, NO_CHILD, math.nan, False))


@inline
def go_down(trees: Trees, tree: int, depth: int, index: int) -> Record:
    """Make a node the last of the simulation's path. Unsigned indices spare Numba's test for negative ones."""
    trees.headers[tree].depth, trees.paths[np.uint64(tree), np.uint64(depth)] = depth, index
    return trees.nodes[np.uint64(tree), np.uint64(index)]


@inline
def count_visit(node: Record, value: float) -> None:
    node.visits += 1
    node.mean += (value - node.mean) / node.visits


@inline
def child_on_path(trees: Trees, tree: int, depth: int, node: Record) -> int:
    """The index, among the children of the simulation's node at `depth`, of its next node."""
    return trees.paths[tree, depth + 1] - node.first_child if depth < trees.headers[tree].depth else NO_CHILD


@kernel
def copy_subtree(nodes: Array, moves: Array, kept: Array) -> int:
    """Copy the subtree that `moves` lead to, breadth first, and return its size: 0 if its root was never expanded."""
    top = ROOT
    for move in moves:
        parent = nodes[top]
        if not parent.child_count:
            return 0
        for index in range(parent.first_child, parent.first_child + parent.child_count):
            if nodes[index].move == move:
                top = index
    if not nodes[top].child_count:
        return 0
    kept[ROOT] = nodes[top]
    done, size = 0, 1
    while done < size:
        node = kept[done]
        for offset in range(node.child_count):
            kept[size + offset] = nodes[node.first_child + offset]
        node.first_child = size
        done, size = done + 1, size + node.child_count
    return size
