"""The result of an experiment: each cell's matches, audits and trainings over its seeds, and the verdict."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import numpy as np

from tangled_search.agents.base import Agent
from tangled_search.core.arrays import Array
from tangled_search.core.storage.files import user_path
from tangled_search.core.units import counted
from tangled_search.matches.context import Fragility, Result
from tangled_search.nets.model_file import read_model
from tangled_search.results.description import BREAK, Alert, Description, Finding, Heading, Note, Section
from tangled_search.results.tabular import Tables, rows
from tangled_search.stats.estimates import PERCENT, Estimate, HasElo, Limits, percent_interval, score_fields
from tangled_search.stats.intervals import across_seeds, score_of_pairs, wilson_interval
from tangled_search.studies.cells import Measurement, PlannedCell
from tangled_search.studies.evidence import Evidence
from tangled_search.studies.experiment_file import ExperimentGrid
from tangled_search.studies.pool_ratings import PoolRatings, rate_pool
from tangled_search.studies.study import MATCHES_FOLDER, Measured, Study
from tangled_search.studies.wording import (
    CRITICAL_NOTE,
    REGRET_NOTE,
    UNCERTAIN_RATES,
    footnotes,
    format_tally,
    interval_notes,
)

_COMPARISONS_NAMED = 3


@dataclass(frozen=True, kw_only=True)
class MatchSummary(HasElo):
    """One match, pooled over all seeds. Scores and Elo, on the logistic scale, are from `agent`'s point of view."""

    agent: str
    opponent: str
    games: int
    wins: int
    draws: int
    losses: int
    mean_score: float
    score_interval: tuple[float, float]
    elo: float | None  # None after a clean sweep.
    elo_interval: Limits
    elo_limits: Limits  # Another name for `elo_interval`.
    elo_capped: bool  # Whether a limit does not exist.
    by_seed: list[float]  # Each seed's mean score.
    evaluations_per_move: float
    cpu_seconds_per_move: float
    folders: list[str]  # Each seed's duel, within the run's folder.
    published: str | None = None


@dataclass(frozen=True, kw_only=True)
class AuditSummary:
    positions: int
    error_rate: float
    error_interval: tuple[float, float]
    mean_regret: float
    by_seed: list[float]  # Each seed's error rate.
    uncertain_positions: int | None  # How many have exact values that rest on fragile boards. None in old results.


@dataclass(frozen=True, kw_only=True)
class TrainingSummary:
    """What one training cost, with any pre-training, as a mean over the seeds."""

    games: float
    evaluations: float
    positions: float  # The positions that the network learned from.
    cpu_seconds: float
    costly_calls: float | None  # None in old results.
    calls_by_seed: list[int]
    # What each seed took from its allowance, paid for or stored, and how many of those answers changed a result.
    answers_by_seed: list[int]
    overturned_by_seed: list[int]
    models: list[str] = field(default_factory=list)  # By seed. With `keep`, MODEL@2 is its second checkpoint.


@dataclass(frozen=True, kw_only=True)
class CellSummary:
    label: str
    settings: dict[str, Any]  # The cell's value on each axis of the grid.
    agent: str
    game: str
    judge: str
    training: TrainingSummary | None
    # Made by the agent's adjudicator in this command. Equal adjudicators share one count. None in old results.
    costly_calls: int | None
    matches: list[MatchSummary]
    audit: AuditSummary | None


