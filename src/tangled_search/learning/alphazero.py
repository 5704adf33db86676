"""AlphaZero (Silver et al., 2018): learn the policy and the value that its own search finds in self-play."""

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.seeds import draw_seeds
from tangled_search.learning.learner import Learner
from tangled_search.learning.replay import Examples
from tangled_search.learning.sampling import draw_moves
from tangled_search.learning.settings import AlphaZeroTraining
from tangled_search.search.driver import Limit, TreeSearch
from tangled_search.search.evaluation_cache import CachedEvaluator
from tangled_search.search.mcts.gumbel import Gumbel
from tangled_search.search.mcts.puct import Puct, RootNoise


class AlphaZeroLearner(Learner[AlphaZeroTraining]):
    method = "alphazero"

    def self_play(self, states: Array, rng: np.random.Generator) -> Examples:
        game, settings = self.game, self.settings
        search = self._search(rng)
        states = states.copy()
        going = np.arange(len(states))
        plies = []
        while len(going):
            positions = states[going]
            decisions = search.decide(positions, draw_seeds(rng, len(going)), Limit(settings.budget))
            self.cost.evaluations += int(decisions.evaluations.sum())
            policies = decisions.policies
            plies.append((going, positions, decisions.move_values[np.arange(len(going)), decisions.moves], policies))
            # Gumbel search has drawn its move already.
            sampled = (settings.search == "puct") & (game.moves_played(positions) < settings.sampled_plies)
            states[going] = game.play(positions, np.where(sampled, draw_moves(policies, rng), decisions.moves))
            going = going[~game.is_over(states[going])]

        games, positions, search_values, policies = map(np.concatenate, zip(*plies, strict=True))
        results = self.referee.outcomes(states).results[games]
        values = results + settings.search_value_weight * (search_values - results)
        return Examples(positions, values.astype(np.float32), policies)

    def _search(self, rng: np.random.Generator) -> TreeSearch:
        settings, evaluator = self.settings, self.evaluator
        if settings.network.name != "patterns":  # Which costs little more than a look-up would.
            evaluator = CachedEvaluator(self.game, evaluator)
        if settings.search == "gumbel":
            return Gumbel(self.referee, evaluator, settings.gumbel_parameters(noise=1.0))
        noise = RootNoise(rng, settings.noise_concentration, settings.noise_weight)
        return Puct(self.referee, evaluator, settings.puct_parameters(), noise)
