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

    @wraps(ts.score)
    def score_and_draw(**arguments: Any) -> ts.ScoreResult:
        from tangled_search.games.registry import make_game
        from tangled_search.report.picture_files import require_picture

        assert picture is not None
        require_picture(picture)
        arguments["game"] = make_game(arguments["game"])  # A graph's file is read once.
        result = ts.score(**arguments)
        ts.draw_score(result, picture, game=arguments["game"])
        return result

    if dry_run and (states or file):
        run(command, ts.price, states=states or ())
    elif picture is None:
        run(command, ts.score, states=states or ())
    else:
        run(command, score_and_draw, f"Picture: {picture}", states=states or ())