@dataclass(frozen=True, kw_only=True)
class ExperimentResult(Result):
    """`game` and `judge` are those of the first cell."""

    title: str | None
    notes: list[str]
    seeds: list[int]
    cells: list[CellSummary]
    comparisons: list[MatchSummary]
    pool: PoolRatings | None = None

    def describe(self) -> Description:
        cells, size = self.cells, counted(len(self.cells), "cell")
        games, judges = (", ".join(dict.fromkeys(getattr(each, key) for each in cells)) for key in ("game", "judge"))
        yield Heading(self.title or f"Experiment of {size}", games, judges, self.seed, self.version)
        yield f"The experiment has {size}, and a cell is one combination of settings."
        if len(self.seeds) == 1:
            yield "There is only one seed, so the 95% intervals cannot include the spread between seeds."
        elif self.pool is None or self.pool.curves or cells[0].matches or cells[0].audit or self.comparisons:
            yield f"The 95% intervals include the spread between {len(self.seeds):,} seeds."
        yield from _describe_matches(self.comparisons, "Head to head", "head-to-head")
        yield from _describe_costs(cells)
        yield from _describe_matches([match for each in cells for match in each.matches], "Matches", "matches")
        yield from _describe_audits({each.label: each.audit for each in cells if each.audit})
        if self.pool is not None:
            yield from (BREAK, *self.pool.describe_ratings(len(self.seeds) if self.pool.curves else 1))
            if self.comparisons:  # They have the last word.
                yield Finding(self.pool.verdict)
        yield from footnotes(self)
        yield from self.notes
        yield Finding(experiment_verdict(self))

    def _tables(self) -> Tables:
        """`cells` has a row for each cell and opponent, with the cell's grid values, training and audit."""
        cells = [
            {"cell": cell.label}
            | {f"grid.{key}": value for key, value in cell.settings.items()}
            | (vars(match) if match else {})
            | {key: value for key, value in vars(cell).items() if key != "label"}
            for cell in self.cells
            for match in list[MatchSummary | None](cell.matches) or [None]
        ]
        tables = {"cells": rows(cells), "comparisons": rows(self.comparisons)}
        return tables if self.pool is None else tables | self.pool._tables()


def _describe_matches(matches: list[MatchSummary], title: str, name: str) -> Description:
    table = [
        {
            "match": f"{match.agent} against {match.opponent}",
            "games": f"{match.games:,}",
            "won-drawn-lost": format_tally(match),
            "mean score": percent_interval(match.mean_score, match.score_interval),
            "Elo": match.lead.in_table(),
            "published": match.published,
            "scores by seed": f"{min(match.by_seed):.1%} to {max(match.by_seed):.1%}" if match.by_seed[1:] else None,
            "leaves a move": f"{match.evaluations_per_move:,.1f}",
            "ms a move": f"{1000 * match.cpu_seconds_per_move:.3f}",
        }
        for match in matches
    ]
    if table:
        yield Section(table, title, name, left=["published"])
        yield Note("For the side named first, with 95% intervals.")
        yield from interval_notes(match.lead for match in matches)


def _describe_costs(cells: list[CellSummary]) -> Description:
    if any(cell.training for cell in cells):
        yield Section([{"cell": cell.label, **_training_row(cell.training)} for cell in cells], "Training", "cells")
        yield Note("Training costs are means over the seeds.")
    if any(cell.costly_calls for cell in cells):
        table = [{"cell": cell.label, "costly calls": f"{cell.costly_calls:,}"} for cell in cells]
        yield Section(table, "Costly calls of each cell's adjudicator in this command", "calls")
        yield Note("Cells with the same adjudicator share a count.")


def _training_row(cost: TrainingSummary | None) -> dict[str, str | None]:
    if cost is None:
        return {}
    row = {
        "games": f"{cost.games:,.0f}",
        "leaves": f"{cost.evaluations:,.0f}",
        "positions a game": f"{cost.positions / cost.games:,.1f}" if cost.games else None,
        "CPU s": f"{cost.cpu_seconds:,.1f}",
        "costly calls": None if cost.costly_calls is None else f"{cost.costly_calls:,.0f}",
    }
    allowances = {
        "answers taken, by seed": cost.answers_by_seed,
        "paid for": cost.calls_by_seed,
        "changed a result": cost.overturned_by_seed,
    }
    for name, counts in allowances.items():
        row[name] = " / ".join(f"{count:,}" for count in counts) if any(cost.answers_by_seed) else None
    return row


def _describe_audits(audits: dict[str, AuditSummary]) -> Description:
    table = [
        {
            "cell": label,
            "critical positions": f"{audit.positions:,}",
            "errors (95% interval)": percent_interval(audit.error_rate, audit.error_interval),
            "mean regret": f"{audit.mean_regret:.4f}",
        }
        for label, audit in audits.items()
    ]
    if table:
        yield from (Section(table, "Against perfect play", "error-rates"), CRITICAL_NOTE, REGRET_NOTE)
    if any(audit.uncertain_positions for audit in audits.values()):
        yield Alert(UNCERTAIN_RATES)


