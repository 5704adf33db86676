"""Scale timed samples up to a command's whole work, and bound its costly calls."""

from collections import Counter
from collections.abc import Callable, Hashable
from statistics import fmean
from typing import Any, TypeVar

from tangled_search.agents.base import Agent
from tangled_search.agents.perfect import PerfectAgent
from tangled_search.agents.searching import SearchingAgent
from tangled_search.core.arrays import Array
from tangled_search.core.progress import LONG_SECONDS
from tangled_search.core.seeds import fingerprint
from tangled_search.core.storage.cache import is_cached
from tangled_search.games.referee import BoardCost, Referee
from tangled_search.games.spending import Spending
from tangled_search.learning.driver import TRAINING_ADVICE
from tangled_search.matches.match import record_bytes
from tangled_search.matches.run_log import logged_openings
from tangled_search.search.driver import TreeSearch
from tangled_search.studies.costs.estimate_result import Part
from tangled_search.studies.costs.samples import Cost, sample_games, time_move, time_training_game
from tangled_search.studies.costs.work import ToAsk, ToJudge, ToPlay, ToSpend, ToTabulate, ToTrain, Work

Timed = TypeVar("Timed")

_PAIRINGS_TIMED = 4
_QUICKEST_GAME_SECONDS = 1e-6  # Stands for a training game that is not timed.
_PROGRAM_BYTES = 400_000_000  # Python, with its libraries and compiled kernels.
_BYTES_PER_TABLE_ENTRY = 8
_GLANCE_SECONDS = 0.01
# Work with still slower leaves may pass for short. Its steps are then small, so its own pace soon announces it.
_SLOW_LEAF_SECONDS = 20e-6


