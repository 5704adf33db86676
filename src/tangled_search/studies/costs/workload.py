"""Add up the parts of a command's work: searches, trainings, adjudication and tables.

- A search is timed on positions from random games, with a small budget and an untrained network. A stand-in for its
  adjudicator counts the boards that it asks about. A timed search is assumed to use all its time on every move.
- Adjudication costs those counts times the measured time of a few random boards.
- A training or a table follows a fixed model of its cost, which knows nothing of this machine's speed.
- Costly calls are bounded by the classes of boards that could be met, within `max_calls` and each allowance.
- A user's agent or an engine is asked for a few real moves, in a dry run only. Otherwise its time is left out.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from tangled_search.agents.base import Agent
from tangled_search.agents.learned import LearnedAgent, has_training, parent_agent
from tangled_search.agents.perfect import PerfectAgent
from tangled_search.agents.searching import SearchingAgent
from tangled_search.core.arrays import Array
from tangled_search.core.seeds import fingerprint
from tangled_search.core.storage.cache import is_cached
from tangled_search.games.referee import Referee
from tangled_search.games.spending import Spending
from tangled_search.learning.cpu_pace import NEAR_ENOUGH
from tangled_search.matches.match import Match, record_bytes
from tangled_search.matches.run_log import logged_openings
from tangled_search.matches.run_models import RunModels, needs_training
from tangled_search.studies.costs.timing import (
    MoveCost,
    board_seconds,
    move_cost,
    own_move_cost,
    sample_generator,
    sample_positions,
)
from tangled_search.tangled.adjudicators.base import Adjudicator
from tangled_search.tangled.adjudicators.classes.by_component import ComponentAdjudicator
from tangled_search.tangled.adjudicators.classes.classifier import count_classes
from tangled_search.tangled.adjudicators.tables.table import table_seconds
from tangled_search.tangled.game.rules import GREY, PURPLE
from tangled_search.tangled.referees.referee import tangled_referee

_PROGRAM_BYTES = 400_000_000  # Python, with its libraries and compiled kernels.
_BYTES_PER_TABLE_ENTRY = 8
_SAMPLE_BOARDS = 63


@dataclass(kw_only=True)
class Part:
    work: str
    cpu_seconds: float
    seconds: float  # Real time.
    advice: str  # What would shorten it.


class Workload:
    """The work that a command is about to do. The command adds each piece, and `price_boards` completes the sum.

    `effort` is roughly the CPU seconds to spend on each timing. With 0, the timings are as short as possible.

    Only a `dry` run asks a user's agents for moves, or a costly adjudicator for its price.
    """

    def __init__(self, workers: int, effort: float, models: RunModels | None, *, dry: bool) -> None:
        self._models = models
        self.workers, self._effort, self._dry = workers, effort, dry
        self.parts: dict[str, Part] = {}
        self.calls = 0
        self.quotes: Counter[str] = Counter()  # Such as `jobs`, from the adjudicators that give them.
        self.record_bytes = 0
        self.unknown: set[str] = set()  # The agents whose time is left out.
        self.unlimited: set[str] = set()  # The adjudicators that would call hardware, and have no cap.
        self._boards: Counter[Adjudicator] = Counter()
        self._boards_per_thread: Counter[Adjudicator] = Counter()  # `_boards` over the threads that share them.
        self._allowance_used: Counter[Spending] = Counter()  # Before this command, in a resumed run.
        self._calls_left: dict[object, int] = {}  # By cap.
        self._samples: dict[Adjudicator, Array] = {}
        self._counted: set[str] = set()  # Tables and trainings are shared, so each is counted once.
        self._table_bytes = self._working_bytes = 0
        self._positions = cache(sample_positions)
        self._move_costs: dict[tuple[Any, ...], MoveCost] = {}

    @property
    def memory_bytes(self) -> int:
        return _PROGRAM_BYTES + self.record_bytes + self._table_bytes + self._working_bytes

    def add(self, work: str, cpu_seconds: float, threads: float, advice: str) -> None:
        part = self.parts.setdefault(work, Part(work=work, cpu_seconds=0.0, seconds=0.0, advice=advice))
        part.cpu_seconds += float(cpu_seconds)
        part.seconds += float(cpu_seconds) / max(min(threads, self.workers), 1)

    def repeat(self, times: int) -> None:
        """Multiply the work so far, for a command that does it `times` times in a row."""
        self.record_bytes *= max(times, 1)
        for part in self.parts.values():
            part.cpu_seconds, part.seconds = times * part.cpu_seconds, times * part.seconds

    def match(self, match: Match, folder: Path | None = None) -> None:
        """Add the games that `folder` does not hold already."""
        done, count = {} if folder is None else logged_openings(folder), len(match.pairings)
        self.record_bytes += 2 * match.size * count * record_bytes(match.judge.game)
        for pairing in match.pairings:
            if (left := match.size - done.get(pairing, 0)) > 0:
                batch, agents = min(match.block_size(pairing), left), [match.agents[player] for player in pairing]
                plies, is_random = match.openings.plies, match.openings.given is None
                self.games(match.judge, agents, 2 * left, plies, batch, count * left / batch, random_openings=is_random)

    def games(
        self,
        judge: Referee,
        agents: Sequence[Agent[Any]],
        games: float,
        opening_plies: int,
        batch: int,
        threads: float,
        fewer: str = "fewer games",
        *,
        random_openings: bool = True,
    ) -> None:
        """Add `games` games between two agents, in blocks of `batch` openings. `fewer` goes into the advice."""
        moves = games * self._positions(judge.game, opening_plies)[1] / 2
        for agent in agents:
            if isinstance(agent, PerfectAgent) and random_openings:  # Fail now, not after the opponent's training.
                agent.solution_at(self._positions(judge.game, opening_plies)[0][:1])
            self.moves(agent, moves, batch, threads, opening_plies, fewer)
        self.boards(judge, games, threads)

    def moves(
        self, agent: Agent[Any], moves: float, batch: int, threads: float, opening_plies: int, fewer: str
    ) -> None:
        """Add the search for `moves` of the agent's moves, and the boards that it would ask its adjudicator about."""
        self.table(agent.referee, always=agent.needs_solution)
        if moves:
            # An experiment has one agent for each seed, and they all cost the same, though each may have an allowance.
            key = agent.spec, agent.game, agent.referee.label, agent.referee.spending, opening_plies, batch
            if key not in self._move_costs:
                self._move_costs[key] = self._time_move(agent, opening_plies, batch)
            cost = self._move_costs[key]
            limit = "a smaller budget" if agent.settings.seconds is None else "fewer seconds"
            threads = 1 if cost.takes_turns else threads
            self.add(
                f"the search of {agent.label}", moves * cost.seconds, threads, f"give it {limit}, or ask for {fewer}"
            )
            for adjudicator, boards in cost.boards:
                self.ask(adjudicator, moves * boards, threads)
            self._working_bytes = max(self._working_bytes, int(cost.tree_bytes * min(threads, self.workers)))

    def trainings(self, agents: Sequence[Agent[Any]]) -> None:
        """Add the trainings that these agents would need on first use."""
        for agent in agents:
            if has_training(agent) and needs_training(agent, self._models):
                self.trainings([] if (parent := parent_agent(agent)) is None else [parent])
                self.training(agent)

    def training(
        self, agent: LearnedAgent[Any], done: Mapping[str, float] | None = None, seconds: float = np.inf
    ) -> None:
        """Add the rest of a training. `done` is the last line of its log, and `seconds` limits its whole real time."""
        if (key := fingerprint(agent.training_identity)) in self._counted:
            return
        self._counted.add(key)
        settings, effort = agent.settings.train, agent.settings.train.effort(agent.game)
        each = effort.seconds(settings.leaves_per_game(effort), settings.examples_per_game(effort) * settings.reuse)
        threads = 1 if agent.rewards.costly else min(settings.blocks * (settings.lag + 1), self.workers)
        shares = [(agent.rewards.early, 1.0)]
        if agent.rewards.late is not None:
            shares = [(agent.rewards.early, settings.late_from), (agent.rewards.late, 1 - settings.late_from)]
        endings = settings.endings_per_game(effort)
        judging = sum(share * endings * self._expected_seconds(referee) for referee, share in shares)
        spent = Counter(done)
        for referee, share in shares:
            if referee.spending is not None and referee.spending.planned:
                # Self-play is repeated after costly scores are fetched, so count it twice.
                rounds = share * (settings.games or 0) / settings.parallel_games
                each *= 1 + share * min((referee.spending.allowance or 0) / max(rounds, 1), 1)
        cpu_seconds = min(
            NEAR_ENOUGH * (settings.cpu_seconds or np.inf) - spent["cpu_seconds"],
            (seconds - spent["seconds"]) * threads,
        )
        games = np.inf if settings.games is None else settings.games - spent["games"]
        games = max(min(games, cpu_seconds / (each + judging)), 0)
        self.add(f"training {agent.label}", games * each, threads, "give it fewer games or seconds, or a trained model")
        # The games that are left may all be of the late stage, whose allowance is drawn on last.
        late_games = min(games, (1 - shares[0][1]) * (settings.games or games + spent["games"]))
        answers = int(spent["costly_answers"])
        for (referee, _), count in zip(shares, (games - late_games, late_games), strict=False):
            self.boards(referee, count * endings, threads)
            if (spending := referee.spending) is not None and spending.allowance is not None:
                self._allowance_used[spending] = had = min(answers, spending.allowance)
                answers -= had

    def boards(self, referee: Referee, count: float, threads: float) -> None:
        """Add the judging of `count` finished games."""
        self.table(referee)
        if not referee.instant:
            self.ask(tangled_referee(referee).adjudicator, count, threads)

    def ask(self, adjudicator: Adjudicator, count: float, threads: float, colourings: Array | None = None) -> None:
        """Add `count` boards for the adjudicator to score. `colourings` are those boards, if they are known."""
        self._boards[adjudicator] += round(count)
        self._boards_per_thread[adjudicator] += round(count / max(min(threads, self.workers), 1))
        if colourings is not None:
            self._samples[adjudicator] = sample_generator().permutation(colourings)[:_SAMPLE_BOARDS]

    def table(self, referee: Referee, *, always: bool = False) -> None:
        """Add the table of all finished boards, if it is worth building or is `always` needed."""
        if not referee.game.adjudicated or not (always or referee.instant):
            return
        adjudicator = tangled_referee(referee).adjudicator
        if (key := fingerprint([adjudicator.board.identity, adjudicator.identity])) in self._counted:
            return
        self._counted.add(key)
        self._table_bytes += _BYTES_PER_TABLE_ENTRY * (boards := 3 ** len(adjudicator.board.edges))
        if referee.table_key is not None and not is_cached("tables", referee.table_key):
            work = f"scoring every board with {adjudicator.label}"
            self.add(work, table_seconds(adjudicator), self.workers, "use a cheaper judge")
        elif not referee.instant:
            self.ask(adjudicator, boards, self.workers)

    def price_boards(self) -> None:
        """Add the time and the costly calls of adjudication. Call this last, when all the boards are counted."""
        by_label: Counter[str] = Counter()
        for adjudicator, asked in self._boards.items():
            by_label[adjudicator.label] += _distinct(adjudicator, asked)
        for adjudicator, asked in (+self._boards).items():
            sample, threads = self._sample(adjudicator), asked / max(self._boards_per_thread[adjudicator], 1)
            expense, boards = adjudicator.expense(sample), _distinct(adjudicator, asked)
            each = expense.board_seconds
            if self._effort:
                each = board_seconds(adjudicator, sample, self._effort, patient=self._dry)
            calls = self._add_calls(adjudicator, asked)
            cheaper = "adjudicator.reads=256" if hasattr(adjudicator.settings, "reads") else "adjudicator=sa"
            advice = (
                f"give the agents a smaller budget or a cheaper adjudicator, as with {cheaper}, or play fewer games"
            )
            if adjudicator in self._samples:
                advice = "use a cheaper judge, or fewer reads"
            work = f"adjudicating {_to_two_figures(by_label[adjudicator.label]):,} boards with {adjudicator.label}"
            self.add(work, boards * each + calls * expense.call_seconds, threads, advice)

    def _time_move(self, agent: Agent[Any], opening_plies: int, batch: int) -> MoveCost:
        positions = self._positions(agent.game, opening_plies)[0]
        if agent.is_foreign and not self._dry:
            self.unknown.add(agent.label)
        elif isinstance(agent, SearchingAgent):
            with agent.blamed("decide"):
                return move_cost(agent.for_timing(), positions, batch, self._effort or 0.005)
        elif agent.own_class is not None and agent.referee.costly:
            self.unknown.add(agent.label)
        elif agent.is_foreign:
            return own_move_cost(agent, positions, self._effort)
        return MoveCost()

    def _sample(self, adjudicator: Adjudicator) -> Array:
        shape = _SAMPLE_BOARDS, len(adjudicator.board.edges)
        return self._samples.get(adjudicator, sample_generator().integers(GREY, PURPLE + 1, shape, np.uint8))

    def _expected_seconds(self, referee: Referee) -> float:
        if referee.instant:
            return 0.0
        adjudicator = tangled_referee(referee).adjudicator
        expense = adjudicator.expense(self._sample(adjudicator))
        return expense.board_seconds or expense.call_seconds  # Few of a hybrid's boards may need a call.

    def _add_calls(self, adjudicator: Adjudicator, boards: int) -> int:
        """Add an upper bound on the costly calls for `boards`, and return it."""
        if (spending := adjudicator.spending) is None:
            return 0
        if spending.cap not in self._calls_left:
            self._calls_left[spending.cap] = spending.most_shared_calls(priced=self._dry)
        taken, sample = self._allowance_used[spending], self._samples.get(adjudicator)
        calls = spending.most_calls(boards, priced=self._dry, taken=taken, sample=sample)
        calls = min(calls, self._calls_left[spending.cap])
        self._calls_left[spending.cap] -= calls
        self.calls += calls
        if calls and spending.lacks_limit:
            self.unlimited.add(adjudicator.label)
        if self._dry:
            self.quotes.update(spending.quote(calls))
        return calls


def _distinct(adjudicator: Adjudicator, asked: int) -> int:
    board = adjudicator.board
    return min(asked, count_classes(board) if isinstance(adjudicator, ComponentAdjudicator) else 3 ** len(board.edges))


def _to_two_figures(count: int) -> int:
    return int(float(f"{count:.2g}"))
