"""The smallest useful search, learner, network and adjudicator, to copy from. From the project's folder:

tangled-search duel python:class=agents.minimal.FlatMonteCarlo,playouts=8 random --game diamond
"""

import numpy as np
from torch import nn
from torch.nn import functional

import tangled_search as ts


class FlatSettings(ts.AgentSettings):
    playouts: int = 4
    """Random games after each move."""


class FlatMonteCarlo(ts.Agent):
    """Plays the move whose random games end best.

    `self.game` works on batches of positions, with `legal`, `play`, `children`, `is_over`, `movers`, `signs`,
    `moves_played`, `encode`, `random_moves` and `starts`. `self.referee.outcomes` gives the `results` and `scores` of
    finished games, under the agent's own adjudicator. Values are the first player's, and `signs` turns them into the
    mover's.
    """

    settings_class = FlatSettings

    def decide(self, states, seeds):
        game, playouts = self.game, self.settings.playouts
        rows, moves, children = game.children(states)
        ends = children.repeat(playouts, axis=0)
        streams = seeds[rows].repeat(playouts) + np.arange(len(ends), dtype=np.uint64) % playouts
        while (going := ~game.is_over(ends)).any():
            ends[going] = game.play(ends[going], game.random_moves(ends[going], streams[going]))
        values = np.full((len(states), game.action_count), np.nan)
        values[rows, moves] = self.referee.outcomes(ends).results.reshape(-1, playouts).mean(axis=1)
        decisions = ts.Decisions.of_moves(game, np.nanargmax(game.signs(states)[:, None] * values, axis=1))
        # The evidence is optional. There are also `values`, `visits`, `priors`, `policies` and `lines` to fill in.
        decisions.move_values[:], decisions.evaluations[:] = values, playouts * np.bincount(rows)
        return decisions


class ImitatorSettings(ts.TrainSettings):
    budget: int = 16
    """Leaves for each move of self-play."""


class Imitator(ts.Learner):
    """Learns the moves of its own search, and the results of its games."""

    settings_class = ImitatorSettings

    def self_play(self, play):
        def choose(games, positions):
            """Returns the moves, and then any arrays that should be kept with each ply as its `notes`."""
            found = play.search(positions, self.settings.budget)
            return found.moves, found.policies

        plies = play.play_out(choose)  # The `games`, `positions`, `moves` and `notes` of every ply, and the `endings`.
        return ts.Examples(plies.positions, play.results(plies)[plies.games], *plies.notes)

    def loss(self, batch, logits, values):
        """Optional. It returns one Torch number, or several by name, which are logged and summed.

        `batch` has the tensors `features`, `values`, `policies`, `legal` and `signs`. The logits of illegal moves are
        already very low.
        """
        policy = functional.cross_entropy(logits, batch.policies)
        return {"value": functional.l1_loss(values, batch.values), "policy": policy}


class Linear(nn.Linear):
    """A network with no hidden layer."""

    def __init__(self, game, outputs):
        super().__init__(game.feature_count, outputs)


class GroundStates(ts.Adjudicator):
    """Scores a board by giving equal weight to each state of the lowest energy."""

    def adjudicate(self, colourings, owners):
        vertices, (first, second) = self.board.vertices, np.array(self.board.edges).T
        spins = 1 - 2 * (np.arange(2**vertices)[:, None] >> np.arange(vertices) & 1)
        energies = self.couplings(colourings) @ (spins[:, first] * spins[:, second]).T
        lowest = energies == energies.min(axis=1, keepdims=True)
        weights = lowest / lowest.sum(axis=1, keepdims=True)
        return ts.Adjudication.of(np.einsum("bs,su,sv->buv", weights, spins, spins), owners)
