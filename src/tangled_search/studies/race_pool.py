"""The players of a race: its trainings, the checkpoints that they keep, and the fixed opponents."""

from collections.abc import Sequence
from itertools import combinations, product
from pathlib import Path
from typing import Any

import numpy as np

from tangled_search.agents.base import Agent, AgentSettings
from tangled_search.agents.learned import LearnedAgent
from tangled_search.agents.registry import AgentLike, Resolver, distinct_labels, make_agents
from tangled_search.core.errors import InputError, require_range
from tangled_search.core.progress import notice
from tangled_search.core.seeds import MAX_SEED
from tangled_search.core.storage.documents import blaming_damage
from tangled_search.core.storage.run_folder import RUN_FILE, RunFolder, open_run_folder
from tangled_search.core.workers import run_blocks
from tangled_search.learning.driver import Driver, require_checkpoint
from tangled_search.matches.allowances import Spenders
from tangled_search.matches.cluster.runner import Runner
from tangled_search.matches.context import Context
from tangled_search.studies import train

TRAININGS_FOLDER = "trainings"
MAX_PLAYERS = 300


class RacePool:
    """The opponents come first in the pool, and then each seed's checkpoints, so that seeds can be added."""

    def __init__(
        self,
        context: Context,
        learners: Sequence[AgentLike],
        opponents: Sequence[AgentLike],
        cpu_seconds: float,
        move_seconds: float,
        seeds: int,
        keep: int,
        resolve: Resolver,
    ) -> None:
        self.context, self.cpu_seconds, self.move_seconds = context, cpu_seconds, move_seconds
        self.seeds, self.keep = seeds, keep
        require_range("The number of learners", len(learners), 1, MAX_PLAYERS)
        require_range(
            "learners × seeds × keep + opponents", len(learners) * seeds * keep + len(opponents), 2, MAX_PLAYERS
        )
        require_range("seed + seeds", context.seed + seeds, 1, MAX_SEED)

        def make_players() -> None:
            self.opponents = make_agents(opponents, context.judge, lambda settings: self._timed(resolve(settings)))
            self.trainees = {
                (seed, number): self._trainee(spec, seed)
                for seed in range(context.seed, context.seed + seeds)
                for number, spec in enumerate(learners)
            }

        make_players()
        # Each cap on costly calls is divided among the trainings. The games may use what the trainings leave.
        shares, notes = self.spenders().shares(with_games=False)
        if shares:
            context.judge = context.judge.with_shares(shares)
            make_players()
        for line in notes:
            notice(line)
        self.first = list(self.trainees.values())[: len(learners)]
        self.labels = distinct_labels([agent.label for agent in [*self.opponents, *self.first]])[len(opponents) :]
        # int [seeds, learners, checkpoints]: each checkpoint's index in the pool.
        self.places = len(opponents) + np.arange(seeds * len(learners) * keep).reshape(seeds, -1, keep)

    def _timed(self, settings: AgentSettings) -> AgentSettings:
        return settings.at_move_time(self.move_seconds)

    def _trainee(self, spec: AgentLike, seed: int) -> LearnedAgent[Any]:
        trainee, given = train.make_trainee(spec, self.context, {}, None, self._timed)
        for key in sorted(given & {"games", "cpu_seconds", "seed"}):
            raise InputError(
                f"A race sets every training's length and seed, so leave train.{key} out of {trainee.spec!r}."
            )
        trainee.change_training(cpu_seconds=self.cpu_seconds, seed=seed)
        return trainee

    def spenders(self) -> Spenders:
        agents = [*self.opponents, *self.trainees.values()]
        return Spenders(agents, [self.context.judge, *(agent.referee for agent in agents)])

    @property
    def pairings(self) -> list[tuple[int, int]]:
        """A checkpoint meets each opponent, its training's next checkpoint, and rivals of its step and seed."""
        opponents = range(len(self.opponents))
        pairs = [*combinations(opponents, 2), *product(opponents, self.places.ravel().tolist())]
        pairs += zip(self.places[..., :-1].ravel().tolist(), self.places[..., 1:].ravel().tolist(), strict=True)
        rivals = self.places.transpose(0, 2, 1).reshape(-1, len(self.labels)).tolist()
        return pairs + [pair for group in rivals for pair in combinations(group, 2)]

    @property
    def identity(self) -> dict[str, Any]:
        context = self.context
        return {
            "game": context.game.identity,
            "judge": context.judge.identity,
            "seed": context.seed,
            "cpu_seconds": self.cpu_seconds,
            "move_seconds": self.move_seconds,
            "keep": self.keep,
            "learners": [trainee.identity | {"rewards": trainee.rewards.identity} for trainee in self.first],
            "opponents": [agent.identity for agent in self.opponents],
        }

    def require_same(self, folder: RunFolder, identity: dict[str, Any]) -> None:
        folder.require(identity)
        with blaming_damage(folder.path / RUN_FILE):
            if (held := (folder.stored or {}).get("seeds", 0)) > self.seeds:
                raise InputError(
                    f"{folder.path} already holds {held:,} seeds. Nothing was changed; ask for at least that many."
                )

    def train(self, runner: Runner, path: Path) -> None:
        """Run the trainings side by side. Each gets as many threads, since using more threads costs CPU time."""
        for agent in self.trainees.values():
            runner.tabulate(agent.referee)
        at_once = min(self.context.workers, len(self.trainees))
        inner = runner.with_threads(max(runner.threads // at_once, 1))

        def run(key: tuple[int, int]) -> None:
            trainee = self.trainees[key]
            with open_run_folder(training_folder(path, *key), "train", train.FORMAT) as folder:
                require_checkpoint(folder.path)
                folder.claim(train.run_identity(trainee, None), train.run_description(self.context, trainee))
                with inner.spread(trainee, training := trainee.training()):
                    Driver(folder.path, training, keep=self.keep).go(f"{self.labels[key[1]]}, seed {key[0]}")

        list(run_blocks(run, self.trainees, at_once))

    def checkpoints(self, path: Path) -> list[Agent[Any]]:
        players: list[Agent[Any]] = []
        for ((seed, learner), trainee), number in product(self.trainees.items(), range(1, self.keep + 1)):
            model = Path(f"{training_folder(path, seed, learner)}@{number}")
            players.append(trainee.with_model(model, self.context.judge))
            players[-1].label = f"{self.labels[learner]} @{number}, seed {seed}"
        return players


def training_folder(path: Path, seed: int, learner: int) -> Path:
    return path / TRAININGS_FOLDER / f"learner-{learner + 1}-seed-{seed}"
