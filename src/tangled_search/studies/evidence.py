"""What a match's games show, before any verdict is drawn from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

import numpy as np

from tangled_search.agents.base import AgentError, ModelSource, model_warnings
from tangled_search.agents.learned import has_training
from tangled_search.core.arrays import Array
from tangled_search.core.units import format_seconds
from tangled_search.core.workers import tick_seconds
from tangled_search.matches.context import AgentInfo, Context
from tangled_search.matches.executor import Executor
from tangled_search.matches.match import Match
from tangled_search.stats.records import Games, PlayedBlock, seconds_of
from tangled_search.studies.exact.accuracy import Answers, answers_on_same_positions
from tangled_search.studies.exact.mistakes import MatchErrors, match_errors

_OVERRUN = 1.1
_ANSWERING_SECONDS = 0.02  # What pipes and threads may add to the real time of an engine's move.


@dataclass(frozen=True, kw_only=True)
class Side(AgentInfo):
    """What one agent really spent in the match. Its `settings` and `model` are those of its first seed."""

    models: list[ModelSource]  # From every seed and instance.
    training_cpu_seconds: float  # The mean of those, and 0 with none.
    moves: int
    evaluations: int
    cpu_seconds: float
    awaited_seconds: float  # The real time that an engine's answers took, and 0 for any other agent.
    errors: MatchErrors | None  # None unless the game is solved, or is quick to solve.


@dataclass(frozen=True)
class Evidence:
    games: Games
    sides: list[Side]
    seeds: list[int]  # Of the first learner's trainings.
    answers: list[Answers]  # On the same critical positions, for each seed or instance.
    fragile: Array | None = None  # bool [games]: the results that the noise of a sampled judge could change.
    uncertain_errors: bool = False  # Whether some of the exact values behind the errors rest on fragile boards.
    instances: int | None = None

    def shared_fields(self, context: Context, match: Match, repeat: Sequence[str]) -> dict[str, Any]:
        """The fields that the results of a duel and a tournament have in common."""
        return context.header() | {
            "agents": self.sides,
            "seeds": self.seeds,
            "repeat": list(repeat) or [side.spec for side in self.sides],
            "opening_plies": match.openings.plies,
            "openings": None if match.openings.given is None else len(match.openings.given),
            "instances": self.instances,
            "fragile_results": None if self.fragile is None else int(self.fragile.sum()),
            "uncertain_errors": self.uncertain_errors,
        }

    def at_extremes(self, first: int, second: int) -> list[Games]:
        """The games if every fragile result went a step the way of `first` and against `second`, and the reverse."""
        if self.fragile is None or not self.fragile.any():
            return []
        favour = (self.games.players == first).astype(np.int64) - (self.games.players == second)
        step = np.sign(favour[:, 0] - favour[:, 1]) * self.fragile
        return [self.games._replace(results=np.clip(self.games.results + way * step, -1, 1)) for way in (1, -1)]


def examine(
    context: Context, executor: Executor, match: Match, blocks: Sequence[PlayedBlock], positions: int = 0
) -> Evidence:
    """Find each agent's costs and errors in its games, and ask two agents about the same critical `positions`."""
    agents, by_seed = match.agents, [match.by_seed(player) for player in range(len(match.agents))]
    games = Games.join([block.games for block in blocks]).with_seeds(list(map(len, by_seed)))
    fragile = _fragile_results(context, games)
    doubts_of_results = len(context.fragilities)
    errors, (seconds, awaited) = match_errors(context, games, len(agents)), seconds_of(blocks, len(agents))
    try:
        answers = answers_on_same_positions(context, executor, match, positions)
    except AgentError as error:  # The match is over, and must not lose its result.
        answers = []
        context.warnings.append(f"There are no error rates on the same critical positions, because {error}")
    sides = [
        Side(
            **vars(AgentInfo.of(agent)),
            **trained_as([each.model_source for each in by_seed[index] if each.model_source]),
            moves=int(games.decisions[games.players == index].sum()),
            evaluations=int(games.evaluations[games.players == index].sum()),
            cpu_seconds=seconds[index],
            awaited_seconds=awaited[index],
            errors=errors[index],
        )
        for index, agent in enumerate(agents)
    ]
    _warn_of_agents(context, match, games, sides)
    learners = [each for each in by_seed if has_training(each[0])]
    seeds = [agent.settings.train.seed for agent in learners[0]] if learners else []
    return Evidence(games, sides, seeds, answers, fragile, len(context.fragilities) > doubts_of_results)


