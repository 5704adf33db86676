"""Serve an agent by the Go Text Protocol, so that other programs can play it."""

import inspect
import re
import sys
from collections.abc import Callable, Iterable
from contextlib import closing, redirect_stdout
from dataclasses import dataclass
from functools import reduce
from typing import Any, TextIO

import numpy as np

from tangled_search.agents.base import announce_model_warnings
from tangled_search.agents.outside.gtp import require_plain_moves
from tangled_search.agents.registry import AgentLike, make_agent
from tangled_search.agents.seat import Seat, consult
from tangled_search.arena.cluster.runner import Runner
from tangled_search.arena.context import Context, GameLike, Result
from tangled_search.core.arrays import Array
from tangled_search.core.defaults import DEFAULT_GAME
from tangled_search.core.errors import InputError
from tangled_search.core.seeds import derive_seed
from tangled_search.core.specs import SpecLike
from tangled_search.core.version import VERSION
from tangled_search.games.lines import positions_along
from tangled_search.games.openings import RESIGN

_LONGEST_LINE = 10_000


@dataclass(frozen=True, kw_only=True)
class GtpResult(Result):
    agent: str
    moves: int
    cpu_seconds: float


def serve_gtp(
    agent: AgentLike,
    *,
    game: GameLike = DEFAULT_GAME,
    judge: SpecLike | None = None,
    seed: int = 0,
    workers: int | None = None,
    commands: Iterable[str] | None = None,
    answers: TextIO | None = None,
) -> GtpResult:
    """Answer `commands`, by default the lines of standard input, until `quit` or their end."""
    output = answers or sys.stdout
    # Whatever a user's own agent prints must not end up among the answers.
    with redirect_stdout(sys.stderr), closing(_Server(agent, Context(game, judge, seed, workers))) as server:
        for line in iter(lambda: sys.stdin.readline(_LONGEST_LINE), "") if commands is None else commands:
            if words := line.partition("#")[0].split():
                number = words.pop(0) if words[0].isdigit() else ""
                name, *arguments = words or [""]
                try:
                    sign, answer = "=", server.answer(name.lower(), arguments)
                except InputError as error:
                    sign, answer = "?", str(error)
                output.write(f"{sign}{number} " + re.sub(r"\n\s*\n", "\n", answer).rstrip() + "\n\n")
                output.flush()
                if name.lower() == "quit":
                    break
    spent: dict[str, Any] = {"moves": server.moves, "cpu_seconds": server.cpu_seconds}
    return GtpResult(**server.context.header(), agent=server.agent.label, **spent)


