"""The report on an experiment."""

from pathlib import Path
from typing import Any

import numpy as np

from tangled_search.core.seeds import fingerprint
from tangled_search.core.units import counted
from tangled_search.matches.match_run import MatchRun, read_match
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
from tangled_search.stats.estimates import PERCENT, Estimate
from tangled_search.stats.records import Games
from tangled_search.stats.verdicts import UNCERTAIN_RATES
from tangled_search.studies.experiment_verdict import (
    counts_by_seed,
    experiment_verdict,
    games_and_judges,
    has_uncertain_audits,
    seeds_note,
)

_MAX_GAMES_READ = 100_000
_MAX_POOLS = 4
_MAX_OPPONENTS_DRAWN = 4
_MAX_CELLS_DRAWN = 100

Json = dict[str, Any]


def experiment_page(folder: Path, run: Json, result: Json) -> Page:
    cells, comparisons = result["cells"], result["comparisons"]
    names = figures.numbered([cell["label"] for cell in cells])
    against_opponents = [match for cell in cells for match in cell["matches"]]
    matches = against_opponents + comparisons
    seeds = len(result["seeds"])
    spread = "With 95% intervals over seeds." if seeds > 1 else "With 95% intervals for this one seed only."
    size = f"The experiment has {counted(len(cells), 'cell')}, and a cell is one combination of settings."
    lead = [experiment_verdict(result), f"{size} {seeds_note(seeds)}", *result["notes"]]
    lead += warning_lines(result["warnings"])
    if len(cells) > _MAX_CELLS_DRAWN:
        lead.append(f"The figures show the first {_MAX_CELLS_DRAWN} cells, and the tables show all.")
    drawn = dict(zip(names[:_MAX_CELLS_DRAWN], cells, strict=False))
    sections = [_matches_table(comparisons, "head-to-head", "Head to head")] if comparisons else []
    sections.append(_cells_table(names, cells))
    if audits := {name: cell["audit"] for name, cell in drawn.items() if cell["audit"]}:
        rates = {name: Estimate.error_rate_in(audit) for name, audit in audits.items()}
        label = "errors in critical positions" + " (uncertain)" * has_uncertain_audits(cells)
        caption = f"{spread} {_errors_note(cells)}"
        sections.append(
            Section("audits", "Errors against perfect play", caption, figures.intervals(rates, label, percent=True))
        )
    sections += _strength(drawn, spread)

    pools = _pools(folder, matches)
    for number, pool in enumerate(pools, 1):
        suffix, where = (f"-{number}", f": {pool.run.game.label}, {pool.run.judge}") if len(pools) > 1 else ("", "")
        shown = {cell["label"]: name for name, cell in drawn.items() if cell["label"] in pool.labels}
        shown |= {label: label for label in pool.labels[:_MAX_CELLS_DRAWN] if label not in shown}
        order = [pool.labels.index(label) for label in shown]
        sections += [each for each in pool.sections(order, list(shown.values()), suffix, where) if each.figure]
    read, played = sum(len(pool.games.results) for pool in pools), sum(match["games"] for match in matches)
    if read < played:
        lead.append(f"Errors by move, scores and the viewer draw on {read:,} of the {played:,} games.")
    if against_opponents:
        sections.append(_matches_table(against_opponents, "matches", "Matches"))
    return Page(
        kind="experiment",
        title=result["title"] or "An experiment",
        **games_and_judges(cells),
        seed=result["seed"],
        lead=lead,
        sections=sections,
        viewers=[pool.viewer(len(pools)) for pool in pools],
        settings=run["file"],
    )


def _cells_table(names: list[str], cells: list[Json]) -> Section:
    rows = [
        [
            "cell",
            "training games",
            "training leaves",
            "training CPU seconds",
            "costly calls in training",
            "answers from its allowance, by seed",
            "of which changed a result",
            "errors in critical positions (95% interval)",
        ]
    ]
    for name, cell in zip(names, cells, strict=True):
        training, audit = cell["training"], cell["audit"]
        forms = {"games": ",.0f", "evaluations": ",.0f", "cpu_seconds": ",.1f"}
        spent = [format(training[key], form) if training else "-" for key, form in forms.items()]
        spent.append(f"{calls:,.0f}" if (calls := (training or {}).get("costly_calls")) else "-")
        answers, overturned = ((training or {}).get(key, []) for key in ("answers_by_seed", "overturned_by_seed"))
        spent += [counts_by_seed(each) if any(answers) else "-" for each in (answers, overturned)]
        rows.append([name, *spent, Estimate.error_rate_in(audit).in_table(PERCENT) if audit else "-"])
    caption = "Training costs are means over the seeds. " * any(cell["training"] for cell in cells)
    caption += _errors_note(cells) * any(cell["audit"] for cell in cells)
    return Section("cells", "Cells", caption, table=without_empty_columns(rows), wide=True)


