"""What a duel, a tournament and a race share: what is to be played, what it will cost, and what each agent spent."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from tangled_search.agents.base import AgentError, model_warnings
from tangled_search.agents.registry import AgentLike, make_agents
from tangled_search.core.arrays import Array
from tangled_search.core.defaults import MATCH_GAMES
from tangled_search.core.errors import InputError, shorten
from tangled_search.core.progress import task
from tangled_search.core.seeds import MAX_SEED
from tangled_search.core.storage.files import user_path, write_json
from tangled_search.core.storage.run_folder import RESULT_FILE, RunFolder, open_run_folder
from tangled_search.core.units import format_bytes, format_seconds
from tangled_search.core.workers import tick_seconds
from tangled_search.games.base import Game
from tangled_search.games.position_files import read_openings
from tangled_search.matches import run_log
from tangled_search.matches.allowances import Spenders
from tangled_search.matches.context import AgentInfo, Context, PathLike, Result, whole_number
from tangled_search.matches.executor import Runner
from tangled_search.matches.match import Match
from tangled_search.matches.playing import block_size, check_resumable, identity_of, play_pairings
from tangled_search.matches.run import Run, belong_to, models_in
from tangled_search.matches.run_log import POOLED, instance_folder
from tangled_search.matches.run_models import RunModels
from tangled_search.stats.records import Games, seconds_of
from tangled_search.stats.sprt import SequentialTest
from tangled_search.studies.costs.forecast import forecast
from tangled_search.studies.costs.workload import Workload
from tangled_search.studies.exact.accuracy import errors_on_same_positions
from tangled_search.studies.exact.mistakes import MatchErrors, match_errors
from tangled_search.studies.exact.positions import add_asking_cost

MAX_RECORD_BYTES = 1_000_000_000
MAX_INSTANCES = 10_000
_OVERRUN = 1.1
_ANSWERING_SECONDS = 0.02  # What pipes and threads may add to the real time of an engine's move.

ResultT = TypeVar("ResultT", bound=Result)


@dataclass(frozen=True, kw_only=True)
class Side(AgentInfo):
    """What one agent really spent in the match. Training is in `model`."""

    moves: int
    evaluations: int
    cpu_seconds: float
    awaited_seconds: float  # The real time that an engine's answers took, and 0 for any other agent.
    errors: MatchErrors | None  # None unless the game is solved, or is quick to solve.


def checked_plies(context: Context, opening_plies: int | None) -> int:
    plies = context.game.opening_plies if opening_plies is None else opening_plies
    return whole_number("opening plies", plies, 0, context.game.max_length // context.game.turn_parts - 1)


def record_bytes(game: Game) -> int:
    """The memory that the record of one game takes. Its line in a log is longer."""
    return 4 * game.max_length + 64


def checked_openings(context: Context, games: int, pairings: int = 1) -> int:
    """The number of openings that gives each pairing `games` games. Refuses more games than fit in memory."""
    bytes_per_game = record_bytes(context.game) * pairings
    if isinstance(games, int) and games * bytes_per_game > MAX_RECORD_BYTES:
        count = shorten(f"{Decimal(games * pairings):,}")
        raise InputError(
            f"The records of {count} games would need {format_bytes(games * bytes_per_game)}. "
            f"The limit on {context.game.label} is {MAX_RECORD_BYTES // bytes_per_game * pairings:,} games."
        )
    return -(-whole_number("games", games, 1, MAX_RECORD_BYTES // bytes_per_game) // 2)


class Played(NamedTuple):
    games: Games
    sides: list[Side]
    fragile: int | None  # The results that the noise of a sampled judge could change.
    erred: Array  # bool [instances, positions, agents], on the same critical positions.


@dataclass(frozen=True)
class Contest:
    """The checked plan of a duel or a tournament, which can be estimated and run."""

    kind: str
    context: Context
    match: Match  # With several instances, this is the first one's match.
    pairings: Sequence[tuple[int, int]]
    openings: int  # For each pairing, on each instance.
    out: Run | Path  # A path is a folder inside a larger run, which keeps the models and the spending.
    test: SequentialTest | None = None
    positions: int = 0  # Critical positions to put to each agent, on each instance.
    instances: int | None = None
    specs: Sequence[AgentLike] = ()  # Each instance makes agents of its own from these.

    @staticmethod
    def of(
        kind: str,
        context: Context,
        specs: Sequence[AgentLike],
        pairings: Sequence[tuple[int, int]],
        *,
        games: int | None,
        opening_plies: int | None,
        openings: PathLike | None,
        instances: int | None,
        out: PathLike | None,
    ) -> "Contest":
        """Check a command's arguments. By default a file's openings are played once each, with no random moves."""
        given = None if openings is None else read_openings(context.game, user_path(openings))
        plies = checked_plies(context, 0 if opening_plies is None and given is not None else opening_plies)
        shares = 1 if instances is None else whole_number("instances", instances, 1, MAX_INSTANCES)
        if instances is not None:
            context.game.instance_number(0)
        if games is None:
            games = MATCH_GAMES if given is None else 2 * len(given) * shares
        each = -(-checked_openings(context, games, len(pairings)) // shares)
        if given is not None and each < len(given):
            context.warnings.append(f"So few games reach only the first {each:,} of the {len(given):,} openings.")
        match = Match(context.judge, make_agents(specs, context.judge, models_in(out)), plies, context.seed, given)
        spenders = Spenders(match.agents, [match.judge, *(agent.referee for agent in match.agents)])
        context.warnings += spenders.check()
        instances = instances and shares
        run = Run(out, match.agents, spenders, [kind, identity_of(match, len(specs)), pairings, each, instances])
        return Contest(kind, context, match, pairings, each, run, instances=instances, specs=specs)

    @property
    def path(self) -> Path:
        return self.out.path if isinstance(self.out, Run) else self.out

    def forecast(self) -> None:
        """Estimate the work that the folder does not hold already."""
        done, instances = {}, self.instances or 1
        if self.instances is None:
            check_resumable(RunFolder(self.path, self.kind, run_log.FORMAT), self.match)
            done = run_log.logged_openings(self.path)
        else:
            folder = RunFolder(self.path, POOLED.format(self.kind), run_log.FORMAT)
            logs = (run_log.logged_openings(instance_folder(folder.path, number)) for number in range(instances))
            instances -= sum(log.get(self.pairings[-1], 0) >= self.openings for log in logs)

        def itemise(workload: Workload) -> None:
            self.itemise(workload, done)
            workload.repeat(instances)

        forecast(self.context, itemise)

    def itemise(self, workload: Workload, done: Mapping[tuple[int, int], int]) -> None:
        match, count = self.match, len(self.pairings)
        workload.trainings(match.agents)
        workload.record_bytes = 2 * self.openings * count * record_bytes(self.context.game)
        for pairing in self.pairings:
            if (left := self.openings - done.get(pairing, 0)) > 0:
                batch = min(block_size(match, pairing, self.openings * count, self.test is not None), left)
                agents = [match.agents[player] for player in pairing]
                workload.games(
                    match.judge,
                    agents,
                    2 * left,
                    match.opening_plies,
                    batch,
                    count * left / batch,
                    random_openings=match.given_openings is None,
                )
        for agent in match.agents if self.positions else ():
            add_asking_cost(workload, agent, self.positions)

    def run(self, runner: Runner, summarise: Callable[["Contest", Played], ResultT]) -> tuple[ResultT, Played]:
        kind = self.kind if self.instances is None else POOLED.format(self.kind)
        open_folder = self.out.open if isinstance(self.out, Run) else partial(open_run_folder, self.out)
        with open_folder(kind, run_log.FORMAT) as folder:
            played = (
                self._play(runner, folder)
                if self.instances is None
                else self._play_instances(runner, folder, summarise)
            )
            self._warn_of_agents(played.games, played.sides)
            result = summarise(self, played)
            write_json(folder.path / RESULT_FILE, result.as_dict())
        return result, played

    def shared_fields(self, played: Played) -> dict[str, Any]:
        """The fields that the results of a duel and a tournament have in common."""
        return self.context.header() | {
            "agents": played.sides,
            "opening_plies": self.match.opening_plies,
            "openings": None if self.match.given_openings is None else len(self.match.given_openings),
            "instances": self.instances,
            "fragile_results": played.fragile,
            # A match warns once of fragile results. Any further warning of fragility concerns exact values.
            "uncertain_errors": len(self.context.fragilities) > bool(played.fragile),
        }

    def _play(self, runner: Runner, folder: RunFolder) -> Played:
        context, agents = self.context, self.match.agents
        blocks = play_pairings(runner, self.match, self.pairings, self.openings, folder, self.test)
        games = Games.join([block.games for block in blocks])
        fragile = _count_fragile(context, games)
        errors, (seconds, awaited) = match_errors(context, games, len(agents)), seconds_of(blocks, len(agents))
        try:
            erred = errors_on_same_positions(context, runner, agents, self.positions)
        except AgentError as error:  # The match is over, and must not lose its result.
            erred = np.zeros((0, len(agents)), np.bool_)
            context.warnings.append(f"There are no error rates on the same critical positions, because {error}")
        sides = [
            Side(
                **vars(AgentInfo.of(agent)),
                moves=int(games.decisions[games.players == index].sum()),
                evaluations=int(games.evaluations[games.players == index].sum()),
                cpu_seconds=seconds[index],
                awaited_seconds=awaited[index],
                errors=errors[index],
            )
            for index, agent in enumerate(agents)
        ]
        return Played(games, sides, fragile, erred[None])

    def _warn_of_agents(self, games: Games, sides: list[Side]) -> None:
        context, agents = self.context, self.match.agents
        for side, agent in zip(sides, agents, strict=True):
            context.warnings += model_warnings(agent)
            if (allowed := agent.settings.seconds) and side.moves:
                context.warnings += _overrun_warnings(side, allowed)
        losers = games.players[games.resigned, (games.results[games.resigned] > 0).astype(np.int64)]
        for loser, count in zip(*np.unique(losers, return_counts=True), strict=True):
            context.warnings.append(f"{agents[loser].label} resigned {count:,} of its games, which count as losses.")

    def _play_instances(
        self, runner: Runner, folder: RunFolder, summarise: Callable[["Contest", Played], Any]
    ) -> Played:
        """Play each instance as a run of its own, and pool the games. Each one's agents are made in their turn."""
        count, parts = self.instances or 1, []
        if instance_folder(folder.path, count).exists():
            raise InputError(f"{folder.path} already holds more than {count:,} instances. Nothing was changed.")
        folder.claim({"game": self.context.game.identity, "seed": self.context.seed}, {})
        with task("Playing instances", count) as advance:
            for number in range(count):
                seed = (self.context.seed + number) % (MAX_SEED + 1)
                context = Context(self.context.game.instance_number(number), None, seed, self.context.workers)
                agents = make_agents(self.specs, context.judge, models_in(folder.path))
                belong_to(RunModels(folder.path), agents)
                match = replace(self.match, judge=context.judge, agents=agents, seed=seed)
                out = instance_folder(folder.path, number)
                with closing(runner):
                    played = replace(self, context=context, match=match, out=out, instances=None).run(
                        runner, summarise
                    )[1]
                played.games.instances[:] = number
                parts.append(played)
                advance(1)
        sides = [_summed(alike) for alike in zip(*(part.sides for part in parts), strict=True)]
        asked = [part.erred for part in parts if part.erred.shape[1] == self.positions] or [parts[0].erred]
        return Played(Games.join([part.games for part in parts]), sides, None, np.concatenate(asked))


