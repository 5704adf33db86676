"""A duel in the terminal, and the tables that it shares with a tournament."""

from tangled_search.cli.show.context import show_footnotes, show_heading, show_sources
from tangled_search.cli.show.terms import CRITICAL_NOTE
from tangled_search.cli.terminal import say, show_table, signed
from tangled_search.core.units import counted
from tangled_search.matches.match import opening_in_words
from tangled_search.stats.estimates import Estimate
from tangled_search.stats.records import Tally
from tangled_search.stats.verdicts import UNCERTAIN_RATES
from tangled_search.studies.duel_result import DuelResult, time_verdict
from tangled_search.studies.evidence import Side
from tangled_search.studies.exact.accuracy import Accuracy
from tangled_search.studies.tournament_result import TournamentResult


def show_duel(result: DuelResult) -> None:
    first, second = result.agents
    show_heading(f"{first.label} against {second.label}", result)
    show_game_counts(result)
    tallies = {f"as {seat}": tally for seat, tally in result.by_seat.items()}
    tallies["in all"] = Tally(result.wins, result.draws, result.losses)
    show_table(
        [first.label, "wins", "draws", "losses"],
        ([name, f"{tally.wins:,}", f"{tally.draws:,}", f"{tally.losses:,}"] for name, tally in tallies.items()),
    )
    elo = Estimate.elo_in(vars(result)).in_sentence()
    say(f"{first.label} has a mean score of {result.mean_score:.3f}, which is {elo}.")
    if (test := result.sprt) is not None:
        say(
            f"SPRT of {test.elo0:g} against {test.elo1:g} Elo: log-likelihood ratio {test.llr:+.2f} on "
            f"{counted(test.distinct_pairs, 'distinct pair')}, bounds {test.bounds[0]:+.2f} and {test.bounds[1]:+.2f}. "
            "An early stop biases the Elo above."
        )
    show_sides(result.agents, result, result.accuracy)
    if first.model or second.model or result.warnings or first.errors or result.accuracy:
        say()
    say(result.verdict, "bold")
    say(time_verdict([vars(side) for side in result.agents]), "bold")


def show_game_counts(result: DuelResult | TournamentResult) -> None:
    say(
        f"{result.games:,} games ({result.distinct_games:,} distinct), "
        f"each {opening_in_words(result.opening_plies, result.openings)} played from both seats"
    )
    if result.instances is not None:
        spread = ", and the intervals include the spread between instances" * (result.instances > 1)
        say(f"The games are shared among {counted(result.instances, 'instance')}{spread}.")
    if result.fragile_results == 0:
        say(f"No result lies close enough to a draw line for the error of {result.judge} to change it.")


def show_sides(sides: list[Side], result: DuelResult | TournamentResult, accuracy: Accuracy | None = None) -> None:
    exact = sides[0].errors is not None
    show_table(
        [
            "spent by",
            "leaves",
            "leaves a move",
            "CPU s",
            "ms a move",
            *(["errors in these games' critical positions"] if exact else []),
        ],
        ([*_costs(side), *([_errors(side)] if exact else [])] for side in sides),
    )
    if accuracy is not None:
        _show_accuracy(accuracy, sides)
    if exact or accuracy is not None:
        say(CRITICAL_NOTE, "dim")
    if result.uncertain_errors:
        say(UNCERTAIN_RATES, "yellow")
    for side in sides:
        show_sources(side, result.judge)
    show_footnotes(result)


def _show_accuracy(accuracy: Accuracy, sides: list[Side]) -> None:
    rows = [
        [side.label, f"{errors:,}", f"{rate:.2%}", f"{low:.2%} to {high:.2%}"]
        for side, errors, rate, (low, high) in zip(
            sides, accuracy.errors, accuracy.error_rates, accuracy.error_intervals, strict=True
        )
    ]
    gap, least, most = (f"{signed(100 * share, 2)}%" for share in (accuracy.difference, *accuracy.difference_interval))
    rows.append(["difference, paired", "", gap, f"{least} to {most}"])
    say(f"Both were then asked about the same {counted(accuracy.positions, 'critical position')}:")
    show_table(["", "errors", "rate", "95% interval"], rows)


def _costs(side: Side) -> list[str]:
    per_move = f"{side.evaluations / side.moves:,.1f}" if side.moves else "-"
    milliseconds = f"{1000 * side.cpu_seconds / side.moves:.3f}" if side.moves else "-"
    return [side.label, f"{side.evaluations:,}", per_move, f"{side.cpu_seconds:.2f}", milliseconds]


def _errors(side: Side) -> str:
    if side.errors is None or side.errors.error_rate is None:
        return "no critical positions"
    return f"{side.errors.errors:,} of {side.errors.critical_positions:,} ({side.errors.error_rate:.1%})"
