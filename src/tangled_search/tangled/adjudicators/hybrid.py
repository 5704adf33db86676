"""Rose's way to spend few hardware calls: ask the costly adjudicator only near a draw line."""

import threading
from collections import Counter
from copy import copy
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, field_validator

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.progress import notice
from tangled_search.core.specs import NestedSpec, Spec
from tangled_search.tangled.adjudicators.base import Adjudication, Adjudicator, Scores, millionths, owners_in, winners
from tangled_search.tangled.adjudicators.classes.classifier import COLOUR_OF_COUPLING, classifier_for
from tangled_search.tangled.adjudicators.costly.allowance import Allowance, Boards
from tangled_search.tangled.adjudicators.costly.paid import CallsExhaustedError, CapSettings, Paid, behind_store
from tangled_search.tangled.adjudicators.fitted.fitted import Fitted, FittedSettings
from tangled_search.tangled.adjudicators.fitted.plans import Plan
from tangled_search.tangled.adjudicators.memory import BoundedCache
from tangled_search.tangled.adjudicators.registry import make_adjudicator, make_cheap
from tangled_search.tangled.adjudicators.spending import TangledSpending, spending_through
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
    """A board is in the band if its cheap score is nearer than this to a draw line. `all` is every board."""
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
    Default: with a plan, max_calls; with on_exhausted=cheap in an experiment or a race, an equal share of it."""
    plan: Plan = "first-come"
    """`first-come` buys boards as they are met, and looks them up. With `priority` or `random`, the allowance is
    instead the `calls` of a `fitted` adjudicator with that plan, which corrects every board."""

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
        self._cheap = make_cheap({"name": "sa", **settings.cheap}, board, label)
        costly = make_adjudicator({"name": "qpu", **settings.costly}, board)
        self._costly = behind_store(costly, settings.max_calls, use_gauge=settings.share == "class")
        if settings.cover == "class" and board.vertices > _MAX_COVER_VERTICES:
            raise InputError(
                f"In {label!r}, cover=class must score every member of a class, so it takes boards of up to "
                f"{_MAX_COVER_VERTICES} vertices. {board.name} has {board.vertices}."
            )
        self.calls_hardware, self.only_judges = self._costly.calls_hardware, self._costly.only_judges
        self.sampled = self._cheap.sampled or self._costly.sampled
        self.allows_claims = self._cheap.allows_claims and self._costly.allows_claims and settings.cover == "board"
        self._covered = BoundedCache[bool](_CACHE_BYTES)  # By class: whether any member is near a draw line.
        self._counts = Counter(boards_left_cheap=0)  # Summed over all its spenders.
        self._lock = threading.Lock()
        self.spending = self._new_spending(None)

    @classmethod
    def from_spec(cls, board: Board, spec: Spec) -> Adjudicator:
        settings = spec.settings(HybridSettings)
        return (cls if settings.plan == "first-come" else PlannedHybrid)(board, settings, spec.text)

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
        if self.settings.band != "all":
            identity["epsilon"] = self.board.epsilon
        if self._allowance is not None:
            identity |= {"allowance": self._allowance.allowance, "plan": self.settings.plan}
        elif self.settings.on_exhausted == "cheap":
            identity["cheap_after_calls"] = [self.spending.max_calls] if "calls" in self.spending.ledgers else []
        return identity

    @property
    def usage(self) -> dict[str, Any]:
        return {"calls": 0, **self._costly.usage, **self._counts}

    @property
    def caveat(self) -> str | None:
        return self._cheap.caveat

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
        takes_share = max_calls is not None and settings.allowance is None and settings.on_exhausted == "cheap"
        allowance = share if takes_share else settings.allowance
        if allowance is None:
            return spending_through(self, paid, takes_share=takes_share)
        if not isinstance(paid, Paid):
            raise InputError(f"In {self.label!r}, there is nothing to allow: {paid.label!r} makes no calls.")
        _require_within_cap(allowance, max_calls, self.label)
        return Allowance(self, paid, allowance, takes_share=takes_share)

    def _decide(self, colourings: Array, owners: Array | None, *, correlations: bool) -> tuple[Array, ...]:
        """Score every board cheaply, and then overwrite the scores of the boards that get costly answers."""

        def ask(adjudicator: Adjudicator, rows: Array) -> Scores | Adjudication:
            method = adjudicator.adjudicate if correlations else adjudicator.scores
            return method(colourings[rows], owners_in(owners, rows))

        everything, allowance = np.arange(len(colourings)), self._allowance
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


class PlannedHybrid(Fitted):
    """A hybrid with a plan is a fit to its allowance. Runs and models know it by the hybrid's keys."""

    answers_key = "allowance"

    def __init__(self, board: Board, settings: HybridSettings, label: str) -> None:
        parts = {"cheap": {"name": "sa", **settings.cheap}, "costly": {"name": "qpu", **settings.costly}}
        limits = {"calls": settings.allowance, "max_calls": settings.max_calls}
        if settings.allowance is None and settings.max_calls is None and "max_calls" not in settings.costly:
            raise InputError(f"In {label!r}, plan={settings.plan} needs an allowance or max_calls to spend.")
        super().__init__(board, FittedSettings(**parts, **limits, plan=settings.plan), label)
        _require_within_cap(self._recipe.calls, self._paid.spending.max_calls, label)
        usual = {"band": "all", "cover": "board", "share": "class"}
        self._keys = usual | settings.model_dump(include=set(usual), exclude_unset=True)
        if unused := [key for key in usual if self._keys[key] != usual[key]]:
            notice(f"In {label!r}, the plan fits a model that corrects every board, so {unused[0]} has no effect.")

    @property
    def identity(self) -> dict[str, Any]:
        fit = super().identity
        shared = {key: fit[key] for key in ("version", "cheap", "costly", "plan")}
        has_line = self._keys["band"] != "all" or fit["plan"] == "priority"
        line = {"epsilon": self.board.epsilon} if has_line else {}
        return {"name": Hybrid.name, **shared, **self._keys, **line, "allowance": fit["calls"]}


def is_in_band(scores: Array, epsilon: float, band: float) -> Array:
    """Whether each score, in millionths, is nearer than `band` to a draw line."""
    return np.abs(np.abs(scores) - whole_millionths(epsilon)) < whole_millionths(band)


def _require_within_cap(allowance: int, max_calls: int | None, label: str) -> None:
    if max_calls is not None and allowance > max_calls:
        raise InputError(f"In {label!r}, allowance={allowance} is more than max_calls={max_calls}.")


def _even_sample(count: int) -> Array:
    """Up to `_MOST_VERDICTS` evenly spaced indices below `count`."""
    return np.arange(0, count, 1 + max(count - 1, 0) // _MOST_VERDICTS)
