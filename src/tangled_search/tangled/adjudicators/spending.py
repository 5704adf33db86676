"""The cap on a costly adjudicator's calls, and the bounds that a dry run puts on them."""

import weakref
from dataclasses import dataclass
from typing import Any

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.seeds import fingerprint, generator
from tangled_search.core.storage.ledger import Ledger
from tangled_search.games.spending import Spending
from tangled_search.tangled.adjudicators.base import Adjudicator
from tangled_search.tangled.adjudicators.classes.classifier import classifier_for, count_classes, gauge_classes
from tangled_search.tangled.game.board import Board
from tangled_search.tangled.game.rules import GREY, MAX_TABLE_EDGES, PURPLE

SAMPLE_BOARDS = 63
MAX_PRICED_EDGES = 13  # Up to this size, a dry run looks at every board.

_UNSEEN_CALLS = 3  # The rule of three: if a sample needs no call, the 95% upper bound on its mean is 3 calls.


@dataclass(eq=False)
class Cap:
    """The limits on the calls of `method`. Every adjudicator that passes boards on to that method shares them."""

    method: Adjudicator
    max_calls: int | None = None
    may_resend: bool = False
    is_demanded: bool = False  # Set by `demand_limit`.


class TangledSpending(Spending):
    cap: Cap

    def __init__(
        self, adjudicator: Adjudicator, cap: Cap, ledgers: dict[str, Ledger], *, takes_share: bool = False
    ) -> None:
        # With no cycle, the adjudicator and its count end with the command, and the next one has a cap of its own.
        self._adjudicator = weakref.proxy(adjudicator)
        self.cap, self.max_calls, self.ledgers, self.takes_share = cap, cap.max_calls, ledgers, takes_share

    @property
    def name(self) -> str:
        return fingerprint([self._adjudicator.board.identity, self._adjudicator.identity])

    @property
    def lacks_limit(self) -> bool:
        return self.cap.is_demanded and self.max_calls is None and self.cap.method.calls_hardware

    def quote(self, calls: int) -> dict[str, Any]:
        return self.cap.method.quote(calls)

    def most_calls(self, boards: int, *, priced: bool, taken: int = 0, sample: Array | None = None) -> int:
        if self.allowance is not None:
            return min(boards, self.allowance - taken)
        edges = len(self._adjudicator.board.edges)
        if not priced or edges <= MAX_PRICED_EDGES:
            return boards
        if sample is None:
            sample = sample_boards(self._adjudicator.board)
        needed = self._calls_for(sample)
        return min(boards, round(boards * (needed + _UNSEEN_CALLS + 2 * needed**0.5) / len(sample)))

    def most_shared_calls(self, *, priced: bool) -> int:
        board = self._adjudicator.board
        if priced and (edges := len(board.edges)) <= MAX_PRICED_EDGES:
            calls = self._calls_for(GREY + np.indices((3,) * edges, np.uint8).reshape(edges, 3**edges).T.copy())
        else:
            calls = _most_classes(board)
        return calls if self.max_calls is None else min(calls, self.max_calls)

    def _calls_for(self, colourings: Array) -> int:
        return self._adjudicator.price(colourings)["calls"]


def spending_through(outer: Adjudicator, inner: Adjudicator, *, takes_share: bool = False) -> TangledSpending:
    """The spending of an adjudicator that passes boards on to `inner`. An allowance inside it lasts the whole run."""
    if isinstance(inner.spending, TangledSpending):
        return TangledSpending(outer, inner.spending.cap, inner.spending.ledgers, takes_share=takes_share)
    return TangledSpending(outer, Cap(inner), {})


def require_no_advance(inner: Adjudicator) -> None:
    """Inside another adjudicator, the calls of a fit would be neither priced nor entered in the run's ledger."""
    if inner.spending is not None and not inner.costly:
        raise InputError(f"{inner.label!r} is inside another adjudicator, so save it with `fit`, and give its model=.")


def call_seconds(adjudicator: Adjudicator, colourings: Array) -> float:
    """The nominal time of a costly call about a board like these, or 0 if the adjudicator makes none."""
    spending = adjudicator.spending
    return spending.cap.method.nominal_seconds(colourings) if isinstance(spending, TangledSpending) else 0.0


def random_boards(board: Board, count: int, rng: np.random.Generator) -> Array:
    return rng.integers(GREY, PURPLE + 1, (count, len(board.edges)), np.uint8)


def sample_boards(board: Board) -> Array:
    """Always the same random colourings, for a dry run to time or to price."""
    return random_boards(board, SAMPLE_BOARDS, generator("rehearsal"))


def demand_limit(adjudicator: Adjudicator) -> None:
    """From now on, let it call hardware only under a cap or an allowance."""
    if isinstance(spending := adjudicator.spending, TangledSpending) and "answers" not in spending.ledgers:
        spending.cap.is_demanded = True


def _most_classes(board: Board) -> int:
    """`count_classes` is too low for a bound, since a symmetric board has fewer images than others."""
    if len(board.edges) > MAX_TABLE_EDGES:
        return count_classes(board)  # This leaves out the automorphisms.
    if len(board.edges) > MAX_PRICED_EDGES:
        return len(gauge_classes(board)[0])
    return len(classifier_for(board).classify(gauge_classes(board)[0]).members)
