"""Expert Iteration (Anthony, Tian and Barber, 2017): an apprentice imitates the search that it guides."""

import math

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.progress import notice
from tangled_search.learning.learner import Learner
from tangled_search.learning.methods.exit_settings import ExitTraining
from tangled_search.learning.self_play import CURRENT, Plies, SelfPlay, draw_moves
from tangled_search.learning.state import TrainingState
from tangled_search.nets.network import Weights
from tangled_search.nets.objective import Examples, Objective
from tangled_search.search.policy_alone import move_probabilities
from tangled_search.search.searches import make_search

# The paper's first games are played at 1,000 simulations a move, and labelled at 10,000.
_IMITATION_PLAY_SHARE = 0.1


class ExitLearner(Learner[ExitTraining]):
    """The *teacher* is the apprentice as it was when the iteration began. It plays the games, and guides the expert.

    The apprentice learns a little after every round, not all at the iteration's end, so that a run can stop anywhere.
    """

    settings_class = ExitTraining

    @property
    def objective(self) -> Objective:
        return Objective("cross-entropy" if self.settings.value_head else "none")

    def starts_afresh(self, state: TrainingState) -> bool:
        return self.settings.dataset == "batch" and self._iteration(state) > state.tag("teacher")

    def _iteration(self, state: TrainingState) -> int:
        return min(int(round(state.progress * self.settings.iterations, 12)), self.settings.iterations - 1)

    def begin_round(self, state: TrainingState) -> dict[str, Weights]:
        settings = self.settings
        if settings.dataset == "batch":
            # Each iteration trains a new apprentice on its own labels. The teacher's tag is the iteration's number.
            if self.starts_afresh(state):
                if (iteration := self._iteration(state)) > state.tag("teacher") + 1:
                    notice(f"This training is too short for {settings.iterations} iterations, and skips some.")
                state.keep("teacher", iteration)
                if state.games:
                    state.start_afresh(iteration)
            state.rate_progress = max(state.progress * settings.iterations - state.tag("teacher"), 0.0)
        elif state.games >= state.tag("teacher"):
            # The dataset grows online. The teacher's tag is the count of games at which it is replaced.
            state.keep("teacher", state.games + math.ceil(settings.growth * len(state.replay)))
        return {CURRENT: state.kept["teacher"].weights}

    def self_play(self, play: SelfPlay) -> Examples:
        game, settings = self.game, self.settings
        is_guided = play.games_before >= settings.imitation_games
        rule = settings.expert(value_head=settings.value_head)
        if not is_guided:
            rule = rule.unguided()
        elif self.own_rule is not None:
            rule = self.own_rule
        expert = make_search(rule, play.referee, play.evaluator())

        def choose(games: Array, positions: Array) -> Array:
            if not is_guided:
                return play.search(positions, math.ceil(_IMITATION_PLAY_SHARE * settings.budget), expert).moves
            logits = play.evaluate(positions).logits
            return draw_moves(move_probabilities(logits, game.legal(positions), settings.play_temperature), play.rng)

        plies = play.play_out(choose)
        positions = _one_position_per_game(plies, play.rng)
        found = play.search(positions, settings.budget, expert)
        policies = found.policies if settings.target == "tpt" else found.moves[:, None] == np.arange(game.action_count)
        if not settings.value_head:
            return Examples(positions, np.zeros(len(positions)), policies)
        results, search_values = play.results(plies), found.chosen_values
        return Examples(positions, results + settings.search_value_weight * (search_values - results), policies)


def _one_position_per_game(plies: Plies, rng: np.random.Generator) -> Array:
    """One uniformly drawn position from each game, in the games' order. More would be too strongly correlated."""
    lengths = np.bincount(plies.games)
    return plies.positions[np.argsort(plies.games, kind="stable")[lengths.cumsum() - lengths + rng.integers(lengths)]]
