"""Where a command's work runs. This one uses this machine's threads, and `ClusterExecutor` a cluster's workers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from copy import copy
from functools import partial
from pkgutil import resolve_name
from typing import Any, Self, TypeAlias

from tangled_search.agents.base import Agent, prepare
from tangled_search.agents.learned import LearnedAgent, has_training, parent_agent
from tangled_search.core.progress import task
from tangled_search.core.remote import Remote, Result
from tangled_search.core.seeds import fingerprint
from tangled_search.core.workers import run_blocks
from tangled_search.games.referee import Referee
from tangled_search.learning.blocks import SelfPlayBlock, SelfPlayed
from tangled_search.learning.training import Training
from tangled_search.matches.run_models import RunModels, needs_training

Subject: TypeAlias = Agent[Any] | Referee


class Executor:
    """All work that can be shared out is a pure function of some agents or referees and of one block, run by `call`."""

    def __init__(self, workers: int) -> None:
        self.threads = workers  # How many calls are worth making at once.
        self.cores = self.local_threads = workers
        self._prepared: set[Agent[Any]] = set()

    def call(
        self, function: Callable[..., Result], subjects: Sequence[Subject], *arguments: Any, **only_here: Any
    ) -> Result:
        """`function(*subjects, *arguments)`. It also gets `only_here`, such as a callback, unless it runs elsewhere."""
        return function(*subjects, *arguments, **only_here)

    def is_remote(self, subject: Subject) -> bool:
        """Whether calls on `subject` run on another machine."""
        return False

    def here(self) -> AbstractContextManager[Any]:
        """The context for work that stays on this machine, of which a cluster's many calls could start too much."""
        return nullcontext()

    def remote_for(self, referee: Referee) -> Remote | None:
        """The cluster, if there is one. The referee sends it any slow simulations from now on."""
        return None

    def with_threads(self, threads: int) -> Self:
        executor = copy(self)
        executor.threads = threads
        return executor

    def close(self) -> None:
        """Stop the processes of the agents that this executor has prepared."""
        while self._prepared:
            self._prepared.pop().close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    # The stages that come before any game.

    def tabulate(self, referees: Iterable[Referee], *, always: bool = False) -> None:
        """Score every finished position where that is worth it, or where the command will `always` need them all."""
        for referee in dict.fromkeys(referees):
            referee.tabulate(self.remote_for(referee), always=always)

    def train(self, agents: Iterable[Agent[Any]], models: RunModels | None = None) -> None:
        """Give each learner its model: the run's own copy, or the cache's, or one that is trained now."""
        learners = [agent for agent in agents if has_training(agent) and agent.model_source is None]
        untrained: dict[str, LearnedAgent[Any]] = {}  # One for each distinct training, so that no thread waits idle.
        parents = []
        for agent in learners:
            if is_untrained := needs_training(agent, models):
                untrained.setdefault(fingerprint(agent.training_identity), agent)
            if (parent := parent_agent(agent)) and (is_untrained or not needs_training(parent, models)):
                parents.append(parent)
        if parents:
            self.train(dict.fromkeys(parents), models)
        self._train_side_by_side(list(untrained.values()), models)
        for agent in learners:
            if agent.model_source is None and models is not None and (path := models.trained(agent)):
                agent.load(path, "file")
        self.prepare(learners)

    def prepare(self, agents: Sequence[Agent[Any]]) -> None:
        """Load the given models, start the engines and solve what must be solved."""
        self._prepared.update(agents)
        list(run_blocks(prepare, agents, self.threads))

    def make_ready(self, agents: Sequence[Agent[Any]], models: RunModels | None = None) -> None:
        """The three stages above, in their order."""
        self.tabulate(agent.referee for agent in agents)
        self.train(agents, models)
        self.prepare(agents)

    def spread(self, agent: LearnedAgent[Any], training: Training) -> AbstractContextManager[None]:
        """A context in which the training's self-play is spread over the threads or the workers."""
        if self.is_remote(agent):
            play = partial(self.call, _self_play, [agent])
            return training.spread_over(self.threads, play, learning_threads=self.local_threads)
        return training.spread_over(min(self.threads, self.local_threads))

    def _train_side_by_side(self, agents: list[LearnedAgent[Any]], models: RunModels | None) -> None:
        """Each training has its share of the threads, or two once enough of the others have ended."""
        self.tabulate(referee for agent in agents for referee in agent.rewards if referee is not None)
        unfinished, cores = list(agents), min(self.threads, self.local_threads)
        threads = min(max(cores // max(len(agents), 1), 2), cores)

        @contextmanager
        def open_training(agent: LearnedAgent[Any]) -> Iterator[Training]:
            training = agent.training()
            training.spending_folder = None if models is None else models.spending_of(agent)
            with training.spread_over(threads, when=lambda: 2 * len(unfinished) <= cores):
                yield training

        def train(agent: LearnedAgent[Any]) -> None:
            cached, is_new = agent.cached_model, True
            label = f"{agent.label}, seed {agent.settings.train.seed}"
            if self.is_remote(agent):  # That worker may share this cache, so the client holds no lock.
                with task(f"Training {label} on the cluster"):
                    cached.keep(self.call(_trained_model, [agent]))
            else:
                with self.here():
                    is_new = cached.train(partial(open_training, agent), label)
            agent.load(cached.path, "trained" if is_new else "cache")
            unfinished.remove(agent)

        list(run_blocks(train, agents, self.threads))


def open_executor(cluster: str | None, workers: int) -> Executor:
    """An executor on the Dask scheduler at the address `cluster`, or with None on this machine's threads."""
    if cluster is None:
        return Executor(workers)
    return resolve_name("tangled_search.matches.cluster.executor:ClusterExecutor")(cluster, workers)


def _trained_model(agent: LearnedAgent[Any]) -> bytes:
    agent.cached_model.train(lambda: nullcontext(agent.training()), agent.label)
    return agent.cached_model.path.read_bytes()


def _self_play(agent: LearnedAgent[Any], block: SelfPlayBlock) -> SelfPlayed:
    return agent.block_player.play(block)
