"""Rose's way to spend few hardware calls: ask the costly adjudicator only near a draw line."""

import threading
from collections import Counter
from copy import copy
from typing import Any, Self

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.progress import notice
from tangled_search.tangled.adjudicators.base import Adjudication, Adjudicator, Scores, owners_in, winners
from tangled_search.tangled.adjudicators.classes.by_class import ClassAdjudicator
from tangled_search.tangled.adjudicators.costly.allowance import Allowance, Boards
from tangled_search.tangled.adjudicators.costly.band import Band
from tangled_search.tangled.adjudicators.costly.hybrid_settings import HybridSettings
from tangled_search.tangled.adjudicators.costly.paid import CallsExhaustedError, Paid
from tangled_search.tangled.adjudicators.costly.plans import PlannedAllowance
from tangled_search.tangled.adjudicators.memory import ScoreMemo
from tangled_search.tangled.adjudicators.registry import make_adjudicator
from tangled_search.tangled.adjudicators.spending import NOT_A_TRAINING, TangledSpending, spending_through
from tangled_search.tangled.adjudicators.wrapper import Wrapper
from tangled_search.tangled.game.board import Board

_CACHE_BYTES = 32_000_000
_MOST_VERDICTS = 1000  # Recorded for one batch. Without a limit, building a table would put millions in the store.


