"""The interface through which a training spends costly calls. It knows nothing of Tangled, so `learning` can use it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Self

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.storage.ledger import Ledger
from tangled_search.games.referee import Referee

NOT_A_TRAINING = (
    "A hybrid's plan is paced over a training. Give that hybrid itself as a learner's train.adjudicator or "
    "train.late_adjudicator, or leave out plan= to judge or search with it."
)


class Account(ABC):
    """The costly answers that one training, or the games of one command, have taken.

    The account's owner sees only these answers, whatever else the store holds. So a model depends on neither the store
    nor other trainings.
    """

    allowance: int | None  # The most answers that it may take. None leaves the account unused, so only the cap applies.
    is_share: bool  # True if no spec gave the allowance, so that a study may set it to a share of the cap.
    cap: int | None  # The `max_calls` that all accounts with the same `payer` share.
    payer: object  # The adjudicator that makes the calls.
    planned: bool  # True if answers are taken only in `buy`, between rounds, and not as boards are met.
    ledger: Ledger  # Every answer ever taken, even in rounds that a crash undid. They all count against the allowance.
    overturned: int  # Answers that changed the result of a board for which they were taken.

    @property
    @abstractmethod
    def answers(self) -> int: ...

    @property
    def left(self) -> int:
        return (self.allowance or 0) - max(self.answers, self.ledger.count)

    def begin_round(self) -> None:
        """Forget the boards that the last round of self-play met."""
        return

    def buy(self, share: float, rng: np.random.Generator) -> bool:
        """Take answers for the round's boards until `share` of the allowance is used. True if any were taken."""
        return False

    @abstractmethod
    def arrays(self) -> dict[str, Array]:
        """The account's state between rounds, for a checkpoint."""

    @abstractmethod
    def restore(self, arrays: Mapping[str, Array]) -> None: ...


class MeteredReferee(Referee, ABC):
    """A referee whose adjudicator may make costly calls."""

    @property
    @abstractmethod
    def ledgers(self) -> dict[str, Ledger]:
        """The ledgers of its `calls` and of its allowance's `answers`, if it has them."""

    @property
    @abstractmethod
    def account(self) -> Account | None: ...

    @abstractmethod
    def apart(self) -> Self:
        """A copy with a new, empty account under the same cap. A referee with no account returns itself."""


def ledgers_of(referee: Referee | None) -> dict[str, Ledger]:
    return referee.ledgers if isinstance(referee, MeteredReferee) else {}


def account_of(referee: Referee | None) -> Account | None:
    return referee.account if isinstance(referee, MeteredReferee) else None
