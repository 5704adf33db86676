from dataclasses import replace

from tangled_search.arena.context import Result
from tangled_search.arena.export import GamesExportResult
from tangled_search.arena.matches.rescore import RescoreResult
from tangled_search.arena.matches.tournament import TournamentResult
from tangled_search.arena.stats.records import Tally
from tangled_search.arena.stats.standings import Standings, format_confidence
from tangled_search.arena.studies.experiment_summary import Cell, ExperimentResult, MatchSummary
from tangled_search.cli.show.context import percent_interval, show_footnotes, show_heading
from tangled_search.cli.show.duel import show_game_counts, show_sides
from tangled_search.cli.terminal import say, show_table, signed

_MAX_CROSSTABLE_COLUMNS = 6


def show_tournament(result: TournamentResult) -> None:
    kind = "Gauntlet" if result.gauntlet else "Round robin"
    show_heading(result.title or f"{kind} of {len(result.agents)} agents", result)
    show_game_counts(result)
    _show_crosstable(result, result)
    _show_ratings(result, result)
    sides = {side.label: side for side in result.agents}
    show_sides([sides[rating.agent] for rating in result.ratings], result)
    _show_notes(result.notes)


def show_rescore(result: RescoreResult) -> None:
    show_heading(f"Re-scored with epsilon {result.epsilon:g}", result)
    say(
        f"{result.changed:,} of {result.games:,} results differ from those recorded "
        f"under {result.recorded_judge} with epsilon {result.recorded_epsilon:g}."
    )
    _show_crosstable(result, result)
    _show_ratings(result, result)
    show_footnotes(result)


def show_games_export(result: GamesExportResult) -> None:
    what = f"{result.games:,} games of {result.game}" if result.rows is None else f"{result.rows:,} rows of figures"
    say(f"Wrote {what} to {result.path}.")
    show_footnotes(result)


def show_experiment(result: ExperimentResult) -> None:
    cells, seeds = result.cells, len(result.seeds)
    games, judges = (", ".join(dict.fromkeys(getattr(cell, key) for cell in cells)) for key in ("game", "judge"))
    show_heading(result.title or f"Experiment of {len(cells)} cells", replace(result, game=games, judge=judges))
    spread = "include the spread between" if seeds > 1 else "cannot include the spread between seeds: there is"
    say(f"95% intervals {spread} {seeds} seed{'s' if seeds > 1 else ''}.")
    if any(cell.training for cell in cells):
        show_table(["training", "games", "leaves", "positions a game", "CPU s", "costly calls"], map(_training, cells))
    if costly := [
        (cell.label, cell.training) for cell in cells if cell.training and any(cell.training.answers_by_seed)
    ]:
        show_table(
            ["allowances, by seed", "answers taken", "paid for", "changed a result"],
            (
                [label, *map(_listed, (each.answers_by_seed, each.calls_by_seed, each.overturned_by_seed))]
                for label, each in costly
            ),
        )
    if any(cell.costly_calls for cell in cells):
        say("Costly calls of each cell's adjudicator in this command. Cells with equal ones share a count:")
        show_table(["cell", "costly calls"], ([cell.label, f"{cell.costly_calls:,}"] for cell in cells))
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
    if audits := [(cell.label, cell.audit) for cell in cells if cell.audit]:
        show_table(
            ["against perfect play", "positions", "errors", "mean regret"],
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
    if result.comparisons:
        show_table(
            ["head to head", "games", "won-drawn-lost", "mean score", "Elo", "published"],
            (
                [f"{match.agent} against {match.opponent}", *_outcome(match), match.published or "-"]
                for match in result.comparisons
            ),
            left=(0, 5),
        )
    if any(match.elo_capped for match in [*result.comparisons, *(each for cell in cells for each in cell.matches)]):
        say("* The interval reaches a clean sweep, which has no finite Elo.")
    show_footnotes(result)
    _show_notes(result.notes)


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


def _listed(counts: list[int]) -> str:
    return " / ".join(f"{count:,}" for count in counts)


def _outcome(match: MatchSummary) -> list[str]:
    low, high = match.score_interval
    return [
        f"{match.games:,}",
        _tally(Tally(match.wins, match.draws, match.losses)),
        f"{match.mean_score:.3f} ({low:.3f} to {high:.3f})",
        f"{signed(match.elo, 0)} ({_span(match.elo_interval)}){'*' if match.elo_capped else ''}",
    ]


def _span(interval: tuple[float, float]) -> str:
    return " to ".join(signed(end, 0) for end in interval)


def _tally(tally: Tally | None) -> str:
    return "" if tally is None else f"{tally.wins}-{tally.draws}-{tally.losses}"


def _show_crosstable(standings: Standings, result: Result) -> None:
    first_seat, second_seat = result.seats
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


def _show_ratings(standings: Standings, result: Result) -> None:
    say(f"Ratings on Davidson's scale, where 400 points are ten wins to each loss, with {standings.anchor} at 0:")
    show_table(
        ["", "agent", "Elo", "95% interval", "above next", "mean score"],
        (
            [
                rank,
                rating.agent,
                signed(rating.elo, 0) + "*" * rating.elo_capped,
                "anchor" if rating.agent == standings.anchor else _span(rating.elo_interval),
                format_confidence(rating.ahead_of_next),
                f"{rating.mean_score:.3f}",
            ]
            for rank, rating in enumerate(standings.ratings, 1)
        ),
        left=(1,),
    )
    if any(rating.elo_capped for rating in standings.ratings):
        say("* Rests on a perfect score, which has no finite rating: the true gap may be larger.")
    if standings.misfits:
        say("The ratings do not fit, so a confidence is given only where the two agents' own games bear it out.")
    say(
        f"Playing {result.seats[0]} is worth {signed(standings.first_move_advantage, 0)} "
        f"({_span(standings.first_move_advantage_interval)})."
        + ("" if standings.draw_rate is None else f" Equal players would draw {standings.draw_rate:.0%}.")
    )
