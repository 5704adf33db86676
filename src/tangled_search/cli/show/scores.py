from tangled_search.cli.show.context import show_footnotes, show_heading
from tangled_search.cli.terminal import say, show_table, signed
from tangled_search.core.units import format_seconds
from tangled_search.tangled.commands.scoring import PriceResult, ScoreResult, TableResult

_MAX_INFLUENCES_SHOWN = 12


def show_scores(result: ScoreResult) -> None:
    show_heading(f"Red's score, with a draw within {result.epsilon:g} of 0", result)
    known = any(value is not None for board in result.results for value in board.influence)
    with_influence = known and len(result.vertices) <= _MAX_INFLUENCES_SHOWN
    show_table(
        ["state", "score", "error", "winner", *(["influence, by vertex"] if with_influence else [])],
        (
            [
                board.state,
                signed(board.score, 6),
                f"{board.stderr:.6f}",
                board.winner + board.caveat,
                *([" ".join(signed(value, 2) for value in board.influence)] if with_influence else []),
            ]
            for board in result.results
        ),
        left=(0, 3, 4),
    )
    if with_influence and result.vertices != list(map(str, range(len(result.vertices)))):
        say(f"The vertices, in order: {', '.join(result.vertices)}.", "dim")
        say(f"The edges, in order: {', '.join(result.edges)}.", "dim")
    elif known and not with_influence:
        say("Each vertex's influence is in the output of --json.", "dim")
    show_footnotes(result)


def show_price(result: PriceResult) -> None:
    show_heading("Dry run: nothing was paid for", result)
    say(f"{result.boards:,} boards would take {result.calls:,} costly calls.", "bold")
    say(f"That is about {format_seconds(result.cpu_seconds, 2)} of CPU time.")
    for key, value in result.details.items():
        say(f"{key.replace('_', ' ')}: {format(value, ',.6g') if isinstance(value, float) else value}")


def show_table_counts(result: TableResult, title: str = "Every finished board") -> None:
    show_heading(f"{title}, with a draw within {result.epsilon:g} of 0", result)
    origin = f", from {result.simulations:,} simulations" if result.simulations else ""
    say(f"{result.states:,} boards, {result.unique:,} unique{origin}")
    counts = {"red wins": result.red, "draw": result.draw, "blue wins": result.blue, "fragile": result.fragile}
    show_table(["", "boards", "share"], ([name, f"{n:,}", f"{n / result.states:.2%}"] for name, n in counts.items()))
    show_footnotes(result)
