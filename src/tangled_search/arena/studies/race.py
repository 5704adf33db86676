"""Strength against training time: learners that had the same CPU time, with their checkpoints rated in one pool."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import combinations, product
from pathlib import Path
from typing import Any

import numpy as np

from tangled_search.agents.base import MAX_MOVE_SECONDS, Agent
from tangled_search.agents.learned import LearnedAgent
from tangled_search.agents.registry import AgentLike, distinct_labels, make_agents
from tangled_search.arena.blocks import Match
from tangled_search.arena.cluster.choice import open_runner
from tangled_search.arena.cluster.runner import Runner
from tangled_search.arena.context import Context, GameLike, PathLike, Result, require_seconds, whole_number
from tangled_search.arena.costs.allowances import Spenders
from tangled_search.arena.costs.bill import Bill
from tangled_search.arena.costs.forecast import estimable, forecast
from tangled_search.arena.matches.contest import Contest, Played, checked_openings, checked_plies
from tangled_search.arena.matches.run_log import logged_openings
from tangled_search.arena.matches.tournament import TournamentSettings, summarise_tournament
from tangled_search.arena.stats.ratings import SCALE, Fit, fit_ratings
from tangled_search.arena.studies import train
from tangled_search.arena.studies.experiment_plan import MAX_SEEDS
from tangled_search.core.defaults import (
    DEFAULT_GAME,
    RACE_CHECKPOINTS,
    RACE_GAMES,
    RACE_MOVE_SECONDS,
    RACE_OPPONENTS,
    RACE_SEEDS,
)
from tangled_search.core.errors import InputError, require_range
from tangled_search.core.progress import notice
from tangled_search.core.seeds import MAX_SEED
from tangled_search.core.specs import SpecLike
from tangled_search.core.storage.cache import entry_folder, locked
from tangled_search.core.storage.documents import blaming_damage
from tangled_search.core.storage.files import user_path, write_json
from tangled_search.core.storage.run_folder import RESULT_FILE, RUN_FILE, RunFolder, open_run_folder
from tangled_search.core.units import format_seconds
from tangled_search.core.workers import run_blocks
from tangled_search.learning.driver import Driver, last_logged, require_checkpoint
from tangled_search.learning.settings import MAX_TRAINING_SECONDS

FORMAT = 1
MATCHES_FOLDER, TRAININGS_FOLDER = "matches", "trainings"
MAX_PLAYERS = 300
_TIME_TOLERANCE = 0.05


@dataclass(frozen=True, kw_only=True)
class Strength:
    elo: float
    elo_interval: tuple[float, float]  # Of the lead over the anchor.
    elo_capped: bool  # It rests on a perfect score, so the true gap may be larger.
    seconds_per_move: float  # The CPU time that it really took.
    evaluations_per_move: float


@dataclass(frozen=True, kw_only=True)
class Point(Strength):
    """One learner's checkpoints of one number, over all seeds."""

    cpu_seconds: float
    games: float  # Of self-play.
    by_seed: list[float]  # Ratings.
    models: list[str]


@dataclass(frozen=True, kw_only=True)
class RaceResult(Result):
    cpu_seconds: float  # Asked for.
    move_seconds: float
    seeds: list[int]
    games: int
    scale: str
    anchor: str
    curves: dict[str, list[Point]]
    opponents: dict[str, Strength]
    trainings: dict[str, list[float]]  # The CPU seconds that each seed really had.
    stronger: str | None  # The learner that ends ahead of every other, if one clearly does.
    verdict: str
    folder: str
    figure: str


