"""One fit: buy a few answers, learn from them, and use what was learned to choose the next few.

Its boards depend only on the settings and on the answers. So a fit that is begun again asks for the same boards, and
finds in the store those that it has paid for.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.progress import task
from tangled_search.core.seeds import generator
from tangled_search.core.version import VERSION
from tangled_search.core.workers import cpu_seconds
from tangled_search.tangled.adjudicators.base import Adjudicator, winners
from tangled_search.tangled.adjudicators.costly.paid import Paid
from tangled_search.tangled.adjudicators.fitted.calibration import LEAST_HELD_BACK, calibrate
from tangled_search.tangled.adjudicators.fitted.corrected import (
    LAYERS,
    MEMBERS,
    Corrected,
    pass_seconds,
    wanted_components,
)
from tangled_search.tangled.adjudicators.fitted.model import FitCard, FittedModel
from tangled_search.tangled.adjudicators.fitted.network import first_weights, inputs_of
from tangled_search.tangled.adjudicators.fitted.plans import Plan, contested_endings, priorities
from tangled_search.tangled.adjudicators.fitted.training import ANSWERS_IN_A_STEP, Example, train
from tangled_search.tangled.adjudicators.spending import random_boards
from tangled_search.tangled.game.board import Board

_ROUNDS = 6  # Of chosen boards, after a first round of random ones.
_FIRST_SHARE, _HELD_BACK_SHARE = 1 / 4, 1 / 6
_ROUND_STEPS_SHARE = 1 / 8  # Of the last training's steps, for the training before each choice.
_CANDIDATES = 8  # For each answer of a round.
_LEAST_CANDIDATES, _MOST_CANDIDATES = 100, 1000
_BOARDS_FOR_A_ROUND = 5000  # Those that the players of a round's endings may try.
_DRAWS = 3  # Of candidates in a round, on a board that is running out of classes.
_PASSES_IN_A_GRADIENT = 3.5


class Recipe(NamedTuple):
    calls: int
    plan: Plan
    steps: int
    seed: int

    def nominal_seconds(self, judge: Corrected) -> float:
        """A fixed figure for the fit's CPU time, without the costly adjudicator's."""
        rounds = _ROUNDS if self.plan != "random" else 0
        learning = self.steps * (1 + rounds * _ROUND_STEPS_SHARE) * step_seconds(judge.board)
        return learning + rounds * min(_BOARDS_FOR_A_ROUND, 30 * self.calls) * judge.seconds_per_class


def step_seconds(board: Board) -> float:
    return MEMBERS * (1e-4 + ANSWERS_IN_A_STEP * _PASSES_IN_A_GRADIENT * pass_seconds(board))


class Fitting(Corrected):
    """While it is being fitted, it is itself the judge that chooses the boards."""

    def __init__(self, label: str, cheap: Adjudicator, paid: Paid, recipe: Recipe, card: FitCard) -> None:
        super().__init__(cheap.board, recipe, label, cheap)
        self._paid, self._recipe = paid, recipe
        edges, vertices = len(self.board.edges), self.board.vertices
        ensemble = np.array([first_weights(LAYERS, self._rng("weights", member)) for member in range(MEMBERS)])
        answers = np.empty((0, edges), np.int8), np.empty((0, vertices, vertices), np.float32), np.empty(0, np.float32)
        self._model = FittedModel(card, ensemble, *answers)
        self._examples: list[list[Example]] = []
        self._overturned, self._costly_seconds = 0, 0.0

    @property
    def model(self) -> FittedModel:
        return self._model

    def run(self) -> FittedModel:
        (calls, plan, steps, _), start = self._recipe, cpu_seconds()
        to_hold_back = math.floor(_HELD_BACK_SHARE * calls)
        to_learn = calls - to_hold_back if to_hold_back >= LEAST_HELD_BACK else calls
        first = to_learn if plan == "random" else math.ceil(_FIRST_SHARE * to_learn)
        totals = sorted({first + math.ceil((to_learn - first) * done / _ROUNDS) for done in range(_ROUNDS + 1)})
        for number, total in enumerate(totals):
            self._learn_of(self._buy(total, plan if number else "random", number))
            self._train(steps if total == to_learn else math.ceil(_ROUND_STEPS_SHARE * steps), number)
        # The last answers only measure the error, so they must be a fair sample of the boards that have none.
        unaware = self._model
        held_back = self._buy(calls, "random" if plan == "random" else "first-come", len(totals))
        whole, self._model = self._model, unaware
        error_scale, figures = calibrate(self, whole, held_back, self._rng("calibration"))
        found = {
            "error_scale": error_scale,
            "held_back": figures,
            "overturned": self._overturned,
            "cpu_seconds": cpu_seconds() - start - self._costly_seconds,
            "version": VERSION,
        }
        return replace(whole, card=whole.card.model_copy(update=found))

    def _buy(self, total: int, plan: Plan, round_number: int) -> range:
        """Buy answers until the model has `total`, or no new class is met. Returns the rows of the new ones."""
        before = len(self._model.errors)
        for draw in range(_DRAWS):
            if wanted := total - len(self._model.errors):
                self._add_answers(self._choose(wanted, plan, round_number, draw))
        return range(before, len(self._model.errors))

    def _choose(self, count: int, plan: Plan, round_number: int, draw: int) -> Array:
        """One board from each of up to `count` classes that have no answer."""
        rng = self._rng("random") if (round_number, draw) == (0, 0) else self._rng("boards", round_number, draw)
        candidates = max(min(_CANDIDATES * count, _MOST_CANDIDATES), 2 * count, _LEAST_CANDIDATES)
        if plan == "random" or draw:
            boards = random_boards(self.board, candidates, rng)
        else:
            boards = contested_endings(self, candidates, max(_BOARDS_FOR_A_ROUND // (2 * candidates), 2), rng)
        found, classes = self.scores(boards), self.classify(boards)
        worth = priorities(found, self.board.epsilon)
        ranked = []
        for couplings, members in zip(classes.representatives, classes.members, strict=True):
            members = members[found.errors[members] > 0]  # A tie by symmetry needs no answer.
            if len(members) and self._model.answer(couplings) is None:
                ranked.append((-worth[members].sum() if plan == "priority" else 0, members.min()))
        return boards[[row for _, row in sorted(ranked)[:count]]]

    def _add_answers(self, boards: Array) -> None:
        start = cpu_seconds()
        answers = self._paid.adjudicate(boards)
        self._costly_seconds += cpu_seconds() - start
        both = [winners(scores, self.board.epsilon) for scores in (self.cheap.scores(boards).scores, answers.scores)]
        self._overturned += int(np.count_nonzero(both[0] != both[1]))
        verdicts = np.column_stack([self.owners_of(boards, None), *both])
        self._paid.store.add_verdicts(self.cheap.identity, self.board.epsilon, boards, verdicts)

        classes = self.classify(boards)
        couplings, correlations = np.empty(boards.shape, np.int8), np.empty(answers.correlations.shape, np.float32)
        for representative, (row,) in zip(classes.representatives, classes.members, strict=True):
            sources, signs = np.argsort(self.classifier.group[classes.maps[row]]), classes.gauges[row]
            couplings[row] = representative
            correlations[row] = answers.correlations[row][np.ix_(sources, sources)] * np.outer(signs, signs)
        terms = np.count_nonzero(answers.correlations[:, [self.board.red, self.board.blue]], axis=2).max(axis=1)
        errors = answers.errors / np.maximum(terms, 1)
        self._model = self._model.with_answers(couplings, correlations, errors.astype(np.float32))

    def _learn_of(self, rows: range) -> None:
        for row in rows:
            targets = self._model.correlations[row]
            problem = self.pose(self._model.couplings[row], np.flatnonzero(~np.isnan(targets).any(axis=1)))[0]
            given = self.matrix(problem), self.cheap_correlations([problem])[0]
            self._examples.append(
                [
                    Example(inputs_of(*given, spins, self.workspace(LAYERS)).copy(), targets[np.ix_(spins, spins)])
                    for spins in wanted_components(problem)
                ]
            )

    def _train(self, steps: int, round_number: int) -> None:
        with task(f"Fitting {self.label} to {len(self._examples):,} answers", MEMBERS * steps) as advance:
            for member, weights in enumerate(self._model.ensemble if self._examples else ()):
                rng = self._rng("batches", round_number, member)
                train(weights, self._examples, steps, rng, self.workspace(LAYERS), advance)

    def _rng(self, *purpose: str | int) -> np.random.Generator:
        return generator(self._recipe.seed, "fitted", *purpose)
