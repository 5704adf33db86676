"""What every command starts from, and what every result says about it."""

import math
import os
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Annotated, Any, NamedTuple, TypeAlias

from pydantic import Field

from tangled_search.agents.base import Agent, ModelSource
from tangled_search.core.checked import Seed, checked
from tangled_search.core.progress import forget_expectations
from tangled_search.core.specs import SpecLike
from tangled_search.core.version import VERSION
from tangled_search.core.workers import MAX_WORKERS, worker_count
from tangled_search.games.base import Game
from tangled_search.games.referee import make_referee
from tangled_search.games.registry import NetworkxGraph, make_game
from tangled_search.results.tabular import Tabular

GameLike: TypeAlias = SpecLike | Game | type[Game] | NetworkxGraph
PathLike: TypeAlias = str | os.PathLike[str]
_WorkerCount = Annotated[int, Field(ge=1, le=MAX_WORKERS)]


@dataclass(frozen=True, kw_only=True)
class Result(Tabular):
    """The fields of a result are the keys of its command's JSON."""

    game: str
    seats: tuple[str, str]
    judge: str
    judge_settings: dict[str, Any]
    judge_usage: dict[str, Any]  # Costly calls and the like; empty for a judge that costs only CPU time.
    seed: int
    version: str
    warnings: list[str]


def known(value: float) -> float | None:
    """A figure as results give it: to six decimals, or None for NaN."""
    return None if math.isnan(value) else round(float(value), 6) + 0.0  # Adding 0 turns -0.0 into 0.0.


@dataclass(frozen=True, kw_only=True)
class AgentInfo:
    label: str
    spec: str
    adjudicator: str
    settings: dict[str, Any]  # With every default resolved.
    model: ModelSource | None
    # What its adjudicator spent in the run, like `judge_usage`. Equal adjudicators share one count.
    adjudicator_usage: dict[str, Any] = field(default_factory=dict)

    @staticmethod
    def of(agent: Agent[Any]) -> "AgentInfo":
        return AgentInfo(
            label=agent.label,
            spec=agent.spec,
            adjudicator=agent.referee.label,
            settings=agent.identity,
            model=agent.model_source,
            adjudicator_usage=agent.referee.usage,
        )


class Fragility(NamedTuple):
    """How many of a command's figures the judge's own error could change."""

    uncertain: int
    total: int
    what: str
    judge: str

    def __str__(self) -> str:
        return (
            f"{self.uncertain:,} of {self.total:,} {self.what} could change, through boards that lie within "
            f"the error of {self.judge} from a draw line."
        )


class FragilityWarning(str):
    """A `Fragility` among a result's warnings. A match's verdict sums these up."""


class Context:
    """The checked game, judge, seed and workers of one command."""

    @checked
    def __init__(self, game: GameLike, judge: SpecLike | None, seed: Seed, workers: _WorkerCount | None) -> None:
        self.seed, self.workers = seed, worker_count(workers)
        self.game = make_game(game)
        self.judge = make_referee(self.game, judge, workers=self.workers)
        forget_expectations()
        self.warnings: list[str] = list(filter(None, [self.judge.caveat(is_default=judge is None)]))
        self.fragilities: list[Fragility] = []

    def warn_of_fragility(self, uncertain: int, total: int, what: str) -> None:
        if uncertain:
            self.fragilities.append(Fragility(uncertain, total, what, self.judge.label))
            self.warnings.append(FragilityWarning(str(self.fragilities[-1])))

    def seeded(self, seed: int) -> "Context":
        """For a part of the command that has a seed and warnings of its own."""
        context = copy(self)
        context.seed, context.warnings, context.fragilities = seed, [], []
        return context

    def header(self) -> dict[str, Any]:
        """The fields that all results share."""
        spent = {"judge_usage": self.judge.usage, "warnings": self.warnings}
        return header(self.game, self.judge.label, self.judge.identity, self.seed) | spent


def header(
    game: Game, judge: str, judge_settings: dict[str, Any], seed: int, warnings: Sequence[str] = ()
) -> dict[str, Any]:
    """The fields that all results share, for a command that spends nothing."""
    described = {"game": game.label, "seats": game.seats, "judge": judge, "judge_settings": judge_settings}
    return described | {"judge_usage": {}, "seed": seed, "version": VERSION, "warnings": list(warnings)}