@estimable
def race(
    agents: Sequence[AgentLike],
    *,
    cpu_seconds: float,
    seeds: int = RACE_SEEDS,
    against: Sequence[AgentLike] | None = None,
    keep: int = RACE_CHECKPOINTS,
    games: int = RACE_GAMES,
    move_seconds: float = RACE_MOVE_SECONDS,
    opening_plies: int | None = None,
    game: GameLike = DEFAULT_GAME,
    judge: SpecLike | None = None,
    seed: int = 0,
    workers: int | None = None,
    cluster: str | None = None,
    out: PathLike | None = None,
) -> RaceResult:
    """Train each learner for `cpu_seconds` from each of `seeds` seeds, and rate `keep` checkpoints of each training.

    They play `games` games in each pairing, among themselves and `against` fixed opponents, of which the first is rated
    0. An agent with no limit of its own gets `move_seconds` a move. With no `out`, the run is kept in the cache.
    """
    require_seconds("cpu_seconds", cpu_seconds, MAX_TRAINING_SECONDS)
    require_seconds("move_seconds", move_seconds, MAX_MOVE_SECONDS)
    context = Context(game, judge, seed, workers)
    counts = whole_number("seeds", seeds, 1, MAX_SEEDS), whole_number("keep", keep, 1, train.MAX_KEPT)
    learners, opponents = (
        [given] if isinstance(given, str) else given for given in (agents, against or RACE_OPPONENTS)
    )
    field = _Field(context, learners, opponents, float(cpu_seconds), float(move_seconds), *counts)
    openings, plies = checked_openings(context, games, len(field.pairings)), checked_plies(context, opening_plies)
    field.share_caps()
    identity = field.identity | {"opening_plies": plies}
    code = [trainee.cached_model.path.parent.name for trainee in field.first]
    path = entry_folder("races", identity | {"code": code}) if out is None else user_path(out)
    field.require_same(RunFolder(path, "race", FORMAT), identity)

    def contest(players: list[Agent[Any]]) -> Contest:
        match = Match(context.judge, [*field.opponents, *players], plies, context.seed)
        return Contest("tournament", context, match, field.pairings, openings, path / MATCHES_FOLDER)

    def itemise(bill: Bill) -> None:
        for key, trainee in field.trainees.items():
            bill.training(trainee, last_logged(_training_folder(path, *key)))
        stand_ins: list[Agent[Any]] = [trainee for trainee in field.trainees.values() for _ in range(field.keep)]
        contest(stand_ins).itemise(bill, logged_openings(path / MATCHES_FOLDER))

    forecast(context, itemise)
    with (
        open_runner(cluster, context.workers) as runner,
        locked(path) if out is None else nullcontext(),
        open_run_folder(path, "race", FORMAT) as folder,
    ):
        field.require_same(folder, identity)
        folder.claim(identity, {"game": context.game.label, "judge": context.judge.label})
        folder.update({"seeds": field.seeds})
        field.train(runner, path)
        settings = TournamentSettings(agents=[], title="The checkpoints of a race")
        played = contest(field.checkpoints(path)).run(runner, partial(summarise_tournament, settings))[1]
        result = _summarise(field, played, path)
        from tangled_search.arena.studies.race_figure import race_figure

        race_figure(result.as_dict()).savefig(result.figure, dpi=150)
        write_json(path / RESULT_FILE, result.as_dict())
    return result


