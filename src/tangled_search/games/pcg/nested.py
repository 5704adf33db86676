"""PCGs with nested subgames, whose trees are numbered as one list of nodes.

A state has one bit for each node, which is set where a subgame now stands, and a last word that counts the moves. Move
i goes to node `subgames` + i, since no move leads to a top node.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.bits import hash_words, trailing_zeros
from tangled_search.core.compiled.kernels import inline
from tangled_search.core.errors import InputError, shorten
from tangled_search.games.base import SparseInputs
from tangled_search.games.pcg.base import WINNING_RULE, SumGame, SumSettings
from tangled_search.games.pcg.instance import (
    MAX_DEPTH,
    MAX_NODES,
    MAX_SUBGAMES,
    Choice,
    Distribution,
    Instance,
    Subgame,
)
from tangled_search.games.pcg.sums import (
    COUNTER_STEP,
    Half,
    Points,
    draw_value,
    exact_result,
    moment_terms,
    tabulate_halves,
)

_NOTHING = Distribution((0,), (1.0,))
_UNTOUCHED = "."


@dataclass
class Node:
    subgame: int
    path: str  # The options that lead to this node from the top of its subgame, as in L2R1.
    parent: int  # A top node is its own parent.
    depth: int
    payoff: Distribution | None = None  # Set only at a node where the subgame has ended.
    options: list[range] = field(default_factory=list)  # The nodes that Left and Right can move to.

    @property
    def name(self) -> str:
        return f"{self.subgame + 1}{self.path}"


def number_nodes(instance: Instance) -> list[Node]:
    """Breadth first, so the top nodes come first and each side's options are neighbours."""
    nodes, contents = [Node(subgame, "", subgame, 0) for subgame in range(len(instance))], list(instance)
    for number, node in enumerate(nodes):  # The list grows on the way.
        content = contents[number]
        if isinstance(content, Choice):
            for side, options in zip("LR", content, strict=True):
                node.options.append(range(len(nodes), len(nodes) + len(options)))
                paths = [f"{node.path}{side}{place + 1}" for place in range(len(options))]
                nodes += [Node(node.subgame, path, number, node.depth + 1) for path in paths]
                contents += options
        else:
            node.payoff, node.options = content, [range(0), range(0)]
    return nodes


def count_endings(nodes: list[Node]) -> Array:
    """float64 [longest game + 1]: by moves played, a bound on how many finished positions a position can lead to.

    Endings are counted by Left's lead, the number of moves that Left makes on the way less Right's. Leads add up over
    subgames, and turns alternate, so only two totals can occur.
    """
    reach = max(node.depth for node in nodes)
    by_lead = np.zeros((len(nodes), 2 * reach + 1))  # The endings under each node. A lead of 0 is in the middle.
    for number, node in reversed(list(enumerate(nodes))):
        left, right = (by_lead[options.start : options.stop].sum(axis=0) for options in node.options)
        by_lead[number] = np.roll(left, 1) + np.roll(right, -1)
        by_lead[number, reach] += node.payoff is not None
    subgames, depths = np.array([(node.subgame, node.depth) for node in nodes]).T
    most = np.ones((1, 1))  # [moves played, lead], in the subgames so far.
    for subgame in np.unique(subgames):
        deepest = depths[subgames == subgame].max()
        joined = np.zeros((len(most) + deepest, most.shape[1] + 2 * reach))
        for depth in range(deepest + 1):
            own = by_lead[(subgames == subgame) & (depths == depth)].max(axis=0)
            for played, row in enumerate(most, depth):
                joined[played] = np.maximum(joined[played], np.convolve(row, own))
        most = joined
    plies, level = np.arange(len(most)), most.shape[1] // 2
    return np.maximum(most[:, level] + most[plies, level + 1 - 2 * (plies % 2)], 1)


