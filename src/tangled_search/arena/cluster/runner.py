"""Where a command's work runs: on this machine's threads, or on a cluster."""

from collections.abc import Callable, Sequence
from copy import copy
from typing import Any, Self

from tangled_search.agents.base import Agent, consult
from tangled_search.agents.learned import LearnedAgent
from tangled_search.arena.blocks import Match
from tangled_search.arena.stats.records import Block, PlayedBlock
from tangled_search.core.arrays import Array
from tangled_search.core.seeds import fingerprint
from tangled_search.core.workers import run_blocks
from tangled_search.games.base import Referee
from tangled_search.search.decisions import Decisions


class Runner:
    """Runs everything in the calling thread. `threads` is how many such calls are worth making at once."""

    def __init__(self, threads: int) -> None:
        self.threads = threads

    def with_threads(self, threads: int) -> Self:
        runner = copy(self)
        runner.threads = threads
        return runner

    def tabulate(self, referee: Referee, *, always: bool = False) -> None:
        """A chance to build the referee's table elsewhere. Here it is built when it is first needed."""

    def prepare(self, agents: Sequence[Agent[Any]]) -> None:
        """Train or load them side by side."""
        self._each_training(lambda agent: agent.prepare(), agents)
        list(run_blocks(lambda agent: agent.prepare(), agents, self.threads))

    def play(self, match: Match, block: Block, moved: Callable[[int], None]) -> PlayedBlock:
        return match.play(block, moved)

    def consult(self, agent: Agent[Any], states: Array, seeds: Array) -> Decisions:
        return consult(agent, states, seeds)

    def _each_training(self, train: Callable[[LearnedAgent[Any]], None], agents: Sequence[Agent[Any]]) -> None:
        """Once for each distinct training, so that no thread is taken up with waiting for another's."""
        learners: dict[str, LearnedAgent[Any]] = {}
        for agent in agents:
            if isinstance(agent, LearnedAgent) and agent.settings.model is None:
                learners.setdefault(fingerprint(agent.training_identity), agent)
        list(run_blocks(train, learners.values(), self.threads))
