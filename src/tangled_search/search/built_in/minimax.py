"""Unbounded best-first minimax (Cohen-Solal, arXiv:2008.01188), and Descent, which selects in the same way."""

from typing import NamedTuple, Self

from tangled_search.games.base import Game
from tangled_search.search import USUAL_CHOICE, Children, Node, Step, Traits


@Traits(leaves="children")
class Minimax(NamedTuple):
    safe: bool = False  # Play the move that was selected most, and not the one with the best value.
    # Results that are probabilities all have the completion of a draw, so only values tell a solved root's moves apart.
    best_once_solved: bool = False

    def for_search(self, game: Game, budget: int) -> Self:
        return self._replace(best_once_solved=game.results_are_probabilities)

    def select(self, node: Node, children: Children, step: Step) -> int:
        return int(node.best_open)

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
