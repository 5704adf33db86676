"""What a costly referee may spend and has spent.

A *cap* limits the calls of all referees with equal specs. An *allowance* limits the answers, stored or not, that one
*spender* takes: a training, or the games of a run or of one seed. A spender sees only the answers that it has taken, so
a model depends on neither the store nor other trainings.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.storage.ledger import Ledger
from tangled_search.core.units import counted, format_seconds

cap_owner: ContextVar[str] = ContextVar("cap_owner", default="nobody")


@contextmanager
def caps_of(owner: str | None = None) -> Iterator[None]:
    """Referees that are made meanwhile share a cap only with those of the same owner, by default a new one."""
    token = cap_owner.set(owner or uuid4().hex)
    try:
        yield
    finally:
        cap_owner.reset(token)


class Advance(NamedTuple):
    calls: int = 0
    cpu_seconds: float = 0.0


class Spending(ABC):
    """One spender's use of a cap. Its limits are fixed when it is made. The defaults are for one with no allowance."""

    cap: object  # The same object for all that count against one `max_calls`.
    max_calls: int | None
    allowance: int | None = None
    takes_share = False  # True if the spec leaves the allowance to a study, which makes it a share of the cap.
    ledgers: dict[str, Ledger]  # Of the cap's `calls` and of an allowance's `answers`, where there are such.
    answers = 0  # Taken from the allowance.
    overturned = 0  # Answers that changed the result of a board for which they were taken.

    @property
    @abstractmethod
    def name(self) -> str:
        """A hash that names its ledgers in a run's folder. Raising the cap of a run leaves it as it was."""

    @property
    def left(self) -> int:
        """The answers that the allowance still permits. Those of rounds that a crash undid count as taken."""
        return 0 if self.allowance is None else max(self.allowance - self.ledgers["answers"].count, 0)

    def in_advance(self) -> Advance:
        """An upper bound on what the referee has still to spend before it judges its first board."""
        return Advance()

    def taken_in_advance(self) -> tuple[int, int, int]:
        """The run's calls for that work, and its answers and overturned results, stored or not."""
        return 0, 0, 0

    def kept_in(self, folder: Path) -> AbstractContextManager[None]:
        """A context in which a run's `folder` keeps whatever came of that work."""
        return nullcontext()

    def arrays(self) -> dict[str, Array]:
        """The allowance's state between rounds, for a checkpoint."""
        return {}

    def restore(self, arrays: Mapping[str, Array]) -> None:
        return

    def upgrade(self) -> None:
        """Enter the restored answers that the ledger lacks, since a checkpoint can be older than its ledger."""
        return

    @abstractmethod
    def most_calls(self, boards: int, *, priced: bool, taken: int = 0, sample: Array | None = None) -> int:
        """An upper bound on this spender's calls for `boards` finished games, once it has `taken` some answers.

        If `priced`, it leaves out what is stored or would not be sent, which may take a while or need a connection.
        That share is then judged from `sample`, or else from random boards.
        """

    @abstractmethod
    def most_shared_calls(self, *, priced: bool) -> int:
        """An upper bound on the calls of all the cap's spenders together, however many games they finish."""

    @abstractmethod
    def quote(self, calls: int) -> dict[str, Any]:
        """The cost of this number of calls, such as `jobs` and `qpu_seconds`, as JSON values."""

    @property
    @abstractmethod
    def lacks_limit(self) -> bool:
        """Whether it would refuse to make a call, because it reaches hardware with no cap or allowance."""


def missing_limit(label: str, price: Mapping[str, Any], calls_are: str = "") -> InputError:
    """The refusal of work whose spending `lacks_limit`. `price` has the work's `calls` and their quote."""
    cost = f"{calls_are}{counted(price['calls'], 'call')}"
    if price.get("jobs"):
        cost += f", in {counted(price['jobs'], 'job')} and about {format_seconds(price['qpu_seconds'], 2)} of QPU time"
    return InputError(
        f"{label!r} reaches hardware, so it needs a cap: give it max_calls=N. This would take {cost}. Nothing was paid."
    )