class PcgRules(NamedTuple):
    subgames: int
    samples: int  # Outcomes drawn to estimate a result, or 0 to compute it exactly.
    parents: Array  # int64 [nodes]
    options: Array  # int64 [nodes, side, 2]: the first node that the side can move to, and one past the last.
    in_play: Array  # uint64 [words - 1]: the bits of the nodes that have options.
    points: Points  # One row for each node. A node that has options pays 0.
    means: Array  # float64 [nodes], in points.
    row_steps: Array  # int64 [nodes, half]: what a subgame that ends at this node adds to the row index in each half.
    first_half: Half
    second_half: Half

    def legal_moves(self, state: Array, moves: Array) -> int:
        side, count, node = _moves_played(state) & 1, 0, -1
        for _ in range(self.subgames):
            node = _next_node(state, node)
            for option in range(self.options[node, side, 0], self.options[node, side, 1]):
                moves[count] = option - self.subgames
                count += 1
        return count

    def play(self, state: Array, move: int) -> None:
        _flip(state, self.parents[self.subgames + move])
        _flip(state, self.subgames + move)
        state[len(state) - 1] += np.uint64(1)

    def mover(self, state: Array) -> int:
        return _moves_played(state) & 1

    def moves_played(self, state: Array) -> int:
        return _moves_played(state)

    def is_over(self, state: Array) -> bool:
        in_play = np.uint64(0)
        for word in range(len(self.in_play)):
            in_play |= state[word] & self.in_play[word]
        return not in_play

    def outcome(self, state: Array) -> tuple[float, float]:
        score, first_row, second_row, node = 0.0, 0, 0, -1
        for _ in range(self.subgames):
            node = _next_node(state, node)
            score += self.means[node]
            first_row += self.row_steps[node, 0]
            second_row += self.row_steps[node, 1]
        if self.samples:
            return _sampled_result(self.points, state, self.subgames, self.samples), score
        return exact_result(self.first_half, first_row, self.second_half, second_row), score

    def encode(self, state: Array, features: Array) -> None:
        """One feature for each node, then whether Right is to move."""
        node = -1
        for _ in range(self.subgames):
            node = _next_node(state, node)
            features[node] = 1.0
        features[len(self.parents)] = _moves_played(state) & 1


def node_bits(chosen: Iterable[int], nodes: int) -> Array:
    """uint64 [words]: a bit set with room for `nodes` bits, in which the bits of `chosen` are set."""
    bits = sum(1 << node for node in chosen)
    return np.array([bits >> start & (2**64 - 1) for start in range(0, nodes, 64)], np.uint64)


@inline
def _moves_played(state: Array) -> int:
    return int(np.int64(state[len(state) - 1]))


@inline
def _flip(state: Array, node: int) -> None:
    state[node >> 6] ^= np.uint64(1) << np.uint64(node & 63)


@inline
def _next_node(state: Array, after: int) -> int:
    """The next node at which a subgame stands. There must be one."""
    word = (after + 1) >> 6
    bits = state[word] & (~np.uint64(0) << np.uint64((after + 1) & 63))
    while not bits:
        word += 1
        bits = state[word]
    return int(64 * word + trailing_zeros(bits))


@inline
def _sampled_result(points: Points, state: Array, subgames: int, samples: int) -> float:
    """Estimate the result from samples. They are seeded from the position, so the estimate is always the same."""
    counter = hash_words(state, np.uint64(0))
    lead = 0
    for _ in range(samples):
        total, node = 0, -1
        for _ in range(subgames):
            node = _next_node(state, node)
            counter += COUNTER_STEP
            total += draw_value(points, node, counter)
        lead += int(total > 0) - int(total < 0)
    return lead / samples


class PcgSettings(SumSettings):
    n: int = Field(6, ge=1, le=MAX_SUBGAMES)
    """The number of subgames in a random instance, from 1 to 22. At the default depth and options, at most 8."""
    depth: int = Field(2, ge=1, le=MAX_DEPTH)
    """The number of moves in each random subgame. With depth=1 and options=1, the instance is spcg's."""
    options: int = Field(2, ge=1, le=MAX_NODES)
    """The number of options that each side has at every step of a random subgame."""

    random_keys = ("n", "depth", "options", "seed")

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if (nodes := self.n * sum((2 * self.options) ** level for level in range(self.depth + 1))) > MAX_NODES:
            raise ValueError(
                f"n={self.n}, depth={self.depth} and options={self.options} make {nodes:,} subgames and options in "
                f"all, and a game may have {MAX_NODES:,}"
            )
        return self


class Pcg(SumGame):
    """Zhao and Müller's sums of nested chance subgames, played for the probability of winning."""

    name = "pcg"
    settings_class = PcgSettings
    rules: PcgRules

    def __init__(self, source: PcgSettings | Instance, label: str) -> None:
        super().__init__(source, label, source.instance() if isinstance(source, PcgSettings) else source)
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
        return cls(tuple(map(_restored, definition["subgames"])), label)

    def ending_counts(self) -> Array:
        return self._ending_counts.copy()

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