def _errors_note(cells: list[Json]) -> str:
    return CRITICAL_ERRORS_NOTE + f" {UNCERTAIN_RATES}" * has_uncertain_audits(cells)


def _matches_table(matches: list[Json], name: str, title: str) -> Section:
    rows = [["match", "Elo", "mean score", "games", "wins / draws / losses", "scores by seed", "published"]]
    for match in matches:
        by_seed = match["by_seed"]
        rows.append(
            [
                f"{match['agent']} against {match['opponent']}",
                Estimate.elo_in(match).in_table(),
                Estimate.score_in(match).in_table(PERCENT),
                f"{match['games']:,}",
                format_tally(match) if "wins" in match else "",
                f"{min(by_seed):.1%} to {max(by_seed):.1%}" * (len(by_seed) > 1),
                match["published"] or "",
            ]
        )
    caption = table_caption(map(Estimate.elo_in, matches), "For the side named first, with 95% intervals.")
    return Section(name, title, caption, table=without_empty_columns(rows), wide=True)


def _strength(cells: dict[str, Json], spread: str) -> list[Section]:
    met = {name: {match["opponent"]: match for match in cell["matches"]} for name, cell in cells.items()}
    opponents = list(dict.fromkeys(opponent for row in met.values() for opponent in row))
    if not opponents:
        return []
    scores = [[row[each]["mean_score"] if each in row else np.nan for each in opponents] for row in met.values()]
    heat_map = figures.crosstable(np.array(scores), list(cells), opponents)
    sections = [Section("crosstable", "Crosstable", "A win counts 100 and a draw 50.", heat_map)]
    for number, opponent in enumerate(opponents[:_MAX_OPPONENTS_DRAWN], 1):
        matches = {name: row[opponent] for name, row in met.items() if opponent in row}
        ratings = {name: Estimate.elo_in(match) for name, match in matches.items()}
        costs = {
            "leaves a move": [match["evaluations_per_move"] for match in matches.values()],
            "CPU seconds a move": [match["cpu_seconds_per_move"] for match in matches.values()],
        }
        if any(trainings := [cells[name]["training"] for name in matches]):
            costs["CPU seconds of training"] = [training["cpu_seconds"] if training else 0 for training in trainings]
        elo, caption = f"Elo above {opponent}", figure_caption(ratings.values(), spread)
        cost = figures.strength_against_cost(ratings, costs, elo)
        sections += [
            Section(f"ratings-{number}", f"Against {opponent}", caption, figures.intervals(ratings, elo)),
            Section(f"cost-{number}", f"Strength against cost, facing {opponent}", caption, cost, wide=True),
        ]
    return sections


def _pools(folder: Path, matches: list[Json]) -> list[Pool]:
    """The matches' games, pooled by game and judge. Each match's first seed is read before any second seed."""
    listed = [(seed, name, match) for match in matches for seed, name in enumerate(match["folders"])]
    groups: dict[str, tuple[MatchRun, dict[str, int], list[Games]]] = {}
    read = 0
    for _, name, match in sorted(listed, key=lambda entry: entry[0]):
        if read >= _MAX_GAMES_READ:
            break
        run = read_match(folder / name)
        read += len(run.games.results)
        key = fingerprint([run.game.identity, run.judge_settings])
        if key in groups or len(groups) < _MAX_POOLS:
            _, labels, parts = groups.setdefault(key, (run, {}, []))
            players = np.array(
                [labels.setdefault(match[side], len(labels)) for side in ("agent", "opponent")], np.int32
            )
            parts.append(run.games._replace(players=players[run.games.players]))
    return [Pool(run, list(labels), Games.join(parts)) for run, labels, parts in groups.values()]
