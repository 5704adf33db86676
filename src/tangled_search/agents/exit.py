from typing import Literal

from tangled_search.agents.learned import LearnedAgent
from tangled_search.agents.learned_settings import BatchingSettings
from tangled_search.learning.methods.exit import ExitLearner
from tangled_search.learning.methods.exit_settings import ExitTraining, ExpertSettings
from tangled_search.search.built_in.expert import Expert
from tangled_search.search.driver import TreeSearch
from tangled_search.search.policy_alone import PolicyAlone


class ExitSettings(ExpertSettings, BatchingSettings):
    shortcuts = dict.fromkeys(("target", "dataset", "value_head", "network"), "train")

    search: Literal["expert", "none"] = "expert"
    """The expert's search in matches. With none, the apprentice plays its most probable move."""
    train: ExitTraining = ExitTraining()


class ExitAgent(LearnedAgent[ExitSettings]):
    """Expert Iteration: UCT with RAVE, guided by an apprentice network that learns to imitate it."""

    name = "exit"
    settings_class = ExitSettings
    learner_class = ExitLearner

    def built_in_rule(self) -> Expert:
        return self.settings.expert(value_head=self.settings.train.value_head)

    def search(self) -> TreeSearch:
        if self.settings.has_search:
            return super().search()
        return PolicyAlone(self.referee, self.evaluator, with_value=self.settings.train.learns_value)