class Hybrid(Wrapper):
    """A cheap adjudicator, overruled by a costly one on boards that it puts near a draw line."""

    name = "hybrid"
    settings_class = HybridSettings
    costly = True
    spending: TangledSpending

    def __init__(self, board: Board, settings: HybridSettings, label: str) -> None:
        super().__init__(board, settings, label)
        self._cheap = make_adjudicator({"name": "sa", **settings.cheap}, board)
        self._costly = _behind_store(make_adjudicator({"name": "qpu", **settings.costly}, board), settings, label)
        if self._cheap.costly:
            raise InputError(f"In {label!r}, cheap={self._cheap.label} is itself costly, and would score every board.")
        self._band = Band(self._cheap, settings, label)
        self._wrap(self._costly)
        self.sampled = self._cheap.sampled or self._costly.sampled
        self.allows_claims = self._cheap.allows_claims and self._costly.allows_claims and settings.cover == "board"
        # A plan must see every board each time that it is met, so the referee caches nothing and these do instead.
        self._known_cheap, self._known_costly = ScoreMemo(_CACHE_BYTES), ScoreMemo(_CACHE_BYTES)
        self._counts = Counter(boards_left_cheap=0)  # Summed over all its spenders.
        self._lock = threading.Lock()
        self.spending = self._new_spending(None)

    def for_new_spender(self, share: int | None) -> Self:
        """A copy under the same cap, with nothing taken from its allowance. `share` is a study's part of the cap."""
        own = copy(self)
        own.spending = own._new_spending(share)
        return own

    @property
    def identity(self) -> dict[str, Any]:
        identity = {
            "name": self.name,
            "version": 1,
            "cheap": self._cheap.identity,
            "costly": self._costly.identity,
            **self.settings.model_dump(include={"band", "cover", "share"}),
        }
        if self.settings.band != "all" or self.settings.plan == "priority":
            identity["epsilon"] = self.board.epsilon
        if self._allowance is not None:
            identity |= {"allowance": self._allowance.allowance, "plan": self.settings.plan}
        elif self.settings.on_exhausted == "cheap":
            identity["cheap_after_calls"] = [self.spending.max_calls] if "calls" in self.spending.ledgers else []
        return identity

    @property
    def usage(self) -> dict[str, Any]:
        return {"calls": 0, **self._costly.usage, **self._counts}

    def price(self, colourings: Array, owners: Array | None = None, *, correlations: bool = False) -> dict[str, Any]:
        price = self.price_of_band(colourings, owners, correlations=correlations)
        if self._allowance is not None and price["calls"] > (left := self.spending.left):
            price |= {"calls": left, **self.spending.quote(left)}
        return price

    def price_of_band(
        self, colourings: Array, owners: Array | None = None, *, correlations: bool = False
    ) -> dict[str, Any]:
        """The price with no allowance."""
        colourings = self.checked(colourings)
        sent = self._band.contains(
            colourings, None if owners is None else self._cheap.scores(colourings, owners).scores
        )
        quote = self._costly.price(colourings[sent], owners_in(owners, sent), correlations=correlations)
        return {"in_band": int(sent.sum()), **quote}

    def nominal_seconds(self, colourings: Array) -> float:
        return self._cheap.nominal_seconds(colourings)

    def scores(self, colourings: Array, owners: Array | None = None) -> Scores:
        if isinstance(self.spending, PlannedAllowance):
            return self._by_plan(self.spending, self.checked(colourings), self.owners_of(colourings, owners))
        return Scores(*self._decide(self.checked(colourings), owners, correlations=False))

    def adjudicate(self, colourings: Array, owners: Array | None = None) -> Adjudication:
        return Adjudication(*self._decide(self.checked(colourings), owners, correlations=True))

    def scores_again(self, colourings: Array, owners: Array | None = None) -> Scores:
        uncounted = copy(self)
        uncounted._counts = self._counts.copy()
        return uncounted.scores(colourings, owners)

    def converged(self, colourings: Array, owners: Array | None, errors: Array) -> Array:
        converged = self._costly.converged(colourings, owners, errors)
        if len(rows := np.flatnonzero(~converged)):  # A board that kept its cheap score has the cheap error too.
            cheap = self._cheaply_scored(colourings[rows], owners_in(owners, rows))
            converged[rows] = cheap.errors == errors[rows]
        return converged

    def reads(self, colouring: Array) -> Array:
        sent = self._band.contains(self.checked(np.asarray(colouring)[None]))[0]
        if sent and self._allowance is not None:
            boards = self._cheaply_scored(np.asarray(colouring)[None], None)
            sent = self._allowance.answered(boards, correlations=False)[0]
        return (self._costly if sent else self._cheap).reads(colouring)

    @property
    def _allowance(self) -> Allowance | None:
        return self.spending if isinstance(self.spending, Allowance) else None

    def _new_spending(self, share: int | None) -> TangledSpending:
        settings, paid, max_calls = self.settings, self._costly, self.spending.max_calls
        is_planned, goes_on_cheaply = settings.plan != "first-come", settings.on_exhausted == "cheap"
        can_share = isinstance(paid, Paid) and max_calls is not None and (is_planned or goes_on_cheaply)
        takes_share = can_share and settings.allowance is None
        allowance = share if takes_share else settings.allowance
        if allowance is None and not is_planned:
            return spending_through(self, paid, takes_share=takes_share)
        if not isinstance(paid, Paid):
            raise InputError(f"In {self.label!r}, there is nothing to allow or plan: {paid.label!r} makes no calls.")
        if allowance is None:
            allowance = max_calls
        if allowance is None:
            raise InputError(f"In {self.label!r}, plan={settings.plan} needs an allowance or max_calls to spend.")
        if max_calls is not None and allowance > max_calls:
            raise InputError(f"In {self.label!r}, allowance={allowance} is more than max_calls={max_calls}.")
        if is_planned:
            return PlannedAllowance(self, paid, allowance, takes_share=takes_share, at_random=settings.plan == "random")
        return Allowance(self, paid, allowance, takes_share=takes_share)

    def _decide(self, colourings: Array, owners: Array | None, *, correlations: bool) -> tuple[Array, ...]:
        """Score every board cheaply, and then overwrite the scores of the boards that get costly answers."""

        def ask(adjudicator: Adjudicator, rows: Array) -> Scores | Adjudication:
            method = adjudicator.adjudicate if correlations else adjudicator.scores
            return method(colourings[rows], owners_in(owners, rows))

        everything, allowance = np.arange(len(colourings)), self._allowance
        if isinstance(allowance, PlannedAllowance):
            raise InputError(NOT_A_TRAINING)
        if self.settings.band == "all" and self.settings.on_exhausted == "error" and allowance is None:
            answers, noted = ask(self._costly, everything), _even_sample(len(colourings))
            self._record_verdicts(self._cheaply_scored(colourings[noted], owners_in(owners, noted)), answers[0][noted])
            return answers
        results = ask(self._cheap, everything)
        boards = Boards(colourings, self.owners_of(colourings, owners), results.scores, results.errors)
        rows = everything[self._band.contains(colourings, results.scores)]
        if allowance is not None:
            rows = self._keep_answered(rows, allowance.answered(boards.take(rows), correlations=correlations))
        try:
            answers = ask(self._costly, rows)
        except CallsExhaustedError:
            if self.settings.on_exhausted == "error" or allowance is not None or not isinstance(self._costly, Paid):
                raise
            stored = self._costly.is_free(colourings[rows], owners_in(owners, rows), correlations=correlations)
            rows = self._keep_answered(rows, stored)
            answers = ask(self._costly, rows)
        self._record_verdicts(boards.take(rows), answers.scores)
        for column, costly_column in zip(results, answers, strict=True):
            column[rows] = costly_column
        return results

    def _by_plan(self, plan: PlannedAllowance, colourings: Array, owners: Array) -> Scores:
        """Score boards without buying anything. Every member of a class that was bought gets its costly score."""

        def ask_cheap(rows: Array) -> Scores:
            return self._cheap.scores(colourings[rows], owners[rows] if self._cheap.allows_claims else None)

        def ask_costly(rows: Array) -> Scores:
            answers = self._costly.scores(held.colourings[rows], held.owners[rows])
            self._record_verdicts(held.take(rows), answers.scores)
            return answers

        results = self._known_cheap.look_up(colourings, owners, ask_cheap)
        boards = Boards(colourings, owners, *results)
        rows = plan.meet(boards, self._band.contains(colourings, results.scores))
        held = boards.take(rows)
        answers = self._known_costly.look_up(held.colourings, held.owners, ask_costly)
        results.scores[rows], results.errors[rows] = answers
        return results

    def _cheaply_scored(self, colourings: Array, owners: Array | None) -> Boards:
        return Boards(colourings, self.owners_of(colourings, owners), *self._cheap.scores(colourings, owners))

    def _record_verdicts(self, boards: Boards, costly_scores: Array) -> None:
        """Record both winners for `store show`. Boards that both score as 0, as by symmetry, are left out."""
        rows = np.flatnonzero((boards.scores != 0) | (costly_scores != 0))
        if len(rows := rows[_even_sample(len(rows))]) and isinstance(self._costly, Paid):
            verdicts = (winners(scores[rows], self.board.epsilon) for scores in (boards.scores, costly_scores))
            self._costly.note_verdicts(self._cheap.identity, boards.colourings[rows], boards.owners[rows], *verdicts)

    def _keep_answered(self, rows: Array, answered: Array) -> Array:
        """The `rows` that are `answered`. The others are counted, with a notice the first time."""
        boards = int(np.count_nonzero(~answered))
        with self._lock:
            if boards and not self._counts["boards_left_cheap"]:
                if self._allowance is None:
                    notice(
                        f"{self.label!r} has used its max_calls. Boards that are not in the store keep cheap scores."
                    )
                else:
                    notice(f"{self.label!r} has used an allowance. Boards that it did not cover keep cheap scores.")
            self._counts["boards_left_cheap"] += boards
        return rows[answered]


def _behind_store(costly: Adjudicator, settings: HybridSettings, label: str) -> Adjudicator:
    """Put `costly` behind the store, under the lower of its own cap and the hybrid's."""
    caps = [settings.max_calls]
    if isinstance(costly, Paid):
        caps.append(costly.spending.max_calls)
        costly = costly.method
    if isinstance(costly, ClassAdjudicator):
        cap = min((cap for cap in caps if cap is not None), default=None)
        return Paid(costly, cap, use_gauge=settings.share == "class")
    if settings.max_calls is not None:
        raise InputError(f"In {label!r}, max_calls cannot apply, because {costly.label!r} makes no calls of its own.")
    return costly


def _even_sample(count: int) -> Array:
    """Up to `_MOST_VERDICTS` evenly spaced indices below `count`."""
    return np.arange(0, count, 1 + max(count - 1, 0) // _MOST_VERDICTS)
