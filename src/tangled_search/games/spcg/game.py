"""Simple probabilistic combinatorial games, as a `Game`."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
from pydantic import Field, model_validator

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError
from tangled_search.core.seeds import MAX_SEED, fingerprint
from tangled_search.core.specs import Settings
from tangled_search.core.storage.files import user_path
from tangled_search.games.base import Game
from tangled_search.games.pcg.halves import tabulate_halves
from tangled_search.games.pcg.instance import MAX_SUBGAMES, WINNING_RULE, Distribution, Instance, random_instance
from tangled_search.games.pcg.instance_file import read_instance
from tangled_search.games.pcg.points import Points, moment_terms
from tangled_search.games.spcg.rules import COUNT_SHIFT, RIGHT_SHIFT, SpcgRules

Pairs: TypeAlias = tuple[tuple[Distribution, ...], ...]  # What each subgame pays if Left takes it, and if Right does.


class SpcgSettings(Settings):
    n: int = Field(14, ge=1, le=MAX_SUBGAMES)
    """The number of subgames in a random instance, from 1 to 22."""
    seed: int = Field(0, ge=0, le=MAX_SEED)
    """The seed from which the random instance is drawn."""
    path: Path | None = None
    """A JSON file of subgames, instead of a random instance."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.path is not None and self.model_fields_set & {"n", "seed"}:
            raise ValueError("path gives the whole instance, so n and seed cannot apply")
        return self


class Spcg(Game):
    """Zhao and Müller's sums of chance subgames, played for the probability of winning."""

    settings_class = SpcgSettings
    seats = ("left", "right")
    results_are_probabilities = True
    solver = "tangled_search.solving.pcg_solution:PcgSolution"
    rules: SpcgRules

    def __init__(self, settings: SpcgSettings, label: str, instance: Pairs | None = None) -> None:
        """If `instance` is given, it was stored with a run, and the settings are ignored."""
        if instance is None and settings.path is not None:
            instance = _as_pairs(read_instance(user_path(settings.path)), str(settings.path))
        self.instance = instance or _as_pairs(random_instance(settings.n, settings.seed), label)
        count = len(self.instance)
        self.label = label
        self._seed = settings.seed if instance is None else None
        self.definition = {"name": "spcg", "subgames": self.instance}
        self.action_count = self.max_branching = self.max_length = count
        self.max_positions = 3**count
        self.feature_count = 3 * count + 1
        self.opening_plies = count // 3
        points = Points.of([option for pair in self.instance for option in pair])
        # Roughly the standard deviation of the sum if a coin toss gave each subgame to a side.
        self.score_scale = math.sqrt(moment_terms(points, 2).sum() / 2) or 1.0
        halves = tabulate_halves(points, [(2 * i, 2 * i + 1) for i in range(count)], count // 2, label)
        self.rules = SpcgRules(count, 0, points, moment_terms(points, 1).sum(axis=1).reshape(count, 2), *halves)

    @classmethod
    def from_definition(cls, definition: Mapping[str, Any], label: str) -> "Spcg":
        subgames = (tuple(Distribution(*map(tuple, option)) for option in pair) for pair in definition["subgames"])
        return cls(SpcgSettings(), label, tuple(subgames))

    @property
    def identity(self) -> dict[str, Any]:
        return {"name": "spcg", "n": self.max_length, "subgames": fingerprint(self.instance)}

    def instance_number(self, number: int) -> Game:
        if self._seed is None:
            return super().instance_number(number)
        settings = SpcgSettings(n=self.max_length, seed=(self._seed + number) % (MAX_SEED + 1))
        return Spcg(settings, f"spcg:n={settings.n},seed={settings.seed}")

    def ending_counts(self) -> Array:
        return np.array([float(math.comb(left, left // 2)) for left in range(self.max_length, -1, -1)])

    def sampling_rules(self, samples: int) -> SpcgRules:
        return self.rules._replace(samples=samples)

    def start(self) -> Array:
        return np.zeros(1, np.uint64)

    def format_state(self, state: Array) -> str:
        word = int(state[0])
        return "".join(".LR"[(word >> i & 1) + 2 * (word >> (RIGHT_SHIFT + i) & 1)] for i in range(self.max_length))

    def parse_state(self, text: str) -> Array:
        symbols = "".join(text.replace(",", " ").split()).upper()
        if unknown := [symbol for symbol in symbols if symbol not in "LR.-"]:
            raise InputError(f"{unknown[0]!r} has no meaning in an SPCG state. Write L, R, or . for an open subgame.")
        if len(symbols) != self.max_length:
            raise InputError(f"{text!r} has {len(symbols)} symbols, and {self.label} has {self.max_length} subgames.")
        lefts, rights = symbols.count("L"), symbols.count("R")
        if lefts - rights not in (0, 1):
            raise InputError(f"In {text!r}, Left holds {lefts} and Right {rights}, but they take turns from Left.")
        held = sum(1 << (i + RIGHT_SHIFT * (symbol == "R")) for i, symbol in enumerate(symbols) if symbol in "LR")
        return np.array([held | (lefts + rights) << COUNT_SHIFT], np.uint64)

    def format_move(self, move: int) -> str:
        return str(move + 1)

    def how_to_play(self) -> list[str]:
        return [
            "Left and right take turns to take one open subgame, by its number. Each subgame pays left a random number "
            "of points, and who took it decides which lottery is drawn.",
            WINNING_RULE,
        ]

    def picture(self, state: Array) -> str:
        rows = [("", "held by", "if left takes it", "if right takes it")]
        for move, (symbol, (left, right)) in enumerate(zip(self.format_state(state), self.instance, strict=True)):
            paid = ("" if symbol == "R" else left.describe(), "" if symbol == "L" else right.describe())
            rows.append((self.format_move(move), {"L": "left", "R": "right", ".": "-"}[symbol], *paid))
        width = max(len(row[2]) for row in rows)
        return "\n".join(f"{row[0]:>2}  {row[1]:<7}  {row[2]:<{width}}  {row[3]}".rstrip() for row in rows)


def _as_pairs(instance: Instance, source: str) -> Pairs:
    pairs = []
    for number, subgame in enumerate(instance, 1):
        match subgame:
            case ((Distribution() as left,), (Distribution() as right,)):
                pairs.append((left, right))
            case _:
                raise InputError(
                    f"{source}, subgame {number} is not one distribution for each side, as spcg needs. "
                    "Use the game pcg, which takes any subgame."
                )
    return tuple(pairs)
