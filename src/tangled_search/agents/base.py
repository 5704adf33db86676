"""The interface that every agent implements."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Literal, Self, TypeVar

from pydantic import Field, model_validator

from tangled_search.adjudication.referees.referee import make_referee
from tangled_search.core.arrays import Array
from tangled_search.core.errors import TangledSearchError
from tangled_search.core.progress import notice
from tangled_search.core.registry import OWN
from tangled_search.core.specs import NestedSpec, Settings
from tangled_search.core.user_code import blaming, code_digest, full_name, is_own, require_shape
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

    name: ClassVar[str] = OWN
    needs_solution: ClassVar[bool] = False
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
        return {"name": self.name, **settings, "adjudicator": self.referee.identity, **self.own_code}

    @property
    def own_class(self) -> Any:
        """What its spec's `class` names, or None if it is built in."""
        return type(self) if is_own(type(self)) else None

    @property
    def has_spec(self) -> bool:
        """Whether text alone could make it again."""
        return True

    @property
    def own_code(self) -> dict[str, str]:
        """Part of an identity, so that no record mixes the games of a user's class with those of its edited self."""
        kind = self.own_class
        return {} if kind is None else {"class": full_name(kind), "source": code_digest(kind)}

    @property
    def model_source(self) -> "ModelSource | None":
        """Where its network came from, once it is prepared."""
        return None

    def keep_defaults_of(self, version: str) -> None:
        """To go on with a run that `version` began, take its defaults for any that have changed since."""

    def prepare(self) -> None:
        """Load, train or solve. Called before the first `decide`, and harmless to repeat."""

    def understudy(self) -> "SearchingAgent[Any] | None":
        """An agent whose search costs what this one's will, and needs no `prepare`. None if it does not search."""
        return None

    def running(self) -> AbstractContextManager[None]:
        """`decide` is called inside this."""
        return nullcontext()

    def blamed(self, method: str) -> AbstractContextManager[None]:
        kind = self.own_class
        return nullcontext() if kind is None else blaming(f"{self.label}, in {method},", AgentError)

    @abstractmethod
    def decide(self, states: Array, seeds: Array) -> Decisions:
        """A move in each unfinished position, given one uint64 seed for each. Called from several threads at once."""


class SearchingAgent(Agent[SettingsT]):
    """An agent that is one tree search under its limit."""

    _ran_out_of_room = False

    @abstractmethod
    def search(self) -> TreeSearch: ...

    def understudy(self) -> Self:
        return self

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


def prepare(agent: Agent[Any]) -> None:
    with agent.blamed("prepare"):
        agent.prepare()


def consult(agent: Agent[Any], states: Array, seeds: Array) -> Decisions:
    """The agent's decisions, checked for legality."""
    with agent.running(), agent.blamed("decide"):
        decisions = agent.decide(states if agent.own_class is None else states.copy(), seeds)
    if agent.own_class is not None:
        who = f"{agent.label}, in decide,"
        if not isinstance(decisions, Decisions):
            raise AgentError(f"{who} returned a {type(decisions).__name__}, not tangled_search.Decisions.")
        for (name, array), blank in zip(
            decisions._asdict().items(), Decisions.blank(agent.game, len(states)), strict=True
        ):
            require_shape(who, name, array, blank.shape, "iu" if blank.dtype.kind == "i" else "iuf", AgentError)
    if (fault := agent.game.first_illegal(states, decisions.moves)) is not None:
        raise AgentError(f"{agent.label} played the illegal move {fault}.")
    return decisions
