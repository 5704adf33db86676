"""One training of any method: rounds of self-play, each followed by learning.

Round r is planned, with the weights that it will play with, just after round r - 1 - lag has been learned from. That
order alone fixes the result, so it is the same wherever and whenever the blocks are played.
"""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tangled_search.core.errors import TangledSearchError
from tangled_search.core.storage.ledger import Ledger
from tangled_search.core.version import VERSION
from tangled_search.core.workers import cpu_seconds, elapsed_seconds, helped_by, stop_if_cancelled, thread_pool
from tangled_search.learning.blocks import BlockPlayer, SelfPlayBlock, SelfPlayed
from tangled_search.learning.cpu_pace import CpuPace, wall_clock_round
from tangled_search.learning.learner import Learner
from tangled_search.learning.rewards import Rewards
from tangled_search.learning.settings import TrainSettings
from tangled_search.learning.state import TrainingState
from tangled_search.nets.model_file import Model, ModelCard, TrainingCost, prefixed, section
from tangled_search.nets.network import DeviceName
from tangled_search.nets.objective import Examples

_FINAL_RATE_SHARE = 0.02


class Training:
    def __init__(self, method: str, learner: Learner[Any], rewards: Rewards, device: DeviceName = "auto") -> None:
        self.method, self.learner, self.game = method, learner, learner.game
        self.rewards = rewards.with_new_allowances()
        self.settings: TrainSettings = learner.settings
        self.settings.require_room(self.game)
        self.state = TrainingState(self.game, self.settings, learner.objective, device)
        self.cost = TrainingCost()
        self.parent: dict[str, Any] = {}  # What the model's card says of the model that it started from.
        self.cpu_pace = None if self.settings.cpu_seconds is None else CpuPace(self.settings.cpu_seconds)
        self.player = BlockPlayer(learner, self.rewards, device)
        self.spending_folder: Path | None = None  # Default: in the training's own folder.
        self._calls = {False: Ledger(), True: Ledger()}  # Its own costly calls, by whether the stage is late.
        self._planned: deque[SelfPlayBlock] = deque()  # Rounds that are planned and not yet learned from.
        self._start: Callable[[SelfPlayBlock], Future[SelfPlayed]] | None = None
        self._when: Callable[[], bool] = lambda: True
        self._started: dict[int, list[Future[SelfPlayed]]] = {}  # Running blocks, by their round's first game.
        self._seconds_aside = 0.0  # Of self-play inside `set_aside`. The next round is charged for them.

    @contextmanager
    def spread_over(
        self,
        threads: int,
        play: Callable[[SelfPlayBlock], SelfPlayed] | None = None,
        when: Callable[[], bool] = lambda: True,
        learning_threads: int | None = None,
    ) -> Iterator[None]:
        """In this context, `play` plays the blocks on `threads` threads, while the caller's thread learns.

        `learning_threads` share the gradient of a batch, by default as many. While `when()` is false, as it is while
        other trainings use the cores, the caller does all the work itself. Which boards a cap on costly calls pays for
        depends on their order, so a costly training keeps to one thread.
        """
        if self.rewards.costly or (threads == 1 and play is None):
            yield
            return
        with thread_pool(threads) as submit, helped_by(learning_threads or threads, when):
            self._start, self._when = lambda block: submit(partial(play or self.player.play, block)), when
            try:
                yield
            finally:
                self._start, self._started = None, {}

    @contextmanager
    def recorded_in(self, folder: Path) -> Iterator[None]:
        """Keep in `folder` what the training spends. That includes rounds since the last checkpoint."""
        with ExitStack() as stack:
            for late, stage in enumerate(Rewards._fields):
                spending = self.rewards.referee(bool(late)).spending
                if spending is not None and "calls" in spending.ledgers:
                    self._calls[bool(late)] = calls = Ledger(spending.ledgers["calls"].settle)
                    stack.enter_context(calls.kept_in(folder / f"{stage}-calls.jsonl"))
            for stage, spending in self.rewards.allowances.items():
                stack.enter_context(spending.ledgers["answers"].kept_in(folder / f"{stage}-answers.jsonl"))
                spending.upgrade()
            self.cost.costly_calls = max(self.cost.costly_calls, sum(each.count for each in self._calls.values()))
            yield

    def progress(self, seconds: float) -> float:
        """The share that is done. With no count of games and no CPU time, that is of `seconds` on the wall clock."""
        if self.cpu_pace is not None:
            return self.cpu_pace.progress(self.cost)
        if (games := self.settings.games) is None:
            return min(self.cost.seconds / seconds, 1.0)
        return min(self.cost.games / games, 1.0) if games else 1.0

    def next_round(self, clock_progress: float = 0.0) -> dict[str, float]:
        """Learn from one round, and return the mean losses.

        `clock_progress` is the share that is done of a training that is paced by the clock.
        """
        cpu_before = self.cost.cpu_seconds
        with self._charged():
            while len(self._planned) <= self.settings.lag and (planned := self._plan(clock_progress)):
                self._planned.append(planned)
        if self._start is not None and self._when():
            for planned in self._planned:
                if planned.first_game not in self._started:
                    self._started[planned.first_game] = list(map(self._start, planned.split(self.settings.blocks)))
        oldest, start = self._planned[0], time.monotonic()
        if oldest.first_game not in self._started:
            played = self._play_here(oldest)
        else:
            played = [future.result() for future in self._started.pop(oldest.first_game)]
        self._count_answers(oldest)
        cost = self.cost
        waited, self._seconds_aside = time.monotonic() - start + self._seconds_aside, 0.0
        cost.seconds += max(waited - max(block.setup_seconds for block in played), 0.0)
        with self._charged():
            examples = Examples.join([block.examples for block in played])
            losses = self._learn(examples, oldest.rate_progress, played[0].rng)
        self._planned.popleft()
        cost.games, cost.positions = oldest.end, cost.positions + len(examples.states)
        cost.evaluations += sum(block.leaves for block in played)
        cost.cpu_seconds += sum(block.cpu_seconds for block in played)
        if self.cpu_pace is not None:
            self.cpu_pace.note_round(oldest.games, cost.cpu_seconds - cpu_before)
        return losses

    def _play_here(self, planned: SelfPlayBlock) -> list[SelfPlayed]:
        """Play a round on this thread, and count what its rewards cost."""
        calls, cost = self._calls[planned.late], self.cost
        calls_before = calls.count
        with calls.charged():
            played = list(map(self.player.play, planned.split(self.settings.blocks)))
        cost.costly_calls += calls.count - calls_before
        return played

    def _count_answers(self, planned: SelfPlayBlock) -> None:
        cost, (calls, answers, overturned) = self.cost, self.rewards.taken_in_advance()
        cost.costly_calls += 0 if cost.games else calls
        cost.unconverged = max(cost.unconverged, self.rewards.referee(planned.late).usage.get("unconverged", 0))
        cost.costly_answers = answers + sum(each.answers for each in self.rewards.allowances.values())
        cost.overturned = overturned + sum(each.overturned for each in self.rewards.allowances.values())

    def wait_for_blocks(self) -> None:
        """Wait for the running blocks, so that none is played while the training's clock is stopped."""
        with self._charged():
            wait([future for futures in self._started.values() for future in futures])

    @contextmanager
    def set_aside(self) -> Iterator[None]:
        """For other work between two rounds. Running blocks go on, so the clock runs until the last of them ends."""
        start, ends = time.monotonic(), list[float]()
        running = [future for futures in self._started.values() for future in futures if not future.done()]
        for future in running:
            future.add_done_callback(lambda _: ends.append(time.monotonic()))
        yield
        self._seconds_aside += (time.monotonic() if len(ends) < len(running) else max(ends, default=start)) - start

    def _plan(self, clock_progress: float) -> SelfPlayBlock | None:
        """The next round, or None at the end of a stage until every round of that stage has been learned from."""
        state, settings = self.state, self.settings
        state.games = first = self._planned[-1].end if self._planned else self.cost.games
        most = settings.parallel_games
        if self.cpu_pace is not None:
            most = self.cpu_pace.round_games(self.cost, first - self.cost.games, most)
            clock_progress = self.cpu_pace.progress(self.cost, first - self.cost.games)
        elif settings.games is None:
            most, clock_progress = wall_clock_round(self.cost.games, first, clock_progress, most)
        if not most or (settings.games is not None and first >= settings.games):
            return None
        state.progress = state.rate_progress = first / settings.games if settings.games else clock_progress
        # A timed training expects the count of games that its pace so far would give.
        whole = settings.games or (math.ceil(first / clock_progress) if clock_progress else 0)
        ends, late = settings.stage_ends(whole), state.progress >= settings.late_from
        if self.rewards.late is not None:
            ends.append(_games_before(settings.late_from, whole))
            late = first >= ends[-1] if settings.games else late
        switches = self.rewards.late is not None and any(planned.late != late for planned in self._planned)
        if self._planned and (first in ends or switches or self.learner.starts_afresh(state)):
            return None
        games = min([most, *(end - first for end in (*ends, settings.games or 0) if end > first)])
        return SelfPlayBlock(first, games, late, self.learner.begin_round(state), state.rate_progress)

    def _learn(self, examples: Examples, rate_progress: float, rng: np.random.Generator) -> dict[str, float]:
        rate, steps = self.settings.learning_rate * (1 - (1 - _FINAL_RATE_SHARE) * rate_progress), []
        with self.state.network.running():
            for batch in self.learner.batches(self.state, examples, rng):
                stop_if_cancelled()
                steps.append(self.state.fitter.fit(batch, rate, rng))
        losses = {name: float(np.mean([step[name] for step in steps])) for name in steps[0]}
        if not all(map(math.isfinite, losses.values())):
            raise TangledSearchError(f"Training {self.method} diverged. Use a smaller train.learning_rate.")
        return losses

    @contextmanager
    def _charged(self) -> Iterator[None]:
        start, start_cpu = elapsed_seconds(), cpu_seconds()
        yield
        self.cost.seconds += elapsed_seconds() - start
        self.cost.cpu_seconds += cpu_seconds() - start_cpu

    def start_from(self, model: Model, name: str) -> None:
        """Fine-tune: take the weights, and nothing else."""
        self.state.network.load_weights(model.arrays)
        self.parent = {"parent": model.checksum, "parent_name": name, "parent_cost": model.card.total_cost}

    def checkpoint(self) -> Model:
        """The model, with all else that `restore` needs to go on as if it had never stopped."""
        arrays = self.state.arrays() | self.rewards.arrays()
        for place, planned in enumerate(self._planned):
            arrays |= prefixed(planned.arrays(), f"round{place}.")
        return Model(self.card(), arrays)

    def restore(self, checkpoint: Model) -> None:
        self.state.restore(checkpoint.arrays)
        self.rewards.restore(checkpoint.arrays)
        self._planned.clear()
        while kept := section(checkpoint.arrays, f"round{len(self._planned)}."):
            self._planned.append(SelfPlayBlock.restored(kept))
        self.cost = checkpoint.card.cost.model_copy()

    def model(self) -> Model:
        return Model(self.card(), self.state.network.weights())

    def card(self) -> ModelCard:
        return ModelCard(
            method=self.method,
            game=self.game.identity,
            game_label=self.game.label,
            game_definition=self.game.definition,
            adjudicator=self.rewards.identity,
            adjudicator_label=self.rewards.label,
            **self.parent,
            settings=self.settings.stored(),
            heads=self.settings.heads._asdict(),
            cost=self.cost.model_copy(),
            device=self.state.network.device_name,
            version=VERSION,
        )


def _games_before(share: float, games: int) -> int:
    return math.floor(round(share * games, 6))
