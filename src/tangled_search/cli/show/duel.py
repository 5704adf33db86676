from tangled_search.arena.context import Result
from tangled_search.arena.matches.contest import Side
from tangled_search.arena.matches.duel import DuelResult
from tangled_search.arena.matches.tournament import TournamentResult
from tangled_search.arena.stats.records import Tally
from tangled_search.cli.show.context import show_footnotes, show_heading, show_sources
from tangled_search.cli.terminal import say, show_table, signed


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
    say(f"Mean score {result.mean_score:.3f}. {_elo(result)}")
    if (test := result.sprt) is not None:
        say(
            f"SPRT of {test.elo0:g} against {test.elo1:g} Elo: LLR {test.llr:+.2f} on {test.distinct_pairs:,} distinct "
            f"pairs, bounds {test.bounds[0]:+.2f} and {test.bounds[1]:+.2f}. An early stop biases the Elo above."
        )
    show_sides(result.agents, result)
    if first.model or second.model or result.warnings:
        say()
    say(result.verdict, "bold")


def show_game_counts(result: DuelResult | TournamentResult) -> None:
    say(
        f"{result.games:,} games ({result.distinct_games:,} distinct), "
        f"each opening of {result.opening_plies} random moves played from both seats"
    )


def show_sides(sides: list[Side], result: Result) -> None:
    exact = sides[0].errors is not None
    show_table(
        ["spent", "leaves", "a move", "CPU s", "ms a move", *(["errors in critical positions"] if exact else [])],
        ([*_costs(side), *([_errors(side)] if exact else [])] for side in sides),
    )
    for side in sides:
        show_sources(side, result.judge)
    show_footnotes(result)


def _elo(result: DuelResult) -> str:
    low, high = (signed(end, 0) for end in result.elo_interval)
    if not result.elo_capped:
        return f"Elo {signed(result.elo, 0)}, 95% interval {low} to {high}."
    limit = f"{low} or more" if result.mean_score > 0.5 else f"{high} or less"
    return f"A clean sweep has no finite Elo: the 95% interval is {limit}."


def _costs(side: Side) -> list[str]:
    per_move = f"{side.evaluations / side.moves:,.1f}" if side.moves else "-"
    milliseconds = f"{1000 * side.cpu_seconds / side.moves:.3f}" if side.moves else "-"
    return [side.label, f"{side.evaluations:,}", per_move, f"{side.cpu_seconds:.2f}", milliseconds]


def _errors(side: Side) -> str:
    if side.errors is None or side.errors.error_rate is None:
        return "none met"
    return f"{side.errors.errors:,} of {side.errors.critical_positions:,} ({side.errors.error_rate:.1%})"
