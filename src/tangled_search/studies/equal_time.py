"""Give a learner and other methods equal time, as counts of games and leaves, so that their match can be repeated.

Each count comes from timings that the cache keeps, and then a run records it.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from operator import attrgetter
from statistics import fmean
from typing import Any, cast

from tangled_search.agents.learned import LearnedAgent
from tangled_search.agents.registry import given_training, parse_agent, spec_with
from tangled_search.agents.searching import SearchingAgent
from tangled_search.core.progress import task
from tangled_search.core.seeds import fingerprint
from tangled_search.core.storage.cache import cached, is_cached
from tangled_search.core.storage.documents import read_record
from tangled_search.core.storage.files import write_json
from tangled_search.core.version import VERSION
from tangled_search.core.workers import run_blocks
from tangled_search.learning.settings import LENGTH_KEYS
from tangled_search.matches.context import Context
from tangled_search.matches.executor import Executor
from tangled_search.matches.match import Match
from tangled_search.matches.run import Run
from tangled_search.matches.run_models import RunModels
from tangled_search.studies.costs.rivals import equal_budgets, game_cost_ratio, rounded
from tangled_search.studies.costs.work import Work, work_of_match
from tangled_search.studies.exact.positions import to_ask
from tangled_search.studies.lineup import Entrant, Lineup, first_part

# Of the mean default training. With the timings, three seeds then cost about what one default model of each would.
_TRAINING_SHARE = 1 / 4
_PILOT_SHARE = 1 / 3  # Of a training. A game's cost changes as the network learns, so a pilot cannot be very short.
_TIMINGS, _TIMINGS_FILE = "timings", "timings.json"


def _rivals(lineup: Lineup, is_open: Callable[[Entrant], bool], keys: Callable[[Any], Any]) -> dict[int, Entrant]:
    """The entrants that leave a limit open, by their places, if a learner among them meets another method.

    `keys` gives the settings of the work in question. A user's rule in those makes another method.
    """
    found = {place: each for place, each in enumerate(lineup.entrants) if is_open(each)}
    agents = [each.agent for each in found.values()]
    has_learner = any(isinstance(agent, LearnedAgent) for agent in agents)
    methods = {(agent.own_class or agent.name, getattr(keys(agent), "rule_name", None)) for agent in agents}
    return found if has_learner and len(methods) > 1 else {}


def training_rivals(lineup: Lineup) -> dict[int, Entrant]:
    """No costly call is spent on a timing, and no timing changes how many are made."""

    def is_open(entrant: Entrant) -> bool:
        given = given_training(entrant.spec)
        return (
            given is not None
            and given.model_fields_set.isdisjoint(LENGTH_KEYS)
            and not _trainee(entrant).rewards.costly
        )

    return _rivals(lineup, is_open, attrgetter("settings.train"))


def move_rivals(lineup: Lineup) -> dict[int, Entrant]:
    def is_open(entrant: Entrant) -> bool:
        agent = entrant.agent
        if not isinstance(agent, SearchingAgent) or agent.referee.costly:
            return False
        is_given = not parse_agent(entrant.spec).options.keys().isdisjoint(("budget", "seconds"))
        return agent.settings.uses_budget and not is_given

    return _rivals(lineup, is_open, attrgetter("settings"))


def timed_limits(lineup: Lineup) -> list[list[int]]:
    """The places of the agents that get equal training, and of those that get equal moves."""
    return [list(find(lineup)) if lineup.equal_time else [] for find in (training_rivals, move_rivals)]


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
    executor.tabulate(agent.referee for agent in lineup.agents)
    lineup = _with_equal_training(lineup, executor)
    executor.make_ready(lineup.enter(match).all_agents, models)
    return replace(_with_equal_moves(lineup, match), held=len(lineup.entrants))


def work_of_lineup(
    context: Context, lineup: Lineup, match: Match, run: Run, instances: int | None, positions: int = 0
) -> Work:
    """The work that neither the run nor the cache holds."""
    lineup = lineup.in_run(context, first_part(run.path, instances))
    match = _with_equal_training(lineup, None).enter(match)
    untimed = [match.agents[place] for place in move_rivals(lineup)] if _has_open_moves(lineup) else []
    asked = [to_ask(agent, positions) for agent in match.agents] if positions else []
    return work_of_match(context, match, run, instances, asked)._replace(equal_moves=untimed)


def _with_equal_training(lineup: Lineup, executor: Executor | None) -> Lineup:
    """With no executor, nothing is timed. Trainings that are still untimed then cost in all what the real ones will.

    If a run already holds some of the rivals, the others get their time.
    """
    rivals = training_rivals(lineup)
    open_places = [place for place in rivals if place >= lineup.held]
    if not (open_places and lineup.equal_time):
        return lineup
    games = {place: _games(each) * (_TRAINING_SHARE if place in open_places else 1) for place, each in rivals.items()}
    pilots = {place: _trainee(rivals[place].with_games(math.ceil(_PILOT_SHARE * games[place]))) for place in rivals}
    # The timings serve every seed, and every order of the agents.
    names = {
        place: fingerprint(each.training_identity | {"train": each.settings.train.stored() | {"seed": 0}})
        for place, each in pilots.items()
    }
    distinct = {names[place]: pilots[place] for place in sorted(rivals, key=names.__getitem__)}
    key = {"trainings": list(distinct), "devices": [each.settings.device for each in distinct.values()]}

    def time() -> dict[str, float]:
        here, (first, *others) = executor or Executor(1), distinct.values()  # With none, a damaged entry is made again.
        here.tabulate(referee for each in distinct.values() for referee in each.rewards if referee is not None)
        ratios = run_blocks(lambda other: game_cost_ratio(other, first), others, here.local_threads)
        return dict(zip(distinct, [1.0, *ratios], strict=True))

    if executor is not None or is_cached(_TIMINGS, key | {"version": VERSION}):
        costs = _timings(key, time)
        goal = fmean(games[place] * costs[names[place]] for place in rivals.keys() - open_places or rivals)
        games = {place: goal / costs[names[place]] for place in rivals}
    return lineup.changed({place: rivals[place].with_games(rounded(games[place], 3)) for place in open_places})


def _timings(key: dict[str, Any], time: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    folder = cached(_TIMINGS, key | {"version": VERSION}, lambda folder: write_json(folder / _TIMINGS_FILE, time()))
    return read_record(folder / _TIMINGS_FILE)


def _trainee(entrant: Entrant) -> LearnedAgent[Any]:
    return cast(LearnedAgent[Any], entrant.agent)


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

    def time() -> dict[str, int]:
        agents = {name: each.agent for name, each in distinct.items()}
        with task("Timing the moves"):
            return equal_budgets(
                agents, lambda name, budget: distinct[name].with_budget(budget).agent, held, plies, batch
            )

    key = {"game": match.judge.game.identity, "agents": list(distinct), "held": held, "plies": plies, "batch": batch}
    budgets = _timings(key, time)
    open_places = [place for place in rivals if place >= lineup.held]
    return lineup.changed(
        {place: rivals[place].with_budget(budgets[names[place]], lineup.seeds) for place in open_places}
    )
