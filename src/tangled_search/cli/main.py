"""The `tangled-search` command. Each command imports the library when it runs, so that `--help` is instant."""

import io
import sys
from pathlib import Path
from typing import Annotated

import typer

import tangled_search as ts
from tangled_search.cli import cache, studies, table
from tangled_search.cli.command import (
    AgentArgument,
    DryRunOption,
    FileOption,
    JsonOption,
    StatesArgument,
    print_json,
    reporting_errors,
    run,
    with_options,
)
from tangled_search.cli.play import play
from tangled_search.cli.report import report
from tangled_search.core.defaults import AUDIT_POSITIONS, BENCH_SECONDS, EXPLOIT_POSITIONS
from tangled_search.core.version import VERSION

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.add_typer(table.app, name="table")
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


@app.command()
@with_options("game", "judge", "workers", "cluster", "estimate_only")
def train(
    command: typer.Context,
    agent: AgentArgument,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The run's folder. Give it again to resume.", show_default=False)
    ],
    seconds: Annotated[float | None, typer.Option(help="Stop once the run has trained this long in all.")] = None,
    games: Annotated[int | None, typer.Option(help="Self-play games: short for train.games.")] = None,
    cpu_seconds: Annotated[float | None, typer.Option(help="CPU time in all: short for train.cpu_seconds.")] = None,
    keep: Annotated[int | None, typer.Option(help="Checkpoints to keep, at even steps. DIR@1 is the first.")] = None,
    opponent: Annotated[
        str | None, typer.Option(metavar="SPEC", help="To measure it against.", show_default="mcts:budget=100")
    ] = None,
    start_from: Annotated[Path | None, typer.Option("--from", metavar="DIR", help="A model to fine-tune.")] = None,
    measures: Annotated[int | None, typer.Option(help="How often to measure progress.", show_default="10")] = None,
    seed: Annotated[int | None, typer.Option(help="Short for train.seed.")] = None,
) -> None:
    """Train an agent in a run folder, resume or lengthen the run, or fine-tune a model."""
    from tangled_search.cli.show.training import show_training

    run(command, ts.train, show_training)


@app.command()
@with_options("game", "judge", "seed", "workers", "out")
def score(
    command: typer.Context, states: StatesArgument = None, file: FileOption = None, dry_run: DryRunOption = False
) -> None:
    """Adjudicate Tangled boards."""
    from tangled_search.cli.show.scores import show_price, show_scores

    if dry_run and (states or file):
        run(command, ts.price, show_price, states=states or ())
    else:
        run(command, ts.score, show_scores, states=states or ())


@app.command()
@with_options("game", "judge", "seed", "workers", "out")
def solve(
    command: typer.Context,
    state: Annotated[str | None, typer.Argument(metavar="[STATE]", show_default="the first position")] = None,
) -> None:
    """Find the exact value of a position and of each move."""
    from tangled_search.cli.show.exact import show_solution

    run(command, ts.solve, show_solution)


@app.command()
@with_options("game", "judge", "seed", "workers", "out", "estimate_only")
def analyze(
    command: typer.Context, agent: AgentArgument, states: StatesArgument = None, file: FileOption = None
) -> None:
    """Show an agent's move and its evidence, beside the exact values."""
    from tangled_search.cli.show.exact import show_analysis

    run(command, ts.analyze, show_analysis, states=states or ())


@app.command()
@with_options("game", "judge", "seed", "workers", "cluster", "out", "estimate_only")
def audit(
    command: typer.Context,
    agent: AgentArgument,
    positions: Annotated[
        int | None, typer.Option(help="Critical positions to ask about.", show_default=str(AUDIT_POSITIONS))
    ] = None,
    file: Annotated[
        Path | None, typer.Option(metavar="SUITE", help="Positions with known best moves, as CSV or OBF.")
    ] = None,
) -> None:
    """Count an agent's errors against perfect play, or on a suite."""
    from tangled_search.cli.show.exact import show_audit

    run(command, ts.audit, show_audit)


@app.command()
@with_options("game", "judge", "seed", "workers", "out")
def exploit(
    command: typer.Context,
    agent: AgentArgument,
    positions: Annotated[int, typer.Option(help="The most positions to ask about, in each seat.")] = EXPLOIT_POSITIONS,
) -> None:
    """Find a game that beats an agent, or prove that none exists."""
    from tangled_search.cli.show.exact import show_exploit

    run(command, ts.exploit, show_exploit)


@app.command()
@with_options("seed", "out")
def bench(
    command: typer.Context,
    seconds: Annotated[float, typer.Option(help="CPU time to run for, after compiling.")] = BENCH_SECONDS,
) -> None:
    """Time the searches, adjudicators and solver on one core."""
    from tangled_search.cli.show.bench import show_bench

    run(command, ts.bench, show_bench)


@app.command("list")
def list_names(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="An agent, network, adjudicator or game: show its keys.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """List the agents, networks, adjudicators and games, or the keys of one."""
    from tangled_search.cli.show.catalogue import show_catalogue, show_entry

    with reporting_errors():
        (print_json if as_json else show_catalogue if name is None else show_entry)(ts.catalogue(name))


@app.command()
@with_options("game", "judge", "seed", "workers")
def gtp(command: typer.Context, agent: AgentArgument) -> None:
    """Serve an agent to other programs, by GTP on standard input and output."""
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="replace")
    run(command, ts.serve_gtp, lambda result: None, answers=sys.stdout)


app.command()(play)
app.command()(report)
