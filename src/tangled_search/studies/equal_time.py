"""Give a learner and other methods equal time, as counts of games and leaves, so that their match can be repeated.

Each count comes from timings that the cache keeps, and then a run records it.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple, cast

import numpy as np

from tangled_search.agents.base import Agent
from tangled_search.agents.learned import LearnedAgent
from tangled_search.agents.registry import given_training, parse_agent, spec_with
from tangled_search.agents.searching import SearchingAgent
from tangled_search.agents.seat import consult
from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.progress import task
from tangled_search.core.seeds import fingerprint
from tangled_search.core.storage.cache import cached
from tangled_search.core.storage.documents import read_record
from tangled_search.core.storage.files import write_json
from tangled_search.core.timing import CAREFUL_SECONDS
from tangled_search.core.version import VERSION
from tangled_search.core.workers import FineClock, cpu_seconds
from tangled_search.learning.settings import LENGTH_KEYS
from tangled_search.matches.context import Context
from tangled_search.matches.executor import Executor
from tangled_search.matches.match import Match
from tangled_search.matches.run import Run
from tangled_search.matches.run_models import RunModels
from tangled_search.nets.model_file import read_model
from tangled_search.studies.costs.samples import sample_games
from tangled_search.studies.costs.work import Work, work_of_match
from tangled_search.studies.exact.positions import to_ask
from tangled_search.studies.lineup import Entrant, Lineup, first_part

# Shares of the mean default training. With the timings, three seeds cost about what one default model of each would.
_TRAINING_SHARE = 1 / 4
_PILOT_SHARES = 1 / 128, 1 / 32, 1 / 8
_MOVE_TOLERANCE = 1.04  # Times within this ratio are left as they are.
_BUDGETS_FILE = "budgets.json"
_MOVE_ROUNDS = 6
_LEAST_GAMES = 64  # Whose positions are timed.
_ROUND_SECONDS = 0.15  # For each agent.
_MOST_BUDGET = 100_000
_LEAST_GAIN = 1.02  # A larger budget that adds fewer leaves than this is of no use: the search has proved its moves.
_LEAST_SECONDS = 1e-9  # A coarse clock can read 0.

Trainee = LearnedAgent[Any]
Timer = Callable[[list[Trainee]], list[float] | None]  # The CPU seconds of some trainings, if they can be known.


class _Timing(NamedTuple):
    """The means for a batch of moves."""

    seconds: float
    leaves: float


class _Trial(NamedTuple):
    """An agent at its latest budget."""

    share: float  # Its time, over the time that it is to take.
    leaves: float
    power: float


def _rivals(lineup: Lineup, is_open: Callable[[Entrant], bool]) -> dict[int, Entrant]:
    """The entrants that leave a limit open, by their places, if a learner among them meets another method."""
    found = {place: each for place, each in enumerate(lineup.entrants) if is_open(each)}
    agents = [each.agent for each in found.values()]
    has_learner = any(isinstance(agent, LearnedAgent) for agent in agents)
    return found if has_learner and len({agent.own_class or agent.name for agent in agents}) > 1 else {}


def training_rivals(lineup: Lineup) -> dict[int, Entrant]:
    """No costly call is spent on a timing, and no timing changes how many are made."""

    def is_open(entrant: Entrant) -> bool:
        given = given_training(entrant.spec)
        return (
            given is not None
            and given.model_fields_set.isdisjoint(LENGTH_KEYS)
            and not _trainee(entrant).rewards.costly
        )

    return _rivals(lineup, is_open)


def move_rivals(lineup: Lineup) -> dict[int, Entrant]:
    def is_open(entrant: Entrant) -> bool:
        agent = entrant.agent
        if not isinstance(agent, SearchingAgent) or agent.referee.costly:
            return False
        is_given = not parse_agent(entrant.spec).options.keys().isdisjoint(("budget", "seconds"))
        return agent.settings.uses_budget and not is_given

    return _rivals(lineup, is_open)


def repeat_specs(lineup: Lineup) -> list[str]:
    """Specs that give the same agents with no timing."""
    keys: list[dict[str, int]] = [{} for _ in lineup.entrants]
    for place, each in move_rivals(lineup).items():
        keys[place]["budget"] = each.agent.settings.budget
    for place, each in training_rivals(lineup).items():
        keys[place]["train.games"] = _games(each)
    for place, each in lineup.learners.items():
        given = given_training(each.spec)
        if each.terms.seed is None and given is not None and "seed" not in given.model_fields_set:
            keys[place]["train.seed"] = given.seed  # The run's trainings did not follow its seed.
    return [spec_with(each.spec, more) for each, more in zip(lineup.entrants, keys, strict=True)]


def make_ready(lineup: Lineup, match: Match, executor: Executor, models: RunModels) -> Lineup:
    """The lineup with every limit settled, and with its agents trained and prepared."""

    def train(trainees: list[Trainee]) -> list[float]:
        executor.train(trainees, models)
        return [each.model().card.cost.cpu_seconds for each in trainees]

    executor.tabulate(agent.referee for agent in lineup.agents)
    lineup = _with_equal_training(lineup, train)
    executor.make_ready(lineup.enter(match).all_agents, models)
    return replace(_with_equal_moves(lineup, match), held=len(lineup.entrants))


def work_of_lineup(
    context: Context, lineup: Lineup, match: Match, run: Run, instances: int | None, positions: int = 0
) -> Work:
    """The work that neither the run nor the cache holds. A training that is still to be timed counts at its mean."""

    def look_up(trainees: list[Trainee]) -> list[float] | None:
        with suppress(InputError):
            return [read_model(each.cached_model.path).card.cost.cpu_seconds for each in trainees]
        return None

    lineup = lineup.in_run(context, first_part(run.path, instances))
    match = _with_equal_training(lineup, look_up).enter(match)
    untimed = [match.agents[place] for place in move_rivals(lineup)] if _has_open_moves(lineup) else []
    asked = [to_ask(agent, positions) for agent in match.agents] if positions else []
    return work_of_match(context, match, run, instances, asked)._replace(equal_moves=untimed)


def _with_equal_training(lineup: Lineup, timer: Timer) -> Lineup:
    """Pilot trainings give the cost of a game. It changes as a network learns, so the last pilot is a long one.

    The earlier ones let the rivals' last pilots take equally long. Side by side, they then meet the same load on the
    machine. If a run already holds some of the rivals, the others get their time.
    """
    rivals = training_rivals(lineup)
    usual = {place: _games(each) for place, each in rivals.items() if place >= lineup.held}
    if not (usual and lineup.equal_time):
        return lineup
    held = [place for place in rivals if place not in usual]

    def scaled(trial: Lineup, factors: dict[int, float]) -> Lineup:
        games = {place: _games(trial.entrants[place]) * factor for place, factor in factors.items()}
        return trial.changed({place: rivals[place].with_games(_rounded(each, 3)) for place, each in games.items()})

    def time(trial: Lineup) -> dict[int, float]:
        seconds = timer([_trainee(trial.entrants[place]) for place in rivals]) or ()
        return {place: max(each, _LEAST_SECONDS) for place, each in zip(rivals, seconds, strict=False)}

    trial = scaled(lineup, dict.fromkeys(usual, _PILOT_SHARES[0]))
    for share in (*_PILOT_SHARES[1:], _TRAINING_SHARE):
        if not (seconds := time(trial)):
            return scaled(lineup, dict.fromkeys(usual, _TRAINING_SHARE))
        goal = share * fmean(seconds[place] * usual[place] / _games(trial.entrants[place]) for place in usual)
        if held:
            goal = share / _TRAINING_SHARE * fmean(seconds[place] for place in held)
        trial = scaled(trial, {place: goal / seconds[place] for place in usual})
    return trial


def _trainee(entrant: Entrant) -> Trainee:
    return cast(Trainee, entrant.agent)


def _games(entrant: Entrant) -> int:
    return int(entrant.agent.settings.train.games)


def _has_open_moves(lineup: Lineup) -> bool:
    return lineup.equal_time and any(place >= lineup.held for place in move_rivals(lineup))


def _with_equal_moves(lineup: Lineup, match: Match) -> Lineup:
    if not _has_open_moves(lineup):
        return lineup
    rivals = move_rivals(lineup)
    # Equal agents get equal budgets, in whatever order they are given.
    names = {place: fingerprint(each.agent.identity) for place, each in rivals.items()}
    distinct = {names[place]: rivals[place] for place in sorted(rivals, key=names.__getitem__)}
    held = sorted({name for place, name in names.items() if place < lineup.held})
    batch, plies = min(match.block_size(match.pairings[0]), math.ceil(match.size / lineup.seeds)), match.openings.plies

    def time(folder: Path) -> None:
        with task("Timing the moves"):
            write_json(folder / _BUDGETS_FILE, _equal_budgets(distinct, held, plies, batch))

    key = {"game": match.judge.game.identity, "agents": list(distinct), "held": held, "plies": plies, "batch": batch}
    budgets = read_record(cached("budgets", key | {"version": VERSION}, time) / _BUDGETS_FILE)
    open_places = [place for place in rivals if place >= lineup.held]
    return lineup.changed(
        {place: rivals[place].with_budget(budgets[names[place]], lineup.seeds) for place in open_places}
    )


def _equal_budgets(rivals: dict[str, Entrant], held: list[str], opening_plies: int, batch: int) -> dict[str, int]:
    """The slowest rival, or the slowest that is `held`, keeps its budget. The others' moves are to take as long."""
    agents = {name: each.agent for name, each in rivals.items()}
    positions = sample_games(list(agents.values())[:2], opening_plies, CAREFUL_SECONDS, max(batch, _LEAST_GAMES))[0]
    count = max(len(positions) // batch, 1)  # Each batch has positions from all stages of the game.
    batches = [np.resize(positions[start::count], (batch, positions.shape[1])) for start in range(count)]
    timings = _time_moves(agents, batches)
    pacer = max(held or agents, key=lambda name: timings[name].seconds)
    budgets = {name: agent.settings.budget for name, agent in agents.items()}
    # Time grows as a power of the budget: below 1 where a search proves its moves, and above 1 as its tree deepens.
    last = {
        name: _Trial(timings[name].seconds / timings[pacer].seconds, timings[name].leaves, power=1.0)
        for name in agents
        if name != pacer and name not in held
    }
    for _ in range(_MOVE_ROUNDS):
        last = {name: trial for name, trial in last.items() if _ratio(trial.share, 1) > _MOVE_TOLERANCE}
        if not last:
            break
        before = budgets.copy()
        for name, trial in last.items():
            budgets[name] = min(_rounded(budgets[name] / trial.share ** (1 / trial.power), 2), _MOST_BUDGET)
        trying = {name: rivals[name].with_budget(budgets[name]).agent for name in last}
        timings = _time_moves({pacer: agents[pacer]} | trying, batches)
        for name in trying:
            trial, share, leaves = last.pop(name), timings[name].seconds / timings[pacer].seconds, timings[name].leaves
            if budgets[name] != before[name] and _ratio(leaves, trial.leaves) > _LEAST_GAIN:
                power = math.log(share / trial.share) / math.log(budgets[name] / before[name])
                last[name] = _Trial(share, leaves, min(max(power, 0.5), 1.5))
    return budgets


def _time_moves(agents: dict[str, Agent[Any]], batches: Sequence[Array]) -> dict[str, _Timing]:
    """The agents take turns, so that all meet the same load on the machine."""
    totals, clock, count = {name: np.array([_LEAST_SECONDS, 1.0]) for name in agents}, FineClock(), 0
    for agent in agents.values():  # A first call pays for set-up.
        consult(agent, batches[0][:1], np.zeros(1, np.uint64))
    while max(total[0] for total in totals.values()) < _ROUND_SECONDS:
        states, count = batches[count % len(batches)], count + 1
        for name, agent in agents.items():
            with clock.running():
                start, decided = cpu_seconds(), consult(agent, states, np.arange(len(states), dtype=np.uint64))
                totals[name] += cpu_seconds() - start, decided.evaluations.sum()
    return {name: _Timing(*(total / count).tolist()) for name, total in totals.items()}


def _ratio(one: float, other: float) -> float:
    return max(one / other, other / one)


def _rounded(count: float, figures: int) -> int:
    return max(round(float(f"{count:.{figures}g}")), 1)
