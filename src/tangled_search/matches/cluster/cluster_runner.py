"""Run blocks of games, audits, table classes and trainings on a Dask cluster.

Whatever could spend a costly call stays with the client, and so do the store and the cap on calls. The client judges
every game, though workers run the simulations of `mps` for it.

A worker is sent the game's definition, and the models, tables and schedules that its agents use, which it keeps in its
cache under `shipped/`. It checks that the agent that it makes has the client's settings and weights.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import cache, partial
from typing import Any

from tangled_search.agents.base import Agent
from tangled_search.agents.learned import LearnedAgent
from tangled_search.agents.seat import Histories, consult
from tangled_search.core.arrays import Array
from tangled_search.core.progress import notice, task
from tangled_search.core.storage.cache import is_cached
from tangled_search.core.workers import MAX_WORKERS
from tangled_search.games.referee import Referee
from tangled_search.learning import blocks
from tangled_search.learning.training import Training
from tangled_search.matches.cluster.connection import Connection
from tangled_search.matches.cluster.recipes import (
    Recipe,
    RecipeWriter,
    block_player_from,
    missing_class,
    player_from,
    referee_from,
    trainee_from,
)
from tangled_search.matches.cluster.runner import Runner
from tangled_search.matches.match import Match
from tangled_search.search.decisions import Decisions
from tangled_search.stats.records import Block, PlayedBlock
from tangled_search.tangled.adjudicators.base import Adjudicator
from tangled_search.tangled.adjudicators.classes.by_class import ClassAdjudicator, IsingProblem
from tangled_search.tangled.adjudicators.classes.measurements import SpinMeasurement
from tangled_search.tangled.adjudicators.classes.orbits import OrbitEstimate, Orbits
from tangled_search.tangled.adjudicators.tables.table import whole_table
from tangled_search.tangled.referees.referee import tangled_referee

# Two calls for each of the cluster's threads hide the round trip. The floor leaves room for workers that join later.
_CALLS_PER_THREAD, _MIN_CALLS = 2, 16


class ClusterRunner(Runner):
    def __init__(self, connection: Connection, local_threads: int) -> None:
        cores = connection.thread_count()
        super().__init__(min(max(_CALLS_PER_THREAD * cores, _MIN_CALLS), MAX_WORKERS))
        self.cores = cores
        self._connection = connection
        self._local_threads = local_threads
        self._local = threading.Semaphore(local_threads)
        self._offer = cache(connection.offer)
        self._player = cache(self._write_player)
        self._notice_once = cache(notice)
        self._sharing: set[Adjudicator] = set()

    def close(self) -> None:
        while self._sharing:
            self._sharing.pop().share_out(self._local_threads)
        super().close()

    def share_out(self, referee: Referee) -> None:
        if referee.costly and (adjudicator := tangled_referee(referee).adjudicator) not in self._sharing:
            self._sharing.add(adjudicator)
            adjudicator.share_out(self.threads, self._connection.call)

    def tabulate(self, referee: Referee, *, always: bool = False) -> None:
        self.share_out(referee)
        key = referee.table_key
        if key is not None and not is_cached("tables", key) and (always or referee.instant):
            recipe = RecipeWriter(self._offer).referee(referee)
            local: Any = tangled_referee(referee).adjudicator
            whole_table(_RemoteClasses(local, self._connection, recipe), self.threads)

    def prepare(self, agents: Sequence[Agent[Any]]) -> None:
        for agent in agents:
            self.tabulate(agent.referee)
        super().prepare(agents)

    def train(self, agent: LearnedAgent[Any], threads: int, when: Callable[[], bool]) -> None:
        """One worker runs the whole training. That worker may share this cache, so the client holds no lock."""
        if (recipe := self._trainee(agent)) is None:
            with self._local:
                agent.train()
            return
        with task(f"Training {agent.label} on the cluster"):
            content = self._connection.call(_trained_model, recipe.text, files=recipe.files)
        agent.cached_model.keep(content)
        agent.trained_now = True

    def spread(self, agent: LearnedAgent[Any], training: Training) -> AbstractContextManager[None]:
        if (recipe := self._trainee(agent)) is None:
            return training.spread_over(self._local_threads)
        call = partial(self._connection.call, _self_play, recipe.text, files=recipe.files)
        return training.spread_over(self.threads, call)

    def play(self, match: Match, block: Block, moved: Callable[[int], None]) -> PlayedBlock:
        recipes = {player: self._player(match.agents[player]) for player in block.pairing}
        texts = {player: recipe.text for player, recipe in recipes.items() if recipe is not None}
        if len(texts) < len(recipes):
            with self._local:
                return match.play(block, moved)
        files = [name for recipe in recipes.values() if recipe is not None for name in recipe.files]
        played = self._connection.call(
            _play_out, texts, match.opening_plies, match.seed, match.given_openings, block, files=files
        )
        with self._local:
            return match.judged(*played)

    def consult(self, agent: Agent[Any], states: Array, seeds: Array, histories: Histories | None) -> Decisions:
        if (recipe := self._player(agent)) is None:
            with self._local:
                return consult(agent, states, seeds, histories)
        return self._connection.call(_consult, recipe.text, states, seeds, histories, files=recipe.files)

    def _write_player(self, agent: Agent[Any]) -> Recipe | None:
        return self._recipe(agent, [agent.referee], "plays", RecipeWriter(self._offer).player)

    def _trainee(self, agent: LearnedAgent[Any]) -> Recipe | None:
        referees = [referee for referee in agent.rewards if referee is not None]
        for referee in referees:
            self.tabulate(referee)
        return self._recipe(agent, referees, "trains", RecipeWriter(self._offer).trainee)

    def _recipe(
        self, agent: Agent[Any], referees: list[Referee], verb: str, write: Callable[[Any], Recipe]
    ) -> Recipe | None:
        """The agent's recipe for a worker. Returns None, with a notice, if the work must stay with the client."""
        reason: str | None
        if any(each.costly for each in referees):
            reason = "its adjudicator makes costly calls"
        elif agent.game.definition is None or agent.why_local:
            reason = agent.why_local or "workers cannot make an object that you made yourself"
        else:
            recipe = write(agent)
            answers = self._connection.ask_all(missing_class, recipe.classes) if recipe.classes else ()
            if (reason := next(filter(None, answers), None)) is None:
                return recipe
        self._notice_once(f"{agent.label} {verb} on this machine rather than on the cluster, because {reason}.")
        return None


