"""Probabilistic combinatorial games with nested subgames, as a `Game`."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from tangled_search.core.arrays import Array
from tangled_search.core.errors import InputError, shorten
from tangled_search.core.seeds import MAX_SEED, fingerprint
from tangled_search.core.specs import Settings
from tangled_search.core.storage.files import user_path
from tangled_search.games.base import Game, SparseInputs
from tangled_search.games.pcg.halves import tabulate_halves
from tangled_search.games.pcg.instance import (
    MAX_DEPTH,
    MAX_NODES,
    MAX_SUBGAMES,
    WINNING_RULE,
    Choice,
    Distribution,
    Instance,
    Subgame,
    random_instance,
)
from tangled_search.games.pcg.instance_file import read_instance
from tangled_search.games.pcg.nodes import Node, count_endings, number_nodes
from tangled_search.games.pcg.points import Points, moment_terms
from tangled_search.games.pcg.rules import PcgRules, node_bits

_NOTHING = Distribution((0,), (1.0,))
_UNTOUCHED = "."


class PcgSettings(Settings):
    n: int = Field(6, ge=1, le=MAX_SUBGAMES)
    """The number of subgames in a random instance, from 1 to 22. At the default depth and options, at most 8."""
    depth: int = Field(2, ge=1, le=MAX_DEPTH)
    """The number of moves in each random subgame. With depth=1 and options=1, the instance is spcg's."""
    options: int = Field(2, ge=1, le=MAX_NODES)
    """The number of options that each side has at every step of a random subgame."""
    seed: int = Field(0, ge=0, le=MAX_SEED)
    """The seed from which the random instance is drawn."""
    path: Path | None = None
    """A JSON file of subgames, instead of a random instance."""

    @model_validator(mode="after")
    def _one_source_that_fits(self) -> Self:
        if self.path is not None and self.model_fields_set & {"n", "depth", "options", "seed"}:
            raise ValueError("path gives the whole instance, so n, depth, options and seed cannot apply")
        if (nodes := self.n * sum((2 * self.options) ** level for level in range(self.depth + 1))) > MAX_NODES:
            raise ValueError(
                f"n={self.n}, depth={self.depth} and options={self.options} make {nodes:,} subgames and options in "
                f"all, and a game may have {MAX_NODES:,}"
            )
        return self


