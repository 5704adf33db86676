"""An experiment's first stage: the training that its learners start from, and a control that keeps its rewards."""

from collections.abc import Mapping
from typing import Any

from pydantic import ConfigDict, Field

from tangled_search.agents.learned import LearnedAgent
from tangled_search.agents.registry import parse_agent
from tangled_search.core.errors import InputError
from tangled_search.core.specs import Settings, merge_options
from tangled_search.core.storage.run_folder import first_difference
from tangled_search.games.base import Game

REWARD_KEYS = ("adjudicator", "late_adjudicator", "late_from")
LENGTH_KEYS = ("games", "cpu_seconds")


class Pretraining(Settings):
    """The table [pretrain]. Besides these two keys, it takes any key of a learner's `train`."""

    model_config = ConfigDict(extra="allow")

    epsilon: float | None = Field(None, ge=0)
    """The draw margin of the first stage. By default the game's."""
    control: bool = True
    """Whether each cell that changes the rewards also plays a control that keeps the first stage's."""

    def first_stage(self, spec: Any, game: Game) -> dict[str, Any]:
        """The learner `spec`, with this stage's rewards, length and other keys."""
        return _retrained(spec, (*REWARD_KEYS, *LENGTH_KEYS), self._keys(game)) | {"label": "the first stage"}

    def control_of(self, spec: Any, game: Game) -> dict[str, Any]:
        """The learner `spec`, with the first stage's rewards in place of its own."""
        return _retrained(
            spec, REWARD_KEYS, {key: each for key, each in self._keys(game).items() if key in REWARD_KEYS}
        )

    def _keys(self, game: Game) -> dict[str, Any]:
        return ({"adjudicator": "sa"} if game.adjudicated else {}) | (self.model_extra or {})


def _retrained(spec: Any, dropped: tuple[str, ...], keys: Mapping[str, Any]) -> dict[str, Any]:
    parsed = parse_agent(spec)
    kept = {key: value for key, value in parsed.options.get("train", {}).items() if key not in dropped}
    return {"name": parsed.name, **parsed.options, "train": merge_options(kept, keys)}


def start_from(agent: LearnedAgent[Any], parent: LearnedAgent[Any]) -> None:
    """Make `agent` fine-tune the model of `parent`, which must have the same kind of network."""

    def shape(each: LearnedAgent[Any]) -> dict[str, Any]:
        settings = each.settings.train
        inherited = {key: getattr(settings, key) for key in settings.network.kind().inherited_keys}
        return {"network": settings.network.model_dump(), "heads": settings.heads._asdict(), **inherited}

    if difference := first_difference(shape(parent), shape(agent)):
        raise InputError(f"Both stages need the same kind of network, but in pre-training {difference}.")
    agent.parent = parent
