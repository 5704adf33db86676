"""How finished games are valued."""

from typing import Any

from tangled_search.core.arrays import Array
from tangled_search.games.base import Game, Outcomes, Ruling, outcomes_by
from tangled_search.games.rules import Rules


class Referee:
    """A game together with the way in which its finished positions are valued.

    This class serves games whose rules say who won. Tangled's referee asks an adjudicator instead.
    """

    label = "the rules"
    spec: dict[str, Any] | None = None  # The adjudicator's name and given keys, which another spec can extend.
    costly = False
    only_judges = False  # It calls hardware or is very slow, so agents do not inherit it.
    table_key: dict[str, Any] | None = None  # The key of its table in the cache, if it can have a table.

    def __init__(self, game: Game) -> None:
        self.game = game

    @property
    def identity(self) -> dict[str, Any]:
        """Every setting that affects an outcome, as JSON values."""
        return {"name": "rules"}

    @property
    def instant(self) -> bool:
        """Whether kernels know every outcome, so that a search costs no more than its own CPU time."""
        return True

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

    def stand_in(self) -> "Referee":
        """A referee that adjudicates nothing, with which a search can be timed at no cost."""
        return self

    def rulings(self, state: Array) -> list[Ruling]:
        """The verdicts that a person is shown at the end of a game. The first decides the game."""
        results, scores = self.outcomes(state[None])
        return [Ruling(self.label, results[0], float(scores[0]))]
