"""Tangled's referee, which asks an adjudicator who won."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from functools import partial
from typing import TYPE_CHECKING, Any, Self, cast
from weakref import WeakValueDictionary

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.registry import OWN
from tangled_search.core.remote import FileToSend, Remote
from tangled_search.core.seeds import fingerprint
from tangled_search.core.specs import Spec, SpecLike, merge_options
from tangled_search.core.storage.cache import is_cached
from tangled_search.core.storage.files import cache_folder, user_path
from tangled_search.core.workers import worker_count
from tangled_search.games.base import Game, Outcomes, Ruling
from tangled_search.games.referee import BoardCost, Referee, StandIn, make_referee
from tangled_search.games.rules import Rules
from tangled_search.games.spending import Spending, cap_owner, caps_of
from tangled_search.tangled.adjudicators.base import Adjudicator, millionths
from tangled_search.tangled.adjudicators.classes.classifier import count_classes
from tangled_search.tangled.adjudicators.registry import (
    ADJUDICATORS,
    SAFE_ADJUDICATORS,
    default_judge,
    make_adjudicator,
)
from tangled_search.tangled.adjudicators.spending import TangledSpending, call_seconds, demand_limit, sample_boards
from tangled_search.tangled.adjudicators.tables.table import (
    is_fragile,
    margins,
    table_cache_key,
    table_indices,
    whole_table,
)
from tangled_search.tangled.adjudicators.tables.table_files import TABLE_NAME, imported_path
from tangled_search.tangled.adjudicators.timing import board_seconds
from tangled_search.tangled.game.game import AnyTangled
from tangled_search.tangled.game.rules import SCORE_UNIT
from tangled_search.tangled.referees.sampled import ExpectedResultReferee
from tangled_search.tangled.referees.score_cache import ScoreCache

if TYPE_CHECKING:
    from tangled_search.tangled.adjudicators.hybrid import Hybrid

_FILE_KEYS = ("path", "schedule", "model")  # The keys that name a file in the built-in adjudicators' specs.
_CLASSICAL = ("sa", "sa-exact")
_MAX_SIMULATED_VERTICES = 12  # On larger boards, a second opinion from `schrodinger` would keep a player waiting.

# Referees with equal settings share one adjudicator and one cache of its scores. Costly ones must have one cap owner.
# With an allowance, each spender has a copy of the adjudicator, and so a cache of its own.
_adjudicators: WeakValueDictionary[str, Adjudicator] = WeakValueDictionary()
_caches: WeakValueDictionary[tuple[object, ...], ScoreCache] = WeakValueDictionary()
_sharing = threading.Lock()


class TangledReferee(Referee):
    game: AnyTangled
    spec: dict[str, Any]

    def __init__(self, game: AnyTangled, spec: Spec, workers: int | None) -> None:
        super().__init__(game)
        made = make_adjudicator(spec, game.board)
        if not (game.fixed_owners or made.allows_claims):
            raise InputError(
                f"{spec.text!r} cannot judge vertices=free: a table of scores, and cover=class, assume the board's own "
                "owners. Choose another adjudicator."
            )
        demand_limit(made)
        self._cap_owner, limits = cap_owner.get(), None
        if isinstance(spending := made.spending, TangledSpending):
            spending.cap.method.share_out(worker_count(workers))
            limits = [spending.max_calls, spending.cap.may_resend, spending.takes_share, self._cap_owner]
        self._key = fingerprint([str(cache_folder()), game.board.identity, made.identity, limits])
        with _sharing:
            shared = _adjudicators.setdefault(self._key, made)
            cache = ScoreCache(shared, workers, game.fixed_owners, is_shared=True)
            self._cache = self._shared_cache = _caches.setdefault((self._key, game.fixed_owners), cache)
        self._spender: object = None  # None is the whole command, which takes no share.
        self._shares: dict[str, int] = {}  # By the `_key` of the referees that they are for.
        self.label, self.spec, self.workers = spec.text, {"name": spec.name, **spec.options}, self._cache.workers
        self.only_judges = shared.calls_hardware or shared.only_judges
        self.table_key = table_cache_key(shared) if game.fixed_owners else None

    @classmethod
    def from_spec(cls, game: Game, spec: SpecLike | None, default: Referee | None, workers: int | None) -> Referee:
        """With no spec the result is `default`, or `sa` if `default` would call hardware or `mps`.

        With no `default` either, it is the board's default judge. A mapping with no name changes some keys of that
        choice. `workers` build the referee's table.
        """
        tangled = cast(AnyTangled, game)
        if hasattr(spec, "sample"):
            raise InputError(
                "A dimod sampler judges through a spec: {'name': 'sampler', 'class': SAMPLER, 'key': NAME}."
            )
        if spec is None or (isinstance(spec, Mapping) and "name" not in spec):
            base = (default and default.spec) or {"name": default_judge(tangled.board)}
            if default is not None and default.only_judges:
                base = {"name": "sa"}
            elif default is not None and not spec:
                return default
            spec = merge_options(base, spec or {})
        with caps_of(default._cap_owner if isinstance(default, TangledReferee) else cap_owner.get()):  # On any thread.
            referee = cls(tangled, ADJUDICATORS.parse(spec), workers)
        if isinstance(default, TangledReferee):
            return referee._copy(default._spender, default._shares)
        return referee

    @classmethod
    def parse(cls, game: Game, spec: SpecLike) -> Spec:
        return ADJUDICATORS.parse(spec)

    @classmethod
    def from_record(cls, game: Game, label: str) -> Referee | None:
        parsed = ADJUDICATORS.parse(label)
        is_safe = parsed.name in SAFE_ADJUDICATORS or (parsed.name == "table" and parsed.options.keys() == {"path"})
        return make_referee(game, label) if is_safe else None

    @property
    def adjudicator(self) -> Adjudicator:
        return self._cache.adjudicator

    @property
    def identity(self) -> dict[str, Any]:
        return self.adjudicator.identity

    @property
    def usage(self) -> dict[str, Any]:
        return self.adjudicator.usage

    @property
    def spending(self) -> Spending | None:
        return self.adjudicator.spending

    @property
    def costly(self) -> bool:
        return self.adjudicator.costly

    def caveat(self, *, is_default: bool) -> str | None:
        if is_default and self.adjudicator.name in _CLASSICAL:
            return (
                f"This was judged classically, by {self.label}, since a quantum anneal of {self.game.board.name} is "
                "slow to simulate. That often names another winner. For it, give the judge schrodinger or mps."
            )
        return self.adjudicator.caveat

    def with_shares(self, shares: Mapping[Referee, int]) -> Self:
        return self._copy(self._spender, {tangled_referee(referee)._key: share for referee, share in shares.items()})

    def spent_by(self, spender: object) -> Self:
        return self._copy(spender, self._shares)

    def _copy(self, spender: object, shares: dict[str, int]) -> Self:
        own, spending, share = copy(self), self.spending, shares.get(self._key)
        own._spender, own._shares, own._cache = spender, shares, self._shared_cache
        if spender is not None and spending is not None and (spending.takes_share or spending.allowance is not None):
            hybrid = cast("Hybrid", self._shared_cache.adjudicator).for_new_spender(share)
            key = self._key, self.game.fixed_owners, spender, share
            cache = ScoreCache(hybrid, self.workers, self.game.fixed_owners, is_shared=False)
            with _sharing:
                own._cache = _caches.setdefault(key, cache)
        return own

    @property
    def instant(self) -> bool:
        return self._cache.is_whole

    @property
    def rules(self) -> Rules:
        return self.game.rules_with(self._cache.load())

    def outcomes(self, states: Array) -> Outcomes:
        scores = self._cache.scores(self.game, states)
        return Outcomes(self.game.results(scores).astype(np.float64), scores / SCORE_UNIT)

    def fragile(self, states: Array) -> Array | None:
        game, adjudicator = self.game, self.adjudicator
        if not (adjudicator.sampled or adjudicator.only_judges):
            return None
        if (table := self._cache.whole()) is not None:
            rows = table_indices(game.colourings(states))
            return is_fragile(game, table.scores[rows], table.errors[rows])
        states, rows = np.unique(states, axis=0, return_inverse=True)
        boards = game.colourings(states), game.claims(states)
        # The boards are not in the store, and checking must not cost calls.
        if adjudicator.costly and adjudicator.price(*boards)["calls"]:
            return None
        scores, errors = adjudicator.scores_again(*boards)
        return is_fragile(game, millionths(scores), margins(adjudicator, *boards, errors))[rows.ravel()]

    def tabulate(self, remote: Remote | None = None, *, always: bool = False) -> None:
        self.adjudicator.make_ready()
        is_needed = self.table_key is not None and (always or self.instant) and self.spending is None
        if remote is not None and is_needed and not is_cached("tables", self.table_key or {}):
            whole_table(self.adjudicator, remote.threads, partial(remote.call, _estimates, [self]))
        if self.instant:
            self._cache.load()

    @contextmanager
    def simulating_on(self, remote: Remote) -> Iterator[None]:
        method = self.spending.cap.method if isinstance(self.spending, TangledSpending) else self.adjudicator
        method.share_out(remote.threads, lambda function, *arguments: remote.call(function, (), *arguments))
        try:
            yield
        finally:
            method.share_out(worker_count(self.workers))

    def portable_spec(self) -> dict[str, Any]:
        return _with_paths(self.spec)

    def with_reads(self, reads: int | None) -> Referee:
        if reads is None or not self.adjudicator.sampled:
            return self
        if not self._takes_reads:
            raise InputError(f"samples cannot apply to {self.label!r}. Set the reads of the adjudicators inside it.")
        if reads < 2:
            raise InputError(f"samples=1 gives {self.label!r} no standard error. Use at least 2.")
        if self.spec.get("reads") == reads:
            return self
        with caps_of(self._cap_owner):
            return make_referee(self.game, self.spec | {"reads": reads}, workers=self.workers)

    def sampling(self, samples: int | None) -> Referee:
        own = tangled_referee(self.with_reads(samples))
        return ExpectedResultReferee(own, own._cache) if own._takes_reads else own

    @property
    def _takes_reads(self) -> bool:
        return self.adjudicator.sampled and hasattr(self.adjudicator.settings, "reads")

    def stand_in(self) -> Referee:
        if self.table_key is not None and is_cached("tables", self.table_key) and self.spending is None:
            return self
        return StandIn(self, self.game.rules_with(self._cache.blank_table()))

    def time_boards(self, seconds: float, sample: Array | None = None) -> BoardCost:
        adjudicator, board = self.adjudicator, self.game.board
        sample = sample_boards(board) if sample is None else sample
        times = board_seconds(adjudicator, sample, seconds), call_seconds(adjudicator, sample)
        cheaper = "adjudicator.reads=256" if self._takes_reads else "adjudicator=sa"
        return BoardCost(*times, count_classes(board), 3 ** len(board.edges), cheaper)

    def rulings(self, state: Array) -> list[Ruling]:
        """This referee's ruling, then a second opinion: from `sa`, or from `schrodinger` if this one is SA."""
        game, judges = self.game, {self.label: self.adjudicator}
        if self.adjudicator.name not in _CLASSICAL:
            judges["sa"] = make_adjudicator("sa", game.board)
        elif game.board.vertices <= _MAX_SIMULATED_VERTICES:
            judges["schrodinger"] = make_adjudicator("schrodinger", game.board)
        boards = game.colourings(state[None]), game.claims(state[None])
        found = {label: judge.adjudicate(*boards) for label, judge in judges.items()}
        return [
            Ruling(label, game.results(millionths(each.scores))[0], float(each.scores[0]), each.influence[0])
            for label, each in found.items()
        ]


