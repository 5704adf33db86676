"""The report on a duel or a tournament."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tangled_search.agents.base import ModelSource
from tangled_search.core.units import counted
from tangled_search.matches.context import GameLike
from tangled_search.matches.match_run import UNFINISHED, MatchRun, read_match, recorded_header
from tangled_search.report import figures
from tangled_search.report.page import Card, Page, figure_caption, lay_out, load_result, with_warning
from tangled_search.report.played_games import PlayedGames
from tangled_search.report.training_page import curves_of_models
from tangled_search.results.description import BREAK, Description, Part, Section
from tangled_search.stats.estimates import Estimate, elo_fields
from tangled_search.stats.standings import Standings, misfit_warnings, ranking_verdict, standings_of
from tangled_search.studies.duel_result import DuelResult, duel_figures
from tangled_search.studies.evidence import Side, trained_as
from tangled_search.studies.match_result import MatchResult, TournamentResult, describe_ratings
from tangled_search.studies.wording import UNCERTAIN_RATES, format_tally, interval_notes

_MAX_PAIRINGS_LISTED = 200
_MISFIT = "These ratings do not fit the pairings, so they cannot rank the agents."


def match_page(folder: Path, game: GameLike | None) -> Page:
    run = read_match(folder, game=game)
    played = PlayedGames(run, [agent.label for agent in run.agents], run.games)
    return page_of_games(played, [played.viewer()])


def page_of_games(
    played: PlayedGames, viewers: Sequence[dict[str, Any]], instances: int | None = None, more: Description = ()
) -> Page:
    """`instances` is how many the games are pooled from, and `more` comes last before the viewer."""
    run, labels = played.run, played.labels
    standings = standings_of(run.games, labels, run.game.seats, (run.result or {}).get("anchor"))
    parts: list[Part | Card] = []
    if run.kind == "duel":
        standings = _on_logistic_scale(standings, run)
        parts += describe_ratings(standings.ratings)
        parts.append(f"Elo is the lead over {standings.anchor}.")
        parts += ["On the logistic scale, a mean score of 64% is 100 points.", BREAK]
    result = _result(run, standings, instances)
    order = [labels.index(rating.agent) for rating in standings.ratings]
    names = figures.numbered([labels[agent] for agent in order])
    parts += [*result.describe(), *_figures(standings, names, [result.agents[agent] for agent in order])]
    parts += [*played.cards(order, names), *_describe_errors(played, order, names), *curves_of_models(run.agents)]
    if run.kind == "tournament" and len(standings.crosstable) <= 2 * _MAX_PAIRINGS_LISTED:
        parts += _describe_pairings(standings)
    agents = [{"label": each.label, **each.settings} for each in run.agents]
    return lay_out([*parts, BREAK, *more], {"judge": run.judge_settings, "agents": agents}, viewers)


def _result(run: MatchRun, standings: Standings, instances: int | None) -> MatchResult:
    """The match's result. Its figures come from the games, since an unfinished or old run has stored few or none."""
    games, record = run.games, recorded_header(run)
    record |= {"warnings": [], "opening_plies": run.opening_plies, "uncertain_errors": False, "instances": instances}
    record |= dict.fromkeys(("openings", "fragile_results", "stronger", "better", "sprt", "accuracy"))
    record |= {"seeds": run.seeds, "repeat": [agent.spec for agent in run.agents]}
    record |= {"title": f"A tournament of {len(run.agents)} agents", "notes": [], "gauntlet": False}
    record |= run.result or {}
    record |= duel_figures(games, run.game.seats) if run.kind == "duel" else vars(standings)
    if run.result is None:
        # A single match may be a sequential test, whose games so far would give a biased verdict.
        record["verdict"] = UNFINISHED if instances is None else f"{UNFINISHED} {standings.verdict}"
    stored_sides = record.get("agents", [{}] * len(run.agents))
    record["agents"] = [
        {
            **vars(agent),
            **trained_as([ModelSource(**each) for each in stored.get("models", ())] or [*filter(None, [agent.model])]),
            "moves": int(games.decisions[games.players == index].sum()),
            "evaluations": int(games.evaluations[games.players == index].sum()),
            "cpu_seconds": run.cpu_seconds[index],
            "awaited_seconds": stored.get("awaited_seconds", 0),
            "adjudicator_usage": stored.get("adjudicator_usage", {}),
            "errors": stored.get("errors"),
        }
        for index, (agent, stored) in enumerate(zip(run.agents, stored_sides, strict=True))
    ]
    record["warnings"] = [*record["warnings"], *misfit_warnings(standings)]
    return load_result(DuelResult, record) if run.kind == "duel" else load_result(TournamentResult, record)


