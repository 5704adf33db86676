"""An allowance of costly answers, which is spent on boards as they are met."""

import threading
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.storage.ledger import Ledger
from tangled_search.tangled.adjudicators.base import Adjudicator, Scores, winners
from tangled_search.tangled.adjudicators.costly.paid import Paid
from tangled_search.tangled.adjudicators.spending import TangledSpending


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
        self._lock = threading.Lock()

    def answered(self, boards: Boards, *, correlations: bool) -> Array:
        """Take as many answers as the allowance permits. Returns bool [boards]: which boards get costly scores."""
        problems = self._paid.needs(boards.colourings, boards.owners, correlations=correlations)
        self._take(boards, needs := [(rows, problem.key) for rows, problem in problems])
        answered = np.ones(len(boards.scores), np.bool_)
        for rows, key in needs:
            answered[rows] = key in self._held
        return answered

    def arrays(self) -> dict[str, Array]:
        keys = sorted(self._held)
        return {
            "keys": np.frombuffer(b"".join(keys), np.uint8),
            "lengths": np.array(list(map(len, keys)), np.int64),
            "numbers": np.array([self.overturned], np.float64),
        }

    def restore(self, arrays: Mapping[str, Array]) -> None:
        self._held = {key.tobytes() for key in np.split(arrays["keys"], arrays["lengths"].cumsum())[:-1]}
        self.answers = len(self._held)
        self.overturned = int(arrays["numbers"][0])

    def upgrade(self) -> None:
        self._ledger.begin(sorted(self._held - self._ledger.open))

    def _calls_for(self, colourings: Array) -> int:
        return self._adjudicator.price_of_band(colourings)["calls"]

    def _take(self, boards: Boards, needs: list[tuple[Array, bytes]]) -> None:
        """Take the answers in `needs`, in order, while the allowance lasts.

        An answer that the ledger has already counted is taken again for nothing, so a resumed run repeats itself.
        """
        groups, new = [], list[bytes]()
        with self._lock:
            for rows, key in needs:
                if self.answers >= self.allowance:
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

    def _compare(self, boards: Boards, costly: Scores, sizes: list[int]) -> None:
        """Count the overturned results. Answer i serves the next `sizes[i]` boards."""
        starts, epsilon = np.cumsum([0, *sizes[:-1]]), self._paid.board.epsilon
        changed = winners(costly.scores, epsilon) != winners(boards.scores, epsilon)
        with self._lock:
            self.overturned += int(np.logical_or.reduceat(changed, starts).sum())
