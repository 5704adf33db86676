"""The `play` command."""

from typing import Annotated

import typer

from tangled_search.cli.command import GameOption, JudgeOption, SeedOption, WorkersOption, reporting_errors
from tangled_search.core.defaults import DEFAULT_GAME
from tangled_search.core.errors import InputError


def play(
    agent: Annotated[
        str, typer.Argument(metavar="[AGENT]", help="Your opponent, such as mcts:budget=100.")
    ] = "alphazero",
    seat: Annotated[
        str, typer.Option(help="Your seat: first or second, or the game's own name, such as blue.")
    ] = "first",
    web: Annotated[
        bool, typer.Option("--web", help="Play in a browser, on a page that only this computer can reach.")
    ] = False,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="The port for --web.", show_default="any free one")
    ] = None,
    browser: Annotated[bool, typer.Option(help="With --web, open the page.")] = True,
    game: GameOption = DEFAULT_GAME,
    judge: JudgeOption = None,
    seed: SeedOption = 0,
    workers: WorkersOption = None,
) -> None:
    """Play against an agent, in the terminal or in a browser."""
    from tangled_search.cli.dialogue import converse, host
    from tangled_search.matches.context import Context
    from tangled_search.tools.session import Session

    with reporting_errors():
        if port is not None and not web:
            raise InputError("--port is for --web.")
        session = Session(Context(game, judge, seed, workers), agent, seat)
        if web:
            host(session, port or 0, open_browser=browser)
        else:
            converse(session)
