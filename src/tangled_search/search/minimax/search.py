"""Unbounded best-first minimax and Descent, as searches and as tables that last a whole game."""

from collections.abc import Sequence

import numpy as np

from tangled_search.core.arrays import Array, copy_records
from tangled_search.games.referee import Referee
from tangled_search.search.decisions import Decisions
from tangled_search.search.driver import MAX_TREE_BYTES, Forest, TreeSearch
from tangled_search.search.leaves import Evaluator, Leaves, answer, budgets_until, in_kernel
from tangled_search.search.minimax import kernels as minimax_kernels, tree as minimax_tree
from tangled_search.search.minimax.kernels import MinimaxParameters
from tangled_search.search.minimax.tree import BEST, NO_NODE, SAFE, Trees


class UnboundedMinimax(TreeSearch):
    leaves_per_second = 4_000_000
    evaluator: Evaluator

    def __init__(self, referee: Referee, evaluator: Evaluator, parameters: MinimaxParameters, *, safe: bool) -> None:
        """With `safe`, play the move that was selected most. Otherwise play the move with the best value."""
        super().__init__(referee)
        self.evaluator = evaluator
        self.parameters = parameters
        self.safe = safe

    def most_leaves(self, budget: int) -> int:
        """The most leaves that `budget` can cost.

        The budget is checked only between iterations, and one iteration of Descent can expand a position at every
        depth.
        """
        return budget + self.game.max_branching * (self.game.max_length if self.parameters.descend else 1)

    def tree_bytes(self, budget: int) -> int:
        return minimax_tree.tree_bytes(self.game, self.most_leaves(budget))

    def plant(self, states: Array, streams: Array, budget: int) -> "MinimaxForest":
        forest = MinimaxForest(self, streams, self.most_leaves(budget))
        forest.set_roots(states, np.ones(len(states), np.bool_))
        return forest


class MinimaxForest(Forest):
    def __init__(self, search: UnboundedMinimax, streams: Array, capacity: int) -> None:
        """Empty trees, each with room for `capacity` leaves."""
        game = search.game
        self._search, self._network = search, in_kernel(search.evaluator)
        self.trees = Trees.allocate(game, streams, capacity)
        self._leaves = Leaves.allocate(len(streams) * game.max_branching, len(game.start()), 0)

    def reserve(self, leaves: int) -> None:
        """Make room in every tree for this many more leaves, for a table that is kept from move to move."""
        old = self.trees
        edges = int(old.headers["edge_count"].max())
        if edges + leaves > old.edges.shape[1]:
            nodes, slots = (int(old.headers[count].max()) for count in ("node_count", "slot_count"))
            self.trees = new = Trees.allocate(self._search.game, old.streams, edges + edges // 2 + leaves)
            new.headers[:], new.slots[:, :slots] = old.headers, old.slots[:, :slots]
            new.node_states[:, :nodes] = old.node_states[:, :nodes]
            copy_records(old.edges[:, :edges], new.edges)
            copy_records(old.nodes[:, :nodes], new.nodes)

    @property
    def spent(self) -> int:
        return int(self.trees.headers["spent"][0])

    @property
    def room(self) -> int:
        free = self.trees.edges.shape[1] - int(self.trees.headers["edge_count"][0]) - self._search.most_leaves(0)
        return min(free, super().room)

    def enlarge(self) -> bool:
        capacity = self.trees.edges.shape[1]
        if fits := minimax_tree.tree_bytes(self._search.game, 5 * capacity // 2) <= MAX_TREE_BYTES:
            self.reserve(capacity + 1)
        return fits

    def follow(self, moves: Sequence[int], states: Array, streams: Array) -> bool:
        """The whole table is kept, as in the paper, until it fills the limit on memory."""
        if self.room < 1 and not self.enlarge():
            return False
        self.trees.streams[:] = streams
        self.set_roots(states, np.ones(1, np.bool_))
        return True

    def set_roots(self, states: Array, active: Array) -> None:
        minimax_kernels.set_roots(self.trees, states, active)

    def grow(self, budget: int, deadline: float | None = None) -> None:
        search = self._search
        rules = search.referee.rules
        for allowed in budgets_until(budget, deadline):
            minimax_kernels.advance(rules, self._network, self.trees, self._leaves, search.parameters, allowed)
            if not answer(self._leaves, search.referee, search.evaluator):
                return

    def decisions(self) -> Decisions:
        return self.decisions_and_completions()[0]

    def decisions_and_completions(self) -> tuple[Decisions, Array]:
        """The completions are int8 [trees, actions]: 1 or -1 where the first player's win or loss is proven."""
        decisions, completions = self._read(SAFE if self._search.safe else BEST)
        if self._search.safe and self._search.game.results_are_probabilities:
            # These results all have the completion of a draw, so only the values tell a solved root's moves apart.
            roots = self.trees.headers["root"]
            solved = (roots != NO_NODE) & self.trees.nodes["resolved"][np.arange(len(roots)), roots]
            best = self._read(BEST)[0]
            decisions.moves[solved], decisions.lines[solved] = best.moves[solved], best.lines[solved]
        return decisions, completions

    def _read(self, order: int) -> tuple[Decisions, Array]:
        decisions = Decisions.blank(self._search.game, len(self.trees.headers))
        completions = np.zeros(decisions.visits.shape, np.int8)
        minimax_kernels.read_trees(self.trees, order, decisions, completions)
        return decisions, completions

    def table(self) -> tuple[Array, Array]:
        """The state and minimax value of every expanded position and every finished game, tree after tree."""
        counts = self.trees.headers["node_count"]
        used = np.nonzero(np.arange(counts.max()) < counts[:, None])
        return self.trees.node_states[used], self.trees.nodes["value"][used]
