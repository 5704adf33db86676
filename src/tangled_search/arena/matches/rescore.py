"""Recorded games under another judge or draw margin, and as CSV."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tangled_search.adjudication.base import millionths
from tangled_search.arena.context import Context, GameLike, PathLike, Result, header
from tangled_search.arena.costs.forecast import forecast
from tangled_search.arena.matches.match_run import UNFINISHED, MatchRun, read_match
from tangled_search.arena.stats.standings import Standings, anchor_index, standings_of
from tangled_search.core.errors import InputError
from tangled_search.core.progress import task
from tangled_search.core.specs import Spec, SpecLike
from tangled_search.core.storage.delimited import format_csv
from tangled_search.core.storage.files import atomic_file, require_new, user_path
from tangled_search.games.openings import NO_MOVE
from tangled_search.games.tangled.game import AnyTangled
from tangled_search.games.tangled.specs import TangledSettings

_GAMES_PER_PASS = 10_000
_COLUMNS = (
    *("game", "judge", "opening", "first", "second", "result", "score", "opening_plies", "moves", "state"),
    *("first_evaluations", "second_evaluations"),
)


@dataclass(frozen=True, kw_only=True)
class RescoreResult(Standings, Result):
    epsilon: float
    recorded_judge: str
    recorded_epsilon: float
    changed: int  # Games whose result is not the recorded one.


@dataclass(frozen=True, kw_only=True)
class GamesExportResult(Result):
    path: str
    games: int


def rescore(
    folder: PathLike,
    *,
    judge: SpecLike | None = None,
    epsilon: float | None = None,
    anchor: str | None = None,
    workers: int | None = None,
) -> RescoreResult:
    """The standings that a match's games would have given. The moves stay as played, and the folder is not changed.

    With no `judge` the recorded scores are used, so a new `epsilon` alone calls no adjudicator.
    """
    run = read_match(folder)
    refusal = f"The rules of {run.game.label} say who wins, so it has no judge or epsilon to change."
    recorded = AnyTangled.of(run.game, refusal)
    labels = [agent.label for agent in run.agents]
    if not anchor and (recorded_anchor := (run.result or {}).get("anchor")) is not None:
        anchor = str(recorded_anchor)
    anchor_index(labels, anchor)  # Before any costly call.
    game = recorded
    if epsilon is not None:
        Spec("rescore", {"epsilon": epsilon}).settings(TangledSettings)
        game = recorded.changed(epsilon=float(epsilon))
    shared, scores = _header(run), run.games.scores
    if judge is not None:
        context, states, scores = Context(game, judge, run.seed, workers), run.games.final_states(game), scores.copy()
        forecast(context, lambda bill: bill.boards(context.judge, len(states), 1))
        with task(f"Scoring with {context.judge.label}", len(states)) as advance:
            for start in range(0, len(states), _GAMES_PER_PASS):
                rows = slice(start, start + _GAMES_PER_PASS)
                scores[rows] = context.judge.outcomes(states[rows]).scores
                advance(len(scores[rows]))
        context.warnings += shared["warnings"]
        shared = context.header()
    games = run.games._replace(results=game.results(millionths(scores)).astype(np.float64), scores=scores)
    return RescoreResult(
        **shared,
        **vars(standings_of(games, labels, game.seats, anchor)),
        epsilon=game.board.epsilon,
        recorded_judge=run.judge,
        recorded_epsilon=recorded.board.epsilon,
        changed=int((games.results != run.games.results).sum()),
    )


def export_games(folder: PathLike, file: PathLike, *, game: GameLike | None = None) -> GamesExportResult:
    """Write a match's games to a new CSV file, one to a row. Results and scores are the first seat's."""
    path = user_path(file)
    if path.suffix.lower() != ".csv":
        raise InputError(f"Games are exported as CSV, so the file's name must end in .csv, not {path.name!r}.")
    run = read_match(folder, game=game)
    require_new(path)
    count = len(run.games.results)
    with atomic_file(path) as output:
        output.write(format_csv([_COLUMNS]).encode())
        for start in range(0, count, _GAMES_PER_PASS):
            output.write(format_csv(_rows(run, slice(start, start + _GAMES_PER_PASS))).encode())
    return GamesExportResult(**_header(run), path=str(path), games=count)


def _rows(run: MatchRun, rows: slice) -> list[list[object]]:
    game, games = run.game, run.games.take(rows)
    return [
        [
            *(game.label, run.judge, opening, *(run.agents[player].label for player in players), result, score, plies),
            " ".join(game.move_names[move] for move in moves if move != NO_MOVE),
            game.format_state(state),
            *evaluations,
        ]
        for state, opening, players, plies, moves, result, score, _, evaluations in zip(
            games.final_states(game), *(column.tolist() for column in games), strict=True
        )
    ]


def _header(run: MatchRun) -> dict[str, Any]:
    warnings = [UNFINISHED] if run.result is None else []
    return header(run.game, run.judge, run.judge_settings, run.seed, warnings)
