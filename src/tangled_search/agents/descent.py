from typing import Annotated, Literal

from pydantic import Field

from tangled_search.agents.choices import Choices
from tangled_search.agents.learned import LearnedAgent
from tangled_search.agents.learned_settings import LearnedSettings
from tangled_search.core.errors import InputError
from tangled_search.core.tuned import Tuned
from tangled_search.games.base import Game
from tangled_search.learning.methods.descent import DescentLearner
from tangled_search.learning.methods.descent_settings import DescentTraining
from tangled_search.search.built_in.minimax import Minimax
from tangled_search.search.rule import traits_of


class DescentSettings(LearnedSettings):
    shortcuts = dict.fromkeys(("heuristic", "completion", "learning", "network"), "train")
    built_in_keys = "search", "move", "visit_bonus"

    search: Literal["minimax", "none"] = "minimax"
    """Unbounded minimax in matches. With none, the agent plays the move whose position has the best value."""
    move: Annotated[Literal["safe", "best"], Tuned()] = "safe"
    """Play the move that the search selected most, or the one with the best value. Proofs come before both."""
    visit_bonus: float = Field(0.0, ge=0, le=1e6)
    """In matches, add this times √(ln N / n) to a move's value when selecting, as UCT does. n is the move's visits and
    N its position's, each plus 1. Published: 0."""
    train: DescentTraining = DescentTraining()


class DescentAgent(LearnedAgent[DescentSettings]):
    """Unbounded minimax with a value network, learned from Descent's search trees."""

    name = "descent"
    settings_class = DescentSettings
    learner_class = DescentLearner

    @classmethod
    def with_defaults(cls, given: DescentSettings, game: Game, spec: str, choices: Choices) -> DescentSettings:
        settings = super().with_defaults(given, game, spec, choices)
        rule = settings.train.own_rule() if settings.model is None and settings.train.heuristic == "mobility" else None
        if rule is not None and traits_of(rule).leaves != "children":
            raise InputError(
                f"In {spec!r}, heuristic=mobility needs a minimax search in self-play, "
                f"and {type(rule).__name__} is a Monte-Carlo search."
            )
        return settings

    def built_in_rule(self) -> Minimax:
        return Minimax(self.settings.move == "safe", exploration=self.settings.visit_bonus)
