"""The commands that compare nothing: the cache, the store, playing, timing, listing and serving."""

import io
import sys

import typer
from typer import Argument, Option

import tangled_search as ts
from tangled_search.cli.command import AGENT, AGENTS_GAME, BESIDE_GAME, print_json, reporting_errors, run, with_options
from tangled_search.core.defaults import BENCH_SECONDS
from tangled_search.core.errors import InputError

cache = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    help="Show or clear the cache of compiled code, tables, solutions and models.",
)
store = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="See the costly results that have been kept.")


@cache.command("show")
@with_options()
def show_cache(command: typer.Context) -> None:
    """Show what the cache holds, and its limit."""
    run(command, ts.show_cache)


@cache.command()
@with_options()
def clear(
    command: typer.Context,
    kinds: list[str] | None = Argument(
        None,
        metavar="[KIND]...",
        help="The kinds of entry to remove, such as solutions, tables, models or kernels.",
        show_default="all",
    ),
    models_of_runs: bool = Option(
        False, "--models-of-runs", help="Also remove the models that older --out folders have no copy of."
    ),
) -> None:
    """Empty the cache. This never touches the store of costly results, imported tables or --out folders."""
    run(command, ts.clear_cache, kinds=kinds or ())


@store.command("show")
@with_options()
def show_store(command: typer.Context) -> None:
    """Show what was bought, and how often it overturned the cheap judge."""
    run(command, ts.show_store)


@with_options(*BESIDE_GAME, has_json=False)
def play(
    command: typer.Context,
    agent: str = Argument("alphazero", metavar="[AGENT]", help="Your opponent, such as mcts:budget=100."),
    seat: str = Option("first", help="Your seat: first or second, or the game's own name, such as blue."),
    web: bool = Option(False, "--web", help="Play in a browser, on a page that only this computer can reach."),
    port: int | None = Option(None, min=0, max=65535, help="The port for --web.", show_default="any free one"),
    browser: bool = Option(True, help="With --web, open the page."),
    game: str | None = AGENTS_GAME,
) -> None:
    """Play against an agent, in the terminal or in a browser."""
    from tangled_search.agents.given_game import game_for
    from tangled_search.cli.dialogue import converse, host
    from tangled_search.matches.context import Context
    from tangled_search.tools.session import Session

    with reporting_errors():
        if port is not None and not web:
            raise InputError("--port is for --web.")
        context = Context(game_for(game, [agent]), *(command.params[name] for name in BESIDE_GAME))
        session = Session(context, agent, seat)
        if web:
            host(session, port or 0, open_browser=browser)
        else:
            converse(session)


@with_options("seed", "out")
def bench(
    command: typer.Context,
    seconds: float = Option(BENCH_SECONDS, help="CPU seconds to spend on all the timings together, after compiling."),
) -> None:
    """Time the searches, adjudicators and solver on one core."""
    run(command, ts.bench)


@with_options()
def list_names(
    command: typer.Context,
    name: str | None = Argument(None, metavar="[NAME]", help="An agent, network, adjudicator or game: show its keys."),
    game: str | None = Option(None, metavar="SPEC", help="Show an agent's or a network's defaults for this game."),
) -> None:
    """List the agents, networks, adjudicators and games, or the keys of one."""
    from tangled_search.cli.terminal import show
    from tangled_search.tools.catalogue import describe_entry, describe_listing

    with reporting_errors():
        listing = ts.catalogue(name, game=game)
        if command.params["as_json"]:
            print_json(listing)
        else:
            show(describe_listing(listing) if name is None else describe_entry(listing))


@with_options(*BESIDE_GAME)
def gtp(command: typer.Context, agent: str = AGENT, game: str | None = AGENTS_GAME) -> None:
    """Serve an agent to other programs, by GTP on standard input and output."""
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="replace")
    run(command, ts.serve_gtp, answers=sys.stdout)
