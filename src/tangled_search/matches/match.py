"""A match: the games that are to be played between some pairs of agents."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import chain
from typing import Annotated, Any

from pydantic import Field

from tangled_search.agents.base import Agent
from tangled_search.core.checked import checked_number
from tangled_search.core.defaults import MATCH_GAMES
from tangled_search.core.errors import InputError, shorten
from tangled_search.core.seeds import fingerprint
from tangled_search.core.storage.files import user_path
from tangled_search.core.units import format_bytes
from tangled_search.games.base import Game
from tangled_search.games.position_files import read_openings
from tangled_search.games.referee import Referee
from tangled_search.matches.block import Openings, openings_at_once, play_block
from tangled_search.matches.context import Context, PathLike
from tangled_search.matches.executor import Executor
from tangled_search.stats.records import Block, PlayedBlock

PAIRING = (0, 1)
OPENINGS_PER_BLOCK = 100
MAX_RECORD_BYTES = 1_000_000_000
# A long run has larger blocks, so that less of its time is Python holding the GIL. No game depends on their size.
_BLOCKS_IN_A_LONG_RUN, _MAX_OPENINGS_PER_BLOCK = 100, 1000
_OPENINGS_PER_TESTED_BLOCK = 25  # Whatever is played past a sequential test's verdict is wasted.


@dataclass(frozen=True)
class Match:
    """Each of `pairings` plays the first `size` openings, from both seats.

    A learner that is trained from several seeds is one agent, whose models take the openings in turn.
    """

    judge: Referee
    agents: Sequence[Agent[Any]]
    openings: Openings
    size: int
    pairings: Sequence[tuple[int, int]] = (PAIRING,)
    is_tested: bool = False  # Whether a sequential test may end it early.
    # By a learner's place in `agents`, which has it from the first seed: the same learner from each later seed.
    later_seeds: Mapping[int, Sequence[Agent[Any]]] = field(default_factory=dict)

    @property
    def seeds(self) -> int:
        return 1 + max(map(len, self.later_seeds.values()), default=0)

    def by_seed(self, player: int) -> list[Agent[Any]]:
        """An agent from each of its training seeds, or alone if it has only one."""
        return [self.agents[player], *self.later_seeds.get(player, ())]

    def players(self, pairing: tuple[int, int], seed: int) -> list[Agent[Any]]:
        return [each[seed % len(each)] for each in map(self.by_seed, pairing)]

    def seeds_of(self, pairing: tuple[int, int]) -> int:
        return max(len(self.by_seed(player)) for player in pairing)

    @property
    def all_agents(self) -> list[Agent[Any]]:
        """Seed by seed, so that rival methods are trained side by side, and meet the same load on the machine."""
        return [*self.agents, *chain(*zip(*self.later_seeds.values(), strict=True))]

    @property
    def referees(self) -> list[Referee]:
        return [self.judge, *(agent.referee for agent in self.all_agents)]

    @property
    def identity(self) -> dict[str, Any]:
        """All that the games depend on. It is complete only once the agents are prepared."""
        given, agents = self.openings.given, [agent.identity for agent in self.agents]
        for player, later in self.later_seeds.items():
            if all(agent.model_source for agent in later):
                agents[player]["later_weights"] = [agent.identity["weights"] for agent in later]
        return {
            "game": self.judge.game.identity,
            **self.judge.game.own_code,
            "judge": self.judge.identity,
            "seed": self.openings.seed,
            "opening_plies": self.openings.plies,
            "openings": None if given is None else fingerprint(given.tolist()),
            **({"seeds": self.seeds} if self.seeds > 1 else {}),
            "agents": agents,
        }

    def block_size(self, pairing: tuple[int, int]) -> int:
        """How many openings of this pairing are played as one batch, by the models of one seed."""
        size = self.size * len(self.pairings) // _BLOCKS_IN_A_LONG_RUN
        size = min(max(size, OPENINGS_PER_BLOCK), _MAX_OPENINGS_PER_BLOCK)
        if self.is_tested:
            size = _OPENINGS_PER_TESTED_BLOCK
        return min(size, openings_at_once([self.agents[player] for player in pairing]) or size)

    def blocks(self, pairing: tuple[int, int], start: int = 0) -> Iterator[Block]:
        size = self.block_size(pairing) * self.seeds_of(pairing)
        for first in range(start, self.size, size):
            yield Block(pairing, first, min(first + size, self.size))

    def seeds_in(self, block: Block) -> list[int]:
        seeds = self.seeds_of(block.pairing)
        return [seed for seed in range(seeds) if block.numbers(seed, seeds)]

    def play(
        self, block: Block, executor: Executor, seed: int = 0, moved: Callable[[int], None] | None = None
    ) -> PlayedBlock:
        """Play one seed's part of a block wherever the executor runs it, and judge it here."""
        agents, numbers = self.players(block.pairing, seed), block.numbers(seed, self.seeds_of(block.pairing))
        played, states = executor.call(play_block, agents, self.openings, block, numbers, moved=moved)
        games = played.games
        games.results[:] = games.scores[:] = -self.judge.game.signs(states)  # A player who resigns loses.
        if (finished := ~games.resigned).any():
            with executor.here():
                games.results[finished], games.scores[finished] = self.judge.outcomes(states[finished])
        return played


