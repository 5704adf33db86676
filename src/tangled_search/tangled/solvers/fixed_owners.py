"""The exact value of every position of a Tangled board, at three bits each, found by retrograde analysis."""

import threading
from abc import abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.progress import task
from tangled_search.core.storage.cache import cached, is_cached
from tangled_search.core.units import format_bytes, format_seconds
from tangled_search.core.workers import uncharged
from tangled_search.solving.solution import TOO_LARGE_ADVICE, ScoreLine, Solution
from tangled_search.tangled.adjudicators.tables.table import Table, is_worth_tabulating, require_table, whole_table
from tangled_search.tangled.game.game import AnyTangled
from tangled_search.tangled.game.rules import GREY, SCORE_UNIT, UNCOLOURED
from tangled_search.tangled.referees.referee import TangledReferee
from tangled_search.tangled.solvers.retrograde import read_threshold, solve_scores, solve_threshold, threshold_words

MAX_SOLVED_EDGES = 15
MAX_OPEN_EDGES_FOR_SCORES = 14  # Four bytes a position: 1.07 GB.
ONLY_NEAR_THE_END = f"Boards are solved up to {MAX_SOLVED_EDGES} edges, and larger ones only near the end."

_FORMAT = 2
_AVAILABLE_EDGES = 12
_POSITIONS_PER_SECOND = 200_000_000
# Whether red can force a win, whether red can avoid a loss, and whether the judge's error could change either.
_RED_WINS, _RED_HOLDS, _UNCERTAIN = range(3)
_PLANES_FILE = "planes.npy"


class RetrogradeSolution(Solution):
    """Three *planes*, each with one bit for every position, which are computed once and then mapped from the cache."""

    game: AnyTangled
    referee: TangledReferee
    _plane_shape: tuple[int, ...]  # In 64-bit words.

    def __init__(self, referee: TangledReferee) -> None:
        super().__init__(referee)
        self._adjudicator = referee.adjudicator
        self._edges = len(self.game.board.edges)
        self._planes: Array | None = None
        self._lock = threading.Lock()

    @abstractmethod
    def _scored_boards(self) -> Table:
        """The score and the error of every finished game."""

    @abstractmethod
    def _solve_plane(self, scores: Array, threshold: int, plane: Array) -> None:
        """Overwrite `plane` as `solve_threshold` does."""

    @abstractmethod
    def _bit_indices(self, states: Array) -> Array:
        """uint64 [positions]: the place of each position's bit in a flattened plane."""

    def values(self, states: Array) -> Array:
        planes, positions, movers = self._loaded(), self._bit_indices(states), self.game.movers(states)
        wins, holds = (read_threshold(planes[plane], positions, movers) for plane in (_RED_WINS, _RED_HOLDS))
        return wins.astype(np.float64) + holds - 1

    def uncertain(self, states: Array) -> Array:
        return read_threshold(self._loaded()[_UNCERTAIN], self._bit_indices(states), np.zeros(len(states), np.int64))

    @property
    def _is_solved(self) -> bool:
        return self._planes is not None or is_cached("solutions", self._key)

    @property
    def _key(self) -> dict[str, Any]:
        return {"format": _FORMAT, "game": self.game.identity, "adjudicator": self._adjudicator.identity}

    def _loaded(self) -> Array:
        with self._lock, uncharged():
            if self._planes is None and self._adjudicator.costly:
                # A costly judge's scores can depend on its allowance of calls, so its solution is never cached.
                self._planes = self.compute_planes()
            elif self._planes is None:
                folder = cached("solutions", self._key, lambda new: np.save(new / _PLANES_FILE, self.compute_planes()))
                self._planes = np.asarray(np.load(folder / _PLANES_FILE, mmap_mode="r"))
            return self._planes

    def compute_planes(self) -> Array:
        """uint64 [3, words]. A value is monotone in every score, so shifting them all by their errors bounds it."""
        table = self._scored_boards()
        thresholds = {_RED_WINS: self.game.draw_line, _RED_HOLDS: -self.game.draw_line - 1}
        planes = np.zeros((3, *self._plane_shape), np.uint64)
        shifted_plane = np.empty_like(planes[0])
        with task(f"Solving {self.game.label}", 6) as advance:
            for plane, threshold in thresholds.items():
                self._solve_plane(table.scores, threshold, planes[plane])
                advance(1)
                for shift in (np.add, np.subtract):
                    shifted = shift(table.scores, table.errors)
                    if ((shifted > threshold) != (table.scores > threshold)).any():
                        self._solve_plane(shifted, threshold, shifted_plane)
                        shifted_plane ^= planes[plane]
                        planes[_UNCERTAIN] |= shifted_plane
                    advance(1)
        return planes.reshape(3, -1)


class TangledSolution(RetrogradeSolution):
    """The 4^E positions of a board with fixed owners."""

    def __init__(self, referee: TangledReferee) -> None:
        super().__init__(referee)
        self._plane_shape = (threshold_words(self._edges),)
        if self._edges > MAX_SOLVED_EDGES:
            positions = 4**self._edges
            raise InputError(
                f"Solving all 4^{self._edges} positions of {self.game.label} would need "
                f"{format_bytes(positions * 5 // 8)} of memory and about "
                f"{format_seconds(positions // _POSITIONS_PER_SECOND)}, after scoring its 3^{self._edges} finished "
                f"boards. {ONLY_NEAR_THE_END} {TOO_LARGE_ADVICE}"
            )
        if not (referee.costly or is_cached("solutions", self._key)):
            require_table(self._adjudicator)

    @property
    def is_available(self) -> bool:
        return self._is_solved or (self._edges <= _AVAILABLE_EDGES and is_worth_tabulating(self._adjudicator))

    @property
    def is_quick(self) -> bool:
        return self.is_available or self.referee.instant

    def minimax_scores(self, state: Array) -> ScoreLine | None:
        colouring = self.game.colourings(state[None])[0]
        open_edges = np.flatnonzero(colouring == UNCOLOURED).tolist()
        if len(open_edges) > MAX_OPEN_EDGES_FOR_SCORES:
            return None
        # The table as an array with one axis for each edge, the last edge first, cut down to the open edges.
        table = self._table.scores.reshape((3,) * self._edges)
        cut = tuple(slice(None) if colour == UNCOLOURED else int(colour) - GREY for colour in colouring[::-1])
        first_mover = (self._edges - len(open_edges)) % 2
        with task("Solving for the score"):
            scores = solve_scores(np.ravel(table[cut]), len(open_edges), first_mover)

        def replies(position: int) -> dict[int, int]:
            return {
                3 * edge + colour: position + (colour + GREY) * 4**slot
                for slot, edge in enumerate(open_edges)
                if position // 4**slot % 4 == UNCOLOURED
                for colour in range(3)
            }

        line, position = [], 0
        while children := replies(position):
            move, position = min(children.items(), key=lambda item: scores[item[1]])
            line.append(move)
        sign = 1 - 2 * first_mover
        move_scores = {move: -sign * int(scores[child]) / SCORE_UNIT for move, child in replies(0).items()}
        return ScoreLine(sign * int(scores[0]) / SCORE_UNIT, move_scores, line)

    @cached_property
    def _table(self) -> Table:
        return whole_table(self._adjudicator, self.referee.workers)

    def _scored_boards(self) -> Table:
        return self._table

    def _solve_plane(self, scores: Array, threshold: int, plane: Array) -> None:
        solve_threshold(scores, self._edges, threshold, plane)

    def _bit_indices(self, states: Array) -> Array:
        return states[:, 0]
