"""The server behind the page. The page can name a move or a seat, and nothing else."""

import os
import socket
import threading
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from flask import Flask, Response, abort, jsonify, render_template, request, send_from_directory
from jinja2 import FileSystemLoader
from pydantic import BaseModel, ConfigDict, ValidationError
from werkzeug.exceptions import HTTPException
from werkzeug.serving import BaseWSGIServer, WSGIRequestHandler, make_server

from tangled_search import report
from tangled_search.arena.session import Session
from tangled_search.core.errors import InputError, TangledSearchError

HOST = "127.0.0.1"
MAX_BODY_BYTES = 1024
_SHARED = Path(report.__path__[0], "assets")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class _Nothing(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class _Move(_Nothing):
    move: int
    state: str  # What the page showed, which another tab may have changed since.


class _Seat(_Nothing):
    seat: str


class _Insight(_Nothing):
    agent: bool
    exact: bool


class _QuietHandler(WSGIRequestHandler):
    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """A line for each click would bury the address in the terminal."""


def bind(session: Session, port: int) -> BaseWSGIServer:
    """A server that is listening on loopback. Port 0 is any free one."""
    app = make_app(session)
    try:
        listener = socket.create_server((HOST, port))  # Werkzeug would end the process if this failed.
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise InputError(f"Cannot serve on port {port}: {reason}. Leave out --port to take a free one.") from None
    with listener:
        return make_server(HOST, port, app, threaded=True, request_handler=_QuietHandler, fd=listener.fileno())


def make_app(session: Session) -> Flask:
    game = session.game
    if (board := game.drawing()) is None:
        raise InputError(f"--web draws Tangled only. Leave it out to play {game.label} in the terminal.")
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = MAX_BODY_BYTES
    app.jinja_loader = FileSystemLoader([Path(app.root_path, "templates"), _SHARED])
    app.before_request(_refuse_strangers)
    app.after_request(_add_headers)
    app.register_error_handler(HTTPException, lambda error: (jsonify(error=error.description), error.code))
    app.register_error_handler(InputError, lambda error: (jsonify(error=str(error)), 400))
    app.register_error_handler(TangledSearchError, lambda error: (jsonify(error=str(error)), 500))
    lock = threading.Lock()
    setup = {"board": board, "agent": session.agent.label}

    def move(body: _Move) -> None:
        if body.state != game.format_state(session.state):
            abort(409, "The game has moved on in another tab.")
        session.play(game.move_names[body.move] if body.move in range(game.action_count) else f"Move {body.move}")

    actions: dict[str, tuple[type[_Nothing], Callable[[Any], object]]] = {
        "state": (_Nothing, lambda body: None),
        "move": (_Move, move),
        "reply": (_Nothing, lambda body: session.reply()),
        "undo": (_Nothing, lambda body: session.undo()),
        "new": (_Seat, lambda body: session.restart(body.seat)),
    }

    @app.get("/")
    def page() -> str:
        return render_template("play.html", session=session, setup=setup)

    @app.get("/<any('board.js', 'board.css'):name>")
    def shared(name: str) -> Response:
        return send_from_directory(_SHARED, name)

    @app.post(f"/api/<any({', '.join(actions)}):name>")
    def act(name: str) -> Response:
        model, action = actions[name]
        body = _read(model)
        with lock:
            action(body)
            return jsonify(_view(session))

    @app.post("/api/insight")
    def insight() -> Response:
        body = _read(_Insight)
        with lock:
            opinion = asdict(session.opinion()) if body.agent else None
            return jsonify(opinion=opinion, exact=session.exact_values() if body.exact else None)

    return app


def _view(session: Session) -> dict[str, Any]:
    numbers = session.game.move_numbers
    return {
        "state": session.game.format_state(session.state),
        "seat": session.seat,
        "moves": [numbers[move] for move in session.moves],
        "legal": [numbers[move] for move in session.legal_moves],
        "canUndo": session.can_undo,
        "verdicts": [asdict(verdict) for verdict in session.verdicts()] if session.is_over else None,
    }


def _read(model: type[_Nothing]) -> Any:
    # Another site's form cannot send this type without the browser asking first, which is never granted.
    if not request.is_json:
        abort(415)
    if len(body := request.get_data()) >= MAX_BODY_BYTES:  # A body of no stated length is cut short, not refused.
        abort(413)
    try:
        return model.model_validate_json(body)
    except ValidationError:
        abort(400, f"The body should be a JSON object with exactly these keys: {list(model.model_fields)}.")


def _refuse_strangers() -> None:
    """Other sites can reach loopback through the user's browser, directly or under a name that they point here.

    Any port is let through, so that an SSH tunnel works.
    """
    host = request.headers.get("Host", "")
    name, _, port = host.lower().partition(":")
    if name not in (HOST, "localhost") or not (port or "0").isdigit():
        abort(403, "This server answers only to 127.0.0.1 and localhost.")
    if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
        abort(403, "This server answers only its own page.")


def _add_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response
