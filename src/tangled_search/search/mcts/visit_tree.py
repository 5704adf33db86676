"""The tree that Monte-Carlo searches share: visit counts and mean values, with each node's children side by side.

Positions are not stored, so transpositions are not merged. A simulation replays the moves from the root, which is
cheaper than the memory would be.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np

from tangled_search.core.arrays import Array, Record, copy_records
from tangled_search.core.compiled.kernels import inline, kernel
from tangled_search.core.compiled.scratch import recycled_array
from tangled_search.games.openings import NO_MOVE
from tangled_search.games.referee import Referee
from tangled_search.games.rules import Rules, mover_sign
from tangled_search.search.decisions import Decisions
from tangled_search.search.driver import MAX_TREE_BYTES, MAX_VISITS, Forest, TreeSearch
from tangled_search.search.leaves import (
    CompiledEvaluator,
    Evaluator,
    Leaves,
    answer,
    ask_referee,
    budgets_until,
    in_kernel,
)

ParametersT = TypeVar("ParametersT")

_MAX_RECYCLED_TREE_BYTES = 500_000  # A larger tree gains more from the huge pages that NumPy asks for.
ROOT = 0
NOT_WAITING, WAITING_FOR_EVALUATOR, WAITING_FOR_REFEREE = range(3)

# A search adds its own fields to these.
NODE_FIELDS = [
    ("mean", np.float64),  # The mean of the values backed up through this node, for the first player.
    ("move", np.int32),  # The move that leads here.
    ("visits", np.int32),
    ("first_child", np.int32),
    ("child_count", np.int32),  # 0 until the node is expanded.
    ("prior", np.float32),  # NaN with no policy.
    ("sign", np.float32),  # 1 if the first player chooses among the children, otherwise -1.
]
_TREE = np.dtype([(name, np.int64) for name in ("size", "spent", "depth", "waiting", "ticket")])


class Trees(NamedTuple):
    headers: Array  # _TREE [trees]
    nodes: Array  # [trees, capacity]
    roots: Array  # uint64 [trees, words]
    states: Array  # uint64 [trees, words]: where the simulation under way has got to.
    paths: Array  # int32 [trees, max_length + 1]: the nodes of that simulation, the root first.
    streams: Array  # uint64 [trees, 1]
    moves: Array  # int32 [max_branching], scratch space.
    weights: Array  # float32 [max_branching], likewise.


class VisitSearch(TreeSearch, Generic[ParametersT]):
    node: ClassVar[np.dtype[np.void]]
    reads_policy = True

    def __init__(
        self, referee: Referee, evaluator: Evaluator | None, parameters: ParametersT, leaves_at_once: int = 1
    ) -> None:
        """One tree may have `leaves_at_once` waiting for an evaluator that is not compiled."""
        super().__init__(referee)
        self.leaves_at_once = 1 if isinstance(evaluator, CompiledEvaluator) else leaves_at_once
        self.evaluator = evaluator
        self.parameters = parameters

    def capacity(self, budget: int) -> int:
        """A simulation expands at most one node."""
        return 1 + budget * self.game.max_branching

    def tree_bytes(self, budget: int) -> int:
        return self.capacity(budget) * self.node.itemsize

    def new_nodes(self, shape: tuple[int, int]) -> Array:
        is_small = shape[1] * self.node.itemsize <= _MAX_RECYCLED_TREE_BYTES
        return recycled_array(shape, self.node) if is_small else np.empty(shape, self.node)

    def amend(self, trees: Trees, decisions: Decisions) -> None:
        """Overwrite whatever this search does not decide by visit counts."""


class VisitForest(Forest):
    """The arrays of a batch of visit trees, and the reading of their results."""

    def __init__(
        self, search: VisitSearch[Any], advance: Callable[..., None], states: Array, streams: Array, budget: int
    ) -> None:
        """`advance` is the search's kernel. It takes rules, network, trees, leaves, parameters, `extras`, budget."""
        game, (count, words) = search.game, states.shape
        self.game, self.search, self._advance = game, search, advance
        self._network = in_kernel(search.evaluator)
        self.extras: tuple[Any, ...] = ()
        headers, nodes = np.zeros(count, _TREE), search.new_nodes((count, search.capacity(budget)))
        headers["size"] = 1
        nodes[:, ROOT] = 0
        paths, weights = np.zeros((count, game.max_length + 1), np.int32), np.empty(game.max_branching, np.float32)
        self.trees = Trees(headers, nodes, states.copy(), states.copy(), paths, streams, game.move_buffer(), weights)
        self._leaves = Leaves.allocate(
            count * search.leaves_at_once, words, game.action_count if search.reads_policy else 0
        )

    def grow(self, budget: int, deadline: float | None = None) -> None:
        search = self.search
        arguments = (search.referee.rules, self._network, self.trees, self._leaves, search.parameters, *self.extras)
        for allowed in budgets_until(budget, deadline):
            self._advance(*arguments, allowed)
            if not answer(self._leaves, search.referee, search.evaluator):
                return

    def decisions(self) -> Decisions:
        decisions = Decisions.blank(self.game, len(self.trees.roots))
        _read_trees(self.trees, decisions)
        decisions.policies[:] = decisions.visits / np.maximum(decisions.visits.sum(axis=1, keepdims=True), 1)
        self.search.amend(self.trees, decisions)
        return decisions

    @property
    def spent(self) -> int:
        return int(self.trees.headers["spent"][0])

    @property
    def room(self) -> int:
        free = self.trees.nodes.shape[1] - int(self.trees.headers["size"][0])
        return min(free // self.game.max_branching, MAX_VISITS - int(self.trees.nodes["visits"][0, ROOT]))

    def enlarge(self) -> bool:
        old, size = self.trees.nodes, int(self.trees.headers["size"][0])
        capacity = min(2 * old.shape[1], MAX_TREE_BYTES // old.itemsize)
        if capacity <= old.shape[1]:
            return False
        self.trees = self.trees._replace(nodes=self.search.new_nodes((1, capacity)))
        copy_records(old[:, :size], self.trees.nodes)
        return True

    def follow(self, moves: Sequence[int], states: Array, streams: Array) -> bool:
        kept = self.search.new_nodes((1, self.trees.nodes.shape[1]))
        if size := _copy_subtree(self.trees.nodes[0], np.array(moves, np.int64), kept[0]):
            self.trees = self.trees._replace(nodes=kept, roots=states.copy(), streams=streams)
            self.trees.headers["size"], self.trees.headers["spent"] = size, 0
        return size > 0


@kernel
def _copy_subtree(nodes: Array, moves: Array, kept: Array) -> int:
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


@inline
def expand(rules: Rules, trees: Trees, tree: int, node: Record) -> None:
    """Give `node`, the position that the simulation has reached, one unvisited child for each legal move."""
    header = trees.headers[tree]
    node.first_child = header.size
    node.child_count = rules.legal_moves(trees.states[tree], trees.moves)
    node.sign = mover_sign(rules, trees.states[tree])
    header.size += node.child_count
    for index in range(node.child_count):
        child = trees.nodes[tree, node.first_child + index]
        child.mean = 0.0
        child.move = trees.moves[index]
        child.visits = 0
        child.child_count = 0
        child.prior = np.nan


@inline
def back_up(trees: Trees, tree: int, value: float) -> None:
    """Credit the first player's `value` to every node of the simulation, which is then over."""
    header = trees.headers[tree]
    for depth in range(header.depth + 1):
        node = trees.nodes[tree, trees.paths[tree, depth]]
        node.visits += 1
        node.mean += (value - node.mean) / node.visits
    header.spent += 1
    header.waiting = NOT_WAITING


@inline
def value_ending(rules: Rules, trees: Trees, tree: int, state: Array, leaves: Leaves) -> None:
    """Back up the result of the finished game `state`. If only the referee knows it, ask, and wait."""
    header, result = trees.headers[tree], rules.outcome(state)[0]
    if math.isnan(result):
        header.waiting, header.ticket = WAITING_FOR_REFEREE, ask_referee(leaves, state)
    else:
        back_up(trees, tree, result)


@inline
def _most_visited(nodes: Array, node: Record) -> int:
    """The most visited child. Ties go to the better mean, and then to the larger prior."""
    best = node.first_child
    for index in range(best + 1, best + node.child_count):
        child, leader = nodes[index], nodes[best]
        if child.visits != leader.visits:
            ahead = child.visits > leader.visits
        elif child.mean != leader.mean:
            ahead = node.sign * (child.mean - leader.mean) > 0
        else:
            ahead = child.prior > leader.prior
        if ahead:
            best = index
    return best


@inline
def write_line(nodes: Array, first: int, decisions: Decisions, row: int) -> None:
    """Choose the root's child `first`, and write the principal variation: the most visited replies after it."""
    node = nodes[first]
    decisions.moves[row] = node.move
    ended = False
    for depth in range(decisions.lines.shape[1]):
        decisions.lines[row, depth] = NO_MOVE if ended else node.move
        ended = ended or not node.child_count
        if not ended:
            node = nodes[_most_visited(nodes, node)]
            ended = not node.visits


@kernel
def _read_trees(trees: Trees, decisions: Decisions) -> None:
    for tree in range(len(trees.headers)):
        nodes = trees.nodes[tree]
        root = nodes[ROOT]
        decisions.values[tree] = root.mean
        decisions.evaluations[tree] = trees.headers[tree].spent
        for index in range(root.first_child, root.first_child + root.child_count):
            child = nodes[index]
            decisions.visits[tree, child.move] = child.visits
            decisions.priors[tree, child.move] = child.prior
            if child.visits:
                decisions.move_values[tree, child.move] = child.mean
        write_line(nodes, _most_visited(nodes, root), decisions, tree)
