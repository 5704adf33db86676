"""The exact value of every position of free-vertex Tangled.

Once both players own a vertex, the rest is a game with fixed owners, so that game is solved for each pair of owners.
The positions with one claim are solved next, and last those with none. In both, a claim is a move that leads to a
position which has already been solved.
"""

from functools import cached_property

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.progress import task
from tangled_search.core.workers import run_blocks, stop_if_cancelled
from tangled_search.solving.solution import ScoreLine
from tangled_search.tangled.adjudicators.base import millionths
from tangled_search.tangled.adjudicators.classes.by_class import ClassAdjudicator
from tangled_search.tangled.adjudicators.tables.table import Table, margins, table_colourings
from tangled_search.tangled.referees.referee import TangledReferee
from tangled_search.tangled.solvers.endings import TangledEndings
from tangled_search.tangled.solvers.fixed_owners import RetrogradeSolution
from tangled_search.tangled.solvers.retrograde import filled_masks, solve_threshold, spread_wins, threshold_words

MAX_POSITIONS = 1_400_000_000  # At three bits each, 525 MB. It is enough for `cube`.

_MAX_VERTICES = 32  # The pairs of owners are solved one by one.
_AVAILABLE_BOARDS, _QUICK_BOARDS = 1_000_000, 10_000_000  # Finished boards, counted once for each pair of owners.
_BOARDS_AT_ONCE = 1_000_000
_NOBODY = -1  # `owners` gives this for an unclaimed vertex. As an index, it picks the last row or column of planes.


class FreeSolution(RetrogradeSolution):
    """Each plane is uint64 [vertices + 1, vertices + 1, words], indexed by red's vertex and then by blue's."""

    def __init__(self, referee: TangledReferee) -> None:
        super().__init__(referee)
        self._vertices = self.game.board.vertices
        self._plane_shape = (self._vertices + 1, self._vertices + 1, threshold_words(self._edges))
        self._boards = 3**self._edges * self._vertices * (self._vertices - 1)
        self._owner_pairs = np.argwhere(~np.eye(self._vertices, dtype=np.bool_))  # Red's vertex and blue's.
        self._endings = TangledEndings(referee)

    @classmethod
    def if_within_limits(cls, referee: TangledReferee) -> "FreeSolution | None":
        """Every board has to be judged, so a costly judge is left to the search of endings, which needs fewer."""
        board = referee.game.board
        positions = 4 ** len(board.edges) * (board.vertices + 1) ** 2
        if referee.costly or board.vertices > _MAX_VERTICES or positions > MAX_POSITIONS:
            return None
        solution = cls(referee)
        return solution if referee.instant or solution._endings.fits(referee.game.starts(1))[0] else None

    @property
    def is_available(self) -> bool:
        return self._is_solved or (self._boards <= _AVAILABLE_BOARDS and self.referee.instant)

    @property
    def is_quick(self) -> bool:
        return self._is_solved or (self._boards <= _QUICK_BOARDS and self.referee.instant)

    def minimax_scores(self, state: Array) -> ScoreLine | None:
        return self._endings.minimax_scores(state)

    def _bit_indices(self, states: Array) -> Array:
        red, blue = (self.game.owners(states) % (self._vertices + 1)).T
        first_words = np.ravel_multi_index((red, blue, 0), self._plane_shape)
        return 64 * first_words.astype(np.uint64) + states[:, 0]

    def _solve_plane(self, scores: Array, threshold: int, plane: Array) -> None:
        vertices, edges = range(self._vertices), self._edges
        even, full = self._masks
        plane[:] = ~np.uint64(0)  # Where both would own one vertex the mover wins, so nobody gains by moving there.
        for red, blue in self._owner_pairs:
            stop_if_cancelled()
            solve_threshold(scores[red, blue], edges, threshold, plane[red, blue])

        def winning_claims(after_claims: Array) -> Array:
            return ~np.bitwise_and.reduce(after_claims[:_NOBODY])

        # After one claim, blue is to move where an even number of edges are coloured. It is illegal to colour the
        # last edge without owning a vertex, so a position that would follow counts as won for the other player.
        for vertex in vertices:
            plane[vertex, _NOBODY] = (even & winning_claims(plane[vertex])) | (~even & full)
            plane[_NOBODY, vertex] = (~even & winning_claims(plane[:, vertex])) | (even & full)
            spread_wins(edges, plane[vertex, _NOBODY])
            spread_wins(edges, plane[_NOBODY, vertex])
        by_red, by_blue = winning_claims(plane[:, _NOBODY]), winning_claims(plane[_NOBODY])
        plane[_NOBODY, _NOBODY] = (even & by_red) | (~even & by_blue) | full
        spread_wins(edges, plane[_NOBODY, _NOBODY])

    @cached_property
    def _masks(self) -> tuple[Array, Array]:
        return filled_masks(self._edges)

    def _scored_boards(self) -> Table:
        """Its arrays are int32 [vertices, vertices, 3^edges]: a table of fixed owners for each pair."""
        adjudicator, pairs = self._adjudicator, self._owner_pairs
        colourings = table_colourings(self.game.board, np.arange(3**self._edges))
        order = np.arange(len(colourings))
        if isinstance(adjudicator, ClassAdjudicator):  # Each batch simulates its classes, so a class is kept together.
            order = np.concatenate(adjudicator.classify(colourings).members)
        scores, errors = np.zeros((2, self._vertices, self._vertices, len(colourings)), np.int32)

        def fill(rows: Array) -> int:
            rows, owners = rows.repeat(len(pairs)), np.tile(pairs, (len(rows), 1))
            boards, places = (colourings[rows], owners), (*owners.T, rows)
            found = adjudicator.scores(*boards)
            scores[places], errors[places] = millionths(found.scores), margins(adjudicator, *boards, found.errors)
            return len(rows)

        batches = np.array_split(order, -(-self._boards // _BOARDS_AT_ONCE))
        with task(f"Scoring every board of {self.game.label} with {adjudicator.label}", self._boards) as advance:
            for done in run_blocks(fill, batches, self.referee.workers):
                advance(done)
        return Table(scores, errors, 0)
