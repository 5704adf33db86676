"""The `cache` commands."""

from typing import Annotated

import typer

import tangled_search as ts
from tangled_search.cli.command import run, with_options

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="See or clear what is kept only to save time.")


@app.command()
@with_options()
def show(command: typer.Context) -> None:
    """Show what the cache holds, and its limit."""
    from tangled_search.cli.show.catalogue import show_cache

    run(command, ts.show_cache, show_cache)


@app.command()
@with_options()
def clear(
    command: typer.Context,
    kinds: Annotated[
        list[str] | None, typer.Argument(metavar="[KIND]...", help="Such as solutions.", show_default="all")
    ] = None,
    models_of_runs: Annotated[
        bool, typer.Option("--models-of-runs", help="Also remove the models that run folders refer to.")
    ] = False,
) -> None:
    """Empty the cache. The store, imported tables and run folders are not in it."""
    from tangled_search.cli.show.catalogue import show_cache

    run(command, ts.clear_cache, show_cache, kinds=kinds or ())
