"""How finished games are valued."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.remote import Remote
from tangled_search.core.specs import Spec, SpecLike
from tangled_search.games.base import Game, Outcomes, Ruling, outcomes_by
from tangled_search.games.rules import Rules
from tangled_search.games.spending import Spending


class BoardCost(NamedTuple):
    """The cost of adjudicating finished games."""

    seconds: float = 0.0  # CPU time for each board.
    call_seconds: float = 0.0  # In addition, for each costly call.
    classes: int = 0  # No more than so many boards take that time, since boards that are alike share an answer.
    boards: int = 0  # All that there are, and so the entries of a table.
    cheaper: str = ""  # An agent's key that would make a board quicker.


class Referee:
    """A game together with the way in which its finished positions are valued.

    This class serves games whose rules say who won. An adjudicated game names a subclass as its `referee_class`.
    """

    label = "the rules"
    spec: dict[str, Any] | None = None  # The adjudicator's name and given keys, which another spec can extend.
    only_judges = False  # It calls hardware or is very slow, so agents do not inherit it.
    table_key: dict[str, Any] | None = None  # The key of its table in the cache, if it can have a table.

    def __init__(self, game: Game) -> None:
        self.game = game

    @classmethod
    def from_spec(cls, game: Game, spec: SpecLike | None, default: "Referee | None", workers: int | None) -> "Referee":
        if spec is not None:
            cls.parse(game, spec)
        return default or cls(game)

    @classmethod
    def parse(cls, game: Game, spec: SpecLike) -> Spec:
        raise InputError(f"The rules of {game.label} say who wins, so it takes no judge or adjudicator.")

    @classmethod
    def from_record(cls, game: Game, label: str) -> "Referee | None":
        """The judge that a stored run names, or None if making it could import a class or make a costly call."""
        return cls(game)

    @property
    def identity(self) -> dict[str, Any]:
        """Every setting that affects an outcome, as JSON values."""
        return {"name": "rules"}

    @property
    def instant(self) -> bool:
        """Whether kernels know every outcome, so that a search costs no more than its own CPU time."""
        return True

    @property
    def spending(self) -> Spending | None:
        """Its limits on costly calls, or None if it costs only CPU time."""
        return None

    @property
    def costly(self) -> bool:
        """Whether judging a board may make a costly call. A referee that spends only in advance is not costly."""
        return False

    def caveat(self, *, is_default: bool) -> str | None:
        """What a result must say of this judge, which the user may have left to the default."""
        return None

    def with_shares(self, shares: Mapping["Referee", int]) -> "Referee":
        """A copy that knows the allowance for each spender of these referees' caps, as will any that defaults to it.

        It takes effect in `spent_by`, and only where the spec gives no allowance.
        """
        return self

    def spent_by(self, spender: object) -> "Referee":
        """A copy that uses the allowances of `spender`, as will any referee that defaults to it.

        Any new object is a spender that has taken nothing yet. The caps stay shared.
        """
        return self

    @property
    def usage(self) -> dict[str, Any]:
        """What the referee has spent other than CPU time, such as `calls` to an annealer, as JSON values."""
        return {}

    @property
    def rules(self) -> Rules:
        """The rules for kernels. Their `outcome` agrees with `outcomes` wherever it is not NaN."""
        return self.game.rules

    def outcomes(self, states: Array) -> Outcomes:
        """The outcomes of finished games. Safe to call from several threads."""
        return outcomes_by(self.rules, states)

    def fragile(self, states: Array) -> Array | None:
        """bool [positions]: where sampling noise could change a result. None if that is not known."""
        return None

    def tabulate(self, remote: Remote | None = None, *, always: bool = False) -> None:
        """Score every finished position now, if `rules` reads them from a table, or if they are `always` needed."""

    def simulating_on(self, remote: Remote) -> AbstractContextManager[None]:
        """A context in which slow simulations run on a cluster."""
        return nullcontext()

    def portable_spec(self) -> dict[str, Any] | None:
        """`spec`, with a `FileToSend` for each file that it names."""
        return None

    def with_reads(self, reads: int | None) -> "Referee":
        """This referee, with its adjudicator taking `reads` samples of each board. An exact referee is unchanged."""
        return self

    def sampling(self, samples: int | None) -> "Referee":
        """The referee that values finished games from `samples`, as in Zhao and Müller's terminal evaluation."""
        if samples is None or (rules := self.game.sampling_rules(samples)) is None:
            return self
        return SampleMeanReferee(self, rules, samples)

    def stand_in(self) -> "Referee":
        """A referee that adjudicates nothing, with which a search can be timed at no cost."""
        return self

    def time_boards(self, seconds: float, sample: Array | None = None) -> BoardCost:
        """Judge boards of `sample`, or random ones, for about `seconds`. No costly call is made."""
        return BoardCost()

    def rulings(self, state: Array) -> list[Ruling]:
        """The verdicts that a person is shown at the end of a game. The first decides the game."""
        results, scores = self.outcomes(state[None])
        return [Ruling(self.label, results[0], float(scores[0]))]


class SampleMeanReferee(Referee):
    """Values a game that ends in chance by the mean result of `samples` draws."""

    def __init__(self, exact: Referee, rules: Rules, samples: int) -> None:
        super().__init__(exact.game)
        self._rules = rules
        self._samples = samples

    @property
    def identity(self) -> dict[str, Any]:
        return {"name": "rules", "samples": self._samples}

    @property
    def rules(self) -> Rules:
        return self._rules


class StandIn(Referee):
    """Gives random results, and collects the boards that the `real` referee would have been asked about."""

    def __init__(self, real: Referee, rules: Rules) -> None:
        super().__init__(real.game)
        self.real = real
        self.boards: set[bytes] = set()
        self._rules = rules
        self._rng = np.random.default_rng(0)

    @property
    def rules(self) -> Rules:
        return self._rules

    def outcomes(self, states: Array) -> Outcomes:
        self.boards.update(map(np.ndarray.tobytes, states))
        results = self._rng.integers(-1, 2, len(states)).astype(np.float64)
        return Outcomes(results, results)


def make_referee(
    game: Game,
    spec: SpecLike | None = None,
    *,
    default: Referee | None = None,
    workers: int | None = None,
) -> Referee:
    """The referee that `spec` names or, with no spec, the one that follows from `default` or from the game."""
    return resolve_name(game.referee_class).from_spec(game, spec, default, workers)


def parse_judge(game: Game, spec: SpecLike) -> Spec:
    return resolve_name(game.referee_class).parse(game, spec)


def recorded_referee(game: Game, label: str) -> Referee | None:
    return resolve_name(game.referee_class).from_record(game, label)
