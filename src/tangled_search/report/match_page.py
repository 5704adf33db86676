"""The report on a duel or a tournament."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from tangled_search.arena.context import GameLike
from tangled_search.arena.matches.contest import opening_in_words
from tangled_search.arena.matches.duel import time_verdict
from tangled_search.arena.matches.match_run import UNFINISHED, MatchRun, read_match
from tangled_search.arena.stats.records import Tally
from tangled_search.arena.stats.standings import Standings, format_confidence, misfit_warnings, standings_of
from tangled_search.report import figures
from tangled_search.report.figures import Estimate
from tangled_search.report.page import Page, Section, with_interval
from tangled_search.report.pool import Pool
from tangled_search.report.training_page import curves_of_models

_MAX_PAIRINGS_LISTED = 200


def match_page(folder: Path, game: GameLike | None) -> Page:
    run = read_match(folder, game=game)
    result, labels = run.result or {}, [agent.label for agent in run.agents]
    pool = Pool(run, labels, run.games)
    standings = standings_of(
        run.games, labels, run.game.seats, labels[1] if run.kind == "duel" else result.get("anchor")
    )
    ratings = [Estimate(rating.agent, rating.elo, rating.elo_interval) for rating in standings.ratings]
    advantage = with_interval(standings.first_move_advantage, standings.first_move_advantage_interval)
    scale = (
        f"On Davidson's scale: 400 points are ten wins to each loss. Playing {run.game.seats[0]} is worth {advantage}."
    )
    if run.kind == "duel":  # As the command gave it.
        scale = "On the logistic scale: 64% is 100 points."
        estimate = run.games.estimate_for(0)
        ratings = [Estimate(labels[0], estimate.elo, estimate.interval), Estimate(labels[1], 0, (0, 0))]
    order = [labels.index(rating.name) for rating in ratings]
    names = figures.numbered([rating.name for rating in ratings])
    ratings = [rating._replace(name=name) for rating, name in zip(ratings, names, strict=True)]
    if any(rating.elo_capped for rating in standings.ratings):
        scale += " A clean sweep has no finite rating, so a figure that rests on one is a bound."

    moves, leaves = (
        np.bincount(run.games.players.ravel(), column.ravel(), len(labels))[order]
        for column in (run.games.decisions, run.games.evaluations)
    )
    costs = {
        "leaves a move": (leaves / np.maximum(moves, 1)).tolist(),
        "CPU seconds a move": (np.array(run.cpu_seconds)[order] / np.maximum(moves, 1)).tolist(),
    }
    elo = f"Elo above {standings.anchor}"
    sections = [
        Section("standings", "Standings", table=_standings(pool, standings, ratings, order, costs), wide=True),
        Section(
            "crosstable", "Crosstable", "A win counts 100 and a draw 50.", _heat_map(standings, labels, order, names)
        ),
        Section(
            "ratings",
            "Ratings",
            f"With 95% intervals of the lead over {standings.anchor}. {scale}",
            figures.intervals(ratings, elo),
        ),
        Section(
            "cost",
            "Strength against cost",
            "What each agent really spent in these games. Training is not counted.",
            figures.strength_against_cost(ratings, costs, elo),
            wide=True,
        ),
        *pool.sections(order, names),
        *curves_of_models(run.agents),
    ]
    if len(standings.crosstable) <= 2 * _MAX_PAIRINGS_LISTED:
        sections.append(_pairings(run, standings, [labels[agent] for agent in order]))
    return Page(
        kind=run.kind,
        title=result.get("title")
        or (" against ".join(labels) if run.kind == "duel" else f"A tournament of {len(labels)} agents"),
        game=run.game.label,
        judge=run.judge,
        seed=run.seed,
        lead=_lead(run, standings),
        sections=sections,
        viewers=[pool.viewer()],
        settings={
            "judge": run.judge_settings,
            "agents": [{"label": each.label, **each.settings} for each in run.agents],
        },
    )


def _lead(run: MatchRun, standings: Standings) -> list[str]:
    result = run.result or {}
    counts = (
        f"{standings.games:,} games, {standings.distinct_games:,} of them distinct. "
        f"Each {opening_in_words(run.opening_plies, result.get('openings'))} was played from both seats."
    )
    warnings = [
        f"Warning: {text}" for text in dict.fromkeys([*result.get("warnings", ()), *misfit_warnings(standings)])
    ]
    if run.result is None:
        return [UNFINISHED, counts, *warnings]
    finding = f"{standings.ratings[0].agent} has the highest rating{', but see the warning' * bool(standings.misfits)}."
    if run.kind == "duel":
        finding = f"{result['verdict']} {time_verdict(result['agents'])}"
    if result.get("sprt"):
        counts += " A sequential test chose when to stop, which biases the Elo and its interval. Rely on its verdict."
    return [finding, counts, *result.get("notes", ()), *warnings]


def _standings(
    pool: Pool, standings: Standings, ratings: list[Estimate], order: list[int], costs: dict[str, list[float]]
) -> list[list[object]]:
    records = {rating.agent: rating for rating in standings.ratings}
    rows: list[list[object]] = [
        ["agent", "Elo (95%)", "wins", "draws", "losses", "mean score", "leaves a move", "CPU ms a move", "errors"]
    ]
    for (name, elo, interval), agent, leaves, seconds in zip(ratings, order, *costs.values(), strict=True):
        record = records[pool.labels[agent]]
        errors = "-" if pool.errors is None else "{:,} in {:,} moves".format(*pool.errors[:, agent].sum(axis=1))
        tally = (f"{count:,}" for count in (record.wins, record.draws, record.losses))
        spent = f"{leaves:,.1f}", f"{1000 * seconds:,.3f}"
        rows.append([name, with_interval(elo, interval), *tally, f"{record.mean_score:.1%}", *spent, errors])
    if pool.run.kind == "tournament":
        for row, cell in zip(
            rows, ["above next", *(format_confidence(each.ahead_of_next) for each in standings.ratings)], strict=True
        ):
            row.insert(2, cell)
    return rows


def _heat_map(standings: Standings, labels: list[str], order: list[int], names: list[str]) -> Figure:
    places = {labels[agent]: place for place, agent in enumerate(order)}
    scores = np.full((len(order), len(order)), np.nan)
    for met in standings.crosstable:
        scores[places[met.agent], places[met.opponent]] = met.mean_score
    return figures.crosstable(scores, names, [str(place + 1) for place in places.values()])


def _pairings(run: MatchRun, standings: Standings, ranked: list[str]) -> Section:
    rows: list[list[object]] = [["pairing", "games", "distinct", "in all", *(f"as {seat}" for seat in run.game.seats)]]
    for met in sorted(standings.crosstable, key=lambda met: (ranked.index(met.agent), ranked.index(met.opponent))):
        if ranked.index(met.agent) < ranked.index(met.opponent):
            tallies = (
                f"{each.wins:,} / {each.draws:,} / {each.losses:,}"
                for each in (Tally(met.wins, met.draws, met.losses), *met.by_seat.values())
            )
            rows.append([f"{met.agent} against {met.opponent}", f"{met.games:,}", f"{met.distinct_games:,}", *tallies])
    return Section("pairings", "Pairings", "Wins / draws / losses, for the agent named first.", table=rows, wide=True)
