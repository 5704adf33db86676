"""The `train` command."""

from pathlib import Path
from typing import Annotated

import typer

import tangled_search as ts
from tangled_search.cli.command import AgentArgument, run, with_options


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
        str | None,
        typer.Option(
            metavar="SPEC", help="The agent that progress is measured against.", show_default="mcts:budget=100"
        ),
    ] = None,
    start_from: Annotated[Path | None, typer.Option("--from", metavar="DIR", help="A model to fine-tune.")] = None,
    measures: Annotated[int | None, typer.Option(help="How often to measure progress.", show_default="10")] = None,
    seed: Annotated[int | None, typer.Option(help="Short for train.seed.")] = None,
) -> None:
    """Train an agent in a run folder, resume or lengthen the run, or fine-tune a model."""
    from tangled_search.cli.show.training import show_training

    run(command, ts.train, show_training)
