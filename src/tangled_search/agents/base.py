"""The interface that every agent implements."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, ClassVar, Generic, Literal, Self, TypeAlias, TypeVar

from pydantic import Field, PrivateAttr, model_validator

from tangled_search.agents.choices import NO_CHOICES, Choices
from tangled_search.core.arrays import Array
from tangled_search.core.children import ChildrenMeter
from tangled_search.core.errors import TangledSearchError
from tangled_search.core.progress import notice
from tangled_search.core.registry import OWN
from tangled_search.core.specs import NestedSpec, Settings, Spec, dotted_items
from tangled_search.core.storage.run_format import class_digest
from tangled_search.core.user_code import blaming, full_name, is_own
from tangled_search.games.base import Game
from tangled_search.games.referee import Referee, make_referee
from tangled_search.nets.model_file import Model
from tangled_search.search.decisions import Decisions
from tangled_search.search.driver import MAX_BUDGET

MAX_MOVE_SECONDS = 3600
_BLOCK_SECONDS = 0.1
# No record supplies these keys. A clock is always asked for, and an identity has the others in forms of its own.
_NEVER_AS_RECORDED = ("seconds", "adjudicator", "train", "rule", "class", "options")

MoveSeconds = Annotated[float, Field(gt=0, le=MAX_MOVE_SECONDS)]
ModelOrigin: TypeAlias = Literal["trained", "cache", "file"]


class AgentError(TangledSearchError):
    """An agent broke the rules of the game or of the interface."""


class AgentSettings(Settings):
    budget: int = Field(200, ge=1, le=MAX_BUDGET)
    """Leaves valued for each move."""
    seconds: float | None = Field(None, gt=0, le=MAX_MOVE_SECONDS)
    """CPU time for each move, instead of a budget. A timed agent's games do not repeat."""
    adjudicator: NestedSpec | None = None
    """Values the finished boards in the agent's search. Default: the judge, or sa if the judge calls hardware."""
    label: str | None = None
    """The agent's name in results. Default: its spec as typed."""
    _choices: Choices = PrivateAttr(default_factory=lambda: NO_CHOICES)

    @model_validator(mode="after")
    def _one_limit(self) -> Self:
        if self.seconds is not None and "budget" in self.model_fields_set:
            raise ValueError("budget and seconds are alternatives: give one")
        return self

    @property
    def can_be_timed(self) -> bool:
        """Whether the agent can choose a move whenever its time is up."""
        return True

    @property
    def uses_budget(self) -> bool:
        """Whether the agent searches for as long as its budget allows."""
        return self.can_be_timed

    @property
    def has_limit(self) -> bool:
        return self.seconds is not None or "budget" in self.model_fields_set

    def at_move_time(self, seconds: float) -> Self:
        """These settings with `seconds` for each move, unless they already have a budget or a time."""
        return self if self.has_limit or not self.can_be_timed else self.model_copy(update={"seconds": seconds})


SettingsT = TypeVar("SettingsT", bound=AgentSettings)


class GameSession(ABC):
    """An agent's side of one game, with whatever it keeps between its moves."""

    awaited_seconds = 0.0  # The real time for which another program's answers were awaited.

    @abstractmethod
    def decide(self, states: Array, seeds: Array, history: Sequence[int] | None) -> Decisions:
        """Choose a move in one position. `history` is the moves that led to it, or None if they are not known."""

    def close(self) -> None:
        """Called when the game is over or has been abandoned."""
        return


