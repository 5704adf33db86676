"""Serve an agent by the Go Text Protocol, so that other programs can play it."""

import inspect
import math
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, redirect_stdout
from dataclasses import dataclass, replace
from typing import Any, TextIO

import numpy as np

from tangled_search.agents.base import AgentError, announce_model_warnings
from tangled_search.agents.choices import Choices
from tangled_search.agents.given_game import game_for
from tangled_search.agents.outside.gtp import require_plain_moves
from tangled_search.agents.registry import AgentLike, make_agent
from tangled_search.agents.seat import Seat, consult
from tangled_search.core.errors import InputError
from tangled_search.core.seeds import derive_seed
from tangled_search.core.specs import SpecLike
from tangled_search.core.version import VERSION
from tangled_search.games.base import PASS_NAME, SWAP_NAME
from tangled_search.games.notation import legal_turn
from tangled_search.games.openings import RESIGN
from tangled_search.matches.context import Context, GameLike, Result
from tangled_search.matches.executor import Executor
from tangled_search.tools.gtp.board import GtpBoard, from_gogui, to_gogui
from tangled_search.tools.gtp.clock import Clock, amount, clock_of

_LONGEST_LINE = 10_000
_WARM_UP_SECONDS = 0.02


@dataclass(frozen=True, kw_only=True)
class GtpResult(Result):
    agent: str
    moves: int
    cpu_seconds: float


def serve_gtp(
    agent: AgentLike,
    *,
    game: GameLike | None = None,
    judge: SpecLike | None = None,
    seed: int = 0,
    workers: int | None = None,
    commands: Iterable[str] | None = None,
    answers: TextIO | None = None,
) -> GtpResult:
    """Answer `commands`, by default the lines of standard input, until `quit` or their end."""
    output = answers or sys.stdout
    # Whatever a user's own agent prints must not end up among the answers.
    with (
        redirect_stdout(sys.stderr),
        closing(_Server(agent, Context(game_for(game, [agent]), judge, seed, workers))) as server,
    ):
        for line in _lines_of(sys.stdin) if commands is None else commands:
            words, is_too_long = line.partition("#")[0].split(), len(line.rstrip("\r\n")) > _LONGEST_LINE
            if not (words or is_too_long):
                continue
            number = words.pop(0) if words and re.fullmatch("[0-9]{1,20}", words[0]) else ""
            name, *arguments = words or [""]
            try:
                if is_too_long:
                    raise InputError(f"line too long: the limit is {_LONGEST_LINE:,} characters")
                sign, answer = "=", server.answer(name.lower(), arguments)
            except (InputError, AgentError) as error:
                sign, answer = "?", str(error)
            output.write(f"{sign}{number} " + re.sub(r"\n\s*\n", "\n", answer).rstrip() + "\n\n")
            output.flush()
            if (sign, name.lower()) == ("=", "quit"):
                break
    spent: dict[str, Any] = {"moves": server.moves, "cpu_seconds": server.cpu_seconds}
    return GtpResult(**server.context.header(), agent=server.agent.label, **spent)


def _lines_of(stream: TextIO) -> Iterator[str]:
    """Only the start of an overlong line is kept."""
    while line := stream.readline(_LONGEST_LINE + len("\r\n")):
        tail = line
        while tail and not tail.endswith("\n"):
            tail = stream.readline(_LONGEST_LINE)
        yield line