def _count_fragile(context: Context, games: Games) -> int | None:
    if not context.game.adjudicated or games.resigned.all():
        return None
    if (fragile := context.judge.fragile(games.endings(context.game))) is None:
        return None
    context.warn_of_fragility(count := int(fragile.sum()), len(games.results), "results")
    return count


def _summed(sides: Sequence[Side]) -> Side:
    """What one agent spent over all instances, with its description from the first instance."""
    spent: dict[str, Any] = {
        key: sum(getattr(side, key) for side in sides)
        for key in ("moves", "evaluations", "cpu_seconds", "awaited_seconds")
    }
    known = [side.errors for side in sides if side.errors is not None]
    met, made = sum(each.critical_positions for each in known), sum(each.errors for each in known)
    return replace(sides[0], **spent, errors=MatchErrors(met, made, made / met if met else None) if known else None)


def _overrun_warnings(side: Side, allowed: float) -> list[str]:
    """An engine may overrun by computing, or by waiting, as for a GPU or a server."""
    cpu, real = side.cpu_seconds / side.moves, side.awaited_seconds / side.moves
    noise = tick_seconds() / side.moves**0.5  # At least two standard errors of a mean of ticks.
    if max(cpu - noise, real - _ANSWERING_SECONDS) <= _OVERRUN * allowed:
        return []
    taken, had = (
        f"{1000 * each:.3g} ms" if each < 0.9995 else format_seconds(each) for each in (max(cpu, real), allowed)
    )
    return [f"{side.label} took {taken} a move{' in real time' * (real > cpu)}, where it had {had}."]
