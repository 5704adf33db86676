"""Finished games, as columns. Every figure of a match is computed from these."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tangled_search.core.arrays import Array
from tangled_search.games.base import Game
from tangled_search.games.openings import NO_MOVE, position_keys, states_after
from tangled_search.stats.estimates import Estimate
from tangled_search.stats.intervals import score_of_pairs

NO_REPLICATE = -1


@dataclass(frozen=True)
class Tally:
    wins: int
    draws: int
    losses: int

    @staticmethod
    def of(results: Array) -> "Tally":
        return Tally(int((results > 0).sum()), int((results == 0).sum()), int((results < 0).sum()))


class Games(NamedTuple):
    """One row for each game. The two games of an opening are next to each other. Seats are (first, second)."""

    openings: Array  # int64 [games]: the opening's number within its pairing.
    players: Array  # int32 [games, seats]: indices into the run's agents.
    opening_plies: Array  # int32 [games]: how many of the moves were the opening's.
    moves: Array  # int32 [games, max_length], padded with NO_MOVE.
    results: Array  # float64 [games], the first seat's, in [-1, 1].
    scores: Array  # float64 [games], the first seat's.
    decisions: Array  # int32 [games, seats]: the turns that each agent chose.
    evaluations: Array  # int64 [games, seats]
    resigned: Array  # bool [games]: the mover gave up after the last move. Its score is its result.
    # int32 [games]: which instance of a random game, or else which training seed, it was played with. Intervals
    # include the spread between these. It is NO_REPLICATE where there is only one.
    replicates: Array
    starts: Array  # uint64 [games]: the key of the position that the opening reached.

    @property
    def lines(self) -> Array:
        """One row for each game. Equal rows are the same play from the same position, by whatever opening."""
        later = np.full_like(self.moves, NO_MOVE)
        for plies in np.unique(self.opening_plies).tolist():
            rows = self.opening_plies == plies
            later[rows, : later.shape[1] - plies] = self.moves[rows, plies:]
        return np.column_stack([later, self.replicates, self.starts[:, None].view(np.int32)])

    @property
    def opening_moves(self) -> Array:
        """`moves`, with NO_MOVE after the opening."""
        plies = np.arange(self.moves.shape[1])[: self.opening_plies.max(initial=0)]
        return np.where(plies < self.opening_plies[:, None], self.moves[:, plies], NO_MOVE)

    def with_starts(self, game: Game) -> "Games":
        """These games with `starts` filled in. Their openings must be legal."""
        return self._replace(starts=position_keys(game, states_after(game, self.opening_moves[::2])).repeat(2))

    def with_seeds(self, seeds: Sequence[int]) -> "Games":
        """These games with `replicates` filled in, for agents that take the openings in turn with so many models."""
        counts = np.asarray(seeds)[self.players].max(axis=1)
        return self._replace(replicates=np.where(counts > 1, self.openings % counts, NO_REPLICATE).astype(np.int32))

    @property
    def pair_lines(self) -> Array:
        """`lines`, with the two games of each opening in one row."""
        return self.lines.reshape(len(self.moves) // 2, -1)

    def take(self, rows: Array | slice) -> "Games":
        return Games(*(column[rows] for column in self))

    @staticmethod
    def join(parts: Sequence["Games"]) -> "Games":
        return Games(*map(np.concatenate, zip(*parts, strict=True)))

    def results_for(self, player: int) -> Array:
        """The results from the point of view of `player`, who must have played in every game."""
        return np.where(self.players[:, 0] == player, self.results, -self.results)

    def pair_scores(self, player: int) -> Array:
        """`player`'s mean score on [0, 1] in the two games of each opening."""
        return (1 + self.results_for(player).reshape(-1, 2).mean(axis=1)) / 2

    def by_pairing(self) -> dict[tuple[int, int], "Games"]:
        """Each pairing's games. A pairing's first agent has the first seat in the first game of every pair."""
        pairings = self.players[::2].repeat(2, axis=0)
        keys = pairings[:, 0].astype(np.int64) << 32 | pairings[:, 1]
        order = np.argsort(keys, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
        return {(int(pairings[rows[0], 0]), int(pairings[rows[0], 1])): self.take(rows) for rows in groups}

    def tallies_by_seat(self, player: int, seats: Sequence[str]) -> dict[str, Tally]:
        results = self.results_for(player)
        return {name: Tally.of(results[self.players[:, seat] == player]) for seat, name in enumerate(seats)}

    def tallies_by_replicate(self, player: int) -> list[Tally]:
        if self.replicates.max() == NO_REPLICATE:
            return []
        counts = np.zeros((self.replicates.max() + 1, 3), np.int64)
        np.add.at(counts, (self.replicates, 1 - np.sign(self.results_for(player)).astype(np.int64)), 1)
        return [Tally(*row) for row in counts.tolist()]

    def final_states(self, game: Game) -> Array:
        return states_after(game, self.moves)

    def endings(self, game: Game) -> Array:
        """The last states of the games that nobody resigned."""
        return self.final_states(game)[~self.resigned]

    def score_of(self, player: int) -> Estimate:
        """`player`'s mean score on [0, 1] against its one opponent in these games."""
        replicates = np.unique(self.replicates, return_inverse=True)[1]
        means = np.bincount(replicates, (1 + self.results_for(player)) / 2) / np.bincount(replicates)
        return self.score_alone(player).widened(means.tolist(), len(replicates) / len(means))

    def score_alone(self, player: int) -> Estimate:
        """`score_of`, without the spread between replicates."""
        return Estimate(*score_of_pairs(*self.distinct_pairs(player)[1:]))

    def distinct_pairs(self, player: int) -> tuple[Array, Array, Array]:
        """Each distinct pair of games: its moves as one value, `player`'s mean score on [0, 1], and its count."""
        rows, counts = distinct_rows(lines := self.pair_lines)
        return _as_values(lines[rows]), self.pair_scores(player)[rows], counts

    def chosen_moves(self, game: Game) -> Iterator[tuple[Array, Array, Array]]:
        """Replay the games, and yield for each ply the rows in which an agent moved, their states and the moves."""
        states = game.starts(len(self.moves))
        for ply, moves in enumerate(self.moves.T):
            going = np.flatnonzero(moves != NO_MOVE)
            chosen = going[self.opening_plies[going] <= ply]
            if len(chosen):
                yield chosen, states[chosen], moves[chosen]
            states[going] = game.play(states[going], moves[going])


class Block(NamedTuple):
    """A fixed piece of a match: a range of one pairing's openings, each played from both seats."""

    pairing: tuple[int, int]
    start: int
    stop: int

    def numbers(self, seed: int = 0, seeds: int = 1) -> range:
        """The openings that fall to one of several training seeds, which take them in turn."""
        return range(self.start + (seed - self.start) % seeds, self.stop, seeds)


class PlayedBlock(NamedTuple):
    block: Block
    games: Games
    cpu_seconds: tuple[float, float]  # For each agent of the pairing.
    awaited_seconds: tuple[float, float]  # The real time that an engine's answers took, and 0 for any other agent.

    def first(self, openings: int) -> "PlayedBlock":
        """The block cut down to its first `openings`, with a proportional share of the time."""
        share = openings / (self.block.stop - self.block.start)
        cpu, awaited = ((first * share, second * share) for first, second in (self.cpu_seconds, self.awaited_seconds))
        block = self.block._replace(stop=self.block.start + openings)
        return PlayedBlock(block, self.games.take(slice(2 * openings)), cpu, awaited)

    @staticmethod
    def merged(parts: Sequence["PlayedBlock"]) -> "PlayedBlock":
        """One block from the parts of it that each training seed played."""
        games = Games.join([part.games for part in parts])
        cpu, awaited = np.sum([(part.cpu_seconds, part.awaited_seconds) for part in parts], axis=0).tolist()
        in_order = games.take(np.argsort(games.openings, kind="stable"))
        return PlayedBlock(parts[0].block, in_order, tuple(cpu), tuple(awaited))


def distinct_rows(rows: Array) -> tuple[Array, Array]:
    """The index of the first of each distinct row, and how many times it occurs."""
    _, first, counts = np.unique(_as_values(rows), return_index=True, return_counts=True)
    return first, counts


def _as_values(rows: Array) -> Array:
    flat = np.ascontiguousarray(rows).reshape(len(rows), -1)
    return flat.view(np.dtype((np.void, flat.shape[1] * flat.itemsize)))[:, 0]


def seconds_of(played: Sequence[PlayedBlock], agent_count: int) -> tuple[list[float], list[float]]:
    """Each agent's CPU time, and the real time for which each was awaited."""
    seconds = np.zeros((2, agent_count))
    for block in played:
        seconds[:, block.block.pairing] += block.cpu_seconds, block.awaited_seconds
    return seconds[0].tolist(), seconds[1].tolist()
