"""REINFORCE (Williams, 1992): make the moves of won games likelier, and those of lost games less so."""

import math
from collections.abc import Iterator

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.games.base import Referee
from tangled_search.learning.fitting import Checkpointed
from tangled_search.learning.learner import Learner
from tangled_search.learning.policy_play import Snapshot, play_out
from tangled_search.learning.reinforce_settings import ReinforceTraining
from tangled_search.learning.replay import Examples
from tangled_search.learning.sampling import draw_moves
from tangled_search.nets.settings import DeviceName
from tangled_search.search.policy_alone import move_probabilities


class ReinforceLearner(Learner[ReinforceTraining]):
    method = "reinforce"

    def __init__(
        self,
        referee: Referee,
        settings: ReinforceTraining,
        device: DeviceName = "auto",
        late_referee: Referee | None = None,
    ) -> None:
        super().__init__(referee, settings, device, late_referee)
        self.pool = [Snapshot(self.new_network("weights")) for _ in range(settings.opponents)]

    def play_round(self, games: int, progress: float) -> dict[str, float]:
        for place, snapshot in enumerate(self.pool):
            if snapshot.mark < 0 and progress * len(self.pool) >= place:
                snapshot.take(self.network, self.cost.games)
        return super().play_round(games, progress)

    def self_play(self, states: Array, rng: np.random.Generator) -> Examples:
        game = self.game
        pool = [snapshot for snapshot in self.pool if snapshot.mark >= 0]
        opponent = pool[rng.integers(len(pool))] if pool else None
        # Its seat is drawn at random, but it moves at once in the first game, so that no round is left with no move.
        seats = game.movers(states)
        seats[1:] = rng.integers(2, size=len(states) - 1)
        own_turns, chances = [], []

        def choose(games: Array, positions: Array) -> Array:
            self.cost.evaluations += len(positions)
            own = np.ones(len(games), np.bool_) if opponent is None else game.movers(positions) == seats[games]
            logits = np.empty((len(games), game.action_count), np.float32)
            if own.any():
                logits[own] = self.evaluator(positions[own]).logits
            if opponent is not None and not own.all():
                logits[~own] = opponent.evaluator(positions[~own]).logits
            probabilities = move_probabilities(logits, game.legal(positions))
            moves = draw_moves(probabilities, rng)
            own_turns.append(own)
            chances.append(probabilities[np.arange(len(moves)), moves])
            return moves

        plies = play_out(game, states, choose)
        own = np.concatenate(own_turns)
        results = self.referee.outcomes(plies.endings).results[plies.games[own]].astype(np.float32)
        drawn = np.zeros((len(results), game.action_count), np.float32)
        drawn[np.arange(len(results)), plies.moves[own]] = np.concatenate(chances)[own]
        return Examples(plies.positions[own], results, drawn)

    def batches(self, examples: Examples, rng: np.random.Generator) -> Iterator[Examples]:
        """One pass over the round's own moves."""
        count = len(examples.states)
        for rows in np.array_split(rng.permutation(count), math.ceil(count / self.settings.batch_size)):
            # Batch normalisation cannot learn from one row, and two copies of it give the same gradient.
            yield examples.take(rows if len(rows) > 1 else rows.repeat(2))

    def parts(self) -> dict[str, Checkpointed]:
        return {"optimiser.": self.fitter, **{f"opponent{place}.": old for place, old in enumerate(self.pool)}}