def trained_as(models: Sequence[ModelSource]) -> dict[str, Any]:
    """The fields of a `Side` that has played with these models."""
    distinct = list({model.path: model for model in models}.values())
    return {"models": distinct, "training_cpu_seconds": fmean([model.cpu_seconds for model in distinct] or [0])}


def pooled(context: Context, match: Match, instances: Sequence[Evidence], positions: int) -> Evidence:
    """The evidence of several instances as one. Only those with all their critical positions add to the error rates."""
    if len(instances) == 1:  # Its seeds are then all that there is to compare.
        _warn_of_agents(context, match, instances[0].games, instances[0].sides)
        return replace(instances[0], instances=1)
    for number, instance in enumerate(instances):
        instance.games.replicates[:] = number
    games = Games.join([instance.games for instance in instances])
    sides = [_summed(alike) for alike in zip(*(instance.sides for instance in instances), strict=True)]
    asked = [Answers(*map(np.concatenate, zip(*each.answers, strict=True))) for each in instances if each.answers]
    seeds = sorted({seed for instance in instances for seed in instance.seeds})
    _warn_of_agents(context, match, games, sides)
    whole = [each for each in asked if len(each.erred) == positions] or asked[:1]
    return Evidence(games, sides, seeds, whole, instances=len(instances))


def _warn_of_agents(context: Context, match: Match, games: Games, sides: list[Side]) -> None:
    agents = match.agents
    for side, agent in zip(sides, agents, strict=True):
        context.warnings += model_warnings(agent)
        if (allowed := agent.settings.seconds) and side.moves:
            context.warnings += _overrun_warnings(side, allowed)
    losers = games.players[games.resigned, (games.results[games.resigned] > 0).astype(np.int64)]
    for loser, count in zip(*np.unique(losers, return_counts=True), strict=True):
        context.warnings.append(f"{agents[loser].label} resigned {count:,} of its games, which count as losses.")


def _fragile_results(context: Context, games: Games) -> Array | None:
    if not context.game.adjudicated or games.resigned.all():
        return None
    if (of_endings := context.judge.fragile(games.endings(context.game))) is None:
        return None
    fragile = np.zeros(len(games.results), np.bool_)
    fragile[~games.resigned] = of_endings
    context.warn_of_fragility(int(fragile.sum()), len(fragile), "results")
    return fragile


def _summed(sides: Sequence[Side]) -> Side:
    """What one agent spent over all instances, with its description from the first instance."""
    spent: dict[str, Any] = {
        key: sum(getattr(side, key) for side in sides)
        for key in ("moves", "evaluations", "cpu_seconds", "awaited_seconds")
    }
    spent |= trained_as([model for side in sides for model in side.models])
    known = [side.errors for side in sides if side.errors is not None]
    met, made = sum(each.critical_positions for each in known), sum(each.errors for each in known)
    return replace(sides[0], **spent, errors=MatchErrors(met, made, made / met if met else None) if known else None)


def _overrun_warnings(side: Side, allowed: float) -> list[str]:
    """An engine may overrun by computing, or by waiting, as for a GPU or a server."""
    cpu, real = side.cpu_seconds / side.moves, side.awaited_seconds / side.moves
    noise = tick_seconds() / side.moves**0.5  # At least two standard errors of a mean of ticks.
    if max(cpu - noise, real - _ANSWERING_SECONDS) <= _OVERRUN * allowed:
        return []
    taken, had = (
        f"{1000 * each:.3g} ms" if each < 0.9995 else format_seconds(each) for each in (max(cpu, real), allowed)
    )
    clock = " in real time" if real > cpu else ""
    return [f"{side.label} took {taken} a move{clock}, where it had {had}."]
