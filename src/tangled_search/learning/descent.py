"""Descent (Cohen-Solal, arXiv:2008.01188): learn the minimax values of the trees that self-play builds."""

from functools import cached_property

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.seeds import draw_seeds
from tangled_search.learning.effort import Effort
from tangled_search.learning.learner import Learner
from tangled_search.learning.replay import Examples
from tangled_search.learning.sampling import draw_moves, ordinal_weights
from tangled_search.learning.settings import DescentTraining
from tangled_search.search.minimax.search import MinimaxForest, UnboundedMinimax


class DescentLearner(Learner[DescentTraining]):
    method = "descent"

    def self_play(self, states: Array, rng: np.random.Generator) -> Examples:
        parameters = self.settings.minimax_parameters(self.game, descend=self.settings.search == "descent")
        search = UnboundedMinimax(self.referee, self.evaluator, parameters, safe=False)
        # One table lasts a whole game. It starts with room for a long one, and grows for a longer.
        move_leaves = search.most_leaves(self.settings.budget)
        capacity = min(self.game.max_length * move_leaves, move_leaves + self._long_game_leaves)
        trees = search.trees_at_once(capacity)
        parts = []
        for start in range(0, len(states), trees):
            roots = states[start : start + trees]
            forest = MinimaxForest(search, draw_seeds(rng, len(roots))[:, None], capacity)
            parts.append(self._play_games(forest, roots.copy(), move_leaves, rng))
        positions, values = map(np.concatenate, zip(*parts, strict=True))
        return Examples(positions, values, np.empty((len(values), 0), np.float32))

    @cached_property
    def _long_game_leaves(self) -> int:
        """Twice the usual for a game with no opening."""
        return int(2 * self.settings.leaves_per_game(Effort.of(self.game, self.settings.network, 0.0, policy=False)))

    def _play_games(
        self, forest: MinimaxForest, states: Array, move_leaves: int, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """The positions to learn, and their values."""
        game = self.game
        going = np.ones(len(states), np.bool_)
        last_move_values = np.empty(len(states), np.float32)
        plies = []
        while going.any():
            forest.reserve(move_leaves)
            forest.set_roots(states, going)
            forest.grow(self.settings.budget)
            decisions, completions = forest.decisions_and_completions()
            self.cost.evaluations += int(decisions.evaluations.sum())
            rows = np.flatnonzero(going)
            plies.append((rows, states[rows], decisions.values[rows]))
            signs = game.signs(states[rows])[:, None]
            # The greed is drawn afresh at each move, as in the paper's long runs.
            weights = ordinal_weights(
                signs * decisions.move_values[rows], signs * completions[rows], rng.random(len(rows))
            )
            moves = draw_moves(weights, rng)
            last_move_values[rows] = decisions.move_values[rows, moves]
            states[rows] = game.play(states[rows], moves)
            going = ~game.is_over(states)

        if self.settings.learning == "tree":
            return forest.table()
        games, positions, root_values = map(np.concatenate, zip(*plies, strict=True))
        return positions, root_values if self.settings.learning == "root" else last_move_values[games]
