"""A rule on a batch of visit trees: their arrays, and the rounds in which they grow."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tangled_search.core.arrays import Array, copy_records
from tangled_search.core.compiled.scratch import recycled_array
from tangled_search.games.referee import Referee
from tangled_search.search.decisions import Decisions
from tangled_search.search.driver import MAX_TREE_BYTES, MAX_VISITS
from tangled_search.search.leaves import CompiledEvaluator, Evaluator, Leaves, answer, budgets_until, in_kernel
from tangled_search.search.mcts import network_leaves, playout_leaves
from tangled_search.search.mcts.histories import Histories
from tangled_search.search.mcts.reading import read_table, read_trees
from tangled_search.search.mcts.set_aside import SetAside
from tangled_search.search.mcts.visit_tree import HEADER, NODE_FIELDS, ROOT, Growth, Trees, copy_subtree
from tangled_search.search.rule import Rule
from tangled_search.search.rule_search import RuleForest, RuleSearch, Setting, blank_node, new_scratch

_MAX_RECYCLED_TREE_BYTES = 500_000  # A larger tree gains more from the huge pages that NumPy asks for.


class VisitSearch(RuleSearch):
    def __init__(self, rule: Any, referee: Referee, evaluator: Evaluator | None, setting: Setting) -> None:
        super().__init__(rule, referee, evaluator, setting)
        self.has_playouts = self.traits.leaves != "network"
        self.leaves_at_once = 1 if isinstance(evaluator, CompiledEvaluator) else setting.leaves_at_once
        self.spare = blank_node(rule, NODE_FIELDS).repeat(2)
        self.spare["prior"] = np.nan
        self.growth = Growth(
            setting.worth,
            self.reads_policy,
            bool(self.traits.orders_children),
            float(self.traits.temperature),
            # With no network to ask, a node needs its children only once a simulation passes through it.
            1 if evaluator is None else int(self.traits.expansion_threshold),
        )

    def capacity(self, budget: int) -> int:
        """A simulation expands at most one node."""
        return 1 + budget * self.game.max_branching

    def tree_bytes(self, budget: int) -> int:
        return self.capacity(budget) * self.spare.itemsize

    def new_nodes(self, shape: tuple[int, int]) -> Array:
        is_small = shape[1] * self.spare.itemsize <= _MAX_RECYCLED_TREE_BYTES
        return recycled_array(shape, self.spare.dtype) if is_small else np.empty(shape, self.spare.dtype)

    def new_forest(self, rule: Rule, states: Array, streams: Array, budget: int) -> "VisitForest":
        return VisitForest(self, rule, states, streams, budget)


class VisitForest(RuleForest):
    def __init__(self, search: VisitSearch, rule: Rule, states: Array, streams: Array, budget: int) -> None:
        game, (count, words) = search.game, states.shape
        self.game, self.search, self._rule = game, search, rule
        headers, nodes = np.zeros(count, HEADER), search.new_nodes((count, search.capacity(budget)))
        headers["size"] = 1
        copy_records(search.spare[None, :1], nodes)
        self.trees = Trees(
            headers,
            nodes,
            search.spare.copy(),
            states.copy(),
            states.copy(),
            np.zeros((count, game.max_length + 1), np.int32),
            streams,
            game.move_buffer(),
            np.empty(game.max_branching, np.float32),
            new_scratch(game.max_branching),
            np.zeros(game.action_count, np.float32),
        )
        actions = game.action_count if search.reads_policy else 0
        self._leaves = Leaves.allocate(count * search.leaves_at_once, words, actions)
        # A kernel is compiled without the code for whatever is None.
        self._network = None if search.evaluator is None else in_kernel(search.evaluator)
        aside = None if search.evaluator is None else SetAside.allocate(self.trees, search.leaves_at_once)
        self.histories = Histories.allocate(game, count) if search.traits.records_moves else None
        self._extras: tuple[Any, ...] = (aside,)
        if search.has_playouts:
            self._extras += np.zeros(count, playout_leaves.LEAF), self.histories

    def grow(self, budget: int, deadline: float | None = None) -> None:
        search, trees = self.search, self.trees
        advance = playout_leaves.advance if search.has_playouts else network_leaves.advance
        arguments = search.referee.rules, self._network, self._rule, trees, self._leaves, search.growth, *self._extras
        for allowed in budgets_until(budget, deadline):
            search.run(advance, (*arguments, allowed), trees.scratch)
            if not answer(self._leaves, search.referee, search.evaluator):
                return

    def decisions(self) -> Decisions:
        decisions = Decisions.blank(self.game, len(self.trees.roots))
        loss = self.search.setting.worth.mildest_loss(self.game.max_length)
        self.search.run(read_trees, (self._rule, self.trees, decisions, loss), self.trees.scratch)
        self.search.finish(decisions)
        return decisions

    def root_priors(self) -> tuple[Array, Array]:
        nodes = self.trees.nodes  # The root is the first node to be expanded, so its children follow it.
        return nodes[:, ROOT + 1 : ROOT + 1 + self.game.max_branching]["prior"], nodes[:, ROOT]["child_count"]

    def table(self) -> tuple[Array, Array]:
        """The roots, and the nodes that have been visited more than once."""
        most = int(self.trees.nodes["visits"][:, ROOT].sum())
        states, values = np.empty((most, self.trees.roots.shape[1]), np.uint64), np.empty(most, np.float32)
        arguments = self.game.rules, self._rule, self.trees, np.empty(most, np.int32), states, values
        count = self.search.run(read_table, arguments, self.trees.scratch)
        return states[:count], values[:count]

    @property
    def spent(self) -> int:
        return int(self.trees.headers["spent"][0])

    @property
    def room(self) -> int:
        free = self.trees.nodes.shape[1] - int(self.trees.headers["size"][0])
        return min(free // self.game.max_branching, MAX_VISITS - int(self.trees.nodes["visits"][0, ROOT]))

    @property
    def has_won(self) -> bool:
        """A winning move would otherwise get thousands of visits in the time of one call of a network."""
        if self.search.has_playouts:
            return False
        nodes = self.trees.nodes[0]
        root = nodes[ROOT]
        children = nodes[root["first_child"] : root["first_child"] + root["child_count"]]
        choice = children[children["visits"].argmax()]
        return bool(choice["visits"] and not choice["child_count"] and root["sign"] * choice["mean"] == 1)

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
        if size := copy_subtree(self.trees.nodes[0], np.array(moves, np.int64), kept[0]):
            self.trees = self.trees._replace(nodes=kept, roots=states.copy(), streams=streams)
            self.trees.headers["size"], self.trees.headers["spent"] = size, 0
        return size > 0
