"""Tournaments, experiments, re-scored matches and exports in the terminal."""

from dataclasses import replace

from tangled_search.cli.show.context import (
    percent_interval,
    show_footnotes,
    show_heading,
    show_interval_notes,
    show_verdict,
)
from tangled_search.cli.show.duel import show_game_counts, show_sides
from tangled_search.cli.show.terms import CRITICAL_NOTE, REGRET_NOTE
from tangled_search.cli.terminal import say, show_table
from tangled_search.core.units import counted
from tangled_search.stats.estimates import Estimate
from tangled_search.stats.ratings import SCALE_IN_WORDS
from tangled_search.stats.records import Tally
from tangled_search.stats.standings import Standings, above_next_note, advantage_in_words, format_confidence
from tangled_search.stats.verdicts import UNCERTAIN_RATES
from tangled_search.studies.experiment_summary import Cell, ExperimentResult, MatchSummary
from tangled_search.studies.experiment_verdict import counts_by_seed, experiment_verdict, games_and_judges, seeds_note
from tangled_search.studies.tournament_result import TournamentResult
from tangled_search.tangled.commands.rescore import RescoreResult
from tangled_search.tools.export import GamesExportResult

_MAX_CROSSTABLE_COLUMNS = 6


def show_tournament(result: TournamentResult) -> None:
    kind = "Gauntlet" if result.gauntlet else "Round robin"
    show_heading(result.title or f"{kind} of {len(result.agents)} agents", result)
    show_game_counts(result)
    _show_crosstable(result, result.seats)
    _show_ratings(result, result.seats[0])
    sides = {side.label: side for side in result.agents}
    show_sides([sides[rating.agent] for rating in result.ratings], result)
    _show_notes(result.notes)
    show_verdict(result.verdict)


def show_rescore(result: RescoreResult) -> None:
    show_heading(f"Re-scored with epsilon {result.epsilon:g}", result)
    say(
        f"{result.changed:,} of {result.games:,} results differ{'s' * (result.changed == 1)} from those recorded "
        f"under {result.recorded_judge} with epsilon {result.recorded_epsilon:g}."
    )
    _show_crosstable(result, result.seats)
    _show_ratings(result, result.seats[0])
    show_footnotes(result)
    show_verdict(result.verdict)


def show_games_export(result: GamesExportResult) -> None:
    games = f"{counted(result.games, 'game')} of {result.game}"
    what = games if result.rows is None else f"{counted(result.rows, 'row')} of figures"
    say(f"Wrote {what} to {result.path}.")
    show_footnotes(result)


def show_experiment(result: ExperimentResult) -> None:
    cells, record = result.cells, result.as_dict()
    title = result.title or f"Experiment of {counted(len(cells), 'cell')}"
    show_heading(title, replace(result, **games_and_judges(record["cells"])))
    say(seeds_note(len(result.seeds)))
    _show_training_costs(cells)
    _show_matches(cells)
    _show_audits(cells)
    if result.comparisons:
        show_table(
            ["head to head", "games", "won-drawn-lost", "mean score", "Elo", "published"],
            (
                [f"{match.agent} against {match.opponent}", *_outcome(match), match.published or "-"]
                for match in result.comparisons
            ),
            left=(0, 5),
        )
    show_interval_notes([*result.comparisons, *(match for cell in cells for match in cell.matches)])
    show_footnotes(result)
    _show_notes(result.notes)
    show_verdict(experiment_verdict(record))


def _show_training_costs(cells: list[Cell]) -> None:
    if any(cell.training for cell in cells):
        show_table(["training", "games", "leaves", "positions a game", "CPU s", "costly calls"], map(_training, cells))
    if costly := [
        (cell.label, cell.training) for cell in cells if cell.training and any(cell.training.answers_by_seed)
    ]:
        show_table(
            ["allowances, by seed", "answers taken", "paid for", "changed a result"],
            (
                [label, *map(counts_by_seed, (each.answers_by_seed, each.calls_by_seed, each.overturned_by_seed))]
                for label, each in costly
            ),
        )
    if any(cell.costly_calls for cell in cells):
        say("Costly calls of each cell's adjudicator in this command. Cells with the same adjudicator share a count:")
        show_table(["cell", "costly calls"], ([cell.label, f"{cell.costly_calls:,}"] for cell in cells))


