from typing import Any, Literal, Self

from pydantic import Field, model_validator

from tangled_search.agents.learned import LearnedAgent
from tangled_search.agents.learned_settings import BatchingSettings
from tangled_search.core.errors import InputError
from tangled_search.learning.methods.alphazero import AlphaZeroLearner
from tangled_search.learning.methods.alphazero_settings import AlphaZeroTraining, PolicySearchSettings
from tangled_search.search.built_in.gumbel import MAX_GUMBEL_BUDGET


class AlphaZeroSettings(PolicySearchSettings, BatchingSettings):
    search: Literal["puct", "gumbel", "none"] = "puct"
    """The search in matches. With none, the agent plays the policy's most probable move."""
    exploration: float = Field(0.7, ge=0, le=1e6)
    """PUCT's constant in matches, for values on [0, 1]."""
    train: AlphaZeroTraining = AlphaZeroTraining()

    @model_validator(mode="before")
    @classmethod
    def _gumbel_trains_itself(cls, options: Any) -> Any:
        wanted = isinstance(options, dict) and options.get("search") == "gumbel" and "model" not in options
        if wanted and isinstance(options.get("train", {}), dict):
            return options | {"train": {"search": "gumbel"} | options.get("train", {})}
        return options

    @model_validator(mode="after")
    def _gumbel_needs_a_count(self) -> Self:
        if self.search == "gumbel" and (self.seconds is not None or self.budget > MAX_GUMBEL_BUDGET):
            raise ValueError(
                f"search=gumbel plans its visits in advance, so it needs a budget of at most {MAX_GUMBEL_BUDGET:,}"
            )
        if self.search == "gumbel" and (self.reuse_tree or self.leaves_per_call > 1):
            key = "reuse_tree" if self.reuse_tree else "leaves_at_once"
            raise ValueError(f"search=gumbel plans its visits in advance, so it cannot take {key}")
        return self

    @property
    def can_be_timed(self) -> bool:
        return super().can_be_timed and self.search != "gumbel"

    @property
    def uses_budget(self) -> bool:
        return self.has_search

    def at_move_time(self, seconds: float) -> Self:
        if self.search == "gumbel" and "budget" not in self.model_fields_set:
            raise InputError("search=gumbel cannot be timed. Give it a budget, or use train.search=gumbel alone.")
        return super().at_move_time(seconds)


class AlphaZeroAgent(LearnedAgent[AlphaZeroSettings]):
    """PUCT or Gumbel search with a policy and value network, learned by self-play."""

    name = "alphazero"
    settings_class = AlphaZeroSettings
    learner_class = AlphaZeroLearner

    def built_in_rule(self) -> Any:
        return self.settings.built_in_rule(self.settings.search, gumbel_noise=0.0)
