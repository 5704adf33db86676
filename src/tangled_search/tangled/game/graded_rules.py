"""Tangled's rules with graded results: a table gives each finished board any value from -1 to 1."""

from typing import NamedTuple

from tangled_search.core.arrays import Array
from tangled_search.tangled.game.rules import SCORE_UNIT, TangledRules, table_index


class _Tables(NamedTuple):
    edges: int
    table: Array  # The scores, as in TangledRules, but with no unknown entries.
    results: Array  # float64, laid out like `table`.


class GradedRules(_Tables):
    legal_moves = TangledRules.legal_moves
    play = TangledRules.play
    mover = TangledRules.mover
    moves_played = TangledRules.moves_played
    is_over = TangledRules.is_over
    encode = TangledRules.encode
    playout = TangledRules.playout

    def outcome(self, state: Array) -> tuple[float, float]:
        index = table_index(state[0], self.edges)
        return self.results[index], self.table[index] / SCORE_UNIT
