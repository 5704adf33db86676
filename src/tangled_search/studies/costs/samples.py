"""The cost of an agent's move and of a learner's training game, from a timed sample of the real work.

A stand-in answers for any adjudicator and counts its boards, so nothing costly is called and no table is built.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tangled_search.agents.base import Agent, prepare
from tangled_search.agents.learned import LearnedAgent
from tangled_search.agents.searching import SearchingAgent
from tangled_search.agents.seat import consult
from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.seeds import draw_seeds, generator
from tangled_search.core.timing import CAREFUL_SECONDS, growing, time_pieces
from tangled_search.core.workers import FineClock, cpu_seconds, elapsed_seconds, uncharged
from tangled_search.games.base import Game
from tangled_search.games.openings import random_openings
from tangled_search.games.referee import Referee, StandIn
from tangled_search.learning.blocks import BlockPlayer
from tangled_search.learning.rewards import Rewards
from tangled_search.learning.self_play import Plies, SelfPlay
from tangled_search.learning.training import Training
from tangled_search.matches.match import OPENINGS_PER_BLOCK
from tangled_search.nets.objective import Examples
from tangled_search.search.driver import TreeSearch
from tangled_search.search.leaves import CompiledEvaluator

_SAMPLE_GAMES = 12
_LEAST_POSITIONS = 16
_LEAST_TRAINING_GAMES, _LEAST_TRAINING_BUDGET = 4, 64
_ENDLESS = 10**9  # Training games.
_CUT_OFF = 8  # Games are abandoned once they have taken this many times the seconds of their timing.


class Cost(NamedTuple):
    """The mean cost of one move, or of one training game."""

    seconds: float = 0.0  # CPU time, without adjudication.
    boards: tuple[tuple[Referee, float], ...] = ()  # How many each referee is asked about. See its `time_boards`.
    tree_bytes: int = 0  # For one batch of positions.
    takes_turns: bool = False  # Whether only one thread at a time can run this search.


def time_move(
    agent: Agent[Any], positions: Array | None = None, batch: int = OPENINGS_PER_BLOCK, seconds: float = CAREFUL_SECONDS
) -> Cost:
    """The cost of a move in `positions`, asked for in batches. By default they come from the agent's own games."""
    if positions is None:
        positions = sample_games([agent, agent], agent.game.opening_plies, seconds)[0]
    if isinstance(agent, SearchingAgent):
        with agent.blamed("decide"):
            return _time_search(agent.for_timing(), positions, batch, seconds)
    return _time_foreign_agent(agent, positions, seconds) if agent.is_foreign else Cost()


def _time_search(agent: SearchingAgent[Any], positions: Array, batch: int, seconds: float) -> Cost:
    search, referees = agent.search().with_stand_ins()
    stand_ins = [referee for referee in referees if isinstance(referee, StandIn)]
    budget, batch = (agent.budget, batch) if agent.move_seconds is None else (_budget_of(agent, search), 1)
    tree_bytes = min(batch, search.trees_at_once(budget)) * search.tree_bytes(budget)
    if agent.move_seconds is not None and not agent.referee.costly:  # Its clock covers adjudication too.
        return Cost(agent.move_seconds, (), tree_bytes, agent.takes_turns)

    def decide(size: tuple[int, int]) -> Array:
        count, leaves = size
        for stand_in in stand_ins:
            stand_in.boards.clear()
        states = positions[((np.arange(count) + 0.5) * len(positions) / count).astype(np.int64)]
        parts = np.array_split(states, math.ceil(count / batch))
        return np.concatenate([search.decide(part, _seeds(part), leaves).evaluations for part in parts])

    counts, budgets = growing(_LEAST_POSITIONS, max(batch, _LEAST_POSITIONS)), growing(2, budget)
    if isinstance(search.evaluator, CompiledEvaluator | None):
        sizes = [(counts[0], leaves) for leaves in budgets] + [(count, budget) for count in counts[1:]]
    else:  # A call to Torch costs much the same for few positions as for many, so the batch is filled first.
        sizes = [(count, budgets[0]) for count in counts] + [(counts[-1], leaves) for leaves in budgets[1:]]
    with agent.running():
        (count, reached), taken, spent = time_pieces(decide, sizes, seconds)[-1]
    # A search that stopped short of this budget would stop short of a larger one too.
    in_full = np.where(spent < 0.9 * reached, spent, np.maximum(spent, budget))
    scale = in_full.sum() / max(spent.sum(), 1) / count
    boards = tuple((stand_in.real, scale * len(stand_in.boards)) for stand_in in stand_ins)
    return Cost(agent.move_seconds or scale * taken, boards, tree_bytes)


