"""Engines that speak the Go Text Protocol, such as MoHex and GRhino."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from pydantic import Field, field_validator

from tangled_search.agents.outside.engine import EngineAgent, EngineSettings, Line
from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError, shorten
from tangled_search.core.processes import Program, ProgramError
from tangled_search.games.base import SWAP_NAME, Game
from tangled_search.games.openings import RESIGN, line_to, positions_along
from tangled_search.games.referee import Referee

SWAP_SIDES = "swap-sides"

_LINES_KEPT = 10
_BENZENE_PLAYERS = ("mohex", "wolve")


class _RefusalError(ProgramError):
    """The engine answered with a question mark."""


class GtpSettings(EngineSettings):
    why_no_budget = "GTP has no budget. Give seconds, or limit the engine in command or setup"

    setup: list[Line] = Field(default_factory=list)
    """Commands to send once, as a list or separated by semicolons, such as param_mohex max_games 1000."""
    send_passes: bool = False
    """Send forced passes to the engine too. GRhino refuses them, and passes by itself."""

    @field_validator("setup", mode="before")
    @classmethod
    def _split_setup(cls, setup: Any) -> Any:
        return list(filter(None, map(str.strip, setup.split(";")))) if isinstance(setup, str) else setup

    @property
    def can_be_timed(self) -> bool:
        """Only its spec times an engine, since not every engine takes every time."""
        return False


class GtpAgent(EngineAgent[GtpSettings]):
    """An engine that speaks GTP, such as MoHex or GRhino."""

    name = "gtp"
    settings_class = GtpSettings

    def __init__(self, settings: GtpSettings, judge: Referee, spec: str) -> None:
        super().__init__(settings, judge, spec)
        require_plain_moves(self.game)
        self._takes_stones = True

    def greet(self, program: Program) -> dict[str, Any]:
        name = " ".join(_ask(program, command, must_succeed=False) for command in ("name", "version")).strip()
        if (size := self.game.dialects.gtp_size) is not None:
            _ask(program, f"boardsize {size}")
        own = [] if self.move_seconds is None else self._set_time(program, name, self.move_seconds)
        if SWAP_NAME in self.game.move_numbers and _knows(program, "param_game"):
            own.append("param_game allow_swap 1")
        for command in [*own, *self.settings.setup]:
            if command.partition("#")[0].strip():  # A comment alone gets no answer.
                _ask(program, command)
        return {"engine": name[:200]} | ({"own_commands": own} if own else {})

    def _set_time(self, program: Program, name: str, seconds: float) -> list[str]:
        """Send GTP's command for the time of a move, or return those that this engine needs in its place."""
        engine, parts = name.lower().partition(" ")[0], self.game.turn_parts
        if engine == "mohex" and seconds < 1:
            raise InputError(
                f"MoHex searches for at least 1 s, whatever its param_mohex max_time. Give {self.label} seconds=1 or "
                'more, or limit it with setup="param_mohex max_games N" instead.'
            )
        if engine in _BENZENE_PLAYERS:
            return [f"param_{engine} max_time {seconds:g}"]
        limit = {
            "edax": f"-l 60 -move-time {seconds:g} to its command",
            "egaroucid": "-level N to its command",
        }.get(engine, "a limit of its own to command or setup")
        remedy = f"leave seconds out, and add {limit}."
        if seconds % 1:
            whole = "a whole number" if parts == 1 else f"a multiple of {parts} seconds, as a turn is {parts} moves"
            raise InputError(f"GTP can give {self.label} only whole seconds. Give {whole}, or {remedy}")
        if engine == "edax":
            # It takes the main time for the time of a move, and keeps to its default depth until it gets time_left.
            commands = [f"time_settings {seconds:.0f} 0 1"]
            if not {"-l", "-level"} & set(self.settings.command):
                commands.append(f"time_left black {seconds:.0f} 1")
            return commands
        try:
            _ask(program, f"time_settings 0 {seconds:.0f} 1")
        except _RefusalError as refusal:
            raise InputError(f"{self.label} cannot be given seconds: it {refusal}. So {remedy}") from None
        return []

    def begin_game(self, program: Program) -> None:
        _ask(program, "clear_board")

    def think(self, program: Program, state: Array, history: Sequence[int] | None, told: list[str]) -> tuple[int, int]:
        game = self.game
        if game.pass_move is not None and game.legal(state[None])[0, game.pass_move]:
            return game.pass_move, 0
        set_up = game.dialects.gtp_set_up(state) if history is None else None
        if set_up is not None and _knows(program, set_up.split()[0]):
            _ask(program, set_up)
        elif not self._tell_stones(program, state, history, told):
            self._tell(program, self._turns(line_to(game, state) if history is None else history), told)
        mover = int(game.movers(state[None])[0])
        answer = _ask(program, f"genmove {game.dialects.gtp_colours[mover]}")
        if answer.lower() == "resign":
            return RESIGN, 0
        move = self.legal_move(state, answer, game.read_move(SWAP_NAME if answer.lower() == SWAP_SIDES else answer))
        told.append(self._words_for(mover, move))
        return move, 0

    def _tell_stones(self, program: Program, state: Array, history: Sequence[int] | None, told: list[str]) -> bool:
        """Send the stones in place of the moves, if those are unknown or hold a swap. Returns whether that was done.

        Engines disagree on what a swap does to the board, and MoHex leaves the stone as it was. They agree on stones.
        """
        game, stones = self.game, self.game.dialects.gtp_stones
        if stones is None or not self._takes_stones:
            return False
        if history is None:
            turns = stones.stones(state)
        elif game.move_numbers.get(SWAP_NAME) in history:
            turns = stones.stones(positions_along(game, history[:2])[-1]) + self._turns(history)[2:]
        else:
            return False
        with suppress(_RefusalError):
            self._tell(program, turns, told)
            return True
        self._takes_stones = False  # It insists on turns, so it will also refuse to go on after the wrong kind of swap.
        return False

    def _turns(self, line: Sequence[int]) -> list[tuple[int, int]]:
        """The seat and the move of each turn that the engine is to be told of."""
        turns = zip(self.game.movers(positions_along(self.game, line)).tolist(), line, strict=False)
        return [(seat, move) for seat, move in turns if move != self.game.pass_move or self.settings.send_passes]

    def _words_for(self, seat: int, move: int) -> str:
        dialects = self.game.dialects
        return f"{dialects.gtp_colours[seat]} {dialects.gtp_move(self.game.move_names[move])}"

    def _tell(self, program: Program, turns: list[tuple[int, int]], told: list[str]) -> None:
        """Bring the engine's board up to date."""
        wanted = [self._words_for(seat, move) for seat, move in turns]
        if wanted[: len(told)] != told:
            self.begin_game(program)
            told.clear()
        for words in wanted[len(told) :]:
            _ask(program, f"play {words}")
            told.append(words)


def require_plain_moves(game: Game) -> None:
    for name in game.move_names:
        if name.split() != [name] or "#" in name or not name.isprintable() or name.lower() == "resign":
            raise InputError(f"GTP cannot carry the move {shorten(name)!r} of {game.label}: it must be a plain word.")


def _knows(program: Program, command: str) -> bool:
    return _ask(program, f"known_command {command}", must_succeed=False) == "true"


def _ask(program: Program, command: str, *, must_succeed: bool = True) -> str:
    """The engine's answer, on one line. Anything that it prints before the = or ? is skipped."""
    program.send(command)
    while not (first := program.read()).startswith(("=", "?")):
        pass
    lines = [first[1:]]
    while line := program.read():
        lines = [*lines, line][:_LINES_KEPT]
    answer = " ".join(lines).strip()
    if first[0] == "?" and must_succeed:
        raise _RefusalError(f"refused {command[:200]!r}, with {answer[:200]!r}")
    return answer if first[0] == "=" else ""
