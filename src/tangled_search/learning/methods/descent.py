"""Descent (Cohen-Solal, arXiv:2008.01188): learn the minimax values of the trees that self-play builds."""

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.learning.learner import Learner
from tangled_search.learning.methods.descent_settings import DescentTraining
from tangled_search.learning.methods.descent_tables import GameTables, game_tables
from tangled_search.learning.sampling import draw_moves, ordinal_weights
from tangled_search.learning.self_play import SelfPlay
from tangled_search.nets.objective import Examples


class DescentLearner(Learner[DescentTraining]):
    settings_class = DescentTraining

    def self_play(self, play: SelfPlay) -> Examples:
        return Examples.join([self._play_games(play, tables) for tables in game_tables(play, self.settings)])

    def _play_games(self, play: SelfPlay, tables: GameTables) -> Examples:
        last_move_values = np.empty(len(tables.starts), np.float32)

        def choose(games: Array, positions: Array) -> tuple[Array, ...]:
            values, move_values, completions = tables.search(games, positions)
            signs = self.game.signs(positions)[:, None]
            greed = play.rng.random(len(games))  # Drawn afresh at each move, as in the paper's long runs.
            moves = draw_moves(ordinal_weights(signs * move_values, signs * completions, greed), play.rng)
            last_move_values[games] = move_values[np.arange(len(games)), moves]
            return moves, values

        plies = play.play_out(choose, tables.starts)
        if self.settings.learning == "tree":
            return Examples(*tables.every_value())
        (root_values,) = plies.notes
        return Examples(
            plies.positions, root_values if self.settings.learning == "root" else last_move_values[plies.games]
        )
