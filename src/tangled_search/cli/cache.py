"""The `cache` commands."""

from typing import Annotated

import typer

import tangled_search as ts
from tangled_search.cli.command import run, with_options

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    help="Show or clear the cache of compiled code, tables, solutions and models.",
)


@app.command()
@with_options()
def show(command: typer.Context) -> None:
    """Show what the cache holds, and its limit."""
    run(command, ts.show_cache)


@app.command()
@with_options()
def clear(
    command: typer.Context,
    kinds: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[KIND]...",
            help="The kinds of entry to remove, such as solutions, tables, models or kernels.",
            show_default="all",
        ),
    ] = None,
    models_of_runs: Annotated[
        bool, typer.Option("--models-of-runs", help="Also remove the models that older --out folders have no copy of.")
    ] = False,
) -> None:
    """Empty the cache. This never touches the store of costly results, imported tables or --out folders."""
    run(command, ts.clear_cache, kinds=kinds or ())
