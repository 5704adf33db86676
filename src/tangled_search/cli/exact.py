"""The commands that compare play with exact values."""

from pathlib import Path

import typer
from typer import Argument, Option

import tangled_search as ts
from tangled_search.cli.command import AGENT, AGENTS_GAME, BESIDE_GAME, CONTEXT, STATES, STATES_FILE, run, with_options
from tangled_search.core.defaults import AUDIT_POSITIONS, EXPLOIT_POSITIONS


@with_options(*CONTEXT, "out")
def solve(
    command: typer.Context,
    state: str | None = Argument(None, metavar="[STATE]", show_default="the first position"),
    scores: bool | None = Option(
        None, help="Also solve for points.", show_default="unless the judge is costly or slow"
    ),
) -> None:
    """Find the exact value of a position and of each move."""
    run(command, ts.solve)


@with_options(*BESIDE_GAME, "out", "estimate_only")
def analyze(
    command: typer.Context,
    agent: str = AGENT,
    states: list[str] | None = STATES,
    file: Path | None = STATES_FILE,
    game: str | None = AGENTS_GAME,
) -> None:
    """Show an agent's move and its evidence, beside the exact values."""
    run(command, ts.analyze, states=states or ())


@with_options(*BESIDE_GAME, "cluster", "out", "estimate_only")
def audit(
    command: typer.Context,
    agent: str = AGENT,
    positions: int | None = Option(
        None,
        help="How many critical positions to ask about: those in which some move worsens the exact result.",
        show_default=str(AUDIT_POSITIONS),
    ),
    last: int | None = Option(
        None, metavar="K", help="Ask only within the last K moves, where a game is too large to solve."
    ),
    file: Path | None = Option(None, metavar="SUITE", help="Positions with known best moves, as CSV or OBF."),
    game: str | None = AGENTS_GAME,
) -> None:
    """Count an agent's errors against perfect play, or on a suite."""
    run(command, ts.audit)


@with_options(*BESIDE_GAME, "out")
def exploit(
    command: typer.Context,
    agent: str = AGENT,
    positions: int = Option(EXPLOIT_POSITIONS, help="The most positions to ask about, in each seat."),
    game: str | None = AGENTS_GAME,
) -> None:
    """Find a game that beats an agent, or prove that none exists."""
    run(command, ts.exploit)
