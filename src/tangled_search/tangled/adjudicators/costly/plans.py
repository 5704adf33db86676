"""An allowance that is spent between rounds of self-play, on the boards of the round that matter most.

For `priority`, each time that a game or a search meets a board, its class gains the chance that the costly score lies
across each draw line. The costly score is taken to be normal about the cheap one. Its variance is the cheap score's
own, plus the mean squared difference between the two adjudicators in the answers so far.
"""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.tangled.adjudicators.base import Adjudicator
from tangled_search.tangled.adjudicators.costly.allowance import Allowance, Boards
from tangled_search.tangled.adjudicators.costly.paid import Paid
from tangled_search.tangled.adjudicators.spending import NOT_A_TRAINING

_FIRST_GAP = 1.0  # The assumed difference of cheap and costly scores at first. It weighs as much as one answer.


class PlannedAllowance(Allowance):
    """With `at_random`, every class that a round met is equally likely to be bought. Only one thread may use a plan."""

    planned = True

    def __init__(self, hybrid: Adjudicator, paid: Paid, allowance: int, *, takes_share: bool, at_random: bool) -> None:
        super().__init__(hybrid, paid, allowance, takes_share=takes_share)
        self._at_random = at_random
        self._met: list[Boards] | None = None  # The boards of this round. None until a training begins one.
        self._classes: set[bytes] = set()  # The couplings of the classes that have answers.

    def meet(self, boards: Boards, candidates: Array) -> Array:
        """bool [boards]: which boards have answers. The `candidates` that have none are recorded for `buy`."""
        if self._met is None:
            raise InputError(NOT_A_TRAINING)
        held = np.zeros(len(candidates), np.bool_)
        if self._classes:
            classes = self._paid.classify(boards.colourings)
            for couplings, members in zip(classes.representatives, classes.members, strict=True):
                if couplings.tobytes() in self._held:  # This answer covers every vertex, so any owners.
                    held[members] = True
                elif couplings.tobytes() in self._classes:
                    for rows, key in self._needs(boards, members):
                        held[rows] = key in self._held
        self._met.append(boards.take(candidates & ~held))
        return held

    def begin_round(self) -> None:
        self._met = []

    def buy(self, share: float, rng: np.random.Generator) -> bool:
        due = math.floor(round(min(share, 1.0) * self.allowance, 6))
        if due <= self.answers or not self._met:
            return False
        boards = Boards(*map(np.concatenate, zip(*self._met, strict=True)))
        groups = self._paid.classify(boards.colourings).members
        if self._at_random:
            order = rng.permutation(len(groups))
        else:
            gap = math.sqrt((_FIRST_GAP**2 + self._squared_gaps) / (1 + self.answers))
            changes = expected_changes(boards.scores, np.hypot(boards.errors, gap), self._paid.board.epsilon)
            order = np.argsort([-changes[members].sum() for members in groups], kind="stable")
        bought = self._take(boards, (need for place in order for need in self._needs(boards, groups[place])), due)
        self._note_classes()
        return bought

    def restore(self, arrays: Mapping[str, Array]) -> None:
        super().restore(arrays)
        self._note_classes()

    def _needs(self, boards: Boards, members: Array) -> Iterator[tuple[Array, bytes]]:
        for rows, key in self._paid.needs(boards.colourings[members], boards.owners[members]):
            yield members[rows], key

    def _note_classes(self) -> None:
        self._classes = {key[: len(self._paid.board.edges)] for key in self._held}


def expected_changes(scores: Array, spreads: Array, epsilon: float) -> Array:
    """How far each reward would move on average, if the costly score were normal about the cheap one.

    Each draw line that the score crosses moves the reward by 1.
    """
    from scipy.special import ndtr

    return ndtr(-np.abs(scores - epsilon) / spreads) + ndtr(-np.abs(scores + epsilon) / spreads)
