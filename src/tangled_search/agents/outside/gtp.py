"""Engines that speak the Go Text Protocol, such as MoHex and GRhino."""

from collections.abc import Sequence
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from tangled_search.agents.outside.engine import EngineAgent, EngineSettings, Line
from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError, shorten
from tangled_search.core.processes import Program, ProgramError
from tangled_search.games.base import Game
from tangled_search.games.lines import line_to, positions_along
from tangled_search.games.openings import RESIGN
from tangled_search.games.referee import Referee

_LINES_KEPT = 10


class GtpSettings(EngineSettings):
    setup: list[Line] = Field(default_factory=list)
    """Commands to send once, as a list or separated by semicolons, such as param_mohex max_games 1000."""
    send_passes: bool = False
    """Send forced passes to the engine too. GRhino refuses them, and passes by itself."""

    @field_validator("setup", mode="before")
    @classmethod
    def _split_setup(cls, setup: Any) -> Any:
        return list(filter(None, map(str.strip, setup.split(";")))) if isinstance(setup, str) else setup

    @model_validator(mode="after")
    def _limits_are_its_own(self) -> Self:
        if "budget" in self.model_fields_set or (self.seconds or 0) % 1:
            raise ValueError("GTP has no budget, and only whole seconds. Limit the engine in command or setup")
        return self

    def at_move_time(self, seconds: float) -> Self:
        return self


class GtpAgent(EngineAgent[GtpSettings]):
    """An engine that speaks GTP, such as MoHex or GRhino."""

    name = "gtp"
    settings_class = GtpSettings

    def __init__(self, settings: GtpSettings, judge: Referee, spec: str) -> None:
        super().__init__(settings, judge, spec)
        require_plain_moves(self.game)
        if (settings.seconds or 0) % (parts := self.game.turn_parts):
            raise InputError(
                f"GTP has only whole seconds, and a turn of {self.game.label} is {parts} moves. "
                f"Give a multiple of {parts} seconds."
            )

    def greet(self, program: Program) -> str:
        name = " ".join(_ask(program, command, must_succeed=False) for command in ("name", "version"))
        if (size := self.game.dialects.gtp_size) is not None:
            _ask(program, f"boardsize {size}")
        if self.move_seconds is not None:
            _ask(program, f"time_settings 0 {self.move_seconds:.0f} 1")
        for command in self.settings.setup:
            if command.partition("#")[0].strip():  # A comment alone gets no answer.
                _ask(program, command)
        return name.strip()[:200]

    def begin_game(self, program: Program) -> None:
        _ask(program, "clear_board")

    def think(self, program: Program, state: Array, history: Sequence[int] | None, told: list[int]) -> tuple[int, int]:
        game = self.game
        if game.pass_move is not None and game.legal(state[None])[0, game.pass_move]:
            return game.pass_move, 0
        set_up = game.dialects.gtp_set_up(state) if history is None else None
        if set_up is not None and _ask(program, f"known_command {set_up.split()[0]}", must_succeed=False) == "true":
            _ask(program, set_up)
        else:
            self._tell(program, line_to(game, state) if history is None else history, told)
        answer = _ask(program, f"genmove {game.dialects.gtp_colours[game.movers(state[None])[0]]}")
        if answer.lower() == "resign":
            return RESIGN, 0
        told.append(move := self.legal_move(state, answer, game.read_move(answer)))
        return move, 0

    def _tell(self, program: Program, history: Sequence[int], told: list[int]) -> None:
        """Bring the engine's board up to date."""
        game = self.game
        if list(history[: len(told)]) != told:
            self.begin_game(program)
            told.clear()
        movers = game.movers(positions_along(game, history))
        for move, mover in zip(history[len(told) :], movers[len(told) :], strict=False):
            if move != game.pass_move or self.settings.send_passes:
                _ask(
                    program, f"play {game.dialects.gtp_colours[mover]} {game.dialects.gtp_move(game.move_names[move])}"
                )
            told.append(move)


def require_plain_moves(game: Game) -> None:
    for name in game.move_names:
        if name.split() != [name] or "#" in name or not name.isprintable() or name.lower() == "resign":
            raise InputError(f"GTP cannot carry the move {shorten(name)!r} of {game.label}: it must be a plain word.")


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
        raise ProgramError(f"refused {command[:200]!r}, with {answer[:200]!r}")
    return answer if first[0] == "=" else ""
