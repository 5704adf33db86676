"""The `score` command."""

from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

import tangled_search as ts
from tangled_search.cli.command import DryRunOption, FileOption, StatesArgument, run, with_options


@with_options("game", "judge", "seed", "workers", "cluster", "out")
def score(
    command: typer.Context,
    states: StatesArgument = None,
    file: FileOption = None,
    picture: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw the boards with their influences, as .png, .svg or .pdf."),
    ] = None,
    dry_run: DryRunOption = False,
) -> None:
    """Adjudicate Tangled boards."""
    from tangled_search.cli.show.scores import show_price, show_scores
    from tangled_search.cli.terminal import say

    @wraps(ts.score)
    def work(**arguments: Any) -> ts.ScoreResult:
        if picture is None:
            return ts.score(**arguments)
        from tangled_search.games.registry import make_game
        from tangled_search.report.picture_files import require_picture

        require_picture(picture)
        arguments["game"] = make_game(arguments["game"])  # A graph's file is read once.
        result = ts.score(**arguments)
        ts.draw_score(result, picture, game=arguments["game"])
        return result

    def show(result: ts.ScoreResult) -> None:
        show_scores(result)
        if picture is not None:
            say(f"Picture: {picture}")

    if dry_run and (states or file):
        run(command, ts.price, show_price, states=states or ())
    else:
        run(command, work, show, states=states or ())
