"""Rose's way to spend few hardware calls: ask the costly adjudicator only near a draw line."""

import threading
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, field_validator

from tangled_search.adjudication.base import COUPLING_OF_COLOUR, Adjudication, Adjudicator, Expense, Scores, millionths
from tangled_search.adjudication.classes.by_class import ClassAdjudicator
from tangled_search.adjudication.classes.classifier import COLOUR_OF_COUPLING, classifier_for
from tangled_search.adjudication.hardware.paid import CallsExhaustedError, CapSettings, Paid
from tangled_search.adjudication.memory import BoundedCache
from tangled_search.adjudication.referees.score_book import ScoreBook
from tangled_search.adjudication.registry import make_adjudicator
from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.progress import notice
from tangled_search.core.specs import NestedSpec
from tangled_search.games.tangled.board import Board
from tangled_search.games.tangled.game import whole_millionths

MAX_BAND = 4096

_MAX_COVER_VERTICES = 12  # `cover=class` looks at all 2^(vertices - 1) gauges of every image of a board.
_COVER_CACHE_BYTES = 32_000_000


class HybridSettings(CapSettings):
    cheap: NestedSpec = Field({"name": "sa"})
    """The adjudicator that scores every board first."""
    costly: NestedSpec = Field({"name": "qpu"})
    """The adjudicator that decides the boards in the band. Its answers are stored for ever."""
    band: Annotated[float, Field(ge=0, le=MAX_BAND)] | Literal["all"] = 0.25
    """A board is in the band if its cheap score is nearer than this to a draw line. `all` is every board."""
    cover: Literal["board", "class"] = "board"
    """`class` sends a whole class to the costly adjudicator if any of its members is in the band."""
    share: Literal["class", "automorphism"] = "class"
    """What one call serves: a whole class, or, as Rose counts, the boards equal under maps that fix the owners."""
    on_exhausted: Literal["error", "cheap"] = "error"
    """At max_calls, stop, or go on with cheap scores and count those boards."""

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
        self.calls_hardware = self._costly.calls_hardware
        self.sampled = self._cheap.sampled or self._costly.sampled
        self.allows_claims = self._cheap.allows_claims and self._costly.allows_claims and settings.cover == "board"
        self._cheap_book = ScoreBook(self._cheap, None)
        self._covered = BoundedCache[bool](_COVER_CACHE_BYTES)
        self._left_cheap = 0
        self._lock = threading.Lock()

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
        if self.settings.on_exhausted == "cheap":
            identity["cheap_after_calls"] = self._costly.limits
        return identity

    @property
    def limits(self) -> list[Any]:
        return self._costly.limits

    @property
    def usage(self) -> dict[str, Any]:
        return {"calls": 0, **self._costly.usage, "boards_left_cheap": self._left_cheap}

    def price(self, colourings: Array, owners: Array | None = None, *, correlations: bool = False) -> dict[str, Any]:
        colourings = self.checked(colourings)
        sent = self._is_sent(colourings, None if owners is None else self._cheap.scores(colourings, owners).scores)
        quote = self._costly.price(
            colourings[sent], None if owners is None else owners[sent], correlations=correlations
        )
        return {"in_band": int(sent.sum()), **quote}

    def expense(self, colourings: Array) -> Expense:
        return Expense(self._cheap.expense(colourings).board_seconds, sum(self._costly.expense(colourings)))

    def scores(self, colourings: Array, owners: Array | None = None) -> Scores:
        return Scores(*self._decide(self.checked(colourings), owners, correlations=False))

    def adjudicate(self, colourings: Array, owners: Array | None = None) -> Adjudication:
        return Adjudication(*self._decide(self.checked(colourings), owners, correlations=True))

    def reads(self, colouring: Array) -> Array:
        sent = self._is_sent(self.checked(np.asarray(colouring)[None]), None)[0]
        return (self._costly if sent else self._cheap).reads(colouring)

    def _decide(self, colourings: Array, owners: Array | None, *, correlations: bool) -> tuple[Array, ...]:
        def ask(adjudicator: Adjudicator, rows: Array) -> Scores | Adjudication:
            method = adjudicator.adjudicate if correlations else adjudicator.scores
            return method(colourings[rows], None if owners is None else owners[rows])

        everything = np.arange(len(colourings))
        if self.settings.band == "all" and self.settings.on_exhausted == "error":
            return ask(self._costly, everything)
        results = ask(self._cheap, everything)
        rows = everything[self._is_sent(colourings, results.scores)]
        try:
            answers = ask(self._costly, rows)
        except CallsExhaustedError:
            if self.settings.on_exhausted == "error" or not isinstance(self._costly, Paid):
                raise
            claims = None if owners is None else owners[rows]
            free = self._costly.is_free(colourings[rows], claims, correlations=correlations)
            self._count_left_cheap(int(np.count_nonzero(~free)))
            rows = rows[free]
            answers = ask(self._costly, rows)
        for mine, theirs in zip(results, answers, strict=True):
            mine[rows] = theirs
        return results

    def _is_sent(self, colourings: Array, cheap_scores: Array | None) -> Array:
        """bool [boards]. It depends on the cheap scores alone, never on what has been paid for."""
        if self.settings.band == "all":
            return np.ones(len(colourings), np.bool_)
        if self.settings.cover == "board" or self.settings.share == "automorphism":
            scores = self._cheap.scores(colourings).scores if cheap_scores is None else cheap_scores
            return self._in_band(millionths(scores))
        sent = np.empty(len(colourings), np.bool_)
        classes = classifier_for(self.board).classify(COUPLING_OF_COLOUR[colourings])
        for couplings, members in zip(classes.representatives, classes.members, strict=True):
            covered = self._covered.get(couplings.tobytes())
            if covered is None:
                covered = self._has_member_in_band(couplings)
                self._covered.put(couplings.tobytes(), covered, len(couplings))
            sent[members] = covered
        return sent

    def _has_member_in_band(self, couplings: Array) -> bool:
        classifier, vertices = classifier_for(self.board), self.board.vertices
        gauges = 1 - 2 * ((np.arange(2 ** (vertices - 1))[:, None] >> np.arange(vertices)) & 1)
        signs = gauges[:, classifier.adjacency.ends].prod(axis=2)
        return any(
            self._in_band(self._cheap_book.look_up(COLOUR_OF_COUPLING[image * signs])).any()
            for image in np.unique(couplings[classifier.sources], axis=0)
        )

    def _in_band(self, scores: Array) -> Array:
        return is_in_band(scores, self.board.epsilon, float(self.settings.band))

    def _count_left_cheap(self, boards: int) -> None:
        with self._lock:
            if boards and not self._left_cheap:
                notice(f"{self.label!r} has used its max_calls. Boards that are not in the store keep cheap scores.")
            self._left_cheap += boards


def is_in_band(scores: Array, epsilon: float, band: float) -> Array:
    """Whether each score, in millionths, is nearer than `band` to a draw line."""
    return np.abs(np.abs(scores) - whole_millionths(epsilon)) < whole_millionths(band)


def _behind_store(costly: Adjudicator, settings: HybridSettings, label: str) -> Adjudicator:
    caps = [settings.max_calls]
    if isinstance(costly, Paid):
        caps.append(costly.max_calls)
        costly = costly.method
    if isinstance(costly, ClassAdjudicator):
        cap = min((cap for cap in caps if cap is not None), default=None)
        return Paid(costly, cap, use_gauge=settings.share == "class")
    if settings.max_calls is not None:
        raise InputError(f"In {label!r}, max_calls cannot apply, because {costly.label!r} makes no calls of its own.")
    return costly
