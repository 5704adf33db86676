"""The `report` command."""

from pathlib import Path
from typing import Annotated

import typer

import tangled_search as ts
from tangled_search.cli.command import OwnGameOption, run, with_options


@with_options()
def report(
    command: typer.Context,
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="The --out folder of duel, tournament, train, experiment or race.")
    ],
    figures: Annotated[
        str | None, typer.Option(metavar="FORMAT", help="Also save each figure in DIR/figures, as svg, png or pdf.")
    ] = None,
    game: OwnGameOption = None,
) -> None:
    """Write DIR/report.html: one file with a run's tables, figures and games, which works offline."""
    from tangled_search.cli.terminal import say

    def show(result: ts.ReportResult) -> None:
        for path in (result.report, *result.figures):
            say(f"Wrote {path}")

    run(command, ts.write_report, show)
