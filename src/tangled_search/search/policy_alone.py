"""Play from a policy network with no search at all."""

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.games.referee import Referee
from tangled_search.search.decisions import Decisions
from tangled_search.search.driver import Forest, TreeSearch
from tangled_search.search.leaves import Evaluator


def move_probabilities(logits: Array, legal: Array, temperature: float = 1.0) -> Array:
    """The softmax over the legal moves alone."""
    masked = np.where(legal, logits, -np.inf)
    weights = np.exp((masked - masked.max(axis=1, keepdims=True)) / temperature)
    return weights / weights.sum(axis=1, keepdims=True)


class PolicyAlone(TreeSearch):
    """Plays the policy's most probable move, at a cost of one leaf. An untrained value head is not reported."""

    evaluator: Evaluator

    def __init__(self, referee: Referee, evaluator: Evaluator, *, with_value: bool) -> None:
        super().__init__(referee)
        self.evaluator = evaluator
        self._with_value = with_value

    def tree_bytes(self, budget: int) -> int:
        return 4 * (self.game.feature_count + 8 * self.game.action_count)

    def plant(self, states: Array, streams: Array, budget: int) -> "_Roots":
        logits, values = self.evaluator(states)
        legal = self.game.legal(states)
        policies = move_probabilities(logits, legal)
        decisions = Decisions.of_moves(self.game, policies.argmax(axis=1))
        decisions.policies[:], decisions.priors[legal], decisions.evaluations[:] = policies, policies[legal], 1
        if self._with_value:
            decisions.values[:] = values
        return _Roots(decisions)


class _Roots(Forest):
    def __init__(self, decisions: Decisions) -> None:
        self._decisions = decisions

    def grow(self, budget: int, deadline: float | None = None) -> None:
        """There is no tree to grow."""

    def decisions(self) -> Decisions:
        return self._decisions

    @property
    def spent(self) -> int:
        return 1
