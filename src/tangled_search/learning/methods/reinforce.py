"""REINFORCE (Williams, 1992): make the moves of won games likelier, and those of lost games less so."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.learning.learner import Learner
from tangled_search.learning.methods.reinforce_settings import ReinforceTraining
from tangled_search.learning.self_play import CURRENT, SelfPlay, draw_moves
from tangled_search.learning.state import TrainingState
from tangled_search.nets.network import Weights
from tangled_search.nets.objective import Examples, Objective
from tangled_search.search.policy_alone import move_probabilities


class PolicyGradient(NamedTuple):
    """A step follows the gradient of each move's log-probability, times its weight."""

    value_baseline: bool
    mean_baseline: bool
    truncated: bool
    entropy: float

    def weight(self, sign: Any, result: Any, value: Any, mean_result: float, chance_ratio: Any) -> Any:
        baseline = value if self.value_baseline else mean_result if self.mean_baseline else 0.0
        advantage = sign * (result - baseline)
        # After a step, or under a symmetry, the policy is not quite the one that drew the move. Without the ratio, a
        # bad move that the policy has already given up would be pushed down without end.
        return advantage * np.minimum(chance_ratio, 1.0) if self.truncated else advantage


class ReinforceLearner(Learner[ReinforceTraining]):
    settings_class = ReinforceTraining

    @property
    def objective(self) -> Objective:
        settings, learned = self.settings, self.settings.baseline == "value"
        gradient = PolicyGradient(learned, settings.baseline == "mean", settings.truncated_weights, settings.entropy)
        return Objective("squared" if learned else "none", gradient)

    def begin_round(self, state: TrainingState) -> dict[str, Weights]:
        """The current network and its opponents, which are its earlier policies, kept at even steps of the training."""
        count = self.settings.opponents
        due = [f"opponent{place}" for place in range(count) if state.progress * count >= place]
        for name in due:
            if name not in state.kept:
                state.keep(name, state.games)
        return super().begin_round(state) | {name: state.kept[name].weights for name in due}

    def self_play(self, play: SelfPlay) -> Examples:
        game, rng = self.game, play.rng
        pool = [name for name in play.networks if name != CURRENT]
        opponent = pool[rng.integers(len(pool))] if pool else CURRENT
        # The learner's seat is random, except that it is to move in the first game, so that every round has an example.
        seats = game.movers(play.starts)
        seats[1:] = rng.integers(2, size=len(seats) - 1)

        def choose(games: Array, positions: Array) -> tuple[Array, ...]:
            own = (game.movers(positions) == seats[games]) | (not pool)
            probabilities = np.empty((len(games), game.action_count), np.float32)
            for network, turn in ((CURRENT, own), (opponent, ~own)):
                if turn.any():
                    probabilities[turn] = self._chances(play, positions[turn], network)
            moves = draw_moves(probabilities, rng)
            return moves, own, probabilities * (moves[:, None] == np.arange(game.action_count))

        plies = play.play_out(choose)
        own, chances = plies.notes
        return Examples(plies.positions, play.results(plies)[plies.games], chances).take(own)

    def _chances(self, play: SelfPlay, positions: Array, network: str) -> Array:
        """With a rule, the learner draws from its search's policy, and the truncated weights allow for that."""
        if network == CURRENT and self.own_rule is not None:
            return play.search(positions, self.settings.budget, self.own_rule).policies
        return move_probabilities(play.evaluate(positions, network).logits, self.game.legal(positions))

    def batches(self, state: TrainingState, examples: Examples, rng: np.random.Generator) -> Iterator[Examples]:
        """One pass over the round's own moves."""
        count = len(examples.states)
        for rows in np.array_split(rng.permutation(count), math.ceil(count / self.settings.batch_size)):
            # Batch normalisation cannot learn from one row, and two copies of it give the same gradient.
            yield examples.take(rows if len(rows) > 1 else rows.repeat(2))
