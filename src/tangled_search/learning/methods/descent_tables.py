"""Descent's transposition tables, each of which lasts a whole game, and the memory that they take."""

from collections.abc import Iterator

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.seeds import draw_seeds
from tangled_search.core.units import format_bytes
from tangled_search.learning.methods.descent_settings import DescentTraining
from tangled_search.learning.self_play import SelfPlay
from tangled_search.search.driver import MAX_TREE_BYTES
from tangled_search.search.minimax.search import MinimaxForest, UnboundedMinimax


class GameTables:
    """One table for the game from each of `starts`."""

    def __init__(self, play: SelfPlay, search: UnboundedMinimax, starts: Array, budget: int, capacity: int) -> None:
        self.starts = starts
        self._play, self._budget, self._move_leaves = play, budget, search.most_leaves(budget)
        self._forest = MinimaxForest(search, draw_seeds(play.rng, len(starts))[:, None], capacity)

    def search(self, games: Array, positions: Array) -> tuple[Array, Array, Array]:
        """Search on from each game's position. Returns its value, and the values and completions of its moves."""
        roots, going = self.starts.copy(), np.zeros(len(self.starts), np.bool_)
        roots[games], going[games] = positions, True
        self._forest.reserve(self._move_leaves)
        self._forest.set_roots(roots, going)
        self._forest.grow(self._budget)
        decisions, completions = self._forest.decisions_and_completions()
        self._play.leaves += int(decisions.evaluations.sum())
        return decisions.values[games], decisions.move_values[games], completions[games]

    def every_value(self) -> tuple[Array, Array]:
        return self._forest.table()


def game_tables(play: SelfPlay, settings: DescentTraining) -> Iterator[GameTables]:
    """Tables for the games of `play`, in groups that fit in memory. Each has room for a long game, and can grow."""
    game = play.referee.game
    parameters = settings.minimax_parameters(game, descend=settings.search == "descent")
    search = UnboundedMinimax(play.referee, play.evaluator(), parameters, safe=False)
    if parameters.descend and search.tree_bytes(search.most_leaves(0)) > MAX_TREE_BYTES:
        raise InputError(
            f"One descent on {game.label} could need more than {format_bytes(MAX_TREE_BYTES)}, since a game may last "
            f"{game.max_length:,} moves with {game.max_branching:,} choices each. Set train.search=minimax."
        )
    move_leaves = search.most_leaves(settings.budget)
    capacity = min(game.max_length * move_leaves, move_leaves + settings.long_game_leaves(game))
    step = search.trees_at_once(capacity)
    for first in range(0, len(play.starts), step):
        yield GameTables(play, search, play.starts[first : first + step], settings.budget, capacity)
