"""AlphaZero (Silver et al., 2018): learn the policy and the value that its own search finds in self-play."""

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.learning.learner import Learner
from tangled_search.learning.methods.alphazero_settings import AlphaZeroTraining
from tangled_search.learning.self_play import SelfPlay, draw_moves
from tangled_search.nets.objective import Examples
from tangled_search.search.driver import TreeSearch
from tangled_search.search.rule_search import RootNoise
from tangled_search.search.searches import make_search


class AlphaZeroLearner(Learner[AlphaZeroTraining]):
    settings_class = AlphaZeroTraining

    def self_play(self, play: SelfPlay) -> Examples:
        settings, search = self.settings, self._search(play)

        def choose(games: Array, positions: Array) -> tuple[Array, ...]:
            found = play.search(positions, settings.budget, search)
            # Gumbel search has drawn its move already.
            sampled = (settings.search == "puct") & (self.game.moves_played(positions) < settings.sampled_plies)
            moves = np.where(sampled, draw_moves(found.policies, play.rng), found.moves)
            return moves, found.policies, found.chosen_values

        plies = play.play_out(choose)
        policies, search_values = plies.notes
        results = play.results(plies)[plies.games]
        return Examples(plies.positions, results + settings.search_value_weight * (search_values - results), policies)

    def _search(self, play: SelfPlay) -> TreeSearch:
        settings, rule, noise = self.settings, self.own_rule, None
        if rule is None:
            rule = settings.built_in_rule(settings.search, gumbel_noise=1.0)
        if settings.search != "gumbel":
            noise = RootNoise(play.rng, settings.noise_concentration, settings.noise_weight)
        return make_search(rule, play.referee, play.cached_evaluator(), settings.search_setting(self.game, noise=noise))
