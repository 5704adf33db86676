"""The `report` command."""

from pathlib import Path
from typing import Annotated

import typer

from tangled_search.cli.command import JsonOption, print_json, reporting_errors


def report(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="The --out folder of duel, tournament, train or experiment.")
    ],
    figures: Annotated[
        str | None, typer.Option(metavar="FORMAT", help="Also save each figure in DIR/figures, as svg, png or pdf.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Write DIR/report.html: one file with a run's tables, figures and games, which works offline."""
    from tangled_search.cli.progress import show_progress
    from tangled_search.cli.terminal import say
    from tangled_search.report.write import write_report

    with reporting_errors():
        with show_progress():
            result = write_report(folder, figures=figures)
        if as_json:
            print_json(result.as_dict())
        else:
            for path in (result.report, *result.figures):
                say(f"Wrote {path}")