class _RemoteClasses(ClassAdjudicator):
    """Stands in for the adjudicator `local` while a table is built, and has workers score the classes of boards."""

    def __init__(self, local: ClassAdjudicator, connection: Connection, recipe: Recipe) -> None:
        super().__init__(local.board, local.settings, local.label)
        self.sampled, self.classifier = local.sampled, local.classifier
        self._local, self._connection, self._recipe = local, connection, recipe

    @property
    def identity(self) -> dict[str, Any]:
        return self._local.identity

    @property
    def seconds_per_class(self) -> float:
        return self._local.seconds_per_class

    def measure(self, problems: list[IsingProblem]) -> Iterator[SpinMeasurement]:
        return self._local.measure(problems)

    def estimates(
        self, representatives: Array, owners: list[Array], *, all_pairs: bool = False
    ) -> Iterator[tuple[Orbits, OrbitEstimate]]:
        text, files, _ = self._recipe
        return iter(self._connection.call(_estimates, text, representatives, owners, all_pairs, files=files))


def _play_out(
    recipes: dict[int, str], opening_plies: int, seed: int, given_openings: Array | None, block: Block
) -> tuple[PlayedBlock, Array]:
    agents: Any = {player: player_from(text) for player, text in recipes.items()}
    return Match(Referee(agents[block.pairing[0]].game), agents, opening_plies, seed, given_openings).play_out(block)


def _consult(recipe: str, states: Array, seeds: Array, histories: Histories | None) -> Decisions:
    return consult(player_from(recipe), states, seeds, histories)


def _trained_model(recipe: str) -> bytes:
    agent = trainee_from(recipe)
    agent.train()
    return agent.cached_model.path.read_bytes()


def _self_play(recipe: str, block: blocks.Block) -> blocks.Played:
    return block_player_from(recipe).play(block)


def _estimates(
    recipe: str, representatives: Array, owners: list[Array], all_pairs: bool
) -> list[tuple[Orbits, OrbitEstimate]]:
    referee: Any = referee_from(recipe)
    return list(referee.adjudicator.estimates(representatives, owners, all_pairs=all_pairs))