class _Field:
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
    ) -> None:
        self.context, self.cpu_seconds, self.move_seconds = context, cpu_seconds, move_seconds
        self.seeds, self.keep = seeds, keep
        require_range("The number of learners", len(learners), 1, MAX_PLAYERS)
        require_range(
            "learners × seeds × keep + opponents", len(learners) * seeds * keep + len(opponents), 2, MAX_PLAYERS
        )
        require_range("seed + seeds", context.seed + seeds, 1, MAX_SEED)
        self.opponents = make_agents(opponents, context.judge)
        self.trainees = {
            (seed, number): self._trainee(spec, seed)
            for seed in range(context.seed, context.seed + seeds)
            for number, spec in enumerate(learners)
        }
        for agent in [*self.opponents, *self.trainees.values()]:
            agent.settings = agent.settings.at_move_time(move_seconds)
        self.first = list(self.trainees.values())[: len(learners)]
        self.labels = distinct_labels([agent.label for agent in [*self.opponents, *self.first]])[len(opponents) :]
        # int [seeds, learners, checkpoints]: each one's place in the pool.
        self.places = len(opponents) + np.arange(seeds * len(learners) * keep).reshape(seeds, -1, keep)

    def _trainee(self, spec: AgentLike, seed: int) -> LearnedAgent[Any]:
        trainee, given = train.make_trainee(spec, self.context, {}, None)
        for key in sorted(given & {"games", "cpu_seconds", "seed"}):
            raise InputError(
                f"A race sets every training's length and seed, so leave train.{key} out of {trainee.spec!r}."
            )
        trainee.change_training(cpu_seconds=self.cpu_seconds, seed=seed)
        return trainee

    def share_caps(self) -> None:
        """Among the trainings. The games have whatever those leave."""
        agents = [*self.opponents, *self.trainees.values()]
        spenders = Spenders(agents, [self.context.judge, *(agent.referee for agent in agents)])
        for line in spenders.divide(with_games=False):
            notice(line)
        self.context.warnings += spenders.check()

    @property
    def pairings(self) -> list[tuple[int, int]]:
        """Each checkpoint meets the opponents, its own next one, and the other learners' of its number and seed."""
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
            "learners": [trainee.full_identity | {"rewards": trainee.rewards.identity} for trainee in self.first],
            "opponents": [agent.full_identity for agent in self.opponents],
        }

    def require_same(self, folder: RunFolder, identity: dict[str, Any]) -> None:
        folder.require(identity)
        with blaming_damage(folder.path / RUN_FILE):
            if (held := (folder.stored or {}).get("seeds", 0)) > self.seeds:
                raise InputError(
                    f"{folder.path} already holds {held} seeds. Nothing was changed; ask for at least that many."
                )

    def train(self, runner: Runner, path: Path) -> None:
        """Side by side, each with the same number of threads, since sharing work out costs CPU time too."""
        for agent in self.trainees.values():
            runner.tabulate(agent.referee)
        at_once = min(self.context.workers, len(self.trainees))
        inner = runner.with_threads(max(runner.threads // at_once, 1))

        def run(key: tuple[int, int]) -> None:
            trainee = self.trainees[key]
            with open_run_folder(_training_folder(path, *key), "train", train.FORMAT) as folder:
                require_checkpoint(folder.path)
                folder.claim(train.run_identity(trainee, None), train.run_description(self.context, trainee))
                with inner.spread(trainee, training := trainee.training()):
                    Driver(folder.path, training, keep=self.keep).go(f"{self.labels[key[1]]}, seed {key[0]}")

        list(run_blocks(run, self.trainees, at_once))

    def checkpoints(self, path: Path) -> list[Agent[Any]]:
        players: list[Agent[Any]] = []
        for ((seed, learner), trainee), number in product(self.trainees.items(), range(1, self.keep + 1)):
            model = Path(f"{_training_folder(path, seed, learner)}@{number}")
            players.append(trainee.with_model(model, self.context.judge))
            players[-1].label = f"{self.labels[learner]} @{number}, seed {seed}"
        return players


def _training_folder(path: Path, seed: int, learner: int) -> Path:
    return path / TRAININGS_FOLDER / f"learner-{learner + 1}-seed-{seed}"


def _summarise(field: _Field, played: Played, path: Path) -> RaceResult:
    context, sides = field.context, played.sides
    fit = fit_ratings(played.games, len(sides), 0)

    def strength(players: list[int]) -> dict[str, Any]:
        elo, interval = fit.mean_lead(players, [0] * len(players))
        moves = max(sum(sides[player].moves for player in players), 1)
        return {
            "elo": elo,
            "elo_interval": interval,
            "elo_capped": bool(fit.capped[players].any()),
            "seconds_per_move": sum(sides[player].cpu_seconds for player in players) / moves,
            "evaluations_per_move": sum(sides[player].evaluations for player in players) / moves,
        }

    def models(players: list[int]) -> list[Any]:
        return [sides[player].model for player in players]

    curves, trainings = {}, {}
    for label, places in zip(field.labels, field.places.transpose(1, 2, 0).tolist(), strict=True):
        curves[label] = [
            Point(
                **strength(players),
                cpu_seconds=float(np.mean([model.cpu_seconds for model in models(players)])),
                games=float(np.mean([model.games for model in models(players)])),
                by_seed=fit.elo[players].tolist(),
                models=[model.path for model in models(players)],
            )
            for players in places
        ]
        trainings[label] = [model.cpu_seconds for model in models(places[-1])]
        if (most := max(trainings[label])) > (1 + _TIME_TOLERANCE) * field.cpu_seconds:
            context.warnings.append(
                f"{label} trained for up to {format_seconds(most)}: its rounds are too long for so short a race."
            )
    if field.seeds == 1:
        context.warnings.append("With one seed, the intervals cannot include the luck of training.")
    stronger, verdict = _verdict(field, fit)
    return RaceResult(
        **context.header(),
        cpu_seconds=field.cpu_seconds,
        move_seconds=field.move_seconds,
        seeds=list(range(context.seed, context.seed + field.seeds)),
        games=len(played.games.results),
        scale=SCALE,
        anchor=sides[0].label,
        curves=curves,
        opponents={agent.label: Strength(**strength([place])) for place, agent in enumerate(field.opponents)},
        trainings=trainings,
        stronger=stronger,
        verdict=verdict,
        folder=str(path),
        figure=str(path / train.CURVES_FILE),
    )


def _verdict(field: _Field, fit: Fit) -> tuple[str | None, str]:
    last = dict(zip(field.labels, field.places[:, :, -1].T.tolist(), strict=True))
    leader, *others = sorted(last, key=lambda label: -fit.elo[last[label]].mean())
    leads = {label: fit.mean_lead(last[leader], last[label])[1] for label in others}
    words = f"After {format_seconds(field.cpu_seconds)} of training,"
    if fit.misfits:
        return None, f"{words} the ratings do not fit the pairings, so they support no verdict."
    low, high = fit.mean_lead(last[leader], [0] * field.seeds)[1]
    anchor = field.opponents[0].label
    anchored = f"{leader} stands at {low:+.0f} to {high:+.0f} Elo against {anchor}."
    if fit.capped[last[leader]].any():
        anchored = f"{leader} has no finite rating against {anchor}, since it rests on a perfect score."
    if not others:
        return None, f"{words} {anchored}"
    if close := [label for label, (low, _) in leads.items() if low <= 0]:
        return None, f"{words} {leader} is ahead, but it is too close to call against {' and '.join(close)}. {anchored}"
    least = min(low for low, _ in leads.values())
    return leader, f"{words} {leader} is the strongest learner, by at least {least:.0f} Elo. {anchored}"