def summarise_experiment(
    grid: ExperimentGrid, study: Study, done: dict[str, Measured], evidence: Evidence | None, warnings: list[str]
) -> ExperimentResult:
    settings, pool = grid.settings, None
    warnings = warnings + pooled_warnings(each.result for each in done.values())
    if study.pool is not None and evidence is not None:
        pool = rate_pool(study.pool, evidence)
        warnings = list(dict.fromkeys([*warnings, *study.pool.context.warnings]))
    header = study.context.header()
    header.update(seed=settings.seed, warnings=warnings)
    return ExperimentResult(
        **header,
        title=settings.title,
        notes=settings.notes,
        seeds=list(range(settings.seed, settings.seed + settings.seeds)),
        cells=[cell_summary(*row, done) for row in zip(grid.cells, grid.audits, grid.matches, strict=True)],
        comparisons=[
            match_summary(first.label, second.label, seeds, done, compared.published)
            for (first, second, compared), seeds in zip(grid.comparisons, grid.compared, strict=True)
        ],
        pool=pool,
    )


def pooled_warnings(results: Iterable[dict[str, Any]]) -> list[str]:
    """The distinct warnings of many measurements, keeping only the worst of those that differ in their counts."""
    texts: dict[str, None] = {}
    groups: defaultdict[tuple[str, str], list[Fragility]] = defaultdict(list)
    for result in results:
        fragilities = [Fragility(*each) for each in result.get("fragilities", [result.get("fragility")]) if each]
        texts |= dict.fromkeys(text for text in result["warnings"] if text not in map(str, fragilities))
        for fragility in fragilities:
            groups[fragility.what, fragility.judge].append(fragility)
    for alike in groups.values():
        worst = max(alike, key=lambda each: each.uncertain / each.total)
        texts[f"{worst}" + (f" That is the worst of {len(alike)} such measurements." if alike[1:] else "")] = None
    return list(texts)


def cell_summary(
    cell: PlannedCell, audits: list[Measurement], matches: list[list[Measurement]], done: dict[str, Measured]
) -> CellSummary:
    return CellSummary(
        label=cell.label,
        settings=cell.settings,
        agent=cell.agents[0].spec,
        game=cell.context.game.label,
        judge=cell.context.judge.label,
        training=_training_summary(cell.agents),
        costly_calls=cell.agents[0].referee.usage.get("calls", 0),
        matches=[
            match_summary(cell.label, opponent[0].label, seeds, done, None)
            for opponent, seeds in zip(cell.opponents, matches, strict=True)
        ],
        audit=_audit_summary([done[audit.key].result for audit in audits]) if audits else None,
    )


def _training_summary(agents: list[Agent[Any]]) -> TrainingSummary | None:
    models = [agent.model_source.path for agent in agents if agent.model_source]
    costs = [read_model(user_path(model)).card.total_cost for model in models]
    if not costs:
        return None
    names = ("games", "evaluations", "positions", "cpu_seconds", "costly_calls")
    return TrainingSummary(
        **{name: fmean(getattr(cost, name) for cost in costs) for name in names},
        calls_by_seed=[cost.costly_calls for cost in costs],
        answers_by_seed=[cost.costly_answers for cost in costs],
        overturned_by_seed=[cost.overturned for cost in costs],
        models=models,
    )


def _audit_summary(audits: list[dict[str, Any]]) -> AuditSummary:
    rates, positions = [audit["error_rate"] for audit in audits], sum(audit["positions"] for audit in audits)
    return AuditSummary(
        positions=positions,
        error_rate=fmean(rates),
        error_interval=across_seeds(rates, wilson_interval(fmean(rates), positions)),
        mean_regret=fmean(audit["mean_regret"] for audit in audits),
        by_seed=rates,
        uncertain_positions=sum(Fragility(*each).uncertain for audit in audits if (each := audit.get("fragility"))),
    )


