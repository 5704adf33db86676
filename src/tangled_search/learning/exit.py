"""Expert Iteration (Anthony, Tian and Barber, 2017): an apprentice imitates the search that it guides."""

import math

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.seeds import draw_seeds
from tangled_search.games.base import Referee
from tangled_search.learning.exit_settings import ExitTraining
from tangled_search.learning.fitting import Checkpointed, make_fitter
from tangled_search.learning.learner import Learner
from tangled_search.learning.policy_play import Plies, Snapshot, play_out
from tangled_search.learning.replay import Examples, Replay
from tangled_search.learning.sampling import draw_moves
from tangled_search.nets.settings import DeviceName
from tangled_search.search.driver import Limit
from tangled_search.search.mcts.expert import Expert
from tangled_search.search.policy_alone import move_probabilities

# The paper's first games are played at 1,000 simulations a move, and labelled at 10,000.
_IMITATION_PLAY_SHARE = 0.1


class ExitLearner(Learner[ExitTraining]):
    """`teacher` is the apprentice as it was when the iteration began. It plays the games, and guides the expert.

    `network` learns a little after every round instead of all at the iteration's end, so that a run can stop anywhere.
    """

    method = "exit"

    def __init__(
        self, referee: Referee, settings: ExitTraining, device: DeviceName = "auto", late_referee: Referee | None = None
    ) -> None:
        super().__init__(referee, settings, device, late_referee)
        self.teacher = Snapshot(self.new_network("weights"))

    def play_round(self, games: int, progress: float) -> dict[str, float]:
        if self.settings.dataset == "batch":
            self._start_batch_if_due(progress)
        elif self.cost.games >= self.teacher.mark:
            # Its mark is the count of games at which the next iteration begins.
            labels = math.ceil(self.settings.growth * len(self.replay))
            self.teacher.take(self.network, self.cost.games + labels)
        return super().play_round(games, progress)

    def stage_ends(self) -> list[int]:
        planned, parts = self.settings.games, self.settings.iterations
        ends = [*super().stage_ends(), self.settings.imitation_games]
        if planned is not None and self.settings.dataset == "batch":
            ends += [math.ceil(planned * part / parts) for part in range(1, parts)]
        return ends

    def rate_progress(self, progress: float) -> float:
        """Each batch is a training of its own."""
        if self.settings.dataset == "batch":
            return max(progress * self.settings.iterations - self.teacher.mark, 0.0)
        return progress

    def self_play(self, states: Array, rng: np.random.Generator) -> Examples:
        game, settings = self.game, self.settings
        parameters = settings.expert_parameters(value_head=settings.value_head)
        if self.cost.games < settings.imitation_games:
            expert = Expert(self.referee, None, parameters)
            plies = self._search_games(expert, states, rng)
        else:
            expert = Expert(self.referee, self.teacher.evaluator, parameters)
            plies = self._apprentice_games(states, rng)

        positions = plies.positions[_one_ply_per_game(plies, rng)]
        decisions = expert.decide(positions, draw_seeds(rng, len(positions)), Limit(settings.budget))
        self.cost.evaluations += int(decisions.evaluations.sum())
        policies = decisions.policies
        if settings.target == "cat":
            policies = (decisions.moves[:, None] == np.arange(game.action_count)).astype(np.float32)
        values = np.zeros(len(positions), np.float32)
        if settings.value_head:
            results = self.referee.outcomes(plies.endings).results
            search_values = decisions.move_values[np.arange(len(positions)), decisions.moves]
            values[:] = results + settings.search_value_weight * (search_values - results)
        return Examples(positions, values, policies)

    def parts(self) -> dict[str, Checkpointed]:
        return super().parts() | {"teacher.": self.teacher}

    def _apprentice_games(self, states: Array, rng: np.random.Generator) -> Plies:
        def choose(games: Array, positions: Array) -> Array:
            self.cost.evaluations += len(positions)
            logits, legal = self.teacher.evaluator(positions).logits, self.game.legal(positions)
            return draw_moves(move_probabilities(logits, legal, self.settings.play_temperature), rng)

        return play_out(self.game, states, choose)

    def _search_games(self, search: Expert, states: Array, rng: np.random.Generator) -> Plies:
        limit = Limit(math.ceil(_IMITATION_PLAY_SHARE * self.settings.budget))

        def choose(games: Array, positions: Array) -> Array:
            decisions = search.decide(positions, draw_seeds(rng, len(positions)), limit)
            self.cost.evaluations += int(decisions.evaluations.sum())
            return decisions.moves

        return play_out(self.game, states, choose)

    def _start_batch_if_due(self, progress: float) -> None:
        """The apprentice becomes the teacher, marked with the iteration's number, and a new one starts from nothing."""
        settings = self.settings
        iteration = min(int(round(progress * settings.iterations, 12)), settings.iterations - 1)
        if iteration > self.teacher.mark:
            self.teacher.take(self.network, iteration)
            if self.cost.games:
                self.network.load_weights(self.new_network("weights", iteration).weights())
                self.fitter = make_fitter(self.game, self.network, settings)
                self.replay = Replay(self.game, settings.replay, with_policy=True)


def _one_ply_per_game(plies: Plies, rng: np.random.Generator) -> Array:
    """A uniform choice from each game, in the games' order. Positions of one game would be too alike."""
    lengths = np.bincount(plies.games)
    return np.argsort(plies.games, kind="stable")[lengths.cumsum() - lengths + rng.integers(lengths)]
