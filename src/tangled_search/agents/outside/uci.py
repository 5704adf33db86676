"""Engines that speak the Universal Chess Interface with variants, such as Fairy-Stockfish."""

import re
import tempfile
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from pydantic import Field, field_validator

from tangled_search.agents.outside.engine import EngineAgent, EngineSettings, Line
from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError, shorten, unknown
from tangled_search.core.processes import Program, ProgramError
from tangled_search.games.openings import RESIGN
from tangled_search.games.referee import Referee

_DEFAULT_NODES = 10_000
_LIMITS = ("nodes", "depth", "seconds")
_MAX_OPTIONS, _LINES_KEPT = 1000, 100


class UciSettings(EngineSettings):
    why_no_budget = "an engine counts nodes, not leaves: give nodes in place of budget"

    nodes: int | None = Field(None, ge=1, le=10**12)
    """Nodes for each move. Default: 10,000, unless depth or seconds is given."""
    depth: int | None = Field(None, ge=1, le=1000)
    """Plies for each move."""
    options: dict[Line, Line] = Field(default_factory=dict)
    """The engine's own options, such as options.hash=64. An option or a value that it does not offer is refused."""

    @field_validator("options", mode="before")
    @classmethod
    def _as_text(cls, options: Any) -> Any:
        if not isinstance(options, dict):
            return options
        return {key: str(value).lower() if isinstance(value, int | float) else value for key, value in options.items()}

    def at_move_time(self, seconds: float) -> Self:
        return self if self.model_fields_set.intersection(_LIMITS) else super().at_move_time(seconds)

    def go(self, seconds: float | None) -> str:
        limits = {"nodes": self.nodes, "depth": self.depth, "movetime": seconds and max(round(1000 * seconds), 1)}
        given = " ".join(f"{key} {value}" for key, value in limits.items() if value)
        return f"go {given}" if given else f"go nodes {_DEFAULT_NODES}"


class _Option(NamedTuple):
    name: str
    kind: str  # What the engine says after `type`, such as "spin default 16 min 1 max 1024".

    def spelling(self, value: str, label: str) -> str:
        """`value` as the engine writes it. One that the option cannot take is refused."""
        if limits := re.match(r"spin .*\bmin (-?[0-9]+) max (-?[0-9]+)", self.kind):
            if re.fullmatch(r"-?[0-9]{1,18}(\.0*)?", value) and int(limits[1]) <= float(value) <= int(limits[2]):
                return value.partition(".")[0]
            allowed = f"a whole number from {limits[1]} to {limits[2]}"
        else:
            choices = {"check": ["true", "false"], "combo": self.kind.split(" var ")[1:]}.get(self.kind.split()[0])
            if choices is None:
                return value
            if found := [choice for choice in choices if choice.lower() == value.lower()]:
                return found[0]
            allowed = f"one of {', '.join(choices)[:300]}"
        raise InputError(f"The option {self.name} of {label} must be {allowed}, not {shorten(value)!r}.")


class UciAgent(EngineAgent[UciSettings]):
    """An engine that speaks UCI, such as Fairy-Stockfish."""

    name = "uci"
    settings_class = UciSettings

    def __init__(self, settings: UciSettings, judge: Referee, spec: str) -> None:
        super().__init__(settings, judge, spec)
        if (variant := self.game.dialects.uci) is None:
            raise InputError(f"UCI engines have no variant for {self.game.label}. They play breakthrough and clobber.")
        self._variant = variant

    def greet(self, program: Program) -> dict[str, Any]:
        """An engine ignores whatever it cannot set, so each value is checked against what it offers."""
        (name, offered), variant = _introduction(program), self._variant
        if not _offers(offered, variant.family):
            raise ProgramError(f"does not offer {variant.family} as a UCI_Variant")
        if variant.definition is not None:
            if "variantpath" not in offered:
                raise ProgramError(f"has no option VariantPath, which it needs to play {self.game.label}")
            with tempfile.TemporaryDirectory() as folder:
                (path := Path(folder, "variants.ini")).write_text(variant.definition)
                _set(program, "VariantPath", str(path))
            offered = _introduction(program)[1]
        if not _offers(offered, variant.name):
            raise ProgramError(
                f"does not offer the variant {variant.name}, which is {self.game.label}. For a board larger than 8x8, "
                "Fairy-Stockfish must be built with largeboards=yes"
            )
        _set(program, "UCI_Variant", variant.name)
        for key, value in self.settings.options.items():
            if (option := offered.get(key.lower())) is None:
                raise unknown("option", key, offered, f"of {self.label}")
            _set(program, option.name, option.spelling(value, self.label))
        self._require_our_board(program)
        return {"engine": name[:200]}

    def _require_our_board(self, program: Program) -> None:
        """An engine of Stockfish's family shows its position. Others ignore the command, as UCI asks."""
        program.send("position startpos")
        program.send("d")
        ours = self._variant.fen(self.game.start()).split()[0]
        for theirs in re.findall(r"^Fen: (\S+)", _wait_until_ready(program), re.MULTILINE):
            if theirs not in (ours, ours.swapcase()):  # It may lay out a chequered board the other way round.
                raise ProgramError(f"does not play the variant {self._variant.name}, but starts from {theirs[:200]}")

    def begin_game(self, program: Program) -> None:
        program.send("ucinewgame")
        _wait_until_ready(program)

    def think(self, program: Program, state: Array, history: Sequence[int] | None, told: list[str]) -> tuple[int, int]:
        """No position of these games repeats, so the engine needs no history."""
        program.send(f"position fen {self._variant.fen(state)}")
        program.send(self.settings.go(self.move_seconds))
        nodes = 0
        while not (line := program.read()).startswith("bestmove"):
            if counted := re.match(r"info (?!string).*?\bnodes ([0-9]{1,15})\b", line):
                nodes = int(counted[1])
        answer = [*line.split(), ""][1]
        if answer.lower() == "resign":
            return RESIGN, nodes
        return self.legal_move(state, answer, self.game.read_move(self._variant.own_move(answer))), nodes


def _introduction(program: Program) -> tuple[str, dict[str, _Option]]:
    """The engine's name, and its options by their names in lower case."""
    program.send("uci")
    name, offered = "", dict[str, _Option]()
    while (line := program.read()) != "uciok":
        name = line.removeprefix("id name ") if line.startswith("id name ") else name
        if (option := re.fullmatch(r"option name (.+?) type (.+)", line)) and len(offered) < _MAX_OPTIONS:
            offered[option[1].lower()] = _Option(option[1], option[2])
    return name, offered


def _offers(offered: dict[str, _Option], variant: str) -> bool:
    return "uci_variant" in offered and variant in offered["uci_variant"].kind.split()


def _set(program: Program, name: str, value: str) -> None:
    program.send(f"setoption name {name} value {value}")
    _wait_until_ready(program)


def _wait_until_ready(program: Program) -> str:
    """Returns the last lines that the engine printed meanwhile."""
    program.send("isready")
    return "\n".join(deque(iter(program.read, "readyok"), _LINES_KEPT))
