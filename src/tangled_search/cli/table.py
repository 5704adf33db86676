"""The `table` commands, which work on every finished board at once."""

from pathlib import Path
from typing import Annotated

import typer

from tangled_search.cli.command import (
    ClusterOption,
    DryRunOption,
    GameOption,
    JsonOption,
    JudgeOption,
    OutOption,
    SeedOption,
    WorkersOption,
    run,
)
from tangled_search.core.defaults import DEFAULT_BAND, DEFAULT_GAME

HISTOGRAM_FILE = "histogram.png"
TABLE_FILE = "table.npz"

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Work with the scores of all finished boards.")


@app.command()
def build(
    dry_run: DryRunOption = False,
    game: GameOption = DEFAULT_GAME,
    judge: JudgeOption = None,
    seed: SeedOption = 0,
    workers: WorkersOption = None,
    cluster: ClusterOption = None,
    out: OutOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score every finished board, and count the results."""
    from tangled_search.arena.tangled.scoring import build_table, price
    from tangled_search.cli.show.scores import show_price, show_table_counts

    if dry_run:
        run(lambda: price(game=game, judge=judge, seed=seed, workers=workers), show_price, as_json, keep_in=out)
    else:
        run(
            lambda: build_table(game=game, judge=judge, seed=seed, workers=workers, cluster=cluster),
            show_table_counts,
            as_json,
            keep_in=out,
        )


@app.command()
def compare(
    first: Annotated[str, typer.Argument(metavar="J1", help="An adjudicator, such as sa-exact.")],
    second: Annotated[str, typer.Argument(metavar="J2", help="Another, such as schrodinger.")],
    band: Annotated[float, typer.Option(help="Count the boards that J1 puts this near a draw line.")] = DEFAULT_BAND,
    picture: Annotated[
        Path | None, typer.Option(help="Save a histogram of the scores, as .png, .svg or .pdf.", show_default=False)
    ] = None,
    game: GameOption = DEFAULT_GAME,
    seed: SeedOption = 0,
    workers: WorkersOption = None,
    out: OutOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find where two adjudicators name different winners."""
    from tangled_search.arena.tangled.comparison import CompareResult, compare_tables
    from tangled_search.cli.show.tables import show_comparison
    from tangled_search.report.score_histogram import draw_comparison, picture_format

    pictures = ([picture] if picture else []) + ([out / HISTOGRAM_FILE] if out else [])

    def work() -> CompareResult:
        for path in pictures:
            picture_format(path)
        result = compare_tables(first, second, band=band, game=game, seed=seed, workers=workers)
        for path in pictures:
            draw_comparison(result, path)
        return result

    run(work, lambda result: show_comparison(result, pictures), as_json, keep_in=out)


@app.command()
def export(
    file: Annotated[
        Path | None,
        typer.Argument(metavar="[FILE]", help="A new .npz or .csv file.", show_default=f"{TABLE_FILE} in --out"),
    ] = None,
    game: GameOption = DEFAULT_GAME,
    judge: JudgeOption = None,
    seed: SeedOption = 0,
    workers: WorkersOption = None,
    out: OutOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write every finished board's score to a file, with its provenance."""
    from tangled_search.arena.tangled.table_exchange import export_table
    from tangled_search.cli.show.tables import show_export

    path = file or (out / TABLE_FILE if out else None)
    if path is None:
        raise typer.BadParameter("name a file, such as cube.npz or cube.csv, or a folder with --out.")
    run(
        lambda: export_table(path, game=game, judge=judge, seed=seed, workers=workers),
        show_export,
        as_json,
        keep_in=out,
    )


@app.command("import")
def import_(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="An exported table, or a CSV of state,score.")],
    name: Annotated[str | None, typer.Option(help="For table:path=NAME.", show_default="the file's")] = None,
    game: Annotated[
        str | None, typer.Option(help="The table's board.", show_default=f"the one that it records, or {DEFAULT_GAME}")
    ] = None,
    out: OutOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check a table, and keep it under a name for the adjudicator `table`."""
    from tangled_search.arena.tangled.table_exchange import import_table
    from tangled_search.cli.show.tables import show_import

    run(lambda: import_table(file, game=game, name=name), show_import, as_json, keep_in=out)
