"""The `tangled-search` command. Each command imports the library when it runs, so that `--help` is instant."""

import io
import sys

import typer
from typer import Option

from tangled_search.cli import boards, exact, studies, tools
from tangled_search.core.version import VERSION

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.add_typer(boards.table, name="table")
app.add_typer(tools.store, name="store")
app.add_typer(tools.cache, name="cache")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # On Windows, a pipe's encoding has no ε.
    app(prog_name="tangled-search")


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"tangled-search {VERSION}")
        raise typer.Exit


@app.callback()
def _options(version: bool = Option(False, "--version", callback=_print_version, help="Print the version.")) -> None:
    """Which search or learning method plays better, at what cost, and how far is it from perfect?

    Start with: tangled-search duel alphazero descent
    """


for command in (studies.duel, studies.tournament, studies.experiment, studies.rescore, studies.export):
    app.command()(command)
app.command(cls=studies.RaceCommand)(studies.race)
for command in (
    studies.tune,
    studies.train,
    boards.score,
    boards.fit,
    exact.solve,
    exact.analyze,
    exact.audit,
    exact.exploit,
    tools.bench,
):
    app.command()(command)
app.command("list")(tools.list_names)
for command in (tools.gtp, tools.play, studies.report):
    app.command()(command)