def tangled_referee(referee: Referee, *, for_table: bool = False) -> TangledReferee:
    """`referee` as a `TangledReferee`, or an error if its game is not Tangled."""
    require_adjudicated(referee.game, for_table=for_table)
    return cast(TangledReferee, referee)


def require_adjudicated(game: Game, *, for_table: bool = False) -> AnyTangled:
    tangled = AnyTangled.of(game, f"Only Tangled boards are adjudicated, and {game.label} is not one.")
    if for_table and not tangled.fixed_owners:
        raise InputError(f"A table holds the scores of fixed owners. Leave vertices=free out of {game.label!r}.")
    return tangled


def _estimates(referee: Any, representatives: Array, owners: list[Array]) -> list[Any]:
    """Runs on a worker of a cluster, with its own copy of the referee."""
    return list(referee.adjudicator.estimates(representatives, owners))


def _with_paths(spec: Mapping[str, Any]) -> dict[str, Any]:
    """An adjudicator's spec, with a `FileToSend` for each file that it names."""
    found = dict(spec)
    for key, value in spec.items():
        if isinstance(value, Mapping):
            found[key] = _with_paths(value)
        elif key in _FILE_KEYS and value is not None and spec.get("name") != OWN:
            is_imported = not user_path(value).is_file() and TABLE_NAME.fullmatch(str(value))
            found[key] = FileToSend(imported_path(str(value)) if is_imported else user_path(value))
    return found