def _show_matches(cells: list[Cell]) -> None:
    for index, first in enumerate(cells[0].matches):
        matches = [cell.matches[index] for cell in cells]
        show_table(
            [f"against {first.opponent}", "games", "won-drawn-lost", "mean score", "Elo", "leaves a move", "ms a move"],
            (
                [
                    match.agent,
                    *_outcome(match),
                    f"{match.evaluations_per_move:,.1f}",
                    f"{1000 * match.cpu_seconds_per_move:.3f}",
                ]
                for match in matches
            ),
        )


def _show_audits(cells: list[Cell]) -> None:
    if not (audits := [(cell.label, cell.audit) for cell in cells if cell.audit]):
        return
    show_table(
        ["against perfect play", "critical positions", "errors", "mean regret"],
        (
            [
                label,
                f"{audit.positions:,}",
                percent_interval(audit.error_rate, audit.error_interval),
                f"{audit.mean_regret:.4f}",
            ]
            for label, audit in audits
        ),
    )
    say(CRITICAL_NOTE, "dim")
    say(REGRET_NOTE, "dim")
    if any(audit.uncertain_positions for _, audit in audits):
        say(UNCERTAIN_RATES, "yellow")


def _show_notes(notes: list[str]) -> None:
    if notes:
        say()
    for note in notes:
        say(note)


def _training(cell: Cell) -> list[str]:
    if (cost := cell.training) is None:
        return [cell.label, *"-----"]
    per_game = f"{cost.positions / cost.games:,.1f}" if cost.games else "-"
    return [
        cell.label,
        f"{cost.games:,.0f}",
        f"{cost.evaluations:,.0f}",
        per_game,
        f"{cost.cpu_seconds:.1f}",
        f"{cost.costly_calls:,.0f}",
    ]


def _outcome(match: MatchSummary) -> list[str]:
    return [
        f"{match.games:,}",
        _tally(match),
        Estimate.score_in(vars(match)).in_table(".3f"),
        Estimate.elo_in(vars(match)).in_table(),
    ]


def _tally(tally: Tally | MatchSummary | None) -> str:
    return "" if tally is None else f"{tally.wins}-{tally.draws}-{tally.losses}"


def _show_crosstable(standings: Standings, seats: tuple[str, str]) -> None:
    first_seat, second_seat = seats
    labels = [rating.agent for rating in standings.ratings]
    tallies = {(each.agent, each.opponent): each.by_seat[first_seat] for each in standings.crosstable}
    say()
    say(f"Wins, draws and losses of each row as {first_seat}, against each column as {second_seat}:")
    for start in range(0, len(labels), _MAX_CROSSTABLE_COLUMNS):
        columns = range(start, min(start + _MAX_CROSSTABLE_COLUMNS, len(labels)))
        show_table(
            ["", "agent", *(str(column + 1) for column in columns)],
            (
                [row, label, *(_tally(tallies.get((label, labels[column]))) for column in columns)]
                for row, label in enumerate(labels, 1)
            ),
            left=(1,),
        )


def _show_ratings(standings: Standings, first_seat: str) -> None:
    say(f"Ratings on Davidson's scale, where {SCALE_IN_WORDS}, with {standings.anchor} at 0:")
    elos = [Estimate.elo_in(vars(rating)) for rating in standings.ratings]
    show_table(
        ["", "agent", "Elo (95% interval)", "above next", "mean score"],
        (
            [rank, rating.agent, elo.in_table(), format_confidence(rating.ahead_of_next), f"{rating.mean_score:.3f}"]
            for rank, (rating, elo) in enumerate(zip(standings.ratings, elos, strict=True), 1)
        ),
        left=(1,),
    )
    say(above_next_note(standings), "dim")
    show_interval_notes(standings.ratings)
    draws = (
        "" if standings.draw_rate is None else f" Equal players would draw {standings.draw_rate:.0%} of their games."
    )
    say(advantage_in_words(standings, first_seat) + draws)
