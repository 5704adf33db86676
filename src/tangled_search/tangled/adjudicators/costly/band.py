"""The band of a `hybrid`: the boards whose cheap scores lie so near a draw line that the costly adjudicator decides."""

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.tangled.adjudicators.base import COUPLING_OF_COLOUR, Adjudicator, millionths
from tangled_search.tangled.adjudicators.classes.classifier import COLOUR_OF_COUPLING, classifier_for
from tangled_search.tangled.adjudicators.costly.hybrid_settings import HybridSettings
from tangled_search.tangled.adjudicators.memory import BoundedCache
from tangled_search.tangled.adjudicators.tables.score_cache import ScoreCache
from tangled_search.tangled.game.game import whole_millionths

_MAX_COVER_VERTICES = 12  # `cover=class` looks at all 2^(vertices - 1) gauges of every image of a board.
_CACHE_BYTES = 32_000_000


class Band:
    """Whether a board is in the band depends on cheap scores alone, and never on what has been paid for."""

    def __init__(self, cheap: Adjudicator, settings: HybridSettings, label: str) -> None:
        board = cheap.board
        if settings.cover == "class" and board.vertices > _MAX_COVER_VERTICES:
            raise InputError(
                f"In {label!r}, cover=class must score every member of a class, so it takes boards of up to "
                f"{_MAX_COVER_VERTICES} vertices. {board.name} has {board.vertices}."
            )
        self._board, self._cheap, self._settings = board, cheap, settings
        self._cheap_scores = ScoreCache(cheap, None)
        self._covered = BoundedCache[bool](_CACHE_BYTES)  # By class: whether any member is near a draw line.

    def contains(self, colourings: Array, cheap_scores: Array | None = None) -> Array:
        """bool [boards]. Without `cheap_scores`, the boards are scored here, for the board's own owners."""
        if self._settings.band == "all":
            return np.ones(len(colourings), np.bool_)
        if self._settings.cover == "board" or self._settings.share == "automorphism":
            scores = self._cheap.scores(colourings).scores if cheap_scores is None else cheap_scores
            return self._is_near_line(millionths(scores))
        inside = np.empty(len(colourings), np.bool_)
        classes = classifier_for(self._board).classify(COUPLING_OF_COLOUR[colourings])
        for couplings, members in zip(classes.representatives, classes.members, strict=True):
            covered = self._covered.get(couplings.tobytes())
            if covered is None:
                covered = self._has_member_near_line(couplings)
                self._covered.put(couplings.tobytes(), covered, len(couplings))
            inside[members] = covered
        return inside

    def _has_member_near_line(self, couplings: Array) -> bool:
        classifier, vertices = classifier_for(self._board), self._board.vertices
        gauges = 1 - 2 * ((np.arange(2 ** (vertices - 1))[:, None] >> np.arange(vertices)) & 1)
        signs = gauges[:, classifier.adjacency.ends].prod(axis=2)
        return any(
            self._is_near_line(self._cheap_scores.look_up(COLOUR_OF_COUPLING[image * signs])).any()
            for image in np.unique(couplings[classifier.sources], axis=0)
        )

    def _is_near_line(self, scores: Array) -> Array:
        return is_in_band(scores, self._board.epsilon, float(self._settings.band))


def is_in_band(scores: Array, epsilon: float, band: float) -> Array:
    """Whether each score, in millionths, is nearer than `band` to a draw line."""
    return np.abs(np.abs(scores) - whole_millionths(epsilon)) < whole_millionths(band)