class Pcg(Game):
    """Zhao and Müller's sums of nested chance subgames, played for the probability of winning."""

    settings_class = PcgSettings
    seats = ("left", "right")
    results_are_probabilities = True
    solver = "tangled_search.solving.pcg_solution:PcgSolution"
    rules: PcgRules

    def __init__(self, settings: PcgSettings, label: str, instance: Instance | None = None) -> None:
        """If `instance` is given, it was stored with a run, and the settings are ignored."""
        if instance is None and settings.path is not None:
            instance = read_instance(user_path(settings.path))
        self.instance = instance or random_instance(settings.n, settings.seed, settings.depth, settings.options)
        self.label = label
        self._random_settings = settings if instance is None else None
        self.definition = {"name": "pcg", "subgames": self.instance}
        self._nodes = nodes = number_nodes(self.instance)
        self._numbers = {(node.subgame, node.path): number for number, node in enumerate(nodes)}
        trees = [[node for node in nodes if node.subgame == subgame] for subgame in range(len(self.instance))]
        endings = [[self._numbers[node.subgame, node.path] for node in tree if node.payoff] for tree in trees]
        self.rules = _rules(nodes, endings, label)
        self.action_count = len(nodes) - len(trees)
        self.max_branching = sum(max(len(options) for node in tree for options in node.options) for tree in trees)
        self.max_length = sum(max(node.depth for node in tree) for tree in trees)
        self.max_positions = math.prod(map(len, trees))
        self.feature_count = len(nodes) + 1
        self.opening_plies = sum(min(nodes[end].depth for end in ends) for ends in endings) // 3
        squares = moment_terms(self.rules.points, 2).sum(axis=1)
        # Roughly the standard deviation of the sum if each subgame ended in a uniformly random way.
        self.score_scale = math.sqrt(sum(squares[ends].mean() for ends in endings)) or 1.0
        self._ending_counts = count_endings(nodes)

    @classmethod
    def from_definition(cls, definition: Mapping[str, Any], label: str) -> "Pcg":
        return cls(PcgSettings(), label, tuple(map(_restored, definition["subgames"])))

    @property
    def identity(self) -> dict[str, Any]:
        return {"name": "pcg", "n": len(self.instance), "subgames": fingerprint(self.instance)}

    def instance_number(self, number: int) -> Game:
        if (drawn := self._random_settings) is None:
            return super().instance_number(number)
        seed = (drawn.seed + number) % (MAX_SEED + 1)
        label = f"pcg:n={drawn.n},depth={drawn.depth},options={drawn.options},seed={seed}"
        return Pcg(drawn.model_copy(update={"seed": seed}), label)

    def ending_counts(self) -> Array:
        return self._ending_counts.copy()

    def sampling_rules(self, samples: int) -> PcgRules:
        return self.rules._replace(samples=samples)

    def sparse_inputs(self) -> dict[str, SparseInputs]:
        """One input for each node, which is set where a subgame now stands. These are the state's own bits."""
        return {"nodes": SparseInputs.unshared(len(self.rules.in_play), self.action_count)}

    def start(self) -> Array:
        return self._state(range(len(self.instance)))

    def format_state(self, state: Array) -> str:
        return "+".join(node.path or _UNTOUCHED for node in self._current_nodes(state))

    def parse_state(self, text: str) -> Array:
        paths, shown = "".join(text.split()).upper().split("+"), repr(shorten(text))
        if len(paths) != len(self.instance):
            raise InputError(
                f"{self.label} has {len(self.instance)} subgames, and {shown} gives {len(paths)}. "
                f"Join them with +, as in {self.format_state(self.start())}"
            )
        numbers = []
        for subgame, path in enumerate(paths):
            if not path or (number := self._numbers.get((subgame, "" if path == _UNTOUCHED else path))) is None:
                raise InputError(
                    f"In {shown}, subgame {subgame + 1} has no position {shorten(path)!r}. "
                    f"Write the options taken in it, as in L2R1, or {_UNTOUCHED} if there are none."
                )
            numbers.append(number)
        taken = Counter("".join(paths))
        if taken["L"] - taken["R"] not in (0, 1):
            raise InputError(
                f"In {shown}, Left has made {taken['L']} moves and Right {taken['R']}, but they take turns from Left."
            )
        return self._state(numbers)

    def format_move(self, move: int) -> str:
        return self._nodes[len(self.instance) + move].name

    def how_to_play(self) -> list[str]:
        return [
            "Left and right take turns to replace one subgame by one of their own options in it, marked L or R. The "
            "game ends when every subgame has become a lottery, which pays left a random number of points.",
            WINNING_RULE,
        ]

    def picture(self, state: Array) -> str:
        """What is left of each subgame, as an outline in which every option has the name of its move."""
        return "\n".join(line for node in self._current_nodes(state) for line in self._outline(node, ""))

    def _outline(self, node: Node, indent: str) -> list[str]:
        lines = [f"{indent}{node.name}  {node.payoff.describe() if node.payoff else ''}".rstrip()]
        for option in (*node.options[0], *node.options[1]):
            lines += self._outline(self._nodes[option], indent + "  ")
        return lines

    def _state(self, numbers: Sequence[int]) -> Array:
        played = sum(self._nodes[number].depth for number in numbers)
        return np.append(node_bits(numbers, len(self._nodes)), np.uint64(played))

    def _current_nodes(self, state: Array) -> list[Node]:
        """The node at which each subgame stands."""
        bits = np.unpackbits(state[:-1].astype("<u8").view(np.uint8), bitorder="little")
        return sorted((self._nodes[number] for number in np.flatnonzero(bits)), key=lambda node: node.subgame)


def _rules(nodes: list[Node], endings: list[list[int]], label: str) -> PcgRules:
    """`endings` has for each subgame the nodes that are distributions."""
    # The factor by which each subgame enlarges its half's table, if every distribution has two points.
    sizes = [2 * len(ends) for ends in endings]
    split = min(range(len(sizes)), key=lambda split: max(math.prod(sizes[:split]), math.prod(sizes[split:])))
    points = Points.of([node.payoff or _NOTHING for node in nodes])
    halves = tabulate_halves(points, endings, split, label)
    row_steps = np.zeros((len(nodes), 2), np.int64)
    for half, subgames in enumerate((endings[:split], endings[split:])):
        step = 1
        for ends in subgames:
            row_steps[ends, half] = step * np.arange(len(ends))
            step *= len(ends)
    return PcgRules(
        len(endings),
        0,
        np.array([node.parent for node in nodes], np.int64),
        np.array([[(options.start, options.stop) for options in node.options] for node in nodes], np.int64),
        node_bits((number for number, node in enumerate(nodes) if node.payoff is None), len(nodes)),
        points,
        moment_terms(points, 1).sum(axis=1),
        row_steps,
        *halves,
    )


def _restored(stored: Sequence[Sequence[Any]]) -> Subgame:
    """A subgame from its stored JSON: two lists, which hold numbers for a distribution and subgames for a choice."""
    first, second = stored
    if isinstance(first[0], int):
        return Distribution(tuple(first), tuple(second))
    return Choice(tuple(map(_restored, first)), tuple(map(_restored, second)))
