"""Monte-Carlo alpha-beta as a search: iterative deepening under a budget, or a solver."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.games.base import Game
from tangled_search.games.openings import NO_MOVE
from tangled_search.games.referee import Referee
from tangled_search.search.alphabeta import kernels as alphabeta_kernels, tree as alphabeta_tree
from tangled_search.search.alphabeta.kernels import DONE, Plan, Requests
from tangled_search.search.alphabeta.tree import PLAYOUTS_AT_ONCE, TO_THE_END, Memory, Stacks
from tangled_search.search.decisions import Decisions
from tangled_search.search.driver import MAX_BUDGET, Forest, TreeSearch
from tangled_search.search.leaves import Evaluator, Leaves, answer, budgets_until, in_kernel

# A larger table than these allow would stay almost empty, and cost more to clear than the search does.
_SLOTS_PER_ENDING = 16
_SPARE_SLOTS = 256  # Beyond one for each leaf.
_SMALL_TABLE = 2**13


@dataclass(frozen=True, kw_only=True)
class AlphaBetaParameters:
    solver: bool = False  # One search to the end of the game, in which playouts only order moves.
    may_give_up: bool = False  # A solver that runs out of leaves still moves. Cost estimates use this.
    depth: int | None = None
    ordering_depth: int = 0
    playouts: int = 1
    playout_share: float | None = None  # Playouts as a share of a position's endings, instead of `playouts`.
    endgame: float = 0.0  # A frontier position with at most this many endings to a playout is solved instead.
    for_score: bool = False
    score_weight: float = 0.0
    table_size: int = 2**20
    unbounded: bool = False  # The evaluator's values can leave [-1, 1].

    def plan(self, game: Game, *, learned: bool) -> Plan:
        endings = game.ending_counts()
        playouts = np.full(len(endings), float(1 if learned else self.playouts))
        if self.playout_share is not None:
            playouts = np.ceil(np.round(self.playout_share * np.minimum(endings, 1e100), 6))
        return Plan(
            min(self.depth or TO_THE_END, TO_THE_END),
            self.solver,
            self.ordering_depth,
            self.for_score,
            float(self.score_weight),
            float(game.score_scale),
            learned,
            self.unbounded,
            playouts.clip(1, MAX_BUDGET).astype(np.int64),
            # Never in the first iteration, which must see every move for one leaf each.
            np.maximum(endings / self.endgame, 2) if self.endgame else np.full(len(endings), np.inf),
        )


class AlphaBeta(TreeSearch):
    def __init__(
        self,
        referee: Referee,
        parameters: AlphaBetaParameters,
        playout_referee: Referee | None = None,
        evaluator: Evaluator | None = None,
    ) -> None:
        """`playout_referee` values the ends of playouts, if they should cost less than `referee` would charge.

        An `evaluator` takes the place of playouts.
        """
        super().__init__(referee)
        self.parameters = parameters
        self.playout_referee = playout_referee or referee
        self.evaluator = evaluator
        self.plan = parameters.plan(self.game, learned=evaluator is not None)

    def with_stand_ins(self) -> tuple[Self, list[Referee]]:
        search, (referee,) = super().with_stand_ins()
        search.parameters = replace(self.parameters, may_give_up=True)
        search.playout_referee = referee if self.playout_referee is self.referee else self.playout_referee.stand_in()
        return search, list({referee, search.playout_referee})

    def tree_bytes(self, budget: int) -> int:
        return alphabeta_tree.tree_bytes(self.game, self._slots(budget))

    def plant(self, states: Array, streams: Array, budget: int) -> "AlphaBetaForest":
        return AlphaBetaForest(self, states, streams, Memory.allocate(self.game, len(states), self._slots(budget)))

    def decide(self, states: Array, seeds: Array, budget: int) -> Decisions:
        """Where tables are large, positions are grouped by moves played, so that late ones can have smaller tables."""
        slots = self._slots(budget)
        if slots <= _SMALL_TABLE or not len(states):
            return self._decide_with(slots, states, seeds, budget)
        played = self.game.moves_played(states)
        useful = np.minimum(self.game.ending_counts(), slots / _SLOTS_PER_ENDING) * _SLOTS_PER_ENDING
        parts = [
            self._decide_with(int(useful[stage]), states[played == stage], seeds[played == stage], budget)
            for stage in np.unique(played)
        ]
        places = played.argsort(kind="stable").argsort()
        return Decisions(*(column[places] for column in Decisions.join(parts)))

    def _decide_with(self, slots: int, states: Array, seeds: Array, budget: int) -> Decisions:
        search = AlphaBeta(
            self.referee, replace(self.parameters, table_size=slots), self.playout_referee, self.evaluator
        )
        return TreeSearch.decide(search, states, seeds, budget)

    def _slots(self, budget: int) -> int:
        return min(self.parameters.table_size, budget + _SPARE_SLOTS)


class AlphaBetaForest(Forest):
    def __init__(self, search: AlphaBeta, states: Array, streams: Array, memory: Memory) -> None:
        trees, words = states.shape
        self._search, self._network = search, in_kernel(search.evaluator)
        self._memory = memory
        self._stacks = Stacks.allocate(search.game, states, streams)
        self._requests = Requests(Leaves.allocate(trees, words, 0), Leaves.allocate(trees * PLAYOUTS_AT_ONCE, words, 0))

    @property
    def finished(self) -> Array:
        """bool [trees]: where the last iteration is over."""
        return self._stacks.headers["step"] == DONE

    @property
    def values(self) -> Array:
        """float64 [trees]: the value of each finished search, at full precision."""
        return self._stacks.headers["value"]

    @property
    def spent(self) -> int:
        return int(self._stacks.headers["spent"][0])

    def grow(self, budget: int, deadline: float | None = None) -> None:
        search = self._search
        rules, playout_rules = search.referee.rules, search.playout_referee.rules
        for allowed in budgets_until(budget, deadline):
            alphabeta_kernels.advance(
                rules, self._network, playout_rules, self._stacks, self._memory, self._requests, search.plan, allowed
            )
            endings, playouts = self._requests
            if not answer(endings, search.referee, search.evaluator) | answer(playouts, search.playout_referee, None):
                return

    def decisions(self) -> Decisions:
        stacks = self._stacks
        if self._search.plan.solver and not (self.finished.all() or self._search.parameters.may_give_up):
            row = int(self.finished.argmin())
            raise InputError(
                f"alphabeta did not solve {self._search.game.format_state(stacks.states[row, 0])} in "
                f"{stacks.headers['spent'][row]:,} leaves. Allow it more, up to budget={MAX_BUDGET}, "
                "or leave out solver=true."
            )
        decisions = Decisions.blank(self._search.game, len(stacks.headers))
        decisions.moves[:] = decisions.lines[:, 0] = self._choose()
        decisions.move_values[:] = stacks.root_moves["value"]
        decisions.values[:] = decisions.chosen_values
        decisions.visits[:] = stacks.root_moves["leaves"]
        decisions.evaluations[:] = stacks.headers["spent"]
        alphabeta_kernels.follow_lines(self._search.referee.rules, stacks, self._memory, decisions.lines)
        return decisions

    def _choose(self) -> Array:
        """The best move of the current iteration, which searched the previous iteration's best move first."""
        stacks = self._stacks
        root, trees = stacks.frames[:, 0], np.arange(len(stacks.headers))
        # Until its first move is settled, an iteration has that move at the front of its list.
        best = np.where(root["best_move"] == NO_MOVE, stacks.moves[:, 0, 0], root["best_move"])
        own = np.nan_to_num(root["sign"][:, None] * stacks.root_moves["value"], nan=-np.inf, neginf=-np.inf)
        # Estimates at depth 1 differ only in their number of playouts, so the previous iteration's estimates can
        # compete with them. They cannot compete with a deeper value or a proof, except that any move is better than a
        # proven loss.
        proven = stacks.root_moves["proven"][trees, best]
        lost = (own[trees, best] <= -1) & (not self._search.plan.for_score)
        switch = ~self.finished & np.where(proven, lost, root["depth"] == 1) & (own.max(axis=1) > own[trees, best])
        return np.where(switch, own.argmax(axis=1), best)