class Agent(ABC, Generic[SettingsT]):
    """A player of one game. It is made from resolved settings, which is quick, and `prepare` does any heavy work."""

    name: ClassVar[str] = OWN
    needs_solution = False
    is_outside: ClassVar[bool] = False  # Whether it runs another program, whose costs are not known here.
    may_resign: ClassVar[bool] = False  # Whether it may give RESIGN as its move.
    settings_class: ClassVar[type[AgentSettings]] = AgentSettings
    model_source: "ModelSource | None" = None  # Where its network came from. It is known after `prepare`.
    _clock_seconds: float | None = None  # What a front end's clock leaves for the next move.

    def __init__(self, settings: SettingsT, judge: Referee, spec: str) -> None:
        self.settings = settings
        self.choices = settings._choices
        self.spec = spec
        self.label = settings.label or spec
        self.game = judge.game
        self.referee = make_referee(self.game, settings.adjudicator, default=judge)
        self.children = ChildrenMeter()

    @classmethod
    def resolve(cls, given: SettingsT, game: Game, spec: str, choices: Choices) -> SettingsT:
        """The settings that the agent is made from. A key comes from the spec, or else from the command, or else from
        the run that is being resumed, or else it takes its default."""
        decided: dict[str, Any] = {} if choices.label is None else {"label": choices.label}
        if isinstance(model := getattr(given, "model", None), Path):
            decided["model"] = choices.find_model(model)
        if choices.move_seconds is not None:
            given = given.at_move_time(choices.move_seconds)
        if choices.budget is not None and not given.has_limit:
            given = given.model_copy(update={"budget": choices.budget})
        asked = given.model_copy(update=decided)
        settings = cls.with_defaults(asked, game, spec, choices)
        if (recorded := choices.recorded(spec, game)) is not None:
            settings = _as_recorded(settings, given, recorded)
            usual = cls.with_defaults(asked, game, spec, replace(choices, recorded=NO_CHOICES.recorded))
            if differences := _differences(settings, usual):
                choices.tell(f"{spec} goes on as its run recorded it, and not with today's defaults: {differences}.")
        settings._choices = choices
        return settings

    @classmethod
    def with_defaults(cls, given: SettingsT, game: Game, spec: str, choices: Choices) -> SettingsT:
        """`given`, with the defaults that depend on the game or on other keys."""
        return given

    @property
    def move_seconds(self) -> float | None:
        """The CPU time for one move, or None with a budget. The parts of a turn share the turn's time equally."""
        own = None if self.settings.seconds is None else self.settings.seconds / self.game.turn_parts
        return min(filter(None, (own, self._clock_seconds)), default=None)

    @property
    def keeps_budget(self) -> bool:
        """Whether a move ends at the budget. One that was asked for holds under a clock too."""
        return self.move_seconds is None or "budget" in self.settings.model_fields_set

    def follow_clock(self, seconds: float | None) -> None:
        """In a lone game: take at most `seconds` for each move from now on, and no more than the spec allows."""
        self._clock_seconds = seconds if self.settings.can_be_timed else None

    @property
    def repeatable(self) -> bool:
        """Whether the agent's move is a fixed function of the position and the seed."""
        return self.settings.seconds is None

    @property
    def is_pure(self) -> bool:
        """Whether asking for the same moves again would change nothing, and do the same work."""
        return False

    @property
    def identity(self) -> dict[str, Any]:
        """Everything that the agent's moves depend on, as JSON values. It is complete only after `prepare`."""
        settings = self.settings.model_dump(mode="json", exclude={"adjudicator", "label"})
        return {"name": self.name, **settings, "adjudicator": self.referee.identity, **self.own_code}

    @property
    def own_class(self) -> Any:
        """The user's class that the spec names, or None for a built-in agent."""
        return type(self) if is_own(type(self)) else None

    @property
    def plays_alone(self) -> bool:
        """Whether it may remember a game outside its session, so that no thread may play another one meanwhile."""
        return False

    @property
    def is_foreign(self) -> bool:
        """Whether a user's class or another program chooses its moves, so that their cost is not known."""
        return self.is_outside or self.own_class is not None

    @property
    def why_local(self) -> str | None:
        """The reason why a cluster's worker cannot rebuild this agent from its spec, or None if it can."""
        return None

    @property
    def openings_at_once(self) -> int | None:
        """The most openings in a block of this agent's games, if there is a limit. With 1, games are played in turn."""
        if self.move_seconds is None:
            return None
        # Timed moves gain nothing from a batch. Small blocks use every worker, and reach the log sooner.
        return int(min(max(_BLOCK_SECONDS / (self.move_seconds * self.game.max_length), 1), 100))

    @property
    def own_code(self) -> dict[str, str]:
        """The name and hash of a user's class, so that no record mixes games from two versions of that class."""
        kind = self.own_class
        return {} if kind is None else {"class": full_name(kind), "source": class_digest(kind)}

    def prepare(self) -> None:
        """Load, train or solve. Called before the first `decide`, and harmless to repeat."""

    def session(self) -> GameSession | None:
        """A new session for one game. With None, every move is asked of `decide`."""
        return None

    def close(self) -> None:
        """Stop any processes that the agent has started. It may be asked for moves again later."""

    def running(self) -> AbstractContextManager[None]:
        """The context in which `decide` is called."""
        return nullcontext()

    def blamed(self, method: str) -> AbstractContextManager[None]:
        kind = self.own_class
        return nullcontext() if kind is None else blaming(f"{self.label}, in {method},", AgentError)

    @abstractmethod
    def decide(self, states: Array, seeds: Array) -> Decisions:
        """A move in each unfinished position, given one uint64 seed for each. Called from several threads at once."""


