"""Default counts of self-play games, from a model of what a game costs.

The model reads the sizes of the game and the network, and never a clock, so a default is the same on every machine.
Changing any of its figures changes the default models. Its seconds are nominal, and no estimate of time uses them.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.seeds import draw_seeds, generator
from tangled_search.games.base import Game
from tangled_search.games.openings import NO_MOVE, random_openings
from tangled_search.nets.network import Architecture

_TARGET_SECONDS = 60.0
_FULL_TIME_MOVES = 11  # The Moser spindle's edges. A shorter game is learned sooner, so it gets less time.
_SAMPLE_GAMES = 64


class TypicalGame(NamedTuple):
    """What one self-play game involves on average, taking random play as the guide."""

    plies: float  # After the random opening.
    branching: float
    descent_leaves: float  # Summed over the plies: the children of every position from there to the end.
    fixed_length: bool
    leaf_seconds: float  # To search a leaf and value it with the network.
    example_seconds: float  # To learn from one position once.
    target_seconds: float

    @staticmethod
    def of(network: Architecture, opening_share: float, method: str) -> "TypicalGame":
        game = network.game
        lengths, branching = _random_games(game)
        # The chance that the opening is over by each ply.
        played = np.minimum((np.arange(game.max_length) + 1) / np.maximum(opening_share * lengths, 1), 1) * (
            branching > 0
        )
        (leaf, example), factor = network.seconds, game.self_play_factors.get(method, 1.0)
        return TypicalGame(
            plies=float(played.sum() / _SAMPLE_GAMES),
            branching=float((played * branching).sum() / played.sum()),
            descent_leaves=float((played * branching[:, ::-1].cumsum(axis=1)[:, ::-1]).sum() / _SAMPLE_GAMES),
            fixed_length=bool(lengths.min() == lengths.max()),
            leaf_seconds=factor * (leaf + game.leaf_seconds) * network.leaf_factors.get(method, 1.0),
            example_seconds=factor * example,
            target_seconds=_TARGET_SECONDS * min(1.0, game.max_length / _FULL_TIME_MOVES) ** 3,
        )

    def default_games(self, leaves: float, examples: float) -> int:
        """How many games fill the target time, to two significant figures.

        Each game values `leaves` leaves, and learns from `examples` examples, counting repeats.
        """
        count = self.target_seconds / (leaves * self.leaf_seconds + examples * self.example_seconds)
        return max(1, int(float(f"{count:.2g}")))


@lru_cache(maxsize=8)
def _random_games(game: Game) -> tuple[Array, Array]:
    """The lengths of some random games, [games, 1], and their numbers of legal moves, [games, max_length]."""
    seeds = draw_seeds(generator("effort"), _SAMPLE_GAMES)
    lines = random_openings(game, np.full(_SAMPLE_GAMES, game.max_length), seeds)[1]
    lengths = (lines != NO_MOVE).sum(axis=1, keepdims=True) + 1
    branching = np.zeros(lines.shape)
    states = game.starts(_SAMPLE_GAMES)
    for ply in range(lengths.max()):
        branching[:, ply] = game.legal(states).sum(axis=1) * (ply < lengths[:, 0])
        going = lines[:, ply] != NO_MOVE
        states[going] = game.play(states[going], lines[going, ply])
    return lengths, branching
