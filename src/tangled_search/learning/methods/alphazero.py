"""AlphaZero (Silver et al., 2018): learn the policy and the value that its own search finds in self-play."""

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.games.openings import RESIGN
from tangled_search.learning.learner import Learner
from tangled_search.learning.methods.alphazero_settings import AlphaZeroTraining
from tangled_search.learning.self_play import SelfPlay, draw_moves
from tangled_search.nets.objective import Examples
from tangled_search.search.driver import TreeSearch
from tangled_search.search.rule_search import RootNoise
from tangled_search.search.searches import make_search

_PLAYED_OUT = 0.1  # The share of the games in which nobody resigns, so that the network learns to finish them.


class AlphaZeroLearner(Learner[AlphaZeroTraining]):
    settings_class = AlphaZeroTraining

    def self_play(self, play: SelfPlay) -> Examples:
        settings, search = self.settings, self._search(play)
        may_resign = play.rng.random(len(play.starts)) >= _PLAYED_OUT if settings.resign < 1 else None

        def choose(games: Array, positions: Array) -> tuple[Array, ...]:
            found = play.search(positions, settings.budget, search)
            # Gumbel search has drawn its move already.
            sampled = (settings.search == "puct") & (self.game.moves_played(positions) < settings.sampled_plies)
            moves = np.where(sampled, draw_moves(found.policies, play.rng), found.moves)
            if may_resign is not None:
                is_lost = self.game.signs(positions) * found.chosen_values < -settings.resign
                moves = np.where(may_resign[games] & is_lost, RESIGN, moves)
            return moves, found.policies, found.chosen_values

        plies = play.play_out(choose)
        policies, search_values = plies.notes
        results = play.results(plies)
        if settings.lookahead:
            search_values = values_ahead(plies.games, search_values, results, settings.lookahead)
        results = results[plies.games]
        return Examples(plies.positions, results + settings.search_value_weight * (search_values - results), policies)

    def _search(self, play: SelfPlay) -> TreeSearch:
        settings, rule, noise = self.settings, self.own_rule, None
        if rule is None:
            rule = settings.built_in_rule(settings.search, gumbel_noise=1.0)
        if settings.search != "gumbel":
            noise = RootNoise(play.rng, settings.noise_concentration, settings.noise_weight)
        return make_search(rule, play.referee, play.cached_evaluator(), settings.search_setting(self.game, noise=noise))


def values_ahead(games: Array, values: Array, results: Array, lookahead: float) -> Array:
    """TD(λ) returns: for each ply, the mean of its game's values from there on, and then of its result.

    Each weighs λ times as much as the one before, where λ / (1 - λ) is `lookahead`.
    """
    kept, later, returns = lookahead / (1 + lookahead), results.tolist(), []
    for game, value in zip(games[::-1].tolist(), values[::-1].tolist(), strict=True):
        later[game] = value + kept * (later[game] - value)
        returns.append(later[game])
    return np.array(returns[::-1])
