"""The `tangled-search` command. Each command imports the library when it runs, so that `--help` is instant."""

import io
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from tangled_search.cli import studies, table
from tangled_search.cli.command import (
    AgentArgument,
    ClusterOption,
    DryRunOption,
    FileOption,
    GameOption,
    JsonOption,
    JudgeOption,
    OutOption,
    SeedOption,
    StatesArgument,
    WorkersOption,
    print_json,
    reporting_errors,
    run,
)
from tangled_search.cli.play import play
from tangled_search.cli.report import report
from tangled_search.core.defaults import AUDIT_POSITIONS, BENCH_SECONDS, DEFAULT_GAME, EXPLOIT_POSITIONS
from tangled_search.core.version import VERSION

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.add_typer(table.app, name="table")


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


@app.command()
def train(
    agent: AgentArgument,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The run's folder. Give it again to resume.", show_default=False)
    ],
    seconds: Annotated[float | None, typer.Option(help="Stop once the run has trained this long in all.")] = None,
    games: Annotated[int | None, typer.Option(help="Self-play games: short for train.games.")] = None,
    start_from: Annotated[Path | None, typer.Option("--from", metavar="DIR", help="A model to fine-tune.")] = None,
    measures: Annotated[int | None, typer.Option(help="How often to measure progress.", show_default="10")] = None,
    game: GameOption = DEFAULT_GAME,
    judge: JudgeOption = None,
    seed: Annotated[int | None, typer.Option(help="Short for train.seed.")] = None,
    workers: WorkersOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train an agent in a run folder, resume the run, or fine-tune a model."""
    from tangled_search.arena.studies.train import train
    from tangled_search.cli.show.training import show_training

    run(
        lambda: train(
            agent,
            out=out,
            seconds=seconds,
            games=games,
            start_from=start_from,
            measures=measures,
            game=game,
            judge=judge,
            seed=seed,
            workers=workers,
        ),
        show_training,
        as_json,
        resumable=True,
    )


@app.command()
def score(
    states: StatesArgument = None,
    file: FileOption = None,
    dry_run: DryRunOption = False,
    game: GameOption = DEFAULT_GAME,
    judge: JudgeOption = None,
    seed: SeedOption = 0,
    workers: WorkersOption = None,
    out: OutOption = None,
    as_json: JsonOption = False,
) -> None:
    """Adjudicate Tangled boards."""
    from tangled_search.arena.tangled.scoring import price, score
    from tangled_search.cli.show.scores import show_price, show_scores

    options: dict[str, Any] = {"file": file, "game": game, "judge": judge, "seed": seed, "workers": workers}
    if dry_run and (states or file):
        run(lambda: price(states or (), **options), show_price, as_json, keep_in=out)
    else:
        run(lambda: score(states or (), **options), show_scores, as_json, keep_in=out)


@app.command()
def solve(
    state: Annotated[str | None, typer.Argument(metavar="[STATE]", show_default="the first position")] = None,
    game: GameOption = DEFAULT_GAME,
    judge: JudgeOption = None,
    seed: SeedOption = 0,
    workers: WorkersOption = None,
    out: OutOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find the exact value of a position and of each move."""
    from tangled_search.arena.exact.solve import solve
    from tangled_search.cli.show.exact import show_solution

    run(lambda: solve(state, game=game, judge=judge, seed=seed, workers=workers), show_solution, as_json, keep_in=out)


@app.command()
def analyze(
    agent: AgentArgument,
    states: StatesArgument = None,
    file: FileOption = None,
    game: GameOption = DEFAULT_GAME,
    judge: JudgeOption = None,
    seed: SeedOption = 0,
    workers: WorkersOption = None,
    out: OutOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show an agent's move and its evidence, beside the exact values."""
    from tangled_search.arena.exact.analyze import analyze
    from tangled_search.cli.show.exact import show_analysis

    run(
        lambda: analyze(agent, states or (), file=file, game=game, judge=judge, seed=seed, workers=workers),
        show_analysis,
        as_json,
        keep_in=out,
    )


@app.command()
def audit(
    agent: AgentArgument,
    positions: Annotated[int, typer.Option(help="Critical positions to ask about.")] = AUDIT_POSITIONS,
    game: GameOption = DEFAULT_GAME,
    judge: JudgeOption = None,
    seed: SeedOption = 0,
    workers: WorkersOption = None,
    cluster: ClusterOption = None,
    out: OutOption = None,
    as_json: JsonOption = False,
) -> None:
    """Count an agent's errors against perfect play."""
    from tangled_search.arena.exact.audit import audit
    from tangled_search.cli.show.exact import show_audit

    run(
        lambda: audit(agent, game=game, judge=judge, positions=positions, seed=seed, workers=workers, cluster=cluster),
        show_audit,
        as_json,
        keep_in=out,
    )


@app.command()
def exploit(
    agent: AgentArgument,
    positions: Annotated[int, typer.Option(help="The most positions to ask about, in each seat.")] = EXPLOIT_POSITIONS,
    game: GameOption = DEFAULT_GAME,
    judge: JudgeOption = None,
    seed: SeedOption = 0,
    workers: WorkersOption = None,
    out: OutOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find a game that beats an agent, or prove that none exists."""
    from tangled_search.arena.exact.exploit import exploit
    from tangled_search.cli.show.exact import show_exploit

    run(
        lambda: exploit(agent, game=game, judge=judge, positions=positions, seed=seed, workers=workers),
        show_exploit,
        as_json,
        keep_in=out,
    )


@app.command()
def bench(
    seconds: Annotated[float, typer.Option(help="CPU time to run for, after compiling.")] = BENCH_SECONDS,
    seed: SeedOption = 0,
    out: OutOption = None,
    as_json: JsonOption = False,
) -> None:
    """Time the searches, adjudicators and solver on one core."""
    from tangled_search.arena.bench import bench
    from tangled_search.cli.show.bench import show_bench

    run(lambda: bench(seconds=seconds, seed=seed), show_bench, as_json, keep_in=out)


@app.command("list")
def list_names(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="An agent, adjudicator or game: show its keys.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """List the agents, adjudicators and games, or the keys of one."""
    from tangled_search.arena.catalogue import catalogue
    from tangled_search.cli.show.catalogue import show_catalogue, show_entry

    with reporting_errors():
        (print_json if as_json else show_catalogue if name is None else show_entry)(catalogue(name))


app.command()(play)
app.command()(report)
