"""Turn an experiment's file into its cells and measurements, checking everything before any work starts."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

from pydantic import Field, StrictInt

from tangled_search.agents.base import Agent
from tangled_search.agents.learned import LearnedAgent
from tangled_search.agents.registry import Resolver, as_given, make_agent, parse_agent
from tangled_search.core.defaults import AUDIT_POSITIONS, MATCH_GAMES
from tangled_search.core.errors import InputError, require_range, unknown
from tangled_search.core.own_identity import in_older_form
from tangled_search.core.seeds import MAX_SEED, fingerprint
from tangled_search.core.specs import Settings, Spec, format_spec, merge_options
from tangled_search.core.units import format_bytes
from tangled_search.games.referee import Referee
from tangled_search.games.registry import parse_game
from tangled_search.matches.allowances import Spenders, has_training
from tangled_search.matches.context import Context
from tangled_search.results.tabular import dotted_items
from tangled_search.solving.solvers import solution_for
from tangled_search.studies.contest import checked_openings, checked_plies, record_bytes
from tangled_search.studies.exact.audit import MAX_POSITIONS
from tangled_search.studies.pretraining import REWARD_KEYS, Pretraining, start_from
from tangled_search.studies.study_file import StudyFile, StudySettings
from tangled_search.tangled.adjudicators.registry import ADJUDICATORS

MAX_MEASUREMENTS = 5000
MAX_SEEDS = 100
MAX_EXPERIMENT_BYTES = 20_000_000_000
_PARTS = ("agent", "game", "judge")
_CONTROL = "control"


class MatchSettings(Settings):
    opponents: list[Any] = Field(default_factory=list)
    games: StrictInt = MATCH_GAMES
    opening_plies: StrictInt | None = None


class AuditSettings(Settings):
    positions: StrictInt = Field(AUDIT_POSITIONS, ge=1, le=MAX_POSITIONS)


class ComparisonSettings(Settings):
    first: str
    second: str
    published: str | None = None


class ExperimentSettings(StudySettings):
    agent: Any = None
    seeds: StrictInt = Field(3, ge=1, le=MAX_SEEDS)
    train_scale: float = Field(1.0, gt=0, le=1e6)
    """Multiplies every learner's training games or CPU time, so that methods which took equal time still do."""
    max_calls: StrictInt | None = Field(None, ge=0)
    """Refuse to start unless the adjudicators' own limits keep all their calls together within this."""
    pretrain: Pretraining | None = None
    grid: dict[str, Any] = Field(default_factory=dict)
    match: MatchSettings = MatchSettings()
    audit: AuditSettings = AuditSettings()
    compare: list[dict[str, Any]] = Field(default_factory=list)


@dataclass(frozen=True)
class PlannedCell:
    """One combination of the grid's values."""

    label: str
    settings: dict[str, Any]  # Its value on each axis of the grid.
    context: Context
    agents: list[Agent[Any]]  # One for each seed.
    opponents: list[list[Agent[Any]]]  # [opponent][seed]


@dataclass(frozen=True)
class Measurement:
    """One seed's audit of one agent, or match between two."""

    context: Context
    agents: tuple[Agent[Any], ...]
    size: int  # Positions, or openings.
    opening_plies: int = 0

    @property
    def costly(self) -> bool:
        return self.context.judge.costly or any(agent.referee.costly for agent in self.agents)

    @cached_property
    def key(self) -> str:
        """A hash that names the measurement's files. It must first be read before the agents are trained.

        A match can be extended, so its number of games is left out.
        """
        return fingerprint(self._identity)

    def keep_name_among(self, names: Collection[str]) -> None:
        """Take the key that versions up to 0.2.0 gave this measurement of a user's code, if a folder holds that key."""
        if (released := fingerprint(in_older_form(self._identity))) in names:
            vars(self)["key"] = released

    @cached_property
    def _identity(self) -> list[Any]:
        agents = [
            [agent.identity, agent.training_identity if isinstance(agent, LearnedAgent) else None]
            for agent in self.agents
        ]
        extent = self.size if len(self.agents) == 1 else self.opening_plies
        game = self.context.game
        return [{**game.identity, **game.own_code}, self.context.judge.identity, self.context.seed, agents, extent]


