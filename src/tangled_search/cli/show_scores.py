from tangled_search.arena.scoring import ScoreResult, TableResult
from tangled_search.cli.show_context import show_footnotes, show_heading
from tangled_search.cli.terminal import say, show_table, signed

_MAX_INFLUENCES_SHOWN = 12


def show_scores(result: ScoreResult) -> None:
    show_heading(f"Red's score, with a draw within {result.epsilon:g} of 0", result)
    with_influence = len(result.results[0].influence) <= _MAX_INFLUENCES_SHOWN
    show_table(
        ["state", "score", "error", "winner", *(["influence, by vertex"] if with_influence else [])],
        (
            [
                board.state,
                signed(board.score, 6),
                f"{board.stderr:.6f}",
                board.winner + (" (fragile)" if board.fragile else ""),
                *([" ".join(signed(value, 2) for value in board.influence)] if with_influence else []),
            ]
            for board in result.results
        ),
        left=(0, 3, 4),
    )
    if not with_influence:
        say("Each vertex's influence is in the output of --json.", "dim")
    show_footnotes(result)


def show_table_counts(result: TableResult) -> None:
    show_heading(f"Every finished board, with a draw within {result.epsilon:g} of 0", result)
    say(f"{result.states:,} boards, {result.unique:,} unique, from {result.simulations:,} simulations")
    counts = {"red wins": result.red, "draw": result.draw, "blue wins": result.blue, "fragile": result.fragile}
    show_table(["", "boards", "share"], ([name, f"{n:,}", f"{n / result.states:.2%}"] for name, n in counts.items()))
    show_footnotes(result)
