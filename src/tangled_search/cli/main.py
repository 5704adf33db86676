"""The `tangled-search` command. Each command imports the library when it runs, so that `--help` is instant."""

import io
import sys
from typing import Annotated

import typer

import tangled_search as ts
from tangled_search.cli import cache, exact, store, studies, table
from tangled_search.cli.command import AgentArgument, JsonOption, print_json, reporting_errors, run, with_options
from tangled_search.cli.play import play
from tangled_search.cli.score import score
from tangled_search.core.defaults import BENCH_SECONDS
from tangled_search.core.version import VERSION

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.add_typer(table.app, name="table")
app.add_typer(store.app, name="store")
app.add_typer(cache.app, name="cache")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # On Windows, a pipe's encoding has no ε.
    app(prog_name="tangled-search")


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"tangled-search {VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Which search or learning method plays better, at what cost, and how far is it from perfect?

    Start with: tangled-search duel alphazero descent
    """


for command in (studies.duel, studies.tournament, studies.experiment, studies.rescore, studies.export):
    app.command()(command)
app.command(cls=studies.RaceCommand)(studies.race)
for each in (studies.train, score, exact.solve, exact.analyze, exact.audit, exact.exploit):
    app.command()(each)


@app.command()
@with_options("seed", "out")
def bench(
    command: typer.Context,
    seconds: Annotated[
        float, typer.Option(help="CPU seconds to spend on all the timings together, after compiling.")
    ] = BENCH_SECONDS,
) -> None:
    """Time the searches, adjudicators and solver on one core."""
    run(command, ts.bench)


@app.command("list")
def list_names(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="An agent, network, adjudicator or game: show its keys.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """List the agents, networks, adjudicators and games, or the keys of one."""
    from tangled_search.cli.terminal import show
    from tangled_search.tools.catalogue import describe_entry, describe_listing

    with reporting_errors():
        listing = ts.catalogue(name)
        if as_json:
            print_json(listing)
        else:
            show(describe_listing(listing) if name is None else describe_entry(listing))


@app.command()
@with_options("game", "judge", "seed", "workers")
def gtp(command: typer.Context, agent: AgentArgument) -> None:
    """Serve an agent to other programs, by GTP on standard input and output."""
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="replace")
    run(command, ts.serve_gtp, answers=sys.stdout)


app.command()(play)
app.command()(studies.report)
