"""Recorded games under one judge: their errors, their scores, and the sample that the viewer steps through."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypedDict

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.games.base import Ruling
from tangled_search.games.drawing import Explanation
from tangled_search.games.openings import NO_MOVE, moves_of
from tangled_search.games.referee import Referee, recorded_referee
from tangled_search.matches.match_run import MatchRun
from tangled_search.report import figures
from tangled_search.report.boards import BoardData
from tangled_search.report.page import Card
from tangled_search.solving.solution import Solution
from tangled_search.solving.solvers import available_solution
from tangled_search.stats.records import Games
from tangled_search.studies.exact.mistakes import uncertain_regrets

MAX_VIEWED_GAMES = 2000
VIEWER_BYTES = 2_000_000
_PAIRS_PER_PASS = 10
_BETTER_MOVES_SHOWN = 4


class _Error(TypedDict):
    before: float  # The mover's exact result before the move.
    after: float
    better: list[int]  # Some of the moves that would have kept the result.
    uncertain: bool  # Whether a fragile board could change `before` or `after`.


@dataclass
class PlayedGames:
    run: MatchRun  # The source of the game and the judge.
    labels: list[str]  # `games.players` indexes this.
    games: Games

    @cached_property
    def solution(self) -> Solution | None:
        """The exact solution under the judge that decided the games, if it is cached or takes only moments."""
        judge = self._judge
        with suppress(InputError):
            if judge is not None and json.loads(json.dumps(judge.identity)) == self.run.judge_settings:
                return available_solution(judge)
        return None

    @cached_property
    def _judge(self) -> Referee | None:
        """A run folder may come from anyone, so its judge is rebuilt only if that is safe."""
        with suppress(InputError):  # A judge that was given as an object has a label that is no spec.
            return recorded_referee(self.run.game, self.run.judge)
        return None

    @property
    def _why_no_errors(self) -> str:
        if self._judge is not None:
            return "Errors are found only once the game is solved under its judge. If it is small enough, run solve."
        return "Errors are not found under this judge, since a report makes no costly call and imports no class."

    @property
    def notes_on_errors(self) -> list[str]:
        """What to say beside the errors if they are counted in only some of the games."""
        return []

    @property
    def errors(self) -> Array | None:
        """int64 [2, agents, plies]: the errors that were made, and the moves that were chosen."""
        return None if self.counts is None else self.counts[:2]

    @property
    def uncertain_errors(self) -> int:
        """How many of the errors rest on a fragile board, so that they may not be errors at all."""
        return 0 if self.counts is None else int(self.counts[2].sum())

    @cached_property
    def counts(self) -> Array | None:
        """int64 [3, agents, plies]: errors, chosen moves, and uncertain errors."""
        if self.solution is None:
            return None
        game = self.run.game
        counts = np.zeros((3, len(self.labels), game.max_length), np.int64)
        for rows, states, moves in self.games.chosen_moves(game):
            places = self.games.players[rows, game.movers(states)], game.moves_played(states)
            is_error = self.solution.regrets_of(states, moves) > 0
            np.add.at(counts[0], places, is_error)
            np.add.at(counts[1], places, 1)
            np.add.at(counts[2], places, _uncertain_errors(self.solution, states, moves, is_error))
        return counts

    def cards(self, order: list[int], names: list[str], suffix: str = "", where: str = "") -> list[Card]:
        """`names` are what figures call the agents in `order`."""
        game, figure = self.run.game, None
        caption = self._why_no_errors if self.errors is None else "Every move was part of an opening."
        if self.errors is not None and self.errors[1].any():
            made, chosen = self.errors[:, order]
            figure = partial(figures.errors_by_move, np.where(chosen, made / np.maximum(chosen, 1), np.nan), names)
            caption = "An error worsens the mover's result under perfect play. Opening moves are left out."
            caption = " ".join([caption, *self.notes_on_errors])
            if self.uncertain_errors:
                caption += (
                    f" Uncertain errors: {self.uncertain_errors:,} of {made.sum():,}. They rest on a fragile board, "
                    "one whose winner the judge's own error could change."
                )
        spread = partial(
            figures.score_distribution, self.games.scores, self.games.results, game.seats, game.draw_margin
        )
        note = "Every game, by its final score."
        if self.games.resigned.any():
            note += " A resigned game scores 1 for its winner."
        if game.results_are_probabilities:
            note += " Results are probabilities, so a side has won if it is the likelier winner."
        return [
            Card(f"errors{suffix}", f"Errors by move number{where}", caption, figure, wide=True),
            Card(f"scores{suffix}", f"Scores{where}", note, spread, wide=True),
        ]

    def viewer(self, shares: int = 1) -> dict[str, Any]:
        """What viewer.js reads: the first openings of every pairing. `shares` viewers divide the size limits."""
        game, games, board_data = self.run.game, self.games, BoardData(self.run.game)
        pairs = 2 * np.argsort(games.openings[::2], kind="stable")[: MAX_VIEWED_GAMES // 2 // shares]
        shown: list[dict[str, Any]] = []
        size = 0
        for start in range(0, len(pairs), _PAIRS_PER_PASS):
            for entry in self._entries(board_data, (pairs[start : start + _PAIRS_PER_PASS, None] + (0, 1)).ravel()):
                size += len(json.dumps(entry))
                if size <= VIEWER_BYTES // shares or not shown:
                    shown.append(entry)
            if size > VIEWER_BYTES // shares:
                break
        return {
            "title": f"{game.label}, judged by {self.run.judge}",
            "board": board_data.board(),
            "agents": self.labels,
            "aboutErrors": self._why_no_errors if self.solution is None else "A question mark is an error.",
            "total": len(games.results),
            "games": shown,
        }

    def _entries(self, board_data: BoardData, rows: Array) -> Iterator[dict[str, Any]]:
        """The viewer's record of each game in `rows`."""
        game, games = self.run.game, self.games.take(rows)
        history, errors = [game.starts(len(rows))], [dict[int, _Error]() for _ in rows]
        for ply, moves in enumerate(games.moves.T):
            states, going = history[-1].copy(), np.flatnonzero(moves != NO_MOVE)
            if not len(going):
                break
            for row, error in self._errors(states, moves, going[games.opening_plies[going] <= ply]).items():
                errors[row][ply] = error
            states[going] = game.play(states[going], moves[going])
            history.append(states)
        for row, states in enumerate(np.stack(history, axis=1)):
            played = moves_of(games.moves[row])
            states, ruling = states[: len(played) + 1], Ruling(self.run.judge, games.results[row], games.scores[row])
            if games.resigned[row]:
                explanation = Explanation(f"{game.seats[1 - ruling.winner].title()} has resigned.")
            else:
                explanation = game.explain_result(states[-1], ruling)
            better = {ply: error["better"] for ply, error in errors[row].items()}
            yield board_data.line(states, played, explanation, better) | {
                "opening": int(games.openings[row]),
                "players": games.players[row].tolist(),
                "random": int(games.opening_plies[row]),
                "result": round(float(ruling.result), 6),
                "movers": "".join(map(str, game.movers(states[:-1]).tolist())),
                "errors": errors[row],
            }

    def _errors(self, states: Array, moves: Array, rows: Array) -> dict[int, _Error]:
        """The errors among the moves in `rows`, by row."""
        if self.solution is None or not len(rows):
            return {}
        states, moves = states[rows], moves[rows]
        regrets = self.solution.regrets(states)
        lost = regrets[np.arange(len(rows)), moves]
        before = self.run.game.signs(states) * self.solution.values(states)
        uncertain = _uncertain_errors(self.solution, states, moves, lost > 0)
        return {
            int(rows[index]): _Error(
                before=round(float(before[index]), 4),
                after=round(float(before[index] - lost[index]), 4),
                better=np.flatnonzero(regrets[index] == 0)[:_BETTER_MOVES_SHOWN].tolist(),
                uncertain=bool(uncertain[index]),
            )
            for index in np.flatnonzero(lost > 0)
        }


def _uncertain_errors(solution: Solution, states: Array, moves: Array, is_error: Array) -> Array:
    """bool [positions]: the errors for which a fragile board could change the value before or after the move."""
    uncertain = is_error.copy()
    if is_error.any():
        uncertain[is_error] = uncertain_regrets(solution, states[is_error], moves[is_error])
    return uncertain
