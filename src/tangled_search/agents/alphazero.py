from typing import TYPE_CHECKING, Literal

from pydantic import Field

from tangled_search.agents.learned import LearnedAgent, LearnedSettings
from tangled_search.learning.settings import AlphaZeroTraining
from tangled_search.search.puct import Puct, PuctParameters

if TYPE_CHECKING:
    from tangled_search.learning.alphazero import AlphaZeroLearner


class AlphaZeroSettings(LearnedSettings):
    search: Literal["puct", "none"] = "puct"
    """The search in matches. With none, it plays the policy's favourite."""
    exploration: float = Field(1.25, ge=0)
    """PUCT's constant in matches, for values on [0, 1]."""
    unvisited: Literal["loss", "parent"] = "parent"
    """What an unvisited move is worth in matches: a loss, as published, or its parent's mean value."""
    train: AlphaZeroTraining = AlphaZeroTraining()


class AlphaZeroAgent(LearnedAgent[AlphaZeroSettings]):
    """PUCT search with a policy and value network, learned by self-play."""

    name = "alphazero"
    settings_class = AlphaZeroSettings

    def search(self) -> Puct:
        parameters = PuctParameters(self.settings.exploration, self.settings.unvisited == "parent")
        return Puct(self.referee, self.evaluator, parameters)

    def learner(self) -> "AlphaZeroLearner":
        from tangled_search.learning.alphazero import AlphaZeroLearner

        return AlphaZeroLearner(self.training_referee, self.settings.train, self.settings.device)
