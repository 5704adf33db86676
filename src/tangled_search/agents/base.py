"""The interface that every agent implements."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Literal, Self, TypeVar

import numpy as np
from pydantic import Field, model_validator

from tangled_search.adjudication.referees.referee import make_referee
from tangled_search.core.arrays import Array
from tangled_search.core.errors import TangledSearchError
from tangled_search.core.progress import notice
from tangled_search.core.specs import NestedSpec, Settings
from tangled_search.games.base import Referee
from tangled_search.search.decisions import Decisions
from tangled_search.search.driver import MAX_BUDGET, Limit, TreeSearch


class AgentError(TangledSearchError):
    """An agent broke the rules of the game or of the interface."""


class AgentSettings(Settings):
    budget: int = Field(200, ge=1, le=MAX_BUDGET)
    """Leaves valued for each move."""
    seconds: float | None = Field(None, gt=0, le=3600)
    """CPU time for each move, instead of a budget. A timed agent's games do not repeat."""
    adjudicator: NestedSpec | None = None
    """What the agent believes about finished boards. Default: the judge, or sa if the judge calls hardware."""
    label: str | None = None
    """The agent's name in results. Default: its spec as typed."""

    @model_validator(mode="after")
    def _one_limit(self) -> Self:
        if self.seconds is not None and "budget" in self.model_fields_set:
            raise ValueError("budget and seconds are alternatives: give one")
        return self

    @property
    def limit(self) -> Limit:
        return Limit(self.budget, self.seconds)


SettingsT = TypeVar("SettingsT", bound=AgentSettings)


class Agent(ABC, Generic[SettingsT]):
    """A player of one game. Making one only checks its settings; `prepare` does any heavy work."""

    name: ClassVar[str]
    settings_class: ClassVar[type[AgentSettings]] = AgentSettings

    def __init__(self, settings: SettingsT, judge: Referee, spec: str) -> None:
        self.settings = settings
        self.spec = spec
        self.label = settings.label or spec
        self.game = judge.game
        self.referee = make_referee(self.game, settings.adjudicator, default=judge)

    @property
    def repeatable(self) -> bool:
        """Whether its move is a fixed function of the position and the seed."""
        return self.settings.seconds is None

    @property
    def identity(self) -> dict[str, Any]:
        """Everything that its moves depend on, as JSON values. Complete once it is prepared."""
        settings = self.settings.model_dump(mode="json", exclude={"adjudicator", "label"})
        return {"name": self.name, **settings, "adjudicator": self.referee.identity}

    @property
    def model(self) -> "ModelSource | None":
        """Where its network came from, once it is prepared."""
        return None

    def keep_defaults_of(self, version: str) -> None:
        """To go on with a run that `version` began, take its defaults for any that have changed since."""

    def prepare(self) -> None:
        """Load, train or solve. Called before the first `decide`, and harmless to repeat."""

    @abstractmethod
    def decide(self, states: Array, seeds: Array) -> Decisions:
        """A move in each unfinished position, given one uint64 seed for each. Called from several threads at once."""


class SearchingAgent(Agent[SettingsT]):
    """An agent that is one tree search under its limit."""

    _ran_out_of_room = False

    @abstractmethod
    def search(self) -> TreeSearch: ...

    def decide(self, states: Array, seeds: Array) -> Decisions:
        search, limit = self.search(), self.settings.limit
        decisions = search.decide(states, seeds, limit)
        room = search.room_for(limit)
        if limit.seconds is not None and not self._ran_out_of_room and (decisions.evaluations >= room).any():
            self._ran_out_of_room = True
            notice(
                f"{self.label} reached the {room:,} leaves that one search can hold on {self.game.label}, "
                "so some of its moves take less time than it was given."
            )
        return decisions


@dataclass(frozen=True)
class ModelSource:
    """Where an agent's network came from, and what it cost."""

    origin: Literal["trained", "cache", "file"]
    path: str
    games: int
    evaluations: int
    cpu_seconds: float
    costly_calls: int
    adjudicator: str
    device: str


def consult(agent: Agent[Any], states: Array, seeds: Array) -> Decisions:
    """The agent's decisions, checked for legality."""
    game = agent.game
    decisions = agent.decide(states, seeds)
    moves = decisions.moves
    in_range = (moves >= 0) & (moves < game.action_count)
    legal = in_range & game.legal(states)[np.arange(len(states)), np.where(in_range, moves, 0)]
    if not legal.all():
        row = int(legal.argmin())
        move = game.format_move(moves[row]) if in_range[row] else f"number {moves[row]}"
        raise AgentError(f"{agent.label} played the illegal move {move} in {game.format_state(states[row])}.")
    return decisions
