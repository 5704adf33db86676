"""Agents that are one tree search, under a budget or a clock."""

from abc import abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from tangled_search.agents.base import Agent, AgentSettings, GameSession, ModelOrigin, ModelSource, SettingsT
from tangled_search.core.arrays import Array
from tangled_search.core.progress import notice
from tangled_search.core.units import format_bytes
from tangled_search.nets.model_file import Model
from tangled_search.nets.network import Network
from tangled_search.search.decisions import Decisions
from tangled_search.search.driver import MAX_TREE_BYTES, TreeSearch
from tangled_search.search.leaves import Evaluator
from tangled_search.search.lone_tree import LoneTree, MoveClock, takes_turns
from tangled_search.search.own_rule import RuleKeys


class TreeSettings(RuleKeys, AgentSettings):
    reuse_tree: bool = False
    """Keep the tree from one move of a game to the next. The budget then counts new leaves."""


class SearchingAgent(Agent[SettingsT]):
    _told_of_limit = False
    _clock: MoveClock | None = None

    @abstractmethod
    def search(self) -> TreeSearch: ...

    @cached_property
    def own_rule(self) -> Any:
        """The user's rule, or None."""
        return self.settings.own_rule() if isinstance(self.settings, RuleKeys) else None

    @property
    def budget(self) -> int:
        return self.settings.budget

    @property
    def reuses_tree(self) -> bool:
        return isinstance(self.settings, TreeSettings) and self.settings.reuse_tree

    @property
    def repeatable(self) -> bool:
        return super().repeatable and not self.reuses_tree

    @property
    def is_pure(self) -> bool:
        return self.repeatable and self.move_seconds is None and self.referee.instant and not self.is_foreign

    @property
    def openings_at_once(self) -> int | None:
        return 1 if self.reuses_tree else super().openings_at_once

    @property
    def takes_turns(self) -> bool:
        """Whether this agent's timed searches wait for those of other threads. Call `prepare` first."""
        return self.move_seconds is not None and takes_turns(self.search(), self.move_seconds)

    def for_timing(self) -> Self:
        """This agent, ready to search without `prepare`. A learner that has no model yet gets an untrained network."""
        return self

    def session(self) -> GameSession | None:
        return _TreeSession(self, keep=True) if self.reuses_tree else None

    def decide(self, states: Array, seeds: Array) -> Decisions:
        with self.running():
            if self.move_seconds is None or not len(states):
                return self.search().decide(states, seeds, self.budget)
            session = _TreeSession(self, keep=False)
            return Decisions.join(
                [session.decide(states[row : row + 1], seeds[row : row + 1], None) for row in range(len(states))]
            )

    def clock(self) -> MoveClock | None:
        """The clock of a timed agent.

        No lock guards it, since making a clock waits for `python_turn`. If two threads each make one, either will do.
        """
        if self._clock is None and self.move_seconds is not None:
            self._clock = MoveClock(self.search(), self.move_seconds, self.budget if self.keeps_budget else None)
            self._clock.is_strict = self._clock_seconds is not None
        return self._clock

    def follow_clock(self, seconds: float | None) -> None:
        super().follow_clock(seconds)
        if self.move_seconds is None:
            self._clock = None
        elif self._clock is not None:
            self._clock.seconds, self._clock.is_strict = self.move_seconds, seconds is not None


class ModelAgent(SearchingAgent[SettingsT]):
    """An agent that can search with a trained network."""

    evaluator: Evaluator  # Known once the agent has its network.
    _network: Network | None = None
    _model: Model | None = None

    @property
    def identity(self) -> dict[str, Any]:
        """The weights' checksum stands for the model's path and device, so that a model can be moved."""
        identity = {key: value for key, value in super().identity.items() if key not in ("model", "device")}
        return identity | ({"weights": self._model.checksum} if self._model else {})

    def running(self) -> AbstractContextManager[None]:
        return nullcontext() if self._network is None else self._network.running()

    def _use_model(self, model: Model, network: Network, origin: ModelOrigin, path: Path) -> None:
        """Play with `network`, which holds the weights of `model`."""
        self._model, self.model_source = model, ModelSource.of(model, origin, path)
        self._use_network(network)

    def _use_network(self, network: Network) -> None:
        # Only trees that share a batch need padding. A search of one tree would spend most of its time on it.
        self.evaluator = network.evaluator(padded=self.repeatable and not self.choices.lone_game)
        self._network = network


class _TreeSession(GameSession):
    def __init__(self, agent: SearchingAgent[Any], *, keep: bool) -> None:
        self._agent = agent
        self._tree = LoneTree(agent.search(), agent.budget, agent.clock(), keep=keep)
        self._searched: Sequence[int] | None = None  # The moves before the tree's root.

    def decide(self, states: Array, seeds: Array, history: Sequence[int] | None) -> Decisions:
        agent, before, self._searched = self._agent, self._searched, history
        played_since = None
        if before is not None and history is not None and history[: len(before)] == before:
            played_since = history[len(before) :]
        decisions = self._tree.decide(states, seeds, played_since)
        if self._tree.was_full and not agent._told_of_limit:
            agent._told_of_limit = True
            notice(
                f"A tree of {agent.label} reached the limit of {format_bytes(MAX_TREE_BYTES)}, "
                "so some of its moves use less than their time or budget."
            )
        return decisions
