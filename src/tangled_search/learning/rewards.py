"""Where the rewards of self-play come from, and the accounts of what they cost."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from tangled_search.core.arrays import Array
from tangled_search.games.account import Account, MeteredReferee, account_of
from tangled_search.games.referee import Referee
from tangled_search.nets.model_file import prefixed, section


class Rewards(NamedTuple):
    """The referees of self-play."""

    early: Referee
    late: Referee | None = None

    @property
    def identity(self) -> dict[str, Any]:
        return self.early.identity | ({} if self.late is None else {"late": self.late.identity})

    @property
    def label(self) -> str:
        return self.early.label if self.late is None else f"{self.early.label}, then {self.late.label}"

    @property
    def costly(self) -> bool:
        return any(referee is not None and referee.costly for referee in self)

    def referee(self, late: bool) -> Referee:
        return self.late if late and self.late is not None else self.early

    def apart(self) -> "Rewards":
        """A copy with new accounts of costly answers, which no other training shares."""
        return Rewards(_apart(self.early), self.late and _apart(self.late))

    @property
    def accounts(self) -> dict[str, Account]:
        """The accounts that have an allowance, by the name of their stage."""
        found = {stage: account_of(referee) for stage, referee in self._asdict().items()}
        return {stage: each for stage, each in found.items() if each is not None and each.allowance is not None}

    def arrays(self) -> dict[str, Array]:
        """The accounts, for a checkpoint."""
        arrays: dict[str, Array] = {}
        for stage, account in self.accounts.items():
            arrays |= prefixed(account.arrays(), f"account.{stage}.")
        return arrays

    def restore(self, arrays: Mapping[str, Array]) -> None:
        for stage, account in self.accounts.items():
            account.restore(section(arrays, f"account.{stage}."))


def _apart(referee: Referee) -> Referee:
    return referee.apart() if isinstance(referee, MeteredReferee) else referee
