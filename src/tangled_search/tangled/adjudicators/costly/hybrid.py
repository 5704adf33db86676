"""Rose's way to spend few hardware calls: ask the costly adjudicator only near a draw line."""

import threading
from collections import Counter
from copy import copy
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.progress import notice
from tangled_search.core.specs import NestedSpec
from tangled_search.tangled.adjudicators.base import Adjudication, Adjudicator, Scores, millionths, owners_in, winners
from tangled_search.tangled.adjudicators.classes.by_class import ClassAdjudicator
from tangled_search.tangled.adjudicators.classes.classifier import COLOUR_OF_COUPLING, classifier_for
from tangled_search.tangled.adjudicators.costly.allowance import Allowance, Boards, PlannedAllowance
from tangled_search.tangled.adjudicators.costly.paid import CallsExhaustedError, CapSettings, Paid
from tangled_search.tangled.adjudicators.memory import BoundedCache, ScoreMemo
from tangled_search.tangled.adjudicators.registry import make_adjudicator
from tangled_search.tangled.adjudicators.spending import NOT_A_TRAINING, TangledSpending, spending_through
from tangled_search.tangled.adjudicators.tables.table import Table, is_worth_tabulating, table_indices, whole_table
from tangled_search.tangled.game.board import Board
from tangled_search.tangled.game.game import whole_millionths

MAX_BAND = 4096

_MAX_COVER_VERTICES = 12  # `cover=class` looks at all 2^(vertices - 1) gauges of every image of a board.
_CACHE_BYTES = 32_000_000
_MOST_VERDICTS = 1000  # Recorded for one batch. Without a limit, building a table would put millions in the store.


class HybridSettings(CapSettings):
    cheap: NestedSpec = Field({"name": "sa"})
    """The adjudicator that scores every board first. Its own keys take a dot: cheap.reads=1000."""
    costly: NestedSpec = Field({"name": "qpu"})
    """The adjudicator that decides the boards in the band. Its answers are stored for ever."""
    band: Annotated[float, Field(ge=0, le=MAX_BAND)] | Literal["all"] = 0.25
    """A board is in the band if its cheap score is nearer than this to a draw line. `all` is every board.
    With a plan, the default is `all`."""
    cover: Literal["board", "class"] = "board"
    """`class` sends a whole class to the costly adjudicator if any of its members is in the band. It is for boards of
    up to 12 vertices."""
    share: Literal["class", "automorphism"] = "class"
    """Which boards share one call: a whole class or, as Rose counts, only the boards that are equal under automorphisms
    that fix the owners."""
    on_exhausted: Literal["error", "cheap"] = "error"
    """What happens at max_calls: stop with an error, or go on with cheap scores for the boards that are not stored, and
    count those boards."""
    allowance: int | None = Field(None, ge=0)
    """The costly answers, stored or not, that each training may have. Its other boards keep cheap scores.
    Default: with a plan, max_calls; in an experiment or a race, an equal share of it."""
    plan: Literal["first-come", "priority", "random"] = "first-come"
    """How a training spends its allowance. `first-come` buys boards as they are met. `priority` spreads it over the
    rounds, and buys the boards that are met most often and whose results are least certain. `random` is the control for
    `priority`."""

    @model_validator(mode="before")
    @classmethod
    def _no_band_for_a_plan(cls, options: Any) -> Any:
        is_planned = isinstance(options, dict) and options.get("plan", "first-come") != "first-come"
        return {"band": "all", **options} if is_planned else options

    @field_validator("band", mode="before")
    @classmethod
    def _check_band(cls, band: Any) -> Any:
        try:
            if band == "all" or 0 <= float(band) <= MAX_BAND:
                return band
        except (TypeError, ValueError):
            pass
        raise ValueError(f"it should be a number from 0 to {MAX_BAND}, or 'all'")