def pooled_score(seeds: Sequence[tuple[Array, Array, Array]]) -> Estimate:
    """The mean score over all seeds, from each one's distinct pairs."""
    lines, scores, weights = map(np.concatenate, zip(*seeds, strict=True))
    _, first, repeats = np.unique(lines, return_index=True, return_inverse=True)  # Seeds can repeat each other's games.
    pooled = Estimate(*score_of_pairs(scores[first], np.bincount(repeats, weights)))
    return pooled.widened([float(np.average(scores, weights=counts)) for _, scores, counts in seeds])


def match_summary(
    agent: str, opponent: str, seeds: list[Measurement], done: dict[str, Measured], published: str | None
) -> MatchSummary:
    keys = [measurement.key for measurement in seeds]
    duels = [done[key].result for key in keys]
    counts: dict[str, Any] = {key: sum(duel[key] for duel in duels) for key in ("games", "wins", "draws", "losses")}
    sides = [duel["agents"][0] for duel in duels]
    moves = max(sum(side["moves"] for side in sides), 1)
    return MatchSummary(
        agent=agent,
        opponent=opponent,
        **counts,
        **score_fields(pooled_score([pairs for key in keys if (pairs := done[key].pairs)])),
        by_seed=[duel["mean_score"] for duel in duels],
        evaluations_per_move=sum(side["evaluations"] for side in sides) / moves,
        cpu_seconds_per_move=sum(side["cpu_seconds"] for side in sides) / moves,
        folders=[f"{MATCHES_FOLDER}/{key}" for key in keys],
        published=published,
    )


def experiment_verdict(result: ExperimentResult) -> str:
    """Comparisons count first, then the pool, the first opponent, and last the audits."""
    if result.comparisons:
        verdict = _head_to_head(result.comparisons)
    elif result.pool:
        verdict = result.pool.verdict
    elif matches := [cell.matches[0] for cell in result.cells if cell.matches]:
        scores = {match.agent: Estimate(match.mean_score, *match.score_interval) for match in matches}
        verdict = _best_cell(scores, f"mean score against {matches[0].opponent}", "highest")
    else:
        audits = {cell.label: cell.audit for cell in result.cells if cell.audit}
        rates = {label: Estimate(audit.error_rate, *audit.error_interval) for label, audit in audits.items()}
        verdict = _best_cell(rates, "error rate in critical positions", "lowest")
        if any(audit.uncertain_positions for audit in audits.values()):
            verdict += f" {UNCERTAIN_RATES}"
    return f"{verdict} This holds for one seed only." if len(result.seeds) == 1 else verdict


def _head_to_head(matches: list[MatchSummary]) -> str:
    if len(matches) > _COMPARISONS_NAMED:
        clear = sum(match.lead.sign != 0 for match in matches)
        return f"The 95% interval names a stronger side in {clear:,} of {counted(len(matches), 'comparison')}."
    sentences = []
    for match in matches:
        first, second, lead = match.agent, match.opponent, match.lead
        if lead.sign < 0:
            first, second, lead = second, first, lead.negated()
        if lead.sign:
            sentences.append(f"[{first}] is stronger than [{second}], by {lead.in_sentence(form='z.0f')}.")
        else:
            sentences.append(f"[{first}] against [{second}] is too close to call, at {lead.in_sentence()}.")
    return " ".join(sentences)


def _best_cell(shares: dict[str, Estimate], what: str, best: str) -> str:
    """`best` is "highest" or "lowest". A cell's label can hold commas, so it is put in brackets."""
    leader, *others = sorted(shares, key=lambda label: shares[label].value, reverse=best == "highest")
    share = shares[leader].in_sentence("", PERCENT)
    if not others:
        return f"The {what} is {share}."
    gaps = {label: shares[leader].minus(shares[label]) for label in others}
    if close := [label for label, gap in gaps.items() if not gap.sign]:
        return (
            f"No cell clearly has the {best} {what}. [{leader}] has {share}, and differs from [{close[0]}] by "
            f"{gaps[close[0]].in_points()}."
        )
    return (
        f"[{leader}] has the {best} {what}: {share}. It differs from the next cell, [{others[0]}], by "
        f"{gaps[others[0]].in_points()}."
    )
