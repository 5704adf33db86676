"""Engines that speak the Universal Chess Interface with variants, such as Fairy-Stockfish."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from tangled_search.agents.outside.engine import EngineAgent, EngineSettings, Line
from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError, unknown
from tangled_search.core.processes import Program, ProgramError
from tangled_search.games.openings import RESIGN
from tangled_search.games.referee import Referee

_DEFAULT_NODES = 10_000
_LIMITS = ("nodes", "depth", "seconds")
_MAX_OPTIONS = 1000


class UciSettings(EngineSettings):
    nodes: int | None = Field(None, ge=1, le=10**12)
    """Nodes for each move. Default: 10,000, unless depth or seconds is given."""
    depth: int | None = Field(None, ge=1, le=1000)
    """Plies for each move."""
    options: dict[Line, Line] = Field(default_factory=dict)
    """The engine's own options, such as options.hash=64. An option that it does not offer is refused."""

    @field_validator("options", mode="before")
    @classmethod
    def _as_text(cls, options: Any) -> Any:
        if not isinstance(options, dict):
            return options
        return {key: str(value).lower() if isinstance(value, int | float) else value for key, value in options.items()}

    @model_validator(mode="after")
    def _no_budget(self) -> Self:
        if "budget" in self.model_fields_set:
            raise ValueError("an engine counts nodes, not leaves: give nodes in place of budget")
        return self

    def at_move_time(self, seconds: float) -> Self:
        return self if self.model_fields_set.intersection(_LIMITS) else super().at_move_time(seconds)

    @property
    def go(self) -> str:
        limits = {
            "nodes": self.nodes,
            "depth": self.depth,
            "movetime": self.seconds and max(round(1000 * self.seconds), 1),
        }
        return "go " + (
            " ".join(f"{key} {value}" for key, value in limits.items() if value) or f"nodes {_DEFAULT_NODES}"
        )


class UciAgent(EngineAgent[UciSettings]):
    """An engine that speaks UCI, such as Fairy-Stockfish."""

    name = "uci"
    settings_class = UciSettings

    def __init__(self, settings: UciSettings, judge: Referee, spec: str) -> None:
        super().__init__(settings, judge, spec)
        if (variant := self.game.dialects.uci) is None:
            raise InputError(f"UCI engines have no variant for {self.game.label}. They play breakthrough and clobber.")
        self._variant = variant

    def greet(self, program: Program) -> str:
        program.send("uci")
        name = ""
        offered: dict[str, tuple[str, list[str]]] = {}  # Each option's own spelling, and the words of its type.
        while (line := program.read()) != "uciok":
            name = line.removeprefix("id name ") if line.startswith("id name ") else name
            if (option := re.fullmatch(r"option name (.+?) type (.*)", line)) and len(offered) < _MAX_OPTIONS:
                offered[option[1].lower()] = option[1], option[2].split()
        variant = self._variant
        if "uci_variant" not in offered or variant.family not in offered["uci_variant"][1]:
            raise ProgramError(f"does not offer {variant.family} as a UCI_Variant")
        if variant.definition is not None:
            if "variantpath" not in offered:
                raise ProgramError(f"has no option VariantPath, which it needs to play {self.game.label}")
            with tempfile.TemporaryDirectory() as folder:
                (path := Path(folder, "variants.ini")).write_text(variant.definition)
                _set(program, "VariantPath", str(path))
        _set(program, "UCI_Variant", variant.name)
        for key, value in self.settings.options.items():
            if key.lower() not in offered:  # The engine would ignore it.
                raise unknown("option", key, offered, f"of {self.label}")
            _set(program, offered[key.lower()][0], value)
        return name[:200]

    def begin_game(self, program: Program) -> None:
        program.send("ucinewgame")
        _wait_until_ready(program)

    def think(self, program: Program, state: Array, history: Sequence[int] | None, told: list[int]) -> tuple[int, int]:
        """No position of these games repeats, so the engine needs no history."""
        program.send(f"position fen {self._variant.fen(state)}")
        program.send(self.settings.go)
        nodes = 0
        while not (line := program.read()).startswith("bestmove"):
            if counted := re.match(r"info (?!string).*?\bnodes ([0-9]{1,15})\b", line):
                nodes = int(counted[1])
        answer = [*line.split(), ""][1]
        if answer.lower() == "resign":
            return RESIGN, nodes
        return self.legal_move(state, answer, self.game.read_move(self._variant.own_move(answer))), nodes


def _set(program: Program, name: str, value: str) -> None:
    program.send(f"setoption name {name} value {value}")
    _wait_until_ready(program)


def _wait_until_ready(program: Program) -> None:
    program.send("isready")
    while program.read() != "readyok":
        pass
