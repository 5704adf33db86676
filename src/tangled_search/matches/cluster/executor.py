"""Run calls on the workers of a Dask cluster.

Whatever could spend a costly call stays with the client, and so do the store and the cap on calls. The client judges
every game, though workers may run a referee's slow simulations for it.
"""

import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import cache, lru_cache
from typing import Any

from tangled_search.agents.base import Agent
from tangled_search.agents.learned import has_training, parent_agent
from tangled_search.core.progress import notice
from tangled_search.core.remote import Remote, Result
from tangled_search.core.workers import MAX_WORKERS, charge
from tangled_search.games.referee import Referee
from tangled_search.matches.cluster.connection import connect
from tangled_search.matches.cluster.recipes import Recipe, call_on_copies, missing_class, write_recipe
from tangled_search.matches.executor import Executor, Subject

# Two calls for each of the cluster's threads hide the round trip. The floor leaves room for workers that join later.
_CALLS_PER_THREAD, _MIN_CALLS = 2, 16
_RECIPES_KEPT = 256  # Each keeps its agent in memory, and a tuning makes thousands.


class ClusterExecutor(Executor):
    def __init__(self, address: str, workers: int) -> None:
        super().__init__(workers)
        with ExitStack() as stack:
            self._connection = stack.enter_context(connect(address))
            self.cores = self._connection.thread_count()
            self._held = stack.pop_all()
        self.threads = min(max(_CALLS_PER_THREAD * self.cores, _MIN_CALLS), MAX_WORKERS)
        self._local_turns = threading.Semaphore(workers)
        self._offer, self._notice_once = cache(self._connection.offer), cache(notice)
        self._recipes = lru_cache(_RECIPES_KEPT)(self._write_recipe)

    def __exit__(self, *error: object) -> None:
        with self._held:
            self.close()

    def call(
        self, function: Callable[..., Result], subjects: Sequence[Subject], *arguments: Any, **only_here: Any
    ) -> Result:
        recipes = [recipe for recipe in map(self._recipe, subjects) if recipe is not None]
        if len(recipes) < len(subjects):
            with self.here():
                return super().call(function, subjects, *arguments, **only_here)
        texts, files = [recipe.text for recipe in recipes], [name for recipe in recipes for name in recipe.files]
        result, seconds = self._connection.call(call_on_copies, function, texts, arguments, files=files)
        charge(seconds)  # The caller's clock reads as if the work had been done here.
        return result

    def is_remote(self, subject: Subject) -> bool:
        return self._recipe(subject) is not None

    def here(self) -> AbstractContextManager[Any]:
        return self._local_turns

    def remote_for(self, referee: Referee) -> Remote:
        self._held.enter_context(referee.simulating_on(self))
        return self

    def _recipe(self, subject: Subject) -> Recipe | None:
        trains = isinstance(subject, Agent) and has_training(subject) and subject.model_source is None
        return self._recipes(subject, trains)

    def _write_recipe(self, subject: Subject, trains: bool) -> Recipe | None:
        """Returns None, with a notice, if the work must stay with the client."""
        if not isinstance(subject, Agent):
            return write_recipe(subject, self._offer) if subject.spending is None else None
        if (reason := _why_local(subject, trains)) is None:
            recipe = write_recipe(subject, self._offer)
            answers = self._connection.ask_all(missing_class, recipe.classes) if recipe.classes else ()
            if (reason := next(filter(None, answers), None)) is None:
                return recipe
        verb = "trains" if trains else "plays"
        self._notice_once(f"{subject.label} {verb} on this machine rather than on the cluster, because {reason}.")
        return None


def _why_local(agent: Any, trains: bool) -> str | None:
    if agent.rewards.spends if trains else agent.referee.spending is not None:
        return "its adjudicator makes costly calls"
    if trains and parent_agent(agent) is not None:
        return "it starts from another model"
    if agent.game.definition is None:
        return agent.why_local or "workers cannot make an object that you made yourself"
    return agent.why_local