def _on_logistic_scale(standings: Standings, run: MatchRun) -> Standings:
    """The standings with the duel's own Elo. The agent with the higher score is first, and the other is the anchor."""
    winner, by_label = int(run.games.results_for(0).mean() < 0), {each.agent: each for each in standings.ratings}
    leads = {winner: run.games.score_of(winner).as_elo(), 1 - winner: Estimate(0, 0, 0)}
    ratings = [
        replace(by_label[run.agents[agent].label], **elo_fields(lead), ahead_of_next=None)
        for agent, lead in leads.items()
    ]
    stronger, verdict = ranking_verdict(ratings[0].agent, {ratings[1].agent: leads[winner]}, "the stronger agent")
    return replace(standings, ratings=ratings, anchor=ratings[1].agent, stronger=stronger, verdict=verdict)


def _figures(standings: Standings, names: list[str], sides: list[Side]) -> list[Card]:
    """`names` and `sides` are in the order of the ratings."""
    elos = {name: rating.lead for name, rating in zip(names, standings.ratings, strict=True)}
    places = {side.label: place for place, side in enumerate(sides)}
    scores = np.full((len(sides), len(sides)), np.nan)
    for met in standings.crosstable:
        scores[places[met.agent], places[met.opponent]] = met.mean_score
    costs = {
        "leaves a move": [side.evaluations / max(side.moves, 1) for side in sides],
        "CPU seconds a move": [side.cpu_seconds / max(side.moves, 1) for side in sides],
    }
    if any(side.model for side in sides):
        costs["CPU seconds of training"] = [side.training_cpu_seconds for side in sides]
    label = f"Elo above {standings.anchor}"
    lead = figure_caption(elos.values(), f"With 95% intervals of the lead over {standings.anchor}.")
    spent = figure_caption(elos.values(), "What each agent really spent. A leaf is a position that its search valued.")
    heat_map = partial(figures.crosstable, scores, names, [str(place + 1) for place in places.values()])
    ratings, cost = partial(figures.intervals, elos, label), partial(figures.strength_against_cost, elos, costs, label)
    if standings.misfits:
        ratings, cost = (partial(with_warning, draw, _MISFIT) for draw in (ratings, cost))
    return [
        Card("ratings", "Ratings", lead, ratings),
        Card("crosstable", "Crosstable", "A win counts 100 and a draw 50.", heat_map),
        Card("cost", "Strength against cost", spent, cost, wide=True),
    ]


def _describe_errors(played: PlayedGames, order: list[int], names: list[str]) -> Description:
    """These are counted for the report, since the game may have been solved after the match."""
    if played.errors is not None:
        table = [
            {"agent": name, "errors": f"{made:,} in {counted(chosen, 'move')}"}
            for name, made, chosen in zip(names, *played.errors[:, order].sum(axis=2).tolist(), strict=True)
        ]
        yield Section(table, "Errors in all chosen moves", "error-counts")
        yield from played.notes_on_errors
        if played.uncertain_errors:
            yield UNCERTAIN_RATES


def _describe_pairings(standings: Standings) -> Description:
    places = {rating.agent: place for place, rating in enumerate(standings.ratings)}
    pairings = [met for met in standings.crosstable if places[met.agent] < places[met.opponent]]
    table = [
        {"pairing": f"{met.agent} against {met.opponent}", "Elo (95% interval)": met.lead.in_table()}
        | {"games": f"{met.games:,}", "distinct": f"{met.distinct_games:,}", "in all": format_tally(met)}
        | {f"as {seat}": format_tally(tally) for seat, tally in met.by_seat.items()}
        for met in sorted(pairings, key=lambda met: (places[met.agent], places[met.opponent]))
    ]
    yield Section(table, "Pairings", "pairings")
    yield "The lead, and the wins, draws and losses, of the agent named first."
    yield "Each lead rests on that pairing's games alone. It is on a duel's scale, where 64% is 100 points."
    yield from interval_notes(met.lead for met in pairings)
