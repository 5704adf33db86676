"""The report on a duel or a tournament."""

from pathlib import Path
from typing import Any

import numpy as np

from tangled_search.agents.registry import distinct_labels
from tangled_search.core.units import counted, format_seconds
from tangled_search.matches.context import AgentInfo, GameLike
from tangled_search.matches.match import opening_in_words
from tangled_search.matches.match_run import UNFINISHED, MatchRun, read_match
from tangled_search.report import figures
from tangled_search.report.page import (
    CRITICAL_ERRORS_NOTE,
    Page,
    Section,
    figure_caption,
    format_tally,
    table_caption,
    warning_lines,
    without_empty_columns,
)
from tangled_search.report.pool import Pool
from tangled_search.report.training_page import curves_of_models
from tangled_search.stats.estimates import Estimate
from tangled_search.stats.ratings import SCALE_IN_WORDS
from tangled_search.stats.standings import (
    Standings,
    above_next_note,
    advantage_in_words,
    format_confidence,
    misfit_warnings,
    standings_of,
)
from tangled_search.stats.verdicts import UNCERTAIN_RATES
from tangled_search.studies.chart_parts import Chart
from tangled_search.studies.duel_result import time_verdict

_MAX_PAIRINGS_LISTED = 200


def match_page(folder: Path, game: GameLike | None) -> Page:
    run = read_match(folder, game=game)
    result, labels = run.result or {}, [agent.label for agent in run.agents]
    pool = Pool(run, labels, run.games)
    standings = standings_of(run.games, labels, run.game.seats, result.get("anchor"))
    if run.kind == "duel":
        by_label = _duel_ratings(run)
        anchor, scale = list(by_label)[1], "On the logistic scale, a mean score of 64% is 100 points."
    else:
        by_label = {rating.agent: Estimate.elo_in(vars(rating)) for rating in standings.ratings}
        anchor, scale = standings.anchor, f"On Davidson's scale, {SCALE_IN_WORDS}."
        scale += f" {advantage_in_words(standings, run.game.seats[0])}"
    order, names = list(map(labels.index, by_label)), figures.numbered(list(by_label))
    ratings = dict(zip(names, by_label.values(), strict=True))
    agents = {name: run.agents[index] for name, index in zip(names, order, strict=True)}
    costs, elo = _costs(run, order), f"Elo above {anchor}"
    sections = [
        _standings(pool, standings, ratings, order, costs, anchor),
        *_accuracy(result, agents),
        *_training(agents),
        Section(
            "ratings",
            "Ratings",
            figure_caption(ratings.values(), f"With 95% intervals of the lead over {anchor}.", scale),
            figures.intervals(ratings, elo),
        ),
        Section("crosstable", "Crosstable", "A win counts 100 and a draw 50.", _heat_map(standings, list(by_label))),
        Section(
            "cost",
            "Strength against cost",
            figure_caption(
                ratings.values(), "What each agent really spent. A leaf is a position that its search valued."
            ),
            figures.strength_against_cost(ratings, costs, elo),
            wide=True,
        ),
        *pool.sections(order, names),
        *curves_of_models(run.agents),
    ]
    if len(standings.crosstable) <= 2 * _MAX_PAIRINGS_LISTED:
        sections.append(_pairings(run, standings, list(by_label)))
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


def _duel_ratings(run: MatchRun) -> dict[str, Estimate]:
    """The duel's own Elo, from the side of the agent with the higher score. The other agent is the anchor."""
    winner = int(run.games.results_for(0).mean() < 0)
    return {
        run.agents[winner].label: run.games.score_of(winner).as_elo(),
        run.agents[1 - winner].label: Estimate(0, 0, 0),
    }


def _costs(run: MatchRun, order: list[int]) -> dict[str, list[float]]:
    """Each kind of cost, for the agents in `order`."""
    moves, leaves = (
        np.bincount(run.games.players.ravel(), column.ravel(), len(run.agents))[order]
        for column in (run.games.decisions, run.games.evaluations)
    )
    costs = {
        "leaves a move": (leaves / np.maximum(moves, 1)).tolist(),
        "CPU seconds a move": (np.array(run.cpu_seconds)[order] / np.maximum(moves, 1)).tolist(),
    }
    if any(models := [run.agents[agent].model for agent in order]):
        costs["CPU seconds of training"] = [model.cpu_seconds if model else 0 for model in models]
    return costs


def _lead(run: MatchRun, standings: Standings) -> list[str]:
    result = run.result or {}
    counts = (
        f"{standings.games:,} games, {standings.distinct_games:,} of them distinct. "
        f"Each {opening_in_words(run.opening_plies, result.get('openings'))} was played from both seats."
    )
    warnings = warning_lines([*result.get("warnings", ()), *misfit_warnings(standings)])
    if run.result is None:
        return [UNFINISHED, counts, *warnings]
    if result.get("sprt"):
        counts += " A sequential test chose when to stop, which biases the Elo and its interval. Rely on its verdict."
    findings = [result["verdict"], time_verdict(result["agents"])] if run.kind == "duel" else [standings.verdict]
    return [*findings, counts, *result.get("notes", ()), *warnings]


