"""Rose's way to spend few hardware calls: ask the costly adjudicator only near a draw line."""

import threading
from collections import Counter
from collections.abc import Callable
from copy import copy
from typing import Any, Self

import numpy as np

from tangled_search.adjudication.account import NOT_A_TRAINING
from tangled_search.adjudication.base import (
    COUPLING_OF_COLOUR,
    Adjudication,
    Adjudicator,
    Expense,
    Scores,
    millionths,
    winners,
)
from tangled_search.adjudication.classes.by_class import ClassAdjudicator
from tangled_search.adjudication.classes.classifier import COLOUR_OF_COUPLING, classifier_for
from tangled_search.adjudication.costly.allowance import Allowance, Boards
from tangled_search.adjudication.costly.hybrid_settings import HybridSettings
from tangled_search.adjudication.costly.paid import CallsExhaustedError, Paid
from tangled_search.adjudication.costly.plans import Plan
from tangled_search.adjudication.memory import BoundedCache
from tangled_search.adjudication.referees.score_cache import ScoreCache
from tangled_search.adjudication.registry import make_adjudicator
from tangled_search.adjudication.wrapper import Wrapper
from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.progress import notice
from tangled_search.games.tangled.board import Board
from tangled_search.games.tangled.game import whole_millionths

_MAX_COVER_VERTICES = 12  # `cover=class` looks at all 2^(vertices - 1) gauges of every image of a board.
_CACHE_BYTES = 32_000_000
_MOST_VERDICTS = 1000  # Of one batch. A table's batches would fill the store with millions.