class Hybrid(Adjudicator):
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
        if settings.cover == "class" and board.vertices > _MAX_COVER_VERTICES:
            raise InputError(
                f"In {label!r}, cover=class must score every member of a class, so it takes boards of up to "
                f"{_MAX_COVER_VERTICES} vertices. {board.name} has {board.vertices}."
            )
        self.calls_hardware, self.only_judges = self._costly.calls_hardware, self._costly.only_judges
        self.sampled = self._cheap.sampled or self._costly.sampled
        self.allows_claims = self._cheap.allows_claims and self._costly.allows_claims and settings.cover == "board"
        # A plan must see every board each time that it is met, so the referee caches nothing and these do instead.
        self._known_cheap, self._known_costly = ScoreMemo(_CACHE_BYTES), ScoreMemo(_CACHE_BYTES)
        self._covered = BoundedCache[bool](_CACHE_BYTES)  # By class: whether any member is near a draw line.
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
        sent = self._in_band(colourings, owners)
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

    @property
    def _allowance(self) -> Allowance | None:
        return self.spending if isinstance(self.spending, Allowance) else None

    def _new_spending(self, share: int | None) -> TangledSpending:
        settings, paid = self.settings, self._costly
        max_calls = paid.spending.max_calls if isinstance(paid, Paid) else None
        is_planned, goes_on_cheaply = settings.plan != "first-come", settings.on_exhausted == "cheap"
        takes_share = max_calls is not None and settings.allowance is None and (is_planned or goes_on_cheaply)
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
        rows = everything[self._in_band(colourings, owners, results.scores)]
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

        keys = np.hstack([colourings, owners.astype(np.uint16, order="C").view(np.uint8)])
        results = self._known_cheap.look_up(keys, ask_cheap)
        boards = Boards(colourings, owners, *results)
        rows = plan.meet(boards, self._in_band(colourings, owners, results.scores))
        held = boards.take(rows)
        results.scores[rows], results.errors[rows] = self._known_costly.look_up(keys[rows], ask_costly)
        return results

    def _in_band(self, colourings: Array, owners: Array | None, cheap_scores: Array | None = None) -> Array:
        """bool [boards]. It depends on cheap scores alone, and never on what has been paid for."""
        if self.settings.band == "all":
            return np.ones(len(colourings), np.bool_)
        if self.settings.cover == "board" or self.settings.share == "automorphism":
            scores = self._cheap.scores(colourings, owners).scores if cheap_scores is None else cheap_scores
            return is_in_band(millionths(scores), self.board.epsilon, self.settings.band)
        inside = np.empty(len(colourings), np.bool_)
        classes = classifier_for(self.board).classify(self.couplings(colourings))
        covered = self._covered.look_up(
            classes.representatives, lambda missing: map(self._has_member_in_band, missing), size=0
        )
        for members, is_covered in zip(classes.members, covered, strict=True):
            inside[members] = is_covered
        return inside

    def _has_member_in_band(self, couplings: Array) -> bool:
        classifier, vertices, table = classifier_for(self.board), self.board.vertices, self._cheap_table
        gauges = 1 - 2 * ((np.arange(2 ** (vertices - 1))[:, None] >> np.arange(vertices)) & 1)
        signs = gauges[:, classifier.adjacency.ends].prod(axis=2)
        for image in np.unique(couplings[classifier.sources], axis=0):
            members = COLOUR_OF_COUPLING[image * signs]
            scores = table.scores[table_indices(members)] if table else millionths(self._cheap.scores(members).scores)
            if is_in_band(scores, self.board.epsilon, self.settings.band).any():
                return True
        return False

    @cached_property
    def _cheap_table(self) -> Table | None:
        return whole_table(self._cheap) if is_worth_tabulating(self._cheap) else None

    def _cheaply_scored(self, colourings: Array, owners: Array | None) -> Boards:
        return Boards(colourings, self.owners_of(colourings, owners), *self._cheap.scores(colourings, owners))

    def _record_verdicts(self, boards: Boards, costly_scores: Array) -> None:
        """Record both winners for `store show`. Boards that both score as 0, as by symmetry, are left out."""
        rows = np.flatnonzero((boards.scores != 0) | (costly_scores != 0))
        if len(rows := rows[_even_sample(len(rows))]) and isinstance(self._costly, Paid):
            both = [winners(scores, self.board.epsilon) for scores in (boards.scores, costly_scores)]
            verdicts = np.column_stack([boards.owners, *both])[rows]
            self._costly.store.add_verdicts(self._cheap.identity, self.board.epsilon, boards.colourings[rows], verdicts)

    def _keep_answered(self, rows: Array, answered: Array) -> Array:
        """The `rows` that are `answered`. The others are counted, with a notice the first time."""
        boards = int(np.count_nonzero(~answered))
        with self._lock:
            if boards and not self._counts["boards_left_cheap"]:
                if self._allowance is None:
                    used = "its max_calls. Boards that are not in the store"
                else:
                    used = "an allowance. Boards that it did not cover"
                notice(f"{self.label!r} has used {used} keep cheap scores.")
            self._counts["boards_left_cheap"] += boards
        return rows[answered]


def is_in_band(scores: Array, epsilon: float, band: float) -> Array:
    """Whether each score, in millionths, is nearer than `band` to a draw line."""
    return np.abs(np.abs(scores) - whole_millionths(epsilon)) < whole_millionths(band)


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
