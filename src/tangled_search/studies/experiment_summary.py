"""Gather an experiment's measurements, over its seeds, into its result."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from tangled_search.agents.base import Agent
from tangled_search.core.arrays import Array
from tangled_search.core.storage.files import user_path
from tangled_search.matches.context import Fragility
from tangled_search.nets.model_file import read_model
from tangled_search.stats.estimates import Estimate, score_fields
from tangled_search.stats.intervals import across_seeds, score_of_pairs, wilson_interval
from tangled_search.studies.cells import Measurement, PlannedCell
from tangled_search.studies.effects import AUDIT_MEASURE, POOL_MEASURE, Effect, Reading, effects_of, match_measure
from tangled_search.studies.evidence import Evidence
from tangled_search.studies.experiment_file import ExperimentGrid
from tangled_search.studies.experiment_result import (
    AuditSummary,
    CellSummary,
    ExperimentResult,
    MatchSummary,
    PoolScore,
    TrainingSummary,
    matches_by_opponent,
    telling_opponents,
)
from tangled_search.studies.pool import Pool
from tangled_search.studies.pool_ratings import rate_pool
from tangled_search.studies.study import MATCHES_FOLDER, Measured, Study

Pairs = tuple[Array, Array, Array]  # The distinct pairs of games of one match: their moves, scores and counts.


def summarise_experiment(
    grid: ExperimentGrid, study: Study, done: dict[str, Measured], evidence: Evidence | None, warnings: list[str]
) -> ExperimentResult:
    settings, pool = grid.settings, None
    in_pool: list[Reading | None] = [None] * len(grid.cells)
    warnings = warnings + pooled_warnings(each.result for each in done.values())
    if study.pool is not None and evidence is not None:
        pool = rate_pool(study.pool, evidence)
        if len(grid.cells) > 1:
            in_pool = list(_pool_readings(study.pool, evidence))
        warnings = list(dict.fromkeys([*warnings, *study.pool.context.warnings]))
    cells = [cell_summary(*row, done) for row in zip(grid.cells, grid.audits, grid.matches, in_pool, strict=True)]
    header = study.context.header()
    header.update(seed=settings.seed, warnings=warnings)
    return ExperimentResult(
        **header,
        title=settings.title,
        notes=settings.notes,
        seeds=list(range(settings.seed, settings.seed + settings.seeds)),
        cells=cells,
        comparisons=[
            match_summary(first.label, second.label, seeds, done, compared.published)
            for (first, second, compared), seeds in zip(grid.comparisons, grid.compared, strict=True)
        ],
        effects=_effects(grid, cells, in_pool, done),
        pool=pool,
    )


def _effects(
    grid: ExperimentGrid, cells: list[CellSummary], in_pool: list[Reading | None], done: dict[str, Measured]
) -> list[Effect]:
    swept = [cell.swept_settings for cell in cells if cell.swept_settings]  # Any controls follow these cells.
    measures = {POOL_MEASURE: list(filter(None, in_pool))}
    for opponent in telling_opponents(cells):
        place = list(matches_by_opponent(cells)).index(opponent)
        measures[match_measure(opponent)] = [
            Reading(cell.matches[place].by_seed, _sampled_score([_pairs(matches[place], done)]))
            for cell, matches in zip(cells, grid.matches, strict=True)
        ]
    measures[AUDIT_MEASURE] = [
        Reading(audit.by_seed, Estimate(audit.error_rate, *wilson_interval(audit.error_rate, audit.positions)))
        for cell in cells
        if (audit := cell.audit)
    ]
    taken = {measure: readings[: len(swept)] for measure, readings in measures.items() if readings}
    return effects_of(swept, taken) if swept else []


def _pool_readings(pool: Pool, evidence: Evidence) -> Iterator[Reading]:
    """Each cell's score against the others. Unlike a rating, it is finite after a sweep and needs no scale to fit."""
    played = evidence.games.by_pairing()
    for own in pool.finalists:
        rivals = [
            [played[min(pair), max(pair)].distinct_pairs(pair[0]) for pair in zip(own, other, strict=True)]
            for other in pool.finalists
            if other != own
        ]
        by_seed = np.mean([_means(seeds) for seeds in rivals], axis=0)
        yield Reading(by_seed.tolist(), _sampled_score(rivals), sum(_games(seeds[0]) for seeds in rivals))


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
    cell: PlannedCell,
    audits: list[Measurement],
    matches: list[list[Measurement]],
    in_pool: Reading | None,
    done: dict[str, Measured],
) -> CellSummary:
    return CellSummary(
        label=cell.label,
        settings=cell.settings,
        swept_settings=cell.swept,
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
        pool=None if in_pool is None else _pool_score(in_pool),
    )


def _pool_score(reading: Reading) -> PoolScore:
    score = reading.sampled.widened(reading.by_seed, reading.games)
    return PoolScore(mean_score=score.value, score_interval=(score.low, score.high), by_seed=list(reading.by_seed))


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


def pooled_score(seeds: Sequence[Pairs]) -> Estimate:
    """The mean score over all seeds, from each one's distinct pairs."""
    return _sampled_score([seeds]).widened(_means(seeds), _games(seeds[0]))


def _sampled_score(opponents: Sequence[Sequence[Pairs]]) -> Estimate:
    """The mean score with the error of the games alone. `opponents` is [opponent][seed]."""
    distinct = []
    for seeds in opponents:  # Seeds can repeat each other's games.
        lines, scores, weights = map(np.concatenate, zip(*seeds, strict=True))
        _, first, repeats = np.unique(lines, return_index=True, return_inverse=True)
        distinct.append((scores[first], np.bincount(repeats, weights)))
    return Estimate(*score_of_pairs(*map(np.concatenate, zip(*distinct, strict=True))))


def _games(pairs: Pairs) -> int:
    return 2 * int(pairs[2].sum())


def _means(seeds: Sequence[Pairs]) -> list[float]:
    return [float(np.average(scores, weights=counts)) for _, scores, counts in seeds]


def _pairs(seeds: list[Measurement], done: dict[str, Measured]) -> list[Pairs]:
    return [pairs for measurement in seeds if (pairs := done[measurement.key].pairs)]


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
        **score_fields(pooled_score(_pairs(seeds, done))),
        by_seed=[duel["mean_score"] for duel in duels],
        evaluations_per_move=sum(side["evaluations"] for side in sides) / moves,
        cpu_seconds_per_move=sum(side["cpu_seconds"] for side in sides) / moves,
        folders=[f"{MATCHES_FOLDER}/{key}" for key in keys],
        published=published,
    )
