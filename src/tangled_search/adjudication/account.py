"""What a training knows of costly calls. Nothing here knows of Tangled, so `learning` can import it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Self

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.games.base import Referee

NOT_A_TRAINING = (
    "A hybrid's plan is paced over a training. Give that hybrid itself as a learner's train.adjudicator or "
    "train.late_adjudicator, or leave out plan= to judge or search with it."
)


class Account(ABC):
    """The costly answers that one user of an adjudicator has taken. It sees no others, whatever the store holds."""

    allowance: int | None  # The most answers that it may take. With None it is not in use, and the cap alone applies.
    is_share: bool  # No spec gave the allowance, so a study may set it to a share of the cap.
    cap: int | None  # On the calls of all accounts with this `payer`.
    payer: object
    planned: bool  # It buys only in `buy`, and not as boards are met.
    overturned: int  # Answers that changed the result of a board for which they were taken.

    @property
    @abstractmethod
    def answers(self) -> int: ...

    @property
    def left(self) -> int:
        return (self.allowance or 0) - self.answers

    def begin_round(self) -> None:
        """Forget the boards that have been met."""
        return

    def buy(self, share: float, rng: np.random.Generator) -> bool:
        """Take answers for the round's boards, until `share` of the allowance is used. Whether it took any."""
        return False

    @abstractmethod
    def arrays(self) -> dict[str, Array]:
        """Its state between rounds, for a checkpoint."""

    @abstractmethod
    def restore(self, arrays: Mapping[str, Array]) -> None: ...


class MeteredReferee(Referee, ABC):
    """A referee whose adjudicator may make costly calls."""

    @property
    @abstractmethod
    def calls_here(self) -> int:
        """The calls that this thread has made."""

    @property
    @abstractmethod
    def account(self) -> Account | None: ...

    @abstractmethod
    def apart(self) -> Self:
        """The same referee with a new, empty account under the same cap. Itself, if it keeps no account."""


def account_of(referee: Referee | None) -> Account | None:
    return referee.account if isinstance(referee, MeteredReferee) else None
