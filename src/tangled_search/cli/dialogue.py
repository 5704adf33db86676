"""A game in the terminal, and the terminal's side of a game in the browser."""

import gc
import os
import re
import sys
import threading
import webbrowser
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec

from tangled_search.cli.progress import show_progress
from tangled_search.cli.terminal import say, show_table
from tangled_search.core.errors import InputError, shorten
from tangled_search.games.base import SWAP_NAME
from tangled_search.games.notation import legal_turn
from tangled_search.results.description import signed
from tangled_search.studies.exact.mistakes import RESULT_NAMES
from tangled_search.tools.session import Session

_HELP = "Type a move, or: rules, moves, hint, undo, new, swap (a new game in the other seat), help, quit."
_SWAP_RULE_HELP = " Under the swap rule, swap is a move until the game is over."
_MOVES_IN_HINT = 8
_COLOUR_LETTERS = {"z": "grey", "g": "green", "p": "purple", "gray": "grey"}


def converse(session: Session) -> None:
    """Play in the terminal until `quit` or the end of the input."""
    _prepare(session)
    if sys.stdin.isatty():
        with suppress(ImportError):
            import_module("readline")  # Importing it gives `input` its line editing.
    seats = session.game.seats
    help_text = _HELP + _SWAP_RULE_HELP if SWAP_NAME in session.game.move_numbers else _HELP
    changes: dict[str, Callable[[], None]] = {
        "undo": session.undo,
        "new": lambda: session.restart(seats[session.seat]),
        "swap": lambda: session.restart(seats[1 - session.seat]),
    }
    answers: dict[str, Callable[[], None]] = {
        "hint": lambda: _show_hint(session),
        "moves": lambda: say(", ".join(session.legal_moves) or "The game is over."),
        "rules": lambda: say("\n\n".join(session.game.how_to_play()) or "This game does not describe its rules."),
        "help": lambda: say(help_text),
    }
    say(f"You against {session.agent.label}", "bold")
    say(f"game {session.game.label}, judge {session.context.judge.label}, seed {session.context.seed}", "dim")
    say(help_text)
    _advance(session)
    while (line := _read(seats[session.seat])).lower() not in ("quit", "exit"):
        try:
            if (word := line.lower()) in answers:
                answers[word]()
            elif line:
                if word in changes and (session.is_over or word not in session.game.move_numbers):
                    changes[word]()
                else:
                    _play(session, line)
                _advance(session)
        except InputError as error:
            say(str(error), "red")


def _play(session: Session, text: str) -> None:
    """A turn that has parts may be typed whole."""
    names = [session.game.move_names[move] for move in legal_turn(session.game, text, session.state) or []]
    for name in names or [find_move(text, session.legal_moves)]:
        session.play(name)


def find_move(text: str, legal: Sequence[str]) -> str:
    """The legal move that `text` means. Letter case and spaces are free, and `3 0 g` serves for `0-3:green`."""
    if text in legal or not legal:
        return text
    words = _words(text)
    forms = [words]
    if len(words) == 3:
        colour = _COLOUR_LETTERS.get(words[2], words[2])
        forms += [[words[0], words[1], colour], [words[1], words[0], colour]]
    found = [move for move in legal if _words(move) in forms or _words(move) == ["".join(words)]]
    if len(found) != 1:
        raise InputError(f"{shorten(text)} is not a legal move here. One is {legal[0]}; type moves for all of them.")
    return found[0]


def host(session: Session, port: int, *, open_browser: bool) -> None:
    """Serve the page until Ctrl-C."""
    if find_spec("flask") is None:
        raise InputError('--web needs Flask. In the project\'s folder, run: pip install ".[web]"')
    from tangled_search.web.server import bind

    server = bind(session, port)  # First, so that a port in use is known before any training.
    _prepare(session)
    address = f"http://{server.host}:{server.port}/"
    say(f"Play {session.agent.label} at {address} and stop with Ctrl-C.")
    # With no display, `webbrowser` would take the terminal over with a text browser.
    if open_browser and (sys.platform != "linux" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}):
        threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
    server.serve_forever()


def _prepare(session: Session) -> None:
    with show_progress():
        session.prepare()
    gc.freeze()  # A full collection of Torch's and Numba's objects takes several times as long as a reply.


def _words(text: str) -> list[str]:
    return re.findall(r"[^-:,\s]+", text.lower())


def _read(seat: str) -> str:
    try:
        return input(f"{seat}> ").strip()
    except EOFError:
        say()
        return "quit"


def _advance(session: Session) -> None:
    moves, parts = session.reply(), session.game.turn_parts
    for first in range(0, len(moves), parts):
        say(f"{session.agent.label} plays {''.join(moves[first : first + parts])}", "bold")
    say(f"\n{session.game.picture(session.state)}\n")
    if session.is_over:
        _show_end(session)
    elif len(session.moves) < 2:
        say(f"You are {session.game.seats[session.seat]}. A move looks like {session.legal_moves[0]}.")


def _show_end(session: Session) -> None:
    game, rulings = session.game, session.rulings()
    say(f"{session.result_in_words()}.", "bold")
    if not game.results_are_probabilities:
        say(session.explain_result().text)
        rows = [(ruling.judge, ruling.winner, signed(ruling.score)) for ruling in rulings]
        show_table(("judge", "winner", f"{game.seats[0]}'s score"), rows, left=(0, 1))
    say(f"The game: {' '.join(session.moves)}")
    say("Type undo, new, swap or quit.")


def _show_hint(session: Session) -> None:
    with show_progress():
        opinion, exact = session.opinion(), session.exact_values()
    say(f"{session.agent.label} would play {opinion.move}.")
    estimates = opinion.move_values
    moves = sorted(
        (move for move in session.legal_moves if move in exact or move in estimates),
        key=lambda move: (-exact.get(move, 0), move != opinion.move, -estimates.get(move, -2)),
    )
    rows = [
        (move, signed(estimates.get(move), 2), RESULT_NAMES.get(exact.get(move, 2), signed(exact.get(move))))
        for move in moves[:_MOVES_IN_HINT]
    ]
    if rows:
        show_table(("move", "the agent's value, for you", "with perfect play"), rows)
    if exact:
        best = sum(value >= max(exact.values()) for value in exact.values())
        say(f"{best} of your {len(exact)} moves keep the best result that you can force.")
    else:
        say("Exact values need a solved game. If this one is small enough, run solve first.", "dim")
