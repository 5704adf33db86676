"""Plain minimax over every position of a small game, as an oracle for the kernels."""

import numpy as np

from tangled_search.search.leaves import Evaluation


class BruteForce:
    """Exact values for the first player: of the result, or with `for_score` of the score."""

    def __init__(self, referee, *, for_score=False):
        self.game = game = referee.game
        levels = [game.starts(1)]
        while len(levels[-1]):
            levels.append(np.unique(game.children(levels[-1])[2], axis=0))
        self._values = {}
        for states in reversed(levels[:-1]):
            over = game.is_over(states)
            outcomes = referee.outcomes(states[over])
            finished = outcomes.scores if for_score else outcomes.results
            self._values.update(zip(map(bytes, states[over]), finished.tolist(), strict=True))
            going = states[~over]
            for state, sign, values in zip(going, game.signs(going), self.move_values(going), strict=True):
                self._values[bytes(state)] = sign * np.nanmax(sign * values)
        self.states = np.unique(np.concatenate(levels), axis=0)
        self.open_states = self.states[~game.is_over(self.states)]

    def values(self, states):
        return np.array([self._values[bytes(state)] for state in states])

    def move_values(self, states):
        rows, moves, children = self.game.children(states)
        values = np.full((len(states), self.game.action_count), np.nan)
        values[rows, moves] = self.values(children)
        return values

    def regrets(self, states, moves):
        return self.game.signs(states) * (self.values(states) - self.values(self.game.play(states, moves)))

    def evaluator(self, factor=1.0):
        """The exact values times `factor`, with a uniform policy."""

        def evaluate(states):
            logits = np.zeros((len(states), self.game.action_count), np.float32)
            return Evaluation(logits, (factor * self.values(states)).astype(np.float32))

        return evaluate


def seeds(count, seed=0):
    return np.full(count, seed, np.uint64)
