"""An agent of your own. From the folder above this one, run:

tangled-search duel python:class=agents.greedy.Greedy,options.noise=0.1 mcts:budget=20
"""

from tangled_search import Player, Position


class Greedy(Player):
    """Plays the Tangled move that would score best if every edge still open stayed grey."""

    repeatable = True  # Its only randomness is `position.rng`, and it remembers nothing.

    def __init__(self, noise: float = 0.0) -> None:
        self.noise = noise

    def choose(self, position: Position) -> str:
        def worth(move: str) -> float:
            return position.play(move).score(position.mover) + self.noise * position.rng.normal()

        return max(position.moves, key=worth)