class Hybrid(Wrapper):
    """A cheap adjudicator, overruled by a costly one on boards that it puts near a draw line."""

    name = "hybrid"
    settings_class = HybridSettings
    costly = True
    account: Allowance | None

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
        self._wrap(self._costly)
        self.sampled = self._cheap.sampled or self._costly.sampled
        self.allows_claims = self._cheap.allows_claims and self._costly.allows_claims and settings.cover == "board"
        self._cheap_scores = ScoreCache(self._cheap, None)
        self._covered = BoundedCache[bool](_CACHE_BYTES)
        # A plan is asked about a board each time that it is met, so it keeps each half's scores and errors.
        self._known_cheap, self._known_costly = (BoundedCache[tuple[float, float]](_CACHE_BYTES) for _ in range(2))
        self._counts = Counter(boards_left_cheap=0)  # Of all its accounts.
        self._lock = threading.Lock()
        self.account = self._new_account()

    def apart(self) -> Self:
        if self.account is None:
            return self
        own = copy(self)
        own.account = self._new_account(self.account.allowance)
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
            identity["cheap_after_calls"] = self._costly.limits
        return identity

    @property
    def usage(self) -> dict[str, Any]:
        return {"calls": 0, **self._costly.usage, **self._counts}

    def price(self, colourings: Array, owners: Array | None = None, *, correlations: bool = False) -> dict[str, Any]:
        colourings = self.checked(colourings)
        sent = self._is_sent(colourings, None if owners is None else self._cheap.scores(colourings, owners).scores)
        quote = self._costly.price(
            colourings[sent], None if owners is None else owners[sent], correlations=correlations
        )
        if (account := self._allowance) is not None and quote["calls"] > (left := account.left):
            quote |= {"calls": left, **self.quote(left)}
        return {"in_band": int(sent.sum()), **quote}

    def expense(self, colourings: Array) -> Expense:
        return Expense(self._cheap.expense(colourings).board_seconds, sum(self._costly.expense(colourings)))

    def scores(self, colourings: Array, owners: Array | None = None) -> Scores:
        if isinstance(self.account, Plan):
            return self._by_plan(self.account, self.checked(colourings), self.owners_of(colourings, owners))
        return Scores(*self._decide(self.checked(colourings), owners, correlations=False))

    def adjudicate(self, colourings: Array, owners: Array | None = None) -> Adjudication:
        return Adjudication(*self._decide(self.checked(colourings), owners, correlations=True))

    def scores_again(self, colourings: Array, owners: Array | None = None) -> Scores:
        uncounted = copy(self)
        uncounted._counts = self._counts.copy()
        return uncounted.scores(colourings, owners)

    def converged(self, colourings: Array, owners: Array | None, errors: Array) -> Array:
        converged = self._costly.converged(colourings, owners, errors)
        if len(rows := np.flatnonzero(~converged)):  # Those that kept the cheap score also have the cheap error.
            converged[rows] = (
                self._boards(colourings[rows], None if owners is None else owners[rows]).errors == errors[rows]
            )
        return converged

    def reads(self, colouring: Array) -> Array:
        sent = self._is_sent(self.checked(np.asarray(colouring)[None]), None)[0]
        if sent and self._allowance is not None:
            boards = self._boards(np.asarray(colouring)[None], None)
            sent = self._allowance.answered(boards, correlations=False)[0]
        return (self._costly if sent else self._cheap).reads(colouring)

    @property
    def _allowance(self) -> Allowance | None:
        """The account, if it is in use."""
        return None if self.account is None or self.account.allowance is None else self.account

    def _new_account(self, share: int | None = None) -> Allowance | None:
        """`share` is the allowance that a study has set."""
        settings, paid, given = self.settings, self._costly, self.settings.allowance
        if given is None and settings.plan == "first-come":
            may_go_cheap = settings.on_exhausted == "cheap" and isinstance(paid, Paid) and paid.max_calls is not None
            return Allowance(paid, share, is_share=True) if isinstance(paid, Paid) and may_go_cheap else None
        if not isinstance(paid, Paid):
            raise InputError(
                f"In {self.label!r}, there is nothing to allow or plan, because {paid.label!r} makes no calls."
            )
        allowance = next((each for each in (given, share, paid.max_calls) if each is not None), None)
        if allowance is None:
            raise InputError(f"In {self.label!r}, plan={settings.plan} needs an allowance or max_calls to spend.")
        if paid.max_calls is not None and allowance > paid.max_calls:
            raise InputError(f"In {self.label!r}, allowance={allowance} is more than max_calls={paid.max_calls}.")
        if settings.plan == "first-come":
            return Allowance(paid, allowance, is_share=False)
        return Plan(paid, allowance, is_share=given is None, at_random=settings.plan == "random")

    def _decide(self, colourings: Array, owners: Array | None, *, correlations: bool) -> tuple[Array, ...]:
        def ask(adjudicator: Adjudicator, rows: Array) -> Scores | Adjudication:
            method = adjudicator.adjudicate if correlations else adjudicator.scores
            return method(colourings[rows], None if owners is None else owners[rows])

        everything, account = np.arange(len(colourings)), self._allowance
        if isinstance(account, Plan):
            raise InputError(NOT_A_TRAINING)
        if self.settings.band == "all" and self.settings.on_exhausted == "error" and account is None:
            answers, noted = ask(self._costly, everything), _few_of(len(colourings))
            self._note(self._boards(colourings[noted], None if owners is None else owners[noted]), answers[0][noted])
            return answers
        results = ask(self._cheap, everything)
        boards = Boards(colourings, self.owners_of(colourings, owners), results.scores, results.errors)
        rows = everything[self._is_sent(colourings, results.scores)]
        if account is not None:
            rows = self._only(rows, account.answered(boards.take(rows), correlations=correlations))
        try:
            answers = ask(self._costly, rows)
        except CallsExhaustedError:
            if self.settings.on_exhausted == "error" or account is not None or not isinstance(self._costly, Paid):
                raise
            claims = None if owners is None else owners[rows]
            rows = self._only(rows, self._costly.is_free(colourings[rows], claims, correlations=correlations))
            answers = ask(self._costly, rows)
        self._note(boards.take(rows), answers.scores)
        for mine, theirs in zip(results, answers, strict=True):
            mine[rows] = theirs
        return results

    def _by_plan(self, plan: Plan, colourings: Array, owners: Array) -> Scores:
        """Nothing is bought here. Every member of a class that the plan has bought gets its costly score."""

        def ask_cheap(rows: Array) -> Scores:
            return self._cheap.scores(colourings[rows], owners[rows] if self._cheap.allows_claims else None)

        def ask_costly(rows: Array) -> Scores:
            answers = self._costly.scores(held.colourings[rows], held.owners[rows])
            self._note(held.take(rows), answers.scores)
            return answers

        results = _remembered(self._known_cheap, colourings, owners, ask_cheap)
        boards = Boards(colourings, owners, *results)
        rows = plan.meet(boards, self._is_sent(colourings, results.scores))
        held = boards.take(rows)
        answers = _remembered(self._known_costly, held.colourings, held.owners, ask_costly)
        results.scores[rows], results.errors[rows] = answers
        return results

    def _boards(self, colourings: Array, owners: Array | None) -> Boards:
        return Boards(colourings, self.owners_of(colourings, owners), *self._cheap.scores(colourings, owners))

    def _note(self, boards: Boards, costly_scores: Array) -> None:
        """For `store show`. A tie that both halves see, as by symmetry, says nothing of either."""
        rows = np.flatnonzero((boards.scores != 0) | (costly_scores != 0))
        if len(rows := rows[_few_of(len(rows))]) and isinstance(self._costly, Paid):
            verdicts = (winners(scores[rows], self.board.epsilon) for scores in (boards.scores, costly_scores))
            self._costly.note_verdicts(self._cheap.identity, boards.colourings[rows], boards.owners[rows], *verdicts)

    def _only(self, rows: Array, answered: Array) -> Array:
        self._count_left_cheap(int(np.count_nonzero(~answered)))
        return rows[answered]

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
            self._in_band(self._cheap_scores.look_up(COLOUR_OF_COUPLING[image * signs])).any()
            for image in np.unique(couplings[classifier.sources], axis=0)
        )

    def _in_band(self, scores: Array) -> Array:
        return is_in_band(scores, self.board.epsilon, float(self.settings.band))

    def _count_left_cheap(self, boards: int) -> None:
        with self._lock:
            if boards and not self._counts["boards_left_cheap"]:
                if self._allowance is None:
                    notice(
                        f"{self.label!r} has used its max_calls. Boards that are not in the store keep cheap scores."
                    )
                else:
                    notice(f"{self.label!r} has used an allowance. Boards that it did not cover keep cheap scores.")
            self._counts["boards_left_cheap"] += boards


def _few_of(count: int) -> Array:
    return np.arange(0, count, 1 + max(count - 1, 0) // _MOST_VERDICTS)


def _remembered(
    known: BoundedCache[tuple[float, float]], colourings: Array, owners: Array, ask: Callable[[Array], Scores]
) -> Scores:
    """`ask` is given the rows that are not `known`."""
    keys = [board.tobytes() for board in np.hstack([colourings, owners.astype(np.uint16).view(np.uint8)])]
    pairs: list[Any] = [known.get(key) for key in keys]
    if missing := [row for row, pair in enumerate(pairs) if pair is None]:
        for row, pair in zip(missing, np.column_stack(ask(np.array(missing))).tolist(), strict=True):
            pairs[row] = pair
            known.put(keys[row], pair, len(keys[row]))
    return Scores(*np.array(pairs).reshape(-1, 2).T)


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
