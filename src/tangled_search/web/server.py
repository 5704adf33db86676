"""The server behind the play page. A request can name a move or a seat, but never a spec or a path."""

import hashlib
import json
import os
import secrets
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
from tangled_search.core.errors import InputError, TangledSearchError
from tangled_search.games.base import Game
from tangled_search.report.boards import BoardData
from tangled_search.tools.session import NamedRuling, Session

HOST = "127.0.0.1"
MAX_BODY_BYTES = 1024
_MOVED_ON = "The game has moved on in another tab. This is how it stands now."
_SHARED = Path(report.__path__[0], "assets")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class _Body(BaseModel):
    """Any request may say what its page shows. It is then refused if the server has moved on."""

    model_config = ConfigDict(extra="forbid", strict=True)

    page: str | None = None  # Names the server that made the page. A restarted server has another name.
    revision: str | None = None  # A hash of the seat and the moves so far, which another tab may have changed.


class _Move(_Body):
    move: int
    state: str | None = None  # It serves instead of `revision`. A move needs one of the two.


class _Seat(_Body):
    seat: str


class _Insight(_Body):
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
    game, board_data = session.game, BoardData(session.game)
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = MAX_BODY_BYTES
    app.jinja_loader = FileSystemLoader([Path(app.root_path, "templates"), _SHARED])
    app.before_request(_refuse_strangers)
    app.after_request(_add_headers)
    app.register_error_handler(HTTPException, lambda error: (jsonify(error=error.description), error.code))
    app.register_error_handler(InputError, lambda error: (jsonify(error=str(error)), 400))
    app.register_error_handler(TangledSearchError, lambda error: (jsonify(error=str(error)), 500))
    lock = threading.Lock()
    setup: dict[str, Any] = {"board": board_data.board(), "agent": session.agent.label}
    setup["page"] = secrets.token_hex(8)

    def refuse_stale(body: _Body) -> None:
        if body.page not in (None, setup["page"]):
            abort(410, "The server was restarted, which ended the last game.")
        if body.revision not in (None, _revision(session)):
            abort(409, _MOVED_ON)

    def move(body: _Move) -> None:
        if body.state is None and body.revision is None:
            abort(400, "A move should come with the state in which it is played.")
        if body.state not in (None, game.format_state(session.state)):
            abort(409, _MOVED_ON)
        session.play(game.move_names[body.move] if body.move in range(game.action_count) else f"Move {body.move}")

    actions: dict[str, tuple[type[_Body], Callable[[Any], object]]] = {
        "state": (_Body, lambda body: None),
        "move": (_Move, move),
        "reply": (_Body, lambda body: session.reply()),
        "undo": (_Body, lambda body: session.undo()),
        "new": (_Seat, lambda body: session.restart(body.seat)),
    }

    @app.get("/")
    def page() -> str:
        title = str(_identity(game).get("name", game.label)).capitalize() if setup["board"]["drawing"] else game.label
        return render_template("play.html", session=session, setup=setup, title=title)

    @app.get("/<any('board.js', 'board.css', 'controls.js', 'places.js', 'zoom.js'):name>")
    def shared(name: str) -> Response:
        return send_from_directory(_SHARED, name)

    @app.post(f"/api/<any({', '.join(actions)}):name>")
    def act(name: str) -> Response:
        model, action = actions[name]
        body = _read(model)
        with lock:
            refuse_stale(body)
            action(body)
            return jsonify(_view(session, board_data))

    @app.post("/api/insight")
    def insight() -> Response:
        body = _read(_Insight)
        with lock:
            refuse_stale(body)
            opinion = asdict(session.opinion()) if body.agent else None
            return jsonify(opinion=opinion, exact=session.exact_values() if body.exact else None)

    return app


def _identity(game: Game) -> dict[str, Any]:
    """A user's game may have no `identity`. Nothing is stored here, so its label is enough."""
    try:
        return game.identity
    except InputError:
        return {"name": game.label}


def _view(session: Session, board_data: BoardData) -> dict[str, Any]:
    numbers, is_over = session.game.move_numbers, session.is_over
    moves, legal = ([numbers[move] for move in names] for names in (session.moves, session.legal_moves))
    rulings = session.rulings() if is_over else []
    return {
        "state": session.game.format_state(session.state),
        "revision": _revision(session),
        "seat": session.seat,
        **board_data.line(session.states, moves, session.explain_result() if is_over else None, {len(moves): legal}),
        "movers": session.game.movers(session.states).tolist(),  # Before each move, and then now.
        "legal": legal,
        "prompt": board_data.prompt(legal) if legal else None,
        "canUndo": session.can_undo,
        "result": session.result_in_words() if is_over else None,
        "rulings": [asdict(ruling) for ruling in rulings] if is_over else None,
        "aboutJudges": _about_judges(rulings) if rulings and rulings[0].influence is not None else None,
    }


def _about_judges(rulings: list[NamedRuling]) -> str:
    notes = [f"{rulings[0].judge} decides the game."]
    if any(ruling.judge.startswith("schrodinger") for ruling in rulings):
        notes.append("schrodinger simulates a quantum anneal.")
    notes.append("sa is classical simulated annealing.")
    if len(rulings) == 1:
        notes.append("This board is too large to simulate the quantum anneal here.")
    return " ".join(notes)


def _revision(session: Session) -> str:
    return hashlib.sha256(json.dumps([session.seat, session.moves]).encode()).hexdigest()[:16]


def _read(model: type[_Body]) -> Any:
    # Another site's form cannot send this type without the browser asking first, which is never granted.
    if not request.is_json:
        abort(415)
    if len(body := request.get_data()) >= MAX_BODY_BYTES:  # A body of no stated length is cut short, not refused.
        abort(413)
    try:
        return model.model_validate_json(body)
    except ValidationError:
        abort(400, f"The body should be a JSON object with no keys but these: {list(model.model_fields)}.")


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