def plan_match(
    context: Context,
    agents: Sequence[Agent[Any]],
    pairings: Sequence[tuple[int, int]],
    *,
    games: int | None,
    opening_plies: int | None,
    openings: PathLike | None = None,
    instances: int | None = None,
    seeds: int = 1,
) -> Match:
    """A match from a command's arguments. With `instances`, it is the share of the games that each one gets.

    By default a file's openings are played once each by every one of the `seeds`, with no random moves.
    """
    game, shares = context.game, instances or 1
    given = None if openings is None else read_openings(game, user_path(openings))
    plies = checked_plies(game, 0 if opening_plies is None and given is not None else opening_plies)
    if instances is not None:
        game.instance_number(0)  # Refuses a game that has no instances.
    if games is None:
        games = MATCH_GAMES if given is None else 2 * len(given) * shares * seeds
    size = math.ceil(checked_openings(game, games, len(pairings)) / shares)
    if size < seeds:
        raise InputError(f"Each seed needs a pair of games, so ask for at least {2 * seeds * shares:,} games.")
    if given is not None and (reached := math.ceil(size / seeds)) < len(given):
        context.warnings.append(f"So few games reach only the first {reached:,} of the {len(given):,} openings.")
    return Match(context.judge, agents, Openings(context.seed, plies, given, seeds), size, pairings)


def checked_plies(game: Game, opening_plies: int | None) -> int:
    plies = game.opening_plies if opening_plies is None else opening_plies
    return checked_number(
        "opening plies", plies, Annotated[int, Field(ge=0, le=game.max_length // game.turn_parts - 1)]
    )


def record_bytes(game: Game) -> int:
    """The memory that the record of one game takes. Its line in a log is longer."""
    return 4 * game.max_length + 64


def checked_openings(game: Game, games: int, pairings: int = 1) -> int:
    """The number of openings that gives each pairing `games` games. Refuses more games than fit in memory."""
    bytes_per_game = record_bytes(game) * pairings
    if isinstance(games, int) and games * bytes_per_game > MAX_RECORD_BYTES:
        count = shorten(f"{Decimal(games * pairings):,}")
        raise InputError(
            f"The records of {count} games would need {format_bytes(games * bytes_per_game)}. "
            f"The limit on {game.label} is {MAX_RECORD_BYTES // bytes_per_game * pairings:,} games."
        )
    return math.ceil(
        checked_number("games", games, Annotated[int, Field(ge=1, le=MAX_RECORD_BYTES // bytes_per_game)]) / 2
    )
