"""The report on an experiment or a race."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tangled_search.core.seeds import fingerprint
from tangled_search.matches.match_run import MatchRun, read_match
from tangled_search.report import figures
from tangled_search.report.page import Card, Page, figure_caption, lay_out, load_result
from tangled_search.report.played_games import PlayedGames
from tangled_search.report.sweep_figure import sweep_figure
from tangled_search.results.description import Part
from tangled_search.stats.estimates import Estimate
from tangled_search.stats.records import Games
from tangled_search.studies.charts import race_figure
from tangled_search.studies.effects import AUDIT_MEASURE, POOL_MEASURE, match_measure
from tangled_search.studies.experiment_result import (
    CellSummary,
    ExperimentResult,
    MatchSummary,
    matches_by_opponent,
    telling_opponents,
    unsuitable_opponents,
)
from tangled_search.studies.pool_ratings import PoolRatings, RaceResult
from tangled_search.studies.study import MATCHES_FOLDER, POOL_FOLDER
from tangled_search.studies.wording import CRITICAL_NOTE, UNCERTAIN_RATES

_MAX_GAMES_READ = 100_000
_MAX_GROUPS = 4
_MAX_OPPONENTS_DRAWN = 4
_MAX_CELLS_DRAWN = 100


def experiment_page(folder: Path, run: dict[str, Any], record: dict[str, Any]) -> Page:
    result = load_result(ExperimentResult, record)
    parts: list[Part | Card] = list(result.describe())
    if result.pool is not None:
        parts.append(f"For the pool's games, make a report of this experiment's folder {POOL_FOLDER}/.")
        if result.pool.curves:
            parts.insert(0, _curves(result.pool, result.game, result.seeds))
    if len(result.cells) > _MAX_CELLS_DRAWN:
        parts.append(f"The figures show the first {_MAX_CELLS_DRAWN} cells, and the tables show all.")
    cells = result.cells[:_MAX_CELLS_DRAWN]
    drawn = dict(zip(figures.numbered([cell.label for cell in cells]), cells, strict=True))
    spread = "With 95% intervals over seeds." if len(result.seeds) > 1 else "With 95% intervals for this one seed only."
    parts = [*_sweeps(result, spread), *parts, *_audits(drawn, spread), *_strength(drawn, spread)]

    matches = [match for cell in result.cells for match in cell.matches] + result.comparisons
    groups = _grouped_games(folder, matches)
    for number, group in enumerate(groups, 1):
        suffix, where = (f"-{number}", f": {group.run.game.label}, {group.run.judge}") if len(groups) > 1 else ("", "")
        shown = {cell.label: name for name, cell in drawn.items() if cell.label in group.labels}
        shown |= {label: label for label in group.labels[:_MAX_CELLS_DRAWN] if label not in shown}
        order = [group.labels.index(label) for label in shown]
        parts += [card for card in group.cards(order, list(shown.values()), suffix, where) if card.figure]
    read, played = sum(len(group.games.results) for group in groups), sum(match.games for match in matches)
    if read < played:
        parts.append(f"Errors by move, scores and the viewer draw on {read:,} of the {played:,} games.")
    return lay_out(parts, run["file"], [group.viewer(len(groups)) for group in groups])


def race_page(run: dict[str, Any], record: dict[str, Any]) -> Page:
    result = load_result(RaceResult, record)
    advice = f"For the games, make a report of this race's folder {MATCHES_FOLDER}/."
    return lay_out([_curves(result, result.game, result.seeds), *result.describe(), advice], run["identity"])


def _curves(pool: PoolRatings, game: str, seeds: list[int]) -> Card:
    rated = [*pool.opponents.values(), *(point for curve in pool.curves.values() for point in curve)]
    caption = "The grey lines are the fixed opponents."
    if pool.leads:
        caption += (
            " To compare two learners, read their lead: it can be clear where the bands of their ratings overlap."
        )
    caption = figure_caption((each.lead for each in (*rated, *pool.shown_leads)), caption)
    figure = partial(race_figure, pool, game, len(seeds))
    return Card("race", "Strength against training time", caption, figure, wide=True)


def _sweeps(result: ExperimentResult, spread: str) -> list[Card]:
    """A figure for each measure, against the swept settings."""
    cells = result.cells
    if not (swept := [cell for cell in cells if cell.swept_settings][:_MAX_CELLS_DRAWN]):
        return []

    def card(name: str, measure: str, shares: list[Estimate], note: str = "", spread: str = spread) -> Card:
        figure = partial(sweep_figure, swept, shares, measure)
        return Card(f"sweep-{name}", f"Settings and the {measure}", f"{spread} {note}".strip(), figure, wide=True)

    cards, met, unsuitable = [], matches_by_opponent(swept), unsuitable_opponents(cells)
    if scores := [Estimate(cell.pool.mean_score, *cell.pool.score_interval) for cell in swept if cell.pool]:
        has_seeds = result.pool is not None and result.pool.curves  # A pool with no learners is played once.
        cards.append(card("pool", POOL_MEASURE, scores, spread=spread if has_seeds else "With 95% intervals."))
    for opponent in telling_opponents(cells)[:_MAX_OPPONENTS_DRAWN]:
        number, scores = str(list(met).index(opponent) + 1), [match.score for match in met[opponent]]
        cards.append(card(number, match_measure(opponent), scores, unsuitable.get(opponent, "")))
    if audits := [cell.audit for cell in swept if cell.audit]:
        doubt = any(audit.uncertain_positions for audit in audits)
        rates = [Estimate(audit.error_rate, *audit.error_interval) for audit in audits]
        if doubt:
            cards.append(card("audit", f"{AUDIT_MEASURE} (uncertain)", rates, f"{CRITICAL_NOTE} {UNCERTAIN_RATES}"))
        else:
            cards.append(card("audit", AUDIT_MEASURE, rates, CRITICAL_NOTE))
    return cards


def _audits(cells: dict[str, CellSummary], spread: str) -> list[Card]:
    audits = {name: cell.audit for name, cell in cells.items() if cell.audit}
    if not audits:
        return []
    label, caption = "errors in critical positions", f"{spread} {CRITICAL_NOTE}"
    if any(audit.uncertain_positions for audit in audits.values()):
        label, caption = f"{label} (uncertain)", f"{caption} {UNCERTAIN_RATES}"
    rates = {name: Estimate(audit.error_rate, *audit.error_interval) for name, audit in audits.items()}
    figure = partial(figures.intervals, rates, label, percent=True)
    return [Card("audits", "Errors against perfect play", caption, figure)]


def _strength(cells: dict[str, CellSummary], spread: str) -> list[Card]:
    met = {name: {match.opponent: match for match in cell.matches} for name, cell in cells.items()}
    opponents = list(dict.fromkeys(opponent for row in met.values() for opponent in row))
    if not opponents:
        return []
    scores = [[row[each].mean_score if each in row else np.nan for each in opponents] for row in met.values()]
    heat_map = partial(figures.crosstable, np.array(scores), list(cells), opponents)
    cards = [Card("crosstable", "Crosstable", "A win counts 100 and a draw 50.", heat_map)]
    for number, opponent in enumerate(opponents[:_MAX_OPPONENTS_DRAWN], 1):
        matches = {name: row[opponent] for name, row in met.items() if opponent in row}
        ratings = {name: match.lead for name, match in matches.items()}
        costs = {
            "leaves a move": [match.evaluations_per_move for match in matches.values()],
            "CPU seconds a move": [match.cpu_seconds_per_move for match in matches.values()],
        }
        if any(trainings := [cells[name].training for name in matches]):
            costs["CPU seconds of training"] = [training.cpu_seconds if training else 0 for training in trainings]
        elo, caption = f"Elo above {opponent}", figure_caption(ratings.values(), spread)
        cost = partial(figures.strength_against_cost, ratings, costs, elo)
        cards += [
            Card(f"ratings-{number}", f"Against {opponent}", caption, partial(figures.intervals, ratings, elo)),
            Card(f"cost-{number}", f"Strength against cost, facing {opponent}", caption, cost, wide=True),
        ]
    return cards


def _grouped_games(folder: Path, matches: list[MatchSummary]) -> list[PlayedGames]:
    """The matches' games, grouped by game and judge. Each match's first seed is read before any second seed."""
    listed = [(seed, name, match) for match in matches for seed, name in enumerate(match.folders)]
    groups: dict[str, tuple[MatchRun, dict[str, int], list[Games]]] = {}
    read = 0
    for _, name, match in sorted(listed, key=lambda entry: entry[0]):
        if read >= _MAX_GAMES_READ:
            break
        run = read_match(folder / name)
        read += len(run.games.results)
        key = fingerprint([run.game.identity, run.judge_settings])
        if key in groups or len(groups) < _MAX_GROUPS:
            _, labels, parts = groups.setdefault(key, (run, {}, []))
            players = np.array(
                [labels.setdefault(side, len(labels)) for side in (match.agent, match.opponent)], np.int32
            )
            parts.append(run.games._replace(players=players[run.games.players]))
    return [PlayedGames(run, list(labels), Games.join(parts)) for run, labels, parts in groups.values()]
