from typing import Literal

from tangled_search.agents.learned import LearnedAgent
from tangled_search.agents.learned_settings import LearnedSettings
from tangled_search.learning.methods.descent import DescentLearner
from tangled_search.learning.methods.descent_settings import DescentTraining
from tangled_search.search.built_in.minimax import Minimax


class DescentSettings(LearnedSettings):
    shortcuts = dict.fromkeys(("heuristic", "completion", "learning", "network"), "train")
    built_in_keys = "search", "move"

    search: Literal["minimax", "none"] = "minimax"
    """Unbounded minimax in matches. With none, the agent plays the move whose position has the best value."""
    move: Literal["safe", "best"] = "safe"
    """Play the move that the search selected most, or the one with the best value. Proofs come before both."""
    train: DescentTraining = DescentTraining()


class DescentAgent(LearnedAgent[DescentSettings]):
    """Unbounded minimax with a value network, learned from Descent's search trees."""

    name = "descent"
    settings_class = DescentSettings
    learner_class = DescentLearner

    def built_in_rule(self) -> Minimax:
        return Minimax(self.settings.move == "safe")
