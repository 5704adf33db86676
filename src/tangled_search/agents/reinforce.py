from typing import Literal

from tangled_search.agents.learned import LearnedAgent
from tangled_search.agents.learned_settings import LearnedSettings
from tangled_search.learning.methods.reinforce import ReinforceLearner
from tangled_search.learning.methods.reinforce_settings import ReinforceTraining
from tangled_search.search.driver import TreeSearch
from tangled_search.search.policy_alone import PolicyAlone


class ReinforceSettings(LearnedSettings):
    shortcuts = dict.fromkeys(("baseline", "network"), "train")

    search: Literal["none"] = "none"
    """With no rule, the agent plays the policy's most probable move, at a cost of one leaf, whatever the budget."""
    train: ReinforceTraining = ReinforceTraining()


class ReinforceAgent(LearnedAgent[ReinforceSettings]):
    """A policy network learned by the policy gradient, with no search in training or in play."""

    name = "reinforce"
    settings_class = ReinforceSettings
    learner_class = ReinforceLearner

    def search(self) -> TreeSearch:
        if self.settings.has_search:
            return super().search()
        return PolicyAlone(self.referee, self.evaluator, with_value=self.settings.train.learns_value)
