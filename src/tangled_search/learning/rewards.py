"""Where the rewards of self-play come from."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from tangled_search.core.arrays import Array
from tangled_search.games.referee import Referee
from tangled_search.games.spending import Spending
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

    def with_new_allowances(self) -> "Rewards":
        """A copy in which each stage is a spender of its own."""
        return Rewards(self.early.spent_by(object()), self.late and self.late.spent_by(object()))

    def without_shares(self) -> "Rewards":
        """For a model that is already trained, and so takes no share of a cap."""
        return Rewards(self.early.with_shares({}), self.late and self.late.with_shares({}))

    @property
    def allowances(self) -> dict[str, Spending]:
        """The spending of the stages that have an allowance, by the stage's name."""
        found = {stage: referee and referee.spending for stage, referee in self._asdict().items()}
        return {stage: each for stage, each in found.items() if each is not None and each.allowance is not None}

    @property
    def spends(self) -> bool:
        return any(referee is not None and referee.spending is not None for referee in self)

    def taken_in_advance(self) -> tuple[int, int, int]:
        """The sum of `Spending.taken_in_advance` over the stages."""
        spendings = dict.fromkeys(referee.spending for referee in self if referee is not None)
        taken = [each.taken_in_advance() for each in spendings if each is not None]
        calls, answers, overturned = map(sum, zip((0, 0, 0), *taken, strict=True))
        return calls, answers, overturned

    def arrays(self) -> dict[str, Array]:
        """The allowances, for a checkpoint."""
        arrays: dict[str, Array] = {}
        for stage, spending in self.allowances.items():
            arrays |= prefixed(spending.arrays(), f"account.{stage}.")
        return arrays

    def restore(self, arrays: Mapping[str, Array]) -> None:
        for stage, spending in self.allowances.items():
            spending.restore(section(arrays, f"account.{stage}."))