class _Server:
    def __init__(self, spec: AgentLike, context: Context) -> None:
        self._spec, self._executor = spec, Executor(context.workers)
        self.moves, self.cpu_seconds = 0, 0.0
        self._is_gogui = False
        self._first_clock: Clock | None = None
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
            "undo": lambda: self._board.undo(),
            "time_settings": self._time_settings,
            "time_left": self._time_left,
            "showboard": lambda: "\n" + self.context.game.picture(self._board.states[0]),
            "final_score": self._final_score,
            "cputime": lambda: f"{self.cpu_seconds:.6f}",
            "hexgui-analyze_commands": lambda: None,  # HexGui asks for these as it connects.
            "gogui-interrupt": lambda: None,  # GoGui and its twogtp send this as they connect, if it is listed.
            "gogui-rules_game_id": lambda: str(self.context.game.identity.get("name", "own")).title(),
            "gogui-rules_board": lambda: "\n".join(self._gogui_rows()),
            "gogui-rules_board_size": lambda: str(len(self._gogui_rows())),
            "gogui-rules_legal_moves": self._legal_moves,
            "gogui-rules_side_to_move": self._side_to_move,
            "gogui-rules_final_result": self._final_result,
        }
        self._signatures = {name: inspect.signature(command) for name, command in self._commands.items()}

    def answer(self, name: str, arguments: list[str]) -> str:
        if name not in self._commands:
            raise InputError("unknown command")
        try:
            self._signatures[name].bind(*arguments)
        except TypeError:
            raise InputError("syntax error") from None
        self._is_gogui |= name.startswith("gogui-")
        return self._commands[name](*arguments) or ""

    def close(self) -> None:
        self._seat.close()
        self._executor.close()

    def _set_game(self, context: Context) -> None:
        require_plain_moves(context.game)
        self.agent, self.context = make_agent(self._spec, context.judge, Choices(lone_game=True)), context
        self._seat, self._is_ready = Seat(self.agent), False
        self._seeds = np.array([derive_seed(context.seed, "gtp")], np.uint64)
        self._new_game()

    def _new_game(self) -> None:
        self._board = GtpBoard(self.context.game)
        self._reset_clocks()

    def _reset_clocks(self) -> None:
        self._seat.close()  # A kept tree holds on to the limit with which it was begun.
        self._clocks = [self._first_clock and replace(self._first_clock) for _ in range(2)]

    def _prepare(self) -> None:
        """Train, load and compile once the board's size is known, and before any clock runs."""
        agent = self.agent
        if not self._is_ready:
            self._executor.make_ready([agent])
            announce_model_warnings(agent)
            if agent.own_class is None and agent.referee.instant:
                # The spec's own limit comes first, since the first timed move sets the size at which trees start.
                for seconds in (None, _WARM_UP_SECONDS) if agent.settings.can_be_timed else (None,):
                    agent.follow_clock(seconds)
                    consult(agent, agent.game.starts(1), self._seeds, [[]])
                agent.follow_clock(None)
            self._is_ready = True

    def _boardsize(self, size: str, other: str | None = None) -> None:
        context = self.context
        own, definition = context.game.dialects.gtp_size, context.game.definition
        if self._is_gogui:
            size = context.game.dialects.size_from_gogui(size)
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
        self._new_game()

    def _time_settings(self, main: str, period_seconds: str, period_moves: str) -> None:
        self._first_clock = clock_of(main, period_seconds, period_moves)
        self._reset_clocks()

    def _time_left(self, colour: str, seconds: str, moves: str = "0") -> None:
        seat = self._board.seat_of(colour)
        if self._clocks[seat] is None:
            self._seat.close()
        self._clocks[seat] = replace(
            self._clocks[seat] or Clock(0), seconds=amount(seconds), moves=math.ceil(amount(moves))
        )

    @property
    def _skips_i(self) -> bool:
        return self._is_gogui and self.context.game.dialects.gtp_size is not None

    def _word_for(self, move: int) -> str:
        word = self.context.game.dialects.gtp_move(self.context.game.move_names[move])
        return to_gogui(word) if self._skips_i else word

    def _play(self, colour: str, word: str) -> None:
        seat = self._board.seat_of(colour)
        if word.lower() != "resign":
            self._board.play(seat, from_gogui(word) if self._skips_i else word)

    def _genmove(self, colour: str) -> str:
        game, board = self.context.game, self._board
        position = board.turn_of(seat := board.seat_of(colour))
        if game.is_over(position.states)[0]:
            if game.pass_move is None:
                return "resign"
            board.add(position, [])
            return PASS_NAME
        if self._is_gogui and SWAP_NAME in game.move_numbers and legal_turn(game, SWAP_NAME, position.states[0]):
            raise InputError("GoGui has no swap, so serve the game without swap=true")
        self._prepare()
        asked, clock = board.for_agent(position), self._clocks[seat]
        moves_ahead = (game.max_length - int(game.moves_played(asked.states)[0])) // 2 + 1
        self.agent.follow_clock(None if clock is None else clock.share(moves_ahead))
        start, before = time.monotonic(), self._seat.cpu_seconds
        move = int(self._seat.decide([0], asked.states, self._seeds, [asked.line]).moves[0])
        self.moves, self.cpu_seconds = self.moves + 1, self.cpu_seconds + self._seat.cpu_seconds - before
        if clock is not None:
            clock.spend(time.monotonic() - start)
        if move == RESIGN:
            return "resign"
        board.add(position, [move := board.from_agent(position, move)])
        return self._word_for(move)

    def _outcome(self) -> tuple[str | None, float]:
        """The colour that won a finished game, if either did, and by how much."""
        result, score = (float(column[0]) for column in self.context.judge.outcomes(self._board.states))
        return self.context.game.dialects.gtp_colours[result < 0] if result else None, abs(score)

    def _final_score(self) -> str:
        if not self.context.game.is_over(self._board.states)[0]:
            raise InputError("cannot score")
        winner, margin = self._outcome()
        return "0" if winner is None else f"{winner[0].upper()}+{margin:g}"

    def _final_result(self) -> str:
        game = self.context.game
        if not game.is_over(self._board.states)[0]:
            return "The game is not over."
        winner, margin = self._outcome()
        if winner is None:
            return "The game is drawn."
        return f"{winner.title()} wins by {margin:g}." if game.has_score else f"{winner.title()} wins."

    def _gogui_rows(self) -> list[str]:
        if (rows_of := self.context.game.dialects.gtp_board) is None:
            raise InputError(f"GoGui cannot show {self.context.game.label}")
        return rows_of(self._board.states[0])

    def _legal_moves(self) -> str:
        """GoGui has no swap, and looks for its cells in capitals and for a pass in small letters."""
        game = self.context.game
        legal = np.flatnonzero(game.legal(self._board.states)[0]).tolist()
        words = [self._word_for(move) for move in legal if game.move_names[move] != SWAP_NAME]
        return " ".join(word.upper() if self._skips_i and word != PASS_NAME else word for word in words)

    def _side_to_move(self) -> str:
        return self.context.game.dialects.gtp_colours[self.context.game.movers(self._board.states)[0]]