class Plan:
    """An experiment's cells and comparisons, with an agent for each seed. Making a Plan trains and plays nothing."""

    def __init__(
        self,
        file: StudyFile,
        workers: int | None,
        resolve: Resolver = as_given,
        shares: Mapping[Referee, int] | None = None,
    ) -> None:
        self._file = file
        self._resolve = resolve
        self._workers = workers
        self.shares = shares or {}
        self._contexts: dict[str, Context] = {}
        self.settings = settings = Spec("experiment", file.table, str(file.path)).settings(ExperimentSettings)
        self.audited = "audit" in file.table
        self._seed_spenders = [object() for _ in range(settings.seeds)]  # Each seed's games have their own allowances.
        with file.at("seed"):
            require_range("seed + seeds", settings.seed + settings.seeds, 1, MAX_SEED)
        self._axes = self._read_axes()
        self._limit_measurements(math.prod(map(len, self._axes.values())), len(settings.compare))
        self.cells = [self._cell(dict(zip(self._axes, row, strict=True))) for row in product(*self._axes.values())]
        controlled = [] if settings.pretrain is None else self._add_controls(settings.pretrain)
        if not (self.audited or settings.match.opponents or settings.compare or controlled):
            raise InputError(f"{file.path} measures nothing. Give match.opponents, [audit] or [[compare]].")
        by_label = {cell.label: cell for cell in self.cells}
        if len(by_label) < len(self.cells):
            raise InputError(f"{file.path}, grid: Two cells have the same label. Remove the repeated value.")
        self.comparisons = [self._comparison(index, by_label) for index in range(len(settings.compare))]
        asked = {(first.label, second.label) for first, second, _ in self.comparisons}
        self.comparisons += [
            (cell, control, ComparisonSettings(first=cell.label, second=control.label))
            for cell, control in controlled
            if (cell.label, control.label) not in asked
        ]
        self._limit_measurements(len(self.cells), len(self.comparisons))  # With the controls.
        self._limit_memory()
        self.agents = [agent for cell in self.cells for group in (cell.agents, *cell.opponents) for agent in group]
        self.fine_tuned = [agent for agent in self.agents if isinstance(agent, LearnedAgent) and agent.parent]

    def spenders(self) -> Spenders:
        judges = [self._seeded(cell.context, index).judge for cell in self.cells for index in range(len(cell.agents))]
        return Spenders(self.agents, [*judges, *(agent.referee for agent in self.agents)])

    def check_caps(self) -> list[str]:
        """Refuse limits on costly calls that cannot hold together. Returns warnings."""
        spenders = self.spenders()
        warnings = spenders.check()
        if self.settings.max_calls is not None:
            with self._file.at("max_calls"):
                spenders.require_within(self.settings.max_calls)
        return warnings

    def audits(self, cell: PlannedCell) -> list[Measurement]:
        positions = self.settings.audit.positions
        return [
            Measurement(self._seeded(cell.context, index), (agent,), positions)
            for index, agent in enumerate(cell.agents)
        ]

    def matches(self, cell: PlannedCell, opponents: list[Agent[Any]]) -> list[Measurement]:
        with self._file.at("match.games"):
            openings = checked_openings(cell.context, self.settings.match.games)
        with self._file.at("match.opening_plies"):
            plies = checked_plies(cell.context, self.settings.match.opening_plies)
        return [
            Measurement(self._seeded(cell.context, index), pair, openings, plies)
            for index, pair in enumerate(zip(cell.agents, opponents, strict=True))
        ]

    def _limit_measurements(self, cells: int, comparisons: int) -> None:
        per_cell = max(len(self.settings.match.opponents) + self.audited, 1)
        with self._file.at("grid"):
            count = self.settings.seeds * (per_cell * cells + comparisons)
            require_range("The number of matches and audits", count, 1, MAX_MEASUREMENTS)

    def _limit_memory(self) -> None:
        """Refuse too many games in all. Each match has a limit too, but all their games stay in memory to the end."""
        players = [cell for cell in self.cells for _ in cell.opponents] + [first for first, _, _ in self.comparisons]
        games = self.settings.seeds * self.settings.match.games
        if (needed := games * sum(record_bytes(cell.context.game) for cell in players)) > MAX_EXPERIMENT_BYTES:
            raise InputError(
                f"{self._file.path}, match.games: The records of {games * len(players):,} games would need "
                f"{format_bytes(needed)}, and an experiment's limit is {format_bytes(MAX_EXPERIMENT_BYTES)}. Use fewer "
                "games, seeds or cells."
            )

    def _seeded(self, context: Context, index: int) -> Context:
        seeded = context.seeded(self.settings.seed + index)
        seeded.judge = context.judge.with_shares(self.shares).spent_by(self._seed_spenders[index])
        return seeded

    def _read_axes(self) -> dict[str, list[Any]]:
        axes = {}
        for key, values in dotted_items(self.settings.grid):  # TOML reads an unquoted dotted key as nested tables.
            with self._file.at(f"grid.{key}"):
                if key.partition(".")[0] not in _PARTS:
                    raise unknown("start of a grid key", key.partition(".")[0], _PARTS)
                if key == "agent.train.seed":
                    raise InputError("Training seeds are set by `seed` and `seeds`.")
                if not isinstance(values, list) or not values:
                    raise InputError(f"It should be a list of one value or more, not {values!r}.")
                if key in axes:
                    raise InputError("It is given twice.")
                axes[key] = values
        return axes

    def _spec(self, part: str, chosen: dict[str, Any]) -> tuple[Any, str]:
        """The cell's spec of its agent, game or judge, and the keys to blame for a mistake in it."""
        source = f"grid.{part}" if part in chosen else part
        base = chosen.get(part, getattr(self.settings, part))
        overrides = {key.partition(".")[2]: value for key, value in chosen.items() if key.startswith(f"{part}.")}
        with self._file.at(source):
            if base is None and (overrides or part == "agent"):
                raise InputError(f"It is missing. Name the {part} at the top of the file, or list several in the grid.")
            spec = None if base is None else self._file.agent(base) if part == "agent" else self._file.spec(base)
        blame = " with ".join([source, *(f"grid.{part}.{key}" for key in overrides)])
        with self._file.at(blame):
            return (_overridden(spec, part, overrides) if overrides else spec), blame

    def _context(self, chosen: dict[str, Any], epsilon: float | None = None) -> Context:
        (game, game_keys), (judge, judge_keys) = self._spec("game", chosen), self._spec("judge", chosen)
        if epsilon is not None:
            game, game_keys = _overridden(game, "game", {"epsilon": epsilon}), "pretrain.epsilon"
        if (key := repr((game, judge))) not in self._contexts:
            self._contexts[key] = self._file.context(game, judge, self._workers, (game_keys, judge_keys))
        return self._contexts[key]

    def _cell(self, chosen: dict[str, Any]) -> PlannedCell:
        context = self._context(chosen)
        if self.audited:
            with self._file.at("audit"):
                solution_for(context.judge)
        spec, blame = self._spec("agent", chosen)
        with self._file.at(blame):
            agents = self._for_each_seed(spec, context, may_fix_seed=False)
        if (pretraining := self.settings.pretrain) is not None and has_training(agents[0]):
            first_context = self._context(chosen, pretraining.epsilon)
            with self._file.at("pretrain"):
                first_stage = pretraining.first_stage(spec, context.game)
                _start_from(agents, self._for_each_seed(first_stage, first_context, may_fix_seed=False))
        opponents = []
        for index, value in enumerate(self.settings.match.opponents):
            with self._file.at(f"match.opponents[{index}]"):
                opponents.append(self._for_each_seed(self._file.agent(value), context, may_fix_seed=True))
                if any(other[0].label == opponents[-1][0].label for other in opponents[:-1]):
                    raise InputError("An earlier opponent has the same label.")
        words = [
            f"{key.removeprefix('agent.')}={_text(value)}"
            if key not in _PARTS
            else (agents[0].settings.label if key == "agent" else None) or _text(value)
            for key, value in chosen.items()
            if len(self._axes[key]) > 1
        ]
        cell = PlannedCell(", ".join(words) or agents[0].label, chosen, context, agents, opponents)
        for agent in agents:
            agent.label = cell.label
        return cell

    def _add_controls(self, pretraining: Pretraining) -> list[tuple[PlannedCell, PlannedCell]]:
        """Add controls, which keep the first stage's rewards. Returns each other learner's cell with its control."""
        learners = [cell for cell in self.cells if has_training(cell.agents[0])]
        if not learners:
            raise InputError(f"{self._file.path}, pretrain: No cell has a learner that is still to be trained.")
        if not pretraining.control:
            return []
        cells, added, pairs = {_player_key(cell): cell for cell in learners}, {}, []
        for cell in learners:
            spec = pretraining.control_of(self._spec("agent", cell.settings)[0], cell.context.game)
            agents = self._for_each_seed(spec, cell.context, may_fix_seed=False)
            _start_from(agents, [agent.parent for agent in cell.agents if isinstance(agent, LearnedAgent)])
            rewards = tuple(f"agent.train.{key}" for key in REWARD_KEYS)
            axes = {key: _CONTROL if key.startswith(rewards) else value for key, value in cell.settings.items()}
            control = replace(cell, label=f"{_CONTROL} for {cell.label}", settings=axes, agents=agents)
            if (key := _player_key(control)) not in cells:
                cells[key] = added[key] = control
            pairs += [(cell, key)] * (cells[key] is not cell)
        for key, control in added.items():
            cells[key] = control = replace(control, label=_CONTROL) if len(added) == 1 else control
            for agent in control.agents:
                agent.label = control.label
            self.cells.append(control)
        return [(cell, cells[key]) for cell, key in pairs]

    def _for_each_seed(self, spec: Any, context: Context, *, may_fix_seed: bool) -> list[Agent[Any]]:
        judges = [self._seeded(context, index).judge for index in range(self.settings.seeds)]
        agents = [make_agent(spec, judge, self._resolve) for judge in judges]
        for seed, agent in enumerate(agents, self.settings.seed):
            if has_training(agent):
                training = agent.settings.train
                fixed = "seed" in training.model_fields_set
                if fixed and not may_fix_seed:
                    raise InputError("Training seeds are set by `seed` and `seeds`, so leave out train.seed.")
                agent.change_training(self.settings.train_scale, seed=training.seed if fixed else seed)
        return agents

    def _comparison(
        self, index: int, cells: dict[str, PlannedCell]
    ) -> tuple[PlannedCell, PlannedCell, ComparisonSettings]:
        key = f"compare[{index}]"
        with self._file.at(key):
            settings = Spec(key, self.settings.compare[index]).settings(ComparisonSettings)
            for label in (settings.first, settings.second):
                if label not in cells:
                    raise unknown("cell", label, cells)
            first, second = cells[settings.first], cells[settings.second]
            if first.context is not second.context:
                raise InputError("Cells that play each other need the same game and judge.")
        return first, second, settings


def _start_from(agents: list[Any], parents: list[Any]) -> None:
    for agent, parent in zip(agents, parents, strict=True):
        start_from(agent, parent)


def _player_key(cell: PlannedCell) -> str:
    """A hash that is equal for cells that train and play alike."""
    return Measurement(cell.context, (cell.agents[0],), 0).key


def _text(value: Any) -> str:
    if isinstance(value, Mapping) and "name" in value:
        return format_spec(value)
    return str(value).lower() if isinstance(value, bool) else str(value)


def _overridden(spec: Any, part: str, overrides: dict[str, Any]) -> dict[str, Any]:
    parsed = {"agent": parse_agent, "game": parse_game, "judge": ADJUDICATORS.parse}[part](spec)
    options = parsed.options
    for key, value in overrides.items():
        *parents, last = key.split(".")
        nested = {last: value}
        for parent in reversed(parents):
            nested = {parent: nested}
        options = merge_options(options, nested)
    return {"name": parsed.name, **options}
