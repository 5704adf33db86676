"""Users' own searches and learners, which are made as the built-in ones are."""

from functools import lru_cache
from typing import Any, Literal

from pydantic import Field, create_model

from tangled_search.agents.base import Agent, AgentSettings
from tangled_search.agents.learned import LearnedAgent
from tangled_search.agents.learned_settings import LearnedSettings
from tangled_search.core.registry import own_settings
from tangled_search.core.user_code import require_subclass
from tangled_search.learning.learner import Learner
from tangled_search.learning.settings import TrainSettings


class _StandardSettings(LearnedSettings):
    search: Literal["standard", "none"] = "standard"
    """PUCT, or unbounded minimax if the network has no policy. With none, the network alone picks the move."""


@lru_cache(64)
def agent_class_for(kind: type) -> tuple[type[Agent[Any]], type[AgentSettings]]:
    """The agent for a subclass of `Agent` or of `Learner`, and its settings."""
    if issubclass(kind, Learner):
        kind = type(kind.__name__, (LearnedAgent,), {"learner_class": kind, "own_class": kind, "__module__": __name__})
    require_subclass(kind, Agent, "tangled_search.Agent", "an agent")
    agent: Any = kind
    settings: Any = own_settings(agent, AgentSettings)
    if issubclass(agent, LearnedAgent):
        learner = getattr(agent, "learner_class", None)
        require_subclass(
            learner, Learner, "tangled_search.Learner", f"a learner, as {kind.__name__}.learner_class must be"
        )
        train: Any = own_settings(agent.learner_class, TrainSettings), Field({}, validate_default=True)
        bases = (_StandardSettings,) if settings is AgentSettings else (settings, _StandardSettings)
        return agent, create_model(f"{kind.__name__}Settings", __base__=bases, train=train)
    return agent, settings
