"""The `score` command."""

import typer

import tangled_search as ts
from tangled_search.cli.command import DryRunOption, FileOption, StatesArgument, run, with_options


@with_options("game", "judge", "seed", "workers", "out")
def score(
    command: typer.Context, states: StatesArgument = None, file: FileOption = None, dry_run: DryRunOption = False
) -> None:
    """Adjudicate Tangled boards."""
    from tangled_search.cli.show.scores import show_price, show_scores

    if dry_run and (states or file):
        run(command, ts.price, show_price, states=states or ())
    else:
        run(command, ts.score, show_scores, states=states or ())
