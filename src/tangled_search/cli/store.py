"""The `store` commands."""

import typer

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="See the costly results that have been kept.")
