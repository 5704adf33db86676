"""What all commands share: their options, their handling of errors, and their JSON."""

import inspect
import json
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from functools import partial, wraps
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

from tangled_search.cli.signals import INTERRUPTED, stoppable
from tangled_search.core.defaults import DEFAULT_GAME
from tangled_search.core.errors import InputError, TangledSearchError

BAD_INPUT, FAILED = 2, 1

AgentArgument = Annotated[
    str, typer.Argument(metavar="AGENT", help="An agent, such as mcts:budget=100, or a TOML file.", show_default=False)
]
StatesArgument = Annotated[
    list[str] | None,
    typer.Argument(metavar="[STATE]...", help="A state in the game's notation, such as 3223232.", show_default=False),
]
FileOption = Annotated[Path | None, typer.Option("--file", help="Read the states from this file.", show_default=False)]
GAME_HELP = "The game, such as petersen, hex:size=7 or a graph's file. `tangled-search list` names them all."
SEED_HELP = "Seeds the random choices. The same seed gives the same result, unless something is timed."
GameOption = Annotated[str, typer.Option("--game", metavar="SPEC", help=GAME_HELP)]
OwnGameOption = Annotated[
    str | None,
    typer.Option(
        "--game",
        metavar="SPEC",
        help="The run's game. Needed only for a class of your own that you have never named on this machine.",
    ),
]
JudgeOption = Annotated[
    str | None,
    typer.Option(
        "--judge",
        metavar="SPEC",
        help="The adjudicator that decides who wins a game of Tangled.",
        show_default="schrodinger; sa on large boards",
    ),
]
SeedOption = Annotated[int, typer.Option("--seed", help=SEED_HELP)]
WorkersOption = Annotated[
    int | None,
    typer.Option("--workers", help="How many threads to work on.", show_default="one for each core, up to 8"),
]
ClusterOption = Annotated[
    str | None,
    typer.Option(
        "--cluster",
        metavar="ADDRESS",
        help="Run the work on the Dask cluster whose scheduler has this address or scheduler file.",
        show_default=False,
    ),
]
OutOption = Annotated[
    Path | None,
    typer.Option(
        "--out", metavar="DIR", help="Keep the result, and any games or models, in this folder.", show_default=False
    ),
]
DryRunOption = Annotated[
    bool, typer.Option("--dry-run", help="Count the costly calls, such as calls to a QPU, and make none.")
]
EstimateOption = Annotated[
    bool, typer.Option("--dry-run", help="Estimate the time, memory and costly calls, and do none of the work.")
]
JsonOption = Annotated[
    bool, typer.Option("--json", help="Print the result as one JSON object. Progress goes to standard error.")
]

_SHARED_OPTIONS: dict[str, tuple[Any, Any]] = {
    "game": (GameOption, DEFAULT_GAME),
    "judge": (JudgeOption, None),
    "seed": (SeedOption, 0),
    "workers": (WorkersOption, None),
    "cluster": (ClusterOption, None),
    "out": (OutOption, None),
    "estimate_only": (EstimateOption, False),
    "as_json": (JsonOption, False),
}


def with_options(*names: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command --json and these shared options. Its function does not get them: `run` passes them on."""

    def decorate(function: Callable[..., None]) -> Callable[..., None]:
        own = inspect.signature(function).parameters
        shared = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default)
            for name, (annotation, default) in _SHARED_OPTIONS.items()
            if name in (*names, "as_json")
        ]
        command: Any = wraps(function)(lambda **options: function(**{name: options[name] for name in own}))
        command.__signature__ = inspect.Signature([*own.values(), *shared])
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
                show([*result.describe(), *last_lines])


def print_json(value: dict[str, Any]) -> None:
    sys.stdout.write(json.dumps(value, allow_nan=False) + "\n")


def _fail(message: str, status: int) -> NoReturn:
    from rich.console import Console

    from tangled_search.cli.terminal import plain

    Console(stderr=True, highlight=False).print(plain(message, "red"), soft_wrap=True)
    raise typer.Exit(status)
