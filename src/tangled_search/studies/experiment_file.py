"""Turn an experiment's file into a study, checking everything before any work starts."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, product
from pathlib import Path
from typing import Any

from tangled_search.agents.base import Agent
from tangled_search.agents.choices import NO_CHOICES, Choices
from tangled_search.agents.learned import has_training
from tangled_search.agents.registry import given_training, label_of, make_agent, parse_agent
from tangled_search.core.errors import InputError, require_range, unknown
from tangled_search.core.seeds import MAX_SEED
from tangled_search.core.specs import Spec, dotted_items, format_spec, merge_options
from tangled_search.core.storage.run_format import stored_names
from tangled_search.core.units import format_bytes
from tangled_search.games.referee import Referee, parse_judge
from tangled_search.games.registry import make_game, parse_game
from tangled_search.matches.context import Context
from tangled_search.matches.match import checked_openings, checked_plies, record_bytes
from tangled_search.solving.solvers import solution_for
from tangled_search.studies.cells import Measurement, PlannedCell
from tangled_search.studies.effects import short_key
from tangled_search.studies.experiment_settings import ComparisonSettings, ExperimentSettings, PoolSettings
from tangled_search.studies.pool import Pool
from tangled_search.studies.pretraining import REWARD_KEYS, Pretraining
from tangled_search.studies.study import TRAININGS_FOLDER, Study
from tangled_search.studies.study_file import StudyFile

MAX_MEASUREMENTS = 5000
MAX_EXPERIMENT_BYTES = 20_000_000_000
_PARTS = ("agent", "game", "judge")
_CONTROL = "control"


class ExperimentGrid:
    """An experiment's cells and comparisons, with an agent for each seed. Making one trains and plays nothing.

    `shares` are the allowances of caps, and `held` the keys of the measurements that the run's folder holds.
    """

    def __init__(
        self,
        file: StudyFile,
        workers: int | None,
        choices: Choices = NO_CHOICES,
        shares: Mapping[Referee, int] | None = None,
        held: Collection[str] = (),
    ) -> None:
        self._file, self._workers, self._choices, self._shares, self._held = file, workers, choices, shares or {}, held
        self._contexts: dict[str, Context] = {}
        self.settings = settings = Spec("experiment", file.table, str(file.path)).settings(ExperimentSettings)
        self._is_audited = "audit" in file.table
        self._seed_spenders = [object() for _ in range(settings.seeds)]  # Each seed's games have their own allowances.
        with file.at("seed"):
            require_range("seed + seeds", settings.seed + settings.seeds, 1, MAX_SEED)
        self._axes = self._read_axes()
        self._limit_measurements(math.prod(map(len, self._axes.values())), len(settings.compare))
        grid = [dict(zip(self._axes, row, strict=True)) for row in product(*self._axes.values())]
        self._game_of_models = None if self._names_game else file.game_of_models(self._given_agents(grid), choices)
        self.cells = [self._cell(chosen) for chosen in grid]
        controlled = [] if settings.pretrain is None else self._add_controls(settings.pretrain)
        if not (self._is_audited or settings.pool or settings.match.opponents or settings.compare or controlled):
            raise InputError(f"{file.path} measures nothing. Give match.opponents, [audit], [pool] or [[compare]].")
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
        self.audits = [self._audits(cell) for cell in self.cells]  # [cell][seed]
        # [cell][opponent][seed]
        self.matches = [[self._matches(cell, opponent) for opponent in cell.opponents] for cell in self.cells]
        self.compared = [self._matches(first, second.agents) for first, second, _ in self.comparisons]

    def study(self) -> Study:
        settings, cells = self.settings, self.cells
        agents = [agent for cell in cells for group in (cell.agents, *cell.opponents) for agent in group]
        judges = [self._seeded(cell.context, index).judge for cell in cells for index in range(settings.seeds)]
        measurements: dict[str, Measurement] = {}
        for measurement in chain(*self.audits, *chain(*self.matches), *self.compared):
            measurements.setdefault(measurement.key, measurement)
        referees = [*judges, *(agent.referee for agent in agents)] if measurements else []
        pool = None if settings.pool is None else self._pool(settings.pool)
        if pool is not None:
            agents += pool.fixed
        trainings = {
            agent: Path(TRAININGS_FOLDER, stored_names(agent.training_identity)[0])
            for cell in cells
            for agent in cell.agents
            if settings.keep and has_training(agent)
        }
        if settings.keep and not trainings:
            raise InputError(f"{self._file.path}, keep: No cell has a learner that is still to be trained.")
        return Study(
            context=cells[0].context,
            cells=cells,
            agents=agents,
            referees=referees,
            pool_referees=[] if pool is None else pool.untrained_match().referees,
            measurements=measurements,
            pool=pool,
            keep=settings.keep,
            trainings=trainings,
        )

    def _pool(self, settings: PoolSettings) -> Pool:
        with self._file.at("pool"):
            if any(cell.context is not self.cells[0].context for cell in self.cells):
                raise InputError("Cells that play each other need the same game and judge.")
            if not settings.opponents and all(has_training(cell.agents[0]) for cell in self.cells):
                raise InputError("A rating needs a fixed player to be measured from. Give at least one opponent.")
            context = self.cells[0].context.seeded(self.settings.seed)
            context.judge = context.judge.with_shares(self._shares).spent_by(object())
            return Pool(
                context,
                self.cells,
                [self._file.agent(value) for value in settings.opponents],
                replace(self._choices, move_seconds=settings.move_seconds, train_scale=self.settings.train_scale),
                keep=self.settings.keep,
                games=settings.games,
                opening_plies=settings.opening_plies,
            )

    def _audits(self, cell: PlannedCell) -> list[Measurement]:
        return [
            Measurement(self._seeded(cell.context, index), (agent,), self.settings.audit.positions, 0, self._held)
            for index, agent in enumerate(cell.agents if self._is_audited else ())
        ]

    def _matches(self, cell: PlannedCell, opponents: list[Agent[Any]]) -> list[Measurement]:
        with self._file.at("match.games"):
            openings = checked_openings(cell.context.game, self.settings.match.games)
        with self._file.at("match.opening_plies"):
            plies = checked_plies(cell.context.game, self.settings.match.opening_plies)
        return [
            Measurement(self._seeded(cell.context, index), pair, openings, plies, self._held)
            for index, pair in enumerate(zip(cell.agents, opponents, strict=True))
        ]

    def _limit_measurements(self, cells: int, comparisons: int) -> None:
        per_cell = max(len(self.settings.match.opponents) + self._is_audited, 1)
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
        seeded.judge = context.judge.with_shares(self._shares).spent_by(self._seed_spenders[index])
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

    @property
    def _names_game(self) -> bool:
        """Whether the file gives the game, or any of its keys."""
        pretraining, parts = self.settings.pretrain, {key.partition(".")[0] for key in self._axes}
        return "game" in {*self._file.table, *parts} or (pretraining is not None and pretraining.epsilon is not None)

    def _given_agents(self, grid: list[dict[str, Any]]) -> Iterator[tuple[str, Any]]:
        for chosen in grid:
            spec, blame = self._spec("agent", chosen)
            yield blame, spec
        for index, value in enumerate(self.settings.match.opponents):
            yield f"match.opponents[{index}]", value
        for value in self.settings.pool.opponents if self.settings.pool else ():
            yield "pool", value

    def _spec(self, part: str, chosen: dict[str, Any]) -> tuple[Any, str]:
        """The cell's spec of its agent, game or judge, and the keys to blame for a mistake in it."""
        if part == "game" and self._game_of_models is not None:
            return self._game_of_models, part
        source = f"grid.{part}" if part in chosen else part
        base = chosen.get(part, getattr(self.settings, part))
        overrides = {key.partition(".")[2]: value for key, value in chosen.items() if key.startswith(f"{part}.")}
        with self._file.at(source):
            if base is None and (overrides or part == "agent"):
                raise InputError(f"It is missing. Name the {part} at the top of the file, or list several in the grid.")
            spec: Any = None if base is None else self._file.agent(base) if part == "agent" else self._file.spec(base)
        blame = " with ".join([source, *(f"grid.{part}.{key}" for key in overrides)])
        with self._file.at(blame):
            if not overrides:
                return spec, blame
            if part == "judge":
                return _overridden(parse_judge(make_game(self._spec("game", chosen)[0]), spec), overrides), blame
            return _overridden(parse_agent(spec) if part == "agent" else parse_game(spec), overrides), blame

    def _context(self, chosen: dict[str, Any], epsilon: float | None = None) -> Context:
        (game, game_keys), (judge, judge_keys) = self._spec("game", chosen), self._spec("judge", chosen)
        if epsilon is not None:
            game, game_keys = _overridden(parse_game(game), {"epsilon": epsilon}), "pretrain.epsilon"
        if (key := repr((game, judge))) not in self._contexts:
            self._contexts[key] = self._file.context(game, judge, self._workers, (game_keys, judge_keys))
        return self._contexts[key]

    def _cell(self, chosen: dict[str, Any]) -> PlannedCell:
        context = self._context(chosen)
        if self._is_audited:
            with self._file.at("audit"):
                solution_for(context.judge)
        spec, blame = self._spec("agent", chosen)
        with self._file.at(blame):
            swept = self._swept(chosen, spec)
            words = [name if key in _PARTS else f"{short_key(key)}={name}" for key, name in swept.items()]
            label = ", ".join(words) or label_of(spec)
            agents = self._for_each_seed(spec, context, label)
        if (pretraining := self.settings.pretrain) is not None and has_training(agents[0]):
            first_context = self._context(chosen, pretraining.epsilon)
            with self._file.at("pretrain"):
                parents = self._for_each_seed(pretraining.first_stage(spec, context.game), first_context)
                agents = self._for_each_seed(spec, context, label, parents)
        opponents = []
        for index, value in enumerate(self.settings.match.opponents):
            with self._file.at(f"match.opponents[{index}]"):
                opponents.append(self._for_each_seed(self._file.agent(value), context, may_fix_seed=True))
                if any(other[0].label == opponents[-1][0].label for other in opponents[:-1]):
                    raise InputError("An earlier opponent has the same label.")
        return PlannedCell(label, spec, chosen, context, agents, opponents, swept)

    def _swept(self, chosen: dict[str, Any], spec: Any) -> dict[str, str]:
        """The names of the cell's values on the axes that have several."""
        names = {key: _text(value) for key, value in chosen.items() if len(self._axes[key]) > 1}
        if "agent" in names:
            names["agent"] = str(parse_agent(spec).options.get("label") or names["agent"])
        return names

    def _add_controls(self, pretraining: Pretraining) -> list[tuple[PlannedCell, PlannedCell]]:
        """Add controls, which keep the first stage's rewards. Returns each other learner's cell with its control."""
        learners = [cell for cell in self.cells if has_training(cell.agents[0])]
        if not learners:
            raise InputError(f"{self._file.path}, pretrain: No cell has a learner that is still to be trained.")
        if not pretraining.control:
            return []
        cells, pairs = {_player_key(cell): cell for cell in learners}, []
        added: dict[str, PlannedCell] = {}  # By a control's key: the first cell that needs it.
        for cell in learners:
            key = _player_key(self._control(cell, pretraining, _CONTROL))
            if key not in cells:
                added.setdefault(key, cell)
            if cells.get(key) is not cell:
                pairs.append((cell, key))
        for key, cell in added.items():
            label = _CONTROL if len(added) == 1 else f"{_CONTROL} for {cell.label}"
            cells[key] = self._control(cell, pretraining, label)
            self.cells.append(cells[key])
        return [(cell, cells[key]) for cell, key in pairs]

    def _control(self, cell: PlannedCell, pretraining: Pretraining, label: str) -> PlannedCell:
        spec = pretraining.control_of(cell.spec, cell.context.game)
        agents = self._for_each_seed(spec, cell.context, label, [agent.choices.parent for agent in cell.agents])
        rewards = tuple(f"agent.train.{key}" for key in REWARD_KEYS)
        axes = {key: _CONTROL if key.startswith(rewards) else value for key, value in cell.settings.items()}
        return replace(cell, label=label, spec=spec, settings=axes, agents=agents, swept={})

    def _for_each_seed(
        self,
        spec: Any,
        context: Context,
        label: str | None = None,
        parents: Sequence[Any] | None = None,
        *,
        may_fix_seed: bool = False,
    ) -> list[Agent[Any]]:
        training = given_training(spec)
        if training is not None and "seed" in training.model_fields_set and not may_fix_seed:
            raise InputError("Training seeds are set by `seed` and `seeds`, so leave out train.seed.")
        agents, shared = [], replace(self._choices, label=label, train_scale=self.settings.train_scale)
        for index in range(self.settings.seeds):
            seeded = self._seeded(context, index)
            choices = replace(shared, train={"seed": seeded.seed}, parent=parents[index] if parents else None)
            agents.append(make_agent(spec, seeded.judge, choices))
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


def _player_key(cell: PlannedCell) -> str:
    """A hash that is equal for cells that train and play alike."""
    return Measurement(cell.context, (cell.agents[0],), 0).key


def _text(value: Any) -> str:
    if isinstance(value, Mapping) and "name" in value:
        return format_spec(value)
    return str(value).lower() if isinstance(value, bool) else str(value)


def _overridden(parsed: Spec, overrides: dict[str, Any]) -> dict[str, Any]:
    options = parsed.options
    for key, value in overrides.items():
        *parents, last = key.split(".")
        nested = {last: value}
        for parent in reversed(parents):
            nested = {parent: nested}
        options = merge_options(options, nested)
    return {"name": parsed.name, **options}
