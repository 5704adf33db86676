"""What all commands share: their options, their handling of errors, and their JSON."""

import inspect
import json
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from functools import partial, wraps
from pathlib import Path
from typing import Any, NoReturn

import typer
from typer import Argument, Option

from tangled_search.cli.signals import INTERRUPTED, stoppable
from tangled_search.core.defaults import DEFAULT_GAME
from tangled_search.core.errors import InputError, TangledSearchError

BAD_INPUT, FAILED = 2, 1
BESIDE_GAME = "judge", "seed", "workers"  # For a command that takes agents, and so has `AGENTS_GAME`.
CONTEXT = "game", *BESIDE_GAME  # The shared options that make a `Context`.

GAME_HELP = "The game, such as petersen, hex:size=7 or a graph's file. `tangled-search list` names them all."
SEED_HELP = "Seeds the random choices. The same seed gives the same result, unless something is timed."
AGENT = Argument(metavar="AGENT", help="An agent, such as mcts:budget=100, or a TOML file.")
AGENTS_GAME = Option(None, metavar="SPEC", help=GAME_HELP, show_default=f"a given model's, or {DEFAULT_GAME}")
STATES = Argument(None, metavar="[STATE]...", help="A state in the game's notation, such as 3223232.")
STATES_FILE = Option(None, help="Read the states from this file.")
OUT = Option(None, metavar="DIR", help="Keep the result, and any games or models, in this folder.")
PRICE_ONLY = Option(False, "--dry-run", help="Count the costly calls, such as calls to a QPU, and make none.")


def _shared_options(
    game: str = Option(DEFAULT_GAME, metavar="SPEC", help=GAME_HELP),
    judge: str | None = Option(
        None,
        metavar="SPEC",
        help="The adjudicator that decides who wins a game of Tangled.",
        show_default="schrodinger; sa on large boards",
    ),
    seed: int = Option(0, help=SEED_HELP),
    workers: int | None = Option(None, help="How many threads to work on.", show_default="one for each core, up to 8"),
    cluster: str | None = Option(
        None,
        metavar="ADDRESS",
        help="Run the work on the Dask cluster whose scheduler has this address or scheduler file.",
    ),
    out: Path | None = OUT,
    estimate_only: bool = Option(
        False, "--dry-run", help="Estimate the time, memory and costly calls, and do none of the work."
    ),
    verbose: bool = Option(False, "--verbose", "-v", help="Print every table, and where each model is kept."),
    as_json: bool = Option(
        False, "--json", help="Print the result as one JSON object. Progress goes to standard error."
    ),
) -> None:
    """This is never called: `with_options` copies its parameters."""


def with_options(*names: str, has_json: bool = True) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command these shared options. Its function does not get them: `run` passes them on."""
    shared = inspect.signature(_shared_options).parameters
    added = [shared[name] for name in ((*names, "as_json") if has_json else names)]

    def decorate(function: Callable[..., None]) -> Callable[..., None]:
        own = inspect.signature(function).parameters
        command: Any = wraps(function)(lambda **options: function(**{name: options[name] for name in own}))
        command.__signature__ = inspect.Signature([*own.values(), *added])
        return command

    return decorate


@contextmanager
def reporting_errors(*, resumable: bool = False) -> Iterator[None]:
    """End with a message and an exit status, not a traceback, for any error that the user can act on."""
    resume = (
        f" Finished work is kept. To go on, run:\n{shlex.join(['tangled-search', *sys.argv[1:]])}" if resumable else ""
    )
    try:
        with stoppable(f"Interrupted.{resume}"):
            yield
    except InputError as error:
        _fail(f"Error: {error}", BAD_INPUT)
    except TangledSearchError as error:
        _fail(f"Error: {error}{resume}", FAILED)
    except BrokenPipeError:
        raise
    except OSError as error:
        where = f": {error.filename}" if error.filename else ""
        _fail(f"Error: {error.strerror or error}{where}.{resume}", FAILED)
    except MemoryError as error:
        _fail(f"Error: there is not enough memory. {error}", FAILED)
    except KeyboardInterrupt:
        _fail(f"Interrupted.{resume}", INTERRUPTED)


def run(command: typer.Context, work: Callable[..., Any], *last_lines: str, **others: Any) -> None:
    """Do `work` under progress bars and print its result, followed by `last_lines` unless it is JSON.

    `work` is given each option that has the name of one of its arguments, and then `others`. If it takes `out`, it
    writes that folder itself and can be resumed. Otherwise `run` writes the result to that folder.
    """
    from tangled_search.cli.progress import show_progress
    from tangled_search.cli.terminal import show
    from tangled_search.core.storage.files import write_json
    from tangled_search.core.storage.run_folder import RESULT_FILE, open_empty_folder

    taken, out, as_json = inspect.signature(work).parameters, command.params.get("out"), command.params["as_json"]
    arguments = {name: value for name, value in command.params.items() if name in taken} | others
    is_resumable = "out" in taken and "out" in command.params and not command.params.get("estimate_only")
    if command.params.get("estimate_only"):
        from tangled_search.studies.staged import estimate

        work, out = partial(estimate, work), None
    with reporting_errors(resumable=is_resumable), ExitStack() as stack:
        folder = None if out is None or "out" in taken else stack.enter_context(open_empty_folder(out))
        # Whatever a user's own agent prints must not end up in the JSON.
        with show_progress(), redirect_stdout(sys.stderr if as_json else sys.stdout):
            result = work(**arguments)
        try:
            if folder is not None:
                write_json(folder / RESULT_FILE, result.as_dict())
        finally:  # A full disk must not cost the result.
            if as_json:
                print_json(result.as_dict())
            else:
                show(
                    [*(result.describe() if command.params.get("verbose") else result.describe_briefly()), *last_lines]
                )


def print_json(value: dict[str, Any]) -> None:
    sys.stdout.write(json.dumps(value, allow_nan=False) + "\n")


def _fail(message: str, status: int) -> NoReturn:
    from rich.console import Console

    from tangled_search.cli.terminal import plain

    Console(stderr=True, highlight=False).print(plain(message, "red"), soft_wrap=True)
    raise typer.Exit(status)
