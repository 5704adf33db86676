"""Recorded games under one judge: their errors, their scores, and the sample that the viewer steps through."""

import json
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tangled_search.adjudication.referees.referee import make_referee
from tangled_search.adjudication.registry import ADJUDICATORS
from tangled_search.arena.matches.match_run import MatchRun
from tangled_search.arena.stats.records import Games
from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.games.openings import NO_MOVE
from tangled_search.report import figures
from tangled_search.report.page import Section
from tangled_search.solving.solution import Solution
from tangled_search.solving.solvers import available_solution

MAX_VIEWED_GAMES = 2000
VIEWER_BYTES = 2_000_000
_PAIRS_PER_PASS = 10
_BETTER_MOVES_SHOWN = 4
# A folder may come from anyone, so its judge is made again only if that can neither run a named class nor spend calls.
_SAFE_JUDGES = ("schrodinger", "sa", "sa-exact", "pimc")


@dataclass
class Pool:
    run: MatchRun  # The source of the game and the judge.
    labels: list[str]  # `games.players` indexes this.
    games: Games

    @cached_property
    def solution(self) -> Solution | None:
        """Under the very judge that decided the games, where that is at hand."""
        game = self.run.game
        with suppress(InputError):
            spec = self.run.judge if game.adjudicated else None
            if spec is None or _is_safe(spec):
                judge = make_referee(game, spec)
                if json.loads(json.dumps(judge.identity)) == self.run.judge_settings:
                    return available_solution(judge)
        return None

    @cached_property
    def errors(self) -> Array | None:
        """int64 [2, agents, plies]: the errors that were made, and the moves that were chosen."""
        if self.solution is None:
            return None
        game = self.run.game
        counts = np.zeros((2, len(self.labels), game.max_length), np.int64)
        for rows, states, moves in self.games.chosen_moves(game):
            places = self.games.players[rows, game.movers(states)], game.moves_played(states)
            np.add.at(counts[0], places, self.solution.regrets_of(states, moves) > 0)
            np.add.at(counts[1], places, 1)
        return counts

    def sections(self, order: list[int], names: list[str], suffix: str = "", where: str = "") -> list[Section]:
        """`names` are what figures call the agents in `order`."""
        game, figure = self.run.game, None
        caption = "No exact solution of this game under its judge is at hand. If it can be solved, run solve first."
        if self.errors is not None and self.errors[1].any():
            made, chosen = self.errors[:, order]
            figure = figures.errors_by_move(np.where(chosen, made / np.maximum(chosen, 1), np.nan), names)
            caption = "An error worsens the mover's result under perfect play. Opening moves are left out."
        spread = figures.score_distribution(self.games.scores, self.games.results, game.seats, game.draw_margin)
        note = "Every game, by its final score."
        if self.games.resigned.any():
            note += " A resigned game scores 1 for its winner."
        if game.results_are_probabilities:
            note += " Results are probabilities, so a side has won if it is the likelier winner."
        return [
            Section(f"errors{suffix}", f"Errors by move number{where}", caption, figure, wide=True),
            Section(f"scores{suffix}", f"Scores{where}", note, spread, wide=True),
        ]

    def viewer(self, shares: int = 1) -> dict[str, Any]:
        """What report.js reads: the first openings of every pairing, as many as one of so many `shares` can hold."""
        game, games = self.run.game, self.games
        pairs = 2 * np.argsort(games.openings[::2], kind="stable")[: MAX_VIEWED_GAMES // 2 // shares]
        shown: list[dict[str, Any]] = []
        size = 0
        for start in range(0, len(pairs), _PAIRS_PER_PASS):
            for entry in self._entries((pairs[start : start + _PAIRS_PER_PASS, None] + (0, 1)).ravel()):
                size += len(json.dumps(entry))
                if size <= VIEWER_BYTES // shares or not shown:
                    shown.append(entry)
            if size > VIEWER_BYTES // shares:
                break
        return {
            "title": f"{game.label}, judged by {self.run.judge}",
            "board": self._drawing,
            "moveNames": game.move_names,
            "seats": game.seats,
            "agents": self.labels,
            "solved": self.solution is not None,
            "total": len(games.results),
            "games": shown,
        }

    @cached_property
    def _drawing(self) -> dict[str, Any] | None:
        return self.run.game.drawing()

    def _entries(self, rows: Array) -> list[dict[str, Any]]:
        game, games = self.run.game, self.games.take(rows)
        entries: list[dict[str, Any]] = [
            {
                "opening": int(games.openings[row]),
                "players": games.players[row].tolist(),
                "random": int(games.opening_plies[row]),
                "moves": [move for move in games.moves[row].tolist() if move != NO_MOVE],
                "result": round(float(games.results[row]), 6),
                "score": round(float(games.scores[row]), 6),
                "resigned": bool(games.resigned[row]),
                "movers": "",
                "errors": {},
            }
            for row in range(len(rows))
        ]
        states, drawn = game.starts(len(rows)), self._drawing is not None
        for entry in () if drawn else entries:
            entry["pictures"] = [game.picture(game.start())]
        for ply, moves in enumerate(games.moves.T):
            going = np.flatnonzero(moves != NO_MOVE)
            for row, error in self._errors(states, moves, going[games.opening_plies[going] <= ply]).items():
                entries[row]["errors"][ply] = error
            movers = game.movers(states[going])
            states[going] = game.play(states[going], moves[going])
            for row, mover in zip(going.tolist(), movers.tolist(), strict=True):
                entries[row]["movers"] += str(mover)
                if not drawn:
                    entries[row]["pictures"].append(game.picture(states[row]))
        return entries

    def _errors(self, states: Array, moves: Array, rows: Array) -> dict[int, list[Any]]:
        """For each of `rows` whose move errs: the mover's exact result before and after it, and better moves."""
        if self.solution is None or not len(rows):
            return {}
        own = self.run.game.signs(states[rows]) * self.solution.values(states[rows])
        found = {}
        for row, before, regrets in zip(rows.tolist(), own.tolist(), self.solution.regrets(states[rows]), strict=True):
            if (regret := float(regrets[moves[row]])) > 0:
                better = np.flatnonzero(regrets == 0)[:_BETTER_MOVES_SHOWN].tolist()
                found[row] = [round(before, 4), round(before - regret, 4), better]
        return found


def _is_safe(judge: str) -> bool:
    parsed = ADJUDICATORS.parse(judge)
    return parsed.name in _SAFE_JUDGES or (parsed.name == "table" and parsed.options.keys() == {"path"})