class _Server:
    def __init__(self, spec: AgentLike, context: Context) -> None:
        self._spec, self._runner = spec, Runner(context.workers)
        self.moves, self.cpu_seconds = 0, 0.0
        self._set_game(context)
        self._commands: dict[str, Callable[..., str | None]] = {
            "protocol_version": lambda: "2",
            "name": lambda: f"tangled-search {self.agent.label}",
            "version": lambda: VERSION,
            "known_command": lambda name: str(name.lower() in self._commands).lower(),
            "list_commands": lambda: "\n".join(self._commands),
            "quit": lambda: None,
            "boardsize": self._boardsize,
            "clear_board": self._clear_board,
            "komi": lambda points: None,
            "play": self._play,
            "genmove": self._genmove,
            "undo": self._undo,
            "showboard": lambda: "\n" + self.context.game.picture(self._states[0]),
            "final_score": self._final_score,
            "cputime": lambda: f"{self.cpu_seconds:.6f}",
            "hexgui-analyze_commands": lambda: None,  # HexGui asks for these as it connects.
        }
        self._signatures = {name: inspect.signature(command) for name, command in self._commands.items()}

    def answer(self, name: str, arguments: list[str]) -> str:
        if name not in self._commands:
            raise InputError("unknown command")
        try:
            self._signatures[name].bind(*arguments)
        except TypeError:
            raise InputError("syntax error") from None
        return self._commands[name](*arguments) or ""

    def close(self) -> None:
        self._seat.close()
        self._runner.close()

    def _set_game(self, context: Context) -> None:
        require_plain_moves(context.game)
        self.agent, self.context = make_agent(self._spec, context.judge), context
        self.agent.in_lone_game = True
        self._seat, self._is_ready = Seat(self.agent), False
        self._seeds = np.array([derive_seed(context.seed, "gtp")], np.uint64)
        self._go_to([])

    def _go_to(self, line: list[int]) -> None:
        self._line, self._states = line, positions_along(self.context.game, line)[-1:]

    def _push(self, line: list[int], states: Array, moves: list[int]) -> None:
        self._line, self._states = line + moves, reduce(self.context.game.play, np.array(moves)[:, None], states)

    def _prepare(self) -> None:
        """Train, load and compile once the board's size is known, and before any clock runs."""
        agent = self.agent
        if not self._is_ready:
            self._runner.prepare([agent])
            announce_model_warnings(agent)
            if agent.own_class is None and agent.referee.instant:
                consult(agent, agent.game.starts(1), self._seeds, [[]])
            self._is_ready = True

    def _boardsize(self, size: str, other: str | None = None) -> None:
        context = self.context
        own, definition = context.game.dialects.gtp_size, context.game.definition
        if own is None or definition is None or other not in (None, size):
            raise InputError(f"unacceptable size: this serves {context.game.label}, and --game chooses another")
        if size != own.split()[0]:
            try:
                resized = Context(definition | {"size": size}, None, context.seed, context.workers)
                self.close()
                self._set_game(resized)
            except InputError as error:
                raise InputError(f"unacceptable size: {error}") from None
        self._clear_board()

    def _clear_board(self) -> None:
        self._prepare()
        self._seat.close()
        self._go_to([])

    def _play(self, colour: str, word: str) -> None:
        game, (line, states) = self.context.game, self._turn_of(colour)
        if word.lower() == "resign" or (word.lower() == "pass" and game.is_over(states)[0]):
            return
        if (moves := game.legal_turn(word, states[0])) is None:
            raise InputError("illegal move")
        self._push(line, states, moves)

    def _genmove(self, colour: str) -> str:
        game, (line, states) = self.context.game, self._turn_of(colour)
        if game.is_over(states)[0]:
            return "resign" if game.pass_move is None else "pass"
        self._prepare()
        before = self._seat.cpu_seconds
        move = int(self._seat.decide([0], states, self._seeds, [line]).moves[0])
        self.moves, self.cpu_seconds = self.moves + 1, self.cpu_seconds + self._seat.cpu_seconds - before
        if move == RESIGN:
            return "resign"
        self._push(line, states, [move])
        return game.dialects.gtp_move(game.move_names[move])

    def _turn_of(self, colour: str) -> tuple[list[int], Array]:
        """The line and the position in which that side moves. A forced pass may have been left out."""
        game, line, states = self.context.game, self._line, self._states
        colours = game.dialects.gtp_colours
        spellings = game.seats, colours, [name[0] for name in colours]
        seats = {name.lower(): seat for names in spellings for seat, name in enumerate(names)}
        if (seat := seats.get(colour.lower())) is None:
            raise InputError("syntax error: a colour is black or white")
        if game.movers(states)[0] != seat and game.pass_move is not None and game.legal(states)[0, game.pass_move]:
            line, states = [*line, game.pass_move], game.play(states, np.array([game.pass_move]))
        if game.movers(states)[0] != seat and not game.is_over(states)[0]:
            raise InputError(f"illegal move: it is not {colours[seat]}'s turn")
        return line, states

    def _undo(self) -> None:
        if not self._line:
            raise InputError("cannot undo")
        self._go_to(self._line[:-1])

    def _final_score(self) -> str:
        if not self.context.game.is_over(self._states)[0]:
            raise InputError("cannot score")
        result, score = (float(column[0]) for column in self.context.judge.outcomes(self._states))
        winner = self.context.game.dialects.gtp_colours[result < 0]
        return f"{winner[0].upper()}+{abs(score):g}" if result else "0"
