"""Games played by a policy with no search, and frozen copies of a network to play them against or learn from."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.workers import stop_if_cancelled
from tangled_search.games.base import Game
from tangled_search.nets.network import Network


class Plies(NamedTuple):
    """Every move of a batch of games, in the order played."""

    games: Array  # int64 [plies]: the game that each belongs to.
    positions: Array  # uint64 [plies, words]
    moves: Array  # int64 [plies]
    endings: Array  # uint64 [games, words]


def play_out(game: Game, states: Array, choose: Callable[[Array, Array], Array]) -> Plies:
    """Finish a game from each of `states`. `choose` maps the unfinished games' numbers and positions to moves."""
    states = states.copy()
    going = np.arange(len(states))
    plies = []
    while len(going):
        stop_if_cancelled()
        positions = states[going]
        moves = choose(going, positions)
        plies.append((going, positions, moves))
        states[going] = after = game.play(positions, moves)
        going = going[~game.is_over(after)]
    games, positions, moves = map(np.concatenate, zip(*plies, strict=True))
    return Plies(games, positions, moves, states)


class Snapshot:
    """A network as it once was, and a number that says when that was: -1 until it is first taken."""

    def __init__(self, spare: Network) -> None:
        self._network = spare
        self.evaluator = spare.evaluator(padded=False)
        self.mark = -1

    def take(self, network: Network, mark: int) -> None:
        self._network.load_weights(network.weights())
        self.mark = mark

    def arrays(self) -> dict[str, Array]:
        return {"mark": np.array([self.mark]), **self._network.weights()}

    def restore(self, arrays: Mapping[str, Array]) -> None:
        self._network.load_weights(arrays)
        self.mark = int(arrays["mark"][0])