def _time_foreign_agent(agent: Agent[Any], positions: Array, seconds: float) -> Cost:
    """A user's agent or an engine has no budget to cut, so it is asked for whole moves."""
    if agent.move_seconds is not None and agent.move_seconds > _CUT_OFF * seconds:
        return Cost(agent.move_seconds)
    times: list[float] = []
    with closing(agent):
        prepare(agent)
        for state in generator("rehearsal").permutation(positions)[:_LEAST_POSITIONS, None]:
            # An engine may need moves that lead to the position, and none be found.
            with suppress(InputError), FineClock().running():
                start, cpu = elapsed_seconds(), cpu_seconds()
                consult(agent, state, _seeds(state))
                times.append(max(elapsed_seconds() - start, cpu_seconds() - cpu))
            if sum(times) > _CUT_OFF * seconds:
                break
    return Cost(float(np.mean(times[1:] or times or [0])))  # The first move may pay for set-up.


def sample_games(
    agents: Sequence[Agent[Any]], opening_plies: int, seconds: float, count: int | None = None
) -> tuple[Array, float]:
    """The positions of a few games between two agents, and the mean number of moves in one.

    Good players win early, so the games are played with as much of the budgets as `seconds` allows. An agent that is
    not a built-in search moves at random, and so do both if there is no time. So they do where all games are equally
    long, unless a `count` of games is given for a finer timing.
    """
    game, is_rough, count = agents[0].game, count is None, count or _SAMPLE_GAMES
    seeds = draw_seeds(generator("rehearsal"), count)
    starts = random_openings(game, np.full(count, opening_plies * game.turn_parts), seeds)[0]
    plies = _play_out(game, starts)
    searchers = {}
    if seconds and not (is_rough and len(plies[-1]) == count):
        for side, agent in enumerate(agents):
            if isinstance(agent, SearchingAgent) and not agent.is_foreign:
                searchers[side] = (ready := agent.for_timing()), ready.search().with_stand_ins()[0]

    def play(most_leaves: int) -> list[Array]:
        deadline = cpu_seconds() + _CUT_OFF * seconds

        def improve(games: Array, states: Array, moves: Array) -> None:
            for side, (agent, search) in searchers.items():
                rows = np.flatnonzero((game.movers(states) + games) % 2 == side)
                if len(rows) and cpu_seconds() < deadline:
                    with agent.running():
                        budget = min(_budget_of(agent, search), most_leaves)
                        moves[rows] = search.decide(states[rows], seeds[games[rows]], budget).moves

        return _play_out(game, starts, improve)

    if searchers:
        plies = time_pieces(play, growing(4, max(_budget_of(*each) for each in searchers.values())), seconds)[-1].result
    return np.concatenate(plies), sum(map(len, plies)) / count


def _play_out(game: Game, states: Array, improve: Callable[[Array, Array, Array], None] | None = None) -> list[Array]:
    """The unfinished positions at each ply. Moves are random, unless `improve(games, states, moves)` changes them."""
    plies, games = [], np.arange(len(states))
    while len(states):
        plies.append(states)
        moves = game.random_moves(states, _seeds(states))
        if improve is not None:
            improve(games, states, moves)
        states = game.play(states, moves)
        going = ~game.is_over(states)
        states, games = states[going], games[going]
    return plies


