"""Simple PCGs, in which each side's only option in a subgame is a distribution. They have faster rules.

A state is one word. Bit i is set if Left holds subgame i, bit `RIGHT_SHIFT` + i if Right does, and the bits from
`COUNT_SHIFT` up count the moves. Move i takes subgame i.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.core.compiled.bits import mix, random_below, trailing_zeros
from tangled_search.core.compiled.kernels import inline
from tangled_search.core.errors import InputError
from tangled_search.games.pcg.base import WINNING_RULE, SumGame, SumSettings
from tangled_search.games.pcg.instance import Distribution
from tangled_search.games.pcg.sums import (
    COUNTER_STEP,
    Half,
    Points,
    draw_value,
    exact_result,
    moment_terms,
    tabulate_halves,
)

RIGHT_SHIFT = 24
COUNT_SHIFT = 48

Pairs: TypeAlias = tuple[tuple[Distribution, ...], ...]  # What each subgame pays if Left takes it, and if Right does.


class SpcgRules(NamedTuple):
    subgames: int
    samples: int  # Outcomes drawn to estimate a result, or 0 to compute it exactly.
    points: Points  # Row 2i is what subgame i pays if Left takes it, and row 2i + 1 if Right does.
    means: Array  # float64 [subgames, side], in points.
    first_half: Half  # The distributions of the sum of the first `subgames // 2` subgames.
    second_half: Half  # The same for the other subgames, with the sum negated.

    def legal_moves(self, state: Array, moves: Array) -> int:
        count = 0
        remaining = _open_subgames(state, self.subgames)
        while remaining:
            moves[count] = trailing_zeros(np.uint64(remaining))
            count += 1
            remaining &= remaining - 1
        return count

    def play(self, state: Array, move: int) -> None:
        state[0] += np.uint64((1 << COUNT_SHIFT) + (1 << (move + RIGHT_SHIFT * self.mover(state))))

    def mover(self, state: Array) -> int:
        return (_word(state) >> COUNT_SHIFT) & 1

    def moves_played(self, state: Array) -> int:
        return _word(state) >> COUNT_SHIFT

    def is_over(self, state: Array) -> bool:
        return _word(state) >> COUNT_SHIFT == self.subgames

    def outcome(self, state: Array) -> tuple[float, float]:
        rights = (_word(state) >> RIGHT_SHIFT) & ((1 << self.subgames) - 1)
        score = 0.0
        for subgame in range(self.subgames):
            score += self.means[subgame, (rights >> subgame) & 1]
        if self.samples:
            return _sampled_result(self.points, rights, self.samples), score
        split = self.subgames // 2
        return exact_result(self.first_half, rights & ((1 << split) - 1), self.second_half, rights >> split), score

    def encode(self, state: Array, features: Array) -> None:
        """Three one-hot features for each subgame (open, Left's, Right's), then whether Right is to move."""
        word = _word(state)
        for subgame in range(self.subgames):
            features[3 * subgame + ((word >> subgame) & 1) + 2 * ((word >> (RIGHT_SHIFT + subgame)) & 1)] = 1.0
        features[3 * self.subgames] = (word >> COUNT_SHIFT) & 1

    def playout(self, state: Array, rng: Array, moves: Array) -> None:
        """Shuffle all the subgames, taken or not, so that one random stream ends similar positions similarly."""
        remaining = _open_subgames(state, self.subgames)
        for subgame in range(self.subgames):
            other = random_below(rng, subgame + 1)
            moves[subgame] = moves[other]
            moves[other] = subgame
        for place in range(self.subgames):
            if (remaining >> moves[place]) & 1:
                self.play(state, moves[place])


@inline
def _word(state: Array) -> int:
    return int(np.int64(state[0]))


@inline
def _open_subgames(state: Array, subgames: int) -> int:
    return ~(_word(state) | (_word(state) >> RIGHT_SHIFT)) & ((1 << subgames) - 1)


@inline
def _sampled_result(points: Points, rights: int, samples: int) -> float:
    """Estimate the result from samples. They are seeded from the position, so the estimate is always the same."""
    counter = mix(np.uint64(rights + 1))
    lead = 0
    for _ in range(samples):
        total = 0
        for subgame in range(len(points.values) // 2):
            counter += COUNTER_STEP
            total += draw_value(points, 2 * subgame + ((rights >> subgame) & 1), counter)
        lead += int(total > 0) - int(total < 0)
    return lead / samples


class Spcg(SumGame):
    """Zhao and Müller's sums of chance subgames, played for the probability of winning."""

    name = "spcg"
    settings_class = SumSettings
    rules: SpcgRules

    def __init__(self, source: SumSettings | Pairs, label: str) -> None:
        super().__init__(source, label, _read_pairs(source) if isinstance(source, SumSettings) else source)
        count = len(self.instance)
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
        return cls(tuple(subgames), label)

    def ending_counts(self) -> Array:
        return np.array([float(math.comb(left, left // 2)) for left in range(self.max_length, -1, -1)])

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


def _read_pairs(settings: SumSettings) -> Pairs:
    pairs = []
    for number, subgame in enumerate(settings.instance(), 1):
        match subgame:
            case ((Distribution() as left,), (Distribution() as right,)):
                pairs.append((left, right))
            case _:
                raise InputError(
                    f"{settings.path}, subgame {number} is not one distribution for each side, as spcg needs. "
                    "Use the game pcg, which takes any subgame."
                )
    return tuple(pairs)
