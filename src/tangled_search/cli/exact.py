"""The commands that compare play with exact values."""

from pathlib import Path
from typing import Annotated

import typer

import tangled_search as ts
from tangled_search.cli.command import AgentArgument, FileOption, StatesArgument, run, with_options
from tangled_search.core.defaults import AUDIT_POSITIONS, EXPLOIT_POSITIONS


@with_options("game", "judge", "seed", "workers", "out")
def solve(
    command: typer.Context,
    state: Annotated[str | None, typer.Argument(metavar="[STATE]", show_default="the first position")] = None,
    scores: Annotated[
        bool | None, typer.Option(help="Also solve for points.", show_default="unless the judge is costly or slow")
    ] = None,
) -> None:
    """Find the exact value of a position and of each move."""
    run(command, ts.solve)


@with_options("game", "judge", "seed", "workers", "out", "estimate_only")
def analyze(
    command: typer.Context, agent: AgentArgument, states: StatesArgument = None, file: FileOption = None
) -> None:
    """Show an agent's move and its evidence, beside the exact values."""
    run(command, ts.analyze, states=states or ())


@with_options("game", "judge", "seed", "workers", "cluster", "out", "estimate_only")
def audit(
    command: typer.Context,
    agent: AgentArgument,
    positions: Annotated[
        int | None,
        typer.Option(
            help="How many critical positions to ask about: those in which some move worsens the exact result.",
            show_default=str(AUDIT_POSITIONS),
        ),
    ] = None,
    last: Annotated[
        int | None,
        typer.Option(metavar="K", help="Ask only within the last K moves, where a game is too large to solve."),
    ] = None,
    file: Annotated[
        Path | None, typer.Option(metavar="SUITE", help="Positions with known best moves, as CSV or OBF.")
    ] = None,
) -> None:
    """Count an agent's errors against perfect play, or on a suite."""
    run(command, ts.audit)


@with_options("game", "judge", "seed", "workers", "out")
def exploit(
    command: typer.Context,
    agent: AgentArgument,
    positions: Annotated[int, typer.Option(help="The most positions to ask about, in each seat.")] = EXPLOIT_POSITIONS,
) -> None:
    """Find a game that beats an agent, or prove that none exists."""
    run(command, ts.exploit)
