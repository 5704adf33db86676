"""The interface between a search kernel and whatever values its leaves.

Many trees advance in step. Each runs until it needs a value that the kernel cannot supply. It then files a request and
keeps a *ticket*, which is the row where the answer will be. Python answers all the requests of a round with one
evaluator call and one referee call.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol, cast

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.bits import copy_words
from tangled_search.core.compiled.kernels import inline, inline_methods, kernel
from tangled_search.core.workers import cpu_seconds, stop_if_cancelled
from tangled_search.games.base import Game
from tangled_search.games.referee import Referee
from tangled_search.games.rules import Rules

NO_TICKET = -1
_OPEN, _FINISHED = 0, 1


class Evaluation(NamedTuple):
    logits: Array  # float32 [positions, actions], unmasked; or [positions, 0] with no policy.
    values: Array  # float32 [positions], the first player's.


class Evaluator(Protocol):
    def __call__(self, states: Array) -> Evaluation:
        """Estimates for unfinished positions. Each row depends on that position alone."""


@inline_methods
class InKernel(Protocol):
    """An evaluator that kernels call as they call the rules: a NamedTuple with its weights and its scratch space.

    Values are the first player's, and depend on the position alone. NaN means that Python must be asked.
    """

    def position_value(self, rules: Rules, state: Array) -> float:
        """The value of an unfinished position."""
        return math.nan

    def move_logit(self, move: int) -> float:
        """The logit of a legal move in the position that `position_value` was last given."""
        return math.nan

    def set_parent(self, rules: Rules, state: Array) -> None:
        """Prepare for `child_value`."""

    def child_value(self, rules: Rules, state: Array, move: int) -> float:
        """The value of the unfinished position to which `move` has led from the parent."""
        return self.position_value(rules, state)


class OnlyInPython(NamedTuple):
    unused: int = 0


class CompiledEvaluator:
    """An `Evaluator` for which a search need not return to Python."""

    def __init__(self, game: Game, in_kernel: Callable[[], InKernel], *, with_policy: bool) -> None:
        """Each `in_kernel()` has its own scratch space, and serves one thread until the weights change."""
        self.in_kernel = in_kernel
        self._game, self._actions = game, game.action_count if with_policy else 0

    def __call__(self, states: Array) -> Evaluation:
        game, count = self._game, len(states)
        evaluation = Evaluation(np.zeros((count, self._actions), np.float32), np.empty(count, np.float32))
        _evaluate(game.rules, self.in_kernel(), np.ascontiguousarray(states), game.move_buffer(), evaluation)
        return evaluation


@kernel
def _evaluate(rules: Rules, network: InKernel, states: Array, moves: Array, evaluation: Evaluation) -> None:
    for row in range(len(states)):
        evaluation.values[row] = network.position_value(rules, states[row])
        for index in range(rules.legal_moves(states[row], moves) if evaluation.logits.shape[1] else 0):
            evaluation.logits[row, moves[index]] = network.move_logit(moves[index])


def in_kernel(evaluator: Evaluator | None) -> InKernel:
    return evaluator.in_kernel() if isinstance(evaluator, CompiledEvaluator) else cast(InKernel, OnlyInPython())


class Leaves(NamedTuple):
    """One round's requests, and the previous round's answers. A ticket is a row."""

    counts: Array  # int64 [2]: the requests so far for open and for finished positions.
    open_states: Array
    logits: Array
    values: Array
    finished_states: Array
    results: Array
    scores: Array

    @staticmethod
    def allocate(capacity: int, words: int, actions: int) -> "Leaves":
        return Leaves(
            np.zeros(2, np.int64),
            np.empty((capacity, words), np.uint64),
            np.empty((capacity, actions), np.float32),
            np.empty(capacity, np.float32),
            np.empty((capacity, words), np.uint64),
            np.empty(capacity),
            np.empty(capacity),
        )


@inline
def ask_evaluator(leaves: Leaves, state: Array) -> int:
    ticket = leaves.counts[_OPEN]
    copy_words(state, leaves.open_states[ticket])
    leaves.counts[_OPEN] += 1
    return ticket


@inline
def ask_referee(leaves: Leaves, state: Array) -> int:
    ticket = leaves.counts[_FINISHED]
    copy_words(state, leaves.finished_states[ticket])
    leaves.counts[_FINISHED] += 1
    return ticket


def budgets_until(budget: int, deadline: float | None) -> Iterator[int]:
    """The budget for each round. Once a round would overrun the deadline it is 0, which only takes in the answers."""
    now = 0.0 if deadline is None else cpu_seconds()
    while True:
        stop_if_cancelled()
        yield budget
        if deadline is not None:
            before, now = now, cpu_seconds()
            if deadline - now <= (now - before) / 2:
                budget = 0


def answer(leaves: Leaves, referee: Referee, evaluator: Evaluator | None) -> bool:
    """Answer the round's requests, and return whether there were any."""
    open_count, finished_count = leaves.counts.tolist()
    leaves.counts[:] = 0
    if open_count:
        assert evaluator is not None, "A search that has no evaluator asked for one."
        evaluation = evaluator(leaves.open_states[:open_count])
        leaves.values[:open_count] = evaluation.values
        if leaves.logits.shape[1]:
            leaves.logits[:open_count] = evaluation.logits
    if finished_count:
        outcomes = referee.outcomes(leaves.finished_states[:finished_count])
        leaves.results[:finished_count], leaves.scores[:finished_count] = outcomes
    return bool(open_count or finished_count)
