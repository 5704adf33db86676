"""Users' own adjudicators, whose answers are checked before any table or search takes them."""

import json
from typing import Any

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError, TangledSearchError
from tangled_search.core.registry import class_keys, own_class, own_settings
from tangled_search.core.specs import Settings, Spec
from tangled_search.core.storage.run_format import class_digest
from tangled_search.core.user_code import blaming, full_name, require_shape, require_subclass
from tangled_search.tangled.adjudicators.base import Adjudication, Adjudicator, Scores
from tangled_search.tangled.adjudicators.spending import spending_through
from tangled_search.tangled.game.board import MAX_VERTICES, Board

_MAX_SCORE = 2 * (MAX_VERTICES - 1)


class OwnAdjudicator(Adjudicator):
    """Your own class: a subclass of `tangled_search.Adjudicator`, which has keys of its own."""

    settings_class = class_keys(Settings, "an Adjudicator", options=False)

    def __init__(self, own: Adjudicator) -> None:
        super().__init__(own.board, own.settings, own.label)
        self._own = own
        self.costly, self.sampled, self.allows_claims = own.costly, own.sampled, own.allows_claims
        self.calls_hardware, self.only_judges = own.calls_hardware, own.only_judges
        self.spending = spending_through(self, own) if own.costly else None
        made = {"name": self.name, "class": full_name(type(own)), "source": class_digest(type(own))}
        self._identity = json.loads(json.dumps(own.identity, allow_nan=False)) | made

    @classmethod
    def from_spec(cls, board: Board, spec: Spec) -> Adjudicator:
        kind, rest = own_class(spec)
        require_subclass(kind, Adjudicator, "tangled_search.Adjudicator", "an adjudicator")
        own_settings(kind, Settings)
        with blaming(kind.__name__, InputError):
            return cls(kind.from_spec(board, rest))

    @property
    def identity(self) -> dict[str, Any]:
        return self._identity

    @property
    def usage(self) -> dict[str, Any]:
        return self._own.usage

    def price(self, colourings: Array, owners: Array | None = None, *, correlations: bool = False) -> dict[str, Any]:
        return self._own.price(colourings, owners, correlations=correlations)

    def scores(self, colourings: Array, owners: Array | None = None) -> Scores:
        """Ask for a few boards at a time, since a class that defines only `adjudicate` holds all correlations."""
        colourings, step = self.checked(colourings), self.boards_at_once
        owners, found = self.owners_of(colourings, owners), np.empty((2, len(colourings)))
        # The inherited `scores` would not check what `adjudicate` returns, so call that directly.
        method = "adjudicate" if type(self._own).scores is Adjudicator.scores else "scores"
        for rows in (slice(first, first + step) for first in range(0, len(colourings), step)):
            found[:, rows] = self._ask(method, colourings[rows], owners[rows])[:2]
        return Scores(*found)

    def adjudicate(self, colourings: Array, owners: Array | None = None) -> Adjudication:
        colourings = self.checked(colourings)
        return Adjudication(*self._ask("adjudicate", colourings, self.owners_of(colourings, owners)))

    def _ask(self, method: str, colourings: Array, owners: Array) -> list[Array]:
        who, boards, vertices = f"{type(self._own).__name__}.{method}", len(colourings), self.board.vertices
        fields = Scores._fields if method == "scores" else Adjudication._fields
        with blaming(who):
            answer = getattr(self._own, method)(colourings, owners)
        if not isinstance(answer, tuple) or len(answer) != len(fields):
            raise TangledSearchError(f"{who} returned a {type(answer).__name__}, not its {', '.join(fields)}.")
        shapes = (boards,), (boards,), (boards, vertices, vertices)
        for name, array, shape in zip(fields, answer, shapes, strict=False):
            require_shape(who, name, array, shape)
        scores, errors, *correlations = (np.array(array, np.float64) for array in answer)
        if not ((np.abs(scores) <= _MAX_SCORE) & (errors >= 0) & (errors <= _MAX_SCORE / 3)).all():
            raise TangledSearchError(f"{who} returned NaN, a negative error, or a number that no board could give.")
        return [scores.round(6), errors.round(6), *correlations]
