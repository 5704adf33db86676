"""The `table` commands, which work on many finished boards at once."""

from pathlib import Path
from typing import Annotated

import typer

import tangled_search as ts
from tangled_search.cli.command import DryRunOption, OutOption, run, with_options
from tangled_search.core.defaults import DEFAULT_BAND, DEFAULT_GAME

HISTOGRAM_FILE = "histogram.png"
TABLE_FILE = "table.npz"

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Work with the scores of all finished boards.")


@app.command()
@with_options("game", "judge", "seed", "workers", "cluster", "out")
def build(command: typer.Context, dry_run: DryRunOption = False) -> None:
    """Score every finished board, and count the results."""
    run(command, ts.price if dry_run else ts.build_table)


@app.command()
@with_options("seed", "workers")
def compare(
    command: typer.Context,
    first: Annotated[str, typer.Argument(metavar="J1", help="An adjudicator, such as sa-exact.")],
    second: Annotated[str, typer.Argument(metavar="J2", help="Another, such as schrodinger.")],
    band: Annotated[float, typer.Option(help="Count the boards that J1 puts this near a draw line.")] = DEFAULT_BAND,
    sample: Annotated[
        int | None, typer.Option(metavar="N", help="Compare on N boards, drawn at random.", show_default="all")
    ] = None,
    boards: Annotated[
        Path | None,
        typer.Option(metavar="RUN", help="Take the endings of this duel or tournament.", show_default=False),
    ] = None,
    game: Annotated[
        str | None,
        typer.Option(
            help="A game's spec, such as petersen:epsilon=0.05.", show_default=f"the run's, or {DEFAULT_GAME}"
        ),
    ] = None,
    picture: Annotated[
        Path | None, typer.Option(help="Save a histogram of the scores, as .png, .svg or .pdf.", show_default=False)
    ] = None,
    out: OutOption = None,
) -> None:
    """Find where two adjudicators name different winners."""
    from tangled_search.report.picture_files import require_picture

    pictures = ([picture] if picture else []) + ([out / HISTOGRAM_FILE] if out else [])

    def work(seed: int, workers: int | None) -> ts.CompareResult:
        for path in pictures:
            require_picture(path)
        result = ts.compare_tables(
            first, second, band=band, sample=sample, boards=boards, game=game, seed=seed, workers=workers
        )
        for path in pictures:
            ts.draw_comparison(result, path)
        return result

    run(command, work, *(f"Histogram: {path}" for path in pictures))


@app.command()
@with_options("game", "judge", "seed", "workers")
def export(
    command: typer.Context,
    file: Annotated[
        Path | None,
        typer.Argument(metavar="[FILE]", help="A new .npz or .csv file.", show_default=f"{TABLE_FILE} in --out"),
    ] = None,
    out: OutOption = None,
) -> None:
    """Write every finished board's score to a file, with its provenance."""
    path = file or (out / TABLE_FILE if out else None)
    if path is None:
        raise typer.BadParameter("name a file, such as cube.npz or cube.csv, or a folder with --out.")
    run(command, ts.export_table, file=path)


@app.command("import")
@with_options("out")
def import_(
    command: typer.Context,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="An exported table, or a CSV of state,score.")],
    name: Annotated[str | None, typer.Option(help="For table:path=NAME.", show_default="the file's")] = None,
    game: Annotated[
        str | None, typer.Option(help="The table's board.", show_default=f"the one that it records, or {DEFAULT_GAME}")
    ] = None,
) -> None:
    """Check a table, and keep it under a name for the adjudicator `table`."""
    run(command, ts.import_table)
