"""The result of an experiment: each cell's matches, audits and trainings over its seeds, and the verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from tangled_search.core.units import counted
from tangled_search.matches.context import Result
from tangled_search.results.description import BREAK, Alert, Description, Finding, Heading, Note, Section
from tangled_search.results.tabular import Tables, rows
from tangled_search.stats.estimates import PERCENT, Estimate, HasElo, Limits, percent_interval
from tangled_search.studies.effects import AUDIT_MEASURE, Effect, describe_effects, effects_in_words, match_measure
from tangled_search.studies.pool_ratings import PoolRatings
from tangled_search.studies.wording import (
    CRITICAL_NOTE,
    REGRET_NOTE,
    UNCERTAIN_RATES,
    footnotes,
    format_tally,
    interval_notes,
)

_COMPARISONS_NAMED = 3
_ONE_SIDED = 0.9  # A share of games with one result, beyond which cells are hard to tell apart.
_ONE_SEED = "This holds for one seed only."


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

    @property
    def score(self) -> Estimate:
        return Estimate(self.mean_score, *self.score_interval)


@dataclass(frozen=True, kw_only=True)
class AuditSummary:
    positions: int
    error_rate: float
    error_interval: tuple[float, float]
    mean_regret: float
    by_seed: list[float]  # Each seed's error rate.
    uncertain_positions: int | None  # How many have exact values that rest on fragile boards. None in old results.


@dataclass(frozen=True, kw_only=True)
class PoolScore:
    """A cell's mean score against the other cells of the pool, at the end of their trainings."""

    mean_score: float
    score_interval: tuple[float, float]
    by_seed: list[float]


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
    swept_settings: dict[str, str]  # The names of its values on the axes that have several. Empty for a control.
    agent: str
    game: str
    judge: str
    training: TrainingSummary | None
    # Made by the agent's adjudicator in this command. Equal adjudicators share one count. None in old results.
    costly_calls: int | None
    matches: list[MatchSummary]
    audit: AuditSummary | None
    pool: PoolScore | None


@dataclass(frozen=True, kw_only=True)
class ExperimentResult(Result):
    """`game` and `judge` are those of the first cell."""

    title: str | None
    notes: list[str]
    seeds: list[int]
    cells: list[CellSummary]
    comparisons: list[MatchSummary]
    effects: list[Effect]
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
        yield from describe_effects(self.effects)
        yield from footnotes(self)
        yield from self.notes
        yield from map(Finding, self._findings())

    def _findings(self) -> list[str]:
        """The comparisons that the file asks for come first, and else the swept settings."""
        settings, measures = [], list(dict.fromkeys(effect.measure for effect in self.effects))
        if measures:
            headline, *settings = effects_in_words(self.effects, measures[0])
            settings.insert(0, f"{headline} {_ONE_SEED}" if len(self.seeds) == 1 else headline)
        proven = {each.key for each in self.effects if each.clear and each.measure == measures[0]}
        for measure in measures[1:]:  # One with more games, or errors, may separate cells that the first cannot.
            clear = {each.key for each in self.effects if each.clear and each.measure == measure}
            if measure == AUDIT_MEASURE or clear - proven:
                settings += effects_in_words(self.effects, measure)[: 1 + len(clear) if clear - proven else 1]
            proven |= clear
        verdict, pool = experiment_verdict(self), [self.pool.verdict] if self.pool else []
        findings = [verdict, *settings, *pool] if self.comparisons else [*settings, verdict]
        return [*findings, *unsuitable_opponents(self.cells).values()]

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
        tables = {"cells": rows(cells), "comparisons": rows(self.comparisons), "effects": rows(self.effects)}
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


def matches_by_opponent(cells: Sequence[CellSummary]) -> dict[str, list[MatchSummary]]:
    """Every cell meets the same opponents, in the same order."""
    return {met[0].opponent: list(met) for met in zip(*(cell.matches for cell in cells), strict=True)}


def unsuitable_opponents(cells: Sequence[CellSummary]) -> dict[str, str]:
    """Why an opponent cannot separate the best cell from another: nearly all the games of both end alike."""
    reasons = {}
    for opponent, matches in matches_by_opponent(cells).items():
        best = max(matches, key=lambda match: match.mean_score)
        level = [match for match in matches if not best.score.minus(match.score).sign]
        for outcome, fault, verb, advice in (
            ("wins", "is too weak", "win", "Choose a stronger opponent, or go by a [pool]."),
            ("losses", "is too strong", "lose", "Choose a weaker opponent, or go by a [pool]."),
            ("draws", "draws too often", "draw", "Choose another opponent or a larger board, or add [audit]."),
        ):
            alike = [match for match in level if getattr(match, outcome) >= _ONE_SIDED * match.games]
            if best in alike and len(alike) > 1:
                reasons[opponent] = (
                    f"The opponent {opponent} {fault} to separate the best cells: {len(alike):,} of {len(matches):,} "
                    f"{verb} at least {_ONE_SIDED:.0%} of their games against it. {advice}"
                )
    return reasons


def telling_opponents(cells: Sequence[CellSummary]) -> list[str]:
    """The opponents, with those that cannot separate the best cells last."""
    return sorted(matches_by_opponent(cells), key=unsuitable_opponents(cells).__contains__)


def experiment_verdict(result: ExperimentResult) -> str:
    """Comparisons count first, then the pool, the first opponent that can separate the cells, and last the audits."""
    opponents = telling_opponents(result.cells)
    if result.comparisons:
        verdict = _head_to_head(result.comparisons)
    elif result.pool:
        verdict = result.pool.verdict
    elif opponents:
        matches = matches_by_opponent(result.cells)[opponents[0]]
        scores = {match.agent: match.score for match in matches}
        verdict = _best_cell(scores, match_measure(opponents[0]), "highest")
    else:
        audits = {cell.label: cell.audit for cell in result.cells if cell.audit}
        rates = {label: Estimate(audit.error_rate, *audit.error_interval) for label, audit in audits.items()}
        verdict = _best_cell(rates, AUDIT_MEASURE, "lowest")
        if any(audit.uncertain_positions for audit in audits.values()):
            verdict += f" {UNCERTAIN_RATES}"
    return f"{verdict} {_ONE_SEED}" if len(result.seeds) == 1 else verdict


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
