"""Run a command's work on this machine's threads. `ClusterRunner` overrides the methods to use a cluster."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from copy import copy
from typing import Any, Self

from tangled_search.agents.base import Agent, prepare
from tangled_search.agents.learned import LearnedAgent
from tangled_search.agents.seat import Histories, consult
from tangled_search.core.arrays import Array
from tangled_search.core.seeds import fingerprint
from tangled_search.core.workers import run_blocks
from tangled_search.games.referee import Referee
from tangled_search.learning.training import Training
from tangled_search.matches.match import Match
from tangled_search.search.decisions import Decisions
from tangled_search.stats.records import Block, PlayedBlock


class Runner:
    """Runs everything in the calling thread. `threads` is how many such calls are worth making at once."""

    def __init__(self, threads: int) -> None:
        self.threads = self.cores = threads
        self._prepared: set[Agent[Any]] = set()

    def close(self) -> None:
        """Stop the processes of the agents that this runner has prepared."""
        while self._prepared:
            self._prepared.pop().close()

    def with_threads(self, threads: int) -> Self:
        runner = copy(self)
        runner.threads = threads
        return runner

    def tabulate(self, referee: Referee, *, always: bool = False) -> None:
        """Build the referee's table on a cluster. On one machine, the table is built when it is first needed."""

    def share_out(self, referee: Referee) -> None:
        """Send the referee's slow simulations to a cluster. On one machine, they run on the referee's own threads."""

    def prepare(self, agents: Sequence[Agent[Any]]) -> None:
        """Train or load the agents in parallel."""
        self._prepared.update(agents)
        learners: dict[str, LearnedAgent[Any]] = {}  # One for each distinct training, so that no thread waits idle.
        for agent in agents:
            if isinstance(agent, LearnedAgent) and agent.needs_training:
                learners.setdefault(fingerprint(agent.training_identity), agent)
        # Each training has its share of the threads, or two once enough of the others have ended.
        unfinished, threads = list(learners), min(max(self.threads // max(len(learners), 1), 2), self.threads)

        def train(key: str) -> None:
            self.train(learners[key], threads, lambda: 2 * len(unfinished) <= self.threads)
            unfinished.remove(key)

        list(run_blocks(train, learners, self.threads))
        list(run_blocks(prepare, agents, self.threads))

    def train(self, agent: LearnedAgent[Any], threads: int, when: Callable[[], bool]) -> None:
        """Train the agent into the cache. Self-play uses `threads` threads once `when()` says that they are free."""
        agent.train(lambda training: training.spread_over(threads, when=when))

    def spread(self, agent: LearnedAgent[Any], training: Training) -> AbstractContextManager[None]:
        """A context in which the training's self-play is spread over this runner's threads."""
        return training.spread_over(self.threads)

    def play(self, match: Match, block: Block, moved: Callable[[int], None]) -> PlayedBlock:
        return match.play(block, moved)

    def consult(self, agent: Agent[Any], states: Array, seeds: Array, histories: Histories | None) -> Decisions:
        return consult(agent, states, seeds, histories)
