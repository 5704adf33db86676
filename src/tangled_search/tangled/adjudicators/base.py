"""The adjudicator interface: a batch of boards in, scores with their errors out.

A *colouring* is uint8 [edges], and an uncoloured edge counts as grey. Scores are red's, rounded to six decimals.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.registry import OWN
from tangled_search.core.specs import Settings, Spec
from tangled_search.games.spending import Spending
from tangled_search.tangled.game.board import MAX_EDGES, MAX_VERTICES, Board
from tangled_search.tangled.game.game import results_of, whole_millionths
from tangled_search.tangled.game.rules import PURPLE, SCORE_UNIT

COUPLING_OF_COLOUR = np.array([0, 0, -1, 1], np.int8)
_CORRELATIONS_AT_ONCE = 4_000_000

RemoteCall: TypeAlias = Callable[..., Any]  # Runs a function, with the arguments that follow it, on another machine.


class Scores(NamedTuple):
    scores: Array  # float64 [boards]
    errors: Array  # float64 [boards]: standard errors if the adjudicator is `sampled`, otherwise bounds.


class Adjudication(NamedTuple):
    scores: Array  # float64 [boards]
    errors: Array  # float64 [boards]
    # float64 [boards, vertices, vertices], with a zero diagonal. NaN inside a large component that holds no owner,
    # if the adjudicator does not simulate those.
    correlations: Array

    @property
    def influence(self) -> Array:
        """float64 [boards, vertices]."""
        return self.correlations.sum(axis=2)

    @staticmethod
    def of(correlations: Array, owners: Array, errors: Array | float = 0.0) -> "Adjudication":
        """The scores that follow from `correlations`, whose diagonal is ignored, for `owners`, int64 [boards, 2]."""
        correlations = correlations * (1 - np.eye(correlations.shape[-1]))
        red, blue = np.take_along_axis(correlations.sum(axis=2), owners, axis=1).T
        return Adjudication(red - blue, np.zeros(len(red)) + errors, correlations)


class Adjudicator(ABC):
    """Scores the colourings of one board. A score depends on `identity` and the colouring, and on nothing else.

    The constructor only checks the settings. Every method is safe to call from several threads.
    """

    name: ClassVar[str] = OWN
    settings_class: ClassVar[type[Settings]] = Settings
    costly = False  # If true, it is asked only about boards that are needed, and its tables are never cached.
    calls_hardware = False
    only_judges = False  # If true, it is too slow for a search, so agents do not inherit it from the judge.
    sampled = False  # If true, its errors are standard errors. Otherwise they are bounds.
    allows_claims = True  # Whether it can be given other `owners` than the board's own.
    spending: Spending | None = None  # Its cap, allowance and ledgers, if it makes costly calls.

    def __init__(self, board: Board, settings: Any, label: str) -> None:
        if board.vertices > MAX_VERTICES or len(board.edges) > MAX_EDGES:
            raise InputError(
                f"{board.name} has {board.vertices:,} vertices and {len(board.edges):,} edges. Boards can be scored up "
                f"to {MAX_VERTICES:,} vertices and {MAX_EDGES:,} edges."
            )
        self.board = board
        self.settings = settings
        self.label = label  # The spec as typed.

    @classmethod
    def from_spec(cls, board: Board, spec: Spec) -> "Adjudicator":
        """A subclass overrides this to put its instances behind another adjudicator, such as the store."""
        return cls(board, spec.settings(cls.settings_class), spec.text)

    @property
    def identity(self) -> dict[str, Any]:
        """The name, the version of the method and every setting that affects a result, as JSON values."""
        return {"name": self.name, "version": 1, **self.settings.model_dump(mode="json")}

    @abstractmethod
    def adjudicate(self, colourings: Array, owners: Array | None = None) -> Adjudication:
        """Scores and correlations of `colourings`, uint8 [boards, edges].

        `owners` is int64 [boards, 2], where each board has red and blue vertices of its own.
        """

    def scores(self, colourings: Array, owners: Array | None = None) -> Scores:
        """The same scores as `adjudicate`, without the cost of the correlations."""
        return Scores(*self.adjudicate(colourings, owners)[:2])

    def scores_again(self, colourings: Array, owners: Array | None = None) -> Scores:
        """The scores of boards that have already been scored, without counting them again in `usage`."""
        return self.scores(colourings, owners)

    def converged(self, colourings: Array, owners: Array | None, errors: Array) -> Array:
        """bool [boards]: whether each score met the tolerance. If one did not, its error may be understated."""
        return np.ones(len(colourings), np.bool_)

    @property
    def caveat(self) -> str | None:
        """What any result that it judges must say of it."""
        return None

    def make_ready(self) -> None:  # noqa: B027
        """Do now any slow work that the first score would wait for."""

    def share_out(self, threads: int, call: RemoteCall | None = None) -> None:  # noqa: B027
        """For a costly method: allow up to `threads` simulations at once, on this machine or through `call`."""

    def owners_of(self, colourings: Array, owners: Array | None) -> Array:
        """int64 [boards, 2]: `owners`, or else the board's own."""
        return np.tile((self.board.red, self.board.blue), (len(colourings), 1)) if owners is None else owners

    @property
    def boards_at_once(self) -> int:
        """How many boards to `adjudicate` together, so that their correlations fit in memory."""
        return max(1, _CORRELATIONS_AT_ONCE // self.board.vertices**2)

    def couplings(self, colourings: Array) -> Array:
        """int8 [boards, edges]: each edge's J in the energy Σ J s s, so -1 for green, 1 for purple and otherwise 0."""
        return COUPLING_OF_COLOUR[colourings]

    @property
    def usage(self) -> dict[str, Any]:
        """What a costly adjudicator has spent in this run, as JSON values. Empty if it is not costly."""
        return {}

    def price(self, colourings: Array, owners: Array | None = None, *, correlations: bool = False) -> dict[str, Any]:
        """A dry run: count the costly `calls` that `scores` would make now, or `adjudicate` if `correlations`."""
        return {"calls": 0}

    def quote(self, calls: int) -> dict[str, Any]:
        """The cost of this number of its own calls, such as `jobs` and `qpu_seconds`, as JSON values."""
        return {}

    def nominal_seconds(self, colourings: Array) -> float:
        """A fixed figure for the CPU time of a board like these, without any costly call.

        It decides which endings are refused as too slow to solve, which must be the same on every machine.
        """
        return 1e-3

    def checked(self, colourings: Array) -> Array:
        """`colourings` as uint8 [boards, edges], or an error that says what is wrong with them."""
        given, edges = np.asarray(colourings), len(self.board.edges)
        if given.ndim != 2 or given.shape[1] != edges:
            raise InputError(f"Colourings of {self.board.name} need the shape (boards, {edges}), not {given.shape}.")
        if given.size and (given.dtype.kind not in "iu" or given.min() < 0 or given.max() > PURPLE):
            raise InputError("A colouring holds whole numbers: 0 (uncoloured), 1 (grey), 2 (green) or 3 (purple).")
        return given.astype(np.uint8, copy=False)


def owners_in(owners: Array | None, rows: Array) -> Array | None:
    """The owners of some boards of a batch. None, for the board's own, stays None."""
    return None if owners is None else owners[rows]


def millionths(scores: Array) -> Array:
    """int64: scores in whole millionths, the unit in which tables hold them and winners are decided."""
    return np.rint(scores * SCORE_UNIT).astype(np.int64)


def winners(scores: Array, epsilon: float) -> Array:
    """int8: 1 for red, -1 for blue and 0 for a draw."""
    return results_of(millionths(scores), whole_millionths(epsilon))
