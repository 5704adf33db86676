"""One probabilistic combinatorial game: its subgames, and how they are drawn at random."""

from typing import NamedTuple, TypeAlias

from tangled_search.core.seeds import generator

MAX_SUBGAMES = 22
MAX_DEPTH = 10  # Moves in one subgame.
MAX_NODES = 2048  # Subgames and their options at every depth. Each takes a bit of the state.
VALUE_UNIT = 1_000_000  # Values are held in whole millionths, so that 0.1 + 0.2 - 0.3 is a tie.
RANDOM_VALUE_LIMIT = 1000
WINNING_RULE = (
    "Left wins if all the points add up to more than 0, and right if they add up to less. No dice are thrown: the "
    "result is left's probability of winning, where a tie counts half."
)

_POINTS_SHOWN = 4


class Distribution(NamedTuple):
    values: tuple[int, ...]  # Left's points, in millionths.
    probabilities: tuple[float, ...]

    def describe(self) -> str:
        points = [(value / VALUE_UNIT, chance) for value, chance in zip(*self, strict=True)]
        if len(points) <= _POINTS_SHOWN:
            return ", ".join(f"{value:+.10g} at {chance:.0%}" for value, chance in points)
        mean = sum(value * chance for value, chance in points)
        return f"{len(points)} points from {min(points)[0]:+.10g} to {max(points)[0]:+.10g}, mean {mean:+.4g}"


class Choice(NamedTuple):
    """A subgame that is still in play: each side's options. Each side has at least one."""

    left: tuple["Subgame", ...]
    right: tuple["Subgame", ...]


Subgame: TypeAlias = Distribution | Choice
Instance: TypeAlias = tuple[Subgame, ...]


def random_instance(subgames: int, seed: int, depth: int = 1, options: int = 1) -> Instance:
    """Full trees that end in two-point distributions, with a uniform probability and uniform whole values."""
    rng = generator("spcg", seed)

    def draw(moves_left: int) -> Subgame:
        if moves_left:
            return Choice(*(tuple(draw(moves_left - 1) for _ in range(options)) for _ in Choice._fields))
        values = rng.integers(-RANDOM_VALUE_LIMIT, RANDOM_VALUE_LIMIT + 1, 2) * VALUE_UNIT
        chance = rng.random()
        return Distribution(tuple(values.tolist()), (chance, 1 - chance))

    return tuple(draw(depth) for _ in range(subgames))
