"""A round of self-play that has been planned, and how a checkpoint keeps one that has not been learned from."""

from collections.abc import Mapping, Sequence
from itertools import count, pairwise, takewhile
from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.learning.blocks import Block
from tangled_search.nets.model_file import prefixed, section
from tangled_search.nets.network import Weights


class Round(NamedTuple):
    first_game: int
    games: int
    late: bool
    rate_progress: float
    networks: dict[str, Weights]

    @property
    def end(self) -> int:
        return self.first_game + self.games

    def blocks(self, most: int) -> list[Block]:
        parts = min(most, self.games)
        cuts = [self.first_game + self.games * part // parts for part in range(parts + 1)]
        return [Block(first, end - first, self.late, self.networks) for first, end in pairwise(cuts)]


def arrays_of(rounds: Sequence[Round]) -> dict[str, Array]:
    arrays = {}
    for place, planned in enumerate(rounds):
        arrays[f"round{place}.numbers"] = np.array(planned[:-1], np.float64)
        for number, (name, weights) in enumerate(planned.networks.items()):
            arrays |= prefixed(weights, f"round{place}.{number}/{name}/")
    return arrays


def rounds_in(arrays: Mapping[str, Array]) -> list[Round]:
    rounds = []
    for kept in takewhile(bool, (section(arrays, f"round{place}.") for place in count())):
        first_game, games, late, rate_progress = kept.pop("numbers").tolist()
        names = sorted({(int(key.split("/")[0]), key.split("/")[1]) for key in kept})
        networks = {name: section(kept, f"{number}/{name}/") for number, name in names}
        rounds.append(Round(int(first_game), int(games), bool(late), rate_progress, networks))
    return rounds
