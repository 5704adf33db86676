"""The `store` commands."""

import typer

import tangled_search as ts
from tangled_search.cli.command import run, with_options

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="See the costly results that have been kept.")


@app.command()
@with_options()
def show(command: typer.Context) -> None:
    """Show what was bought, and how often it overturned the cheap judge."""
    run(command, ts.show_store)
