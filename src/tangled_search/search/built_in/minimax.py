"""Unbounded best-first minimax (Cohen-Solal, arXiv:2008.01188), and Descent, which selects in the same way."""

import math
from typing import NamedTuple, Self

from tangled_search.games.base import Game
from tangled_search.search import USUAL_CHOICE, Children, Node, Step, Traits


@Traits(leaves="children")
class Minimax(NamedTuple):
    safe: bool = False  # Play the move that was selected most, and not the one with the best value.
    # Results that are probabilities all have the completion of a draw, so only values tell a solved root's moves apart.
    best_once_solved: bool = False
    exploration: float = 0.0  # The factor of UCT's bonus, which is added to the minimax values. As published, none.

    def for_search(self, game: Game, budget: int) -> Self:
        return self._replace(best_once_solved=game.results_are_probabilities)

    def select(self, node: Node, children: Children, step: Step) -> int:
        if not self.exploration:
            return int(node.best_open)
        visits = 1
        for index in range(len(children)):
            visits += children[index].visits
        reach, best, best_bound = self.exploration * math.sqrt(math.log(visits)), int(node.best_open), -math.inf
        for index in range(len(children)):
            child = children[index]
            bound = node.sign * child.value + reach / math.sqrt(1 + child.visits)
            if bound > best_bound and not child.solved:
                best, best_bound = index, bound
        return best

    def choose(self, node: Node, children: Children, step: Step) -> int:
        """The safe move has the best completion, then the most visits, and then the best value."""
        if step.depth or not self.safe or (node.solved and self.best_once_solved):
            return USUAL_CHOICE
        best = 0
        for index in range(1, len(children)):
            child, leader = children[index], children[best]
            if child.completion != leader.completion:
                ahead = node.sign * (child.completion - leader.completion) > 0
            elif child.visits != leader.visits:
                ahead = child.visits > leader.visits
            else:
                ahead = node.sign * (child.value - leader.value) > 0
            if ahead:
                best = index
        return best