def _budget_of(agent: SearchingAgent[Any], search: TreeSearch) -> int:
    return agent.budget if agent.move_seconds is None else search.first_room(agent.move_seconds)


def _seeds(states: Array) -> Array:
    return np.arange(len(states), dtype=np.uint64)


def time_training_game(
    agent: LearnedAgent[Any], referee: Referee | None = None, seconds: float = CAREFUL_SECONDS
) -> Cost:
    """The cost of a game of self-play and of learning from it, from the first rounds. `referee` gives the rewards."""
    settings, referee = agent.settings.train, referee or agent.rewards.early
    all_games, budget = settings.games or _ENDLESS, getattr(settings, "budget", 1)
    round_games = min(settings.parallel_games, all_games)
    counts = growing(_LEAST_TRAINING_GAMES, round_games) + growing(round_games, all_games)[1:]
    sizes = [(counts[0], leaves) for leaves in growing(_LEAST_TRAINING_BUDGET, budget)]
    sizes += [(count, budget) for count in counts[1:]]
    # It gets twice the time of a search, since games shorten as the network learns to win.
    *earlier, last = time_pieces(lambda size: _train(agent, referee, *size, _CUT_OFF * seconds), sizes, 2 * seconds)
    (count, reached), taken, (games, boards) = last
    # Part of a round's cost is fixed, and the first rounds are slow. So further games cost what the latest ones did.
    further = taken / games
    if earlier and earlier[-1].size[0] < count <= games:
        further = max(taken - earlier[-1].seconds, 0) / (games - earlier[-1].result[0])
    whole, scale = round_games if count < round_games else all_games, budget / reached
    return Cost(scale * (taken + further * (whole - games)) / whole, ((referee, scale * boards / games),))


def _train(agent: LearnedAgent[Any], referee: Referee, games: int, budget: int, seconds: float) -> tuple[float, int]:
    """Begin a training that is then thrown away. Returns the games played in `seconds`, and the boards asked about."""
    settings, device, stand_in = agent.settings.train, agent.settings.device, referee.stand_in()
    keys = {"parallel_games": min(games, settings.parallel_games), "lag": 0, "games": _ENDLESS, "cpu_seconds": None}
    if hasattr(settings, "budget"):
        keys["budget"] = budget
    with uncharged():
        learner = agent.learner_class(agent.game, settings.model_copy(update=keys))
        training = Training(agent.method(), learner, Rewards(stand_in), device)
    training.player = _HurriedPlayer(learner, training.rewards, device)
    training.player.deadline, unfinished = cpu_seconds() + seconds, 0.0
    try:
        while training.cost.games < games:
            training.next_round()
    except _OutOfTimeError as cut:
        unfinished = cut.games
    # An abandoned game has not met its endings. It has at least one, and an upper bound on calls allows for every leaf.
    unmet = math.ceil(unfinished * (budget * agent.game.max_length if referee.costly else 1))
    return training.cost.games + unfinished, len(stand_in.boards) + unmet if isinstance(stand_in, StandIn) else 0


@dataclass
class _OutOfTimeError(Exception):
    games: float  # The moves that were played, in whole games' worth.


class _HurriedPlayer(BlockPlayer):
    """Abandons self-play at the first move after `deadline`, since one game on a large board can take minutes."""

    deadline = math.inf

    def examples(self, play: SelfPlay) -> Examples:
        deadline, played = self.deadline, 0

        class HurriedPlay(SelfPlay):
            def play_out(self, choose: Callable[[Array, Array], Any], starts: Array | None = None) -> Plies:
                def choose_in_time(games: Array, positions: Array) -> Any:
                    nonlocal played
                    if played and cpu_seconds() > deadline:
                        moves = sum(map(len, _play_out(play.referee.game, play.starts)))
                        raise _OutOfTimeError(len(play.starts) * min(played / moves, 1))
                    played += len(games)
                    return choose(games, positions)

                return super().play_out(choose_in_time, starts)

        return super().examples(HurriedPlay(**vars(play)))
