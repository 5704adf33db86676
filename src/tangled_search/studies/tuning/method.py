"""One method of a tuning: its untuned agent, and the agents and files that other values of its keys make."""

import inspect
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, reduce
from pathlib import Path
from typing import Any

import tomli_w

from tangled_search.agents.base import Agent
from tangled_search.agents.choices import Choices
from tangled_search.agents.learned import has_training
from tangled_search.agents.own.python import PythonAgent
from tangled_search.agents.registry import AgentLike, find_agent, given_training, make_agent, parse_agent
from tangled_search.core.errors import InputError
from tangled_search.core.registry import OWN
from tangled_search.core.specs import dotted_items, merge_options
from tangled_search.core.storage.files import user_path
from tangled_search.core.user_code import name_of
from tangled_search.games.referee import Referee
from tangled_search.learning.settings import LENGTH_KEYS
from tangled_search.studies.tuning.ranges import Value

SET_BY_TUNING = (*LENGTH_KEYS, "seed")  # Of the training keys.


class Method:
    def __init__(self, spec: AgentLike, label: str, judge: Referee, choices: Choices, train_seconds: float) -> None:
        self.label, self.judge, self.train_seconds = label, judge, train_seconds
        if (training := given_training(spec)) is not None:
            for key in sorted(training.model_fields_set.intersection(SET_BY_TUNING)):
                raise InputError(
                    f"A tuning sets every training's length and seed, so leave train.{key} out of {label}."
                )
        choices = replace(choices, label=label, train={"cpu_seconds": train_seconds})
        self.untuned = agent = make_agent(spec, judge, choices)
        self.learns = has_training(agent)
        # In a run that another version began, every trial takes the defaults that the untuned agent recorded.
        self._choices = replace(
            choices, recorded=lambda _, game: choices.recorded(agent.spec, game), tell=lambda _: None
        )
        if agent.referee.spending is not None or (has_training(agent) and agent.rewards.spends):
            raise InputError(f"The adjudicator of {label} makes costly calls. Tune with sa, or a saved fit.")
        if agent.own_class is not None and agent.why_local is not None:
            raise InputError(f"An agent file cannot hold an object, so give the class of {label} and plain options.")
        _, settings_class, parsed = find_agent(parse_agent(spec), choices.find_model)
        self.options = parsed.settings(settings_class).model_dump(
            mode="json", exclude_unset=True, exclude_none=True, exclude={"class", "label"}
        )
        self.options = _named(agent) | self.options
        if isinstance(model := getattr(agent.settings, "model", None), Path):
            self.options["model"] = str(user_path(model).absolute())
        self.given = dict(dotted_items(self.options))

    @cached_property
    def start(self) -> dict[str, Any]:
        """The untuned value of every key."""
        values = self.untuned.settings.model_dump(exclude={"class"})
        if isinstance(agent := self.untuned, PythonAgent):  # The spec has its options as text, and not its defaults.
            parameters = inspect.signature(agent.own_class).parameters.items()
            values["options"] = {name: each.default for name, each in parameters if isinstance(each.default, Value)}
            values["options"] |= agent.identity["options"]
        return dict(dotted_items(values))

    @property
    def has_budget(self) -> bool:
        """Whether its time for a move is set through its budget."""
        return self.untuned.settings.uses_budget and self.untuned.settings.seconds is None

    def spec(self, values: Mapping[str, Value]) -> dict[str, Any]:
        if any(key.startswith("train.network.") for key in values):  # A size alone could make `auto` choose another.
            values = {"train.network.name": self.start["train.network.name"], **values}
        return reduce(merge_options, (_nested(*item) for item in values.items()), self.options)

    def agent(self, values: Mapping[str, Value], model: Path | None = None, **train: float) -> Agent[Any]:
        """The agent with these values. A learner plays with `model`, or else is still to be trained with `train`."""
        choices = replace(self._choices, model=model, train={**self._choices.train, **train})
        return make_agent(self.spec(values), self.judge, choices)

    def file_bytes(self, values: Mapping[str, Value], comment: str) -> bytes:
        line = "".join(letter if letter.isprintable() else " " for letter in comment)  # A game's label is a user's.
        return f"# {line}\n{tomli_w.dumps(self.spec(values))}".encode()


def _named(agent: Agent[Any]) -> dict[str, Any]:
    return {"name": agent.name} if agent.own_class is None else {"name": OWN, "class": name_of(agent.own_class)}


def _nested(key: str, value: Value) -> dict[str, Any]:
    group, dot, rest = key.partition(".")
    return {group: _nested(rest, value) if dot else value}
