"""Agents by name."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypeAlias

from pydantic import Field, create_model

from tangled_search.agents.base import Agent, AgentSettings
from tangled_search.agents.choices import NO_CHOICES, Choices
from tangled_search.agents.learned import LearnedAgent
from tangled_search.agents.learned_settings import LearnedSettings
from tangled_search.agents.own.player import Player
from tangled_search.agents.own.python import class_of
from tangled_search.agents.own.rule import as_key_of_agent
from tangled_search.core.errors import InputError
from tangled_search.core.registry import OWN, Registry, own_class, own_settings
from tangled_search.core.seeds import fingerprint
from tangled_search.core.specs import Spec, SpecLike, format_spec
from tangled_search.core.user_code import blaming, full_name, require_subclass
from tangled_search.games.referee import Referee
from tangled_search.learning.learner import Learner
from tangled_search.learning.settings import TrainSettings
from tangled_search.search.rule_class import is_rule

AgentLike: TypeAlias = SpecLike | Player | type | Any  # The last is for whatever a `PlayerAdapter` adapts.

AGENTS = Registry[Agent[Any]](
    "agent",
    "agents",
    {
        "random": "agents.random:RandomAgent",
        "mcts": "agents.mcts:MctsAgent",
        "alphazero": "agents.alphazero:AlphaZeroAgent",
        "exit": "agents.exit:ExitAgent",
        "reinforce": "agents.reinforce:ReinforceAgent",
        "descent": "agents.descent:DescentAgent",
        "alphabeta": "agents.alphabeta:AlphaBetaAgent",
        "perfect": "agents.perfect:PerfectAgent",
        "gtp": "agents.outside.gtp:GtpAgent",
        "uci": "agents.outside.uci:UciAgent",
        "openspiel": "agents.outside.openspiel:OpenSpielAgent",
        OWN: "agents.own.python:PythonAgent",
    },
)


def parse_agent(spec: AgentLike) -> Spec:
    """A user's class or object, and a name that another package has registered, become specs of `python`."""
    if not isinstance(spec, str | PathLike | Mapping):
        return Spec(OWN, {"class": spec}, class_of(spec).__name__)
    parsed = AGENTS.parse(spec)
    if isinstance(spec, Mapping) and not isinstance(spec.get("class", ""), str):
        return replace(parsed, text=format_spec({**spec, "class": full_name(class_of(spec["class"]))}))
    return parsed


def make_agent(spec: AgentLike, judge: Referee, choices: Choices = NO_CHOICES) -> Agent[Any]:
    """The agent for a spec such as `mcts:budget=100`, to play the game that `judge` decides."""
    kind, settings_class, parsed = find_agent(parse_agent(spec), choices.find_model)
    with blaming(kind.__name__, InputError) if parsed.name == OWN else nullcontext():
        settings = kind.resolve(parsed.settings(settings_class), judge.game, parsed.text, choices)
        agent = kind(settings, judge, parsed.text)
        if parsed.name == OWN:
            fingerprint(agent.identity)  # Fail now if it is not JSON, and not when the first record is written.
    return agent


def given_training(spec: AgentLike) -> TrainSettings | None:
    """The training keys as the spec gives them, or None if its agent does not learn or already has its model."""
    _, settings_class, parsed = find_agent(parse_agent(spec))
    settings = parsed.settings(settings_class)
    return settings.train if isinstance(settings, LearnedSettings) and settings.model is None else None


def label_of(spec: AgentLike) -> str:
    parsed = parse_agent(spec)
    return str(parsed.options.get("label") or parsed.text)


def spec_with(spec: AgentLike, keys: Mapping[str, int]) -> str:
    """The spec as text, with more keys."""
    parsed = parse_agent(spec)
    is_text = isinstance(spec, str | PathLike)
    text = parsed.text if is_text else format_spec({"name": parsed.name, **parsed.options}, quoted=True)
    for key, value in keys.items():
        text = f"{text.rstrip(':, ')}{',' if '=' in text else ':'}{key}={value}"
    return text


def find_agent(
    spec: Spec, find_model: Callable[[Path], Path] = Path
) -> tuple[type[Agent[Any]], type[AgentSettings], Spec]:
    """The agent class that `spec` asks for, its settings class, and the spec with only the keys of those settings."""
    if spec.name == OWN:
        kind, rest = own_class(spec)
        if isinstance(kind, type) and issubclass(kind, Agent | Learner):
            return *_agent_class_for(kind), rest
        if is_rule(kind):
            spec = as_key_of_agent(spec, kind, find_model, AGENTS)
    return AGENTS[spec.name], AGENTS[spec.name].settings_class, spec


def labels_of(specs: Sequence[AgentLike]) -> list[str]:
    """Distinct labels: a repeat gets ` #2`."""
    return distinct_labels([label_of(spec) for spec in specs])


def distinct_labels(labels: Sequence[str]) -> list[str]:
    seen: Counter[str] = Counter()
    for label in labels:
        name = label
        while seen[name]:
            seen[name] += 1
            name = f"{name} #{seen[name]}"
        seen[name] = 1
    return list(seen)


# Users' own searches and learners, which are made as the built-in ones are.


class _StandardSettings(LearnedSettings):
    search: Literal["standard", "none"] = "standard"
    """PUCT, or unbounded minimax if the network has no policy. With none, the network alone picks the move."""


@lru_cache(64)
def _agent_class_for(kind: type) -> tuple[type[Agent[Any]], type[AgentSettings]]:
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