class Estimator:
    """Making one does the timings, each of about `seconds`.

    With 0 seconds it only glances at the work, to see if it may be long: small searches and trainings are left out,
    and no board is judged. Only a `dry` run calls a user's agent or learner, or asks an adjudicator for its price.
    """

    def __init__(self, work: Work, seconds: float, *, dry: bool) -> None:
        self._workers, self._item_count, self._seconds, self._dry = work.context.workers, len(work.items), seconds, dry
        self._equal_moves = work.equal_moves
        self.parts: dict[str, Part] = {}
        self.calls = 0
        self.quotes: Counter[str] = Counter()  # Such as `jobs`, from the adjudicators that give them.
        self.unknown: set[str] = set()  # The agents whose time is left out.
        self.unlimited: set[str] = set()  # The adjudicators that would call hardware, and have no cap.
        self._timed: dict[Hashable, Any] = {}  # A study repeats the same work for each seed.
        self._counted: set[str] = set()  # Tables and trainings are shared, so each is counted once.
        self._judging: dict[Hashable, ToJudge] = {}  # Equal referees share their answers.
        self._allowance_used: Counter[Spending] = Counter()  # Before this command, in a resumed run.
        self._calls_left: dict[object, int] = {}  # By cap.
        self._repeats, self._held_bytes, self._tree_bytes = work.repeats, _PROGRAM_BYTES, 0
        self._add_advance(work.context.judge)
        for item in work.items:
            match item:
                case ToTrain():
                    self._train(item)
                case ToPlay():
                    self._play(item)
                case ToAsk():
                    self._ask(item)
                case ToJudge():
                    self._judge(item)
                case ToTabulate(referee):
                    self._tabulate(referee, always=True)
                case ToSpend():
                    self._add(item.work, item.cpu_seconds, self._workers, item.advice)
        for judging in self._judging.values():
            self._add_judging(judging)
        self.memory_bytes = self._held_bytes + self._tree_bytes

    def _train(self, item: ToTrain) -> None:
        agent = item.agent
        if not self._is_new(agent.training_identity) or item.is_over:
            return
        settings, (early, late) = agent.settings.train, agent.rewards
        stages = [(early, 1.0)] if late is None else [(early, settings.late_from), (late, 1 - settings.late_from)]
        threads = 1 if agent.rewards.costly else min(settings.blocks * (settings.lag + 1), self._workers)
        limit = min(item.left("cpu_seconds"), item.left("seconds") * threads)
        costs = [self._training_game(item, referee) for referee, _ in stages]
        playing = judging = 0.0  # CPU seconds for a game.
        for (referee, share), cost in zip(stages, costs, strict=True):
            playing += share * cost.seconds
            judging += share * cost.boards[0][1] * _board_seconds(referee)
        games = min(item.left("games"), limit / max(playing + judging, _QUICKEST_GAME_SECONDS))
        cpu_seconds = games * playing if settings.games is not None else limit - games * judging
        self._add(f"training {agent.label}", cpu_seconds, threads, TRAINING_ADVICE)
        # The games that are left may all be of the late stage, whose allowance is drawn on last.
        late_games = min(games, (1 - stages[0][1]) * (games + item.done.get("games", 0)))
        answers = int(item.done.get("costly_answers", 0))
        for (referee, _), cost, count in zip(stages, costs, (games - late_games, late_games), strict=False):
            self._judge(ToJudge(referee, count * cost.boards[0][1], threads=threads))
            if (spending := referee.spending) is not None and spending.allowance is not None:
                self._allowance_used[spending] = min(answers, spending.allowance)
                answers -= self._allowance_used[spending]

    def _training_game(self, item: ToTrain, referee: Referee) -> Cost:
        agent, settings = item.agent, item.agent.settings.train
        untimed = Cost(boards=((referee, 1),))
        leaves = item.left("games") * agent.game.max_length * getattr(settings, "budget", 1)
        if (referee.instant and settings.games is None) or self._is_small(referee, leaves):
            return untimed
        if agent.own_code and not self._dry:
            self.unknown.add(agent.label)
            return untimed
        key = agent.method(), agent.game, referee.label, fingerprint(settings.stored() | {"seed": 0})
        return self._once(key, lambda: time_training_game(agent, referee, self._seconds or _GLANCE_SECONDS))

    def _play(self, item: ToPlay) -> None:
        match, game = item.match, item.match.judge.game
        done = {} if item.folder is None else logged_openings(item.folder)
        records = 2 * match.size * len(match.pairings) * item.times * max(self._repeats, 1)
        self._held_bytes += round(records * record_bytes(game))
        left = {pairing: count for pairing in match.pairings if (count := match.size - done.get(pairing, 0)) > 0}
        timed = [[match.agents[player] for player in pairing] for pairing in left][:: 1 + len(left) // _PAIRINGS_TIMED]
        for pairing, openings in left.items():
            games, batch = 2 * openings * item.times, min(match.block_size(pairing), -(-openings // match.seeds))
            threads = item.side_by_side * len(left) * openings / batch
            for agent in (match.agents[player] for player in pairing):
                if isinstance(agent, PerfectAgent) and match.openings.given is None:
                    # Fail now, not after the opponent's training.
                    agent.solution_at(self._games([agent, agent], match.openings.plies)[0][:1])
                if self._needs_timing(agent, games * len(left) * game.max_length):
                    samples = [self._games(agents, match.openings.plies) for agents in timed]
                    moves = games * fmean(length for _, length in samples) / 2
                    self._add_moves(ToAsk(agent, round(moves), batch), samples[0][0], threads, item.fewer)
            self._judge(ToJudge(match.judge, games, threads=threads))

    def _ask(self, item: ToAsk) -> None:
        agent, count, batch = item
        if count and self._needs_timing(agent, count):
            self._add_moves(item, sample_games([agent, agent], 0, 0)[0], count / batch, "fewer positions")

    def _games(self, agents: list[Agent[Any]], opening_plies: int) -> tuple[Array, float]:
        key = *(agent.spec for agent in agents), agents[0].game, opening_plies
        return self._once(key, lambda: sample_games(agents, opening_plies, self._seconds))

    def _needs_timing(self, agent: Agent[Any], most_moves: float) -> bool:
        """Whether to time the agent's moves. Its table is added in any case."""
        self._tabulate(agent.referee, always=agent.needs_solution)
        if not isinstance(agent, SearchingAgent) and not agent.is_foreign:
            return False
        can_ask = agent.own_class is not None and not isinstance(agent, SearchingAgent)
        may_pay = can_ask and agent.referee.spending is not None
        if agent.is_foreign and (may_pay or not self._dry):
            self.unknown.add(agent.label)
            return False
        leaves = agent.settings.budget
        if agent.move_seconds is not None:
            leaves = round(agent.move_seconds * TreeSearch.leaves_per_second)
        return not self._is_small(agent.referee, most_moves * leaves)

    def _add_moves(self, item: ToAsk, positions: Array, threads: float, fewer: str) -> None:
        agent, moves, batch = item
        cost = self._move(agent, positions, batch)
        if agent in self._equal_moves:
            seconds = max(self._move(each, positions, batch).seconds for each in self._equal_moves)
            cost = cost._replace(seconds=seconds)
        limit = "a smaller budget" if agent.move_seconds is None else "fewer seconds"
        threads = 1 if cost.takes_turns else threads
        self._add(f"the search of {agent.label}", moves * cost.seconds, threads, f"give it {limit}, or ask for {fewer}")
        for referee, boards in cost.boards:
            self._judge(ToJudge(referee, moves * boards, threads=threads))
        self._tree_bytes = max(self._tree_bytes, int(cost.tree_bytes * min(threads, self._workers)))

    def _move(self, agent: Agent[Any], positions: Array, batch: int) -> Cost:
        key = agent.spec, agent.game, agent.referee.label, agent.referee.spending, agent.move_seconds, batch
        return self._once(key, lambda: time_move(agent, positions, batch, self._seconds or _GLANCE_SECONDS))

    def _add_advance(self, referee: Referee) -> None:
        if (spending := referee.spending) is not None and self._is_new([spending.name, referee.identity]):
            calls, cpu_seconds = spending.in_advance()
            self._add(f"fitting {referee.label}", cpu_seconds, 1, "give it fewer calls or steps")
            self.calls += calls
            if self._dry and calls:
                self.quotes.update(spending.quote(calls))

    def _tabulate(self, referee: Referee, *, always: bool = False) -> None:
        self._add_advance(referee)
        if not referee.game.adjudicated or not (always or referee.instant):
            return
        if self._is_new(referee.table_key or [referee.game.identity, referee.identity]):
            is_unbuilt = referee.table_key is not None and not is_cached("tables", referee.table_key)
            if referee.instant and not is_unbuilt and not self._seconds:
                return  # It takes only memory, which a glance does not report.
            cost = referee.time_boards(self._seconds if is_unbuilt else 0)
            self._held_bytes += _BYTES_PER_TABLE_ENTRY * cost.boards
            if is_unbuilt:
                work = f"scoring every board with {referee.label}"
                self._add(work, cost.classes * cost.seconds, self._workers, "use a cheaper judge")
            elif not referee.instant:
                self._judge(ToJudge(referee, cost.boards, threads=self._workers))

    def _judge(self, item: ToJudge) -> None:
        self._add_advance(referee := item.referee)
        if item.sample is None and referee.instant:
            self._tabulate(referee)
        elif item.boards:
            key = referee.game, fingerprint(referee.identity), referee.spending
            known = self._judging.get(key, item._replace(boards=0))
            self._judging[key] = known._replace(
                boards=known.boards + item.boards, threads=max(known.threads, item.threads)
            )

    def _add_judging(self, item: ToJudge) -> None:
        referee, key = item.referee, (item.referee.game, item.referee.label)
        cost = self._once(key, lambda: referee.time_boards(self._seconds, item.sample))
        calls = self._add_calls(item)
        # The spenders of one cap have a part between them.
        alike = [each for each in self._judging.values() if each.referee.label == referee.label]
        in_all = sum(min(each.boards, cost.classes) for each in alike)
        advice = "use a cheaper judge, or fewer reads"
        if item.sample is None:
            advice = f"give the agents a smaller budget or a cheaper adjudicator, as with {cost.cheaper}, "
            advice += "or play fewer games"
        work = f"adjudicating {round(float(f'{in_all:.2g}')):,} boards with {referee.label}"
        cpu_seconds = min(item.boards, cost.classes) * cost.seconds + calls * cost.call_seconds
        self._add(work, cpu_seconds, item.threads, advice)

    def _add_calls(self, item: ToJudge) -> int:
        """Add an upper bound on the costly calls for these boards, and return it."""
        if (spending := item.referee.spending) is None:
            return 0
        if spending.cap not in self._calls_left:
            self._calls_left[spending.cap] = spending.most_shared_calls(priced=self._dry)
        taken = self._allowance_used[spending]
        calls = spending.most_calls(round(item.boards), priced=self._dry, taken=taken, sample=item.sample)
        calls = min(calls, self._calls_left[spending.cap])
        self._calls_left[spending.cap] -= calls
        self.calls += calls
        if calls and spending.lacks_limit:
            self.unlimited.add(item.referee.label)
        if self._dry:
            self.quotes.update(spending.quote(calls))
        return calls

    def _add(self, work: str, cpu_seconds: float, threads: float, advice: str) -> None:
        if cpu_seconds := float(cpu_seconds * self._repeats):
            part = self.parts.setdefault(work, Part(work=work, cpu_seconds=0.0, seconds=0.0, advice=advice))
            part.cpu_seconds += cpu_seconds
            part.seconds += cpu_seconds / max(min(threads, self._workers), 1)

    def _is_small(self, referee: Referee, most_leaves: float) -> bool:
        """Whether a glance leaves out this item. Each leaf may be a board, and the other items may be as large."""
        if self._seconds or (referee.spending is not None and referee.spending.lacks_limit):
            return False
        most_seconds = most_leaves * (_SLOW_LEAF_SECONDS + self._once(referee, lambda: _board_seconds(referee)))
        return most_seconds * self._item_count * self._repeats < LONG_SECONDS

    def _is_new(self, identity: object) -> bool:
        is_new = (key := fingerprint(identity)) not in self._counted
        self._counted.add(key)
        return is_new

    def _once(self, key: Hashable, time: Callable[[], Timed]) -> Timed:
        if key not in self._timed:
            self._timed[key] = time()
        return self._timed[key]


def _board_seconds(referee: Referee) -> float:
    """The nominal time that a finished board adds to a search. Few of a hybrid's boards may need a call."""
    cost = BoardCost() if referee.instant else referee.time_boards(0)
    return cost.seconds or cost.call_seconds
