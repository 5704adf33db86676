"""The agents of a duel or a tournament: how often each learner is trained, and what the command decides for each."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt

from tangled_search.agents.base import Agent, prepare
from tangled_search.agents.choices import Choices
from tangled_search.agents.learned import has_training
from tangled_search.agents.registry import AgentLike, labels_of, make_agent
from tangled_search.core.defaults import MATCH_SEEDS
from tangled_search.core.progress import notice
from tangled_search.core.storage.documents import blaming_damage, read_record
from tangled_search.core.storage.files import user_path
from tangled_search.core.storage.run_folder import RUN_FILE
from tangled_search.games.referee import Referee
from tangled_search.matches.allowances import Spenders
from tangled_search.matches.context import Context, PathLike
from tangled_search.matches.match import Match
from tangled_search.matches.run import choices_of_run
from tangled_search.matches.run_log import instance_folder
from tangled_search.studies.cells import MAX_SEEDS

SeedCount = Annotated[int, Field(ge=1, le=MAX_SEEDS)]


class Terms(BaseModel, frozen=True):
    """The keys that the command decides for one agent, where its spec leaves them out. A run records them."""

    budget: PositiveInt | None = None
    games: PositiveInt | None = None  # Of each training.
    seed: NonNegativeInt | None = None  # Of the first training.


class _Record(BaseModel):
    seeds: SeedCount
    terms: list[Terms]


@dataclass(frozen=True)
class Entrant:
    """One agent of a match. Other terms make another Entrant, with agents of its own."""

    spec: AgentLike
    judge: Referee
    choices: Choices
    terms: Terms
    _agents: dict[int, Agent[Any]] = field(default_factory=dict, init=False)

    @property
    def agent(self) -> Agent[Any]:
        return self.from_seed(0)

    def from_seed(self, step: int) -> Agent[Any]:
        """The agent whose training has the seed that comes `step` after the first."""
        if step not in self._agents:
            train = self.terms.model_dump(include={"games", "seed"}, exclude_none=True)
            choices = replace(self.choices, budget=self.terms.budget, train=train, seed_step=step)
            self._agents[step] = make_agent(self.spec, self.judge, choices)
        return self._agents[step]

    def on_terms(self, terms: Terms, judge: Referee) -> "Entrant":
        return self if terms == self.terms and judge is self.judge else replace(self, terms=terms, judge=judge)

    def with_games(self, games: int) -> "Entrant":
        return self.on_terms(self.terms.model_copy(update={"games": games}), self.judge)

    def with_budget(self, budget: int, seeds: int = 1) -> "Entrant":
        """Its agents from the first `seeds` are prepared, with the models that this one's have."""
        entrant = self.on_terms(self.terms.model_copy(update={"budget": budget}), self.judge)
        for step in range(seeds if has_training(self.agent) else 1):
            if has_training(agent := entrant.from_seed(step)) and (model := self.from_seed(step).model_source):
                agent.load(Path(model.path), model.origin)
            prepare(agent)
        return entrant


@dataclass(frozen=True)
class Lineup:
    entrants: Sequence[Entrant]
    equal_time: bool  # Whether the limits that are open are to be set by timing.
    seeds: int = 1
    held: int = 0  # The limits of so many entrants, from the first, are final.

    @property
    def agents(self) -> list[Agent[Any]]:
        return [entrant.agent for entrant in self.entrants]

    @property
    def learners(self) -> dict[int, Entrant]:
        """The entrants that are trained, by their places."""
        return {place: each for place, each in enumerate(self.entrants) if has_training(each.agent)}

    @property
    def terms(self) -> list[dict[str, int]]:
        """For the run's record."""
        return [each.terms.model_dump(exclude_none=True) for each in self.entrants]

    def changed(self, entrants: Mapping[int, Entrant]) -> "Lineup":
        return replace(self, entrants=[entrants.get(place, each) for place, each in enumerate(self.entrants)])

    def enter(self, match: Match) -> Match:
        """`match`, between these agents from all their seeds."""
        later = {place: list(map(each.from_seed, range(1, self.seeds))) for place, each in self.learners.items()}
        return replace(match, agents=self.agents, later_seeds=later if self.seeds > 1 else {})

    def in_run(self, context: Context, folder: Path) -> "Lineup":
        """For the game and the seed of `context`, and on the terms that `folder` has recorded, if it has any."""
        record, entrants = _read_record(folder), []
        recorded = [] if record is None else record.terms
        for place, entrant in enumerate(self.entrants):
            terms = entrant.terms.model_copy(update={"seed": context.seed})
            if place < len(recorded):
                terms = recorded[place] if self.equal_time else Terms(seed=recorded[place].seed)
            entrants.append(entrant.on_terms(terms, context.judge))
        return replace(self, entrants=entrants, held=max(self.held, len(recorded)))


def line_up(
    context: Context,
    specs: Sequence[AgentLike],
    out: PathLike | None,
    *,
    seeds: int | None,
    equal_time: bool,
    games: int | None,
    instances: int | None,
) -> Lineup:
    """The agents, on the terms that `out` holds. Where seeds draw on one cap, `context` gets a judge that shares it."""
    choices = choices_of_run(out)
    entrants = [
        Entrant(spec, context.judge, replace(choices, label=label), Terms(seed=context.seed))
        for spec, label in zip(specs, labels_of(specs), strict=True)
    ]
    lineup = Lineup(entrants, equal_time)
    if out is not None:
        folder = first_part(user_path(out), instances)
        lineup = lineup.in_run(context, folder)
        if seeds is None and (record := _read_record(folder)) is not None:
            seeds = record.seeds
    if not lineup.learners:
        return lineup
    is_costly = any(has_training(agent) and agent.rewards.costly for agent in lineup.agents)
    if seeds is None:  # More costly trainings must be asked for. Each instance has trainings of its own.
        seeds = 1 if is_costly else math.ceil(MATCH_SEEDS / (instances or 1))
        if games is not None:
            seeds = max(min(seeds, math.ceil(games / 2 / (instances or 1))), 1)
    if is_costly and seeds > 1:
        trainees = [each.from_seed(step) for each in lineup.learners.values() for step in range(seeds)]
        shares, notes = Spenders(trainees, []).shares(with_games=False)
        for note in notes:
            notice(note)
        context.judge = context.judge.with_shares(shares)
        lineup = replace(lineup, entrants=[replace(each, judge=context.judge) for each in lineup.entrants])
    return replace(lineup, seeds=seeds)


def first_part(folder: Path, instances: int | None) -> Path:
    """Where the run in `folder` records the terms that hold for all its games."""
    return folder if instances is None else instance_folder(folder, 0)


def _read_record(folder: Path) -> _Record | None:
    """None unless the folder holds a match. What else it may hold is for `RunFolder` to refuse."""
    try:
        run = read_record(folder / RUN_FILE)
        seeds, count = run["identity"].get("seeds", 1), len(run["agents"])
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return None
    with blaming_damage(folder / RUN_FILE):  # With no terms, nothing was decided for its agents.
        return _Record(seeds=seeds, terms=run.get("terms", [{}] * count))
