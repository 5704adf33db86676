"""An allowance of costly answers, spent on boards as they are met or, under a plan, between rounds of self-play.

For the plan `priority`, each time that a game or a search meets a board, its class gains the chance that the costly
score lies across each draw line. The costly score is taken to be normal about the cheap one. Its variance is the cheap
score's own, plus the mean squared difference between the two adjudicators in the answers so far.
"""

import math
import threading
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.storage.ledger import Ledger
from tangled_search.tangled.adjudicators.base import Adjudicator, Scores, winners
from tangled_search.tangled.adjudicators.costly.paid import Paid
from tangled_search.tangled.adjudicators.spending import NOT_A_TRAINING, TangledSpending

_FIRST_GAP = 1.0  # The assumed difference of cheap and costly scores at first. It weighs as much as one answer.


class Boards(NamedTuple):
    """Finished boards, with their cheap scores and errors."""

    colourings: Array  # uint8 [boards, edges]
    owners: Array  # int64 [boards, 2]
    scores: Array
    errors: Array

    def take(self, rows: Array) -> "Boards":
        return Boards(*(column[rows] for column in self))


class Allowance(TangledSpending):
    """A stored answer counts against the allowance too, so the answers that are taken never depend on the store."""

    allowance: int

    def __init__(self, hybrid: Adjudicator, paid: Paid, allowance: int, *, takes_share: bool) -> None:
        self._ledger = Ledger()  # Every answer ever taken, even in rounds that a crash undid.
        ledgers = paid.spending.ledgers | {"answers": self._ledger}
        super().__init__(hybrid, paid.spending.cap, ledgers, takes_share=takes_share)
        self.allowance, self._paid = allowance, paid
        self._held: set[bytes] = set()  # The store's keys of the answers that the spender may see.
        self._squared_gaps = 0.0  # The squared difference of costly and cheap scores, summed over the answers.
        self._lock = threading.Lock()

    def answered(self, boards: Boards, *, correlations: bool) -> Array:
        """Take as many answers as the allowance permits. Returns bool [boards]: which boards get costly scores."""
        needs = list(self._needs(boards, np.arange(len(boards.scores)), correlations=correlations))
        self._take(boards, needs, self.allowance)
        answered = np.ones(len(boards.scores), np.bool_)
        for rows, key in needs:
            answered[rows] = key in self._held
        return answered

    def arrays(self) -> dict[str, Array]:
        keys = sorted(self._held)
        return {
            "keys": np.frombuffer(b"".join(keys), np.uint8),
            "lengths": np.array(list(map(len, keys)), np.int64),
            "numbers": np.array([self.overturned, self._squared_gaps], np.float64),
        }

    def restore(self, arrays: Mapping[str, Array]) -> None:
        self._held = {key.tobytes() for key in np.split(arrays["keys"], arrays["lengths"].cumsum())[:-1]}
        self.answers = len(self._held)
        self.overturned, self._squared_gaps = int(arrays["numbers"][0]), float(arrays["numbers"][1])

    def upgrade(self) -> None:
        self._ledger.begin(sorted(self._held - self._ledger.open))

    def _calls_for(self, colourings: Array) -> int:
        return self._adjudicator.price_of_band(colourings)["calls"]

    def _needs(self, boards: Boards, members: Array, *, correlations: bool = False) -> Iterator[tuple[Array, bytes]]:
        """For each answer that these `members` of `boards` need, stored or not: their rows, and its key."""
        asked = boards.take(members)
        for rows, problem in self._paid.needs(asked.colourings, asked.owners, correlations=correlations):
            yield members[rows], problem.key

    def _take(self, boards: Boards, needs: Iterable[tuple[Array, bytes]], most: int) -> bool:
        """Take the answers in `needs`, in order, until `most` are held. True if any were taken.

        An answer that the ledger has already counted is taken again for nothing, so a resumed run repeats itself.
        """
        groups, new = [], list[bytes]()
        with self._lock:
            for rows, key in needs:
                if self.answers >= most:
                    break
                is_counted = key in self._ledger.open
                if key not in self._held and (is_counted or len(new) < self.left):
                    if not is_counted:
                        new.append(key)
                    self._held.add(key)
                    self.answers += 1
                    groups.append(rows)
            self._ledger.begin(sorted(new))
        if groups:
            asked = boards.take(np.concatenate(groups))
            self._compare(asked, self._paid.scores(asked.colourings, asked.owners), list(map(len, groups)))
        return bool(groups)

    def _compare(self, boards: Boards, costly: Scores, sizes: list[int]) -> None:
        """Count overturned results and score differences. Answer i serves the next `sizes[i]` boards."""
        starts, epsilon = np.cumsum([0, *sizes[:-1]]), self._paid.board.epsilon
        changed = winners(costly.scores, epsilon) != winners(boards.scores, epsilon)
        with self._lock:
            self.overturned += int(np.logical_or.reduceat(changed, starts).sum())
            self._squared_gaps += float((np.add.reduceat((costly.scores - boards.scores) ** 2, starts) / sizes).sum())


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

    def _note_classes(self) -> None:
        self._classes = {key[: len(self._paid.board.edges)] for key in self._held}


def expected_changes(scores: Array, spreads: Array, epsilon: float) -> Array:
    """How far each reward would move on average, if the costly score were normal about the cheap one.

    Each draw line that the score crosses moves the reward by 1.
    """
    from scipy.special import ndtr

    return ndtr(-np.abs(scores - epsilon) / spreads) + ndtr(-np.abs(scores + epsilon) / spreads)
