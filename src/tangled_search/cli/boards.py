"""The commands that adjudicate Tangled boards: `score`, `fit` and the `table` commands."""

from functools import wraps
from pathlib import Path
from typing import Any

import typer
from typer import Argument, Option

import tangled_search as ts
from tangled_search.cli.command import CONTEXT, OUT, PRICE_ONLY, STATES, STATES_FILE, run, with_options
from tangled_search.core.defaults import DEFAULT_BAND, DEFAULT_GAME

HISTOGRAM_FILE = "histogram.png"
TABLE_FILE = "table.npz"

table = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Work with the scores of all finished boards.")


@with_options(*CONTEXT, "cluster", "out")
def score(
    command: typer.Context,
    states: list[str] | None = STATES,
    file: Path | None = STATES_FILE,
    picture: Path | None = Option(
        None, metavar="FILE", help="Draw the boards with their influences, as .png, .svg or .pdf."
    ),
    dry_run: bool = PRICE_ONLY,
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


@with_options("game", "workers", "cluster", "estimate_only")
def fit(
    command: typer.Context,
    file: Path = Argument(metavar="FILE", help="A new file for the model, such as judge.safetensors."),
    judge: str = Option("fitted", metavar="SPEC", help="What to fit, such as fitted:costly=mps,calls=300."),
) -> None:
    """Fit a cheap adjudicator to a few costly answers, and save it."""
    run(command, ts.fit)


@table.command()
@with_options(*CONTEXT, "cluster", "out")
def build(command: typer.Context, dry_run: bool = PRICE_ONLY) -> None:
    """Score every finished board, and count the results."""
    run(command, ts.price if dry_run else ts.build_table)


@table.command()
@with_options("seed", "workers")
def compare(
    command: typer.Context,
    first: str = Argument(metavar="J1", help="An adjudicator, such as sa-exact."),
    second: str = Argument(metavar="J2", help="Another, such as schrodinger."),
    band: float = Option(DEFAULT_BAND, help="Count the boards that J1 puts this near a draw line."),
    sample: int | None = Option(None, metavar="N", help="Compare on N boards, drawn at random.", show_default="all"),
    boards: Path | None = Option(None, metavar="RUN", help="Take the endings of this duel or tournament."),
    game: str | None = Option(
        None, help="A game's spec, such as petersen:epsilon=0.05.", show_default=f"the run's, or {DEFAULT_GAME}"
    ),
    picture: Path | None = Option(None, help="Save a histogram of the scores, as .png, .svg or .pdf."),
    out: Path | None = OUT,
) -> None:
    """Find where two adjudicators name different winners."""
    from tangled_search.report.picture_files import require_picture

    pictures = ([picture] if picture else []) + ([out / HISTOGRAM_FILE] if out else [])

    @wraps(ts.compare_tables)
    def compare_and_draw(**arguments: Any) -> ts.CompareResult:
        for path in pictures:
            require_picture(path)
        result = ts.compare_tables(**arguments)
        for path in pictures:
            ts.draw_comparison(result, path)
        return result

    run(command, compare_and_draw, *(f"Histogram: {path}" for path in pictures))


@table.command()
@with_options(*CONTEXT)
def export(
    command: typer.Context,
    file: Path | None = Argument(
        None, metavar="[FILE]", help="A new .npz or .csv file.", show_default=f"{TABLE_FILE} in --out"
    ),
    out: Path | None = OUT,
) -> None:
    """Write every finished board's score to a file, with its provenance."""
    path = file or (out / TABLE_FILE if out else None)
    if path is None:
        raise typer.BadParameter("name a file, such as cube.npz or cube.csv, or a folder with --out.")
    run(command, ts.export_table, file=path)


@table.command("import")
@with_options("out")
def import_(
    command: typer.Context,
    file: Path = Argument(metavar="FILE", help="An exported table, or a CSV of state,score."),
    name: str | None = Option(None, help="For table:path=NAME.", show_default="the file's"),
    game: str | None = Option(
        None, help="The table's board.", show_default=f"the one that it records, or {DEFAULT_GAME}"
    ),
) -> None:
    """Check a table, and keep it under a name for the adjudicator `table`."""
    run(command, ts.import_table)