def _differences(settings: Settings, usual: Settings) -> str:
    values, usual_values = (dict(dotted_items(each.model_dump())) for each in (settings, usual))
    return ", ".join(f"{key}={value}" for key, value in values.items() if value != usual_values.get(key))


def _as_recorded(settings: SettingsT, given: SettingsT, recorded: Mapping[str, Any]) -> SettingsT:
    """`settings`, with the recorded value of each key that was not given."""
    today = settings.model_dump(mode="json", exclude={*given.model_fields_set, *_NEVER_AS_RECORDED})
    changed = {key: recorded[key] for key, value in today.items() if recorded.get(key, value) != value}
    if settings.seconds is not None:  # A timed agent has no use for a budget, and refuses one.
        changed.pop("budget", None)
    if not changed:
        return settings
    kept = {key: getattr(settings, key) for key in settings.model_fields_set}
    return Spec("agent", kept | changed, "the run's record").settings(type(settings))


@dataclass(frozen=True)
class ModelSource:
    """Where an agent's network came from, and what it cost."""

    origin: ModelOrigin
    path: str
    games: int
    evaluations: int
    cpu_seconds: float
    costly_calls: int
    adjudicator: str
    device: str
    parent: str | None = None  # The model that it was fine-tuned from, whose cost is part of the above.
    parent_cpu_seconds: float | None = None  # None with a parent if that cost was not recorded.
    unconverged: bool = False  # Whether the adjudicator of its rewards gave scores that missed its tolerance.
    unfinished: bool = False  # Whether its training was paused or interrupted, or is still running.

    @staticmethod
    def of(model: Model, origin: ModelOrigin, path: Path) -> "ModelSource":
        card, cost = model.card, model.card.total_cost
        spent = cost.games, cost.evaluations, cost.cpu_seconds, cost.costly_calls
        parent_seconds = None if card.parent_cost is None else card.parent_cost.cpu_seconds
        made_by = card.adjudicator_label, card.device, card.parent_name
        doubts = cost.unconverged > 0, card.interim
        return ModelSource(origin, str(path), *spent, *made_by, parent_seconds, *doubts)


def unconverged_warning(label: str) -> str:
    return f"{label} was trained with an adjudicator that gave some scores which had not converged."


def model_warnings(agent: Agent[Any]) -> list[str]:
    """What a reader of the prepared agent's results must know about its model."""
    model, warnings = agent.model_source, []
    if model is not None and model.unfinished:
        warnings.append(f"{agent.label} plays with a model whose training is unfinished, after {model.games:,} games.")
    if model is not None and model.unconverged:
        warnings.append(unconverged_warning(agent.label))
    return warnings


def announce_model_warnings(agent: Agent[Any]) -> None:
    """For play that ends in no result, which would list them."""
    for warning in model_warnings(agent):
        notice(warning)


def prepare(agent: Agent[Any]) -> None:
    with agent.blamed("prepare"), nullcontext() if agent.own_class is None else agent.children.charging(alone=True):
        agent.prepare()
