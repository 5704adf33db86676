"""Results that are measured against perfect play."""

from itertools import islice

from tangled_search.cli.show.context import percent_interval, show_footnotes, show_heading, show_sources
from tangled_search.cli.show.terms import CRITICAL_NOTE, REGRET_NOTE
from tangled_search.cli.terminal import say, show_table, signed
from tangled_search.core.units import counted
from tangled_search.studies.exact.analyze import Analysis, AnalyzeResult
from tangled_search.studies.exact.audit import AuditResult
from tangled_search.studies.exact.exploit import ExploitResult
from tangled_search.studies.exact.probability import ProbabilityErrors, winning_probability
from tangled_search.studies.exact.solve import SolveResult

_MOVES_SHOWN = 12
_BEST_MOVES_SHOWN = 3


def _exact(value: float | None, seats: tuple[str, str]) -> str:
    if value is None:
        return "-"
    return {1.0: f"{seats[0]} wins", 0.0: "draw", -1.0: f"{seats[1]} wins"}.get(value, signed(value, 4))


def _chance(value: float) -> str:
    return f"{winning_probability(value):.6f}"


def show_solution(result: SolveResult) -> None:
    turn = f"{result.to_move} to move" if result.to_move else "the game is over"
    show_heading(f"Perfect play from {result.state}, {turn}", result)
    say(f"Value: {_exact(result.value, result.seats)}{' (uncertain)' if result.uncertain else ''}.", "bold")
    chances = result.winning_probability is not None
    if chances:
        say(f"Winning probability for {result.seats[0]}, a tie counting half: {_chance(result.value)}.", "bold")
    if result.minimax_score is not None:
        say(f"Minimax score for {result.seats[0]}: {signed(result.minimax_score, 6)}.")
    if result.moves:
        scores = result.move_scores
        show_table(
            ["move", "value", *(["score"] if scores else []), *([f"P({result.seats[0]} wins)"] if chances else [])],
            (
                [
                    move,
                    _exact(value, result.seats) + (" (uncertain)" if move in result.uncertain_moves else ""),
                    *([signed(scores[move], 6)] if scores else []),
                    *([_chance(value)] if chances else []),
                ]
                for move, value in result.moves.items()
            ),
            left=(0, 1),
        )
        say(f"Best line: {' '.join(result.line)}")
    show_footnotes(result)


def show_analysis(result: AnalyzeResult) -> None:
    show_heading(f"Analysis by {result.agent.label}; values are for {result.seats[0]}", result)
    show_sources(result.agent, result.judge)
    for analysis in result.results:
        _show_position(analysis, result.seats)
    show_footnotes(result)


def _show_position(analysis: Analysis, seats: tuple[str, str]) -> None:
    verdict = "" if analysis.regret is None else ", an error" if analysis.regret else ", a best move"
    say()
    say(f"{analysis.state}, {analysis.to_move} to move: {analysis.move}{verdict}", "bold")
    exact = "" if analysis.exact_value is None else f" Exact: {_exact(analysis.exact_value, seats)}."
    value = "" if analysis.value is None else f"Value {signed(analysis.value)} from {analysis.evaluations:,} leaves."
    say(f"{value}{exact} Line: {' '.join(analysis.line)}".strip())
    shown = dict(islice(analysis.moves.items(), _MOVES_SHOWN))
    best = next((name for name, move in analysis.moves.items() if move.exact_value == analysis.exact_value), None)
    if best is not None:  # A best move is always in view, however little the agent thought of it.
        shown[best] = analysis.moves[best]
    show_table(
        ["move", "visits", "value", "prior", "exact"],
        (
            [
                name,
                f"{move.visits:,}",
                signed(move.value),
                "-" if move.prior is None else f"{move.prior:.3f}",
                _exact(move.exact_value, seats),
            ]
            for name, move in shown.items()
        ),
    )
    if len(shown) < len(analysis.moves):
        say(f"The other {len(analysis.moves) - len(shown)} moves are in the output of --json.", "dim")


def show_audit(result: AuditResult) -> None:
    show_heading(f"Audit of {result.agent.label}", result)
    show_sources(result.agent, result.judge)
    what = "critical positions" if result.file is None else f"positions of {result.file}"
    if result.last is not None:
        what += f" within the last {counted(result.last, 'move')}"
    say(
        f"{result.errors:,} errors in {result.positions:,} {what} "
        f"({result.distinct_positions:,} distinct): {percent_interval(result.error_rate, result.error_interval)}",
        "bold",
    )
    if result.file is None:
        say(CRITICAL_NOTE, "dim")
    if result.in_probability is not None:
        _show_probability_errors(result.in_probability)
    elif result.errors and result.by_kind:
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in result.by_kind.items())
        say(f"By kind: {kinds}. Mean regret {result.mean_regret:.4f}.")
        say(REGRET_NOTE, "dim")
    groups = {f"as {seat}": rate for seat, rate in result.by_seat.items()}
    groups |= {f"move {number}": rate for number, rate in result.by_move.items()}
    show_table(
        ["", "positions", "errors", "rate (95% interval)"],
        (
            [name, f"{rate.positions:,}", f"{rate.errors:,}", percent_interval(rate.error_rate, rate.error_interval)]
            for name, rate in groups.items()
        ),
    )
    if result.examples:
        say("The worst errors. Give a state to `analyze` or `solve` to see more.")
        show_table(
            ["state", "played", "from", "to", "better"],
            (
                [
                    example.state,
                    example.move,
                    *(
                        f"P({result.seats[0]} wins) {_chance(value)}"
                        if result.in_probability and value is not None
                        else _exact(value, result.seats)
                        for value in (example.value, example.value_after)
                    ),
                    " ".join(example.best_moves[:_BEST_MOVES_SHOWN]),
                ]
                for example in result.examples
            ),
            left=range(5),
        )
    show_footnotes(result)


def _show_probability_errors(errors: ProbabilityErrors) -> None:
    say(f"Mean regret, in winning probability: {errors.mean_regret:.6f}.")
    say("A move's regret is the winning probability that it gives up, compared with the best move.", "dim")
    if errors.average_ordering_error is not None:
        say(
            f"Move-ordering error, in winning probability: {errors.average_ordering_error:.6f} on average over pairs "
            f"of moves, and {errors.worst_ordering_error:.6f} for the top-ranked move (the worst-case measure)."
        )


def show_exploit(result: ExploitResult) -> None:
    show_heading(f"Best response to {result.agent.label}", result)
    show_sources(result.agent, result.judge)
    for seat, found in result.verdicts.items():
        say()
        say(f"As {seat}: {found.verdict}", "bold")
        left = f", and {found.unexplored:,} more were reached but not searched" if found.unexplored else ""
        say(f"{found.reason} It was asked about {found.positions:,} positions{left}.")
        say(f"Under perfect play: {_exact(found.value, result.seats)}.")
        if found.line is not None:
            say(f"In this game: {_exact(found.result, result.seats)}, with the score {signed(found.score, 6)}.")
            say(f"  {' '.join(found.line)}")
        if found.line is not None and found.mistake is not None:
            say(f"It went wrong at move {found.mistake}, {found.line[found.mistake - 1]}, in {found.mistake_state}.")
    show_footnotes(result)