def _standings(
    pool: Pool,
    standings: Standings,
    ratings: dict[str, Estimate],
    order: list[int],
    costs: dict[str, list[float]],
    anchor: str,
) -> Section:
    records, is_ranked = {rating.agent: rating for rating in standings.ratings}, pool.run.kind == "tournament"
    headings = ["agent", "Elo (95% interval)", "above next", "wins", "draws", "losses", "mean score"]
    rows = [[*headings, "leaves a move", "CPU ms a move", "errors"]]
    for place, ((name, rating), agent) in enumerate(zip(ratings.items(), order, strict=True)):
        record, errors = records[pool.labels[agent]], "-"
        if pool.errors is not None:
            made, chosen = pool.errors[:, agent].sum(axis=1).tolist()
            errors = f"{made:,} in {counted(chosen, 'move')}"
        rows.append(
            [
                name,
                rating.in_table(),
                format_confidence(record.ahead_of_next) * is_ranked,
                *(f"{count:,}" for count in (record.wins, record.draws, record.losses)),
                f"{record.mean_score:.1%}",
                f"{costs['leaves a move'][place]:,.1f}",
                f"{1000 * costs['CPU seconds a move'][place]:,.3f}",
                errors,
            ]
        )
    caption = table_caption(
        ratings.values(),
        f"Elo is the lead over {anchor}.",
        above_next_note(standings) * is_ranked,
        "An error is a move that worsens the exact result." * (pool.errors is not None),
        UNCERTAIN_RATES * bool(pool.uncertain_errors or (pool.run.result or {}).get("uncertain_errors")),
    )
    return Section("standings", "Standings", caption, table=without_empty_columns(rows), wide=True)


def _accuracy(result: dict[str, Any], agents: dict[str, AgentInfo]) -> list[Section]:
    """The error rates that a duel's verdict quotes, if it has any."""
    if not (accuracy := result.get("accuracy")):
        return []
    labels = distinct_labels([side["label"] for side in result["agents"]])
    rows = [["agent", "errors", "rate (95% interval)"]]
    for name, agent in agents.items():
        side = labels.index(agent.label)
        rate = Estimate(accuracy["error_rates"][side], *accuracy["error_intervals"][side])
        rows.append([name, f"{accuracy['errors'][side]:,}", rate.in_table(".2%")])
    asked = (
        f"After the games, both agents chose moves in the same {counted(accuracy['positions'], 'critical position')}."
    )
    caption = table_caption((), asked, CRITICAL_ERRORS_NOTE, UNCERTAIN_RATES * result.get("uncertain_errors", False))
    return [Section("accuracy", "Errors in the same positions", caption, table=rows, wide=True)]


def _training(agents: dict[str, AgentInfo]) -> list[Section]:
    """What the agents' models cost, if any agent has one."""
    rows = [["agent", "CPU time", "self-play games", "leaves", "costly calls", "rewards from", "started from"]]
    caption = "What each model cost before these games."
    for name, agent in agents.items():
        if (model := agent.model) is not None:
            parent = model.parent or "-"
            if model.parent is not None:
                parent += " (its cost is unknown)" if model.parent_cpu_seconds is None else " (its cost is included)"
            rows.append(
                [
                    name,
                    format_seconds(model.cpu_seconds) + " beside a GPU" * (model.device == "cuda"),
                    f"{model.games:,}",
                    f"{model.evaluations:,}",
                    f"{model.costly_calls:,}" if model.costly_calls else "-",
                    model.adjudicator,
                    parent,
                ]
            )
    if len(rows) == 1:
        return []
    return [Section("training", "Training cost", caption, table=without_empty_columns(rows), wide=True)]


def _heat_map(standings: Standings, ranked: list[str]) -> Chart:
    scores = np.full((len(ranked), len(ranked)), np.nan)
    places = {label: place for place, label in enumerate(ranked)}
    for met in standings.crosstable:
        scores[places[met.agent], places[met.opponent]] = met.mean_score
    return figures.crosstable(scores, figures.numbered(ranked), [str(place + 1) for place in places.values()])


def _pairings(run: MatchRun, standings: Standings, ranked: list[str]) -> Section:
    rows: list[list[object]] = [["pairing", "games", "distinct", "in all", *(f"as {seat}" for seat in run.game.seats)]]
    for met in sorted(standings.crosstable, key=lambda met: (ranked.index(met.agent), ranked.index(met.opponent))):
        if ranked.index(met.agent) < ranked.index(met.opponent):
            tallies = (format_tally(vars(each)) for each in (met, *met.by_seat.values()))
            rows.append([f"{met.agent} against {met.opponent}", f"{met.games:,}", f"{met.distinct_games:,}", *tallies])
    return Section("pairings", "Pairings", "Wins / draws / losses, for the agent named first.", table=rows, wide=True)
