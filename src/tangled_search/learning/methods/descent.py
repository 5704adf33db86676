"""Descent (Cohen-Solal, arXiv:2008.01188): learn the minimax values of the trees that self-play builds."""

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.seeds import draw_seeds
from tangled_search.core.units import format_bytes
from tangled_search.learning.learner import Learner
from tangled_search.learning.methods.descent_settings import DescentTraining
from tangled_search.learning.self_play import SelfPlay, draw_moves
from tangled_search.nets.objective import Examples
from tangled_search.search.driver import MAX_TREE_BYTES
from tangled_search.search.minimax.search import MinimaxForest, UnboundedMinimax


class DescentLearner(Learner[DescentTraining]):
    settings_class = DescentTraining

    def self_play(self, play: SelfPlay) -> Examples:
        """Each game keeps one table, which can grow. Games are played in groups whose tables fit in memory."""
        game, settings = self.game, self.settings
        parameters = settings.minimax_parameters(game, descend=settings.search == "descent")
        search = UnboundedMinimax(play.referee, play.evaluator(), parameters, safe=False)
        if parameters.descend and search.tree_bytes(search.most_leaves(0)) > MAX_TREE_BYTES:
            raise InputError(
                f"One descent on {game.label} could need more than {format_bytes(MAX_TREE_BYTES)}, since a game may "
                f"last {game.max_length:,} moves with {game.max_branching:,} choices each. Set train.search=minimax."
            )
        move_leaves = search.most_leaves(settings.budget)
        capacity = min(game.max_length * move_leaves, move_leaves + settings.long_game_leaves(game))
        step = search.trees_at_once(capacity)
        groups = np.split(play.starts, range(step, len(play.starts), step))
        return Examples.join([self._play_games(play, search, starts, capacity) for starts in groups])

    def _play_games(self, play: SelfPlay, search: UnboundedMinimax, starts: Array, capacity: int) -> Examples:
        forest = MinimaxForest(search, draw_seeds(play.rng, len(starts))[:, None], capacity)
        last_move_values = np.empty(len(starts), np.float32)

        def choose(games: Array, positions: Array) -> tuple[Array, ...]:
            roots, going = starts.copy(), np.zeros(len(starts), np.bool_)
            roots[games], going[games] = positions, True
            forest.reserve(search.most_leaves(self.settings.budget))
            forest.set_roots(roots, going)
            forest.grow(self.settings.budget)
            found, completions = forest.decisions_and_completions()
            play.leaves += int(found.evaluations.sum())
            move_values = found.move_values[games]
            signs = self.game.signs(positions)[:, None]
            greed = play.rng.random(len(games))  # Drawn afresh at each move, as in the paper's long runs.
            moves = draw_moves(ordinal_weights(signs * move_values, signs * completions[games], greed), play.rng)
            last_move_values[games] = move_values[np.arange(len(games)), moves]
            return moves, found.values[games]

        plies = play.play_out(choose, starts)
        if self.settings.learning == "tree":
            return Examples(*forest.table())
        (root_values,) = plies.notes
        return Examples(
            plies.positions, root_values if self.settings.learning == "root" else last_move_values[plies.games]
        )


def ordinal_weights(values: Array, completions: Array, greed: Array) -> Array:
    """Cohen-Solal's ordinal distribution, from the movers' own values (NaN where illegal) and completions.

    Walking down m moves from the best, it stops at move i with probability greed + (1 - greed) / (m - i). Proofs come
    first: it draws only among proven wins if there is one, and draws a proven loss only if every move is one.
    """
    completions = np.where(np.isnan(values), -2, completions)
    allowed = completions == completions.max(axis=1, keepdims=True)
    ranking = np.argsort(np.where(allowed, -values, np.inf), axis=1, kind="stable")
    left = allowed.sum(axis=1, keepdims=True) - np.arange(values.shape[1])
    stops = np.where(left > 1, greed[:, None] + (1 - greed[:, None]) / np.maximum(left, 1), 1.0)
    reached = np.cumprod(np.hstack([np.ones((len(values), 1)), 1 - stops[:, :-1]]), axis=1)
    weights = np.empty(values.shape)
    np.put_along_axis(weights, ranking, reached * stops, axis=1)
    return weights
