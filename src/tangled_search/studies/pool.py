"""A study's pool: the players that are rated together, and who meets whom."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations, product
from pathlib import Path
from typing import Any

import numpy as np

from tangled_search.agents.base import Agent
from tangled_search.agents.choices import Choices
from tangled_search.agents.learned import LearnedAgent, has_training
from tangled_search.agents.registry import AgentLike, distinct_labels, label_of, make_agent
from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError, require_range
from tangled_search.core.storage.documents import blaming_damage
from tangled_search.core.storage.run_folder import RUN_FILE, RunFolder
from tangled_search.matches.block import Openings
from tangled_search.matches.context import Context
from tangled_search.matches.match import Match, checked_openings, checked_plies
from tangled_search.studies.cells import PlannedCell

MAX_PLAYERS = 300


class Pool:
    """The fixed players come first, and then each seed's models, so that seeds can be added.

    The fixed players are `opponents` and the cells that train nothing. A learner enters with the `keep` checkpoints of
    each training or, with none, with its last model.
    """

    def __init__(
        self,
        context: Context,
        cells: Sequence[PlannedCell],
        opponents: Sequence[AgentLike],
        choices: Choices,
        *,
        keep: int,
        games: int,
        opening_plies: int | None,
    ) -> None:
        self.context, self.keep, self.move_seconds = context, keep, choices.move_seconds
        self.seeds, self.learners = len(cells[0].agents), [cell for cell in cells if has_training(cell.agents[0])]
        others = [cell for cell in cells if not has_training(cell.agents[0])]
        require_room(len(self.learners), self.seeds, keep, len(opponents) + len(others))
        labels = distinct_labels([*map(label_of, opponents), *(cell.label for cell in (*others, *self.learners))])
        self.fixed = [
            make_agent(spec, context.judge, replace(choices, label=label))
            for spec, label in zip([*opponents, *(cell.spec for cell in others)], labels, strict=False)
        ]
        self.labels = labels[len(self.fixed) :]  # The learners'.
        self.fixed_cells = range(len(opponents), len(self.fixed))  # Their indices in the pool.
        # int [seeds, learners, checkpoints]: each model's index in the pool.
        shape = self.seeds, len(self.learners), max(keep, 1)
        self.places = len(self.fixed) + np.arange(np.prod(shape)).reshape(shape)
        # [cell][seed]: the player that each cell ends with. A pool with no learner is played for one seed.
        fixed, last = iter(self.fixed_cells), iter(self.places[:, :, -1].T.tolist())
        seeds = self.seeds if self.learners else 1
        self.finalists: list[list[int]] = [
            next(last) if has_training(cell.agents[0]) else [next(fixed)] * seeds for cell in cells
        ]
        self._pairings = pairings_of(len(self.fixed), self.places)
        self._size = checked_openings(context.game, games, len(self._pairings))
        self._openings = Openings(context.seed, checked_plies(context.game, opening_plies))
        # Each learner as it will play here, for what must be known before there are models.
        self.untrained = [self._player(cell, 0) for cell in self.learners]

    @property
    def identity(self) -> dict[str, Any]:
        """What must stay the same when seeds or games are added."""
        return {
            "game": self.context.game.identity,
            "judge": self.context.judge.identity,
            "seed": self.context.seed,
            "move_seconds": self.move_seconds,
            "keep": self.keep,
            "learners": [_learner_identity(agent) for agent in self.untrained],
            "opponents": [agent.identity for agent in self.fixed],
            "opening_plies": self._openings.plies,
        }

    def require_held_seeds(self, folder: RunFolder) -> None:
        """Refuse a folder whose pool has more seeds than this one."""
        with blaming_damage(folder.path / RUN_FILE):
            if (held := (folder.stored or {}).get("seeds", 0)) > self.seeds:
                raise InputError(
                    f"{folder.path} already holds {held:,} seeds. Nothing was changed; ask for at least that many."
                )

    def untrained_match(self) -> Match:
        """A match that costs what the real one will."""
        return self._match([self.untrained[learner] for _, learner, _ in np.ndindex(self.places.shape)])

    def match(self, folders: Mapping[Agent[Any], Path]) -> Match:
        """The match of the trained learners. `folders` hold the trainings that have kept checkpoints."""
        players = []
        for seed, learner, step in np.ndindex(self.places.shape):
            trainee, label = self.learners[learner].agents[seed], self.labels[learner]
            assert trainee.model_source is not None
            model = trainee.model_source.path
            if self.keep:
                model, label = f"{folders[trainee]}@{step + 1}", f"{label} @{step + 1}"
            label += f", seed {self.context.seed + seed}"
            players.append(self._player(self.learners[learner], seed, model=Path(model), label=label))
        return self._match(players)

    def _player(self, cell: PlannedCell, seed: int, **chosen: Any) -> Agent[Any]:
        choices = replace(cell.agents[seed].choices, move_seconds=self.move_seconds, **chosen)
        return make_agent(cell.spec, self.context.judge, choices)

    def _match(self, players: list[Agent[Any]]) -> Match:
        return Match(self.context.judge, [*self.fixed, *players], self._openings, self._size, self._pairings)


def require_room(learners: int, seeds: int, keep: int, fixed: int) -> None:
    require_range("learners × seeds × keep + opponents", learners * seeds * max(keep, 1) + fixed, 2, MAX_PLAYERS)


def pairings_of(fixed: int, places: Array) -> list[tuple[int, int]]:
    """A model meets each fixed player, its training's next checkpoint, and its rivals of the same step and seed."""
    pairs = [*combinations(range(fixed), 2), *product(range(fixed), places.ravel().tolist())]
    pairs += zip(places[..., :-1].ravel().tolist(), places[..., 1:].ravel().tolist(), strict=True)
    for steps in places.transpose(0, 2, 1).tolist():
        pairs += [pair for rivals in steps for pair in combinations(rivals, 2)]
    return pairs


def _learner_identity(agent: Agent[Any]) -> dict[str, Any]:
    assert isinstance(agent, LearnedAgent)
    parent = agent.choices.parent
    return agent.identity | {"rewards": agent.rewards.identity, **({} if parent is None else parent.as_parent)}
