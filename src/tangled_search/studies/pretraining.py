"""An experiment's first stage: the training that its learners start from, and a control that keeps its rewards."""

from collections.abc import Mapping
from typing import Any

from pydantic import ConfigDict, Field

from tangled_search.agents.registry import parse_agent
from tangled_search.core.specs import Settings, merge_options
from tangled_search.games.base import Game
from tangled_search.learning.settings import LENGTH_KEYS

REWARD_KEYS = ("adjudicator", "late_adjudicator", "late_from")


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
